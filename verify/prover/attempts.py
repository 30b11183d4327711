"""The attempts at one proof, each with other heuristics.

This module only passes things between the heuristics and the trusted part. A `proved` comes from `certify` alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...backends.compilers.compiled import CompiledKernel
from ..deadline import Deadline, GaveUp
from ..verdict import Result, StageProgress
from .explain.explanation import Explainer
from .explain.headroom import headroom
from .explain.trail import Trail
from .heuristics.analysis import Analysis
from .heuristics.bits import BitRewriter, Merging, Solver
from .heuristics.carries import CarryAdviser, LooksWide, Prospect, Survey
from .heuristics.control import ControlRewriter, PathGuide, Questions
from .heuristics.hints import HintSearch
from .heuristics.reals.attempts import attempts, moderate_samples
from .heuristics.reals.constants import ideals
from .heuristics.refinement import Refiner, RestatingNormaliser
from .heuristics.search import Replay
from .trusted.certificate.claims import Hints
from .trusted.certificate.reals import RealHints
from .trusted.checker.check import UnconfirmedError
from .trusted.checker.obligations import Obligation
from .trusted.reals.goals import RealGoals
from .trusted.theorem import Conjecture, certify, translate
from .trusted.translation.goals import Subject
from .trusted.words.listener import Untranslatable


class Attempt(NamedTuple):
    stage: str
    depth: int
    """How hard the normaliser looks for tight bounds."""
    merging: Merging


ATTEMPTS = (
    Attempt("running on symbols", 0, Merging.MIXED),
    Attempt("running on symbols again, with tighter bounds", 2, Merging.NONE),
    Attempt("running on symbols again, with bit vectors", 2, Merging.ALL),
)
"""Each runs only if those before it settle nothing."""
WIDE = Attempt("following carries", 0, Merging.NONE)
"""For wide arithmetic it goes first, or second."""
_MOST_MERGED_TERMS = 20_000
"""With more, the last attempt is left out."""


Show = Callable[[Sequence[Obligation]], None]


class Attempts:
    """Those on one subject. Nothing is run here: `replay` gets each counterexample, and raises if it is one."""

    def __init__(
        self, subject: Subject, deadline: Deadline, show: Show | None, progress: StageProgress, replay: Replay
    ) -> None:
        self.replay = replay
        self.subject = subject
        self.deadline = deadline
        self.show = show
        self.progress = progress
        self.generator = np.random.default_rng(0)
        self.rule_solver = Solver(deadline)
        self.questions = Questions(subject.claim.assumptions, deadline)
        self.survey = Survey(bool(subject.claim.limbs))
        self.unconfirmed = ""
        """Why the checker first refused a certificate. Later attempts then have each step confirmed as it is made."""
        self.explainer: Explainer | None = None
        """Of the latest analysis."""

    def _try_extremes(self) -> None:
        pass

    def _compare_with_emulator(self, analysis: Analysis) -> None:
        pass

    def _real_hints(self, goals: RealGoals) -> list[RealHints]:
        samples = moderate_samples(self.subject, self.generator)
        return [] if goals.obstacle else attempts(goals, ideals(goals.certificate.nodes), samples)

    def _translated(
        self, deadline: Deadline, attempt: Attempt, replay: Replay | None = None
    ) -> tuple[Conjecture, Explainer]:
        """Without `replay` it is only for an explanation. Raises `LooksWide` once, if `WIDE` should go first."""
        if attempt is WIDE:
            adviser = CarryAdviser(deadline, replay)
        elif attempt.depth:
            adviser = Refiner(attempt.depth, deadline, bool(self.unconfirmed))
        else:
            adviser = RestatingNormaliser(attempt.depth, deadline)
        guide, trail = PathGuide(self.questions, is_thorough=attempt.depth > 0), Trail()
        bits = None if attempt is WIDE else BitRewriter(self.rule_solver, replay or (lambda _: None), attempt.merging)
        rewriter = self.survey.before(ControlRewriter(guide, self.subject.claim, trail.rewritten, replay, bits))
        try:
            conjecture, translation = translate(self.subject, adviser, trail, deadline, rewriter, guide)
        except Untranslatable as reason:
            raise GaveUp(trail.explained(reason)) from None
        analysis = Analysis(translation, adviser, conjecture.checker.residual, deadline)
        if self.subject.reference is not None and attempt is not WIDE:
            analysis.seek_congruences()
        return conjecture, Explainer(analysis, trail, self.subject.plan, self.subject.claim)

    def by_attempts(self) -> Result:
        try:
            outcome = self._attempt(ATTEMPTS[0])
            later = [WIDE, *ATTEMPTS[1:]] if self.survey.prospect is Prospect.LAST else ATTEMPTS[1:]
        except LooksWide:
            outcome = self._attempt(WIDE)
            # With several limbs the others take minutes, and settle nothing that this one could translate.
            has_many_limbs = any(limbs.count > 2 for _, limbs in self.subject.claim.limbs)
            later = () if outcome and has_many_limbs else ATTEMPTS
        for attempt in later:
            if isinstance(outcome, Result):
                break
            if attempt.merging is Merging.ALL and self.survey.terms > _MOST_MERGED_TERMS:
                break
            try:
                reason, outcome = outcome, self._attempt(attempt)
            except GaveUp:
                # Floats that round stop all but the attempt for wide arithmetic, which has then said more.
                if outcome and self.survey.prospect is Prospect.FIRST and self.deadline.remaining:
                    break
                raise
            is_less_apt = attempt.merging is Merging.ALL or (attempt is WIDE) != (
                self.survey.prospect is Prospect.FIRST
            )
            if reason and is_less_apt and not isinstance(outcome, Result):
                outcome = reason
        if isinstance(outcome, Result):
            return outcome
        raise GaveUp(f"{self.unconfirmed or outcome}. No input was found that breaks it")

    def _attempt(self, attempt: Attempt) -> Result | str:
        """A proof, or what stands in its way. That is empty if carries were not followed to the end."""
        self.progress(attempt.stage, 0, 0)
        try:
            conjecture, explainer = self._translated(self.deadline, attempt, self.replay)
        except GaveUp:
            if attempt is not WIDE or not self.deadline.remaining:
                raise
            return ""
        self.explainer = explainer
        self.progress("comparing with the claim", 0, 0)
        if isinstance(adviser := explainer.analysis.normaliser, CarryAdviser):
            if adviser.goals.open is None:
                return self._certified(conjecture, adviser.goals.hints, explainer)
            still_open = explainer.subject_of(adviser.goals.open)
        else:
            hint_search = HintSearch(explainer.analysis, self.generator, self.replay)
            try:
                still_open = hint_search.first_open()
            except (GaveUp, RecursionError) as reason:
                # Long chains of selects cannot be multiplied out, but a later attempt gives Z3 more work for them.
                if not (explainer.analysis.translation.runs.has_control and self.deadline.remaining):
                    raise
                return str(reason) if isinstance(reason, GaveUp) else "its selects are nested too deeply to follow"
            if still_open is None:
                return self._certified(conjecture, hint_search.hints, explainer)
        self._try_extremes()
        return explainer.obstacle(*still_open)

    def _certified(self, conjecture: Conjecture, hints: Hints, explainer: Explainer) -> Result | str:
        def progress(done: int, total: int) -> None:
            self.progress("Z3 is checking each step", done, total)

        self._compare_with_emulator(explainer.analysis)
        real_hints = [] if conjecture.reals is None else self._real_hints(conjecture.reals)
        try:
            result = certify(conjecture, hints, self.deadline, progress, self.show, real_hints)
        except UnconfirmedError as reason:
            self.unconfirmed = self.unconfirmed or str(reason)
            return self.unconfirmed
        is_ptx = isinstance(self.subject.kernel, CompiledKernel)
        return replace(result, headroom=headroom(explainer.flow)) if is_ptx else result
