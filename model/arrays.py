"""Machine words as numpy arrays. A plain word has an unsigned dtype, or bool for a predicate."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Word = NDArray[Any]
Indices = NDArray[np.int64]

UNSIGNED: dict[int, np.dtype[Any]] = {1: np.dtype(bool)} | {8 * n: np.dtype(f"u{n}") for n in (1, 2, 4, 8)}
SIGNED: dict[int, np.dtype[Any]] = {8 * n: np.dtype(f"i{n}") for n in (1, 2, 4, 8)}


def is_traced(array: object) -> bool:
    """Whether it has no data yet, since native code is being made of what is done to it (see `tracing`)."""
    return not isinstance(array, np.ndarray | np.generic)


def possibly(tests: Any) -> bool:
    """Whether any may be true. It guards work that changes nothing where they are false."""
    return (is_traced(tests) and not tests.graph.is_hopeful) or bool(tests.any())


def contiguous(array: Word) -> Word:
    """As `np.ascontiguousarray`, which cannot be traced."""
    return array if array.flags.c_contiguous else array.copy()
