"""For error bounds: advice on ideal values, and a search for the inputs with the worst error."""

from .advice import advise
from .search import ErrorSearch

__all__ = ["ErrorSearch", "advise"]
