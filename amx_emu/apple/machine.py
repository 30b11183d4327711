"""Runs a linked program on numbers, for many instances at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.words import PLAIN, UNSIGNED, Word
from .assembly import Instruction, Program
from .linking import Linked, link
from .steps import REGISTER_BYTES, ROW, Copy, Lanes, Step, X, Y, Z

Bytes = NDArray[np.uint8]
Buffers = Mapping[str, NDArray[Any]]


class Machine:
    """`state` has a row of bytes for each instance: X, Y and Z, and later the buffers."""

    def __init__(self, linked: Linked, instances: int = 1) -> None:
        self.linked = linked
        self.state = np.zeros((instances, len(linked.stored)), np.uint8)

    def buffer(self, name: str, dtype: Any = np.uint8) -> NDArray[Any]:
        """A view, with a row for each instance."""
        return self.state[:, self.linked.buffers[name]].view(dtype)

    def run(self) -> None:
        for steps in self.linked.steps:
            self.take(steps)

    def take(self, steps: list[Step]) -> None:
        state = self.state
        for step in steps:
            if isinstance(step, Copy):
                target, source = step.indexers
                state[:, target] = state[:, source]
                continue
            result, lanes = step.operation.function(PLAIN, *map(self._read, step.sources)), step.target
            if lanes.strides is not None:
                self._read(lanes)[...] = result
            else:
                words = np.empty((len(state), *lanes.places.shape[:-1], 1), UNSIGNED[8 * lanes.width])
                words[..., 0] = result
                state[:, lanes.places] = words.view(np.uint8)

    def _read(self, lanes: Lanes) -> Word:
        state, places, dtype = self.state, lanes.places, UNSIGNED[8 * lanes.width]
        if lanes.strides is None:
            return state.take(places, axis=1).view(dtype)[..., 0]
        shape = (len(state), *places.shape[:-1])
        return np.ndarray(shape, dtype, state, places.item(0), (state.strides[0], *lanes.strides))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The registers after an instruction, each file with a row of 64 bytes for each register."""

    place: str
    instruction: Instruction
    x: Bytes
    y: Bytes
    z: Bytes


def _loaded(program: Program, buffers: Buffers) -> Machine:
    machine = Machine(link(program, {name: array.nbytes for name, array in buffers.items()}))
    for name, array in buffers.items():
        machine.buffer(name, array.dtype)[0] = array.ravel()
    return machine


def execute(program: Program, buffers: Buffers) -> dict[str, NDArray[Any]]:
    """The buffers as the program leaves them. Raises `Fault` if the program is undefined."""
    machine = _loaded(program, buffers)
    machine.run()
    return {name: machine.buffer(name, array.dtype).reshape(array.shape) for name, array in buffers.items()}


def trace(program: Program, buffers: Buffers) -> Iterator[Snapshot]:
    machine = _loaded(program, buffers)
    for number, (instruction, steps) in enumerate(zip(program.instructions, machine.linked.steps)):
        machine.take(steps)
        rows = machine.state[0, X:REGISTER_BYTES].reshape(-1, ROW).copy()
        yield Snapshot(str(program.place(number)), instruction, *np.split(rows, [Y // ROW, Z // ROW]))
