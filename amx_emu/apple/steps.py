"""What an instruction does, as copies and lane-wise functions over the bytes of one flat state.

Which bytes an instruction touches never depends on the data, so it is worked out once, for numbers and symbols alike.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...model.words import Indices, Word, Words

ROW = 64
"""The bytes of one register."""
X, Y, Z, REGISTER_BYTES = 0, 512, 1024, 5120
ZEROS, LOOKED_UP, MEMORY = REGISTER_BYTES, REGISTER_BYTES + ROW, REGISTER_BYTES + 2 * ROW
"""After the registers come a row that stays zero, a row for the result of an indexed load, and the buffers."""
BYTES = np.arange(ROW)

Mask = NDArray[np.bool_]
Function = Callable[..., Word]
"""Takes the word operations, then a word for each source."""


def window(file: int, offset: int) -> Indices:
    """64 bytes of X or Y, each of which is a ring."""
    return file + (offset + BYTES) % 512


def z_bytes(rows: Indices | int, columns: Indices | int, width: int) -> Indices:
    """The lanes of Z that start at these bytes of these rows."""
    return np.asarray(Z + ROW * rows + columns)[..., None] + np.arange(width)


def shuffled(lanes: Indices, shuffle: int) -> Indices:
    """Interleaves 2^shuffle equal parts."""
    return lanes.reshape(1 << shuffle, -1, lanes.shape[-1]).swapaxes(0, 1).reshape(lanes.shape)


def enabled(mode: int, value: int, width: int, all_below: int = 0) -> Mask:
    """For each byte, whether a mask lets it through. Patterns from 3 to `all_below` enable every lane."""
    if mode == 0:
        return BYTES // width % 2 == value % 2 if value in (1, 2) else np.full(ROW, value == 0 or value < all_below)
    count = value * width % ROW
    if mode == 1:
        return BYTES // width == count // width
    count = count or ROW * (mode < 4)
    return (count > BYTES if mode % 2 == 0 else ROW - count <= BYTES) & (mode < 6)


@dataclass(frozen=True, eq=False)
class Lanes:
    places: Indices
    """The place in the state of each byte. The last axis has the bytes of one lane, lowest first."""

    @property
    def width(self) -> int:
        return self.places.shape[-1]

    @cached_property
    def strides(self) -> tuple[int, ...] | None:
        """If the lanes are evenly spaced, so that they can be used where they lie."""
        places = self.places
        steps = [int(np.diff(places, axis=axis).flat[0]) if n > 1 else 1 for axis, n in enumerate(places.shape)]
        even = places.flat[0] + np.tensordot(steps, np.indices(places.shape), 1)
        return tuple(steps[:-1]) if steps[-1] == 1 and (even == places).all() else None


@dataclass(frozen=True, eq=False)
class Copy:
    target: Indices
    source: Indices

    @cached_property
    def indexers(self) -> tuple[Indices | slice, Indices | slice]:
        def indexer(places: Indices) -> Indices | slice:
            return slice(places[0], places[-1] + 1) if len(places) and (np.diff(places) == 1).all() else places

        return indexer(self.target), indexer(self.source)


@dataclass(frozen=True)
class Operation:
    function: Function
    is_integer: bool = True
    """Whether it uses nothing but the word operations, and so also runs on symbols."""
    accumulates: tuple[bool, bool] | None = None
    """Set if it is z + x y, to whether x and y are signed."""


@dataclass(frozen=True, eq=False)
class Compute:
    target: Lanes
    operation: Operation
    sources: tuple[Lanes, ...]


Step = Copy | Compute


def zeroed(places: Indices) -> Copy:
    return Copy(places.ravel(), np.full(places.size, ZEROS))


def lanewise(operation: Operation | None, x: Indices, y: Indices, z: Indices) -> list[Step]:
    """Without an operation, it writes zeros."""
    if operation is None or not z.size:
        return [zeroed(z)]
    target = Lanes(z)
    return [Compute(target, operation, (Lanes(x), Lanes(y), target))]


def unary(function: Callable[[Words, Word], Word], source: Indices, target: Indices, is_integer: bool) -> list[Step]:
    return [Compute(Lanes(target), Operation(function, is_integer), (Lanes(source),))] if target.size else []
