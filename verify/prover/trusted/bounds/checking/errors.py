"""How each operation of the graph passes errors on, and what it adds to them.

Invariant: a rule's result holds for all operands of which their own `Bound`s hold. No rule relates one operand to
another, so the elements of a matrix share their bounds, and each rule is worked out once for them all.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from math import ceil, floor, inf

from . import intervals
from .graph import Alignment, Grid, Input, Limits, Stray
from .intervals import ONE, ZERO, Interval, UnboundedError, exponent_of, have_one_sign, point, power, up


@dataclass(frozen=True, slots=True, eq=False)
class Bound:
    """Each computed value is within `absolute` of the ideal one, and also within `offset + relative * |ideal|`."""

    computed: Interval
    ideal: Interval
    absolute: Fraction = ZERO
    offset: Fraction = ZERO
    relative: Fraction = ZERO
    """Below 1."""
    digits: float = inf
    """A computed value has at most so many significant bits,"""
    grain: float = -inf
    """and is a multiple of 2 to this power. It is infinite for zero."""


def _bound(
    computed: Interval,
    ideal: Interval,
    errors: tuple[Fraction, Fraction, Fraction],
    digits: float = inf,
    grain: float = -inf,
) -> Bound:
    """Lets each fact tighten the others."""
    absolute, offset, relative = map(up, errors)
    widest = max(computed.high - ideal.low, ideal.high - computed.low)
    absolute = min(absolute, up(offset + relative * ideal.size), up(widest))
    if offset >= absolute or relative >= 1:
        offset, relative = absolute, ZERO
    if not computed.size:
        digits, grain = 0, inf
    elif grain > -inf:
        digits = min(digits, max(0, exponent_of(computed.size) + 1 - grain))
    return Bound(computed, ideal, absolute, offset, relative, digits, grain)


def of_input(given: Input) -> Bound:
    return _bound(given.range, given.range, (ZERO, ZERO, ZERO), given.digits, given.grain)


def constant(value: Fraction) -> Bound:
    numerator, denominator = value.as_integer_ratio()
    is_binary = denominator.bit_count() == 1
    grain = (numerator & -numerator).bit_length() - denominator.bit_length() if is_binary else -inf
    return _bound(point(value), point(value), (ZERO, ZERO, ZERO), inf, grain)


def taken_for(x: Bound, ideal: Fraction) -> Bound:
    error = max(x.computed.high - ideal, ideal - x.computed.low)
    errors = (error, ZERO, error / abs(ideal)) if ideal else (error, error, ZERO)
    return _bound(x.computed, point(ideal), errors, x.digits, x.grain)


def negated(x: Bound) -> Bound:
    return replace(x, computed=-x.computed, ideal=-x.ideal)


def magnitude(x: Bound) -> Bound:
    return replace(x, computed=abs(x.computed), ideal=abs(x.ideal))


def total(*parts: Bound) -> Bound:
    """Where parts can cancel, only one relative error survives: |X| is at most the sum's size plus the others'."""
    absolute = sum((part.absolute for part in parts), ZERO)
    ideals = [part.ideal for part in parts if part.ideal.size]
    if len(ideals) < 2 or have_one_sign(ideals):
        errors = absolute, sum((part.offset for part in parts), ZERO), max(part.relative for part in parts)
    else:
        lead = max(parts, key=lambda part: part.absolute - part.offset)
        others = sum(ideal.size for ideal in ideals) - lead.ideal.size
        offset = absolute - lead.absolute + lead.offset + lead.relative * others
        errors = (absolute, offset, lead.relative) if 4 * offset < absolute else (absolute, absolute, ZERO)
    digits = max(part.digits for part in parts) if sum(part.grain < inf for part in parts) < 2 else inf
    computed = intervals.total(part.computed for part in parts)
    return _bound(computed, intervals.total(ideals), errors, digits, min(part.grain for part in parts))


def product(x: Bound, y: Bound) -> Bound:
    """With errors d and e, (X + d) (Y + e) - X Y = d (Y + e) + X e."""
    absolute = x.absolute * y.computed.size + x.ideal.size * y.absolute
    offset = x.offset * y.ideal.size * (1 + y.relative) + y.offset * x.ideal.size * (1 + x.relative)
    errors = absolute, offset + x.offset * y.offset, x.relative + y.relative + x.relative * y.relative
    # A factor of one significant bit is a power of two.
    digits = max(x.digits, y.digits) if 1 in (x.digits, y.digits) else x.digits + y.digits
    grain = inf if inf in (x.grain, y.grain) else x.grain + y.grain
    return _bound(x.computed * y.computed, x.ideal * y.ideal, errors, digits, grain)


def square(x: Bound) -> Bound:
    """The factors have one ideal value, but maybe two computed ones. (X + d) (X + e) is at least -(d - e)^2 / 4.

    An offset o adds 2 o (1 + r) |X|, and 2 c |X| is at most c^2 / t + t X^2 for any t > 0. That keeps the error of a
    variance small where the variance is.
    """
    plain, cross = product(x, x), x.offset * (1 + x.relative)
    computed = Interval(max(plain.computed.low, -up(x.absolute**2)), plain.computed.high)
    errors = plain.absolute, plain.offset, plain.relative
    if cross and x.ideal.size and not x.ideal.least:
        t = power(exponent_of(cross / x.ideal.size) // 2)
        errors = plain.absolute, x.offset**2 + cross**2 / t, 2 * x.relative + x.relative**2 + t
    return _bound(computed, abs(x.ideal) * abs(x.ideal), errors, plain.digits, plain.grain)


def _of_any(parts: tuple[Bound, ...], computed: Interval, ideal: Interval, slip: Fraction = ZERO) -> Bound:
    """It is one of the parts, whose ideal value is within `slip` of its own."""
    relative = max(part.relative for part in parts)
    absolute, offset = max(part.absolute for part in parts), max(part.offset for part in parts)
    errors = absolute + slip, offset + (1 + relative) * slip, relative
    return _bound(computed, ideal, errors, max(part.digits for part in parts), min(part.grain for part in parts))


def maximum(*parts: Bound) -> Bound:
    """X + r |X| and X - r |X| rise with X for r < 1, so they are greatest where X is."""
    computed, ideal = intervals.greatest(x.computed for x in parts), intervals.greatest(x.ideal for x in parts)
    contenders = tuple(x for x in parts if x.computed.high >= computed.low or x.ideal.high >= ideal.low)
    return _of_any(contenders, computed, ideal)


def either(x: Bound, y: Bound, slip: Fraction) -> Bound:
    """Its ideal value is one of theirs, and within `slip` of that of the one that is taken."""
    return _of_any((x, y), x.computed | y.computed, x.ideal | y.ideal, slip)


def doubt(x: Bound) -> Fraction:
    """Bounds |X| wherever the computed value is zero or has the other sign, for there the error is at least |X|."""
    return min(x.absolute, x.offset / (1 - x.relative))


def _moved(
    x: Bound, computed: Interval, by: tuple[Fraction, Fraction, Fraction], digits: float = inf, grain: float = -inf
) -> Bound:
    """A computed value v changes by at most `absolute`, and by at most `offset + relative * |v|`."""
    absolute, offset, relative = by
    absolute = min(absolute, offset + relative * x.computed.size)
    errors = x.absolute + absolute, x.offset * (1 + relative) + offset, x.relative * (1 + relative) + relative
    return _bound(computed, x.ideal, errors, digits, grain)


def strayed(x: Bound, by: Stray) -> Bound:
    """For a relative distance below 1."""
    low, high = x.computed.low, x.computed.high
    computed = Interval(low - by.relative * abs(low), high + by.relative * abs(high)).widened(by.absolute)
    return _moved(x, computed, (by.absolute + by.relative * x.computed.size, by.absolute, by.relative))


def flushed(x: Bound, exponent: int) -> Bound:
    normal = power(exponent)
    if x.grain >= exponent or x.computed.least >= normal:
        return x
    return _moved(x, x.computed | point(0), (normal, normal, ZERO), x.digits, x.grain)


def within(x: Bound, limits: Limits) -> Bound:
    values = abs(x.computed) if limits.of_magnitude else x.computed
    if values.low < limits.low or values.high > limits.high:
        raise UnboundedError(limits.otherwise)
    return x


def _spacing(x: Fraction, grid: Grid) -> Fraction:
    """Of the grid's numbers just below the magnitude of x."""
    exponent = -exponent_of(1 / abs(x)) - 1 if x else grid.min_exponent
    return power(max(exponent, grid.min_exponent) + 1 - grid.digits)


def _rounded_at_most(x: Fraction, grid: Grid) -> Fraction:
    """Rounding keeps order, so nothing up to x is rounded to more than this. It also serves for the mirrored mode."""
    units = x / (spacing := _spacing(x, grid))
    if grid.mode in ("rn", "rna"):
        return floor(units + ONE / 2) * spacing
    return (int(units) if grid.mode == "rz" else ceil(units)) * spacing


def rounded(x: Bound, grid: Grid) -> Bound:
    computed = Interval(-_rounded_at_most(-x.computed.low, grid), _rounded_at_most(x.computed.high, grid))
    if computed.size > grid.largest:
        raise UnboundedError(f"may overflow {grid.name}")
    share, finest = ONE / 2 if grid.mode in ("rn", "rna") else ONE, grid.min_exponent + 1 - grid.digits
    # A number that has few enough bits, and none below the subnormals, is on the grid.
    relative = ZERO if x.digits <= grid.digits else share * power(1 - grid.digits)
    is_coarse = x.grain >= finest or x.computed.least >= power(grid.min_exponent)
    by = share * _spacing(x.computed.size, grid), ZERO if is_coarse else share * power(finest), relative
    if grid.is_optional:
        return _moved(x, computed | x.computed, by, x.digits, x.grain)
    return _moved(x, computed, by, min(x.digits, grid.digits), max(x.grain, finest))


def _factor_sizes(row: tuple[Bound, ...], column: tuple[Bound, ...], rule: Alignment) -> list[list[Fraction]]:
    """Of the products that may not be zero. A subnormal factor counts as the smallest normal one."""
    pairs = (pair for pair in dict.fromkeys(zip(row, column)) if all(x.computed.size for x in pair))
    return [[max(x.computed.size, power(least)) for x, least in zip(pair, rule.min_exponents)] for pair in pairs]


def alignment_floor(row: tuple[Bound, ...], column: tuple[Bound, ...], rule: Alignment) -> Fraction:
    """2^e is at most the largest term, or else at most this, where a subnormal number or `lowest` sets it."""
    normals = [power(exponent) for exponent in rule.min_exponents]
    products = (max(a * normals[1], b * normals[0]) for a, b in _factor_sizes(row, column, rule))
    return max(normals[2], power(rule.lowest), *products)


def aligned(terms: list[Bound], row: tuple[Bound, ...], column: tuple[Bound, ...], rule: Alignment) -> Bound:
    """The terms are the products, and then the start. Each that is no multiple of the unit loses less than one unit."""
    exact, start = total(*terms), terms[-1]
    exponents = [exponent_of(a) + exponent_of(b) for a, b in _factor_sizes(row, column, rule)]
    of_start = exponent_of(max(start.computed.size, power(rule.min_exponents[2])))
    unit = max(*exponents, of_start, rule.lowest) - rule.fraction_bits
    count = sum(term.grain < unit for term in terms)
    absolute = count * power(unit)
    computed = exact.computed.widened(absolute) & intervals.total(term.computed | point(0) for term in terms)
    if not have_one_sign(term.computed for term in terms):
        return _moved(exact, computed, (absolute, absolute, ZERO), inf, exact.grain)
    # No term is larger than the sum.
    relative = count * power(-rule.fraction_bits)
    offset = relative * alignment_floor(row, column, rule)
    return _moved(exact, computed, (absolute, offset, relative), inf, exact.grain)


def in_any_order(terms: list[Bound], grid: Grid) -> Bound:
    """Each of n terms passes at most n roundings (Higham, Accuracy and Stability of Numerical Algorithms, 3.1)."""
    exact, count = total(*terms), len(terms)
    sizes, finest = sum(term.computed.size for term in terms), grid.min_exponent + 1 - grid.digits
    if 2 * sizes > grid.largest:
        raise UnboundedError(f"may overflow {grid.name}")
    if not sizes or (exact.grain >= finest and exponent_of(Fraction(sizes)) < exact.grain + grid.digits):
        return exact
    if 4 * count > 1 << grid.digits:
        raise UnboundedError(f"is a sum of too many terms for {grid.name}")
    relative = Fraction(count, (1 << grid.digits) - count)
    offset = ZERO if exact.grain >= finest else count * power(finest)
    absolute = offset + relative * sizes
    if not have_one_sign(term.computed for term in terms):
        return _moved(exact, exact.computed.widened(absolute), (absolute, absolute, ZERO), inf, exact.grain)
    computed = strayed(exact, Stray(offset, relative)).computed
    same_sign = Interval(ZERO, computed.size) if exact.computed.high > 0 else Interval(-computed.size, ZERO)
    return _moved(exact, computed & same_sign, (absolute, offset, relative), inf, exact.grain)


def _ratio(x: Bound) -> Fraction:
    """Bounds the error over |X|, where X is never zero."""
    return min(x.absolute / x.ideal.least, x.offset / x.ideal.least + x.relative)


def reciprocal(x: Bound) -> Bound:
    """|1/v - 1/X| = |v - X| / |v X|."""
    computed, ideal = intervals.reciprocal(x.computed), intervals.reciprocal(x.ideal)
    absolute, ratio = x.absolute * computed.size * ideal.size, _ratio(x)
    errors = (absolute, ZERO, ratio / (1 - ratio)) if ratio < 1 else (absolute, absolute, ZERO)
    return _bound(computed, ideal, errors)


def sqrt(x: Bound) -> Bound:
    """|sqrt(v) - sqrt(X)| = |v - X| / (sqrt(v) + sqrt(X)), which is also at most sqrt(|v - X|)."""
    computed, ideal = intervals.sqrt(x.computed), intervals.sqrt(x.ideal)
    absolute = intervals.sqrt(point(x.absolute)).high
    if not ideal.low:
        return _bound(computed, ideal, (absolute, intervals.sqrt(point(x.offset)).high, x.relative))
    # 1 - sqrt(1 - r) is at most r / (2 - r).
    absolute, ratio = min(absolute, x.absolute / (computed.low + ideal.low)), _ratio(x)
    return _bound(computed, ideal, (absolute, ZERO, ratio / (2 - ratio) if ratio < 1 else ratio))


def exp(x: Bound) -> Bound:
    """|exp(X + d) - exp(X)| is at most exp(X) (exp(|d|) - 1)."""
    computed, ideal = intervals.exp(x.computed), intervals.exp(x.ideal)
    if x.absolute > 1:
        size = max(computed.high, ideal.high)
        return _bound(computed, ideal, (size, size, ZERO))
    relative = intervals.exp(point(x.absolute)).high - 1
    return _bound(computed, ideal, (relative * ideal.high, ZERO, relative))


def log(x: Bound) -> Bound:
    """|log(v) - log(X)| is at most |v - X| / min(v, X)."""
    computed, ideal = intervals.log(x.computed), intervals.log(x.ideal)
    absolute, ratio = x.absolute / min(x.computed.low, x.ideal.low), _ratio(x)
    absolute = min(absolute, ratio / (1 - ratio)) if ratio < 1 else absolute
    return _bound(computed, ideal, (absolute, absolute, ZERO))


def sigmoid(x: Bound, name: str) -> Bound:
    """The slope of tanh is at most 1 and 4 exp(-2 |x|), and that of erf is 2 exp(-x^2) / sqrt(pi).

    Being odd and concave, they enlarge no relative error.
    """
    function, least = intervals.FUNCTIONS[name], (x.computed | x.ideal).least
    if name == "tanh":
        steepest, slope = ONE, min(ONE, 4 * intervals.exp(point(-2 * least)).high)
    else:
        steepest = Fraction(113, 100)
        slope = steepest * intervals.exp(point(-least * least)).high
    return _bound(function(x.computed), function(x.ideal), (slope * x.absolute, steepest * x.offset, x.relative))


def pieces(x: Bound) -> tuple[Bound, ...]:
    """On each input, one of them holds. They are narrow near zero, where the functions of a layer bend."""
    sizes = (power(exponent) * step for exponent in range(-2, 12) for step in (1, Fraction(3, 2)))
    cuts = {cut for size in sizes for cut in (-size, ZERO, size) if x.ideal.low < cut < x.ideal.high}
    found = []
    for low, high in pairwise([x.ideal.low, *sorted(cuts), x.ideal.high]):
        piece = _bound(x.computed, Interval(low, high), (x.absolute, x.offset, x.relative), x.digits, x.grain)
        near = piece.ideal.widened(piece.absolute)
        if near.low <= x.computed.high and x.computed.low <= near.high:
            found.append(replace(piece, computed=x.computed & near))
    return tuple(found)


def joined(whole: Bound, *parts: Bound) -> Bound:
    """On each input the first holds, and one of the others."""
    computed, ideal = (reduce(Interval.__or__, each) for each in zip(*((x.computed, x.ideal) for x in parts)))
    hull = _of_any(parts, computed, ideal)
    return narrowed(
        hull if hull.offset < whole.offset else whole, ideal & whole.ideal, min(hull.absolute, whole.absolute)
    )


def named(x: Bound) -> Bound:
    """The computed value is taken for the ideal one."""
    return Bound(x.computed, x.computed, digits=x.digits, grain=x.grain)


def narrowed(x: Bound, ideal: Interval, absolute: Fraction | None = None) -> Bound:
    """By another range for its ideal value, and maybe another bound on its error."""
    errors = x.absolute if absolute is None else min(x.absolute, absolute), x.offset, x.relative
    tighter = _bound(x.computed, x.ideal & ideal, errors, x.digits, x.grain)
    return replace(tighter, computed=x.computed & tighter.ideal.widened(tighter.absolute))
