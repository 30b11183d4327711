"""Proxy fences (PTX ISA, "Proxies" and "membar/fence").

An access through one proxy sees a write through another only if a proxy fence lies on a path of happens-before from
the write to it. The fence may be the writer's, the user's, or that of any thread in between.

Invariant: a write counts as fenced for a group of threads only if, for each of them, some thread that it follows took
a fence of the right kind at a time when that one followed the write.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices
from ..chunk import Chunk
from ..races.ordering import Ordering, OrderingSnapshot, by_group
from ..races.vector_clocks import clock_keys


class Writes(NamedTuple):
    """Earlier writes, each with the first of the `width` threads that are to see it."""

    firsts: Indices
    width: int
    writers: Indices
    times: Indices

    def only(self, chosen: Indices) -> Writes:
        return Writes(self.firsts[chosen], self.width, self.writers[chosen], self.times[chosen])


class _Fence(NamedTuple):
    snapshot: OrderingSnapshot
    has_fenced: NDArray[np.bool_]
    """For each thread."""


class Proxies:
    def __init__(self, chunk: Chunk, ordering: Ordering) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self._fences: dict[Hashable, list[_Fence]] = defaultdict(list)

    def fence(self, kind: Hashable, threads: Indices) -> None:
        has_fenced = np.zeros(self.chunk.count, bool)
        has_fenced[threads] = True
        self._fences[kind].append(_Fence(self.ordering.snapshot(self.chunk.time), has_fenced))

    def fence_async(self, space: str | None, threads: Indices) -> None:
        """Each block's shared memory has a kind of its own, since a fence for `shared::cta` covers no other's."""
        launch = self.chunk.launch
        if space in (None, "global"):
            self.fence("global", threads)
        if space == "global":
            return
        ranks = threads % launch.cluster_stride // launch.block_stride
        for rank in range(launch.cluster_blocks):
            if len(fencers := threads[ranks == rank] if space == "shared::cta" else threads):
                self.fence(("shared", rank), fencers)

    def unfenced(self, kind: Hashable, writes: Writes) -> Indices:
        """The indices of those that lack such a fence. The cheap tests settle nearly all."""
        left = np.arange(len(writes.firsts))
        for test in (self._by_writers, self._by_users, self._by_anyone):
            for fence in reversed(self._fences[kind]):
                if not (is_earlier := writes.times[left] < fence.snapshot.time).any():
                    break
                is_earlier[is_earlier] = test(fence, writes.only(left[is_earlier]))
                left = left[~is_earlier]
        return left

    def _by_writers(self, fence: _Fence, writes: Writes) -> NDArray[np.bool_]:
        writers = writes.writers - self.ordering.first_number
        is_fenced = (writers >= 0) & (writers < self.chunk.count)
        is_fenced[is_fenced] = fence.has_fenced[writers[is_fenced]]
        firsts, width, numbers, times = writes.only(np.flatnonzero(is_fenced))
        is_fenced[is_fenced] = self.ordering.all_follow(
            firsts, width, numbers, np.full_like(times, fence.snapshot.time)
        )
        return is_fenced

    def _by_users(self, fence: _Fence, writes: Writes) -> NDArray[np.bool_]:
        fencers = np.concatenate([[0], np.cumsum(fence.has_fenced)])
        is_fenced = fencers[writes.firsts + writes.width] - fencers[writes.firsts] == writes.width
        is_fenced[is_fenced] = self.ordering.as_of(fence.snapshot).all_follow(*writes.only(np.flatnonzero(is_fenced)))
        return is_fenced

    def _by_anyone(self, fence: _Fence, writes: Writes) -> NDArray[np.bool_]:
        ordering, fencers = self.ordering, np.flatnonzero(fence.has_fenced)
        is_fenced, times = np.zeros(len(writes.firsts), bool), np.full(len(fencers), fence.snapshot.time)
        for own in by_group(np.arange(len(is_fenced)), writes.firsts):
            firsts = np.full(len(fencers), writes.firsts[own[0]])
            followed = fencers[ordering.all_follow(firsts, writes.width, fencers + ordering.first_number, times)]
            if len(followed):
                keys = clock_keys(writes.writers[own], ordering.block_stride)
                is_fenced[own] = ordering.clock_at(fence.snapshot, followed).covers(keys, writes.times[own])
        return is_fenced
