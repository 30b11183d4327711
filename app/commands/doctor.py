"""The arguments of `warpproof doctor`."""

from __future__ import annotations

import typer

from .options import AsJson, reported


def doctor(as_json: AsJson = False) -> None:
    """List the back ends and tools that work here, and how to get the others."""
    with reported(as_json):
        from ..doctor import examine

        raise typer.Exit(examine(as_json))
