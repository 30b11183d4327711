"""What instructions act on: a chunk of blocks with its registers, its memory and its means of synchronisation."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from ..arrays import Indices, Word
from ..domains.words import constant, is_plain
from ..ptx.syntax import Instruction, Register, Symbol
from .chunk import Chunk, RunContext
from .code.dataflow import Dataflow
from .code.program import Immediate, Program
from .code.special_registers import SPECIAL_REGISTERS
from .in_flight.operations import InFlight
from .in_flight.sums import Multiply, Sums
from .in_flight.tensor_maps import check_map_access
from .launch import BoundLaunch
from .lockstep import Lockstep
from .memory.accesses import Memory
from .memory.addresses import place_variable
from .memory.regions import Region, chunk_regions
from .races.accesses import Access
from .races.ordering import Ordering
from .synchronisation.async_copies import AsyncCopies
from .synchronisation.clusters import Clusters
from .synchronisation.mbarriers import Mbarriers
from .synchronisation.uniformity import Uniformity

Reader = Callable[["Machine", Indices], Word]
Writer = Callable[["Machine", Indices, Word], None]
Action = Callable[["Machine", Indices], None]
Observer = Callable[[Instruction, Register, Indices, Word], None]
"""Sees each register write, with the threads' numbers in the launch."""


class Watcher:
    """Follows a run step by step. Threads have their numbers in the chunk."""

    def start(self) -> None:
        """Forgets all that it has seen. A run may have to start more than once."""

    def entered(self, machine: Machine) -> None:
        """A chunk is about to take its first step."""

    def accessed(self, machine: Machine, region: Region, access: Access) -> None:
        """The present step is about to access memory."""

    def multiplied(self, machine: Machine, threads: Indices, a: Word, b: Word, c: Word) -> None:
        """The present `wgmma` reads `a` and `b`, as [warpgroup, row, column], and adds `c`, as [register, thread]."""

    def kept(self, machine: Machine, threads: Indices, columns: Indices) -> None:
        """The metadata of the present sparse product names these columns, as [product, row, kept element]."""

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        """`threads` have taken the present step, and its guard held in `active`."""


class Machine(Chunk):
    memory_type = Memory
    add_products: Callable[[Multiply, Word, Word, Sums], Word | None]
    """Its run's `Accelerator.add_products`."""

    def __init__(
        self,
        program: Program[Machine],
        dataflow: Dataflow,
        launch: BoundLaunch,
        context: RunContext,
        lasting_regions: list[Region],
        blocks: range,
        observer: Observer | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__(program, dataflow, launch, context, blocks)
        self.observer = observer
        self.watcher = watcher
        self.registers: dict[Register, Word] = {}
        self.ordering = Ordering(launch, launch.first_number(blocks.start), self.count)
        self.lockstep = Lockstep(self, self.ordering) if launch.lockstep or self.picks.in_lockstep else None
        own_regions = chunk_regions(program, launch, self.domain, self.picks, self.count)
        self.memory = self.memory_type(self, self.ordering, self.lockstep, lasting_regions + own_regions)
        self.async_copies = AsyncCopies(self, self.ordering, self.memory)
        self.clusters = Clusters(self, self.ordering)
        self.mbarriers = Mbarriers(self, self.ordering, self.memory, self.async_copies, self.clusters)
        self.uniformity = Uniformity(self)
        self.memory.on_remote = self.clusters.reach
        self.memory.before_access += [self.async_copies.check_write, self.mbarriers.check_access]
        self.memory.before_access.append(partial(check_map_access, self))
        self.memory.after_lifted_load.append(self.async_copies.look_for_early_read)
        if watcher is not None:
            self.memory.before_access.append(partial(watcher.accessed, self))
            watcher.entered(self)
        self._special = cache(self._special_value)
        self._address = cache(self._address_of)

    @cached_property
    def in_flight(self) -> InFlight:
        return InFlight(self, self.ordering, self.memory, self.mbarriers, self.clusters)

    def _address_of(self, symbol: Symbol, bits: int) -> Word:
        usual, packs = self.program.addresses[symbol.variable], self.program.packs_shared
        placement = place_variable(symbol.variable, usual, self.launch, self.picks.other_addresses, packs)
        address = self.domain.placed(constant(placement.address + symbol.offset, bits), placement)
        if self.memory.has_ranks and placement.space == "shared":
            ranks = self._special("%cluster_ctarank")
            return self.domain.in_block(np.broadcast_to(address, ranks.shape), ranks)
        return address

    def immediate(self, operand: Immediate, threads: Indices) -> Word:
        if not isinstance(value := operand.value, Symbol):
            return value
        address = self._address(value, operand.bits)
        return address if len(address) == 1 else address[threads]

    def read_where(self, chosen: Word, read: Callable[[Machine, Indices], Indices], threads: Indices) -> Indices:
        """What `read` gives in the chosen threads. The others read nothing, and get zero."""
        values = np.zeros(len(threads), np.int64)
        if chosen.any():
            values[chosen] = read(self, threads[chosen])
        return values

    def read(self, register: Register, threads: Indices) -> Word:
        value = self.registers.get(register)
        if value is None:
            return self.domain.unwritten_register(register.name, register.type.bits)
        if len(threads) != self.count and len(value) != 1:
            value = value[threads]
        return value if is_plain(value) else self.domain.settle(value)

    def write(self, register: Register, threads: Indices, value: Word) -> None:
        """Arrays in `registers` are never changed in place, so registers can share them."""
        if self.observer is not None:
            self.observer(self.instruction, register, threads + self.first_thread, value)
        self.assign(register, threads, value)

    def assign(self, register: Register, threads: Indices, value: Word) -> None:
        if len(threads) == self.count or (len(threads) == self.live_count and len(value) == 1):
            self.registers[register] = value
            return
        if len(threads) == self.live_count:
            old = value[:1]
        elif (old := self.registers.get(register)) is None:
            old = self.domain.unwritten_register(register.name, register.type.bits)
        if old.dtype != value.dtype:
            old, value = self.domain.lift(old), self.domain.lift(value)
        merged = old.repeat(self.count) if len(old) == 1 else old.copy()
        merged[threads] = value
        self.registers[register] = merged

    def special(self, name: str, threads: Indices) -> Word:
        value = self._special(name)
        return value if len(value) == 1 or len(threads) == self.count else value[threads]

    def _special_value(self, name: str) -> Word:
        block, thread = np.divmod(np.arange(self.count) + self.first_thread, self.launch.block_stride)
        value = np.atleast_1d(SPECIAL_REGISTERS[name](self.launch, block, thread)).astype(np.uint32)
        return value[:1] if (value == value[0]).all() else value
