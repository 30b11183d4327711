"""Proves a large case by way of small ones, and tells whether a run breaks its claims over the reals.

Like `proof.py`, it only passes things between the heuristics and the trusted part.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from math import prod

import numpy as np

from ...backends.files import Arrays
from ...model.errors import InputError
from ..deadline import Deadline, GaveUp
from ..elements import element_name
from ..mismatch import Mismatch
from ..verdict import Result, StageProgress
from .explain.bulk_headroom import bulk_headroom
from .explain.real_runs import Difference, exact_values
from .heuristics.reals.softmax import has_softmax
from .heuristics.search import Assignment, Replay
from .trusted.bulk.reduction import Reduction, Small
from .trusted.bulk.unfolding import leaves_of
from .trusted.certificate.definitions import Element
from .trusted.theorem import certify_in_bulk
from .trusted.translation.goals import Subject

_LEAST_ELEMENTS = 3 * 64 * 64
_MOST_BY_TERMS = 1 << 18
_LEAST_THREADS = 1 << 14
_SHORT_SUMS = (4, 64)
"""The lengths up to which sums are written out, in the first attempt and in the second."""
_MOST_REPLAYS = 8
"""Each takes whole runs."""
_EXAMINED = 3
_LONGEST_EXAMINED = 1 << 16


def _is_better_by_terms(subject: Subject) -> bool:
    """A softmax is refused in bulk only after both runs, and a lone thread's run is many times slower there."""
    reference = subject.claim.reference
    calls = (*subject.plan.calls, *(reference.plan.calls if reference else ()))
    return any(prod(call.grid + call.block) == 1 for call in calls) or has_softmax(subject.kernel)


def is_large(subject: Subject) -> bool:
    """Other cases are quick in any case, and the usual way explains more."""
    plan = subject.plan
    threads = max((prod(call.grid) * prod(call.block) for call in plan.calls), default=0)
    elements = sum(buffer.size for buffer in plan.buffers)
    if subject.claim.is_over_reals and elements <= _MOST_BY_TERMS and _is_better_by_terms(subject):
        return False
    return elements >= _LEAST_ELEMENTS or threads >= _LEAST_THREADS


class Bulk:
    def __init__(self, subject: Subject, deadline: Deadline, progress: StageProgress) -> None:
        """Raises what `Reduction` does."""
        self.deadline = deadline
        self.progress = progress
        self.reduction = Reduction(subject, deadline.check, partial(progress, "running on symbols, in bulk"))

    def prove(self, prove_small: Callable[[Subject, Replay], Result], replay: Replay) -> Result:
        """`proved`, or raises `GaveUp`. So does `prove_small`. `replay` tries a counterexample on the large case."""
        replays = count()

        def replay_of(small: Small, found: Assignment) -> None:
            """Of the first element of its class. A leaf that is a sum cannot be given a value."""
            names = {leaves_of(each.name): each.name for each in self.reduction.subject.claim.assumptions}
            elements = {
                Element(names[leaf.buffer], small.entries[leaf.buffer][leaf.index]): value
                for leaf, value in found.items()
                if leaf.buffer in names
            }
            if elements and next(replays) < _MOST_REPLAYS:
                replay(elements)

        def proved(small: Small) -> Result:
            try:
                return prove_small(small.subject, partial(replay_of, small))
            except (GaveUp, InputError):
                self.deadline.check()
                name = element_name(small.output.name, small.output.shape, int(small.positions[0]))
                others = f" and {len(small.positions) - 1:,} elements like it" if len(small.positions) > 1 else ""
                raise GaveUp(f"the claim was not shown for {name}{others}") from None

        self.progress("comparing with the claim", 0, 0)
        try:
            result = certify_in_bulk(self.reduction, _SHORT_SUMS[0], proved, self.deadline)
        except GaveUp as first:
            if not self.reduction.runs.words.sums.has_lengths(_SHORT_SUMS[0] + 1, _SHORT_SUMS[1]):
                raise
            try:
                result = certify_in_bulk(self.reduction, _SHORT_SUMS[1], proved, self.deadline)
            except GaveUp:
                self.deadline.check()
                raise first from None
        return replace(result, headroom=bulk_headroom(self.reduction))

    def mismatch(self, found: list[Difference], inputs: Arrays) -> Mismatch | None:
        """As `ExactValues.mismatch`, at the few elements that differ most."""
        for difference in found:
            sizes = np.where(difference.are_visible, difference.sizes, 0)
            for at in np.argsort(-sizes, kind="stable")[: min(_EXAMINED, np.count_nonzero(sizes))]:
                with suppress(GaveUp):
                    if mismatch := self._at(difference, int(at), inputs):
                        return mismatch
        return None

    def _at(self, difference: Difference, at: int, inputs: Arrays) -> Mismatch | None:
        output, positions, actual, expected = difference
        small = self.reduction.of_element(output.name, int(positions[at]), _LONGEST_EXAMINED)
        own = {
            leaves_of(name): array.flat[small.entries[leaves_of(name)]]
            for name, array in inputs.items()
            if leaves_of(name) in small.entries
        }
        if own.keys() != small.entries.keys():
            return None
        alone = Difference(output, np.zeros(1, np.int64), actual[[at]], expected[[at]])
        mismatch = exact_values(small.subject, self.deadline).mismatch([alone], own)
        return mismatch and replace(mismatch, wrong=positions[[at]])
