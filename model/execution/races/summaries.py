"""What a history keeps of the accesses of one mode, for each granule.

A summary is a range of threads, a mask of lanes and the latest time. It may fail to show that accesses are ordered, but
never shows it wrongly. Where threads synchronise more finely than by blocks and warps, a log of single accesses decides
what the summary leaves open.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from .accesses import AccessMode, Conflicts, Race, worse
from .ordering import NOBODY, Ordering

_PAIRS_AT_ONCE = 1 << 20
_SHORT_LOG, _LONG_LOG = 1 << 16, 1 << 21
_BATCH_WEIGHT = 32
"""The arrays of a batch take as much memory as so many entries, however few they hold."""
_LINE_PIECES = 8
"""A swizzled tile repeats after so many."""


class UnloggedAccesses(Exception):
    """A summary cannot settle a question, so the launch must start again and keep single accesses."""


def _unordered(
    candidates: Iterable[tuple[Indices, Word]],
    mode: AccessMode,
    threads: Indices,
    ordering: Ordering,
    observed: Indices,
    spared: int,
) -> Race | None:
    """As `Summary.find_race`, among single accesses of this mode. They come as from `_Log.pairs`."""
    stride, numbers, race = spared or ordering.block_stride, threads + ordering.first_number, None
    for which, (_, others, _, times, steps) in candidates:
        excused = (times < observed[which]) | ((others // stride == numbers[which] // stride) & bool(spared))
        if (ordered := excused | ordering.follows_each(threads[which], others, times, mode.writes)).all():
            continue
        in_step = ordered
        if ordering.by_lockstep is not None:
            in_step = ordered | ordering.by_lockstep.follows_each(threads[which], others, times)
        if not in_step.all():
            at = in_step.argmin()
            return Race(int(which[at]), int(others[at]), int(steps[at]), mode)
        at = np.where(ordered, -1, times).argmax()
        race = worse(race, Race(int(which[at]), int(others[at]), int(steps[at]), mode, int(times[at])))
    return race


class _Log:
    """Every access that a summary stands for, as columns (granule, thread, serial, time, step)."""

    def __init__(self, granules: int) -> None:
        self._entries = np.zeros((5, 0), np.int64)
        self._batches: list[tuple[Indices, Word, int, int, int]] = []
        """Those that `_entries` still lacks."""
        self._is_tidy = True
        self._serial = 0
        self.since = np.zeros(granules, np.int64)
        """Entries with a lower serial number are forgotten."""
        self._room = min(2 * granules + _SHORT_LOG, _LONG_LOG)
        """How many more may come before repeats are dropped. That gains little while most granules have none."""

    def add(self, granules: Indices, numbers: Word, forget: Indices, time: int, step: int) -> None:
        self.forget(forget)
        self._serial += 1
        self._batches.append((granules, numbers, self._serial, time, step))
        self._room -= len(granules) + _BATCH_WEIGHT
        if self._room < 0:
            self._room = self.entries().shape[1] + _SHORT_LOG

    def forget(self, granules: Indices) -> None:
        self.since[granules], self._is_tidy = self._serial + 1, False

    def entries(self) -> Indices:
        """Sorted by granule, with only the latest access of each thread."""
        if not self._is_tidy:
            batches = (np.stack(np.broadcast_arrays(*batch)) for batch in self._batches)
            entries = np.concatenate([self._entries, *batches], axis=1)
            entries = entries[:, entries[2] >= self.since[entries[0]]]
            keys = (entries[0] << 31) | entries[1]
            order = np.argsort(keys, kind="stable")
            self._entries = entries[:, order[np.diff(keys[order], append=-1) != 0]]
            self._batches, self._is_tidy = [], True
        return self._entries

    def refine(self, factor: int) -> None:
        self._entries = entries = np.repeat(self.entries(), factor, axis=1)
        entries[0] = entries[0] * factor + np.arange(entries.shape[1]) % factor
        self.since, self._is_tidy = np.repeat(self.since, factor), False

    def pairs(self, granules: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Indices into `granules`, each repeated beside every entry of that granule, in pieces of bounded size."""
        entries = self.entries()
        starts, stops = (np.searchsorted(entries[0], granules, side) for side in ("left", "right"))
        ends = np.cumsum(stops - starts)
        for first in range(0, ends[-1], _PAIRS_AT_ONCE):
            pair = np.arange(first, min(first + _PAIRS_AT_ONCE, ends[-1]))
            which = np.searchsorted(ends, pair, "right")
            yield which, entries[:, pair - ends[which] + stops[which]]


class Summary:
    """Per granule, a summary of the accesses of one mode. It is all that `Ordering.follows` needs to know of them."""

    _COLUMNS = ("first", "last", "lanes", "time", "step")

    def __init__(self, mode: AccessMode, granules: int, is_logged: bool) -> None:
        self.mode = mode
        self.last = np.full(granules, NOBODY, np.int32)
        self.first, self.time, self.step = (np.zeros(granules, np.int32) for _ in range(3))
        self.lanes = np.zeros(granules, np.uint32)
        self.log = _Log(granules) if is_logged else None

    def grow(self, granules: int) -> None:
        used = len(self.last)
        for name in self._COLUMNS:
            setattr(self, name, _extended(getattr(self, name), granules))
        self.last[used:] = NOBODY
        if self.log is not None:
            self.log.since = _extended(self.log.since, granules)

    def refine(self, factor: int) -> None:
        for name in self._COLUMNS:
            setattr(self, name, np.repeat(getattr(self, name), factor))
        if self.log is not None:
            self.log.refine(factor)

    def precede(self, granules: Indices, threads: Indices, ordering: Ordering) -> NDArray[np.bool_]:
        """By barriers alone."""
        last = self.last.take(granules)
        if last.max() == NOBODY:
            return np.ones(len(granules), bool)
        lanes = self.lanes if ordering.lane_time is None else self.lanes.take(granules)
        first, time = self.first.take(granules), self.time.take(granules)
        ordered = ordering.follows(threads, first, last, lanes, time)
        if self.mode.writes and ordering.left_early is not None:
            ordered &= ~ordering.left_behind(threads, first, last, time)
        return ordered

    def _candidates(self, granules: Indices) -> Iterable[tuple[Indices, Word]]:
        """As `_Log.pairs`."""
        last = self.last[granules]
        if self.log is not None and (self.first[granules] != last).any():
            return self.log.pairs(granules)
        return [(np.arange(len(granules)), np.stack([granules, last, last, self.time[granules], self.step[granules]]))]

    def latest_before(self, granules: Indices, threads: Indices, ordering: Ordering) -> Indices:
        """The time of the latest of these accesses that each thread follows, or 0."""
        latest = np.zeros(len(granules), np.int64)
        if self.log is None:
            return np.where(self.precede(granules, threads, ordering), self.time[granules], latest)
        used = np.flatnonzero(self.last[granules] != NOBODY)
        if not len(used):
            return latest
        for which, (_, others, _, times, _) in self._candidates(granules[used]):
            follows = ordering.follows_each(threads[used[which]], others, times, are_writes=True)
            np.maximum.at(latest, used[which], np.where(follows, times, 0))
        return latest

    def conflicts(self, granules: Indices, threads: Indices) -> Iterator[Conflicts]:
        """Of neighbours that differ only in their place, the first stands for all."""
        if (last := self.last.take(granules)).max() == NOBODY:
            return
        if (self.first.take(granules) == last)[last != NOBODY].all():
            times = self.time.take(granules)
            which = run_starts(threads, last, times)
            which = which[last[which] != NOBODY]
            others, times, steps = np.array([last[which], times[which], self.step[granules[which]]], np.int64)
            yield Conflicts(which, others, times, steps, self.mode)
            return
        if self.log is None:
            raise UnloggedAccesses
        used = np.flatnonzero(last != NOBODY)
        for which, (_, others, _, times, steps) in self.log.pairs(granules[used]):
            yield Conflicts(used[which], others, times, steps, self.mode)

    def clear(self, granules: Indices) -> None:
        if not len(granules := granules[self.last.take(granules) != NOBODY]):
            return
        self.last[granules] = NOBODY
        if self.log is not None:
            self.log.forget(granules)

    def find_race(
        self, granules: Indices, threads: Indices, ordering: Ordering, observed: Indices, spared: int
    ) -> Race | None:
        """For accesses that barriers alone do not put after these.

        Those made before the time in `observed` do not count, nor those of a thread's own block or cluster, if
        `spared` is the stride of that and not 0.
        """
        stride, numbers = spared or ordering.block_stride, threads + ordering.first_number
        first, last = self.first[granules], self.last[granules]
        by_lanes = ordering.lane_time is not None or ordering.by_lockstep is not None
        needs_log = by_lanes or (self.mode.writes and ordering.left_early is not None)
        if self.log is None and needs_log and (first != last).any():
            raise UnloggedAccesses
        if self.log is None and not by_lanes:
            in_block = (first // stride == numbers // stride) & (last // stride == numbers // stride)
            if (excused := (self.time[granules] < observed) | (in_block & bool(spared))).all():
                return None
            at = int(excused.argmin())
            ends, me = (int(first[at]), int(last[at])), int(numbers[at])
            other = max(ends, key=lambda thread: (thread // stride != me // stride, thread ^ me))
            return Race(at, other, int(self.step[granules[at]]), self.mode)
        return _unordered(self._candidates(granules), self.mode, threads, ordering, observed, spared)

    def find_any(self, granules: Indices) -> Race | None:
        """For accesses that may not meet these in any order."""
        if not (used := self.last.take(granules) != NOBODY).any():
            return None
        at = int(used.argmax())
        return Race(at, int(self.last[granules[at]]), int(self.step[granules[at]]), self.mode)

    def add(self, granules: Indices, numbers: Word, forget: Indices, time: int, step: int) -> bool:
        """Adds accesses by the threads with these numbers, and says whether a granule may now have several threads."""
        if self.log is not None:
            self.log.add(granules, numbers, forget, time, step)
        lanes = np.uint32(1) << (numbers & (WARP_SIZE - 1)).view(np.uint32)
        self.time[granules], self.step[granules] = time, step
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


class AgentSummary:
    """As `Summary`, where a granule never has more than one agent: for writes that replace, and reads with a slot.

    Its granules may be larger than the history's, since only such accesses split them.
    `precede`, `find_race` and `find_any` take the history's granules, and the others its own.
    """

    def __init__(self, mode: AccessMode, granules: int, shift: int) -> None:
        self.mode = mode
        self.shift = shift
        """From one of the history's granules to its own."""
        self.marks = np.zeros(granules, np.int64)
        """For each granule, an index into `_moments` above the number of an agent, or 0."""
        self._moments = np.zeros((2, 2), np.int64)
        """The time and the step of each batch of accesses."""
        self._batches = 0

    def grow(self, granules: int) -> None:
        self.marks = _extended(self.marks, granules >> self.shift)

    def refine(self, factor: int) -> None:
        self.shift += log2(factor)

    def split(self, factor: int) -> None:
        self.marks, self.shift = self.marks.repeat(factor), self.shift - log2(factor)

    def marks_for(self, agents: Indices, time: int, step: int) -> Indices:
        self._batches += 1
        if self._batches == len(self._moments):
            self._moments = np.concatenate([self._moments, self._moments])
        self._moments[self._batches] = time, step
        return agents | (self._batches << 31)

    def _accesses(self, marks: Indices) -> tuple[Indices, Indices, Indices]:
        """Their agents, times and steps."""
        times, steps = self._moments[marks >> 31].T
        return marks & ((1 << 31) - 1), times, steps

    def precede(self, granules: Indices, threads: Indices, ordering: Ordering) -> NDArray[np.bool_]:
        """No barrier orders an agent."""
        return self.marks.take(granules >> self.shift) == 0

    def find_race(
        self, granules: Indices, threads: Indices, ordering: Ordering, observed: Indices, spared: int
    ) -> Race | None:
        agents, times, steps = self._accesses(self.marks.take(granules >> self.shift))
        candidates = [(np.arange(len(granules)), np.stack([granules, agents, agents, times, steps]))]
        return _unordered(candidates, self.mode, threads, ordering, observed, spared)

    def find_any(self, granules: Indices) -> Race | None:
        if not len(used := np.flatnonzero(marks := self.marks.take(granules >> self.shift))):
            return None
        agents, _, steps = self._accesses(marks[used[:1]])
        return Race(int(used[0]), agents.item(), steps.item(), self.mode)

    def conflicts(self, granules: Indices, threads: Indices) -> Iterator[Conflicts]:
        """Of those that differ only in their place, the first stands for any that is a line or one place further."""
        marks, line = self.marks.take(granules), _LINE_PIECES
        is_new = marks != 0
        is_new[line:] &= (marks[line:] != marks[:-line]) | (threads[line:] != threads[:-line])
        if len(which := is_new.nonzero()[0]):
            which = which[run_starts(marks[which], threads[which])]
            yield Conflicts(which, *self._accesses(marks[which]), self.mode)


def run_starts(first: Word, *others: Word) -> Indices:
    """The indices at which any of these columns differs from its entry before, and 0."""
    is_new = np.ones(len(first), bool)
    np.not_equal(first[1:], first[:-1], out=is_new[1:])
    for column in others:
        is_new[1:] |= column[1:] != column[:-1]
    return is_new.nonzero()[0]


def _extended(column: Word, length: int) -> Word:
    """With zeros, which take no memory yet."""
    longer = np.zeros(length, column.dtype)
    longer[: len(column)] = column
    return longer


def log2(power: int) -> int:
    return power.bit_length() - 1
