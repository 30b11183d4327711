"""Splits a sum into the two cases of a comparison that swaps its operands, as where two partial softmaxes are merged.

In `big.sum + small.sum * exp(small.top - big.top)` one comparison chooses all four. Only case by case is it plain that
this is symmetric. Invariant: the value does not change, and no quotient, root or logarithm is made.
"""

from __future__ import annotations

from collections.abc import Iterator

from .expressions import Expressions, Value

_DEPTH = 7
"""Reaches from a sum through the steps of `expf` to its operand."""
_MOST_FACTORS = 4


def _is_step(real: Expressions, node: int) -> bool:
    op, args, _ = real.nodes[node]
    return op == "exp2" or (op == "dot" and len(args) <= _MOST_FACTORS)


def _swaps(real: Expressions, node: int, depth: int, is_exponent: bool) -> Iterator[tuple[int, ...]]:
    """The operands of each comparison that chooses two terms of one exponent."""
    if depth and _is_step(real, node):
        op, args, _ = real.nodes[node]
        tests = [real.nodes[arg].args[:2] for arg in set(args) if real.nodes[arg].op == "choice"]
        if is_exponent and len(tests) == 2 and tests[0] == tests[1]:
            yield tests[0]
        for arg in args:
            yield from _swaps(real, arg, depth - 1, is_exponent or op == "exp2")


def _where(real: Expressions, node: int, test: tuple[int, ...], holds: bool, depth: int) -> Value:
    op, args, _ = real.nodes[node]
    if op == "choice" and args[:2] == test:
        return args[2 if holds else 3]
    if not (depth and _is_step(real, node)):
        return node
    parts = [_where(real, arg, test, holds, depth - 1) for arg in args]
    return real.function(op, *parts) if op == "exp2" else real.dot(zip(parts[::2], parts[1::2], strict=True))


def split_swaps(real: Expressions, total: Value) -> Value:
    if (
        not (real.has_swaps and isinstance(total, int))
        or (test := next(_swaps(real, total, _DEPTH, False), None)) is None
    ):
        return total
    return real.select(real.above(*test), *(_where(real, total, test, holds, _DEPTH) for holds in (True, False)))
