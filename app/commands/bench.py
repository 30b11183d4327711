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
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="On a GPU: methods, or a scheme such as ML-KEM-768. Repeatable. [default: all]"
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time the emulator on one core, or kernels and whole schemes on a device. Outputs are checked first."""
    with reported(as_json):
        from ..bench import run_benchmarks

        raise typer.Exit(run_benchmarks(backend, runs, as_json, only or ()))
