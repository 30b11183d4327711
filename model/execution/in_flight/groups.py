"""Commit groups, as `cp.async.bulk` and `wgmma` have them: a wait completes all but the newest so many."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...arrays import Indices
from ..chunk import Chunk
from ..races.agents import Agent, agents_of, completion_entries
from ..races.ordering import Ordering
from ..races.vector_clocks import VectorClock


class _Commit(NamedTuple):
    threads: Indices
    groups: Indices
    """How many each had committed before."""
    time: int


class Groups:
    """Of the agents of one kind. With a `width`, so many threads share one, and each is named by its first."""

    def __init__(self, chunk: Chunk, ordering: Ordering, kind: Agent, width: int = 1) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.width = width
        self.agents = agents_of(chunk.launch, kind, np.arange(chunk.count) + ordering.first_number)
        self._committed = np.zeros(chunk.count, np.int64)
        self._has_started = np.zeros(chunk.count, bool)
        """Since its last commit. A group that is empty counts, but completes nothing."""
        self._open: list[_Commit] = []

    def start(self, threads: Indices) -> None:
        self._has_started[threads] = True

    def commit(self, threads: Indices) -> None:
        if len(busy := threads[self._has_started[threads]]):
            self._open.append(_Commit(busy, self._committed[busy], self.chunk.time))
        self._committed[threads] += 1
        self._has_started[threads] = False

    def wait(self, threads: Indices, groups_left: int) -> Indices:
        """For each of them, the time before which all that it started has now completed, or 0 if nothing has."""
        limits, times = np.zeros((2, self.chunk.count), np.int64)
        limits[threads] = self._committed[threads] - groups_left
        still_open = []
        for commit in self._open:
            is_done = commit.groups < limits[commit.threads]
            times[commit.threads[is_done]] = commit.time
            if not is_done.all():
                still_open.append(_Commit(commit.threads[~is_done], commit.groups[~is_done], commit.time))
        self._open = still_open
        if len(done := threads[times[threads] > 0]):
            clocks = (VectorClock([], entries) for entries in self._completed(done, times[done]))
            self.ordering.join(zip(done[:, None] + np.arange(self.width), clocks))
        return times[threads]

    def _completed(self, firsts: Indices, times: Indices) -> Indices:
        """For each, a row of the entries that its clock gains by a wait for what it had committed at that time."""
        return completion_entries(self.chunk.launch, self.agents[firsts], times)[:, None]
