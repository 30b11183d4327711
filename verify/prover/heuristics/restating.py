"""Finds numbers that two sides of a proof reach by different ways, so that what both do next is done to one form.

A kernel and its claim may reduce a sum differently, and then compress and pack it. Their quotients of quotients never
cancel, unless the two residues are first seen to be equal. Equal values on some random inputs suggest that.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from random import Random
from types import SimpleNamespace
from typing import Any

from ...deadline import Deadline
from ..trusted.certificate.claims import InputRange, Range
from ..trusted.certificate.definitions import NO_PREMISES, Element, Floor, NonNegative, Premises, Products, Sum
from ..trusted.certificate.forms import LinearForm
from ..trusted.checker.obligations import Obligation, Problem
from ..trusted.checker.polynomials import Expander
from ..trusted.translation.adviser import Define, Proposal
from ..trusted.translation.restating import Restatement, Restater
from ..trusted.words.terms import Term
from . import queries
from .normaliser import Normaliser

_SAMPLES = 16
_LEAST_VARIETY = 5
"""A form with fewer different values would agree with others by chance."""
_NEAREST = (8, 24)
_PATIENCE = 64
_MOST_FIELDS = 32
_MOVES = ("extract", "concat", "zext", "or", "and", "shl", "shr")


def _cuts_computed_words(wanted: Iterable[Term]) -> bool:
    """Whether some result has fields, not of whole bytes, of words that arithmetic made."""
    stack, seen = [(term, False) for term in wanted], set()
    while stack:
        if (item := stack.pop()) in seen:
            continue
        seen.add(item)
        term, is_cut = item
        is_cut = is_cut or (term.op in ("shl", "shr") and term.detail % 8 != 0)
        if term.op in _MOVES or (term.op == "add" and any(arg.op in ("shl", "or") for arg in term.args)):
            stack += [(arg, is_cut) for arg in term.args]
        elif term.op == "select":
            stack += [(arg, is_cut) for arg in term.args[1:]]
        elif is_cut and term.op in ("add", "sub", "mul", "mul_high", "apply"):
            return True
    return False


def _is_packing(form: LinearForm) -> bool:
    """Whether its weights are powers of two, and hardly any two the same."""
    weights = {abs(c) for c in form.terms.values()}
    return 2 * len(weights) > len(form.terms) > 1 and all(weight.bit_count() == 1 for weight in weights)


class RestatingNormaliser(Normaliser, Restater):
    def __init__(self, depth: int, deadline: Deadline) -> None:
        super().__init__(depth)
        self.deadline = deadline
        self._is_on = depth > 0
        self._patience = _PATIENCE
        self._random = Random(0)
        self._samples: list[Sequence[int]] = []
        self._firsts: dict[tuple[int, ...], tuple[LinearForm, int]] = {}
        """By how its samples differ from its first, the earliest form, and that first sample."""
        self._answers: dict[LinearForm, Restatement | None] = {}
        self._expanders: dict[int, Expander] = {}
        self._verdicts: dict[Obligation, str] = {}

    def demanded_bits(self, terms: Sequence[Term], wanted: Iterable[Term]) -> dict[Term, int]:
        self._is_on = self._is_on or _cuts_computed_words(wanted := tuple(wanted))
        return super().demanded_bits(terms, wanted)

    def floor(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        """A cut through packed fields is made in the one field that it meets, however the fields were put together."""
        if not self._is_on or divisor.bit_count() != 1 or len(form.terms) > _MOST_FIELDS:
            return super().floor(form, divisor, define)
        fields, opened = self._unpacked(form)
        if not _is_packing(fields):
            return super().floor(form, divisor, define)
        for unit in sorted({min(abs(c), divisor) for c in fields.terms.values()} - {1}, reverse=True):
            below = LinearForm(fields.constant, {s: c for s, c in fields.terms.items() if abs(c) < unit})
            low, high, premises = self.bound(below)
            if low // unit == high // unit:
                above = LinearForm(low // unit, {s: c // unit for s, c in fields.terms.items() if abs(c) >= unit})
                inner = Proposal(above) if unit == divisor else super().floor(above, divisor // unit, define)
                return Proposal(inner.form, inner.premises | premises | opened)
        quotient, premises = super().floor(fields, divisor, define)
        return Proposal(quotient, premises | opened)

    def _unpacked(self, form: LinearForm) -> tuple[LinearForm, Premises]:
        """With the names of packed fields opened, and those names."""
        opened, definitions = NO_PREMISES, self.table.definitions
        while len(form.terms) <= _MOST_FIELDS:
            names = {s: d.form for s in form.terms if type(d := definitions[s]) is Sum and _is_packing(d.form)}
            if not names:
                break
            parts = ((c, names.get(s) or LinearForm.of(s)) for s, c in form.terms.items())
            form, opened = LinearForm.combine(parts, form.constant), opened.union(names)
        return form, opened

    def restate(self, form: LinearForm) -> Restatement | None:
        if not self._is_on or self._patience <= 0:
            return None
        factor, rest = (form - form.constant).factored()
        if rest not in self._answers:
            self._answers[rest] = self._restated(rest)
        answer = self._answers[rest]
        return answer and answer._replace(factor=factor * answer.factor)

    def _restated(self, form: LinearForm) -> Restatement | None:
        for definition_number in range(len(self._samples), len(self.table.definitions)):
            self._samples.append(self._sampled(definition_number))
        values = self._values(form)
        if len(set(values)) < _LEAST_VARIETY:
            return None
        sign = 1 if next(value for value in values if value != values[0]) > values[0] else -1
        key = tuple([sign * (value - values[0]) for value in values])
        first, start = self._firsts.setdefault(key, (form * sign, sign * values[0]))
        if not (zero := form * sign - first + (start - sign * values[0])).terms:
            return None
        if all(len(set(self._samples[symbol])) == 1 for symbol in zero.terms):
            # They differ by a quotient that is seldom anything but zero.
            return None
        low, high, premises = self.bound(zero)
        if low == high == 0 or self._names(form * sign, first):
            if len(form.terms) == 1:
                self._firsts[key] = form * sign, sign * values[0]
            return None
        # Two residues are equal if they are congruent. The narrower one tells the modulus.
        modulus = 1 + min(bound.high - bound.low for bound in map(self.bound, (form, first)))
        if -modulus < low and high < modulus and not self._expander(modulus).expand(zero):
            return Restatement(sign, zero, modulus, premises)
        for size in _NEAREST:
            if self._is_zero(zero, premises := frozenset(self.table.cone(zero.terms, size))):
                return Restatement(sign, zero, 1, premises)
        return None

    def _names(self, a: LinearForm, b: LinearForm) -> bool:
        """Whether one is the other's name."""
        for name, form in ((a, b), (b, a)):
            named = self.table.definitions[max(name.terms)]
            if len(name.terms) == 1 and isinstance(named, Sum) and named.form.terms.keys() == form.terms.keys():
                return True
        return False

    def _expander(self, modulus: int) -> Expander:
        if modulus not in self._expanders:
            self._expanders[modulus] = Expander(self.table.definitions, modulus, {}, self.deadline)
        return self._expanders[modulus]

    def _is_zero(self, form: LinearForm, premises: frozenset[int]) -> bool:
        table = self.table
        so_far: Any = SimpleNamespace(definitions=table.definitions, bounds=_Bounds(self), inputs=_NoSets())
        obligation = Problem(so_far).of_range(Range(form, 0, 0), premises)
        if obligation not in self._verdicts:
            answer = self._verdicts[obligation] = queries.attempt(obligation, self.deadline)[0]
            self._patience -= {"unsat": 0, "sat": 1}.get(answer, _PATIENCE // 2)
        return self._verdicts[obligation] == "unsat"

    def _values(self, form: LinearForm) -> Sequence[int]:
        totals = [form.constant] * _SAMPLES
        for symbol, coefficient in form.terms.items():
            totals = [total + coefficient * value for total, value in zip(totals, self._samples[symbol])]
        return totals

    def _sampled(self, symbol: int) -> Sequence[int]:
        table, samples = self.table, self._samples
        match table.definitions[symbol]:
            case Sum(form):
                return self._values(form)
            case Floor(form, divisor):
                return [value // divisor for value in self._values(form)]
            case NonNegative(form):
                return [int(value >= 0) for value in self._values(form)]
            case Products(terms):
                totals = [0] * _SAMPLES
                for c, x, y in terms:
                    totals = [total + c * a * b for total, a, b in zip(totals, samples[x], samples[y])]
                return totals
            case Element() if symbol in table.sets:
                return self._random.choices(table.sets[symbol], k=_SAMPLES)
        return [self._random.randint(table.low[symbol], table.high[symbol]) for _ in range(_SAMPLES)]


class _Bounds:
    def __init__(self, normaliser: Normaliser) -> None:
        self.table = normaliser.table

    def __getitem__(self, symbol: int) -> tuple[int, int, None]:
        return self.table.low[symbol], self.table.high[symbol], None


class _NoSets:
    def __getitem__(self, _: str) -> InputRange:
        return InputRange(0, 0)
