"""Multiplies out many linear congruences at once, without their matrix.

As in `Expander.expand`, symbols are replaced from the latest to the earliest. But a symbol's coefficient is now a
vector, with an entry for each congruence. A vector is kept as an edge-weighted decision diagram over the bits of the
entry's number, as in Bryant and Chen's binary moment diagrams. The vectors in any FFT are geometric sequences on
strided sets, whatever its radices and orders, and such a sequence takes one node for each bit.

Invariant: `(weight, node)` stands for weight times the node's vector, modulo the modulus, and a node's vector is its
two edges' vectors, one after the other. Every step keeps that, so an entry is exactly the coefficient that `expand`
gives. Sharing nodes only saves work.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import gcd

from ....deadline import Deadline
from ..certificate.definitions import Definition, Products, Sum
from ..certificate.forms import LinearForm
from .polynomials import Monomial, Polynomial

Edge = tuple[int, int]
"""A weight below the modulus, and the number of a node. With the weight 0 it is a vector of zeros of any length."""
Combination = dict[int, int]
"""A sum of vectors of one length, as a weight for each node."""

_ONE = 0
"""The node whose vector is the one entry 1."""
_ZERO: Edge = (0, _ONE)


class _TooMuchWorkError(Exception):
    """The vectors have no pattern."""


class _Vectors:
    def __init__(self, modulus: int, most_work: int) -> None:
        self.modulus = modulus
        self._work_left = most_work
        self._halves: list[tuple[Edge, Edge]] = [(_ZERO, _ZERO)]
        self._nodes: dict[tuple[Edge, Edge], int] = {}
        self._sums: dict[tuple[tuple[int, int], ...], Edge] = {}
        self._inverses: dict[int, int] = {}

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise _TooMuchWorkError

    def _unit(self, weight: int) -> tuple[int, int]:
        """A factor to take out, with its inverse: the weight itself if it has one."""
        if (inverse := self._inverses.get(weight)) is None:
            inverse = self._inverses[weight] = pow(weight, -1, self.modulus) if gcd(weight, self.modulus) == 1 else 0
        return (weight, inverse) if inverse else (1, 1)

    def _joined(self, low: Edge, high: Edge) -> Edge:
        if not (low[0] or high[0]):
            return _ZERO
        factor, inverse = self._unit(low[0] or high[0])
        halves = (low[0] * inverse % self.modulus, low[1]), (high[0] * inverse % self.modulus, high[1])
        if (node := self._nodes.get(halves)) is None:
            node = self._nodes[halves] = len(self._halves)
            self._halves.append(halves)
        return factor, node

    def single(self, index: int, bits: int) -> Edge:
        """The vector of 2^bits entries that is 1 at the index."""
        edge = 1, _ONE
        for bit in range(bits):
            edge = self._joined(_ZERO, edge) if (index >> bit) & 1 else self._joined(edge, _ZERO)
        return edge

    def total(self, combination: Combination) -> Edge:
        modulus = self.modulus
        parts = sorted([(node, rest) for node, weight in combination.items() if (rest := weight % modulus)])
        if len(parts) < 2:
            return (parts[0][1], parts[0][0]) if parts else _ZERO
        factor, inverse = self._unit(parts[0][1])
        key = tuple([(node, weight * inverse % modulus) for node, weight in parts])
        if (edge := self._sums.get(key)) is None:
            self._spend(len(key))
            lows: Combination = {}
            highs: Combination = {}
            for node, weight in key:
                (low_weight, low), (high_weight, high) = self._halves[node]
                if low_weight:
                    lows[low] = lows.get(low, 0) + weight * low_weight
                if high_weight:
                    highs[high] = highs.get(high, 0) + weight * high_weight
            edge = self._sums[key] = self._joined(self.total(lows), self.total(highs))
        return (weight, edge[1]) if (weight := factor * edge[0] % modulus) else _ZERO

    def entries(self, edge: Edge, bits: int) -> Iterator[tuple[int, int]]:
        """(index, entry) wherever the entry is not zero."""
        weight, node = edge
        if weight and not bits:
            self._spend(1)
            yield 0, weight
        elif weight:
            for half, (factor, child) in enumerate(self._halves[node]):
                below = self.entries((weight * factor % self.modulus, child), bits - 1)
                yield from (((half << (bits - 1)) + index, entry) for index, entry in below)


def expand_together(
    definitions: Sequence[Definition], forms: Sequence[LinearForm], modulus: int, most_work: int, deadline: Deadline
) -> list[Polynomial] | None:
    """Each form multiplied out, or None if that meets a product or takes more than `most_work`."""
    vectors, bits = _Vectors(modulus, most_work), (len(forms) - 1).bit_length()
    pending: dict[int, Combination] = defaultdict(dict)
    constants: Combination = defaultdict(int)
    residuals: list[Polynomial] = [{} for _ in forms]

    def add(edge: Edge, form: LinearForm) -> None:
        weight, node = edge
        constants[node] += weight * form.constant
        for symbol, coefficient in form.terms.items():
            combination = pending[symbol]
            combination[node] = combination.get(node, 0) + weight * coefficient

    def keep(edge: Edge, monomial: Monomial) -> None:
        for index, coefficient in vectors.entries(edge, bits):
            residuals[index][monomial] = coefficient

    for index, form in enumerate(forms):
        add(vectors.single(index, bits), form)
    try:
        for symbol in range(max(pending, default=-1), -1, -1):
            if symbol not in pending or (edge := vectors.total(pending.pop(symbol))) == _ZERO:
                continue
            deadline.check()
            if isinstance(definition := definitions[symbol], Products):
                return None
            if isinstance(definition, Sum):
                add(edge, definition.form)
            else:
                keep(edge, (symbol,))
        keep(vectors.total(constants), ())
    except _TooMuchWorkError:
        return None
    return residuals
