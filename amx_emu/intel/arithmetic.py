"""The tile products. Each takes A [row, k], B [k, column] and C, and gives the new C."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...model.arrays import Word
from ...model.domains.words import Function, Words
from ...model.numerics.arithmetic import Arithmetic
from ...model.numerics.formats import F32
from ..steps import LaneKind, Operation, Reach, Signature, integer_kind

_QUIET, _DEFAULT_NAN = np.uint32(0x400000), np.uint32(0xFFC00000)


@cache
def integer_product(a_signed: bool, b_signed: bool) -> Operation:
    """The sums wrap around."""
    signature = Signature(
        (integer_kind(a_signed), integer_kind(b_signed), LaneKind.INTEGER), LaneKind.INTEGER, Reach.MATRIX
    )
    return Operation(lambda words, a, b, c: words.add(words.matmul(a, b, a_signed, b_signed), c), signature)


@dataclass(frozen=True)
class _OnX86(Arithmetic):
    """As elsewhere on x86, the first NaN among the operands is passed on."""

    def __call__(self, *operands: Word) -> Word:
        result = super().__call__(*np.broadcast_arrays(*operands)).astype(np.uint32)
        result = np.where(F32.is_nan(result), _DEFAULT_NAN, result)
        for operand in operands[::-1]:
            result = np.where(F32.is_nan(operand), operand | _QUIET, result)
        return result


_FMA, _ADD = (Function(name, 32, _OnX86(name, F32, flush=True)) for name in ("fma", "add"))
"""To nearest even, with subnormals as zeros."""


def _bf16_product(w: Words, a: Word, b: Word, c: Word) -> Word:
    """Even and odd k are summed apart, from zero and by fused steps. Then the two are added, and last C."""
    a, b = (w.shl(w.resize(factor, 32), 16) for factor in (a, b))
    sums = np.zeros((*c.shape[:-1], 2, c.shape[-1]), np.uint32)
    for k in range(0, a.shape[-1], 2):
        sums = w.apply(_FMA, a[..., k : k + 2, None], b[..., None, k : k + 2, :], sums)
    return w.apply(_ADD, c, w.apply(_ADD, sums[..., 0, :], sums[..., 1, :]))


BF16_PRODUCT = Operation(
    _bf16_product, Signature((LaneKind.BFLOAT, LaneKind.BFLOAT, LaneKind.FLOAT), LaneKind.FLOAT, Reach.MATRIX)
)
