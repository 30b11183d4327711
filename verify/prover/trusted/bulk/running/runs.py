"""A kernel and its reference, run on the same handles."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ......backends.cases.parts.plan import LaunchPlan, PlannedBuffer
from ......backends.compilers.compiled import CompiledKernel
from ......model.arrays import Indices, Word
from ......model.domains.words import Words, is_plain
from ......model.execution.machine import Machine
from ......model.execution.sequence import Interpreter, Outcome, Stage
from ......model.executor import execute_sequence
from ......model.instructions.assumptions import NAN_BITS, makes_nan
from ......model.ptx.syntax import Register
from .....deadline import GaveUp
from ...translation.floats import format_of
from ...words.given import Runnable
from ...words.runs import relied_on
from ...words.unrounded import is_on_floats
from .arrays import as_words
from .handles import Buffer
from .products import BulkWords

_LISTED_ELEMENTS = 64
"""The words of a smaller input are there from the start, since a launch may pass one by value."""
_NOW_AND_THEN = 64


def buffer_of(buffer: PlannedBuffer) -> Buffer:
    return Buffer(buffer.name, buffer.dtype.itemsize, buffer.size, False, format_of(buffer.dtype))


class _Machine(Machine):
    domain: BulkWords  # pyright: ignore[reportIncompatibleVariableOverride]

    def words_for(self, *operands: Word) -> Words:
        """The domain decides whether an operation on constant floats is folded."""
        self.domain.instruction = instruction = self.instruction
        return self.domain if is_on_floats(instruction.mnemonic) else super().words_for(*operands)

    def write(self, register: Register, threads: Indices, value: Word) -> None:
        if not self.time % _NOW_AND_THEN:
            self.domain.terms.check_time()
        if is_plain(value) and is_on_floats(self.instruction.mnemonic) and makes_nan(self.instruction, value):
            self.domain.terms.assumptions[NAN_BITS] = None
        super().write(register, threads, value)


class BulkRuns:
    def __init__(self, check_time: Callable[[], None], has_secrets: bool, over_reals: bool) -> None:
        self.words = BulkWords(check_time, has_secrets, over_reals)
        self.assumptions = self.words.terms.assumptions

    def _input(self, planned: PlannedBuffer) -> Word:
        buffer = buffer_of(planned)
        if planned.size > _LISTED_ELEMENTS and not planned.variable:
            return self.words.contents(buffer, planned.shape)
        offsets = np.arange(planned.size) * buffer.element_bytes
        return as_words(self.words.read_from(buffer, offsets, 8 * buffer.element_bytes), planned.shape)

    def execute(self, plan: LaunchPlan, kernel: Runnable, progress: Callable[[int, int], None]) -> Outcome:
        """Once it returns, no input makes the kernel fault."""
        if not isinstance(kernel, CompiledKernel) or plan.partial_launches:
            raise GaveUp("it is no whole launch of a CUDA kernel")
        launches = plan.bind({buffer.name: self._input(buffer) for buffer in plan.inputs})
        stages = [Stage(*pair) for pair in zip(kernel.programs, launches, strict=True)]
        outcome = execute_sequence(stages, self.words, progress=progress, interpreter=Interpreter(_Machine))
        self.assumptions |= dict.fromkeys(relied_on(plan, kernel, outcome))
        return outcome
