"""The time that a proof may take. This is the prover's only clock: every other budget counts work."""

from __future__ import annotations

from copy import copy
from math import inf
from time import monotonic


class GaveUp(Exception):
    """The proof cannot go on; the message is the reason for `undecided`."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._start = monotonic()
        self._checks_left = inf

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self.seconds - self.elapsed)

    def or_after(self, checks: int) -> Deadline:
        """The same, for work that is also to end after so many calls of `check`."""
        limited = copy(self)
        limited._checks_left = checks
        return limited

    def check(self) -> None:
        self._checks_left -= 1
        if self._checks_left < 0:
            raise GaveUp("the budget for this work ran out")
        if monotonic() - self._start >= self.seconds:
            raise GaveUp(f"the time limit of {self.seconds:g} s ran out; --timeout raises it")
