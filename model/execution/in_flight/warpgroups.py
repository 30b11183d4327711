"""Warpgroup products in flight, and the matrices that they read from shared memory (PTX ISA, "wgmma").

Each warp reads all of B, and its own 16 rows of A. A group of products is complete only once all four warps have
committed it, so a thread that has waited for one may overwrite what any of them read before. PTX says neither, and
NVIDIA's kernels rely on both.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ...domains.words import is_plain
from ...errors import FaultKind
from ...layouts.hopper import WARPGROUP_SIZE
from ...layouts.shared_tiles import DESCRIBED_BITS, PIECE_BYTES, Descriptor
from ...ptx.names import readable_name
from ..chunk import Chunk
from ..code.program import Flow
from ..memory.accesses import Memory
from ..memory.addresses import in_block
from ..races.agents import Agent
from ..races.ordering import Ordering
from ..races.vector_clocks import clock_entries, clock_keys
from .footprints import Footprint, Footprints
from .groups import Groups
from .registers import ProductRegisters

_BLOCK_REGISTERS = 1 << 16
_REGISTERS_COME = "a warpgroup that waits in setmaxnreg gets its registers from one that gives some up further on"


class _ProductGroups(Groups):
    def _completed(self, firsts: Indices, times: Indices) -> Indices:
        leaders = (firsts + self.ordering.first_number)[:, None] + np.arange(0, WARPGROUP_SIZE, WARP_SIZE)
        warps = clock_keys(leaders.ravel(), self.ordering.block_stride)[1].reshape(leaders.shape)
        reads = clock_entries(~warps, times[:, None]).reshape(leaders.shape)
        return np.hstack([super()._completed(firsts, times), reads])


@lru_cache(1024)
def _pieces(word: int, rows: int, row_bytes: int, is_transposed: bool) -> Indices:
    """In rising order of m or n, so that each warp's rows of A are a quarter of them."""
    pieces = Descriptor.of(word).pieces(rows, row_bytes, is_transposed)
    return (pieces.T if is_transposed else pieces).ravel()


class Warpgroups:
    """`threads` are whole warpgroups."""

    def __init__(self, chunk: Chunk, ordering: Ordering, memory: Memory, footprints: Footprints) -> None:
        self.chunk = chunk
        self.memory = memory
        self.footprints = footprints
        self.registers = ProductRegisters(chunk)
        self._groups = _ProductGroups(chunk, ordering, Agent.PRODUCTS, WARPGROUP_SIZE)
        within = np.arange(chunk.count) % chunk.launch.block_stride
        self._numbers = within // WARPGROUP_SIZE
        """For each thread, that of its warpgroup in its block."""
        self._agents = self._groups.agents[np.arange(chunk.count) - within % WARPGROUP_SIZE]
        self._register_counts, self._register_floors = np.zeros((2, chunk.count), np.int64)
        self._kept: tuple[list[Word], Indices, Word] | None = None

    def keep_sums(self, contents: list[Word], threads: Indices, sums: Word) -> None:
        """The last product left these [register, thread] in registers that so came to have these contents."""
        self._kept = contents, threads, sums

    def kept_sums(self, contents: Iterable[Word | None], threads: Indices) -> Word | None:
        """Spares the next product a copy. An array in a register never changes, so its identity says all."""
        if self._kept is None or list(map(id, contents)) != list(map(id, self._kept[0])):
            return None
        return self._kept[2] if np.array_equal(threads, self._kept[1]) else None

    def uniform(self, word: Word, threads: Indices, role: str) -> Word:
        """The value that all the threads of each warpgroup must agree on."""
        values = np.broadcast_to(self.chunk.known(word, threads, role), threads.shape).reshape(-1, WARPGROUP_SIZE)
        if len(word) > 1 and (differs := (values != values[:, :1]).ravel()).any():
            self.chunk.report(FaultKind.UNDEFINED, f"{role} differs within the warpgroup", threads[differs.argmax()])
        return values[:, 0]

    def read_matrix(
        self, name: str, descriptors: Word, shape: tuple[int, int], bits: int, is_transposed: bool, threads: Indices
    ) -> Word:
        """[warpgroup, m or n, k] of words of `bits`. `name` is "A" or "B"."""
        chunk, (outer, depth), firsts = self.chunk, shape, threads[::WARPGROUP_SIZE]
        descriptors = chunk.domain.as_descriptor(descriptors, chunk.launch.number)
        words = self.uniform(descriptors, threads, f"the descriptor of {name}").tolist()
        stored = (depth, outer * bits // 8, True) if is_transposed else (outer, depth * bits // 8, False)
        places = {word: self._located(name, word, stored, first) for word, first in dict(zip(words, firsts)).items()}
        addresses, width = (
            np.concatenate([places[word] for word in words]),
            WARP_SIZE if name == "A" else WARPGROUP_SIZE,
        )
        starters = threads[::width].repeat(len(addresses) * width // len(threads))
        if self.memory.has_ranks:
            addresses = in_block(addresses, starters % chunk.launch.cluster_stride // chunk.launch.block_stride)
        footprint = Footprint(self._agents, width=width, slots=self._numbers)
        count = 8 * PIECE_BYTES // bits
        found = self.memory.load(
            "shared", addresses, bits, count, starters, self.footprints.attribution(footprint, False)
        )
        if is_transposed:
            # Whole pieces move several times faster than their elements.
            pieces = np.ascontiguousarray(found).view(f"V{PIECE_BYTES}") if is_plain(found) else found
            rows = np.ascontiguousarray(pieces.reshape(len(firsts), -1, depth, pieces.shape[1]).swapaxes(1, 2))
            return (rows.view(found.dtype) if is_plain(found) else rows).reshape(-1, depth, outer).swapaxes(1, 2)
        return found.reshape(len(firsts), outer, depth)

    def _located(self, name: str, word: int, stored: tuple[int, int, bool], thread: int) -> Indices:
        descriptor, pieces = Descriptor.of(word), _pieces(word, *stored)
        for region in self.memory.regions:
            upper, start = divmod(region.placement.address, 1 << DESCRIBED_BITS)
            if (
                region.space == "shared"
                and region.placement.is_describable
                and 0 <= descriptor.start - start < region.size
            ):
                break
        else:
            detail = f"the descriptor of {name} starts in no shared variable: it takes a shared address, divided by 16"
            raise self.chunk.fault(FaultKind.OUT_OF_BOUNDS, detail, thread)
        if not start <= pieces.min() <= pieces.max() <= start + region.size - PIECE_BYTES:
            byte = (pieces.min() if pieces.min() < start else pieces.max()) - start
            detail = (
                f"the descriptor of {name} reaches byte {byte} of {readable_name(region.name)} ({region.size} bytes "
                f"long), from byte {descriptor.start - start} with a leading offset of {descriptor.leading}, a stride "
                f"of {descriptor.stride} and a swizzle of {descriptor.swizzle}"
            )
            raise self.chunk.fault(FaultKind.OUT_OF_BOUNDS, detail, thread)
        self.memory.check_tile(region, PIECE_BYTES, descriptor.swizzle)
        return pieces + (upper << DESCRIBED_BITS)

    def start(self, threads: Indices) -> None:
        self._groups.start(threads[::WARPGROUP_SIZE])

    def commit(self, threads: Indices) -> None:
        self._groups.commit(threads[::WARPGROUP_SIZE])

    def wait(self, threads: Indices, groups_left: int) -> None:
        times = self._groups.wait(threads[::WARPGROUP_SIZE], groups_left)
        self.registers.complete(threads, times.repeat(WARPGROUP_SIZE))

    def set_registers(self, threads: Indices, count: int, rises: bool) -> None:
        """How many a thread starts with is up to the assembler, so only later changes and the sum are checked."""
        chunk, before = self.chunk, self._register_counts[threads]
        if (is_wrong := (before > 0) & (before > count if rises else before < count)).any():
            detail = f"{chunk.instruction.mnemonic} cannot go from {before[is_wrong.argmax()]} registers to {count}"
            chunk.report(FaultKind.UNDEFINED, detail, threads[is_wrong.argmax()])
        self._register_counts[threads], self._register_floors[threads] = count, _fewest_registers(chunk, count)
        blocks, stride = threads // chunk.launch.block_stride, chunk.launch.block_stride
        now, least = (
            each.reshape(-1, stride).sum(axis=1)[blocks].max()
            for each in (self._register_counts, self._register_floors)
        )
        if rises and least > _BLOCK_REGISTERS:
            chunk.not_promised(f"the block's warpgroups ask for {least:,} registers, and wait if they lack them")
        elif rises and now > _BLOCK_REGISTERS:
            chunk.remarks.assumptions[_REGISTERS_COME] = None


def _fewest_registers(chunk: Chunk, count: int) -> int:
    """That a thread may come down to, by any path from the present step."""
    steps, seen, pending = chunk.program.steps, set[int](), [chunk.position]
    while pending:
        if (position := pending.pop()) in seen or position == len(steps):
            continue
        seen.add(position)
        if (step := steps[position]).instruction.mnemonic.startswith("setmaxnreg.dec"):
            (lowered,) = step.instruction.operands
            count = min(count, lowered) if isinstance(lowered, int) else count
        if step.flow is Flow.BRANCH:
            pending.append(step.target)
        if step.guard is not None or step.flow not in (Flow.BRANCH, Flow.EXIT):
            pending.append(position + 1)
    return count
