"""The special registers whose values the launch determines. SM numbers are not among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from ...architectures import WARP_SIZE
from ...arrays import Indices
from ..launch import BoundLaunch

SpecialValue = Callable[[BoundLaunch, Indices, Indices], Indices | int]
"""From the launch, the block's number and the thread's number within its block."""


def _coordinate(numbers: Indices, sizes: Sequence[int], axis: int) -> Indices:
    return numbers // prod(sizes[:axis]) % sizes[axis]


def _along(axis: int, letter: str) -> dict[str, SpecialValue]:
    return {
        f"%tid.{letter}": lambda launch, _, thread: _coordinate(thread, launch.block, axis),
        f"%ctaid.{letter}": lambda launch, block, _: _coordinate(launch.grid_number(block), launch.grid, axis),
        f"%ntid.{letter}": lambda launch, *_: launch.block[axis],
        f"%nctaid.{letter}": lambda launch, *_: launch.grid[axis],
        f"%clusterid.{letter}": lambda launch, block, _: _coordinate(
            block // launch.cluster_blocks, launch.clusters, axis
        ),
        f"%nclusterid.{letter}": lambda launch, *_: launch.clusters[axis],
        f"%cluster_ctaid.{letter}": lambda launch, block, _: _coordinate(block, launch.cluster_shape, axis),
        f"%cluster_nctaid.{letter}": lambda launch, *_: launch.cluster_shape[axis],
    }


def _of_lane(formula: Callable[[Indices], Indices]) -> SpecialValue:
    return lambda _launch, _block, thread: formula(thread % WARP_SIZE)


SPECIAL_REGISTERS: dict[str, SpecialValue] = {
    **_along(0, "x"),
    **_along(1, "y"),
    **_along(2, "z"),
    "%cluster_ctarank": lambda launch, block, _: block % launch.cluster_blocks,
    "%cluster_nctarank": lambda launch, *_: launch.cluster_blocks,
    "%is_explicit_cluster": lambda launch, *_: launch.cluster is not None,
    "%laneid": _of_lane(lambda lane: lane),
    "%lanemask_eq": _of_lane(lambda lane: 1 << lane),
    "%lanemask_lt": _of_lane(lambda lane: (1 << lane) - 1),
    "%lanemask_le": _of_lane(lambda lane: (2 << lane) - 1),
    "%lanemask_gt": _of_lane(lambda lane: -2 << lane),
    "%lanemask_ge": _of_lane(lambda lane: -1 << lane),
    "%dynamic_smem_size": lambda launch, *_: launch.shared_bytes,
    "%envreg1": lambda launch, *_: launch.grid_barrier >> 32,
    "%envreg2": lambda launch, *_: launch.grid_barrier & 0xFFFFFFFF,
}
FROM_RUNTIME = ("%envreg1", "%envreg2")
"""Cooperative groups read them. Only a whole program says what they hold."""
TIMERS = {"%clock": 0, "%clock_hi": 32, "%clock64": 0, "%globaltimer": 0, "%globaltimer_lo": 0, "%globaltimer_hi": 32}
"""The emulator gives them its count of steps, from this bit up."""
TICKS_IN_A_PROGRAM = 1000
"""For each step, so that a kernel that waits for some milliseconds gets there."""
