"""Guesses the number of which a constant is the rounding: 1/24, log2(e) / sqrt(32), or a literal of the claim."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from ...trusted.certificate.reals import Constant, Ideal, Node
from ...trusted.checker.reals.ideals import LOG2E, rounds_to

_LARGEST_SIMPLE = 1 << 12
"""Numerator times denominator."""
_LARGEST_COUNT = 1 << 20
_MOST_CONSTANTS = 64
"""With more they are a table, and not the constants of a formula."""


def _simple_near(x: Fraction) -> Iterator[Fraction]:
    for near in (x.limit_denominator(64), x.limit_denominator(_LARGEST_SIMPLE)):
        if 0 < abs(near.numerator) * near.denominator <= _LARGEST_SIMPLE:
            yield near
    if 0 < abs(count := round(1 / x)) <= _LARGEST_COUNT:
        yield Fraction(1, count)


def _candidates(constant: Constant, literals: list[Fraction]) -> Iterator[Ideal]:
    sign = 1 if constant.value > 0 else -1
    for power in (0, 1, -1):
        factor = constant.value / LOG2E**power
        yield from (Ideal(abs(literal) * sign, 1, power) for literal in literals)
        yield from (Ideal(ratio, 1, power) for ratio in _simple_near(factor))
        for square in _simple_near(factor**2):
            yield Ideal(Fraction(sign, square.denominator), square.numerator * square.denominator, power)


def ideals(nodes: tuple[Node, ...]) -> dict[int, Ideal]:
    constants = {number: node.detail for number, node in enumerate(nodes) if node.op == "constant"}
    if len(constants) > _MOST_CONSTANTS:
        constants = {number: each for number, each in constants.items() if rounds_to(Ideal(Fraction(1), 1, 1), each)}
    literals = [node.detail for node in nodes if node.op == "number" and node.detail.denominator > 1][:_MOST_CONSTANTS]
    found = {}
    for number, constant in constants.items():
        ideal = next((each for each in _candidates(constant, literals) if rounds_to(each, constant)), None)
        if ideal is not None and ideal != Ideal(constant.value):
            found[number] = ideal
    return found
