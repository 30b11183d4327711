"""Puts one pass's guesses to Z3, and runs the emulator on the inputs that refute them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from ...trusted.translation.rewriting import Instance, Pass
from ...trusted.words.terms import Term
from ..bits.drafts import Draft
from ..search import Assignment
from .words.examples import assignment
from .words.questions import CUTS, Questions, is_operation

NEAR, LOCAL, WHOLE = CUTS[1:]
_MOST_WASTE, _WASTE_OF_A_GUESS = 40_000, 20
"""In operations that Z3 was asked about in vain."""
_MOST_REPLAYS = 24

Guesses = Callable[[Term, Term], Iterable[Term | None]]
"""For a term as it was, and with its arguments rewritten."""


def _is_same(guess: Term, term: Term) -> bool:
    if type(guess) is not Draft:
        return guess is term
    is_alike = (guess.op, guess.bits, guess.detail) == (term.op, term.bits, term.detail)
    return is_alike and all(map(_is_same, guess.args, term.args))


class Trials:
    def __init__(self, questions: Questions, replay: Callable[[Assignment], None]) -> None:
        self._questions = questions
        self._replay = replay
        self._replays = 0
        self._wasted = 0

    def rule(self, left: Term, right: Term, most: int = WHOLE, closed: Container[Term] = ()) -> Instance | None:
        if not isinstance(answer := self._questions.compare(left, right, most, closed), dict):
            return answer
        if self._replays < _MOST_REPLAYS:
            self._replays += 1
            self._replay(assignment(answer, self._questions.limits))
        return None

    def guessing(self, guesses: Guesses, most: int, closed: Container[Term] = ()) -> Pass:
        """A pass that takes the first guess for each word that proves right. Wrong ones make it ask for less."""
        advice: dict[Term, Instance | None] = {}

        def first_right(original: Term, term: Term) -> Instance | None:
            for guess in filter(None, guesses(original, term)):
                if _is_same(guess, term) or not is_operation(term):
                    break
                effort, is_frugal = self._questions.effort, term.bits == 1 or 8 * self._wasted > _MOST_WASTE
                if instance := self.rule(term, guess, NEAR if is_frugal else most, closed):
                    return instance
                self._wasted += _WASTE_OF_A_GUESS + self._questions.effort - effort
            return None

        def advise(original: Term, term: Term) -> Instance | None:
            if term not in advice and term.op != "vector" and self._wasted <= _MOST_WASTE:
                advice[term] = first_right(original, term)
            return advice.get(term)

        return advise
