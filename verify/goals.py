"""What the normaliser leaves open, settled by search or by asking Z3 directly."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from . import search
from .analysis import Analysis, Target
from .checker import solver
from .checker.obligations import Obligation, Problem
from .checker.polynomials import Polynomial
from .evaluation import Evaluator
from .floats import Condition
from .forms import Form
from .theory import Bound, Element, Floor, Premises, RangeClaim, Test

_CLIMBS = 4
_CONE_SIZES = (12, 60, 400)
"""Z3 first gets only the nearest definitions, which is quick and often enough."""
_QUERY_SECONDS = 4.0
_FRUITLESS_QUERIES = 3


class Goals:
    """`replay` gets each input that might break the claim, and raises if it does."""

    def __init__(
        self, analysis: Analysis, generator: np.random.Generator, replay: Callable[[search.Assignment], None]
    ) -> None:
        self.analysis = analysis
        self.theory = analysis.theory
        self.generator = generator
        self.replay = replay
        self.discharged: dict[Obligation, None] = {}
        self.polynomials_cancel = True
        self._answers: dict[Obligation, tuple[str, dict[str, int]]] = {}
        self._patience = 0

    def first_open(self) -> tuple[Target | Condition, Polynomial] | None:
        """A target that is neither shown nor broken, with its residual."""
        analysis = self.analysis
        ranges = [(c, c.form, c.low, c.high) for c in analysis.lowering.floats.conditions]
        ranges = [*ranges, *((target, *limits) for target in analysis.targets for limits in target.ranges)]
        ranges = [goal for goal in ranges if not self._claim_range(*goal[1:])]
        residuals = self._residuals(analysis.targets)
        steady = self._steady_symbols({s for _, residual in residuals for monomial in residual for s in monomial})
        self._climb(self._escapes(symbol, value) for symbol, value in steady.items())
        self._climb([(form, high), (-form, -low)] for _, form, low, high in ranges)
        self._patience = _FRUITLESS_QUERIES
        if fixed := {s: value for s, value in steady.items() if self._holds_within(Form.of(s), value, value)}:
            analysis.fix(fixed)
            residuals = self._residuals(target for target, _ in residuals)
        self.polynomials_cancel = not residuals
        self._patience = _FRUITLESS_QUERIES
        unequal = [(t, residual) for t, residual in residuals if not self._vanishes(residual, t.modulus)]
        self._patience = _FRUITLESS_QUERIES
        outside = [(subject, {}) for subject, *goal in ranges if not self._holds_within(*goal)]
        return next(iter([*unequal, *outside]), None)

    def _residuals(self, targets: Iterable[Target]) -> list[tuple[Target, Polynomial]]:
        return [(target, residual) for target in targets if (residual := self.analysis.residual(target))]

    def _claim_range(self, form: Form, low: int, high: int) -> bool:
        found = self.analysis.normaliser.bound(form)
        if within := low <= found.low and found.high <= high:
            self.theory.claims.append(RangeClaim(form, Bound(low, high, found.premises)))
        return within

    def _steady_symbols(self, symbols: set[int]) -> dict[int, int]:
        """The quotients and tests that random inputs never change: each is constant, or hides a rare case."""
        suspects = sorted(symbol for symbol in symbols if isinstance(self.theory.definitions[symbol], Floor | Test))
        evaluator = Evaluator(self.theory, map(Form.of, suspects))
        inputs = search.population(evaluator, self.generator, corners=False)
        if not inputs:
            return {}
        values = evaluator.values(inputs, len(next(iter(inputs.values()))))
        return {symbol: int(values[symbol][0]) for symbol in suspects if (values[symbol] == values[symbol][0]).all()}

    def _escapes(self, symbol: int, value: int) -> list[tuple[Form, int]]:
        """Each (form, limit) such that form > limit gives the symbol another value."""
        definition = self.theory.definitions[symbol]
        if isinstance(definition, Test):
            return [(-definition.form, 0) if value else (definition.form, -1)]
        assert isinstance(definition, Floor)
        return [
            (definition.form, (value + 1) * definition.divisor - 1),
            (-definition.form, -value * definition.divisor),
        ]

    def _climb(self, goals: Iterable[list[tuple[Form, int]]]) -> None:
        """Lanes are much alike, so a few goals spread over the list stand for all."""
        goals = list(goals)
        for escapes in islice(goals, 0, None, 1 + len(goals) // _CLIMBS):
            for form, limit in escapes:
                if self.analysis.normaliser.bound(form).high > limit and (
                    found := search.push_beyond(self.theory, form, limit, self.generator, self.analysis.deadline)
                ):
                    self.replay(found)

    def _holds_within(self, form: Form, low: int, high: int) -> bool:
        return self._ask(form.terms, lambda problem, known: problem.of_claim(RangeClaim(form, Bound(low, high, known))))

    def _vanishes(self, residual: Polynomial, modulus: int | None) -> bool:
        symbols = {symbol for monomial in residual for symbol in monomial}
        return self._ask(symbols, lambda problem, known: problem.of_vanishing(residual, modulus, known))

    def _ask(self, symbols: Iterable[int], build: Callable[[Problem, Premises], Obligation]) -> bool:
        if self._patience <= 0:
            return False
        deadline, tried = self.analysis.deadline, None
        for size in _CONE_SIZES:
            deadline.check()
            if (premises := frozenset(self.theory.cone(symbols, size))) == tried:
                break
            problem, tried = Problem(self.theory), premises
            obligation = build(problem, premises)
            if is_new := obligation not in self._answers:
                self._answers[obligation] = solver.attempt(obligation, min(_QUERY_SECONDS, deadline.remaining))
            answer, model = self._answers[obligation]
            if answer == "unsat":
                self.discharged[obligation] = None
                return True
            if answer != "sat":
                self._patience = 0
                break
            named = ((self.theory.definitions[symbol], model.get(name)) for symbol, name in problem.names.items())
            if is_new and (found := {d: value for d, value in named if isinstance(d, Element) and value is not None}):
                self.replay(found)
        self._patience -= 1
        return False
