"""What breaks one of Hopper's rules is found and never proved, and its repair runs and is proved."""

from dataclasses import replace

import pytest

from tests.model.execution.hopper.kernels import UNPROVED
from tests.model.execution.hopper.rules import RULES
from warpproof.backends import random_inputs, run
from warpproof.model import Fault
from warpproof.verify import Verdict, prove

each_rule = pytest.mark.parametrize("name", RULES)


def complaint(rule, case):
    """The kind of its fault, or None, and all that is said against it."""
    if rule.kind is UNPROVED:
        return UNPROVED, result.message if (result := prove(case)).verdict is Verdict.UNDECIDED else ""
    try:
        return None, "\n".join(run(case).caveats)
    except Fault as fault:
        return fault.kind, fault.detail


@each_rule
def test_a_broken_rule_is_found(tmp_path, blind, name):
    rule = RULES[name]
    kind, said = complaint(rule, rule.case(False).saved(tmp_path))
    assert kind == rule.kind and rule.message in said, said


@pytest.mark.long
@each_rule
def test_it_is_never_proved_and_only_its_own_check_finds_it(tmp_path, blind, monkeypatch, name):
    rule = RULES[name]
    text = rule.case(False)
    assert prove(text.saved(tmp_path)).verdict is Verdict.UNDECIDED

    monkeypatch.setattr(*rule.switch)
    # Some checks are made while decoding, which is done once for each text.
    kind, said = complaint(rule, replace(text, code=text.code + "\n").saved(tmp_path))
    assert kind != rule.kind or rule.message not in said


@pytest.mark.long
@each_rule
def test_its_repair_is_proved(tmp_path, name):
    result = prove(RULES[name].case(True).saved(tmp_path))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.gpu
@each_rule
def test_its_repair_runs_on_the_gpu(tmp_path, gpu, name):
    inputs = random_inputs(case := RULES[name].case(True).saved(tmp_path))
    assert (run(case, inputs, backend="gpu")["d"] == inputs["a"]).all()
