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
from dataclasses import dataclass, field

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices
from ..chunk import Chunk
from ..code.program import Scope
from ..races.agents import completion
from ..races.ordering import Ordering
from ..races.vector_clocks import VectorClock, clock_keys, joined

_LANES_LEAVE_TOGETHER = "lanes of a warp that wait for a phase of an mbarrier together all see it end, if one does"
_REMOTE_ARRIVALS = "an arrival at another block's mbarrier follows its thread's reads at any scope, as CUTLASS assumes"
_COPIES_FOLLOW_READS = "a copy signals its mbarrier only after the reads that precede its start, as CUTLASS assumes"
_RELAXED_WAITS = "a relaxed wait follows the reads before its phase's arrivals, and a barrier can be its fence"
_Times = dict[int, int]
"""By thread."""


@dataclass
class _Phase:
    released: dict[Scope, list[VectorClock | None]] = field(default_factory=lambda: defaultdict(list))
    """What a wait of each scope is to gain."""
    arrivals: list[VectorClock] = field(default_factory=list)
    """What precedes each arrival that may be the last."""
    copies: list[VectorClock] = field(default_factory=list)
    """What precedes the start of each copy that it waits for."""
    forerunners: _Times = field(default_factory=dict)
    first_waits: _Times = field(default_factory=dict)
    last_waits: _Times = field(default_factory=dict)
    """Of the witnesses of the phase before."""


class Phases:
    """`agent` makes the accesses of whatever signals this mbarrier."""

    def __init__(self, chunk: Chunk, ordering: Ordering, agent: int) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.agent = agent
        self.number = 0
        """Of the present phase."""
        self._phase = _Phase()
        self._earlier_witnesses: _Times = {}
        self._completed: dict[Scope, VectorClock] = {}

    @property
    def has_witness(self) -> bool:
        """Whether a wait has seen the last phase end, if there was one."""
        return not self.number or bool(self._phase.first_waits)

    def check_turn(self, threads: Indices, what: str) -> None:
        """Of anything that counts for the present phase."""
        if self._phase.first_waits and self.number and not self._follow_one_of(self._phase.first_waits, threads):
            self.chunk.depends_on_schedule(f"the phase that this {what} counts for")

    def note_arrival(self, before: VectorClock) -> None:
        self._phase.arrivals.append(before)

    def note_copy(self, before: VectorClock) -> None:
        self._phase.copies.append(before)

    def note_forerunners(self, threads: Indices) -> None:
        self._phase.forerunners |= dict.fromkeys(threads.tolist(), self.chunk.time)

    def release(self, clock: VectorClock | None, is_remote: bool, scope: Scope) -> None:
        weak = clock.weakened() if clock and is_remote else clock
        self._phase.released[Scope.BLOCK].append(weak)
        self._phase.released[Scope.CLUSTER].append(clock if scope is Scope.CLUSTER else weak)
        if is_remote:
            self.chunk.remarks.assumptions[_REMOTE_ARRIVALS] = None

    def check_forerunners(self) -> None:
        """Once all the arrivals are there."""
        if self._not_before(self._phase.arrivals, self._phase.forerunners):
            self.chunk.depends_on_schedule(
                "whether an expectation or a .noComplete arrival comes before the last arrival of its phase"
            )

    def end(self) -> None:
        chunk, phase = self.chunk, self._phase
        self._check_waits(phase)
        sources = [completion(chunk.launch, np.array([self.agent]), chunk.time)]
        if before_copies := joined(phase.copies):
            sources.append(before_copies.weakened())
            chunk.remarks.assumptions[_COPIES_FOLLOW_READS] = None
        for scope in (Scope.BLOCK, Scope.CLUSTER):
            earlier = self._completed.get(scope)
            self._completed[scope] = VectorClock([earlier, *sources, *phase.released[scope]], is_published=True)
        self.number, self._phase, self._earlier_witnesses = self.number + 1, _Phase(), phase.first_waits

    def _check_waits(self, phase: _Phase) -> None:
        if not (late := self._not_before(phase.arrivals + phase.copies, phase.last_waits)):
            return
        waits = {thread: (thread // WARP_SIZE, time) for thread, time in phase.last_waits.items()}
        if {waits[thread] for thread in late} <= {waits[thread] for thread in waits.keys() - late}:
            self.chunk.remarks.assumptions[_LANES_LEAVE_TOGETHER] = None
        else:
            self.chunk.depends_on_schedule("whether every wait sees the last phase of this mbarrier before this ends")

    def witness(self, threads: Indices, acquires: bool, scope: Scope) -> VectorClock | None:
        """Their waits succeed. Gives what they are to come after."""
        phase = self._phase
        if self.number > 1 and not self._follow_one_of(phase.first_waits | self._earlier_witnesses, threads):
            self.chunk.depends_on_schedule("which phase of this parity the wait sees")
        phase.last_waits |= (times := dict.fromkeys(threads.tolist(), self.chunk.time))
        phase.first_waits = times | phase.first_waits
        if acquires or not self.number:
            return self._completed.get(scope)
        self.chunk.remarks.assumptions[_RELAXED_WAITS] = None
        for each in {Scope.BLOCK, scope}:
            self.ordering.observe(threads, self._completed[each], each)
        return self._completed[Scope.BLOCK].weakened()

    def _follow_one_of(self, witnesses: _Times, threads: Indices) -> bool:
        if not len(others := np.array([thread for thread in threads.tolist() if thread not in witnesses])):
            return True
        if not witnesses:
            return False
        return bool(self.ordering.follow_table(others, *np.array(list(witnesses.items())).T).any(axis=1).all())

    def _not_before(self, clocks: list[VectorClock], steps: _Times) -> set[int]:
        """The threads whose steps none of the clocks lists."""
        if not steps or (clock := joined(clocks)) is None:
            return set(steps)
        threads, times = np.array(list(steps.items())).T
        keys = clock_keys(threads + self.ordering.first_number, self.ordering.block_stride)
        return set(threads[~clock.covers(keys, times, weakly=True)].tolist())
