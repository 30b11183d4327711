"""The arguments of `warpproof layout`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .options import Arch, AsJson, reported


def layout(
    instruction: Annotated[
        str | None,
        typer.Argument(
            metavar="[INSTRUCTION]", help="A PTX mnemonic, or a short name such as wmma.m16n16k16.s8. [default: list]"
        ),
    ] = None,
    operand: Annotated[str | None, typer.Argument(metavar="[OPERAND]", help="a, b, c or d. [default: all]")] = None,
    element: Annotated[str | None, typer.Option(metavar="ROW,COL", help="Find every copy of this element.")] = None,
    lane: Annotated[int | None, typer.Option(metavar="N", help="Show what this lane holds.")] = None,
    register: Annotated[int | None, typer.Option(metavar="N", help="Show what this register holds.")] = None,
    formula: Annotated[bool, typer.Option("--formula", help="Print the index formulas as CUDA functions.")] = False,
    svg: Annotated[Path | None, typer.Option(metavar="F.svg", help="Save a picture here.")] = None,
    arch: Arch = None,
    as_json: AsJson = False,
) -> None:
    """Show which lane and register hold which matrix element."""
    with reported(as_json):
        from ..layout import Query, show_layout

        query = Query(operand, element, lane, register)
        raise typer.Exit(show_layout(instruction, query, formula, svg, arch, as_json))
