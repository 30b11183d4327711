"""Finds the definitions that a goal needs, by refinement from counterexamples.

Z3 is told only the bounds of a symbol whose definition is no premise. If it then finds a model, the definitions that
this model seems to break are added, and it is asked again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ....deadline import Deadline
from ...trusted.certificate.claims import Certificate, InputRange
from ...trusted.certificate.definitions import Element, Floor, NonNegative, Opaque, Premises, Products, Sum, mentioned
from ...trusted.certificate.forms import LinearForm
from ...trusted.checker.obligations import Obligation, Problem
from .. import queries
from ..symbols import SymbolTable
from .samples import Samples

_ROUNDS = 12
_MOST_PREMISES = 120
_WORK = 400_000
"""For one question, in Z3's own units."""

Build = Callable[[Problem, Premises], Obligation]
Model = dict[int, int]


class PremiseSearch:
    """It follows a table that may still be growing."""

    def __init__(self, table: SymbolTable, deadline: Deadline) -> None:
        self.table = table
        self.deadline = deadline
        self.samples = Samples(table)
        self._answers: dict[Obligation, tuple[str, dict[str, int]]] = {}

    def _problem(self, premises: Premises) -> Problem:
        table, inputs = self.table, defaultdict(lambda: InputRange(0, 0))
        for symbol in premises:
            if isinstance(element := table.definitions[symbol], Element):
                inputs[element.buffer] = InputRange(table.low[symbol], table.high[symbol], table.sets.get(symbol, ()))
        # The lists stand in for a certificate's tuples, which would have to be copied for each question.
        return Problem(Certificate(inputs, table.definitions, table.bounds, (), (), (), (), ()))  # pyright: ignore

    def sufficient(self, build: Build, premises: Premises) -> Premises | None:
        """These and more, with which Z3 proves the obligation. None if it is false, or too hard."""
        for _ in range(_ROUNDS):
            self.deadline.check()
            obligation = build(problem := self._problem(premises), premises)
            if obligation not in self._answers:
                self._answers[obligation] = queries.attempt(obligation, self.deadline, _WORK)
            answer, values = self._answers[obligation]
            if answer != "sat":
                return premises if answer == "unsat" else None
            model = {symbol: values[name] for symbol, name in problem.names.items() if name in values}
            if not (more := self._suspects(model, premises)) or len(premises) + len(more) > _MOST_PREMISES:
                return None
            premises = premises.union(more)
        return None

    def _suspects(self, model: Model, premises: Premises) -> list[int]:
        """Those whose definitions the model breaks; else those with a value that no sample comes near; else all."""
        table = self.table
        unexplained = [
            symbol
            for symbol in model.keys() - premises
            if symbol in table.sets or not isinstance(table.definitions[symbol], Element | Opaque)
        ]
        verdicts = {symbol: self._agrees(symbol, model) for symbol in unexplained}
        unknown = [symbol for symbol, agrees in verdicts.items() if agrees is None]
        broken = [symbol for symbol, agrees in verdicts.items() if agrees is False]
        return broken or [symbol for symbol in unknown if self._is_unusual(symbol, model[symbol])] or unknown

    def _is_unusual(self, symbol: int, value: int) -> bool:
        values = self.samples.of(LinearForm.of(symbol))
        return not min(values) <= value <= max(values)

    def _agrees(self, symbol: int, model: Model) -> bool | None:
        """Whether the symbol's value is that of its definition. None if the model does not have all that takes."""
        definition = self.table.definitions[symbol]
        if not all(parent in model for parent in mentioned(definition)):
            return None

        def value(form: LinearForm) -> int:
            return form.constant + sum(c * model[parent] for parent, c in form.terms.items())

        match definition:
            case Sum(form):
                return model[symbol] == value(form)
            case Floor(form, divisor):
                return model[symbol] == value(form) // divisor
            case NonNegative(form):
                return model[symbol] == (value(form) >= 0)
            case Products(terms):
                return model[symbol] == sum(c * model[x] * model[y] for c, x, y in terms)
        return model[symbol] in self.table.sets[symbol]
