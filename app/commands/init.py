"""The arguments of `warpproof init`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .options import reported


def init(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="A CUDA or PTX file.")],
    kernel: Annotated[
        str | None,
        typer.Option(metavar="NAME", help='Which kernel, or an instance such as "f<4>". [default: the only one]'),
    ] = None,
    include: Annotated[
        list[Path] | None, typer.Option("-I", metavar="DIR", help="A folder of headers. Repeatable.")
    ] = None,
    defines: Annotated[list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="A macro. Repeatable.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="F.toml", help="[default: case.toml beside FILE]")] = None,
) -> None:
    """Write a starting case from a kernel's signature."""
    with reported():
        from ..init import write_case

        raise typer.Exit(write_case(source, kernel, include or [], defines or [], out))
