"""A fragment seen three ways: as its matrix, as the registers of its lanes, and as the bits of one register."""

from __future__ import annotations

from collections.abc import Callable

from .....model.layouts.lookup import METADATA, Fragment, Place
from ...widgets.components import Cell, Grid, category


def element_key(name: str, place: Place) -> str:
    key = f"{name}.{place.row}.{place.column}"
    return f"{key}.{place.product}" if place.product else key


def _run(fragment: Fragment) -> int:
    """Single bits are drawn a byte to a cell."""
    return 8 if fragment.layout.element_bits == 1 else 1


def _shown_places(fragment: Fragment) -> list[Place]:
    return fragment.find()[:: _run(fragment)]


def describe_place(fragment: Fragment, place: Place) -> str:
    name, more = fragment.operand.upper(), _run(fragment) - 1
    text = f"{name}[{place.row}, {place.column}]"
    if more:
        text += f" and the next {more} along k"
    if fragment.products > 1:
        text += f" {'under' if fragment.operand == METADATA else 'of'} {fragment.part} {place.product}"
    if place.copy:
        text += f", copy {place.copy},"
    bits = f"bits {place.low_bit}-{place.high_bit + more}"
    holder = f"{fragment.holder} {place.lane}"
    return f"{text} is in {holder}, register {place.register}, {bits}: x[{place.index}] of the fragment"


def place_cell(fragment: Fragment, place: Place) -> Cell:
    """It gives the lane, has the register's colour, and lights the rest of its lane and its bits."""
    lane, within = f"lane{place.lane}", f"bits{place.low_bit}"
    key, tip = element_key(fragment.operand, place), describe_place(fragment, place)
    return Cell(str(place.lane), category(place.register), key, tip, lane, f"{lane} {within}")


def matrix_grid(fragment: Fragment, title: str, note: str, cell_of: Callable[[Place], Cell] | None = None) -> Grid:
    """Separate products stand side by side."""
    places = [place for place in _shown_places(fragment) if not place.copy]
    cells = {(p.row, (p.product, p.column)): cell_of(p) if cell_of else place_cell(fragment, p) for p in places}
    rows, columns = sorted({row for row, _ in cells}), sorted({column for _, column in cells})
    matrix = [[cells[row, column] for column in columns] for row in rows]
    height = 32 if len(rows) <= 16 else 20
    return Grid(title, matrix, rows, [column for _, column in columns], note, height)


def register_grid(fragment: Fragment, height: int = 17) -> Grid:
    labels = [f"{fragment.holder} {lane}" for lane in range(fragment.layout.lanes)]
    lanes: list[list[Cell]] = [[] for _ in labels]
    for place in _shown_places(fragment):
        lanes[place.lane].append(place_cell(fragment, place)._replace(text=f"{place.row},{place.column}"))
    registers = [f"r{register}" for register in range(fragment.layout.registers)]
    return Grid("The registers", lanes, labels, registers, "row,column, from the low bits up", height, 54)


def bit_grid(fragment: Fragment) -> Grid:
    layout = fragment.layout
    width = layout.element_bits * _run(fragment)
    cells = [Cell(str(bit), category(0), tags=f"bits{bit - bit % width}") for bit in range(layout.register_bits)]
    return Grid("The bits of that register", [cells], [""], [], "lowest first", 22, 26)
