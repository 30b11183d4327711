"""`warpproof conform`."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from ..backends.files import explained
from ..model.errors import InputError
from ..verify.conformance import Campaign, Status, conform
from .terminal import Exit, progress, say, say_json, say_outcome

_LINES_PER_STATUS = 20


def _say_first(status: Status, lines: list[str]) -> None:
    for line in lines[:_LINES_PER_STATUS]:
        say_outcome(status, line)
    if len(lines) > _LINES_PER_STATUS:
        say(f"and {len(lines) - _LINES_PER_STATUS} more; --json lists them all")


def check_conformance(
    paths: list[Path],
    backend: str,
    method: str,
    arch: str | None,
    campaign: Campaign | None,
    report_file: Path | None,
    as_json: bool,
) -> Exit:
    # Found out now, and not after a long run.
    if report_file is not None and (report_file.is_dir() or not report_file.parent.is_dir()):
        raise InputError(f"cannot write {report_file}: name a file in a folder that exists")
    with progress() as shown:
        report = conform(paths, backend=backend, arch=arch, method=method, campaign=campaign, progress=shown)
    if report_file is not None:
        with explained("write", report_file):
            report_file.write_text(json.dumps(report.as_json(), indent=2) + "\n")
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
        if report.campaign is not None:
            counts = ", ".join(f"{count:,} {kind}" for kind, count in report.campaign["compared"].items())
            say(f"compared with seed {report.campaign['seed']}: {counts}")
            if report.failed and not (campaign and campaign.record):
                say("to keep the kernels and their operands, run the campaign again with --record DIR")
        say(f"{report.passed} passed, {report.failed} failed, {report.skipped} skipped on {report.backend}", "bold")
    return Exit.OK if report else Exit.WRONG
