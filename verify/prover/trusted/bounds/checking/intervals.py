"""Closed intervals with rational ends. Whatever is not exact here is rounded outward."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from math import ceil, erf, inf, nextafter, tanh

ZERO, ONE = Fraction(0), Fraction(1)
_KEPT_BITS = 96
_EXPONENT_LIMIT = 2400
"""Beyond the products of any two floats."""
_DECIMALS = Context(prec=60)
_DECIMAL_SLACK = Fraction(1, 10**50)
"""Covers the rounding of an operand of at most `_EXP_LIMIT`, and of the result, to `_DECIMALS`."""
_EXP_LIMIT = 1000
_LIBM_SLACK = Fraction(1, 1 << 44)
"""Python's tanh and erf are trusted to be within this share of their values."""


class UnboundedError(Exception):
    """The message completes "a value"."""


def power(exponent: int) -> Fraction:
    return Fraction(1 << exponent) if exponent >= 0 else Fraction(1, 1 << -exponent)


def exponent_of(x: Fraction) -> int:
    """floor(log2(x)), for x > 0."""
    guess = x.numerator.bit_length() - x.denominator.bit_length()
    return guess if x >= power(guess) else guess - 1


def up(x: Fraction) -> Fraction:
    """At least x, and short enough to keep computing with."""
    if x.numerator.bit_length() <= _KEPT_BITS and x.denominator.bit_length() <= _EXPONENT_LIMIT:
        return x
    if (exponent := exponent_of(abs(x))) > _EXPONENT_LIMIT:
        raise UnboundedError("may be too large to bound")
    unit = power(max(exponent, -_EXPONENT_LIMIT) - _KEPT_BITS + 2)
    return ceil(x / unit) * unit


def float_above(x: Fraction) -> float:
    with suppress(OverflowError):
        return nextafter(float(x), inf) if float(x) < x else float(x)
    return inf


@dataclass(frozen=True, slots=True, eq=False)
class Interval:
    low: Fraction
    high: Fraction

    @property
    def size(self) -> Fraction:
        """The greatest magnitude."""
        return max(-self.low, self.high)

    @property
    def least(self) -> Fraction:
        """The least magnitude."""
        return max(self.low, -self.high, ZERO)

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __abs__(self) -> Interval:
        return Interval(self.least, self.size)

    def __mul__(self, other: Interval) -> Interval:
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return outward(min(corners), max(corners))

    def __or__(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: Interval) -> Interval:
        """Of two intervals that are known to hold the same number."""
        assert self.low <= other.high and other.low <= self.high
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def widened(self, by: Fraction) -> Interval:
        return outward(self.low - by, self.high + by)


def point(x: Fraction | int) -> Interval:
    return Interval(Fraction(x), Fraction(x))


def outward(low: Fraction, high: Fraction) -> Interval:
    return Interval(-up(-low), up(high))


def total(parts: Iterable[Interval]) -> Interval:
    parts = list(parts)
    return outward(sum((part.low for part in parts), ZERO), sum((part.high for part in parts), ZERO))


def greatest(parts: Iterable[Interval]) -> Interval:
    parts = list(parts)
    return Interval(max(part.low for part in parts), max(part.high for part in parts))


def have_one_sign(parts: Iterable[Interval]) -> bool:
    parts = list(parts)
    return all(part.low >= 0 for part in parts) or all(part.high <= 0 for part in parts)


def reciprocal(x: Interval) -> Interval:
    if not x.least:
        raise UnboundedError("may be a quotient by zero")
    return outward(1 / x.high, 1 / x.low)


def _rising(function: Callable[[Decimal], Decimal], x: Interval) -> Interval:
    """For a positive function that `decimal` rounds correctly."""
    low, high = (Fraction(function(_DECIMALS.divide(end.numerator, end.denominator))) for end in (x.low, x.high))
    return outward(low * (1 - _DECIMAL_SLACK), high * (1 + _DECIMAL_SLACK))


def sqrt(x: Interval) -> Interval:
    if x.low < 0:
        raise UnboundedError("may be the root of a negative number")
    return _rising(_DECIMALS.sqrt, x)


def exp(x: Interval) -> Interval:
    if x.high > _EXP_LIMIT:
        raise UnboundedError("may overflow, as an exponential")
    limit = Fraction(-_EXP_LIMIT)
    image = _rising(_DECIMALS.exp, Interval(max(x.low, limit), max(x.high, limit)))
    return image if x.low >= limit else Interval(ZERO, image.high)


def log(x: Interval) -> Interval:
    if x.low <= 0:
        raise UnboundedError("may be the logarithm of a number that is not positive")
    low, high = (Fraction(_DECIMALS.ln(_DECIMALS.divide(end.numerator, end.denominator))) for end in (x.low, x.high))
    return Interval(low, high).widened(_DECIMAL_SLACK)


def _sigmoid(function: Callable[[float], float], x: Interval) -> Interval:
    """For an odd function that rises toward 1."""

    def at_most(end: Fraction) -> Fraction:
        value = Fraction(function(float_above(max(min(end, Fraction(64)), Fraction(-64)))))
        return min(value + abs(value) * _LIBM_SLACK + power(-1000), ONE if end > 0 else ZERO)

    return outward(-at_most(-x.low), at_most(x.high))


FUNCTIONS: dict[str, Callable[[Interval], Interval]] = {
    "abs": abs,
    "reciprocal": reciprocal,
    "sqrt": sqrt,
    "exp": exp,
    "log": log,
    "tanh": lambda x: _sigmoid(tanh, x),
    "erf": lambda x: _sigmoid(erf, x),
    "step": lambda x: Interval(ONE if x.low > 0 else ZERO, ONE if x.high > 0 else ZERO),
}
