"""Random operands that favour the edges. All are raw bits in uint64 arrays, made with no help from the emulator."""

from __future__ import annotations

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ....model.arrays import UNSIGNED, Indices, Word
from ....model.layouts.table import Layout

Shape = tuple[int, ...]


class FloatFields(NamedTuple):
    exponent_bits: int
    fraction_bits: int

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1


# A tf32 operand has the fields of an f32, and what the hardware does with the last 13 bits is part of the test.
DTYPES: dict[str, Any] = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "bf16": ml_dtypes.bfloat16}
DTYPES |= {"f16": np.float16, "tf32": np.float32, "f32": np.float32, "f64": np.float64}
FLOATS = {name: FloatFields(ml_dtypes.finfo(of).nexp, ml_dtypes.finfo(of).nmant) for name, of in DTYPES.items()}
_LANDMARKS = (-1074, -1022, -149, -133, -126, -24, -16, -14, -9, -6, -1, 7, 8, 15, 23, 31, 52, 63, 127, 1023)
"""Exponents at which some format's subnormals, normals or range begin or end, or an integer type does."""


def float_words(numbers: ArrayLike, name: str) -> Word:
    """Rounded to nearest by numpy and ml_dtypes."""
    floats = np.asarray(numbers).astype(DTYPES[name])
    return floats.view(UNSIGNED[8 * floats.itemsize]).astype(np.uint64)


def uniform(rng: Generator, bits: int, shape: Shape) -> Word:
    return rng.integers(0, 1 << bits, shape, np.uint64)


def _one_of(rng: Generator, shape: Shape, *choices: Word | int) -> Word:
    return np.choose(rng.integers(0, len(choices), shape), [np.asarray(choice, np.uint64) for choice in choices])


def integers(rng: Generator, bits: int, shape: Shape) -> Word:
    """Uniform words, the limits, small numbers of both signs, neighbours of powers of two, and limits in each byte."""
    top, nudge = 1 << (bits - 1), rng.integers(-2, 3, shape).astype(np.uint64)
    power = (1 << rng.integers(0, bits, shape, np.uint64)) + nudge
    limit = _one_of(rng, shape, 0, 2 * top - 1, top, top - 1)
    edge_bytes = rng.choice(np.array([0, 1, 0x7F, 0x80, 0xFF], np.uint8), (*shape, 8)).view(np.uint64)[..., 0]
    full = uniform(rng, bits, shape)
    short = full >> rng.integers(0, bits, shape, np.uint64)
    return _one_of(rng, shape, full, full, limit, limit + nudge, power, -power, short, edge_bytes) & (2 * top - 1)


def amounts(rng: Generator, shape: Shape) -> Word:
    """Shift amounts, bit positions and lengths: mostly within a word, often at its end, sometimes far beyond."""
    ends = _one_of(rng, shape, 0, 1, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256)
    return _one_of(rng, shape, uniform(rng, 4, shape), uniform(rng, 6, shape), ends, integers(rng, 32, shape))


def floats(rng: Generator, fields: FloatFields, exponents: Indices, special_rate: Word | float) -> Word:
    """Finite numbers with the given exponents; at the given rate, zeros, limits, infinities and NaN instead."""
    shape, width, all_ones = exponents.shape, fields.fraction_bits, (1 << fields.exponent_bits) - 1
    full, cut = uniform(rng, width, shape), rng.integers(0, width + 1, shape, np.uint64)
    # Fractions that end early make ties and exact cancellations; runs of ones make carries.
    short = (full >> cut) << cut
    fraction = _one_of(rng, shape, full, full, full, short, short, short - 1, 1 << cut, 0) & ((1 << width) - 1)
    biased = exponents + fields.bias
    subnormal = (fraction | (1 << width)) >> np.clip(1 - biased, 0, width + 1).astype(np.uint64)
    finite = np.where(biased > 0, (np.clip(biased, 0, all_ones - 1).astype(np.uint64) << width) | fraction, subnormal)
    infinity, largest = all_ones << width, ((all_ones + 1) << width) - 1
    special = _one_of(rng, shape, 0, 0, 1, 1 << width, infinity - 1, infinity, infinity, infinity | full, largest)
    sign = uniform(rng, 1, shape) << (fields.exponent_bits + width)
    return np.where(rng.random(shape) < special_rate, special, finite) | sign


def scalar_floats(rng: Generator, name: str, threads: int) -> Word:
    """[3, thread]: a, b and c. Those of one thread are often close in size, or chosen to interact."""
    fields, shape, bits = FLOATS[name], (3, threads), 1 + sum(FLOATS[name])
    near = [exponent for exponent in _LANDMARKS if -fields.bias - fields.fraction_bits < exponent <= fields.bias]
    centres = np.where(rng.random(shape) < 0.5, rng.choice([0, 0, 0, *near], threads), rng.choice([0, *near], shape))
    spreads = rng.choice([0, 1, 1, 3, fields.fraction_bits + 2, fields.bias], shape)
    words = floats(rng, fields, centres + rng.integers(-spreads, spreads + 1), 0)
    with np.errstate(all="ignore"):
        a, b, _ = words.astype(UNSIGNED[bits]).view(DTYPES[name]).astype(np.float64)
        tiny = 2.0 ** (1 - fields.bias)
        # Cancellation, and results on either side of the smallest normal number.
        partners = [(1, a), (1, -a), (1, tiny / a), (1, a / tiny), (2, -a * b), (2, -a * b)]
        for number, (operand, numbers) in enumerate(partners):
            nudged = float_words(numbers, name) + rng.integers(-1, 2, threads).astype(np.uint64)
            words[operand, number::16] = nudged[number::16] & ((1 << bits) - 1)
    # Special values come in crowds, so that they meet each other.
    is_special = rng.random(shape) < np.where(rng.random(threads) < 0.2, 0.9, 0.04)
    return np.where(is_special, floats(rng, fields, centres, 1), words)


def float_operands(rng: Generator, types: list[str], layouts: list[Layout], warps: int) -> list[Word]:
    """A, B and C as [warp, lane, slot]. Each row of A and column of B has its own scale, and C is near their product.

    One NaN spoils a whole line of the result, so special values are kept to a few lines.
    """
    sum_fields, line_scales, operands = FLOATS[types[2]], [], []
    shared_regime = rng.integers(0, 8, (warps, 1))
    for name, lines in zip(types, (layouts[0].rows, layouts[1].columns)):
        fields, size = FLOATS[name], (warps, int(lines.max()) + 1)
        regime = np.where(rng.random(size) < 0.5, shared_regime, rng.integers(0, 8, size))
        underflow, overflow = -(sum_fields.bias + sum_fields.fraction_bits // 2) // 2, sum_fields.bias // 2
        scales = np.array([0, 0, 0, 0, underflow, overflow, -fields.bias, fields.bias]).clip(-fields.bias, fields.bias)
        scale = (scales[regime] + rng.integers(-2, 2, size))[:, lines]
        spread = rng.choice([0, 1, 3, 6, 14], size)[:, lines]
        special_rate = rng.choice([0, 0.1], size, p=[0.88, 0.12])[:, lines]
        values = floats(rng, fields, scale - rng.integers(0, spread + 1), special_rate)
        # Where nearly all elements are powers of two, sums are often one tiny product away from a tie.
        is_plain = rng.random(values.shape) < np.where(rng.random((warps, 1, 1)) < 0.2, 0.9, 0)
        values = np.where(is_plain, (values >> fields.fraction_bits) << fields.fraction_bits, values)
        zero_rate = rng.choice([0, 0.5, 0.9, 1], size, p=[0.75, 0.1, 0.1, 0.05])[:, lines]
        sign_only = values & (1 << sum(fields))
        operands.append(np.where(rng.random(values.shape) < zero_rate, sign_only, values))
        line_scales.append(scales[regime])
    scale = line_scales[0][:, layouts[2].rows] + line_scales[1][:, layouts[2].columns]
    spread = rng.choice([2, 8, sum_fields.fraction_bits + 8], scale.shape)
    return [*operands, floats(rng, sum_fields, scale + rng.integers(-spread, spread + 1), 0.04)]


def threshold_operands(rng: Generator, types: list[str], layouts: list[Layout], warps: int) -> list[Word]:
    """Each result hangs on one tiny product, which the lowest exponent of alignment either keeps or cuts away.

    An f16 sum is that far above a tie, and an f32 sum that far below a subnormal. Random operands would miss this.
    """
    a, b, c = layouts
    *factors, tiny = (2.0**-12, 2.0**-13, 2.0**-23) if types[2] == "f16" else (-(2.0**-70), 2.0**-70, 2.0**-79)
    tiny = 2.0**-15 if types[0] == "e5m2" else tiny  # It has no smaller numbers.
    left, right = np.zeros((warps, *a.shape)), np.zeros((warps, *b.shape))
    left[..., 0], right[:, 0] = factors
    left[..., 1], right[:, 1] = (tiny * 2.0 ** rng.integers(-1, 3, (warps, size)) for size in c.shape)
    matrices = (left, right, np.zeros((warps, *c.shape)))
    return [float_words(of[:, at.rows, at.columns], name) for of, at, name in zip(matrices, layouts, types)]


def integer_operands(rng: Generator, layouts: list[Layout], warps: int) -> list[Word]:
    """A, B and C as [warp, lane, slot]. Some lines are all one limit, and C is often within their sum of overflow."""
    operands = []
    for layout, lines in zip(layouts, (layouts[0].rows, layouts[1].columns)):
        bits, size, shape = layout.element_bits, (warps, int(lines.max()) + 1), (warps, *lines.shape)
        limit = _one_of(rng, size, (1 << bits) - 1, 1 << (bits - 1), (1 << (bits - 1)) - 1)[:, lines]
        mixed = _one_of(rng, shape, uniform(rng, bits, shape), integers(rng, bits, shape))
        operands.append(np.where((rng.random(size) < 0.2)[:, lines], limit, mixed))
    shape, product_bits = (warps, *layouts[2].rows.shape), 2 * layouts[0].element_bits
    margin = uniform(rng, product_bits + 5, shape) >> rng.integers(0, 10, shape, np.uint64)
    return [*operands, _one_of(rng, shape, integers(rng, 32, shape), (1 << 31) + margin, (1 << 31) - 1 - margin)]


def packed(elements: Word, bits: int) -> Word:
    """Elements along the last axis as registers, lowest first."""
    register_bits = max(32, bits)
    pieces = elements.reshape(*elements.shape[:-1], -1, register_bits // bits)
    shifts = np.arange(0, register_bits, bits, dtype=np.uint64)
    return np.bitwise_or.reduce(pieces << shifts, axis=-1).astype(UNSIGNED[register_bits], "C")
