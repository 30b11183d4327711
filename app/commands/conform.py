"""The arguments of `warpproof conform`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Arch, AsJson, BackendName, reported


def conform(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Recordings, ACVP, .rsp or AMX vectors, or folders. [default: built-in suite]"
        ),
    ] = None,
    backend: BackendName = "emulator",
    method: Annotated[str, typer.Option(metavar="M", help="Whose kernels do ML-KEM's ring arithmetic.")] = "ml-cube",
    arch: Arch = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="A campaign's seed. [default: 0]")] = None,
    results: Annotated[
        int | None, typer.Option(metavar="N", help="A campaign's Tensor Core results. [default: 1000000]")
    ] = None,
    programs: Annotated[
        int | None, typer.Option(metavar="N", help="A campaign's random programs. [default: 100]")
    ] = None,
    instructions: Annotated[
        int | None, typer.Option(metavar="N", help="An AMX campaign's random instructions. [default: 100000]")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a campaign's cases in this folder, or .tar.xz file.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="F.json", help="Save the report here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a back end against hardware recordings and known answers, or a device against the emulator.

    On a GPU or an AMX and with no PATH, a campaign of generated cases follows the built-in suite. Any of --seed,
    --results, --programs, --instructions and --record runs the campaign without that suite.
    """
    with reported(as_json):
        from ...verify.conformance import Campaign
        from ..conform import check_conformance

        options: dict[str, Any] = {"seed": seed, "results": results, "programs": programs, "record": record}
        options["instructions"] = instructions
        given = {name: value for name, value in options.items() if value is not None}
        campaign = Campaign(**given) if given else None
        raise typer.Exit(check_conformance(paths or [], backend, method, arch, campaign, report, as_json))
