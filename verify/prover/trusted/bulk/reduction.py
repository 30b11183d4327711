"""From a large case to the small ones that imply it.

Invariant: the classes of an output have each of its claimed elements. So if every small case is proved, the claim
holds. That nothing faults is shown by the runs themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....backends.cases.claims.language import reference_name
from .....backends.cases.fields import distinct, exact
from .....backends.cases.parts.build import Build
from .....backends.cases.parts.claim import CaseClaim, OutputClaim, ReferenceRun
from .....backends.cases.parts.plan import LaunchPlan, PlannedBuffer, PlannedScalar, Start
from .....model.arrays import UNSIGNED, Indices
from .....model.execution.sequence import Outcome
from ....deadline import GaveUp
from ..translation.goals import Subject
from ..words.given import GivenTerms
from ..words.terms import Term
from .dots import DotForms, limits_of
from .formulas import Formulas, Source, View
from .running.runs import BulkRuns, buffer_of
from .running.tables import groups
from .unfolding import Setting, Unfolding, Unlike

MAX_CLAIMED = 1 << 24
MAX_CLASSES = 64
_NO_BUILD = Build((Path("terms.ptx"),))
"""The reference of a small case is never compiled."""


class Small(NamedTuple):
    subject: Subject
    output: OutputClaim
    """The large case's."""
    positions: Indices
    """The flat indices of the elements that it stands for."""
    entries: Mapping[str, list[int]]
    """As `Unfolding.entries`."""


class _Claimed(NamedTuple):
    """An output's claim, with a word for each claimed element in every array."""

    output: OutputClaim
    dtype: np.dtype[Any]
    positions: Indices
    words: Indices
    formula: str | None
    parts: Mapping[str, tuple[Indices, np.dtype[Any]]]


def _greatest(data: NDArray[Any]) -> float:
    return max(abs(exact(np.array(end)).item()) for end in (distinct(data).min(), distinct(data).max()))


class Reduction:
    def __init__(self, subject: Subject, check_time: Callable[[], None], progress: Callable[[int, int], None]) -> None:
        """Runs the kernel and its reference. Raises `GaveUp`, or a `Fault` that may be none."""
        plan, claim = subject.plan, subject.claim
        if claim.limbs or any(callable(output.expect) for output in claim.outputs):
            raise GaveUp("its claim has limbs, or is a Python function")
        self.subject = subject
        self.runs = BulkRuns(check_time, any(buffer.secret for buffer in plan.buffers), claim.is_over_reals)
        self._assumptions = {assumption.name: assumption for assumption in claim.assumptions}
        self._dots = DotForms(self.runs.words.sums, self._assumptions, check_time)
        self._scalars = [argument for argument in plan.arguments if isinstance(argument, PlannedScalar)]
        self._outcomes: list[Outcome] = []
        # Formulas go first, since most claims that cannot be followed are then refused at once.
        sources = dict(self._sources())
        outputs = [output for output in claim.outputs if not output.is_empty]
        formulas = [self._taken_apart(output, sources) for output in outputs]
        self._outcomes.append(self.runs.execute(plan, subject.kernel, progress))
        if claim.reference is not None:
            assert subject.reference is not None
            self._outcomes.append(self.runs.execute(claim.reference.plan, subject.reference, progress))
        self._claimed = [self._claimed_words(output, *formula) for output, formula in zip(outputs, formulas)]

    def _left_by(self, run: int, buffer: PlannedBuffer) -> Source:
        def words(indices: Indices) -> Indices:
            outcome = self._outcomes[run]
            if buffer.variable and buffer.start is Start.BLANK and not outcome.written[buffer.name].flat[indices].all():
                raise GaveUp(f"not every claimed element of {buffer.name} is stored")
            return self.runs.words.elements(outcome.outputs[buffer.name], indices)

        return Source(buffer.shape, buffer.dtype, words)

    def _input_words(self, buffer: PlannedBuffer, indices: Indices) -> Indices:
        return self.runs.words.read_from(buffer_of(buffer), indices * buffer.dtype.itemsize, 8 * buffer.dtype.itemsize)

    def _fixed_words(self, data: NDArray[Any], indices: Indices) -> Indices:
        return self.runs.words.flat(data.flat[indices].view(UNSIGNED[8 * data.itemsize]))

    def _sources(self) -> Iterator[tuple[str, Source]]:
        claim = self.subject.claim
        for buffer in self.subject.plan.buffers:
            if buffer.start is Start.INPUT:
                words = partial(self._input_words, buffer)
                magnitude = max(map(abs, limits_of(self._assumptions[buffer.name])))
                yield claim.name_of(buffer.name), Source(buffer.shape, buffer.dtype, words, partial(abs, magnitude))
            elif buffer.start is Start.DATA:
                words, greatest = partial(self._fixed_words, buffer.fixed), partial(_greatest, buffer.fixed)
                yield claim.name_of(buffer.name), Source(buffer.shape, buffer.dtype, words, greatest)
        for buffer in claim.reference.plan.outputs if claim.reference else ():
            yield reference_name(buffer.name), self._left_by(1, buffer)

    def _taken_apart(self, output: OutputClaim, sources: Mapping[str, Source]) -> tuple[str | None, dict[str, View]]:
        if np.prod(output.claimed_shape) > MAX_CLAIMED:
            raise GaveUp(f"it claims more than {MAX_CLAIMED:,} elements of {output.name}")
        if not isinstance(output.expect, str):
            return None, {}
        fixed = self.subject.plan.fixed
        scalars = {scalar.name: exact(fixed[scalar.name]) for scalar in self._scalars}
        formulas = Formulas(self.runs.words.sums, sources, scalars, output.is_over_reals)
        return formulas.taken_apart(output.expect, output.claimed_shape)

    def _claimed_words(self, output: OutputClaim, formula: str | None, views: dict[str, View]) -> _Claimed:
        (buffer,) = (each for each in self.subject.plan.outputs if each.name == output.name)
        own = View.of(self._left_by(0, buffer)).moved(output.part)
        if not (positions := own.indices).size:
            raise GaveUp(f"it claims no element of {output.name}")
        parts = {name: (view.words, view.source.dtype) for name, view in views.items()}
        return _Claimed(output, buffer.dtype, positions, own.words, formula, parts)

    def small_cases(self, short: int) -> list[Small]:
        """Sums of up to `short` products are written out in them."""
        found = []
        for claimed in self._claimed:
            classes = [np.arange(len(claimed.positions))]
            while classes:
                members = classes.pop()
                try:
                    found.append(self._small(claimed, members, short))
                except Unlike as unlike:
                    if len(found) + len(classes) + len(np.unique(unlike.keys)) > MAX_CLASSES:
                        raise GaveUp(f"its elements are computed in more than {MAX_CLASSES} ways") from None
                    classes += [members[chosen] for _, chosen in groups(unlike.keys)]
        return found

    def of_element(self, name: str, position: int, short: int) -> Small:
        (claimed,) = (each for each in self._claimed if each.output.name == name)
        return self._small(claimed, np.flatnonzero(claimed.positions == position), short)

    def _small(self, claimed: _Claimed, members: Indices, short: int) -> Small:
        output, plan, words = claimed.output, self.subject.plan, self.runs.words
        fixed_types = [buffer.dtype for buffer in plan.buffers if buffer.start is Start.DATA]
        unfolding = Unfolding(Setting(words, self._dots, self._assumptions, fixed_types, short), output.is_over_reals)
        # The claim's side goes first, since its sums have no padding to loosen their ranges.
        parts = {name: unfolding.number(handles[members], dtype) for name, (handles, dtype) in claimed.parts.items()}
        result = {output.name: (unfolding.word(claimed.words[members]), claimed.dtype)}
        inputs = [
            PlannedBuffer(name, assumption.dtype, (len(unfolding.entries[name]),), Start.INPUT)
            for name, assumption in unfolding.inputs.items()
        ]

        def run(outputs: Mapping[str, tuple[Term, np.dtype[Any]]]) -> tuple[LaunchPlan, GivenTerms]:
            buffers = (
                PlannedBuffer(name, dtype, (1,), Start.BLANK, is_output=True) for name, (_, dtype) in outputs.items()
            )
            terms = {name: term for name, (term, _) in outputs.items()}
            given = GivenTerms(unfolding.terms.terms, terms, words.places, self.subject.kernel.provenance)
            return LaunchPlan((*inputs, *self._scalars, *buffers), ()), given

        (own_plan, kernel), (parts_plan, of_parts) = run(result), run(parts)
        small = replace(output, shape=(1,), slice=None, expect=claimed.formula)
        claim = CaseClaim(tuple(unfolding.inputs.values()), (small,), ReferenceRun(_NO_BUILD, parts_plan))
        return Small(Subject(own_plan, claim, kernel, of_parts), output, claimed.positions[members], unfolding.entries)
