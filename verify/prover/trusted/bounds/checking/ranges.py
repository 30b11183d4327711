"""The range of a polynomial: by intervals, and by three facts about a softmax that intervals miss."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from functools import reduce

from . import intervals
from .intervals import ZERO, Interval, point
from .polynomials import Monomial, Polynomial, Polynomials, combination

_FUNCTIONS = {"sum": lambda x: x, "abs": abs, "reciprocal": intervals.reciprocal}
_FUNCTIONS |= {"sqrt": intervals.sqrt, "exp": intervals.exp}


class Ranges:
    def __init__(self, polynomials: Polynomials) -> None:
        self.polynomials = polynomials
        self.atoms = polynomials.atoms
        self._ranges: dict[int, Interval] = {}
        self._weights: dict[int, Polynomial] = {}

    def of(self, polynomial: Polynomial) -> Interval:
        self.polynomials.check_time()
        alike = Counter((tuple(map(self._atom, atoms)), factor) for atoms, factor in polynomial.items())
        plain = intervals.total(
            reduce(Interval.__mul__, ranges, point(factor * count)) for (ranges, factor), count in alike.items()
        )
        if self._below_maximum(polynomial) is not None:
            return Interval(plain.low, min(plain.high, ZERO))
        if (least := self._surest_term(polynomial)) is not None:
            return Interval(max(plain.low, least), plain.high)
        if (greatest := self._greatest_share(polynomial)) is not None:
            return Interval(plain.low, min(plain.high, greatest))
        return plain

    def _atom(self, atom: int) -> Interval:
        if atom not in self._ranges:
            kind, content = self.atoms[atom]
            if kind == "input":
                self._ranges[atom] = content.detail.range
            elif kind == "max":
                self._ranges[atom] = intervals.greatest(self.of(dict(member)) for member in content)
            else:
                self._ranges[atom] = _FUNCTIONS[kind](self.of(dict(content)))
        return self._ranges[atom]

    def _below_maximum(self, polynomial: Polynomial) -> tuple[int, frozenset] | None:
        """(m, x) if it is c (x - m), for a positive c and a maximum m of which x is a member. It is then at most 0."""
        for atoms, factor in polynomial.items():
            if len(atoms) == 1 and factor < 0 and self.atoms[atoms[0]][0] == "max":
                member = frozenset(combination((-1 / Fraction(factor), polynomial), (1, {atoms: 1})).items())
                return (atoms[0], member) if member in self.atoms[atoms[0]][1] else None
        return None

    def _surest_term(self, polynomial: Polynomial) -> Fraction | None:
        """In a positive sum of exp(c (x - m)) over all members x of a maximum m, one exponential is 1."""
        if not polynomial or not all(len(atoms) == 1 and atoms[0] < 0 < factor for atoms, factor in polynomial.items()):
            return None
        found = {self._below_maximum(self.polynomials.exponent(atoms)) for atoms in polynomial}
        for maximum in {each[0] for each in found if each}:
            if all((maximum, member) in found for member in self.atoms[maximum][1]):
                return Fraction(min(polynomial.values()))
        return None

    def _greatest_share(self, polynomial: Polynomial) -> Fraction | None:
        """For c t / s, where c is positive and s is a sum of terms that are not negative, with a multiple of t."""
        if len(polynomial) != 1:
            return None
        ((atoms, factor),) = polynomial.items()
        for place, atom in enumerate(atoms):
            term: Monomial = atoms[:place] + atoms[place + 1 :]
            if factor > 0 and self.atoms[atom][0] == "reciprocal" and term in (weights := self._positive_terms(atom)):
                return Fraction(factor) / weights[term]
        return None

    def _positive_terms(self, reciprocal: int) -> Polynomial:
        """Its divisor, or nothing if a term of that may be negative."""
        if reciprocal not in self._weights:
            divisor = dict(self.atoms[reciprocal][1])
            has_one_sign = all(c > 0 and all(self._atom(a).low >= 0 for a in atoms) for atoms, c in divisor.items())
            self._weights[reciprocal] = divisor if has_one_sign else {}
        return self._weights[reciprocal]
