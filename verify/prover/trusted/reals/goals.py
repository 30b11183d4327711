"""From the runs of a case to the equations that imply its claims over the reals."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....backends.cases.claims.rings import Exact
from .....backends.cases.fields import distinct, exact
from .....backends.cases.parts.claim import CaseClaim, OutputClaim
from .....backends.cases.parts.plan import LaunchPlan, PlannedBuffer, Start
from .....model.execution.sequence import Outcome
from ....deadline import GaveUp
from ....elements import element_name
from ..certificate.reals import RealCertificate
from ..translation.floats import format_of
from ..words.runs import SymbolicRuns
from ..words.unrounded import UnroundedWords
from .expressions import ZERO, Expressions, Masked, Value
from .formulas import Real, expected
from .reading import Reading, element, is_float_operation


class RealGoal(NamedTuple):
    output: OutputClaim
    position: int
    """The element's flat index."""
    actual: Value
    expected: Value

    @property
    def is_finite(self) -> bool:
        return isinstance(self.actual, int) and isinstance(self.expected, int)

    def __str__(self) -> str:
        return element_name(self.output.name, self.output.shape, self.position)


class RealGoals(NamedTuple):
    """If there is no obstacle and nothing faults, the certificate's equations imply the claims."""

    certificate: RealCertificate
    goals: tuple[RealGoal, ...]
    """Those that are finite have the equations, in order."""
    obstacle: str
    places: tuple[tuple[int, str], ...]
    """Of the nodes that may be undefined."""
    assumptions: tuple[str, ...]


def _array(elements: Iterable[Any], shape: tuple[int, ...]) -> Exact:
    return np.fromiter(elements, object).reshape(shape)


def _fixed(real: Expressions, data: NDArray[Any]) -> Exact:
    """A float is the same constant as where the kernel loads it."""
    if (format_ := format_of(data.dtype)) is None:
        return exact(data)
    values = exact(data).flat
    precision = format_.fraction_bits + 1
    return _array((x if type(x) is int else Real(real, real.constant(x, precision)) for x in values), data.shape)


def _are_stored(buffer: PlannedBuffer, outcome: Outcome) -> NDArray[np.bool_]:
    return outcome.written[buffer.name].ravel() | (buffer.start is not Start.BLANK)


def _on_demand(real: Expressions, read: Callable[[int], Value], shape: tuple[int, ...]) -> Exact:
    return _array((Real(real, partial(read, index)) for index in range(prod(shape))), shape)


def _of_reference(reading: Reading, buffer: PlannedBuffer, terms: Exact, index: int) -> Value:
    if terms[index] is None:
        raise GaveUp(f"the reference never stores {element_name(buffer.name, buffer.shape, index)}")
    if (format_ := format_of(buffer.dtype)) is None:
        raise GaveUp(f"a claim over the reals can name only the floats of a reference, and not {buffer.name}")
    return reading.number(terms[index], format_)


def _described(value: Value) -> str:
    return (
        "minus infinity on some inputs"
        if isinstance(value, Masked)
        else "finite"
        if isinstance(value, int)
        else str(value)
    )


def _rests_on_floats(words: UnroundedWords) -> bool:
    """Whether a path or a place was left out by a condition on floats, which is shown of the rounded ones only."""
    needed = set(words.forbidden)
    for term in reversed(words.terms) if needed else ():
        if term in needed:
            if is_float_operation(term):
                return True
            needed.update(term.args)
    return False


def real_goals(plan: LaunchPlan, claim: CaseClaim, runs: SymbolicRuns) -> RealGoals:
    """`runs` has run the kernel, and then its reference if there is one."""
    words, outcome, real, obstacles = runs.words, runs.outcomes[0], Expressions(), []
    assert isinstance(words, UnroundedWords)
    if claim.limbs:
        raise GaveUp("a claim over the reals cannot stand beside integers of several limbs")
    outputs, buffers = [each for each in claim.outputs if each.is_over_reals], {b.name: b for b in plan.outputs}
    results = {each.name: words.lift(outcome.outputs[each.name]).ravel() for each in outputs}
    roots = [term for each in outputs for term in results[each.name][each.claimed]]
    named, plain_results = {name for output in outputs for name in output.references}, []
    for buffer in claim.reference.plan.outputs if claim.reference else ():
        if buffer.name in named:
            terms = words.lift(runs.outcomes[1].outputs[buffer.name]).ravel()
            plain_results.append((buffer, np.where(_are_stored(buffer, runs.outcomes[1]), terms, np.array(None))))
            roots += terms[_are_stored(buffer, runs.outcomes[1])].tolist()
    reading = Reading(words, roots, claim.assumptions, real)

    shapes = {buffer.name: buffer.shape for buffer in plan.inputs}
    inputs = {a.name: _on_demand(real, partial(element, real, a), shapes[a.name]) for a in claim.assumptions}
    fixed = {name: np.broadcast_to(_fixed(real, distinct(data)), data.shape) for name, data in plan.fixed.items()}
    reference = {
        b.name: _on_demand(real, partial(_of_reference, reading, b, terms), b.shape) for b, terms in plain_results
    }
    values, goals = claim.values(inputs, fixed, reference, real=True), []
    for output in outputs:
        buffer, name = buffers[output.name], output.name
        format_ = format_of(buffer.dtype)
        assert format_ is not None
        is_stored = outcome.written[name].ravel() if plan.partial_launches else _are_stored(buffer, outcome)
        for index, value in zip(output.claimed.tolist(), expected(real, output, values), strict=True):
            if is_stored[index]:
                goals.append(RealGoal(output, index, reading.number(results[name].item(index), format_), value))
            elif not plan.partial_launches:
                # The zero that a run leaves there may still refute the claim.
                goals.append(RealGoal(output, index, ZERO, value))
                obstacles.append(f"the kernel never stores {element_name(name, output.shape, index)}")
    for goal in goals:
        # Two equal infinities meet a claim, and a NaN meets none.
        if not (goal.is_finite or goal.actual == goal.expected):
            actual, claimed = map(_described, (goal.actual, goal.expected))
            obstacles.append(f"even if nothing rounds, {goal} is {actual} and its claim is {claimed}")
    if _rests_on_floats(words):
        obstacles.append("a loop, an address or a possible fault depends on floats, which may differ over the reals")
    equations = tuple((a, b) for _, _, a, b in goals if isinstance(a, int) and isinstance(b, int))
    certificate, obstacle = RealCertificate(tuple(real.nodes), equations), obstacles[0] if obstacles else ""
    return RealGoals(certificate, tuple(goals), obstacle, tuple(real.places.items()), tuple(reading.assumptions))
