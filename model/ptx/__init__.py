"""PTX text to syntax tree."""

from .parser import parse
from .syntax import Kernel, Module

__all__ = ["Kernel", "Module", "parse"]
