"""Inputs on which floats go wrong: large sums, errors that repeat, sums that cancel, subnormals, and NaN."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .....backends.cases.arrays.arguments import random_input, rounded
from .....backends.cases.declarations import Input
from .....backends.cases.fields import is_float

Array = NDArray[Any]
_UNCONSTRAINED = (-4.0, 4.0)


class Signs(Enum):
    PLUS = auto()
    MINUS = auto()
    RANDOM = auto()
    HALVES = auto()
    """Positive in the first half of an axis, so that a sum grows and then cancels."""


class Sizes(Enum):
    TOP = auto()
    NEAR_TOP = auto()
    REPEATED = auto()
    """Near the top and equal along an axis, so that each step of a sum rounds the same way."""
    FADING = auto()
    """At the top in the first half of an axis and then small, so that a large sum cuts even short products."""
    SPREAD = auto()
    """Over many binades, down to subnormals."""
    TINY = auto()
    CLOSE = auto()
    """Nearly equal, so that little is left once their mean is taken off."""


def ends(argument: Input) -> tuple[float, float]:
    return argument.real or (_UNCONSTRAINED if argument.is_real else argument.limits)


def admitted(argument: Input, values: Array) -> Array:
    """The nearest values that the input may take."""
    values = np.clip(values, *ends(argument))
    if argument.values:
        allowed = np.array(argument.values, np.float64)
        values = allowed[np.searchsorted(allowed, values).clip(max=len(allowed) - 1)]
    if argument.is_real:
        return rounded(values, argument.dtype)
    return np.rint(values).astype(argument.dtype)


def patterned(
    argument: Input, generator: np.random.Generator, signs: Signs, sizes: Sizes, axis: int | None = None
) -> Array:
    shape, (low, high) = argument.shape, ends(argument)
    axis = int(generator.integers(len(shape))) if axis is None else axis % len(shape)
    along = [length if each == axis else 1 for each, length in enumerate(shape)]
    across = [a // b for a, b in zip(shape, along)]
    is_early = (2 * np.arange(shape[axis]) < shape[axis]).reshape(along)
    is_positive = {
        Signs.PLUS: True,
        Signs.MINUS: False,
        Signs.RANDOM: generator.random(shape) < 0.5,
        Signs.HALVES: is_early,
    }[signs]
    share = {
        Sizes.TOP: np.ones(shape),
        Sizes.NEAR_TOP: 1 - generator.random(shape) / 8,
        Sizes.REPEATED: 1 - generator.random(across) / 4,
        Sizes.FADING: np.where(is_early, 1 - generator.random(shape) / 64, np.exp2(-1 - 13 * generator.random(across))),
        Sizes.SPREAD: np.exp2(-16 * generator.random(shape)),
        Sizes.TINY: np.exp2(-generator.choice([10, 20, 64, 130]) - 4 * generator.random(shape)),
        Sizes.CLOSE: 1 - np.exp2(-generator.uniform(6, 12, across)) * generator.random(shape),
    }[sizes]
    centre = min(max(0.0, low), high)
    return admitted(argument, np.broadcast_to(centre + (np.where(is_positive, high, low) - centre) * share, shape))


def varied(argument: Input, array: Array, generator: np.random.Generator, rate: float) -> Array:
    """With about this share of its elements changed, mostly in their last bits."""
    values, shape = array.astype(np.float64), array.shape
    kind, step = generator.random(shape), np.exp2(-generator.integers(3, 9, shape)) * generator.uniform(-1, 1, shape)
    fresh = patterned(argument, generator, Signs.RANDOM, Sizes.SPREAD).astype(np.float64)
    changed = np.select([kind < 0.1, kind < 0.2, kind < 0.3], [-values, fresh, 2 * values], values * (1 + step))
    return admitted(argument, np.where(generator.random(shape) < rate, changed, values))


def not_finite(argument: Input, generator: np.random.Generator) -> Iterator[Array]:
    """For a float that may hold any bits. Padding is mostly at an end, so a NaN there comes first."""
    if argument.is_real and not argument.real and is_float(argument.dtype):
        for places in (slice(-1, None), slice(1), slice(argument.size // 2, argument.size // 2 + 1), slice(None)):
            array = random_input(argument, generator)
            array.reshape(-1)[places] = np.nan
            yield array
