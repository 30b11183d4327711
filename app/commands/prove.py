"""`warpproof prove`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

import click

from ...backends.files import explained, write_arrays, write_text
from ...model.errors import InputError
from ...verify import Headroom, Result, Span
from ...verify.prover.proof import DEFAULT_TIMEOUT
from ...verify.verdict import describe_assumptions
from ...verify.workers.pool import Workers
from ..processes.proof_tasks import ProofAnswer, ProofTask
from ..results.layout_proofs import show_layout_proofs
from ..results.ledger import show_papers
from ..results.proofs import describe_bounds, describe_evidence
from ..results.runs import describe_provenance
from ..terminal.exit_codes import Exit, exit_for, worst
from ..terminal.printing import printable, progress, say, say_json, say_outcome
from ..terminal.saving import Saver
from . import STARTED
from .options import ARCH_OPTION, CASE_HELP, JOBS_OPTION, JSON_OPTION, PATH, SAVE_PTX_OPTION, SCHEDULER_OPTION, reported

_SURVEYS = {"layouts": show_layout_proofs, "papers": show_papers}
_HEADROOM_ROWS = 12


@dataclass(frozen=True)
class _Options:
    """Each is None unless it was given."""

    witness: Path | None
    smt: Path | None
    save_ptx: Path | None
    timeout: float | None
    arch: str | None
    jobs: int | None
    scheduler: str | None
    safe: bool | None


def _is_case(path: Path) -> bool:
    return path.is_file() or (path / "case.toml").is_file()


def _tasks(names: Sequence[str], options: _Options, started: float) -> list[ProofTask]:
    """The time since the command `started` comes off the first case's."""
    timeout = DEFAULT_TIMEOUT if options.timeout is None else options.timeout
    wants_scripts, wants_ptx = options.smt is not None, options.save_ptx is not None
    writes = wants_scripts or wants_ptx or options.witness is not None
    tasks = [
        ProofTask(
            name, Path(name).exists(), options.arch, timeout, wants_scripts, wants_ptx, writes, bool(options.safe)
        )
        for name in names
    ]
    tasks[0] = replace(tasks[0], spent=monotonic() - started)
    # A mistake in the last case should not wait for the proofs of the others, nor a witness replace one of its files.
    # PTX is saved even after a proof was killed, which then cannot tell what it has read.
    return [task.after_reading() for task in tasks] if len(tasks) > 1 or wants_ptx else tasks


def _answers(tasks: list[ProofTask], workers: Workers) -> Generator[ProofAnswer]:
    """A case is the unit of work. The display of progress is gone while the caller prints."""
    with workers.started() as spread:
        elsewhere = spread(ProofTask.answer, tasks)
        for done, task in enumerate(tasks):
            with progress() as report:
                report(task.name, done, len(tasks))
                answer = next(elsewhere) if workers.are_others else task.answer(report)
            yield answer


def _write_scripts(folder: Path, scripts: Mapping[str, str]) -> None:
    with explained("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name, text in scripts.items():
        write_text(folder / name, text)


def _numbered(file: Path, number: int | None) -> Path:
    return file.parent / f"{file.stem}-{number}{file.suffix}" if number else file


def _save(answer: ProofAnswer, options: _Options, number: int | None, saver: Saver) -> tuple[Result, Path | None]:
    """With the file that holds the witness, if one was written. Of several cases, each has a `number`."""
    if options.save_ptx and answer.ptx is not None:
        saver.save(write_text, _numbered(options.save_ptx, number), answer.ptx)
    if isinstance(result := answer.result, InputError):
        saver.say_failures()
        raise result
    if answer.saving_failure:
        saver.failures.append(answer.saving_failure)
    elif options.smt and answer.scripts:
        saver.save(_write_scripts, options.smt / str(number) if number else options.smt, answer.scripts)
    if options.witness is None or result.witness is None:
        return result, None
    return result, saver.save(write_arrays, _numbered(options.witness, number), result.witness)


def _show_survey(name: str, is_alone: bool, options: _Options, as_json: bool) -> Exit:
    if not is_alone:
        raise InputError(f"prove {name} takes no other case")
    if given := [option for option, value in vars(options).items() if value is not None]:
        raise InputError(
            f"--{given[0].replace('_', '-')} has no effect on prove {name}, which takes no option but --json"
        )
    return _SURVEYS[name](as_json)


def _show_headroom(rows: list[Headroom]) -> None:
    def cell(span: Span) -> str:
        spare = f"+{span.spare_bits:.1f}" if span.spare_bits >= 0 else "may wrap"
        return f"[{span.low}, {span.high}] {span.container} {spare}"

    tightest = sorted(rows, key=lambda row: row.d.spare_bits)[:_HEADROOM_ROWS]
    table = [["A", "B", "accumulator", "product at"]]
    table += [[*map(cell, (row.a, row.b, row.d)), row.place] for row in rows if row in tightest]
    widths = [max(map(len, column)) for column in zip(*table)]
    if rows:
        say("Ranges over all inputs, each with its type and its bits to spare:")
        for line in table:
            say("  " + "   ".join(text.ljust(width) for text, width in zip(line, widths)).rstrip())
    if len(rows) > len(tightest):
        say(f"  and {len(rows) - len(tightest)} with more room in the accumulator; --json lists them all")


def _shell_word(word: str) -> str:
    """What cannot be shown is spelled out in bytes, in the $'...' of POSIX shells."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in os.fsencode(word)) + "'"


def _replay(name: str, witness: Path, arch: str | None) -> str:
    words = ["warpproof", "run", f"./{name}" if name.startswith("-") else name, "--inputs", str(witness)]
    return " ".join(map(_shell_word, [*words, "--arch", arch] if arch else words))


def _show(name: str, result: Result, witness: Path | None, options: _Options) -> None:
    say_outcome(result.verdict, result.message)
    if result.assumptions and not result:
        say(describe_assumptions(result.assumptions))
    if witness is not None:
        say(f"Replay: {_replay(name, witness, options.arch)}")
    elif result.witness is not None:
        if options.witness is None:
            say("To keep this input, add --witness witness.npz")
    elif result:
        say(f"{describe_evidence(result)} {result.control}")
        if setting := [fact for fact in result.assumptions if fact not in result.message]:
            say(f"It holds where {', and '.join(setting)}.")
        if options.smt and result.identity in ("exact integers", "exact rationals"):
            say("The scripts have every step but the comparison of the final polynomials.")
        _show_headroom(result.headroom)
    for line in describe_bounds(result):
        say(line)
    say(f"{result.seconds:.1f} s; {describe_provenance(result.provenance)}", "dim")


@click.argument("cases", nargs=-1, required=True, metavar="CASE...", help=f"{CASE_HELP} Or, alone: layouts, or papers.")
@click.option("--safe", is_flag=True, help="Prove only that no input makes the kernel fault. It needs no claim.")
@click.option("--witness", type=PATH, metavar="F.npz", help="Save a counterexample here.")
@click.option("--smt", type=PATH, metavar="DIR", help="Save the obligations here as SMT-LIB.")
@click.option(
    "--timeout",
    type=float,
    metavar="S",
    help="Seconds per case, compiling included, before 'undecided'. [default: 300]",
)
@SAVE_PTX_OPTION
@ARCH_OPTION
@JOBS_OPTION
@SCHEDULER_OPTION
@JSON_OPTION
@reported
def prove(
    cases: tuple[str, ...],
    safe: bool,
    witness: Path | None,
    smt: Path | None,
    timeout: float | None,
    ptx_file: Path | None,
    arch: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> Exit:
    options = _Options(witness, smt, ptx_file, timeout, arch, jobs, scheduler, safe or None)
    is_alone = len(cases) == 1
    if surveys := [name for name in cases if name in _SURVEYS and not _is_case(Path(name))]:
        return _show_survey(surveys[0], is_alone, options, as_json)
    workers, saver, summaries = Workers(jobs or 1, scheduler), Saver(), []
    with closing(_answers(_tasks(cases, options, click.get_current_context().meta[STARTED]), workers)) as answers:
        for number, (name, answer) in enumerate(zip(cases, answers), 1):
            result, saved = _save(answer, options, None if is_alone else number, saver)
            summaries.append({"case": name, **result.as_json(), "witness": str(saved) if saved else None})
            if not as_json:
                if not is_alone:
                    say(name, "bold")
                _show(name, result, saved, options)
    verdicts = [summary["verdict"] for summary in summaries]
    if as_json:
        whole: dict[str, Any] = summaries[0] if is_alone else {"verdict": worst(verdicts), "results": summaries}
        say_json(whole | saver.as_json())
    return saver.finish(exit_for(verdicts))
