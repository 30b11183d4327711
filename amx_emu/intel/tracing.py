"""The tiles, one instruction at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..machine import Buffers, Bytes, states
from .assembly import MAX_ROWS, ROW, TILES, UNCONFIGURED, Instruction, Shapes, shapes_after
from .program import REGISTER_BYTES, Program


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The registers after an instruction."""

    place: str
    instruction: Instruction
    tiles: Bytes
    """[tile, row, byte], with zeros outside each tile's shape."""
    shapes: Shapes


def trace(program: Program, buffers: Buffers) -> Iterator[Snapshot]:
    shapes = UNCONFIGURED
    for place, instruction, state in states(program, buffers):
        shapes = shapes_after(instruction, shapes)
        yield Snapshot(place, instruction, state[:REGISTER_BYTES].reshape(TILES, MAX_ROWS, ROW).copy(), shapes)
