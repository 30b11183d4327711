"""The arguments of `warpproof demo`."""

from __future__ import annotations

import typer

from .options import reported


def demo() -> None:
    """Take the tour: fragments, a proof, a bug and ML-KEM. No GPU is needed."""
    with reported():
        from ..demo import tour

        raise typer.Exit(tour())
