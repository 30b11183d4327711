"""The rules for floats that round, against exact rationals.

A rule is right on an input if, for some values of the opaque words that it makes, its form is the rounded result.
"""

import inspect
import itertools
import math
import random
from fractions import Fraction
from types import ModuleType

import numpy as np
import pytest

from tests.verify.prover.soundness.test_lowering_rules import LiteralWideAdviser
from warpproof.model.domains.words import Function
from warpproof.model.numerics.arithmetic import Arithmetic, SignChange
from warpproof.model.numerics.conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from warpproof.model.numerics.formats import F32, F64, Rounding
from warpproof.model.ptx.syntax import TYPES
from warpproof.verify.prover.trusted.certificate.claims import InputRange
from warpproof.verify.prover.trusted.certificate.definitions import Element, Floor, NonNegative, Opaque, Products, Sum
from warpproof.verify.prover.trusted.translation import lowering, rounding
from warpproof.verify.prover.trusted.translation.floats import NoIntegerError
from warpproof.verify.prover.trusted.translation.integers import Integers
from warpproof.verify.prover.trusted.translation.theory import Theory
from warpproof.verify.prover.trusted.words.listener import Listener
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

TO_INTEGER = {
    Rounding.NEAREST_EVEN: round,
    Rounding.TOWARD_ZERO: math.trunc,
    Rounding.DOWN: math.floor,
    Rounding.UP: math.ceil,
}
EXACT = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "fma": lambda a, b, c: a * b + c,
    "div": lambda a, b: a / b,
}
SAMPLES = 40
S64 = TYPES["s64"]


def rounded(value, format_, way):
    """As IEEE 754 defines it for normal numbers."""
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    spacing = Fraction(2) ** (exponent - format_.fraction_bits)
    return TO_INTEGER[way](value / spacing) * spacing


def bits_of(value, format_):
    return int(np.array(float(value), f"f{format_.bits // 8}").view(f"u{format_.bits // 8}"))


class Expression:
    """Builds terms, each with the function that gives its exact value from the inputs'."""

    def __init__(self, format_, way):
        self.format, self.way, self.top = format_, way, 2 << format_.fraction_bits
        self.words, self.ranges, self.formats, self.meanings = SymbolicWords(), {}, {}, {}

    def _term(self, meaning, *fields):
        self.meanings[term := self.words.term(*fields)] = meaning
        return term

    def input(self, low, high, is_float=True):
        name = f"x{len(self.ranges)}"
        self.ranges[name], self.formats[name] = InputRange(low, high), self.format if is_float else None
        return self._term(lambda at: Fraction(at[name]), "input", self.format.bits if is_float else 64, (), (name, 0))

    def any(self):
        return self.input(-self.top, self.top)

    def constant(self, value):
        value = rounded(Fraction(value), self.format, Rounding.NEAREST_EVEN)
        return self._term(lambda _: value, "const", self.format.bits, (), bits_of(value, self.format))

    def apply(self, compute, meaning, *args, bits=None):
        function = Function("operation", bits or self.format.bits, compute)
        return self._term(
            lambda at: meaning(*(self.meanings[arg](at) for arg in args)), "apply", function.bits, args, function
        )

    def rounded(self, value):
        return rounded(value, self.format, self.way)

    def __call__(self, name, *args):
        return self.apply(Arithmetic(name, self.format, self.way), lambda *xs: self.rounded(EXACT[name](*xs)), *args)

    def quarters(self):
        return self("mul", self.input(-40, 40), self.constant(0.25))


RULES = {
    "add": lambda e: e("add", e.any(), e.any()),
    "sub of a fraction": lambda e: e("sub", e.any(), e.quarters()),
    "mul": lambda e: e("mul", e.any(), e.any()),
    "mul by 3": lambda e: e("mul", e.any(), e.constant(3)),
    "mul by a reciprocal": lambda e: e("mul", e.any(), e.constant(Fraction(1, 3329))),
    "mul by a power of two": lambda e: e("mul", e.any(), e.constant(2**20)),
    "fma": lambda e: e("fma", e.input(-9, 9), e.any(), e.any()),
    "fma in one binade": lambda e: e("fma", e.input(-99, 99), e.constant(0.125), e.constant(3 * e.top // 4)),
    "add up to a binade's end": lambda e: e("add", e.input(e.top - 9, e.top), e.input(e.top - 9, e.top)),
    "div": lambda e: e("div", e.input(-3, 3), e.constant(7)),
    "div by a fraction": lambda e: e("div", e.any(), e.constant(0.75)),
    "div of one number": lambda e: e("div", e.input(1, 1), e.constant(7)),
    "div of another": lambda e: e("div", e.input(1, 1), e.constant(15)),
    "neg": lambda e: e.apply(SignChange("neg", e.format), lambda x: -x, e.quarters()),
    "from an integer": lambda e: e.apply(
        IntegerToFloat(S64, e.format, e.way), e.rounded, e.input(-4 * e.top, 4 * e.top, is_float=False)
    ),
    "to an integer": lambda e: e.apply(FloatToInteger(e.format, S64, e.way), TO_INTEGER[e.way], e.quarters(), bits=64),
    "to a whole number": lambda e: e.apply(
        FloatToFloat(e.format, e.format, e.way, integral=True), TO_INTEGER[e.way], e.quarters()
    ),
}


def translated(expression, term):
    theory = Theory(expression.ranges, LiteralWideAdviser(term.bits))
    translator = lowering.Lowering(Integers(theory, lambda: None), expression.formats, Listener())
    translator.lower(expression.words.terms, [term])
    return theory, translator


def evaluator(definitions, inputs, opaque):
    values = []

    def value(form):
        return form.constant + sum(c * values[symbol] for symbol, c in form.terms.items())

    for definition in definitions:
        match definition:
            case Element(buffer):
                values.append(inputs[buffer])
            case Opaque():
                values.append(opaque[definition])
            case Sum(form):
                values.append(value(form))
            case Floor(form, divisor):
                values.append(value(form) // divisor)
            case NonNegative(form):
                values.append(int(value(form) >= 0))
            case Products(terms):
                values.append(sum(c * values[x] * values[y] for c, x, y in terms))
    return value


def can_be(definitions, inputs, wanted, conditions):
    """Whether the forms can all have their values. A rule has one wide opaque word at most, which is added or taken."""
    words = [each for each in definitions if isinstance(each, Opaque)]
    form, target = wanted[0]
    for bits in itertools.product((0, 1), repeat=len(words)):
        opaque = dict(zip(words, bits))
        gap = abs(target - evaluator(definitions, inputs, opaque)(form))
        for word in words:
            opaque[word] = min(int(gap), 2**word.bits - 1) if word.bits > 1 else opaque[word]
        value = evaluator(definitions, inputs, opaque)
        if all(value(form) == target for form, target in wanted):
            return all(low <= value(form) <= high for (form, low, high), *_ in conditions)
    return False


def counterexample(name, format_, way):
    expression, rng = Expression(format_, way), random.Random(0)
    theory, translator = translated(expression, term := RULES[name](expression))
    for _ in range(SAMPLES):
        inputs = {
            name: rng.choice([low, high, max(low, high - rng.randrange(9)), *(rng.randint(low, high) for _ in "abcd")])
            for name, (low, high, _) in expression.ranges.items()
        }
        result = expression.meanings[term](inputs)
        if name == "to an integer":
            wanted = [(translator.wires.forms[term], result)]
        else:
            form, shift = translator.floats._scaled(term, format_)
            wanted = [(form, result * 2**shift)]
            if term in translator.wires.forms:
                wanted.append((translator.wires.forms[term], bits_of(result, format_)))
        if not can_be(list(theory.symbols), inputs, wanted, translator.floats.conditions):
            return inputs
    return None


@pytest.mark.parametrize("name", RULES)
def test_a_rule_covers_the_rounded_result(name):
    for format_, way in itertools.product((F32, F64), TO_INTEGER):
        assert counterexample(name, format_, way) is None, (format_.name, way)


# The rule, and a change to its text that makes it wrong.
WRONG = [
    ("mul by 3", "opaque(bits) + opaque(1) - spacing // 2", "opaque(bits) - spacing // 2"),
    ("mul", "opaque(bits) if rounding is Rounding.UP", "opaque(bits) if rounding is Rounding.DOWN"),
    ("mul", "opaque(bits + 1) - spacing", "opaque(bits) - spacing // 2"),
    ("add", "format_.fraction_bits + 1\n", "format_.fraction_bits + 2\n"),
    ("sub of a fraction", '1 if name == "add" else -1', "1"),
    ("fma in one binade", "(exponent - 1) <<", "exponent <<"),
    ("to an integer", " - integers.theory.opaque(1), divisor", ", divisor"),
    ("to a whole number", "integers.test(-form - 1)", "integers.test(form)"),
    ("div of another", "below + self.integers.theory.opaque(1)", "below"),
    ("div by a fraction", "1 << (extra + shift)", "1 << extra"),
    ("neg", "Scaled(-fraction.form", "Scaled(fraction.form"),
]


@pytest.mark.parametrize(("name", "right", "wrong"), WRONG)
def test_a_wrong_rule_is_found_out(monkeypatch, name, right, wrong):
    source = inspect.getsource(rounding)
    assert source.count(right) == 1
    module = ModuleType("changed")
    module.__package__ = rounding.__package__
    exec(source.replace(right, wrong), vars(module))
    monkeypatch.setattr(lowering, "RoundingFloats", module.RoundingFloats)
    assert any(counterexample(name, format_, way) for format_ in (F32, F64) for way in TO_INTEGER)


@pytest.mark.parametrize(
    ("format_", "inside", "beyond"), [(F32, -126, -127), (F32, 103, 104), (F64, -1022, -1023), (F64, 970, 971)]
)
def test_nothing_is_said_of_a_product_that_may_be_subnormal_or_infinite(format_, inside, beyond):
    def is_followed(exponent):
        expression = Expression(format_, Rounding.NEAREST_EVEN)
        term = expression("mul", expression.any(), expression.constant(Fraction(2) ** exponent))
        try:
            translated(expression, term)[1].floats._scaled(term, format_)
        except NoIntegerError:
            return False
        return True

    assert is_followed(inside) and not is_followed(beyond)
