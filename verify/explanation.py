"""Says why an output is wrong, in terms of the user's source."""

from __future__ import annotations

from itertools import islice

from ..backends.files import Arrays
from .analysis import Analysis, Target
from .checker.polynomials import Monomial, Polynomial
from .evaluation import Evaluator
from .mismatch import Mismatch, element_name
from .terms import Term
from .theory import Element, Opaque
from .wires import Narrowing


class Explainer:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.theory = analysis.theory
        self.shapes = {argument.name: argument.shape for argument in analysis.case.inputs}

    def why(self, mismatch: Mismatch, witness: Arrays) -> str:
        target = next(t for t in self.analysis.targets if (t.output, t.index) == (mismatch.output, mismatch.index))
        residual = self.analysis.residual(target)
        of_inputs = [m for m in residual if all(isinstance(self.theory.definitions[s], Element) for s in m)]
        suspects = {symbol for monomial in residual for symbol in monomial}
        for narrowing in self._narrowings(suspects if mismatch.expected is not None else set(target.value.terms)):
            if lost := self._loss(narrowing, witness):
                return lost
        if of_inputs and mismatch.expected is not None:
            return self._wrong_coefficient(target, residual, max(of_inputs, key=lambda m: (len(m), [-s for s in m])))
        return f"It is computed at {place}." if (place := self.place(target.term)) else ""

    def obstacle(self, target: Target, residual: Polynomial) -> str:
        """What stands between a target and its proof."""
        suspects = {symbol for monomial in residual for symbol in monomial} or set(target.value.terms)
        for symbol in self.theory.cone(suspects):
            if isinstance(opaque := self.theory.definitions[symbol], Opaque):
                return f"it depends on {opaque.description}, which proofs do not model"
        for narrowing in islice(self._narrowings(suspects), 1):
            return f"the value made at {self.place(narrowing.source)} may not fit {self._container(narrowing)}"
        return f"its arithmetic, which ends at {self.place(target.term) or 'an input'}, did not simplify"

    def place(self, term: Term) -> str:
        while term.origin is None and term.args:
            term = term.args[0]
        if term.origin is None:
            return ""
        return f"{term.origin.instruction.location}, {self.analysis.describe_thread(term.origin.thread)}"

    def _narrowings(self, suspects: set[int]) -> list[Narrowing]:
        lowering = self.analysis.lowering.wires
        return [
            narrowing
            for narrowing in lowering.narrowings
            if narrowing.excess not in lowering.kept_quotients and max(narrowing.excess.terms) in suspects
        ]

    def _loss(self, narrowing: Narrowing, witness: Arrays) -> str:
        source = self.analysis.lowering.wires.forms[narrowing.source]
        evaluator = Evaluator(self.theory, [source, narrowing.excess])
        values = evaluator.at(witness)
        if not evaluator.is_exact or not evaluator.of(narrowing.excess, values)[0]:
            return ""
        name = origin.register.name if (origin := narrowing.source.origin) else "the value"
        value = evaluator.of(source, values)[0]
        return f"{self.place(narrowing.source)}: {name} = {value} does not fit {self._container(narrowing)}."

    def _container(self, narrowing: Narrowing) -> str:
        size = "byte" if narrowing.bits == 8 else f"{narrowing.bits} bits"
        container = f"the {'signed' if narrowing.signed else 'unsigned'} {size}"
        if narrowing.reader is None:
            return f"{container} of the output"
        if not narrowing.operand:
            return f"{container} that the next operation reads"
        return f"{container} that the next product reads as {narrowing.operand}"

    def _wrong_coefficient(self, target: Target, residual: Polynomial, monomial: Monomial) -> str:
        expander = self.analysis.expanders[target.modulus]
        claimed = expander.expand(target.value - target.difference).get(monomial, 0)
        computed = claimed + residual[monomial]
        modulo = f" modulo {target.modulus}" if target.modulus else ""
        return (
            f"The kernel computes another polynomial: {self._product(monomial)} enters {target} with coefficient "
            f"{computed % target.modulus if target.modulus else computed}{modulo}, where the claim has {claimed}."
        )

    def _product(self, monomial: Monomial) -> str:
        elements = (self.theory.definitions[symbol] for symbol in monomial)
        names = [element_name(e.buffer, self.shapes[e.buffer], e.index) for e in elements if isinstance(e, Element)]
        return " * ".join(names) or "the constant term"
