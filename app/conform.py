"""`warpproof conform`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ..backends.files import explained
from ..verify.conformance import Campaign, Status, conform
from ..verify.conformance.documents import check_destination, write_report
from ..verify.conformance.report import NOT_RUN
from .terminal import Exit, progress, say, say_json, say_outcome

_LINES_PER_STATUS = 20
_REPORT_FOLDER = Path("warpproof-report")


def _say_first(status: Status, lines: list[str]) -> None:
    for line in lines[:_LINES_PER_STATUS]:
        say_outcome(status, line)
    if len(lines) > _LINES_PER_STATUS:
        say(f"and {len(lines) - _LINES_PER_STATUS} more; --json lists them all")


def check_conformance(
    paths: list[Path],
    backend: str | None,
    method: str | None,
    arch: str | None,
    campaign: Campaign | None,
    report_files: list[Path],
    jobs: int,
    scheduler: str | None,
    as_json: bool,
) -> Exit:
    for file in report_files:
        check_destination(file)
    with progress() as shown:
        report = conform(
            paths,
            backend=backend,
            arch=arch,
            method=method,
            campaign=campaign,
            jobs=jobs,
            scheduler=scheduler,
            progress=shown,
        )
    if not (paths or campaign or report_files):
        with explained("write", _REPORT_FOLDER):
            _REPORT_FOLDER.mkdir(exist_ok=True)
        report_files = [_REPORT_FOLDER / name for name in ("report.json", "junit.xml", "index.html")]
    for file in report_files:
        write_report(report, file)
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
        if not paths:
            not_run = Counter((cell.backend, cell.reason) for cell in report.matrix if cell.status == NOT_RUN)
            for (column, reason), count in list(not_run.items())[:_LINES_PER_STATUS]:
                say(f"not run on {column}, {count} cells: {reason}", "dim")
        if report_files:
            say(f"wrote {', '.join(map(str, report_files))}")
        if report.campaign is not None:
            counts = ", ".join(f"{count:,} {kind}" for kind, count in report.campaign["compared"].items())
            say(f"compared with seed {report.campaign['seed']}: {counts}")
            if report.failed and not (campaign and campaign.record):
                say("to keep the kernels and their operands, run the campaign again with --record DIR")
        say(f"{report.passed} passed, {report.failed} failed, {report.skipped} skipped on {report.backend}", "bold")
    return Exit.OK if report else Exit.WRONG
