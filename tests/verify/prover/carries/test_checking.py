"""What stops a false proof of wide arithmetic: the checker, whatever the heuristics say, and a second solver."""

from dataclasses import replace

import pytest

from tests.mutants.wide_cases import field_case, word_case
from tests.verify.prover.soundness.test_checker import S1, S2, X, certificate, decide
from tests.verify.prover.soundness.test_soundness import cvc5_answers
from warpproof.backends import Input, Output
from warpproof.verify import Verdict, prove
from warpproof.verify.deadline import GaveUp
from warpproof.verify.prover.heuristics.carries import CarryAdviser
from warpproof.verify.prover.heuristics.carries.goals import Goals
from warpproof.verify.prover.trusted.certificate.claims import Digits, Equation, Hints, Range
from warpproof.verify.prover.trusted.certificate.definitions import NO_PREMISES, Bound, Floor, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.certificate.regrouping import Regrouped
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.checker.obligations import ObligationKind
from warpproof.verify.prover.trusted.translation.adviser import Proposal

P96 = 2**96 - 17
SUM = """__global__ void sum(const unsigned* a, const unsigned* b, unsigned* y) {
  unsigned low = a[0] + b[0];
  y[0] = low, y[1] = a[1] + b[1] + (low < a[0]);
}"""
PRODUCT = "__global__ void product(const double* a, const double* b, double* y) { *y = __dmul_rn(*a, *b); }"


def sum_claimed(expect):
    def case(cuda_case):
        inputs = (Input(name, "uint32", [2], limbs=32) for name in "ab")
        return cuda_case(SUM, *inputs, Output("y", "uint32", [2], expect=expect, limbs=32), block=1)

    return case


def rounded_product(cuda_case):
    inputs = (Input(name, "float64", [1], (0, 2**30)) for name in "ab")
    return cuda_case(PRODUCT, *inputs, Output("y", "float64", [1], expect="a * b"), block=1)


# What is replaced, by what, and a false claim that it then takes for true.
PLANTED = {
    "a word taken for zero": ({"word": lambda *_: Proposal(LinearForm())}, {}, sum_claimed("0")),
    "a carry out of the top taken for zero": ({}, {"_vanishing": lambda *_: NO_PREMISES}, sum_claimed("a + b")),
    "a product taken for exact": (
        {"bound": lambda *_: Bound(0, 1)},
        {"_within": lambda *_: NO_PREMISES},
        rounded_product,
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_checker_catches_a_fault_planted_in_the_adviser(cuda_case, monkeypatch, request, name):
    of_adviser, of_goals, bait = PLANTED[name]
    assert prove(bait(cuda_case)).verdict is Verdict.REFUTED

    request.getfixturevalue("unaided")
    for owner, methods in ((CarryAdviser, of_adviser), (Goals, of_goals)):
        for method, broken in methods.items():
            monkeypatch.setattr(owner, method, broken)
    result = prove(bait(cuda_case))
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message

    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(bait(cuda_case)).verdict is Verdict.PROVED, "the fault fools nobody"


def assert_only_the_solver_stops(monkeypatch, *given):
    with pytest.raises(GaveUp, match="Z3 did not confirm"):
        decide(*given)
    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    decide(*given)


def regrouped(other, opened, high):
    """Symbol 1 is x // 8, symbol 2 is x % 8, and symbol 3 is that remainder again."""
    remainder = X - S1 * 8
    return certificate(
        (Floor(X, 8), Bound(0, 12)),
        (Sum(remainder), Bound(0, 7, frozenset([1]))),
        (Regrouped(remainder, other, frozenset(opened)), Bound(0, high)),
        ranges=(Range(LinearForm.of(3), 0, high),),
    )


def test_a_regrouped_sum_takes_the_bound_of_its_other_form():
    assert decide(regrouped(S2, [2], 7)).obligations["identity"] == 1


@pytest.mark.parametrize(
    ("other", "opened", "high"),
    [(S2, [2], 6), (LinearForm(3), [2], 6), (S2, [], 7)],
    ids=["a false bound", "another number", "a sum left closed"],
)
def test_a_false_regrouping_is_stopped(monkeypatch, other, opened, high):
    assert_only_the_solver_stops(monkeypatch, regrouped(other, opened, high))


def test_a_regrouping_cannot_lean_on_its_own_bound():
    with pytest.raises(GaveUp, match="used before it is defined"):
        decide(regrouped(LinearForm.of(3), [3], 6))


def as_digits(differences, base, modulus=None, digits=None):
    """Symbol 1 is x // 64, which is 0 or 1."""
    equations = tuple(Equation(difference, None) for difference in differences)
    hints = Hints({}, {}, {}, (Digits(equations, tuple(digits or differences), base, modulus),))
    return replace(certificate((Floor(X, 64), Bound(0, 1))), equations=equations), hints


def test_digits_that_are_zero_are_accepted():
    decide(*as_digits([LinearForm(), LinearForm()], 8, 61))


FALSE_DIGITS = {
    "a digit as large as the base": as_digits([S1 * 8, -S1], 8),
    "a number as large as the modulus": as_digits([S1 * 5, S1 * 7], 8, 61),
    "a number that is not zero": as_digits([S1, LinearForm()], 8),
    "digits of something else": as_digits([S1], 8, digits=[LinearForm()]),
}


@pytest.mark.parametrize("name", FALSE_DIGITS)
def test_false_digits_are_stopped(monkeypatch, name):
    assert_only_the_solver_stops(monkeypatch, *FALSE_DIGITS[name])


@pytest.mark.parametrize(
    "case",
    [
        word_case("double_magic", 2**50 - 27),
        pytest.param(word_case("barrett", 2**60 - 2**18 + 1), marks=pytest.mark.long),
        pytest.param(field_case("interleaved", P96, 32), marks=pytest.mark.long),
    ],
    ids=["f64", "Barrett", "Montgomery on limbs"],
)
def test_cvc5_rechecks_the_exported_proof(tmp_path, case):
    result = prove(case.saved(tmp_path), smt=tmp_path / "scripts")
    assert result.verdict is Verdict.PROVED
    for kind in ObligationKind:
        assert cvc5_answers(tmp_path / "scripts" / f"{kind}.smt2") == ["unsat"] * result.obligations.get(kind, 0), kind
