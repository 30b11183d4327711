"""Which lanes of a warp would take each instruction together, on a GPU that runs warps in lockstep.

This is the usual stack of reconvergence (Fung et al., "Dynamic Warp Formation and Scheduling for Efficient GPU Control
Flow"). The lanes of a warp start as one *group*. A branch on which they disagree parts it, and the parts
become one again at the branch's *join*, its immediate post-dominator. Nothing says which part runs first. What a group
did before an instruction precedes what any of its lanes does in that instruction.

Invariant: the lanes of a group are always in the same one of the scheduler's sets, and all have that group in `_group`.
The scheduler also runs lanes together that merely share a position, and that never counts. A lane passes a join only
with all the lanes that parted at its branch, unless `let_go` has dropped that join and its order with it.

If the launch assumes lockstep, this order is part of the chunk's. Otherwise it is kept apart, and serves only to tell
which races it would have prevented.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..arrays import Indices
from ..ptx.syntax import Location
from .chunk import Chunk
from .code.program import Flow, Step
from .races.ordering import Ordering

_NO_JOIN = -1


class UnfollowedLockstep(Exception):
    """Two lanes of a warp race, so the launch must start again in lockstep to tell whether that would order them."""


class Lockstep:
    def __init__(self, chunk: Chunk, ordering: Ordering) -> None:
        self.chunk = chunk
        if not chunk.launch.lockstep:
            ordering.by_lockstep = Ordering(chunk.launch, ordering.first_number, chunk.count)
        self._ordering = ordering.by_lockstep or ordering
        self._joins_of = chunk.dataflow.joins
        self.joins = {join for step, join in zip(chunk.program.steps, self._joins_of) if _may_part(step)}
        """The positions at which lanes may have to wait."""
        self._launched = np.repeat(chunk.lane_masks(chunk.live), WARP_SIZE)
        self._group = self._launched.copy()
        self._is_new = np.ones(chunk.count, bool)
        """The threads whose group has changed since it was last ordered."""
        self._depth = np.zeros(chunk.count, np.int64)
        self._join = np.zeros((WARP_SIZE, chunk.count), np.int32)
        self._members = np.zeros((WARP_SIZE, chunk.count), np.uint32)
        """With `_join`, each thread's stack from row 1 up. Every entry has fewer lanes than the one below."""
        self._join[0] = _NO_JOIN
        self._held = np.zeros(chunk.count, bool)
        self._leaving = np.zeros(chunk.count, bool)
        """The threads that have branched to an exit."""
        self._narrow_steps: set[int] = set()
        """The positions that a group took without other lanes that still had work to do."""

    def _next_join(self, threads: Indices) -> NDArray[np.int32]:
        return self._join[self._depth[threads], threads]

    def _ends(self, position: int) -> bool:
        steps = self.chunk.program.steps
        return position == len(steps) or (steps[position].flow is Flow.EXIT and steps[position].guard is None)

    def _working(self, threads: Indices) -> Indices:
        """For each thread, the lanes of its warp for which a `__syncwarp()` would wait."""
        return self.chunk.lane_masks(self.chunk.live & ~self._leaving)[threads // WARP_SIZE]

    def _order(self, threads: Indices) -> None:
        groups = self._group[threads]
        masks = np.where(groups == self._launched[threads], np.uint32(0xFFFFFFFF), groups)
        self._ordering.keep_step(threads, masks, self.chunk.time, is_repeat=not self._is_new[threads].any())
        self._is_new[threads] = False

    def are_whole_warps(self, threads: Indices) -> bool:
        """Whether the launch assumes lockstep, and each of these is in one group with all lanes of its warp."""
        return self.chunk.launch.lockstep and bool((self._group[threads] == self._launched[threads]).all())

    def take(self, step: Step, threads: Indices) -> None:
        """Comes before each step. Arithmetic and branches that part nobody need no order."""
        if step.accesses_memory or (step.flow is Flow.NEXT and not step.writes):
            self._order(threads)
            if not self.chunk.launch.lockstep and (self._working(threads) & ~self._group[threads]).any():
                self._narrow_steps.add(self.chunk.position)

    def part(self, threads: Indices, taking: NDArray[np.bool_]) -> None:
        """Only some of these whole groups take the present step, which is a branch, an exit or one that waits."""
        chunk, groups = self.chunk, self._group[threads]
        takers = chunk.lane_masks(threads[taking])[threads // WARP_SIZE]
        parts = groups & np.where(taking, takers, ~takers)
        if not (are_parted := parts != groups).any():
            return
        threads, taking, step = threads[are_parted], taking[are_parted], chunk.step
        self._order(threads)
        if not self._ends(join := self._joins_of[chunk.position]):
            # An entry that has this join already waits there for all these lanes.
            new = threads[self._next_join(threads) != join]
            self._depth[new] += 1
            self._join[self._depth[new], new], self._members[self._depth[new], new] = join, self._group[new]
        self._group[threads], self._is_new[threads] = parts[are_parted], True
        takers_leave = step.flow is Flow.EXIT or (step.flow is Flow.BRANCH and self._ends(step.target))
        self._leaving[threads] = np.where(taking, takers_leave, self._ends(chunk.position + 1))

    def arrive(self, position: int, threads: Indices) -> Indices:
        """Holds back those whose join this is. Gives the others, and all the lanes that are now complete there."""
        if not (waits := self._next_join(threads) == position).any():
            return threads
        self._held[threads[waits]] = True
        there = np.flatnonzero(self._held)
        there = there[self._next_join(there) == position]
        members = self._members[self._depth[there], there]
        is_complete = (members & ~self.chunk.lane_masks(there)[there // WARP_SIZE]) == 0
        going = there[is_complete]
        self._group[going], self._is_new[going], self._held[going] = members[is_complete], True, False
        self._depth[going] -= 1
        return np.sort(np.concatenate([threads[~waits], going]))

    def let_go(self) -> dict[int, Indices]:
        """For when nothing else can move. Gives the held lanes by position, and drops every join of their warps."""
        held = np.flatnonzero(self._held)
        positions = self._next_join(held)
        self._depth[np.repeat(self.chunk.lane_masks(held) != 0, WARP_SIZE)] = 0
        self._held[held] = False
        return {position: held[positions == position] for position in np.unique(positions).tolist()}

    def repair(self, thread: int, other_position: int, other_time: int) -> str:
        """For an access of the present step that only lockstep puts after another lane's."""
        chunk = self.chunk
        place = _between(chunk.program.steps[other_position].instruction.location, chunk.instruction.location)
        met = self._ordering.lanes_met(thread, other_time)
        if int(self._working(np.array([thread]))[0]) & ~met:
            return f"put a __syncwarp(mask) {place}, with the mask of the lanes that get there, here {met:#010x}"
        if self._narrow_steps.isdisjoint((other_position, chunk.position)):
            return f"put a __syncwarp() {place}"
        return f"put a __syncwarp() {place}, outside any branch that only some lanes take"


def _between(earlier: Location, later: Location) -> str:
    """Names the lines in the innermost function that has both, since the barrier goes there."""
    ours, theirs = (
        [line for line in location.source if not line.is_library] or [location.own_line]
        for location in (earlier, later)
    )
    for one, other in zip(ours, theirs):
        if one != other:
            return f"between {one} and {other}"
    line = min(ours, theirs, key=len)[-1]
    if earlier.ptx == later.ptx:
        return f"between the rounds of the loop around {line}"
    return f"between the two accesses at {line}"


def _may_part(step: Step) -> bool:
    return step.flow is not Flow.NEXT and (step.guard is not None or step.flow not in (Flow.BRANCH, Flow.EXIT))
