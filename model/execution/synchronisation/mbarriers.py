"""`mbarrier` objects, on which `cuda::barrier`, pipelines and bulk copies are built (PTX ISA, "mbarrier").

Their bytes in shared memory are opaque, so the state is kept here. The bytes are still accessed, for the usual checks:
setting up and invalidating write them, and all else reads them. In between, nothing else may touch them.

Invariant: `states` has an object exactly from its `init` to its `inval`. Its `pending` and `transactions` are the
arrivals and the bytes that the present phase still lacks, and `completed` has the clocks of all earlier phases. A
thread gains those only by a wait that finds its phase over; an arrival gains it nothing.

Every schedule has the same phases, made of the same operations and seen by the same waits, if these hold. Where one
does not, the result depends on the schedule.

- Whatever counts for a phase follows a *witness* of the last one: a wait that saw it end. If there is no witness at
  all, that is a fault. So nothing can count for an earlier phase. Nor can it count for a later one, since its own
  cannot end without it: the counts are exact, and each expectation of bytes precedes some arrival.
- A wait that succeeds follows a witness of the phase before the one that it names, so it cannot succeed sooner.
- It precedes something that the next phase needs, so it cannot come too late.

An arrival from another block orders earlier writes only if both it and the wait have the cluster's scope. Otherwise it
orders execution and reads, which is what CUTLASS's pipelines need of it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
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
from ..races.agents import Agent, agents_of, completion
from ..races.history import Access
from ..races.ordering import Ordering, OrderingSnapshot, by_group
from ..races.vector_clocks import VectorClock, clock_keys
from .async_copies import AsyncCopies
from .clusters import Clusters

_MAX_COUNT = (1 << 20) - 1
_OBJECT_BYTES = 8
_PHASE_BITS = 32
_LANES_LEAVE_TOGETHER = "lanes of a warp that wait for a phase of an mbarrier together all see it end, if one does"
_REMOTE_ARRIVALS = "an arrival at another block's mbarrier follows its thread's reads at any scope, as CUTLASS assumes"
_LOW_BIT_IS_PARITY = "a wait on an mbarrier reads only the lowest bit of its parity, as Triton assumes"
_Key = tuple[int, int]
"""A block and a shared address."""
_Times = dict[int, int]
"""By thread."""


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
class _Phase:
    arrived: dict[Scope, list[VectorClock | None]] = field(default_factory=lambda: defaultdict(list))
    """What a wait of each scope is to gain."""
    arrivals: list[VectorClock] = field(default_factory=list)
    copiers: list[tuple[OrderingSnapshot, Indices]] = field(default_factory=list)
    """With `arrivals`, all that it needs."""
    expecters: _Times = field(default_factory=dict)
    expected_bytes: int = 0
    first_waits: _Times = field(default_factory=dict)
    last_waits: _Times = field(default_factory=dict)
    """Of the witnesses of the phase before."""


@dataclass
class _Mbarrier:
    serial: int
    agent: int
    setup: tuple[int, int]
    """The agent that stands for its `init`, and the time of that."""
    expected: int
    pending: int
    transactions: int = 0
    number: int = 0
    phase: _Phase = field(default_factory=_Phase)
    earlier_witnesses: _Times = field(default_factory=dict)
    completed: dict[Scope, VectorClock] = field(default_factory=dict)

    @property
    def token(self) -> int:
        return (self.serial << _PHASE_BITS) | self.number

    def is_past(self, phases: Indices, by_parity: bool) -> NDArray[np.bool_]:
        """Of parities or of tokens: whether each names anything but the present phase."""
        return phases % 2 != self.number % 2 if by_parity else phases != self.token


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
        chunk, groups = self.chunk, list(self._groups(space, addresses, threads, is_local=True))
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
            self.states[key] = _Mbarrier(self._made, agent, setup, count, count)

    def _agent(self, kind: int, thread: int) -> int:
        return agents_of(self.chunk.launch, kind, np.array([thread + self.ordering.first_number])).item()

    def fence_setup(self, threads: Indices) -> None:
        """Releases their `init`s to the cluster, and nothing else."""
        self._has_setup_fences, launch = True, self.chunk.launch
        for own in by_group(threads, threads // WARP_SIZE):
            agents = agents_of(launch, Agent.SETUP, own + self.ordering.first_number)
            self.ordering.release_only(own, completion(launch, agents, self.chunk.time))

    def invalidate(self, space: str, addresses: Indices, threads: Indices) -> None:
        for key, _, items in list(self._found(space, addresses, threads, is_local=True)):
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
            for of_block in by_group(own, own // chunk.launch.block_stride):
                state.phase.arrivals.append(clock := ordering.clock_at(snapshot, of_block))
                is_remote = of_block[0] // chunk.launch.block_stride != key[0]
                if not arrival.releases:
                    clock = ordering.fenced(of_block, Scope.CLUSTER if is_remote else Scope.BLOCK)
                self._release(state.phase, clock, is_remote, arrival.scope)
            self._count(key, state, total, own)
        return chunk.domain.opaque(tokens)

    def _release(self, phase: _Phase, clock: VectorClock | None, is_remote: bool, scope: Scope) -> None:
        weak = clock.weakened() if clock and is_remote else clock
        phase.arrived[Scope.BLOCK].append(weak)
        phase.arrived[Scope.CLUSTER].append(clock if scope is Scope.CLUSTER else weak)
        if is_remote:
            self.chunk.remarks.assumptions[_REMOTE_ARRIVALS] = None

    def arrive_after_copies(self, space: str, addresses: Indices, counts: Indices, threads: Indices) -> None:
        """Such an arrival passes on the threads' copies, and none of their other accesses."""
        chunk = self.chunk
        self.async_copies.signal(threads)
        # The arrival itself comes when the copies are done, so it is theirs: whoever waits for it follows it.
        for key, state, items in self._found(space, addresses, threads, is_local=True, by_agent=True):
            own = threads[items]
            self._check_turn(key, state, own, "an arrival")
            self._release(state.phase, self.async_copies.completion(own, chunk.time), False, Scope.BLOCK)
            state.phase.copiers.append((self.ordering.snapshot(chunk.time), own))
            if not counts[items].any():
                state.phase.expecters |= dict.fromkeys(own.tolist(), chunk.time)
            self._count(key, state, int(counts[items].sum()), own)

    def expect(self, space: str, addresses: Indices, sizes: Indices, threads: Indices) -> None:
        for key, state, items in self._found(space, addresses, threads, by_agent=True):
            self._check_turn(key, state, threads[items], "an expectation")
            self._expect(key, state, int(sizes[items].sum()), threads[items])
            state.phase.expecters |= dict.fromkeys(threads[items].tolist(), self.chunk.time)
            self._end_if_complete(state)

    def agents(self, addresses: Indices, threads: Indices) -> Indices:
        """Of the operations that signal these."""
        agents = np.zeros(len(threads), np.int64)
        for key, items in self._groups("shared", addresses, threads, is_local=False):
            agents[items] = self._state(key, threads[items]).agent
        return agents

    def complete(self, addresses: Indices, sizes: Indices, threads: Indices, space: str = "shared") -> None:
        """Operations that these threads have started deliver so many bytes."""
        snapshot = self.ordering.snapshot(self.chunk.time)
        for key, state, items in self._found(space, addresses, threads, by_agent=True):
            self._check_turn(key, state, threads[items], f"{sizes[items].sum():,} bytes")
            state.transactions -= int(sizes[items].sum())
            if state.transactions < -_MAX_COUNT:
                self._refuse(key, f"gets more than {_MAX_COUNT:,} bytes that it does not expect", threads[items])
            state.phase.copiers.append((snapshot, threads[items[sizes[items] > 0]]))
            self._end_if_complete(state)

    def _expect(self, key: _Key, state: _Mbarrier, size: int, threads: Indices) -> None:
        state.transactions += size
        state.phase.expected_bytes += size
        if state.phase.expected_bytes > _MAX_COUNT:
            self._refuse(key, f"expects more than {_MAX_COUNT:,} bytes in one phase", threads)

    def _check_turn(self, key: _Key, state: _Mbarrier, threads: Indices, what: str) -> None:
        self.memory.changes += 1
        if state.number and not state.phase.first_waits:
            hint = ": the last one expected too few" if "bytes" in what else ""
            self._refuse(key, f"gets {what} in a new phase before any wait has seen the last one end{hint}", threads)
        if state.number and not self._follow_one_of(state.phase.first_waits, threads):
            self.chunk.depends_on_schedule(f"the phase that this {'copy' if 'bytes' in what else what[3:]} counts for")

    def _follow_one_of(self, witnesses: _Times, threads: Indices) -> bool:
        if not len(others := np.array([thread for thread in threads.tolist() if thread not in witnesses])):
            return True
        return bool(self.ordering.follow_table(others, *np.array(list(witnesses.items())).T).any(axis=1).all())

    def _count(self, key: _Key, state: _Mbarrier, total: int, threads: Indices) -> None:
        if total > state.pending or not state.pending:
            self._refuse(key, f"waits for {state.pending} more arrivals, and gets {total}", threads)
        state.pending -= total
        self._end_if_complete(state)

    def _end_if_complete(self, state: _Mbarrier) -> None:
        if state.pending or state.transactions:
            return
        chunk, phase = self.chunk, state.phase
        arrivals = VectorClock([*phase.arrivals, VectorClock([], np.zeros((2, 1), np.int64))])
        if len(self._not_before(arrivals, phase.expecters)):
            chunk.depends_on_schedule("whether a phase of this mbarrier ends before all that it expects is counted")
        if len(late := self._not_before(arrivals, phase.last_waits)):
            copiers = (self.ordering.clock_at(*each) for each in phase.copiers if len(each[1]))
            late = self._not_before(VectorClock([arrivals, *copiers]), phase.last_waits)
        if len(late):
            in_time = {
                (thread // WARP_SIZE, phase.last_waits[thread]) for thread in phase.last_waits.keys() - set(late)
            }
            if in_time.issuperset((thread // WARP_SIZE, phase.last_waits[thread]) for thread in late):
                chunk.remarks.assumptions[_LANES_LEAVE_TOGETHER] = None
            else:
                chunk.depends_on_schedule(
                    "whether every wait sees the last phase of this mbarrier before this one ends"
                )
        signalled = completion(chunk.launch, np.array([state.agent]), chunk.time)
        for scope in (Scope.BLOCK, Scope.CLUSTER):
            sources = [state.completed.get(scope), signalled, *phase.arrived[scope]]
            state.completed[scope] = VectorClock(sources, is_published=True)
        state.number, state.pending, state.phase = state.number + 1, state.expected, _Phase()
        state.earlier_witnesses = phase.first_waits

    def _not_before(self, clock: VectorClock, steps: _Times) -> list[int]:
        """The threads whose steps the clock does not list."""
        if not steps:
            return []
        threads, times = np.array(list(steps.items())).T
        keys = clock_keys(threads + self.ordering.first_number, self.ordering.block_stride)
        return threads[~clock.covers(keys, times, weakly=True)].tolist()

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
            given = state.phase.expected_bytes - state.transactions
            lacks.append(f"expects {state.phase.expected_bytes:,} bytes and gets {given:,}")
        return f"this waits for phase {state.number} of the mbarrier at {place}, which {' and '.join(lacks)}"

    def test(self, space: str, addresses: Indices, phases: Indices, threads: Indices, wait: Wait) -> Word:
        """Whether each phase is over. Only the present one and the one before may be named, so parity decides."""
        by_parity, acquires, scope = wait
        is_over, incoming, now = np.zeros(len(threads), bool), [], self.chunk.time
        for key, state, items in self._found(space, addresses, threads, is_local=True):
            if by_parity and (phases[items] > 1).any():
                self.chunk.remarks.assumptions[_LOW_BIT_IS_PARITY] = None
            if not by_parity and not np.isin(state.token - phases[items], (0, 1) if state.number else 0).all():
                self._refuse(key, "is given a token that is not of its present or last phase", threads[items])
            is_over[items] = state.is_past(phases[items], by_parity)
            if not len(witnesses := threads[items[is_over[items]]]):
                continue
            phase = state.phase
            if state.number > 1 and not self._follow_one_of(phase.first_waits | state.earlier_witnesses, witnesses):
                self.chunk.depends_on_schedule("which phase of this parity the wait sees")
            phase.last_waits |= (times := dict.fromkeys(witnesses.tolist(), now))
            phase.first_waits = times | phase.first_waits
            if state.number and acquires:
                incoming.append((witnesses, state.completed[scope]))
            elif state.number:
                incoming.append((witnesses, state.completed[Scope.BLOCK].weakened()))
                for each in {Scope.BLOCK, scope}:
                    self.ordering.observe(witnesses, state.completed[each], each)
        self.ordering.join(incoming)
        return is_over

    def _overwrite(self, space: str, addresses: Indices, threads: Indices, is_occupied: bool) -> None:
        self.memory.store(space, addresses, self.chunk.domain.unwritten(64, 1)[None], threads)
        for region, _, offsets in self.memory.places(space, addresses, threads):
            if region not in self._occupied:
                self._occupied[region] = np.zeros(region.copies * region.stride // _OBJECT_BYTES, bool)
            self._occupied[region][offsets // _OBJECT_BYTES] = is_occupied

    def _groups(
        self, space: str, addresses: Indices, threads: Indices, is_local: bool
    ) -> Iterator[tuple[_Key, Indices]]:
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
        blocks = owners // stride
        for items in by_group(np.arange(len(threads)), (blocks << 32) | addresses):
            yield (blocks.item(items[0]), addresses.item(items[0])), items

    def _state(self, key: _Key, threads: Indices) -> _Mbarrier:
        if key not in self.states:
            self._refuse(key, "is not initialised", threads)
        return self.states[key]

    def _found(
        self, space: str, addresses: Indices, threads: Indices, is_local: bool = False, by_agent: bool = False
    ) -> Iterator[tuple[_Key, _Mbarrier, Indices]]:
        """With `by_agent`, the access is complete only when the phase is."""
        groups = list(self._groups(space, addresses, threads, is_local))
        agents, numbers = np.zeros(self.chunk.count, np.int64), threads + self.ordering.first_number
        setups, times = np.tile(numbers, 2).reshape(2, -1), np.zeros(len(threads), np.int64)
        for key, items in groups:
            if state := self.states.get(key):
                agents[threads[items]], (setups[0, items], times[items]) = state.agent, state.setup
        knows_setup = np.zeros(len(threads), bool)
        if self._has_setup_fences:
            knows_setup = (times > 0) & self.ordering.follows_each(threads, setups[0], times, are_writes=True)
        if not knows_setup.all():
            checked = CHECKED_ONLY if by_agent else TO_THREAD
            self.memory.load(space, addresses[~knows_setup], 64, 1, threads[~knows_setup], checked)
        found = [(key, self._state(key, threads[items]), items) for key, items in groups]
        if by_agent:
            self._record(space, addresses, threads, agents)
            owners = self.memory.owners(space, addresses, threads)[1]
            self.clusters.note_agents(agents[threads], threads, owners)
        elif knows_setup.any():
            own_numbers = np.arange(self.chunk.count) + self.ordering.first_number
            self._record(space, addresses[knows_setup], threads[knows_setup], own_numbers)
        yield from found

    def _record(self, space: str, addresses: Indices, threads: Indices, numbers: Indices) -> None:
        """A read that is known to follow the `init`, under the number that each thread has in `numbers`."""
        self.memory.load(space, addresses, 64, 1, threads, Attribution(record=partial(_add, numbers), agents=numbers))

    def _refuse(self, key: _Key, complaint: str, threads: Indices) -> NoReturn:
        place = self.memory.describe("shared", key[1])
        raise self.chunk.fault(FaultKind.UNDEFINED, f"the mbarrier at {place} {complaint}", threads[0])


def _add(numbers: Indices, region: Region, access: Access) -> None:
    assert region.history is not None
    granules, threads, _ = region.history.granules(access)
    region.history.add(granules, numbers[threads], access)
