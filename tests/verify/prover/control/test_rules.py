"""What the rules for counters and loops ask of the checker."""

import pytest

from warpproof.verify.deadline import Deadline
from warpproof.verify.prover.trusted.certificate.rules import FREE, Gate, Rule
from warpproof.verify.prover.trusted.checker import normal_forms
from warpproof.verify.prover.trusted.checker.circuits import of_rule
from warpproof.verify.prover.trusted.checker.solver import Session


def answer(rule):
    obligation = of_rule(rule)
    return Session(obligation.kind).check(obligation.text, Deadline(60))


@pytest.mark.parametrize("a, b", [(0, 0), (65535, 0), (65535, 1), (65535, 65535), (65534, 65535), (40000, 7), (6, 3)])
def test_normal_forms_divide_as_gates_do(a, b):
    for claimed in (a // max(b, 1), a // max(b, 1) ^ 1):
        operands = [Gate("const", 16, (), value) for value in (a, b, claimed)]
        rule = Rule((*operands, Gate("div", 16, (0, 1), None)), 2, 3)
        assert normal_forms.holds(rule, Deadline(60)) == (claimed == a // max(b, 1)) == (answer(rule) == "unsat")


@pytest.mark.parametrize("counted", [4, 5])
def test_a_count_of_single_bits_is_the_count_of_the_word_that_they_make(counted):
    gates = [*(Gate(FREE, 1, (), None) for _ in range(5)), Gate("const", 1, (), 0), Gate("const", 32, (), 0)]
    gates += [
        Gate("concat", 32, (*range(5), *[5] * 27), None),
        Gate("concat", 32, (*[5] * (32 - counted), *range(counted)), None),
    ]
    gates += [Gate("or", 32, (8, 6), None), Gate("popc", 32, (7,), None), Gate("popc", 32, (9,), None)]
    assert answer(Rule(tuple(gates), 10, 11)) == ("unsat" if counted == 5 else "sat")
