"""Says where an output first went wrong, or what kept it from being proved, in terms of the user's source."""

from __future__ import annotations

from contextlib import suppress
from math import prod

from ....backends.cases.parts.claim import CaseClaim
from ....backends.cases.parts.plan import LaunchPlan
from ....backends.files import Arrays
from ....model.errors import FaultKind
from ...elements import element_name
from ...mismatch import Mismatch
from ..heuristics.analysis import Analysis
from ..heuristics.evaluation import Point, UnknownValueError
from ..trusted.certificate.claims import Equation, Range
from ..trusted.certificate.definitions import Element, Floor, Opaque
from ..trusted.certificate.forms import LinearForm
from ..trusted.checker.polynomials import Monomial, Polynomial
from ..trusted.translation.floats import Condition
from ..trusted.translation.goals import Hazard, OutputGoal
from ..trusted.words.terms import Term
from .term_graph import TermGraph
from .trail import Narrowing, Trail
from .wraps import Wraps


class Explainer:
    def __init__(self, analysis: Analysis, trail: Trail, plan: LaunchPlan, claim: CaseClaim) -> None:
        self.trail = trail
        self.claim = claim
        self.analysis = analysis
        self.table = analysis.table
        self.flow = TermGraph(analysis, trail)
        self.shapes = {buffer.name: buffer.shape for buffer in plan.inputs}
        self.value_shapes = self.shapes | {
            name: self.shapes[name][:-1] for name, _ in claim.limbs if name in self.shapes
        }

    def why(self, mismatch: Mismatch, witness: Arrays, broadest: Mismatch) -> tuple[str, Term | None]:
        """With the value that it blames. `broadest` is from the input as it was found, before it was simplified."""
        targets = (
            t for t in self.analysis.targets if t.output.name == mismatch.output.name and t.index == mismatch.index
        )
        if (target := next(targets, None)) is None:
            return "No thread stores it.", None
        point = Point(self.table, self.claim.joined(witness))
        upstream = set().union(*map(self.flow.upstream, target.terms))
        for condition in self.analysis.lowering.floats.conditions:
            with suppress(UnknownValueError):
                form, low, high = condition.goal
                if condition.term in upstream and not low <= (value := point.of(form)) <= high:
                    complaint = f"{self.flow.name(condition.term)} = {value} is beyond {_capacity(condition)}."
                    return self._placed(condition.term, complaint), condition.term
        if unreduced := self._unreduced(target, point):
            return f"{unreduced} {self._computed_at(target)}".strip(), target.term
        residual = self.analysis.residual(target) if mismatch.expected is not None else {}
        if (narrowing := self._wraps(target).cause(point, _suspects(target, residual))) is not None:
            return self._overflow(narrowing, point)
        if of_inputs := self._wrong_monomials(residual, target.modulus, point):
            misplaced = self._misplaced(target)
            return (misplaced, target.term) if misplaced else self._wrong_term(target, residual, of_inputs, broadest)
        return self._computed_at(target), target.term

    def _wraps(self, target: OutputGoal) -> Wraps:
        return Wraps(self.table, self.trail, target, self.flow.wires.wired)

    def _placed(self, term: Term, complaint: str) -> str:
        """AMX reads an input with no register between that could remember a line."""
        return f"{self.flow.place(term) or 'In an input'}: {complaint}"

    def _computed_at(self, target: OutputGoal) -> str:
        return f"It is computed at {place}." if (place := self.flow.place(target.term)) else ""

    def _overflow(self, narrowing: Narrowing, point: Point) -> tuple[str, Term]:
        name, value = self.flow.name(narrowing.source), point.of(self.flow.form(narrowing.source))
        if (culprit := self.flow.culprit(narrowing)) is not narrowing.source:
            buffer, index = narrowing.source.detail
            name = element_name(buffer, self.shapes[buffer], index)
        return self._placed(culprit, f"{name} = {value} does not fit {_container(narrowing)}."), culprit

    def _unreduced(self, target: OutputGoal, point: Point) -> str:
        """Says so if the output is only off by a multiple of what the claim reduces by, alone or as a limb."""
        with suppress(UnknownValueError):
            if target.modulus and target.modulus % 2 and point.of(target.difference) % target.modulus == 0:
                return f"It is right modulo {target.modulus}, but not reduced far enough."
            if modulus := self._modulus_of_row(target, point):
                return f"As the limbs of one number, its row is right modulo {modulus}, but not reduced far enough."
        return ""

    def _modulus_of_row(self, target: OutputGoal, point: Point) -> int | None:
        output, base = target.output, target.modulus
        if output.limbs or not output.shape or not base or base.bit_count() > 1:
            return None
        width = output.shape[-1]
        row = [t for t in self.analysis.targets if t.output is output and t.index // width == target.index // width]
        errors = (point.of(t.value) - point.of(t.value - t.difference) % base for t in row)
        excess = sum(error * base**position for position, error in enumerate(errors))
        claimed = (self.table.definitions[s] for s in self.table.cone((target.value - target.difference).terms))
        moduli = (each.divisor for each in claimed if isinstance(each, Floor) and each.divisor > base)
        return next((modulus for modulus in moduli if modulus % 2 and excess % modulus == 0), None)

    def _wrong_monomials(self, residual: Polynomial, modulus: int | None, point: Point) -> list[Monomial]:
        """Those in the inputs alone, unless they only stand beside arithmetic that did not simplify."""
        definitions = self.table.definitions
        of_inputs = [m for m in residual if all(isinstance(definitions[s], Element) for s in m)]
        if len(of_inputs) == len(residual):
            return of_inputs
        with suppress(UnknownValueError):
            others = residual.keys() - of_inputs
            rest = sum(residual[m] * prod(point.of(LinearForm.of(symbol)) for symbol in m) for m in others)
            if any(of_inputs) and not (rest % modulus if modulus else rest):
                return of_inputs
        return []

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
            name = self.flow.name(subject.term)
            return self._placed(subject.term, f"{name} was not shown to stay within {_capacity(subject)}")
        start = f"{subject} was not shown {'equal to its claim' if residual else 'within its range'}"
        for symbol in self.table.cone(_suspects(subject, residual)):
            if isinstance(self.table.definitions[symbol], Opaque) and (word := self.flow.describe_opaque(symbol)):
                return f"{start}: it depends on {word}"
        suspects = _suspects(subject, residual)
        if (mixed := self.flow.first_mixing(subject.terms)) is not None:
            place = f" at {place}" if (place := self.flow.place(mixed)) else ""
            return f"{start}: the {mixed.op.upper()} of two unknown words{place} did not simplify"
        for narrowing in self._wraps(subject).unintended:
            if max(narrowing.excess.terms) in suspects:
                place = self.flow.place(self.flow.culprit(narrowing))
                value = f"the value made at {place}" if place else "an input"
                return f"{start}: {value} may not fit {_container(narrowing)}"
        return f"{start}: its arithmetic, which ends at {self.flow.place(subject.term) or 'an input'}, did not simplify"

    def _misplaced(self, target: OutputGoal) -> str:
        expand = self.analysis.expander(target.modulus).expand
        computed = expand(target.value)
        for other in self.analysis.targets if any(computed) else []:
            if other.output is target.output and expand(other.value - other.difference) == computed:
                place = f", computed at {place}" if (place := self.flow.place(target.term)) else ""
                return f"It holds what the claim has for {other}{place}."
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
                extra = f"That brings in {self._product(monomial)}, and the claim has no such term."
                return self._placed(term, f"{self.flow.name(term)} multiplies {what}. {extra}"), term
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
        return self._computed_at(target)

    def _product(self, monomial: Monomial) -> str:
        elements = (self.table.definitions[symbol] for symbol in monomial)
        names = [
            element_name(e.buffer, self.value_shapes[e.buffer], e.index) for e in elements if isinstance(e, Element)
        ]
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
