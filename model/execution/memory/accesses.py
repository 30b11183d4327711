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

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import UNSIGNED, Indices, Word
from ...domains.words import is_plain, word_offsets
from ...errors import Fault, FaultKind
from ...layouts.shared_tiles import CORE_ROWS
from ...ptx.names import readable_name
from ..chunk import Chunk
from ..code.program import Scope, Strength
from ..lockstep import Lockstep, UnfollowedLockstep
from ..races.agents import describe_agent
from ..races.history import Access, AccessMode, Findings, History, Race
from ..races.ordering import Ordering, Signal
from .addresses import WINDOW_BITS, WINDOWS, in_block, rank_of
from .regions import Region
from .spare_threads import are_roundings_of_one_sum, spare_readers, suspect_spare_read
from .strays import are_inside, index_advice, nearest

_EVERY = slice(None)
_READ, _WRITE, _NONCOHERENT_READ = AccessMode(False), AccessMode(True), AccessMode(False, is_noncoherent=True)

Chosen = Indices | slice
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


class Memory:
    """`space` is a state space or "generic". There is one address per thread, or one for all."""

    def __init__(self, chunk: Chunk, ordering: Ordering, lockstep: Lockstep | None, regions: list[Region]) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.lockstep = lockstep
        self.regions = sorted(regions, key=lambda region: region.base)
        self.bases = [region.base for region in self.regions]
        self.changes = 0
        """Grows whenever memory may have changed, so a spin loop that sees it stand still is stuck."""
        self.before_access: list[Callable[[Region, Access], None]] = []
        """Each sees every access that is in bounds and aligned, before it takes effect."""
        self.after_lifted_load: list[Callable[[Region, Access, Word], None]] = []
        """Each sees every load whose words are not all plain."""
        self.on_lifted_read: Callable[[Region, Access, Word], Word] = lambda _region, _access, words: words
        self.on_lifted_write: Callable[[Region, Access, Word], None] = lambda *_: None
        """With `on_lifted_read`, for a run that keeps more about such words than their storage does."""
        self.has_ranks = chunk.program.packs_shared and chunk.launch.cluster_blocks > 1
        """Whether a shared address names a block of the cluster."""
        self.on_remote: Callable[[Indices, Indices, Attribution], None] = lambda *_: None
        """Sees the threads that access another block's shared memory, and the first thread of each such block."""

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

    def places(self, space: str, addresses: Indices, threads: Indices) -> Iterator[tuple[Region, Chosen, Indices]]:
        """Each region that these addresses point into, which of them do, and their offsets in its storage."""
        addresses, owners = self.owners(space, addresses, threads) if self.has_ranks else (addresses, threads)
        items = np.arange(len(addresses))
        if self.chunk.keeps_going:
            items = items[are_inside(self.regions, space, addresses, 1)]
        if not len(items):
            return
        for region, chosen, offsets in self._locate(space, addresses[items], 1, threads[items], False):
            yield (
                region,
                items[chosen],
                region.storage_offsets(offsets, self._holders(region, threads, owners)[items[chosen]]),
            )

    def owners(self, space: str, addresses: Indices, threads: Indices) -> tuple[Indices, Indices]:
        """The addresses without their ranks, and the first thread of the block that each names, or else of its own."""
        launch = self.chunk.launch
        own = threads - threads % launch.block_stride
        if not self.has_ranks:
            return addresses, own
        addresses = np.broadcast_to(addresses, threads.shape)
        named = threads - threads % launch.cluster_stride + rank_of(addresses) * launch.block_stride
        return self._unranked(space, addresses), np.where(self._are_ranked(space, addresses), named, own)

    def _are_ranked(self, space: str, addresses: Any) -> Any:
        """A rank that the cluster lacks stays in its address, which so lies in no variable."""
        is_shared = (
            addresses >> WINDOW_BITS == WINDOWS["shared"] >> WINDOW_BITS if space == "generic" else space == "shared"
        )
        return is_shared & (rank_of(addresses) < self.chunk.launch.cluster_blocks)

    def _unranked(self, space: str, addresses: Any) -> Any:
        if not self.has_ranks:
            return addresses
        return np.where(self._are_ranked(space, addresses), in_block(addresses, 0), addresses)

    @staticmethod
    def _holders(region: Region, threads: Indices, owners: Indices) -> Indices:
        """For each access, a thread whose copy of the region it reaches."""
        return owners if region.space == "shared" else threads

    def check_tile(self, region: Region, alignment: int, swizzle: int) -> None:
        """Of a use that needs an alignment, and whose swizzle reads the higher bits of its addresses."""
        placement, repeat = region.placement, CORE_ROWS * swizzle
        if repeat > placement.alignment and not self.chunk.domain.follows_one_schedule:
            self.chunk.not_promised(
                f"this swizzle depends on where {placement.name} lies, unless it has alignas({repeat})"
            )
        if max(alignment, min(repeat, placement.alignment)) > placement.declared_alignment:
            self.chunk.remarks.assumptions[placement.packing_assumption] = None

    def check_bounds(self, space: str, addresses: Indices, size: int, threads: Indices, reason: str) -> None:
        """For addresses that must be valid though nothing is read there."""
        try:
            for region, chosen, distances in self._locate(
                space, self._unranked(space, addresses), size, threads, False
            ):
                self._check_place(region, distances, 1, threads[chosen], False)
        except Fault as fault:
            self.chunk.pass_by(Fault(fault.kind, f"{reason}: {fault.detail}", fault.place, fault.thread, fault.site))

    def describe(self, space: str, address: SupportsInt) -> str:
        if near := nearest(self.regions, space, int(self._unranked(space, int(address)))):
            return f"byte {near[1]} of {readable_name(near[0].name)} ({near[0].size} bytes long)"
        return f"{space} address {int(address) % (1 << 64):#x}, which is in no buffer"

    def alignment_advice(self, space: str, address: SupportsInt, alignment: int) -> str:
        """What to add to the description of a misaligned address."""
        near = nearest(self.regions, space, int(self._unranked(space, int(address))))
        return _alignment_advice(near[0], alignment) if near else ""

    def _passed_strays(
        self, space: str, addresses: Indices, size: int, threads: Indices, is_write: bool
    ) -> NDArray[np.bool_] | None:
        """If the run keeps going and some accesses are out of bounds or misaligned, reports that and marks the rest."""
        if not self.chunk.keeps_going:
            return None
        addresses = self._unranked(space, addresses)
        inside, aligned = are_inside(self.regions, space, addresses, size), addresses % size == 0
        for bad in (~inside, inside & ~aligned):
            if not bad.any():
                continue
            first = [int(bad.argmax())]
            try:
                for region, _, distances in self._locate(space, addresses[first], size, threads[first], is_write):
                    self._check_place(region, distances, size, threads[first], is_write)
            except Fault as fault:
                self.chunk.pass_by(fault)
        return None if (are_valid := inside & aligned).all() else np.broadcast_to(are_valid, threads.shape)

    def _bytes_inside(
        self, space: str, addresses: Indices, size: int, are_valid: NDArray[np.bool_]
    ) -> tuple[Indices, Indices]:
        """Of the other accesses, each byte that lies in a region, as its access and its place in that."""
        others = np.flatnonzero(~are_valid)
        starts = self._unranked(space, addresses[others, None])
        rows, columns = np.nonzero(are_inside(self.regions, space, starts + np.arange(size), 1))
        return others[rows], columns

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
            self._check_remote(space, threads, owners, attribution)
        for region, chosen, distances in self._locate(space, addresses, size, threads, is_write):
            holders = self._holders(region, threads, owners)[chosen]
            access = self._admitted(region, distances, size, threads[chosen], mode, holders)
            if region.unfilled is not None:
                region.unfilled.note(distances, size, mode, step.instruction.location)
            yield region, chosen, access

    def _check_remote(self, space: str, threads: Indices, owners: Indices, attribution: Attribution) -> None:
        chunk, mnemonic = self.chunk, self.chunk.instruction.mnemonic
        if not len(remote := np.flatnonzero(owners != threads - threads % chunk.launch.block_stride)):
            return
        may_be_remote = "shared::cluster" in mnemonic or mnemonic.startswith(("st.async", "red.async"))
        if not (may_be_remote or (space == "generic" and not chunk.step.fragments)):
            detail = f"{mnemonic} reaches only its own block's shared memory, and this address is of another block"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[remote[0]])
        self.on_remote(threads[remote], owners[remote], attribution)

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

    def _check_place(self, region: Region, distances: Indices, size: int, threads: Indices, is_write: bool) -> None:
        chunk, step = self.chunk, self.chunk.step
        if step.spaces and region.space not in step.spaces:
            name, allowed = readable_name(region.name), " or ".join(step.spaces)
            detail = f"{step.instruction.mnemonic} needs {allowed} memory, and {name} is in {region.space} memory"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[0])
        offsets = distances + region.skew if region.skew else distances
        if np.bitwise_or.reduce(offsets) & (size - 1):
            index = (offsets & (size - 1)).argmax()
            detail = f"a {size}-byte access to {describe_byte(region, offsets[index])} needs {size}-byte alignment"
            raise chunk.fault(FaultKind.MISALIGNED, detail + _alignment_advice(region, size), threads[index])
        if max(size, step.alignment) > region.placement.declared_alignment and region.space == "shared":
            chunk.remarks.assumptions[region.placement.packing_assumption] = None
        if is_write and not region.is_writable:
            raise chunk.fault(FaultKind.UNDEFINED, f"{readable_name(region.name)} is read-only", threads[0])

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
        access = f"a {size}-byte {'write' if is_write else 'read'}"
        if space in ("generic", "global") and (known := self.chunk.explain_stray(int(address))):
            return self.chunk.fault(known.kind, f"{access} at {known.description}", thread)
        detail = f"{access} at {self.describe(space, address)}"
        if near := nearest(self.regions, space, int(address)):
            detail += index_advice(*near)
        return self.chunk.fault(FaultKind.OUT_OF_BOUNDS, detail, thread)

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
            self._report_race(region, access, findings.race)
        if access.mode.writes:
            self.ordering.write_time[access.threads] = access.time
        if access.mode.is_strong:
            self._signal(history, access, findings)
        elif access.mode.writes and history.published:
            for offset in history.published.keys() & access.offsets.tolist():
                del history.published[offset]
        return findings

    def _report_race(self, region: Region, access: Access, race: Race) -> None:
        chunk, launch, mode, other_mode = self.chunk, self.chunk.launch, access.mode, race.other_mode
        thread, (is_copy, number) = access.threads[race.which], divmod(race.other_thread, launch.emulated_threads)
        other, who = launch.numbered_thread(number), describe_agent(launch, race.other_thread)
        is_near = other // launch.block_stride == (chunk.first_thread + thread) // launch.block_stride
        if is_near and not is_copy:
            suspect_spare_read(chunk, self.regions, region, access, race, other)
        in_warp = not is_copy and other // WARP_SIZE == (chunk.first_thread + thread) // WARP_SIZE
        if in_warp and self.lockstep is None:
            raise UnfollowedLockstep
        left_early = self.ordering.left_early
        if mode.is_noncoherent or other_mode.is_noncoherent:
            cause = "but a non-coherent load (__ldg, or const __restrict__) needs bytes that the launch never writes"
        elif self.lockstep is not None and race.lockstep_time is not None:
            cause = (
                f"with only lockstep to order them: {self.lockstep.repair(thread, race.other_step, race.lockstep_time)}"
            )
        elif mode.is_strong and other_mode.is_strong and mode.overlaps_wholly(other_mode):
            scope = "block" if Scope.BLOCK in (mode.scope, other_mode.scope) else "cluster"
            cause = f"and an access whose scope is its {scope} is not atomic for other {scope}s"
        elif mode.is_strong and other_mode.is_strong:
            cause = "and accesses of different sizes are not atomic for each other"
        elif is_copy:
            cause = "with no wait between them"
        elif in_warp and launch.lockstep:
            cause = "with no barrier between them, and lockstep does not order lanes that a branch has parted"
        elif is_near and other_mode.writes and left_early is not None and left_early[other - chunk.first_thread]:
            cause = "and that thread exited with no barrier after its write"
        elif region.space == "shared" and not is_near:
            cause = "with no barrier of the cluster between them"
        else:
            cause = f"with no {'barrier' if is_near else 'fenced signal'} between them"
        detail = (
            f"{'writes' if mode.writes else 'reads'} {describe_byte(region, access.offsets[race.which])}, "
            f"which {who} {'wrote' if other_mode.writes else 'read'} "
            f"at {chunk.program.steps[race.other_step].instruction.location}, {cause}"
        )
        fault = chunk.fault(FaultKind.RACE, detail, thread)
        fault.relies_on_lockstep = race.lockstep_time is not None
        chunk.pass_by(fault)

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
        commutes = semantics is not None and semantics.commutes and len(history.operations) == 1
        if findings.is_contended and mode.observes:
            chunk.depends_on_schedule(f"the value that {chunk.instruction.mnemonic} reads")
        elif findings.meets_strong_read:
            chunk.depends_on_schedule(f"whether another thread's read sees this {chunk.instruction.mnemonic}")
        elif findings.is_contended and not commutes:
            chunk.depends_on_schedule(f"the value that {chunk.instruction.mnemonic} leaves in memory")


def byte_in(region: Region, offsets: Any) -> Any:
    """From offsets in a region's storage to distances from the start of its buffer or variable."""
    return offsets % region.stride - region.skew


def describe_byte(region: Region, offset: SupportsInt) -> str:
    return f"byte {byte_in(region, int(offset))} of {readable_name(region.name)}"


def _alignment_advice(region: Region, alignment: int) -> str:
    if region.base % alignment == 0 or region.space == "param":
        return ""
    placement = region.placement
    return (
        f". {placement.name} is declared only {placement.declared_alignment}-byte aligned: give it alignas({alignment})"
    )
