"""Copies that `cp.async` has started and no wait has yet completed (PTX ISA, "Asynchronous copy").

A copy may land at any time until its wait, and need never land if there is none. So from its start its destination is
unwritten, and any write to its source or destination is a race. At the wait it reads the one and writes the other.

Invariant: each thread's copy is in `pending` from its start until a wait or an mbarrier lands it, and `_users` counts,
for each word, the pending copies that write it, or read it in a region that keeps a history. A thread's copy belongs to
the group that it commits next, and `wait_group` lands only committed groups, the oldest first.

Where an mbarrier can tell other threads that a copy has landed, its own thread is not the first to know. In such a
kernel the accesses of copies are recorded under numbers of their own, which only a wait of either kind orders.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Indices, Word
from ...errors import FaultKind
from ...pages import filled
from ...ptx.syntax import Location
from ..chunk import Chunk
from ..memory.accesses import CHECKED_ONLY, TO_THREAD, Attribution, Memory
from ..memory.addresses import WINDOWS
from ..memory.regions import Region, byte_in, describe_byte
from ..races.accesses import Access
from ..races.agents import Agent, agents_of, completion
from ..races.ordering import Ordering
from ..races.vector_clocks import VectorClock

_WORD_BYTES = 4
"""Copies move whole aligned words, so that is the grain of the check."""


@dataclass(frozen=True)
class AsyncCopy:
    threads: Indices
    destinations: Indices
    sources: Indices
    source_sizes: Indices
    groups: Indices
    """How many groups each thread had committed before."""
    size: int
    place: Location
    time: int
    position: int

    def only(self, chosen: np.ndarray) -> AsyncCopy:
        return replace(
            self,
            threads=self.threads[chosen],
            destinations=self.destinations[chosen],
            sources=self.sources[chosen],
            source_sizes=self.source_sizes[chosen],
            groups=self.groups[chosen],
        )


class AsyncCopies:
    def __init__(self, chunk: Chunk, ordering: Ordering, memory: Memory) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.memory = memory
        self.committed = np.zeros(chunk.count, np.int64)
        self.pending: list[AsyncCopy] = []
        self._signalled: list[AsyncCopy] = []
        """Those that an mbarrier tracks. They have landed, but their own threads have not waited for their groups."""
        self._users: dict[Region, Indices] = {}
        """For each word of a region, how many copies in flight read or write it."""

    def start(
        self, threads: Indices, destinations: Indices, sources: Indices, source_sizes: Indices, size: int
    ) -> None:
        chunk = self.chunk
        columns = threads, destinations, sources, source_sizes, self.committed[threads]
        copy = AsyncCopy(*columns, size, chunk.instruction.location, chunk.time, chunk.position)
        meanwhile = self._fetch(copy, CHECKED_ONLY)
        if not chunk.picks.copies_land_early:
            meanwhile = chunk.domain.unwritten(32, size // _WORD_BYTES)[None]
        self.memory.store("shared", destinations, meanwhile, threads)
        self.pending.append(copy)
        self._count_users(copy, 1)

    def commit(self, threads: Indices) -> None:
        self.committed[threads] += 1

    def wait(self, threads: Indices, groups_left: int) -> None:
        """Completes all but the newest `groups_left` committed groups."""
        limits = self._limits(threads, groups_left)
        landed, self.pending = _partition(self.pending, limits)
        for copy in landed:
            self._land(copy)
        if self.chunk.dataflow.copies_signal:
            signalled, self._signalled = _partition(self._signalled, limits)
            done = signalled + landed
            self.ordering.join((copy.threads, self.completion(copy.threads, copy.time)) for copy in done)

    def signal(self, threads: Indices) -> None:
        """Lands all their copies, committed or not, for an mbarrier that is to pass on their `completion`."""
        landed, self.pending = _partition(self.pending, self._limits(threads, -1))
        for copy in landed:
            self._land(copy)
        self._signalled += landed

    def completion(self, threads: Indices, time: int) -> VectorClock:
        """A clock that lists the copies that these threads had started by that time, and nothing else."""
        return completion(self.chunk.launch, self._agents[threads], time)

    @cached_property
    def _agents(self) -> Indices:
        return agents_of(self.chunk.launch, Agent.COPIES, np.arange(self.chunk.count) + self.ordering.first_number)

    def _as_agent(self, copy: AsyncCopy) -> Attribution:
        def record(region: Region, access: Access) -> None:
            assert region.history is not None
            region.history.record_copy(access._replace(time=copy.time, step=copy.position), self._agents)

        return Attribution(record=record)

    def abandon(self) -> None:
        """At the end of a chunk. Copies that nobody waited for may yet read their sources, which later blocks reach."""
        for copy in self.pending:
            if any(region.space == "global" for region, _ in self._footprint(copy)):
                self._fetch(copy, self._as_agent(copy))

    def check_write(self, region: Region, access: Access) -> None:
        """Of any access. A write may not touch what a copy in flight reads or writes."""
        if not (self.pending and access.mode.writes) or (users := self._users.get(region)) is None:
            return
        words = access.offsets[:, None] // _WORD_BYTES + np.arange(max(1, access.size // _WORD_BYTES))
        if not (busy := users[words] > 0).any():
            return
        which, word = int(busy.any(axis=1).argmax()), words[busy][0]
        place = next(
            c.place for c in self.pending for own, used in self._footprint(c) if own is region and word in used
        )
        action = "write" if region.space == "shared" else "read"
        detail = (
            f"writes {describe_byte(region, access.offsets[which])}, which the cp.async at {place} may yet {action}: "
            "nothing has waited for that copy"
        )
        self.chunk.report(FaultKind.RACE, detail, access.threads[which])

    def look_for_early_read(self, region: Region, access: Access, words: Word) -> None:
        """Notes the first load into a register that finds unwritten words where a copy in flight is to land."""
        chunk = self.chunk
        if region.space != "shared" or not self.pending or chunk.early_read or not chunk.step.writes:
            return
        blank = np.flatnonzero(chunk.domain.wholly_unwritten(words).any(axis=1))
        if not len(blank):
            return
        addresses = region.base - WINDOWS["shared"] + byte_in(region, access.offsets[blank])
        threads = access.threads[blank]
        for copy in self.pending:
            unit, stride = max(access.size, copy.size), chunk.launch.block_stride
            destinations, _ = self.memory.owners("shared", copy.destinations, copy.threads)
            in_flight = ((copy.threads // stride) << 32) | (destinations // unit)
            if (early := np.isin(((threads // stride) << 32) | (addresses // unit), in_flight)).any():
                place = self.memory.describe("shared", addresses[early.argmax()])
                detail = f"reads {place}, before the wait for the cp.async at {copy.place}"
                chunk.early_read = chunk.fault(FaultKind.RACE, detail, threads[early.argmax()])
                return

    def _limits(self, threads: Indices, groups_left: int) -> Indices:
        """For every thread, the number of its first group that stays in flight."""
        limits = np.zeros_like(self.committed)
        limits[threads] = self.committed[threads] - groups_left
        return limits

    def _footprint(self, copy: AsyncCopy) -> Iterator[tuple[Region, Indices]]:
        """The words that it writes, and those that it reads in regions that the kernel writes."""
        memory, steps = self.memory, np.arange(copy.size // _WORD_BYTES)
        for region, _, offsets in memory.places("shared", copy.destinations, copy.threads):
            yield region, (offsets[:, None] // _WORD_BYTES + steps).ravel()
        reading = copy if copy.source_sizes.all() else copy.only(copy.source_sizes > 0)
        for region, chosen, offsets in memory.places("global", reading.sources, reading.threads):
            if region.keeps_history:
                is_read = _WORD_BYTES * steps < reading.source_sizes[chosen, None]
                yield region, (offsets[:, None] // _WORD_BYTES + steps)[is_read]

    def _count_users(self, copy: AsyncCopy, change: int) -> None:
        for region, words in self._footprint(copy):
            if region not in self._users:
                self._users[region] = filled(8 * region.copies * region.stride // _WORD_BYTES).view(np.int64)
            np.add.at(self._users[region], words, change)

    def _fetch(self, copy: AsyncCopy, attribution: Attribution) -> Word:
        """Bytes past the source size are zero, and are not read."""
        chunk, words = self.chunk, copy.size // _WORD_BYTES
        if (copy.source_sizes == copy.size).all():
            return self.memory.load("global", copy.sources, 32, words, copy.threads, attribution)
        if (misaligned := (copy.sources % copy.size != 0) & (copy.source_sizes > 0)).any():
            place = self.memory.describe("global", copy.sources[misaligned.argmax()])
            detail = f"the source of this cp.async needs {copy.size}-byte alignment, and it is {place}"
            chunk.report(FaultKind.MISALIGNED, detail, copy.threads[misaligned.argmax()])
        data = chunk.domain.lift(np.zeros((len(copy.threads), copy.size), np.uint8))
        rows, columns = np.nonzero(np.arange(copy.size) < copy.source_sizes[:, None])
        if len(rows):
            loaded = self.memory.load("global", copy.sources[rows] + columns, 8, 1, copy.threads[rows], attribution)
            data[rows, columns] = chunk.domain.lift(loaded[:, 0])
        return chunk.domain.settle(chunk.domain.join(data.reshape(-1, words, _WORD_BYTES)))

    def _land(self, copy: AsyncCopy) -> None:
        chunk = self.chunk
        attribution = self._as_agent(copy) if chunk.dataflow.copies_signal else TO_THREAD
        self._count_users(copy, -1)
        self.memory.store("shared", copy.destinations, self._fetch(copy, attribution), copy.threads, attribution)


def _partition(copies: list[AsyncCopy], limits: Indices) -> tuple[list[AsyncCopy], list[AsyncCopy]]:
    """The parts of the copies whose groups lie below their threads' limits, and the rest."""
    below, rest = [], []
    for copy in copies:
        if (is_below := copy.groups < limits[copy.threads]).all():
            below.append(copy)
        elif is_below.any():
            below.append(copy.only(is_below))
            rest.append(copy.only(~is_below))
        else:
            rest.append(copy)
    return below, rest
