"""Accesses and their modes, as a history takes them, and what it finds among them."""

from __future__ import annotations

from enum import Enum
from math import inf
from typing import NamedTuple

from ...arrays import Indices
from ..code.program import Scope


class Proxy(Enum):
    """The way in which an access reaches memory. Its value names the fence that it needs after any other."""

    GENERIC = "fence"
    ASYNC = "fence.proxy.async"
    TENSORMAP = "fence.proxy.tensormap that releases and one that acquires"


class AccessMode(NamedTuple):
    """Strong accesses are the atomic ones, and those through which threads signal to each other."""

    writes: bool
    scope: Scope | None = None
    """Of a strong access."""
    element_bytes: int = 0
    """Of a strong access; 0 if it may meet any size."""
    is_atomic: bool = False
    observes: bool = False
    """Whether it is strong and its thread gets the value, so that the write of that value precedes what follows."""
    is_noncoherent: bool = False
    proxy: Proxy = Proxy.GENERIC
    by_agent: bool = False
    """Whether it is made by an operation in flight. The next two fields are for such a one."""
    reduction: str = ""
    slot: int | None = None
    """Of a read, a number that no other agent which can reach that memory has."""

    @property
    def is_strong(self) -> bool:
        return self.scope is not None

    def overlaps_wholly(self, other: AccessMode) -> bool:
        """For strong accesses. Atomic updates of different sizes still exclude each other."""
        sizes = {self.element_bytes, other.element_bytes} - {0}
        return len(sizes) < 2 or (self.is_atomic and other.is_atomic)


class Race(NamedTuple):
    which: int
    """The index of one of the present accesses."""
    other_thread: int
    other_step: int
    other_mode: AccessMode
    lockstep_time: int | None = None
    """If lockstep would order the two, the time of the other."""

    @property
    def rank(self) -> float:
        """Which to report: an ordinary race, or else the latest, since a barrier after that mends the earlier too."""
        return inf if self.lockstep_time is None else self.lockstep_time


def worse(race: Race | None, other: Race | None) -> Race | None:
    return max(filter(None, (race, other)), key=lambda each: each.rank, default=None)


class Access(NamedTuple):
    """One instruction's accesses."""

    offsets: Indices
    size: int
    threads: Indices
    mode: AccessMode
    time: int
    step: int


class Conflicts(NamedTuple):
    """Earlier accesses of one mode, each with the index of a present one that it conflicts with."""

    which: Indices
    others: Indices
    times: Indices
    steps: Indices
    mode: AccessMode
