"""Comparisons, choices and bit operations, element by element.

Each is given twice: as numpy computes it, and as an identity of integers for a proof, which cannot look at a value.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .rings import Exact


class Symbolic(ABC):
    """An integer that depends on the inputs. It has Python's +, - and *."""

    __slots__ = ()

    @abstractmethod
    def is_nonnegative(self) -> Symbolic:
        """1 or 0."""

    @abstractmethod
    def common_bits(self, other: Any) -> Symbolic:
        """Python's &, in two's complement of unlimited width."""

    def either_bits(self: Any, other: Any) -> Symbolic:
        """Python's |."""
        return self + other - self.common_bits(other)

    def differing_bits(self: Any, other: Any) -> Symbolic:
        """Python's ^."""
        return self + other - 2 * self.common_bits(other)


@dataclass(frozen=True)
class Pointwise:
    on_arrays: Callable[..., Any]
    """The operands hold Python's numbers, or all have one of numpy's types."""
    on_symbols: Callable[..., Any]
    """Of single elements, each an integer or `Symbolic`."""
    is_comparison: bool = False

    def of_numbers(self, operands: Sequence[NDArray[Any]]) -> NDArray[Any]:
        with np.errstate(invalid="ignore"):
            result = self.on_arrays(*operands)
        return np.asarray(result, np.int64 if self.is_comparison else operands[0].dtype)

    def __call__(self, operands: Sequence[Exact]) -> Exact:
        if any(isinstance(x, Symbolic) for operand in operands for x in operand.flat):
            return np.asarray(np.frompyfunc(self.on_symbols, len(operands), 1)(*operands), object)
        return self.of_numbers(operands).astype(object)


def _at_least(a: Any, b: Any) -> Any:
    difference = a - b
    return difference.is_nonnegative() if isinstance(difference, Symbolic) else int(difference >= 0)


def _equal(a: Any, b: Any) -> Any:
    return _at_least(a, b) * _at_least(b, a)


def _choice(bit: Any, if_set: Any, if_clear: Any) -> Any:
    return if_clear + bit * (if_set - if_clear)


def _bitwise(on_numbers: Callable[[Any, Any], Any], method: str) -> Pointwise:
    def on_symbols(a: Any, b: Any) -> Any:
        a, b = (a, b) if isinstance(a, Symbolic) else (b, a)
        return getattr(a, method)(b) if isinstance(a, Symbolic) else on_numbers(a, b)

    return Pointwise(on_numbers, on_symbols)


AT_LEAST = Pointwise(operator.ge, _at_least, is_comparison=True)
AT_MOST = Pointwise(operator.le, lambda a, b: _at_least(b, a), is_comparison=True)
LESS = Pointwise(operator.lt, lambda a, b: 1 - _at_least(a, b), is_comparison=True)
GREATER = Pointwise(operator.gt, lambda a, b: 1 - _at_least(b, a), is_comparison=True)
EQUAL = Pointwise(operator.eq, _equal, is_comparison=True)
UNEQUAL = Pointwise(operator.ne, lambda a, b: 1 - _equal(a, b), is_comparison=True)

CHOICE = Pointwise(np.where, _choice)
"""Its first operand must be 0 or 1."""
MAXIMUM = Pointwise(np.maximum, lambda a, b: _choice(_at_least(a, b), a, b))
MINIMUM = Pointwise(np.minimum, lambda a, b: _choice(_at_least(a, b), b, a))

AND = _bitwise(operator.and_, "common_bits")
OR = _bitwise(operator.or_, "either_bits")
XOR = _bitwise(operator.xor, "differing_bits")
