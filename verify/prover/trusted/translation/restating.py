"""An adviser that knows when a number is an earlier one in another form, as two reductions of one sum are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..certificate.definitions import Premises
from ..certificate.forms import LinearForm


class Restatement(NamedTuple):
    """`zero` is a multiple of the modulus and smaller than it, so factor * zero may be taken off a form.

    The first is shown by multiplying out, and the second from the premises. With a modulus of 1, that is all.
    """

    factor: int
    zero: LinearForm
    modulus: int
    premises: Premises


class Restater(ABC):
    @abstractmethod
    def restate(self, form: LinearForm) -> Restatement | None:
        """Is asked of each form that is about to be divided, compared or multiplied."""
