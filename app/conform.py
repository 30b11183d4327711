"""`warpproof conform`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ..verify.conformance import Status, conform
from .terminal import Exit, progress, say, say_json, say_outcome

_LINES_PER_STATUS = 20


def _say_first(status: Status, lines: list[str]) -> None:
    for line in lines[:_LINES_PER_STATUS]:
        say_outcome(status, line)
    if len(lines) > _LINES_PER_STATUS:
        say(f"and {len(lines) - _LINES_PER_STATUS} more; --json lists them all")


def check_conformance(paths: list[Path], backend: str, method: str, arch: str | None, as_json: bool) -> Exit:
    with progress() as report_progress:
        report = conform(paths, backend=backend, arch=arch, method=method, progress=report_progress)
    if as_json:
        say_json(report.as_json())
    else:
        passed, skipped = Counter[str](), Counter[str]()
        for check in report.checks:
            if check.status is Status.PASSED:
                passed[check.source] += check.count
            elif check.status is Status.SKIPPED:
                skipped[check.detail] += check.count
        _say_first(Status.PASSED, [f"{count:,} in {source}" for source, count in passed.items()])
        _say_first(Status.SKIPPED, [f"{count:,} because {reason}" for reason, count in skipped.items()])
        _say_first(
            Status.FAILED, [f"{c.source}: {c.name}: {c.detail}" for c in report.checks if c.status is Status.FAILED]
        )
        say(f"{report.passed} passed, {report.failed} failed, {report.skipped} skipped on {report.backend}", "bold")
    return Exit.OK if report else Exit.WRONG
