"""Minus infinity, as it masks a score out of a softmax. It is followed as far as an exponential or a maximum.

It is an unknown node, so no bound is given where it reaches anything else. Its operands are the numbers that it has
absorbed, which must be finite for it to be minus infinity at all.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..checking.graph import Graph, Node
from ..checking.intervals import power

_MASKED = "is -inf"


def minus_infinity(graph: Graph, *absorbed: Node) -> Node:
    return graph.node("unknown", *absorbed, detail=_MASKED)


def is_masked(x: Node) -> bool:
    return x.op == "unknown" and x.detail == _MASKED


def _is_positive(x: Node) -> bool:
    """Nor is it subnormal in any format with an infinity, so that it is never flushed to zero."""
    return x.op == "const" and x.detail >= power(-14)


def masked_result(graph: Graph, name: str, operands: Sequence[Node]) -> Node | None:
    """None unless an operand is minus infinity, and one of these rules applies."""
    masks = tuple(map(is_masked, operands))
    if not any(masks):
        return None
    absorbed = [part for x in operands for part in (x.args if is_masked(x) else (x,))]
    is_scaled = masks[:2].count(True) == 1 and any(map(_is_positive, operands[:2]))
    match name, masks:
        case ("add", _) | ("sub", (True, False)) | ("max", (True, True)) | ("fma", (False, False, True)):
            return minus_infinity(graph, *absorbed)
        case ("mul" | "fma", _) | ("div", (True, False)) if is_scaled:
            return minus_infinity(graph, *absorbed)
        case "max", _:
            return graph.node("provided", operands[masks.index(False)], *absorbed)
        case "exp" | "ex2", _:
            return graph.node("provided", graph.constant(0), *absorbed)
    return None
