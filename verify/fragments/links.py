"""A matrix R that one instruction leaves in registers, and that another is to read as an operand.

Both sides are tiled until they cover the same matrix. A lane's *slots* number its elements tile by tile, with the
tiles in row-major order; within a tile they are numbered as `warpproof layout` does, without WMMA's further copies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.architectures import SM_90, find_architecture
from ...model.errors import InputError, UnsupportedError
from ...model.layouts.lookup import METADATA, Fragment, InstructionLayouts, find_layouts
from ...model.layouts.table import Layout

Order = tuple[int, ...]
"""A permutation, as where each position takes its value from: position i takes `order[i]`."""
Shape = tuple[int, int]
_MOST_SLOTS = 256
"""Of a warpgroup's thread, which has fewer registers than this."""


def as_order(what: str, numbers: Sequence[int], length: int) -> Order:
    if len(numbers) != length:
        raise InputError(f"{what} needs {length} numbers, not {len(numbers)}")
    if missing := set(range(length)).difference(numbers):
        raise InputError(f"{what} must have each number from 0 to {length - 1} once, but {min(missing)} is missing")
    return tuple(map(int, numbers))


def is_identity(order: Order) -> bool:
    return order == tuple(range(len(order)))


def spelled(order: Sequence[int]) -> str:
    return " ".join(map(str, order))


def _tiled(layout: Layout, shape: Shape) -> Layout:
    """Only a `wgmma` makes a length that is no power of two. It is that of the axis whose steps come last."""
    steps = [step for step in layout.slot_steps if step != "-"]
    for axis, own, whole in zip("cr", reversed(layout.shape), reversed(shape)):
        steps += [f"{axis}{1 << bit}" for bit in range((own - 1).bit_length(), (whole - 1).bit_length())]
    size = shape[0] * shape[1]
    return replace(layout, slot_steps=tuple(steps), slot_limit=0 if size.bit_count() == 1 else size // layout.lanes)


@dataclass(frozen=True)
class Link:
    producer: InstructionLayouts
    source: Fragment
    consumer: InstructionLayouts
    target: Fragment
    transposed: bool
    """Whether the operand is to be the transpose of R."""
    least_shape: Shape = (1, 1)

    def _turned(self, shape: Shape) -> Shape:
        """From the operand's axes to R's, or back."""
        return (shape[1], shape[0]) if self.transposed else shape

    @cached_property
    def shape(self) -> Shape:
        """Of R: the smallest that whole tiles of both sides cover."""
        rows, columns = map(lcm, self.source.layout.shape, self._turned(self.target.layout.shape), self.least_shape)
        return rows, columns

    @property
    def operand_shape(self) -> Shape:
        return self._turned(self.shape)

    @property
    def source_tiles(self) -> Shape:
        """Down and across."""
        return self.shape[0] // self.source.layout.shape[0], self.shape[1] // self.source.layout.shape[1]

    @property
    def target_tiles(self) -> Shape:
        """Down and across the operand."""
        (rows, columns), tile = self.operand_shape, self.target.layout.shape
        return rows // tile[0], columns // tile[1]

    @cached_property
    def held(self) -> Layout:
        """Where the producer leaves each element of R."""
        return _tiled(self.source.layout, self.shape)

    @cached_property
    def wanted(self) -> Layout:
        """Where the consumer looks for each element of R."""
        layout = _tiled(self.target.layout, self.operand_shape)
        return layout.transposed() if self.transposed else layout

    @property
    def holder(self) -> str:
        """A lane, or a thread of a warpgroup."""
        return self.source.holder

    @property
    def is_left(self) -> bool:
        """Whether the operand is the left factor of its product."""
        return self.target.operand == "a"

    @property
    def sums_columns(self) -> bool:
        """Whether the consumer's sum runs over R's columns, rather than its rows."""
        return self.is_left != self.transposed

    def operand_element(self, row: int, column: int) -> str:
        """Names the element of the operand at which R[row, column] belongs."""
        return "{}[{}, {}]".format(self.target.operand.upper(), *self._turned((row, column)))

    def rearrange(self, slots: Order, matrices: NDArray[Any]) -> NDArray[Any]:
        """What becomes of R, over the last two axes, when the consumer's slot i takes the producer's `slots[i]`."""
        registers = matrices[..., self.held.rows, self.held.columns]
        result = np.empty_like(matrices)
        result[..., self.wanted.rows, self.wanted.columns] = registers[..., list(slots)]
        return result

    def read(self, slots: Order, matrices: NDArray[Any]) -> NDArray[Any]:
        """The operand that the consumer then multiplies by."""
        result = self.rearrange(slots, matrices)
        return result.swapaxes(-1, -2) if self.transposed else result

    def __str__(self) -> str:
        def side(instruction: InstructionLayouts, fragment: Fragment, tiles: Shape) -> str:
            count = "" if tiles == (1, 1) else f"{tiles[0]} x {tiles[1]} tiles of "
            return f"{count}{fragment.operand.upper()} of {instruction.name}"

        source = side(self.producer, self.source, self.source_tiles)
        target = side(self.consumer, self.target, self.target_tiles)
        if self.transposed:
            source += ", transposed,"
        return f"R ({self.shape[0]} x {self.shape[1]}) from {source} into {target}"


def connect(
    producer: str,
    consumer: str | None = None,
    *,
    source: str | None = None,
    operand: str | None = None,
    transposed: bool = False,
    arch: str | None = None,
) -> Link:
    """Instructions are named as for `warpproof layout`.

    By default the producer's result becomes operand A of the same instruction.
    """
    architecture = find_architecture(arch) if arch else SM_90
    first = find_layouts(producer, architecture)
    # The short name has every operand, where a mnemonic such as `wmma.load.b` has one.
    second = find_layouts(consumer or first.name, architecture)
    held = first.fragment(source) if source else first.fragments[-1]
    if second.row is None:
        raise InputError(f"{second.name} multiplies nothing: name an mma, wmma or wgmma instruction as the consumer")
    name = (operand or second.fragments[0].operand).lower()
    if name not in ("a", "b"):
        raise InputError(f"the consumer's operand must be a or b, not {name!r}")
    wanted = second.fragment(name)
    if (first.is_sparse and held.operand in ("a", METADATA)) or (second.is_sparse and name == "a"):
        raise InputError("a sparse A and its metadata are not whole matrices, so no shuffle reads or writes them")
    if first.is_warpgroup != second.is_warpgroup:
        row = (first if first.is_warpgroup else second).row
        assert row is not None
        raise UnsupportedError(
            f"wgmma connects only to wgmma. Each of its warps has the A and D of mma.{row.shape}.{row.input_types[0]} "
            "for 16 rows, so name that in its place"
        )
    if held.products != wanted.products:
        raise UnsupportedError("f16 mma.m8n8k4 computes four separate products, so it connects only to itself")
    link = Link(first, held, second, wanted, transposed)
    if first.is_warpgroup and (slots := link.shape[0] * link.shape[1] // held.layout.lanes) > _MOST_SLOTS:
        raise InputError(f"{link} would give a thread {slots} elements: choose an N that is a multiple of the next K")
    return link
