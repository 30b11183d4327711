"""Loads, stores and atomic updates, checked for bounds, alignment and races (PTX ISA, "Memory Consistency Model").

Invariant: an access takes effect only after it is found to lie wholly within one region, aligned to its size, and after
each hook in `before_access` has seen it. If other threads can write that region, the access is also checked against the
region's history. A global region keeps none while it is taken to be read-only, so a first write to it raises
`UnrecordedWrite`, and the run starts again.

There is one copy of memory, and every write shows at once. That is sound because a read that could tell the difference
is a race or, if both sides are strong, is reported as depending on the schedule.

A run that keeps going reports an access that is out of bounds or misaligned, and then makes what it can of it: the
bytes that lie in a region move one by one, the others read as zero and are not written, and an atomic does nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from ...arrays import UNSIGNED, Indices, Word
from ...domains.words import is_plain, word_offsets
from ...errors import FaultKind
from ..chunk import Chunk
from ..code.program import Scope, Strength
from ..lockstep import Lockstep
from ..races.accesses import Access, AccessMode
from ..races.history import Findings, History
from ..races.ordering import Ordering, Signal
from .address_space import AddressSpace, Chosen
from .race_reports import report_race
from .regions import Region, describe_byte
from .spare_threads import are_roundings_of_one_sum, spare_readers

_READ, _WRITE, _NONCOHERENT_READ = AccessMode(False), AccessMode(True), AccessMode(False, is_noncoherent=True)

Update = Callable[[str, Chosen, Indices, Word], tuple[Word, Word]]
"""From a state space, the chosen accesses, and the offsets and present values of their words, to the value that each
access finds and the value that is left there in the end. All are [access, word]."""


class UnrecordedWrite(Exception):
    """A region that was assumed to be read-only is written, so the launch must start again and record its reads."""


class Attribution(NamedTuple):
    """How an access enters the history. Those of an operation in flight start at one time and end at another."""

    is_kept: bool = True
    """If not, it must follow earlier accesses, but later ones need not follow it."""
    record: Callable[[Region, Access], None] | None = None
    """What checks and enters it, if it is not its thread's own."""
    mode: AccessMode | None = None
    """In place of its step's."""
    agents: Indices | None = None
    """For each thread of the chunk, the number under which it is entered."""


TO_THREAD, CHECKED_ONLY = Attribution(), Attribution(is_kept=False)
UNRECORDED = Attribution(is_kept=False, record=lambda *_: None)


class Memory(AddressSpace):
    def __init__(self, chunk: Chunk, ordering: Ordering, lockstep: Lockstep | None, regions: list[Region]) -> None:
        super().__init__(chunk, regions)
        self.ordering = ordering
        self.lockstep = lockstep
        self.changes = 0
        """Grows whenever memory may have changed, so a spin loop that sees it stand still is stuck."""
        self.before_access: list[Callable[[Region, Access], None]] = []
        """Each sees every access that is in bounds and aligned, before it takes effect."""
        self.after_lifted_load: list[Callable[[Region, Access, Word], None]] = []
        """Each sees every load whose words are not all plain."""
        self.on_lifted_read: Callable[[Region, Access, Word], Word] = lambda _region, _access, words: words
        self.on_lifted_write: Callable[[Region, Access, Word], None] = lambda *_: None
        """With `on_lifted_read`, for a run that keeps more about such words than their storage does."""
        self.on_remote: Callable[[Indices, Indices, Attribution, bool], None] = lambda *_: None
        """Sees the threads that access another block's shared memory, its first thread, and whether they write."""

    def load(
        self,
        space: str,
        addresses: Indices,
        bits: int,
        count: int,
        threads: Indices,
        attribution: Attribution = TO_THREAD,
    ) -> Word:
        """`count` consecutive words for each thread, along a second axis."""
        if (are_valid := self._passed_strays(space, addresses, bits * count // 8, threads, False)) is not None:
            addresses = np.broadcast_to(addresses, threads.shape)
            return self._load_what_is_there(space, addresses, bits, count, threads, attribution, are_valid)
        pieces = []
        for region, chosen, access in self._access(space, addresses, bits, count, threads, False, attribution):
            if not attribution.record and (are_spare := spare_readers(self.chunk, region, access)) is not None:
                pieces.append((chosen, self._load_sparing(region, access, bits, count, are_spare)))
                continue
            if region.keeps_history:
                self._record(region, access, attribution=attribution)
            words = region.storage.read_vectors(access.offsets, bits, count)
            if not is_plain(words):
                words = self.on_lifted_read(region, access, words)
                for hook in self.after_lifted_load:
                    hook(region, access, words)
            pieces.append((chosen, words))
        return self._gathered(pieces, len(addresses))

    def store(
        self, space: str, addresses: Indices, words: Word, threads: Indices, attribution: Attribution = TO_THREAD
    ) -> None:
        bits, count = self.chunk.domain.width(words), words.shape[1]
        if len(words) != len(threads):
            words = np.broadcast_to(words, (len(threads), count))
        if (are_valid := self._passed_strays(space, addresses, bits * count // 8, threads, True)) is not None:
            addresses = np.broadcast_to(addresses, threads.shape)
            return self._store_what_fits(space, addresses, words, threads, attribution, are_valid)
        self.changes += 1
        for region, chosen, access in self._access(space, addresses, bits, count, threads, True, attribution):
            self._store(region, access, words[chosen], bits, attribution)

    def update(self, space: str, addresses: Indices, bits: int, count: int, threads: Indices, change: Update) -> Word:
        """Atomic read-modify-writes, which take effect in the order of `threads`. Gives the words that they found."""
        if (are_valid := self._passed_strays(space, addresses, bits * count // 8, threads, True)) is not None:
            addresses = np.broadcast_to(addresses, threads.shape)
            return self._update_valid(space, addresses, bits, count, threads, change, np.flatnonzero(are_valid))
        pieces = []
        for region, chosen, access in self._access(space, addresses, bits, count, threads, True):
            if region.keeps_history:
                self._record(region, access)
            present = region.storage.read_vectors(access.offsets, bits, count)
            if not is_plain(present):
                present = self.on_lifted_read(region, access, present)
            found, left = change(region.space, chosen, word_offsets(access.offsets, bits, count), present)
            if not self.chunk.domain.same(present, left).all():
                self.changes += 1
            self._write(region, access, left, bits)
            pieces.append((chosen, found))
        return self._gathered(pieces, len(threads))

    def _load_what_is_there(
        self,
        space: str,
        addresses: Indices,
        bits: int,
        count: int,
        threads: Indices,
        attribution: Attribution,
        are_valid: NDArray[np.bool_],
    ) -> Word:
        domain, size = self.chunk.domain, bits * count // 8
        data = domain.lift(np.zeros((len(threads), size), np.uint8))
        rows, columns = self._bytes_inside(space, addresses, size, are_valid)
        if len(rows):
            pieces = self.load(space, addresses[rows] + columns, 8, 1, threads[rows], attribution)
            data[rows, columns] = domain.lift(pieces[:, 0])
        words = domain.lift(domain.join(data.reshape(len(threads), count, bits // 8)))
        if are_valid.any():
            whole = self.load(space, addresses[are_valid], bits, count, threads[are_valid], attribution)
            words[are_valid] = domain.lift(whole)
        return domain.settle(words)

    def _store_what_fits(
        self,
        space: str,
        addresses: Indices,
        words: Word,
        threads: Indices,
        attribution: Attribution,
        are_valid: NDArray[np.bool_],
    ) -> None:
        domain = self.chunk.domain
        if are_valid.any():
            self.store(space, addresses[are_valid], words[are_valid], threads[are_valid], attribution)
        data = domain.split(words, 8).reshape(len(threads), -1)
        rows, columns = self._bytes_inside(space, addresses, data.shape[1], are_valid)
        if len(rows):
            pieces = domain.settle(data[rows, columns, None])
            self.store(space, addresses[rows] + columns, pieces, threads[rows], attribution)

    def _update_valid(
        self, space: str, addresses: Indices, bits: int, count: int, threads: Indices, change: Update, valid: Indices
    ) -> Word:
        def change_valid(space: str, chosen: Chosen, offsets: Indices, present: Word) -> tuple[Word, Word]:
            return change(space, valid[chosen], offsets, present)

        domain = self.chunk.domain
        found = domain.lift(np.zeros((len(threads), count), UNSIGNED[bits]))
        if len(valid):
            found[valid] = domain.lift(self.update(space, addresses[valid], bits, count, threads[valid], change_valid))
        return domain.settle(found)

    def _load_sparing(
        self, region: Region, access: Access, bits: int, count: int, are_spare: NDArray[np.bool_]
    ) -> Word:
        domain = self.chunk.domain
        if not are_spare.all():
            others = access._replace(offsets=access.offsets[~are_spare], threads=access.threads[~are_spare])
            self._record(region, others)
        words = domain.lift(region.storage.read_vectors(access.offsets, bits, count)).copy()
        words[are_spare] = domain.lift(domain.unwritten(bits, 1))
        return domain.settle(words)

    def _gathered(self, pieces: list[tuple[Chosen, Word]], length: int) -> Word:
        if len(pieces) == 1:
            return pieces[0][1]
        domain = self.chunk.domain
        pieces = [(chosen, domain.lift(words)) for chosen, words in pieces]
        gathered = np.empty((length, pieces[0][1].shape[1]), pieces[0][1].dtype)
        for chosen, words in pieces:
            gathered[chosen] = words
        return domain.settle(gathered)

    def _store(self, region: Region, access: Access, words: Word, bits: int, attribution: Attribution) -> None:
        chunk = self.chunk

        def unchanged() -> NDArray[np.bool_]:
            present = region.storage.read_vectors(access.offsets, bits, words.shape[1])
            return np.asarray(chunk.domain.same(present, words).all(axis=1))

        is_contended = region.keeps_history and self._record(region, access, unchanged, attribution).is_contended
        self._write(region, access, words, bits)
        if is_contended and not access.mode.is_strong and not (kept := unchanged()).all():
            if are_roundings_of_one_sum(chunk, access, kept):
                chunk.depends_on_schedule("which lane's rounding of a sum of fused products is stored")
                return
            loser = kept.argmin()
            winner = access.threads[np.flatnonzero(access.offsets == access.offsets[loser])[-1]]
            other = chunk.launch.describe_thread(chunk.first_thread + int(winner))
            detail = (
                f"writes {describe_byte(region, access.offsets[loser])}, where {other} writes another value at once"
            )
            chunk.report(FaultKind.RACE, detail, access.threads[loser])

    def _write(self, region: Region, access: Access, words: Word, bits: int) -> None:
        if not is_plain(words) and self.keeps_written(region):

            def complaint(index: int) -> tuple[str, SupportsInt]:
                which, word = divmod(index, words.shape[1])
                spot = describe_byte(region, access.offsets[which] + word * bits // 8)
                return f"the value stored to {spot} has bits that nothing wrote", access.threads[which]

            self.chunk.require(FaultKind.UNWRITTEN, words, complaint)
        region.storage.write_vectors(access.offsets, words, bits)
        if not is_plain(words):
            self.on_lifted_write(region, access, words)
        if region.stores is not None:
            region.stores.note(access.offsets, access.size, access.mode.is_strong)

    def keeps_written(self, region: Region) -> bool:
        """Whether it may take no unwritten bit. Memory that outlives the run must not take what a spare read gave."""
        return region.is_output or (region.space == "global" and bool(self.chunk.picks.spare_reads.masks))

    def _mode(self, is_write: bool, element_bytes: int) -> AccessMode:
        step, dataflow = self.chunk.step, self.chunk.dataflow
        if step.is_noncoherent:
            return _NONCOHERENT_READ
        if dataflow.strength(step, is_write) is not Strength.STRONG:
            return _WRITE if is_write else _READ
        if step.semantics is None:
            # The first guess of a compare-and-swap, which may be wider than the bytes that it is to change.
            return AccessMode(False, Scope.DEVICE, observes=True)
        observes = not is_write or step in dataflow.observers
        return AccessMode(is_write, step.semantics.scope, element_bytes, step.semantics.is_atomic, observes)

    def _access(
        self,
        space: str,
        addresses: Indices,
        bits: int,
        count: int,
        threads: Indices,
        is_write: bool,
        attribution: Attribution = TO_THREAD,
    ) -> Iterator[tuple[Region, Chosen, Access]]:
        """Checks the accesses, and yields each region that they touch, which of them do, and their storage offsets."""
        step, size, owners = self.chunk.step, bits * count // 8, threads
        mode = attribution.mode or self._mode(is_write, bits // 8)
        if step.semantics and step.semantics.strength is Strength.VOLATILE:
            self.ordering.acquire(threads)
        if self.has_ranks:
            addresses, owners = self.owners(space, addresses, threads)
            self._check_remote(space, threads, owners, attribution, mode)
        for region, chosen, distances in self._locate(space, addresses, size, threads, is_write):
            holders = self._holders(region, threads, owners)[chosen]
            access = self._admitted(region, distances, size, threads[chosen], mode, holders)
            if region.unfilled is not None:
                region.unfilled.note(distances, size, mode, step.instruction.location)
            yield region, chosen, access

    def _check_remote(
        self, space: str, threads: Indices, owners: Indices, attribution: Attribution, mode: AccessMode
    ) -> None:
        chunk, mnemonic = self.chunk, self.chunk.instruction.mnemonic
        if not len(remote := np.flatnonzero(owners != threads - threads % chunk.launch.block_stride)):
            return
        may_be_remote = "shared::cluster" in mnemonic or mnemonic.startswith(("st.async", "red.async"))
        if mode.by_agent and not mode.writes:
            detail = f"the source of {mnemonic} must be in its own block's shared memory"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[remote[0]])
        if not (may_be_remote or (space == "generic" and not chunk.step.fragments)):
            detail = f"{mnemonic} reaches only its own block's shared memory, and this address is of another block"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[remote[0]])
        self.on_remote(threads[remote], owners[remote], attribution, mode.writes)

    def _admitted(
        self,
        region: Region,
        distances: Indices,
        size: int,
        threads: Indices,
        mode: AccessMode,
        holders: Indices | None = None,
    ) -> Access:
        """Of accesses that lie within the region. They reach the copies of `holders`, by default their own."""
        self._check_place(region, distances, size, threads, mode.writes)
        if mode.writes and region.space == "global" and not region.keeps_history:
            raise UnrecordedWrite(region.name)
        offsets = region.storage_offsets(distances, threads if holders is None else holders)
        if len(offsets) != len(threads) and (mode.writes or region.keeps_history):
            offsets = np.broadcast_to(offsets, threads.shape)
        access = Access(offsets, size, threads, mode, self.chunk.time, self.chunk.position)
        if region.loads is not None and not mode.writes:
            region.loads.note(offsets, size, mode.is_strong)
        for hook in self.before_access:
            hook(region, access)
        return access

    def _record(
        self,
        region: Region,
        access: Access,
        unchanged: Callable[[], NDArray[np.bool_]] | None = None,
        attribution: Attribution = TO_THREAD,
    ) -> Findings:
        chunk = self.chunk
        if region.history is None:
            is_sparse = region.space == "global" and chunk.launch.uses_little_of(region.size)
            region.history = History(region.copies * region.stride, access.size, chunk.logs_accesses, is_sparse)
        history = region.history
        if attribution.record is not None:
            attribution.record(region, access)
            return Findings()
        findings = history.record(access, self.ordering, unchanged, attribution.is_kept)
        if findings.race is not None:
            report_race(chunk, self.ordering, self.lockstep, self.regions, region, access, findings.race)
        if access.mode.writes:
            self.ordering.write_time[access.threads] = access.time
        if access.mode.is_strong:
            self._signal(history, access, findings)
        elif access.mode.writes and history.published:
            for offset in history.published.keys() & access.offsets.tolist():
                del history.published[offset]
        return findings

    def _signal(self, history: History, access: Access, findings: Findings) -> None:
        """Morally strong accesses do not race. They pass on what was released, but their order may show."""
        chunk, semantics, mode = self.chunk, self.chunk.step.semantics, access.mode
        assert mode.scope is not None
        acquires, releases = (semantics.acquires, semantics.releases) if semantics else (False, False)
        # An `atom` takes part in an acquire pattern even if its result is dropped; a `red` never does.
        reads = mode.observes or chunk.instruction.mnemonic.startswith("atom")
        signal = Signal(mode.scope, reads, mode.writes, mode.is_atomic, acquires, releases)
        self.ordering.hand_over(history.published, access.offsets, access.threads, signal, chunk.time)
        if mode.writes:
            history.operations.add(semantics.operation if semantics and not mode.observes else "one that also reads")
        is_free_sum = chunk.domain.reorders_float_sums and semantics and semantics.operation.startswith("add.")
        commutes = semantics is not None and (semantics.commutes or is_free_sum) and len(history.operations) == 1
        if findings.is_contended and mode.observes:
            chunk.depends_on_schedule(f"the value that {chunk.instruction.mnemonic} reads")
        elif findings.meets_strong_read:
            chunk.depends_on_schedule(f"whether another thread's read sees this {chunk.instruction.mnemonic}")
        elif findings.is_contended and not commutes:
            chunk.depends_on_schedule(f"the value that {chunk.instruction.mnemonic} leaves in memory")
