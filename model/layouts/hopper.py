"""The rows of the layout table for sparse products and for `wgmma`.

A sparse A keeps two of the four *units* in each chunk of a row, and lies as a dense A of half the width. A unit has
16 bits, or 8 for narrower types, so a tf32 element is two of them. Its metadata is a matrix of [row, chunk] whose
elements have 4 bits: the places of the two units. There a "p" step is a bit of the sparsity selector.

A warpgroup's layouts are those of `mma.m16n8`, with two more steps for the number of the warp.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from ..architectures import WARP_SIZE
from .shared_tiles import CORE_ROWS
from .table import ELEMENT_BITS, Layout, MatrixInstruction, find_matrix_instruction

WARPGROUP_SIZE = 4 * WARP_SIZE
WARPGROUP_ROWS, MAX_COLUMNS = 64, 256
_ROW_BITS = 256
"""Of a row of A in one `wgmma`."""
_WARP_STEPS = ("r16", "r32")
_QUAD_STEPS = ("r1", "r2", "r4")


def unit_bits(element_type: str) -> int:
    return 16 if ELEMENT_BITS[element_type] >= 16 else 8


def _metadata(element_type: str, is_long: bool) -> Layout:
    """A long row of A fills four registers, and a short one two."""
    if unit_bits(element_type) == 16:
        return Layout(4, (*(("c4", "p1") if is_long else ("p1", "p2")), *_QUAD_STEPS), ("c1", "c2", "r8"))
    return Layout(4, ("r8", "c8" if is_long else "p1", *_QUAD_STEPS), ("c1", "c2", "c4"))


@dataclass(frozen=True)
class SparseInstruction:
    """`mma.sp`. The row's A has only the elements that are kept."""

    row: MatrixInstruction
    metadata: Layout

    @property
    def shape(self) -> str:
        return f"m16n8k{self.row.b.shape[0]}"


def _sparse(element_type: str, is_long: bool) -> SparseInstruction:
    kept = _ROW_BITS // ELEMENT_BITS[element_type] // (1 if is_long else 2)
    dense = find_matrix_instruction("mma", f"m16n8k{kept}", element_type)
    assert dense is not None
    row = replace(dense, family="mma.sp", b=replace(dense.b, slot_steps=(*dense.b.slot_steps, f"r{kept}")))
    if element_type == "e4m3":
        row = replace(row, accumulator_types=("f32",))
    return SparseInstruction(replace(row, min_capability=max(80, row.min_capability)), _metadata(element_type, is_long))


SPARSE_INSTRUCTIONS = (
    *(_sparse(name, is_long) for name in ("s8", "s4", "f16", "bf16", "tf32") for is_long in (False, True)),
    _sparse("e4m3", is_long=True),
)


def find_sparse_instruction(shape: str, element_type: str) -> SparseInstruction | None:
    fitting = (each for each in SPARSE_INSTRUCTIONS if each.shape == shape and element_type in each.row.input_types)
    return next(fitting, None)


def _of_warpgroup(layout: Layout) -> Layout:
    return replace(layout, lane_steps=(*layout.lane_steps, *_WARP_STEPS))


@dataclass(frozen=True)
class WarpgroupInstruction:
    """`wgmma` for one set of input types, at any N. B is always in shared memory, and A may be."""

    tile: MatrixInstruction
    """The `mma.m16n8` whose A and accumulator each warp has."""
    is_sparse: bool

    @property
    def depth(self) -> int:
        """Its K."""
        return self.tile.a.shape[1] * (2 if self.is_sparse else 1)

    @property
    def widths(self) -> list[int]:
        """Each N that it has."""
        every = range(CORE_ROWS, MAX_COLUMNS + 1, CORE_ROWS)
        return [n for n in every if "s32" not in self.tile.accumulator_types or n <= 32 or n % 16 == 0]

    @property
    def may_transpose(self) -> bool:
        return self.tile.a.element_bits == 16

    def shape(self, width: int) -> str:
        return f"m{WARPGROUP_ROWS}n{width}k{self.depth}"

    @property
    def a(self) -> Layout:
        return _of_warpgroup(self.tile.a)

    @property
    def metadata(self) -> Layout:
        return _of_warpgroup(_metadata(self.tile.input_types[0], is_long=True))

    def accumulator(self, width: int, element_type: str | None = None) -> Layout:
        return _tiled(self.tile.accumulator(element_type), width // CORE_ROWS)


@cache
def _tiled(tile: Layout, tiles: int) -> Layout:
    steps = tuple(f"c{CORE_ROWS << bit}" for bit in range((tiles - 1).bit_length()))
    return replace(_of_warpgroup(tile), slot_steps=tile.slot_steps + steps, slot_limit=tile.slots * tiles)


def _warpgroup(element_type: str, is_sparse: bool) -> WarpgroupInstruction:
    tile = find_matrix_instruction("mma", f"m16n8k{_ROW_BITS // ELEMENT_BITS[element_type]}", element_type)
    assert tile is not None
    return WarpgroupInstruction(tile, is_sparse)


WARPGROUP_INSTRUCTIONS = (
    *(_warpgroup(name, sparse) for sparse in (False, True) for name in ("s8", "f16", "bf16", "tf32", "e4m3")),
    _warpgroup("b1", is_sparse=False),
)


def find_warpgroup_instruction(element_type: str, is_sparse: bool) -> WarpgroupInstruction | None:
    rows = (row for row in WARPGROUP_INSTRUCTIONS if row.is_sparse == is_sparse)
    return next((row for row in rows if element_type in row.tile.input_types), None)
