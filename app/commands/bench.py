"""The arguments of `warpproof bench`."""

from __future__ import annotations

from typing import Annotated

import typer

from .options import AsJson, BackendName, reported


def bench(
    backend: BackendName = "emulator",
    runs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Timed runs of each workload. [default: 9; on AMX 10000]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time the emulator on one core, or the papers' methods on a device. Outputs are checked first."""
    with reported(as_json):
        from ..bench import run_benchmarks

        raise typer.Exit(run_benchmarks(backend, runs, as_json))
