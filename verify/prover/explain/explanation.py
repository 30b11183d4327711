"""Says where an output first went wrong, or what kept it from being proved, in terms of the user's source."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ....backends.cases.parts.claim import CaseClaim
from ....backends.cases.parts.plan import LaunchPlan
from ....backends.files import Arrays
from ....model.errors import FaultKind
from ...elements import element_name
from ...mismatch import Mismatch
from ..heuristics.analysis import Analysis
from ..heuristics.evaluation import Point, UnknownValueError
from ..trusted.certificate.claims import Equation, Range
from ..trusted.certificate.definitions import Element, Opaque
from ..trusted.certificate.forms import LinearForm
from ..trusted.checker.polynomials import Monomial, Polynomial
from ..trusted.translation.floats import Condition
from ..trusted.translation.goals import Hazard, OutputGoal
from ..trusted.words.terms import Term
from .term_graph import TermGraph
from .trail import Narrowing, Trail


class Explainer:
    def __init__(self, analysis: Analysis, trail: Trail, plan: LaunchPlan, claim: CaseClaim) -> None:
        self.trail = trail
        self.claim = claim
        self.analysis = analysis
        self.table = analysis.table
        self.flow = TermGraph(analysis, trail)
        self.shapes = {buffer.name: buffer.shape for buffer in plan.inputs}

    def why(self, mismatch: Mismatch, witness: Arrays, broadest: Mismatch) -> tuple[str, Term | None]:
        """With the value that it blames. `broadest` is from the input as it was found, before it was simplified."""
        targets = (
            t for t in self.analysis.targets if t.output.name == mismatch.output.name and t.index == mismatch.index
        )
        if (target := next(targets, None)) is None:
            return "No thread stores it.", None
        point, upstream = Point(self.table, self.claim.joined(witness)), self.flow.upstream(target.term)
        for condition in self.analysis.lowering.floats.conditions:
            with suppress(UnknownValueError):
                form, low, high = condition.goal
                if condition.term in upstream and not low <= (value := point.of(form)) <= high:
                    name = self.flow.name(condition.term)
                    place = self.flow.place(condition.term)
                    return f"{place}: {name} = {value} is beyond {_capacity(condition)}.", condition.term
        residual = self.analysis.residual(target) if mismatch.expected is not None else {}
        for narrowing in self._narrowings(target, residual):
            with suppress(UnknownValueError):
                if point.of(narrowing.excess):
                    name, value = self.flow.name(narrowing.source), point.of(self.flow.form(narrowing.source))
                    culprit = self.flow.culprit(narrowing)
                    if culprit is not narrowing.source:
                        buffer, index = narrowing.source.detail
                        name = element_name(buffer, self.shapes[buffer], index)
                    # AMX reads an input with no register between that could remember a line.
                    place = self.flow.place(culprit) or "In an input"
                    return f"{place}: {name} = {value} does not fit {_container(narrowing)}.", culprit
        if of_inputs := [m for m in residual if all(isinstance(self.table.definitions[s], Element) for s in m)]:
            misplaced = self._misplaced(target)
            return (misplaced, target.term) if misplaced else self._wrong_term(target, residual, of_inputs, broadest)
        return f"It is computed at {place}." if (place := self.flow.place(target.term)) else "", target.term

    def subject_of(self, goal: Range | Equation) -> tuple[OutputGoal | Condition | Hazard, Polynomial]:
        """As `obstacle` takes it."""
        analysis = self.analysis
        for condition in (*analysis.translation.hazards, *analysis.lowering.floats.conditions):
            if condition.goal == goal:
                return condition, {}
        target = next(each for each in analysis.targets if goal in (each.equation, *each.ranges))
        return target, analysis.residual(target) if isinstance(goal, Equation) else {}

    def obstacle(self, subject: OutputGoal | Condition | Hazard, residual: Polynomial) -> str:
        """What stands between it and its proof."""
        if isinstance(subject, Hazard):
            fault = subject.fault()
            cause = ", as after a division by zero" if fault.kind is FaultKind.UNWRITTEN else ""
            return f"{fault.place}, {fault.thread}: it was not ruled out that {fault.detail}{cause}"
        if isinstance(subject, Condition):
            name, place = self.flow.name(subject.term), self.flow.place(subject.term)
            return f"{place}: {name} was not shown to stay within {_capacity(subject)}"
        start = f"{subject} was not shown {'equal to its claim' if residual else 'within its range'}"
        for symbol in self.table.cone(_suspects(subject, residual)):
            if isinstance(self.table.definitions[symbol], Opaque) and (word := self.flow.describe_opaque(symbol)):
                return f"{start}: it depends on {word}"
        for narrowing in islice(self._narrowings(subject, residual), 1):
            place = self.flow.place(self.flow.culprit(narrowing))
            value = f"the value made at {place}" if place else "an input"
            return f"{start}: {value} may not fit {_container(narrowing)}"
        return f"{start}: its arithmetic, which ends at {self.flow.place(subject.term) or 'an input'}, did not simplify"

    def _narrowings(self, target: OutputGoal, residual: Polynomial) -> Iterator[Narrowing]:
        trail, suspects = self.trail, _suspects(target, residual)
        # The form of a bit operation has quotients too, but nothing overflows there.
        sums = (n for n in trail.narrowings if n.source.op not in ("and", "or", "xor"))
        return (n for n in sums if n.excess not in trail.kept_quotients and max(n.excess.terms) in suspects)

    def _misplaced(self, target: OutputGoal) -> str:
        expand = self.analysis.expander(target.modulus).expand
        computed = expand(target.value)
        for other in self.analysis.targets if any(computed) else []:
            if other.output is target.output and expand(other.value - other.difference) == computed:
                return (
                    f"It holds what the claim has for {other}, computed at {self.flow.place(target.term) or 'no line'}."
                )
        return ""

    def _wrong_term(
        self, target: OutputGoal, residual: Polynomial, monomials: list[Monomial], broadest: Mismatch
    ) -> tuple[str, Term]:
        expand = self.analysis.expander(target.modulus).expand
        claim = expand(target.value - target.difference)
        monomial = max(monomials, key=lambda m: (m not in claim, len(m), [-s for s in m]))
        if monomial not in claim and len(monomial) > 1:
            term, factors = self.flow.birth(target.term, monomial, expand)
            what = " by ".join(name + self._held(form, expand(form)) for name, form in factors)
            if what:
                return (
                    f"{self.flow.place(term)}: {self.flow.name(term)} multiplies {what}. That brings in "
                    f"{self._product(monomial)}, and the claim has no such term."
                ), term
        claimed = claim.get(monomial, 0)
        coefficient = claimed + residual[monomial]
        computed = f"{coefficient % target.modulus} modulo {target.modulus}" if target.modulus else str(coefficient)
        return (
            f"The kernel computes another polynomial: {self._product(monomial)} enters {target} with coefficient "
            f"{computed}, where the claim has {claimed}. " + self._common_source(target, broadest)
        ), target.term

    def _held(self, form: LinearForm, polynomial: Polynomial) -> str:
        is_input = len(form.terms) == 1 and isinstance(self.table.definitions[max(form.terms)], Element)
        return f" (which holds {self._product(max(polynomial))})" if is_input and polynomial else ""

    def _common_source(self, target: OutputGoal, broadest: Mismatch) -> str:
        wrong = set(broadest.wrong.tolist())
        targets = [t for t in self.analysis.targets if t.output.name == broadest.output.name]
        marked = [t.index in wrong for t in targets]
        if 1 < sum(marked) < len(marked) and (terms := self.flow.feeding_exactly([t.term for t in targets], marked)):
            first, last = (f"{self.flow.name(term)} at {self.flow.place(term)}" for term in (terms[0], terms[-1]))
            path = first if first == last else f"the steps from {first} to {last}"
            return f"The {sum(marked)} wrong elements, and no others, depend on {path}."
        return f"It is computed at {place}." if (place := self.flow.place(target.term)) else ""

    def _product(self, monomial: Monomial) -> str:
        elements = (self.table.definitions[symbol] for symbol in monomial)
        names = [element_name(e.buffer, self.shapes[e.buffer], e.index) for e in elements if isinstance(e, Element)]
        return " * ".join(names) or "the constant term"


def _suspects(target: OutputGoal, residual: Polynomial) -> set[int]:
    return {symbol for monomial in residual for symbol in monomial} or set(target.value.terms)


def _capacity(condition: Condition) -> str:
    return f"[{condition.goal.low}, {condition.goal.high}], where {condition.container} holds every integer"


def _container(narrowing: Narrowing) -> str:
    size = "byte" if narrowing.bits == 8 else f"{narrowing.bits} bits"
    container = f"the {'signed' if narrowing.signed else 'unsigned'} {size}"
    if narrowing.reader is None:
        return f"{container} of the output"
    if not narrowing.operand:
        return f"{container} that the next operation reads"
    return f"{container} that the next product reads as {narrowing.operand}"
