"""The buffers and variables that a launch can reach, each in storage of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, SupportsInt

import numpy as np

from ...arrays import UNSIGNED, Indices, Word
from ...domains.placement import Placement
from ...domains.words import Domain, Storage, constant, is_plain
from ...errors import LimitError
from ...ptx.names import readable_name
from ...ptx.syntax import Symbol, Variable
from ..code.program import Program
from ..launch import MAX_BUFFER_BYTES, POINTER_BYTES, Allocation, BoundLaunch
from ..picks import Picks
from ..races.history import History
from .addresses import LASTING_SPACES, WINDOWS, place_buffer, place_variable, place_window
from .stores import Stores
from .variables import Unfilled, contents_by_variable, may_be_filled_by_host

MAX_ACCESS_BYTES = 16


@dataclass(eq=False)
class Region:
    name: str
    placement: Placement
    storage: Storage
    threads_per_copy: int = 0
    """Shared variables have a copy per block and local ones per thread; 0 means one for all."""
    copies: int = 1
    buffer: Allocation | None = None
    unfilled: Unfilled | None = None
    """Of a variable whose contents neither the module nor the case gives."""
    history: History | None = None
    stores: Stores | None = None
    """Of the present launch, if it is writable and outlives that."""
    loads: Stores | None = None
    """Likewise the bytes that it reads, if they are wanted."""
    maps: set[int] = field(default_factory=set)
    """The storage offsets of the tensor maps that it is known to hold."""

    def __post_init__(self) -> None:
        self.space, self.size = self.placement.space, self.placement.size
        self.base = WINDOWS[self.space] + self.placement.address
        """The generic address of its first byte."""
        self.skew = self.base % MAX_ACCESS_BYTES
        """Storage offsets keep the alignment of the addresses, so its first byte has this one."""
        self.stride = padded(self.size)
        self.is_writable = self.space not in ("const", "param")
        self.is_output = self.buffer is not None and self.buffer.is_output
        is_scratch = self.buffer is not None and self.buffer.is_scratch
        self.keeps_history = self.is_output or is_scratch or self.threads_per_copy > 1

    def storage_offsets(self, distances: Indices, threads: Indices) -> Indices:
        """From distances from its first byte, as these threads see it."""
        offsets = distances + self.skew if self.skew else distances
        return offsets + threads // self.threads_per_copy * self.stride if self.copies > 1 else offsets

    def words(self, domain: Domain, bits: int) -> Word:
        """All that it holds."""
        if self.skew % (bits // 8):
            pieces = self.storage.read(self.skew + np.arange(self.size), 8)
            return domain.settle(domain.join(domain.lift(pieces).reshape(-1, bits // 8)))
        return self.storage.read_all(self.skew, self.size, bits)


def byte_in(region: Region, offsets: Any) -> Any:
    """From offsets in a region's storage to distances from the start of its buffer or variable."""
    return offsets % region.stride - region.skew


def describe_byte(region: Region, offset: SupportsInt) -> str:
    return f"byte {byte_in(region, int(offset))} of {readable_name(region.name)}"


def padded(size: int) -> int:
    """Room for `size` bytes that start anywhere within an aligned vector."""
    return (size // MAX_ACCESS_BYTES + 2) * MAX_ACCESS_BYTES


def _filled(placement: Placement, content: Word, domain: Domain) -> Storage:
    if skew := placement.address % MAX_ACCESS_BYTES:
        pieces = domain.lift(domain.split(content.reshape(-1), 8)).reshape(-1)
        content = domain.settle(np.concatenate([domain.lift(np.zeros(skew, np.uint8)), pieces]))
    return domain.storage(content)


def _holding(buffer: Allocation, placement: Placement, domain: Domain) -> Region:
    if buffer.is_scratch:
        if placement.size > MAX_BUFFER_BYTES:
            raise LimitError(f"{buffer.name} needs more than the emulator's limit of {MAX_BUFFER_BYTES:,} bytes")
        return Region(buffer.name, placement, domain.storage(padded(placement.size)), buffer=buffer)
    content = domain.blank(buffer.name, buffer.content) if buffer.is_blank else buffer.content
    region = Region(buffer.name, placement, _filled(placement, content, domain), buffer=buffer)
    domain.mark_secret(
        region.storage, [range(span.start + region.skew, span.stop + region.skew) for span in buffer.secret]
    )
    return region


def _write_word(region: Region, position: int, word: Word, domain: Domain, byte: int | None = None) -> None:
    """Byte by byte, since a packed struct need not align it."""
    pieces = domain.split(word, 8)[0] if byte is None else domain.split(word, 8)[:, byte]
    region.storage.write(region.skew + position + np.arange(len(pieces)), pieces)


def _size(buffer: Allocation, domain: Domain) -> int:
    return buffer.content.size * domain.width(buffer.content) // 8


def buffer_regions(buffers: Iterable[Allocation], domain: Domain, picks: Picks) -> list[Region]:
    return [
        _holding(buffer, place_buffer(buffer.name, _size(buffer, domain), index, picks.other_addresses), domain)
        for index, buffer in enumerate(buffers)
    ]


def _variable_region(
    variable: Variable, buffer: Allocation | None, placements: dict[Variable, Placement], domain: Domain
) -> Region:
    """`buffer` is the case's for it. One that is only an output leaves the variable's initialiser in force."""
    bits, placement = variable.type.bits, placements[variable]
    if buffer is not None and not (buffer.is_blank and variable.has_initialiser):
        return _holding(buffer, placement, domain)
    words = np.zeros(variable.count or 0, UNSIGNED[bits])
    for index, value in variable.initial.items():
        if isinstance(value, int):
            words[index] = value % (1 << bits)
    region = Region(
        buffer.name if buffer else variable.name, placement, _filled(placement, words, domain), buffer=buffer
    )
    for index, value in variable.initial.items():
        if isinstance(value, Symbol):
            target = placements[value.variable]
            address = domain.placed(constant(target.address + value.offset, 64), target)
            if value.generic and WINDOWS[target.space]:
                address = domain.add(address, window(target.space, domain))
            address = address if value.byte is not None else domain.resize(address, bits)
            _write_word(region, index * bits // 8, domain.settle(address), domain, value.byte)
    if may_be_filled_by_host(variable):
        region.unfilled = Unfilled(variable)
    return region


def window(space: str, domain: Domain) -> Word:
    """What turns an address in a state space into a generic one."""
    return domain.placed(constant(WINDOWS[space], 64), place_window(space))


def variable_regions(
    programs: Iterable[Program], given: Iterable[Allocation], domain: Domain, picks: Picks
) -> list[Region]:
    """The global and constant variables of one module's kernels, with what the case or else the module puts there."""
    placements = {
        variable: place_variable(variable, address, None, picks.other_addresses)
        for program in programs
        for variable, address in program.addresses.items()
        if variable.space in LASTING_SPACES
    }
    contents = contents_by_variable(placements, given, lambda buffer: _size(buffer, domain))
    return [_variable_region(variable, contents.get(variable), placements, domain) for variable in placements]


def parameter_regions(
    program: Program, launch: BoundLaunch, domain: Domain, picks: Picks, buffers: Iterable[Region]
) -> list[Region]:
    targets, regions = {region.name: region.placement for region in buffers}, []
    contents = launch.parameter_bytes({name: target.address for name, target in targets.items()})
    for parameter, value, content in zip(program.kernel.parameters, launch.values, contents, strict=True):
        placement = place_variable(parameter, program.addresses[parameter], launch, picks.other_addresses)
        storage = _filled(placement, np.frombuffer(content, np.uint8), domain)
        regions.append(region := Region(f"parameter {value.name}", placement, storage))
        region.maps.update(region.skew + position for position in value.tensor_maps)
        for pointer in value.pointers:
            target = targets[pointer.buffer.name]
            address = domain.placed(constant(target.address + pointer.offset, 8 * POINTER_BYTES), target)
            if not is_plain(address):
                _write_word(region, pointer.position, address, domain)
        for position, word in value.unknowns:
            _write_word(region, position, word, domain)
    return regions


def chunk_regions(
    program: Program, launch: BoundLaunch, domain: Domain, picks: Picks, thread_count: int
) -> list[Region]:
    """Shared and local memory, which starts unwritten."""
    regions: dict[Placement, Region] = {}
    for variable, address in program.addresses.items():
        if variable.space in ("shared", "local"):
            placement = place_variable(variable, address, launch, picks.other_addresses, program.packs_shared)
            sharers = launch.block_stride if variable.space == "shared" else 1
            copies = thread_count // sharers
            storage = domain.storage(copies * padded(placement.size))
            regions[placement] = Region(variable.name, placement, storage, sharers, copies)
    return list(regions.values())
