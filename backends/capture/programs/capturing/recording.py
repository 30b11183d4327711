"""What one launch, or a run of launches, was given and has left."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....model.domains.storage import Bytes, ByteStorage
from .....model.execution.launch import BoundLaunch
from .....model.execution.memory.stores import WEAK
from .....model.layouts.tensor_maps import maps_in
from .....model.ptx.syntax import Variable
from ..launching import LaunchMemory
from ..memory.allocations import Allocation
from ..modules import Function
from .arguments import Argument, Pointer, members


class UncapturableError(Exception):
    """No case can say what the launch did."""


class RecordedLaunch(NamedTuple):
    description: str
    function: Function
    launch: BoundLaunch
    arguments: tuple[Argument, ...]


@dataclass
class RecordedBuffer:
    before: Bytes
    after: Bytes
    is_fresh: bool
    """Whether nothing had written any of it."""
    variable: Variable | None
    stored: NDArray[np.bool_]
    start_matters: bool = False
    """Whether a launch may have read what it held at first."""
    holds_unwritten: bool = False
    """Whether a launch has stored unwritten bits there."""


def _part(allocation: Allocation, memory: Bytes) -> Bytes:
    return memory[allocation.skew : allocation.skew + allocation.size]


def _masks(allocation: Allocation, storage: ByteStorage) -> Bytes:
    return np.zeros(1, np.uint8) if storage.unwritten is None else _part(allocation, storage.unwritten)


@dataclass
class Recording:
    launches: list[RecordedLaunch] = field(default_factory=list)
    buffers: dict[Allocation, RecordedBuffer] = field(default_factory=dict)
    has_faulted: bool = False

    def add(self, recorded: RecordedLaunch, memory: LaunchMemory) -> None:
        """Just after the launch has run, or has faulted."""
        if recorded.launch.grid_barrier:
            raise UncapturableError(f"{recorded.description} is cooperative")
        binary = recorded.function.binary
        variables = {binary.holders[variable]: variable for variable in recorded.function.variables}
        passed = {
            each.allocation
            for argument in recorded.arguments
            for each in members(argument)
            if isinstance(each, Pointer)
        }
        if shared := passed & set(binary.holders.values()):
            raise UncapturableError(f"{recorded.description} is passed the address of the variable {shared.pop().name}")
        for allocation, loads, stores in memory.accesses:
            if allocation in passed or allocation in variables:
                earlier = allocation.saved if allocation.name in memory.written else allocation.storage
                buffer = self._buffer(allocation, earlier, variables.get(allocation), recorded)
                flags = _part(allocation, stores.flags)
                is_read = (_part(allocation, loads.flags) != 0) | (flags > WEAK)
                if any(is_read[at] and not buffer.stored[at] for at in maps_in(buffer.before.data)):
                    reason = "and a case can only pass one as a parameter"
                    raise UncapturableError(f"{recorded.description} reads a tensor map in {allocation.name}, {reason}")
                buffer.start_matters |= self.has_faulted or bool((is_read & ~buffer.stored).any())
                buffer.stored |= flags != 0
                buffer.holds_unwritten |= bool(((_masks(allocation, allocation.storage) != 0) & (flags != 0)).any())
                buffer.after = allocation.contents.copy()
            elif loads.pages.any() or stores.pages.any():
                raise UncapturableError(
                    f"{recorded.description} reaches {allocation.name} by a pointer that no case can pass"
                )
        self.launches.append(recorded)

    def _buffer(
        self, allocation: Allocation, earlier: ByteStorage, variable: Variable | None, recorded: RecordedLaunch
    ) -> RecordedBuffer:
        before = _part(allocation, earlier.values).copy()
        if allocation not in self.buffers:
            is_fresh = bool(_masks(allocation, earlier).all())
            self.buffers[allocation] = RecordedBuffer(before, before, is_fresh, variable, np.zeros(len(before), bool))
        elif not np.array_equal(self.buffers[allocation].after, before):
            raise UncapturableError(f"the host changes {allocation.name} before {recorded.description}")
        return self.buffers[allocation]
