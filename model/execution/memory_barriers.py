"""`mbarrier` objects, on which `cuda::barrier` and `cuda::pipeline` are built.

Their bytes in shared memory are opaque, so the state is kept here. The bytes are still accessed, for the usual checks.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..errors import Fault, FaultKind
from ..words import Indices, Word, constant
from .addresses import WINDOWS
from .knowledge import Knowledge, joined
from .ordering import by_group

if TYPE_CHECKING:
    from .machine import Machine

_MAX_COUNT = (1 << 20) - 1


@dataclass
class _State:
    expected: int
    pending: int
    phase: int = 0
    arrived: list[Knowledge] = field(default_factory=list)
    completed: Knowledge | None = None
    """All that came before the arrivals of the finished phases."""


class MemoryBarriers:
    """`addresses` and `counts` have an entry for each thread. The token of an arrival is the number of its phase."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.states: dict[tuple[int, int], _State] = {}
        """By block and shared address."""

    def initialise(self, space: str, addresses: Indices, counts: Indices, threads: Indices) -> None:
        self.machine.memory.store(space, addresses, constant(0, 64)[None], threads)
        for key, items in self._groups(space, addresses, threads):
            if not 0 < (count := int(counts[items[0]])) <= _MAX_COUNT:
                raise self._fault(key, f"needs a count from 1 to {_MAX_COUNT:,}, not {count}", threads[items])
            self.states[key] = _State(count, count)

    def invalidate(self, space: str, addresses: Indices, threads: Indices) -> None:
        for key, _, _ in list(self._found(space, addresses, threads)):
            del self.states[key]

    def arrive(self, space: str, addresses: Indices, counts: Indices, threads: Indices, drops: bool = False) -> Word:
        """With `drops`, later phases no longer wait for these arrivals."""
        machine, tokens = self.machine, np.zeros(len(threads), np.uint64)
        machine.memory.changes += 1
        # One tick later, so that what this very instruction wrote is included.
        moment = machine.ordering.moment(machine.time + 1)
        for key, state, items in self._found(space, addresses, threads):
            if (total := int(counts[items].sum())) > state.pending:
                raise self._fault(key, f"waits for {state.pending} more arrivals, and gets {total}", threads[items])
            tokens[items] = state.phase
            state.arrived.append(machine.ordering.knowledge(moment, threads[items]))
            state.pending, state.expected = state.pending - total, state.expected - total * drops
            if not state.pending:
                state.completed = joined([state.completed, *state.arrived])
                state.phase, state.pending, state.arrived = state.phase + 1, state.expected, []
        return tokens

    def test(self, space: str, addresses: Indices, phases: Indices, threads: Indices) -> NDArray[np.bool_]:
        """Whether each phase is over. Only the present one and the one before may be named, so parity decides."""
        is_over, learnt = np.zeros(len(threads), bool), []
        for _, state, items in self._found(space, addresses, threads):
            is_over[items] = (phases[items] ^ state.phase) & 1
            if state.completed is not None and is_over[items].any():
                learnt.append((threads[items[is_over[items]]], state.completed))
        self.machine.ordering.learn(learnt)
        return is_over

    def _groups(self, space: str, addresses: Indices, threads: Indices) -> Iterator[tuple[tuple[int, int], Indices]]:
        """The key of each barrier, and the indices of the threads that name it."""
        machine, addresses = self.machine, addresses - WINDOWS["shared"] * (space == "generic")
        if (outside := addresses >> 32 != 0).any():
            raise machine.fault(FaultKind.UNDEFINED, "an mbarrier must be in shared memory", threads[outside.argmax()])
        blocks = threads // machine.launch.block_stride
        for items in by_group(np.arange(len(threads)), blocks << 32 | addresses):
            yield (blocks.item(items[0]), addresses.item(items[0])), items

    def _found(
        self, space: str, addresses: Indices, threads: Indices
    ) -> Iterator[tuple[tuple[int, int], _State, Indices]]:
        self.machine.memory.load(space, addresses, 64, 1, threads)
        for key, items in self._groups(space, addresses, threads):
            if key not in self.states:
                raise self._fault(key, "is not initialised", threads[items])
            yield key, self.states[key], items

    def _fault(self, key: tuple[int, int], complaint: str, threads: Indices) -> Fault:
        place = self.machine.memory.describe("shared", key[1])
        return self.machine.fault(FaultKind.UNDEFINED, f"the mbarrier at {place} {complaint}", threads[0])
