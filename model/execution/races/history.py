"""The record of a region's accesses, in which races are found (PTX ISA, "Conflict and Data-races").

Two accesses to one byte race if one writes, they are not morally strong, and nothing orders them. That is a property of
the program, so the verdict does not depend on the order in which the emulator happened to run the threads. Weak writes
of the value that is already there do not race with each other, and a non-coherent load races with every write.

Invariant: until a race is found, each access that was kept is either covered by the summary of its granule and mode, or
precedes one that is. Happens-before is transitive, so a new access that follows those follows all of them. An atomic
whose result is used counts as following the earlier ones of its mode, since it reads what they left.

A summary is a range of threads, a mask of lanes and the latest time. It may fail to show that accesses are ordered, but
never shows it wrongly. Where threads synchronise more finely than by blocks and warps, a log of single accesses decides
what the summary leaves open. Weak writes of one instruction that meet are compared by value, in `Memory._store`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ..code.program import Scope
from .ordering import NOBODY, Ordering, Published
from .slots import Slots

_PAIRS_AT_ONCE = 1 << 20
_SHORT_LOG = 1 << 16
_UNPACKED_BYTES = 1 << 27
"""The history of a larger region has room only for the parts that are touched."""


class UnloggedAccesses(Exception):
    """A summary cannot settle a question, so the launch must start again and keep single accesses."""


class Proxy(Enum):
    """The way in which an access reaches memory. Its value names the fence that it needs after any other."""

    GENERIC = "fence"
    ASYNC = "fence.proxy.async"
    TENSORMAP = "fence.proxy.tensormap that releases and one that acquires"


class AccessMode(NamedTuple):
    """Strong accesses are the atomic ones, and those through which threads signal to each other."""

    writes: bool
    scope: Scope | None = None
    """Of a strong access."""
    element_bytes: int = 0
    """Of a strong access; 0 if it may meet any size."""
    is_atomic: bool = False
    observes: bool = False
    """Whether it is strong and its thread gets the value, so that the write of that value precedes what follows."""
    is_noncoherent: bool = False
    proxy: Proxy = Proxy.GENERIC
    by_agent: bool = False
    """Whether it is made by an operation in flight. The next two fields are for such a one."""
    reduction: str = ""
    slot: int | None = None
    """Of a read, a number that no other agent which can reach that memory has."""

    @property
    def has_one_agent(self) -> bool:
        """Whether a summary of this mode never has more for a granule, and so needs no log."""
        return self.by_agent and (self.slot is not None or (self.writes and not self.reduction))

    @property
    def is_strong(self) -> bool:
        return self.scope is not None

    def overlaps_wholly(self, other: AccessMode) -> bool:
        """For strong accesses. Atomic updates of different sizes still exclude each other."""
        sizes = {self.element_bytes, other.element_bytes} - {0}
        return len(sizes) < 2 or (self.is_atomic and other.is_atomic)


class Race(NamedTuple):
    which: int
    """The index of one of the present accesses."""
    other_thread: int
    other_step: int
    other_mode: AccessMode
    lockstep_time: int | None = None
    """If lockstep would order the two, the time of the other."""

    @property
    def rank(self) -> float:
        """Which to report: an ordinary race, or else the latest, since a barrier after that mends the earlier too."""
        return inf if self.lockstep_time is None else self.lockstep_time


def _worse(race: Race | None, other: Race | None) -> Race | None:
    return max(filter(None, (race, other)), key=lambda each: each.rank, default=None)


class Access(NamedTuple):
    """One instruction's accesses."""

    offsets: Indices
    size: int
    threads: Indices
    mode: AccessMode
    time: int
    step: int


class Conflicts(NamedTuple):
    """Earlier accesses of one mode, each with the index of a present one that it conflicts with."""

    which: Indices
    others: Indices
    times: Indices
    steps: Indices
    mode: AccessMode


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
            keys = (entries[0] << 31) | entries[1]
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


class _Summary:
    """Per granule, a summary of the accesses of one mode. It is all that `Ordering.follows` needs to know of them."""

    _COLUMNS = ("first", "last", "lanes", "time", "step")

    def __init__(self, mode: AccessMode, granules: int, is_logged: bool) -> None:
        self.mode = mode
        self.last = np.full(granules, NOBODY, np.int32)
        self.first, self.time, self.step = (np.zeros(granules, np.int32) for _ in range(3))
        self.lanes = np.zeros(granules, np.uint32)
        self.log = _Log(granules) if is_logged and not mode.has_one_agent else None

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
        if self.mode.has_one_agent or (self.first.take(granules) == last)[last != NOBODY].all():
            times = self.time.take(granules)
            is_new = np.append(
                True, (threads[1:] != threads[:-1]) | (last[1:] != last[:-1]) | (times[1:] != times[:-1])
            )
            which = np.flatnonzero(is_new & (last != NOBODY))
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
            self.log.since[granules] = self.log.serial + 1
            self.log.batches.append(self.log.batches[0][:, :0])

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
        if self.log is None and not (by_lanes or self.mode.has_one_agent):
            in_block = (first // stride == numbers // stride) & (last // stride == numbers // stride)
            if (excused := (self.time[granules] < observed) | (in_block & bool(spared))).all():
                return None
            at = int(excused.argmin())
            ends, me = (int(first[at]), int(last[at])), int(numbers[at])
            other = max(ends, key=lambda thread: (thread // stride != me // stride, thread ^ me))
            return Race(at, other, int(self.step[granules[at]]), self.mode)
        race = None
        for which, (_, others, _, times, steps) in self._candidates(granules):
            excused = (times < observed[which]) | ((others // stride == numbers[which] // stride) & bool(spared))
            if (ordered := excused | ordering.follows_each(threads[which], others, times, self.mode.writes)).all():
                continue
            in_step = ordered
            if ordering.by_lockstep is not None:
                in_step = ordered | ordering.by_lockstep.follows_each(threads[which], others, times)
            if not in_step.all():
                at = in_step.argmin()
                return Race(int(which[at]), int(others[at]), int(steps[at]), self.mode)
            at = np.where(ordered, -1, times).argmax()
            race = _worse(race, Race(int(which[at]), int(others[at]), int(steps[at]), self.mode, int(times[at])))
        return race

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


class Findings(NamedTuple):
    race: Race | None = None
    is_contended: bool = False
    """A strong write and another strong access, or two of this instruction's writes, may come in either order."""
    meets_strong_read: bool = False


class History:
    """The accesses to each granule of a region that later ones must follow. A granule is the smallest access."""

    def __init__(self, size: int, granule: int, is_logged: bool, is_sparse: bool = False) -> None:
        """Summaries are enough for whole blocks and warps. With `is_logged`, single accesses are kept as well."""
        self.slots = Slots(size) if is_sparse or size > _UNPACKED_BYTES else None
        self.size = size if self.slots is None else 0
        """The bytes for which the summaries have room."""
        self.granule = granule
        self.is_logged = is_logged
        self.summaries: dict[AccessMode, _Summary] = {}
        self.published: Published = {}
        self.operations: set[str] = set()
        """Of the strong writes."""

    def _own(self, mode: AccessMode) -> _Summary:
        if mode not in self.summaries:
            self.summaries[mode] = _Summary(mode, self.size // self.granule, self.is_logged or mode.by_agent)
        return self.summaries[mode]

    def record(
        self,
        access: Access,
        ordering: Ordering,
        unchanged: Callable[[], NDArray[np.bool_]] | None = None,
        is_kept: bool = True,
    ) -> Findings:
        """`unchanged` says which writes store what is already there: such a write does not race with other writes."""
        granules, threads, span = self.granules(access)
        mode, race, contended, meets_read = access.mode, None, False, False
        own, forget = self._own(mode), granules
        for other in self.summaries.values():
            conflicts = mode.writes or other.mode.writes
            if conflicts and (mode.is_noncoherent or other.mode.is_noncoherent):
                race = _worse(race, other.find_any(granules))
                continue
            if not (conflicts or other is own) or (ordered := other.precede(granules, threads, ordering)).all():
                continue
            if other is own:
                # Accesses that precede this one can be forgotten: whatever follows this one follows them.
                forget = granules[ordered]
            if not conflicts:
                continue
            are_strong = mode.is_strong and other.mode.is_strong and mode.overlaps_wholly(other.mode)
            if are_strong:
                contended, meets_read = contended or other.mode.writes, meets_read or other.mode.observes
                if mode.scope is other.mode.scope is Scope.DEVICE:
                    continue
            elif other is own:
                is_repeat = False if unchanged is None else np.repeat(unchanged(), span)
                forget, ordered = granules[ordered | np.logical_not(is_repeat)], ordered | is_repeat
            if (race is None or race.rank < inf) and len(suspects := np.flatnonzero(~ordered)):
                asked = granules[suspects], threads[suspects], ordering
                # Strong accesses are morally strong only within the narrower of their scopes.
                scopes = (mode.scope, other.mode.scope) if are_strong else ()
                spared = min((stride for scope, stride in ordering.strides.items() if scope in scopes), default=0)
                observed = np.zeros(len(suspects), np.int64) if are_strong else self._observed(other.mode, *asked)
                if found := other.find_race(*asked, observed, spared):
                    race = _worse(race, found._replace(which=int(suspects[found.which])))
        numbers = (threads + ordering.first_number).astype(np.int32)
        if mode.writes and mode.scope in ordering.strides:
            race = _worse(race, _across_scopes(granules, numbers, ordering.strides[mode.scope], access))
        if mode.writes and mode.observes:
            # Each returns what the ones before it left, and so comes after them.
            latest = len(granules) - 1 - np.unique(granules[::-1], return_index=True)[1]
            own.add(granules[latest], numbers[latest], granules[latest], access.time, access.step)
            contended |= len(latest) < len(granules)
        elif is_kept and own.add(granules, numbers, forget, access.time, access.step) and mode.writes:
            contended |= bool((own.first[granules] != own.last[granules]).any())
        if race is not None:
            race = race._replace(which=race.which // span)
        return Findings(race, contended, meets_read)

    def record_copy(self, access: Access, agents: Indices) -> None:
        """The access of a `cp.async` whose start was checked. `agents` has an entry for each thread of the chunk."""
        granules, threads, _ = self.granules(access)
        numbers = agents[threads].astype(np.int32)
        forget = granules if access.mode.writes else granules[:0]
        self._own(access.mode).add(granules, numbers, forget, access.time, access.step)

    def conflicts(self, granules: Indices, threads: Indices, mode: AccessMode) -> Iterator[Conflicts]:
        """All that an access of this mode would have to follow."""
        for other in list(self.summaries.values()):
            if mode.writes or other.mode.writes:
                yield from other.conflicts(granules, threads)

    def add(self, granules: Indices, numbers: Indices, access: Access) -> None:
        """Accesses that were checked, by the threads or agents with these numbers."""
        own = self._own(access.mode)
        if access.mode.has_one_agent:
            own.first[granules] = own.last[granules] = numbers.astype(np.int32)
            own.time[granules], own.step[granules] = access.time, access.step
        else:
            unused = granules[own.last.take(granules) == NOBODY]
            own.add(granules, numbers.astype(np.int32), unused, access.time, access.step)

    def replace(self, granules: Indices, agents: Indices, access: Access) -> int | None:
        """Writes that follow all earlier accesses. Gives the index of one that meets another of them, if any does."""
        own, marks = self._own(access.mode), np.arange(len(granules))
        for other in self.summaries.values():
            if other is not own:
                other.clear(granules)
        own.step[granules] = marks
        repeated = np.flatnonzero(own.step.take(granules) != marks)
        self.add(granules, agents, access)
        return int(repeated[0]) if len(repeated) else None

    def _observed(self, mode: AccessMode, granules: Indices, threads: Indices, ordering: Ordering) -> Indices:
        """For each thread, the time before which a strong read that it follows has seen the writes of this mode."""
        observers = [
            other for other in self.summaries.values() if other.mode.observes and mode.writes and mode.is_strong
        ]
        times = (observer.latest_before(granules, threads, ordering) for observer in observers)
        return np.max([np.zeros(len(granules), np.int64), *times], axis=0)

    def granules(self, access: Access) -> tuple[Indices, Indices, int]:
        """Each granule that is touched, its thread, and how many of them make one access."""
        if access.size < self.granule:
            for summary in self.summaries.values():
                summary.refine(self.granule // access.size)
            self.granule = access.size
        span, granules = access.size // self.granule, self._packed(access.offsets) >> (self.granule.bit_length() - 1)
        if span == 1:
            return granules, access.threads, span
        return np.stack([granules + each for each in range(span)], axis=1).ravel(), access.threads.repeat(span), span

    def _packed(self, offsets: Indices) -> Indices:
        if self.slots is None:
            return offsets
        offsets = self.slots.packed(offsets)
        if (room := self.slots.room) > self.size:
            self.size = room
            for summary in self.summaries.values():
                summary.grow(self.size // self.granule)
        return offsets


def _extended(column: Word, length: int) -> Word:
    """With zeros, which take no memory yet."""
    longer = np.zeros(length, column.dtype)
    longer[: len(column)] = column
    return longer


def _across_scopes(granules: Indices, numbers: Word, stride: int, access: Access) -> Race | None:
    """Two accesses of this one instruction that meet, and come from different blocks or clusters of that stride."""
    order = np.argsort(granules, kind="stable")
    meet = (np.diff(granules[order]) == 0) & (np.diff(numbers[order] // stride) != 0)
    if not meet.any():
        return None
    earlier, later = order[meet.argmax() :][:2]
    return Race(int(later), int(numbers[earlier]), access.step, access.mode)
