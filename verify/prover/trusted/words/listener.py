"""How explanations follow a proof without being part of it. A listener gets only copies and immutable values."""

from __future__ import annotations

from typing import NamedTuple

from .....model.arrays import Indices
from .....model.ptx.syntax import Location
from ....deadline import GaveUp
from ..certificate.forms import LinearForm
from ..certificate.patterns import Quotient
from .terms import Term


class Write(NamedTuple):
    launch: int | None
    """Numbered through the kernel's launches and then its reference's. AMX has none."""
    instruction: int
    """Tells apart the instructions of a kernel that have one location."""
    location: Location
    register: str
    mnemonic: str


class Listener:
    def wrote(self, write: Write, threads: Indices, terms: tuple[Term, ...]) -> None:
        """A register got these terms, one for each thread. There are none if it got numbers."""

    def rewrote(self, old: Term, new: Term) -> None:
        """The new term takes the place of the old one, and has its value."""

    def lowering(self, term: Term | None, element: tuple[int, int] | None = None) -> None:
        """What is read from now on is for this term; None for the outputs. In a product, `element` is (operand, k)."""

    def divided(self, source: Term, quotient: Quotient, value: LinearForm) -> None:
        """Reading a word as an integer took this quotient of one of its sources."""

    def not_modelled(self, term: Term, cause: Term | None) -> None:
        """An operation's result is opaque. `cause` is the operand that carried no integer, if that was the reason."""


class Untranslatable(GaveUp):
    """A listener can say where `term` was made, and what is wrong with `cause`."""

    def __init__(self, reason: str, term: Term | None = None, cause: Term | None = None) -> None:
        super().__init__(reason)
        self.term = term
        self.cause = cause
