"""The buffers and variables that a launch can reach, each in storage of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import LimitError
from ..ptx.syntax import Symbol, Variable
from ..words import UNSIGNED, Domain, Storage, Word
from .addresses import LASTING_SPACES, WINDOWS, buffer_address, is_dynamic_shared
from .history import History
from .launch import MAX_BUFFER_BYTES, Buffer, Launch
from .program import Program

MAX_ACCESS_BYTES = 16


@dataclass(eq=False)
class Region:
    name: str
    space: str
    base: int
    """The generic address of its first byte."""
    size: int
    storage: Storage
    threads_per_copy: int = 0
    """Shared variables have a copy per block and local ones per thread; 0 means one for all."""
    copies: int = 1
    is_output: bool = False
    is_writable: bool = True
    keeps_history: bool = False
    history: History | None = None

    @property
    def stride(self) -> int:
        return _padded(self.size)


def _padded(size: int) -> int:
    """Room for `size` bytes that start anywhere within an aligned vector."""
    return (size // MAX_ACCESS_BYTES + 2) * MAX_ACCESS_BYTES


def _filled(name: str, space: str, base: int, content: Word, domain: Domain) -> Region:
    size = content.size * domain.width(content) // 8
    if skew := base % MAX_ACCESS_BYTES:
        # Storage offsets keep the alignment of the addresses.
        content = np.concatenate([np.zeros(skew, np.uint8), content.reshape(-1).view(np.uint8)])
    return Region(name, space, base, size, domain.storage(content), is_writable=space == "global")


def _initial_bytes(variable: Variable, program: Program) -> Word:
    bits = variable.type.bits
    words = np.zeros(variable.count or 0, UNSIGNED[bits])
    for index, value in variable.initial.items():
        if isinstance(value, Symbol):
            address = program.addresses[value.variable] + value.offset + WINDOWS[value.variable.space] * value.generic
            value = address if value.byte is None else address >> 8 * value.byte & 0xFF
        assert isinstance(value, int), "place_variables refuses the rest"
        words[index] = value % (1 << bits)
    return words


def buffer_region(index: int, buffer: Buffer, domain: Domain) -> Region:
    if buffer.is_scratch:
        if (size := buffer.content.nbytes) > MAX_BUFFER_BYTES:
            raise LimitError(f"{buffer.name} needs more than the emulator's limit of {MAX_BUFFER_BYTES:,} bytes")
        region = Region(buffer.name, "global", buffer_address(index), size, domain.storage(_padded(size)))
    else:
        region = _filled(buffer.name, "global", buffer_address(index), buffer.content, domain)
    region.is_output, region.keeps_history = buffer.is_output, buffer.is_output or buffer.is_scratch
    return region


def variable_regions(programs: Iterable[Program], domain: Domain) -> list[Region]:
    """The global and constant variables of one module's kernels, with their initial values."""
    users = {
        WINDOWS[variable.space] + address: (variable, program)
        for program in programs
        for variable, address in program.addresses.items()
        if variable.space in LASTING_SPACES
    }
    return [
        _filled(variable.name, variable.space, base, _initial_bytes(variable, program), domain)
        for base, (variable, program) in users.items()
    ]


def parameter_regions(program: Program, launch: Launch, domain: Domain, buffers: Iterable[Region]) -> list[Region]:
    contents, regions = launch.parameter_bytes({region.name: region.base for region in buffers}), []
    for parameter, argument, content in zip(program.kernel.parameters, launch.arguments, contents, strict=True):
        base = WINDOWS["param"] + program.addresses[parameter]
        regions.append(_filled(f"parameter {argument.name}", "param", base, np.frombuffer(content, np.uint8), domain))
    return regions


def chunk_regions(program: Program, launch: Launch, domain: Domain, thread_count: int) -> list[Region]:
    """Shared and local memory, which starts unwritten."""
    regions: dict[int, Region] = {}
    for variable, address in program.addresses.items():
        if variable.space in ("shared", "local"):
            size = launch.shared_bytes if is_dynamic_shared(variable) else variable.size
            sharers = launch.block_stride if variable.space == "shared" else 1
            copies, base = thread_count // sharers, WINDOWS[variable.space] + address
            storage = domain.storage(copies * _padded(size))
            regions[base] = Region(
                variable.name, variable.space, base, size, storage, sharers, copies, keeps_history=sharers > 1
            )
    return list(regions.values())
