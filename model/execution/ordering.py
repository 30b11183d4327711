"""Happens-before between threads, and the record of accesses that is judged by it.

Two accesses to one byte race if one writes and no chain of barriers orders them. That is a property of the program,
so the verdict does not depend on the order in which the emulator happened to run the threads.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..words import Indices, Word

_LANES = np.arange(WARP_SIZE)
NOBODY = -1


class Ordering:
    """For the threads of one chunk: up to which time each has synchronised with its block, its warp and each lane."""

    def __init__(self, first_thread: int, count: int, block_stride: int) -> None:
        self.first_thread = first_thread
        self.block_stride = block_stride
        self.block_time = np.zeros(count, np.int64)
        self.warp_time = np.zeros(count, np.int64)
        self.lane_time: NDArray[np.int64] | None = None

    def synchronise_blocks(self, threads: Indices, now: int) -> None:
        self.block_time[threads] = now

    def synchronise_lanes(self, threads: Indices, masks: Word, now: int) -> None:
        whole = np.broadcast_to(masks == 0xFFFFFFFF, threads.shape)
        self.warp_time[threads[whole]] = now
        if whole.all():
            return
        if self.lane_time is None:
            self.lane_time = np.zeros((len(self.warp_time), WARP_SIZE), np.int64)
        threads, masks = threads[~whole], np.broadcast_to(masks, threads.shape)[~whole]
        members = (masks[:, None] >> _LANES & 1).astype(bool)
        # Vector clocks: a lane also learns whatever its partners had learnt.
        groups = np.unique((threads // WARP_SIZE) << 32 | masks.astype(np.int64), return_inverse=True)[1]
        learnt = np.zeros((groups.max() + 1, WARP_SIZE), np.int64)
        np.maximum.at(learnt, groups, self.lane_time[threads])
        self.lane_time[threads] = np.where(members, now, learnt[groups])

    def follows(self, threads: Indices, first: Word, last: Word, lanes: Word, time: Word) -> NDArray[np.bool_]:
        """Whether each thread comes after all of a set of accesses.

        The set was made by threads numbered `first` to `last`, in these lanes, no later than `time`.
        """
        me = threads + self.first_thread
        ordered = (last == NOBODY) | ((first == me) & (last == me))
        if ordered.all():
            return ordered
        block_start = me - me % self.block_stride
        in_block = (first >= block_start) & (last < block_start + self.block_stride)
        ordered |= in_block & (self.block_time[threads] > time)
        if ordered.all():
            return ordered
        synchronised = self.warp_time[threads] > time
        if self.lane_time is not None:
            others = (lanes[:, None] >> _LANES & 1).astype(bool) & (me[:, None] % WARP_SIZE != _LANES)
            synchronised |= ((self.lane_time[threads] > time[:, None]) | ~others).all(axis=1)
        return ordered | (((first ^ me) | (last ^ me) < WARP_SIZE) & synchronised)


@dataclass(frozen=True)
class Race:
    index: int
    """Which of the present accesses."""
    other_thread: int
    other_step: int
    other_wrote: bool


class _Accesses:
    """Per granule, a summary of a set of accesses. It is all that `Ordering.follows` needs to know of them."""

    def __init__(self, granules: int) -> None:
        self.first = np.full(granules, NOBODY, np.int32)
        self.last = np.full(granules, NOBODY, np.int32)
        self.lanes = np.zeros(granules, np.uint32)
        self.time = np.zeros(granules, np.int64)
        self.step = np.zeros(granules, np.int32)

    def refine(self, factor: int) -> None:
        for name, column in vars(self).items():
            setattr(self, name, np.repeat(column, factor))

    def precede(self, granules: Indices, threads: Indices, ordering: Ordering) -> NDArray[np.bool_]:
        last = self.last.take(granules)
        if last.max() == NOBODY:
            return np.ones(len(granules), bool)
        lanes = self.lanes if ordering.lane_time is None else self.lanes.take(granules)
        return ordering.follows(threads, self.first.take(granules), last, lanes, self.time.take(granules))

    def add(self, granules: Indices, numbers: Word, forget: Indices, now: int, step: int) -> bool:
        """Adds accesses by the threads with these numbers, and says whether any granule now has several threads."""
        lanes = np.uint32(1) << (numbers & WARP_SIZE - 1).view(np.uint32)
        self.time[granules], self.step[granules] = now, step
        if len(forget) == len(granules):
            self.last[granules] = numbers
            if (self.last.take(granules) == numbers).all():
                self.first[granules], self.lanes[granules] = numbers, lanes
                return False
        self.first[forget], self.last[forget], self.lanes[forget] = np.iinfo(np.int32).max, NOBODY, 0
        np.minimum.at(self.first, granules, numbers)
        np.maximum.at(self.last, granules, numbers)
        np.bitwise_or.at(self.lanes, granules, lanes)
        return True


class History:
    """The last write to each granule of a region, and the reads since. A granule is as large as the smallest access."""

    def __init__(self, size: int, granule: int) -> None:
        self.granule = granule
        self.writes = _Accesses(-(-size // granule))
        self.reads = _Accesses(-(-size // granule))

    def written_bytes(self) -> NDArray[np.bool_]:
        return np.repeat(self.writes.last != NOBODY, self.granule)

    def record(
        self, offsets: Indices, size: int, threads: Indices, is_write: bool, ordering: Ordering, now: int, step: int
    ) -> Race | None:
        """Lanes of one warp may write one byte in one instruction; the caller checks that they agree on its value."""
        if size < self.granule:
            self.writes.refine(self.granule // size)
            self.reads.refine(self.granule // size)
            self.granule = size
        span = size // self.granule
        granules = offsets >> self.granule.bit_length() - 1
        if span > 1:
            granules, threads = (granules[:, None] + np.arange(span)).ravel(), np.repeat(threads, span)
        numbers = (threads + ordering.first_thread).astype(np.int32)

        def race(clear: NDArray[np.bool_], accesses: _Accesses) -> Race | None:
            if clear.all():
                return None
            index = int(clear.argmin())
            granule = granules[index]
            first, last = int(accesses.first[granule]), int(accesses.last[granule])
            other = max(first, last, key=lambda thread: thread ^ int(numbers[index]))
            return Race(index // span, other, int(accesses.step[granule]), accesses is self.writes)

        if found := race(self.writes.precede(granules, threads, ordering), self.writes):
            return found
        after_reads = self.reads.precede(granules, threads, ordering)
        if not is_write:
            # Reads that precede this one can be forgotten: whatever follows this one follows them.
            self.reads.add(granules, numbers, granules[after_reads], now, step)
            return None
        if found := race(after_reads, self.reads):
            return found
        self.reads.last[granules] = NOBODY
        if self.writes.add(granules, numbers, granules, now, step):
            return race(self.writes.first[granules] ^ self.writes.last[granules] < WARP_SIZE, self.writes)
        return None
