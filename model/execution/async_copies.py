"""Copies that `cp.async` has started and no wait has yet completed.

A copy may land at any time until its wait. So its destination turns unwritten when it starts, gets the data at the
wait, and counts as written at both moments; its source counts as read at both.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..errors import Fault, FaultKind
from ..ptx.syntax import Location
from ..words import Indices, Word

if TYPE_CHECKING:
    from .machine import Machine


@dataclass(frozen=True)
class Copy:
    threads: Indices
    destinations: Indices
    sources: Indices
    source_sizes: Indices
    size: int
    place: Location

    def only(self, chosen: np.ndarray) -> Copy:
        columns = (self.threads, self.destinations, self.sources, self.source_sizes)
        return Copy(*(column[chosen] for column in columns), size=self.size, place=self.place)


class AsyncCopies:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.committed = np.zeros(machine.count, np.int64)
        self.pending: list[tuple[Copy, Indices, Word]] = []
        """Each copy with the group that it belongs to in each thread, and the data that it found at its start."""
        self.early_read: Fault | None = None
        """The first read of a copy in flight. It is harmless, unless it is why an unwritten value comes to be used."""

    def start(self, copy: Copy) -> None:
        machine = self.machine
        for other, _, _ in self.pending:
            self._refuse_overlap(copy, other)
        blank = machine.domain.unwritten(32, copy.size // 4)[None]
        machine.memory.store("shared", copy.destinations, blank, copy.threads)
        self.pending.append((copy, self.committed[copy.threads], self._fetch(copy)))

    def commit(self, threads: Indices) -> None:
        self.committed[threads] += 1

    def wait(self, threads: Indices, groups_left: int) -> None:
        """Completes all but the newest `groups_left` committed groups; with -1, also what is not yet committed."""
        limit = np.zeros_like(self.committed)
        limit[threads] = self.committed[threads] - groups_left
        pending, self.pending = self.pending, []
        for copy, groups, data in pending:
            done = groups < limit[copy.threads]
            if done.any():
                self._land(copy.only(done), data[done])
            if not done.all():
                self.pending.append((copy.only(~done), groups[~done], data[~done]))

    def explain_unwritten(self, addresses: Indices, size: int, threads: Indices) -> None:
        """Looks for a copy in flight behind these reads of shared memory, which found unwritten bits."""
        machine = self.machine
        for copy, _, _ in self.pending:
            unit, stride = max(size, copy.size), machine.launch.block_stride
            in_flight = copy.threads // stride << 32 | copy.destinations // unit
            if (early := np.isin(threads // stride << 32 | addresses // unit, in_flight)).any():
                place = machine.memory.describe("shared", addresses[early.argmax()])
                detail = f"reads {place}, before the wait for the cp.async at {copy.place}"
                self.early_read = machine.fault(FaultKind.RACE, detail, threads[early.argmax()])
                return

    def _fetch(self, copy: Copy) -> Word:
        """Bytes past the source size are zero, and are not read."""
        machine, words = self.machine, copy.size // 4
        if (copy.source_sizes == copy.size).all():
            return machine.memory.load("global", copy.sources, 32, words, copy.threads)
        if (misaligned := (copy.sources % copy.size != 0) & (copy.source_sizes > 0)).any():
            place = machine.memory.describe("global", copy.sources[misaligned.argmax()])
            detail = f"the source of this cp.async needs {copy.size}-byte alignment, and it is {place}"
            raise machine.fault(FaultKind.MISALIGNED, detail, copy.threads[misaligned.argmax()])
        data = machine.domain.lift(np.zeros((len(copy.threads), copy.size), np.uint8))
        rows, columns = np.nonzero(np.arange(copy.size) < copy.source_sizes[:, None])
        if len(rows):
            loaded = machine.memory.load("global", copy.sources[rows] + columns, 8, 1, copy.threads[rows])
            data[rows, columns] = machine.domain.lift(loaded[:, 0])
        return machine.domain.settle(machine.domain.join(data.reshape(-1, words, 4)))

    def _land(self, copy: Copy, data: Word) -> None:
        machine, domain = self.machine, self.machine.domain
        present = machine.memory.load("shared", copy.destinations, 32, copy.size // 4, copy.threads)
        disturbed = ~domain.wholly_unwritten(present) | ~domain.same(self._fetch(copy), data)
        if disturbed.any():
            place = machine.memory.describe("shared", copy.destinations[index := disturbed.any(axis=1).argmax()])
            detail = f"the source or destination of a cp.async was written before this wait; it copies to {place}"
            raise machine.fault(FaultKind.RACE, detail, copy.threads[index])
        machine.memory.store("shared", copy.destinations, domain.settle(data), copy.threads)

    def _refuse_overlap(self, copy: Copy, other: Copy) -> None:
        """Two copies of one thread are not ordered. Across threads, the race check sees the overlap."""
        theirs = np.full(self.machine.count, -1 << 40)
        theirs[other.threads] = other.destinations
        distance = copy.destinations - theirs[copy.threads]
        if (overlap := (distance > -copy.size) & (distance < other.size)).any():
            place = self.machine.memory.describe("shared", copy.destinations[overlap.argmax()])
            detail = f"this thread has not waited for its earlier cp.async to {place}"
            raise self.machine.fault(FaultKind.RACE, detail, copy.threads[overlap.argmax()])
