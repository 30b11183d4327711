"""A shuffle that the reader rearranges, with the operand that results and Z3's verdict on it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import streamlit as st

from ....model.architectures import WARP_SIZE
from ....model.errors import InputError
from ....verify.fragments import Link, SearchResult, Shuffle, ShuffleResult, check_shuffle, connect, find_shuffles
from ....verify.fragments.links import Order, as_order, is_identity
from ....verify.fragments.shuffles import induced
from ....verify.verdict import StageProgress
from ..widgets import address
from ..widgets.components import Cell, Grid, board, category
from ..widgets.notices import notice
from ..widgets.waiting import result_of

MOST_LISTED = 240
_LARGEST_PERMUTATION_DRAWN = 32


@dataclass(frozen=True)
class Ends:
    """What `connect` takes."""

    producer: str
    consumer: str
    operand: str = "a"
    transposed: bool = False

    @property
    def link(self) -> Link:
        return _link(self)


@cache
def _link(ends: Ends) -> Link:
    return connect(ends.producer, ends.consumer, operand=ends.operand, transposed=ends.transposed)


def judge(_: StageProgress, ends: Ends, slots: Order) -> ShuffleResult:
    return check_shuffle(ends.link, slots)


def search(_: StageProgress, ends: Ends, keep: str) -> tuple[SearchResult, list[Shuffle]]:
    found = find_shuffles(ends.link, keep)
    return found, list(islice(found, MOST_LISTED))


def spelled(slots: Order) -> str:
    return ",".join(map(str, slots))


def _slot_number(word: str) -> int:
    if not (found := re.fullmatch(r"r?([0-9]{1,9})", word)):
        raise InputError(f"the order must be whole numbers from 0 up, with commas between, but it has {word!r}")
    return int(found[1])


def chosen_order(link: Link) -> Order | None:
    """The order in the address. If it is none, the page says why."""
    in_order = tuple(range(link.held.slots))
    try:
        words = re.findall(r"[^\s,;()\[\]{}]+", address.read("order", spelled(in_order)))
        return as_order("the order", [_slot_number(word) for word in words], len(in_order))
    except InputError as error:
        notice("error", str(error))
        st.button("Put the registers back in order", on_click=address.go, kwargs={"order": None})
        return None


def _element_cell(link: Link, row: int, column: int, text: str, tip: str) -> Cell:
    """An element keeps the colour of its slot in R wherever it goes."""
    _, slot = link.held.holder(row, column)
    return Cell(text, category(slot), f"{row}.{column}", tip, f"slot{slot}", f"slot{slot}")


def _slot_grid(link: Link, slots: Order) -> Grid:
    def cell(slot: int, source: int) -> Cell:
        tip = f"In every {link.holder}, slot {slot} of the operand takes slot {source} of R."
        tip += " Click it and another to swap them"
        return Cell(f"r{source}", category(source), f"slot.{slot}", tip, f"slot{source}", f"slot{source}")

    cells = [[cell(slot, source) for slot, source in enumerate(slots)]]
    return Grid("Your shuffle", cells, [""], None, "drag one register onto another, or click two", 44, 64, swaps=True)


def _shown_rows(link: Link) -> int:
    """The four warps of a warpgroup do the same, each with its own rows, so the first stands for all."""
    return link.shape[0] if link.transposed else link.shape[0] * WARP_SIZE // link.held.lanes


def _result_grid(link: Link) -> Grid:
    def cell(row: int, column: int) -> Cell:
        lane, slot = link.held.holder(row, column)
        return _element_cell(
            link, row, column, f"r{slot}", f"R[{row}, {column}] is slot {slot} of {link.holder} {lane}"
        )

    rows, columns = range(_shown_rows(link)), range(link.shape[1])
    note = "as it is left" if len(rows) == link.shape[0] else "as it is left, in the first of the four warps"
    return Grid("R", [[cell(row, column) for column in columns] for row in rows], note=note, height=24)


def _operand_grid(guess: Shuffle) -> Grid:
    """`guess` has the orders that the first row and column suggest. A cell that departs from them is marked."""
    link = guess.link
    sources = link.rearrange(guess.slots, np.indices(link.shape)).transpose(1, 2, 0).tolist()

    def cell(i: int, j: int) -> Cell:
        (row, column), (lane, slot) = sources[i][j], link.wanted.holder(i, j)
        tip = f"{link.operand_element(i, j)}, slot {slot} of {link.holder} {lane}, gets R[{row}, {column}]"
        mark = ""
        if (row, column) != (guess.rows[i], guess.columns[j]):
            tip += f", but its row and column begin as R[{guess.rows[i]}, {guess.columns[j]}] would"
            mark = "wrong"
        return _element_cell(link, row, column, f"{row},{column}", tip)._replace(mark=mark)

    cells = [[cell(i, j) for j in range(link.shape[1])] for i in range(_shown_rows(link))]
    cells = list(zip(*cells)) if link.transposed else cells
    title = f"{link.target.operand.upper()}, as the next product reads it"
    return Grid(title, cells, note="row,column of R", height=24, width=36)


def _permutation_grid(name: str, axis: str, order: Order, matrix: np.ndarray) -> Grid:
    def cell(row: int, column: int) -> Cell:
        place = column if name == "P" else row
        tip = f"{axis.capitalize()} {order[place]} of R takes the place of {axis} {place}"
        return Cell("", 1.0, f"{name}.{place}", tip) if matrix[row, column] else Cell()

    indices = range(len(order))
    if len(order) > _LARGEST_PERMUTATION_DRAWN:
        return Grid(name, [[Cell(str(at)) for at in line] for line in np.reshape(order, (-1, 16))], note=f"{axis}s")
    grid = Grid(name, [[cell(row, column) for column in indices] for row in indices], note=f"the order of the {axis}s")
    return replace(grid, width=16, height=16, columns=indices[::4])


def show_shuffle(key: str, ends: Ends, slots: Order) -> ShuffleResult | None:
    def swap(pick: str | list[int]) -> None:
        """A click on one cell gives its key, and changes nothing."""
        if not isinstance(pick, list):
            return
        order, (i, j) = list(slots), pick
        order[i], order[j] = order[j], order[i]
        address.go(order=spelled(tuple(order)))

    link = ends.link
    if (result := result_of("Z3", judge, ends, slots)) is not None:
        notice(result.verdict, result.message)
    grids = [_result_grid(link), _operand_grid(induced(link, slots))]
    if result is not None and (shuffle := result.shuffle):
        if not is_identity(shuffle.rows):
            grids += [_permutation_grid("Q", "row", shuffle.rows, shuffle.q)]
        grids += [_permutation_grid("P", "column", shuffle.columns, shuffle.p)]
    hint = "A shuffle is valid if it only reorders whole rows and columns. Hatched cells are those that it scatters."
    board(key, [_slot_grid(link, slots)], grids, hint=hint, on_pick=swap)
    return result
