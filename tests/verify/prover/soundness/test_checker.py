"""The checker on certificates written by hand, with no kernel and no heuristic."""

from dataclasses import FrozenInstanceError, dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover.trusted.certificate.claims import (
    Certificate,
    Equation,
    FloorClaim,
    Hints,
    InputRange,
    Range,
    SignClaim,
)
from warpproof.verify.prover.trusted.certificate.definitions import (
    Bound,
    Element,
    Floor,
    NonNegative,
    Opaque,
    Products,
    Sum,
    product_bound,
)
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.certificate.patterns import (
    Quotient,
    Reading,
    Rewiring,
    Wire,
    Wiring,
    pattern,
    whole_word,
)
from warpproof.verify.prover.trusted.checker import check, solver
from warpproof.verify.prover.trusted.checker.check import Checker
from warpproof.verify.prover.trusted.checker.validation import MalformedError

X, S1, S2 = map(LinearForm.of, range(3))
ALL = frozenset(range(3))
NO_HINTS = Hints({}, {}, {})
FALSE = Range(X, 0, 99)


def certificate(*later, **parts):
    """Symbol 0 is an input in [0, 100], and `later` has the others with their bounds."""
    definitions, bounds = zip((Element("x", 0), Bound(0, 100)), *later)
    empty = Certificate({"x": InputRange(0, 100)}, definitions, bounds, (), (), (), (), ())
    return replace(empty, **parts)


def decide(certificate, hints=NO_HINTS):
    return Checker(certificate, Deadline(300)).check(hints)


def with_premises(goal, *symbols):
    return Hints({goal: frozenset(symbols)}, {}, {})


def test_true_goals_are_accepted():
    """x = 8 (x // 8) + x % 8, and the remainder's square is at most 49."""
    remainder = X - S1 * 8
    given = certificate(
        (Floor(X, 8), Bound(0, 12)),
        (Sum(remainder), Bound(0, 7, frozenset([1]))),
        (Products(((1, 2, 2),)), Bound(0, 49)),
        ranges=(Range(LinearForm.of(3), 0, 49),),
        equations=(Equation(S2 + S1 * 8 - X, None), Equation(S2 - X, 8)),
    )
    assert decide(given) == ({"nonlinear": 1, "identity": 2}, "Z3", 3)
    shown = Checker(given, Deadline(300)).check(NO_HINTS, show=lambda _: None)
    assert shown == ({"arithmetic": 3, "nonlinear": 1, "identity": 2}, "Z3", 0)


@dataclass(frozen=True)
class ElementAndSum(Element, Sum):
    """Looks like an input to one reader, and like an equation to another."""


class ConstantsThatHide(dict):
    def items(self):
        return ()


# In each, Z3 would find every obligation unsatisfiable, though a goal or a claim is false.
MALFORMED = {
    "an input bounded more tightly than the case says": (
        certificate(bounds=(Bound(0, 99),), ranges=(FALSE,)),
        NO_HINTS,
    ),
    "an unknown word with a bound": (certificate((Opaque(8), Bound(0, 0)), ranges=(Range(S1, 0, 0),)), NO_HINTS),
    "a product with too tight a bound": (
        certificate((Products(((1, 0, 0),)), Bound(0, 100)), ranges=(Range(S1, 0, 100),)),
        NO_HINTS,
    ),
    "a definition by itself": (certificate((Sum(S1 + 1), Bound(0, 0)), ranges=(FALSE,)), with_premises(FALSE, 1)),
    "two definitions by each other": (
        certificate((Sum(S2 + 1), Bound(0, 0, ALL)), (Sum(S1), Bound(0, 0, ALL)), ranges=(FALSE,)),
        with_premises(FALSE, 1, 2),
    ),
    "a negative symbol, which counts from the end": (
        certificate((Sum(LinearForm.of(-1) + X), Bound(0, 0, frozenset([-1]))), ranges=(FALSE,)),
        with_premises(FALSE, -1),
    ),
    "a division by zero": (certificate((Floor(X, 0), Bound(0, 0)), ranges=(FALSE,)), with_premises(FALSE, 1)),
    "values outside their range": (
        certificate(inputs={"x": InputRange(0, 100, (101, 102))}, ranges=(FALSE,)),
        with_premises(FALSE, 0),
    ),
    "half of a symbol as a quotient": (certificate(claims=(FloorClaim(X, 2, X * 0.5, frozenset()),)), NO_HINTS),
    "a coefficient that wraps around": (
        certificate((Sum(X * 2**32), Bound(0, 2**39)), equations=(Equation(S1 * np.int64(2**32), None),)),
        NO_HINTS,
    ),
    "a definition of two kinds": (
        certificate((ElementAndSum(S1 + 1, "x", 7), Bound(0, 100)), ranges=(FALSE,)),
        with_premises(FALSE, 1),
    ),
    "hints of another class": (
        certificate(equations=(Equation(X, None),)),
        SimpleNamespace(premises={}, congruences={}, constants=ConstantsThatHide({0: 0}), digits=()),
    ),
    "a negative modulus for an exact equation": (
        certificate(equations=(Equation(X, None),)),
        Hints({}, {Equation(X, None): -1}, {}),
    ),
}
STOPPED_BY_Z3_AS_WELL = {"a negative modulus for an exact equation", "a coefficient that wraps around"}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_certificate_is_refused(name):
    with pytest.raises(MalformedError):
        decide(*MALFORMED[name])


@pytest.mark.parametrize("name", sorted(MALFORMED.keys() - STOPPED_BY_Z3_AS_WELL))
def test_without_validation_it_would_prove_something_false(monkeypatch, name):
    for function in ("validate_certificate", "validate_hints", "validate_equation"):
        monkeypatch.setattr(check, function, lambda *_: None)
    given, hints = MALFORMED[name]
    assert Checker(given, Deadline(300)).check(hints, show=lambda _: None).obligations


COPY = Rewiring("extract", 2, 0, ((whole_word(8), (0,)),))


@pytest.mark.parametrize(
    "parts",
    [
        {"rewirings": ((COPY, Wiring(whole_word(3), (0,))),)},
        {"rewirings": ((COPY, Wiring(whole_word(2), (1,))),)},
        {"rewirings": ((COPY, Wiring(pattern((Wire(0, 0), Wire(1, 1))), (0,))),)},
        {"rewirings": ((COPY, Wiring(whole_word(2), [0])),)},
        {"readings": ((whole_word(8), "modular", Reading(0, (Quotient(0, 0, True, 1),))),)},
        {"readings": ((whole_word(8), "modular", Reading(0, (Quotient(0, 1, 2, 1),))),)},
        {"claims": (SignClaim(X, LinearForm(1), {0}),)},
        {"claims": (SignClaim(X, S2, frozenset()),)},
        {"ranges": (Range(X, 0, 99.5),)},
        {"equations": (Equation(X, 0),)},
        {"bounds": ()},
        {"definitions": ("x",)},
        {"definitions": (Element("y", 0),)},
    ],
)
def test_other_flaws_of_shape_are_refused(parts):
    with pytest.raises(MalformedError):
        decide(certificate(**parts))


HALF = Floor(X, 2), Bound(0, 50)
# These are well formed, so that only Z3 can tell that they are false.
UNTRUE = {
    "a range": (certificate(ranges=(FALSE,)), NO_HINTS),
    "an equation": (certificate(equations=(Equation(X, 101),)), NO_HINTS),
    "a bound": (certificate((Floor(X, 2), Bound(0, 49))), NO_HINTS),
    "two bounds that lean on each other": (
        certificate((Sum(X), Bound(0, 5, ALL)), (Sum(S1), Bound(0, 5, ALL))),
        NO_HINTS,
    ),
    "a quotient": (certificate(HALF, claims=(FloorClaim(X, 3, S1, frozenset([1])),)), NO_HINTS),
    "a sign": (
        certificate((NonNegative(X - 5), Bound(0, 1)), claims=(SignClaim(X - 6, S1, frozenset([1])),)),
        NO_HINTS,
    ),
    "a symbol said to be constant": (certificate(HALF, equations=(Equation(S1, None),)), Hints({}, {}, {1: 0})),
    "a multiple taken for zero": (
        certificate(equations=(Equation(X * 7, None),)),
        Hints({}, {Equation(X * 7, None): 7}, {}),
    ),
    "a congruence modulo one": (certificate(equations=(Equation(X, 5),)), Hints({}, {Equation(X, 5): 1}, {})),
    "a wiring": (certificate(rewirings=((COPY, Wiring(pattern((Wire(0, 1), Wire(0, 0))), (0,))),)), NO_HINTS),
    "a reading": (
        certificate(readings=((whole_word(8), "unsigned", Reading(0, (Quotient(0, 0, False, 1),))),)),
        NO_HINTS,
    ),
}


@pytest.mark.parametrize("name", UNTRUE)
def test_a_false_step_goal_or_hint_is_refused(monkeypatch, name):
    with pytest.raises(GaveUp, match="Z3 did not confirm"):
        decide(*UNTRUE[name])
    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert decide(*UNTRUE[name]).obligations


def test_nothing_in_a_certificate_can_be_changed():
    terms, inputs = {0: 1}, {"x": InputRange(0, 100)}
    form = LinearForm(0, terms)
    given = certificate(inputs=inputs, ranges=(Range(form, 0, 99),))
    terms.clear()
    inputs.clear()
    assert form == X and given.inputs
    for container, key in [(form.terms, 0), (given.inputs, "x"), (given.bounds, 0), (NO_HINTS.constants, 0)]:
        with pytest.raises(TypeError):
            container[key] = 0
    for holder, name in [(form, "constant"), (given, "ranges"), (given.definitions[0], "index")]:
        with pytest.raises(FrozenInstanceError):
            setattr(holder, name, 0)


@pytest.mark.parametrize("bit", [np.int64(1), 1.0, True, 10, Wire(-1, 0), Wire(0, 64), Wire(0, 0, 2)])
def test_no_odd_bit_enters_the_cache_of_patterns(bit):
    with pytest.raises(TypeError):
        pattern((bit, *[0] * 70))


def test_a_bound_that_wrapped_in_numpy_is_not_remembered():
    square = Products(((1, 0, 0),))
    with np.errstate(over="ignore"):
        assert product_bound(square, [Bound(np.int32(0), np.int32(3 << 16))]).high == 0
    assert product_bound(square, [Bound(0, 3 << 16)]).high == 9 << 32


def test_a_residual_that_the_checker_hands_out_is_not_its_own():
    equation = Equation(X, None)
    checker = Checker(certificate(equations=(equation,)), Deadline(300))
    checker.residual(equation).clear()
    with pytest.raises(GaveUp, match="Z3 did not confirm"):
        checker.check(NO_HINTS)
