"""The three forms in which the machine holds words that depend on data.

Each is an array of opaque items, which numpy moves quickly and never takes for numbers. The size of an item tells them
apart: a handle, a sum that is still open, or several of either side by side in one register, lowest first.
"""

from __future__ import annotations

from struct import unpack_from

import numpy as np

from ......model.arrays import Indices, Word

HANDLE_BYTES = 8
SUM_COLUMNS = 5
"""The rest, the two sequences, the kind and the sources."""
SUM_BYTES = SUM_COLUMNS * HANDLE_BYTES
_ITEMS = {count * size: np.dtype(f"V{count * size}") for size in (HANDLE_BYTES, SUM_BYTES) for count in (1, 2, 4, 8)}
_DTYPES = frozenset(_ITEMS.values())
HANDLES, SUMS = _ITEMS[HANDLE_BYTES], _ITEMS[SUM_BYTES]


def is_data(a: Word) -> bool:
    """Other words are numbers or addresses."""
    return a.dtype in _DTYPES


def piece_count(a: Word) -> int:
    return a.itemsize // (HANDLE_BYTES if a.itemsize % SUM_BYTES else SUM_BYTES)


def first_handle(a: Word) -> int:
    """Of a sum, that of its rest."""
    return unpack_from("q", a.item(0))[0]


def as_words(handles: Indices, shape: tuple[int, ...]) -> Word:
    return handles.view(HANDLES).reshape(shape)


def packed(pieces: Word) -> Word:
    """From handles or sums along a last axis."""
    return np.ascontiguousarray(pieces).view(_ITEMS[pieces.itemsize * pieces.shape[-1]])[..., 0]


def unpacked(a: Word) -> Word:
    return np.ascontiguousarray(a)[..., None].view(_ITEMS[a.itemsize // piece_count(a)])


def sum_columns(a: Word) -> Indices:
    """[column, sum]."""
    return np.ascontiguousarray(a).view(np.int64).reshape(-1, SUM_COLUMNS).T
