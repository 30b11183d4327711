"""The run's `Guide`: intervals first, then examples, and Z3 only to end a loop."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from ...trusted.translation.rewriting import Instance
from ...trusted.words.control.guide import Guide, Span
from ...trusted.words.terms import Term
from .words.examples import Examples
from .words.intervals import Intervals
from .words.questions import Questions

_KEPT_MODELS = 2
_WORK, _THOROUGH_WORK = (30_000_000, 1_000_000), (120_000_000, 30_000_000)
_PATIENCE = 2


def _is_worth_asking(rounds: int) -> bool:
    """After every round at first, and then some sixteen times in each doubling."""
    return rounds % (1 << max(0, rounds.bit_length() - 5)) == 0


class PathGuide(Guide):
    def __init__(self, questions: Questions, is_thorough: bool = False) -> None:
        """With `is_thorough` it leaves out the guesses that only examples support."""
        self.questions = questions
        self.is_thorough = is_thorough
        self.intervals = Intervals(questions.limits)
        self.examples = Examples(questions.limits)
        self.was_asked = False
        self.outputs: list[Mapping[str, tuple[Term, ...]]] = []
        self._models: deque[Examples] = deque(maxlen=_KEPT_MODELS)
        self.renew_patience()

    def renew_patience(self) -> None:
        self.questions.work, self.questions.work_on_products = _THOROUGH_WORK if self.is_thorough else _WORK
        self.questions.patience = _PATIENCE

    def ran(self, outputs: Mapping[str, tuple[Term, ...]], is_steered: bool) -> None:
        self.outputs.append(outputs)
        self.was_asked |= is_steered

    def may_hold(self, guard: Term, rounds: int) -> bool:
        self.was_asked = True
        if not self.intervals.of(guard).read(1).high:
            return False
        if not rounds or any(examples.of(guard).any() for examples in (self.examples, *self._models)):
            return True
        answer = self.questions.settle(guard) if _is_worth_asking(rounds) else None
        if isinstance(answer, dict):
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

    def chain(self, spans: Sequence[Span]) -> list[int]:
        if self.is_thorough:
            return []
        starts = [self.examples.of(span.distance) for span in spans]
        ends = [start + self.examples.of(span.guard) * np.uint64(span.size) for start, span in zip(starts, spans)]
        order = sorted(range(len(spans)), key=lambda i: (starts[i].sum(), ends[i].sum()))
        return order if all((ends[a] <= starts[b]).all() for a, b in pairwise(order)) else []
