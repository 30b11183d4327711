"""Clusters: their barrier, and how long a block's shared memory is there for others (PTX ISA, "barrier.cluster").

Invariant: `_arrivals` and `_waits` count the rounds of the barrier that each thread has arrived in and waited for, and
differ by at most one. A round is over when every thread of the cluster that has not exited has arrived in it.

Another block may use a block's shared memory only while that one is certain to exist. So the user must follow something
that it did, and some thread of it must follow the use before the last one exits.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices
from ...errors import FaultKind
from ..chunk import Chunk
from ..code.program import Scope
from ..memory.accesses import Attribution
from ..races.agents import describe_agent
from ..races.ordering import Ordering, by_group
from ..races.vector_clocks import VectorClock, clock_keys, joined


class _User(NamedTuple):
    number: int
    """Of a thread or an agent."""
    is_remote: bool
    stores: bool = False
    """Whether it is a thread that writes. A weak clock does not show that such a use is over."""


class _Use(NamedTuple):
    time: int
    position: int


class Clusters:
    def __init__(self, chunk: Chunk, ordering: Ordering) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.stride = chunk.launch.cluster_stride
        self._arrivals, self._waits = np.zeros((2, chunk.count), np.int64)
        self._rounds: dict[tuple[int, int], VectorClock | None] = {}
        """By cluster and the parity of the round, what came before its arrivals."""
        self._uses: dict[int, dict[_User, _Use]] = defaultdict(dict)
        """By block, the last use of its shared memory by each of its own copies' agents, and from other blocks."""

    def arrive(self, threads: Indices, releases: bool) -> None:
        chunk, ordering = self.chunk, self.ordering
        if (is_early := self._arrivals[threads] > self._waits[threads]).any():
            detail = "this thread arrives at its cluster's barrier again, and has not waited for it in between"
            raise chunk.fault(FaultKind.UNDEFINED, detail, threads[is_early.argmax()])
        snapshot = ordering.snapshot(chunk.time)
        for own in by_group(threads, threads // self.stride):
            clock = ordering.clock_at(snapshot, own) if releases else ordering.fenced(own, Scope.CLUSTER)
            for parity in np.unique(self._arrivals[own] % 2).tolist():
                key = (int(own[0]) // self.stride, parity)
                self._rounds[key] = joined([self._rounds.get(key), clock])
        self._arrivals[threads] += 1

    def may_leave(self, threads: Indices) -> NDArray[np.bool_]:
        """Whether the round that each waits for is over."""
        rounds = np.where(self.chunk.live, self._arrivals, np.iinfo(np.int64).max).reshape(-1, self.stride).min(axis=1)
        return rounds[threads // self.stride] > self._waits[threads]

    def wait(self, threads: Indices) -> None:
        """A clock of one parity also has earlier rounds, which the thread follows anyway."""
        keys = 2 * (threads // self.stride) + self._waits[threads] % 2
        groups = ((own, divmod(int(keys[np.searchsorted(threads, own[0])]), 2)) for own in by_group(threads, keys))
        self.ordering.join((own, clock) for own, key in groups if (clock := self._rounds.get(key)))
        self._waits[threads] += 1

    def describe_wait(self, thread: int) -> str:
        chunk, first = self.chunk, thread - thread % self.stride
        is_late = (chunk.live & (self._arrivals <= self._waits[thread]))[first : first + self.stride]
        if not is_late.any():
            return "an aligned barrier needs all the lanes of the warp at this instruction"
        late = chunk.launch.describe_thread(chunk.first_thread + first + int(is_late.argmax()))
        return f"the cluster's barrier waits for {late}, which cannot arrive"

    def reach(self, threads: Indices, owners: Indices, attribution: Attribution, writes: bool) -> None:
        """Accesses to the shared memory of other blocks, which start with `owners`."""
        chunk, stride, agents = self.chunk, self.chunk.launch.block_stride, attribution.agents
        pairs, use = np.unique(threads * chunk.count + owners), _Use(chunk.time, chunk.position)
        users, firsts = np.divmod(pairs, chunk.count)
        for user, first in zip(users.tolist(), firsts.tolist()):
            if not chunk.live[first : first + stride].any():
                self._report(user, f"uses the shared memory of {self._name(first)}, which has exited")
            if not (self._waits[user] or self._has_heard_from(user, first)):
                self._report(user, f"uses the shared memory of {self._name(first)}, which need not have started yet")
            if attribution.is_kept:
                number = user + self.ordering.first_number if agents is None else int(agents[user])
                self._uses[first // stride][_User(number, True, writes and agents is None)] = use

    def note_copies(self, agents: Indices, threads: Indices, owners: Indices) -> None:
        """They use the shared memory of the blocks of `owners` until they complete."""
        stride, use = self.chunk.launch.block_stride, _Use(self.chunk.time, self.chunk.position)
        for agent, thread, owner in zip(agents.tolist(), threads.tolist(), owners.tolist()):
            self._uses[owner // stride][_User(agent, thread // stride != owner // stride)] = use

    def _name(self, thread: int) -> str:
        launch = self.chunk.launch
        return f"block {launch.grid_number((self.chunk.first_thread + thread) // launch.block_stride)}"

    def _report(self, thread: int, detail: str) -> None:
        self.chunk.report(FaultKind.RACE, f"{detail}: a barrier of the cluster orders that", thread)

    def _has_heard_from(self, thread: int, first: int) -> bool:
        peers = first + np.arange(self.chunk.launch.block_stride)
        return bool(self.ordering.follow_table(np.array([thread]), peers, np.zeros_like(peers)).any())

    def leave(self, threads: Indices) -> None:
        """They have exited."""
        if not self._uses:
            return
        stride = self.chunk.launch.block_stride
        for block in sorted(self._uses.keys() & (threads // stride).tolist()):
            if not self.chunk.live[members := block * stride + np.arange(stride)].any():
                self._check_exit(self._uses.pop(block), members, int(threads[threads // stride == block][-1]))

    def _check_exit(self, uses: dict[_User, _Use], members: Indices, last: int) -> None:
        chunk, (numbers, _, stores) = self.chunk, np.array(list(uses)).T
        keys, times = clock_keys(numbers, len(members)), np.array([use.time for use in uses.values()])
        clock = self.ordering.clock_at(self.ordering.snapshot(chunk.time), members)
        are_over = np.where(stores, clock.covers(keys, times), clock.covers(keys, times, weakly=True))
        for user, use in compress(uses.items(), ~are_over):
            place = chunk.program.steps[use.position].instruction.location
            if user.is_remote:
                who = describe_agent(chunk.launch, user.number)
                self._report(last, f"the block exits, though {who} may still use its shared memory at {place}")
            else:
                chunk.not_promised(f"the block exits with no wait for the copy at {place}, which uses its memory")
