"""Tiled tensor maps: their fields, their rules, and the pieces that a copy by one moves.

A real map's 128 bytes are opaque. The emulator's have a layout of its own, in which only the address lies where
NVIDIA's does, and a GPU gets a map that its driver has encoded from the same fields. The rules are those of the
driver's `cuTensorMapEncodeTiled`. Dimensions are in its order, so the first is the contiguous one.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from ..arrays import Indices
from .shared_tiles import PIECE_BYTES, SWIZZLES

MAP_BYTES, MAP_ALIGNMENT, MAX_RANK = 128, 64, 5
TILE_ALIGNMENT = 128
"""Of a box in shared memory."""
ELEMENT_BYTES = {
    "u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4, "f32.ftz": 4, "f64": 8, "bf16": 2,
    "tf32": 4, "tf32.ftz": 4,
}  # fmt: skip
"""In the order of their codes in `tensormap.replace`."""
DRIVER_ELEMENTS = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32.ftz", "tf32", "tf32.ftz")
"""In the order of `CUtensorMapDataType`."""
_MAX_BOX, _MAX_STEP, _MAX_STRIDE = 256, 8, 1 << 40


class Field(NamedTuple):
    position: int
    code: str
    """Of `struct`, for one entry."""
    entries: int = 1

    @property
    def bits(self) -> int:
        return 8 * struct.calcsize(self.code)


FIELDS = {
    "global_address": Field(0, "Q"),
    "global_stride": Field(8, "Q", MAX_RANK - 1),
    "global_dim": Field(40, "I", MAX_RANK),
    "box_dim": Field(60, "I", MAX_RANK),
    "element_stride": Field(80, "I", MAX_RANK),
    "rank": Field(100, "I"),
    "elemtype": Field(104, "I"),
    "interleave_layout": Field(108, "I"),
    "swizzle_mode": Field(112, "I"),
    "fill_mode": Field(116, "I"),
}
"""By their names in `tensormap.replace`, whose values they hold."""
MARK_POSITION, MARK = 120, int.from_bytes(b"wptensor", "little")
"""What tells a map from other bytes."""


class MapError(ValueError):
    """Its text completes "the tensor map". `field` is the one of `TensorMap` to change."""

    def __init__(self, text: str, field: str = "box") -> None:
        super().__init__(text)
        self.field = field


@dataclass(frozen=True)
class TensorMap:
    """All but the address. Raises `MapError`."""

    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, of each dimension but the first."""
    box: tuple[int, ...]
    steps: tuple[int, ...]
    """A copy takes only every so many elements of the box."""
    swizzle: int = 0
    fills_nan: bool = False

    def __post_init__(self) -> None:
        if not 1 <= len(self.shape) == len(self.box) == len(self.steps) == len(self.strides) + 1 <= MAX_RANK:
            raise MapError(f"needs 1 to {MAX_RANK} dimensions, and as many in its box")
        if not all(0 < size < 1 << 32 for size in self.shape):
            raise MapError("needs sizes from 1 to 2^32 - 1", "shape")
        if not all(0 <= stride < _MAX_STRIDE and stride % PIECE_BYTES == 0 for stride in self.strides):
            raise MapError(
                f"has strides of {list(self.strides)} bytes, and needs multiples of 16 below 2^40", "strides"
            )
        if not all(0 < size <= _MAX_BOX for size in self.box):
            raise MapError(f"needs a box of 1 to {_MAX_BOX} elements in each dimension")
        if not all(0 < step <= _MAX_STEP for step in self.steps):
            raise MapError(f"needs element strides from 1 to {_MAX_STEP}", "steps")
        if self.swizzle not in SWIZZLES:
            raise MapError("needs a swizzle of 0, 32, 64 or 128 bytes", "swizzle")
        if self.row_bytes % PIECE_BYTES:
            raise MapError(f"has a box whose rows have {self.row_bytes} bytes, which is no multiple of 16")
        if 0 < self.swizzle < self.row_bytes:
            raise MapError(f"has a box whose rows have {self.row_bytes} bytes, more than its swizzle of {self.swizzle}")
        if self.fills_nan and "f" not in self.element:
            raise MapError("fills with NaN, and its elements are integers", "fills_nan")

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.element]

    @property
    def row_bytes(self) -> int:
        return self.box[0] * self.element_bytes

    @cached_property
    def piece_corners(self) -> Indices:
        """[dimension, piece]: where in the box each piece starts, in the order of shared memory."""
        steps = PIECE_BYTES // self.element_bytes, *self.steps[1:]
        axes = [np.arange(0, size, step) for size, step in zip(self.box, steps)]
        return np.stack([grid.ravel() for grid in reversed(np.meshgrid(*reversed(axes), indexing="ij"))])

    @cached_property
    def piece_offsets(self) -> Indices:
        """Of each piece in shared memory, before the swizzle. A row that is shorter than the swizzle is padded."""
        row, within = np.divmod(PIECE_BYTES * np.arange(self.piece_corners.shape[1]), self.row_bytes)
        return row * max(self.row_bytes, self.swizzle) + within

    @property
    def box_bytes(self) -> int:
        """What a copy counts on its mbarrier, wherever the box lies."""
        return self.row_bytes * prod(-(-size // step) for size, step in zip(self.box[1:], self.steps[1:]))

    def locate(self, corners: Indices) -> tuple[Indices, Indices]:
        """For [copy, dimension], each [copy, piece]'s distance from the address, and how many of its bytes are inside.

        A corner must lie at the start of a piece, so a piece can leave the tensor only by its end.
        """
        strides = np.array([self.element_bytes, *self.strides])
        distances = (corners * strides).sum(axis=1, keepdims=True) + strides @ self.piece_corners
        if ((corners >= 0) & (corners + self.box <= self.shape)).all():
            return distances, np.full(distances.shape, PIECE_BYTES)
        places = corners[:, :, None] + self.piece_corners
        room = np.array(self.shape)[:, None] - places
        is_inside = np.asarray(((places >= 0) & (room > 0)).all(axis=1))
        return distances * is_inside, np.minimum(room[:, 0] * self.element_bytes, PIECE_BYTES) * is_inside

    def encoded(self, address: int = 0) -> bytes:
        values = {
            "global_address": [address],
            "global_stride": self.strides,
            "global_dim": self.shape,
            "box_dim": self.box,
            "element_stride": self.steps,
            "rank": [len(self.shape) - 1],
            "elemtype": [list(ELEMENT_BYTES).index(self.element)],
            "swizzle_mode": [SWIZZLES.index(self.swizzle)],
            "fill_mode": [self.fills_nan],
        }
        content = bytearray(MAP_BYTES)
        for name, entries in values.items():
            struct.pack_into(f"<{len(entries)}{FIELDS[name].code}", content, FIELDS[name].position, *entries)
        struct.pack_into("<Q", content, MARK_POSITION, MARK)
        return bytes(content)


def is_map(content: bytes) -> bool:
    return len(content) == MAP_BYTES and int.from_bytes(content[MARK_POSITION:], "little") == MARK


def maps_in(content: bytes | memoryview) -> tuple[int, ...]:
    """Where each starts, in memory that is aligned as a map is."""
    marks = np.frombuffer(content, "<u8", len(content) // 8)[MARK_POSITION // 8 :: MAP_ALIGNMENT // 8]
    return tuple((MAP_ALIGNMENT * np.flatnonzero(marks == MARK)).tolist())


@lru_cache(256)
def decoded(content: bytes) -> TensorMap:
    """Raises `MapError`."""
    if not is_map(content):
        raise MapError("was made neither by the host nor by tensormap.replace")
    fields = {name: struct.unpack_from(f"<{f.entries}{f.code}", content, f.position) for name, f in FIELDS.items()}
    (last,), (element,), (swizzle,), (fill,) = (fields[n] for n in ("rank", "elemtype", "swizzle_mode", "fill_mode"))
    if last >= MAX_RANK or element >= len(ELEMENT_BYTES) or swizzle >= len(SWIZZLES) or fill > 1:
        raise MapError("has a rank, an element type, a swizzle or a fill that Hopper lacks")
    shape, box, steps = (fields[name][: last + 1] for name in ("global_dim", "box_dim", "element_stride"))
    name = list(ELEMENT_BYTES)[element]
    return TensorMap(name, shape, fields["global_stride"][:last], box, steps, SWIZZLES[swizzle], bool(fill))
