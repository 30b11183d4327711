"""Ideal values as polynomials in *atoms*: inputs, and functions of other polynomials.

Invariant: a node's polynomial equals its ideal value on every input. Equal values need not get equal polynomials, and
then their difference is bounded by intervals like any other error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import cache, reduce
from heapq import heappop, heappush
from typing import Any

from .graph import Node
from .intervals import UnboundedError

Number = int | Fraction
Monomial = tuple[int, ...]
"""The numbers of its atoms, in rising order. At most one is negative, and that is an exponential."""
Polynomial = dict[Monomial, Number]
UNCHANGED = ("round", "flush", "stray", "within", "provided")
_MOST_PRODUCTS = 1 << 22


def _simple(x: Number) -> Number:
    """Integers are quicker."""
    return x.numerator if x.denominator == 1 else x


def combination(*parts: tuple[Number, Polynomial]) -> Polynomial:
    total: Polynomial = {}
    for factor, part in parts:
        for monomial, coefficient in part.items():
            total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: _simple(coefficient) for monomial, coefficient in total.items() if coefficient}


class Polynomials:
    def __init__(
        self,
        meanings: Mapping[Node, Node],
        check_time: Callable[[], None],
        multiplies_out: bool = True,
        keeps_maxima: bool = False,
    ) -> None:
        """A node in `meanings` has the ideal value of another. Unless it `multiplies_out`, a factor stays one atom.

        If it `keeps_maxima`, one of two numbers is an atom too. That shows order better, and equality less well.
        """
        self.meanings = meanings
        self.multiplies_out = multiplies_out
        self.keeps_maxima = keeps_maxima
        self.check_time = check_time
        self._numbers: dict[tuple[str, Any], int] = {}
        self.atoms: dict[int, tuple[str, Any]] = {}
        """The kind of each, and its node, its operand's terms, or the set of those for a maximum."""
        self._factors: dict[Node, Polynomial] = {}
        self._vectors: dict[Node, tuple[list[Polynomial], list[int]]] = {}
        self._functions: dict[Node, Polynomial] = {}
        self._merged, self._precedes = cache(self._merge), cache(self._compare)
        self._members: dict[tuple[Number, Node], frozenset[tuple[Monomial, Number]]] = {}

    def of(self, node: Node, minus: Node | None = None) -> Polynomial:
        """Sums are followed from the last node down, so each is met once and none needs a polynomial of its own."""
        self.check_time()
        weights: dict[Node, Number] = {}
        pending: list[tuple[int, Node]] = []
        total: Polynomial = {}

        def add(part: Node, weight: Number) -> None:
            if part not in weights:
                heappush(pending, (-part.number, part))
            weights[part] = weights.get(part, 0) + weight

        add(node, 1)
        if minus is not None:
            add(minus, -1)
        while pending:
            part = heappop(pending)[1]
            if not (weight := weights.pop(part)):
                continue
            if part in self.meanings:
                add(self.meanings[part], weight)
            elif part.op == "sum":
                for arg in part.args:
                    add(arg, weight)
            elif part.op == "neg" or part.op in UNCHANGED:
                add(part.args[0], -weight if part.op == "neg" else weight)
            elif part.op == "dot":
                self._add_dot(total, weight, *part.args[:2])
                add(part.args[2], weight)
            elif part.op != "product":
                self._add_products(total, weight, [(self._function(part), {(): 1})])
            elif (scaled := self._as_multiple(part)) is not None:
                add(scaled[1], _simple(weight * scaled[0]))
            else:
                self._add_products(total, weight, [(self._factor(part.args[0]), self._factor(part.args[1]))])
        return {monomial: _simple(coefficient) for monomial, coefficient in total.items() if coefficient}

    def _plain(self, node: Node) -> Node:
        while node in self.meanings or node.op in UNCHANGED:
            node = self.meanings.get(node) or node.args[0]
        return node

    def _as_multiple(self, product: Node) -> tuple[Number, Node] | None:
        for a, b in (product.args, product.args[::-1]):
            if (a := self._plain(a)).op == "const":
                return a.detail, b
        return None

    def _factor(self, node: Node) -> Polynomial:
        if (node := self._plain(node)) not in self._factors:
            whole = self.of(node)
            if len(whole) > 1 and not self.multiplies_out:
                scale, exponent, rest = self._split(whole)
                whole = self._times(self._exp(exponent), {(self._atom("sum", rest),): scale})
            self._factors[node] = whole
        return self._factors[node]

    def _vector(self, node: Node) -> tuple[list[Polynomial], list[int]]:
        """Its elements, and the atom of each that is one atom, and no exponential."""
        if node not in self._vectors:
            elements = list(map(self._factor, node.args))
            terms = (term for element in elements if len(element) == 1 for term in element.items())
            self._vectors[node] = elements, [x[0] for x, factor in terms if factor == 1 == len(x) and x[0] > 0]
        return self._vectors[node]

    def _add_dot(self, total: Polynomial, weight: Number, *vectors: Node) -> None:
        (row, row_atoms), (column, column_atoms) = map(self._vector, vectors)
        if not len(row_atoms) == len(row) == len(column) == len(column_atoms):
            return self._add_products(total, weight, zip(row, column, strict=True))
        # Most of the work on a plain product of matrices is here.
        for a, b in zip(row_atoms, column_atoms):
            monomial = (a, b) if a < b else (b, a)
            total[monomial] = total[monomial] + weight if monomial in total else weight

    def _add_products(self, total: Polynomial, weight: Number, pairs: Iterable[tuple[Polynomial, Polynomial]]) -> None:
        for left, right in pairs:
            if len(left) * len(right) > _MOST_PRODUCTS:
                raise UnboundedError("has too many terms to compare")
            for a, x in left.items():
                for b, y in right.items():
                    monomial = tuple(sorted(a + b))
                    if len(monomial) > 1 and monomial[1] < 0:
                        monomial = self._merged(*monomial[:2]) + monomial[2:]
                    coefficient = weight if x == 1 == y else weight * x * y
                    total[monomial] = total[monomial] + coefficient if monomial in total else coefficient

    def _times(self, a: Polynomial, b: Polynomial) -> Polynomial:
        total: Polynomial = {}
        self._add_products(total, 1, [(a, b)])
        return combination((1, total))

    def _atom(self, kind: str, content: Any) -> int:
        key = kind, frozenset(content.items()) if isinstance(content, dict) else content
        if key not in self._numbers:
            number = self._numbers[key] = (len(self._numbers) + 1) * (-1 if kind == "exp" else 1)
            self.atoms[number] = key
        return self._numbers[key]

    def _exp(self, exponent: Polynomial) -> Polynomial:
        return {(self._atom("exp", exponent),) if exponent else (): 1}

    def _merge(self, a: int, b: int) -> Monomial:
        """The product of two exponentials."""
        (product,) = self._exp(combination((1, self.exponent((a,))), (1, self.exponent((b,)))))
        return product

    def _compare(self, a: Monomial, b: Monomial) -> bool:
        """Orders two exponents that differ, and in the same way after any term is added to both."""
        step = combination((1, self.exponent(a)), (-1, self.exponent(b)))
        return step[min(step)] > 0

    def exponent(self, monomial: Monomial) -> Polynomial:
        return dict(self.atoms[monomial[0]][1]) if monomial and monomial[0] < 0 else {}

    def _split(self, whole: Polynomial) -> tuple[Number, Polynomial, Polynomial]:
        """(c, e, r) with whole = c exp(e) r. The choice of a term gives the same r for every such multiple of it."""

        def earlier(a: Monomial, b: Monomial) -> Monomial:
            x, y = (atoms[:1] if atoms and atoms[0] < 0 else () for atoms in (a, b))
            return min(a, b) if x == y else a if self._precedes(x, y) else b

        first = reduce(earlier, whole) if min(filter(None, whole), default=(0,))[0] < 0 else min(whole)
        scale, exponent = whole[first], self.exponent(first)
        if scale == 1 and not exponent:
            return 1, {}, whole
        (inverse,) = self._exp(combination((-1, exponent)))
        return scale, exponent, self._times(whole, {inverse: _simple(1 / Fraction(scale))})

    def _function(self, node: Node) -> Polynomial:
        if node.op == "const":
            return {(): _simple(node.detail)} if node.detail else {}
        if node.op == "input":
            return {(self._atom("input", node),): 1}
        if node not in self._functions:
            if node.op == "max":
                self._functions[node] = self._maximum(node)
            else:
                operand = self.of(*node.args)
                is_step = node.op == "step"
                self._functions[node] = self._step(operand, node.detail) if is_step else self._of(node.op, operand)
        return self._functions[node]

    def _step(self, operand: Polynomial, is_never_zero: bool) -> Polynomial:
        if not operand:
            return {}
        scale, _, rest = self._split(operand)
        if scale < 0 and is_never_zero:
            return {(): 1, (self._atom("step", rest),): -1}
        return {(self._atom("step", rest if scale > 0 else combination((-1, rest))),): 1}

    def _of(self, function: str, operand: Polynomial) -> Polynomial:
        if function == "exp":
            return self._exp(operand)
        if function not in ("abs", "reciprocal", "log") or not operand:
            return {(self._atom(function, operand),): 1}
        scale, exponent, rest = self._split(operand)
        if function == "log":
            rest = combination((scale, rest))
            return combination((1, exponent), (1, {} if rest == {(): 1} else {(self._atom(function, rest),): 1}))
        atoms = () if rest == {(): 1} else (self._atom(function, rest),)
        if function == "abs":
            return self._times(self._exp(exponent), {atoms: abs(scale)})
        return self._times(self._exp(combination((-1, exponent))), {atoms: 1 / Fraction(scale)})

    def _maximum(self, node: Node) -> Polynomial:
        """Of a tree of maxima, in any order. That of two is (a + b + |a - b|) / 2."""
        pending: list[tuple[Number, Node]] = [(1, node)]
        seen, leaves = set(pending), {}
        for scale, part in pending:
            part = self._plain(part)
            if part.op == "neg" or (part.op == "max" and scale > 0):
                inner = [(-scale if part.op == "neg" else scale, arg) for arg in part.args]
            elif part.op == "product" and (multiple := self._as_multiple(part)):
                inner = [(scale * multiple[0], multiple[1])]
            else:
                if (scale, part) not in self._members:
                    self._members[scale, part] = frozenset(combination((scale, self.of(part))).items())
                leaves[self._members[scale, part]] = None
                continue
            pending += [each for each in inner if each not in seen]
            seen.update(inner)
        if len(leaves) > (1 if self.keeps_maxima else 2):
            return {(self._atom("max", frozenset(leaves)),): 1}
        a, *others = map(dict, leaves)
        if not others:
            return a
        distance = self._of("abs", combination((1, a), (-1, others[0])))
        return combination((Fraction(1, 2), combination((1, a), (1, others[0]), (1, distance))))
