"""Brings dot products to one form, in which the order of their terms and their terms of zero do not show.

A factor gets a *code*: zero for the number zero, else one for each other number and each element of an input. Then
both sequences of a dot product are put in the order of their codes, always by one permutation for the two. The work is
done once for each distinct sequence, and so follows the size of the matrices and not of their product.

Invariant: two dot products with the same key are the same polynomial in the inputs, and it is the sum's.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from .....backends.cases.parts.claim import Assumption
from .....model.arrays import Indices, Word
from .....model.domains.words import as_signed, constant
from .....model.numerics.formats import Format
from ....deadline import GaveUp
from ..translation.floats import format_of
from .running.handles import BINDING, BINDING_BITS, Buffer
from .running.sequences import PADDING
from .running.sums import Factor, Kind, Sums, limits_of_integers
from .running.tables import groups

_FACTORS_AT_ONCE = 1 << 23
_LAST = np.iinfo(np.int64).max


class Extent(NamedTuple):
    """Of some numbers."""

    low: float
    high: float
    are_integers: bool
    are_kept: bool
    """Whether no conversion on their way rounds them."""

    def __or__(self, other: Extent) -> Extent:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(low, high, self.are_integers and other.are_integers, self.are_kept and other.are_kept)


_NOTHING = Extent(inf, -inf, True, True)


class Dots(NamedTuple):
    keys: Indices
    extent: Extent
    """Of their values, and of the sum of any of their terms. Its ends mean nothing unless it is of integers."""
    are_squares: bool


class _Side(NamedTuple):
    """Distinct sequences, and which of them each dot product has."""

    codes: Indices
    which: Indices


def _distinct(numbers: Indices) -> tuple[Indices, Indices]:
    return np.unique(numbers, return_inverse=True)


def _numbered(rows: Indices, known: dict[bytes, int]) -> Indices:
    """Zeros at the end of a row do not count."""
    return np.array([known.setdefault(row.tobytes().rstrip(b"\0"), len(known)) for row in rows], np.int64)


class TooLargeError(Exception):
    pass


def _sorted_by(leading: _Side, other: _Side) -> tuple[_Side, _Side]:
    """Stably. The terms whose leading factor is zero go last, and get zero for their other factor too."""
    orders = np.argsort(np.where(leading.codes == 0, _LAST, leading.codes), axis=1, kind="stable")
    codes, width = np.take_along_axis(leading.codes, orders, axis=1), orders.shape[1]
    # Place 0 is a zero that is put before each of the other's sequences.
    orders = np.where(codes == 0, 0, orders + 1)
    _, firsts, order_of = np.unique(_numbered(orders, {}), return_index=True, return_inverse=True)
    pairs, which = _distinct(order_of[leading.which] * len(other.codes) + other.which)
    if len(pairs) > 1 and len(pairs) * width > _FACTORS_AT_ONCE:
        raise TooLargeError
    rows = np.pad(other.codes, ((0, 0), (1, 0)))[pairs % len(other.codes)]
    permuted = np.take_along_axis(rows, orders[firsts[pairs // len(other.codes)]], axis=1)
    return _Side(codes, leading.which), _Side(permuted, which)


def limits_of(assumption: Assumption) -> tuple[float, float]:
    return (assumption.real or (-inf, inf)) if assumption.is_real else assumption.limits


class DotForms:
    def __init__(self, sums: Sums, assumptions: Mapping[str, Assumption], check_time: Callable[[], None]) -> None:
        self._sums = sums
        self._assumptions = assumptions
        self._check_time = check_time
        self._buffers = {name: (number + 1) << BINDING_BITS for number, name in enumerate(assumptions)}
        self._numbers: dict[float, int] = {0: 0}
        self._sequences: dict[bytes, int] = {}

    def of(self, kind: Kind, left: Indices, right: Indices) -> Dots:
        self._check_time()
        try:
            return self._at_once(kind, left, right)
        except TooLargeError:
            half = len(left) // 2
        a, b = self.of(kind, left[:half], right[:half]), self.of(kind, left[half:], right[half:])
        return Dots(np.concatenate([a.keys, b.keys]), a.extent | b.extent, a.are_squares and b.are_squares)

    def _at_once(self, kind: Kind, left: Indices, right: Indices) -> Dots:
        sequences, (lefts, of_left), (rights, of_right) = self._sums.sequences, _distinct(left), _distinct(right)
        width = int(max(sequences.lengths(lefts).max(), sequences.lengths(rights).max()))
        if len(left) > 1 and max(len(lefts), len(rights)) * width > _FACTORS_AT_ONCE:
            raise TooLargeError
        (a, a_extent), (b, b_extent) = (self._codes(kind, sequences.expanded(x, width)) for x in (lefts, rights))
        second, first = _sorted_by(_Side(b, of_right), _Side(a, of_left))
        first, second = _sorted_by(first, second)
        x, y = (_numbered(side.codes, self._sequences)[side.which] for side in (first, second))
        count, both = int(np.count_nonzero(first.codes, axis=1).max()), a_extent | b_extent
        if both.are_integers and count:
            corners = [0, *(p * q for p in a_extent[:2] for q in b_extent[:2])]
            both = both._replace(low=count * min(corners), high=count * max(corners))
        elif not count:
            both = both._replace(low=0, high=0)
        return Dots((np.minimum(x, y) << 32) | np.maximum(x, y), both, np.array_equal(x, y))

    def _codes(self, kind: Kind, factors: Indices) -> tuple[Indices, Extent]:
        flat, extent, handles = factors.ravel(), _NOTHING, self._sums.handles
        codes = np.zeros(len(flat), np.int64)
        for number, chosen in groups(flat >> BINDING_BITS):
            if number == PADDING:
                continue
            term, family, *_ = handles.templates[number]
            if (factor := term.detail) is None:
                raise GaveUp("a long sum has a factor that is neither an input nor a constant")
            bindings = flat[chosen] & BINDING
            if isinstance(family, Buffer):
                codes[chosen], own = self._of_elements(kind, family, term.bits, factor, bindings)
            else:
                (word,) = term.args
                words = handles.numbers(word, bindings) if family else constant(word.detail, word.bits)
                codes[chosen], own = self._of_numbers(words, factor)
            extent |= own._replace(are_kept=max(-own.low, own.high) <= factor.capacity)
        return codes.reshape(factors.shape), extent

    def _of_elements(
        self, kind: Kind, buffer: Buffer, bits: int, factor: Factor, offsets: Indices
    ) -> tuple[Indices, Extent]:
        """The low bytes of an integer are that integer if it fits them, or if the sum keeps no more than they hold."""
        assumption, size = self._assumptions[buffer.name], buffer.element_bytes
        low, high = limits_of(assumption)
        if isinstance(factor.reading, Format):
            is_element = factor.reading is format_of(assumption.dtype) and bits == 8 * size
        else:
            least, greatest = limits_of_integers(bits, factor.reading)
            fits = bits == kind or (least <= low and high <= greatest)
            is_element = assumption.dtype.kind in "iu" and bits <= 8 * size and fits
        if not is_element or (offsets % size).any():
            raise GaveUp(f"a long sum has a factor that is only a part of an element of {buffer.name}")
        return offsets // size + self._buffers[buffer.name], Extent(low, high, not assumption.is_real, True)

    def _of_numbers(self, words: Word, factor: Factor) -> tuple[Indices, Extent]:
        distinct, which = _distinct(words)
        if isinstance(factor.reading, Format):
            values = factor.reading.values(distinct).tolist()
        else:
            is_signed = factor.reading and words.dtype != bool
            values = (as_signed(distinct) if is_signed else distinct).tolist()
        if not all(map(isfinite, values)):
            raise GaveUp("a long sum has a factor that is infinite or no number")
        values = [int(value) if value == int(value) else value for value in values]
        codes = np.array([self._numbers.setdefault(value, len(self._numbers)) for value in values])
        return codes[which], Extent(min(values), max(values), all(type(value) is int for value in values), True)
