"""Numbers as grids: arrays, a step's matrices, and the registers that it touches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.architectures import WARP_SIZE
from ....model.layouts.shared_tiles import PIECE_BYTES
from ....model.ptx.syntax import Register
from ....model.trace import Matrix, Trace
from ....verify import Headroom, Span
from ..widgets.components import Cell, Grid, TableEntry, table

_MOST_REGISTERS = 8
_PREVIEW = 16
_LINE_CHARACTERS = 192
"""What fits across a page of 1280 pixels in the smallest type, with one between cells."""


def number_text(value: Any) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.0f}" if abs(value) < 1e9 and value % 1 == 0 else f"{value:.4g}"


def number_grid(
    title: str,
    values: NDArray[Any],
    note: str = "",
    annotate: Callable[[int, int, Cell], Cell] | None = None,
    **layout: Any,
) -> Grid:
    """Shaded by sign and size. A masked value is unwritten."""
    reals = np.nan_to_num(np.ma.filled(values.astype(np.float64), 0), posinf=0, neginf=0)
    shades = (reals / (np.abs(reals).max() or 1)).round(2).tolist()
    numbers = (values if values.dtype.kind in "iu" else values.astype(np.float64)).tolist()

    def cell(i: int, j: int) -> Cell:
        value, name = numbers[i][j], f"{title}[{i}, {j}]"
        if value is None:
            plain = Cell("·", None, name, f"{name} is unwritten", mark="faint")
        else:
            plain = Cell(
                number_text(value), shades[i][j] or None, name, f"{name} = {value}", mark="" if value else "faint"
            )
        return annotate(i, j, plain) if annotate else plain

    rows, columns = map(range, values.shape)
    return replace(Grid(title, [[cell(i, j) for j in columns] for i in rows], note=note, height=20, width=30), **layout)


def with_more(cell: Cell, **words: str) -> Cell:
    """With further `tags`, `lights` or `mark`."""
    return cell._replace(**{name: f"{getattr(cell, name)} {more}".strip() for name, more in words.items()})


def folded(grid: Grid) -> Grid:
    """If its rows are too long for a page, each goes on in further lines, labelled with the columns before them."""
    length, characters = len(grid.cells[0]), max(len(cell.text) for row in grid.cells for cell in row)
    # A power of two, and no cell is narrower than its column's number.
    columns = 1 << ((_LINE_CHARACTERS // (max(characters, 2) + 1)).bit_length() - 1)
    if length <= columns:
        return grid
    starts, blanks = range(0, length, columns), [Cell(mark="blank")] * columns
    cells = [[*row[start : start + columns], *blanks][:columns] for row in grid.cells for start in starts]
    labels = [f"+{start}" if start else label for label in grid.rows or range(len(grid.cells)) for start in starts]
    return replace(grid, cells=cells, rows=labels)


def array_grid(name: str, array: NDArray[Any]) -> Grid:
    """Its first elements. A lone polynomial is folded into rows."""
    rows = array.reshape(-1, array.shape[-1])
    is_folded = len(rows) == 1 and array.size % _PREVIEW == 0
    shown = (rows.reshape(-1, _PREVIEW) if is_folded else rows)[:_PREVIEW, :_PREVIEW]

    def annotate(i: int, j: int, cell: Cell) -> Cell:
        index = np.unravel_index(i * (_PREVIEW if is_folded else rows.shape[1]) + j, array.shape)
        return cell._replace(tip=f"{name}{list(map(int, index))} = {array[index]}")

    note = f"{array.dtype.name}{list(array.shape)}"
    if shown.size < array.size:
        note += ", in part"
    return number_grid(name, shown, note, annotate, rows=range(0, shown.size, _PREVIEW) if is_folded else None)


def _matrix_grid(matrix: Matrix, lane: int | None, wrong: tuple[int, int] | None) -> Grid:
    layout, stored, first = matrix.layout, matrix.stored, matrix.first_row

    def annotate(i: int, j: int, cell: Cell) -> Cell:
        name = f"{matrix.operand}[{first + i}, {j}]"
        cell = cell._replace(key=name, tip=name + cell.tip.removeprefix(cell.key))
        if stored is not None:
            byte = stored.matrix.bytes[first + i, j] - stored.start
            piece = f"{stored.variable}.{byte // PIECE_BYTES}".replace(" ", "")
            return cell._replace(tip=f"{cell.tip}, at byte {byte} of {stored.variable}", tags=piece, lights=piece)
        if layout is None:
            return cell._replace(tip=f"{cell.tip}: A[{first + i}, {j}] meets that row of B")
        holder, slot = layout.holder(i, j)
        register = matrix.registers[slot // layout.slots_per_register] or "a constant"
        mark = "changed" if holder == lane else cell.mark
        if matrix.is_result and (first + i, j) == wrong:
            mark = "wrong"
        group = f"lane{holder}"
        return cell._replace(tip=f"{cell.tip}, in lane {holder}, {register}", tags=group, lights=group, mark=mark)

    note = f"{matrix.element_type}, in {stored.variable}" if stored else matrix.element_type
    return number_grid(matrix.operand, matrix.values, note, annotate, rows=range(first, first + len(matrix.values)))


def matrix_grids(steps: Trace, index: int, lane: int | None = None, wrong: tuple[int, int] | None = None) -> list[Grid]:
    """A C that is all zero is left out."""
    shown = [m for m in steps.matrices(index) if m.operand != "C" or m.is_result or (m.values != 0).filled(True).any()]
    return [_matrix_grid(matrix, lane, wrong) for matrix in shown]


def _register_text(name: str, word: int, bits: int, is_hexadecimal: bool) -> str:
    if is_hexadecimal:
        return f"{word:0{-(-bits // 4)}x}"
    if name.startswith("%f") and bits >= 32:
        return number_text(np.array(word, f"u{bits // 8}").view(f"f{bits // 8}").item())
    is_negative = word >> (bits - 1)
    return str(word - (1 << bits) if is_negative else word)


def register_grid(
    steps: Trace, index: int, names: Sequence[str], lane: int, is_hexadecimal: bool, wrong: str | None
) -> Grid:
    """After the step. `wrong` names the register to mark in that lane; if it is empty, all are."""
    step, known = steps[index], steps.registers(index)
    names = [name for name in dict.fromkeys(names) if name in known]
    packed = {
        r.name for f in step.fragments if f.layout.slots_per_register > 1 for r in f.members if isinstance(r, Register)
    }
    names = sorted(names, key=lambda name: name != wrong)[:_MOST_REGISTERS]

    def cell(at: int, name: str) -> Cell:
        word, group = known[name].tolist()[at], f"lane{at}"
        if word is None:
            text, tip = "·", f"{name} of lane {at} is unwritten"
        else:
            text = _register_text(name, word, 8 * known[name].itemsize, is_hexadecimal or name in packed)
            tip = f"{name} of lane {at} is {text} ({word:#x})"
        is_idle = not (step.active >> at) & 1
        mark = ""
        if is_idle:
            tip, mark = f"{tip}, and the lane sat this step out", "faint"
        if at == lane:
            mark = "wrong" if wrong in ("", name) else "changed"
        fill = 0.25 if name in step.writes and not is_idle else None
        return Cell(text, fill, f"{name}.{at}", tip, group, group, mark)

    cells = [
        [cell(at, name) for name in names] or [Cell(mark="wrong" if at == lane and wrong == "" else "")]
        for at in range(WARP_SIZE)
    ]
    return Grid("Registers", cells, [f"lane {at}" for at in range(WARP_SIZE)], names, "shaded if just written", 15, 56)


def show_headroom(key: str, rows: Sequence[Headroom]) -> None:
    def entry(span: Span) -> TableEntry:
        spare = f"{span.spare_bits:.1f} bits to spare" if span.spare_bits >= 0 else "may wrap"
        used = 1 - max(0, span.spare_bits) / span.greatest.bit_length()
        return TableEntry(f"[{span.low:,}, {span.high:,}]", "numbers", f"{span.container}, {spare}", used)

    lines = [
        [
            number,
            TableEntry(row.place, below=f"{row.instructions} times" if row.instructions > 1 else ""),
            *map(entry, (row.a, row.b, row.d)),
        ]
        for number, row in enumerate(rows, 1)
    ]
    table(key, ["product", "at", "A, over all inputs", "B", "accumulator"], lines, height=600)
