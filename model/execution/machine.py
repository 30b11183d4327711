"""The state of a chunk of whole blocks. `threads` always lists thread numbers within the chunk, in rising order."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import prod
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from ..errors import DataDependenceError, Fault, FaultKind, Site
from ..ptx.syntax import Instruction, Register
from ..words import PLAIN, Domain, Indices, Word, Words, is_plain
from .async_copies import AsyncCopies
from .dataflow import Dataflow
from .history import Visit
from .launch import Launch
from .memory import Memory
from .memory_barriers import MemoryBarriers
from .ordering import Ordering
from .program import Program, Step
from .regions import Region, chunk_regions
from .special_registers import SPECIAL_REGISTERS

Observer = Callable[[Instruction, Register, Indices, Word], None]
"""Sees each register write, with the threads' numbers in the launch."""


class Watcher:
    """Follows a run step by step. Threads have their numbers in the chunk."""

    def start(self) -> None:
        """Forgets all that it has seen. A run may have to start more than once."""

    def accessed(self, machine: Machine, region: Region, visit: Visit) -> None:
        """The present step is about to access memory."""

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        """`threads` have taken the present step, and its guard held in `active`."""


class Machine:
    def __init__(
        self,
        program: Program,
        dataflow: Dataflow,
        launch: Launch,
        domain: Domain,
        lasting_regions: list[Region],
        blocks: range,
        observer: Observer | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.program = program
        self.dataflow = dataflow
        self.launch = launch
        self.domain = domain
        self.observer = observer
        self.watcher = watcher
        self.caveats: dict[tuple[Instruction, str], None] = {}
        self.first_thread = blocks.start * launch.block_stride
        self.count = len(blocks) * launch.block_stride
        self.live = np.arange(self.count) % launch.block_stride < prod(launch.block)
        self.live_count = int(self.live.sum())
        self.position = 0
        self.time = 0
        self.registers: dict[Register, Word] = {}
        self.ordering = Ordering(self.first_thread, self.count, launch.block_stride)
        self.memory = Memory(self, lasting_regions + chunk_regions(program, launch, domain, self.count))
        self.async_copies = AsyncCopies(self)
        self.memory_barriers = MemoryBarriers(self)
        self._special = cache(self._special_value)

    @property
    def step(self) -> Step:
        return self.program.steps[self.position]

    @property
    def instruction(self) -> Instruction:
        return self.step.instruction

    def depends_on_schedule(self, what: str) -> None:
        """The kernel is defined, but has more than one right result."""
        reason = f"{what} may depend on the order in which threads run"
        if not self.domain.follows_one_schedule:
            raise DataDependenceError(f"{self.instruction.location}: {reason}, and a proof follows only one order")
        self.caveats[self.instruction, reason] = None

    def fault(self, kind: FaultKind, detail: str, thread: SupportsInt) -> Fault:
        launch, thread = self.launch, self.first_thread + int(thread)
        site = Site(launch.number, *launch.locate(thread), self.instruction.location.ptx.line)
        if kind is FaultKind.UNWRITTEN and (cause := self.async_copies.early_read) is not None:
            detail = f"{cause.detail}. Then at {self.instruction.location}, {detail}"
            return Fault(cause.kind, detail, cause.place, cause.thread, site)
        return Fault(kind, detail, str(self.instruction.location), launch.describe_thread(thread), site)

    def words_for(self, *operands: Word) -> Words:
        """The fastest implementation that can handle these operands."""
        return PLAIN if all(map(is_plain, operands)) else self.domain

    def known(self, word: Word, threads: Indices, role: str) -> Word:
        """A value that steers execution, and so must be written and concrete."""
        if is_plain(word) or is_plain(word := self.domain.settle(word)):
            return word
        if (index := self.domain.first_unwritten(word)) is not None:
            raise self.fault(FaultKind.UNWRITTEN, f"{role} depends on bits that nothing wrote", threads[index])
        if (index := self.domain.first_secret(word)) is not None:
            raise self.fault(FaultKind.SECRET, f"{role} depends on a secret", threads[index])
        raise DataDependenceError(f"{self.instruction.location}: {role} depends on the inputs")

    def read(self, register: Register, threads: Indices) -> Word:
        value = self.registers.get(register)
        if value is None:
            return self.domain.unwritten(register.type.bits, 1)
        if len(threads) != self.count and len(value) != 1:
            value = value[threads]
        return value if is_plain(value) else self.domain.settle(value)

    def write(self, register: Register, threads: Indices, value: Word) -> None:
        """Arrays in `registers` are never changed in place, so registers can share them."""
        if self.observer is not None:
            self.observer(self.instruction, register, threads + self.first_thread, value)
        if len(threads) == self.count or (len(threads) == self.live_count and len(value) == 1):
            self.registers[register] = value
            return
        if len(threads) == self.live_count:
            old = value[:1]
        elif (old := self.registers.get(register)) is None:
            old = self.domain.unwritten(register.type.bits, 1)
        if old.dtype != value.dtype:
            old, value = self.domain.lift(old), self.domain.lift(value)
        merged = old.repeat(self.count) if len(old) == 1 else old.copy()
        merged[threads] = value
        self.registers[register] = merged

    def lane_masks(self, threads: Indices | NDArray[np.bool_]) -> Word:
        """For each warp, the mask of its lanes that are among `threads`."""
        present = np.zeros(self.count, bool)
        present[threads] = True
        return np.packbits(present, bitorder="little").view("<u4")

    def special(self, name: str, threads: Indices) -> Word:
        value = self._special(name)
        return value if len(value) == 1 or len(threads) == self.count else value[threads]

    def _special_value(self, name: str) -> Word:
        block, thread = np.divmod(np.arange(self.count) + self.first_thread, self.launch.block_stride)
        value = np.atleast_1d(SPECIAL_REGISTERS[name](self.launch, block, thread)).astype(np.uint32)
        return value[:1] if (value == value[0]).all() else value
