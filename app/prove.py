"""`warpproof prove`."""

from __future__ import annotations

import shlex
from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ..backends.files import write_arrays
from ..kernels import find_case
from ..model.errors import InputError
from ..verify import Headroom, Result, Span, prove
from ..verify.verdict import StageProgress
from ..verify.workers import Workers
from .layout_proofs import show_layout_proofs
from .ledger import show_papers
from .run import describe_provenance
from .terminal import Exit, exit_for, progress, say, say_json, say_outcome, worst

_SURVEYS = {"layouts": show_layout_proofs, "papers": show_papers}
_HEADROOM_ROWS = 12


def _is_case(path: Path) -> bool:
    return path.is_file() or (path / "case.toml").is_file()


def describe_evidence(result: Result) -> str:
    compared = {
        "Z3": ", the final polynomial identity among them",
        "exact integers": "; the final polynomials were compared in exact integers",
    }
    total = sum(result.obligations.values())
    return f"{result.solver} discharged {total:,} obligations{compared.get(result.identity or '', '')}."


def _prove_one(timeout: float, arch: str | None, report: StageProgress | None, task: tuple[str, Path | None]) -> Result:
    return prove(task[0], arch=arch, timeout=timeout, smt=task[1], progress=report)


def _results(
    names: list[str], smt: Path | None, timeout: float, arch: str | None, workers: Workers
) -> Generator[Result]:
    """A case is the unit of work. The display of progress is gone while the caller prints."""
    tasks = [(name, smt / str(number) if smt and len(names) > 1 else smt) for number, name in enumerate(names, 1)]
    with workers.started() as spread:
        elsewhere = spread(partial(_prove_one, timeout, arch, None), tasks)
        for done, task in enumerate(tasks):
            with progress() as report:
                report(task[0], done, len(tasks))
                result = next(elsewhere) if workers.are_others else _prove_one(timeout, arch, report, task)
            yield result


def prove_cases(
    names: list[str],
    witness: Path | None,
    smt: Path | None,
    timeout: float,
    arch: str | None,
    workers: Workers,
    as_json: bool,
) -> Exit:
    if surveys := [name for name in names if name in _SURVEYS and not _is_case(Path(name))]:
        if len(names) > 1 or witness or smt or arch or workers.are_others:
            raise InputError(f"prove {surveys[0]} takes no other case, and no option but --json")
        return _SURVEYS[surveys[0]](as_json)
    # A mistake in the last case should not wait for the proofs of the others.
    cases, summaries = [find_case(name) for name in names], []
    with closing(_results(names, smt, timeout, arch, workers)) as results:
        for number, (name, result) in enumerate(zip(names, results), 1):
            own_witness = witness.with_stem(f"{witness.stem}-{number}") if witness and len(cases) > 1 else witness
            saved = own_witness if result.witness is not None else None
            if saved and result.witness is not None:
                write_arrays(saved, result.witness)
            summaries.append({"case": name, **result.as_json(), "witness": saved and str(saved)})
            if not as_json:
                if len(cases) > 1:
                    say(name, "bold")
                _show(name, result, saved, arch)
    verdicts = [summary["verdict"] for summary in summaries]
    if as_json:
        whole: dict[str, Any] = summaries[0] if len(cases) == 1 else {"verdict": worst(verdicts), "results": summaries}
        say_json(whole)
    return exit_for(verdicts)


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


def _show(name: str, result: Result, witness: Path | None, arch: str | None) -> None:
    say_outcome(result.verdict, result.message)
    if witness is not None:
        say(
            "Replay: "
            + shlex.join(["warpproof", "run", name, "--inputs", str(witness), *(["--arch", arch] if arch else [])])
        )
    elif result.witness is not None:
        say("To keep this input, add --witness witness.npz")
    elif result:
        say(f"{describe_evidence(result)} No branch or address depends on the inputs.")
        _show_headroom(result.headroom)
    say(f"{result.seconds:.1f} s; {describe_provenance(result.provenance)}", "dim")
