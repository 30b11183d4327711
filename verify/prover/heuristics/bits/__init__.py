"""Proposes rules that take code about bits out of the integer engine's way."""

from .cuts import Solver
from .passes import BitRewriter, Merging

__all__ = ["BitRewriter", "Merging", "Solver"]
