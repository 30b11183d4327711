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
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices

_KEY_RANGE = 1 << 34
"""More than any two keys differ by."""
_TIME_BITS = 31
_LAST_TIME = (1 << _TIME_BITS) - 1
_NO_ENTRIES = np.zeros(0, np.int64)
_NO_KEY = np.array([_KEY_RANGE])
_KINDS = np.arange(3)[:, None]


@cache
def _group_sizes(block_stride: int) -> Indices:
    return np.array([[1], [WARP_SIZE], [block_stride]])


def clock_keys(numbers: Indices, block_stride: int) -> Indices:
    """The keys under which a clock lists these threads, their warps and their blocks, as three rows."""
    return 3 * (numbers // _group_sizes(block_stride)) + _KINDS


def clock_entries(keys: Indices, times: Indices | int) -> Indices:
    """Sorting them sorts by key, and then by time."""
    return ((keys << _TIME_BITS) | times).ravel()


class VectorClock:
    """`entries` are from `clock_entries`. `is_published` marks the clock of a memory location."""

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
        # Where all entries lie above a key, this finds the last, which then has another key too.
        found = self.entries[self.entries.searchsorted((keys << _TIME_BITS) | _LAST_TIME, "right") - 1]
        return (found & _LAST_TIME) * (found >> _TIME_BITS == keys)

    def covers(self, keys: Indices, times: Indices, weakly: bool = False) -> NDArray[np.bool_]:
        """Whether it lists each step, given the three rows of `clock_keys` for its thread."""
        return self.times(np.concatenate([keys, ~keys]) if weakly else keys).max(axis=0) > times

    def weakened(self) -> VectorClock:
        self._merge(published_first=True)
        return VectorClock([], np.minimum(self.entries, self.entries ^ ~_LAST_TIME))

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
        entries = np.concatenate([node.entries for node in seen])
        entries.sort()
        keys = entries >> _TIME_BITS
        is_latest = keys != np.concatenate([keys[1:], _NO_KEY])
        self.entries, self.sources, self.is_merged = entries[is_latest], (), True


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
        clocks = self.clocks[threads].tolist()
        if new := [clock for clock in set(clocks) if clock not in self._known]:
            starts = _KEY_RANGE * (len(self._known) + np.arange(len(new)))
            self._known |= zip(new, starts.tolist())
            for clock in new:
                clock._merge(published_first=True)
            entries = np.concatenate([clock.entries for clock in new])
            keys = (entries >> _TIME_BITS) + starts.repeat([len(clock.entries) for clock in new])
            self._keys = np.concatenate([self._keys, keys])
            self._times = np.concatenate([self._times, entries & _LAST_TIME])
        self._starts[threads] = list(map(self._known.__getitem__, clocks))
