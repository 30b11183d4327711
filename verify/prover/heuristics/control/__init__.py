"""Guesses which paths can be taken, where an access can land, and why stores do not collide."""

from .guide import PathGuide
from .questions import Questions
from .rewriter import ControlRewriter

__all__ = ["ControlRewriter", "PathGuide", "Questions"]
