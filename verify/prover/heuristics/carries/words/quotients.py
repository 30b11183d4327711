"""Cuts numbers into words and carries.

A quotient gets no symbol of its own if it is constant, as a dropped carry must be, or if it is a sum of earlier
symbols, as in a Montgomery step. Nor does a word that an earlier one equals, however the compiler has regrouped it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from math import gcd
from typing import NamedTuple

from ....trusted.certificate.definitions import Bound, Floor, NonNegative, Premises
from ....trusted.certificate.forms import LinearForm
from ....trusted.translation.adviser import Proposal
from ..bounds.ranges import SHALLOW, Ranges
from .flags import Flags
from .views import View, as_multiple, openings, unwrappings

_WORD_SIZES = (1 << 32, 1 << 64)
_LOOK_ALIKES = 4


class Cut(NamedTuple):
    """form = divisor * quotient + remainder, with the remainder in [0, divisor), given the premises."""

    quotient: LinearForm
    remainder: LinearForm
    premises: Premises


class Quotients:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.ledger = ranges.ledger
        self.table = ranges.ledger.table
        self.flags = Flags(ranges)
        self._cuts: dict[LinearForm, dict[int, Cut]] = {}
        self._names: dict[LinearForm, Proposal] = {}
        """For what a word is read as, its one name."""
        self.words: dict[tuple[int, ...], dict[LinearForm, None]] = defaultdict(dict)
        """The words so far, by their samples. Those that differ only on rare inputs have the same samples."""
        self._unread: set[int] = set()
        """Comparisons whose remainders are not words of the kernel."""

    def word(self, form: LinearForm) -> Proposal:
        """One name for the form, with the bound that a word has, unless it is plainly a sum of flags."""
        if form not in self._names:
            plain, opened = self.flags.unnamed(form) if self._is_discrete(form) else Proposal(form)
            if plain in self._names:
                named = self._names[plain]
            elif self._is_discrete(plain):
                is_a_mask = max(map(abs, plain.terms.values()), default=0) > 2
                named = self.flags.as_one(plain) if is_a_mask else Proposal(plain)
            else:
                named = self._named(plain, self.ranges.tightest(plain, SHALLOW))
            self._names[form] = Proposal(named.form, named.premises | opened)
        if (named := self._names[form]).form.terms:
            self.words[tuple(self.ledger.values(named.form))][named.form] = None
        return named

    def _is_discrete(self, form: LinearForm) -> bool:
        return all(map(self.ledger.is_discrete, form.terms))

    def _named(self, form: LinearForm, bound: Bound) -> Proposal:
        """Also for when the form is read as a word."""
        low, high = self.table.interval(form)
        if bound.low == bound.high:
            named = Proposal(LinearForm(bound.low), bound.premises)
        elif self._is_discrete(form) and (len(form.terms) < 2 or (bound.low <= low and high <= bound.high)):
            named = Proposal(form, bound.premises)
        else:
            coefficient, symbol = self.ledger.name(form, bound)
            named = Proposal(LinearForm(0, {symbol: coefficient}), bound.premises | {symbol})
        self._names.setdefault(form, named)
        return named

    def cut(self, form: LinearForm, divisor: int) -> Cut:
        low, high = self.table.interval(form)
        if low // divisor == high // divisor:
            return Cut(LinearForm(low // divisor), form - low // divisor * divisor, frozenset())
        if self._is_discrete(form):
            cut = Cut(*self.flags.divided(form, divisor))
            if cut.remainder != (word := form - cut.quotient * divisor) and len(cut.remainder.terms) < 2:
                self._names.setdefault(word, Proposal(cut.remainder, cut.premises))
            return cut
        cuts = self._cuts.setdefault(form, {})
        if divisor not in cuts:
            cuts[divisor] = cut = self._between(form, divisor, cuts) or self._new_cut(form, divisor, is_read=True)
            self._names.setdefault(form - cut.quotient * divisor, Proposal(cut.remainder, cut.premises))
        return cuts[divisor]

    def _between(self, form: LinearForm, divisor: int, cuts: dict[int, Cut]) -> Cut | None:
        """A number that is already cut into fields gets one of those cut in two, so that all fields are remainders."""
        below = max((size for size in cuts if divisor % size == 0), default=1)
        above = min((size for size in cuts if size % divisor == 0 and cuts[size].quotient.terms), default=None)
        if above is None and below == 1:
            return None
        (field, lower, premises), higher = cuts.get(below, Cut(form, LinearForm(), frozenset())), LinearForm()
        if above is not None:
            field, higher = field - cuts[above].quotient * (above // below), cuts[above].quotient * (above // divisor)
            premises |= cuts[above].premises
            field, more = self._names.get(field) or self._named(field, Bound(0, above // below - 1, premises))
            premises |= more
        inner = self.cut(field, divisor // below)
        remainder, premises = self._named(
            lower + inner.remainder * below, Bound(0, divisor - 1, premises | inner.premises)
        )
        return Cut(higher + inner.quotient, remainder, premises)

    def _new_cut(self, form: LinearForm, divisor: int, is_read: bool) -> Cut:
        """Names the remainder, and a quotient that is a sum, while their bounds are at hand."""
        values = tuple(self.ledger.values(form) % divisor)
        cut = self._with_known_remainder(form, divisor, values) or self._with_new_remainder(form, divisor, is_read)
        quotient, remainder, premises = cut
        self.words[values][remainder] = None
        if quotient.terms and (word := self._sum_in(remainder)) is not None:
            self.ledger.divisors.setdefault(word, divisor // gcd(divisor, remainder.terms[word]))
        if len(quotient.terms) > 1:
            low, high = self.table.interval(form)
            quotient, premises = self._named(quotient, Bound(low // divisor, high // divisor, premises))
        return Cut(quotient, remainder, premises)

    def _sum_in(self, name: LinearForm) -> int | None:
        return max(name.terms) if len(name.terms) == 1 and self.ledger.sum_of(max(name.terms)) is not None else None

    def _with_new_remainder(self, form: LinearForm, divisor: int, is_read: bool) -> Cut:
        quotient, premises = self._quotient(form, divisor)
        rest, word = form - quotient * divisor, Bound(0, divisor - 1, premises)
        latest = max(rest.terms, default=0)
        if latest in form.terms or not isinstance(self.table.definitions[latest], Floor | NonNegative):
            return Cut(quotient, *self._named(rest, self._tightened(rest, word)))
        remainder, premises = self._named(rest, word)
        is_first = latest not in self.ledger.remainders or (is_read and latest in self._unread)
        if is_first and (symbol := self._sum_in(remainder)) is not None and latest in rest.terms:
            self.ledger.remainders[latest] = symbol
            (self._unread.discard if is_read else self._unread.add)(latest)
        return Cut(quotient, remainder, premises)

    def _with_known_remainder(self, form: LinearForm, divisor: int, values: tuple[int, ...]) -> Cut | None:
        """Or its complement, which a comparison the other way round has."""
        candidates = [LinearForm(values[0])] if len(set(values)) == 1 else []
        candidates += islice(reversed(self.words.get(values, {})), _LOOK_ALIKES)
        complements = self.words.get(tuple(divisor - 1 - value for value in values), {})
        candidates += (-known + (divisor - 1) for known in islice(reversed(complements), _LOOK_ALIKES))
        for remainder in candidates:
            if (view := as_multiple(self.ledger, form - remainder, divisor)) is not None:
                low, high = self.table.interval(remainder)
                if low >= 0 and high < divisor:
                    named, premises = self._named(remainder, Bound(low, high))
                    return Cut(view.whole, named, view.premises | premises)
        return None

    def _tightened(self, form: LinearForm, word: Bound) -> Bound:
        """A reduced value, which fills only part of its word, keeps its bound for later steps."""
        values = self.ledger.values(form)
        if 4 * (values.max() - values.min()) > 3 * (word.high - word.low):
            return word
        low, high, premises = self.ranges.tightest(form, 20 * SHALLOW)
        return Bound(max(low, word.low), min(high, word.high), premises | word.premises)

    def _quotient(self, form: LinearForm, divisor: int) -> Proposal:
        ledger, plain, centred = self.ledger, View.of(form, divisor, centred=False), View.of(form, divisor)
        unwrapped = list(openings(ledger, centred, only_words=True))
        views = [plain, centred, *unwrapped, *openings(ledger, centred, only_words=False)]
        best = min(views, key=lambda view: view.span(ledger))
        if best.span(ledger):
            # A difference of two wrapped products is often small, or small and of either sign.
            widest = divisor if best.span(ledger) > 1 else divisor // 2
            for span in (0, 1):
                for view in dict.fromkeys([plain, centred, *unwrapped]):
                    if view.span(ledger) > span and (answer := self._narrow(view, span, widest)) is not None:
                        return answer
            remainders = ledger.values(form) % divisor
            if 4 * remainders.max() < 3 * divisor:
                for view in unwrappings(ledger, centred):
                    if (answer := self._narrow(view, 0, widest)) is not None:
                        return answer
        if best.span(ledger) > 1:
            best = next((view for view in self._in_fields(form, centred) if view.span(ledger) < 2), plain)
        elif best is plain and best.span(ledger) and self._adds_a_carry(plain.rest):
            # The sum of two words and a carry has one carry, though it is found in two steps.
            merged = next((view for view in unwrapped if view.whole != centred.whole), plain)
            if merged.span(ledger) > 1:
                # A masked limb of the modulus may be above half the divisor, and is then best left as it is.
                word = max(symbol for symbol in plain.rest.terms if not ledger.is_discrete(symbol))
                merged = View.of(ledger.opened(form, word), divisor, frozenset([word]), centred=False)
            is_fresh = all(ledger.uses[symbol] < 2 for symbol in (merged.whole - centred.whole).terms)
            best = merged if is_fresh and merged.span(ledger) == 1 else plain
        return self.flags.quotient(best)

    def _in_fields(self, form: LinearForm, view: View) -> Iterator[View]:
        """With each word that is wider than the divisor cut first, as a limb of 29 bits is from a word of 32."""
        start = view
        for symbol, coefficient in start.rest.terms.items():
            if (size := self.ledger.divisors.get(symbol, 1)) > view.divisor and size % view.divisor == 0:
                sign = 1 if self.table.low[symbol] >= 0 else -1
                if (word := LinearForm(0, {symbol: sign})) != form:
                    quotient, remainder, premises = self.cut(word, view.divisor)
                    change = (quotient * view.divisor + remainder - word) * (coefficient * sign)
                    view = view.rewritten(view.rest + change, premises)
        if view is not start:
            yield view

    def _adds_a_carry(self, form: LinearForm) -> bool:
        """To a word that has just wrapped around."""
        words = [symbol for symbol in form.terms if not self.ledger.is_discrete(symbol)]
        return len(words) == 1 and words[0] in self.ledger.divisors and len(form.terms) > 1

    def _narrow(self, view: View, span: int, widest: int) -> Proposal | None:
        """If the rest's quotient can be shown to have just one value, or with a span of 1, two."""
        values, (whole, rest, divisor, premises) = self.ledger.values(view.rest), view
        low, high = values.min() // divisor, values.max() // divisor
        if high - low != span or (span and values.max() - values.min() >= widest):
            return None
        if (found := self.ranges.within(rest, low * divisor, (high + 1) * divisor - 1)) is None:
            return None
        step = self.flags.test(rest - high * divisor) if span else Proposal(LinearForm())
        return Proposal(whole + step.form + low, premises | found | step.premises)

    def test(self, form: LinearForm) -> Proposal:
        """A comparison of words is the quotient of their difference, though the kernel may never compute that."""
        low, high = self.table.interval(form)
        if low >= 0 or high < 0 or self._is_discrete(form):
            return self.flags.test(form)
        sizes = sorted({self.ledger.divisors[s] for s in form.terms if s in self.ledger.divisors} | set(_WORD_SIZES))
        divisor = next((size for size in sizes if -size <= low and high < size), None)
        if divisor is None or 8 * (high - low) < divisor:
            return self.flags.test(form)
        # The translation asks x < y as y - x - 1 >= 0, and a kernel computes x - y.
        difference = -form - 1
        cut = self._cuts.get(difference, {}).get(divisor) or self._new_cut(difference, divisor, is_read=False)
        premises, (bit, opened) = cut.premises, self.flags.unnamed(-cut.quotient)
        return self._named(bit, Bound(0, 1, premises | opened))
