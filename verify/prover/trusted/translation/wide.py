"""An adviser that asks for the translation that suits wide arithmetic. Both translations are right."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from ..certificate.claims import Equation, Range
from ..certificate.forms import LinearForm
from .adviser import Define, Proposal


class WideAdviser(ABC):
    """For it, each operand is read as the very integer that its word holds, not as one that is only congruent. So the
    two halves of a product, or a sum and its carry, are parts of one number.
    """

    @abstractmethod
    def begin(self, define: Define) -> None:
        """It may add symbols at any time, for its bounds too."""

    @abstractmethod
    def word(self, form: LinearForm) -> Proposal:
        """An equal form, for what was read from a word. That goes into the certificate."""

    @abstractmethod
    def foresee(self, ranges: tuple[Range, ...], equations: Mapping[Equation, LinearForm]) -> None:
        """Hears of the goals while it can still add the symbols that their proofs need.

        Each equation comes with the value of the output that it is about.
        """
