"""What is launched over which memory. With compiled code, it is all that a back end needs for a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.arrays import UNSIGNED, Word
from ....model.domains.words import is_plain
from ....model.execution.launch import LOCKSTEP, Allocation, BoundLaunch, ByValue, Dimensions, Pointer
from ....model.layouts.tensor_maps import MAP_BYTES, TensorMap
from ...files import Arrays


class Start(Enum):
    """What a buffer holds before the first launch."""

    INPUT = auto()
    """What each run is given."""
    DATA = auto()
    """Its `data`, in every run."""
    BLANK = auto()
    """Zeros in a run, and anything in a proof."""
    UNWRITTEN = auto()
    """Nothing that a result may depend on."""


@dataclass(frozen=True)
class PlannedScalar:
    name: str
    dtype: np.dtype[Any]
    data: bytes


@dataclass(frozen=True)
class PlannedElement(PlannedScalar):
    """A scalar whose value is that of an element of an input. Its `data` only takes up the room."""

    buffer: str
    index: int


@dataclass(frozen=True)
class PlannedBuffer:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    start: Start
    data: bytes = field(default=b"", repr=False)
    """For `Start.DATA`: its elements in C order, or the one that they all equal."""
    is_output: bool = False
    secret: tuple[range, ...] = ()
    """The bytes on which no branch, no address and no division may depend."""
    variable: str | None = None
    """The `__device__` or `__constant__` variable that holds it. It is then no parameter."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_constant(self) -> bool:
        """Whether it is no output, and has one value for all its elements."""
        return self.start is Start.DATA and not self.is_output and len(self.data) == self.dtype.itemsize

    @property
    def fixed(self) -> NDArray[Any]:
        elements = np.frombuffer(self.data, self.dtype)
        return elements.reshape(self.shape) if len(elements) == self.size else np.broadcast_to(elements, self.shape)

    def starting_words(self, inputs: Mapping[str, Word]) -> Word:
        """One constant is broadcast, and so takes no memory."""
        word = UNSIGNED[8 * self.dtype.itemsize]
        match self.start:
            case Start.INPUT:
                return inputs[self.name]
            case Start.DATA:
                return self.fixed.view(word)
            case Start.BLANK:
                return np.broadcast_to(np.zeros(1, word), self.shape)
            case Start.UNWRITTEN:
                # A GPU must put something there. All ones is a NaN in every float type, so a stray read tends to show.
                return np.broadcast_to(~np.zeros(1, word), self.shape)

    def allocation(self, inputs: Mapping[str, Word]) -> Allocation:
        return Allocation(
            self.name,
            self.starting_words(inputs),
            is_output=self.is_output,
            is_scratch=self.start is Start.UNWRITTEN,
            secret=self.secret,
            is_blank=self.start is Start.BLANK,
            variable=self.variable or "",
        )


PlannedArgument = PlannedScalar | PlannedBuffer


@dataclass(frozen=True)
class Member:
    """A scalar, or a pointer to element `offset` of a buffer, at byte `position` of a parameter."""

    position: int
    argument: PlannedArgument
    offset: int = 0
    tensor_map: TensorMap | None = None
    """If it is no plain pointer, but a map of the tensor that starts there."""


@dataclass(frozen=True)
class Passed:
    """The value of one parameter."""

    text: str
    members: tuple[Member, ...]
    size: int
    alignment: int
    is_struct: bool = False


@dataclass(frozen=True)
class Call:
    kernel: str | None
    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    passed: tuple[Passed, ...]
    chosen_blocks: tuple[int, ...] | None
    """None if they are all of the grid."""
    cluster: Dimensions | None = None

    @property
    def names(self) -> Iterator[str]:
        return (member.argument.name for value in self.passed for member in value.members)


@dataclass(frozen=True)
class LaunchPlan:
    """The calls run in order over the same buffers."""

    arguments: tuple[PlannedArgument, ...]
    calls: tuple[Call, ...]
    lockstep: bool = False

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What it takes for granted of the GPU, beyond what PTX promises. Every result states them."""
        return (LOCKSTEP,) if self.lockstep else ()

    @property
    def buffers(self) -> list[PlannedBuffer]:
        return [argument for argument in self.arguments if isinstance(argument, PlannedBuffer)]

    @property
    def inputs(self) -> list[PlannedBuffer]:
        return [buffer for buffer in self.buffers if buffer.start is Start.INPUT]

    @property
    def outputs(self) -> list[PlannedBuffer]:
        return [buffer for buffer in self.buffers if buffer.is_output]

    @property
    def variables(self) -> list[str]:
        """Of the module, that the plan fills."""
        return [buffer.variable for buffer in self.buffers if buffer.variable]

    @property
    def fixed(self) -> Arrays:
        """The scalars, and the buffers that start with data."""
        arrays = {}
        for argument in self.arguments:
            if isinstance(argument, PlannedScalar):
                arrays[argument.name] = np.frombuffer(argument.data, argument.dtype).reshape(())
            elif argument.start is Start.DATA:
                arrays[argument.name] = argument.fixed
        return arrays

    @property
    def partial_launches(self) -> str:
        """Says which part of each grid the emulator runs; empty if it runs all."""
        parts = []
        for number, call in enumerate(self.calls, 1):
            if call.chosen_blocks:
                blocks = f"{len(call.chosen_blocks):,} of the {prod(call.grid):,} blocks"
                parts.append(f"{blocks} of launch {number}" if len(self.calls) > 1 else blocks)
        return " and ".join(parts)

    def bind(self, inputs: Mapping[str, Word]) -> list[BoundLaunch]:
        """`inputs` holds plain or symbolic words."""
        allocations = {buffer.name: buffer.allocation(inputs) for buffer in self.buffers}
        variables = tuple(allocation for allocation in allocations.values() if allocation.variable)
        return [
            BoundLaunch(
                call.grid,
                call.block,
                call.shared_bytes,
                tuple(_value(passed, allocations) for passed in call.passed),
                call.chosen_blocks,
                label=f"launch {number + 1}" if len(self.calls) > 1 else "",
                number=number,
                lockstep=self.lockstep,
                variables=variables,
                cluster=call.cluster,
            )
            for number, call in enumerate(self.calls)
        ]


def _value(passed: Passed, allocations: Mapping[str, Allocation]) -> ByValue:
    content, pointers, unknowns = bytearray(passed.size), [], []
    for member in passed.members:
        argument, size = member.argument, member.argument.dtype.itemsize
        if isinstance(argument, PlannedScalar):
            data = argument.data
            if isinstance(argument, PlannedElement):
                word = allocations[argument.buffer].content.flat[argument.index : argument.index + 1]
                if is_plain(word):
                    data = word.tobytes()
                else:
                    unknowns.append((member.position, word))
            content[member.position : member.position + size] = data
        else:
            pointers.append(Pointer(member.position, allocations[argument.name], member.offset * size))
        if member.tensor_map is not None:
            content[member.position : member.position + MAP_BYTES] = member.tensor_map.encoded()
    maps = tuple(member.position for member in passed.members if member.tensor_map)
    return ByValue(passed.text, bytes(content), tuple(pointers), maps, tuple(unknowns))
