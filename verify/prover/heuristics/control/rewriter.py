"""Settles, as rules on words, the goals that branches and addresses on data leave."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...trusted.translation.rewriting import InputLimits, Instance, Pass, Rewriter
from ...trusted.words.terms import Term
from ..search import Assignment
from .examples import assignment
from .guide import PathGuide


class ControlRewriter:
    """The translation's `Rewriter`. It takes its own passes, and then those of another."""

    def __init__(self, guide: PathGuide, replay: Callable[[Assignment], None], then: Rewriter | None) -> None:
        self.guide = guide
        self.replay = replay
        self.then = then
        self._stages = [self._clear_faults]

    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        if self._stages and self.guide.was_asked:
            return self._stages.pop(0)(roots)
        return None if self.then is None else self.then.next_pass(terms, roots, limits)

    def _clear_faults(self, roots: Sequence[Term]) -> Pass:
        guide, faults = self.guide, {root for root in roots if root.bits == 1 and root.args}

        def advise(original: Term, term: Term) -> Instance | None:
            if original not in faults:
                return None
            if isinstance(answer := guide.questions.settle(term), dict):
                self.replay(assignment(answer, guide.questions.limits))
                return None
            return answer

        return advise
