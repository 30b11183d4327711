"""The range of an ideal value on those inputs on which the operand of a comparison has some sign, or is near zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import intervals
from .graph import Node
from .intervals import Interval, point
from .polynomials import UNCHANGED

_DEPTH = 60
"""Beyond it, a node has its range over all inputs."""


class Case:
    """The inputs on which the ideal value of a test lies in an interval."""

    def __init__(self, bounds: Mapping[Node, Any], meanings: Mapping[Node, Node], test: Node, values: Interval) -> None:
        self._bounds, self._meanings = bounds, meanings
        self._known: dict[Node, Interval] = {}
        self.is_possible = True
        self._assume(test, values)
        self._oldest = min((node.number for node in self._known), default=0)

    def _assume(self, node: Node, values: Interval) -> None:
        """And what follows for its operands, down to the first that is no rounding, negation or shift by a constant."""
        ideal = self._bounds[node].ideal
        if values.high < ideal.low or ideal.high < values.low:
            self.is_possible = False
            return
        values = self._known[node] = values & ideal
        if node in self._meanings:
            return
        if node.op == "neg" or node.op in UNCHANGED:
            self._assume(node.args[0], -values if node.op == "neg" else values)
        elif node.op == "sum" and len(node.args) == 2:
            for part, other in (node.args, node.args[::-1]):
                if (shift := self._bounds[other].ideal).low == shift.high and len(self._known) < _DEPTH:
                    self._assume(part, intervals.total([values, -shift]))
                    break

    def of(self, node: Node, depth: int = _DEPTH) -> Interval:
        if node not in self._known:
            is_done = node in self._bounds and (depth <= 0 or node.number < self._oldest)
            self._known[node] = self._bounds[node].ideal if is_done else self._computed(node, depth - 1)
        return self._known[node]

    def _computed(self, node: Node, depth: int) -> Interval:
        op, args = node.op, node.args
        if node in self._meanings or op in UNCHANGED:
            return self.of(self._meanings.get(node) or args[0], depth)
        if op == "const":
            return point(node.detail)
        if op == "input":
            return node.detail.range
        if op not in ("sum", "neg", "product", "max", *intervals.FUNCTIONS):
            return self._bounds[node].ideal
        first, *others = parts = [self.of(arg, depth) for arg in args]
        if op in ("sum", "max"):
            return intervals.total(parts) if op == "sum" else intervals.greatest(parts)
        return first * others[0] if op == "product" else -first if op == "neg" else intervals.FUNCTIONS[op](first)
