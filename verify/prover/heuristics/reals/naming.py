"""Which sums to keep whole, so that a kernel and its claim meet before either is multiplied out."""

from __future__ import annotations

from collections import Counter
from itertools import chain

from ...trusted.certificate.reals import Node, RealCertificate

_MANY_USES = 4
_LONG_SUM = 16
"""In factors."""


def divisors(nodes: tuple[Node, ...]) -> frozenset[int]:
    """A product with one of these then cancels its inverse at once, as in attention that divides after each tile."""
    return frozenset(node.args[0] for node in nodes if node.op == "inverse")


def scores_and_means(nodes: tuple[Node, ...]) -> frozenset[int]:
    """The largest polynomials in the inputs within exponents and maxima, and any that are used often."""
    polynomials: set[int] = set()
    fixed: set[int] = set()
    for number, (op, args, detail) in enumerate(nodes):
        if op != "unknown" and fixed.issuperset(args):
            fixed.add(number)
        is_input = op == "unknown" and detail.source[0] not in ("exponent", "maximum")
        if is_input or number in fixed or (op == "dot" and polynomials.issuperset(args)):
            polynomials.add(number)
    inside: set[int] = set()
    for number in reversed(range(len(nodes))):
        op, args, _ = nodes[number]
        if op in ("exp2", "max", "choice") or (op == "dot" and number in inside and number not in polynomials):
            inside.update(args[:2] if op == "choice" else args)
    uses = Counter(chain.from_iterable(node.args for node in nodes))
    wanted = inside | {number for number, count in uses.items() if count >= _MANY_USES}
    return frozenset(number for number in wanted & polynomials if nodes[number].op == "dot")


def common_products(certificate: RealCertificate) -> frozenset[int]:
    """The long sums of products of inputs, as the scores of attention are, that both sides have."""
    nodes, sides = certificate.nodes, [set(side) for side in zip(*certificate.equations)]
    inputs = {number for number, node in enumerate(nodes) if node.op == "unknown"}
    sums = {
        n for n, (op, args, _) in enumerate(nodes) if op == "dot" and len(args) >= _LONG_SUM and inputs >= set(args)
    }
    for number in reversed(range(len(nodes))):
        for reached in sides:
            if number in reached and number not in sums:
                reached.update(nodes[number].args)
    return frozenset(sums.intersection(*sides))
