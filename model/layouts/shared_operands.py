"""The operands that `wgmma` reads from shared memory: which byte holds which element, under a descriptor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Indices
from ..errors import InputError
from .shared_tiles import CORE_ROWS, PIECE_BYTES, SWIZZLES, Descriptor
from .table import ELEMENT_BITS


@dataclass(frozen=True)
class SharedPlace:
    """`byte` is a shared address. Only single bits have a `low_bit` other than 0."""

    row: int
    column: int
    byte: int
    low_bit: int


@dataclass(frozen=True)
class SharedOperand:
    operand: str
    element_type: str
    shape: tuple[int, int]
    may_transpose: bool

    @property
    def element_bits(self) -> int:
        return ELEMENT_BITS[self.element_type]

    def packed(self, swizzle: int = 0, is_transposed: bool = False) -> SharedMatrix:
        """As tensor copies with this swizzle leave it from byte 0 on, if each box has all the stored rows."""
        if swizzle not in SWIZZLES:
            raise InputError(f"a swizzle has {' or '.join(map(str, SWIZZLES))} bytes, not {swizzle}")
        rows, _ = SharedMatrix(self, Descriptor(0, 0, 0, swizzle), is_transposed).stored_shape
        across, down = (count * (swizzle or PIECE_BYTES) for count in (rows, CORE_ROWS))
        leading, stride = (down, across) if is_transposed and not swizzle else (across, down)
        return SharedMatrix(self, Descriptor(0, leading, stride, swizzle), is_transposed)

    def described(self, text: str, is_transposed: bool = False) -> SharedMatrix:
        """`text` is the descriptor's 64 bits as a number."""
        try:
            word = int(text.strip().lower().rstrip("ul"), 0)
        except ValueError:
            word = -1
        if not 0 <= word < 1 << 64:
            raise InputError(f"a descriptor is a number of 64 bits, such as 0x4000004000010000, not {text!r}")
        if spare := word ^ (descriptor := Descriptor.of(word)).word:
            raise InputError(f"bit {spare.bit_length() - 1} of that descriptor is set, but belongs to no field")
        return SharedMatrix(self, descriptor, is_transposed)


@dataclass(frozen=True)
class SharedMatrix:
    operand: SharedOperand
    descriptor: Descriptor
    is_transposed: bool = False
    """As the instruction's own flag says: a stored row then runs along m or n, and not along k."""

    def __post_init__(self) -> None:
        if self.is_transposed and not self.operand.may_transpose:
            raise InputError(f"wgmma transposes only f16 and bf16, not {self.operand.element_type}")

    @property
    def is_by_rows(self) -> bool:
        """Whether a stored row is a row of the matrix, rather than a column."""
        return (self.operand.operand == "a") != self.is_transposed

    @property
    def stored_shape(self) -> tuple[int, int]:
        rows, columns = self.operand.shape
        return (rows, columns) if self.is_by_rows else (columns, rows)

    @property
    def piece_elements(self) -> int:
        return 8 * PIECE_BYTES // self.operand.element_bits

    @cached_property
    def pieces(self) -> Indices:
        """The address of each [stored row, piece]. This is what the emulator reads."""
        rows, length = self.stored_shape
        return self.descriptor.pieces(rows, length * self.operand.element_bits // 8, self.is_transposed)

    @cached_property
    def bytes(self) -> Indices:
        """The address of each [row, column]."""
        within = np.arange(self.piece_elements) * self.operand.element_bits // 8
        stored = (self.pieces[..., None] + within).reshape(self.stored_shape)
        return stored if self.is_by_rows else stored.T

    @property
    def overlaps(self) -> bool:
        """Whether some bytes serve as several elements, which a Toeplitz matrix may want."""
        return len(np.unique(self.pieces)) < self.pieces.size

    def piece_name(self, row: int, piece: int) -> str:
        span = f"{piece * self.piece_elements}-{(piece + 1) * self.piece_elements - 1}"
        return f"{row},{span}" if self.is_by_rows else f"{span},{row}"

    def find(self, element: tuple[int, int] | None = None, byte: int | None = None) -> list[SharedPlace]:
        """Every element that fits all that is given, row by row."""
        bits, fits = self.operand.element_bits, np.ones(self.operand.shape, bool)
        for what, wanted, count, actual in zip(("row", "column"), element or (), fits.shape, np.indices(fits.shape)):
            if not 0 <= wanted < count:
                name = self.operand.operand
                raise InputError(f"operand {name} has no {what} {wanted}: its {what}s are 0 to {count - 1}")
            fits &= actual == wanted
        if byte is not None:
            fits &= (self.bytes <= byte) & (self.bytes + max(1, bits // 8) > byte)
        return [
            SharedPlace(row, column, int(self.bytes[row, column]), (column if self.is_by_rows else row) * bits % 8)
            for row, column in np.argwhere(fits).tolist()
        ]
