"""Guesses which paths can be taken, where an access can land, and why stores do not collide."""

from .guide import PathGuide
from .rewriter import ControlRewriter
from .words.questions import Questions

__all__ = ["ControlRewriter", "PathGuide", "Questions"]
