"""Binary floating-point formats as data, and the one routine that rounds into them.

Every value of every format is a float64, so that is the type in which values travel between words.

Invariant: `Format.round` rounds the exact result once, as IEEE 754 requires. A float64 that was itself rounded comes
with the sign of its error, which decides the only cases that a second rounding could get wrong: a tie, and a value that
the format holds exactly.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import UNSIGNED, Word, is_traced

Reals = NDArray[np.floating[Any]]


class Rounding(StrEnum):
    NEAREST_EVEN = "rn"
    NEAREST_AWAY = "rna"
    TOWARD_ZERO = "rz"
    DOWN = "rm"
    UP = "rp"


@dataclass(frozen=True)
class Format:
    """A *code* is a word without its sign and padding. Codes rise with the magnitude, one for each value."""

    name: str
    exponent_bits: int
    fraction_bits: int
    padding_bits: int = 0
    """Low bits of the word, which are ignored when read and zero when written."""
    has_infinity: bool = True
    """If not, the top exponent holds numbers too, and only the last code is NaN."""

    def __hash__(self) -> int:
        """A proof asks for it at every term."""
        return hash(self.name)

    @cached_property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits + self.padding_bits

    @cached_property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @cached_property
    def nan(self) -> int:
        """The NaN that the GPU's arithmetic makes, whatever the payloads of its operands. Only f64 keeps payloads."""
        return (0xFFF8 << 48) if self.bits == 64 else self.sign - (1 << self.padding_bits)

    @cached_property
    def min_exponent(self) -> int:
        """Of the smallest normal number."""
        return 2 - (1 << (self.exponent_bits - 1))

    @cached_property
    def largest_code(self) -> int:
        """Of a finite number."""
        codes = 1 << (self.exponent_bits + self.fraction_bits)
        not_finite = (1 << self.fraction_bits) if self.has_infinity else 1
        return codes - not_finite - 1

    @cached_property
    def one(self) -> int:
        return (1 - self.min_exponent) << (self.fraction_bits + self.padding_bits)

    def codes(self, words: Word) -> Word:
        return (words & (self.sign - 1)) >> self.padding_bits

    def is_nan(self, words: Word) -> Word:
        largest_number = self.largest_code + 1 if self.has_infinity else self.largest_code
        return self.codes(words) > largest_number

    def flushed(self, words: Word) -> Word:
        """Subnormals become zeros of the same sign."""
        return np.where(self.codes(words) >> self.fraction_bits, words, words & self.sign)

    @np.errstate(invalid="ignore")
    def _decoded(self, words: Word, dtype: type[np.floating[Any]]) -> Reals:
        if self.has_infinity:
            # It is the top of one of IEEE's own formats.
            bits = {5: 16, 8: 32, 11: 64}[self.exponent_bits]
            if self.padding_bits:
                words = (words >> self.padding_bits) << self.padding_bits
            if bits > self.bits:
                words = words.astype(UNSIGNED[bits]) << (bits - self.bits)
            return words.view(f"f{bits // 8}").astype(dtype, copy=False)
        codes = self.codes(words).astype(np.int32)
        binades = np.maximum((codes >> self.fraction_bits) - 1, 0)
        units = (codes - (binades << self.fraction_bits)).astype(np.float64)
        sizes = np.where(self.is_nan(words), np.nan, np.ldexp(units, binades + self.min_exponent - self.fraction_bits))
        return np.where(words & self.sign, -sizes, sizes).astype(dtype)

    @cached_property
    def _all_values(self) -> dict[Any, Reals]:
        words = np.arange(1 << self.bits).astype(UNSIGNED[self.bits])
        return {dtype: self._decoded(words, dtype) for dtype in (np.float32, np.float64)}

    def values(self, words: Word, dtype: type[np.floating[Any]] = np.float64) -> Reals:
        """float32 holds the values of all formats but f64."""
        if self.bits <= 16 and not is_traced(words):
            return self._all_values[dtype].take(words)
        return self._decoded(words, dtype)

    @np.errstate(all="ignore")
    def round(
        self, values: Reals, rounding: Rounding = Rounding.NEAREST_EVEN, error: Reals | None = None, scale: Any = None
    ) -> Word:
        """The words for (values + error) * 2^scale, rounded once.

        `values` must be that sum rounded to nearest even in float64, so only the sign of `error` matters.
        """
        dtype = UNSIGNED[self.bits]
        if rounding is Rounding.NEAREST_EVEN and self in (F16, F32, F64) and error is None and scale is None:
            return np.where(np.isnan(values), dtype.type(self.nan), values.astype(f"f{self.bits // 8}").view(dtype))
        negative, (fractions, exponents) = np.signbit(values), np.frexp(np.abs(values))
        exponents = np.where(fractions == 0, self.min_exponent, exponents if scale is None else exponents + scale)
        binades = np.clip(exponents - 1 - self.min_exponent, 0, (1 << self.exponent_bits) - 1)
        # All that lies below a quarter of the smallest subnormal rounds alike, as does all beyond the last binade.
        shifts = np.clip(exponents - self.min_exponent - binades + self.fraction_bits, -2, self.fraction_bits + 1)
        rest, units = np.modf(np.ldexp(fractions, shifts))
        codes = (binades.astype(np.uint64) << self.fraction_bits) + units.astype(np.uint64)
        # Whether the exact result lies farther from zero than `values`, or nearer.
        beyond = short = False
        if error is not None:
            beyond = np.where(negative, -error, error) > 0
            short = (error != 0) & ~beyond
        if rounding in (Rounding.NEAREST_EVEN, Rounding.NEAREST_AWAY):
            tie_goes_up = (beyond | ((codes & 1) == 1) | (rounding is Rounding.NEAREST_AWAY)) & np.logical_not(short)
            goes_up = (rest > 0.5) | ((rest == 0.5) & tie_goes_up)
            codes = np.minimum(codes + goes_up.astype(np.uint64), self.largest_code + 1)
        else:
            outward = (negative == (rounding is Rounding.DOWN)) & (rounding is not Rounding.TOWARD_ZERO)
            goes_up, goes_down = outward & ((rest > 0) | beyond), ~outward & (rest == 0) & short
            codes = codes + goes_up.astype(np.uint64) - goes_down.astype(np.uint64)
            # Only rounding away from zero can overflow.
            codes = np.minimum(codes, np.where(outward, np.uint64(self.largest_code + 1), np.uint64(self.largest_code)))
        codes = np.where(np.isinf(values), self.largest_code + 1, codes).astype(dtype)
        words = (codes << self.padding_bits) | (negative.astype(dtype) << (self.bits - 1))
        return np.where(np.isnan(values), dtype.type(self.nan), words)


E4M3 = Format("e4m3", 4, 3, has_infinity=False)
E5M2 = Format("e5m2", 5, 2)
F16 = Format("f16", 5, 10)
BF16 = Format("bf16", 8, 7)
TF32 = Format("tf32", 8, 10, padding_bits=13)
F32 = Format("f32", 8, 23)
F64 = Format("f64", 11, 52)
FORMATS = {format_.name: format_ for format_ in (E4M3, E5M2, F16, BF16, TF32, F32, F64)}
