"""Sequences of factors, as binary trees that share their equal parts.

A sequence is one integer: a single factor if it is not negative, and else the complement of a row, which names two
sequences that follow each other. Invariant: equal numbers are equal sequences. The converse mostly holds.
"""

from __future__ import annotations

import numpy as np

from ......model.arrays import Indices
from .....deadline import GaveUp
from .tables import SharedTable

_MAX_LENGTH = 1 << 24
PADDING = 0
"""No factor has this number."""


class Sequences(SharedTable):
    def __init__(self) -> None:
        super().__init__(3, "distinct partial sums of products")
        self._firsts, self._seconds, self._lengths = self.columns
        self._lengths[0] = 1

    def lengths(self, sequences: Indices) -> Indices:
        # A single factor has no row, and is clipped to row 0.
        return self._lengths.take(~sequences, mode="clip")

    def append(self, *columns: Indices) -> Indices:
        firsts, seconds = columns
        if (lengths := self.lengths(firsts) + self.lengths(seconds)).max() > _MAX_LENGTH:
            raise GaveUp(f"a sum has more than {_MAX_LENGTH:,} terms")
        return super().append(firsts, seconds, lengths)

    def joined(self, firsts: Indices, seconds: Indices) -> Indices:
        """Each of the first, followed by its second. Both have one axis, of one length."""
        return ~self.numbers(firsts, seconds)

    def of_rows(self, factors: Indices) -> Indices:
        """Along the last axis."""
        rows = factors.reshape(-1, factors.shape[-1])
        while (length := rows.shape[1]) > 1:
            pairs = self.joined(rows[:, 0 : length - 1 : 2].ravel(), rows[:, 1::2].ravel()).reshape(len(rows), -1)
            rows = np.concatenate([pairs, rows[:, -1:]], axis=1) if length % 2 else pairs
        return rows.reshape(factors.shape[:-1])

    def expanded(self, sequences: Indices, width: int) -> Indices:
        """[sequence, place], with `PADDING` after each end. None may be longer than `width`."""
        factors = np.full(len(sequences) * width, PADDING)
        places = np.arange(len(sequences)) * width
        while len(sequences):
            is_row = sequences < 0
            factors[places[~is_row]] = sequences[~is_row]
            rows, places = ~sequences[is_row], places[is_row]
            firsts = self._firsts.take(rows)
            sequences = np.concatenate([firsts, self._seconds.take(rows)])
            places = np.concatenate([places, places + self.lengths(firsts)])
        return factors.reshape(-1, width)
