"""Finds the hints with which the checker can prove each goal, or else an input that breaks one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from ..trusted.certificate.claims import Equation, Hints, Range
from ..trusted.certificate.definitions import Element, Floor, NonNegative, Premises, Sum
from ..trusted.certificate.forms import LinearForm
from ..trusted.checker.obligations import Obligation, Problem
from ..trusted.checker.polynomials import Polynomial
from ..trusted.translation.floats import Condition
from ..trusted.translation.goals import Hazard, OutputGoal
from . import queries
from .analysis import Analysis
from .refinement import PremiseSearch
from .search import Assignment
from .search.rare import CounterexampleSearch

_CLIMBS = 4
_CONE_SIZES = (8, 24, 80, 400)
"""Z3 first gets only the nearest definitions, which is quick and often enough."""
_FRUITLESS_QUERIES = 3
_STEERED_SYMBOLS = 3
_SAMPLED_HITS = 4

Goal = OutputGoal | Condition | Hazard


class HintSearch:
    """`replay` gets each input that might break the claim, and raises if it does."""

    def __init__(
        self, analysis: Analysis, generator: np.random.Generator, replay: Callable[[Assignment], None]
    ) -> None:
        self.analysis = analysis
        self.table = analysis.table
        self.search = CounterexampleSearch(analysis.table, generator, analysis.deadline)
        self.replay = replay
        self.premises: dict[Range | Equation, Premises] = {}
        self._answers: dict[Obligation, tuple[str, dict[str, int]]] = {}
        self._refinement = PremiseSearch(analysis.table, analysis.deadline)
        self._patience = 0

    @property
    def hints(self) -> Hints:
        """Complete once nothing is open."""
        return Hints(self.premises, self.analysis.congruences, self.analysis.constants)

    def first_open(self) -> tuple[Goal, Polynomial] | None:
        """Something that is neither shown nor broken, with its residual."""
        analysis, definitions = self.analysis, self.table.definitions
        conditions = (*analysis.translation.hazards, *analysis.lowering.floats.conditions)
        ranges: list[tuple[Goal, Range]] = [(condition, condition.goal) for condition in conditions]
        ranges += [(target, limits) for target in analysis.targets for limits in target.ranges]
        ranges = [(subject, limits) for subject, limits in ranges if not self._is_within_bounds(limits)]
        residuals = self._residuals(analysis.targets)
        symbols = {symbol for _, residual in residuals for monomial in residual for symbol in monomial}
        steady = self.search.steady(sorted(s for s in symbols if isinstance(definitions[s], Floor | NonNegative)))
        self._climb([self._escapes(symbol, value) for symbol, value in steady.items()])
        self._climb([[(form, high), (-form, -low)] for _, (form, low, high) in ranges])
        self._patience = _FRUITLESS_QUERIES
        if fixed := {s: value for s, value in steady.items() if self._holds(Range(LinearForm.of(s), value, value))}:
            analysis.fix(fixed)
            residuals = self._residuals(target for target, _ in residuals)
        self._patience = _FRUITLESS_QUERIES
        residuals = [(t, residual) for t, residual in residuals if not self._vanishes(t.equation, residual)]
        self._patience = _FRUITLESS_QUERIES
        ranges = [(subject, limits) for subject, limits in ranges if not self._holds(limits)]
        if not (residuals or ranges):
            return None
        goals = [(t.difference, 0, 0, t.modulus) for t, _ in residuals] + [
            (form, low, high, None) for _, (form, low, high) in ranges
        ]
        self._replay_all(islice(self.search.sample(goals), _SAMPLED_HITS))
        return residuals[0] if residuals else (ranges[0][0], {})

    def _replay_all(self, assignments: Iterable[Assignment]) -> None:
        for assignment in assignments:
            self.replay(assignment)

    def _residuals(self, targets: Iterable[OutputGoal]) -> list[tuple[OutputGoal, Polynomial]]:
        return [(target, residual) for target in targets if (residual := self.analysis.residual(target))]

    def _is_within_bounds(self, goal: Range) -> bool:
        found = self.analysis.normaliser.bound(goal.form)
        if is_within := goal.low <= found.low and found.high <= goal.high:
            self.premises[goal] = found.premises
        return is_within

    def _escapes(self, symbol: int, value: int) -> list[tuple[LinearForm, int]]:
        """Each (form, limit) such that form > limit gives the symbol another value."""
        definition = self.table.definitions[symbol]
        if isinstance(definition, NonNegative):
            return [(-definition.form, 0) if value else (definition.form, -1)]
        assert isinstance(definition, Floor)
        return [
            (definition.form, (value + 1) * definition.divisor - 1),
            (-definition.form, -value * definition.divisor),
        ]

    def _climb(self, goals: list[list[tuple[LinearForm, int]]]) -> None:
        """Lanes are much alike, so a few goals spread over the list stand for all, with the one of most overshoot."""
        bound = self.analysis.normaliser.bound

        def overshoot(escapes: list[tuple[LinearForm, int]]) -> float:
            return max((bound(form).high - limit) / (1 + bound(form).high - bound(form).low) for form, limit in escapes)

        for escapes in [max(goals, key=overshoot), *goals[:: 1 + len(goals) // _CLIMBS]] if goals else []:
            for form, limit in escapes:
                if bound(form).high > limit:
                    self._replay_all(self.search.climb(form, limit))

    def _holds(self, goal: Range) -> bool:
        return self._ask(goal, goal.form.terms, lambda problem, premises: problem.of_range(goal, premises))

    def _vanishes(self, goal: Equation, residual: Polynomial) -> bool:
        symbols = {symbol for monomial in residual for symbol in monomial}
        return self._ask(
            goal, symbols, lambda problem, premises: problem.of_vanishing(residual, goal.modulus, premises)
        )

    def _ask(
        self, goal: Range | Equation, symbols: Iterable[int], build: Callable[[Problem, Premises], Obligation]
    ) -> bool:
        if self._patience <= 0:
            return False
        deadline, tried, unreached, patience = self.analysis.deadline, None, {}, self._patience
        for size in _CONE_SIZES:
            deadline.check()
            if (premises := frozenset(self.table.cone(symbols, size))) == tried:
                continue
            problem, tried = Problem(self.analysis.translation.certificate), premises
            obligation = build(problem, premises)
            if is_new := obligation not in self._answers:
                self._answers[obligation] = queries.attempt(obligation, deadline)
            answer, model = self._answers[obligation]
            if answer == "unsat":
                self.premises[goal] = premises
                return True
            if answer != "sat":
                self._patience = 0
                break
            if is_new:
                unreached = {symbol: model[name] for symbol, name in problem.names.items() if name in model}
                named = ((self.table.definitions[symbol], value) for symbol, value in unreached.items())
                if found := {d: value for d, value in named if isinstance(d, Element)}:
                    self.replay(found)
        # A cone has every definition up to some distance. The models may lead further, along the few that matter.
        if (premises := self._refinement.sufficient(build, frozenset(symbols))) is not None:
            self.premises[goal], self._patience = premises, patience
            return True
        self._steer_to(unreached)
        self._patience -= 1
        return False

    def _steer_to(self, model: dict[int, int]) -> None:
        """Z3 saw only the last steps. Looks for inputs that give the latest of its values their residues."""
        sums = sorted((symbol for symbol in model if isinstance(self.table.definitions[symbol], Sum)), reverse=True)
        for modulus in {target.modulus for target in self.analysis.targets if target.modulus}:
            for symbol in sums[:_STEERED_SYMBOLS]:
                polynomial = self.analysis.expander(modulus).expand(LinearForm.of(symbol))
                self._replay_all(self.search.steer(polynomial, model[symbol], modulus))
