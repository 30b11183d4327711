"""The accumulators of warpgroup products, left where they lie in their registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Word
from ...domains.words import Words

Multiply = Callable[[Words, Word, Word, Word], Word]
"""A B + C, for stacks of matrices. Equal ones compare equal."""


class Sums(NamedTuple):
    """Each element of a stack of matrices is the word at the sum of its row's place and its column's."""

    words: Word
    rows: Indices
    """[product, row]."""
    columns: Indices

    def changed(self, change: Callable[[Word], Word]) -> Word:
        """`words`, after a change to the matrices."""
        places = self.rows[..., None] + self.columns
        matrices = change(self.words.take(places))
        words = np.empty(self.words.shape, matrices.dtype)
        words.reshape(-1)[places] = matrices
        return words
