"""How a Tensor Core adds products: one rule, and a table of its parameters for each architecture.

For each block of products: keep them exact and unnormalised, align them and the running sum to the largest exponent,
cut each toward zero, add exactly, and round the sum: toward zero to f32, or to nearest even to f16.

PTX leaves this unspecified. The rule agrees with Khattak and Mikaitis's recordings (MATLAB-tensor-core), with MMA-Sim
and with warpproof's own recordings, and each row of `ACCUMULATIONS` names its evidence.

Invariant: nothing here rounds but the rule. A product of two inputs is exact in the float type that holds it, a scale
is a power of two, and a cut term is an integer below 2^(fraction_bits + 2), so a block's sum is exact too. The shortcut
for small integers is taken only where the rule would cut and round nothing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..arrays import UNSIGNED, Word, contiguous, is_traced, possibly
from ..layouts.table import Evidence
from .formats import F16, F32, F64, Format, Reals

_ZERO_EXPONENT = -4096
"""So low that a product with a zero factor never sets the alignment."""
_CHUNK_PRODUCTS = 1 << 18
"""Keeps the products of one block in the processor's second-level cache."""


@dataclass(frozen=True)
class Block:
    start: float
    products: list[float]
    unit: int
    """The start and each product are cut to multiples of 2 to this power."""
    result: float


@dataclass(frozen=True)
class Accumulation:
    block: int
    """Products that are added in one step."""
    fraction_bits: int
    """Kept of each term, below the largest exponent."""
    lowest_exponents: tuple[int, int]
    """Alignment goes no lower than these, for an f32 and for an f16 sum."""
    evidence: Evidence
    source: str
    sum_fraction_bits: int = 23
    """Kept of an f32 sum."""

    def exact_below(self, result: Format) -> int:
        """If all operands are integers and |A| |B| + |C| stays below this, nothing is cut or rounded."""
        return 2 << min(self.fraction_bits, self.sum_fraction_bits, result.fraction_bits)

    @np.errstate(all="ignore")
    def accumulate(self, a: Reals, b: Reals, c: Word, factors: tuple[Format, Format], result: Format) -> Word:
        """A B + C for [product, row, k], [product, k, column] and [product, row, column]."""
        if not is_traced(a) and self._is_exact(a, b, start := result.values(c), result):
            return result.round(a @ b + start + 0.0)
        count = max(1, _CHUNK_PRODUCTS // (self.block * c[0].size))
        chunks = [slice(first, first + count) for first in range(0, len(c), count)]
        for k in range(0, a.shape[-1], self.block):
            x, y = a[..., k : k + self.block], b[:, k : k + self.block]
            c = np.concatenate([self._add_block(x[at], y[at], c[at], factors, result) for at in chunks])
        return c

    def blocks(self, a: Reals, b: Reals, c: Word, factors: tuple[Format, Format], result: Format) -> list[Block]:
        """The steps of one dot product of finite vectors, which starts from the one word in `c`."""
        steps, c = [], c.reshape(1, 1, 1)
        for k in range(0, len(a), self.block):
            x, y, start = a[k : k + self.block], b[k : k + self.block], result.values(c)
            unit = self._alignment(x, y, start, factors, result).item() - self.fraction_bits
            c = self.accumulate(x[None, None], y[None, :, None], c, factors, result)
            steps.append(Block(start.item(), (x * y).tolist(), unit, result.values(c).item()))
        return steps

    def _alignment(
        self, x: Reals, y: Reals, z: Reals, factors: tuple[Format, Format], result: Format
    ) -> NDArray[np.int16]:
        exponents = (_exponents(x, factors[0]) + _exponents(y, factors[1])).max(axis=0)
        for_f32, for_f16 = self.lowest_exponents
        return np.maximum(np.maximum(exponents, _exponents(z, result)), for_f16 if result is F16 else for_f32)

    def _is_exact(self, a: Reals, b: Reals, c: Reals, result: Format) -> bool:
        if not all((np.rint(x) == x).all() for x in (a, b, c)):
            return False
        return bool((np.abs(a) @ np.abs(b) + np.abs(c) < self.exact_below(result)).all())

    def _add_block(self, a: Reals, b: Reals, c: Word, factors: tuple[Format, Format], result: Format) -> Word:
        start = result.values(c)
        # Products of f16 or fp8 values are float32 values, scaled or not, and those move twice as fast.
        dtype = np.float32 if factors[0].exponent_bits <= F16.exponent_bits else np.float64
        # As [k, row, column, product], every loop of numpy's runs along the longest axis.
        x, y = a.transpose(2, 1, 0).astype(dtype, "C")[:, :, None], b.transpose(1, 2, 0).astype(dtype, "C")[:, None]
        z = contiguous(start.transpose(1, 2, 0))
        exponents = self._alignment(x, y, z, factors, result)
        scales = ((1023 + self.fraction_bits - exponents).astype(np.int64) << 52).view(np.float64)
        products = x * y
        # Only where there is no product to scale can the scale pass the range of float32.
        products *= np.minimum(scales, float(np.finfo(dtype).max)).astype(dtype)
        # Each term is below 4 * 2^25, so sixteen of them fit in an int32.
        sums = products.astype(np.int32).sum(axis=0, dtype=np.int32 if len(x) <= 16 else np.int64)
        sums = sums + np.trunc(z * scales)
        sums = (sums / scales).transpose(2, 0, 1)
        if possibly(~np.isfinite(a.sum() + b.sum() + start.sum())):
            unbounded = (x * y).sum(axis=0).transpose(2, 0, 1) + start
            sums = np.where(np.isfinite(unbounded), sums, unbounded)
        words = F16.round(sums) if result is F16 else self._cut(sums)
        # No result is -0, not even a negative sum that underflows.
        return np.where(words == result.sign, 0, words)

    def _cut(self, sums: Reals) -> Word:
        """Toward zero, except that from 2^128 on a sum is infinite."""
        nearest, sizes = sums.astype(np.float32), np.abs(sums)
        rounded_away = (np.abs(nearest) > sizes) & (sizes < 2.0**128)
        words = nearest.view(np.uint32) - rounded_away.astype(np.uint32)
        spare = F32.fraction_bits - self.sum_fraction_bits
        return np.where(np.isnan(sums), F32.nan, (words >> spare) << spare)


def _exponents(values: Reals, format_: Format) -> NDArray[np.int16]:
    """As stored: a subnormal has that of the smallest normal number. That of an infinity or a NaN never matters."""
    carrier = F32 if values.itemsize == 4 else F64
    fields = (np.abs(values).view(UNSIGNED[carrier.bits]) >> carrier.fraction_bits).astype(np.int16)
    # No value is subnormal in the float type that carries it, so only zero has the field 0.
    return np.where(fields == 0, _ZERO_EXPONENT, np.maximum(fields + (carrier.min_exponent - 1), format_.min_exponent))


def _generation(half: Accumulation, evidence: Evidence, source: str) -> dict[str, Accumulation]:
    half = replace(half, evidence=evidence, source=source)
    return {"f16": half, "bf16": half, "tf32": replace(half, block=half.block // 2)}


def _with_fp8(table: dict[str, Accumulation]) -> dict[str, Accumulation]:
    """For Tensor Cores that treat fp8 as they do f16, with twice the products in a block."""
    return table | dict.fromkeys(("e4m3", "e5m2"), replace(table["f16"], block=2 * table["f16"].block))


# The outside recordings do not reach the lowest exponents, which are MMA-Sim's figures except on the H100.
_OUTSIDE, _RECORDINGS = Evidence.OUTSIDE_SOURCE, "Khattak and Mikaitis, MATLAB-tensor-core: recordings from"
_VOLTA = Accumulation(4, 23, (-131, -20), _OUTSIDE, f"{_RECORDINGS} a V100")
_TURING = Accumulation(8, 24, (-132, -21), Evidence.DOCUMENTED, "MMA-Sim's parameters for Turing")
_ADA_FP8 = Accumulation(16, 13, (-132, -21), _OUTSIDE, f"{_RECORDINGS} an Ada GPU", sum_fraction_bits=13)
_HOPPER = Accumulation(16, 25, (-133, -21), Evidence.RECORDED, "warpproof's recordings from an H100")

ACCUMULATIONS: dict[int, dict[str, Accumulation]] = {
    70: {"f16": _VOLTA},
    75: {"f16": _TURING},
    80: _generation(_TURING, _OUTSIDE, f"{_RECORDINGS} an A100"),
    86: _generation(_TURING, Evidence.DOCUMENTED, "MMA-Sim's parameters for Ampere"),
    87: _generation(_TURING, Evidence.CARRIED_OVER, "the parameters of sm_80"),
    89: _generation(_TURING, _OUTSIDE, _ADA_FP8.source) | {"e4m3": _ADA_FP8, "e5m2": _ADA_FP8},
    90: _generation(_HOPPER, _HOPPER.evidence, _HOPPER.source),
    100: _generation(_HOPPER, _OUTSIDE, f"{_RECORDINGS} a B200"),
    103: _generation(_HOPPER, Evidence.CARRIED_OVER, "the parameters of sm_100"),
    120: _with_fp8(_generation(_HOPPER, Evidence.DOCUMENTED, "MMA-Sim's parameters for RTX Blackwell")),
    121: _with_fp8(_generation(_HOPPER, Evidence.CARRIED_OVER, "the parameters of sm_120")),
}
"""By compute capability and input type. Volta is here as a numeric model only."""

_HOPPER_FP8 = replace(_HOPPER, block=32, fraction_bits=13, sum_fraction_bits=13)
WARPGROUP_ACCUMULATIONS = ACCUMULATIONS[90] | {"e4m3": _HOPPER_FP8, "e5m2": _HOPPER_FP8}
"""Those of `wgmma`, by input type."""
