"""One translation of a case, with what the heuristics have learnt of its goals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from ...deadline import Deadline
from ..trusted.certificate.claims import Equation, Range
from ..trusted.checker.polynomials import Expander, Polynomial, substituted
from ..trusted.translation.goals import OutputGoal, Translation
from .carries import CarryAdviser
from .normaliser import Normaliser


class Analysis:
    def __init__(
        self,
        translation: Translation,
        normaliser: Normaliser | CarryAdviser,
        expanded: Callable[[Equation], Polynomial],
        deadline: Deadline,
    ) -> None:
        """`expanded` is the checker's own expansion, so that it is not done twice."""
        self.translation = translation
        self.lowering = translation.lowering
        self.normaliser = normaliser
        self.table = normaliser.table
        self.deadline = deadline
        self.constants: dict[int, int] = {}
        """Symbols that Z3 has shown to have one value only."""
        self.congruences: dict[Equation, int] = {}
        self._expanded = expanded
        self._expanders: dict[int | None, Expander] = {}
        self.targets = translation.outputs
        """The outputs' goals, with any congruences in place of their equations."""

    def seek_congruences(self) -> None:
        """For a kernel that is compared with a reference."""
        by_output = groupby(self.translation.outputs, lambda goal: goal.output.name)
        self.targets = [target for _, goals in by_output for target in self._as_congruences(list(goals))]

    def _as_congruences(self, goals: list[OutputGoal]) -> list[OutputGoal]:
        """Two kernels that reduce differently are equal if they are congruent, and closer than the modulus."""
        sides = [[goal.value for goal in goals], [goal.value - goal.difference for goal in goals]]
        bounds = [[self.normaliser.bound(form) for form in side] for side in sides]
        modulus = 1 + min(max(b.high for b in side) - min(b.low for b in side) for side in bounds)
        if modulus == 1 or any(goal.modulus for goal in goals):
            return goals
        congruences = [
            replace(goal, modulus=modulus, ranges=(*goal.ranges, Range(goal.difference, 1 - modulus, modulus - 1)))
            for goal in goals
        ]
        if any(map(self.residual, congruences)):
            return goals
        self.congruences |= {goal.equation: modulus for goal in goals}
        return congruences

    def residual(self, goal: OutputGoal) -> Polynomial:
        """What is left of the difference when it is multiplied out."""
        if not self.constants:
            return self._expanded(goal.equation)
        return substituted(self._expanded(goal.equation), self.constants, goal.modulus)

    def expander(self, modulus: int | None) -> Expander:
        if modulus not in self._expanders:
            self._expanders[modulus] = Expander(self.table.definitions, modulus, self.constants, self.deadline)
        return self._expanders[modulus]

    def fix(self, constants: dict[int, int]) -> None:
        self.constants = self.constants | constants
        self._expanders = {}
