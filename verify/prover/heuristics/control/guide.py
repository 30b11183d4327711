"""The run's `Guide`: intervals first, then examples, and Z3 only to end a loop."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ...trusted.translation.rewriting import Instance
from ...trusted.words.control.guide import Guide, Span
from ...trusted.words.terms import Term
from .examples import Examples
from .intervals import Intervals
from .questions import Questions

_KEPT_MODELS = 2
_PAIRS_FOR_A_CHAIN = 2
"""For each access."""


def _is_worth_asking(rounds: int) -> bool:
    """After every round at first, and then some sixteen times in each doubling."""
    return rounds % (1 << max(0, rounds.bit_length() - 5)) == 0


def _components(count: int, pairs: Sequence[tuple[int, int]]) -> Iterator[tuple[list[int], int]]:
    """The accesses that pairs connect, with the number of those pairs."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for a, b in pairs:
        neighbours[a].append(b)
        neighbours[b].append(a)
    seen: set[int] = set()
    for first in (each for each in range(count) if each not in seen):
        members = [first]
        seen.add(first)
        for member in members:
            members += (new := set(neighbours[member]) - seen)
            seen |= new
        yield members, sum(len(neighbours[member]) for member in members) // 2


class PathGuide(Guide):
    def __init__(self, questions: Questions, is_thorough: bool = False) -> None:
        """With `is_thorough` it leaves out the guesses that only examples support."""
        self.questions = questions
        self.is_thorough = is_thorough
        self.intervals = Intervals(questions.limits)
        self.examples = Examples(questions.limits)
        self.was_asked = False
        self.ended: set[Term] = set()
        """The guards of loops that Z3 has shown to be false."""
        self._models: deque[Examples] = deque(maxlen=_KEPT_MODELS)

    def may_hold(self, guard: Term, rounds: int) -> bool:
        self.was_asked = True
        if not self.intervals.of(guard).read(1).high:
            return False
        if not rounds or any(examples.of(guard).any() for examples in (self.examples, *self._models)):
            return True
        answer = self.questions.settle(guard) if _is_worth_asking(rounds) else None
        if isinstance(answer, Instance):
            self.ended.add(guard)
        elif answer is not None:
            self._models.appendleft(Examples(self.questions.limits, answer))
        return not isinstance(answer, Instance)

    def places(self, distance: Term, guard: Term, allowed: range) -> range:
        self.was_asked = True
        found = self.intervals.under(distance, guard)
        readings = (found.read(distance.bits, signed) for signed in (False, True))
        found = min(readings, key=lambda each: each.high - each.low)
        if found.stride < allowed.step or (found.low - allowed.start) % allowed.step:
            low = max(found.low, allowed.start)
            return range(low + (allowed.start - low) % allowed.step, min(found.high + 1, allowed.stop), allowed.step)
        low, high, stride = found.within(allowed.start, allowed.stop - 1)
        return range(low, high + 1, stride)

    def chains(self, spans: Sequence[Span], pairs: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
        for members, count in _components(len(spans), pairs):
            if self.is_thorough or count < _PAIRS_FOR_A_CHAIN * len(members):
                continue
            starts = {i: self.examples.of(spans[i].distance) for i in members}
            ends = {i: starts[i] + self.examples.of(spans[i].guard) * np.uint64(spans[i].size) for i in members}
            members.sort(key=lambda i: (starts[i].sum(), ends[i].sum(), i))
            if all((ends[a] <= starts[b]).all() for a, b in pairwise(members)):
                yield members
