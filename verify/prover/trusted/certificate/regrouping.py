"""A sum that comes with the proof of its bound, for bounds that rest on a whole chain of carries."""

from __future__ import annotations

from dataclasses import dataclass

from .definitions import Premises, Sum
from .forms import LinearForm


@dataclass(frozen=True)
class Regrouped(Sum):
    """A `Sum` like any other, except that its bound is proved of `other`, once that is proved to be the same number.

    `other` is typically a weighted sum of remainders and products, whose own bounds add up to this one. So it is a
    Farkas certificate, and the solver has nothing to search for.
    """

    other: LinearForm
    opened: Premises
    """With these sums and products replaced by their definitions, `form` and `other` are the same polynomial."""
