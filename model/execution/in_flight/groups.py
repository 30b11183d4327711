"""Commit groups, as `cp.async.bulk` and `wgmma` have them: a wait completes all but the newest so many."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...arrays import Indices
from ..chunk import Chunk
from ..races.agents import Agent, agents_of, completion
from ..races.ordering import Ordering, OrderingSnapshot, by_group
from ..races.vector_clocks import VectorClock


class _Commit(NamedTuple):
    threads: Indices
    groups: Indices
    """How many each had committed before."""
    snapshot: OrderingSnapshot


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
            self._open.append(_Commit(busy, self._committed[busy], self.ordering.snapshot(self.chunk.time)))
        self._committed[threads] += 1
        self._has_started[threads] = False

    def wait(self, threads: Indices, groups_left: int) -> Indices:
        """For each of them, the time before which all that it started has now completed, or 0 if nothing has."""
        limits, times = np.zeros((2, self.chunk.count), np.int64)
        limits[threads] = self._committed[threads] - groups_left
        snapshots, still_open = {}, []
        for commit in self._open:
            is_done = commit.groups < limits[commit.threads]
            times[commit.threads[is_done]], snapshots[commit.snapshot.time] = commit.snapshot.time, commit.snapshot
            if not is_done.all():
                still_open.append(_Commit(commit.threads[~is_done], commit.groups[~is_done], commit.snapshot))
        self._open = still_open
        if len(done := threads[times[threads] > 0]):
            self.ordering.join(self._completed(own[0], snapshots[times[own[0]]]) for own in by_group(done, done))
        return times[threads]

    def _completed(self, first: int, snapshot: OrderingSnapshot) -> tuple[Indices, VectorClock]:
        members, launch = first + np.arange(self.width), self.chunk.launch
        return members, completion(launch, self.agents[members[:1]], snapshot.time)
