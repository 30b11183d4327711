"""Sums of terms c * 2^e * a1 * a2 * ..., with a rational c, another such sum e, and atoms or their inverses.

That sums of polynomials times exponentials settle softmax and attention is due to Volta (willtunnels/volta).

Invariant: each operation gives a sum whose value is the operation's, wherever the operation is defined; and the
inverse of an atom occurs only if the atom is not zero there. Sums that look different may still be equal, which can
lose a proof and no more. No sum is changed once it has been returned.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from .....deadline import GaveUp
from ...certificate.reals import Rational

Monomial = tuple[int, tuple[int, ...]]
"""The number of the exponent, and those of the atoms in rising order. An inverse has the negated number."""
Sum = dict[Monomial, Rational]
UNIT: Monomial = (0, ())
ONE: Sum = {UNIT: 1}
MAX_TERMS = 1 << 22
_CHECK_EVERY = 1 << 14


class TooLargeError(GaveUp):
    def __init__(self) -> None:
        super().__init__(f"multiplying out takes more than {MAX_TERMS:,} terms")


class Atom(NamedTuple):
    """`content` is mostly the number of a sum, which has earlier atoms only.

    named: that sum. sqrt, log2, erf, sin and cos: that function of it. step: 1 if it is positive, else 0. max: the
    greatest of a set of sums. free: any number.
    """

    kind: str
    content: Any


class Factored(NamedTuple):
    """coefficient * 2^exponent * atoms * rest."""

    coefficient: Rational
    exponent: int
    atoms: tuple[int, ...]
    rest: Sum


def rational(value: Rational) -> Sum:
    return {UNIT: value.numerator if value.denominator == 1 else value} if value else {}


def _cancelled(atoms: list[int]) -> list[int]:
    for atom in [atom for atom in atoms if atom < 0]:
        if -atom in atoms:
            atoms.remove(atom)
            atoms.remove(-atom)
    return atoms


def without(atoms: tuple[int, ...], some: tuple[int, ...]) -> tuple[int, ...]:
    """Each of `some` takes away one that is equal, if there is one."""
    rest = list(atoms)
    for atom in some:
        if atom in rest:
            rest.remove(atom)
    return tuple(rest)


class Algebra:
    def __init__(self, check_time: Callable[[], None]) -> None:
        self._check_time = check_time
        self._work = 0
        self.sums: list[Sum] = [{}]
        self._sum_numbers: dict[Hashable, int] = {frozenset(): 0}
        self.atoms = [Atom("free", None)]
        """The first is not used, since its number has no sign."""
        self._atom_numbers: dict[Atom, int] = {}
        self.exponent_sum = cache(self._exponent_sum)
        self._weight = cache(self._weigh)
        self._expansion = cache(self._expand)

    def number_of(self, a: Sum) -> int:
        if (number := self._sum_numbers.setdefault(frozenset(a.items()), len(self.sums))) == len(self.sums):
            self.sums.append(a)
        return number

    def atom(self, kind: str, content: Hashable) -> Sum:
        if (number := self._atom_numbers.setdefault(Atom(kind, content), len(self.atoms))) == len(self.atoms):
            self.atoms.append(Atom(kind, content))
        return {(0, (number,)): 1}

    def as_atom(self, monomial: Monomial, kind: str) -> Atom | None:
        """If the monomial is nothing but one atom of this kind."""
        exponent, atoms = monomial
        is_atom = not exponent and len(atoms) == 1 and atoms[0] > 0 and self.atoms[atoms[0]].kind == kind
        return self.atoms[atoms[0]] if is_atom else None

    def _exponent_sum(self, a: int, b: int, factor: Rational = 1) -> int:
        return self.number_of(self.plus(self.sums[a], self.sums[b], factor))

    def dot(self, pairs: Iterable[tuple[Sum, Sum]]) -> Sum:
        total: Sum = {}
        for a, b in pairs:
            self._work += (size := len(a) * len(b)) + 1
            if len(total) + size > MAX_TERMS:
                raise TooLargeError
            if self._work > _CHECK_EVERY:
                self._work = 0
                self._check_time()
            for (e, xs), c in a.items():
                for (f, ys), d in b.items():
                    if xs and ys:
                        merged = sorted(xs + ys)
                        atoms = tuple(_cancelled(merged) if merged[0] < 0 else merged)
                    else:
                        atoms = xs or ys
                    key = (self.exponent_sum(e, f) if e and f else e or f, atoms)
                    product = d if c == 1 else c if d == 1 else c * d
                    if (earlier := total.get(key)) is None:
                        total[key] = product
                    elif coefficient := earlier + product:
                        total[key] = coefficient
                    else:
                        del total[key]
        return total

    def times(self, a: Sum, b: Sum) -> Sum:
        return self.dot([(a, b)])

    def plus(self, a: Sum, b: Sum, factor: Rational = 1) -> Sum:
        """a + factor * b."""
        return self.dot([(ONE, a), (rational(factor), b)])

    def _weigh(self, exponent: int) -> float:
        """It only chooses among terms. Being linear, it chooses the same after all are multiplied by a power of 2."""
        return sum(float(max(min(c, 1e99), -1e99)) * (hash(m) % 1_000_003) for m, c in self.sums[exponent].items())

    def factored(self, a: Sum, takes_atoms: bool = True) -> Factored:
        """Of a sum that has a term. Multiples of it by one term have the same rest."""
        common = next(iter(a))[1] if takes_atoms else ()
        for _, atoms in a:
            if not (common := without(common, without(common, atoms))):
                break
        a = {(e, without(atoms, common)): c for (e, atoms), c in a.items()} if common else a
        first = max(a, key=lambda monomial: (monomial[1], self._weight(monomial[0])))
        divisor = {(self.exponent_sum(0, first[0], -1), ()): rational(1 / Fraction(a[first]))[UNIT]}
        return Factored(a[first], first[0], common, self.times(divisor, a))

    def named(self, a: Sum) -> Sum:
        """The same value in one term at most."""
        if len(a) < 2 or len(a := self.expanded(a)) < 2:
            return a
        coefficient, exponent, atoms, rest = self.factored(a)
        return self.times({(exponent, atoms): coefficient}, self.atom("named", self.number_of(rest)))

    def _expand(self, atoms: tuple[int, ...]) -> Sum:
        for at, atom in enumerate(atoms):
            kind, content = self.atoms[atom] if atom > 0 else ("inverse", 0)
            is_squared = atoms[at + 1 : at + 2] == (atom,)
            if kind == "named" or (is_squared and kind in ("sqrt", "step")):
                others: Sum = {(0, atoms[:at] + atoms[at + 1 + (kind == "sqrt") :]): 1}
                return self.expanded(self.times(others, ONE if kind == "step" else self.sums[content]))
        return {(0, atoms): 1}

    def expanded(self, a: Sum) -> Sum:
        """With no named sum and no square of a root or a step, except in exponents, inverses and other atoms."""

        def is_free(atoms: tuple[int, ...]) -> bool:
            return all(atom < 0 or self.atoms[atom].kind == "free" for atom in atoms)

        if all(is_free(atoms) for _, atoms in a):
            return a
        return self.dot(({(e, ()): c}, self._expansion(atoms)) for (e, atoms), c in a.items())

    def is_zero(self, a: Sum) -> bool:
        """Clears the denominators, from the latest atom down. None of them is zero."""
        while a := self.expanded(a):
            if (latest := min(atoms[0] if atoms else 0 for _, atoms in a)) >= 0:
                return False
            a = self.times({(0, (-latest,)): 1}, a)
        return True
