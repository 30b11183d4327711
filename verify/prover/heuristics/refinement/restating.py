"""Finds numbers that two sides of a proof reach by different ways, so that what both do next is done to one form.

A kernel and its claim may reduce a sum differently, and then compress and pack it. Their quotients of quotients never
cancel, unless the two residues are first seen to be equal. Equal values on some random inputs suggest that.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....deadline import Deadline
from ...trusted.certificate.claims import Range
from ...trusted.certificate.definitions import NO_PREMISES, NonNegative, Premises, Sum
from ...trusted.certificate.forms import LinearForm
from ...trusted.checker.polynomials import Expander
from ...trusted.translation.adviser import Define, Proposal
from ...trusted.translation.restating import Restatement, Restater
from ...trusted.words.terms import Term
from ..normaliser import Normaliser
from .fingerprints import Fingerprints
from .premises import PremiseSearch

_LEAST_VARIETY = 5
"""A form with fewer different values would agree with others by chance."""
_NEAREST = 8
_PATIENCE = 32
_MOST_EXPANSION = 100_000
"""After so much work, fingerprints take the place of expansions."""
_LEAST_FINGERPRINTED = 257
_MOST_FIELDS = 32
_MANY_COMPARISONS = 16
_MANY_TERMS = 100_000
_LEAST_MODULUS = 64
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


def _adds_two_comparisons(term: Term) -> bool:
    return term.op == "add" and term.bits in (2, 3) and all(arg.op == "zext" for arg in term.args)


def _is_packing(form: LinearForm) -> bool:
    """Whether its weights are powers of two, and hardly any two the same."""
    weights = {abs(c) for c in form.terms.values()}
    return 2 * len(weights) > len(form.terms) > 1 and all(weight.bit_count() == 1 for weight in weights)


class RestatingNormaliser(Normaliser, Restater):
    def __init__(self, depth: int, deadline: Deadline) -> None:
        super().__init__(depth)
        self.deadline = deadline
        self._is_on = depth > 0
        self._counts = self._is_large = False
        self._patience = _PATIENCE
        self._search = PremiseSearch(self.table, deadline)
        self._firsts: dict[tuple[int, ...], tuple[LinearForm, int]] = {}
        """By how its samples differ from its first, the earliest form, and that first sample."""
        self._answers: dict[LinearForm | int, Restatement | None] = {}
        """For forms without a constant or a common factor. Most are one symbol, and go by its number."""
        self._expanders: dict[int, Expander] = {}
        self._fingerprints: dict[int, Fingerprints] = {}

    def demanded_bits(self, terms: Sequence[Term], wanted: Iterable[Term]) -> dict[Term, int]:
        self._counts = sum(map(_adds_two_comparisons, terms)) >= _MANY_COMPARISONS
        self._is_large = len(terms) >= _MANY_TERMS
        self._is_on = self._is_on or self._counts or _cuts_computed_words(wanted := tuple(wanted))
        return super().demanded_bits(terms, wanted)

    def deserves_a_name(self, form: LinearForm) -> bool:
        """A count of comparisons stays open, so that it is the same form in whatever order it was taken."""
        definitions = self.table.definitions
        is_count = self._counts and all(isinstance(definitions[symbol], NonNegative) for symbol in form.terms)
        return not is_count and ((self._is_large and self._is_residue(form)) or super().deserves_a_name(form))

    def _is_residue(self, form: LinearForm) -> bool:
        """Whether a test has just reduced it, however little. Without a name, later bounds go by that test's cases."""
        if len(form.terms) < 2 or not isinstance(self.table.definitions[latest := max(form.terms)], NonNegative):
            return False
        if (modulus := abs(form.terms[latest])) < _LEAST_MODULUS or modulus.bit_count() == 1:
            return False
        low, high, _ = self.bound(form)
        return low >= 0 and high < modulus

    def floor(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        """A cut through packed fields is made in the one field that it meets, however the fields were put together."""
        if not self._is_on or divisor.bit_count() != 1 or len(form.terms) > _MOST_FIELDS:
            return super().floor(form, divisor, define)
        low, high = self.bounds.interval(form)
        if low // divisor == high // divisor:
            return Proposal(LinearForm(low // divisor))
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
        if not self._is_on:
            return None
        if len(form.terms) == 1:
            ((symbol, factor),) = form.terms.items()
            if symbol not in self._answers:
                self._answers[symbol] = self._restated(LinearForm.of(symbol))
            answer = self._answers[symbol]
        else:
            factor, rest = (form - form.constant if form.constant else form).factored()
            if rest not in self._answers:
                self._answers[rest] = self._restated(rest)
            answer = self._answers[rest]
        return answer and answer._replace(factor=factor * answer.factor)

    def _restated(self, form: LinearForm) -> Restatement | None:
        samples = self._search.samples
        values = samples.of(form)
        if len(set(values)) < _LEAST_VARIETY:
            return None
        sign = 1 if next(value for value in values if value != values[0]) > values[0] else -1
        signed, origin = form if sign > 0 else -form, sign * values[0]
        key = tuple([sign * value - origin for value in values])
        first, start = self._firsts.setdefault(key, (signed, origin))
        if first is signed or not (zero := signed - first + (start - origin)).terms:
            return None
        if all(map(samples.is_steady, zero.terms)):
            # They differ by a quotient that is seldom anything but zero.
            return None
        if self._names(signed, first) or (bound := self.bound(zero))[:2] == (0, 0):
            if len(form.terms) == 1:
                self._firsts[key] = signed, origin
            return None
        low, high, premises = bound
        # Two residues are equal if they are congruent. The narrower one tells the modulus.
        modulus = 1 + min(each.high - each.low for each in map(self.bound, (form, first)))
        if -modulus < low and high < modulus and self._vanishes(zero, modulus):
            return Restatement(sign, zero, modulus, premises)
        if self._patience <= 0:
            return None
        nearest = frozenset(self.table.cone(zero.terms, _NEAREST))
        enough = self._search.sufficient(lambda problem, given: problem.of_range(Range(zero, 0, 0), given), nearest)
        self._patience -= enough is None
        return None if enough is None else Restatement(sign, zero, 1, enough)

    def _names(self, a: LinearForm, b: LinearForm) -> bool:
        """Whether one is the other's name."""
        for name, form in ((a, b), (b, a)):
            named = self.table.definitions[max(name.terms)]
            if len(name.terms) == 1 and isinstance(named, Sum) and named.form.terms.keys() == form.terms.keys():
                return True
        return False

    def _vanishes(self, form: LinearForm, modulus: int) -> bool:
        """Whether it multiplies out to zero. A small or even modulus leaves too much to chance for fingerprints."""
        if modulus not in self._expanders:
            self._expanders[modulus] = Expander(self.table.definitions, modulus, {}, self.deadline)
            self._fingerprints[modulus] = Fingerprints(self.table, modulus)
        if self._expanders[modulus].work > _MOST_EXPANSION and modulus >= _LEAST_FINGERPRINTED and modulus % 2:
            return self._fingerprints[modulus].vanishes(form)
        return not self._expanders[modulus].expand(form)
