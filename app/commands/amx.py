"""The arguments of `warpproof amx`."""

from __future__ import annotations

from typing import Annotated

import typer

from .options import AsJson, reported

_HELP = (
    "An instruction, as in: mac16 z_row=1 skip_z, or: mac16 0x8100000. Or a .amx file, an AMX case, or a built-in one "
    "such as amx-cyclic-509."
)


def amx(
    what: Annotated[list[str], typer.Argument(metavar="WHAT...", help=_HELP)],
    listing: Annotated[
        bool, typer.Option("--list", help="Print a program as assembly, with its words and operands.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Encode an AMX instruction and explain Apple's bit by bit, or count or list a program's."""
    with reported(as_json):
        from ..amx import show_amx

        raise typer.Exit(show_amx(" ".join(what), listing, as_json))
