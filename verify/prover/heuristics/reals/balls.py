"""Real expressions on one input, each as a float64 with a bound on its error. A NaN says that nothing is known."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from math import inf, nan
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .....backends.files import Arrays
from ...trusted.certificate.reals import Ideal, Node
from ...trusted.checker.reals.ideals import LOG2E

_SLACK = 2.0**-50
"""Covers a rounding, and the error of a function of Python's `math`."""
_TINY = 1e-300
_LONG_SUM = 64
"""In factors. From there on numpy is the quicker."""
_MONOTONE: dict[str, Callable[[float], float]] = {
    "inverse": lambda x: 1 / x,
    "sqrt": math.sqrt,
    "exp2": math.exp2,
    "log2": math.log2,
    "erf": math.erf,
}


class Balls(NamedTuple):
    middles: list[float]
    radii: list[float]

    def gap(self, a: int, b: int) -> float:
        """If it is positive, the two nodes differ by at least that."""
        return abs(self.middles[a] - self.middles[b]) - self.radii[a] - self.radii[b]


def value_of(ideal: Ideal) -> float:
    return float(ideal.ratio * LOG2E**ideal.power) * math.sqrt(ideal.radicand)


def _between(a: float, b: float) -> tuple[float, float]:
    return a / 2 + b / 2, abs(a - b) / 2 + _SLACK * (abs(a) + abs(b))


def _function(op: str, middle: float, radius: float) -> tuple[float, float]:
    if op in ("sin", "cos"):
        return (getattr(math, op)(middle), radius + _SLACK) if math.isfinite(middle) else (nan, nan)
    if op == "inverse" and not abs(middle) > radius:
        return nan, nan
    try:
        middle, radius = _between(_MONOTONE[op](middle - radius), _MONOTONE[op](middle + radius))
    except (ValueError, OverflowError):
        return nan, nan
    return middle, radius + _TINY


def _unknown(source: tuple[Any, ...], inputs: Arrays, values: Mapping[str, list[float]]) -> tuple[float, float]:
    match source:
        case "element", name, index:
            value = values[name][index]
            return value, abs(value) * _SLACK if abs(value) > 2**53 else 0.0
        case "bit", name, index, position:
            return float(inputs[name].flat[index : index + 1].tobytes()[position // 8] >> position % 8 & 1), 0.0
        case "exponent" | "maximum", *_:
            # It cancels, so any value will do.
            return 0.0, 0.0
    return 0.5, 0.5


@np.errstate(all="ignore")
def _long_sum(args: tuple[int, ...], balls: Balls) -> tuple[float, float]:
    (x, y), (r, s) = (np.array(itemgetter(*args)(column)).reshape(-1, 2).T for column in balls)
    x_size, y_size = np.abs(x), np.abs(y)
    return float(x @ y), float(x_size @ s + (y_size + s) @ r + x_size @ y_size * _SLACK * len(args) / 4)


def evaluate(nodes: tuple[Node, ...], inputs: Arrays, ideals: Mapping[int, Ideal], either: bool = False) -> Balls:
    """With `either`, a constant's ball holds both its own value and its ideal."""
    values = {name: array.astype(np.float64).ravel().tolist() for name, array in inputs.items()}
    middles, radii = balls = Balls([], [])
    for number, (op, args, detail) in enumerate(nodes):
        if op == "dot" and len(args) > _LONG_SUM:
            middle, radius = _long_sum(args, balls)
        elif op == "dot":
            middle = radius = size = 0.0
            for a, b in zip(args[::2], args[1::2]):
                x, y, r, s = middles[a], middles[b], radii[a], radii[b]
                middle, size = middle + x * y, size + abs(x * y)
                radius += abs(x) * s + (abs(y) + s) * r
            radius += size * _SLACK * len(args) / 4
        elif op == "unknown":
            middle, radius = _unknown(detail.source, inputs, values)
        elif op in ("number", "constant", "log2e"):
            exact = LOG2E if op == "log2e" else detail if op == "number" else detail.value
            middle = float(exact) if abs(exact) < 1e308 else inf
            radius = 0.0 if middle == exact else abs(middle) * _SLACK
            if number in ideals:
                middle, radius = _between(ideal := value_of(ideals[number]), middle if either else ideal)
        elif op == "max":
            a, b = sorted(args, key=middles.__getitem__)
            middle, radius = middles[b] + 0 * middles[a], radii[b] if balls.gap(a, b) > 0 else radii[a] + radii[b]
        elif op == "choice":
            p, q, a, b = args
            if balls.gap(p, q) > 0 or radii[p] == radii[q] == 0:
                middle, radius = (middles[a], radii[a]) if middles[p] > middles[q] else (middles[b], radii[b])
            else:
                middle, radius = _between(middles[a], middles[b])
                radius += radii[a] + radii[b]
        else:
            middle, radius = _function(op, middles[args[0]], radii[args[0]])
        middles.append(middle)
        radii.append(radius)
    return balls
