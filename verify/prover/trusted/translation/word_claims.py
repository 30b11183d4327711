"""A formula about bits, evaluated on words, so that it is rewritten together with the kernel.

Invariant: a value's term holds its lowest 64 bits, in two's complement, and the value lies in [low, high]. Sums,
products and bit operations need no more. All else needs a range that one word holds, or is left to the integers.
"""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from .....backends.cases.claims.pointwise import Symbolic
from .....backends.cases.fields import exact_data
from .....backends.cases.parts.claim import CaseClaim, OutputClaim
from .....backends.cases.parts.plan import LaunchPlan
from .....model.instructions.integer import UNSIGNED_DIVISION
from ..words.terms import SymbolicWords, Term
from .rewriting import InputLimits

_BITS = 64
_LEAST_DEPTH = 2
"""The integer engine follows one layer of operations on two unknown words well enough."""


def _number(value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise TypeError("not a constant")
    return int(value)


@dataclass(frozen=True, eq=False)
class ClaimedWord(Symbolic):
    words: SymbolicWords
    term: Term
    low: int
    high: int
    depth: int = 0
    """The most bit operations on two unknowns that lie on its way."""

    @property
    def whole(self) -> ClaimedWord:
        """Itself, if it is its word: read as signed if `low` is negative, and else as unsigned."""
        if self.low < -(1 << (_BITS - 1)) or self.high >= 1 << (_BITS - (self.low < 0)):
            raise TypeError("too wide")
        return self

    def like(self, other: Any) -> ClaimedWord:
        if isinstance(other, ClaimedWord):
            return other
        if not isinstance(other, Integral):
            raise TypeError("not an integer")
        return ClaimedWord(self.words, self.words.constant(int(other), _BITS), int(other), int(other))

    def _with(self, op: str, other: ClaimedWord, ends: list[int], layers: int = 0) -> ClaimedWord:
        term = self.words.term(op, _BITS, (self.term, other.term))
        return ClaimedWord(self.words, term, min(ends), max(ends), max(self.depth, other.depth) + layers)

    def _then(self, term: Term, low: int, high: int) -> ClaimedWord:
        return ClaimedWord(self.words, term, low, high, self.depth)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = self.like(other)
        return self._with("add", other, [self.low + other.low, self.high + other.high])

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = self.like(other)
        return self._with("mul", other, [x * y for x in (self.low, self.high) for y in (other.low, other.high)])

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = self.like(other)
        return self._with("sub", other, [self.low - other.high, self.high - other.low])

    def __rsub__(self, other: Any) -> Any:
        return self.like(other) - self

    def __neg__(self) -> ClaimedWord:
        return 0 - self

    def __lshift__(self, distance: Any) -> ClaimedWord:
        if (distance := _number(distance, 0)) == 0:
            return self
        term = self.words.term("shl", _BITS, (self.term,), min(distance, _BITS))
        return self._then(term, self.low << distance, self.high << distance)

    def __rshift__(self, distance: Any) -> ClaimedWord:
        if (distance := _number(distance, 0)) == 0:
            return self
        term = self.words.term("sar" if self.low < 0 else "shr", _BITS, (self.whole.term,), min(distance, _BITS))
        return self._then(term, self.low >> distance, self.high >> distance)

    def __floordiv__(self, divisor: Any) -> ClaimedWord:
        if (divisor := _number(divisor, 1)).bit_count() == 1:
            return self >> (divisor.bit_length() - 1)
        _number(self.low, 0)
        term = self.words.term(
            "apply", _BITS, (self.whole.term, self.like(divisor).whole.term), UNSIGNED_DIVISION[_BITS]
        )
        return self._then(term, self.low // divisor, self.high // divisor)

    def __mod__(self, modulus: Any) -> ClaimedWord:
        if (modulus := _number(modulus, 1)).bit_count() == 1:
            return self.common_bits(modulus - 1)
        return self._then((self - self // modulus * modulus).term, 0, modulus - 1)

    def is_nonnegative(self) -> ClaimedWord:
        if self.low >= 0:
            return self.like(1)
        return 1 - self._then(self.words.term("shr", _BITS, (self.whole.term,), _BITS - 1), 0, 1)

    def _bitwise(self, op: str, other: Any) -> ClaimedWord:
        """From `size` up, all bits of each operand are its sign, and so are those of the result."""
        operands = self, self.like(other)
        size = max(max(each.high, -1 - each.low, 0) for each in operands).bit_length()
        natural = [each.high for each in operands if each.low >= 0]
        ends = [0 if len(natural) == 2 else -(1 << size), (1 << size) - 1]
        if op == "and" and natural:
            ends = [0, min(natural)]
        return self._with(op, operands[1], ends, layers=int(all(each.low < each.high for each in operands)))

    def common_bits(self, other: Any) -> ClaimedWord:
        return self._bitwise("and", other)

    def either_bits(self, other: Any) -> ClaimedWord:
        return self._bitwise("or", other)

    def differing_bits(self, other: Any) -> ClaimedWord:
        return self._bitwise("xor", other)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a comparison or a branch")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse  # pyright: ignore


def _no_matmul(*_: object) -> NoReturn:
    raise TypeError("a product of matrices")


def claim_in_words(
    words: SymbolicWords, plan: LaunchPlan, claim: CaseClaim, output: OutputClaim, limits: InputLimits
) -> list[ClaimedWord]:
    """A word for each claimed element. Empty unless the formula piles up bit operations, and words can follow it."""
    if not isinstance(output.expect, str) or sum(map(output.expect.count, "&|^")) < _LEAST_DEPTH:
        return []
    if output.references or claim.limbs or any(buffer.name not in limits for buffer in plan.inputs):
        return []
    inputs = {}
    for buffer in plan.inputs:
        terms = words.inputs(buffer.name, buffer.shape, 8 * buffer.dtype.itemsize)
        widened = words.lift(words.resize(terms, _BITS, buffer.dtype.kind == "i"))
        elements = (ClaimedWord(words, term, *limits[buffer.name]) for term in widened.flat)
        inputs[buffer.name] = np.fromiter(elements, object).reshape(buffer.shape)
    fixed = {name: exact_data(array) for name, array in plan.fixed.items()}
    try:
        values = list(output.expected(claim.values(inputs, fixed, {}, real=False), _no_matmul).flat)
        deep = next((x for x in values if isinstance(x, ClaimedWord) and x.depth >= _LEAST_DEPTH), None)
        return [] if deep is None else [deep.like(value).whole for value in values]
    except TypeError:
        return []
