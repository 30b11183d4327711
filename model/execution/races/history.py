"""The record of a region's accesses, in which races are found (PTX ISA, "Conflict and Data-races").

Two accesses to one byte race if one writes, they are not morally strong, and nothing orders them. That is a property of
the program, so the verdict does not depend on the order in which the emulator happened to run the threads. Weak writes
of the value that is already there do not race with each other, and a non-coherent load races with every write.

Invariant: until a race is found, each access that was kept is either covered by the summary of its granule and mode, or
precedes one that is. Happens-before is transitive, so a new access that follows those follows all of them. An atomic
whose result is used counts as following the earlier ones of its mode, since it reads what they left. Weak writes of one
instruction that meet are compared by value, in `Memory._store`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Word
from ...layouts.shared_tiles import PIECE_BYTES
from ..code.program import Scope
from .accesses import Access, AccessMode, Conflicts, Race, worse
from .ordering import NOBODY, Ordering, Published
from .slots import Slots
from .summaries import AgentSummary, Summary, log2, run_starts

_UNPACKED_BYTES = 1 << 27
"""The history of a larger region has room only for the parts that are touched."""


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
        self._agent_granule = PIECE_BYTES
        """The smallest access in an `AgentSummary`."""
        self.is_logged = is_logged
        self.summaries: dict[AccessMode, Summary | AgentSummary] = {}
        self._is_summarised: NDArray[np.bool_] | None = None
        """For each piece, whether any `Summary` may have an access to it. Made when `conflicts` first needs it."""
        self.published: Published = {}
        self.operations: set[str] = set()
        """Of the strong writes."""

    def _own(self, mode: AccessMode, granules: Indices) -> Summary:
        """Which is about to get accesses to these granules."""
        if mode not in self.summaries:
            self.summaries[mode] = Summary(mode, self.size // self.granule, self.is_logged or mode.by_agent)
        if self._is_summarised is not None:
            self._is_summarised[granules >> log2(PIECE_BYTES // self.granule)] = True
        own = self.summaries[mode]
        assert isinstance(own, Summary)
        return own

    def _of_agents(self, mode: AccessMode) -> AgentSummary:
        if mode not in self.summaries:
            granule = self._agent_granule
            self.summaries[mode] = AgentSummary(mode, self.size // granule, log2(granule // self.granule))
        own = self.summaries[mode]
        assert isinstance(own, AgentSummary)
        return own

    def record(
        self,
        access: Access,
        ordering: Ordering,
        unchanged: Callable[[], NDArray[np.bool_]] | None = None,
        is_kept: bool = True,
    ) -> Findings:
        """`unchanged` says which writes store what is already there: such a write does not race with other writes."""
        granules, threads, span = self._granules(access)
        mode, race, contended, meets_read = access.mode, None, False, False
        own, forget = self._own(mode, granules), granules
        for other in self.summaries.values():
            conflicts = mode.writes or other.mode.writes
            if conflicts and (mode.is_noncoherent or other.mode.is_noncoherent):
                race = worse(race, other.find_any(granules))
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
                    race = worse(race, found._replace(which=int(suspects[found.which])))
        numbers = (threads + ordering.first_number).astype(np.int32)
        if mode.writes and mode.scope in ordering.strides:
            race = worse(race, _across_scopes(granules, numbers, ordering.strides[mode.scope], access))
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
        granules, threads, _ = self._granules(access)
        numbers = agents[threads].astype(np.int32)
        forget = granules if access.mode.writes else granules[:0]
        self._own(access.mode, granules).add(granules, numbers, forget, access.time, access.step)

    def conflicts(self, access: Access) -> Iterator[Conflicts]:
        """All that it would have to follow."""
        access = self._placed(access)
        if not (others := [other for other in self.summaries.values() if access.mode.writes or other.mode.writes]):
            return
        granules, threads, span = _spread(access, self._agent_granule)
        near, summarised = self._near_summaries(access)
        for other in others:
            if isinstance(other, AgentSummary):
                yield from (found._replace(which=found.which // span) for found in other.conflicts(granules, threads))
            elif len(near):
                *asked, small_span = _spread(summarised, self.granule)
                yield from (found._replace(which=near[found.which // small_span]) for found in other.conflicts(*asked))

    def _near_summaries(self, access: Access) -> tuple[Indices, Access]:
        """Those of the placed accesses that any `Summary` may know of: their indices, and they themselves.

        Tiles share their region with mbarriers and small stores, whose granules would multiply the work for each piece.
        """
        if self._is_summarised is None:
            self._is_summarised = np.zeros(self.size // PIECE_BYTES, bool)
            for summary in self.summaries.values():
                if isinstance(summary, Summary):
                    self._is_summarised[np.flatnonzero(summary.last != NOBODY) * self.granule // PIECE_BYTES] = True
        near = self._is_summarised.take(access.offsets >> log2(PIECE_BYTES)).nonzero()[0]
        return near, access._replace(offsets=access.offsets[near], threads=access.threads[near])

    def add(self, access: Access, numbers: Indices, slots: Indices | None = None) -> None:
        """Accesses that were checked. For each thread of the chunk, they bear its entry of `numbers` and of `slots`."""
        if slots is None:
            granules, threads, _ = self._granules(access)
            own = self._own(access.mode, granules)
            unused = granules[own.last.take(granules) == NOBODY]
            own.add(granules, numbers[threads].astype(np.int32), unused, access.time, access.step)
            return
        granules, threads, lengths = self._agent_runs(self._placed(access))
        for slot in sorted(set(slots[threads].tolist())):
            own, is_own = self._of_agents(access.mode._replace(slot=slot)), slots[threads] == slot
            marks = own.marks_for(numbers[threads[is_own]], access.time, access.step)
            own.marks[granules if is_own.all() else granules[is_own.repeat(lengths)]] = marks.repeat(lengths[is_own])

    def replace(self, access: Access, agents: Indices) -> int | None:
        """Writes that follow all earlier accesses. Gives the index of one that meets another of them, if any does."""
        access = self._placed(access)
        granules, threads, lengths = self._agent_runs(access)
        own, (near, summarised) = self._of_agents(access.mode), self._near_summaries(access)
        for other in self.summaries.values():
            if isinstance(other, AgentSummary) and other is not own:
                other.marks[granules] = 0
            elif isinstance(other, Summary) and len(near):
                other.clear(_spread(summarised, self.granule)[0])
        own.marks[granules] = indices = np.arange(len(granules))
        repeated = np.flatnonzero(own.marks.take(granules) != indices)
        own.marks[granules] = own.marks_for(agents[threads], access.time, access.step).repeat(lengths)
        return int(repeated[0]) * self._agent_granule // access.size if len(repeated) else None

    def _agent_runs(self, access: Access) -> tuple[Indices, Indices, Indices]:
        """Of placed accesses: their granules in an `AgentSummary`, and the thread and the length of each run."""
        if access.size < self._agent_granule:
            for summary in self.summaries.values():
                if isinstance(summary, AgentSummary):
                    summary.split(self._agent_granule // access.size)
            self._agent_granule = access.size
        granules, threads, _ = _spread(access, self._agent_granule)
        starts = run_starts(threads)
        return granules, threads[starts], np.diff(starts, append=len(threads))

    def _observed(self, mode: AccessMode, granules: Indices, threads: Indices, ordering: Ordering) -> Indices:
        """For each thread, the time before which a strong read that it follows has seen the writes of this mode."""
        observers = [
            other
            for other in self.summaries.values()
            if isinstance(other, Summary) and other.mode.observes and mode.writes and mode.is_strong
        ]
        times = (observer.latest_before(granules, threads, ordering) for observer in observers)
        return np.max([np.zeros(len(granules), np.int64), *times], axis=0)

    def _granules(self, access: Access) -> tuple[Indices, Indices, int]:
        access = self._placed(access)
        return _spread(access, self.granule)

    def _placed(self, access: Access) -> Access:
        """With the offsets that the summaries use. Their granules become small enough for it, and cover it."""
        if access.size < self.granule:
            for summary in self.summaries.values():
                summary.refine(self.granule // access.size)
            self.granule = access.size
        if self.slots is None:
            return access
        offsets = self.slots.packed(access.offsets)
        if (room := self.slots.room) > self.size:
            self.size, self._is_summarised = room, None
            for summary in self.summaries.values():
                summary.grow(self.size // self.granule)
        return access._replace(offsets=offsets)


def _spread(access: Access, granule: int) -> tuple[Indices, Indices, int]:
    """Each granule that is touched, its thread, and how many of them make one access."""
    span, granules = access.size // granule, access.offsets >> log2(granule)
    if span <= 1:
        return granules, access.threads, 1
    return np.stack([granules + each for each in range(span)], axis=1).ravel(), access.threads.repeat(span), span


def _across_scopes(granules: Indices, numbers: Word, stride: int, access: Access) -> Race | None:
    """Two accesses of this one instruction that meet, and come from different blocks or clusters of that stride."""
    order = np.argsort(granules, kind="stable")
    meet = (np.diff(granules[order]) == 0) & (np.diff(numbers[order] // stride) != 0)
    if not meet.any():
        return None
    earlier, later = order[meet.argmax() :][:2]
    return Race(int(later), int(numbers[earlier]), access.step, access.mode)
