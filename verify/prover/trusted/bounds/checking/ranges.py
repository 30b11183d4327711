"""The range of a polynomial: by intervals, and by the facts about a softmax and a norm that intervals miss."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from functools import cache, reduce

from . import intervals
from .intervals import ZERO, Interval, point
from .polynomials import Monomial, Polynomial, Polynomials, combination

_FUNCTIONS = intervals.FUNCTIONS | {"sum": lambda x: x}


class Ranges:
    def __init__(self, polynomials: Polynomials) -> None:
        self.polynomials = polynomials
        self.atoms = polynomials.atoms
        self._ranges: dict[int, Interval] = {}
        self._weights: dict[int, Polynomial] = {}
        self._of_terms = cache(lambda terms: self.of(dict(terms)))
        self._square = cache(lambda x: abs(x) * abs(x))

    def of(self, polynomial: Polynomial) -> Interval:
        self.polynomials.check_time()
        alike = Counter((self._factors(atoms), factor) for atoms, factor in polynomial.items())
        plain = intervals.total(
            reduce(Interval.__mul__, ranges, point(factor * count)) for (ranges, factor), count in alike.items()
        )
        if self._below_maximum(polynomial) is not None:
            return Interval(plain.low, min(plain.high, ZERO))
        if (least := self._surest_term(polynomial)) is not None:
            return Interval(max(plain.low, least), plain.high)
        if (greatest := self._greatest_share(polynomial)) is not None:
            return Interval(plain.low, min(plain.high, greatest))
        if (size := self._normalised_size(polynomial)) is not None:
            return plain & Interval(-size, size)
        return plain

    def _factors(self, atoms: Monomial) -> tuple[Interval, ...]:
        """Two that are equal make one square."""
        if len(atoms) == 2 and atoms[0] == atoms[1]:
            return (self._square(self._atom(atoms[0])),)
        return tuple(map(self._atom, atoms))

    def _atom(self, atom: int) -> Interval:
        if atom not in self._ranges:
            kind, content = self.atoms[atom]
            if kind == "input":
                self._ranges[atom] = content.detail.range
            elif kind == "max":
                self._ranges[atom] = intervals.greatest(map(self._of_terms, content))
            else:
                self._ranges[atom] = _FUNCTIONS[kind](self.of(dict(content)))
        return self._ranges[atom]

    def _below_maximum(self, polynomial: Polynomial) -> tuple[int, frozenset] | None:
        """(m, x) if it is c (x - m) for a positive c, where x is a member of the maximum m, or a maximum of some."""
        for atoms, factor in polynomial.items():
            if len(atoms) == 1 and factor < 0 and self.atoms[atoms[0]][0] == "max":
                x, members = combination((-1 / Fraction(factor), polynomial), (1, {atoms: 1})), self.atoms[atoms[0]][1]
                if (member := frozenset(x.items())) in members or self._members(x) <= members:
                    return atoms[0], member
        return None

    def _members(self, polynomial: Polynomial) -> set[frozenset]:
        """It is the greatest of these: of the members of a maximum if it is a multiple of one, and else of itself."""
        match list(polynomial.items()):
            case [((atom,), factor)] if factor > 0 and self.atoms[atom][0] == "max":
                return {frozenset(combination((factor, dict(each))).items()) for each in self.atoms[atom][1]}
        return {frozenset(polynomial.items())}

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
        """For sum(c t) / sum(w t), where no c is negative, and the divisor may have more terms but no negative ones."""
        for atom in next(iter(polynomial), ()):
            if self.atoms[atom][0] == "reciprocal" and all(atom in atoms for atoms in polynomial):
                weights, terms = self._positive_terms(atom), {_without(x, atom): c for x, c in polynomial.items()}
                if terms.keys() <= weights.keys() and min(terms.values()) > 0:
                    return max(Fraction(factor) / weights[term] for term, factor in terms.items())
        return None

    def _normalised_size(self, polynomial: Polynomial) -> Fraction | None:
        """|t| / sqrt(s) is at most 1 / sqrt(w), where s is a sum of w t^2 and other terms that are not negative."""
        if len(polynomial) != 1:
            return None
        ((atoms, factor),) = polynomial.items()
        for atom in (atom for atom in atoms if self.atoms[atom][0] == "reciprocal"):
            match list(self.atoms[atom][1]):
                case [((root,), 1)] if self.atoms[root][0] == "sqrt":
                    weights, others = self._positive_terms(root), _without(atoms, atom)
                    for t in (t for t in others if (t, t) in weights):
                        most = intervals.sqrt(point(1 / Fraction(weights[t, t])))
                        return (most * self.of({_without(others, t): factor})).size
        return None

    def _positive_terms(self, function: int) -> Polynomial:
        """Its operand, or nothing if a term of that may be negative."""
        if function not in self._weights:
            operand = dict(self.atoms[function][1])
            has_one_sign = all(c > 0 and all(x.low >= 0 for x in self._factors(atoms)) for atoms, c in operand.items())
            self._weights[function] = operand if has_one_sign else {}
        return self._weights[function]


def _without(atoms: Monomial, atom: int) -> Monomial:
    place = atoms.index(atom)
    return atoms[:place] + atoms[place + 1 :]
