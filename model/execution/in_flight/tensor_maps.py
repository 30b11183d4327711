"""Tensor maps in memory: making them, fencing them, and turning a copy by one into pieces.

Their bytes are opaque, and the emulator's differ from a GPU's. So a region lists the maps that the host or a
`tensormap` instruction has put into it. Any other instruction that reads one makes the result inexact, and one that
writes into one leaves the rest of it unwritten. A proof uses listed maps only.

A map that the launch has written must be released to the tensormap proxy, and then acquired at its own address.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Word
from ...domains.words import constant
from ...errors import FaultKind
from ...layouts.shared_tiles import PIECE_BYTES, swizzled
from ...layouts.tensor_maps import (
    MAP_ALIGNMENT,
    MAP_BYTES,
    MARK,
    MARK_POSITION,
    TILE_ALIGNMENT,
    MapError,
    TensorMap,
    decoded,
    is_map,
)
from ..chunk import Chunk
from ..code.program import Scope
from ..memory.accesses import TO_THREAD, Attribution, Memory
from ..memory.addresses import INDEX_REACH
from ..memory.regions import Region, describe_byte
from ..races.accesses import Access, AccessMode, Proxy
from ..races.ordering import by_group
from .footprints import Footprint, Footprints
from .proxies import Writes

_RELEASED = "tensormap"
"""The kind of the fence that releases all maps. One that acquires is of the kind (_RELEASED, the map's address)."""
_PIECES = np.arange(0, MAP_BYTES, PIECE_BYTES)
_READ = AccessMode(writes=False)
_OWN_INSTRUCTIONS = ("tensormap.", "cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")


class Boxes(NamedTuple):
    """What the threads that use equal maps copy. The other arrays are [thread, piece]."""

    map: TensorMap
    items: Indices
    """Their indices among the instruction's threads."""
    in_global: Indices
    in_shared: Indices
    sizes: Indices


def check_map_access(chunk: Chunk, region: Region, access: Access) -> None:
    """Of any access."""
    if not region.maps:
        return
    if chunk.instruction.mnemonic.startswith(_OWN_INSTRUCTIONS) and access.mode.proxy is not Proxy.ASYNC:
        return
    starts = np.array(sorted(region.maps))
    nearest = starts[(np.searchsorted(starts, access.offsets, "right") - 1).clip(min=0)]
    for start in np.unique(nearest[(nearest <= access.offsets) & (access.offsets < nearest + MAP_BYTES)]).tolist():
        if access.mode.writes:
            region.maps.remove(start)
            region.storage.write(start + np.arange(MAP_BYTES), chunk.domain.unwritten(8, MAP_BYTES))
        else:
            chunk.not_promised(f"this reads the tensor map at {describe_byte(region, start)}, whose bytes are opaque")


class TensorMaps:
    def __init__(self, chunk: Chunk, memory: Memory, footprints: Footprints) -> None:
        self.chunk = chunk
        self.memory = memory
        self.footprints = footprints

    def _load(self, space: str, addresses: Indices, threads: Indices, attribution: Attribution = TO_THREAD) -> Word:
        """[thread, word of 64 bits]."""
        if (is_misaligned := addresses % MAP_ALIGNMENT != 0).any():
            place = self.memory.describe(space, addresses[is_misaligned.argmax()])
            detail = f"a tensor map needs {MAP_ALIGNMENT}-byte alignment, and this one is at {place}"
            raise self.chunk.fault(FaultKind.MISALIGNED, detail, threads[is_misaligned.argmax()])
        pieces = (addresses[:, None] + _PIECES).ravel()
        return self.memory.load(space, pieces, 64, 2, threads.repeat(len(_PIECES)), attribution).reshape(
            len(threads), -1
        )

    def _contents(self, words: Word, threads: Indices) -> list[bytes]:
        """Without their addresses."""
        fields = self.chunk.domain.settle(np.ascontiguousarray(words[:, 1:]).ravel())
        fields = self.chunk.known(fields, threads.repeat(words.shape[1] - 1), "the tensor map")
        return [bytes(8) + row.tobytes() for row in fields.reshape(len(threads), -1)]

    def _places(self, space: str, addresses: Indices, threads: Indices) -> Iterator[tuple[Region, int]]:
        for region, _, offsets in self.memory.places(space, addresses, threads):
            yield from ((region, offset) for offset in sorted(set(offsets.tolist())))

    def _require_listed(self, space: str, addresses: Indices, threads: Indices) -> None:
        """A whole program's host may have copied a map anywhere, so a run takes any."""
        is_listed = all(offset in region.maps for region, offset in self._places(space, addresses, threads))
        if not (is_listed or self.chunk.domain.follows_one_schedule):
            self.chunk.not_promised("this tensor map is neither the case's nor made by tensormap instructions")

    def _list(self, space: str, addresses: Indices, threads: Indices) -> None:
        for region, offset in self._places(space, addresses, threads):
            region.maps.add(offset)
            if region.is_output and not self.chunk.domain.follows_one_schedule:
                self.chunk.not_promised(f"this puts a tensor map, whose bytes are opaque, into {region.name}")

    def replace(self, space: str, addresses: Indices, position: int, values: Word, threads: Indices) -> None:
        """One field, of a map or of zeros."""
        contents = self._contents(self._load(space, addresses, threads), threads)
        for content, thread in zip(contents, threads):
            if any(content) and not is_map(content):
                raise self.chunk.fault(FaultKind.UNDEFINED, "this changes neither a tensor map nor zeros", thread)
        if (is_old := np.array(list(map(is_map, contents)))).any():
            self._require_listed(space, addresses[is_old], threads[is_old])
        self.memory.store(space, addresses + position, values[:, None], threads)
        self.memory.store(space, addresses + MARK_POSITION, constant(MARK, 64)[:, None], threads)
        self._list(space, addresses, threads)

    def publish(self, targets: Indices, sources: Indices, threads: Indices) -> None:
        """Each of these threads copies one map from shared to global memory."""
        words = self._load("shared", sources, threads).reshape(-1, 2)
        self._require_listed("shared", sources, threads)
        self.memory.store("global", (targets[:, None] + _PIECES).ravel(), words, threads.repeat(len(_PIECES)))
        self._list("global", targets, threads)

    def _check_scope(self, scope: Scope) -> None:
        """Scopes are not followed. In a proof only the barriers of a cluster lead from one block to another."""
        if scope is Scope.BLOCK and self.chunk.launch.cluster_blocks > 1:
            self.chunk.not_promised("this fence of a tensor map does not reach the other blocks of its cluster")

    def release(self, scope: Scope, threads: Indices) -> None:
        self._check_scope(scope)
        self.footprints.proxies.fence(_RELEASED, threads)

    def acquire(self, addresses: Indices, scope: Scope, threads: Indices) -> None:
        """It has no effect for a thread that does not follow the release of all that was written there."""
        self._check_scope(scope)
        proxies = self.footprints.proxies
        for own in by_group(threads, addresses):
            address, lacking = int(addresses[np.searchsorted(threads, own[0])]), [own[:0]]
            for region, offset in self._places("generic", np.array([address]), own[:1]):
                if region.history is None:
                    continue
                pieces = Access(np.tile(offset + _PIECES, len(own)), PIECE_BYTES, own.repeat(len(_PIECES)), _READ, 0, 0)
                for found in region.history.conflicts(pieces):
                    writes = Writes(pieces.threads[found.which], 1, found.others, found.times)
                    lacking.append(writes.firsts[proxies.unfenced(_RELEASED, writes)])
            proxies.fence((_RELEASED, address), np.setdiff1d(own, np.concatenate(lacking)))

    def boxes(
        self, maps: Indices, corners: Indices, tiles: Indices, agents: Indices, threads: Indices
    ) -> Iterator[Boxes]:
        """`corners` is [thread, dimension]. `tiles` are shared addresses, and `agents` read the maps."""
        chunk, domain = self.chunk, self.chunk.domain
        for items in by_group(np.arange(len(threads)), maps):
            users, footprint = (
                threads[items],
                Footprint(agents, Proxy.TENSORMAP, fence=(_RELEASED, int(maps[items[0]]))),
            )
            self._check_space(maps[items[:1]], users[:1])
            words = self._load("generic", maps[items], users, self.footprints.attribution(footprint, False))[:1]
            self._require_listed("generic", maps[items[:1]], users[:1])
            try:
                tensor = decoded(self._contents(words, users[:1])[0])
            except MapError as error:
                detail = f"the tensor map at {self.memory.describe('generic', maps[items[0]])} {error}"
                raise chunk.fault(FaultKind.UNDEFINED, detail, users[0]) from None
            pointer = domain.as_address(domain.settle(words[:, 0]), "global", 0, chunk.launch.number)
            base = int(chunk.known(pointer, users[:1], "the address in the tensor map")[0])
            self._check(tensor, base, corners[items], tiles[items], users)
            distances, sizes = tensor.locate(corners[items])
            if distances.max() >= INDEX_REACH:
                raise chunk.fault(
                    FaultKind.OUT_OF_BOUNDS, "the strides of the tensor map lead out of its buffer", users[0]
                )
            in_shared = swizzled(tiles[items, None] + tensor.piece_offsets, tensor.swizzle)
            yield Boxes(tensor, items, base + distances, in_shared, sizes)

    def _check_space(self, maps: Indices, threads: Indices) -> None:
        for region, _ in self._places("generic", maps, threads):
            if region.space not in ("param", "const", "global"):
                detail = f"a tensor map is in {region.space} memory: make a parameter `const __grid_constant__`"
                raise self.chunk.fault(FaultKind.UNDEFINED, detail, threads[0])

    def _check(self, tensor: TensorMap, base: int, corners: Indices, tiles: Indices, threads: Indices) -> None:
        chunk, memory = self.chunk, self.memory
        if corners.shape[1] != len(tensor.shape):
            detail = f"the copy has {corners.shape[1]} dimensions, and its tensor map has {len(tensor.shape)}"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[0])
        if base % PIECE_BYTES:
            detail = f"a tensor needs 16-byte alignment, and this one starts at {memory.describe('global', base)}"
            raise chunk.fault(FaultKind.MISALIGNED, detail, threads[0])
        if (is_misaligned := corners[:, 0] * tensor.element_bytes % PIECE_BYTES != 0).any():
            column = corners[is_misaligned][0, 0]
            detail = f"a box must start at a multiple of 16 bytes in its row, not at element {column}"
            raise chunk.fault(FaultKind.MISALIGNED, detail, threads[is_misaligned.argmax()])
        if (is_misaligned := tiles % TILE_ALIGNMENT != 0).any():
            tile = tiles[is_misaligned.argmax()]
            detail = f"a box needs {TILE_ALIGNMENT}-byte alignment, and it is at {memory.describe('shared', tile)}"
            advice = memory.alignment_advice("shared", tile, TILE_ALIGNMENT)
            raise chunk.fault(FaultKind.MISALIGNED, detail + advice, threads[is_misaligned.argmax()])
        for region, _ in self._places("shared", tiles, threads):
            memory.check_tile(region, TILE_ALIGNMENT, tensor.swizzle)
