"""The rows that `ldmatrix` reads from shared memory, the banks that serve them, and the lanes that receive them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .....model.arrays import Indices
from .....model.errors import InputError
from .....model.layouts.lookup import Fragment
from .....model.profile import BANK_BYTES, BANKS, bank_loads
from ...widgets.components import Cell, Grid, category

ROW_BYTES, TILE_ROWS = 16, 8
_LEAST_STRIDE, _MOST_STRIDE = 2 * ROW_BYTES, 8192
"""Two tiles stand side by side, and 16 rows must fit in shared memory."""


@dataclass(frozen=True)
class TileLoad:
    """Of the corner of a row-major matrix, as for operand A: tiles 0 and 1 down, then tiles 2 and 3 beside them."""

    fragment: Fragment
    stride: int
    """Bytes from one row of the matrix to the next."""
    is_swizzled: bool

    def __post_init__(self) -> None:
        if not _LEAST_STRIDE <= self.stride <= _MOST_STRIDE:
            raise InputError(f"a row must have {_LEAST_STRIDE} to {_MOST_STRIDE} bytes, not {self.stride}")
        if excess := self.stride % ROW_BYTES:
            below = self.stride - excess
            raise InputError(
                f"ldmatrix needs every row aligned to {ROW_BYTES} bytes, and rows of {self.stride} bytes are not: "
                f"try {below} or {below + ROW_BYTES}"
            )

    @property
    def offsets(self) -> Indices:
        """The address that each lane gives, for the lanes whose address is used."""
        pieces, rows = np.divmod(np.arange(self.fragment.layout.shape[0]), 2 * TILE_ROWS)
        plain = rows * self.stride + pieces * ROW_BYTES
        return plain ^ (((plain >> self.swizzle_shift) & 7) << 4) if self.is_swizzled else plain

    @property
    def swizzle_shift(self) -> int:
        """The swizzle reads the number of the row, or of the 128-byte line where rows are shorter than that."""
        return max(7, self.stride.bit_length() - 1)

    @property
    def formula(self) -> str:
        plain = f"int offset = lane % 16 * {self.stride} + lane / 16 * 16;"
        return f"{plain}\noffset ^= ((offset >> {self.swizzle_shift}) & 7) << 4;" if self.is_swizzled else plain

    @property
    def loads(self) -> Indices:
        """For [tile, bank], the words that it must serve."""
        return bank_loads(np.arange(len(self.offsets)) // TILE_ROWS, self.offsets, ROW_BYTES)

    @property
    def wavefronts(self) -> int:
        return int(self.loads.max(axis=1).sum())

    @property
    def has_conflict(self) -> bool:
        return self.wavefronts > len(self.loads)

    @property
    def advice(self) -> str:
        """For a load with a conflict. Unswizzled rows have none just if they take an odd number of 16 bytes."""
        padding = f"pad each row to {self.stride + ROW_BYTES} bytes"
        is_cured_by_switch = not replace(self, is_swizzled=not self.is_swizzled).has_conflict
        if not self.is_swizzled:
            return f"To cure it, {padding}, or swizzle." if is_cured_by_switch else f"To cure it, {padding}."
        if is_cured_by_switch:
            return f"The swizzle causes this: turn it off, since rows of {self.stride} bytes need none."
        power_of_two = 1 << self.stride.bit_length()
        return f"This swizzle suits a power of two: make rows of {power_of_two} bytes, or turn it off and {padding}."

    def _tip(self, lane: int) -> str:
        offset, (tile, row) = int(self.offsets[lane]), divmod(lane, TILE_ROWS)
        bank = offset // BANK_BYTES % BANKS
        others = self.loads[tile, bank] - 1
        shared = f"which {others} more of the tile's rows need" if others else "which no other row of the tile needs"
        return f"Lane {lane} points at row {row} of tile {tile}: byte {offset}, in banks {bank}-{bank + 3}, {shared}"

    def _cell(self, lane: int, text: object) -> Cell:
        group = f"row{lane}"
        return Cell(str(text), category(lane // TILE_ROWS), f"row.{lane}", self._tip(lane), group, group)

    def address_grid(self) -> Grid:
        tiles = self.offsets.reshape(-1, TILE_ROWS).T.tolist()
        cells = [[self._cell(TILE_ROWS * t + row, at) for t, at in enumerate(line)] for row, line in enumerate(tiles)]
        heads = [f"tile {tile}" for tile in range(len(tiles[0]))]
        return Grid("Addresses", cells, [f"row {row}" for row in range(TILE_ROWS)], heads, "in bytes", 24, 52)

    def bank_grid(self) -> Grid:
        """Each row of the picture is one wavefront: a row of a tile goes in the first that has its banks free."""
        cells: list[list[Cell]] = []
        labels = []
        for tile, loads in enumerate(self.loads):
            passes, used = [[Cell()] * BANKS for _ in range(loads.max())], [0] * BANKS
            for lane in range(TILE_ROWS * tile, TILE_ROWS * (tile + 1)):
                first, cell = self.offsets[lane] // BANK_BYTES % BANKS, self._cell(lane, lane)
                for bank in range(first, first + ROW_BYTES // BANK_BYTES):
                    passes[used[bank]][bank] = cell._replace(mark="wrong" if used[bank] else "")
                    used[bank] += 1
            cells += passes
            labels += [f"tile {tile}", *[""] * (len(passes) - 1)]
        return Grid("The 32 banks", cells, labels, None, "a line for each wavefront; hatched rows had to wait", 19, 30)

    def receiver_grid(self) -> Grid:
        def cell(row: int, column: int) -> Cell:
            place = self.fragment.place(*self.fragment.layout.holder(row, column))
            tip = f"{self._tip(row).partition(':')[0]}. Its element {column} goes to lane {place.lane}, "
            tip += f"register {place.register}, bits {place.low_bit}-{place.high_bit}"
            return self._cell(row, place.lane)._replace(key=f"r.{row}.{column}", tip=tip)

        rows = range(len(self.offsets))
        cells = [[cell(row, column) for column in range(TILE_ROWS)] for row in rows]
        return Grid("Who receives it", cells, [f"from {row}" for row in rows], None, "lane", 16, 28)
