"""Floats that may round, as where an fma recovers what a product lost, or a reciprocal estimates a quotient.

Invariant: if the conditions hold then, for some values of the opaque words made here, each float is exactly its form
divided by its power of two. A proof holds for all their values, and so for those.

A multiple of 2^-shift rounds to such a multiple, so the error is an integer in those units. It is at most half the
spacing of the floats at the greatest magnitude, or less than the whole spacing in a directed rounding. The unit is
itself a normal number, so nothing underflows or is flushed.
"""

from __future__ import annotations

from math import gcd, isfinite
from typing import NamedTuple

from .....model.numerics.arithmetic import Arithmetic, SignChange
from .....model.numerics.conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from .....model.numerics.formats import F32, F64, Format, Rounding
from .....model.numerics.fusion import FusableProduct
from ..certificate.claims import Range
from ..certificate.forms import LinearForm
from ..words.terms import Term
from .floats import Condition, Floats, NoIntegerError, value_of
from .wires import Wires

_NEAREST = (Rounding.NEAREST_EVEN, Rounding.NEAREST_AWAY)


class Scaled(NamedTuple):
    """form / 2^shift."""

    form: LinearForm
    shift: int = 0

    def plus(self, other: Scaled, sign: int = 1) -> Scaled:
        shift = max(self.shift, other.shift)
        return Scaled(self.form * (1 << (shift - self.shift)) + other.form * (sign << (shift - other.shift)), shift)

    def reduced(self) -> Scaled:
        common = gcd(1 << self.shift, self.form.constant, *self.form.terms.values())
        terms = {symbol: coefficient // common for symbol, coefficient in self.form.terms.items()}
        return Scaled(LinearForm(self.form.constant // common, terms), self.shift - (common.bit_length() - 1))


class RoundingFloats(Floats):
    def __init__(self, wires: Wires) -> None:
        super().__init__(wires)
        self._fractions: dict[tuple[Term, Format], Scaled] = {}

    def _scaled(self, term: Term, format_: Format) -> Scaled:
        if term.op == "const" and isfinite(value := value_of(format_, term.detail)):
            numerator, denominator = value.as_integer_ratio()
            return self._normal(Scaled(LinearForm(numerator), denominator.bit_length() - 1), format_)
        return self._fractions.get((term, format_)) or Scaled(self.number(term, format_))

    def _normal(self, value: Scaled, format_: Format) -> Scaled:
        if value.shift > -format_.min_exponent:
            raise NoIntegerError
        return value

    def _operation(self, term: Term) -> LinearForm | None:
        match term.detail.compute:
            case FusableProduct():
                pass
            case Arithmetic(name, format_, rounding, clamp=None, is_estimate=False) if format_ in (F32, F64):
                return self._arithmetic(term, name, format_, rounding)
            case IntegerToFloat(source, target, rounding, None) if target in (F32, F64):
                return self._rounded(term, Scaled(self.wires.value(term.args[0], source.signed)), target, rounding)
            case SignChange(operation="neg", format=format_) if fraction := self._fractions.get(
                (term.args[0], format_)
            ):
                return self._held(term, Scaled(-fraction.form, fraction.shift), format_)
            case FloatToInteger(source, target, rounding) if fraction := self._fractions.get((term.args[0], source)):
                form = self._quotient(fraction.form, 1 << fraction.shift, rounding)
                self.conditions.append(Condition(Range(form, *target.limits), target.name, term))
                return form
            case FloatToFloat(source, target, rounding, True, clamp=None) if source is target:
                # A float's nearest integers are floats.
                form, shift = self._scaled(term.args[0], source)
                return self.carry(term, self._quotient(form, 1 << shift, rounding), target)
        return super()._operation(term)

    def _arithmetic(self, term: Term, name: str, format_: Format, rounding: Rounding) -> LinearForm | None:
        match name, [self._scaled(argument, format_) for argument in term.args]:
            case "add" | "sub", [a, b]:
                return self._rounded(term, a.plus(b, 1 if name == "add" else -1), format_, rounding)
            case "mul" | "fma", [a, b, *c]:
                product = Scaled(self.integers.product(a.form, b.form), a.shift + b.shift)
                return self._rounded(term, product.plus(c[0]) if c else product, format_, rounding)
            case "div", [a, Scaled(divisor, shift)] if not divisor.terms and divisor.constant > 0:
                # In these units a quotient is zero, or so large that floats are integers. It then rounds as one of
                # the two integers around it does.
                extra = format_.fraction_bits + 1 + divisor.constant.bit_length()
                below = self.integers.floor(a.form * (1 << (extra + shift)), divisor.constant)
                return self._rounded(
                    term, Scaled(below + self.integers.theory.opaque(1), a.shift + extra), format_, rounding
                )
        raise NoIntegerError

    def _held(self, term: Term, value: Scaled, format_: Format) -> LinearForm | None:
        if not (value := value.reduced()).shift:
            return self.carry(term, value.form, format_)
        self._fractions[term, format_] = value
        return None

    def _rounded(self, term: Term, value: Scaled, format_: Format, rounding: Rounding) -> LinearForm | None:
        """The adviser's bound chooses the rule, and what the rule needs of that bound becomes a condition."""
        form, shift = self._normal(value.reduced(), format_)
        low, high, _ = self.integers.adviser.bound(form)
        content, precision = gcd(form.constant, *form.terms.values()), format_.fraction_bits + 1
        top = max((max(-low, high, 1) - 1).bit_length(), precision + max((content & -content).bit_length() - 1, 0))
        if top - shift > 1 - format_.min_exponent:
            raise NoIntegerError
        spacing = 1 << (top - precision)
        is_one_binade = low >= 1 << (top - 1)
        limits = Range(form, 1 << (top - 1) if is_one_binade else -(1 << top), 1 << top)
        self.conditions.append(Condition(limits, format_.name, term))
        if is_one_binade:
            # Here all floats are equally far apart, and their bits count those steps.
            steps, exponent = self._quotient(form, spacing, rounding), top - 1 - shift
            self._held(term, Scaled(steps * spacing, shift), format_)
            return steps + (format_.one + ((exponent - 1) << format_.fraction_bits))
        error = LinearForm() if content % spacing == 0 else self._error(spacing, rounding)
        return self._held(term, Scaled(form + error, shift), format_)

    def _error(self, spacing: int, rounding: Rounding) -> LinearForm:
        opaque, bits = self.integers.theory.opaque, spacing.bit_length() - 1
        if rounding in _NEAREST:
            return opaque(bits) + opaque(1) - spacing // 2
        if rounding is Rounding.TOWARD_ZERO:
            return opaque(bits + 1) - spacing
        return opaque(bits) if rounding is Rounding.UP else -opaque(bits)

    def _quotient(self, form: LinearForm, divisor: int, rounding: Rounding) -> LinearForm:
        """By a power of two, rounded to an integer. A tie may go either way."""
        integers = self.integers
        if gcd(form.constant, *form.terms.values()) % divisor == 0 or rounding is Rounding.DOWN:
            return integers.floor(form, divisor)
        if rounding in _NEAREST:
            return integers.floor(form + divisor // 2 - integers.theory.opaque(1), divisor)
        is_up = LinearForm(1) if rounding is Rounding.UP else integers.test(-form - 1)
        return integers.floor(form + is_up * (divisor - 1), divisor)
