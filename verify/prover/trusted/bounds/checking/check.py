"""Bounds how far apart the computed values of two nodes can be: by their errors, and the gap between their ideals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from . import errors
from .errors import Bound
from .graph import Advice, Graph, Grid, Input, Node, below
from .intervals import ZERO, Interval, UnboundedError, power, up
from .polynomials import Polynomial, Polynomials, combination
from .ranges import Ranges

_ON_OPERANDS = {"sum": errors.total, "neg": errors.negated, "abs": errors.magnitude, "max": errors.maximum}
_ON_OPERANDS |= {"reciprocal": errors.reciprocal, "sqrt": errors.sqrt, "exp": errors.exp}
_WITH_DETAIL = {"round": errors.rounded, "flush": errors.flushed, "stray": errors.strayed, "within": errors.within}
_MARGIN = 1 - power(-50)
"""A run compares in float64, which rounds the error and the tolerance."""


class NoBoundError(Exception):
    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


@dataclass(frozen=True, eq=False)
class Distance:
    """|actual - expected| is at most `absolute`, and at most `offset + relative * |expected|`."""

    absolute: Fraction
    offset: Fraction
    relative: Fraction
    expected: Interval
    gap: Fraction
    """The part that is not rounding: how far apart the ideal values may be."""


def _is_within(distance: Distance, absolute: float, relative: float) -> bool:
    """The lesser of two lines passes a third, if at all, at an end of the range or where they cross."""
    least, size = distance.expected.least, distance.expected.size
    crossing = (distance.absolute - distance.offset) / distance.relative if distance.relative else least
    return all(
        min(distance.absolute, distance.offset + distance.relative * x)
        <= (Fraction(absolute) + Fraction(relative) * x) * _MARGIN
        for x in (least, size, min(max(crossing, least), size))
    )


def _distance(actual: Bound, expected: Bound, gap: Fraction) -> Distance:
    """The ideal of `actual` is at most |E| + gap, and |E| is at most (|expected| + its offset) / (1 - its relative)."""
    relative = (actual.relative + expected.relative) / (1 - expected.relative)
    offset = actual.offset + (1 + actual.relative) * gap + (1 + relative) * expected.offset
    absolute = min(actual.absolute + expected.absolute + gap, offset + relative * expected.computed.size)
    return Distance(up(absolute), up(offset), up(relative), expected.computed, gap)


def _has_one_value(node: Node) -> bool:
    """A rounding that is certain leaves one value of one."""
    while node.op == "round" and not node.detail.is_optional:
        node = node.args[0]
    return node.op == "input"


class BoundChecker:
    def __init__(self, graph: Graph, advice: Advice, check_time: Callable[[], None]) -> None:
        self.graph = graph
        self.advice = Advice(
            {node: Fraction(ideal) for node, ideal in advice.constants.items()},
            frozenset(advice.named),
            frozenset(advice.narrowed),
        )
        self.check_time = check_time
        self.bounds: dict[Node, Any] = {}
        """A `Bound` for each node, and a tuple of them for a vector."""
        self._meanings: dict[Node, Node] = {}
        self._factored, self._expanded = (Polynomials(self._meanings, way, check_time) for way in (False, True))
        self._ranges = Ranges(self._expanded)
        self._rule: Callable[..., Any] = cache(lambda rule, *operands: rule(*operands))

    def bound(self, root: Node) -> Bound:
        """Raises `NoBoundError` unless every value on the way is a finite number."""
        self.check_time()
        for node in below([root], self.bounds):
            try:
                self.bounds[node] = self._advised(node, self._bound(node, [self.bounds[arg] for arg in node.args]))
            except UnboundedError as reason:
                raise NoBoundError(node, str(reason)) from None
        return self.bounds[root]

    def distance(self, actual: Node, expected: Node) -> Distance:
        bounds = self.bound(actual), self.bound(expected)
        try:
            gap = self._gap(actual, expected)
        except UnboundedError:
            raise NoBoundError(actual, "was not shown to be near its claim, even without rounding") from None
        return self._rule(_distance, *bounds, gap)

    def is_within(self, distance: Distance, absolute: float, relative: float) -> bool:
        return self._rule(_is_within, distance, absolute, relative)

    def _gap(self, a: Node, b: Node) -> Fraction:
        if not self._factored.of(a, minus=b):
            return ZERO
        return self._ranges.of(self._expanded.of(a, minus=b)).size

    def _times(self, x: Bound, y: Bound) -> Bound:
        return self._rule(errors.product, x, y)

    def _dot(self, row: tuple[Bound, ...], column: tuple[Bound, ...], start: Bound, way: Any) -> Bound:
        terms = [*(self._times(x, y) for x, y in zip(row, column, strict=True)), start]
        if way is None:
            return errors.total(*terms)
        return errors.in_any_order(terms, way) if isinstance(way, Grid) else errors.aligned(terms, row, column, way)

    def _bound(self, node: Node, operands: list[Any]) -> Any:
        match node.op:
            case "unknown":
                raise UnboundedError(node.detail)
            case "input":
                return self._rule(errors.of_input, node.detail._replace(name=None))
            case "const":
                if (ideal := self.advice.constants.get(node, node.detail)) != node.detail:
                    self._meanings[node] = self.graph.node("const", node, detail=ideal)
                return errors.constant(node.detail, ideal)
            case "provided":
                return operands[0]
            case "vector":
                return tuple(operands)
            case "dot":
                return self._rule(self._dot, *operands, node.detail)
            case "product":
                is_square = node.args[0] is node.args[1]
                return self._rule(errors.square, operands[0]) if is_square else self._times(*operands)
            case "choice":
                return self._choice(node, *operands)
            case "either":
                return self._either(node, *node.args)
            case "max":
                self._drop_losers(node, operands)
        if node.op in _WITH_DETAIL:
            return self._rule(_WITH_DETAIL[node.op], operands[0], node.detail)
        return self._rule(_ON_OPERANDS[node.op], *operands)

    def _advised(self, node: Node, bound: Any) -> Any:
        if node in self.advice.named and node.op == "round" and _has_one_value(node):
            error = Input(node, self._rule(_around_zero, bound), 0, 0)
            self._meanings[node] = self.graph.node("sum", node.args[0], self.graph.node("input", detail=error))
            return self._rule(errors.named, bound)
        if node in self.advice.narrowed and node.op != "vector":
            with suppress(UnboundedError):
                ideal = self._ranges.of(self._expanded.of(node))
                return self._rule(errors.narrowed, bound, self._rule(Interval, ideal.low, ideal.high))
        return bound

    def _drop_losers(self, node: Node, operands: list[Bound]) -> None:
        """So that a maximum which starts from the least float equals one which does not."""
        if len(operands) == 2:
            for winner in (0, 1):
                if operands[winner].ideal.low >= operands[1 - winner].ideal.high:
                    self._meanings[node] = node.args[winner]

    def _either(self, node: Node, x: Node, y: Node) -> Bound:
        self._meanings[node] = y
        return self._rule(errors.either, self.bounds[x], self.bounds[y], self._gap(x, y))

    def _choice(self, node: Node, test: Bound, *arms: Bound) -> Bound:
        """If X - Y = k T, the ideal is Y + k max(T, 0). Where the test goes the wrong way, that is off by k T."""
        graph, (t, x, y) = self.graph, node.args
        if test.computed.least:
            self._meanings[node] = x if test.computed.low > 0 else y
            return arms[0] if test.computed.low > 0 else arms[1]
        if (slope := _slope(self._expanded.of(x, minus=y), self._expanded.of(t))) is None:
            return self._either(node, x, y)
        # A constant with an operand is not one of the kernel's, so no advice applies to it.
        zero, factor = (graph.node("const", node, detail=value) for value in (ZERO, slope))
        self._meanings[node] = graph.node("sum", y, graph.node("product", factor, graph.node("max", t, zero)))
        return self._rule(errors.either, *arms, abs(slope) * errors.doubt(test))


def _around_zero(x: Bound) -> Interval:
    return Interval(-x.absolute, x.absolute)


def _slope(rise: Polynomial, run: Polynomial) -> Fraction | None:
    if not run:
        return None
    first = next(iter(run))
    slope = Fraction(rise.get(first, 0)) / run[first]
    return None if combination((1, rise), (-slope, run)) else slope
