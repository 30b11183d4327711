"""Runs the steps of an AMX program on symbols."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .....amx_emu.steps import Compute, Copy, Lanes
from .....backends.cases.parts.plan import Start
from .....backends.compilers.amx import AmxKernel
from .....model.arrays import Indices, Word
from .....model.domains.words import PLAIN, is_plain
from .....model.execution.machine import Observer
from .....model.execution.sequence import Outcome
from .....model.ptx.syntax import TYPES, Instruction, Location, Register
from ....deadline import GaveUp
from .terms import AMX_REGISTERS, SymbolicWords


@dataclass
class _Sum:
    """Products that are yet to be added to the same lanes of Z. Together they make one term for each lane, not two for
    each product. Additions commute, so sums may overlap as long as their lanes are equally wide."""

    target: Lanes
    signs: tuple[bool, bool]
    number: int
    """Of the first instruction."""
    xs: list[Word] = field(default_factory=list)
    ys: list[Word] = field(default_factory=list)


class _Machine:
    def __init__(self, kernel: AmxKernel, words: SymbolicWords, observer: Observer) -> None:
        self.linked = kernel.linked
        self.words = words
        self.observer = observer
        self.state = words.lift(np.zeros(len(self.linked.stored), np.uint8))
        self.sums: dict[tuple[object, ...], _Sum] = {}
        self.is_owed = np.zeros(len(self.state), bool)
        """The bytes that some sum has yet to change."""

    def read(self, places: Indices) -> Word:
        self._settle(places)
        return self.words.settle(self.words.join(self.state[places]))

    def write(self, places: Indices, lanes: Word) -> None:
        self._settle(places)
        self.state[places] = self.words.lift(self.words.split(lanes, 8))

    def run(self) -> None:
        for number, steps in enumerate(self.linked.steps):
            for step in steps:
                if isinstance(step, Copy):
                    self._settle(np.concatenate([step.target, step.source]))
                    self.state[step.target] = self.state[step.source]
                elif (signs := step.operation.accumulates) and step.target.places.ndim == 3:
                    self._postpone(step, signs, number)
                else:
                    self._compute(step, number)

    def _compute(self, step: Compute, number: int) -> None:
        operation = step.operation
        operands = [self.read(lanes.places) for lanes in step.sources]
        if all(map(is_plain, operands)):
            result = operation.function(PLAIN, *(operand[None] for operand in operands))
        elif operation.is_integer:
            result = operation.function(self.words, *operands)
        else:
            place = self.linked.program.place(number)
            raise GaveUp(f"{place}: proofs of AMX programs do not cover Apple's floats, table look-ups or bit counts")
        self._assign(step.target, result, number)

    def _assign(self, target: Lanes, result: Word, number: int) -> None:
        shape = target.places.shape[:-1]
        result = np.broadcast_to(result, (1, *shape))[0].copy()
        program = self.linked.program
        instruction = Instruction(program.instructions[number].mnemonic, (), None, Location(program.place(number)))
        lanes = np.broadcast_to(np.arange(shape[-1]), shape)
        self.observer(instruction, Register("the lane", TYPES[f"b{8 * target.width}"]), lanes.ravel(), result.ravel())
        self.write(target.places, result)

    def _postpone(self, step: Compute, signs: tuple[bool, bool], number: int) -> None:
        x, y, target = step.sources
        if any(owed.target.width != target.width for owed in self.sums.values()):
            self._settle(target.places)
        key = target.places.tobytes(), target.places.shape, signs, x.width, y.width
        factors = [self.words.lift(self.read(lanes.places)).ravel() for lanes in (x, y)]
        owed = self.sums.setdefault(key, _Sum(target, signs, number))
        owed.xs.append(factors[0])
        owed.ys.append(factors[1])
        self.is_owed[target.places] = True

    def _settle(self, places: Indices) -> None:
        if not self.is_owed[places].any():
            return
        sums, self.sums, self.is_owed[:] = self.sums, {}, False
        for owed in sums.values():
            rows, columns = np.stack(owed.ys, 1), np.stack(owed.xs)
            products = self.words.dots(rows, columns, owed.signs[1], owed.signs[0], 8 * owed.target.width)
            self._assign(owed.target, self.words.add(products, self.read(owed.target.places)), owed.number)


def execute_on_symbols(
    kernel: AmxKernel, inputs: Mapping[str, Word], words: SymbolicWords, observer: Observer = lambda *_: None
) -> Outcome:
    machine = _Machine(kernel, words, observer)
    if kernel.opening:
        registers = np.arange(kernel.program.REGISTER_BYTES).reshape(-1, 1)
        machine.write(registers, words.blank(AMX_REGISTERS, np.zeros(len(registers), np.uint8)))
    places = {}
    for buffer in kernel.buffers:
        span = machine.linked.buffers[buffer.name]
        places[buffer.name] = np.arange(span.start, span.stop).reshape(*buffer.shape, -1)
        start = buffer.starting_words(inputs)
        machine.write(places[buffer.name], words.blank(buffer.name, start) if buffer.start is Start.BLANK else start)
    machine.run()
    names = [buffer.name for buffer in kernel.buffers if buffer.is_output]
    written = {name: np.asarray(machine.linked.stored[places[name]].all(-1)) for name in names}
    return Outcome({name: machine.read(places[name]) for name in names}, written)
