"""Where the elements of a matrix lie in shared memory, for `wgmma` and for tensor copies.

Both move *pieces* of 16 bytes, and both may swizzle them. PTX ISA, "Shared Memory Matrix Layout" and "Swizzling Modes".
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Indices

PIECE_BYTES = 16
SWIZZLES = (0, 32, 64, 128)
"""The bytes of a row within which pieces change places."""
CORE_ROWS = 8
"""A *core matrix* has so many rows of one piece each. A swizzle repeats after as many of its rows."""
DESCRIBED_BITS = 18
"""A descriptor holds only so many bits of an address."""
FIELD_BITS = DESCRIBED_BITS - 4
_MODES = (0, 128, 64, 32)
"""The swizzles, in the order of their codes in a descriptor."""
_LEADING, _STRIDE, _BASE_OFFSET, _MODE = 16, 32, 49, 62
_LINE_BITS = 7


def swizzled(addresses: Indices, swizzle: int, base_offset: int = 0) -> Indices:
    """The number of a piece within its row is XORed with that of its line of 128 bytes, counted from `base_offset`."""
    lines = (addresses >> _LINE_BITS) - base_offset
    return addresses ^ (PIECE_BYTES * lines & (swizzle - 1)) if swizzle else addresses


@dataclass(frozen=True)
class Descriptor:
    """A matrix descriptor. All but `base_offset` are in bytes."""

    start: int
    leading: int
    stride: int
    swizzle: int
    base_offset: int = 0

    @classmethod
    def of(cls, word: int) -> Descriptor:
        start, leading, stride = (PIECE_BYTES * ((word >> at) % (1 << FIELD_BITS)) for at in (0, _LEADING, _STRIDE))
        return cls(start, leading, stride, _MODES[word >> _MODE], (word >> _BASE_OFFSET) % CORE_ROWS)

    @property
    def word(self) -> int:
        fields = {0: self.start, _LEADING: self.leading, _STRIDE: self.stride}
        offsets = sum((size // PIECE_BYTES) << at for at, size in fields.items())
        return offsets | (self.base_offset << _BASE_OFFSET) | (_MODES.index(self.swizzle) << _MODE)

    def pieces(self, rows: int, row_bytes: int, is_transposed: bool) -> Indices:
        """The address of each [row, piece] of the matrix as it is stored.

        A stored row runs along k, and is a row of A or a column of B. If it is transposed, it runs along m or n.
        """
        row, piece = np.ogrid[:rows, : row_bytes // PIECE_BYTES]
        group, within = np.divmod(row, CORE_ROWS)
        if not self.swizzle:
            down, across = (self.leading, self.stride) if is_transposed else (self.stride, self.leading)
            return self.start + down * group + PIECE_BYTES * within + across * piece
        atom, inner = np.divmod(PIECE_BYTES * piece, self.swizzle)
        addresses = self.start + self.stride * group + self.swizzle * within + self.leading * atom + inner
        return swizzled(addresses, self.swizzle, self.base_offset)
