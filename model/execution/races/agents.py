"""Who makes the accesses of an operation in flight (PTX ISA, "Asynchronous Operations").

Such an operation is not in its thread's program order. So its accesses are recorded under the number of an *agent*,
which no thread has and no barrier orders. Only a clock that lists the agent does, and the event that completes the
operation gives one.

Invariant: the operations of one agent complete in the order of their starts, or all at once. So one time for each agent
says which of them are complete.
"""

from __future__ import annotations

from enum import IntEnum

from ...arrays import Indices
from ...errors import LimitError
from ..launch import BoundLaunch
from .vector_clocks import VectorClock, clock_entries, clock_keys

_MOST_NUMBERS = 1 << 30


class Agent(IntEnum):
    """Each thread has one of each kind, whose number is its own plus that many times all the threads."""

    THREAD = 0
    COPIES = 1
    PRODUCTS = 2
    """Of the warpgroup that starts with that thread."""
    BULK_READS = 3
    BULK_WRITES = 4
    """A wait for a bulk group may cover its reads alone."""
    SETUP = 5
    """It makes no access. A clock lists it for the thread's `mbarrier.init`, and for nothing else that it did."""
    MBARRIER = 6
    """This kind and all later ones: whatever signals one mbarrier. Its objects are numbered as its block's threads."""


_NAMES = {
    Agent.COPIES: "a cp.async of {}",
    Agent.PRODUCTS: "a wgmma of the warpgroup of {}",
    Agent.BULK_READS: "a bulk copy of {}",
    Agent.BULK_WRITES: "a bulk copy of {}",
}


def agents_of(launch: BoundLaunch, kind: int, numbers: Indices) -> Indices:
    if (kind + 1) * launch.emulated_threads > _MOST_NUMBERS:
        raise LimitError(
            "this launch has too many threads for what it has in flight: use a smaller grid, or set blocks"
        )
    return numbers + kind * launch.emulated_threads


def completion_entries(launch: BoundLaunch, agents: Indices, times: Indices | int) -> Indices:
    """One for each agent."""
    return clock_entries(clock_keys(agents, launch.block_stride)[0], times + 1)


def completion(launch: BoundLaunch, agents: Indices, time: int) -> VectorClock:
    """A clock that lists what these agents had started by that time, and nothing else."""
    return VectorClock([], completion_entries(launch, agents, time))


def describe_agent(launch: BoundLaunch, agent: int) -> str:
    kind, number = divmod(agent, launch.emulated_threads)
    if kind >= Agent.MBARRIER:
        return "an operation that signals an mbarrier"
    return _NAMES.get(Agent(kind), "{}").format(launch.describe_thread(launch.numbered_thread(number)))
