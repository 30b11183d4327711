"""Products M1 M2 ... Mn whose running product never leaves the registers (ML-Cube, section 3.2.4).

As operand A the running product grows from the left, as B from the right. Where it serves as an operand only
transposed, every product but the last is taken transposed, by exchanging its operands.

Z3 proves one step for an arbitrary accumulator and an arbitrary next factor; induction gives every length. The proof
is of where elements go. It assumes that each running product fits the operand's type, which `prove` checks of a kernel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.errors import InputError, UnsupportedError
from ...model.layouts.lookup import find_layouts
from ..verdict import Verdict
from .links import Link, Order, as_order, is_identity, spelled
from .shuffles import check_shuffle, find_shuffles, grid, induced
from .smt import are_same_polynomials, z3

Matrix = NDArray[Any]

_LONGEST_REPLAY = 1000
_ATTEMPTS = 20


@dataclass(frozen=True)
class _Step:
    """One shuffle and the product that follows it."""

    link: Link
    slots: Order
    inner: Order

    def multiply(self, accumulator: Matrix, factor: Matrix) -> Matrix:
        operand, inner = self.link.read(self.slots, accumulator), list(self.inner)
        return operand @ factor[inner] if self.link.is_left else factor[:, inner] @ operand

    @cached_property
    def outer(self) -> Order | None:
        """The order in which the right product comes out, or None if something else does."""
        link, outer = self.link, list(induced(self.link, self.slots).outer)
        accumulator = np.array(z3.IntVector("r", link.shape[0] * link.shape[1]), object).reshape(link.shape)
        operand = accumulator.T if link.transposed else accumulator
        # Each column of a right factor, or row of a left one, is treated alike, so one stands for all.
        vector = np.array(z3.IntVector("m", len(self.inner)), object)
        factor = vector[:, None] if link.is_left else vector[None, :]
        expected = operand[outer] @ factor if link.is_left else factor @ operand[:, outer]
        return tuple(outer) if are_same_polynomials(self.multiply(accumulator, factor), expected) else None


@dataclass(frozen=True)
class Chain:
    link: Link
    slots: Order
    inner: Order
    """The order along the sum in which every factor after the first product is loaded."""

    @cached_property
    def last(self) -> _Step:
        return _Step(self.link, self.slots, self.inner)

    @cached_property
    def middle(self) -> _Step:
        """With the operands exchanged, the same elements go to the same lanes, if perhaps to other slots."""
        link = self.link
        if not link.transposed:
            return self.last
        if link.consumer.is_warpgroup:
            raise UnsupportedError("wgmma reads B from shared memory, so it cannot exchange its operands")
        other = find_layouts(link.consumer.name).fragment("b" if link.is_left else "a")
        mirror = replace(link, target=other, transposed=False, least_shape=link.shape)
        if mirror.wanted.lane_steps != link.wanted.lane_steps:
            raise UnsupportedError(f"{link.consumer.name} cannot exchange its operands, so its chains have 3 factors")
        slots = np.empty(len(self.slots), int)
        slots[grid(mirror.wanted)] = np.array(self.slots)[grid(link.wanted)]
        return _Step(mirror, tuple(slots.tolist()), self.inner)

    def run(self, factors: Sequence[Matrix]) -> Matrix:
        """What the registers compute. The factor that comes first has the operand's shape; the others are square."""
        link = self.link
        first, second, *between, last = factors if link.is_left else factors[::-1]
        product = first @ second if link.is_left else second @ first
        accumulator = product.T if link.transposed else product
        for factor in between:
            accumulator = self.middle.multiply(accumulator, factor.T if link.transposed else factor)
        return self.last.multiply(accumulator, last)


@dataclass(frozen=True)
class ChainResult:
    verdict: Verdict
    message: str
    chain: Chain
    witness: list[Matrix] | None = None
    """For `refuted`: factors of zeros and ones, from left to right, that `chain.run` multiplies wrongly."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED


def _refutation(chain: Chain, length: int) -> ChainResult | None:
    """Permutation matrices only move the first factor's elements about, so one run follows all of them."""
    shape, generator = chain.link.operand_shape, np.random.default_rng(0)
    labels, identity = np.arange(shape[0] * shape[1]).reshape(shape), np.eye(len(chain.inner), dtype=np.int8)
    is_left = chain.link.is_left
    for attempt in range(_ATTEMPTS):
        others = [generator.permutation(identity) if attempt else identity for _ in range(length - 1)]
        factors = [labels, *others] if is_left else [*others[::-1], labels]
        expected = reduce(np.matmul, factors) if is_left else reduce(lambda x, y: y @ x, factors[::-1])
        if len(wrong := np.argwhere(chain.run(factors) != expected)):
            row, column = wrong[0]
            unit = labels == expected[row, column]
            message = (
                f"D[{row}, {column}] is 0, expected 1, when M{1 if is_left else length} is zero but for a 1 at "
                f"{np.argwhere(unit)[0].tolist()} and the other factors are "
                + ("permutation matrices" if attempt else "the identity")
            )
            witness = [unit.astype(int), *others]
            return ChainResult(Verdict.REFUTED, message, chain, witness if is_left else witness[::-1])
    return None


def _outer_order(chain: Chain, length: int) -> tuple[Order | None, bool]:
    """The order in which the product of so many factors comes out, and whether each step alone keeps the order."""
    last = chain.last.outer
    middle = chain.middle.outer if length > 3 else last
    if last is None or middle is None:
        return None, False
    repeated = np.linalg.matrix_power(np.eye(len(middle), dtype=int)[list(middle)], length - 3).argmax(axis=1)
    return tuple(repeated[list(last)].tolist()), is_identity(last) and is_identity(middle)


def prove_chain(
    link: Link, length: int, slots: Sequence[int] | None = None, inner: Sequence[int] | None = None
) -> ChainResult:
    """Whether `length` factors multiply rightly with this shuffle between the products.

    `slots` defaults to the first shuffle that `find_shuffles` gives. `inner` defaults to the order that `slots` induces
    or, if it induces none, to that first shuffle's. Where no shuffle exists, both default to no reordering.
    """
    if length < 3:
        raise InputError(f"a chain needs at least 3 factors to have a shuffle in it, not {length}")
    if link.producer.name != link.consumer.name or link.source.operand != "d":
        raise InputError("a chain feeds one instruction its own result: name one instruction, and take R from d")
    if link.consumer.is_sparse:
        raise InputError("a chain needs dense factors, since it reorders them")
    shuffle = (None if slots is None else check_shuffle(link, slots).shuffle) or find_shuffles(link).shuffle
    depth = link.shape[1] if link.sums_columns else link.shape[0]
    if slots is None:
        slots = shuffle.slots if shuffle else range(link.held.slots)
    if inner is None:
        inner = shuffle.inner if shuffle else range(depth)
    chain = Chain(link, tuple(map(int, slots)), as_order("the order of the other factors", inner, depth))

    outer, every_step = _outer_order(chain, length)
    if outer is not None and is_identity(outer):
        repeats = length > 3 or not link.transposed
        scope = ", and so of any other number" if every_step and repeats else ""
        return ChainResult(Verdict.PROVED, f"D is the product of the {length:,} factors{scope}", chain)
    axis = "rows" if link.is_left else "columns"
    cause = f"D has its {axis} in the order {spelled(outer)}" if outer else "a step is not a matrix product"
    if length <= _LONGEST_REPLAY and (found := _refutation(chain, length)) is not None:
        return replace(found, message=f"{cause}. {found.message}")
    reason = "found no wrong result" if length <= _LONGEST_REPLAY else f"stops at {_LONGEST_REPLAY:,} factors"
    return ChainResult(Verdict.UNDECIDED, f"{cause}, but the search for a counterexample {reason}", chain)
