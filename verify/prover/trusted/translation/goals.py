"""From a case to the goals that imply its claim.

Invariant: if the certificate's steps and goals hold then, on every input in range, no unwritten or secret bit reaches
a place where it is a fault (the hazards), no float operation rounds (the conditions), and so each output's form is
its value and meets its claim (the output goals).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .....backends.cases.claims.rings import Exact
from .....backends.cases.parts.claim import Assumption, CaseClaim, OutputClaim
from .....backends.cases.parts.plan import LaunchPlan, PlannedBuffer, Start
from .....model.errors import Fault
from .....model.execution.sequence import Outcome
from ....deadline import Deadline, GaveUp
from ....elements import element_name
from ..certificate.claims import Equation, InputRange, Range
from ..certificate.forms import LinearForm
from ..words.control.guide import Guide
from ..words.given import Runnable
from ..words.hazards import fault_conditions
from ..words.listener import Listener, Untranslatable
from ..words.runs import SymbolicRuns
from ..words.terms import MAX_SYMBOLIC_ELEMENTS, Term
from .adviser import Adviser
from .floats import NoIntegerError, format_of
from .integers import Integers
from .lowering import Lowering
from .rewriting import Rewriter, Rewriting
from .specification import Quantity, Specification, Unknown
from .theory import Theory
from .word_claims import claim_in_words

MAX_SET = 64
"""Of a larger set of values, a proof uses only the least and the greatest."""


class Hazard(NamedTuple):
    """There is no such fault if the goal holds, which is that the fault's condition is 0."""

    goal: Range
    fault: Callable[[], Fault]


@dataclass(frozen=True)
class OutputGoal:
    """An output element. The claim is that `difference` is zero modulo `modulus`, and that the ranges hold."""

    output: OutputClaim
    index: int
    terms: tuple[Term, ...]
    """Its word, or its limbs."""
    value: LinearForm
    difference: LinearForm
    modulus: int | None
    ranges: tuple[Range, ...]

    @property
    def term(self) -> Term:
        return self.terms[-1]

    @property
    def equation(self) -> Equation:
        return Equation(self.difference, self.modulus)

    def __str__(self) -> str:
        return element_name(self.output.name, self.output.shape, self.index)


@dataclass(frozen=True)
class Subject:
    """What a proof is about. It is taken from a case before any heuristic runs, and no heuristic gets the kernels."""

    plan: LaunchPlan
    claim: CaseClaim
    kernel: Runnable
    reference: Runnable | None


def _check_scope(plan: LaunchPlan, claim: CaseClaim) -> None:
    has_claim = not all(output.is_empty or output.is_over_reals for output in claim.outputs)
    if has_claim and (real := [assumption.name for assumption in claim.assumptions if assumption.is_real]):
        raise GaveUp(f"{real[0]} is real-valued, and proofs cover integers only: give it a range or values")
    if loose := [output.name for output in claim.outputs if output.tolerance and output.expect is not None]:
        raise GaveUp(f"{loose[0]} has a tolerance, and proofs cover exact claims only")
    if sum(buffer.size for buffer in plan.buffers if not buffer.is_constant) > MAX_SYMBOLIC_ELEMENTS:
        raise GaveUp(f"a proof covers at most {MAX_SYMBOLIC_ELEMENTS:,} buffer elements: use a smaller launch")


def _input_range(assumption: Assumption) -> InputRange:
    values = assumption.values or ()
    return InputRange(*assumption.limits, values if len(values) <= MAX_SET else ())


class Translation:
    """All is done in the constructor. What is done to this object afterwards does not reach its `certificate`."""

    def __init__(
        self,
        subject: Subject,
        adviser: Adviser,
        listener: Listener,
        deadline: Deadline,
        rewriter: Rewriter | None = None,
        guide: Guide | None = None,
    ) -> None:
        plan, claim = subject.plan, subject.claim
        _check_scope(plan, claim)
        # A claim over the reals has goals of its own, from these same runs: see `theorem.py`.
        claimed = [output for output in claim.outputs if not (output.is_empty or output.is_over_reals)]
        self._buffers = {buffer.name: buffer for buffer in plan.buffers}
        self.runs = SymbolicRuns(deadline.check, listener, guide, claim.is_over_reals)
        words = self.runs.words

        outcome = self.runs.execute(plan, subject.kernel)
        self.stored = outcome.written if plan.partial_launches else {}
        """If only chosen blocks ran, the elements that they stored. Only those have goals."""
        self.never_stored: list[str] = []
        """Claimed elements that have no goal, since the kernel leaves in them what the case does not say."""
        results = {output.name: self._stored_terms(output, outcome) for output in claimed}
        wanted = [term for terms in results.values() for limbs in terms.values() for term in limbs]

        reference_outputs: list[tuple[PlannedBuffer, Outcome]] = []
        if claim.reference is not None:
            assert subject.reference is not None
            plain = self.runs.execute(claim.reference.plan, subject.reference)
            named = {name for output in claimed for name in output.references}
            for buffer in claim.reference.plan.outputs:
                if buffer.name in named:
                    reference_outputs.append((buffer, plain))
                    wanted += words.lift(plain.outputs[buffer.name]).flat

        faults = list(fault_conditions(words, plan.inputs))
        ranged = [assumption for assumption in claim.assumptions if not assumption.is_real]
        theory = Theory({assumption.name: _input_range(assumption) for assumption in ranged}, adviser)
        integers = Integers(theory, deadline.check)
        specification = Specification(plan, claim, integers)
        self.lowering = Lowering(integers, {each.name: format_of(each.dtype) for each in ranged}, listener, claim.limbs)
        wanted += [condition for condition, _ in faults]
        limits = {each.name: each.limits for each in ranged if each.dtype.kind in "iu" and not each.limbs}
        in_words = {output.name: claim_in_words(words, plan, claim, output, limits) for output in claimed}
        wanted += [word.term for elements in in_words.values() for word in elements]
        rewriting = Rewriting(words, wanted, limits, rewriter, listener)
        self._rewritten = rewriting.rewritten
        self.lowering.lower(words.terms, self._rewritten.values())
        self.runs.check_exact(rewriting.original)

        conditions = [(self.lowering.wires.value(self._rewritten[term], False), fault) for term, fault in faults]
        self.hazards = [Hazard(Range(form, 0, 0), fault) for form, fault in conditions]
        reference_values = {buffer.name: self._reference_values(buffer, plain) for buffer, plain in reference_outputs}
        self.outputs: list[OutputGoal] = []
        for output in claimed:
            expected = [None] * len(output.claimed)
            if in_words[output.name]:
                read = self.lowering.wires.value
                expected = [Quantity(integers, read(self._rewritten[w.term], w.low < 0)) for w in in_words[output.name]]
            elif output.expect is not None:
                expected = specification.expected(output, reference_values)
            for index, value in zip(output.claimed.tolist(), expected, strict=True):
                if index in results[output.name]:
                    self.outputs.append(self._goal(output, index, results[output.name][index], value))

        ranges = (
            *(hazard.goal for hazard in self.hazards),
            *(condition.goal for condition in self.lowering.floats.conditions),
            *(goal for element in self.outputs for goal in element.ranges),
        )
        equations = tuple(element.equation for element in self.outputs if element.output.expect is not None)
        integers.announce(ranges, {element.equation: element.value for element in self.outputs})
        self.certificate = replace(theory.certificate(ranges, equations), rules=tuple(rewriting.rules))

    def _stored_terms(self, output: OutputClaim, outcome: Outcome) -> dict[int, tuple[Term, ...]]:
        """The claimed elements that have a value, by flat index. Each is one word, or its limbs."""
        indices, rows = output.claimed, (-1, output.limbs.count if output.limbs else 1)
        is_written = outcome.written[output.name].reshape(rows)[indices].all(axis=1)
        if self.stored:
            indices = indices[is_written]
        elif self._buffers[output.name].start is Start.BLANK:
            self.never_stored += [element_name(output.name, output.shape, index) for index in indices[~is_written][:1]]
            indices = indices[is_written]
        terms = self.runs.words.lift(outcome.outputs[output.name]).reshape(rows)[indices]
        return dict(zip(indices.tolist(), map(tuple, terms.tolist())))

    def _value(self, output: PlannedBuffer, index: int, term: Term, whose: str = "") -> LinearForm:
        term = self._rewritten[term]
        try:
            if format_ := format_of(output.dtype):
                return self.lowering.floats.number(term, format_)
            return self.lowering.wires.value(term, signed=output.dtype.kind == "i")
        except NoIntegerError as error:
            name = element_name(output.name, output.shape, index)
            raise Untranslatable(f"{name}{whose} is not known to be an integer", cause=error.operand) from None

    def _reference_values(self, output: PlannedBuffer, outcome: Outcome) -> Exact:
        """An element that has no value stops the proof only if the claim uses it."""
        values = np.empty(output.size, object)
        for index, term in enumerate(self.runs.words.lift(outcome.outputs[output.name]).flat):
            if output.start is Start.BLANK and not outcome.written[output.name].flat[index]:
                name = element_name(output.name, output.shape, index)
                values[index] = Unknown(GaveUp(f"the reference never stores {name}"))
                continue
            try:
                values[index] = Quantity(self.lowering.integers, self._value(output, index, term, " of the reference"))
            except GaveUp as reason:
                values[index] = Unknown(reason)
        return values.reshape(output.shape)

    def _goal(self, output: OutputClaim, index: int, terms: tuple[Term, ...], expected: Quantity | None) -> OutputGoal:
        words, modulus = [self._value(self._buffers[output.name], index, term) for term in terms], output.modulus
        value = words[0]
        if output.limbs:
            value = LinearForm.combine([(1 << (output.limbs.bits * i), word) for i, word in enumerate(words)])
        ranges = (Range(value, *output.range),) if output.range else ()
        if expected is None:
            difference = LinearForm()
        elif expected.modulus and modulus is None:
            # To equal a remainder is to be congruent and canonical.
            difference, modulus = value - expected.unreduced, expected.modulus
            ranges = (*ranges, Range(value, 0, modulus - 1))
        elif expected.modulus and modulus and expected.modulus % modulus == 0:
            difference = value - expected.unreduced
        else:
            difference = value - expected.form
        return OutputGoal(
            output, index, tuple(map(self._rewritten.__getitem__, terms)), value, difference, modulus, ranges
        )
