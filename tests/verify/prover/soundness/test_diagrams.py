"""Congruences that are multiplied out together, against the same ones multiplied out alone."""

import random

import pytest

from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover.trusted.certificate.claims import Certificate, Equation, Hints, InputRange
from warpproof.verify.prover.trusted.certificate.definitions import Bound, Element, Floor, Products, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.checker import check
from warpproof.verify.prover.trusted.checker.diagrams import expand_together
from warpproof.verify.prover.trusted.checker.polynomials import Expander, substituted

DEADLINE = Deadline(3600)


def random_form(rng, count, modulus):
    """Few different coefficients, so that vectors meet and cancel."""
    symbols = rng.sample(range(count), rng.randint(0, 3))
    coefficients = [1, -1, 2, 3, modulus, modulus - 1 or 1, modulus // 2 or 1, rng.randint(1, modulus)]
    return LinearForm(rng.choice([0, 0, 1, modulus]), {symbol: rng.choice(coefficients) for symbol in symbols})


@pytest.mark.parametrize("modulus", [1, 2, 7, 12, 64, 3329, 2**64 - 2**32 + 1, 2**256])
def test_both_ways_give_the_same_polynomials(modulus):
    rng = random.Random(modulus)
    for _ in range(60):
        definitions = [Element("x", index) for index in range(3)]
        for count in range(3, rng.randint(4, 25)):
            form = random_form(rng, count, modulus)
            definitions.append(Floor(form, 3) if rng.random() < 0.15 else Sum(form))
        forms = [random_form(rng, len(definitions), modulus) for _ in range(rng.randint(1, 20))]
        alone = [Expander(definitions, modulus, {}, DEADLINE).expand(form) for form in forms]
        assert expand_together(definitions, forms, modulus, 10**6, DEADLINE) == alone


def test_a_product_or_too_much_work_gives_no_answer():
    definitions, forms = [Element("x", 0), Products(((1, 0, 0),))], [LinearForm.of(0), LinearForm(0, {0: 3})]
    assert expand_together(definitions, forms, 7, 100, DEADLINE) == [{(0,): 1}, {(0,): 3}]
    assert expand_together(definitions, forms, 7, 1, DEADLINE) is None
    assert expand_together(definitions, [*forms, LinearForm.of(1)], 7, 100, DEADLINE) is None


def test_constants_are_put_into_a_polynomial():
    assert substituted({(): 1, (0, 0, 1): 2, (1,): 3, (0, 2): 1}, {0: 3, 2: 2}, 7) == {}
    assert substituted({(0, 1): 2, (1,): 3}, {0: -2}, None) == {(1,): -1}


@pytest.mark.parametrize("wrong", [0, 37, 99])
def test_one_false_congruence_among_many_is_refused(monkeypatch, wrong):
    equations = tuple(Equation(LinearForm(0, {0: 7 * (1 + i) + (i == wrong)}), 7) for i in range(100))
    given = Certificate({"x": InputRange(0, 9)}, (Element("x", 0),), (Bound(0, 9),), (), (), (), (), equations)
    with pytest.raises(GaveUp, match="Z3 did not confirm"):
        check.Checker(given, DEADLINE).check(Hints({}, {}, {}))
    monkeypatch.setattr(check, "_Z3_IDENTITY_WORK", 0)
    monkeypatch.setattr(check, "expand_together", lambda _, forms, *__: [{} for _ in forms])
    assert check.Checker(given, DEADLINE).check(Hints({}, {}, {})).identity, "the diagrams did not decide it"
