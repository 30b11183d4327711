"""Words that differ only in the order of operands of floats, as the lanes of a sum by `shfl.bfly` do.

Invariant: such words have the same bits. That leaves out f64, where the order decides which NaN's payload is kept.
"""

from __future__ import annotations

from typing import Any

from .....model.numerics.arithmetic import Arithmetic, Extreme
from .....model.numerics.formats import F64

_DEPTH = 24
"""Of the steps that may differ: those of a sum over a warp, with conversions and a few after it."""


def _commutes(term: Any) -> bool:
    operation = term.detail.compute if term.op == "apply" else None
    is_symmetric = isinstance(operation, Arithmetic | Extreme) and operation.operation in ("add", "mul", "max", "min")
    return is_symmetric and term.detail.compute.format is not F64


def are_commuted(a: Any, b: Any, known: dict[tuple[Any, Any], bool], depth: int = _DEPTH) -> bool:
    """Of two terms. `known` keeps the answers."""
    if a is b:
        return True
    if not (depth and a.args and (a.op, a.bits, a.detail, len(a.args)) == (b.op, b.bits, b.detail, len(b.args))):
        return False
    if (a, b) not in known:
        orders = (b.args, b.args[::-1]) if _commutes(a) else (b.args,)
        known[a, b] = any(all(are_commuted(*pair, known, depth - 1) for pair in zip(a.args, args)) for args in orders)
    return known[a, b]
