"""The emulator's memory: concrete bytes, and beside them a mask of the bits that nothing has written.

Invariant: both arrays are contiguous, writable and padded to whole vectors, and share no memory with what the storage
was made from. So native code may work on them in place.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..arrays import UNSIGNED, Indices, Word
from ..pages import filled, is_constant
from .words import Storage, is_plain

Bytes = NDArray[np.uint8]

_LIFTED = {dtype: np.dtype([("value", dtype), ("unwritten", dtype)]) for dtype in UNSIGNED.values()}
_WIDEST_VECTOR = 16
_ITEMS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)} | {_WIDEST_VECTOR: np.dtype(f"V{_WIDEST_VECTOR}")}


def parts(a: Word) -> tuple[Word, Word]:
    """The value and the mask of unwritten bits."""
    return (a, np.zeros_like(a)) if is_plain(a) else (a["value"], a["unwritten"])  # pyright: ignore


def lifted(value: Word, unwritten: Word) -> Word:
    word = np.empty_like(value, _LIFTED[value.dtype], order="C")
    word["value"], word["unwritten"] = value, unwritten  # pyright: ignore
    return word


def gather(memory: Bytes, offsets: Indices, bits: int, count: int) -> Word:
    """[offset, word]. Each aligned vector moves as one item, which is several times faster than word by word."""
    size = bits * count // 8
    return memory.view(_ITEMS[size]).take(offsets >> (size.bit_length() - 1))[:, None].view(UNSIGNED[bits])


def scatter(memory: Bytes, offsets: Indices, words: Word) -> None:
    """The inverse of `gather`."""
    size = words.itemsize * words.shape[1]
    vectors = np.ascontiguousarray(words).view(_ITEMS[size])[:, 0]
    memory.view(_ITEMS[size])[offsets >> (size.bit_length() - 1)] = vectors


def _padded(size: int) -> int:
    return size + -size % _WIDEST_VECTOR


def _bytes_of(words: Word) -> Bytes:
    if is_constant(words):
        return filled(_padded(words.nbytes), words.flat[:1].tobytes())
    memory = np.zeros(_padded(words.nbytes), np.uint8)
    memory[: words.nbytes].view(words.dtype).reshape(words.shape)[...] = words
    return memory


class ByteStorage(Storage):
    def __init__(self, values: Bytes, unwritten: Bytes | None) -> None:
        self.values = values
        self.unwritten = unwritten
        """None stands for zeros."""

    @classmethod
    def fresh(cls, size: int) -> ByteStorage:
        return cls(filled(_padded(size)), filled(_padded(size), b"\xff"))

    @classmethod
    def holding(cls, content: Word) -> ByteStorage:
        if is_plain(content):
            return cls(_bytes_of(content), None)
        value, mask = parts(content)
        return cls(_bytes_of(value), _bytes_of(mask))

    def read(self, offsets: Indices, bits: int) -> Word:
        return self.read_vectors(offsets.ravel(), bits, 1).reshape(offsets.shape)

    def write(self, offsets: Indices, words: Word) -> None:
        self.write_vectors(offsets.ravel(), np.broadcast_to(words, offsets.shape).reshape(-1, 1), 0)

    def read_vectors(self, offsets: Indices, bits: int, count: int) -> Word:
        value = gather(self.values, offsets, bits, count)
        if self.unwritten is not None and np.count_nonzero(mask := gather(self.unwritten, offsets, bits, count)):
            return lifted(value, mask)
        return value

    def write_vectors(self, offsets: Indices, words: Word, bits: int) -> None:
        if self.unwritten is None and is_plain(words):
            return scatter(self.values, offsets, words)
        value, mask = parts(words)
        if self.unwritten is None:
            self.unwritten = filled(len(self.values))
        scatter(self.values, offsets, value)
        scatter(self.unwritten, offsets, mask)
