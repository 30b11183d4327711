"""Bounds how far apart the computed values of two nodes can be: by their errors, and the gap between their ideals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from typing import Any

from . import errors
from .cases import Case
from .errors import Bound
from .graph import Advice, Graph, Grid, Input, Node, below
from .intervals import ONE, ZERO, Interval, UnboundedError, greatest, power, total, up
from .masses import Masses
from .polynomials import Polynomial, Polynomials, combination
from .ranges import Ranges

_ON_OPERANDS = {"sum": errors.total, "neg": errors.negated, "abs": errors.magnitude, "max": errors.maximum}
_ON_OPERANDS |= {"reciprocal": errors.reciprocal, "sqrt": errors.sqrt, "exp": errors.exp, "log": errors.log}
_WITH_DETAIL = {"round": errors.rounded, "flush": errors.flushed, "stray": errors.strayed, "within": errors.within}
_NEGLIGIBLE = power(-300)
"""A smaller exponential is taken for zero, so that a mask of -1e30 serves as one of minus infinity."""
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
        self.graph = Graph(graph)
        """For ideal values. No advice applies to its nodes."""
        self.advice = Advice(
            {node: Fraction(ideal) for node, ideal in advice.constants.items()},
            *map(frozenset, (advice.named, advice.narrowed, advice.normalised, advice.weighted, advice.averages)),
            splits={node: tuple(steps) for node, steps in advice.splits.items()},
        )
        self.check_time = check_time
        self.bounds: dict[Node, Any] = {}
        """A `Bound` for each node, and a tuple of them for a vector."""
        self._meanings: dict[Node, Node] = {}
        self._factored = Ranges(Polynomials(self._meanings, check_time, multiplies_out=False))
        self._expanded = Ranges(Polynomials(self._meanings, check_time))
        self._ordered = Ranges(Polynomials(self._meanings, check_time, keeps_maxima=True))
        self._masses = Masses(self.graph, self.bounds)
        self._range_of = cache(_range_of)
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
        if not self._factored.polynomials.of(a, minus=b):
            return ZERO
        return self._expanded.of(self._expanded.polynomials.of(a, minus=b)).size

    def _times(self, x: Bound, y: Bound) -> Bound:
        return self._rule(errors.product, x, y)

    def _dot(self, row: tuple[Bound, ...], column: tuple[Bound, ...], start: Bound, way: Any) -> Bound:
        terms = [*(self._times(x, y) for x, y in zip(row, column, strict=True)), start]
        if way is None:
            return errors.total(*terms)
        return errors.in_any_order(terms, way) if isinstance(way, Grid) else errors.aligned(terms, row, column, way)

    def _bound(self, node: Node, operands: list[Any]) -> Any:
        """These may also give the node a meaning."""
        if node.op == "choice":
            return self._choice(node, *operands)
        if node.op == "either":
            return self._either(node, *node.args)
        if node.op == "max":
            self._drop_losers(node, node.args, operands)
        return self._by_rule(node, operands)

    def _by_rule(self, node: Node, operands: list[Any]) -> Any:
        match node.op:
            case "unknown":
                raise UnboundedError(node.detail)
            case "input":
                return self._rule(errors.of_input, node.detail._replace(name=None))
            case "const":
                return errors.constant(node.detail)
            case "tanh" | "erf":
                return self._rule(errors.sigmoid, *operands, node.op)
            case "provided":
                return operands[0]
            case "vector":
                return tuple(operands)
            case "dot":
                return self._rule(self._dot, *operands, node.detail)
            case "product":
                is_square = node.args[0] is node.args[1]
                return self._rule(errors.square, operands[0]) if is_square else self._times(*operands)
        if node.op in _WITH_DETAIL:
            return self._rule(_WITH_DETAIL[node.op], operands[0], node.detail)
        return self._rule(_ON_OPERANDS[node.op], *operands)

    def _piecewise(self, node: Node, whole: Bound, pivot: Node, *steps: Node) -> Bound:
        """A step whose ideal value is not that of its own operation keeps the bound that it has on all inputs."""
        if node in self._meanings or pivot not in self.bounds or pivot.op == "vector":
            return whole
        parts, plain = [], [step for step in steps if step in self.bounds and step not in self._meanings]
        for piece in self._rule(errors.pieces, self.bounds[pivot]):
            known = {pivot: piece}
            for step in (*plain, node):
                known[step] = self._by_rule(step, [known.get(arg) or self.bounds[arg] for arg in step.args])
            parts.append(known[node])
        return self._rule(errors.joined, whole, *parts)

    def _advised(self, node: Node, bound: Any) -> Any:
        advice = self.advice
        if node.op == "vector":
            return bound
        if node in advice.constants or (node.op == "exp" and bound.ideal.high < _NEGLIGIBLE):
            self._meanings[node] = self.graph.constant(ideal := advice.constants.get(node, ZERO))
            return self._rule(errors.taken_for, bound, ideal)
        if node in advice.named and node.op == "round" and _has_one_value(node):
            error = Input(node, self._rule(_around_zero, bound), 0, 0)
            self._meanings[node] = self.graph.node("sum", node.args[0], self.graph.node("input", detail=error))
            return self._rule(errors.named, bound)
        if node in advice.splits:
            with suppress(UnboundedError):
                bound = self._piecewise(node, bound, *advice.splits[node])
        if node in advice.narrowed or node in advice.normalised:
            with suppress(UnboundedError):
                ranges = self._ordered if node in advice.narrowed else self._factored
                bound = self._narrowed(bound, self._range_of(ranges, node))
        mass = self._masses.follow(node) if node in advice.weighted and bound.ideal.low < 0 else None
        if mass is not None and node in advice.averages:
            with suppress(UnboundedError):
                size, share = self._range_of(self._ordered, mass.node).high, mass.share
                bound = self._narrowed(bound, Interval(-size, size), up(share.offset + share.relative * size))
        return bound

    def _narrowed(self, bound: Bound, ideal: Interval, absolute: Fraction | None = None) -> Bound:
        return self._rule(errors.narrowed, bound, self._rule(Interval, ideal.low, ideal.high), absolute)

    def _drop_losers(self, node: Node, parts: tuple[Node, ...], operands: Sequence[Bound]) -> None:
        """So that a maximum which starts from the least float equals one which does not."""
        if len(operands) == 2:
            for winner in (0, 1):
                if operands[winner].ideal.low >= operands[1 - winner].ideal.high:
                    self._meanings[node] = parts[winner]

    def _either(self, node: Node, x: Node, y: Node) -> Bound:
        self._meanings[node] = y
        return self._rule(errors.either, self.bounds[x], self.bounds[y], self._gap(x, y))

    def _choice(self, node: Node, test: Bound, *arms: Bound) -> Bound:
        """The ideal test chooses the ideal value. The computed one can go the other way only where that is near 0."""
        t, x, y = node.args
        if test.computed.low > 0 or test.computed.high <= 0:
            self._meanings[node] = x if test.computed.low > 0 else y
            return arms[0] if test.computed.low > 0 else arms[1]
        polynomials = self._expanded.polynomials
        if (slope := _slope(polynomials.of(x, minus=y), polynomials.of(t))) is None:
            return self._jump(node, test, *arms)
        # X - Y = k T, so it is the greater of the two if k > 0, and else the lesser.
        bound = self._rule(errors.either, *arms, abs(slope) * errors.doubt(test))
        self._meanings[node] = self.graph.node("max", x, y) if slope > 0 else self.graph.minimum(x, y)
        ordered = arms if slope > 0 else [self._rule(errors.negated, arm) for arm in arms]
        self._drop_losers(node, (x, y), ordered)
        ideal = greatest(arm.ideal for arm in ordered)
        return self._narrowed(bound, ideal if slope > 0 else -ideal)

    def _jump(self, node: Node, test: Bound, *arms: Bound) -> Bound:
        """A choice between any two values. Where its test has no error, neither has the choice."""
        graph, (t, x, y) = self.graph, node.args

        def where(low: Fraction, high: Fraction, *parts: Node) -> list[Interval]:
            case = Case(self.bounds, self._meanings, t, Interval(low, high))
            try:
                return [case.of(part) for part in parts] if case.is_possible else []
            except UnboundedError:
                return [self.bounds[part].ideal for part in parts]

        slip, doubt, size = ZERO, errors.doubt(test), test.ideal.size
        if test.absolute and (near := where(-doubt, doubt, x, y)):
            slip = total([near[0], -near[1]]).size
        # An integer is above 0 if it is above 1/2, and then it does not matter which way round a test is put.
        is_integer = not test.absolute and test.grain >= 0
        excess = graph.node("sum", t, self.graph.constant(-ONE / 2)) if is_integer else t
        step = graph.node("step", excess, detail=is_integer)
        self._meanings[node] = graph.node("sum", y, graph.node("product", step, graph.difference(x, y)))
        ideal = reduce(Interval.__or__, where(ZERO, size, x) + where(-size, ZERO, y))
        return self._narrowed(self._rule(errors.either, *arms, slip), ideal)


def _range_of(ranges: Ranges, node: Node) -> Interval:
    return ranges.of(ranges.polynomials.of(node))


def _around_zero(x: Bound) -> Interval:
    return Interval(-x.absolute, x.absolute)


def _slope(rise: Polynomial, run: Polynomial) -> Fraction | None:
    if not run:
        return None
    first = next(iter(run))
    slope = Fraction(rise.get(first, 0)) / run[first]
    return None if combination((1, rise), (-slope, run)) else slope
