"""Which numbers a float constant may stand for."""

from __future__ import annotations

from fractions import Fraction
from math import frexp, isqrt

from ...certificate.reals import Constant, Ideal

LOG2E = Fraction("1.44269504088896340735992468100189213742664595415298593413544940693")
_ROOT_BITS = 200


def rounds_to(ideal: Ideal, constant: Constant) -> bool:
    """To nearest: at once, or as a compiler folds `1 / sqrtf(n) * log2e`, with a rounding at each step."""
    ratio, radicand, power = ideal
    if not (type(ratio) is Fraction and ratio and type(radicand) is type(power) is int):
        return False
    if radicand < 1 or abs(power) > 1:
        return False

    def rounded(x: Fraction) -> Fraction:
        spacing = Fraction(2) ** (frexp(x)[1] - constant.precision)
        return round(x / spacing) * spacing

    factor = ratio * Fraction(isqrt(radicand << 2 * _ROOT_BITS), 1 << _ROOT_BITS)
    factors = [rounded(factor), rounded(1 / rounded(1 / factor))] if radicand > 1 else [rounded(factor)]
    products = [factor * LOG2E**power, *(each * rounded(LOG2E**power) for each in factors)]
    return constant.value in map(rounded, products)
