"""The steps of steps.cuh, each with the range that it takes and the range that it gives, by the textbook's argument.

A step here is a function of q and of its operand's range. It gives a `Step`, or raises `UnfitError`.
"""

from functools import partial
from typing import NamedTuple


class UnfitError(Exception):
    """A choice does not suit the range at hand, and the draw starts again."""


class Span(NamedTuple):
    low: int
    high: int

    def plus(self, other):
        return Span(self.low + other.low, self.high + other.high)

    def times(self, other):
        corners = [x * y for x in self for y in other]
        return Span(min(corners), max(corners))

    def hull(self, other):
        return Span(min(self.low, other.low), max(self.high, other.high))

    def divided(self, divisor):
        """The integers among the quotients."""
        return Span(-(-self.low // divisor), self.high // divisor)

    def is_within(self, other):
        return other.low <= self.low and self.high <= other.high


def exactly(value):
    return Span(value, value)


class Step(NamedTuple):
    code: str
    span: Span
    is_scaled: bool = False
    """Whether it leaves a factor, as Montgomery's reduction does."""

    def then(self, other):
        if "Keep" in (self.code, other.code):
            return other if self.code == "Keep" else self
        return Step(f"Then<{self.code},{other.code}>", other.span, self.is_scaled or other.is_scaled)


def keep(a):
    return Step("Keep", a)


def bits_of(type_):
    return int(type_[1:])


def is_signed(type_):
    return type_[0] == "i"


def span_of(type_):
    size = 1 << bits_of(type_)
    return Span(-size // 2, size // 2 - 1) if is_signed(type_) else Span(0, size - 1)


def require(holds):
    if not holds:
        raise UnfitError


def fit(span, type_):
    require(span.is_within(span_of(type_)))
    return span


def twiddles(q, type_):
    return Span(-(q // 2), q // 2) if is_signed(type_) else Span(0, q - 1)


def _montgomery(q, a, half):
    """(a - m q) / R, for any m of half a word."""
    fit(exactly(q), half)
    return a.plus(span_of(half).times(exactly(-q))).divided(1 << bits_of(half))


def signed_montgomery(wide, half, q, a):
    fit(fit(a, wide).plus(span_of(half).times(exactly(-q))), wide)
    return Step(f"SignedMontgomery<{wide},{half}>", fit(_montgomery(q, a, half), half), True)


def montgomery_by_halves(wide, half, q, a):
    return Step(f"MontgomeryByHalves<{wide},{half}>", fit(_montgomery(q, fit(a, wide), half), half), True)


def unsigned_montgomery(wide, shift, q, a):
    total = fit(fit(a, wide).plus(Span(0, q * (2**shift - 1))), wide)
    return Step(f"UnsignedMontgomery<{wide},{shift}>", fit(total.divided(2**shift), "u32"), True)


def montgomery_with_carry(wide, half, q, a):
    total = fit(a, wide).plus(span_of(half).times(fit(exactly(q), half)))
    return Step(f"MontgomeryWithCarry<{wide},{half}>", fit(total.divided(1 << bits_of(half)), half), True)


def montgomery_with_borrow(wide, half, q, a):
    high = _montgomery(q, fit(a, wide), half).high
    return Step(f"MontgomeryWithBorrow<{wide},{half}>", Span(0, max(high, q - 1)), True)


def _barrett(q, a, factor, shift, bias=0):
    """a - q floor((a factor + bias) / 2^shift)."""
    require(factor > 0)
    error = a.times(exactly(2**shift - factor * q))
    return error.plus(Span(-bias * q, (2**shift - 1 - bias) * q)).divided(2**shift)


def barrett(type_, wide, extra_bits, rounds, q, a):
    shift = q.bit_length() + extra_bits
    factor, bias = (2**shift + rounds * (q // 2)) // q, rounds << shift - 1
    require(shift < bits_of(wide) - 1)
    fit(fit(a, type_).times(exactly(factor)).plus(exactly(bias)), wide)
    fit((result := _barrett(q, a, factor, shift, bias)), type_)
    # The multiple of q must not overflow, or the difference would be undefined in C.
    fit(a.plus(result.times(exactly(-1))) if type_ in ("i32", "i64") else a, type_)
    return Step(f"Barrett<{type_},{wide},{shift},{rounds}>", result)


def barrett_by_high_half(type_, q, a):
    result = fit(_barrett(q, fit(a, type_), 2 ** bits_of(type_) // q, bits_of(type_)), type_)
    fit(a.plus(result.times(exactly(-1))) if type_ in ("i32", "i64") else a, type_)
    return Step(f"BarrettByHighHalf<{type_}>", result)


def barrett_with_two_shifts(wide, q, a):
    size = 4 ** q.bit_length()
    require(a.is_within(Span(0, size - 1)))
    fit(exactly(4 * size), wide)
    return Step(f"BarrettWithTwoShifts<{wide}>", Span(0, 3 * q - 1))


def remainder(type_, q, a):
    fit(exactly(q), type_)
    return Step(f"Remainder<{type_}>", Span(1 - q if fit(a, type_).low < 0 else 0, q - 1))


def nearest_power(type_, q, a):
    shift = q.bit_length()
    fit(a.plus(Span(-(2**shift), 2**shift)), type_)
    return Step(f"NearestPower<{type_}>", _barrett(q, a, 1, shift, 2 ** (shift - 1)))


def fold(type_, q, a):
    shift = q.bit_length()
    high = Span(fit(a, type_).low >> shift, a.high >> shift)
    return Step(f"Fold<{type_}>", fit(high.times(exactly(2**shift - q)).plus(Span(0, 2**shift - 1)), type_))


def k_red(type_, q, a):
    size = (q - 1) & (1 - q)
    result = Span(-(fit(a, type_).high // size), q // size * (size - 1) - a.low // size)
    return Step(f"KRed<{type_}>", fit(result, type_), True)


def twice(reduction, q, a):
    first = reduction(q, a)
    return first.then(reduction(q, first.span))


MANNERS = ("SELECT", "BRANCH", "SIGN_MASK", "COMPARISON_MASK", "TIMES_COMPARISON", "MINIMUM", "BLEND", "XOR_BLEND")


def subtract(type_, manner, multiple, q, a):
    """From [0, 2 m) to [0, m), with m = multiple * q."""
    m = multiple * q
    require(fit(a, type_).is_within(Span(0, 2 * m - 1)) and 2 * m <= 2 ** bits_of(type_))
    fit(exactly(m), type_)
    return Step(f"Subtract<{type_},{manner},{multiple}>", Span(0, m - 1))


def add(type_, manner, multiple, q, a):
    """From [-m, 0) to [0, m). What is not negative stays."""
    m = multiple * q
    require(is_signed(type_) and fit(a, type_).low >= -m)
    fit(exactly(a.high + m), type_)
    return Step(f"Add<{type_},{manner},{multiple}>", Span(0, max(m - 1, a.high)))


def raise_(type_, q, a):
    multiple = -(a.low // q)
    return Step(f"Raise<{type_},{multiple}>", fit(fit(a, type_).plus(exactly(multiple * q)), type_))


def reduced(wide, reduction, q, a):
    step = reduction(q, fit(fit(a, wide).times(twiddles(q, wide)), wide))
    return Step(f"Reduced<{wide},{step.code}>", step.span)


def prepared_montgomery(type_, q, a):
    return Step(f"PreparedMontgomery<{type_}>", _montgomery(q, fit(a, type_).times(twiddles(q, type_)), type_))


def shoup(type_, q, a):
    """The quotient falls short by less than 1 + a / 2^bits."""
    size = 1 << bits_of(type_)
    result = fit(a, type_).times(Span(0, q - 1)).plus(Span(0, q * (size - 1))).divided(size)
    return Step(f"Shoup<{type_}>", fit(result, type_))


def plantard(wide, half, q, a):
    """With p = a w / q modulo R^2, it gives (p q - a w) / R^2 if the low half of p and a w cannot carry."""
    size, product = 1 << bits_of(half), fit(a, wide).times(twiddles(q, wide))
    fit(exactly(2 * q), half)
    margin = size >> q.bit_length() + 1 if is_signed(wide) else 1
    require(product.plus(Span((margin - 1) * size * q, margin * size * q)).is_within(Span(0, size**2 - 1)))
    result = span_of(wide).times(exactly(q)).plus(product.times(exactly(-1))).divided(size**2)
    return Step(f"Plantard<{wide},{half}>", result)


_SIGNED_PAIRS, _UNSIGNED_PAIRS = [("i32", "i16"), ("i64", "i32")], [("u32", "u16"), ("u64", "u32")]
TYPES = ("i16", "u16", "i32", "u32", "i64", "u64")


def _each(step, choices):
    return [partial(step, *(choice if isinstance(choice, tuple) else (choice,))) for choice in choices]


_BARRETTS = [
    (type_, wide, extra_bits, rounds)
    for type_, wide in [("i16", "i32"), ("i32", "i32"), ("i32", "i64"), ("u16", "u32"), ("u32", "u64"), ("i64", "i64")]
    for extra_bits in (4, 9, 14, 20, 24, 30)
    for rounds in ((0, 1) if is_signed(type_) else (0,))
]
# Each kind of step is a list of its variants, so that a kind with many is not drawn more often.
REDUCTIONS = [
    _each(signed_montgomery, _SIGNED_PAIRS),
    _each(montgomery_by_halves, [*_SIGNED_PAIRS, ("i32", "i32")]),
    _each(unsigned_montgomery, [("u32", 16), ("u32", 18), ("u64", 32)]),
    _each(montgomery_with_carry, _UNSIGNED_PAIRS),
    _each(montgomery_with_borrow, _UNSIGNED_PAIRS),
    _each(barrett, _BARRETTS),
    _each(barrett_by_high_half, TYPES),
    _each(barrett_with_two_shifts, ["u32", "u64"]),
    _each(remainder, TYPES[2:]),
    _each(nearest_power, ["i32", "i64"]),
    _each(fold, TYPES[2:]) + _each(twice, _each(fold, TYPES[2:])),
    _each(k_red, ["i32", "i64"]) + _each(twice, _each(k_red, ["i32", "i64"])),
]
PRODUCTS = [
    *([partial(reduced, wide, reduction) for wide in TYPES[2:] for reduction in kind] for kind in REDUCTIONS),
    _each(prepared_montgomery, ["i16", "i32"]),
    *[_each(shoup, TYPES)] * 2,
    *[_each(plantard, _SIGNED_PAIRS + _UNSIGNED_PAIRS)] * 2,
]
