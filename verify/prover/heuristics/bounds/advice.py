"""Guesses what a kernel's constants stand for, and which roundings it makes up for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ...trusted.bounds.checking.graph import Advice, Node, below
from ...trusted.bounds.checking.intervals import exponent_of, power
from ...trusted.bounds.goals import Goal
from ...trusted.bounds.reading.operations import LOG2_E

_MOST_CONSTANTS = 64
"""More than these in a claim are data, which the kernel has as they are."""
_DIGITS = (8, 11, 24, 53)


def _is_rounding(value: Fraction, meant: Fraction) -> bool:
    units = (power(exponent_of(meant) + 1 - digits) for digits in _DIGITS)
    return abs(value - meant) <= meant * power(-22) or any(round(meant / unit) * unit == value for unit in units)


def _meant_constants(kernel: Sequence[Node], claim: Sequence[Node]) -> Iterator[tuple[Node, Fraction]]:
    stated = {abs(node.detail) for node in claim if node.op == "const" and node.detail} | {Fraction(1)}
    if len(stated) > _MOST_CONSTANTS:
        return
    candidates = sorted({q * factor for x in stated for q in (x, 1 / x) for factor in (1, LOG2_E)})
    for node in kernel:
        if node.op == "const" and (size := abs(node.detail)) and size != power(exponent_of(size)):
            meant = min(candidates, key=lambda candidate: abs(candidate - size))
            if meant != size and _is_rounding(size, meant):
                yield node, meant if node.detail > 0 else -meant


def _remainders(kernel: Sequence[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Each x - round(x) of an input, with the roundings in it that lose bits. Such a pair carries x in two floats."""
    for node in kernel:
        if node.op == "sum" and node.args[0].op == "input" and node.args[1].op == "neg":
            whole, part, lossy = node.args[0], node.args[1].args[0], []
            while part.op == "round":
                lossy += [part] if part.detail.digits < whole.detail.digits else []
                part = part.args[0]
            if part is whole:
                yield node, lossy


def _softmax_steps(nodes: Sequence[Node]) -> Iterator[Node]:
    """The operands of exponentials and of the reciprocals after them, and the quotients."""
    after_exp: set[Node] = set()
    for node in nodes:
        if node.op == "exp" or not after_exp.isdisjoint(node.args):
            after_exp.add(node)
            if node.op in ("exp", "reciprocal"):
                yield node.args[0]
            elif node.op == "product" and any(map(_is_reciprocal, node.args)) and all(map(_is_weight, node.args)):
                yield node


def _unrounded(node: Node) -> Node:
    while node.op in ("round", "flush", "stray", "within") or (node.op == "product" and node.args[1].op == "const"):
        node = node.args[0]
    return node


def _is_reciprocal(node: Node) -> bool:
    return _unrounded(node).op == "reciprocal"


def _is_weight(node: Node) -> bool:
    return _unrounded(node).op in ("exp", "reciprocal")


def advise(goals: Sequence[Goal]) -> Advice:
    kernel, claim = below([goal.actual for goal in goals]), below([goal.expected for goal in goals if goal.expected])
    remainders = dict(_remainders(kernel))
    named = frozenset(node for lossy in remainders.values() for node in lossy)
    return Advice(
        dict(_meant_constants(kernel, claim)),
        named,
        frozenset([*remainders, *_softmax_steps(kernel), *_softmax_steps(claim)]),
    )
