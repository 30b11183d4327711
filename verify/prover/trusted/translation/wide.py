"""An adviser that asks for the translation that suits wide arithmetic. Both translations are right."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..certificate.claims import Equation, Range
from .adviser import Define


class WideAdviser(ABC):
    """For it, each operand is read as the very integer that its word holds, not as one that is only congruent. So the
    two halves of a product, or a sum and its carry, are parts of one number.
    """

    @abstractmethod
    def foresee(self, ranges: tuple[Range, ...], equations: tuple[Equation, ...], define: Define) -> None:
        """Hears of the goals while it can still add the symbols that their proofs need."""
