"""Errors of weighted sums, measured against the sum of the terms' magnitudes (Higham, 3.1), as attention needs.

A node's *mass* is another node, whose ideal value is what its own would be if no terms cancelled. So the error of
sum(p v) / sum(p) is a share of sum(p |v|) / sum(p), which is at most max |v| however many terms there are.

Invariant: on every input, |ideal| <= mass <= `size`, and each computed value is within `offset + relative * mass` of
the ideal one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from .errors import Bound, alignment_floor
from .graph import Alignment, Graph, Grid, Node
from .intervals import ONE, ZERO, power, up


@dataclass(frozen=True, slots=True, eq=False)
class Share:
    size: Fraction
    offset: Fraction
    relative: Fraction


class Mass(NamedTuple):
    node: Node
    share: Share


def _of_bound(x: Bound) -> Share:
    """A number that may be negative has its greatest magnitude for its mass."""
    if x.ideal.low >= 0:
        return Share(x.ideal.size, x.offset, x.relative)
    return Share(x.ideal.size, ZERO, up(x.absolute / x.ideal.size))


def _total(*parts: Share) -> Share:
    size, offset = sum((x.size for x in parts), ZERO), sum((x.offset for x in parts), ZERO)
    return Share(up(size), up(offset), max(x.relative for x in parts))


def _product(x: Share, y: Share) -> Share:
    offset = x.offset * y.size * (1 + y.relative) + y.offset * x.size * (1 + x.relative) + x.offset * y.offset
    return Share(up(x.size * y.size), up(offset), up(x.relative + y.relative + x.relative * y.relative))


def _moved(x: Share, offset: Fraction, relative: Fraction) -> Share:
    """By at most `offset`, and `relative` times the sum of the computed terms' magnitudes."""
    return Share(x.size, up(x.offset * (1 + relative) + offset), up(x.relative * (1 + relative) + relative))


def _step(x: Share, op: str, detail: Any) -> Share:
    if op == "round":
        unit = (ONE / 2 if detail.mode in ("rn", "rna") else ONE) * power(1 - detail.digits)
        return _moved(x, unit * power(detail.min_exponent), unit)
    return _moved(x, power(detail), ZERO) if op == "flush" else _moved(x, *detail)


def _summed(exact: Share, row: tuple[Bound, ...], column: tuple[Bound, ...], way: Alignment | Grid) -> Share:
    """As `errors.aligned` and `errors.in_any_order` have it where nothing cancels."""
    count = len(row) + 1
    if isinstance(way, Grid):
        finest = power(way.min_exponent + 1 - way.digits)
        return _moved(exact, count * finest, Fraction(count, (1 << way.digits) - count))
    relative = count * power(-way.fraction_bits)
    return _moved(exact, relative * alignment_floor(row, column, way), relative)


class Masses:
    def __init__(self, graph: Graph, bounds: Mapping[Node, Any]) -> None:
        self.graph = graph
        self.bounds = bounds
        self._known: dict[Node, Mass] = {}
        self._rule: Callable[..., Any] = cache(lambda rule, *operands: rule(*operands))

    def _of(self, node: Node) -> Mass:
        if node not in self._known:
            bound = self.bounds[node]
            mass = node if bound.ideal.low >= 0 else self.graph.constant(bound.ideal.size)
            self._known[node] = Mass(mass, self._rule(_of_bound, bound))
        return self._known[node]

    def follow(self, node: Node) -> Mass | None:
        """For a node whose ideal value is that of its own operation. None if that is no sum, product or rounding."""
        op, args = node.op, node.args
        if op in ("sum", "product"):
            nodes, shares = zip(*map(self._of, args))
            mass = Mass(self.graph.node(op, *nodes), self._rule(_total if op == "sum" else _product, *shares))
        elif op in ("neg", "within"):
            mass = self._of(args[0])
        elif op in ("round", "flush", "stray"):
            operand = self._of(args[0])
            mass = Mass(operand.node, self._rule(_step, operand.share, op, node.detail))
        elif op == "dot" and not (isinstance(node.detail, Grid) and 8 * len(args[0].args) > 1 << node.detail.digits):
            mass = self._dot(*args, way=node.detail)
        else:
            return None
        self._known[node] = mass
        return mass

    def _dot(self, row: Node, column: Node, start: Node, way: Alignment | Grid | None) -> Mass:
        sides, first = [list(map(self._of, vector.args)) for vector in (row, column)], self._of(start)
        products = (self._rule(_product, x.share, y.share) for x, y in zip(*sides, strict=True))
        share = self._rule(_total, first.share, *products)
        if way is not None:
            share = self._rule(_summed, share, self.bounds[row], self.bounds[column], way)
        vectors = (self.graph.node("vector", *(x.node for x in side)) for side in sides)
        return Mass(self.graph.node("dot", *vectors, first.node), share)
