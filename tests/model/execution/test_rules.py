"""What PTX leaves undefined or does not promise is found by `run` and never proved, and its repair is not blamed."""

import re

import pytest

from tests.model.execution.hopper import rules as hopper
from tests.model.execution.rules import RULES
from tests.paths import DOCS, ROOT
from warpproof.backends import Output, random_inputs, run
from warpproof.model import Fault, InputError
from warpproof.verify import Verdict, prove

each_rule = pytest.mark.parametrize("name", RULES)


def complaint(case):
    """The kind of its fault, or None, and all that a run says against it."""
    try:
        return None, "\n".join(run(case).caveats)
    except Fault as fault:
        return fault.kind, fault.detail


@each_rule
def test_a_broken_rule_is_found_and_never_proved(cuda_case, blind, monkeypatch, name):
    rule = RULES[name]
    case = rule.case(cuda_case, is_right=False)
    kind, said = complaint(case)
    assert kind == rule.kind and rule.message in said, said
    assert prove(case).verdict is Verdict.UNDECIDED

    monkeypatch.setattr(*rule.switch)
    kind, said = complaint(case)
    assert kind != rule.kind or rule.message not in said, "something else than this rule's check finds it"


@each_rule
def test_its_repair_runs_and_is_proved(cuda_case, name):
    rule = RULES[name]
    inputs = random_inputs(case := rule.case(cuda_case, is_right=True))
    outputs, result = run(case, inputs), prove(case)
    assert (outputs["d"] == inputs["a"]).all()
    assert rule.kind is not None or not outputs.caveats
    assert result.verdict is (Verdict.PROVED if rule.is_provable else Verdict.UNDECIDED), result.message


@pytest.mark.gpu
@each_rule
def test_its_repair_runs_on_the_gpu(cuda_case, gpu, name):
    inputs = random_inputs(case := RULES[name].case(cuda_case, is_right=True))
    assert (run(case, inputs, backend="gpu")["d"] == inputs["a"]).all()


def test_the_manual_lists_every_rule_and_names_only_tests_that_exist():
    rows = re.findall(r"(?m)^\|.*\| ([^|]+) \|$", (DOCS / "rules.md").read_text())
    named = {name for row in rows for name in re.findall("`([^`]+)`", row)}
    others = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    pairs = RULES.keys() | hopper.RULES.keys()
    assert pairs - named == set()
    assert [name for name in named - pairs if f'"{name}"' not in others and f"def {name}(" not in others] == []


def test_a_parameter_keeps_its_promise(cuda_case):
    source = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 .ptr .global .align 16 d) { ret; }"
    run(cuda_case(source, Output("d", "int32", [8]), args=["d + 4"]))
    with pytest.raises(InputError, match=r"promises a pointer that is 16-byte aligned, which d \+ 2 need not be"):
        run(cuda_case(source, Output("d", "int32", [8]), args=["d + 2"]))
