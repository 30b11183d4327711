"""What a proof attempt found."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from ..backends.compiled import Provenance
from ..backends.files import Arrays

StageProgress = Callable[[str, int, int], None]
"""Gets what is being done, and the units of it done and in all; 0 of 0 if that is not known."""


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    FAULT = "fault"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str
    provenance: Provenance
    seconds: float
    witness: Arrays | None = None
    """For `refuted` and `fault`: inputs in range on which the emulator showed it."""
    solver: str | None = None
    obligations: dict[str, int] = field(default_factory=dict)
    """For `proved`: how many of each kind the solver discharged, counting those equal up to renaming once."""
    identity: str | None = None
    """For `proved` with an `expect`: what compared the final polynomials, "Z3" or "exact integers"."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED

    def as_json(self) -> dict[str, Any]:
        summary = {name: value for name, value in vars(self).items() if name != "witness"}
        return summary | {"provenance": asdict(self.provenance), "seconds": round(self.seconds, 3)}
