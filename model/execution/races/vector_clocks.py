"""Vector clocks (Fidge; Mattern), for the orderings that the times of a block's or a warp's barriers cannot express.

A clock maps threads, warps and blocks to times: all that such a one did before its time precedes the clock's holder. A
key that is absent has the time 0. The complement of a key is its *weak* form: such an entry says that those steps have
been executed, and so that their reads are over, but not that their writes can be seen.

Invariant: a clock's time for a key is the maximum over its own `entries` and those of all its `sources`, at any depth,
and never changes. So clocks can share their sources, a join costs nothing until `times` is asked, and `_merge` may
flatten any clock in place. Times are below 2^31, so that a key and a time pack into one int64.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices

_KEY_RANGE = 1 << 34
"""More than any two keys differ by."""
_NO_ENTRIES = np.zeros((2, 0), np.int64)


def clock_keys(numbers: Indices, block_stride: int) -> Indices:
    """The keys under which a clock lists these threads, their warps and their blocks, as three rows."""
    numbers = numbers.astype(np.int64)
    return np.array([3 * numbers, 3 * (numbers // WARP_SIZE) + 1, 3 * (numbers // block_stride) + 2])


class VectorClock:
    """`entries` is a row of keys over a row of times. `is_published` marks the clock of a memory location."""

    __slots__ = ("entries", "is_merged", "is_published", "sources")

    def __init__(
        self, sources: Iterable[VectorClock | None], entries: Indices = _NO_ENTRIES, is_published: bool = False
    ) -> None:
        self.sources = tuple(filter(None, sources))
        self.entries = entries
        self.is_published = is_published
        self.is_merged = False

    def times(self, keys: Indices) -> Indices:
        """Zero for a key that it does not list."""
        self._merge(published_first=True)
        listed, times = self.entries
        found = np.minimum(np.searchsorted(listed, keys), len(listed) - 1)
        return np.where(listed[found] == keys, times[found], 0)

    def covers(self, keys: Indices, times: Indices, weakly: bool = False) -> NDArray[np.bool_]:
        """Whether it lists each step, given the three rows of `clock_keys` for its thread."""
        return self.times(np.concatenate([keys, ~keys]) if weakly else keys).max(axis=0) > times

    def weakened(self) -> VectorClock:
        self._merge(published_first=True)
        keys, times = self.entries
        return VectorClock([], np.stack([np.minimum(keys, ~keys), times]))

    def _merge(self, published_first: bool) -> None:
        """Replaces the sources by their entries.

        Merging a location's clock in place cuts the chain behind it, so the next owner of a lock does not walk it.
        """
        if self.is_merged:
            return
        stack: list[VectorClock] = [self]
        seen = set(stack)
        while stack:
            if (node := stack.pop()).is_published and published_first:
                node._merge(published_first=False)
            stack += [source for source in node.sources if source not in seen]
            seen.update(node.sources)
        keys, times = np.concatenate([node.entries for node in seen], axis=1)
        packed = np.sort((keys << 31) | times)
        packed = packed[np.append((packed[1:] >> 31) != (packed[:-1] >> 31), True)]
        self.entries, self.sources, self.is_merged = np.array([packed >> 31, packed & ((1 << 31) - 1)]), (), True


def joined(clocks: Iterable[VectorClock | None]) -> VectorClock | None:
    distinct = set(filter(None, clocks))
    return VectorClock(distinct) if len(distinct) > 1 else next(iter(distinct), None)


class ClockTable:
    """Answers for the clocks of many threads at once. Each is entered when it is first asked about."""

    def __init__(self, clocks: NDArray[Any]) -> None:
        self.clocks = clocks
        """For each thread, one or None."""
        self._starts = np.full(len(clocks), -1, np.int64)
        """For each thread, what is added to a key to find it among those of its clock."""
        self._known: dict[VectorClock | None, int] = {None: 0}
        self._keys = self._times = np.zeros(1, np.int64)

    def times(self, threads: Indices, keys: Indices) -> Indices:
        """As `VectorClock.times`, with a thread for each column of keys."""
        wanted = keys + self._starts_of(threads)
        found = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        return np.where(self._keys[found] == wanted, self._times[found], 0)

    def are_shared(self, threads: Indices) -> NDArray[np.bool_]:
        """Whether the threads of each row have one clock."""
        starts = self._starts_of(threads)
        return (starts == starts[:, :1]).all(axis=1)

    def _starts_of(self, threads: Indices) -> Indices:
        if (is_new := self._starts.take(threads) < 0).any():
            self._enter(threads[is_new])
        return self._starts.take(threads)

    def _enter(self, threads: Indices) -> None:
        threads = np.flatnonzero(np.bincount(threads))
        clocks, keys, times = self.clocks[threads].tolist(), [self._keys], [self._times]
        for clock in dict.fromkeys(clocks).keys() - self._known.keys():
            clock._merge(published_first=True)
            self._known[clock] = start = len(self._known) * _KEY_RANGE
            keys.append(clock.entries[0] + start)
            times.append(clock.entries[1])
        self._starts[threads] = list(map(self._known.__getitem__, clocks))
        self._keys, self._times = np.concatenate(keys), np.concatenate(times)
