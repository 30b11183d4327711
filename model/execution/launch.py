"""What a kernel is started with."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..architectures import WARP_SIZE
from ..arrays import Word

Dimensions = tuple[int, int, int]
POINTER_BYTES = 8
MAX_BUFFER_BYTES = 1 << 37
_BYTES_OF_A_THREAD = 1 << 13
LOCKSTEP = "the lanes of a warp run in lockstep and keep the PTX's order of accesses, which CUDA does not promise"
"""What `BoundLaunch.lockstep` assumes, in the words that every result uses."""


def _coordinates(number: Any, sizes: Sequence[int]) -> list[Any]:
    return [number // prod(sizes[:axis]) % size for axis, size in enumerate(sizes)]


def _number(coordinates: Sequence[Any], sizes: Sequence[int]) -> Any:
    return sum(coordinate * prod(sizes[:axis]) for axis, coordinate in enumerate(coordinates))


@dataclass(frozen=True)
class Allocation:
    """A global array, passed as a pointer. `content` holds one word per element. Launches share it by its name."""

    name: str
    content: Word
    is_output: bool = False
    is_scratch: bool = False
    """Only the size of its content counts. The emulator starts it unwritten."""
    secret: tuple[range, ...] = ()
    """The bytes on which no branch, no address and no division may depend."""
    is_blank: bool = False
    """Whether it starts with zeros only by default."""
    variable: str = ""
    """The `__device__` or `__constant__` variable that holds it, if it is not passed."""


@dataclass(frozen=True)
class Pointer:
    position: int
    """Of its first byte within the parameter."""
    buffer: Allocation
    offset: int
    """In bytes."""


@dataclass(frozen=True)
class ByValue:
    """Anything passed by value: a number, a pointer into a buffer, or a struct of both."""

    name: str
    content: bytes
    pointers: tuple[Pointer, ...] = ()
    tensor_maps: tuple[int, ...] = ()
    """Where each starts. It has the emulator's bytes, and the first of them are one of the pointers."""
    unknowns: tuple[tuple[int, Word], ...] = ()
    """In a run on symbols, the position and the word of each number that is an input. `content` has zeros there."""


@dataclass(frozen=True)
class BoundLaunch:
    """Threads are numbered block by block, each block padded to whole warps, so that a number mod 32 is the lane.

    Blocks are numbered cluster by cluster, and by their ranks within one. A user sees their `grid_number` instead.
    """

    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    arguments: tuple[Allocation | ByValue, ...]
    chosen_blocks: tuple[int, ...] | None = None
    """The grid numbers of the only blocks to emulate, in rising order. The rest of their clusters run too."""
    label: str = ""
    """What tells it from the other launches of a sequence."""
    number: int = 0
    lockstep: bool = field(default=False, kw_only=True)
    """Whether lanes that take their instructions together are assumed to need no barrier between them."""
    variables: tuple[Allocation, ...] = ()
    """The contents that the host gives to variables of the module, before the first launch."""
    grid_barrier: int = 0
    """In a cooperative launch, the address of the zeroed bytes at which its blocks meet."""
    cluster: Dimensions | None = field(default=None, kw_only=True)
    """In blocks. Without one, each block is a cluster of its own."""

    @cached_property
    def values(self) -> list[ByValue]:
        return [
            ByValue(a.name, bytes(POINTER_BYTES), (Pointer(0, a, 0),)) if isinstance(a, Allocation) else a
            for a in self.arguments
        ]

    def parameter_bytes(self, addresses: Mapping[str, int]) -> list[bytes]:
        """Given the address of each buffer."""
        contents = [bytearray(value.content) for value in self.values]
        for content, value in zip(contents, self.values):
            for pointer in value.pointers:
                address = addresses[pointer.buffer.name] + pointer.offset
                content[pointer.position : pointer.position + POINTER_BYTES] = address.to_bytes(POINTER_BYTES, "little")
        return list(map(bytes, contents))

    @property
    def emulated_blocks(self) -> int:
        return self.blocks if self.running_blocks is None else len(self.running_blocks)

    @cached_property
    def running_blocks(self) -> tuple[int, ...] | None:
        """The numbers of those that are emulated, in rising order. None if all are."""
        if self.chosen_blocks is None or self.cluster_blocks == 1:
            return self.chosen_blocks
        corners = (np.array(_coordinates(block, self.grid)) // self.cluster_shape for block in self.chosen_blocks)
        clusters = sorted({int(_number(corner.tolist(), self.clusters)) for corner in corners})
        return tuple(each * self.cluster_blocks + rank for each in clusters for rank in range(self.cluster_blocks))

    @property
    def cluster_shape(self) -> Dimensions:
        return self.cluster or (1, 1, 1)

    @cached_property
    def clusters(self) -> tuple[int, ...]:
        """How many there are along each axis."""
        return tuple(blocks // size for blocks, size in zip(self.grid, self.cluster_shape))

    @cached_property
    def cluster_blocks(self) -> int:
        return prod(self.cluster_shape)

    @property
    def cluster_stride(self) -> int:
        return self.cluster_blocks * self.block_stride

    def grid_number(self, block: Any) -> Any:
        """Of a block or an array of them, counted along x first as `blockIdx` is."""
        if self.cluster_blocks == 1:
            return block
        cluster, rank = divmod(block, self.cluster_blocks)
        axes = zip(_coordinates(cluster, self.clusters), self.cluster_shape, _coordinates(rank, self.cluster_shape))
        return _number([outer * size + inner for outer, size, inner in axes], self.grid)

    @cached_property
    def blocks(self) -> int:
        return prod(self.grid)

    @cached_property
    def block_stride(self) -> int:
        return -(-prod(self.block) // WARP_SIZE) * WARP_SIZE

    @cached_property
    def threads(self) -> int:
        """With the padding."""
        return self.blocks * self.block_stride

    @property
    def emulated_threads(self) -> int:
        return self.emulated_blocks * self.block_stride

    def uses_little_of(self, size: int) -> bool:
        """A guess, for memory of so many bytes. It only chooses how the records of its accesses are kept."""
        return size > _BYTES_OF_A_THREAD * self.emulated_threads

    def first_number(self, block: int) -> int:
        """How many emulated threads come before this block's. Races are found by such numbers, which fit 32 bits."""
        return (block if self.running_blocks is None else bisect_left(self.running_blocks, block)) * self.block_stride

    def numbered_thread(self, number: int) -> int:
        """The thread of the grid that comes after that many emulated ones."""
        rank, within = divmod(number, self.block_stride)
        return number if self.running_blocks is None else self.running_blocks[rank] * self.block_stride + within

    def locate(self, thread: Any) -> tuple[Any, Any, Any]:
        """The block, warp and lane of a thread, or of an array of them."""
        block, within = divmod(thread, self.block_stride)
        return self.grid_number(block), *divmod(within, WARP_SIZE)

    def describe_thread(self, thread: int) -> str:
        block, warp, lane = self.locate(thread)
        names = [self.label] if self.label else []
        if self.blocks > 1:
            names.append(f"block {block}")
        if self.block_stride > WARP_SIZE:
            names.append(f"warp {warp}")
        return " ".join([*names, f"lane {lane}"])


def buffers_of(launches: Iterable[BoundLaunch]) -> dict[str, Allocation]:
    pointers = (pointer for launch in launches for value in launch.values for pointer in value.pointers)
    return {pointer.buffer.name: pointer.buffer for pointer in pointers}


def variables_of(launches: Iterable[BoundLaunch]) -> dict[str, Allocation]:
    return {buffer.name: buffer for launch in launches for buffer in launch.variables}
