"""From a case to pairs of nodes, and the check that each pair is as near as its claim asks.

Invariant: if the checker bounds an element's nodes then, on every input in range, nothing faults, the element is a
finite number and one of the computed values of `actual`, and what a run compares it with is one of those of `expected`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .....backends.cases.claims.rings import Exact
from .....backends.cases.fields import exact, holds_integers
from .....backends.cases.parts.claim import OutputClaim, Tolerance
from .....backends.cases.parts.plan import PlannedBuffer, Start
from .....backends.compilers.compiled import CompiledKernel
from .....model.execution.sequence import Outcome
from .....model.instructions.float_caveats import find_caveats
from ....deadline import GaveUp
from ....elements import describe_coverage, element_name
from ..translation.floats import format_of
from ..translation.goals import Subject
from ..words.hazards import fault_conditions
from ..words.library import library_call
from ..words.listener import Listener
from ..words.runs import SymbolicRuns
from ..words.terms import MAX_SYMBOLIC_ELEMENTS, Term
from ..words.unrounded import UnroundedWords
from .checking.check import BoundChecker, Distance
from .checking.graph import Graph, Node
from .reading.claims import expected_nodes
from .reading.numbers import Numbers

_ATOMIC_SUM = re.compile(r"(atom|red)\..*\badd\..*f(16|32|64)")
_OTHER_SUMS = re.compile(r"cp\.reduce|red\.async|multimem")


class Goal(NamedTuple):
    output: OutputClaim
    position: int
    actual: Node
    expected: Node | None

    def __str__(self) -> str:
        return element_name(self.output.name, self.output.shape, self.position)


class Finding(NamedTuple):
    goal: Goal
    distance: Distance | None
    is_in_range: bool
    is_near: bool


def _needed(terms: tuple[Term, ...], wanted: list[Term]) -> list[Term]:
    needed = set(wanted)
    for term in reversed(terms):
        if term in needed:
            call = library_call(term)
            needed.update(term.args if call is None else (call.operand,))
    return [term for term in terms if term in needed]


def _keeps_all_roundings(subject: Subject) -> bool:
    """Whether to run as for a claim over the reals, where atomic sums stay terms, and so do those
    approximations and fusable products whose operands are constants.

    That run lets all sums in memory commute, but marks only those of `atom` and `red`. So there must be no others.
    """
    kernels = [each for each in (subject.kernel, subject.reference) if isinstance(each, CompiledKernel)]
    programs = [program.kernel.instructions for kernel in kernels for program in kernel.programs]
    instructions = [each for program in programs for each in program]
    if any(_OTHER_SUMS.match(each.mnemonic) for each in instructions):
        return False
    return any(_ATOMIC_SUM.match(each.mnemonic) for each in instructions) or any(map(find_caveats, programs))


class BoundGoals:
    def __init__(self, subject: Subject, listener: Listener, check_time: Callable[[], None]) -> None:
        plan, claim = subject.plan, subject.claim
        claimed = [output for output in claim.outputs if not output.is_empty]
        if claim.limbs or any(output.modulus or output.is_over_reals for output in claimed):
            raise GaveUp('bounds do not cover a case with limbs, a modulus or arithmetic = "real"')
        if sum(buffer.size for buffer in plan.buffers) > MAX_SYMBOLIC_ELEMENTS:
            raise GaveUp(f"a bound covers at most {MAX_SYMBOLIC_ELEMENTS:,} buffer elements: use a smaller launch")
        self.graph = Graph()
        self.numbers = Numbers(self.graph, claim.assumptions)
        self.runs = SymbolicRuns(check_time, listener, over_reals=_keeps_all_roundings(subject))
        words, outcome = self.runs.words, self.runs.execute(plan, subject.kernel)
        self.partial_coverage = describe_coverage(plan, outcome.written)
        names = {output.name for output in claimed}
        results = [(buffer, outcome) for buffer in plan.outputs if buffer.name in names]
        if claim.reference is not None:
            assert subject.reference is not None
            plain = self.runs.execute(claim.reference.plan, subject.reference)
            names = {name for output in claimed for name in output.references}
            results += [(buffer, plain) for buffer in claim.reference.plan.outputs if buffer.name in names]
        if isinstance(words, UnroundedWords) and words.atomic_sums and self.runs.has_control:
            raise GaveUp("bounds do not cover atomic sums of floats together with branches or addresses on data")
        for _, fault in fault_conditions(words, plan.inputs):
            raise GaveUp(f"bounds need a kernel that is plainly free of faults, and this was not ruled out: {fault()}")

        wanted = [term for buffer, run in results for term in words.lift(run.outputs[buffer.name]).flat]
        atomic_sums = words.atomic_sums if isinstance(words, UnroundedWords) else ()
        self.numbers.follow(_needed(words.terms, wanted), check_time, atomic_sums)
        actual = {buffer.name: self._stored(buffer, run) for buffer, run in results if run is outcome}
        reference = {buffer.name: self._stored(buffer, run) for buffer, run in results if run is not outcome}
        inputs = {
            buffer.name: np.array([self.numbers.input(buffer.name, i) for i in range(buffer.size)]).reshape(
                buffer.shape
            )
            for buffer in plan.inputs
        }
        values = claim.values(inputs, plan.fixed, reference, real=True)
        for name, array in plan.fixed.items():
            values[claim.name_of(name)] = exact(array) if holds_integers(array) else array.astype(float).astype(object)

        goals = []
        for output in claimed:
            places = output.claimed.tolist()
            has_formula = output.expect is not None
            expected = expected_nodes(output, values, self.numbers) if has_formula else [None] * len(places)
            for place, node in zip(places, expected, strict=True):
                if not self.partial_coverage or outcome.written[output.name].flat[place]:
                    goals.append(Goal(output, place, actual[output.name].item(place), node))
        self.goals = tuple(goals)
        self.assumptions = (*self.runs.assumptions, *self.numbers.operations.assumptions)

    def _stored(self, buffer: PlannedBuffer, outcome: Outcome) -> Exact:
        kind = format_of(buffer.dtype) or buffer.dtype.kind == "i"
        nodes = np.array([self.numbers.read(x, kind) for x in self.runs.words.lift(outcome.outputs[buffer.name]).flat])
        if buffer.start is Start.BLANK:
            nodes[~outcome.written[buffer.name].ravel()] = self.graph.unknown(f"of {buffer.name} is never stored")
        return nodes.reshape(buffer.shape)


def examine(goal: Goal, checker: BoundChecker) -> Finding:
    """Raises `NoBoundError` if a value may not be finite. A claim without a tolerance allows no error."""
    computed, (output, _, actual, expected) = checker.bound(goal.actual).computed, goal
    is_in_range = output.range is None or (output.range[0] <= computed.low and computed.high <= output.range[1])
    if expected is None:
        return Finding(goal, None, is_in_range, True)
    distance, tolerance = checker.distance(actual, expected), output.tolerance or Tolerance()
    is_near = checker.is_within(distance, tolerance.absolute, tolerance.relative)
    return Finding(goal, distance, is_in_range, is_near)
