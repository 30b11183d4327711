"""The time that a proof may take."""

from __future__ import annotations

from time import monotonic


class GaveUp(Exception):
    """The proof cannot go on; the message is the reason for `undecided`."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._start = monotonic()

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self.seconds - self.elapsed)

    def check(self) -> None:
        if not self.remaining:
            raise GaveUp(f"the time limit of {self.seconds:g} s ran out; --timeout raises it")
