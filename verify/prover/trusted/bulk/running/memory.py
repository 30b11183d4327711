"""Memory that holds handles. What nothing has stored to takes no room, so a buffer may be of any size.

Invariant: a cell stands for one granule of bytes. It is zero if those hold what they started with, and else their
handle. The granule is the smallest word that was stored, or read since the first store.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ......model.arrays import Indices
from ......model.pages import filled
from .handles import Handles

Start = Callable[[Indices, int], Indices]
"""From offsets, and a width in bits, to the handles of the words that start there."""


class Cells:
    def __init__(self, handles: Handles, size: int, start: Start) -> None:
        self._handles = handles
        self._size = size
        self._start = start
        self._bits = 0
        """Of a granule, once there are cells."""
        self._cells = np.zeros(0, np.int64)

    @property
    def is_untouched(self) -> bool:
        return not self._bits

    def _at(self, offsets: Indices) -> Indices:
        """Of whole granules."""
        words = self._cells.take(offsets // (self._bits // 8))
        if np.count_nonzero(words) < len(words):
            fresh = np.flatnonzero(words == 0)
            words[fresh] = self._start(offsets[fresh], self._bits)
        return words

    def read(self, offsets: Indices, bits: int) -> Indices:
        """[offset], or [offset, piece] if the granule is smaller."""
        if self.is_untouched:
            return self._start(offsets, bits)
        if bits < self._bits:
            self._refine(bits)
        if bits == self._bits:
            return self._at(offsets)
        granules = offsets[:, None] + np.arange(0, bits // 8, self._bits // 8)
        return self._at(granules.ravel()).reshape(granules.shape)

    def write(self, offsets: Indices, words: Indices) -> None:
        bits = self._handles.template(words.item(0)).term.bits
        if self.is_untouched or bits < self._bits:
            self._refine(bits)
        if bits > self._bits:
            words = self._handles.pieces(words, self._bits).ravel()
            offsets = (offsets[:, None] + np.arange(0, bits // 8, self._bits // 8)).ravel()
        self._cells[offsets // (self._bits // 8)] = words

    def _refine(self, bits: int) -> None:
        used, cells = np.flatnonzero(self._cells), filled(8 * -(-self._size // 8) * (64 // bits)).view(np.int64)
        if len(used):
            cells.reshape(len(self._cells), -1)[used] = self._handles.pieces(self._cells[used], bits)
        self._cells, self._bits = cells, bits
