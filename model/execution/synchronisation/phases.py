"""What the phases of one mbarrier order, and whether every schedule has the same ones.

Every schedule has the same phases, made of the same operations and seen by the same waits, if these hold. Where one
does not, the result depends on the schedule.

- Whatever counts for a phase follows a *witness* of the last one: a wait that saw it end. So nothing can count for an
  earlier phase. Nor can it count for a later one, since its own cannot end without it: the counts are exact, and each
  *forerunner* precedes some arrival. Those are what must not come last: expectations, and `.noComplete` arrivals.
- A wait that succeeds follows a witness of the phase before the one that it names, so it cannot succeed sooner.
- It precedes something that the next phase needs, so it cannot come too late.

Invariant: `_completed` has the clocks of all earlier phases. A thread gains those only by a wait that finds its phase
over; an arrival gains it nothing. Three links order execution and reads, but no write, and so give weak clocks: the
start of a copy, a relaxed wait, and an arrival from another block unless it and the wait have the cluster's scope.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices
from ..chunk import Chunk
from ..code.program import Scope
from ..races.agents import completion
from ..races.ordering import Ordering, OrderingSnapshot
from ..races.vector_clocks import VectorClock, clock_keys, joined

_LANES_LEAVE_TOGETHER = "lanes of a warp that wait for a phase of an mbarrier together all see it end, if one does"
_REMOTE_ARRIVALS = "an arrival at another block's mbarrier follows its thread's reads at any scope, as CUTLASS assumes"
_COPIES_FOLLOW_READS = "a copy signals its mbarrier only after the reads that precede its start, as CUTLASS assumes"
_RELAXED_WAITS = "a relaxed wait follows the reads before its phase's arrivals, and a barrier can be its fence"
_Times = Indices
"""For each thread of the mbarrier's cluster, a time or 0."""


class _Phase:
    def __init__(self, threads: int) -> None:
        self.released: dict[Scope, list[VectorClock | None]] = defaultdict(list)
        """What a wait of each scope is to gain."""
        self.arrivals: list[VectorClock] = []
        """What precedes each arrival that may be the last."""
        self.copies: dict[bytes, tuple[OrderingSnapshot, Indices]] = {}
        """The start of the copies that it waits for, by their threads. Of the same threads, the last follows all."""
        self.forerunners: _Times | None = None
        self.has_waits = False
        self.first_waits, self.last_waits = np.zeros((2, threads), np.int64)
        """Of the witnesses of the phase before."""


class Phases:
    """`agent` makes the accesses of whatever signals this mbarrier, which lies in that block of the chunk."""

    def __init__(self, chunk: Chunk, ordering: Ordering, agent: int, block: int) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.agent = agent
        self.number = 0
        """Of the present phase."""
        self._first = block // chunk.launch.cluster_blocks * chunk.launch.cluster_stride
        """The first thread of its cluster."""
        self._phase = _Phase(chunk.launch.cluster_stride)
        self._earlier_witnesses: _Times = np.zeros(chunk.launch.cluster_stride, np.int64)
        self._completed: dict[Scope, VectorClock] = {}

    @property
    def has_witness(self) -> bool:
        """Whether a wait has seen the last phase end, if there was one."""
        return not self.number or self._phase.has_waits

    def check_turn(self, threads: Indices, what: str) -> None:
        """Of anything that counts for the present phase."""
        if self._phase.has_waits and self.number and not self._follow_one_of(self._phase.first_waits, threads):
            self.chunk.depends_on_schedule(f"the phase that this {what} counts for")

    def note_arrival(self, before: VectorClock) -> None:
        self._phase.arrivals.append(before)

    def note_copy(self, snapshot: OrderingSnapshot, threads: Indices) -> None:
        self._phase.copies[threads.tobytes()] = snapshot, threads

    def note_forerunners(self, threads: Indices) -> None:
        if self._phase.forerunners is None:
            self._phase.forerunners = np.zeros_like(self._earlier_witnesses)
        self._phase.forerunners[threads - self._first] = self.chunk.time

    def release(self, clock: VectorClock | None, is_remote: bool, scope: Scope) -> None:
        weak = clock.weakened() if clock and is_remote else clock
        self._phase.released[Scope.BLOCK].append(weak)
        self._phase.released[Scope.CLUSTER].append(clock if scope is Scope.CLUSTER else weak)
        if is_remote:
            self.chunk.remarks.assumptions[_REMOTE_ARRIVALS] = None

    def check_forerunners(self) -> None:
        """Once all the arrivals are there."""
        forerunners = self._phase.forerunners
        if forerunners is not None and len(self._not_before(self._phase.arrivals, forerunners)):
            self.chunk.depends_on_schedule(
                "whether an expectation or a .noComplete arrival comes before the last arrival of its phase"
            )

    def end(self) -> None:
        chunk, phase = self.chunk, self._phase
        before_copies = joined(self.ordering.clock_at(*start) for start in phase.copies.values())
        self._check_waits([*phase.arrivals, before_copies], phase.last_waits)
        sources = [completion(chunk.launch, np.array([self.agent]), chunk.time)]
        if before_copies:
            sources.append(before_copies.weakened())
            chunk.remarks.assumptions[_COPIES_FOLLOW_READS] = None
        for scope in (Scope.BLOCK, Scope.CLUSTER):
            earlier = self._completed.get(scope)
            self._completed[scope] = VectorClock([earlier, *sources, *phase.released[scope]], is_published=True)
        self.number += 1
        self._phase, self._earlier_witnesses = _Phase(chunk.launch.cluster_stride), phase.first_waits

    def _check_waits(self, needs: list[VectorClock | None], waits: _Times) -> None:
        if not len(late := self._not_before(needs, waits)):
            return
        in_time = waits.copy()
        in_time[late] = 0
        if (in_time.reshape(-1, WARP_SIZE)[late // WARP_SIZE] == waits[late, None]).any(axis=1).all():
            self.chunk.remarks.assumptions[_LANES_LEAVE_TOGETHER] = None
        else:
            self.chunk.depends_on_schedule("whether every wait sees the last phase of this mbarrier before this ends")

    def witness(self, threads: Indices, acquires: bool, scope: Scope) -> VectorClock | None:
        """Their waits succeed. Gives what they are to come after."""
        phase, own = self._phase, threads - self._first
        if self.number > 1:
            earlier = self._earlier_witnesses
            if not self._follow_one_of(np.where(earlier, earlier, phase.first_waits), threads):
                self.chunk.depends_on_schedule("which phase of this parity the wait sees")
        phase.first_waits[own[phase.first_waits[own] == 0] if phase.has_waits else own] = self.chunk.time
        phase.last_waits[own], phase.has_waits = self.chunk.time, True
        if acquires or not self.number:
            return self._completed.get(scope)
        self.chunk.remarks.assumptions[_RELAXED_WAITS] = None
        for each in {Scope.BLOCK, scope}:
            self.ordering.observe(threads, self._completed[each], each)
        return self._completed[Scope.BLOCK].weakened()

    def _follow_one_of(self, witnesses: _Times, threads: Indices) -> bool:
        if np.count_nonzero(times := witnesses[threads - self._first]) == len(threads):
            return True
        if not len(listed := witnesses.nonzero()[0]):
            return False
        follow = self.ordering.follow_table(threads[times == 0], listed + self._first, witnesses[listed])
        return bool(follow.any(axis=1).all())

    def _not_before(self, clocks: Iterable[VectorClock | None], steps: _Times) -> Indices:
        """The indices of the steps that none of the clocks lists."""
        if not len(listed := steps.nonzero()[0]) or (clock := joined(clocks)) is None:
            return listed
        keys = clock_keys(listed + (self._first + self.ordering.first_number), self.ordering.block_stride)
        if keys[2, 0] == keys[2, -1] and clock.times(keys[2, :1])[0] > steps.max():
            return listed[:0]  # A barrier of their block answers for them all.
        return listed[~clock.covers(keys, steps[listed], weakly=True)]
