"""Simplifies quotients and tests, so that those which are equal get the same symbol and cancel.

That is all that Montgomery reduction needs. With m = a q' - 2^16 t, the value a - m q has only coefficients that 2^16
divides, so its quotient is again linear, and t is left with a multiple of q as its coefficient.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import gcd
from typing import NamedTuple

from ...trusted.certificate.definitions import (
    NO_PREMISES,
    Bound,
    Definition,
    Element,
    Floor,
    NonNegative,
    Premises,
    Sum,
)
from ...trusted.certificate.forms import LinearForm
from ...trusted.translation.adviser import Define, Proposal
from ...trusted.words.terms import Term
from ..symbols import SymbolTable
from . import wiring
from .bounds import Bounds
from .demand import demanded_bits

_LONGEST_FORM = 16
_LONGEST_WEIGHTED_SUM = 3
_SHORT_SUM = 8
_CANCELLATIONS = 3
_HALVES = (2**16, 2**32)
_NARROWEST_NAMED = 64
"""Below this width a form is likely a quotient with its correction, which must stay related to its dividend."""
_ZERO = LinearForm()

Key = tuple[LinearForm, int]
"""A dividend and a divisor."""


class _Canonical(NamedTuple):
    """A quotient as sign * floor(key) + offset, where quotients that differ only by a form have the same key."""

    key: Key
    sign: int
    offset: LinearForm
    premises: Premises

    def given(self, of_key: Proposal) -> Proposal:
        form = LinearForm.combine(((self.sign, of_key.form), (1, self.offset)))
        return Proposal(form, of_key.premises | self.premises)

    def solved(self, quotient: Proposal) -> Proposal:
        """The key's own quotient."""
        form = LinearForm.combine(((self.sign, quotient.form), (-self.sign, self.offset)))
        return Proposal(form, quotient.premises | self.premises)

    def has_two_values(self, table: SymbolTable) -> bool:
        form, divisor = self.key
        low, high = table.interval(form)
        return high // divisor == low // divisor + 1 and not self.premises


def _split(form: LinearForm, divisor: int, centred: bool) -> tuple[LinearForm, LinearForm]:
    """(whole, rest) with form = divisor * whole + rest. Unless `centred`, only exact multiples go into `whole`."""
    if centred:
        half = (divisor - 1) // 2
        whole = {symbol: taken for symbol, c in form.terms.items() if (taken := (c + half) // divisor)}
    else:
        whole = {symbol: c // divisor for symbol, c in form.terms.items() if c % divisor == 0}
    if not whole and 0 <= form.constant < divisor:
        return _ZERO, form
    rest = {symbol: left for symbol, c in form.terms.items() if (left := c - whole.get(symbol, 0) * divisor)}
    return LinearForm(form.constant // divisor, whole), LinearForm(form.constant % divisor, rest)


def _unrounded(form: LinearForm, symbol: int, quotient: Floor) -> LinearForm:
    """Nearly divisor * form, with the symbol's dividend in its place."""
    coefficient = form.terms[symbol]
    return (form - LinearForm.of(symbol) * coefficient) * quotient.divisor + quotient.form * coefficient


def _lowest_terms(form: LinearForm, divisor: int) -> tuple[LinearForm, int]:
    if (common := gcd(divisor, *form.terms.values())) == 1:
        return form, divisor
    return LinearForm(form.constant // common, {s: c // common for s, c in form.terms.items()}), divisor // common


class Normaliser:
    """The translation's `Adviser`."""

    rewire = staticmethod(wiring.rewire)
    read = staticmethod(wiring.read)

    def __init__(self, depth: int = 0) -> None:
        self.table = SymbolTable()
        self.bounds = Bounds(self.table, depth)
        self._quotients: dict[Key, Proposal] = {}

    def learn(self, definition: Definition, bound: Bound, values: tuple[int, ...]) -> None:
        self.table.append(definition, bound, values)

    def bound(self, form: LinearForm) -> Bound:
        return self.bounds.of(form)

    def deserves_a_name(self, form: LinearForm) -> bool:
        """A reduction has just happened, whose bounds would be costly to find again; or the form is getting long."""
        return (len(form.terms) > self._longest(form) or self._is_reduced(form)) and not self._is_pair(form)

    def _is_pair(self, form: LinearForm) -> bool:
        """Whether it is two numbers in the halves of a word, which a name would no longer let be taken apart."""
        definitions = self.table.definitions
        for unit in _HALVES if len(form.terms) <= 2 * _LONGEST_FORM else ():
            if any(abs(c) == unit and isinstance(definitions[s], Element | Sum) for s, c in form.terms.items()):
                low, high = self.bounds.interval(_split(form, unit, centred=False)[1])
                if 0 < high - low < unit:
                    return True
        return False

    def _longest(self, form: LinearForm) -> int:
        """A name hides no quotient if the form has none, and no multiple of a divisor in a butterfly's plain sum."""
        if not all(isinstance(self.table.definitions[symbol], Element | Sum) for symbol in form.terms):
            return _LONGEST_FORM
        return 1 if all(abs(c) == 1 for c in form.terms.values()) else _LONGEST_WEIGHTED_SUM

    def _is_reduced(self, form: LinearForm) -> bool:
        (low, high, premises), (least, most) = self.bound(form), self.bounds.interval(form)
        if not premises or most - least < _NARROWEST_NAMED:
            return False
        # The steps of a division by multiplication narrow an interval by up to three times.
        return 4 * (most - least) >= (high - low) * (5 if self.bounds.has_cases(form) else 16)

    def _named(self, form: LinearForm, premises: Premises, define: Define) -> Proposal:
        """An exact quotient may end a reduction, and no sum need follow it at which to give it a name."""
        if len(form.terms) < 2 or not self._is_reduced(form):
            return Proposal(form, premises)
        content, rest = form.factored()
        symbol = define(Sum(rest), self.bound(rest))
        return Proposal(LinearForm(0, {symbol: content}), premises | {symbol})

    def demanded_bits(self, terms: Sequence[Term], wanted: Iterable[Term]) -> dict[Term, int]:
        return demanded_bits(terms, wanted, in_full=self.bounds.depth > 0)

    def possible_bits(self, form: LinearForm) -> int:
        low, high, _ = self.bound(form)
        multiple_of = gcd(form.constant, *form.terms.values())
        return (-1 if low < 0 else (1 << high.bit_length()) - 1) & -(multiple_of & -multiple_of)

    def floor(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        low, high = self.bounds.interval(form)
        if low // divisor == high // divisor:
            return Proposal(LinearForm(low // divisor))
        keys = []
        for view, opened in self._views(form):
            for whole, rest in self._guesses(view, divisor):
                low, high, premises = self.bound(rest)
                if low // divisor == high // divisor:
                    return self._named(whole + low // divisor, premises | opened, define)
            canonical = self._canonical(view, divisor, opened)
            if (known := self._quotients.get(canonical.key)) is not None:
                return canonical.given(known)
            keys.append(canonical)
        if keys[0].has_two_values(self.table):
            # As where the high word of Montgomery's reduction is only a sign.
            dividend, least_divisor = keys[0].key
            answer = keys[0].given(self._new_quotient(dividend, least_divisor, define))
        else:
            answer = self._new_quotient(form, divisor, define)
        for canonical in keys:
            self._quotients[canonical.key] = canonical.solved(answer)
        return answer

    def _guesses(self, form: LinearForm, divisor: int) -> Iterator[tuple[LinearForm, LinearForm]]:
        """Each (whole, rest) with form = divisor * whole + rest, in the hope that rest has a constant quotient."""
        yield (exact := _split(form, divisor, centred=False))
        if (centred := _split(form, divisor, centred=True)) != exact:
            yield centred
        whole, rest = exact
        if whole.terms:
            # The multiples may be what keeps the form small.
            yield LinearForm(), form
        if rest.terms and isinstance(inner := self.table.definitions[latest := max(rest.terms)], Floor):
            # As in Plantard's reduction: the multiples show only if the inner quotient is not rounded.
            more, error = _split(_unrounded(rest, latest, inner), divisor * inner.divisor, centred=True)
            low, high = self.bounds.interval(error)
            if more.terms and high - low < divisor * inner.divisor:
                yield whole + more, rest - more * divisor

    def _views(self, form: LinearForm) -> Iterator[tuple[LinearForm, Premises]]:
        """The form as it is, then with its short sums opened, in case a name hides a multiple of the divisor."""
        definitions, opened = self.table.definitions, NO_PREMISES
        yield form, opened
        for _ in range(1 + self.bounds.depth):
            sums = [s for s in form.terms if isinstance(d := definitions[s], Sum) and len(d.form.terms) <= _SHORT_SUM]
            if not sums:
                return
            form, opened = self._opened(form, sums), opened.union(sums)
            yield form, opened
            # A sum that stands beside its own terms may cancel them.
            for _ in range(_CANCELLATIONS):
                named = [s for s in form.terms if isinstance(definitions[s], Element | Sum)]
                if (symbol := self.bounds.entangled(named)) is None:
                    break
                form, opened = self._opened(form, [symbol]), opened | {symbol}
                yield form, opened

    def _opened(self, form: LinearForm, sums: list[int]) -> LinearForm:
        parts = [(1, form)]
        for symbol in sums:
            definition, coefficient = self.table.definitions[symbol], form.terms[symbol]
            assert isinstance(definition, Sum)
            parts += [(coefficient, definition.form), (-coefficient, LinearForm.of(symbol))]
        return LinearForm.combine(parts)

    def _canonical(self, form: LinearForm, divisor: int, opened: Premises) -> _Canonical:
        sign, offset, flattened = 1, LinearForm(), NO_PREMISES
        while True:
            whole, rest = _split(form, divisor, centred=True)
            offset = LinearForm.combine(((1, offset), (sign, whole)))
            form, divisor = _lowest_terms(rest, divisor)
            if not form.terms:
                break
            if form.terms[latest := max(form.terms)] < 0:
                # floor(x / d) = -floor((d - 1 - x) / d)
                form, sign = -form + (divisor - 1), -sign
            inner = self.table.definitions[latest]
            if form.terms[latest] != 1 or not isinstance(inner, Floor) or len(flattened) > 3:
                break
            # floor((floor(x / d) + y) / e) = floor((x + d y) / (d e))
            form, divisor = _unrounded(form, latest, inner), divisor * inner.divisor
            flattened |= {latest}
        return _Canonical((form, divisor), sign, offset, opened | flattened)

    def _new_quotient(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        whole, rest = _split(form, divisor, centred=False)
        rest, divisor = _lowest_terms(rest, divisor)
        if len(rest.terms) == 1 and self._is_bit(symbol := next(iter(rest.terms))):
            if_clear, if_set = rest.constant // divisor, (rest.constant + rest.terms[symbol]) // divisor
            return Proposal(whole + LinearForm.of(symbol) * (if_set - if_clear) + if_clear)
        low, high, premises = self.bound(rest)
        low, high = low // divisor, high // divisor
        if high == low + 1:
            # Such as a sign bit. As a test it meets the comparisons, and bounds can go by its two cases.
            step = self._new_test(rest - high * divisor, define)
            return Proposal(whole + step.form + low, step.premises | premises)
        symbol = define(Floor(rest, divisor), Bound(low, high, premises))
        return Proposal(whole + LinearForm.of(symbol), frozenset([symbol]))

    def _is_bit(self, symbol: int) -> bool:
        return (self.table.low[symbol], self.table.high[symbol]) == (0, 1)

    def test(self, form: LinearForm, define: Define) -> Proposal:
        low, high, premises = self.bound(form)
        if low >= 0 or high < 0:
            return Proposal(LinearForm(int(low >= 0)), premises)
        if (known := self._as_earlier_test(form)) is not None:
            return known
        if high == 0 and premises:
            # Whether a low half is zero. That half may have a name, which hides its quotient.
            divisor = 1 << (-low).bit_length()
        else:
            definitions = self.table.definitions
            divisor = max((abs(c) for s, c in form.terms.items() if isinstance(definitions[s], Floor)), default=0)
        if divisor.bit_count() != 1 or low < -divisor or high >= divisor:
            return self._new_test(form, define)
        # A comparison of low halves, as for a carry, is a difference of high halves. Those may be known, or come later.
        canonical = self._canonical(form + divisor, divisor, premises)
        if (known := self._quotients.get(canonical.key)) is not None:
            return canonical.given(known)
        answer = self._new_test(form, define)
        self._quotients[canonical.key] = canonical.solved(answer)
        return answer

    def _as_earlier_test(self, form: LinearForm) -> Proposal | None:
        """As where a difference is found to have wrapped around, by comparing it with the modulus."""
        weight = form.terms[latest := max(form.terms)]
        if not isinstance(self.table.definitions[latest], NonNegative) or abs(weight).bit_count() != 1:
            return None
        bit = LinearForm.of(latest) if weight > 0 else -LinearForm.of(latest) + 1
        span = 1 + max(map(abs, self.bounds.interval(form)))
        low, high, premises = self.bound(form - (bit - 1) * span)
        return Proposal(bit, premises) if low >= 0 and high < span else None

    def _new_test(self, form: LinearForm, define: Define) -> Proposal:
        negated = form.terms[max(form.terms)] < 0
        form = -form - 1 if negated else form
        form, _ = _lowest_terms(form, gcd(*form.terms.values()))
        if len(form.terms) == 1 and self.bounds.interval(form) == (-1, 0):
            holds, premises = form + 1, NO_PREMISES
        else:
            symbol = define(NonNegative(form), Bound(0, 1))
            holds, premises = LinearForm.of(symbol), frozenset([symbol])
        return Proposal(-holds + 1 if negated else holds, premises)
