"""X, Y and Z, one instruction at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..machine import Buffers, Bytes, states
from .assembly import Instruction
from .program import Program
from .registers import REGISTER_BYTES, ROW, X, Y, Z


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The registers after an instruction, each file with a row of 64 bytes for each register."""

    place: str
    instruction: Instruction
    x: Bytes
    y: Bytes
    z: Bytes


def trace(program: Program, buffers: Buffers) -> Iterator[Snapshot]:
    for place, instruction, state in states(program, buffers):
        rows = state[X:REGISTER_BYTES].reshape(-1, ROW).copy()
        yield Snapshot(place, instruction, *np.split(rows, [Y // ROW, Z // ROW]))
