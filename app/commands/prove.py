"""The arguments of `warpproof prove`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .options import CASE_HELP, Arch, AsJson, Jobs, Scheduler, reported


def prove(
    cases: Annotated[list[str], typer.Argument(metavar="CASE...", help=f"{CASE_HELP} Or, alone: layouts, or papers.")],
    witness: Annotated[Path | None, typer.Option(metavar="F.npz", help="Save a counterexample here.")] = None,
    smt: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the obligations here as SMT-LIB.")] = None,
    timeout: Annotated[float, typer.Option(metavar="S", help="Seconds per case before 'undecided'.")] = 300,
    arch: Arch = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Prove a case's claim for all inputs, or find one that breaks it."""
    with reported(as_json):
        from ...verify.workers import Workers
        from ..prove import prove_cases

        raise typer.Exit(prove_cases(cases, witness, smt, timeout, arch, Workers(jobs, scheduler), as_json))
