"""Loads, stores and atomic updates, checked for bounds, alignment and races."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, SupportsInt

import numpy as np
from numpy.typing import NDArray

from ..errors import Fault, FaultKind
from ..ptx.names import readable_name
from ..words import Indices, Word, is_plain, word_offsets
from .addresses import WINDOWS
from .history import Findings, History, Role, Visit
from .program import Strength
from .regions import MAX_ACCESS_BYTES, Region

if TYPE_CHECKING:
    from .machine import Machine

_EVERY = slice(None)
_ROLES = ((Role.READ, Role.STRONG_READ), (Role.WRITE, Role.STRONG_WRITE))
_NEAR = 1 << 20
"""A stray address this close to a region is described as an offset from it."""

Chosen = Indices | slice
Update = Callable[[str, Chosen, Indices, Word], tuple[Word, Word]]
"""From a state space, the chosen accesses, and the offsets and present values of their words, to the value that each
access finds and the value that is left there in the end. All are [access, word]."""


class UnrecordedWrite(Exception):
    """A region that was assumed to be read-only is written, so the launch must start again and record its reads."""


class Memory:
    """`space` is a state space or "generic". There is one address per thread, or one for all."""

    def __init__(self, machine: Machine, regions: list[Region]) -> None:
        self.machine = machine
        self.regions = sorted(regions, key=lambda region: region.base)
        self.bases = [region.base for region in self.regions]
        self.changes = 0
        """Grows whenever memory may have changed, so a spin loop that sees it stand still is stuck."""

    def load(self, space: str, addresses: Indices, bits: int, count: int, threads: Indices) -> Word:
        """`count` consecutive words for each thread, along a second axis."""
        pieces = []
        for region, chosen, visit in self._access(space, addresses, bits * count // 8, threads, False):
            if region.keeps_history:
                self._record(region, visit)
            words = region.storage.read_vectors(visit.offsets, bits, count)
            if region.space == "shared" and not is_plain(words):
                self._look_for_early_read(region, visit, words)
            pieces.append((chosen, words))
        return self._gathered(pieces, len(addresses))

    def store(self, space: str, addresses: Indices, words: Word, threads: Indices) -> None:
        bits, count = self.machine.domain.width(words), words.shape[1]
        if len(words) != len(threads):
            words = np.broadcast_to(words, (len(threads), count))
        self.changes += 1
        for region, chosen, visit in self._access(space, addresses, bits * count // 8, threads, True):
            self._store(region, visit, words[chosen], bits)

    def update(self, space: str, addresses: Indices, bits: int, count: int, threads: Indices, change: Update) -> Word:
        """Atomic read-modify-writes, which take effect in the order of `threads`. Gives the words that they found."""
        pieces = []
        for region, chosen, visit in self._access(space, addresses, bits * count // 8, threads, True):
            if region.keeps_history:
                self._record(region, visit)
            present = region.storage.read_vectors(visit.offsets, bits, count)
            found, left = change(region.space, chosen, word_offsets(visit.offsets, bits, count), present)
            self.changes += not self.machine.domain.same(present, left).all()
            self._write(region, visit, left, bits)
            pieces.append((chosen, found))
        return self._gathered(pieces, len(threads))

    def describe(self, space: str, address: SupportsInt) -> str:
        generic = int(address) + WINDOWS.get(space, 0)
        for region in self.regions:
            if space in ("generic", region.space) and -_NEAR < generic - region.base < region.size + _NEAR:
                return f"byte {generic - region.base} of {readable_name(region.name)} ({region.size} bytes long)"
        return f"{space} address {int(address) % (1 << 64):#x}, which is in no buffer"

    def _look_for_early_read(self, region: Region, visit: Visit, words: Word) -> None:
        copies = self.machine.async_copies
        if not copies.pending or copies.early_read or not self.machine.step.writes:
            return
        if len(blank := np.flatnonzero(self.machine.domain.wholly_unwritten(words).any(axis=1))):
            addresses = region.base - WINDOWS["shared"] + byte_in(region, visit.offsets[blank])
            copies.explain_unwritten(addresses, visit.size, visit.threads[blank])

    def _gathered(self, pieces: list[tuple[Chosen, Word]], length: int) -> Word:
        if len(pieces) == 1:
            return pieces[0][1]
        domain = self.machine.domain
        pieces = [(chosen, domain.lift(words)) for chosen, words in pieces]
        gathered = np.empty((length, pieces[0][1].shape[1]), pieces[0][1].dtype)
        for chosen, words in pieces:
            gathered[chosen] = words
        return domain.settle(gathered)

    def _store(self, region: Region, visit: Visit, words: Word, bits: int) -> None:
        machine = self.machine

        def unchanged() -> NDArray[np.bool_]:
            present = region.storage.read_vectors(visit.offsets, bits, words.shape[1])
            return np.asarray(machine.domain.same(present, words).all(axis=1))

        is_contended = region.keeps_history and self._record(region, visit, unchanged).is_contended
        self._write(region, visit, words, bits)
        if is_contended and not visit.role.is_strong and not (kept := unchanged()).all():
            loser = kept.argmin()
            winner = visit.threads[np.flatnonzero(visit.offsets == visit.offsets[loser])[-1]]
            other = machine.launch.describe_thread(machine.first_thread + int(winner))
            detail = f"writes {_spot(region, visit.offsets[loser])}, where {other} writes another value at once"
            raise machine.fault(FaultKind.RACE, detail, visit.threads[loser])

    def _write(self, region: Region, visit: Visit, words: Word, bits: int) -> None:
        machine = self.machine
        if region.is_output and not is_plain(words) and (bad := machine.domain.first_unwritten(words)) is not None:
            access, word = divmod(bad, words.shape[1])
            spot = _spot(region, visit.offsets[access] + word * bits // 8)
            detail = f"the value stored to {spot} has bits that nothing wrote"
            raise machine.fault(FaultKind.UNWRITTEN, detail, visit.threads[access])
        region.storage.write_vectors(visit.offsets, words, bits)

    def _access(
        self, space: str, addresses: Indices, size: int, threads: Indices, is_write: bool
    ) -> Iterator[tuple[Region, Chosen, Visit]]:
        """Checks the accesses, and yields each region that they touch, which of them do, and their storage offsets."""
        machine = self.machine
        strength = machine.dataflow.strength(machine.step, is_write)
        role = _ROLES[is_write][strength is Strength.STRONG]
        if semantics := machine.step.semantics:
            if semantics.strength is Strength.VOLATILE:
                machine.ordering.acquire(threads)
            if semantics.releases:
                machine.ordering.release(threads, semantics.scope, machine.time)
        for region, chosen, offsets in self._locate(space, addresses, size, threads, is_write):
            users = threads[chosen]
            if skew := region.base % MAX_ACCESS_BYTES:
                offsets += skew
            if np.bitwise_or.reduce(offsets) & size - 1:
                index = (offsets & size - 1).argmax()
                detail = f"a {size}-byte access to {_spot(region, offsets[index])} needs {size}-byte alignment"
                raise machine.fault(FaultKind.MISALIGNED, detail, users[index])
            if is_write and not region.is_writable:
                raise machine.fault(FaultKind.UNDEFINED, f"{readable_name(region.name)} is read-only", users[0])
            if is_write and region.space == "global" and not region.keeps_history:
                raise UnrecordedWrite(region.name)
            if region.copies > 1:
                offsets = offsets + users // region.threads_per_copy * region.stride
            if len(offsets) != len(users) and (is_write or region.keeps_history):
                offsets = np.broadcast_to(offsets, users.shape)
            visit = Visit(offsets, size, users, role, machine.time, machine.position)
            if machine.watcher is not None:
                machine.watcher.accessed(machine, region, visit)
            yield region, chosen, visit
        if semantics and semantics.acquires:
            machine.ordering.acquire(threads)

    def _locate(
        self, space: str, addresses: Indices, size: int, threads: Indices, is_write: bool
    ) -> Iterator[tuple[Region, Chosen, Indices]]:
        """Each region that is touched, the accesses that touch it, and their distances from its base."""
        generic = addresses + WINDOWS[space] if WINDOWS.get(space) else addresses
        position = bisect_right(self.bases, generic.item(0)) - 1
        if position >= 0 and space in ("generic", (region := self.regions[position]).space):
            offsets = generic - region.base
            if int(offsets.view(np.uint64).max()) <= region.size - size:
                yield region, _EVERY, offsets
                return
        positions = np.searchsorted(self.bases, generic, side="right") - 1
        for position in np.unique(positions):
            chosen = np.flatnonzero(positions == position)
            region = self.regions[position] if self.regions else None
            if region is None or space not in ("generic", region.space):
                raise self._stray(space, addresses[chosen[0]], size, is_write, threads[chosen[0]])
            offsets = generic[chosen] - region.base
            if len(strays := chosen[(offsets < 0) | (offsets > region.size - size)]):
                raise self._stray(space, addresses[strays[0]], size, is_write, threads[strays[0]])
            yield region, chosen, offsets

    def _stray(self, space: str, address: SupportsInt, size: int, is_write: bool, thread: SupportsInt) -> Fault:
        detail = f"a {size}-byte {'write' if is_write else 'read'} at {self.describe(space, address)}"
        return self.machine.fault(FaultKind.OUT_OF_BOUNDS, detail, thread)

    def _record(
        self, region: Region, visit: Visit, unchanged: Callable[[], NDArray[np.bool_]] | None = None
    ) -> Findings:
        machine, dataflow = self.machine, self.machine.dataflow
        if region.history is None:
            region.history = History(region.copies * region.stride, visit.size, dataflow.has_fine_ordering)
        sees_earlier = visit.role.writes and machine.step in dataflow.observers
        findings = region.history.record(visit, machine.ordering, unchanged, sees_earlier)
        if (race := findings.race) is not None:
            other = machine.launch.describe_thread(race.other_thread)
            place = machine.program.steps[race.other_step].instruction.location
            is_near = race.other_thread // machine.launch.block_stride == (
                (machine.first_thread + visit.threads[race.access]) // machine.launch.block_stride
            )
            detail = (
                f"{'writes' if visit.role.writes else 'reads'} {_spot(region, visit.offsets[race.access])}, "
                f"which {other} {'wrote' if race.other_role.writes else 'read'} at {place}, "
                f"with no {'barrier' if is_near else 'fenced signal'} between them"
            )
            raise machine.fault(FaultKind.RACE, detail, visit.threads[race.access])
        if visit.role.is_strong:
            self._signal(region.history, visit, findings, reads=sees_earlier or not visit.role.writes)
        return findings

    def _signal(self, history: History, visit: Visit, findings: Findings, reads: bool) -> None:
        """Strong accesses do not race with each other. They pass on what fences released, but their order may show."""
        machine, semantics = self.machine, self.machine.step.semantics
        machine.ordering.hand_over(history.published, visit.offsets, visit.threads, reads, visit.role.writes)
        if visit.role.writes:
            history.operations.add(semantics.operation if semantics and not reads else "a write that also reads")
        commutes = semantics is not None and semantics.commutes and len(history.operations) == 1
        if findings.is_contended and reads:
            machine.depends_on_schedule(f"the value that {machine.instruction.mnemonic} reads")
        elif findings.meets_strong_read:
            machine.depends_on_schedule(f"whether another thread's read sees this {machine.instruction.mnemonic}")
        elif findings.is_contended and not commutes:
            machine.depends_on_schedule(f"the value that {machine.instruction.mnemonic} leaves in memory")


def byte_in(region: Region, offsets: Any) -> Any:
    """From offsets in a region's storage to distances from the start of its buffer or variable."""
    return offsets % region.stride - region.base % MAX_ACCESS_BYTES


def _spot(region: Region, offset: SupportsInt) -> str:
    return f"byte {byte_in(region, int(offset))} of {readable_name(region.name)}"
