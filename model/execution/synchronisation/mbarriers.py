"""`mbarrier` objects, on which `cuda::barrier`, pipelines and bulk copies are built (PTX ISA, "mbarrier").

Their bytes in shared memory are opaque, so the state is kept here. The bytes are still accessed, for the usual checks:
setting up and invalidating write them, and all else reads them. In between, nothing else may touch them.

Invariant: `states` has an object exactly from its `init` to its `inval`. Its `pending` and `transactions` are the
arrivals and the bytes that the present phase still lacks. What its phases order is in `phases.py`.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ...errors import FaultKind
from ..chunk import Chunk
from ..code.program import Scope
from ..memory.accesses import CHECKED_ONLY, TO_THREAD, Attribution, Memory
from ..memory.addresses import WINDOWS
from ..memory.regions import Region, describe_byte
from ..races.accesses import Access
from ..races.agents import Agent, agents_of, completion
from ..races.ordering import Ordering, by_group
from .async_copies import AsyncCopies
from .clusters import Clusters
from .phases import Phases

_MAX_COUNT = (1 << 20) - 1
_OBJECT_BYTES = 8
_PHASE_BITS = 32
_LOW_BIT_IS_PARITY = "a wait on an mbarrier reads only the lowest bit of its parity, as Triton assumes"
_RELAXED_ARRIVALS = "a relaxed arrival also publishes what others had fenced before they met its thread at a barrier"
_Key = tuple[int, int]
"""A block and a shared address."""


class Arrival(NamedTuple):
    drops: bool = False
    """Whether later phases no longer wait for it."""
    may_complete: bool = True
    releases: bool = True
    scope: Scope = Scope.BLOCK


class Wait(NamedTuple):
    by_parity: bool
    """If not, it names its phase by a token."""
    acquires: bool
    scope: Scope


@dataclass
class _Mbarrier:
    serial: int
    setup: tuple[int, int]
    """The agent that stands for its `init`, and the time of that."""
    phases: Phases
    expected: int
    pending: int
    transactions: int = 0
    expected_bytes: int = 0
    """In the present phase, so far."""

    @property
    def token(self) -> int:
        return (self.serial << _PHASE_BITS) | self.phases.number

    def is_past(self, phases: Indices, by_parity: bool) -> NDArray[np.bool_]:
        """Of parities or of tokens: whether each names anything but the present phase."""
        return phases % 2 != self.phases.number % 2 if by_parity else phases != self.token


class Mbarriers:
    """`addresses` and `counts` have an entry for each thread."""

    def __init__(
        self, chunk: Chunk, ordering: Ordering, memory: Memory, async_copies: AsyncCopies, clusters: Clusters
    ) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.memory = memory
        self.async_copies = async_copies
        self.clusters = clusters
        self.states: dict[_Key, _Mbarrier] = {}
        self._made = 0
        self._places: dict[int, dict[int, int]] = defaultdict(dict)
        """By block, a number for each address that has held one."""
        self._occupied: dict[Region, NDArray[np.bool_]] = {}
        """For each 8 bytes of a region, whether they hold a valid object."""
        self._has_setup_fences = False

    def initialise(self, space: str, addresses: Indices, counts: Indices, threads: Indices) -> None:
        chunk, groups = self.chunk, self._groups(space, addresses, threads, is_local=True)
        self._overwrite(space, addresses, threads, is_occupied=True)
        for key, items in groups:
            if key in self.states or len(items) > 1:
                complaint = "is set up again while it is valid: one thread does that, and mbarrier.inval comes between"
                self._refuse(key, complaint, threads[items[-1:]])
            if not 0 < (count := int(counts[items[0]])) <= _MAX_COUNT:
                self._refuse(key, f"needs a count from 1 to {_MAX_COUNT:,}, not {count}", threads[items])
            self._made += 1
            places, stride = self._places[key[0]], chunk.launch.block_stride
            kind, within = divmod(places.setdefault(key[1], len(places)), stride)
            agent = self._agent(Agent.MBARRIER + kind, key[0] * stride + within)
            setup = self._agent(Agent.SETUP, threads.item(items[0])), chunk.time
            self.states[key] = _Mbarrier(self._made, setup, Phases(chunk, self.ordering, agent, key[0]), count, count)

    def _agent(self, kind: int, thread: int) -> int:
        return agents_of(self.chunk.launch, kind, np.array([thread + self.ordering.first_number])).item()

    def fence_setup(self, threads: Indices) -> None:
        """Releases their `init`s to the cluster, and nothing else."""
        self._has_setup_fences, launch = True, self.chunk.launch
        for own in by_group(threads, threads // WARP_SIZE):
            agents = agents_of(launch, Agent.SETUP, own + self.ordering.first_number)
            self.ordering.release_only(own, completion(launch, agents, self.chunk.time))

    def invalidate(self, space: str, addresses: Indices, threads: Indices) -> None:
        for key, _, items in self._found(space, addresses, threads, is_local=True):
            if len(items) > 1:
                self._refuse(key, "is invalidated by several threads at once", threads[items[-1:]])
            del self.states[key]
        self._overwrite(space, addresses, threads, is_occupied=False)

    def check_access(self, region: Region, access: Access) -> None:
        """Of any access. Only an mbarrier's own instructions may touch its bytes."""
        if not self.states or (occupied := self._occupied.get(region)) is None:
            return
        if "mbarrier" in self.chunk.instruction.mnemonic and not access.mode.by_agent:
            return
        span = max(1, access.size // _OBJECT_BYTES)
        if (touches := occupied.view(f"u{span}").take(access.offsets // (span * _OBJECT_BYTES)) != 0).any():
            which = touches.argmax()
            place = describe_byte(region, access.offsets[which])
            detail = f"this access to {place} touches a valid mbarrier: mbarrier.inval must come first"
            self.chunk.report(FaultKind.UNDEFINED, detail, access.threads[which])

    def arrive(
        self, space: str, addresses: Indices, counts: Indices, sizes: Indices, threads: Indices, arrival: Arrival
    ) -> Word:
        """Each thread first expects its entry of `sizes` in bytes. Gives each thread's token."""
        chunk, ordering, tokens = self.chunk, self.ordering, np.zeros(len(threads), np.uint64)
        # One tick later, so that this very instruction's access is included.
        snapshot = ordering.snapshot(chunk.time + 1)
        for key, state, items in self._found(space, addresses, threads, by_agent=not arrival.releases):
            total, own = int(counts[items].sum()), threads[items]
            if not counts[items].all():
                self._refuse(key, "gets an arrival with a count of 0", own)
            if not arrival.may_complete and total == state.pending:
                self._refuse(key, "completes its phase by an arrival that is .noComplete", own)
            tokens[items] = state.token
            state.expected -= total if arrival.drops else 0
            self._check_turn(key, state, own, "an arrival")
            self._expect(key, state, int(sizes[items].sum()), own)
            if not arrival.may_complete:
                state.phases.note_forerunners(own)
            for of_block in by_group(own, own // chunk.launch.block_stride):
                clock, is_remote = (
                    ordering.clock_at(snapshot, of_block),
                    of_block[0] // chunk.launch.block_stride != key[0],
                )
                if arrival.may_complete:
                    state.phases.note_arrival(clock)
                if not arrival.releases:
                    clock = ordering.fenced(of_block, Scope.CLUSTER if is_remote else Scope.BLOCK)
                    chunk.remarks.assumptions[_RELAXED_ARRIVALS] = None
                state.phases.release(clock, is_remote, arrival.scope)
            self._count(key, state, total, own)
        return chunk.domain.opaque(tokens)

    def arrive_after_copies(self, space: str, addresses: Indices, counts: Indices, threads: Indices) -> None:
        """Such an arrival passes on the threads' copies, and none of their other writes."""
        chunk, snapshot = self.chunk, self.ordering.snapshot(self.chunk.time)
        self.async_copies.signal(threads)
        # The arrival itself comes when the copies are done, so it is theirs: whoever waits for it follows it.
        for key, state, items in self._found(space, addresses, threads, is_local=True, by_agent=True):
            own, phases = threads[items], state.phases
            self._check_turn(key, state, own, "an arrival")
            phases.release(self.async_copies.completion(own, chunk.time), False, Scope.BLOCK)
            phases.note_copy(snapshot, own)
            if counts[items].any():
                phases.note_arrival(self.ordering.clock_at(snapshot, own))
            else:
                phases.note_forerunners(own)
            self._count(key, state, int(counts[items].sum()), own)

    def expect(self, space: str, addresses: Indices, sizes: Indices, threads: Indices) -> None:
        for key, state, items in self._found(space, addresses, threads, by_agent=True):
            self._check_turn(key, state, threads[items], "an expectation")
            self._expect(key, state, int(sizes[items].sum()), threads[items])
            state.phases.note_forerunners(threads[items])
            self._end_if_complete(state)

    def agents(self, addresses: Indices, threads: Indices) -> Indices:
        """Of the operations that signal these."""
        agents = np.zeros(len(threads), np.int64)
        for key, items in self._groups("shared", addresses, threads, is_local=False):
            agents[items] = (self.states.get(key) or self._state(key, threads[items])).phases.agent
        return agents

    def complete(self, addresses: Indices, sizes: Indices, threads: Indices, space: str = "shared") -> None:
        """Operations that these threads have started deliver so many bytes."""
        snapshot, owners = self.ordering.snapshot(self.chunk.time), self.memory.owners(space, addresses, threads)[1]
        found = self._found(space, addresses, threads, by_agent=True)
        order = np.concatenate([items for _, _, items in found])
        agents = np.array([state.phases.agent for _, state, items in found for _ in range(len(items))])
        self.clusters.note_copies(agents, threads[order], owners[order])
        for key, state, items in found:
            own, own_sizes = threads[items], sizes[items].tolist()
            self._check_turn(key, state, own, "a copy")
            state.transactions -= sum(own_sizes)
            if state.transactions < -_MAX_COUNT:
                self._refuse(key, f"gets more than {_MAX_COUNT:,} bytes that it does not expect", own)
            # No phase has to wait for a copy of nothing.
            if any(own_sizes):
                state.phases.note_copy(snapshot, own if all(own_sizes) else own[sizes[items] > 0])
            self._end_if_complete(state)

    def _expect(self, key: _Key, state: _Mbarrier, size: int, threads: Indices) -> None:
        state.transactions += size
        state.expected_bytes += size
        if state.expected_bytes > _MAX_COUNT:
            self._refuse(key, f"expects more than {_MAX_COUNT:,} bytes in one phase", threads)

    def _check_turn(self, key: _Key, state: _Mbarrier, threads: Indices, what: str) -> None:
        self.memory.changes += 1
        if not state.phases.has_witness:
            hint = ": that one may have expected too few bytes" if what == "a copy" else ""
            self._refuse(key, f"gets {what} in a new phase before any wait has seen the last one end{hint}", threads)
        state.phases.check_turn(threads, what.partition(" ")[2])

    def _count(self, key: _Key, state: _Mbarrier, total: int, threads: Indices) -> None:
        if total > state.pending or not state.pending:
            self._refuse(key, f"waits for {state.pending} more arrivals, and gets {total}", threads)
        state.pending -= total
        self._end_if_complete(state)

    def _end_if_complete(self, state: _Mbarrier) -> None:
        if state.pending:
            return
        state.phases.check_forerunners()
        if not state.transactions:
            state.phases.end()
            state.pending, state.expected_bytes = state.expected, 0

    def may_pass(
        self, space: str, addresses: Indices, phases: Indices, threads: Indices, by_parity: bool
    ) -> NDArray[np.bool_]:
        """Whether a wait would succeed now, or is wrong. It has no effect."""
        passes = np.ones(len(threads), bool)
        for key, items in self._groups(space, addresses, threads, is_local=True):
            if state := self.states.get(key):
                passes[items] = state.is_past(phases[items], by_parity)
        return passes

    def describe_wait(self, space: str, addresses: Indices, threads: Indices) -> str:
        ((key, _),) = self._groups(space, addresses[:1], threads[:1], is_local=True)
        state, place = self.states[key], self.memory.describe("shared", key[1])
        lacks = [f"lacks {state.pending} of its {state.expected} arrivals"] if state.pending else []
        if state.transactions:
            given = state.expected_bytes - state.transactions
            lacks.append(f"expects {state.expected_bytes:,} bytes and gets {given:,}")
        return f"this waits for phase {state.phases.number} of the mbarrier at {place}, which {' and '.join(lacks)}"

    def test(self, space: str, addresses: Indices, phases: Indices, threads: Indices, wait: Wait) -> Word:
        """Whether each phase is over. Only the present one and the one before may be named, so parity decides."""
        by_parity, acquires, scope = wait
        is_over, incoming = np.zeros(len(threads), bool), []
        for key, state, items in self._found(space, addresses, threads, is_local=True):
            if by_parity and (phases[items] > 1).any():
                self.chunk.remarks.assumptions[_LOW_BIT_IS_PARITY] = None
            if not by_parity and not np.isin(state.token - phases[items], (0, 1) if state.phases.number else 0).all():
                self._refuse(key, "is given a token that is not of its present or last phase", threads[items])
            is_over[items] = state.is_past(phases[items], by_parity)
            witnesses = threads[items[is_over[items]]]
            if len(witnesses) and (clock := state.phases.witness(witnesses, acquires, scope)):
                incoming.append((witnesses, clock))
        self.ordering.join(incoming)
        return is_over

    def _overwrite(self, space: str, addresses: Indices, threads: Indices, is_occupied: bool) -> None:
        self.memory.store(space, addresses, self.chunk.domain.unwritten(64, 1)[None], threads)
        for region, _, offsets in self.memory.places(space, addresses, threads):
            if region not in self._occupied:
                self._occupied[region] = np.zeros(region.copies * region.stride // _OBJECT_BYTES, bool)
            self._occupied[region][offsets // _OBJECT_BYTES] = is_occupied

    def _groups(self, space: str, addresses: Indices, threads: Indices, is_local: bool) -> list[tuple[_Key, Indices]]:
        """The key of each barrier, and the indices of the threads that name it."""
        chunk, stride = self.chunk, self.chunk.launch.block_stride
        addresses, owners = self.memory.owners(space, addresses, threads)
        if space == "generic":
            addresses = addresses - WINDOWS["shared"]
        if (outside := (addresses >> 32) != 0).any():
            raise chunk.fault(FaultKind.UNDEFINED, "an mbarrier must be in shared memory", threads[outside.argmax()])
        if is_local and (is_remote := owners // stride != threads // stride).any():
            detail = f"{chunk.instruction.mnemonic} needs an mbarrier of its own block"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[is_remote.argmax()])
        keys = ((owners // stride) << 32) | addresses
        return [(divmod(keys.item(items[0]), 1 << 32), items) for items in by_group(np.arange(len(threads)), keys)]

    def _state(self, key: _Key, threads: Indices) -> _Mbarrier:
        if key not in self.states:
            self._refuse(key, "is not initialised", threads)
        return self.states[key]

    def _found(
        self, space: str, addresses: Indices, threads: Indices, is_local: bool = False, by_agent: bool = False
    ) -> list[tuple[_Key, _Mbarrier, Indices]]:
        """With `by_agent`, the access is complete only when the phase is."""
        groups = self._groups(space, addresses, threads, is_local)
        states = [self.states.get(key) for key, _ in groups]
        rows = np.array([(state.phases.agent, *state.setup) if state else (0, 0, 0) for state in states])
        columns = np.empty((3, len(threads)), np.int64)
        columns[:, np.concatenate([items for _, items in groups])] = rows.T.repeat([len(i) for _, i in groups], axis=1)
        agents, (setups, times) = np.zeros(self.chunk.count, np.int64), columns[1:]
        agents[threads] = columns[0]
        knows_setup = np.zeros(len(threads), bool)
        if self._has_setup_fences:
            knows_setup = (times > 0) & self.ordering.follows_each(threads, setups, times, are_writes=True)
        if not knows_setup.all():
            checked = CHECKED_ONLY if by_agent else TO_THREAD
            self.memory.load(space, addresses[~knows_setup], 64, 1, threads[~knows_setup], checked)
        found = [(key, state or self._state(key, threads[items]), items) for (key, items), state in zip(groups, states)]
        if by_agent:
            self._record(space, addresses, threads, agents)
        elif knows_setup.any():
            own_numbers = np.arange(self.chunk.count) + self.ordering.first_number
            self._record(space, addresses[knows_setup], threads[knows_setup], own_numbers)
        return found

    def _record(self, space: str, addresses: Indices, threads: Indices, numbers: Indices) -> None:
        """A read that is known to follow the `init`, under the number that each thread has in `numbers`."""
        self.memory.load(space, addresses, 64, 1, threads, Attribution(record=partial(_add, numbers), agents=numbers))

    def _refuse(self, key: _Key, complaint: str, threads: Indices) -> NoReturn:
        place = self.memory.describe("shared", key[1])
        raise self.chunk.fault(FaultKind.UNDEFINED, f"the mbarrier at {place} {complaint}", threads[0])


def _add(numbers: Indices, region: Region, access: Access) -> None:
    assert region.history is not None
    region.history.add(access, numbers)
