"""Bulk copies, and the stores and reductions that signal an mbarrier (PTX ISA, "Bulk copy" and "Tensor copy").

One that writes shared memory completes on an mbarrier of that memory's block, and is made by that mbarrier's agent. One
that writes global memory completes in its thread's bulk group, and its reads may be waited for before its writes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import UNSIGNED, Indices, Word
from ...domains.words import Words
from ...errors import FaultKind
from ...layouts.shared_tiles import PIECE_BYTES
from ..chunk import Chunk
from ..memory.accesses import UNRECORDED, Memory
from ..memory.addresses import in_block
from ..races.accesses import Proxy
from ..races.agents import Agent
from ..races.ordering import Ordering, by_group
from ..synchronisation.mbarriers import Mbarriers
from .footprints import Footprint, Footprints
from .groups import Groups

_WHOLE_PIECES = "a tensor store writes past the end of a row up to a multiple of 16 bytes, as recorded on an H100"
_REPEATS_END_TOGETHER = (
    "a bulk store that several lanes of a warp start at once ends for all together, as CUTLASS assumes"
)


class Reduction(NamedTuple):
    name: str
    commutes: bool
    combine: Callable[[Words, Word, Word], Word]
    """From what is there and what comes."""


@dataclass(frozen=True)
class Pieces:
    """What the threads of one instruction copy, in rising order of their numbers."""

    threads: Indices
    sources: Indices
    targets: Indices
    sizes: Indices
    """How many bytes of each lie in the tensor. A load fills the others. A store drops only a piece that has none:
    an H100 writes the others whole, and so past the end of a row."""
    bits: int
    """Of an element."""
    fill: int = 0
    convert: Callable[[Words, Word], Word] | None = None
    """For the elements that are loaded."""

    def only(self, chosen: Indices) -> Pieces:
        columns = {name: getattr(self, name)[chosen] for name in ("threads", "sources", "targets", "sizes")}
        return replace(self, **columns)

    def ragged(self) -> tuple[Indices, Indices]:
        """Each element of the pieces that are partly inside, as its piece and its place in that."""
        partial = np.flatnonzero(self.sizes % PIECE_BYTES)
        rows, columns = np.nonzero(np.arange(0, PIECE_BYTES, self.bits // 8) < self.sizes[partial, None])
        return partial[rows], columns


class Signal(NamedTuple):
    """For each thread, the mbarrier that it is to signal and the bytes that it counts there."""

    threads: Indices
    mbarriers: Indices
    sizes: Indices
    masks: Indices | None = None
    """Of a multicast, the ranks of the blocks."""


class BulkCopies:
    def __init__(
        self, chunk: Chunk, ordering: Ordering, memory: Memory, mbarriers: Mbarriers, footprints: Footprints
    ) -> None:
        self.chunk = chunk
        self.memory = memory
        self.mbarriers = mbarriers
        self.footprints = footprints
        self.reads = Groups(chunk, ordering, Agent.BULK_READS)
        self.writes = Groups(chunk, ordering, Agent.BULK_WRITES)

    def commit(self, threads: Indices) -> None:
        self.reads.commit(threads)
        self.writes.commit(threads)

    def wait(self, threads: Indices, groups_left: int, only_reads: bool) -> None:
        self.reads.wait(threads, groups_left)
        if not only_reads:
            self.writes.wait(threads, groups_left)

    def _deliveries(self, signal: Signal) -> Iterator[tuple[Signal, int | None]]:
        """One for each rank that a multicast reaches."""
        if signal.masks is None:
            yield signal, None
            return
        self._check_masks(signal.masks, signal.threads)
        for rank in range(self.chunk.launch.cluster_blocks):
            if (chosen := (signal.masks >> rank) & 1 == 1).any():
                mbarriers = in_block(signal.mbarriers[chosen], rank)
                yield Signal(signal.threads[chosen], mbarriers, signal.sizes[chosen]), rank

    def _check_masks(self, masks: Indices, threads: Indices) -> None:
        blocks = self.chunk.launch.cluster_blocks
        if (is_wrong := (masks == 0) | (masks >> blocks != 0)).any():
            detail = f"a multicast has the mask {masks[is_wrong][0]:#b}, and its cluster has {blocks} blocks"
            raise self.chunk.fault(FaultKind.UNDEFINED, detail, threads[is_wrong.argmax()])

    def agents(self, signal: Signal) -> Indices:
        """For each thread of the chunk, the agent of its copy, or of the first delivery of its multicast."""
        agents = np.zeros(self.chunk.count, np.int64)
        for delivery, _ in reversed(list(self._deliveries(signal))):
            agents[delivery.threads] = self.mbarriers.agents(delivery.mbarriers, delivery.threads)
        return agents

    def load(self, space: str, pieces: Pieces, signal: Signal, reduction: Reduction | None = None) -> None:
        """Into shared memory, from `space`."""
        if space == "shared":
            stride, (_, owners) = (
                self.chunk.launch.block_stride,
                self.memory.owners(space, signal.mbarriers, signal.threads),
            )
            if (owners // stride == signal.threads // stride).any():
                self.chunk.not_promised("a bulk copy from shared memory must go to another block's")
        for delivery, rank in self._deliveries(signal):
            own = pieces
            if rank is not None:
                own = pieces.only(np.flatnonzero(np.isin(pieces.threads, delivery.threads)))
                own = replace(own, targets=in_block(own.targets, rank))
            footprint = self._footprint(self.agents(delivery), reduction)
            if len(own.threads):
                self._deliver(
                    own.threads, own.targets, self._fetch(space, own, footprint), delivery, footprint, reduction
                )
            else:
                self.mbarriers.complete(delivery.mbarriers, delivery.sizes, delivery.threads)

    def send(self, targets: Indices, words: Word, signal: Signal, reduction: Reduction | None) -> None:
        """From registers, in the generic proxy."""
        self._check_cluster(signal.threads)
        footprint = replace(self._footprint(self.agents(signal), reduction), proxy=Proxy.GENERIC)
        self._deliver(signal.threads, targets, words, signal, footprint, reduction)

    def _check_cluster(self, threads: Indices) -> None:
        if self.chunk.launch.cluster_blocks == 1:
            detail = f"{self.chunk.instruction.mnemonic} needs a cluster of several blocks"
            raise self.chunk.fault(FaultKind.UNDEFINED, detail, threads[0])

    def _check_blocks(self, targets: Indices, signal: Signal) -> None:
        """`targets` has the first of each thread's."""
        blocks = (self.memory.owners("shared", at, signal.threads)[1] for at in (targets, signal.mbarriers))
        if (is_apart := np.not_equal(*blocks) & (signal.sizes > 0)).any():
            detail = "the mbarrier must be in the shared memory of the block that is written"
            raise self.chunk.fault(FaultKind.UNDEFINED, detail, signal.threads[is_apart.argmax()])

    def _deliver(
        self,
        threads: Indices,
        targets: Indices,
        words: Word,
        signal: Signal,
        footprint: Footprint,
        how: Reduction | None,
    ) -> None:
        self._check_blocks(targets[np.searchsorted(threads, signal.threads).clip(max=len(threads) - 1)], signal)
        self._put("shared", threads, targets, words, footprint, how)
        self.mbarriers.complete(signal.mbarriers, signal.sizes, signal.threads)

    def store(self, pieces: Pieces, threads: Indices, reduction: Reduction | None) -> None:
        """From shared memory into global memory."""
        self.reads.start(threads)
        self.writes.start(threads)
        if not len(pieces.threads):
            return
        if reduction is None and (np.diff(threads // WARP_SIZE) == 0).any():
            pieces = self._without_repeats(pieces)
        reading = self.footprints.attribution(Footprint(self.reads.agents), False)
        count, footprint = 8 * PIECE_BYTES // pieces.bits, self._footprint(self.writes.agents, reduction)
        words = self.memory.load("shared", pieces.sources, pieces.bits, count, pieces.threads, reading)
        self.footprints.clusters.note_copies(self.reads.agents[threads], threads, threads)
        if (pieces.sizes % PIECE_BYTES).any():
            self.chunk.remarks.assumptions[_WHOLE_PIECES] = None
        if len(inside := np.flatnonzero(pieces.sizes)):
            self._put("global", pieces.threads[inside], pieces.targets[inside], words[inside], footprint, reduction)

    def _without_repeats(self, pieces: Pieces) -> Pieces:
        """The lowest lane's piece stands for those of its warp that have the same ends."""
        columns = np.stack([pieces.sizes, pieces.targets, pieces.sources, pieces.threads // WARP_SIZE])
        order = np.lexsort(columns)
        if (is_first := np.append(True, np.diff(columns[:, order]).any(axis=0))).all():
            return pieces
        self.chunk.remarks.assumptions[_REPEATS_END_TOGETHER] = None
        return pieces.only(np.sort(order[is_first]))

    @staticmethod
    def _footprint(agents: Indices, reduction: Reduction | None) -> Footprint:
        if reduction is None:
            return Footprint(agents)
        return Footprint(agents, reduction=reduction.name, commutes=reduction.commutes)

    def _fetch(self, space: str, pieces: Pieces, footprint: Footprint) -> Word:
        domain, bits, count = self.chunk.domain, pieces.bits, 8 * PIECE_BYTES // pieces.bits

        def loaded(addresses: Indices, count: int, threads: Indices) -> Word:
            words = self.memory.load(
                space, addresses, bits, count, threads, self.footprints.attribution(footprint, False)
            )
            return pieces.convert(self.chunk.words_for(words), words) if pieces.convert else words

        if space == "shared":
            senders = np.unique(pieces.threads)
            self.footprints.clusters.note_copies(footprint.agents[senders], senders, senders)
        if (is_whole := pieces.sizes == PIECE_BYTES).all():
            return loaded(pieces.sources, count, pieces.threads)
        words = domain.lift(np.full((len(is_whole), count), pieces.fill, UNSIGNED[bits]))
        if is_whole.any():
            words[is_whole] = domain.lift(loaded(pieces.sources[is_whole], count, pieces.threads[is_whole]))
        rows, columns = pieces.ragged()
        if len(rows):
            addresses = pieces.sources[rows] + columns * bits // 8
            words[rows, columns] = domain.lift(loaded(addresses, 1, pieces.threads[rows]))[:, 0]
        return domain.settle(words)

    def _put(
        self, space: str, threads: Indices, targets: Indices, words: Word, footprint: Footprint, how: Reduction | None
    ) -> None:
        chunk, writing = self.chunk, self.footprints.attribution(footprint, True)
        if how is None:
            return self.memory.store(space, targets, chunk.domain.settle(words), threads, writing)
        # The threads take turns, and each turn is cut wherever a map's strides would bring it back to a place.
        for own in by_group(np.arange(len(threads)), threads):
            while len(own):
                turn = own[np.sort(np.unique(targets[own], return_index=True)[1])]
                bits, count = chunk.domain.width(words), words.shape[1]
                present = self.memory.load(space, targets[turn], bits, count, threads[turn], UNRECORDED)
                left = how.combine(chunk.words_for(present, words), present, words[turn])
                self.memory.store(space, targets[turn], chunk.domain.settle(left), threads[turn], writing)
                own = np.setdiff1d(own, turn)
