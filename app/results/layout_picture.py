"""Fragments as an SVG picture: one cell for each element, labelled with its lane and coloured by its register.

An operand in shared memory is drawn as that memory, with one cell for each piece.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from html import escape
from typing import Any

import numpy as np

from ...model.layouts.lookup import METADATA, Fragment, Place
from ...model.layouts.shared_operands import SharedMatrix, SharedPlace
from ...model.layouts.shared_tiles import CORE_ROWS, PIECE_BYTES
from ...model.profile import BANK_BYTES, BANKS

# Okabe and Ito's palette for colour-blind readers, with grey in place of its black. The colours alternate between
# light and dark, and every cell also names its register, so nothing depends on hue alone.
COLOURS = ("#56B4E9", "#E69F00", "#0072B2", "#F0E442", "#009E73", "#DDDDDD", "#D55E00", "#CC79A7")
_DARK = "#0072B2"
_CELL_WIDTH, _CELL_HEIGHT, _MARGIN, _HEADING = 40, 30, 36, 48
_PAGE_WIDTH = 1440
"""Operands are set side by side until a line is this wide."""
LINE_BYTES = BANKS * BANK_BYTES
LINE_PIECES = LINE_BYTES // PIECE_BYTES
_PIECE_WIDTH, _PIECE_HEIGHT = 72, 20


def describe(fragment: Fragment) -> str:
    layout = fragment.layout
    text = f"{fragment.operand.upper()}: {layout.shape[0]} x {layout.shape[1]} {fragment.element_type}"
    text += f", {layout.registers} {'register' if layout.registers == 1 else 'registers'} a {fragment.holder}"
    if fragment.copies > 1:
        text += f", {fragment.copies} copies"
    if fragment.products > 1:
        text += f", {fragment.products} {'selectors' if fragment.operand == METADATA else 'separate products'}"
    return text


def describe_shared(matrix: SharedMatrix) -> str:
    operand, (rows, columns) = matrix.operand, matrix.operand.shape
    order = "rows" if matrix.is_by_rows else "columns"
    return f"{operand.operand.upper()}: {rows} x {columns} {operand.element_type}, in shared memory by {order}"


def describe_descriptor(matrix: SharedMatrix) -> str:
    d = matrix.descriptor
    text = f"descriptor {d.word:#018x}: start {d.start}, leading offset {d.leading}, stride {d.stride}"
    text += f", swizzle {d.swizzle}" if d.swizzle else ", no swizzle"
    text += f", base offset {d.base_offset}" if d.base_offset else ""
    return f"{text}; some elements overlap" if matrix.overlaps else text


def memory_lines(matrix: SharedMatrix) -> dict[int, list[list[tuple[int, int]]]]:
    """For the address of each line of banks that it uses: the [stored row, piece]s at each of that line's places."""
    lines: dict[int, list[list[tuple[int, int]]]] = {}
    for (row, piece), address in np.ndenumerate(matrix.pieces):
        line, place = divmod(int(address) // PIECE_BYTES, LINE_PIECES)
        lines.setdefault(line * LINE_BYTES, [[] for _ in range(LINE_PIECES)])[place].append((row, piece))
    return dict(sorted(lines.items()))


def core_matrix(matrix: SharedMatrix, row: int, piece: int) -> int:
    return row // CORE_ROWS * matrix.pieces.shape[1] + piece


def _text(x: float, y: float, content: str, size: int, anchor: str = "middle", fill: str = "#000") -> str:
    return f'<text x="{x:g}" y="{y:g}" font-size="{size}" text-anchor="{anchor}" fill="{fill}">{escape(content)}</text>'


def _paint(category: int, is_marked: bool) -> tuple[str, str]:
    """The attributes of a cell's rectangle, and the colour of its text."""
    colour = COLOURS[category % len(COLOURS)]
    outline = 'stroke="#000" stroke-width="3"' if is_marked else 'stroke="#FFF"'
    return f'fill="{colour}" {outline}', "#FFF" if colour == _DARK else "#000"


def _cell(x: int, y: int, holder: str, first: Place, last: Place, is_marked: bool) -> str:
    (style, ink), width, height = _paint(first.register, is_marked), _CELL_WIDTH, _CELL_HEIGHT
    bits = f"bits {first.low_bit}-{last.high_bit}"
    return (
        f"<g><title>[{first.row}, {first.column}]: {holder} {first.lane}, register {first.register}, {bits}</title>"
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}" {style}/>'
        + _text(x + width / 2, y + height / 2, str(first.lane), 13, fill=ink)
        + _text(x + width / 2, y + height / 2 + 11, f"r{first.register}:{first.low_bit}", 9, fill=ink)
        + "</g>"
    )


def _panel(fragment: Fragment, marked: Collection[Place]) -> tuple[int, int, str]:
    """The width, the height and the drawing. Elements narrower than a byte share one cell for each register."""
    layout = fragment.layout
    run = layout.slots_per_register if layout.element_bits < 8 and fragment.operand != METADATA else 1
    down, across = (run, 1) if run > 1 and layout.slot_steps[0] == "r1" else (1, run)
    rows, columns = layout.shape[0] // down, layout.shape[1] // across
    stride = (columns + 1) * _CELL_WIDTH
    parts = [_text(_MARGIN, 20, describe(fragment), 14, "start")]
    for row in range(rows):
        parts.append(_text(_MARGIN - 5, _HEADING + (row + 0.65) * _CELL_HEIGHT, str(row * down), 11, "end", "#444"))
    for product in range(fragment.products):
        for column in range(columns):
            x = _MARGIN + product * stride + (column + 0.5) * _CELL_WIDTH
            parts.append(_text(x, _HEADING - 6, str(column * across), 11, fill="#444"))
    places = fragment.find()
    chosen = {(place.product, place.row // down, place.column // across) for place in marked}
    cells = []
    for first, last in zip(places[::run], places[run - 1 :: run]):
        if first.copy == 0:
            product, row, column = cell = (first.product, first.row // down, first.column // across)
            x, y = _MARGIN + product * stride + column * _CELL_WIDTH, _HEADING + row * _CELL_HEIGHT
            cells.append((cell in chosen, _cell(x, y, fragment.holder, first, last, cell in chosen)))
    # Marked cells come last, so that no neighbour covers their outline.
    parts += [drawing for _, drawing in sorted(cells, key=lambda cell: cell[0])]
    width = _MARGIN + max(fragment.products * stride - _CELL_WIDTH, 8 * len(describe(fragment))) + 12
    return width, _HEADING + rows * _CELL_HEIGHT + 16, "\n".join(parts)


def _shared_panel(matrix: SharedMatrix, marked: Collection[SharedPlace]) -> tuple[int, int, str]:
    key = "A cell is 16 bytes. It gives their row,column, and has the colour of their core matrix."
    notes, lines, top = (describe_descriptor(matrix), key), memory_lines(matrix), _HEADING + 36
    parts = [_text(_MARGIN, 20, describe_shared(matrix), 14, "start")]
    parts += [_text(_MARGIN, 38 + 16 * at, note, 11, "start", "#444") for at, note in enumerate(notes)]
    for place in range(LINE_PIECES):
        parts.append(_text(_MARGIN + (place + 0.5) * _PIECE_WIDTH, top - 6, f"+{place * PIECE_BYTES}", 11, fill="#444"))
    chosen, cells = {place.byte - place.byte % PIECE_BYTES for place in marked}, []
    for number, (address, line) in enumerate(lines.items()):
        y = top + number * _PIECE_HEIGHT
        parts.append(_text(_MARGIN - 3, y + 14, str(address), 10, "end", "#444"))
        for place, held in ((place, held) for place, held in enumerate(line) if held):
            x, byte = _MARGIN + place * _PIECE_WIDTH, address + place * PIECE_BYTES
            style, ink = _paint(core_matrix(matrix, *held[0]), byte in chosen)
            names = [matrix.piece_name(*each) for each in held]
            drawing = (
                f"<g><title>byte {byte}: {' and '.join(names)}</title>"
                f'<rect x="{x}" y="{y}" width="{_PIECE_WIDTH}" height="{_PIECE_HEIGHT}" {style}/>'
                + _text(x + _PIECE_WIDTH / 2, y + 14, names[0] + " …" * (len(names) > 1), 11, fill=ink)
                + "</g>"
            )
            cells.append((byte in chosen, drawing))
    parts += [drawing for _, drawing in sorted(cells, key=lambda cell: cell[0])]
    width = _MARGIN + max(LINE_PIECES * _PIECE_WIDTH, 6 * len(notes[0])) + 12
    return width, top + len(lines) * _PIECE_HEIGHT + 16, "\n".join(parts)


def draw(title: str, operands: Sequence[Fragment | SharedMatrix], marked: Sequence[Collection[Any]] = ()) -> str:
    """`marked` has, for each operand, the places to outline."""
    key = ""
    if holder := next((each.holder for each in operands if isinstance(each, Fragment)), None):
        key = f"Each cell gives the {holder}, and below it register:lowest bit. Of several copies, the first is shown."
    parts = [_text(_MARGIN, 28, title, 16, "start"), _text(_MARGIN, 48, key, 12, "start", "#444")]
    x, y, width, height = 0, 60, _MARGIN + max(10 * len(title), 7 * len(key)), 0
    for operand, places in zip(operands, marked or [()] * len(operands)):
        panel = _panel(operand, places) if isinstance(operand, Fragment) else _shared_panel(operand, places)
        panel_width, panel_height, drawing = panel
        if x and x + panel_width > _PAGE_WIDTH:
            x, y = 0, height
        parts.append(f'<g transform="translate({x} {y})">\n{drawing}\n</g>')
        x += panel_width
        width, height = max(width, x), max(height, y + panel_height)
    size = f'width="{width}" height="{height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" font-family="sans-serif">\n'
        f'<title>{escape(title)}</title>\n<rect {size} fill="#FFF"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
