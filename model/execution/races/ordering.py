"""Happens-before between the threads of a chunk (PTX ISA, "Memory Consistency Model": causality order).

Invariant: an access counts as preceding a thread's present step only if a chain of synchronisations, in each of which
both sides took part, leads from the one to the other. The order in which the emulator ran them never counts.

Time is the chunk's count of steps. What thread u did at time s precedes the present step of t if u is t, or if

- u is in t's block and `block_time[t] > s`, the time of t's last barrier of the whole block;
- u is in t's warp and `warp_time[t] > s`, or `lane_time[t, u's lane] > s` for a barrier of some lanes.
  Where lockstep is assumed, each step that lanes take together sets these times too;
- t's vector clock, `clocks[t]`, has a time above s for u, for u's warp or for u's block.

Only release and acquire patterns, named barriers, mbarriers and tracked copies need the clocks. There is one exception:
a barrier does not order the writes of a thread that had exited before it, which `left_behind` finds.

Three rules go beyond the manual, since NVIDIA's own idioms assume them. A barrier also acquires, and so does a volatile
access. After a barrier, one thread's strong write publishes what any that met there had fenced.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ..code.program import Scope
from ..launch import BoundLaunch
from .vector_clocks import ClockTable, VectorClock, clock_entries, clock_keys, joined

NOBODY = -1
_LANES = np.arange(WARP_SIZE)

Objects = NDArray[Any]
Published = dict[int, dict[tuple[Scope, int], VectorClock]]
"""What has been released through each offset of a region: to a block or a cluster by its number, or to all."""


class _Channel(NamedTuple):
    """One way in which a release can reach an acquire."""

    region: int
    """The identity of its `Published`."""
    offset: int
    scope: Scope


class Signal(NamedTuple):
    """What one strong access does."""

    scope: Scope
    reads: bool
    writes: bool
    is_atomic: bool
    acquires: bool
    releases: bool


class OrderingSnapshot(NamedTuple):
    """The state of an `Ordering` at one time. Its arrays are replaced and never changed, so this copies nothing."""

    time: int
    block_time: Word
    warp_time: Word
    lane_time: Word | None
    clocks: Objects | None


@dataclass
class _Releases:
    """What each thread's next strong write will publish, within one scope."""

    fences: dict[int, OrderingSnapshot] = field(default_factory=dict)
    clocks: dict[int, VectorClock] = field(default_factory=dict)


def _updated(array: Word, threads: Indices, value: Any) -> Word:
    array = array.copy()
    array[threads] = value
    return array


def _are_members(masks: Word) -> NDArray[np.bool_]:
    """[mask, lane]."""
    return np.unpackbits(masks.astype("<u4")[:, None].view(np.uint8), axis=1, bitorder="little").view(bool)


def by_group(threads: Indices, groups: Indices) -> Iterator[Indices]:
    """The threads of each group, in their given order."""
    if len(threads) == 1:
        return iter([threads])
    order = groups.argsort(kind="stable")
    threads, groups = threads[order], groups[order]
    breaks = ((groups[1:] != groups[:-1]).nonzero()[0] + 1).tolist()
    return (threads[start:stop] for start, stop in pairwise([0, *breaks, len(threads)]))


class Ordering:
    """Up to which time each thread has synchronised with its block, its warp and each lane, and its vector clock."""

    def __init__(self, launch: BoundLaunch, first_number: int, count: int) -> None:
        self.first_number = first_number
        """Of the chunk's first thread, among those that are emulated. Summaries and clocks list such numbers."""
        self.block_stride = launch.block_stride
        self.strides = {Scope.BLOCK: launch.block_stride, Scope.CLUSTER: launch.cluster_stride}
        """How many threads share each scope but the device's."""
        self._first_agent = launch.emulated_threads
        self.block_time = self.warp_time = np.zeros(count, np.int32)
        self.lane_time: Word | None = None
        self._repeated: tuple[Word, Word] | None = None
        """For each thread a mask of lanes and a time, which `lane_time` lacks until `_catch_up` enters them."""
        self.clocks: Objects | None = None
        self._table: ClockTable | None = None
        """Of `clocks`, which is filled before anything is asked of it."""
        self._releases: dict[Scope, _Releases] = {}
        self._released_through: dict[tuple[int, _Channel], VectorClock] = {}
        """What a thread's `.release` write has released. Only its strong writes to that same location publish it."""
        self._observed: dict[int, dict[_Channel, VectorClock]] = defaultdict(dict)
        """What each thread's strong reads have seen published, and it has not yet acquired."""
        self.write_time = np.zeros(count, np.int32)
        """Of each thread's latest write to memory that others can reach."""
        self.left_early: NDArray[np.bool_] | None = None
        """The threads that wrote after their last block barrier and then exited, while others went on."""
        self.by_lockstep: Ordering | None = None
        """What lockstep alone would order, if that is followed but not assumed."""

    def snapshot(self, now: int) -> OrderingSnapshot:
        self._catch_up()
        return OrderingSnapshot(now, self.block_time, self.warp_time, self.lane_time, self.clocks)

    def as_of(self, snapshot: OrderingSnapshot) -> Ordering:
        """To be asked what followed what at that time."""
        earlier = copy(self)
        _, earlier.block_time, earlier.warp_time, earlier.lane_time, earlier.clocks = snapshot
        earlier._repeated = None
        return earlier

    def exit(self, threads: Indices) -> None:
        """Later barriers do not wait for these threads, and so do not order their last writes."""
        if len(early := threads[self.write_time[threads] > self.block_time[threads]]):
            if self.left_early is None:
                self.left_early = np.zeros(len(self.block_time), bool)
            self.left_early[early] = True

    def synchronise_blocks(self, threads: Indices, now: int) -> None:
        self.block_time = _updated(self.block_time, threads, now)
        if self._releases or self._observed or self.clocks is not None:
            self._meet(threads, threads // self.block_stride)

    def synchronise_lanes(self, threads: Indices, masks: Word, now: int) -> None:
        if self._releases or self._observed or self.clocks is not None:
            self._meet(threads, ((threads // WARP_SIZE) << 32) | masks.astype(np.int64))
        self._set_lane_times(threads, masks, now)

    def keep_step(self, threads: Indices, masks: Word, now: int, is_repeat: bool) -> None:
        """Lanes in lockstep. Unlike a barrier, this stands in for no fence.

        `is_repeat` says that each thread had this mask the last time too, so its partners have no news of other lanes.
        """
        if self.clocks is not None:
            clocks = self._fresh_clocks()
            for group in by_group(threads, ((threads // WARP_SIZE) << 32) | masks.astype(np.int64)):
                clocks[group] = joined(clocks[group].tolist())
        if not is_repeat:
            return self._set_lane_times(threads, masks, now)
        whole = masks == 0xFFFFFFFF
        self.warp_time = _updated(self.warp_time, threads[whole], now)
        if not whole.all():
            lanes, times = self._repeated or (np.zeros(len(self.warp_time), np.uint32), np.zeros_like(self.warp_time))
            lanes[threads[~whole]], times[threads[~whole]] = masks[~whole], now
            self._repeated = lanes, times

    def _catch_up(self) -> None:
        if self._repeated is not None and self.lane_time is not None:
            (lanes, times), self._repeated = self._repeated, None
            threads = np.flatnonzero(lanes)
            latest = np.maximum(self.lane_time[threads], _are_members(lanes[threads]) * times[threads, None])
            self.lane_time = _updated(self.lane_time, threads, latest)

    def lanes_met(self, thread: int, since: int) -> int:
        """The mask of the lanes of its warp with which it has synchronised after that time."""
        self._catch_up()
        if self.warp_time[thread] > since:
            return 0xFFFFFFFF
        return 0 if self.lane_time is None else int((1 << _LANES[self.lane_time[thread] > since]).sum())

    def _set_lane_times(self, threads: Indices, masks: Word, now: int) -> None:
        whole = np.broadcast_to(masks == 0xFFFFFFFF, threads.shape)
        self.warp_time = _updated(self.warp_time, threads[whole], now)
        if whole.all():
            return
        self._catch_up()
        if self.lane_time is None:
            self.lane_time = np.zeros((len(self.warp_time), WARP_SIZE), np.int32)
        threads, masks = threads[~whole], np.broadcast_to(masks, threads.shape)[~whole]
        members = _are_members(masks)
        # Happens-before is transitive, so a lane also takes the latest times of its partners.
        keys = ((threads // WARP_SIZE) << 32) | masks.astype(np.int64)
        _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        grouped = self.lane_time[threads[np.argsort(groups, kind="stable")]]
        incoming = np.maximum.reduceat(grouped, np.cumsum(sizes) - sizes)
        self.lane_time = _updated(self.lane_time, threads, np.where(members, now, incoming[groups]))

    def synchronise_with(self, threads: Indices, arrivals: Iterable[tuple[OrderingSnapshot, Indices]]) -> None:
        """A named barrier: `threads` come after what others of their blocks did until they arrived."""
        self._meet(threads, threads // self.block_stride)
        incoming: dict[int, list[VectorClock]] = defaultdict(list)
        for snapshot, arrived in arrivals:
            for group in by_group(arrived, arrived // self.block_stride):
                incoming[group[0] // self.block_stride].append(self.clock_at(snapshot, group))
        blocks = by_group(threads, threads // self.block_stride)
        self.join((group, VectorClock(incoming[group[0] // self.block_stride])) for group in blocks)

    def join(self, incoming: Iterable[tuple[Indices, VectorClock]]) -> None:
        """Each group of threads comes after all that the clock beside it lists."""
        clocks = self._fresh_clocks()
        for threads, other in incoming:
            before = clocks[threads].tolist()
            if before.count(before[0]) == len(before):
                clocks[threads] = joined([before[0], other])
            else:
                after = {clock: joined([clock, other]) for clock in set(before)}
                clocks[threads] = [after[clock] for clock in before]

    def release(self, threads: Indices, scope: Scope, now: int) -> None:
        """The first half of a fence: later strong writes publish all that precedes this step of theirs."""
        self._releases.setdefault(scope, _Releases()).fences.update(dict.fromkeys(threads.tolist(), self.snapshot(now)))

    def release_only(self, threads: Indices, clock: VectorClock) -> None:
        """A fence of the cluster's scope that releases just what the clock lists."""
        clocks = self._releases.setdefault(Scope.CLUSTER, _Releases()).clocks
        clocks |= {thread: VectorClock([clocks.get(thread), clock]) for thread in threads.tolist()}

    def fenced(self, threads: Indices, scope: Scope) -> VectorClock | None:
        """What a relaxed arrival by these threads publishes within that scope."""
        wide = [(each, releases) for each, releases in self._releases.items() if each.includes(scope)]
        return joined(
            self._released(each, [thread])
            for each, releases in wide
            for thread in (releases.fences.keys() | releases.clocks.keys()).intersection(threads.tolist())
        )

    def observe(self, threads: Indices, clock: VectorClock, scope: Scope) -> None:
        """A relaxed wait: a later fence of that scope acquires what the clock lists."""
        channel = _Channel(0, 0, scope)
        for thread in threads.tolist():
            self._observed[thread][channel] = VectorClock([self._observed[thread].get(channel), clock])

    def acquire(self, threads: Indices, scope: Scope = Scope.DEVICE) -> None:
        """The second half of a fence: what their strong reads saw published in this scope now precedes them."""
        if self._observed and (observers := self._observed.keys() & threads.tolist()):
            clocks = self._fresh_clocks()
            for thread in observers:
                self._take_observed(clocks, thread, [c for c in self._observed[thread] if scope.includes(c.scope)])

    def _take_observed(self, clocks: Objects, thread: int, channels: list[_Channel]) -> None:
        observed = self._observed[thread]
        clocks[thread] = joined([clocks.item(thread), *(observed.pop(channel, None) for channel in channels)])
        if not observed:
            del self._observed[thread]

    def hand_over(self, published: Published, offsets: Indices, threads: Indices, signal: Signal, now: int) -> None:
        """Strong accesses, in the order in which they take effect."""
        may_publish = signal.writes and (signal.releases or self._releases or self._released_through)
        if not (published or may_publish):
            return
        snapshot = self.snapshot(now)
        clocks = self._fresh_clocks() if signal.acquires else None
        scopes = [scope for scope in Scope if signal.scope.includes(scope)]
        if self.strides[Scope.CLUSTER] == self.block_stride and Scope.CLUSTER in scopes:
            scopes.remove(Scope.CLUSTER)
        for offset, thread in zip(offsets.tolist(), threads.tolist()):
            readers = {scope: (scope, (thread + self.first_number) // size) for scope, size in self.strides.items()}
            readers[Scope.DEVICE] = Scope.DEVICE, 0
            channels = [_Channel(id(published), offset, scope) for scope in scopes]
            present = published.get(offset, {})
            for channel in channels:
                if signal.reads and (seen := present.get(readers[channel.scope])):
                    self._observed[thread][channel] = joined([self._observed[thread].get(channel), seen]) or seen
            if clocks is not None:
                self._take_observed(clocks, thread, channels)
            if not signal.writes:
                continue
            if signal.releases:
                own = self.clock_at(snapshot, np.array([thread]))
                self._released_through |= {(thread, channel): own for channel in channels}
            # An atomic update passes on what it found published. A store ends that chain.
            present = published[offset] = present if signal.is_atomic else {}
            for channel in channels:
                fenced = (self._released(scope, [thread]) for scope in Scope if scope.includes(channel.scope))
                if released := joined([*fenced, self._released_through.get((thread, channel))]):
                    reader = readers[channel.scope]
                    present[reader] = VectorClock([present.get(reader), released], is_published=True)
            if not present:
                del published[offset]

    def _released(self, scope: Scope, threads: list[int]) -> VectorClock | None:
        """Pools what these threads have released."""
        if (releases := self._releases.get(scope)) is None:
            return None
        by_time: dict[int, tuple[OrderingSnapshot, list[int]]] = {}
        for thread in threads:
            if snapshot := releases.fences.pop(thread, None):
                by_time.setdefault(snapshot.time, (snapshot, []))[1].append(thread)
        fenced = [self.clock_at(snapshot, np.array(group)) for snapshot, group in by_time.values()]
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

    def clock_at(self, snapshot: OrderingSnapshot, threads: Indices) -> VectorClock:
        """All that these threads had done, or came after, when the snapshot was taken."""
        numbers = threads + self.first_number
        times = np.empty((3, len(threads)), np.int64)
        times[0], times[1], times[2] = snapshot.time, snapshot.warp_time[threads], snapshot.block_time[threads]
        entries = clock_entries(clock_keys(numbers, self.block_stride), times)
        if snapshot.lane_time is not None:
            keys = clock_keys(((numbers[:, None] & -WARP_SIZE) | _LANES).ravel(), self.block_stride)[0]
            entries = np.concatenate([entries, clock_entries(keys, snapshot.lane_time[threads].ravel())])
        return VectorClock(() if snapshot.clocks is None else set(snapshot.clocks[threads].tolist()), entries)

    def follows(self, threads: Indices, first: Word, last: Word, lanes: Word, time: Word) -> NDArray[np.bool_]:
        """Whether barriers of its block or warp put each thread after all of a set of accesses.

        The set was made by threads numbered `first` to `last`, in these lanes, no later than `time`.
        """
        me = (threads + self.first_number).astype(np.int32)
        ordered = (last == NOBODY) | ((first == me) & (last == me))
        if ordered.all():
            return ordered
        block_start = me // self.block_stride * self.block_stride
        in_block = (first >= block_start) & (last - block_start < self.block_stride)
        ordered |= in_block & (self.block_time.take(threads) > time)
        if ordered.all():
            return ordered
        in_warp = ((first ^ me) | (last ^ me)) < WARP_SIZE
        ordered |= in_warp & (self.warp_time.take(threads) > time)
        if self.lane_time is None:
            return ordered
        others = lanes.astype(np.uint32) & ~(np.uint32(1) << (me & (WARP_SIZE - 1)).view(np.uint32))
        if self._repeated is not None:
            partners, times = (column.take(threads) for column in self._repeated)
            others &= ~(partners * (times > time))
        ordered |= in_warp & (others == 0)
        if len(rest := np.flatnonzero(in_warp & ~ordered)):
            ordered[rest] = ((self.lane_time[threads[rest]] > time[rest, None]) | ~_are_members(others[rest])).all(
                axis=1
            )
        return ordered

    def left_behind(self, threads: Indices, first: Word, last: Word, time: Word) -> NDArray[np.bool_]:
        """Whether a set of writes may hold one that its thread made just before it exited, and that it never passed on.

        The answer is exact for the writes of one thread.
        """
        assert self.left_early is not None
        count, stride = len(self.left_early), self.block_stride
        first, last = first.astype(np.int64) - self.first_number, last.astype(np.int64) - self.first_number
        in_chunk = (first >= 0) & (first <= last) & (last < count)
        first, last = np.where(in_chunk, first, 0), np.where(in_chunk, last, 0)
        leavers = np.concatenate([[0], np.cumsum(self.left_early)])
        earliest = np.where(self.left_early, self.block_time, np.iinfo(np.int32).max).reshape(-1, stride).min(axis=1)
        met_block = np.where(first == last, self.block_time[first], earliest[first // stride])
        behind = in_chunk & (leavers[last + 1] > leavers[first]) & (met_block <= time)
        alone = np.flatnonzero(behind & (first == last))
        behind[alone] = ~self._passed_on(threads[alone], first[alone], time[alone])
        return behind

    def _passed_on(self, threads: Indices, writers: Indices, times: Word) -> NDArray[np.bool_]:
        """Whether each writer told a lane of its warp, which is that thread or went on to a barrier of that thread."""
        lanes, is_neighbour = (writers[:, None] & -WARP_SIZE) | _LANES, (writers ^ threads)[:, None] < WARP_SIZE
        told = self.warp_time[writers, None]
        self._catch_up()
        if self.lane_time is not None:
            told = np.maximum(told, self.lane_time[lanes, writers[:, None] % WARP_SIZE])
        met = np.maximum(self.block_time[lanes], np.where(is_neighbour, self.warp_time[lanes], 0))
        return ((told > times[:, None]) & ((met > told) | (lanes == threads[:, None]))).any(axis=1)

    def follows_each(self, threads: Indices, others: Word, times: Word, are_writes: bool = False) -> NDArray[np.bool_]:
        """Whether anything at all puts each thread after one access, made by the thread or agent of that number.

        A weak entry of a clock serves only for a read.
        """
        ordered, behind = np.zeros((2, len(threads)), bool)
        if (others < self._first_agent).any():
            ordered = self.follows(threads, others, others, 1 << (others & (WARP_SIZE - 1)).astype(np.int64), times)
        if are_writes and self.left_early is not None:
            behind = self.left_behind(threads, others, others, times)
            ordered &= ~behind
        if self.clocks is None or ordered.all():
            return ordered
        open_ = np.flatnonzero(~ordered)
        keys, askers, since = clock_keys(others[open_], self.block_stride), threads[open_], times[open_]
        of_thread, *of_peers = self._clock_table().times(askers, keys) > since
        ordered[open_] = is_strong = of_thread | (np.any(of_peers, axis=0) & ~behind[open_])
        if not (are_writes or is_strong.all()):
            ordered[open_] |= (self._clock_table().times(askers, ~keys) > since).any(axis=0)
        return ordered

    def _clock_table(self) -> ClockTable:
        assert self.clocks is not None
        if self._table is None or self._table.clocks is not self.clocks:
            self._table = ClockTable(self.clocks)
        return self._table

    def all_follow(
        self, firsts: Indices, width: int, others: Word, times: Word, are_writes: bool = True
    ) -> NDArray[np.bool_]:
        """As `follows_each`, for all the `width` threads of one block from each of `firsts`."""
        if width == 1 or not len(firsts):
            return self.follows_each(firsts, others, times, are_writes) if len(firsts) else np.ones(0, bool)
        starts, which = np.unique(firsts, return_inverse=True)
        groups, is_agent = starts[:, None] + np.arange(width), others >= self._first_agent
        ordered = np.zeros(len(firsts), bool)
        if not (is_agent.all() or (are_writes and self.left_early is not None)):
            in_block = others // self.block_stride == (firsts + self.first_number) // self.block_stride
            ordered = in_block & (self.block_time.take(groups).min(axis=1)[which] > times)
        if self.clocks is not None and is_agent.any():
            # Only a clock orders an agent, so one thread can answer for all that share its clock.
            is_shared = self._clock_table().are_shared(groups)[which]
            if len(asked := np.flatnonzero(is_agent & is_shared)):
                ordered[asked] = self.follows_each(firsts[asked], others[asked], times[asked], are_writes)
        if len(rest := np.flatnonzero(~ordered)):
            pairs = np.unique((firsts[rest] << 31) | others[rest], return_inverse=True)[1]
            _, distinct, which = np.unique((pairs << 31) | times[rest], return_index=True, return_inverse=True)
            asked = rest[distinct]
            members = (firsts[asked, None] + np.arange(width)).ravel()
            answers = self.follows_each(members, others[asked].repeat(width), times[asked].repeat(width), are_writes)
            ordered[rest] = np.asarray(answers.reshape(-1, width).all(axis=1))[which]
        return ordered

    def follow_table(self, threads: Indices, others: Indices, times: Indices) -> NDArray[np.bool_]:
        """[thread, other]: whether it comes after what that other thread of this chunk did until its time."""
        pairs = threads.repeat(len(others)), np.tile(others + self.first_number, len(threads))
        return self.follows_each(*pairs, np.tile(times, len(threads))).reshape(len(threads), -1)
