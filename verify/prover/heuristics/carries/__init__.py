"""The adviser for arithmetic that is wider than a word. None of it is trusted.

As in CryptoLine (Fu and others, CCS 2019), each carry is a symbol with an exact equation, so that a congruence is
algebra, and only ranges are left. Here the ranges are found by substituting backwards, and Z3 only checks the result.
"""

from .adviser import CarryAdviser
from .survey import LooksWide, Prospect, Survey

__all__ = ["CarryAdviser", "LooksWide", "Prospect", "Survey"]
