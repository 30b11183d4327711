"""In-lane shuffles: orders of each lane's own slots that turn R into an operand, up to the order of rows and columns.

In every layout a lane holds a full grid: some rows times some columns. A shuffle that keeps rows and columns together
must map the producer's grid onto the consumer's, so it is an order of the grid's rows and an order of its columns.
Either every such pair works or none does, and Z3 proves which. That counts shuffles far too many to list.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations
from math import factorial, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.arrays import Indices
from ...model.errors import InputError
from ...model.layouts.table import Layout
from ..deadline import GaveUp
from ..verdict import Verdict
from .links import Link, Order, as_order, is_identity
from .smt import WIDTH, Z3Term, below, counterexample, indices, is_possible, lookup, z3

_AXES = ("row", "column")


class Keep(StrEnum):
    """Which of R's axes must stay in order."""

    NEITHER = "neither"
    ROWS = "rows"
    COLUMNS = "columns"
    BOTH = "both"

    @classmethod
    def _missing_(cls, value: object) -> Keep:
        raise InputError(f"keep must be rows, columns, both or neither, not {value!r}")

    @property
    def axes(self) -> tuple[bool, bool]:
        return self in (Keep.ROWS, Keep.BOTH), self in (Keep.COLUMNS, Keep.BOTH)


@dataclass(frozen=True)
class Shuffle:
    """When the consumer's slot i takes the producer's `slots[i]`, it has `R[rows][:, columns]`, which is Q R P."""

    link: Link
    slots: Order
    rows: Order
    columns: Order

    @property
    def p(self) -> NDArray[np.int64]:
        return np.eye(len(self.columns), dtype=np.int64)[:, self.columns]

    @property
    def q(self) -> NDArray[np.int64]:
        return np.eye(len(self.rows), dtype=np.int64)[self.rows, :]

    @property
    def inner(self) -> Order:
        """The order along the consumer's sum. It cancels if the other operand is loaded in the same order."""
        return self.columns if self.link.sums_columns else self.rows

    @property
    def outer(self) -> Order:
        """The order along the other axis, which the consumer's result inherits."""
        return self.rows if self.link.sums_columns else self.columns

    @property
    def formula(self) -> str:
        """The operand, in the notation of ML-Cube."""
        names = ["Q^-1", "R^T", "P^-1"] if self.link.transposed else ["Q", "R", "P"]
        needed = [not is_identity(self.rows), True, not is_identity(self.columns)]
        factors = [name for name, is_needed in zip(names, needed) if is_needed]
        return f"{self.link.target.operand.upper()} = {' '.join(factors[::-1] if self.link.transposed else factors)}"

    def permute_other(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """The other operand, as it must be loaded."""
        return np.take(matrix, self.inner, axis=-2 if self.link.is_left else -1)


@dataclass(frozen=True)
class Move:
    """An element of R that is not in the lane that needs it."""

    element: tuple[int, int]
    from_lane: int
    to_lane: int


@dataclass(frozen=True)
class ShuffleResult:
    verdict: Verdict
    message: str
    shuffle: Shuffle | None = None
    """For `proved`: the one that was checked, or the first that was found."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED


@dataclass(frozen=True)
class SearchResult(ShuffleResult):
    count: int = 0
    keep: Keep = Keep.NEITHER
    move: Move | None = None
    """For `refuted`."""

    def __iter__(self) -> Iterator[Shuffle]:
        """All of them, one at a time. Those that leave the consumer's result in order, if any do, come first."""
        return _shuffles(self.shuffle.link, self.keep) if self.shuffle else iter(())


def grid(layout: Layout) -> Indices:
    """[a, b] is the slot with the a-th of a lane's rows and the b-th of its columns."""
    rows, columns = layout.rows[0], layout.columns[0]
    return np.lexsort((columns, rows)).reshape(len(set(rows)), -1)


def induced(link: Link, slots: Order) -> Shuffle:
    """Reads the orders off the first column and the first row, without checking the rest."""
    rows, columns = link.rearrange(slots, np.indices(link.shape))
    return Shuffle(link, slots, tuple(rows[:, 0].tolist()), tuple(columns[0].tolist()))


def _element(layout: Layout, lane: Z3Term, slot: Z3Term) -> tuple[Z3Term, Z3Term]:
    return lookup(layout.rows, lane, slot), lookup(layout.columns, lane, slot)


def _unknown_order(name: str, is_kept: bool) -> Any:
    """Any function on indices, or the identity."""
    return (lambda index: index) if is_kept else z3.Function(name, z3.BitVecSort(WIDTH), z3.BitVecSort(WIDTH))


def _operand_axis(link: Link, axis: int) -> str:
    """What this axis of R is called in the operand."""
    return _AXES[1 - axis if link.transposed else axis]


def _mixing(shuffle: Shuffle) -> str | None:
    """Describes a place at which the operand differs from Q R P."""
    link, (lane, slot) = shuffle.link, indices("lane slot")
    wanted, got = _element(link.wanted, lane, slot), _element(link.held, lane, lookup(shuffle.slots, slot))
    is_place = below((lane, link.held.lanes), (slot, link.held.slots))
    for axis, order in enumerate((shuffle.rows, shuffle.columns)):
        if found := counterexample(is_place, got[axis] == lookup(order, wanted[axis]), (lane, slot, *wanted, *got)):
            at_lane, at_slot, row, column, got_row, got_column = found
            first = (row, 0) if axis == 0 else (0, column)
            first_row, first_column = link.rearrange(shuffle.slots, np.indices(link.shape))[:, *first]
            return (
                f"{link.operand_element(row, column)} ({link.holder} {at_lane}, slot {at_slot}) "
                f"gets R[{got_row}, {got_column}] "
                f"and {link.operand_element(*first)} gets R[{first_row}, {first_column}]: "
                f"one {_operand_axis(link, axis)} of the operand mixes two {_AXES[axis]}s of R"
            )
    return None


def check_shuffle(link: Link, slots: Sequence[int], keep: Keep | str = Keep.NEITHER) -> ShuffleResult:
    """Whether giving the consumer's slot i the producer's `slots[i]` does no more than reorder rows and columns."""
    kept = Keep(keep).axes
    shuffle = induced(link, as_order("the order of the slots", slots, link.held.slots))
    try:
        if flaw := _mixing(shuffle):
            return ShuffleResult(Verdict.REFUTED, flaw)
    except GaveUp as reason:
        return ShuffleResult(Verdict.UNDECIDED, str(reason))
    for axis, order, is_kept in zip(_AXES, (shuffle.rows, shuffle.columns), kept):
        if is_kept and not is_identity(order):
            at = next(at for at, source in enumerate(order) if source != at)
            message = f"{axis} {order[at]} of R takes the place of {axis} {at}, so the {axis}s do not stay in order"
            return ShuffleResult(Verdict.REFUTED, message)
    return ShuffleResult(Verdict.PROVED, f"{shuffle.formula}, for every R", shuffle)


def _starved_lane(link: Link, keep: Keep) -> int | None:
    """A lane such that, in whatever order the rows and columns are, it or lane 0 lacks its first element.

    The two lanes are free to take any of their slots, so this also rules out shuffles that differ from lane to lane.
    """
    orders = [_unknown_order(axis, is_kept) for axis, is_kept in zip(_AXES, keep.axes)]

    def is_served(lane: int) -> Z3Term:
        (slot,) = indices(f"slot_of_{lane}")
        needed = (z3.BitVecVal(int(table[lane, 0]), WIDTH) for table in (link.wanted.rows, link.wanted.columns))
        held = (lookup(table[lane], slot) for table in (link.held.rows, link.held.columns))
        return z3.And([has == order(needs) for has, order, needs in zip(held, orders, needed)])

    # Layouts are linear in the bits of the lane, so a difference shows at a lane with one bit set.
    lanes = (1 << bit for bit in range(len(link.held.lane_steps)))
    return next((lane for lane in lanes if not is_possible(is_served(0), is_served(lane))), None)


def _obstacle(link: Link, keep: Keep) -> SearchResult | None:
    hopeless = _starved_lane(link, Keep.NEITHER)
    if (lane := hopeless or _starved_lane(link, keep)) is None:
        return None
    element = int(link.wanted.rows[lane, 0]), int(link.wanted.columns[lane, 0])
    move = Move(element, link.held.holder(*element)[0], lane)
    # The lane's first element is in row 0 or in column 0, as lane 0's is.
    shared, holder = element.index(0), link.holder
    if hopeless:
        reason = (
            f"No order of rows and columns helps: {holder}s 0 and {lane} share a {_operand_axis(link, shared)} "
            f"of the operand, but hold no {_AXES[shared]} of R in common"
        )
    else:
        axis = _AXES[1 - shared]
        reason = f"The {axis}s are to stay in order, and {holder} {lane} holds nothing of {axis} {element[1 - shared]}"
    message = f"R[{element[0]}, {element[1]}] must move from {holder} {move.from_lane} to {holder} {lane}. {reason}"
    return SearchResult(Verdict.REFUTED, f"no in-lane shuffle exists. {message}", keep=keep, move=move)


def _grids_correspond(link: Link, keep: Keep) -> bool:
    """Whether the slots form grids, and every pair of orders of them keeps R's rows and columns together."""
    held, wanted = grid(link.held), grid(link.wanted)
    orders = [_unknown_order(axis, is_kept) for axis, is_kept in zip(_AXES, keep.axes)]
    assumptions, theorems = [], []

    def place(suffix: str) -> tuple[Z3Term, list[Z3Term], list[Z3Term], tuple[Z3Term, Z3Term], tuple[Z3Term, Z3Term]]:
        lane, *cell = indices(f"lane{suffix} a{suffix} b{suffix}")
        source = [order(index) for order, index in zip(orders, cell)]
        assumptions.append(below((lane, link.held.lanes), *zip(cell, wanted.shape), *zip(source, held.shape)))
        needs, gets = (
            _element(link.wanted, lane, lookup(wanted, *cell)),
            _element(link.held, lane, lookup(held, *source)),
        )
        return lane, cell, source, needs, gets

    (lane, cell, source, needs, gets), (lane2, cell2, source2, needs2, gets2) = place("1"), place("2")
    for axis, is_kept in enumerate(keep.axes):
        same_cell, same_need = cell[axis] == cell2[axis], needs[axis] == needs2[axis]
        assumptions.append(same_cell == (source[axis] == source2[axis]))
        theorems += [z3.Implies(lane == lane2, same_cell == same_need), same_need == (gets[axis] == gets2[axis])]
        if is_kept:
            theorems.append(gets[axis] == needs[axis])
    return held.shape == wanted.shape and counterexample(z3.And(assumptions), z3.And(theorems), (lane,)) is None


def _shuffles(link: Link, keep: Keep) -> Iterator[Shuffle]:
    held, wanted, kept = grid(link.held), grid(link.wanted), keep.axes
    if not link.sums_columns:
        held, wanted, kept = held.T, wanted.T, kept[::-1]

    def orders(axis: int) -> Iterator[Order]:
        in_order = tuple(range(held.shape[axis]))
        return iter([in_order]) if kept[axis] else permutations(in_order)

    for outer in orders(0):
        for inner in orders(1):
            slots = np.empty(held.size, int)
            slots[wanted] = held[np.ix_(outer, inner)]
            yield induced(link, tuple(slots.tolist()))


def find_shuffles(link: Link, keep: Keep | str = Keep.NEITHER) -> SearchResult:
    """Every shuffle that all lanes can apply alike, or an element that must change lanes."""
    keep = Keep(keep)
    try:
        if (obstacle := _obstacle(link, keep)) is not None:
            return obstacle
        if not _grids_correspond(link, keep):
            raise GaveUp("the lanes have the elements that they need, but not as grids that correspond")
    except GaveUp as reason:
        return SearchResult(Verdict.UNDECIDED, str(reason), keep=keep)
    count = prod(1 if is_kept else factorial(size) for size, is_kept in zip(grid(link.held).shape, keep.axes))
    first = check_shuffle(link, next(_shuffles(link, keep)).slots, keep)
    return SearchResult(first.verdict, first.message, first.shuffle, count, keep)
