"""The checker's bound on the error of one dot product, without a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple

from ....model.numerics.accumulation import Accumulation
from ....model.numerics.formats import Format
from ....model.numerics.products import FloatProduct, Method
from ..trusted.bounds.checking.check import BoundChecker, NoBoundError
from ..trusted.bounds.checking.graph import Advice, Graph, Input, Node, below
from ..trusted.bounds.checking.intervals import Interval, float_above
from ..trusted.bounds.reading.operations import Operations


class DotBound(NamedTuple):
    absolute: float
    steps: list[tuple[str, float]]
    """What each adds to the bound, in their order: for each block, cutting its terms and rounding its sum."""


def dot_bound(
    rule: Accumulation, factors: Format, sums: Format, a: Sequence[float], b: Sequence[float], c: float
) -> DotBound:
    """Of c + a . b, for all numbers that are each no larger in magnitude than these. Infinite if a sum may overflow."""
    graph = Graph()

    def number(name: object, size: float, format_: Format) -> Node:
        range_ = Interval(-Fraction(abs(size)), Fraction(abs(size)))
        given = Input(name, range_, format_.fraction_bits + 1, format_.min_exponent - format_.fraction_bits)
        return graph.node("input", detail=given)

    row, column = (
        graph.node("vector", *(number((name, k), size, factors) for k, size in enumerate(sizes)))
        for name, sizes in (("a", a), ("b", b))
    )
    product = FloatProduct(factors, factors, sums, sums, Method.TENSOR_CORE, rule)
    result = Operations(graph).dot(product, row, column, number("c", c, sums))
    checker = BoundChecker(graph, Advice(), lambda: None)
    try:
        absolute = float_above(checker.bound(result).absolute)
    except NoBoundError:
        return DotBound(inf, [])
    steps, so_far = [], Fraction(0)
    for node in (node for node in below([result]) if node.op in ("dot", "round")):
        what = "cutting its terms" if node.op == "dot" else f"rounding its sum to {sums.name}"
        steps.append((f"block {len(steps) // 2 + 1}: {what}", float(checker.bounds[node].absolute - so_far)))
        so_far = checker.bounds[node].absolute
    return DotBound(absolute, steps)
