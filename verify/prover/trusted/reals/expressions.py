"""Builds real expressions. An infinity or a NaN is a float, and is worked out at once as in IEEE 754.

Invariant: a value is right wherever all nodes are defined. A *test* is 0, 1, or a choice between tests.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import chain
from math import ceil, inf, isfinite, isnan, nan
from typing import Any, NamedTuple

from ....deadline import GaveUp
from ..certificate.reals import Constant, Node, Rational, Unknown
from ..certificate.signs import (
    ANY,
    DOMAINS,
    NON_NEGATIVE,
    POSITIVE,
    Signs,
    extend_signs,
    of_multiply_add,
    signs_between,
)


class Masked(NamedTuple):
    """A node where a test holds, and minus infinity elsewhere."""

    test: int
    node: int


Value = int | float | Masked
"""An int is the position of a node, and a float is what is no real number."""
ZERO, ONE, MINUS_ONE = range(3)
_IDEAL_PRECISION = 24
"""A narrower constant stands only for itself."""
_AT_INFINITIES: dict[str, dict[float, Value]] = {
    "inverse": {inf: ZERO, -inf: ZERO},
    "exp2": {inf: inf, -inf: ZERO},
    "sqrt": {inf: inf},
    "log2": {inf: inf},
    "erf": {inf: ONE, -inf: MINUS_ONE},
}


class UnreadableError(GaveUp):
    """A word or a claim has no reading as a real number."""


def unmasked(a: Value) -> int | float:
    if isinstance(a, Masked):
        raise UnreadableError("the inputs decide whether this operand is minus infinity")
    return a


def _is_nan(a: Value) -> bool:
    return isinstance(a, float) and isnan(a)


def _as_masked(a: Value) -> Masked:
    if isinstance(a, float) and a != -inf:
        raise UnreadableError("the inputs decide whether this is infinite or a NaN")
    return a if isinstance(a, Masked) else Masked(ZERO, ZERO) if isinstance(a, float) else Masked(ONE, a)


def _masked(test: int, node: int) -> Value:
    return node if test == ONE else -inf if test == ZERO else Masked(test, node)


class Expressions:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._positions: dict[Node, int] = {}
        self._signs: list[Signs] = []
        self._limits: dict[int, tuple[Rational | float, Rational | float]] = {}
        """Of the numbers and the inputs."""
        self._integers: set[int] = set()
        self.place = ""
        """Where the next quotient, root or logarithm stands."""
        self.places: dict[int, str] = {}
        self.has_swaps = False
        """Whether one comparison has chosen between the same two nodes both ways round."""
        self.select = cache(self._select)
        self.is_test = cache(self._is_test)
        for value in (0, 1, -1):
            self.number(value)

    def _node(self, op: str, args: tuple[int, ...] = (), detail: Any = None) -> int:
        node = Node(op, args, detail)
        if (position := self._positions.setdefault(node, len(self.nodes))) == len(self.nodes):
            self.nodes.append(node)
        return position

    def number(self, value: Rational) -> int:
        self._limits[position := self._node("number", detail=value)] = value, value
        return position

    def element(self, name: str, index: int, limits: tuple[float, float], is_integer: bool) -> int:
        self._limits[position := self.unknown(signs_between(*limits), "element", name, index)] = limits
        if is_integer:
            self._integers.add(position)
        return position

    def _is_at_most(self, a: int, b: int, strictly: bool = False) -> bool:
        """Whether their limits show it."""
        if a not in self._limits or b not in self._limits:
            return False
        high, low = self._limits[a][1], self._limits[b][0]
        return high < low if strictly else high <= low

    def constant(self, value: float, precision: int) -> Value:
        if not isfinite(value):
            return value
        if value.is_integer() or precision < _IDEAL_PRECISION:
            return self.number(Fraction(value))
        return self._node("constant", detail=Constant(Fraction(value), precision))

    def unknown(self, signs: Signs, *source: Any) -> int:
        return self._node("unknown", detail=Unknown(signs, source))

    def unknown_bit(self, *source: Any) -> int:
        """As a test."""
        return self.above(self.unknown(NON_NEGATIVE, *source), ZERO)

    def log2e(self) -> int:
        return self._node("log2e")

    def _signs_of(self, a: int) -> Signs:
        return (self._signs if a < len(self._signs) else extend_signs(self.nodes, self._signs))[a]

    def _infinite_product(self, a: int | float, b: int | float) -> float:
        if isnan(a) or isnan(b):
            return nan
        factors = [{x} if isinstance(x, float) else self._signs_of(x) for x in (a, b)]
        if any(len(factor) > 1 for factor in factors):
            raise UnreadableError("an infinity is multiplied by a number whose sign is not known")
        return min(factors[0]) * min(factors[1])

    def dot(self, pairs: Iterable[tuple[Value, Value]]) -> Value:
        infinite, finite, test = 0.0, [], ONE
        for a, b in pairs:
            if type(a) is int and type(b) is int:
                if a != ZERO and b != ZERO:
                    finite.append((a, b) if a < b else (b, a))
                continue
            if isinstance(a, Masked) or isinstance(b, Masked):
                masked, factor = (a, b) if isinstance(a, Masked) else (b, a)
                if not (isinstance(factor, int) and self._signs_of(factor) == POSITIVE):
                    raise UnreadableError("what the inputs may make minus infinity is subtracted, or may change sign")
                assert isinstance(masked, Masked)
                a, b, test = masked.node, factor, self.combined(masked.test, test, ZERO)
            if isinstance(a, float) or isinstance(b, float):
                infinite += self._infinite_product(a, b)
            elif a != ZERO and b != ZERO:
                finite.append((a, b) if a < b else (b, a))
        if infinite:
            return infinite if test == ONE else _masked(*_as_masked(infinite))
        if len(finite) == 1 and finite[0][0] == ONE:
            return _masked(test, finite[0][1])
        return _masked(test, self._node("dot", tuple(chain(*sorted(finite)))) if finite else ZERO)

    def add(self, a: Value, b: Value, factor: Value = ONE) -> Value:
        """a + factor * b."""
        return self.dot([(ONE, a), (factor, b)])

    def multiply(self, a: Value, b: Value) -> Value:
        return self.dot([(a, b)])

    def negated(self, a: Value) -> Value:
        return self.multiply(MINUS_ONE, a)

    def function(self, op: str, a: Value) -> Value:
        if isinstance(a, Masked) and op == "exp2":
            return self.select(a.test, self.function(op, a.node), ZERO)
        if isinstance(a := unmasked(a), float):
            return _AT_INFINITIES.get(op, {}).get(a, nan)
        position = self._node(op, (a,))
        if op in DOMAINS:
            self.places.setdefault(position, self.place)
        return position

    def divide(self, a: Value, b: Value) -> Value:
        return self.multiply(a, self.function("inverse", b))

    def exp(self, a: Value) -> Value:
        return self.function("exp2", self.multiply(a, self.log2e()))

    def log(self, a: Value) -> Value:
        return self.divide(self.function("log2", a), self.log2e())

    def erf(self, a: Value) -> Value:
        return self.function("erf", a)

    def tanh(self, a: Value) -> Value:
        """It is 1 - 2 / (exp(2 a) + 1)."""
        return self.add(ONE, self.function("inverse", self.add(ONE, self.exp(self.add(a, a)))), self.number(-2))

    def max(self, a: Value, b: Value, keeps_nan: bool = True) -> Value:
        if _is_nan(a) or _is_nan(b):
            return nan if keeps_nan else b if _is_nan(a) else a
        if isinstance(a, float) or isinstance(b, float):
            return inf if inf in (a, b) else b if a == -inf else a
        if isinstance(a, Masked) or isinstance(b, Masked):
            # Only that it is some number is kept, since a softmax does not depend on which. So it must cancel.
            source = tuple(sorted(map(_as_masked, (a, b))))
            test = ONE if ONE in (x.test for x in source) else self.unknown_bit("maximum is finite", *source)
            return _masked(test, self.unknown(ANY, "maximum", *source))
        if a == b or self._is_at_most(a, b):
            return b
        return a if self._is_at_most(b, a) else self._node("max", (min(a, b), max(a, b)))

    def min(self, a: Value, b: Value, keeps_nan: bool = True) -> Value:
        return self.negated(self.max(self.negated(a), self.negated(b), keeps_nan))

    def absolute(self, a: Value) -> Value:
        return self.max(a, self.negated(a))

    def above(self, p: Value, q: Value) -> int:
        """The test p > q."""
        if isinstance(p, Masked) or isinstance(q, Masked):
            masked = p if isinstance(p, Masked) else _as_masked(q)
            arms = (self.above(*(arm if x == masked else x for x in (p, q))) for arm in (masked.node, -inf))
            return self.combined(masked.test, *arms)
        if isinstance(p, float) or isinstance(q, float):
            holds = (p if isinstance(p, float) else 0) > (q if isinstance(q, float) else 0)
        elif self._is_at_most(q, p, strictly=True) or self._is_at_most(p, q):
            holds = not self._is_at_most(p, q)
        elif q == ZERO and self.is_test(p):
            return p
        elif q in self._integers and self.nodes[p].op == "number":
            # A compiler may write c > n as the negation of n > c - 1, so both get that form.
            return self.combined(self.above(q, self.number(ceil(self.nodes[p].detail) - 1)), ZERO, ONE)
        else:
            signs = of_multiply_add(self._signs_of(MINUS_ONE), self._signs_of(q), self._signs_of(p))
            if p != q and signs > POSITIVE:
                return self._node("choice", (p, q, ONE, ZERO))
            holds = signs == POSITIVE
        return ONE if holds else ZERO

    def _select(self, test: int, a: Value, b: Value) -> Value:
        if test in (ZERO, ONE) or a == b:
            return a if test == ONE else b
        if not (isinstance(a, int) and isinstance(b, int)):
            (s, x), (t, y) = _as_masked(a), _as_masked(b)
            node = y if s == ZERO else x if t == ZERO else self.combined(test, x, y)
            return _masked(self.combined(test, s, t), node)
        op, (p, q, *arms), _ = self.nodes[test]
        assert op == "choice"
        a, b = (self.combined(arm, a, b) for arm in arms)
        # Within an arm, the same comparison is already decided.
        a, b = (self.nodes[x].args[2 + i] if self._chooses_by(x, p, q) else x for i, x in enumerate((a, b)))
        self.has_swaps |= b != ONE != a and Node("choice", (p, q, b, a)) in self._positions
        return a if a == b else self._node("choice", (p, q, a, b))

    def _chooses_by(self, a: int, p: int, q: int) -> bool:
        return self.nodes[a].op == "choice" and self.nodes[a].args[:2] == (p, q)

    def _is_test(self, a: Value) -> bool:
        if not isinstance(a, int) or a in (ZERO, ONE):
            return a in (ZERO, ONE)
        return self.nodes[a].op == "choice" and all(map(self.is_test, self.nodes[a].args[2:]))

    def combined(self, test: int, if_set: int, if_clear: int) -> int:
        """A choice between nodes. Of tests it is a test."""
        node = self.select(test, if_set, if_clear)
        assert isinstance(node, int)
        return node

    def compared(self, relation: str, a: Value, b: Value) -> int:
        """The test of a relation as `setp` names it."""
        if _is_nan(a) or _is_nan(b):
            return ONE if relation == "nan" or relation.endswith("u") else ZERO
        outcomes = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "nu": "<=>", "na": ""}
        less, equal, greater = (ONE if outcome in outcomes[relation[:2]] else ZERO for outcome in "<=>")
        if greater == equal:
            return self.combined(self.above(b, a), less, equal)
        return self.combined(self.above(a, b), greater, self.combined(self.above(b, a), less, equal))
