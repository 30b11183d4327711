"""Loads, stores and atomic updates that stand under a guard, or whose addresses depend on data.

Each such access gets the *places* at which it may land, with the goals that it lands at one of them if it happens. All
places are in bounds and aligned, and pass the emulator's own checks. A load is then a select over its places, and a
store leaves a select in each. There is one memory for all paths, since a thread is on just one of them.

Invariant: if the goals hold, memory has on every input what the emulator's has after the accesses that happen.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ......model.arrays import Indices, Word
from ......model.domains.words import word_offsets
from ......model.errors import DataDependenceError, Fault, FaultKind
from ......model.execution.chunk import Chunk
from ......model.execution.lockstep import Lockstep
from ......model.execution.memory.accesses import TO_THREAD, Attribution, Memory, Update
from ......model.execution.memory.regions import Region
from ......model.execution.races.accesses import Access
from ......model.execution.races.history import Findings
from ......model.execution.races.ordering import Ordering
from ......model.ptx.names import readable_name
from .....deadline import GaveUp
from ..terms import Term
from .conflicts import Entry
from .domain import GuardedWords
from .guards import ALWAYS, NEVER, Guard
from .scatters import Scatter, ScatteredStorage, hits

MAX_PLACES = 1 << 22
"""Of all the threads of one step together."""


class _Target(NamedTuple):
    """Where one access may land, if its guard holds."""

    item: int
    """Its index among the step's accesses."""
    thread: int
    guard: Guard
    region: Region
    distance: Term
    places: range

    @property
    def offsets(self) -> Indices:
        return self.region.storage_offsets(np.array(self.places), np.array([self.thread]))


def _is_part(part: range, whole: range) -> bool:
    """With a step that is a power of two."""
    is_regular = type(part) is range and part.step >= whole.step and part.step.bit_count() == 1
    return is_regular and (not part or (part[0] in whole and part[-1] in whole))


def _at_one_place(read: _Target) -> _Target:
    """Where all its places hold the same and nothing can race with it, the first stands for them. Its goals stay."""
    region = read.region
    if region.keeps_history or region.unfilled is not None or not region.storage.repeats_every(read.places.step):
        return read
    return read._replace(places=read.places[:1])


class GuardedMemory(Memory):
    def __init__(self, chunk: Chunk, ordering: Ordering, lockstep: Lockstep | None, regions: list[Region]) -> None:
        super().__init__(chunk, ordering, lockstep, regions)
        assert isinstance(chunk.domain, GuardedWords)
        self.words = chunk.domain
        self.guards: Indices | None = None
        """For each thread of the chunk, the guard of the path that is running. None outside a branch on data."""
        self._by_placement = {region.placement: region for region in regions}
        self._stored: Word | None = None

    def guards_of(self, threads: Indices) -> list[Guard]:
        return [ALWAYS] * len(threads) if self.guards is None else self.guards[threads].tolist()

    def load(
        self,
        space: str,
        addresses: Indices,
        bits: int,
        count: int,
        threads: Indices,
        attribution: Attribution = TO_THREAD,
    ) -> Word:
        if self.guards is None and addresses.dtype != object:
            return super().load(space, addresses, bits, count, threads, attribution)
        targets = self._targets(space, addresses, bits, count, threads, False)
        self._note(targets, bits, count, False)
        tables: dict[tuple[Region, int, range], list[list[Term]]] = {}
        for target in targets:
            if (key := (target.region, target.offsets.item(0), target.places)) not in tables:
                tables[key] = self._read(target, bits, count).T.tolist()
        contents = (tables[target.region, target.offsets.item(0), target.places] for target in targets)
        return self._found(targets, list(contents), bits, count, len(threads))

    def store(
        self, space: str, addresses: Indices, words: Word, threads: Indices, attribution: Attribution = TO_THREAD
    ) -> None:
        if self.guards is None and addresses.dtype != object:
            return super().store(space, addresses, words, threads, attribution)
        bits, count = self.words.width(words), words.shape[1]
        words = np.broadcast_to(self.words.lift(words), (len(threads), count))
        targets = self._targets(space, addresses, bits, count, threads, True)
        self._note(targets, bits, count, True, words)
        for target in targets:
            self._require_kept(target, words[target.item][None])
            storage = target.region.storage
            assert isinstance(storage, ScatteredStorage)
            detail = f"it writes a byte of {readable_name(target.region.name)} that another store writes"
            collision = self._fault(FaultKind.RACE, detail, target.thread)
            row = tuple(self.words.guards.simplified(word, target.guard) for word in words[target.item])
            storage.waiting.append(
                Scatter(target.guard, target.distance, target.places, target.offsets, row, collision)
            )

    def update(self, space: str, addresses: Indices, bits: int, count: int, threads: Indices, change: Update) -> Word:
        if self.guards is None and addresses.dtype != object:
            return super().update(space, addresses, bits, count, threads, change)
        targets, contents = self._targets(space, addresses, bits, count, threads, True), []
        self._note(targets, bits, count, True)
        for target in targets:
            present, chosen = self._read(target, bits, count), np.full(len(target.places), target.item)
            _, left = change(target.region.space, chosen, word_offsets(target.offsets, bits, count), present)
            lands = hits(self.words, self.words.guards.term(target.guard), target.distance, target.places)[:, None]
            contents.append(present.T.tolist())
            self._require_kept(target, self.words.select(lands, left, 0))
            target.region.storage.write_vectors(target.offsets, self.words.choices(lands, left, present), bits)
        return self._found(targets, contents, bits, count, len(threads))

    def _store(self, region: Region, access: Access, words: Word, bits: int, attribution: Attribution) -> None:
        self._stored = words
        super()._store(region, access, words, bits, attribution)

    def _record(
        self,
        region: Region,
        access: Access,
        unchanged: Callable[[], np.ndarray] | None = None,
        attribution: Attribution = TO_THREAD,
    ) -> Findings:
        """Only a store gives `unchanged`."""
        findings = super()._record(region, access, unchanged, attribution)
        self.words.conflicts.note_certain(
            self.chunk, self.ordering, region, access, self._stored if unchanged else None
        )
        return findings

    def _fault(self, kind: FaultKind, detail: str, thread: int) -> Callable[[], Fault]:
        return partial(self.chunk.fault, kind, detail, thread, self.chunk.step)

    def _targets(
        self, space: str, addresses: Indices, bits: int, count: int, threads: Indices, is_write: bool
    ) -> list[_Target]:
        words, size = self.words, bits * count // 8
        addresses = np.broadcast_to(addresses, threads.shape)
        guards = self.guards_of(threads)
        if addresses.dtype != object:
            return [
                _Target(item, threads.item(item), guards[item], region, words.constant(at, 32), range(at, at + 1))
                for region, chosen, distances in self._locate(space, addresses, size, threads, is_write)
                for item, at in zip(np.arange(len(threads))[chosen].tolist(), distances.tolist())
            ]
        words.require_steady(self.chunk, addresses, guards, threads, "the address")
        accesses = enumerate(zip(threads.tolist(), guards, addresses.tolist()))
        aimed = (target for item, access in accesses for target in self._aim(space, size, item, *access))
        targets = [target for target in aimed if self._is_permitted(target, size, is_write)]
        if len(targets) > len({target.item for target in targets}) or any(len(t.places) > 1 for t in targets):
            words.dependent.setdefault("address", str(self.chunk.instruction.location))
        targets = targets if is_write else list(map(_at_one_place, targets))
        if (total := sum(len(target.places) for target in targets)) > MAX_PLACES:
            place = self.chunk.instruction.location
            raise GaveUp(
                f"{place}: these accesses may land at {total:,} places in all, and the limit is {MAX_PLACES:,}"
            )
        return targets

    def _aim(self, space: str, size: int, item: int, thread: int, guard: Guard, address: Term) -> Iterator[_Target]:
        """One target for each object that the address may point into."""
        words, chunk = self.words, self.chunk
        for shift, case in words.pointers.cases(address).items():
            if (here := words.guards.both(guard, case.guard)) == NEVER:
                continue
            pointee = words.pointee(shift)
            is_reached = pointee is not None and pointee.is_reached(space, chunk.launch.number)
            region = self._by_placement.get(pointee.placement) if pointee and is_reached else None
            if region is not None and not words.has_address(case.offset):
                distance = case.offset if space in ("generic", "global") else words.resized(case.offset, 32)
                if places := self._places(region, size, thread, words.guards.term(here), distance):
                    yield _Target(item, thread, here, region, words.resized(distance, 32), places)
                    continue
            if here == ALWAYS:
                raise DataDependenceError(
                    f"{chunk.instruction.location}: the address depends on where buffers and variables lie, since it "
                    "is no offset within one of them"
                )
            detail = "the access lies outside every buffer and variable"
            words.rule_out(here, self._fault(FaultKind.OUT_OF_BOUNDS, detail, thread))

    def _is_permitted(self, target: _Target, size: int, is_write: bool) -> bool:
        """If its object is read-only, or in the wrong state space, the goal is that the access never points there."""
        try:
            self._check_place(target.region, np.array(target.places[:1]), size, np.array([target.thread]), is_write)
        except Fault as fault:
            self.words.rule_out(target.guard, self._fault(fault.kind, fault.detail, target.thread))
            return False
        return True

    def _places(self, region: Region, size: int, thread: int, guard: Term, distance: Term) -> range:
        """With the goal that the distance is one of them where the guard holds, unless there are none."""
        words, name = self.words, readable_name(region.name)
        allowed = range(-region.base % size, region.size - size + 1, size)
        if not _is_part(places := words.guide.places(distance, guard, allowed), allowed):
            places = allowed
        if not places:
            return places
        stray = self._fault(FaultKind.OUT_OF_BOUNDS, f"it reaches outside {name} ({region.size} bytes long)", thread)
        first, last, mask = (
            words.constant(number, distance.bits) for number in (places[0], places[-1], places.step - 1)
        )
        words.forbid(words.both(words.either(words.below(distance, first), words.below(last, distance)), guard), stray)
        is_between = words.negated(words.same_value(words.both(distance, mask), words.both(first, mask)))
        detail = f"a {size}-byte access to {name} is not {size}-byte aligned"
        words.forbid(words.both(is_between, guard), self._fault(FaultKind.MISALIGNED, detail, thread))
        return places

    def _note(self, targets: list[_Target], bits: int, count: int, is_write: bool, stored: Word | None = None) -> None:
        """Puts every place through the emulator's checks, and only then enters the accesses, so a fault leaves none.

        They neither acquire nor release, which can only lose an ordering.
        """
        chunk, size, mode = self.chunk, bits * count // 8, self._mode(is_write, bits // 8)
        by_region: dict[Region, list[_Target]] = defaultdict(list)
        for target in targets:
            by_region[target.region].append(target)
        for region, own in by_region.items():
            is_hopper = chunk.dataflow.has_agents or self.has_ranks
            if is_hopper or chunk.dataflow.has_mbarriers or (is_write and region.history and region.history.published):
                raise DataDependenceError(
                    f"{chunk.instruction.location}: this access depends on data, and a proof does not follow that "
                    "beside an mbarrier, a released flag, a cluster, wgmma or a bulk copy"
                )
            distances = np.concatenate([np.array(target.places) for target in own])
            threads = np.repeat([target.thread for target in own], [len(target.places) for target in own])
            access = self._admitted(region, distances, size, threads, mode)
            if region.unfilled is not None:
                region.unfilled.note_possible(distances, size, mode, chunk.instruction.location)
            if is_write and region.stores is not None:
                region.stores.note(access.offsets, size, mode.is_strong)
        self.changes += is_write
        for region, own in by_region.items():
            if not region.keeps_history:
                continue
            shared = chunk.step, mode, chunk.time, size
            rows = (() if stored is None else tuple(stored[target.item]) for target in own)
            entries = [Entry(chunk, t.thread, *shared, t.guard, t.distance, row) for t, row in zip(own, rows)]
            self.words.conflicts.note_uncertain(self.ordering, region, entries, [target.places for target in own])
            if is_write:
                self.ordering.write_time[[target.thread for target in own]] = chunk.time

    def _require_kept(self, target: _Target, rows: Word) -> None:
        if self.keeps_written(target.region):
            detail = f"the value stored to {readable_name(target.region.name)} has bits that nothing wrote"
            fault = self._fault(FaultKind.UNWRITTEN, detail, target.thread)
            self.words.require(FaultKind.UNWRITTEN, self.words.masked([target.guard], rows), lambda _: fault())

    def _read(self, target: _Target, bits: int, count: int) -> Word:
        """[place, word]."""
        return self.words.lift(target.region.storage.read_vectors(target.offsets, bits, count))

    def _found(
        self, targets: list[_Target], contents: list[list[list[Term]]], bits: int, count: int, length: int
    ) -> Word:
        """What each access finds, given [target, word, place]. One that has no target does not happen."""
        words, guards = self.words, self.words.guards
        found: dict[int, list[Term]] = {}
        for target, columns in zip(targets, contents, strict=True):
            row = [
                guards.simplified(words.picked(target.distance, target.places, each), target.guard) for each in columns
            ]
            others = found.get(target.item, row)
            found[target.item] = [words.choice(guards.term(target.guard), *pair) for pair in zip(row, others)]
        zeros = [words.constant(0, bits)] * count
        return words.settle(np.array([found.get(item, zeros) for item in range(length)], object))
