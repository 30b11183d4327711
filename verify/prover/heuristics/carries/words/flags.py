"""Comparisons, and quotients that have only a few values."""

from __future__ import annotations

from math import gcd

from ....trusted.certificate.definitions import NO_PREMISES, Bound, Floor, NonNegative, Premises
from ....trusted.certificate.forms import LinearForm
from ....trusted.translation.adviser import Proposal
from ..bounds.cases import Case
from ..bounds.ranges import Ranges
from ..ledger import SAMPLES
from .views import View

_COMMON = 3
"""A bit that has each value on so many samples is told from others by them."""
_FEW_VALUES = 3


class Flags:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.ledger = ranges.ledger
        self.table = ranges.ledger.table
        self._by_samples: dict[bytes, int] = {}
        self._simplified: dict[LinearForm, Proposal] = {}
        self._tests: dict[LinearForm, Proposal] = {}

    def unnamed(self, form: LinearForm) -> Proposal:
        """With no names for sums of flags."""
        ledger, opened = self.ledger, NO_PREMISES
        while sums := [s for s in form.terms if s in ledger.logic and ledger.sum_of(s) is not None]:
            form, opened = ledger.opened(form, max(sums)), opened | {max(sums)}
        return Proposal(form, opened)

    def as_one(self, form: LinearForm) -> Proposal:
        """A sum of flags that has only two values, such as a mask or a top limb, in terms of one comparison."""
        if form not in self._simplified:
            self._simplified[form] = self._with_two_values(form) or Proposal(form)
        return self._simplified[form]

    def _with_two_values(self, form: LinearForm) -> Proposal | None:
        (low, high), values = self.table.interval(form), sorted(set(self.ledger.values(form)))
        if len(form.terms) < 2 or len(values) != 2 or high - low == 1:
            return None
        (least, most), is_a_step = values, values[1] - values[0] == gcd(*form.terms.values())
        found = self.ranges.within(form, least, most) if is_a_step else NO_PREMISES
        if found is None:
            return None
        bit, premises = self.test(form - most)
        same = bit * (most - least) + least
        found = found if is_a_step else self.ranges.within(form - same, 0, 0)
        return None if found is None else Proposal(same, premises | found)

    def divided(self, form: LinearForm, divisor: int) -> tuple[LinearForm, LinearForm, Premises]:
        """The quotient and the remainder of a form of flags alone."""
        form, opened = self.unnamed(form)
        form, premises = self.as_one(form)
        whole, rest, _, premises = view = View.of(form, divisor, opened | premises)
        if len(rest.terms) == 1 and isinstance(self.table.definitions[bit := max(rest.terms)], NonNegative):
            if_clear, if_set = rest.constant // divisor, (rest.constant + rest.terms[bit]) // divisor
            quotient = whole + LinearForm.of(bit) * (if_set - if_clear) + if_clear
        else:
            quotient, premises = self.quotient(view)
        return quotient, form - quotient * divisor, premises

    def quotient(self, view: View) -> Proposal:
        """A constant or a comparison if the rest's range allows, and else a new symbol."""
        whole, rest, divisor, premises = view
        low, high = (end // divisor for end in self.table.interval(rest))
        if high > low + 1:
            seen = self.ledger.values(rest) // divisor
            least, most = seen.min(), seen.max()
            if most - least < min(_FEW_VALUES, high - low):
                low, high, found = self._narrowed(view, (low, high), (least, most))
                premises |= found
        if high == low:
            return Proposal(whole + low, premises)
        if high == low + 1:
            step = self.test(rest - high * divisor)
            return Proposal(whole + step.form + low, step.premises | premises)
        common = gcd(divisor, *rest.terms.values())
        symbol = self.ledger.define(Floor(_divided(rest, common), divisor // common), Bound(low, high, premises))
        return Proposal(whole + LinearForm.of(symbol), view.premises | {symbol})

    def _narrowed(self, view: View, known: tuple[int, int], seen: tuple[int, int]) -> Bound:
        """The samples may have missed a rare value next to theirs."""
        (low, high), (least, most) = known, seen
        for first, last in dict.fromkeys([seen, (least, min(most + 1, high)), (max(least - 1, low), most)]):
            if last - first < min(_FEW_VALUES, high - low):
                limits = first * view.divisor, (last + 1) * view.divisor - 1
                if (premises := self.ranges.within(view.rest, *limits)) is not None:
                    return Bound(first, last, premises)
        return Bound(low, high)

    def test(self, form: LinearForm) -> Proposal:
        named, (form, opened) = form, self.unnamed(form)
        for low, high in map(self.table.interval, (named, form)):
            if low >= 0 or high < 0:
                return Proposal(LinearForm(int(low >= 0)), opened)
        is_negated = form.terms[max(form.terms)] < 0
        form = -form - 1 if is_negated else form
        form = _divided(form, gcd(*form.terms.values()))
        if form not in self._tests:
            self._tests[form] = self._new_test(form)
        holds, premises = self._tests[form]
        return Proposal(-holds + 1 if is_negated else holds, premises | opened)

    def _new_test(self, form: LinearForm) -> Proposal:
        if len(form.terms) == 1 and isinstance(self.table.definitions[max(form.terms)], NonNegative):
            return Proposal(form + 1)
        outcomes, (low, high) = self.ledger.values(form) >= 0, self.table.interval(form)
        count = int(outcomes.sum())
        limits = (0, high) if count else (low, -1)
        if count in (0, SAMPLES) and (premises := self.ranges.within(form, *limits)) is not None:
            return Proposal(LinearForm(int(count > 0)), premises)
        is_common = _COMMON <= count <= SAMPLES - _COMMON
        for value, key in enumerate([~outcomes, outcomes] if is_common else []):
            earlier = self._by_samples.get(key.tobytes())
            if earlier is not None and (premises := self._same(form, earlier, value)) is not None:
                return Proposal(LinearForm.of(earlier) if value else -LinearForm.of(earlier) + 1, premises)
        symbol = self.ledger.define(NonNegative(form), Bound(0, 1))
        self._by_samples[outcomes.tobytes()] = symbol
        return Proposal(LinearForm.of(symbol), frozenset([symbol]))

    def _same(self, form: LinearForm, bit: int, value: int) -> Premises | None:
        """Shows that form >= 0 exactly if the bit has this value, as the carry of a correction is its condition."""
        (low, high), premises = self.table.interval(form), NO_PREMISES
        for outcome in (0, 1):
            case = Case(self.ledger, Case(self.ledger), bit, outcome)
            if (found := self.ranges.within(form, *((0, high) if outcome == value else (low, -1)), case)) is None:
                return None
            premises |= found
        return premises


def _divided(form: LinearForm, common: int) -> LinearForm:
    """By a divisor of all coefficients, rounded down."""
    return LinearForm(form.constant // common, {symbol: c // common for symbol, c in form.terms.items()})
