"""A floating-point matrix product as a frozen record: its formats, and the steps that the assembler makes of it.

The steps were read from what ptxas 13.0 emits for each architecture.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ..arrays import Word
from .accumulation import ACCUMULATIONS, WARPGROUP_ACCUMULATIONS, Accumulation
from .arithmetic import Arithmetic
from .conversion import FloatToFloat
from .formats import F16, F32, F64, Format, Rounding


class Method(StrEnum):
    TENSOR_CORE = "blocks of aligned products"
    THROUGH_F16 = "two f16 products, then an add"
    """fp8 where `mma.sync` has no fp8 instruction to become."""
    FMA_CHAIN = "one f64 fma after another"
    SCALAR_F32 = "f32 instructions"
    """Volta's m8n8k4, from sm_80 on."""


@dataclass(frozen=True)
class FloatProduct:
    """D = A B + C."""

    a: Format
    b: Format
    c: Format
    d: Format
    method: Method
    accumulation: Accumulation | None = None
    """For the methods that use one."""
    rounding: Rounding = Rounding.NEAREST_EVEN
    """Of an f64 product."""

    def __hash__(self) -> int:
        """A run on symbols asks for it at every element, and that of a nested record is slow."""
        return hash(self.a.name)

    @property
    def name(self) -> str:
        return f"{self.a.name} matrix product"

    @property
    def sum_format(self) -> Format:
        """C is widened to it first, and D is rounded from it last."""
        return self.c if self.c is self.d and self.method is not Method.SCALAR_F32 else F32

    def __call__(self, a: Word, b: Word, c: Word) -> Word:
        """Takes [product, row, k], [product, k, column] and [product, row, column]; one product stands for all."""
        count = max(len(a), len(b), len(c))
        a, b, c = (np.broadcast_to(x, (count, *x.shape[1:])) for x in (a, b, c))
        steps = {
            Method.TENSOR_CORE: self._tensor_core,
            Method.THROUGH_F16: self._through_f16,
            Method.FMA_CHAIN: self._fma_chain,
            Method.SCALAR_F32: self._scalar_f32,
        }[self.method]
        return _converted(steps(a, b, _converted(c, self.c, self.sum_format)), self.sum_format, self.d)

    def _tensor_core(self, a: Word, b: Word, c: Word, factors: tuple[Format, Format] | None = None) -> Word:
        assert self.accumulation is not None
        factors = factors or (self.a, self.b)
        return self.accumulation.accumulate(self.a.values(a), self.b.values(b), c, factors, self.sum_format)

    def _through_f16(self, a: Word, b: Word, c: Word) -> Word:
        """The low halves of all registers go first, then the high halves."""
        total, in_low_half = np.zeros_like(c), np.arange(a.shape[-1]) % 4 < 2
        for chosen in (in_low_half, ~in_low_half):
            total = self._tensor_core(a[..., chosen], b[:, chosen], total, (F16, F16))
        return Arithmetic("add", self.d)(total, c)

    def _fma_chain(self, a: Word, b: Word, c: Word) -> Word:
        fma = Arithmetic("fma", self.sum_format, self.rounding)
        for k in range(a.shape[-1]):
            c = fma(a[..., k, None], b[:, None, k], c)
        return c

    def _scalar_f32(self, a: Word, b: Word, c: Word) -> Word:
        a, b, add = _converted(a, F16, F32), _converted(b, F16, F32), Arithmetic("add", F32)
        if self.d is F32:
            return add(c, self._fma_chain(a, b, np.zeros_like(c)))
        # Each pair of products is summed on its own. Adding -0 changes no product.
        for k in (0, 2):
            c = add(c, self._fma_chain(a[..., k : k + 2], b[:, k : k + 2], np.full_like(c, F32.sign)))
        return c


def _converted(words: Word, source: Format, target: Format) -> Word:
    return words if source is target else FloatToFloat(source, target)(words)


def find_product(
    capability: int, family: str, shape: str, formats: tuple[Format, Format, Format, Format], rounding: Rounding
) -> FloatProduct:
    """For an instruction that the architecture has. `formats` are those of A, B, C and D."""
    a, table = formats[0], ACCUMULATIONS[capability]
    if a is F64:
        return FloatProduct(*formats, Method.FMA_CHAIN, rounding=rounding)
    if shape == "m8n8k4" and capability >= 80:
        return FloatProduct(*formats, Method.SCALAR_F32)
    if a.name not in table:
        return FloatProduct(*formats, Method.THROUGH_F16, table["f16"])
    accumulation = table[a.name]
    if (family, a.name) == ("wmma", "tf32"):
        # It becomes two m16n8k4 instructions, even where the hardware could add eight products at once.
        accumulation = replace(accumulation, block=4)
    return FloatProduct(*formats, Method.TENSOR_CORE, accumulation)


def warpgroup_product(a: Format, b: Format, d: Format) -> FloatProduct:
    """`wgmma` adds as `mma.sync` does, but has fp8 instructions of its own."""
    return FloatProduct(a, b, d, d, Method.TENSOR_CORE, WARPGROUP_ACCUMULATIONS[a.name])
