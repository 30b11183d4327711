"""Races in which an access is *uncertain*: it stands under a guard, or its address depends on data.

The emulator's history judges the pairs of certain accesses. It forgets an access once another follows it, which is
wrong if that other may not happen. So a proof also keeps every access here, and forgets none within a launch.

Invariant: for every two accesses that may touch one byte, of which one writes and one is uncertain, either the
ordering puts the one before the other, or they commute, or the goals say that they never both happen at that byte
without a barrier between them. As in the emulator, weak writes of the same value do not race.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ......model.arrays import Indices, Word
from ......model.errors import Fault, FaultKind
from ......model.execution.chunk import Chunk
from ......model.execution.code.program import Scope, Step
from ......model.execution.memory.regions import Region, byte_in
from ......model.execution.races.accesses import Access, AccessMode
from ......model.execution.races.ordering import Ordering
from ......model.ptx.names import readable_name
from ..terms import SymbolicWords, Term
from .guards import ALWAYS, NEVER, Guard, Guards
from .guide import Guide, Span
from .scatters import require_chain

_PAIRS_AT_ONCE = 1 << 20
_PAIRS_FOR_A_CHAIN = 2
"""For each of its accesses."""
_NO_KIND = -1

_Suspect = tuple[int, int, Guard]
"""Two entries that may conflict, and the guard under which both happen and nothing orders them."""


class Meeting(NamedTuple):
    """A barrier under guards. It orders two threads of one group wherever the guards of both hold."""

    time: int
    groups: Indices
    guards: Indices
    """With `groups`, for each thread of the chunk."""


class Entry(NamedTuple):
    """One thread's access."""

    chunk: Chunk
    thread: int
    step: Step
    mode: AccessMode
    time: int
    size: int
    guard: Guard
    distance: Term
    """From the start of its object, in 32 bits."""
    stored: tuple[Term, ...]
    """The words of a weak write, if they are known."""

    def race(self, earlier: Entry, region: Region) -> Fault:
        who = earlier.chunk.launch.describe_thread(earlier.chunk.first_thread + earlier.thread)
        detail = (
            f"it {'writes' if self.mode.writes else 'reads'} a byte of {readable_name(region.name)} that {who} "
            f"{'writes' if earlier.mode.writes else 'reads'} at {earlier.step.instruction.location}, with no barrier "
            "between them"
        )
        return self.chunk.fault(FaultKind.RACE, detail, self.thread, self.step)


class _Rows(NamedTuple):
    """Columns that describe entries. The bytes that one may touch lie from `start` to before `stop`, in storage."""

    start: Indices
    stop: Indices
    number: Indices
    time: Indices
    writes: Indices
    is_noncoherent: Indices
    is_uncertain: Indices
    kind: Indices
    """Two writes of one kind commute, unless that is `_NO_KIND`."""


class _Log:
    """Of one region in one launch."""

    def __init__(self) -> None:
        self.unlisted: list[tuple[Chunk, Access, Word | None]] = []
        """Certain accesses. They become entries only when an uncertain one comes, which in most runs is never."""
        self.entries: list[Entry] = []
        self.table = np.zeros((len(_Rows._fields), 0), np.int64)
        self.suspects: list[_Suspect] = []


def _overlapping(old: _Rows, new: _Rows) -> Iterator[tuple[Indices, Indices]]:
    """The indices of all pairs that may share a byte, in pieces of bounded size."""
    order = np.argsort(old.start, kind="stable")
    starts, longest = old.start[order], (old.stop - old.start).max()
    firsts, lasts = np.searchsorted(starts, new.start - longest, "right"), np.searchsorted(starts, new.stop, "left")
    ends = np.cumsum(lasts - firsts)
    for first in range(0, ends[-1], _PAIRS_AT_ONCE):
        pair = np.arange(first, min(first + _PAIRS_AT_ONCE, ends[-1]))
        later = np.searchsorted(ends, pair, "right")
        earlier = order[pair - ends[later] + lasts[later]]
        meet = old.stop[earlier] > new.start[later]
        yield earlier[meet], later[meet]


def _connected(suspects: list[_Suspect]) -> Iterator[tuple[list[int], list[_Suspect]]]:
    """Each set of entries that suspects connect, with those suspects."""
    touching: dict[int, list[_Suspect]] = defaultdict(list)
    for suspect in suspects:
        touching[suspect[0]].append(suspect)
        touching[suspect[1]].append(suspect)
    while touching:
        pending, members, found = [next(iter(touching))], [], []
        while pending:
            if (member := pending.pop()) in touching:
                members.append(member)
                found += [suspect for suspect in touching[member] if suspect[0] == member]
                pending += [entry for suspect in touching.pop(member) for entry in suspect[:2]]
        yield sorted(members), sorted(found)


class Conflicts:
    def __init__(self, words: SymbolicWords, guards: Guards, guide: Guide) -> None:
        self._words = words
        self._guards = guards
        self._guide = guide
        self._logs: dict[tuple[Region, int], _Log] = defaultdict(_Log)
        self._kinds: dict[Hashable, int] = {}
        self.meetings: dict[Chunk, list[Meeting]] = defaultdict(list)

    def note_certain(
        self, chunk: Chunk, ordering: Ordering, region: Region, access: Access, stored: Word | None
    ) -> None:
        log = self._logs[region, chunk.launch.number]
        log.unlisted.append((chunk, access, stored))
        if first := len(log.entries):
            self._list(log, region)
            self._compare(log, first, ordering)

    def note_uncertain(self, ordering: Ordering, region: Region, entries: list[Entry], places: list[range]) -> None:
        """Of one step. `places` has the distances that each may have."""
        log = self._logs[region, entries[0].chunk.launch.number]
        self._list(log, region)
        first, threads = len(log.entries), np.array([entry.thread for entry in entries])
        starts, lasts = (region.storage_offsets(np.array([p[end] for p in places]), threads) for end in (0, -1))
        self._append(log, region, entries, starts, lasts, is_uncertain=True)
        self._compare(log, first, ordering)

    def _list(self, log: _Log, region: Region) -> None:
        words, entries, offsets = self._words, [], []
        for chunk, access, stored in log.unlisted:
            rows = [()] * len(access.threads) if stored is None else map(tuple, words.lift(stored).tolist())
            shared = chunk.program.steps[access.step], access.mode, access.time, access.size, ALWAYS
            offsets.append(np.broadcast_to(access.offsets, access.threads.shape))
            for thread, distance, row in zip(access.threads.tolist(), byte_in(region, offsets[-1]).tolist(), rows):
                entries.append(Entry(chunk, thread, *shared, words.constant(distance, 32), row))
        if entries:
            self._append(log, region, entries, np.concatenate(offsets), np.concatenate(offsets), is_uncertain=False)
        log.unlisted = []

    def _append(
        self, log: _Log, region: Region, entries: list[Entry], starts: Indices, lasts: Indices, is_uncertain: bool
    ) -> None:
        def row(entry: Entry) -> tuple[int, ...]:
            launch, mode = entry.chunk.launch, entry.mode
            number = launch.first_number(entry.chunk.first_thread // launch.block_stride) + entry.thread
            return (
                entry.size,
                number,
                entry.time,
                mode.writes,
                mode.is_noncoherent,
                is_uncertain,
                self._kind(entry, region),
            )

        sizes, *columns = np.array([row(entry) for entry in entries], np.int64).T
        log.table = np.concatenate([log.table, np.stack([starts, lasts + sizes, *columns])], axis=1)
        log.entries += entries

    def _kind(self, entry: Entry, region: Region) -> int:
        """Accesses of one size are aligned, so two that meet have the same bytes."""
        mode, semantics = entry.mode, entry.step.semantics
        if mode == AccessMode(writes=True) and entry.stored:
            return self._kinds.setdefault(entry.stored, len(self._kinds))
        is_blind_update = semantics is not None and semantics.commutes and not mode.observes
        if semantics and is_blind_update and (mode.scope is Scope.DEVICE or region.space == "shared"):
            return self._kinds.setdefault((semantics.operation, entry.size), len(self._kinds))
        return _NO_KIND

    def _compare(self, log: _Log, first: int, ordering: Ordering) -> None:
        """The entries from `first` on are those of the present step."""
        rows, new = _Rows(*log.table), _Rows(*log.table[:, first:])
        is_relevant = (rows.writes | new.writes[0]) & (rows.is_uncertain | new.is_uncertain[0]) != 0
        if (new.number == new.number[0]).all():
            is_relevant &= (rows.number != new.number[0]) | (rows.is_noncoherent | new.is_noncoherent[0] != 0)
        if not len(relevant := np.flatnonzero(is_relevant)):
            return
        for a, b in _overlapping(_Rows(*log.table[:, relevant]), new):
            a, b = relevant[a], b + first
            is_open = (a < b) & ((rows.kind[a] != rows.kind[b]) | (rows.kind[a] == _NO_KIND))
            # A non-coherent load races with every write, in whatever order.
            may_be_ordered = (rows.is_noncoherent[a] | rows.is_noncoherent[b]) == 0
            for writes in (False, True):
                if len(asked := np.flatnonzero(is_open & may_be_ordered & (rows.writes[a] == writes))):
                    threads, others = rows.number[b[asked]] - ordering.first_number, a[asked]
                    is_open[asked] = ~ordering.follows_each(threads, rows.number[others], rows.time[others], writes)
            for earlier, later in zip(a[is_open].tolist(), b[is_open].tolist()):
                if (guard := self._unordered(log.entries[earlier], log.entries[later])) != NEVER:
                    log.suspects.append((earlier, later, guard))

    def _unordered(self, a: Entry, b: Entry) -> Guard:
        guards = self._guards
        guard = guards.both(a.guard, b.guard)
        if a.chunk is not b.chunk or a.mode.is_noncoherent or b.mode.is_noncoherent:
            return guard
        for time, groups, present in reversed(self.meetings[b.chunk]):
            if guard == NEVER or time <= a.time:
                break
            if time < b.time and groups[a.thread] == groups[b.thread]:
                guard = guards.without(guard, guards.both(present.item(a.thread), present.item(b.thread)))
        return guard

    def finish(self) -> None:
        """Turns what is still suspect into goals."""
        for (region, _), log in self._logs.items():
            for members, suspects in _connected(log.suspects):
                entries = [log.entries[member] for member in members]
                if len(suspects) < _PAIRS_FOR_A_CHAIN * len(members) or not self._chained(entries, region):
                    for a, b, guard in suspects:
                        self._separate(log.entries[a], log.entries[b], guard, region)
        self._logs.clear()
        self.meetings.clear()

    def _chained(self, entries: list[Entry], region: Region) -> bool:
        """A chain takes one goal for each link, where its pairs would take one each."""
        spans = tuple(Span(self._guards.term(entry.guard), entry.distance, entry.size) for entry in entries)
        if sorted(order := tuple(self._guide.chain(spans))) != list(range(len(spans))):
            return False
        races = [partial(entries[b].race, entries[a], region) for a, b in pairwise(order)]
        require_chain(self._words, [spans[i] for i in order], races)
        return True

    def _separate(self, a: Entry, b: Entry, guard: Guard, region: Region) -> None:
        words = self._words
        if a.size == b.size:
            meet = words.same_value(a.distance, b.distance)
        else:
            a_end, b_end = (words.sum(entry.distance, words.constant(entry.size, 32)) for entry in (a, b))
            meet = words.both(words.below(a.distance, b_end), words.below(b.distance, a_end))
        clash, race = words.both(meet, self._guards.term(guard)), partial(b.race, a, region)
        if a.mode == b.mode == AccessMode(writes=True) and _widths(a.stored) == _widths(b.stored) != []:
            differ = words.constant(0, 1)
            for x, y in zip(a.stored, b.stored):
                differ = words.either(differ, words.negated(words.same_value(x, y)))
            clash = words.both(differ, clash)
            # Unwritten bits are not equal to the zeros that a proof takes them for.
            words.require(FaultKind.UNWRITTEN, np.array([clash], object), _whichever(race))
        words.forbid(clash, race)


def _widths(words: Sequence[Term]) -> list[int]:
    return [word.bits for word in words]


def _whichever(fault: Callable[[], Fault]) -> Callable[[int], Fault]:
    return lambda _: fault()
