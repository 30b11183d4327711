"""A normaliser that has Z3 tighten a bound when it is made, before later steps build on a loose one.

Elimination treats a remainder as any real number in its range. That misses what holds for integers alone, as that a
quotient is exact on one range of inputs, or that a reduction never quite reaches the modulus.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from ....deadline import Deadline
from ...trusted.certificate.claims import FloorClaim, Range, SignClaim
from ...trusted.certificate.definitions import Bound, Definition, Floor, NonNegative, Premises
from ...trusted.certificate.forms import LinearForm
from ...trusted.translation.adviser import Define, Proposal
from .restating import RestatingNormaliser

_FAILURES_OF_A_KIND = 2
"""Lanes are much alike, so a question that fails for so many is not asked for the others."""
_FAILURES = 24
_NEAR = 8
"""A bound is worth a question if it overshoots by less than this part of the modulus."""


class Refiner(RestatingNormaliser):
    """If it `is_wary`, Z3 also confirms each step at once, with more premises if need be, or the step is taken back."""

    def __init__(self, depth: int, deadline: Deadline, is_wary: bool = False) -> None:
        super().__init__(depth, deadline)
        self.is_wary = is_wary
        self._failures: Counter[Hashable] = Counter()
        self._refined: dict[LinearForm, Bound] = {}

    def _proved(self, goal: Range, premises: Premises) -> Premises | None:
        return self._search.sufficient(lambda problem, given: problem.of_range(goal, given), premises)

    def _tried(self, kind: Hashable, goal: Range, premises: Premises) -> Premises | None:
        """For a goal that may well be false. It is asked only if the samples meet it, and patience lasts."""
        if self._failures[kind] >= _FAILURES_OF_A_KIND or self._failures.total() >= _FAILURES:
            return None
        if not all(goal.low <= value <= goal.high for value in self._search.samples.of(goal.form)):
            return None
        found = self._proved(goal, premises)
        self._failures[kind] += found is None
        return found

    def bound(self, form: LinearForm) -> Bound:
        bound = super().bound(form)
        if bound[:2] == self.bounds.interval(form):
            return bound
        if form not in self._refined:
            if self.is_wary:
                premises = self._proved(Range(form, bound.low, bound.high), bound.premises)
                bound = Bound(*self.bounds.interval(form)) if premises is None else bound._replace(premises=premises)
            self._refined[form] = self._rounded(form, bound)
        return self._refined[form]

    def _rounded(self, form: LinearForm, bound: Bound) -> Bound:
        """A reduction is designed to end just short of a multiple of its modulus, or at an odd multiple of half."""
        modulus = self.bounds.modulus(form)
        for sign in (1, -1) if modulus and bound.high - bound.low < _NEAR * modulus else ():
            most = bound.high if sign > 0 else -bound.low
            multiple = most // modulus * modulus
            for end in (multiple - 1, multiple, multiple + modulus // 2):
                if end >= 0 and 0 < (most - end) * _NEAR <= modulus:
                    low, high = (bound.low, end) if sign > 0 else (-end, bound.high)
                    kind = (modulus, sign, end)
                    if (premises := self._tried(kind, Range(form, low, high), bound.premises)) is not None:
                        bound = Bound(low, high, premises)
                        break
        return bound

    def floor(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        def constant() -> Proposal | None:
            value = self._search.samples.of(form)[0] // divisor
            goal = Range(form, value * divisor, (value + 1) * divisor - 1)
            return self._as_constant((divisor, len(form.terms)), goal, value)

        answer = self._unless_constant(super().floor(form, divisor, define), constant)
        if not self.is_wary:
            return answer
        low, high = self.bounds.interval(form)
        plain = Floor(form, divisor), Bound(low // divisor, high // divisor)
        return self._confirmed(FloorClaim(form, divisor, *answer), answer, define, *plain)

    def test(self, form: LinearForm, define: Define) -> Proposal:
        def constant() -> Proposal | None:
            holds, (low, high) = self._search.samples.of(form)[0] >= 0, self.bounds.interval(form)
            goal = Range(form, 0, high) if holds else Range(form, low, -1)
            return self._as_constant((holds, form.constant, len(form.terms)), goal, int(holds))

        answer = self._unless_constant(super().test(form, define), constant)
        if not self.is_wary:
            return answer
        return self._confirmed(SignClaim(form, *answer), answer, define, NonNegative(form), Bound(0, 1))

    def _unless_constant(self, answer: Proposal, constant: Callable[[], Proposal | None]) -> Proposal:
        return (constant() or answer) if answer.form.terms else answer

    def _as_constant(self, kind: Hashable, goal: Range, value: int) -> Proposal | None:
        premises = self._tried(kind, goal, super().bound(goal.form).premises)
        return None if premises is None else Proposal(LinearForm(value), premises)

    def _confirmed(
        self, claim: FloorClaim | SignClaim, answer: Proposal, define: Define, plain: Definition, bound: Bound
    ) -> Proposal:
        """The answer with enough premises, or else a symbol that is the plain definition."""
        premises = self._search.sufficient(
            lambda problem, given: problem.of_claim(claim._replace(premises=given)), claim.premises
        )
        if premises is not None:
            return Proposal(answer.form, premises)
        symbol = define(plain, bound)
        return Proposal(LinearForm.of(symbol), frozenset([symbol]))
