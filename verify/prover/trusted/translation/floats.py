"""Integers carried in floating-point words.

Each operation is taken to be exact, and leaves a condition under which it is. If all the conditions hold for these
exact values then, by induction along the program, nothing rounds and they are the real values. The sign of a zero is
not followed, so the bits of such a word are unknown.
"""

from __future__ import annotations

from functools import cache
from math import gcd, isfinite
from typing import Any, NamedTuple

import numpy as np

from .....model.domains.words import constant
from .....model.numerics.arithmetic import Arithmetic, Clamp, Comparison, Extreme, SignChange
from .....model.numerics.conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from .....model.numerics.formats import BF16, E4M3, E5M2, F16, F32, F64, Format, Rounding
from .....model.numerics.products import FloatProduct, Method
from ..certificate.claims import Range
from ..certificate.forms import LinearForm
from ..certificate.patterns import Wire, pattern
from ..words.terms import Term
from .integers import Multiple
from .wires import Wired, Wires

_FORMATS = {"float16": F16, "bfloat16": BF16, "float32": F32, "float64": F64}
_FORMATS |= {"float8_e4m3fn": E4M3, "float8_e5m2": E5M2}


@cache
def format_of(dtype: np.dtype[Any]) -> Format | None:
    return _FORMATS.get(dtype.name)


def value_of(format_: Format, word: int) -> float:
    return float(format_.values(constant(word, format_.bits))[0])


def admitted_ends(format_: Format, real: tuple[float, float] | None) -> tuple[float, float]:
    """Of the finite floats in a range. A run admits its ends as they round to the format, which may be outward."""
    largest = value_of(format_, format_.largest_code)
    ends = np.clip(real or (-largest, largest), -largest, largest)
    low, high = (format_.values(format_.round(ends, mode)) for mode in (Rounding.DOWN, Rounding.UP))
    return float(low[0]), float(high[1])


class Condition(NamedTuple):
    """`term` is exact if the goal holds, whose range has the integers that `container` holds."""

    goal: Range
    container: str
    term: Term


class NoIntegerError(Exception):
    def __init__(self, operand: Term | None = None) -> None:
        self.operand = operand
        """The earlier value that carries no integer, if that is the reason."""


class Floats:
    def __init__(self, wires: Wires) -> None:
        self.wires = wires
        self.integers = wires.integers
        self.carried: dict[Term, tuple[LinearForm, Format]] = {}
        self.conditions: list[Condition] = []
        self.current: Term | None = None
        """The operation that is being lowered, which new conditions are about."""
        self.vectors: dict[tuple[Term, Format], list[Multiple]] = {}
        self._numbers: dict[tuple[Wired, Format], LinearForm] = {}
        self._sizes: dict[tuple[Term, Format], int] = {}

    def carry(self, term: Term, form: LinearForm, format_: Format) -> LinearForm | None:
        """Notes what the word carries, and gives the form of its bits if they have one."""
        self.carried[term] = form, format_
        low, high, _ = self.integers.adviser.bound(form)
        unit = 1 << format_.fraction_bits
        if not unit <= low <= high < 2 * unit:
            return None
        # Here the last bit is worth one, so adding a large constant converts without a conversion.
        self.conditions.append(Condition(Range(form, unit, 2 * unit - 1), f"one binade of {format_.name}", term))
        bits_of_unit = (format_.one >> format_.padding_bits) + format_.fraction_bits * unit
        return (form - unit + bits_of_unit) * (1 << format_.padding_bits)

    def number(self, term: Term, format_: Format) -> LinearForm:
        """The integer that a word carries. Raises `NoIntegerError` if it is not known to be one."""
        if (carried := self.carried.get(term)) and carried[1] is format_ and not format_.padding_bits:
            return carried[0]
        return self._number(self.wires.wired[term], format_)

    def _number(self, wired: Wired, format_: Format) -> LinearForm:
        if (wired, format_) not in self._numbers:
            self._numbers[wired, format_] = self._decoded(wired, format_)
        return self._numbers[wired, format_]

    def _decoded(self, wired: Wired, format_: Format) -> LinearForm:
        assert len(wired.pattern.bits) == format_.bits
        *body, sign = wired.pattern.bits[format_.padding_bits :]
        while len(body) > format_.exponent_bits and body[0] == 0:
            del body[0]
        fraction_bits, start = len(body) - format_.exponent_bits, format_.bits - 1 - len(body)
        known = sum(bit << i for i, bit in enumerate((*body, sign), start) if isinstance(bit, int))
        unknown = [bit for bit in (*body, sign) if isinstance(bit, Wire)]
        if not unknown:
            if (value := value_of(format_, known)).is_integer():
                return LinearForm(int(value))
        elif all(isinstance(bit, int) for bit in (*body[fraction_bits:], sign)):
            # A field under a constant exponent, as in 0x6400 | x, which is 1024 + x in f16.
            field_end = start + fraction_bits
            base = value_of(format_, (known >> field_end) << field_end)
            if format_.has_infinity and isfinite(base) and abs(base) >= 1 << fraction_bits:
                field = self.wires.read(self.wires.part(wired, start, fraction_bits), "unsigned")
                return field * (int(base) >> fraction_bits) + int(base)
        elif len({wire.source for wire in unknown}) == 1:
            source, number = wired.sources[unknown[0].source], unknown[0].source
            if source.op == "select":
                arms = (self._number(_substituted(wired, self.wires.wired[arm]), format_) for arm in source.args[1:])
                return self.integers.tidied(self.integers.choice(self.wires.value(source.args[0], False), *arms))
            if source not in self.carried:
                raise NoIntegerError(source)
            (form, own), top = self.carried[source], source.bits - 1
            if (
                own.exponent_bits == format_.exponent_bits
                and body == [Wire(number, i) for i in range(top)][-len(body) :]
            ):
                if fraction_bits < own.fraction_bits:
                    self._require_exact(self.current or source, form, format_, fraction_bits)
                if sign in (Wire(number, top), Wire(number, top, inverted=True)):
                    return form if sign == Wire(number, top) else -form
                if sign == 0:
                    return self._larger(form, -form)
        raise NoIntegerError

    def _require_exact(self, term: Term, form: LinearForm, format_: Format, fraction_bits: int | None = None) -> None:
        """A multiple of 2^t is exact up to 2^t times as far."""
        content = gcd(form.constant, *form.terms.values())
        significant_bits = 1 + (format_.fraction_bits if fraction_bits is None else fraction_bits)
        limit = (content & -content) << significant_bits
        limit = min(limit, int(value_of(format_, format_.largest_code << format_.padding_bits)))
        self.conditions.append(Condition(Range(form, -limit, limit), format_.name, term))

    def _larger(self, a: LinearForm, b: LinearForm) -> LinearForm:
        return self.integers.tidied(self.integers.choice(self.integers.test(a - b), a, b))

    def _result(self, term: Term, form: LinearForm, format_: Format, clamp: Clamp | None = None) -> LinearForm | None:
        if clamp is Clamp.UNIT:
            raise NoIntegerError
        self._require_exact(term, form := self.integers.tidied(form), format_)
        return self.carry(term, self._larger(form, LinearForm()) if clamp else form, format_)

    def lower(self, term: Term) -> LinearForm | None:
        """The form of the result's bits, or None if it is a float. Raises `NoIntegerError` for other operations."""
        self.current = term
        try:
            return self._dot(term, term.detail[2]) if term.op == "float_dot" else self._operation(term)
        finally:
            self.current = None

    def _operation(self, term: Term) -> LinearForm | None:
        integers, operation = self.integers, term.detail.compute
        match operation:
            case IntegerToFloat(source=source, target=target, clamp=clamp):
                return self._result(term, self.wires.value(term.args[0], source.signed), target, clamp)
            case FloatToInteger(source=source, target=target):
                form = self.number(term.args[0], source)
                self.conditions.append(Condition(Range(form, *target.limits), target.name, term))
                return form
            case FloatToFloat(source=source, target=target, clamp=clamp):
                return self._result(term, self.number(term.args[0], source), target, clamp)
        if not isinstance(operation, Arithmetic | SignChange | Extreme | Comparison):
            raise NoIntegerError
        format_, operands = operation.format, [self.number(arg, operation.format) for arg in term.args]
        match operation, operands:
            case Arithmetic(operation="add" | "sub" as name, clamp=clamp), [a, b]:
                return self._result(term, a + b if name == "add" else a - b, format_, clamp)
            case Arithmetic(operation="mul" | "fma", clamp=clamp), [a, b, *c]:
                return self._result(term, sum(c, integers.product(a, b)), format_, clamp)
            case SignChange(operation=name), [a]:
                return self.carry(term, -a if name == "neg" else self._larger(a, -a), format_)
            case Extreme(operation=name, of_magnitudes=False), [a, b]:
                return self.carry(term, self._larger(a, b) if name == "max" else -self._larger(-a, -b), format_)
            case Comparison(relation=relation), [a, b]:
                # No operand is a NaN, so the unordered relations are the ordered ones.
                return self._compared(relation[:2], a - b)
        raise NoIntegerError

    def _compared(self, relation: str, difference: LinearForm) -> LinearForm:
        if relation in ("nu", "na"):
            return LinearForm(int(relation == "nu"))
        if relation in ("eq", "ne"):
            equal = self.integers.is_zero(difference)
            return equal if relation == "eq" else -equal + 1
        excess = difference if relation in ("gt", "ge") else -difference
        return self.integers.test(excess - 1 if relation in ("gt", "lt") else excess)

    def _elements(self, vector: Term, format_: Format) -> tuple[list[Multiple], int]:
        """With the greatest magnitude that one may have."""
        if (key := (vector, format_)) not in self.vectors:
            self.vectors[key] = [self.integers.multiple(self.number(word, format_)) for word in vector.args]
            self._sizes[key] = max(map(self.integers.magnitude, self.vectors[key]))
        return self.vectors[key], self._sizes[key]

    def _dot(self, term: Term, product: FloatProduct) -> LinearForm | None:
        """A Tensor Core cuts nothing from integer terms below 2^(fraction_bits + 1), and rounds each block's sum."""
        integers, sums = self.integers, product.sum_format
        (row, row_size), (column, column_size) = map(self._elements, term.args[:2], (product.a, product.b))
        start, pairs = self.number(term.args[2], product.c), list(zip(row, column, strict=True))
        limit, block = 2 << sums.fraction_bits, 1

        def require(form: LinearForm, limit: int) -> LinearForm:
            self.conditions.append(Condition(Range(form, -limit, limit), f"the {sums.name} accumulator", term))
            return form

        if (rule := product.accumulation) is not None:
            uncut, block = (2 << rule.fraction_bits) - 1, rule.block
            limit = min(limit, 2 << rule.sum_fraction_bits, uncut)
        else:
            # Scalar instructions add in several orders, and none goes further than the sum of the magnitudes.
            uncut = limit // (2 * len(pairs))
            require(start, limit // 2)
        if row_size * column_size > uncut:
            for pair in pairs:
                require(integers.dot([pair]), uncut)
        if product.method is Method.THROUGH_F16:
            total, chains = (
                LinearForm(),
                [[pair for k, pair in enumerate(pairs) if k % 4 // 2 == half] for half in (0, 1)],
            )
        else:
            total, chains = require(start, limit), [pairs]
        for chain in chains:
            for first in range(0, len(chain), block):
                total = require(integers.named(total + integers.dot(chain[first : first + block])), limit)
        if product.method is Method.THROUGH_F16:
            total = require(total + start, limit)
        return self.carry(term, total, sums) if product.d is sums else self._result(term, total, product.d)


def _substituted(wired: Wired, source: Wired) -> Wired:
    """The wiring of a word with one source, if that source is this other word."""

    def replaced(wire: Wire | int) -> Wire | int:
        if isinstance(wire, int):
            return wire
        bit = source.pattern.bits[wire.bit]
        return bit ^ wire.inverted if isinstance(bit, int) else bit._replace(inverted=bit.inverted ^ wire.inverted)

    return Wired(pattern(tuple(map(replaced, wired.pattern.bits))), source.sources)
