"""Advice that equals what is already known is not recorded again, so nothing validates it. It must not be used."""

import numpy as np
import pytest

from warpproof.verify.deadline import Deadline
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.certificate.claims import InputRange
from warpproof.verify.prover.trusted.certificate.definitions import NO_PREMISES
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.translation.adviser import Proposal
from warpproof.verify.prover.trusted.translation.integers import Integers
from warpproof.verify.prover.trusted.translation.restating import Restatement, Restater
from warpproof.verify.prover.trusted.translation.theory import Theory
from warpproof.verify.prover.trusted.translation.wide import WideAdviser

pytestmark = pytest.mark.filterwarnings("ignore:overflow")


def in_numpy(form):
    return LinearForm(form.constant, {symbol: np.int64(c) for symbol, c in form.terms.items()})


class Wide(Normaliser, WideAdviser):
    begin = foresee = lambda *_: None

    def word(self, form):
        return Proposal(in_numpy(form))


class Restating(Normaliser, Restater):
    def restate(self, form):
        return self.answer


def with_an_input(adviser):
    integers = Integers(Theory({"x": InputRange(0, 9)}, adviser), Deadline(300).check)
    return integers, integers.theory.element("x", 0)


def test_a_word_is_not_replaced_by_an_equal_form_that_wraps():
    integers, x = with_an_input(Wide())
    assert integers.as_word(x) * 2**32 * 2**32 == x * 2**64


@pytest.mark.parametrize("what", ["factor", "zero"])
def test_a_restatement_does_not_wrap(what):
    integers, x = with_an_input(adviser := Restating())
    zero = x * 2**32
    adviser.answer = Restatement(1, zero, 1, NO_PREMISES)
    integers.restated(x)
    wrapping = {"factor": (np.int64(2**32), zero), "zero": (2**32, in_numpy(zero))}
    adviser.answer = Restatement(*wrapping[what], 1, NO_PREMISES)
    assert integers.restated(x) == x - zero * 2**32
