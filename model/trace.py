"""The run of one warp, recorded so that it can be stepped through in either direction.

Only what each step changes is kept, and only for a window of steps. A run is deterministic, so any other window can be
had by running again.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .architectures import WARP_SIZE
from .arrays import Indices, Word
from .domains.storage import parts
from .domains.unwritten import TrackedWords
from .dtypes import as_dtype
from .errors import Fault
from .execution.code.program import RegisterFragment
from .execution.launch import BoundLaunch
from .execution.machine import Machine, Watcher
from .execution.memory.regions import Region, byte_in
from .execution.races.accesses import Access
from .instructions.decoding.fragments import to_matrices, unpack
from .layouts.hopper import WARPGROUP_ROWS, WARPGROUP_SIZE
from .layouts.shared_operands import SharedMatrix, SharedOperand
from .layouts.shared_tiles import DESCRIBED_BITS, Descriptor
from .layouts.table import ELEMENT_BITS, Layout
from .ptx.names import readable_name
from .ptx.syntax import Instruction, Location, Register

STEPS_KEPT = 20_000
Values = np.ma.MaskedArray[Any, Any]
"""Masked where a bit is unwritten."""

_WARP_ROWS = WARPGROUP_ROWS * WARP_SIZE // WARPGROUP_SIZE
_WORDS = TrackedWords()
_ELEMENT_DTYPES: dict[str, Any] = {"s4": "i1", "s8": "i1", "s32": "i4", "f16": "f2", "f32": "f4", "tf32": "f4"}
_ELEMENT_DTYPES |= {"f64": "f8", "bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}


@dataclass(frozen=True)
class TracedAccess:
    space: str
    buffer: str
    writes: bool
    size: int
    """Of each piece, in bytes."""
    lanes: tuple[int, ...]
    offsets: tuple[int, ...]
    """In bytes from the start of the buffer. A matrix instruction has several pieces for each lane."""


@dataclass(frozen=True)
class TraceStep:
    number: int
    """Among all the steps of this warp, from 0."""
    instruction: Instruction
    text: str
    """Its line of PTX."""
    lanes: int
    """The mask of the lanes that took the step."""
    active: int
    """Of those in which its guard held."""
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    accesses: tuple[TracedAccess, ...]
    fragments: tuple[RegisterFragment, ...] = field(repr=False)

    @property
    def location(self) -> Location:
        return self.instruction.location


@dataclass(frozen=True)
class Stored:
    """Where a descriptor found an operand."""

    variable: str
    start: int
    """The variable's own shared address."""
    matrix: SharedMatrix


@dataclass(frozen=True)
class Matrix:
    """An operand of a matrix instruction. `layout` says which lane and register hold each of its `values`.

    There is none for one that is `stored` in shared memory, nor for "E", the column of each element of a sparse A. Of a
    `wgmma`, a warp has all of B, and of the others 16 rows from `first_row` on.
    """

    operand: str
    element_type: str
    is_result: bool
    layout: Layout | None
    registers: tuple[str, ...]
    values: Values
    first_row: int = 0
    stored: Stored | None = None


class _Product(NamedTuple):
    """What the warp's part of a `wgmma` read. `c` is [lane, register]."""

    a: Word
    b: Word
    c: Word
    first_row: int


class Trace(Watcher, Sequence[TraceStep]):
    """The kept steps, in order. `total` counts all that the warp took, and `fault` is what ended the run, if any."""

    def __init__(
        self, launch: BoundLaunch, first_thread: int, ptx: str, first: int = 0, limit: int = STEPS_KEPT
    ) -> None:
        self._launch = launch
        self._first_thread = first_thread
        self._lines = ptx.split("\n")
        self._window = range(first, first + limit)
        self.start()

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def registers(self, index: int) -> dict[str, Values]:
        """The 32 lanes of every register that has been written, after step `index` of those kept."""
        number = self._steps[index].number
        known = [(numbers[at], r) for r, (numbers, _) in self._changes.items() if (at := _latest(numbers, number)) >= 0]
        # Of registers that share a name in different scopes, the one written last is shown.
        return {r.name: _masked(self._value(r, number)) for _, r in sorted(known, key=lambda pair: pair[0])}

    def matrices(self, index: int) -> list[Matrix]:
        """The operands of step `index` as they were before it, and then its result."""
        step = self._steps[index]
        matrices = self._warpgroup_operands(step) if step.number in self._products else self._warp_operands(step)
        if (columns := self._kept.get(step.number)) is not None:
            values, first_row = np.ma.MaskedArray(columns, False), matrices[0].first_row
            matrices.insert(1, Matrix("E", "columns of A", False, None, (), values, first_row))
        return matrices

    def _registers_of(self, fragment: RegisterFragment, number: int) -> Word:
        return _WORDS.stack([self._value(r, number) if isinstance(r, Register) else r for r in fragment.members])

    def _warp_operands(self, step: TraceStep) -> list[Matrix]:
        mnemonic, matrices = step.instruction.mnemonic, []
        is_by_columns = mnemonic.startswith(("wmma.load", "wmma.store")) and ".col" in mnemonic
        fragments = sorted(step.fragments if step.active else (), key=lambda fragment: fragment.is_written)
        for fragment, (operand, type_) in zip(fragments, _operands(mnemonic)):
            registers = self._registers_of(fragment, step.number if fragment.is_written else step.number - 1)
            layout = fragment.layout.transposed() if is_by_columns else fragment.layout
            matrices.append(_held(operand, type_, fragment._replace(layout=layout), registers))
        return matrices

    def _warpgroup_operands(self, step: TraceStep) -> list[Matrix]:
        product, modifiers = self._products[step.number], step.instruction.mnemonic.split(".")
        d_type, a_type, b_type = (modifier for modifier in modifiers if modifier in ELEMENT_BITS)
        d, c, *held = (f._replace(layout=_of_one_warp(f.layout)) for f in step.fragments)
        if held:
            a = _held("A", a_type, held[0], self._registers_of(held[0], step.number - 1))
        else:
            a = self._from_shared(step, "A", a_type, product.a)
        result = _held("D", d_type, d, self._registers_of(d, step.number))
        a, c, d = (replace(m, first_row=product.first_row) for m in (a, _held("C", d_type, c, product.c), result))
        return [a, self._from_shared(step, "B", b_type, product.b), c, d]

    def _from_shared(self, step: TraceStep, name: str, type_: str, words: Word) -> Matrix:
        _, a, b, *rest = step.instruction.operands
        operand, stored = a if name == "A" else b, None
        if isinstance(operand, Register):
            descriptor = Descriptor.of(int(parts(self._value(operand, step.number - 1))[0][0]))
            may_transpose = ELEMENT_BITS[type_] == 16
            is_transposed = may_transpose and rest[-2 if name == "A" else -1] == 1
            shape = WARPGROUP_ROWS if name == "A" else len(words), words.shape[1]
            matrix = SharedMatrix(SharedOperand(name.lower(), type_, shape, may_transpose), descriptor, is_transposed)
            start = max(start for start in self._variables if start <= descriptor.start)
            stored = Stored(self._variables[start], start, matrix)
        return Matrix(name, type_, False, None, (), _masked(words, _ELEMENT_DTYPES.get(type_)), stored=stored)

    def _value(self, register: Register, number: int) -> Word:
        numbers, values = self._changes.get(register, ([], []))
        at = _latest(numbers, number)
        return values[at] if at >= 0 else _WORDS.unwritten(register.type.bits, WARP_SIZE)

    def start(self) -> None:
        self.total = 0
        self.fault: Fault | None = None
        self._steps: list[TraceStep] = []
        self._changes: dict[Register, tuple[list[int], list[Word]]] = {}
        """The numbers of the steps that wrote each register, and what it held after them."""
        self._accesses: list[TracedAccess] = []
        self._products: dict[int, _Product] = {}
        self._kept: dict[int, Indices] = {}
        """Both by the number of the step."""
        self._variables: dict[int, str] = {}
        """Those that a `wgmma` has read, by their address in a descriptor."""

    def _own(self, machine: Machine, threads: Indices) -> tuple[slice, Indices]:
        """Where this warp's threads are among these, and their lanes."""
        first = self._first_thread - machine.first_thread if machine.launch is self._launch else -WARP_SIZE
        span = slice(*threads.searchsorted([first, first + WARP_SIZE]))
        return span, threads[span] - first

    def accessed(self, machine: Machine, region: Region, access: Access) -> None:
        if machine.step.shape and machine.launch is self._launch:
            self._variables[region.placement.address % (1 << DESCRIBED_BITS)] = readable_name(region.name)
        span, lanes = self._own(machine, access.threads)
        if len(lanes) and self.total in self._window:
            offsets = np.broadcast_to(access.offsets, access.threads.shape)[span]
            places = tuple(lanes.tolist()), tuple(byte_in(region, offsets).tolist())
            self._accesses.append(
                TracedAccess(region.space, readable_name(region.name), access.mode.writes, access.size, *places)
            )

    def multiplied(self, machine: Machine, threads: Indices, a: Word, b: Word, c: Word) -> None:
        span, lanes = self._own(machine, threads)
        if len(lanes) and self.total in self._window:
            warpgroup, first_row = divmod(int(span.start) // WARP_SIZE * _WARP_ROWS, WARPGROUP_ROWS)
            own = a[warpgroup, first_row : first_row + _WARP_ROWS], b[warpgroup], c[:, span].T
            self._products[self.total] = _Product(*(_WORDS.lift(words.copy()) for words in own), first_row=first_row)

    def kept(self, machine: Machine, threads: Indices, columns: Indices) -> None:
        span, lanes = self._own(machine, threads)
        if len(lanes) and self.total in self._window:
            by_warp = columns.reshape(-1, _WARP_ROWS, columns.shape[-1])
            self._kept[self.total] = by_warp[span.start // WARP_SIZE].copy()

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        if not len(lanes := self._own(machine, threads)[1]):
            return
        step, number, (span, active_lanes) = machine.step, self.total, self._own(machine, active)
        self.total += 1
        written = step.writes if len(active_lanes) and number < self._window.stop else ()
        for register in written:
            value = self._value(register, number).copy()
            value[active_lanes] = _WORDS.lift(machine.read(register, active[span]))
            numbers, values = self._changes.setdefault(register, ([], []))
            if number < self._window.start:
                del numbers[:], values[:]
            numbers.append(number)
            values.append(value)
        if number in self._window:
            text = " ".join(self._lines[step.instruction.location.ptx.line - 1].split())
            taking, enabled = (int((1 << chosen).sum()) for chosen in (lanes, active_lanes))
            reads, writes = (tuple(register.name for register in used) for used in (step.reads, step.writes))
            accesses = tuple(self._accesses)
            self._steps.append(
                TraceStep(number, step.instruction, text, taking, enabled, reads, writes, accesses, step.fragments)
            )
        self._accesses.clear()


def _latest(numbers: list[int], number: int) -> int:
    return bisect_right(numbers, number) - 1


def _masked(words: Word, dtype: Any = None) -> Values:
    value, unwritten = parts(words)
    return np.ma.MaskedArray(value.copy().view(as_dtype(dtype or value.dtype)), unwritten != 0)


def _held(operand: str, type_: str, fragment: RegisterFragment, registers: Word) -> Matrix:
    """From [lane, register]."""
    layout = fragment.layout.stacked
    elements = unpack(_WORDS, _WORDS.lift(registers), layout, signed=type_ == "s4")
    values = _masked(to_matrices(elements, layout)[0], _ELEMENT_DTYPES.get(type_))
    names = tuple(r.name if isinstance(r, Register) else "" for r in fragment.members)
    return Matrix(operand, type_, fragment.is_written, layout, names, values)


def _of_one_warp(layout: Layout) -> Layout:
    return replace(layout, lane_steps=layout.lane_steps[: WARP_SIZE.bit_length() - 1])


def _operands(mnemonic: str) -> list[tuple[str, str]]:
    """The name and the element type of each source and then of the result."""
    modifiers = mnemonic.split(".")
    types = [modifier for modifier in modifiers if modifier in ELEMENT_BITS]
    if "mma" in modifiers:
        d, a, b, c = types if len(types) == 4 else (types[0], "f16", "f16", types[1])
        return [("A", a), ("B", b), ("C", c), ("D", d)]
    if modifiers[0] == "wmma":
        return [(next(modifier for modifier in modifiers if len(modifier) == 1).upper(), types[0])]
    return [("tiles", "b16")] * 2
