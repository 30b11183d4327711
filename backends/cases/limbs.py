"""Integers that are wider than a word. Each fills the last axis of its buffer, least limb first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import CaseError

MAX_BITS = 4096
"""A product of two such integers still has fewer digits than Python will print."""


@dataclass(frozen=True)
class Limbs:
    bits: int
    count: int
    dtype: np.dtype[Any]

    def __post_init__(self) -> None:
        if self.dtype.kind not in "iu":
            raise CaseError(f"limbs needs an integer dtype, not {self.dtype.name}", "limbs")
        if self.bits > (room := int(np.iinfo(self.dtype).max).bit_length()):
            raise CaseError(f"limbs of {self.bits} bits do not fit {self.dtype.name}, which holds {room}", "limbs")
        if (width := self.bits * self.count) > MAX_BITS:
            raise CaseError(f"limbs make an integer of {width:,} bits here, and the limit is {MAX_BITS:,}", "limbs")

    def __str__(self) -> str:
        return f"{self.count} limb{'s' if self.count > 1 else ''} of {self.bits} bits"

    @property
    def limits(self) -> tuple[int, int]:
        return 0, (1 << (self.bits * self.count)) - 1

    @property
    def fill_their_words(self) -> bool:
        """If so, any words are canonical limbs."""
        return self.bits == 8 * self.dtype.itemsize

    def check_within(self, key: str, numbers: tuple[int, ...]) -> None:
        low, high = self.limits
        for number in numbers:
            if not low <= number <= high:
                raise CaseError(f"{key} has {number}, which is not among the integers of {self}", key)

    def are_canonical(self, array: NDArray[Any]) -> bool:
        """Whether each limb is in [0, 2^bits), so that no other limbs make the same integers."""
        return int(array.min()) >= 0 and int(array.max()) < 1 << self.bits

    def joined(self, array: NDArray[Any]) -> NDArray[Any]:
        """The sum of limb i times 2^(bits i), as Python's integers or as symbols. What is broadcast stays so."""
        rows = array[tuple(slice(None) if stride else slice(1) for stride in array.strides[:-1])]
        weights = np.array([1 << (self.bits * i) for i in range(self.count)], object)
        return np.broadcast_to(np.asarray((rows.astype(object) * weights).sum(axis=-1), object), array.shape[:-1])

    def split(self, integers: Any) -> NDArray[Any]:
        """The canonical limbs of integers within the limits."""
        shifts = np.array([self.bits * i for i in range(self.count)], object)
        return ((np.asarray(integers, object)[..., None] >> shifts) & ((1 << self.bits) - 1)).astype(self.dtype)


def uniform_integers(generator: np.random.Generator, low: int, high: int, count: int) -> NDArray[Any]:
    """Of any size. With 64 spare bits, the remainder is uniform to within 2^-64."""
    size = (high - low).bit_length() // 8 + 9
    data = generator.bytes(size * count)
    drawn = (int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
    return np.fromiter((low + each % (high - low + 1) for each in drawn), object, count)
