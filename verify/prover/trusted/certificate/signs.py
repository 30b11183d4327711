"""The signs that a real expression may have, wherever it and its arguments are defined."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from .reals import Node, Rational

Signs = frozenset[int]
ANY: Signs = frozenset({-1, 0, 1})
POSITIVE: Signs = frozenset({1})
NON_NEGATIVE: Signs = frozenset({0, 1})
DOMAINS = {"inverse": ANY - {0}, "sqrt": NON_NEGATIVE, "log2": POSITIVE}
"""Of the functions that are not defined everywhere."""


def signs_between(low: Rational | float, high: Rational | float) -> Signs:
    return frozenset(range((low > 0) - (low < 0), (high > 0) - (high < 0) + 1))


@cache
def of_multiply_add(a: Signs, b: Signs, c: Signs) -> Signs:
    pairs = {(x * y, z) for x in a for y in b for z in c}
    return ANY if any(x * y < 0 for x, y in pairs) else frozenset(x or y for x, y in pairs)


def _is_negation(nodes: Sequence[Node], a: int, b: int) -> bool:
    op, args, _ = nodes[a]
    return op == "dot" and len(args) == 2 and args[1] == b and nodes[args[0]] == Node("number", (), -1)


def _of_node(nodes: Sequence[Node], node: Node, known: Sequence[Signs]) -> Signs:
    op, args, detail = node
    match op:
        case "dot":
            total = frozenset({0})
            for a, b in zip(args[::2], args[1::2], strict=True):
                factors = (frozenset(map(abs, known[a])), POSITIVE) if a == b else (known[a], known[b])
                if (total := of_multiply_add(*factors, total)) == ANY:
                    break
            return total
        case "number":
            return signs_between(detail, detail)
        case "constant":
            return signs_between(detail.value, detail.value)
        case "unknown":
            return detail.signs
        case "log2e" | "exp2":
            return POSITIVE
        case "inverse" | "sqrt":
            # If nothing is left, the node is nowhere defined.
            return known[args[0]] & DOMAINS[op] or ANY
        case "max":
            a, b = args
            larger = frozenset(max(x, y) for x in known[a] for y in known[b])
            return larger - {-1} if _is_negation(nodes, b, a) else larger
        case "choice":
            return known[args[2]] | known[args[3]]
    return ANY


def extend_signs(nodes: Sequence[Node], known: list[Signs]) -> list[Signs]:
    """`known` has those of the first nodes, and gets the rest."""
    for number in range(len(known), len(nodes)):
        known.append(_of_node(nodes, nodes[number], known))
    return known
