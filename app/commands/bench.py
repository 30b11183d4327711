"""The arguments of `warpproof bench`."""

from __future__ import annotations

from typing import Annotated

import typer

from .options import AsJson, reported


def bench(
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="Timed runs of each workload.")] = 9,
    as_json: AsJson = False,
) -> None:
    """Time the emulator on one core, with its fault checks on. Outputs are checked first."""
    with reported(as_json):
        from ..bench import run_benchmarks

        raise typer.Exit(run_benchmarks(runs, as_json))
