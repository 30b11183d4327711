"""Conversions to, from and between floats, as frozen records that can be called on words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import SIGNED, UNSIGNED, Word, possibly
from ..ptx.syntax import Type
from .arithmetic import Clamp, clamped
from .exact import two_sum
from .formats import BF16, F32, F64, Format, Rounding

_TO_INTEGRAL = {
    Rounding.NEAREST_EVEN: np.rint,
    Rounding.TOWARD_ZERO: np.trunc,
    Rounding.DOWN: np.floor,
    Rounding.UP: np.ceil,
}


@dataclass(frozen=True)
class IntegerToFloat:
    source: Type
    target: Format
    rounding: Rounding = Rounding.NEAREST_EVEN
    clamp: Clamp | None = None

    def __call__(self, a: Word) -> Word:
        a = a.view(SIGNED[8 * a.itemsize]) if self.source.signed else a
        if self.source.bits < 64:
            value, error = a * 1.0, None
        else:
            value, error = two_sum((a >> 32) * 2.0**32, (a & 0xFFFFFFFF) * 1.0)
        return clamped(self.target.round(value, self.rounding, error), self.target, self.clamp)


@dataclass(frozen=True)
class FloatToInteger:
    """Saturates at the limits of the target."""

    source: Format
    target: Type
    rounding: Rounding = Rounding.NEAREST_EVEN
    flush: bool = False

    @np.errstate(invalid="ignore")
    def __call__(self, a: Word) -> Word:
        (low, high), bits = self.target.limits, self.target.bits
        values = _TO_INTEGRAL[self.rounding](self.source.values(self.source.flushed(a) if self.flush else a))
        inside = np.maximum(values, low).astype(np.int64 if self.target.signed else np.uint64).astype(UNSIGNED[bits])
        words = np.where(values >= float(high + 1), high, inside)
        for_nan = (1 << (bits - 1)) if 64 in (bits, self.source.bits) else 0
        return np.where(np.isnan(values), for_nan, words)


@dataclass(frozen=True)
class FloatToFloat:
    source: Format
    target: Format
    rounding: Rounding = Rounding.NEAREST_EVEN
    integral: bool = False
    """Whether `rounding` is to a whole number."""
    flush: bool = False
    """Whether subnormal f32 operands and results become zero."""
    clamp: Clamp | None = None
    stays_finite: bool = False

    @np.errstate(invalid="ignore")
    def __call__(self, a: Word) -> Word:
        source, target = self.source, self.target
        if self.flush and source is F32:
            a = np.where(F32.is_nan(a), F32.nan, F32.flushed(a))
        values = source.values(a)
        words = target.round(_TO_INTEGRAL[self.rounding](values) if self.integral else values, self.rounding)
        if self.stays_finite:
            codes = np.minimum(target.codes(words), target.largest_code)
            finite = (words & target.sign) | (codes << target.padding_bits)
            words = np.where(np.isnan(values), words, finite)
        if self.flush and target is F32:
            words = target.flushed(words)
        if possibly(is_nan := np.isnan(values)):
            words = np.where(is_nan, self._nan(a), words)
        return clamped(words, target, self.clamp)

    def _nan(self, a: Word) -> Word | int:
        """What a NaN becomes. It passes unchanged where the assembler uses moves and integer instructions."""
        source, target = self.source, self.target
        if self.rounding is Rounding.NEAREST_AWAY:
            kept = a >> target.padding_bits
            return (kept - 1 if self.stays_finite else kept) << target.padding_bits
        is_move = (source, target) in ((F32, F32), (F64, F64), (BF16, F32)) and not (self.integral or self.flush)
        if not is_move and F64 not in (source, target):
            return target.nan
        wide = a.astype(np.uint64)
        quiet = 0 if is_move else (1 << (target.fraction_bits - 1))
        payload = (wide << (64 - source.fraction_bits)) >> (64 - target.fraction_bits)
        sign = (wide >> (source.bits - 1)) << (target.bits - 1)
        return (sign | (target.largest_code + 1) | quiet | payload).astype(UNSIGNED[target.bits], copy=False)


def tf32_of_tensor_copy(words: Word) -> Word:
    """What a tensor copy makes of f32 words, if its map says tf32."""
    dropped = F32.fraction_bits - 10
    rounded = (words + np.uint32((1 << (dropped - 1)) - 1) + ((words >> dropped) & 1)) >> dropped << dropped
    return np.where(F32.is_nan(words), np.uint32(F32.nan >> dropped << dropped), rounded)
