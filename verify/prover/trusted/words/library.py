"""CUDA's `tanhf`, `erff` and `logf`, known by their steps. They work on bits, so proofs read each call as a whole.

Invariant: a word is taken for a call only if every step and constant matches the code of libdevice: that of CUDA 13, or
the earlier one that Triton ships.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

from .....model.numerics.arithmetic import Arithmetic, Comparison, SignChange
from .....model.numerics.conversion import IntegerToFloat
from .....model.numerics.formats import F32, Rounding
from .terms import Term

Pattern = str | int | tuple[Any, ...]
"""The operand, the bits of a constant, or a step with patterns for its arguments. Steps on f32 are in capitals."""
_X = "x"
_ONE, _INFINITY, _SIGN = 0x3F800000, 0x7F800000, 0x80000000
_COMMUTING = ("ADD", "MUL", "FMA", "and", "or", "add")


def _horner(x: Pattern, *coefficients: Pattern) -> Pattern:
    return reduce(lambda total, coefficient: ("FMA", total, x, coefficient), coefficients)


def _with_sign_of_x(size: Pattern) -> Pattern:
    return "or", ("and", _X, _SIGN), size


def _copysign(size: Pattern) -> Pattern:
    return _with_sign_of_x(("and", size, _SIGN - 1))


def _tanh(signed: Callable[[Pattern], Pattern]) -> Pattern:
    size = "ABS", _X
    by_power = "FMA", ("RCP", ("ADD", ("EX2", ("MUL", size, 0x4038AA3B)), _ONE)), 0xC0000000, _ONE
    large = "select", ("GE", size, 0x41102CB4), _ONE, by_power
    series = _horner(("MUL", _X, _X), 0x3C80F082, 0xBD563CAE, 0x3E085941, 0xBEAAA9ED, 0)
    return "select", ("GE", size, 0x3F19999A), signed(large), ("FMA", series, _X, _X)


def _erf() -> Pattern:
    size, threshold = ("ABS", _X), 0x3F807B28
    large = size, 0x388E49B7, 0xBA73C723, 0x3BE3E044, 0xBD19B6F7, 0x3E2072AB, 0x3F6A18F3, 0x3F20F3EB
    small = ("MUL", _X, _X), 0x388D8E09, 0xBA487A7D, 0x3BA886C1, 0xBCDBC4CF, 0x3DE712BB, 0xBEC09388, 0x3E0375D4
    series = "FMA", _horner(*(("select", ("GE", size, threshold), *pair) for pair in zip(large, small))), _X, _X
    return "select", ("LTU", size, threshold), series, _copysign(("SUB", _ONE, ("EX2", ("NEG", ("ABS", series)))))


def _earlier_erf() -> Pattern:
    size = "ABS", _X
    is_large = "GE", size, 0x3F8060FE
    large = size, 0x38EB4C3A, 0xBAAE005B, 0x3C09919F, 0xBD24D99A, 0x3E235519, 0x3F69B4F9, 0x3F210A14
    small = ("MUL", _X, _X), 0x38B1E96A, 0xBA574D20, 0x3BAAD5EA, 0xBCDC1BE7, 0x3DE718AF, 0xBEC093AC, 0x3E0375D3
    chosen = [("select", is_large, *pair) for pair in zip(large, small)]
    factor = "select", is_large, ("NEG", chosen[0]), _X
    series = "FMA", _horner(*chosen), factor, factor
    return "select", is_large, _with_sign_of_x(("SUB", _ONE, ("EX2", series))), series


def _log() -> Pattern:
    is_subnormal = "LT", _X, 0x00800000
    normal = "select", is_subnormal, ("MUL", _X, 0x4B000000), _X
    binade = "and", ("add", normal, 0xC0D55555), 0xFF800000
    exponent = "FMA", ("FROM_S32", binade), 0x34000000, ("select", is_subnormal, 0xC1B80000, 0)
    rest = "ADD", ("sub", normal, binade), _SIGN | _ONE
    first = 0xBE055027, 0x3E1039F6, 0xBDF8CDCC, 0x3E0F2955, 0xBE2AD8B9
    series = _horner(rest, *first, 0x3E4CED0B, 0xBE7FFF22, 0x3EAAAA78, 0xBF000000)
    usual = "FMA", exponent, 0x3F317218, ("FMA", ("MUL", rest, series), rest, rest)
    positive = "select", ("unsigned less", normal, _INFINITY), usual, ("FMA", normal, _INFINITY, _INFINITY)
    return "select", ("EQ", normal, 0), _SIGN | _INFINITY, positive


_PATTERNS = [("tanh", _tanh(_copysign)), ("erf", _erf()), ("log", _log())]
_PATTERNS += [("tanh", _tanh(_with_sign_of_x)), ("erf", _earlier_erf())]


class Call(NamedTuple):
    function: str
    """As a formula names it. CUDA's name has an f more."""
    operand: Term


@cache
def _name_of(operation: Any) -> str:
    """Whether a step flushes subnormals is left open."""
    match operation:
        case Arithmetic(operation=name, rounding=Rounding.NEAREST_EVEN, clamp=None) | SignChange(operation=name):
            return name.upper() if operation.format is F32 else ""
        case Comparison(relation=name):
            return name.upper() if operation.format is F32 else ""
        case IntegerToFloat(source=source, rounding=Rounding.NEAREST_EVEN, clamp=None):
            return f"FROM_{source.name.upper()}" if operation.target is F32 else ""
    return ""


def _step(term: Term) -> str:
    if term.op == "apply":
        operation = term.detail.compute
        is_known = isinstance(operation, Arithmetic | SignChange | Comparison | IntegerToFloat)
        return _name_of(operation) if is_known else ""
    return "unsigned less" if (term.op, term.detail) == ("less", False) else term.op


def _matches(term: Term, pattern: Pattern, x: Term, matched: set[tuple[Term, int]]) -> bool:
    """`matched` has the terms that were seen to match, each with the identity of its pattern."""
    if not isinstance(pattern, tuple):
        return term is x if pattern is _X else (term.op, term.bits, term.detail) == ("const", 32, pattern)
    if (term, id(pattern)) not in matched:
        (step, *parts), args = pattern, term.args
        if _step(term) != step:
            return False
        orders = (args, (args[1], args[0], *args[2:])) if step in _COMMUTING else (args,)
        if not any(all(_matches(*pair, x, matched) for pair in zip(order, parts, strict=True)) for order in orders):
            return False
        matched.add((term, id(pattern)))
    return True


def library_call(term: Term) -> Call | None:
    """Of which the word is the result. In each function, the operand begins the test of the last select."""
    if term.op != "select" or term.bits != 32:
        return None
    x = term
    for _ in range(4):
        if not x.args:
            break
        x = x.args[0]
        for function, pattern in _PATTERNS:
            if _matches(term, pattern, x, set()):
                return Call(function, x)
    return None
