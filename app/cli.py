"""The `warpproof` command."""

from __future__ import annotations

import signal
import sys
from typing import Annotated

import typer

from .commands import amx, app, bench, conform, demo, doctor, init, layout, prove, run, shuffle
from .terminal import say

cli = typer.Typer(
    help="Emulate Tensor Core kernels bit for bit, prove them with Z3, and check them on real GPUs.",
    epilog="Exit codes: 0 ran, proved or conforms; 1 refuted, fault or mismatch; 2 bad input; 3 undecided.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"warpproof {version('warpproof')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (
    demo.demo,
    app.app,
    layout.layout,
    shuffle.shuffle,
    amx.amx,
    init.init,
    run.run,
    prove.prove,
    conform.conform,
    bench.bench,
    doctor.doctor,
):
    cli.command()(command)


def main() -> None:
    # As an exception, a request to terminate lets temporary files and workers be cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cli(prog_name="warpproof")
