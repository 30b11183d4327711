"""One run checked against its claims over the reals.

An output may differ from its claim by any amount through rounding alone. So where it differs, the kernel's and the
claim's exact values on that input are worked out too. That tells how much of the difference is rounding.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....backends.cases.case import Case
from ....backends.cases.declarations import Output
from ....backends.cases.evaluation.boxes import marked_pieces, select
from ....backends.cases.evaluation.formulas import expected
from ....backends.compilers.amx import BuiltKernel
from ....backends.devices.backend import Outputs
from ....backends.files import Arrays
from ....model.errors import DataDependenceError, Fault, LimitError
from ...deadline import Deadline, GaveUp
from ...elements import element_name
from ...mismatch import Mismatch
from ..heuristics.control import PathGuide, Questions
from ..heuristics.reals import constants
from ..heuristics.reals.balls import Balls, evaluate
from ..trusted.reals.goals import RealGoal, RealGoals, real_goals
from ..trusted.translation.floats import format_of
from ..trusted.translation.goals import Subject
from ..trusted.words.listener import Listener
from ..trusted.words.runs import SymbolicRuns

_MARGIN = 4
"""The exact values must differ by so many times the run's rounding errors."""
_MOST_ELEMENTS = 1 << 18
_SECONDS = 30.0
"""With `_MOST_ELEMENTS`, the limits on working out exact values for a plain run."""


class Difference(NamedTuple):
    """Of one output, at the claimed elements that were stored."""

    output: Output
    positions: NDArray[np.int64]
    actual: NDArray[np.float64]
    expected: NDArray[np.float64]

    @property
    def sizes(self) -> NDArray[np.float64]:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(
                np.where(self.actual == self.expected, 0, abs(self.actual - self.expected)), nan=np.inf
            )

    @property
    def are_visible(self) -> NDArray[np.bool_]:
        """Which exceed a few roundings of the largest element."""
        format_ = format_of(self.output.dtype)
        assert format_ is not None
        largest = np.abs(self.expected[np.isfinite(self.expected)]).max(initial=0)
        return self.sizes > largest * 2.0**-format_.fraction_bits * (64 if format_.bits > 16 else 2)


def differences(case: Case, inputs: Arrays, outputs: Outputs, reference: Arrays | None) -> Iterator[Difference]:
    for output in (output for output in case.outputs if output.arithmetic):
        claim = output.claim
        formula = expected(case.claim, claim, inputs, case.plan.fixed, reference or {})
        marks = claim.part(outputs.stored[output.name].reshape(output.shape)) if output.name in outputs.stored else None
        arrays = claim.claimed.reshape(formula.shape), claim.part(outputs[output.name].reshape(output.shape))
        parts: list[list[NDArray[Any]]] = [[], [], []]
        for box, is_stored in marked_pieces(formula.shape, marks):
            *columns, is_stored = np.broadcast_arrays(*(select(x, box) for x in arrays), formula.part(box), is_stored)
            for part, column in zip(parts, columns):
                part.append(column[is_stored])
        if parts[0]:
            positions, actual, claimed = map(np.concatenate, parts)
            yield Difference(output, positions, actual.astype(np.float64), claimed.astype(np.float64))


def _rounding(goal: RealGoal, balls: Balls, actual: float, claimed: float) -> float | None:
    """How much of the difference is rounding, at most. None if it may be too much of it."""
    if not isinstance(goal.actual, int) or not isinstance(goal.expected, int):
        sides = (goal.actual, actual), (goal.expected, claimed)
        are_exact = all(isfinite(run) if isinstance(x, int) else str(run) == str(x) for x, run in sides)
        return 0.0 if are_exact and goal.actual != goal.expected else None
    sides = (goal.actual, actual), (goal.expected, claimed)
    rounding = sum(abs(run - balls.middles[node]) + balls.radii[node] for node, run in sides)
    return rounding if balls.gap(goal.actual, goal.expected) > _MARGIN * rounding else None


class ExactValues:
    def __init__(self, goals: RealGoals) -> None:
        self._nodes = goals.certificate.nodes
        self._goals: Mapping[tuple[str, int], RealGoal] = {(g.output.name, g.position): g for g in goals.goals}
        self.ideals = constants.ideals(self._nodes)

    def mismatch(self, found: list[Difference], inputs: Arrays) -> Mismatch | None:
        """A difference that rounding cannot explain, whichever number each constant stands for."""
        if not any(difference.are_visible.any() for difference in found):
            return None
        balls = evaluate(self._nodes, inputs, self.ideals, either=True)
        for difference in found:
            output, *columns = difference
            wrong = []
            for position, actual, claimed in zip(*(column[difference.are_visible].tolist() for column in columns)):
                goal = self._goals.get((output.name, position))
                if goal is not None and (rounding := _rounding(goal, balls, actual, claimed)) is not None:
                    wrong.append((position, actual, claimed, rounding))
            if wrong:
                return Mismatch(output, np.array([each[0] for each in wrong]), *wrong[0][1:])
        return None


def are_finite(inputs: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in inputs.values())


def exact_values(subject: Subject, deadline: Deadline) -> ExactValues:
    if sum(buffer.size for buffer in subject.plan.buffers) > _MOST_ELEMENTS:
        raise GaveUp(f"the case has more than {_MOST_ELEMENTS:,} elements")
    claim = subject.claim
    runs = SymbolicRuns(deadline.check, Listener(), PathGuide(Questions(claim.assumptions, deadline)), True)
    runs.execute(subject.plan, subject.kernel)
    if claim.reference is not None and subject.reference is not None:
        runs.execute(claim.reference.plan, subject.reference)
    return ExactValues(real_goals(subject.plan, claim, runs))


def check_run(
    case: Case,
    kernels: tuple[BuiltKernel, BuiltKernel | None],
    inputs: Arrays,
    outputs: Outputs,
    reference: Arrays | None,
) -> tuple[bool | None, Mismatch | str]:
    """Whether the claims over the reals hold up to rounding, if the run tells, and a mismatch or else a remark."""
    if not are_finite(inputs):
        return None, "A claim over the reals says nothing of an input with an infinity or a NaN."
    if not (found := [each for each in differences(case, inputs, outputs, reference) if len(each.positions)]):
        return None, "No element that is claimed over the reals was stored."
    worst = max(found, key=lambda each: each.sizes.max())
    name = element_name(worst.output.name, worst.output.shape, int(worst.positions[worst.sizes.argmax()]))
    largest = f"The largest difference from the claim is {worst.sizes.max():.2g}, at {name}"
    if any(each.are_visible.any() for each in found):
        try:
            exact = exact_values(Subject(case.plan, case.claim, *kernels), Deadline(_SECONDS))
        except (GaveUp, DataDependenceError, Fault, LimitError, RecursionError):
            return None, f"{largest}. Whether rounding explains it was not worked out; `warpproof prove` may tell."
        if mismatch := exact.mismatch(found, inputs):
            return False, mismatch
    return True, f"{largest}, which rounding may explain. `warpproof prove` decides the claim over the reals."
