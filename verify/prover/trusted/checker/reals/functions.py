"""Quotients, roots, powers, logarithms, maxima and choices of sums. The invariant is that of `algebra.py`."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from math import isqrt

from .....deadline import GaveUp
from ...certificate.reals import Rational
from .algebra import ONE, UNIT, Algebra, Sum, rational, without

_SMALL_FACTORS = range(2, 100)
_LARGEST_SHIFT = 256
_LARGEST_POWER = 4


class Functions(Algebra):
    def _as_rational(self, a: Sum) -> Rational | None:
        return a.get(UNIT, 0) if a.keys() <= {UNIT} else None

    def inverse(self, a: Sum) -> Sum:
        if not (a := self.named(a)):
            raise GaveUp("over the reals, a divisor is always zero")
        (((exponent, atoms), coefficient),) = a.items()
        result: Sum = self.times({(self.exponent_sum(0, exponent, -1), ()): 1}, rational(1 / Fraction(coefficient)))
        for atom in atoms:
            kind, content = self.atoms[abs(atom)]
            # 1 / sqrt(n) is sqrt(n) / n.
            square = self._as_rational(self.sums[content]) if kind == "sqrt" and atom > 0 else None
            result = self.times(result, {(0, (atom,)): 1 / Fraction(square)} if square else {(0, (-atom,)): 1})
        return result

    def root_of_rational(self, value: Rational) -> Sum:
        """Of a positive one. sqrt(p / q) is sqrt(p q) / q."""
        rest, result = value.numerator * value.denominator, rational(Fraction(1, value.denominator))
        for factor in _SMALL_FACTORS:
            while rest % factor == 0:
                is_square = rest % factor**2 == 0
                rest //= factor**2 if is_square else factor
                result = self.times(result, rational(factor) if is_square else self._root(rational(factor)))
        return self.times(result, rational(isqrt(rest)) if isqrt(rest) ** 2 == rest else self._root(rational(rest)))

    def _root(self, a: Sum) -> Sum:
        return ONE if a == ONE else self.atom("sqrt", self.number_of(a))

    def _without_positive_factor(self, a: Sum) -> tuple[Rational, int, Sum]:
        """c, e and r such that a = c * 2^e * r, with c > 0."""
        coefficient, exponent, _, rest = self.factored(a, takes_atoms=False)
        return abs(coefficient), exponent, rest if coefficient > 0 else self.plus({}, rest, -1)

    def sqrt(self, a: Sum) -> Sum:
        if not (a := self.expanded(a)):
            return a
        coefficient, exponent, rest = self._without_positive_factor(a)
        half: Sum = {(self.exponent_sum(0, exponent, Fraction(1, 2)), ()): 1}
        return self.times(self.times(self.root_of_rational(coefficient), half), self._root(rest))

    def log2(self, a: Sum) -> Sum:
        if not (a := self.expanded(a)):
            raise GaveUp("over the reals, the operand of a logarithm is always zero")
        coefficient, exponent, rest = self._without_positive_factor(a)
        rest = self.times(rational(coefficient), rest)
        return self.plus(self.sums[exponent], {} if rest == ONE else self.atom("log2", self.number_of(rest)))

    def exp2(self, a: Sum) -> Sum:
        """Small whole numbers, and small multiples of logarithms, leave the exponent."""
        exponent, result = {}, ONE
        for monomial, c in a.items():
            if monomial == UNIT and c.denominator == 1 and abs(c) <= _LARGEST_SHIFT:
                result = self.times(result, rational(Fraction(2) ** c.numerator))
            elif (log := self.as_atom(monomial, "log2")) and c.denominator == 1 and abs(c) <= _LARGEST_POWER:
                base = self.named(self.sums[log.content])
                for _ in range(abs(c.numerator)):
                    result = self.times(result, base if c > 0 else self.inverse(base))
            else:
                exponent[monomial] = c
        return self.times(result, {(self.number_of(exponent), ()): 1})

    def max(self, operands: Iterable[Sum]) -> Sum:
        members: set[int] = set()
        for a in operands:
            inner = self.as_atom(next(iter(a)), "max") if list(a.values()) == [1] else None
            members |= inner.content if inner else {self.number_of(a)}
        # Of a number and its negation, one is at least zero.
        if 0 in members and any(self.exponent_sum(0, member, -1) in members for member in members - {0}):
            members.remove(0)
        values = [self._as_rational(self.sums[member]) for member in members] if len(members) < 3 else [None]
        if None not in values:
            return rational(max(value or 0 for value in values))
        return self.sums[members.pop()] if len(members) == 1 else self.atom("max", frozenset(members))

    def choice(self, p: Sum, q: Sum, a: Sum, b: Sum) -> Sum:
        """a if p > q, else b."""
        excess, change = self.plus(p, q, -1), self.plus(a, b, -1)
        if (value := self._as_rational(excess)) is not None or not change:
            return a if value and value > 0 else b
        of_excess, of_change = self.factored(excess), self.factored(change)
        if of_excess.rest == of_change.rest and not without(of_excess.atoms, of_change.atoms):
            # The change is k (p - q), so the choice is b + k (max(p, q) - q), and also b + k (p - min(p, q)).
            exponent = self.exponent_sum(of_change.exponent, of_excess.exponent, -1)
            atoms = without(of_change.atoms, of_excess.atoms)
            k: Sum = {(exponent, atoms): Fraction(of_change.coefficient) / of_excess.coefficient}
            if len(by_max := self.dot([(ONE, b), (k, self.plus(self.max([p, q]), q, -1))])) < 2:
                return by_max
            by_min = self.dot([(ONE, b), (k, self.plus(p, self.max([self.plus({}, x, -1) for x in (p, q)])))])
            return min(by_max, by_min, key=len)
        if a and b and len(a) == len(b):
            of_a, of_b = self.factored(a), self.factored(b)
            if of_a._replace(exponent=0) == of_b._replace(exponent=0):
                # Only their exponents differ, as where a running sum is scaled if its maximum has grown.
                exponent = self.number_of(self.choice(p, q, self.sums[of_a.exponent], self.sums[of_b.exponent]))
                return self.times({(exponent, of_a.atoms): of_a.coefficient}, of_a.rest)
        step = self.atom("step", self.number_of(self._without_positive_factor(excess)[2]))
        return self.dot([(ONE, b), (step, change)])
