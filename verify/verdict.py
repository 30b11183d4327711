"""What a proof attempt found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from decimal import ROUND_CEILING, Context
from enum import StrEnum
from math import log2
from typing import Any

from ..backends.compilers.compiled import Provenance
from ..backends.files import Arrays
from ..model.errors import Site

StageProgress = Callable[[str, int, int], None]
"""Gets what is being done, and the units of it done and in all; 0 of 0 if that is not known."""


def describe_assumptions(assumptions: Sequence[str]) -> str:
    """Those of a case, as a sentence to go with any result but `proved`, whose statement has them."""
    return f"The case assumes that {'; that '.join(assumptions)}." if assumptions else ""


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    FAULT = "fault"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Span:
    """Over all inputs, the elements of one matrix lie in [low, high]."""

    low: int
    high: int
    container: str
    least: int
    greatest: int
    """With `least`, the range in which the container holds every integer."""

    @property
    def spare_bits(self) -> float:
        """How many times the values could double and still fit. Below zero, they may wrap around."""
        ratios = [
            end / reached for end, reached in ((self.least, self.low), (self.greatest, self.high)) if end * reached > 0
        ]
        return log2(min(ratios, default=self.greatest))


@dataclass(frozen=True)
class Headroom:
    """Of a Tensor Core instruction: its two operands, and its accumulator afterwards."""

    place: str
    a: Span
    b: Span
    d: Span
    instructions: int
    """How many on this line have these same ranges."""

    def as_json(self) -> dict[str, Any]:
        spans = {"a": self.a, "b": self.b, "d": self.d}
        return vars(self) | {
            name: asdict(span) | {"spare_bits": round(span.spare_bits, 2)} for name, span in spans.items()
        }


@dataclass(frozen=True)
class Control:
    """What steers a proved kernel. Its reference does not count."""

    branch: str | None = None
    """The place of the first branch or guarded access that may depend on the inputs."""
    address: str | None = None
    """Likewise of the first address."""
    has_secrets: bool = False
    """Whether the case marks any. None of them steers the kernel, since that is a fault."""

    @property
    def depends_on_inputs(self) -> bool:
        return bool(self.branch or self.address)

    def __str__(self) -> str:
        if not self.depends_on_inputs:
            return "No branch or address depends on the inputs."
        if self.branch and self.address:
            places = " and at ".join(dict.fromkeys([self.branch, self.address]))
            text = f"Branches and addresses may depend on the inputs, first at {places}."
        elif self.branch:
            text = f"Branches may depend on the inputs, first at {self.branch}; no address is computed from them."
        else:
            text = f"Addresses may depend on the inputs, first at {self.address}; no branch does."
        return f"{text} {'None depends on a secret.' if self.has_secrets else 'The case marks no input as secret.'}"


@dataclass(frozen=True)
class Contribution:
    place: str
    share: float
    """Of the absolute bound, from 0 to 1."""


@dataclass(frozen=True)
class ErrorBound:
    """For all inputs, no claimed element is farther from its `expect` than `absolute`, nor than the relative form."""

    output: str
    absolute: float
    offset: float
    relative: float
    """The relative form is `offset + relative * abs(expected)`."""
    contributions: list[Contribution]
    """The lines that add most to `absolute`, largest first."""
    worst_seen: float | None = None
    """The greatest error on the inputs that were tried."""

    def __str__(self) -> str:
        text = f"The error of {self.output} is at most {rounded_up(self.absolute)}"
        if self.relative and self.offset < self.absolute / 2:
            text += f", and at most {rounded_up(self.offset)} + {rounded_up(self.relative)} * |expected|"
        return f"{text}." if self.worst_seen is None else f"{text}; the worst seen is {self.worst_seen:.3g}."


def rounded_up(bound: float) -> str:
    """In three digits."""
    return f"{float(Context(3, ROUND_CEILING).create_decimal(bound)):g}"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str
    provenance: Provenance | None
    """None for a proof that was stopped from outside."""
    seconds: float
    witness: Arrays | None = None
    """For `refuted` and `fault`: inputs in range on which the emulator showed it."""
    solver: str | None = None
    obligations: dict[str, int] = field(default_factory=dict)
    """For `proved`: how many of each kind the solver discharged, counting those equal up to renaming once."""
    eliminated: int = 0
    """For `proved`: how many linear steps the checker settled in exact integers, without the solver."""
    identity: str | None = None
    """For `proved` with an `expect`: what compared the two sides, "Z3", "exact integers" or "exact rationals"."""
    classes: int = 0
    """For `proved`, if the case was large: how many small cases stood for its elements."""
    headroom: list[Headroom] = field(default_factory=list)
    """For `proved`."""
    site: Site | None = None
    """For `refuted` and `fault`: the step that the message blames, if it is known."""
    assumptions: list[str] = field(default_factory=list)
    """For `proved`: the launch and the buffers, and then whatever it relies on that PTX does not document.

    For the other verdicts, what the case itself assumes of the GPU.
    """
    control: Control | None = None
    """For `proved`."""
    bounds: list[ErrorBound] = field(default_factory=list)
    """For a claim on rounded numbers, whatever the verdict: one for each output whose error was bounded."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED

    def as_json(self) -> dict[str, Any]:
        summary = {name: value for name, value in vars(self).items() if name != "witness"}
        return summary | {
            "provenance": asdict(self.provenance) if self.provenance else None,
            "site": asdict(self.site) if self.site else None,
            "seconds": round(self.seconds, 3),
            "headroom": [row.as_json() for row in self.headroom],
            "bounds": [asdict(bound) for bound in self.bounds],
            "control": asdict(control) if (control := self.control) else None,
            "input_independent_control": not control.depends_on_inputs if control else None,
            "secret_independent_control": True if control and control.has_secrets else None,
        }
