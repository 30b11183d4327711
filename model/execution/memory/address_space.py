"""Which region, and which block's copy of it, an address names, and what to say of one that names none.

Invariant: `_locate` yields an access only if it lies wholly within one region of its state space, and `_check_place`
passes it only if it is aligned to its size and its instruction may reach that region.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, SupportsInt

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices
from ...errors import Fault, FaultKind
from ...layouts.shared_tiles import CORE_ROWS
from ...ptx.names import readable_name
from ..chunk import Chunk
from .addresses import WINDOW_BITS, WINDOWS, in_block, rank_of
from .regions import Region, describe_byte
from .strays import are_inside, index_advice, nearest

_EVERY = slice(None)

Chosen = Indices | slice


class AddressSpace:
    """`space` is a state space or "generic". There is one address per thread, or one for all."""

    def __init__(self, chunk: Chunk, regions: list[Region]) -> None:
        self.chunk = chunk
        self.regions = sorted(regions, key=lambda region: region.base)
        self.bases = [region.base for region in self.regions]
        self.has_ranks = chunk.program.packs_shared and chunk.launch.cluster_blocks > 1
        """Whether a shared address names a block of the cluster."""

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


def _alignment_advice(region: Region, alignment: int) -> str:
    if region.base % alignment == 0 or region.space == "param":
        return ""
    placement = region.placement
    return (
        f". {placement.name} is declared only {placement.declared_alignment}-byte aligned: give it alignas({alignment})"
    )
