"""The outcome of a conformance run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from ...backends.host import now, processor_name


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    """One case or vector, or `count` of them that share an outcome."""

    source: str
    name: str
    status: Status
    detail: str = ""
    count: int = 1

    @staticmethod
    def of(source: str, name: str, difference: str | None) -> Check:
        return Check(source, name, Status.FAILED if difference else Status.PASSED, difference or "")


def field_difference(name: str, actual: bytes | bool, expected: bytes | bool) -> str | None:
    if actual == expected:
        return None
    if isinstance(actual, bool) or isinstance(expected, bool):
        return f"{name} is {actual}, expected {expected}"
    for index, (x, y) in enumerate(zip(actual, expected)):
        if x != y:
            return f"byte {index} of {name} is {x:02X}, expected {y:02X}"
    return f"{name} has {len(actual)} bytes, expected {len(expected)}"


Job = tuple[str, Callable[[], Iterable[Check] | Check]]
"""What to show as progress, and the work."""


NOT_RUN = "not run"
REPORT_FORMAT = 1


@dataclass
class Cell:
    """How one scheme fared with one method on one back end."""

    scheme: str
    method: str
    backend: str
    status: str = NOT_RUN
    """Or "passed", or "failed"."""
    reason: str = ""
    """The first failure, or why it did not run."""
    passed: int = 0

    @property
    def place(self) -> tuple[str, str, str]:
        return self.scheme, self.method, self.backend

    def merge(self, later: Cell) -> None:
        self.passed += later.passed
        if self.status == NOT_RUN or later.status == Status.FAILED != self.status:
            self.status, self.reason = later.status, later.reason

    def add(self, check: Check) -> None:
        status = NOT_RUN if check.status is Status.SKIPPED else check.status.value
        reason = f"{check.name}: {check.detail}" if check.status is Status.FAILED else check.detail
        self.merge(Cell(*self.place, status, reason, check.count * (check.status is Status.PASSED)))


@dataclass
class Report:
    backend: str
    method: str | None
    checks: list[Check] = field(default_factory=list)
    cells: dict[tuple[str, str, str], Cell] = field(default_factory=dict)
    date: str = field(default_factory=now)
    host: str = field(default_factory=processor_name)
    campaign: dict[str, Any] | None = None
    """If one ran: the device, the versions, the seed, the counts of what was compared and the measured layouts."""

    @property
    def matrix(self) -> list[Cell]:
        return list(self.cells.values())

    def add(self, checks: Iterable[Check], cells: Iterable[Cell]) -> None:
        """Of one more job."""
        self.checks += checks
        for cell in cells:
            self.cells.setdefault(cell.place, Cell(*cell.place)).merge(cell)

    def count(self, status: Status) -> int:
        return sum(check.count for check in self.checks if check.status is status)

    @property
    def passed(self) -> int:
        return self.count(Status.PASSED)

    @property
    def failed(self) -> int:
        return self.count(Status.FAILED)

    @property
    def skipped(self) -> int:
        return self.count(Status.SKIPPED)

    def __bool__(self) -> bool:
        return self.passed > 0 and not self.failed

    def as_json(self) -> dict[str, Any]:
        return {
            "format": REPORT_FORMAT,
            **{status.value: self.count(status) for status in Status},
            "backend": self.backend,
            "method": self.method,
            "date": self.date,
            "host": self.host,
            "matrix": list(map(asdict, self.matrix)),
            "failures": [asdict(check) for check in self.checks if check.status is Status.FAILED],
            "skips": [asdict(check) for check in self.checks if check.status is Status.SKIPPED],
            **({"campaign": self.campaign} if self.campaign else {}),
        }
