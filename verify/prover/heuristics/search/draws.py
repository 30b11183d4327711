"""Random integers in a range, spread in the ways that make kernels fail."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np

from .....backends.cases.limbs import uniform_integers
from ..evaluation import Column


class Style(Enum):
    UNIFORM = auto()
    CORNERS = auto()
    EDGES = auto()
    """Next to zero, to a power of two or to an end of the range."""


def draw(generator: np.random.Generator, low: int, high: int, count: int, style: Style) -> Column:
    dtype = object if high >= 1 << 64 else np.uint64 if high >= 1 << 63 else np.int64
    if style is Style.UNIFORM:
        if dtype is object:
            return uniform_integers(generator, low, high, count)
        return generator.integers(low, high, count, dtype, endpoint=True)
    choices = [low, high]
    if style is Style.EDGES:
        powers = [sign << i for i in range(max(-low, high).bit_length()) for sign in (1, -1)]
        centres = [low, high, 0] * (1 + len(powers) // 3) + powers
        choices = [x for centre in centres for x in range(centre - 1, centre + 2) if low <= x <= high]
    return generator.choice(np.array(choices, dtype), count)
