"""The certificate: a kernel's arithmetic as symbols, each step that a heuristic proposed, and the goals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from .definitions import Bound, Definition, Premises
from .forms import LinearForm
from .patterns import Mode, Pattern, Reading, Rewiring, Wiring
from .rules import Rule


class InputRange(NamedTuple):
    """What the case assumes of each element of an input. These are a certificate's only assumptions."""

    low: int
    high: int
    values: tuple[int, ...] = ()
    """If there are any, the element is one of them."""


class FloorClaim(NamedTuple):
    """quotient = floor(form / divisor)."""

    form: LinearForm
    divisor: int
    quotient: LinearForm
    premises: Premises


class SignClaim(NamedTuple):
    """The bit is 1 if form >= 0, else 0."""

    form: LinearForm
    bit: LinearForm
    premises: Premises


class Range(NamedTuple):
    """The goal low <= form <= high."""

    form: LinearForm
    low: int
    high: int


class Equation(NamedTuple):
    """The goal that the difference is zero, or a multiple of the modulus if there is one."""

    difference: LinearForm
    modulus: int | None


@dataclass(frozen=True)
class Certificate:
    inputs: Mapping[str, InputRange]
    definitions: tuple[Definition, ...]
    bounds: tuple[Bound, ...]
    """One for each definition."""
    rewirings: tuple[tuple[Rewiring, Wiring], ...]
    readings: tuple[tuple[Pattern, Mode, Reading], ...]
    claims: tuple[FloorClaim | SignClaim, ...]
    ranges: tuple[Range, ...]
    equations: tuple[Equation, ...]
    rules: tuple[Rule, ...] = ()
    """By which the words were rewritten before they became integers."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", MappingProxyType(dict(self.inputs)))


class Digits(NamedTuple):
    """Equations that are to be shown together, as the limbs of one number.

    Each has a digit, which is congruent to its difference and smaller than the base. If the number that they make is
    zero then so is the lowest digit, being a multiple of the base, and likewise each next one.
    """

    equations: tuple[Equation, ...]
    digits: tuple[LinearForm, ...]
    base: int
    modulus: int | None
    """If there is one, the number is shown to be a multiple of it, and smaller."""

    @property
    def number(self) -> LinearForm:
        return LinearForm.combine((self.base**position, digit) for position, digit in enumerate(self.digits))

    def goals(self) -> tuple[list[Range], list[Equation]]:
        ranges = [Range(digit, 1 - self.base, self.base - 1) for digit in self.digits]
        if self.modulus is not None:
            ranges.append(Range(self.number, 1 - self.modulus, self.modulus - 1))
        pairs = zip(self.equations, self.digits, strict=True)
        equations = [Equation(difference - digit, modulus) for (difference, modulus), digit in pairs]
        return ranges, [*equations, Equation(self.number, self.modulus)]


@dataclass(frozen=True)
class Hints:
    """How to prove a certificate's goals. A hint can add goals, and can remove none."""

    premises: Mapping[Range | Equation, Premises]
    """A goal that is not listed has none."""
    congruences: Mapping[Equation, int]
    """Exact equations that are to be shown modulo a number, with a difference smaller than that number."""
    constants: Mapping[int, int]
    """Symbols that have one value only. Each becomes a goal."""
    digits: tuple[Digits, ...] = ()

    def __post_init__(self) -> None:
        for name in ("premises", "congruences", "constants"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))
