"""Tables of machine integers that only grow. A row never changes once it has a number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ......model.arrays import Indices
from ......model.pages import filled
from .....deadline import GaveUp

MAX_ROWS = 1 << 25
_CACHE_BITS = 22
_MIXER = np.int64(0x2545F4914F6CDD1D)
"""Any large odd number."""
EVERY = slice(None)
Chosen = Indices | slice


class Table:
    def __init__(self, width: int, what: str) -> None:
        """Row 0 is never given out. Only the rows that are used take memory."""
        self.columns = [filled(8 * MAX_ROWS).view(np.int64) for _ in range(width)]
        self._what = what
        self.count = 1

    def append(self, *columns: Indices) -> Indices:
        """Gives the numbers of the new rows."""
        start, self.count = self.count, self.count + len(columns[0])
        if self.count > MAX_ROWS:
            raise GaveUp(f"its {self._what} number more than {MAX_ROWS:,}")
        for own, column in zip(self.columns, columns):
            own[start : self.count] = column
        return np.arange(start, self.count)


class SharedTable(Table):
    """Equal rows mostly get one number. That only saves work, so they are found through a cache that may forget."""

    def __init__(self, width: int, what: str) -> None:
        super().__init__(width, what)
        self._cache = np.zeros(1 << _CACHE_BITS, np.int64)

    def numbers(self, *columns: Indices) -> Indices:
        """Of rows that start with these columns, of which the first has no zero."""
        mixed = columns[0] * _MIXER
        for column in columns[1:]:
            mixed ^= mixed >> 32
            mixed += column
            mixed *= _MIXER
        slots = (mixed.view(np.uint64) >> np.uint64(64 - _CACHE_BITS)).view(np.int64)
        rows = self._cache.take(slots)
        while len(missing := self._differ(rows, columns).nonzero()[0]):
            rows[missing] = self._entered([column[missing] for column in columns], slots[missing])
        return rows

    def _differ(self, rows: Indices, columns: Sequence[Indices]) -> NDArray[np.bool_]:
        differs = self.columns[0].take(rows) != columns[0]
        for own, column in zip(self.columns[1:], columns[1:]):
            differs |= own.take(rows) != column
        return differs

    def _entered(self, columns: Sequence[Indices], slots: Indices) -> Indices:
        """Of the rows that want one slot, one is appended, and all are given its number."""
        self._cache[slots] = order = np.arange(len(slots))
        winners = (self._cache.take(slots) == order).nonzero()[0]
        self._cache[slots[winners]] = self.append(*(column[winners] for column in columns))
        return self._cache.take(slots)


def is_uniform(numbers: Indices) -> bool:
    return len(numbers) == 1 or not np.count_nonzero(numbers != numbers[0])


def groups(keys: Indices) -> Iterator[tuple[int, Chosen]]:
    """Each key that occurs, and where. Threads mostly agree, so there is mostly one."""
    if is_uniform(keys):
        yield keys.item(0), EVERY
        return
    order = np.argsort(keys, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield keys.item(chosen[0]), chosen
