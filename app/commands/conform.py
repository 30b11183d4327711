"""`warpproof conform`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from ...backends.devices.native import AppleAmx, IntelAmx
from ...backends.files import explained
from ...model.errors import InputError
from ...verify.conformance import Campaign, Check, Report, Status, running
from ...verify.conformance.documents import check_format, write_report
from ...verify.conformance.report import NOT_RUN
from ..terminal.exit_codes import Exit
from ..terminal.printing import progress, say, say_json, say_outcome
from ..terminal.saving import Saver
from .options import ARCH_OPTION, JOBS_OPTION, JSON_OPTION, PATH, SCHEDULER_OPTION, backend_option, reported

_LINES_PER_STATUS, _NAMES_PER_LINE = 20, 3
_REPORT_FOLDER = Path("warpproof-report")


def _plan_campaign(backend: str | None, **every_option: Any) -> Campaign | None:
    """Of the options that were given, each of which must have an effect on this back end."""
    options = {name: value for name, value in every_option.items() if value is not None}
    if not options:
        return None
    campaign, is_amx = Campaign(**options), backend in (AppleAmx.name, IntelAmx.name)
    if is_amx:
        idle, reason = ("results", "programs", "copies"), "a campaign on an AMX is sized by --instructions"
    elif campaign.results or campaign.programs or campaign.copies:
        idle, reason = ("instructions",), "it is for --backend apple-amx or intel-amx"
    else:
        idle, reason = ("instructions", "seed", "record"), "with no results or programs, only layouts are measured"
    for name in idle:
        if name in options:
            raise InputError(f"--{name} has no effect here: {reason}")
    return campaign


def _first_lines(lines: list[str]) -> list[str]:
    if len(lines) <= _LINES_PER_STATUS:
        return lines
    return [*lines[:_LINES_PER_STATUS], f"and {len(lines) - _LINES_PER_STATUS:,} more; --json lists them all"]


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _NAMES_PER_LINE:,} more" if len(distinct) > _NAMES_PER_LINE else ""
    return ", ".join(distinct[:_NAMES_PER_LINE]) + more


def _subject(check: Check) -> str:
    """A vector's number follows its scheme and function, after a comma. A case is named within its source."""
    if check.name == check.source or check.name.startswith(f"{check.source}/"):
        return check.name.removeprefix(f"{check.source}/")
    return check.name.partition(", ")[0]


def _outcome_lines(report: Report, status: Status) -> list[str]:
    """One for each source and detail, which for a skip is its reason."""
    groups: dict[tuple[str, str], list[Check]] = {}
    for check in report.with_status(status):
        groups.setdefault((check.source, check.detail), []).append(check)
    lines = []
    for (source, detail), checks in groups.items():
        line = f"{sum(check.count for check in checks):,} in {source}"
        if names := _some(subject for subject in map(_subject, checks) if subject != source):
            line += f" ({names})"
        if detail:
            line += f", because {detail}" if status is Status.SKIPPED else f": {detail}"
        lines.append(line)
    return lines


def _show(report: Report, has_matrix: bool) -> None:
    for status in (Status.PASSED, Status.SKIPPED):
        for line in _first_lines(_outcome_lines(report, status)):
            say_outcome(status, line)
    ignored: dict[str, list[str]] = {}
    for entry in report.ignored:
        ignored.setdefault(entry.reason, []).append(entry.source)
    for line in _first_lines([f"{_some(sources)}, because {reason}" for reason, sources in ignored.items()]):
        say(f"ignored: {line}", "yellow")
    for line in _first_lines([f"{c.source}: {c.name}: {c.detail}" for c in report.with_status(Status.FAILED)]):
        say_outcome(Status.FAILED, line)
    if has_matrix:
        not_run = Counter((cell.backend, cell.reason) for cell in report.matrix if cell.status == NOT_RUN)
        for line in _first_lines([f"not run on {on}, {count} cells: {why}" for (on, why), count in not_run.items()]):
            say(line, "dim")
    if report.campaign is not None:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in report.campaign["compared"].items())
        say(f"compared with seed {report.campaign['seed']}: {counts}")


def _write_with_folder(file: Path, report: Report) -> None:
    with explained("write", file):
        file.parent.mkdir(exist_ok=True)
    write_report(file, report)


@click.argument(
    "paths",
    type=PATH,
    nargs=-1,
    metavar="[PATH]...",
    help="Recordings, ACVP, .rsp or AMX vectors, or folders. [default: built-in suite]",
)
@backend_option(None)
@click.option("--scheme", multiple=True, metavar="NAME", help="Check only this scheme, or all. Repeatable.")
@click.option(
    "--method",
    multiple=True,
    metavar="M",
    help="The kernels that do the ring arithmetic, or all. Repeatable. "
    "[default: each scheme's first; with no PATH, all]",
)
@click.option("--kernel", multiple=True, metavar="NAME", help="Check only this built-in kernel, or all. Repeatable.")
@ARCH_OPTION
@click.option("--seed", type=int, metavar="N", help="A campaign's seed. [default: 0]")
@click.option("--results", type=int, metavar="N", help="A campaign's Tensor Core results. [default: 1000000]")
@click.option("--programs", type=int, metavar="N", help="A campaign's random programs. [default: 100]")
@click.option("--copies", type=int, metavar="N", help="A campaign's random copies, on Hopper. [default: --programs]")
@click.option("--instructions", type=int, metavar="N", help="An AMX campaign's random instructions. [default: 100000]")
@click.option("--record", type=PATH, metavar="DIR", help="Save a campaign's cases in this folder, or .tar.xz file.")
@click.option(
    "--report",
    "report_files",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Save the report as .json, JUnit .xml or .html. Repeatable.",
)
@JOBS_OPTION
@SCHEDULER_OPTION
@JSON_OPTION
@reported
def conform(
    paths: tuple[Path, ...],
    backend_name: str | None,
    scheme: tuple[str, ...],
    method: tuple[str, ...],
    kernel: tuple[str, ...],
    arch: str | None,
    seed: int | None,
    results: int | None,
    programs: int | None,
    copies: int | None,
    instructions: int | None,
    record: Path | None,
    report_files: Sequence[Path],
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> Exit:
    """With no PATH it runs the built-in suite, with every scheme by every method on every back end, and writes that
    matrix to warpproof-report/. With --backend, only that one runs; on a GPU or an AMX a campaign of generated cases
    follows. Any of --seed, --results, --programs, --copies, --instructions and --record runs the campaign without
    the suite. With --scheme or --kernel, only that part of the suite runs.
    """
    campaign = _plan_campaign(
        backend_name,
        seed=seed,
        results=results,
        programs=programs,
        copies=copies,
        instructions=instructions,
        record=record,
    )
    for file in report_files:
        check_format(file)
        # The suite and a campaign take minutes, which a slip in a name should not cost.
        if (campaign or not paths) and (file.is_dir() or not file.parent.is_dir()):
            raise InputError(f"cannot write {file}: name a file in a folder that exists")
    saver = Saver()
    try:
        with progress() as shown:
            report = running.conform(
                paths,
                backend=backend_name,
                arch=arch,
                scheme=scheme or None,
                method=method or None,
                kernel=kernel or None,
                campaign=campaign,
                jobs=jobs or 1,
                scheduler=scheduler,
                progress=shown,
            )
    except running.UnrecordedError as error:
        report = error.report
        saver.failures.append(str(error))
    write = write_report
    if not (paths or campaign or report_files):
        write = _write_with_folder
        report_files = [_REPORT_FOLDER / name for name in ("report.json", "junit.xml", "index.html")]
    written = [file for file in report_files if saver.save(write, file, report)]
    if as_json:
        say_json(report.as_json() | saver.as_json())
    else:
        _show(report, has_matrix=not paths)
        if report.campaign is not None and report.failed and not (campaign and campaign.record):
            say("to keep the kernels and their operands, run the campaign again with --record DIR")
        if written:
            say(f"wrote {', '.join(map(str, written))}")
        for sentence in report.scope:
            say(sentence, "yellow")
        say(f"{report.passed} passed, {report.failed} failed, {report.skipped} skipped on {report.backend}", "bold")
    return saver.finish(Exit.OK if report else Exit.WRONG)
