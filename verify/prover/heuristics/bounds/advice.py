"""Guesses what a kernel's constants stand for, which roundings it makes up for, and where intervals are too wide."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any

from ...trusted.bounds.checking.graph import Advice, Node, below
from ...trusted.bounds.checking.intervals import exponent_of, power
from ...trusted.bounds.goals import Goal
from ...trusted.bounds.reading.operations import LOG2_E

_MOST_CONSTANTS = 64
"""More than these in a claim are data, which the kernel has as they are."""
_MOST_STEPS = 100
_DIGITS = (8, 11, 24, 53)
_FACTORS = (1, LOG2_E, 1 / LOG2_E)
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("round", "flush", "stray", "within"), operator.pos),
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log")},
    "sum": lambda *parts: sum(parts),
    "neg": operator.neg,
    "product": operator.mul,
    "reciprocal": lambda x: 1 / x,
}


def _is_rounding(value: Fraction, meant: Fraction) -> bool:
    units = (power(exponent_of(meant) + 1 - digits) for digits in _DIGITS)
    return abs(value - meant) <= meant * power(-22) or any(round(meant / unit) * unit == value for unit in units)


def _fixed_values(nodes: Sequence[Node]) -> dict[Node, Fraction]:
    """The ideals of those that depend on no input. A root or a power is only near."""
    values: dict[Node, Fraction] = {}
    for node in nodes:
        if node.op == "const":
            values[node] = node.detail
        elif node.op in _OF_NUMBERS and all(arg in values for arg in node.args):
            with suppress(ArithmeticError, ValueError):
                values[node] = Fraction(_OF_NUMBERS[node.op](*(values[arg] for arg in node.args)))
    return values


def _meant_constants(kernel: Sequence[Node], claim: Sequence[Node]) -> dict[Node, Fraction]:
    meant, of_kernel = _fixed_values(claim), _fixed_values(kernel)
    stated = {abs(value) for value in meant.values() if value} | {Fraction(1)}
    is_data = len(stated) > _MOST_CONSTANTS
    scaled = {q * factor for x in ([] if is_data else stated) for q in (x, 1 / x) for factor in _FACTORS}
    candidates = sorted(scaled)

    @cache
    def nearest(size: Fraction) -> Fraction:
        if is_data or not size or size == power(exponent_of(size)):
            return size
        found = min(candidates, key=lambda candidate: abs(candidate - size))
        return found if _is_rounding(size, found) else size

    meant |= {node: nearest(abs(value)) * (1 if value > 0 else -1) for node, value in of_kernel.items()}
    return {node: value for node, value in meant.items() if node.op != "const" or value != node.detail}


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


def _after(op: str, nodes: Sequence[Node]) -> set[Node]:
    """The nodes of that kind, and all that depend on one."""
    found: set[Node] = set()
    for node in nodes:
        if node.op == op or not found.isdisjoint(node.args):
            found.add(node)
    return found


def _softmax_steps(after_exp: set[Node]) -> Iterator[Node]:
    """The operands of exponentials and of the reciprocals and logarithms after them, and the quotients."""
    for node in after_exp:
        if node.op in ("exp", "reciprocal", "log"):
            yield node.args[0]
        elif node.op == "product" and any(map(_is_reciprocal, node.args)) and all(map(_is_weight, node.args)):
            yield node


def _is_norm(node: Node) -> bool:
    """Whether it is a quotient by a root."""
    inverses = (_unrounded(arg) for arg in node.args if node.op == "product" and _is_reciprocal(arg))
    return any(_unrounded(inverse.args[0]).op == "sqrt" for inverse in inverses)


def _activations(nodes: Sequence[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Each product such as x erf(x), with its x and the steps between. Where x is large, the other factor is flat."""
    bases: dict[Node, Node] = {}
    steps: dict[Node, list[Node]] = {}
    for node in nodes:
        found = {bases[arg] for arg in node.args if arg in bases}
        if len(found) == 1 and node.op not in ("vector", "dot"):
            own = steps[bases.setdefault(node, found.pop())]
            is_product = node.op == "product" and all(arg in bases for arg in node.args)
            if is_product and len(own) < _MOST_STEPS and any(step.op in ("tanh", "erf", "exp") for step in own):
                yield node, list(own)
            own.append(node)
        elif found or node.op == "input":
            bases[node], steps[node] = node, [node]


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
    remainders, constants = dict(_remainders(kernel)), _meant_constants(kernel, claim)
    nodes = [node for node in dict.fromkeys(kernel + claim) if node not in constants]
    after_exp = _after("exp", nodes)
    # A mean under the weights of a softmax is a quotient by a sum of exponentials, and has a sum of products too.
    has_sums = any(node.op == "max" or (node.op == "dot" and node in after_exp) for node in nodes)
    is_averaged = has_sums and any(node.op == "reciprocal" for node in after_exp)
    results = [node for goal in goals for node in (goal.actual, goal.expected) if node]
    return Advice(
        constants,
        named=frozenset(node for lossy in remainders.values() for node in lossy),
        narrowed=frozenset([*remainders, *_softmax_steps(after_exp)]),
        normalised=frozenset(filter(_is_norm, nodes)),
        weighted=frozenset(after_exp if is_averaged else ()),
        averages=frozenset(results if is_averaged else ()),
        splits=dict(_activations(nodes)) if any(node.op in ("tanh", "erf", "exp") for node in nodes) else {},
    )
