"""Happens-before between the threads of a chunk.

Barriers of whole blocks and warps are times in arrays. Only fences and named barriers need vector clocks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..words import Indices, Word
from .knowledge import Knowledge, joined, subjects
from .program import Scope

NOBODY = -1
_LANES = np.arange(WARP_SIZE)

Objects = NDArray[Any]
Published = dict[Hashable, Knowledge]
"""What has been released through each location of a region."""


class Moment(NamedTuple):
    """The state of an `Ordering` at one time. Its arrays are replaced and never changed, so this copies nothing."""

    time: int
    block_time: Word
    warp_time: Word
    lane_time: Word | None
    clocks: Objects | None


@dataclass
class _Releases:
    """What each thread's next strong write will publish, within one scope."""

    fences: dict[int, Moment] = field(default_factory=dict)
    clocks: dict[int, Knowledge] = field(default_factory=dict)


def _updated(array: Word, threads: Indices, value: Any) -> Word:
    array = array.copy()
    array[threads] = value
    return array


def by_group(threads: Indices, groups: Indices) -> Iterator[Indices]:
    """The threads of each group, in their given order."""
    order = np.argsort(groups, kind="stable")
    yield from np.split(threads[order], np.flatnonzero(np.diff(groups[order])) + 1)


class Ordering:
    """Up to which time each thread has synchronised with its block, its warp and each lane, and what else it knows."""

    def __init__(self, first_thread: int, count: int, block_stride: int) -> None:
        self.first_thread = first_thread
        self.block_stride = block_stride
        self.block_time = self.warp_time = np.zeros(count, np.int32)
        self.lane_time: Word | None = None
        self.clocks: Objects | None = None
        self._releases: dict[Scope, _Releases] = {}
        self._observed: dict[int, dict[Hashable, Knowledge]] = defaultdict(dict)
        """What each thread's strong reads have seen published, and no fence has yet acquired."""

    def moment(self, now: int) -> Moment:
        return Moment(now, self.block_time, self.warp_time, self.lane_time, self.clocks)

    def synchronise_blocks(self, threads: Indices, now: int) -> None:
        self.block_time = _updated(self.block_time, threads, now)
        if self._releases or self._observed or self.clocks is not None:
            self._meet(threads, threads // self.block_stride)

    def synchronise_lanes(self, threads: Indices, masks: Word, now: int) -> None:
        if self._releases or self._observed or self.clocks is not None:
            self._meet(threads, (threads // WARP_SIZE) << 32 | masks.astype(np.int64))
        whole = np.broadcast_to(masks == 0xFFFFFFFF, threads.shape)
        self.warp_time = _updated(self.warp_time, threads[whole], now)
        if whole.all():
            return
        if self.lane_time is None:
            self.lane_time = np.zeros((len(self.warp_time), WARP_SIZE), np.int32)
        threads, masks = threads[~whole], np.broadcast_to(masks, threads.shape)[~whole]
        members = (masks[:, None] >> _LANES & 1).astype(bool)
        # A lane also learns whatever its partners had learnt.
        groups = np.unique((threads // WARP_SIZE) << 32 | masks.astype(np.int64), return_inverse=True)[1]
        learnt = np.zeros((groups.max() + 1, WARP_SIZE), np.int32)
        np.maximum.at(learnt, groups, self.lane_time[threads])
        self.lane_time = _updated(self.lane_time, threads, np.where(members, now, learnt[groups]))

    def synchronise_with(self, threads: Indices, arrivals: Iterable[tuple[Moment, Indices]]) -> None:
        """A named barrier: `threads` come after what others of their blocks did until they arrived."""
        self._meet(threads, threads // self.block_stride)
        learnt: dict[int, list[Knowledge]] = defaultdict(list)
        for moment, arrived in arrivals:
            for group in by_group(arrived, arrived // self.block_stride):
                learnt[group[0] // self.block_stride].append(self.knowledge(moment, group))
        blocks = by_group(threads, threads // self.block_stride)
        self.learn((group, Knowledge(learnt[group[0] // self.block_stride])) for group in blocks)

    def learn(self, lessons: Iterable[tuple[Indices, Knowledge]]) -> None:
        """Each group of threads comes after all that the clock beside it lists."""
        clocks = self._fresh_clocks()
        for threads, lesson in lessons:
            before = clocks[threads].tolist()
            after = {clock: joined([clock, lesson]) for clock in set(before)}
            clocks[threads] = [after[clock] for clock in before]

    def release(self, threads: Indices, scope: Scope, now: int) -> None:
        """The first half of a fence: later strong writes publish what these threads have done and know."""
        self._releases.setdefault(scope, _Releases()).fences.update(dict.fromkeys(threads.tolist(), self.moment(now)))

    def acquire(self, threads: Indices) -> None:
        """The second half of a fence: what earlier strong reads saw published now precedes these threads."""
        if self._observed and (observers := self._observed.keys() & threads.tolist()):
            clocks = self._fresh_clocks()
            for thread in observers:
                clocks[thread] = joined([clocks.item(thread), *self._observed.pop(thread).values()])

    def hand_over(self, published: Published, offsets: Indices, threads: Indices, reads: bool, writes: bool) -> None:
        """Strong accesses, in the order in which they take effect."""
        if not published and not (writes and self._releases):
            return
        region = id(published)
        for offset, thread in zip(offsets.tolist(), threads.tolist()):
            block = (thread + self.first_thread) // self.block_stride
            for scope, location in ((Scope.DEVICE, offset), (Scope.BLOCK, (offset, block))):
                if (present := published.get(location)) and reads:
                    self._observed[thread][region, location] = present
                if writes and (released := self._released(scope, [thread])):
                    published[location] = Knowledge([present, released], is_published=True)

    def _released(self, scope: Scope, threads: list[int]) -> Knowledge | None:
        """Pools what these threads have released."""
        if (releases := self._releases.get(scope)) is None:
            return None
        by_time: dict[int, tuple[Moment, list[int]]] = {}
        for thread in threads:
            if moment := releases.fences.pop(thread, None):
                by_time.setdefault(moment.time, (moment, []))[1].append(thread)
        fenced = [self.knowledge(moment, np.array(group)) for moment, group in by_time.values()]
        if pooled := joined([*fenced, *map(releases.clocks.get, threads)]):
            releases.clocks.update(dict.fromkeys(threads, pooled))
        return pooled

    def _meet(self, threads: Indices, groups: Indices) -> None:
        """A barrier spreads clocks within each group.

        It also acquires, and lets one thread signal for all that fenced before it, as NVIDIA's own idioms assume.
        """
        self.acquire(threads)
        clocks = None if self.clocks is None else self._fresh_clocks()
        for group in by_group(threads, groups):
            if clocks is not None:
                clocks[group] = joined(clocks[group].tolist())
            for scope in self._releases:
                self._released(scope, group.tolist())

    def _fresh_clocks(self) -> Objects:
        self.clocks = np.full(len(self.block_time), None) if self.clocks is None else self.clocks.copy()
        return self.clocks

    def knowledge(self, moment: Moment, threads: Indices) -> Knowledge:
        """All that these threads had done, or came after, at that moment."""
        numbers = threads + self.first_thread
        keys = [subjects(numbers, self.block_stride).ravel()]
        times = [np.full(len(threads), moment.time), moment.warp_time[threads], moment.block_time[threads]]
        if moment.lane_time is not None:
            keys.append(subjects((numbers[:, None] & -WARP_SIZE | _LANES).ravel(), self.block_stride)[0])
            times.append(moment.lane_time[threads].ravel())
        clocks = () if moment.clocks is None else set(moment.clocks[threads].tolist())
        return Knowledge(clocks, np.stack([np.concatenate(keys), np.concatenate(times)]))

    def follows(self, threads: Indices, first: Word, last: Word, lanes: Word, time: Word) -> NDArray[np.bool_]:
        """Whether barriers of its block or warp put each thread after all of a set of accesses.

        The set was made by threads numbered `first` to `last`, in these lanes, no later than `time`.
        """
        me = (threads + self.first_thread).astype(np.int32)
        ordered = (last == NOBODY) | ((first == me) & (last == me))
        if ordered.all():
            return ordered
        block_start = me // self.block_stride * self.block_stride
        in_block = (first >= block_start) & (last - block_start < self.block_stride)
        ordered |= in_block & (self.block_time.take(threads) > time)
        if ordered.all():
            return ordered
        synchronised = self.warp_time.take(threads) > time
        if self.lane_time is not None:
            others = (lanes[:, None] >> _LANES & 1).astype(bool) & (me[:, None] % WARP_SIZE != _LANES)
            synchronised |= ((self.lane_time[threads] > time[:, None]) | ~others).all(axis=1)
        return ordered | (((first ^ me) | (last ^ me) < WARP_SIZE) & synchronised)

    def follows_each(self, threads: Indices, others: Word, times: Word) -> NDArray[np.bool_]:
        """Whether anything at all puts each thread after one access, made by the thread of that number."""
        ordered = self.follows(threads, others, others, 1 << (others & WARP_SIZE - 1).astype(np.int64), times)
        if self.clocks is None or ordered.all():
            return ordered
        open_ = np.flatnonzero(~ordered)
        askers, whose = np.unique(threads[open_], return_inverse=True)
        for group in by_group(open_, np.array(list(map(id, self.clocks[askers].tolist())))[whose]):
            if clock := self.clocks.item(threads[group[0]]):
                ordered[group] = (clock.times(subjects(others[group], self.block_stride)) > times[group]).any(axis=0)
        return ordered
