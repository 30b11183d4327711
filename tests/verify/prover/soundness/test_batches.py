"""Congruences with products that are multiplied out in a batch, against the same ones multiplied out alone."""

import random

import pytest

from tests.verify.prover.soundness.test_diagrams import DEADLINE, random_form
from warpproof.verify.deadline import GaveUp
from warpproof.verify.prover.heuristics.refinement.fingerprints import Fingerprints
from warpproof.verify.prover.heuristics.symbols import SymbolTable
from warpproof.verify.prover.trusted.certificate.claims import Certificate, Equation, Hints, InputRange
from warpproof.verify.prover.trusted.certificate.definitions import Bound, Element, Floor, Products, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.checker import check
from warpproof.verify.prover.trusted.checker.batches import expand_batch
from warpproof.verify.prover.trusted.checker.polynomials import Expander


def random_system(rng, modulus):
    """Each product has a twin of other factors, and a sum in which the two mostly cancel."""
    definitions = [Element("x", index) for index in range(3)]
    for _ in range(rng.randint(1, 12)):
        count = len(definitions)
        form = random_form(rng, count, modulus)
        definitions.append(Floor(form, 3) if rng.random() < 0.15 else Sum(form))
        if count < 12 and rng.random() < 0.4:
            x, y, factor = rng.randrange(count), rng.randrange(count), rng.randint(1, modulus)
            twins = [Products(((factor, x, y),)), Products(((1, y, count + 1),))]
            difference = Sum(LinearForm(0, {count + 2: 1, count + 3: rng.choice([-1, -1, -1, 2])}))
            definitions += [Sum(LinearForm(0, {x: factor})), *twins, difference]
    kept = [symbol for symbol, definition in enumerate(definitions) if not isinstance(definition, Products)]
    forms = [random_form(rng, len(kept), modulus) for _ in range(rng.randint(1, 8))]
    return definitions, [LinearForm(f.constant, {kept[s]: c for s, c in f.terms.items()}) for f in forms]


@pytest.mark.parametrize("modulus", [1, 2, 7, 12, 3329, 2**31 - 1, 2**31])
def test_both_ways_give_the_same_polynomials(modulus):
    rng, answers = random.Random(modulus), 0
    for _ in range(150):
        definitions, forms = random_system(rng, modulus)
        alone = [Expander(definitions, modulus, {}, DEADLINE).expand(form) for form in forms]
        together = expand_batch(Expander(definitions, modulus, {}, DEADLINE), forms)
        assert together in (None, alone)
        answers += together is not None
    assert answers > 50


@pytest.mark.parametrize("modulus", [None, 2**31 + 1])
def test_a_modulus_whose_products_could_wrap_gives_no_answer(modulus):
    assert expand_batch(Expander([Element("x", 0)], modulus, {}, DEADLINE), [LinearForm.of(0)]) is None


@pytest.mark.parametrize("wrong, symbol", [(0, 0), (255, 3), (299, 3)])
def test_one_false_congruence_among_many_is_refused(monkeypatch, wrong, symbol):
    x = LinearForm.of(0)
    definitions = Element("x", 0), Sum(x * 3), Products(((3, 0, 0),)), Products(((1, 0, 1),))
    bounds = Bound(0, 9), Bound(0, 27), Bound(0, 243), Bound(0, 243)
    forms = [LinearForm(7 * i, {2: 1, 3: 6}) + LinearForm.of(symbol) * (i == wrong) for i in range(300)]
    equations = tuple(Equation(form, 7) for form in forms)
    given = Certificate({"x": InputRange(0, 9)}, definitions, bounds, (), (), (), (), equations)
    monkeypatch.setattr(check, "_BATCHED_FROM", 0)
    with pytest.raises(GaveUp, match="Z3 did not confirm"):
        check.Checker(given, DEADLINE).check(Hints({}, {}, {}))
    monkeypatch.setattr(check, "_Z3_IDENTITY_WORK", 0)
    monkeypatch.setattr(check, "expand_batch", lambda _, forms: [{} for _ in forms])
    assert check.Checker(given, DEADLINE).check(Hints({}, {}, {})).identity, "the batches did not decide it"


def test_fingerprints_tell_which_forms_multiply_out_to_zero():
    rng, seen = random.Random(0), set()
    for _ in range(150):
        (definitions, forms), table = random_system(rng, 3329), SymbolTable()
        table.definitions += definitions
        fingerprints, expander = Fingerprints(table, 3329), Expander(definitions, 3329, {}, DEADLINE)
        seen |= {(fingerprints.vanishes(form), not expander.expand(form)) for form in forms}
    assert seen == {(True, True), (False, False)}
