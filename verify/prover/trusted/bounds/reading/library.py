"""CUDA's `expf`, which builds a power of two from bits. Intervals cannot follow its steps, so it is read as a whole.

It is ex2(f) * 2^n. n is a whole number from -126 to 126, less than 1.001 below x log2(e) where it can be, and f is the
rest, by two fused steps with log2(e) in 48 bits. For -87 <= x <= 88, |f| < 2: so those steps move the result by at most
0.7 * 2^-23 of itself, and ex2 by 3 * 2^-23. Further down, the error of f is about |f| 2^-23, but the result falls as
2^f, and so is off by less than 2^-149 more.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

from ......model.numerics.arithmetic import Arithmetic, Clamp, SignChange
from ......model.numerics.conversion import FloatToFloat
from ......model.numerics.formats import F32, Rounding
from ...words.terms import Term
from ..checking.graph import Limits, Stray
from ..checking.intervals import power

EXPF_ERROR = Stray(power(-149), 4 * power(-23))
EXPF_OPERANDS = Limits(-power(128), Fraction(88), "may overflow in expf")
_X = "x"
_FMA = Arithmetic("fma", F32)
_SHARE = (FloatToFloat(F32, F32, clamp=Clamp.UNIT), (_FMA, _X, 0x3BBB989D, 0x3F000000))
_BIASED = (Arithmetic("fma", F32, Rounding.DOWN), _SHARE, 0x437C0000, 0x4B400001)
"""12583039 + n, whose last bits are the exponent field of 2^n."""
_MINUS_N = (SignChange("neg", F32), (Arithmetic("add", F32), _BIASED, 0xCB40007F))
_REST = (_FMA, _X, 0x32A57060, (_FMA, _X, 0x3FB8AA3B, _MINUS_N))
_POWER = Arithmetic("ex2", F32, flush=True)


@cache
def _with_either_flush(operation: Any) -> tuple[Any, ...]:
    return replace(operation, flush=False), replace(operation, flush=True)


def _matches(term: Term, pattern: Any, x: Term) -> bool:
    """A pattern is the operand, the bits of a constant, or an operation with patterns for its arguments."""
    if not isinstance(pattern, tuple):
        return term is x if pattern is _X else (term.op, term.detail) == ("const", pattern)
    # It does not matter which steps flush subnormals: only x and the rest can be one, and then 2^rest is 1.
    if term.op != "apply" or term.detail.compute not in _with_either_flush(pattern[0]):
        return False
    return all(_matches(arg, part, x) for arg, part in zip(term.args, pattern[1:], strict=True))


def expf_operand(a: Term, b: Term) -> Term | None:
    """x, if the exact product of these two f32 words is expf(x) before its last rounding."""
    for fraction, scale in ((a, b), (b, a)):
        if (scale.op, scale.detail) == ("shl", 23) and fraction.args and fraction.args[0].args:
            x = fraction.args[0].args[0]
            if _matches(fraction, (_POWER, _REST), x) and _matches(scale.args[0], _BIASED, x):
                return x
    return None
