"""The last step: output minus claim, multiplied out in exact integers.

The variables are the inputs and whatever quotients and tests remain. If the polynomial is zero, the claim holds
whatever values those take; if not, what is left says where to look for a counterexample.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import gcd, prod

import numpy as np

from ....deadline import Deadline, GaveUp
from ..certificate.definitions import Definition, Element, Products, Sum
from ..certificate.forms import LinearForm

Monomial = tuple[int, ...]
"""Symbols in rising order; () is the constant."""
Polynomial = dict[Monomial, int]

_DENSE_FROM = 100_000
"""Products of monomials in one sum, from which a matrix product is faster."""
_COLLECTED_FROM = 8
"""The mean number of terms of a product, from which it pays to look for equal factors first."""
_MAX_PRODUCTS = 20_000_000


def substituted(polynomial: Polynomial, constants: Mapping[int, int], modulus: int | None) -> Polynomial:
    """With these symbols replaced by their values."""
    result: Polynomial = defaultdict(int)
    for monomial, coefficient in polynomial.items():
        factor = prod(constants.get(symbol, 1) for symbol in monomial)
        result[tuple([symbol for symbol in monomial if symbol not in constants])] += coefficient * factor
    reduced = ((monomial, c % modulus if modulus else c) for monomial, c in result.items())
    return {monomial: c for monomial, c in reduced if c}


class Expander:
    def __init__(
        self, definitions: Sequence[Definition], modulus: int | None, constants: Mapping[int, int], deadline: Deadline
    ) -> None:
        self.definitions = definitions
        self.modulus = modulus
        self.constants = constants
        self.deadline = deadline
        self.work = 0
        """How many terms have been multiplied, which estimates what the same would cost Z3."""
        self.factors: dict[int, Polynomial] = {}
        """What the symbols in products multiply out to."""
        self._multiples: dict[int, tuple[int, int]] = {}
        self._first_multiples: dict[frozenset[tuple[Monomial, int]], tuple[int, int]] = {}
        self._monomials: dict[Monomial, int] = {}
        self._rows: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def expand(self, form: LinearForm) -> Polynomial:
        self.deadline.check()
        definitions, modulus = self.definitions, self.modulus
        result: Polynomial = defaultdict(int, {(): form.constant})
        products: list[tuple[int, int, int]] = []
        # The latest symbol goes first, so that each is substituted once and terms cancel before they are opened.
        pending, queue = dict(form.terms), [-symbol for symbol in form.terms]
        heapq.heapify(queue)
        while queue:
            symbol = -heapq.heappop(queue)
            coefficient, definition = pending.pop(symbol), definitions[symbol]
            if not (coefficient := coefficient % modulus if modulus else coefficient):
                continue
            if symbol in self.constants:
                result[()] += coefficient * self.constants[symbol]
            elif isinstance(definition, Sum):
                result[()] += coefficient * definition.form.constant
                self.work += len(definition.form.terms)
                for earlier, factor in definition.form.terms.items():
                    if earlier in pending:
                        pending[earlier] += coefficient * factor
                    else:
                        pending[earlier] = coefficient * factor
                        heapq.heappush(queue, -earlier)
            elif isinstance(definition, Products):
                products += [(coefficient * factor, x, y) for factor, x, y in definition.terms]
            else:
                result[(symbol,)] = coefficient
        self._add_products(result, products)
        reduced = ((monomial, c % modulus if modulus else c) for monomial, c in result.items())
        return {monomial: c for monomial, c in reduced if c}

    def _factor(self, symbol: int) -> Polynomial:
        if symbol not in self.factors:
            self.factors[symbol] = self.expand(LinearForm.of(symbol))
        return self.factors[symbol]

    def _size(self, products: list[tuple[int, int, int]]) -> int:
        return sum(len(self._factor(x)) * len(self._factor(y)) for _, x, y in products)

    def as_multiple(self, symbol: int) -> tuple[int, int]:
        """(c, s) such that the symbol's polynomial is c times that of s, with the same s for all such multiples."""
        if symbol not in self._multiples:
            factor, modulus = self._factor(symbol), self.modulus
            lead = factor[max(factor)] if factor else 0
            if modulus and gcd(lead, modulus) == 1:
                inverse = pow(lead, -1, modulus)
                monic = frozenset((monomial, c * inverse % modulus) for monomial, c in factor.items())
                first, first_inverse = self._first_multiples.setdefault(monic, (symbol, inverse))
                self._multiples[symbol] = lead * first_inverse % modulus, first
            else:
                self._multiples[symbol] = 1, symbol
        return self._multiples[symbol]

    def _collected(self, products: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
        """Where a kernel and its claim multiply the same polynomials, the products cancel without being opened."""
        sums: dict[tuple[int, int], int] = defaultdict(int)
        for coefficient, x, y in products:
            (a, x), (b, y) = self.as_multiple(x), self.as_multiple(y)
            sums[(x, y) if x < y else (y, x)] += coefficient * a * b
        reduced = ((c % self.modulus if self.modulus else c, *pair) for pair, c in sums.items())
        return [product for product in reduced if product[0]]

    def _add_products(self, result: Polynomial, products: list[tuple[int, int, int]]) -> None:
        definitions, composite = self.definitions, []
        for product in products:
            coefficient, x, y = product
            if type(definitions[x]) is Element is type(definitions[y]):
                result[(x, y) if x < y else (y, x)] += coefficient
            else:
                composite.append(product)
        self.work += len(products) - len(composite)
        products, size = composite, self._size(composite)
        self.work += size
        if size > _COLLECTED_FROM * len(products):
            size = self._size(products := self._collected(products))
        if size >= _DENSE_FROM and self.modulus and self.modulus < 1 << 24:
            return self._add_densely(result, products, self.modulus)
        if size > _MAX_PRODUCTS:
            raise GaveUp(f"an output multiplies out to {size:,} terms, and the limit is {_MAX_PRODUCTS:,}")
        for coefficient, x, y in products:
            if size > _DENSE_FROM:
                self.deadline.check()
            for left, a in self._factor(x).items():
                for right, b in self._factor(y).items():
                    result[tuple(sorted(left + right))] += coefficient * a * b

    def _matrix(self, symbols: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """One row of coefficients per symbol, and the number of each column's monomial."""
        for symbol in symbols:
            if symbol not in self._rows:
                factor = self._factor(symbol)
                numbers = [self._monomials.setdefault(monomial, len(self._monomials)) for monomial in factor]
                self._rows[symbol] = np.array(numbers, np.int64), np.array(list(factor.values()), np.float64)
        numbers, values = zip(*(self._rows[symbol] for symbol in symbols))
        used = np.zeros(len(self._monomials), bool)
        used[np.concatenate(numbers)] = True
        if max(len(symbols), used.sum()) * used.sum() > _MAX_PRODUCTS:
            raise GaveUp(f"an output multiplies out to more than {_MAX_PRODUCTS:,} terms")
        matrix, rows = np.zeros((len(symbols), used.sum())), np.repeat(np.arange(len(symbols)), list(map(len, numbers)))
        matrix[rows, (np.cumsum(used) - 1)[np.concatenate(numbers)]] = np.concatenate(values)
        return matrix, np.flatnonzero(used)

    def _add_densely(self, result: Polynomial, products: list[tuple[int, int, int]], modulus: int) -> None:
        """All entries are integers below 2^53, which float64 holds exactly."""

        def reduced(values: np.ndarray) -> np.ndarray:
            """Congruent, and below the modulus in magnitude. It is zero for every multiple."""
            return values - np.rint(values * (1 / modulus)) * modulus

        coefficients, lefts, rights = map(list, zip(*products))
        (left, left_numbers), (right, right_numbers) = self._matrix(lefts), self._matrix(rights)
        weighted = reduced(left * np.array([c % modulus for c in coefficients], np.float64)[:, None])
        table, step = np.zeros((len(left_numbers), len(right_numbers))), (1 << 52) // modulus**2
        for first in range(0, len(products), step):
            table = reduced(table + weighted[first : first + step].T @ right[first : first + step])
        monomials = list(self._monomials)
        for i, j in zip(*np.nonzero(table)):
            result[tuple(sorted(monomials[left_numbers[i]] + monomials[right_numbers[j]]))] += int(table[i, j])
