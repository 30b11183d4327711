"""Integer linear combinations of symbols. Symbols are numbered in the order of their definitions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import gcd
from types import MappingProxyType


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class LinearForm:
    """constant + the sum of coefficient * symbol. No coefficient is zero.

    Heuristics see the very forms that the certificate holds, so a form cannot be changed once it is built.
    """

    constant: int
    terms: MappingProxyType[int, int]
    _hash: int | None

    def __init__(self, constant: int = 0, terms: dict[int, int] | None = None) -> None:
        _set_constant(self, constant)
        _set_terms(self, MappingProxyType(dict(terms)) if terms else _NO_TERMS)
        _set_hash(self, None)

    @staticmethod
    def of(symbol: int) -> LinearForm:
        return LinearForm(0, {symbol: 1})

    @staticmethod
    def combine(parts: Iterable[tuple[int, LinearForm]], constant: int = 0) -> LinearForm:
        """The sum of factor * form."""
        terms: dict[int, int] = {}
        for factor, form in parts:
            constant += factor * form.constant
            for symbol, coefficient in form.terms.items():
                terms[symbol] = terms.get(symbol, 0) + factor * coefficient
        if 0 in terms.values():
            terms = {symbol: coefficient for symbol, coefficient in terms.items() if coefficient}
        return _owning(constant, MappingProxyType(terms))

    def __add__(self, other: LinearForm | int) -> LinearForm:
        if isinstance(other, int):
            return _owning(self.constant + other, self.terms)
        return self._plus(1, other)

    def __sub__(self, other: LinearForm | int) -> LinearForm:
        return self + -other if isinstance(other, int) else self._plus(-1, other)

    def _plus(self, factor: int, other: LinearForm) -> LinearForm:
        terms = self.terms.copy()
        for symbol, coefficient in other.terms.items():
            if total := terms.get(symbol, 0) + factor * coefficient:
                terms[symbol] = total
            else:
                terms.pop(symbol, None)
        return _owning(self.constant + factor * other.constant, MappingProxyType(terms))

    def __mul__(self, factor: int) -> LinearForm:
        if factor == 0:
            return LinearForm()
        return _owning(self.constant * factor, MappingProxyType({s: c * factor for s, c in self.terms.items()}))

    def __neg__(self) -> LinearForm:
        return self * -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LinearForm) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        if (known := self._hash) is None:
            known = hash((self.constant, frozenset(self.terms.items())))
            _set_hash(self, known)
        return known

    def __repr__(self) -> str:
        return " + ".join([*(f"{c} s{s}" for s, c in self.terms.items()), str(self.constant)])

    def interval(self, lows: Sequence[int], highs: Sequence[int]) -> tuple[int, int]:
        """The least and the greatest value, if each symbol could be anything between its own."""
        low = high = self.constant
        for symbol, coefficient in self.terms.items():
            if coefficient > 0:
                low += coefficient * lows[symbol]
                high += coefficient * highs[symbol]
            else:
                low += coefficient * highs[symbol]
                high += coefficient * lows[symbol]
        return low, high

    def factored(self) -> tuple[int, LinearForm]:
        """(content, rest) with self = content * rest, where rest is the same for all multiples of self."""
        content = gcd(self.constant, *self.terms.values())
        if self.terms[max(self.terms)] < 0:
            content = -content
        if content == 1:
            return 1, self
        return content, LinearForm(self.constant // content, {s: c // content for s, c in self.terms.items()})


# A proof builds millions of forms, and these are the quickest way to set the fields of a frozen class.
_set_constant, _set_terms, _set_hash = (vars(LinearForm)[name].__set__ for name in ("constant", "terms", "_hash"))
_NO_TERMS: MappingProxyType[int, int] = MappingProxyType({})


def _owning(constant: int, terms: MappingProxyType[int, int]) -> LinearForm:
    """With no copy, for terms whose dictionary nobody else holds."""
    form = object.__new__(LinearForm)
    _set_constant(form, constant)
    _set_terms(form, terms)
    _set_hash(form, None)
    return form
