"""The record of a region's accesses, in which races are found.

Two accesses to one byte race if one writes, one is not strong, and nothing orders them. That is a property of the
program, so the verdict does not depend on the order in which the emulator happened to run the threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..words import Indices, Word
from .ordering import NOBODY, Ordering, Published

_PAIRS_AT_ONCE = 1 << 20
_SHORT_LOG = 1 << 16


class Role(Enum):
    """Strong accesses are the atomic ones, and those through which threads signal to each other."""

    READ = (False, False)
    WRITE = (True, False)
    STRONG_READ = (False, True)
    STRONG_WRITE = (True, True)

    def __init__(self, writes: bool, is_strong: bool) -> None:
        self.writes = writes
        self.is_strong = is_strong


class Race(NamedTuple):
    access: int
    """Which of the present ones."""
    other_thread: int
    other_step: int
    other_role: Role


class Visit(NamedTuple):
    """One instruction's accesses."""

    offsets: Indices
    size: int
    threads: Indices
    role: Role
    time: int
    step: int


class _Log:
    """Every access that a summary stands for, as columns (granule, thread, serial, time, step)."""

    def __init__(self, granules: int) -> None:
        self.batches = [np.zeros((5, 0), np.int64)]
        self.serial = 0
        self.since = np.zeros(granules, np.int64)
        """Entries with a lower serial number are forgotten."""
        self.room = _SHORT_LOG

    def add(self, granules: Indices, numbers: Word, forget: Indices, time: int, step: int) -> None:
        self.serial += 1
        self.since[forget] = self.serial
        self.batches.append(np.stack(np.broadcast_arrays(granules, numbers, self.serial, time, step)))
        self.room -= len(granules)
        if self.room < 0:
            self.room = self.entries().shape[1] + _SHORT_LOG

    def entries(self) -> Indices:
        """Sorted by granule, with only the latest access of each thread."""
        if len(self.batches) > 1:
            entries = np.concatenate(self.batches, axis=1)
            entries = entries[:, entries[2] >= self.since[entries[0]]]
            keys = entries[0] << 31 | entries[1]
            order = np.argsort(keys, kind="stable")
            self.batches = [entries[:, order[np.diff(keys[order], append=-1) != 0]]]
        return self.batches[0]

    def refine(self, factor: int) -> None:
        entries = np.repeat(self.entries(), factor, axis=1)
        entries[0] = entries[0] * factor + np.arange(entries.shape[1]) % factor
        self.batches, self.since = [entries[:, :0], entries], np.repeat(self.since, factor)

    def pairs(self, granules: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Indices into `granules`, each repeated beside every entry of that granule, in pieces of bounded size."""
        entries = self.entries()
        starts, stops = (np.searchsorted(entries[0], granules, side) for side in ("left", "right"))
        ends = np.cumsum(stops - starts)
        for first in range(0, ends[-1], _PAIRS_AT_ONCE):
            pair = np.arange(first, min(first + _PAIRS_AT_ONCE, ends[-1]))
            which = np.searchsorted(ends, pair, "right")
            yield which, entries[:, pair - ends[which] + stops[which]]


class _Accesses:
    """Per granule, a summary of the accesses of one role. It is all that `Ordering.follows` needs to know of them."""

    _COLUMNS = ("first", "last", "lanes", "time", "step")

    def __init__(self, role: Role, granules: int, is_logged: bool) -> None:
        self.role = role
        self.last = np.full(granules, NOBODY, np.int32)
        self.first, self.time, self.step = (np.zeros(granules, np.int32) for _ in range(3))
        self.lanes = np.zeros(granules, np.uint32)
        self.log = _Log(granules) if is_logged else None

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
        return ordering.follows(threads, self.first.take(granules), last, lanes, self.time.take(granules))

    def find_race(self, granules: Indices, threads: Indices, ordering: Ordering) -> Race | None:
        """For accesses that barriers alone do not put after these."""
        first, last, number = self.first[granules], self.last[granules], int(threads[0]) + ordering.first_thread
        if self.log is None:
            other = max(int(first[0]), int(last[0]), key=lambda thread: thread ^ number)
            return Race(0, other, int(self.step[granules[0]]), self.role)
        candidates = self.log.pairs(granules)
        if (first == last).all():
            entries = np.stack([granules, last, last, self.time[granules], self.step[granules]])
            candidates = [(np.arange(len(granules)), entries)]
        for which, (_, others, _, times, steps) in candidates:
            if not (ordered := ordering.follows_each(threads[which], others, times)).all():
                at = ordered.argmin()
                return Race(int(which[at]), int(others[at]), int(steps[at]), self.role)
        return None

    def add(self, granules: Indices, numbers: Word, forget: Indices, time: int, step: int) -> bool:
        """Adds accesses by the threads with these numbers, and says whether a granule may now have several threads."""
        if self.log is not None:
            self.log.add(granules, numbers, forget, time, step)
        lanes = np.uint32(1) << (numbers & WARP_SIZE - 1).view(np.uint32)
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


class Findings(NamedTuple):
    race: Race | None = None
    is_contended: bool = False
    """A strong write and another strong access, or two writes of this visit, may come in either order."""
    meets_strong_read: bool = False


class History:
    """The accesses to each granule of a region that later ones must follow. A granule is the smallest access."""

    def __init__(self, size: int, granule: int, is_logged: bool) -> None:
        """Summaries are enough for whole blocks and warps. With `is_logged`, single accesses are kept as well."""
        self.size = size
        self.granule = granule
        self.is_logged = is_logged
        self.accesses: dict[Role, _Accesses] = {}
        self.published: Published = {}
        self.operations: set[str] = set()
        """Of the strong writes."""

    def bytes_with(self, role: Role) -> NDArray[np.bool_]:
        if role not in self.accesses:
            return np.zeros(self.size, bool)
        return np.repeat(self.accesses[role].last != NOBODY, self.granule)

    def record(
        self,
        visit: Visit,
        ordering: Ordering,
        unchanged: Callable[[], NDArray[np.bool_]] | None = None,
        sees_earlier: bool = False,
    ) -> Findings:
        """`unchanged` says which writes store what is already there: such a write does not race with other writes.

        With `sees_earlier`, a strong write returns what the ones before it left, and so comes after them.
        """
        granules, threads, span = self._granules(visit)
        role, contended, meets_read = visit.role, False, False
        own, forget = self.accesses.get(role) or _Accesses(role, self.size // self.granule, self.is_logged), granules
        for other in self.accesses.values():
            conflicts = role.writes or other.role.writes
            if not (conflicts or other is own) or (ordered := other.precede(granules, threads, ordering)).all():
                continue
            if other is own:
                # Accesses that precede this one can be forgotten: whatever follows this one follows them.
                forget = granules[ordered]
            if conflicts and role.is_strong and other.role.is_strong:
                contended, meets_read = contended or other.role.writes, meets_read or not other.role.writes
            elif conflicts:
                is_repeat = other is own and unchanged is not None and np.repeat(unchanged(), span)
                suspects = np.flatnonzero(~(ordered | is_repeat))
                if len(suspects) and (race := other.find_race(granules[suspects], threads[suspects], ordering)):
                    return Findings(race._replace(access=int(suspects[race.access]) // span))
                if other is own:
                    forget = granules[ordered | np.logical_not(is_repeat)]
        self.accesses[role] = own
        numbers = (threads + ordering.first_thread).astype(np.int32)
        if sees_earlier:
            latest = len(granules) - 1 - np.unique(granules[::-1], return_index=True)[1]
            own.add(granules[latest], numbers[latest], granules[latest], visit.time, visit.step)
            contended |= len(latest) < len(granules)
        elif own.add(granules, numbers, forget, visit.time, visit.step) and role.writes:
            contended |= bool((own.first[granules] != own.last[granules]).any())
        return Findings(None, contended, meets_read)

    def _granules(self, visit: Visit) -> tuple[Indices, Indices, int]:
        """Each granule that is touched, its thread, and how many of them make one access."""
        if visit.size < self.granule:
            for accesses in self.accesses.values():
                accesses.refine(self.granule // visit.size)
            self.granule = visit.size
        span, granules = visit.size // self.granule, visit.offsets >> self.granule.bit_length() - 1
        if span == 1:
            return granules, visit.threads, span
        return (granules[:, None] + np.arange(span)).ravel(), np.repeat(visit.threads, span), span
