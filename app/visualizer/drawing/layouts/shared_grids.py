"""An operand of `wgmma` seen three ways: as its descriptor, as its matrix in pieces of 16 bytes, and as memory."""

from __future__ import annotations

from dataclasses import replace

from .....model.layouts.shared_operands import SharedMatrix
from .....model.layouts.shared_tiles import CORE_ROWS, FIELD_BITS, PIECE_BYTES, Descriptor
from .....model.profile import BANK_BYTES, BANKS
from ....results.layout_picture import LINE_PIECES, core_matrix, describe_shared, memory_lines
from ...widgets.components import Cell, Grid, category

_LONGEST_FIELD = PIECE_BYTES * ((1 << FIELD_BITS) - 1)
_FULL_FIELDS = {"start": _LONGEST_FIELD, "leading": _LONGEST_FIELD, "stride": _LONGEST_FIELD}
_FULL_FIELDS |= {"base_offset": CORE_ROWS - 1, "swizzle": 32}
"""The values with which all the bits of each field are set."""


def _meanings(matrix: SharedMatrix) -> dict[str, str]:
    d, lines = matrix.descriptor, "rows" if matrix.is_by_rows else "columns"
    width = d.swizzle or PIECE_BYTES
    down, across = (
        f"from {CORE_ROWS} {lines} to the next {CORE_ROWS}",
        f"from {width} bytes of a {lines[:-1]} to the next",
    )
    if matrix.pieces.shape[1] * PIECE_BYTES <= width:
        across = f"not used, since a whole {lines[:-1]} fits in {width} bytes"
    if matrix.is_transposed and not d.swizzle:
        down, across = across, down
    return {
        "start": f"The start, divided by 16: shared address {d.start}",
        "leading": f"The leading offset, divided by 16: {d.leading} bytes, {across}",
        "stride": f"The stride, divided by 16: {d.stride} bytes, {down}",
        "base_offset": f"The base offset: the swizzle counts lines of 128 bytes from line {d.base_offset}",
        "swizzle": f"The swizzle: 0 is none, 1 is 128 bytes, 2 is 64 and 3 is 32. This has {d.swizzle or 'none'}",
    }


def descriptor_grid(matrix: SharedMatrix) -> Grid:
    word, meanings = matrix.descriptor.word, _meanings(matrix)
    cells = [Cell("", tip="This bit belongs to no field", mark="faint")] * 64
    for number, (name, full) in enumerate(_FULL_FIELDS.items()):
        mask = replace(Descriptor(0, 0, 0, 0), **{name: full}).word
        for bit in (bit for bit in range(64) if (mask >> bit) & 1):
            cells[bit] = Cell(str((word >> bit) & 1), category(number), name, meanings[name])
    note = "lowest bit first: start, leading offset, stride, base offset, swizzle"
    return Grid("The descriptor", [cells], [""], [f"{bit}-{bit + 7}" for bit in range(0, 64, 8)], note, 22, 18)


def _piece_cell(matrix: SharedMatrix, row: int, piece: int) -> Cell:
    """It gives the address. Pieces that overlap have one key."""
    address, core = int(matrix.pieces[row, piece]), core_matrix(matrix, row, piece)
    bank, name = address // BANK_BYTES % BANKS, matrix.piece_name(row, piece).replace(",", ", ")
    tip = f"{matrix.operand.operand.upper()}[{name}] is at bytes {address}-{address + PIECE_BYTES - 1}"
    tip += f", in banks {bank}-{bank + PIECE_BYTES // BANK_BYTES - 1}"
    return Cell(str(address), category(core), f"byte.{address}", tip, f"core{core}", f"core{core}")


def piece_grid(matrix: SharedMatrix) -> Grid:
    """A stored row is a row of the picture, whichever way it runs in the matrix."""
    rows, count = matrix.pieces.shape
    cells = [[_piece_cell(matrix, row, piece) for piece in range(count)] for row in range(rows)]
    line = "row" if matrix.is_by_rows else "column"
    spans = [
        f"{start}-{start + matrix.piece_elements - 1}"
        for start in range(0, matrix.stored_shape[1], matrix.piece_elements)
    ]
    title, note = describe_shared(matrix).partition(",")[0], "addresses"
    return Grid(title, cells, [f"{line} {row}" for row in range(rows)], spans, note, 17, 60)


def memory_grid(matrix: SharedMatrix) -> Grid:
    def cell(held: list[tuple[int, int]]) -> Cell:
        if not held:
            return Cell()
        first, names = _piece_cell(matrix, *held[0]), [matrix.piece_name(*each) for each in held]
        tags = " ".join(f"core{core_matrix(matrix, *each)}" for each in held)
        tip = f"{first.tip}. They are also {' and '.join(names[1:])}" if names[1:] else first.tip
        return first._replace(text=names[0] + "+" * (len(names) > 1), tip=tip, tags=tags)

    lines, banks = memory_lines(matrix), PIECE_BYTES // BANK_BYTES
    heads = [f"banks {banks * place}-{banks * (place + 1) - 1}" for place in range(LINE_PIECES)]
    cells = [list(map(cell, line)) for line in lines.values()]
    return Grid("Shared memory", cells, list(lines), heads, "a line is 128 bytes; each cell gives row,column", 17, 90)
