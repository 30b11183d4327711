"""What a kernel is started with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

from ..architectures import WARP_SIZE
from ..words import Word

Dimensions = tuple[int, int, int]


@dataclass(frozen=True)
class Buffer:
    """A global array, passed as a pointer. `content` holds one word per element."""

    name: str
    content: Word
    is_output: bool = False


@dataclass(frozen=True)
class Scalar:
    name: str
    content: bytes


@dataclass(frozen=True)
class Launch:
    """Threads are numbered block by block, each block padded to whole warps, so that a number mod 32 is the lane."""

    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    arguments: tuple[Buffer | Scalar, ...]

    @cached_property
    def blocks(self) -> int:
        return prod(self.grid)

    @cached_property
    def block_stride(self) -> int:
        return -(-prod(self.block) // WARP_SIZE) * WARP_SIZE

    def describe_thread(self, thread: int) -> str:
        block, within = divmod(thread, self.block_stride)
        warp, lane = divmod(within, WARP_SIZE)
        names = [f"block {block}"] * (self.blocks > 1) + [f"warp {warp}"] * (self.block_stride > WARP_SIZE)
        return " ".join([*names, f"lane {lane}"])
