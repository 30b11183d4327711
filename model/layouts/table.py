"""Which lane and register hold which matrix element: one table, from which everything else derives.

Every Tensor Core layout is linear in the bits of the lane number and of the *slot*, the element's position in the
lane's registers counted from the low bits of register 0. So a layout is written as one step per bit: "c4" says that
this bit adds 4 to the column, "r8" that it adds 8 to the row, and "-" that it selects a second copy. Only
`mma.m8n8k4` on f16 has "p" steps, which choose among its four separate products.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..arrays import Indices


class Evidence(StrEnum):
    RECORDED = "recorded on hardware"
    OUTSIDE_SOURCE = "agrees with a named outside source"
    DOCUMENTED = "from documentation only"
    CARRIED_OVER = "assumed to be as on another GPU of its family"
    ASSUMED = "assumed to be as on sm_90"


@dataclass(frozen=True)
class Layout:
    element_bits: int
    lane_steps: tuple[str, ...]
    slot_steps: tuple[str, ...]
    slot_limit: int = 0
    """If the slots are no power of two, how many there are."""

    @property
    def lanes(self) -> int:
        """The threads that share it: a warp, or a warpgroup."""
        return 1 << len(self.lane_steps)

    @property
    def slots(self) -> int:
        return self.slot_limit or 1 << len(self.slot_steps)

    @property
    def register_bits(self) -> int:
        return max(32, self.element_bits)

    @property
    def slots_per_register(self) -> int:
        return self.register_bits // self.element_bits

    @property
    def registers(self) -> int:
        return self.slots // self.slots_per_register

    def _coordinates(self, axis: str) -> Indices:
        positions = (np.arange(self.lanes)[:, None] << len(self.slot_steps)) + np.arange(self.slots)
        total = np.zeros_like(positions)
        for bit, step in enumerate(self.slot_steps + self.lane_steps):
            if step[0] == axis:
                total += ((positions >> bit) & 1) * int(step[1:])
        return total

    @cached_property
    def rows(self) -> Indices:
        """The row of each [lane, slot]."""
        return self._coordinates("r")

    @cached_property
    def columns(self) -> Indices:
        """The column of each [lane, slot]."""
        return self._coordinates("c")

    @cached_property
    def products(self) -> Indices:
        """Which of the warp's separate products each [lane, slot] belongs to."""
        return self._coordinates("p")

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.rows.max()) + 1, int(self.columns.max()) + 1

    @cached_property
    def elements(self) -> Indices:
        """The row-major element number of each [lane, slot]."""
        return self.rows * self.shape[1] + self.columns

    @cached_property
    def positions(self) -> Indices:
        """lane * slots + slot of each [row, column]; of its first copy, where there are several."""
        return np.unique(self.elements, return_index=True)[1].reshape(self.shape)

    @cached_property
    def stacked(self) -> Layout:
        """The matrices of the separate products, each below the one before, as the layout of one matrix."""
        lane_steps = (f"r{int(step[1:]) * self.shape[0]}" if step[0] == "p" else step for step in self.lane_steps)
        return replace(self, lane_steps=tuple(lane_steps))

    def holder(self, row: int, column: int) -> tuple[int, int]:
        """The lane and the slot that hold an element."""
        return divmod(int(self.positions[row, column]), self.slots)

    def transposed(self) -> Layout:
        swap = str.maketrans("rc", "cr")
        lane_steps, slot_steps = ([step.translate(swap) for step in s] for s in (self.lane_steps, self.slot_steps))
        return replace(self, lane_steps=tuple(lane_steps), slot_steps=tuple(slot_steps))


BitSteps = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class MatrixInstruction:
    """D = A B + C for one family ("wmma" or "mma"), shape and set of input types.

    C and D share a layout when they share a type.
    """

    family: str
    input_types: tuple[str, ...]
    accumulator_types: tuple[str, ...]
    min_capability: int
    a: Layout
    b: Layout
    accumulator_steps: BitSteps
    f16_accumulator_steps: BitSteps | None = None
    """Where they differ from those of the other accumulator type."""
    orders: tuple[str, str] | None = None
    """The .row or .col of A and of B, where each choice has its own register layout and so its own row."""

    @cached_property
    def shape(self) -> str:
        return f"m{self.a.shape[0]}n{self.b.shape[1]}k{self.a.shape[1]}"

    def accumulator(self, element_type: str | None = None) -> Layout:
        element_type = element_type or self.accumulator_types[0]
        steps = self.accumulator_steps
        if element_type == "f16" and self.f16_accumulator_steps is not None:
            steps = self.f16_accumulator_steps
        return Layout(ELEMENT_BITS[element_type], *steps)

    def evidence(self, capability: int) -> Evidence:
        """All rows were recorded on an H100. NVIDIA documents `mma`; it leaves `wmma` layouts unspecified."""
        if capability == 90:
            return Evidence.RECORDED
        if self.family != "wmma":
            return Evidence.DOCUMENTED
        # ConvKyber measured this one on sm_86 and sm_87, and ML-Cube on sm_89.
        if self is WMMA_INT8 and capability in (86, 87, 89):
            return Evidence.OUTSIDE_SOURCE
        return Evidence.ASSUMED


INTEGER_INPUT_BITS = {"b1": 1, "s4": 4, "u4": 4, "s8": 8, "u8": 8}
FLOAT_INPUT_BITS = {"e4m3": 8, "e5m2": 8, "f16": 16, "bf16": 16, "tf32": 32, "f64": 64}
ELEMENT_BITS = INTEGER_INPUT_BITS | FLOAT_INPUT_BITS | {"s32": 32, "f32": 32}
_INT8, _INT4, _BIT, _S32 = ("s8", "u8"), ("s4", "u4"), ("b1",), ("s32",)
_FP8, _F16, _BF16, _TF32, _F64 = ("e4m3", "e5m2"), ("f16",), ("bf16",), ("tf32",), ("f64",)
_F32, _F32_OR_F16 = ("f32",), ("f32", "f16")


def _steps(text: str) -> BitSteps:
    lane, slot = text.split("|")
    return tuple(lane.split()), tuple(slot.split())


def _row(
    family: str, inputs: tuple[str, ...], accumulators: tuple[str, ...], capability: int, a: str, b: str, c: str
) -> MatrixInstruction:
    """Each layout is "lane steps | slot steps"."""
    bits = ELEMENT_BITS[inputs[0]]
    a_layout, b_layout = Layout(bits, *_steps(a)), Layout(bits, *_steps(b))
    return MatrixInstruction(family, inputs, accumulators, capability, a_layout, b_layout, _steps(c))


def _quad_pair_row(a_order: str, b_order: str) -> MatrixInstruction:
    """Volta's instruction: lanes 4p to 4p + 3 and the four lanes 16 above them compute product p."""
    a = {"row": "r1 r2 p1 p2 r4 | c1 c2", "col": "c1 c2 p1 p2 r4 | r1 r2"}[a_order]
    b = {"row": "r1 r2 p1 p2 c4 | c1 c2", "col": "c1 c2 p1 p2 c4 | r1 r2"}[b_order]
    row = _row("mma", _F16, _F32_OR_F16, 75, a, b, "r1 c2 p1 p2 r4 | c1 r2 c4")
    return replace(row, f16_accumulator_steps=_steps("r1 r2 p1 p2 r4 | c1 c2 c4"), orders=(a_order, b_order))


_A32, _B32 = "c1 c2 r1 r2 r4 |", "r1 r2 c1 c2 c4 |"
_A16, _B16 = "c2 c4 r1 r2 r4 | c1", "r2 r4 c1 c2 c4 | r1"
_A8, _B8 = "c4 c8 r1 r2 r4 | c1 c2", "r4 r8 c1 c2 c4 | r1 r2"
_A4, _B4 = "c8 c16 r1 r2 r4 | c1 c2 c4", "r8 r16 c1 c2 c4 | r1 r2 r4"
_A1, _B1 = "c32 c64 r1 r2 r4 | c1 c2 c4 c8 c16", "r32 r64 c1 c2 c4 | r1 r2 r4 r8 r16"
_C, _C_WIDE = "c2 c4 r1 r2 r4 | c1", "r2 r4 c1 c2 c4 | r1 c8 c16"

MATRIX_INSTRUCTIONS = (
    _row("wmma", _INT8, _S32, 75, f"{_A8} r8", f"{_B8} c8", f"{_C} r8 c8"),
    _row("wmma", _INT8, _S32, 75, f"{_A8} r8 r16", _B8, f"{_C} r8 r16"),
    _row("wmma", _INT8, _S32, 75, _A8, f"{_B8} c8 c16", _C_WIDE),
    _row("wmma", _INT4, _S32, 75, _A4, _B4, _C),
    _row("wmma", _BIT, _S32, 75, _A1, _B1, _C),
    _row("mma", _INT8, _S32, 75, _A8, _B8, _C),
    _row("mma", _INT8, _S32, 80, f"{_A8} r8", _B8, f"{_C} r8"),
    _row("mma", _INT8, _S32, 80, f"{_A8} r8 c16", f"{_B8} r16", f"{_C} r8"),
    _row("mma", _INT4, _S32, 75, _A4, _B4, _C),
    _row("mma", _INT4, _S32, 80, f"{_A4} r8", _B4, f"{_C} r8"),
    _row("mma", _INT4, _S32, 80, f"{_A4} r8 c32", f"{_B4} r32", f"{_C} r8"),
    _row("mma", _BIT, _S32, 75, _A1, _B1, _C),
    _row("mma", _BIT, _S32, 80, f"{_A1} r8", _B1, f"{_C} r8"),
    _row("mma", _BIT, _S32, 80, f"{_A1} r8 c128", f"{_B1} r128", f"{_C} r8"),
    # An f16 WMMA fragment has eight registers whatever its shape, as on Volta. Products read the first copy only.
    _row("wmma", _F16, _F32_OR_F16, 75, f"{_A16} r8 c8 -", f"{_B16} r8 c8 -", f"{_C} r8 c8"),
    _row("wmma", _F16, _F32_OR_F16, 75, f"{_A16} r8 c8 r16", f"{_B16} r8 - -", f"{_C} r8 r16"),
    _row("wmma", _F16, _F32_OR_F16, 75, f"{_A16} c8 - -", f"{_B16} c8 r8 c16", _C_WIDE),
    _row("wmma", _BF16, _F32, 80, f"{_A16} r8 c8", f"{_B16} r8 c8", f"{_C} r8 c8"),
    _row("wmma", _BF16, _F32, 80, f"{_A16} r8 c8 r16", f"{_B16} r8", f"{_C} r8 r16"),
    _row("wmma", _BF16, _F32, 80, f"{_A16} c8", f"{_B16} c8 r8 c16", _C_WIDE),
    _row("wmma", _TF32, _F32, 80, f"{_A32} r8 c4", f"{_B32} r4 c8", f"{_C} r8 c8"),
    _row("wmma", _F64, _F64, 80, _A32, _B32, _C),
    *(_quad_pair_row(a_order, b_order) for a_order in ("row", "col") for b_order in ("col", "row")),
    _row("mma", _F16, _F32_OR_F16, 75, f"{_A16} r8", _B16, f"{_C} r8"),
    _row("mma", _F16, _F32_OR_F16, 80, f"{_A16} r8 c8", f"{_B16} r8", f"{_C} r8"),
    _row("mma", _BF16, _F32, 80, f"{_A16} r8", _B16, f"{_C} r8"),
    _row("mma", _BF16, _F32, 80, f"{_A16} r8 c8", f"{_B16} r8", f"{_C} r8"),
    _row("mma", _TF32, _F32, 80, f"{_A32} r8", _B32, f"{_C} r8"),
    _row("mma", _TF32, _F32, 80, f"{_A32} r8 c4", f"{_B32} r4", f"{_C} r8"),
    _row("mma", _FP8, _F32_OR_F16, 89, f"{_A8} r8", _B8, f"{_C} r8"),
    _row("mma", _FP8, _F32_OR_F16, 89, f"{_A8} r8 c16", f"{_B8} r16", f"{_C} r8"),
    _row("mma", _F64, _F64, 80, _A32, _B32, _C),
    _row("mma", _F64, _F64, 90, f"{_A32} r8", _B32, f"{_C} r8"),
    _row("mma", _F64, _F64, 90, f"{_A32} r8 c4", f"{_B32} r4", f"{_C} r8"),
    _row("mma", _F64, _F64, 90, f"{_A32} r8 c4 c8", f"{_B32} r4 r8", f"{_C} r8"),
)
WMMA_INT8 = MATRIX_INSTRUCTIONS[0]
"""The 16 x 16 x 16 int8 WMMA product, on which ConvKyber and ML-Cube are built."""


def tile_stack(tiles: int, transposed: bool) -> Layout:
    """The 8 x 8 tiles of `ldmatrix` and `stmatrix`, one per register, stacked: tile i is rows 8i to 8i + 7."""
    tile = Layout(16, ("c2", "c4", "r1", "r2", "r4"), ("c1",))
    tile = tile.transposed() if transposed else tile
    return Layout(16, tile.lane_steps, tile.slot_steps + ("r8", "r16")[: tiles.bit_length() - 1])


def byte_tile_stack(tiles: int) -> Layout:
    """The transposed 16 x 16 tiles of bytes of Blackwell's `ldmatrix`, two registers each, stacked.

    It has not been recorded. It is what `Copy_Traits<SM100_U8x16_LDSM_T>` of NVIDIA's CUTLASS implies.
    """
    return Layout(8, ("r4", "r8", "c1", "c2", "c4"), ("r1", "r2", "c8", "r16")[: 2 + tiles])


def find_matrix_instruction(
    family: str, shape: str, element_type: str, orders: tuple[str, str] = ("row", "col")
) -> MatrixInstruction | None:
    """The row for an input type. An accumulator type finds any row with that accumulator, as `wmma.load.c` needs."""
    rows = [row for row in MATRIX_INSTRUCTIONS if (row.family, row.shape) == (family, shape)]
    rows = [row for row in rows if row.orders in (None, orders)]
    matches = [row for row in rows if element_type in row.input_types]
    matches += [row for row in rows if element_type in row.accumulator_types]
    return matches[0] if matches else None


def column_order(producer: Layout, consumer: Layout, slots: tuple[int, ...]) -> tuple[int, ...] | None:
    """The permutation P that an in-lane shuffle induces, or None if it does more than permute columns.

    The consumer's slot i takes the producer's slot `slots[i]`; its column j is then the producer's column result[j].
    """
    seen = np.empty(consumer.shape, np.int64)
    seen[consumer.rows, consumer.columns] = producer.elements[:, slots]
    rows, columns = np.divmod(seen, producer.shape[1])
    if (rows != np.arange(len(rows))[:, None]).any() or (columns != columns[0]).any():
        return None
    return tuple(columns[0].tolist())
