"""A sparse A with a random pattern: the whole matrix, and the metadata that says where its kept elements stand."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from .....model.arrays import Indices
from .....model.layouts.hopper import unit_bits
from .....model.layouts.lookup import METADATA, InstructionLayouts
from ...widgets.components import Cell, Grid, category

_UNITS = 4
"""Of a chunk, which keeps two."""


@dataclass(frozen=True)
class SparseExample:
    instruction: InstructionLayouts
    selector: int
    seed: int

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """The bits of a unit, and of an element."""
        a = self.instruction.fragment("a")
        return unit_bits(a.element_type), a.layout.element_bits

    @property
    def chunk_length(self) -> int:
        unit, element = self._sizes
        return _UNITS * unit // element

    @cached_property
    def choices(self) -> Indices:
        """For each [row, chunk], its two units in rising order."""
        pairs = [(0, 1), (2, 3)] if self.chunk_length < _UNITS else list(combinations(range(_UNITS), 2))
        return np.random.default_rng(self.seed).choice(pairs, self.instruction.fragment(METADATA).layout.shape)

    def columns(self, row: int, chunk: int) -> list[int]:
        """Of the elements that it keeps."""
        unit, element = self._sizes
        length = self.chunk_length
        return [chunk * length + at for at in range(length) if at * element // unit in self.choices[row, chunk]]

    def _bits(self, row: int, chunk: int) -> str:
        first, second = self.choices[row, chunk]
        return f"{second:02b}{first:02b}"

    @property
    def explanation(self) -> str:
        a, length = self.instruction.fragment("a"), self.chunk_length
        kept = {2: "one", 4: "two", 8: "two of the four pairs"}[length]
        places = {2: "its two halves", 4: "those two", 8: "those pairs"}[length]
        return (
            f"Each *chunk* of {length} elements of a row keeps {kept}, and only what is kept is in the registers of A. "
            f"Four bits of metadata give the places of {places}, the first in the low two. The selector says which "
            f"{a.holder}s' metadata is read."
        )

    def whole_grid(self) -> Grid:
        a, (rows, chunks, _) = self.instruction.fragment("a"), self.choices.shape
        cells: list[list[Cell]] = [[] for _ in range(rows)]
        for row, chunk in np.ndindex(rows, chunks):
            kept, group = self.columns(row, chunk), f"chunk{row}.{chunk}"
            for column in range(chunk * self.chunk_length, (chunk + 1) * self.chunk_length):
                cell = Cell("·", None, f"a.{row}.{column}", f"A[{row}, {column}] is zero", group, group, "faint")
                if column in kept:
                    place = a.place(*a.layout.holder(row, chunk * len(kept) + kept.index(column)))
                    tip = f"A[{row}, {column}] is kept, as column {place.column} of the operand: "
                    tip += f"{a.holder} {place.lane}, register {place.register}, bits {place.low_bit}-{place.high_bit}"
                    cell = cell._replace(text=str(place.lane), fill=category(chunk % 2), tip=tip, mark="")
                cells[row].append(cell)
        return Grid("The whole A", cells, note=f"each kept element gives its {a.holder}; chunks alternate in colour")

    def metadata_grid(self) -> Grid:
        """Only the holders that the selector names."""
        e = self.instruction.fragment(METADATA)
        lines: dict[str, list[Cell]] = {}
        for place in (place for place in e.find() if place.product == self.selector):
            row, chunk, group = place.row, place.column, f"chunk{place.row}.{place.column}"
            tip = f"Bits {place.low_bit}-{place.high_bit} of {e.holder} {place.lane} are {self._bits(row, chunk)}: "
            tip += f"row {row} keeps {' and '.join(f'column {column}' for column in self.columns(row, chunk))}"
            cell = Cell(self._bits(row, chunk), category(chunk % 2), f"e.{row}.{chunk}", tip, group, group)
            lines.setdefault(f"{e.holder} {place.lane}", []).append(cell)
        heads = [f"{4 * at}-{4 * at + 3}" for at in range(e.layout.slots)]
        return Grid("The metadata", list(lines.values()), list(lines), heads, "one register, by its bits", 22, 46)
