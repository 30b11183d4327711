"""A block's shared memory as one `tile`, which a kernel fills from a buffer and writes to another."""

from __future__ import annotations

import numpy as np

from .....model.arrays import Word
from .....model.layouts.shared_tiles import CORE_ROWS, PIECE_BYTES, SWIZZLES
from ..trial import generator_for

ALIGNMENT = CORE_ROWS * max(SWIZZLES)
"""Every swizzle repeats after so many bytes."""
DECLARATION = (f".extern .shared .align {ALIGNMENT} .b8 tile[];", "")
REGISTERS = (
    ".reg .b32 %tile, %offset, %slot, %piece<4>",
    ".reg .b64 %place",
    ".reg .pred %more",
    "mov.u32 %tile, tile",
)


def filler(seed: int, size: int) -> Word:
    """The same random bytes for every trial, which keeps an archive of recordings small."""
    return np.frombuffer(generator_for(seed, "moves").bytes(size), np.uint8).copy()


def move_tile(buffer: str, size: int, threads: int, inwards: bool) -> list[str]:
    """From or to row %row of the buffer. `size` is a multiple of a piece."""
    piece, label = "{%piece0, %piece1, %piece2, %piece3}", f"move_{buffer}"
    source, target = ("global", "shared") if inwards else ("shared", "global")
    addresses = {"global": "%place", "shared": "%slot"}
    return [
        "mov.u32 %offset, %tid.x",
        f"mul.lo.u32 %offset, %offset, {PIECE_BYTES}",
        f"{label}:",
        f"mad.lo.u32 %slot, %row, {size}, %offset",
        f"mad.wide.u32 %place, %slot, 1, %{buffer}_pointer",
        "add.u32 %slot, %tile, %offset",
        f"setp.lt.u32 %more, %offset, {size}",
        f"@%more ld.{source}.v4.b32 {piece}, [{addresses[source]}]",
        f"@%more st.{target}.v4.b32 [{addresses[target]}], {piece}",
        f"add.u32 %offset, %offset, {PIECE_BYTES * threads}",
        f"setp.lt.u32 %more, %offset, {size}",
        f"@%more bra {label}",
    ]
