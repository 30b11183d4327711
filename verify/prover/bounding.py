"""Proves that floating-point results stay within their tolerances, or finds an input on which one does not.

Like `proof.py`, it only passes things between the heuristics and the trusted part.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from ...backends.cases.case import Case
from ...backends.cases.parts.claim import CaseClaim
from ...backends.files import Arrays
from ...model.errors import DataDependenceError, Fault
from ..deadline import Deadline, GaveUp
from ..verdict import ErrorBound, Result, StageProgress
from .explain.error_sources import ErrorSources
from .explain.trail import Trail
from .heuristics.bounds import ErrorSearch, advise
from .heuristics.bounds.search import Run
from .trusted.bounds.checking.check import BoundChecker, NoBoundError
from .trusted.bounds.checking.intervals import float_above
from .trusted.bounds.goals import BoundGoals, Finding, examine
from .trusted.theorem import certify_bounds
from .trusted.translation.goals import Subject

_RUNS_IF_PROVED, _RUNS_IF_NOT = 48, 400
_FEWEST_RUNS = 16
_TERMS_OF_A_SMALL_RUN = 40_000
"""A larger case gets fewer runs in proportion."""


def needs_bounds(claim: CaseClaim) -> bool:
    claimed = [output for output in claim.outputs if not output.is_empty]
    if not claimed or any(output.is_over_reals for output in claimed):
        return False
    has_reals = any(assumption.is_real for assumption in claim.assumptions)
    return has_reals or any(output.tolerance and output.expect is not None for output in claimed)


class Bounding:
    def __init__(self, case: Case, subject: Subject, deadline: Deadline, progress: StageProgress) -> None:
        self.case = case
        self.subject = subject
        self.deadline = deadline
        self.progress = progress
        self.obstacle = ""
        """What kept a value from being bounded, if anything did."""
        self._goals: BoundGoals | None = None
        self._bounds: list[ErrorBound] = []
        self._seen: dict[str, float] = {}

    @property
    def bounds(self) -> list[ErrorBound]:
        """What is known so far, for any verdict."""
        return [replace(bound, worst_seen=self._seen.get(bound.output)) for bound in self._bounds]

    def prove(self, run: Run, attempt: Callable[[Iterable[Arrays]], None]) -> Result:
        """`proved`, or raises `GaveUp`, or what `attempt` raises for an input that breaks the claim."""
        result, reason = None, GaveUp()
        try:
            result = self._proof()
        except (GaveUp, DataDependenceError, Fault) as obstacle:
            reason = obstacle
        self.progress("looking for the worst error", 0, 0)
        search, goals = ErrorSearch(self.case, run, attempt), self._goals
        self._seen, terms = search.worst, goals.runs.words.terms if goals else ()
        runs = _RUNS_IF_NOT if result is None and self.has_tolerances else _RUNS_IF_PROVED
        size = len(terms) or 4 * sum(buffer.size for buffer in self.subject.plan.buffers)
        runs = max(_FEWEST_RUNS, min(runs, runs * _TERMS_OF_A_SMALL_RUN // size))
        search.explore(goals.goals if goals else (), terms, runs, result is not None, self.deadline)
        if any(bound.worst_seen and bound.worst_seen > bound.absolute for bound in self.bounds):
            self._bounds = []
            raise GaveUp("the emulator gave an error beyond the bound, which is a bug in warpproof")
        attempt(search.inputs.values())
        if result is None:
            raise reason
        return replace(result, bounds=self.bounds, seconds=self.deadline.elapsed)

    @property
    def has_tolerances(self) -> bool:
        return all(output.tolerance for output in self.subject.claim.outputs if output.expect is not None)

    def _proof(self) -> Result:
        self.progress("running on symbols", 0, 0)
        trail = Trail()
        goals = self._goals = BoundGoals(self.subject, trail, self.deadline.check)
        checker = BoundChecker(goals.graph, advise(goals.goals), self.deadline.check)
        sources, findings = ErrorSources(goals.numbers.origins, trail), []
        for done, goal in enumerate(goals.goals):
            if not done % 256:
                self.progress("bounding errors", done, len(goals.goals))
            try:
                findings.append(examine(goal, checker))
            except NoBoundError as error:
                self.obstacle = sources.obstacle(goal, error)
                raise GaveUp(f"no bound was found for {goal}: {self.obstacle}") from None
        for name in dict.fromkeys(finding.goal.output.name for finding in findings if finding.distance):
            own = {finding.distance: finding for finding in reversed(findings) if finding.goal.output.name == name}
            self._bounds.append(_summary(list(own.values()), sources, checker))
        return certify_bounds(self.subject, goals, findings, self.deadline)


def _summary(findings: list[Finding], sources: ErrorSources, checker: BoundChecker) -> ErrorBound:
    distances = [finding.distance for finding in findings if finding.distance]
    absolute, offset, relative = map(max, zip(*((d.absolute, d.offset, d.relative) for d in distances)))
    worst = findings[[distance.absolute for distance in distances].index(absolute)]
    lines = []
    with suppress(OverflowError):
        lines = sources.contributions(worst, checker.bounds)
    return ErrorBound(worst.goal.output.name, float_above(absolute), float_above(offset), float_above(relative), lines)
