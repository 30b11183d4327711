"""Each rule of `lowering.py` against Z3's own bit vectors, for all operands.

A rule is run on one term. Its definitions are then written as bit vectors so wide that nothing overflows, with no
use of any bound or claim, and the result must equal the SMT-LIB operation. An operand's form may be any integer of one
bit more than its word, since forms are only congruent to words. No rule depends on the width, so those that multiply
unknowns, which Z3 cannot do at 32 bits, are checked on narrow words.
"""

import inspect
import sys
from dataclasses import replace
from functools import reduce
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import z3

from warpproof.backends.cases.limbs import Limbs
from warpproof.model.instructions.bits import POPULATION
from warpproof.model.instructions.integer import UNSIGNED_DIVISION
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.certificate.claims import InputRange
from warpproof.verify.prover.trusted.certificate.definitions import (
    Bound,
    Element,
    Floor,
    NonNegative,
    Opaque,
    Products,
    Sum,
)
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.translation import lowering
from warpproof.verify.prover.trusted.translation.adviser import Proposal
from warpproof.verify.prover.trusted.translation.integers import Integers
from warpproof.verify.prover.trusted.translation.theory import Theory
from warpproof.verify.prover.trusted.translation.wide import WideAdviser
from warpproof.verify.prover.trusted.translation.wires import Wires
from warpproof.verify.prover.trusted.words.listener import Listener
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

NARROW = 4
WIDTHS = (8, 16, 32, 64)


class LiteralAdviser(Normaliser):
    """Only drops a quotient that is plainly zero, so that a comparison is still known for one when it is read."""

    def __init__(self, precision):
        super().__init__()
        self.precision = precision

    def bound(self, form):
        return Bound(*self.table.interval(form))

    def floor(self, form, divisor, define):
        low, high = self.table.interval(form)
        if low >= 0 and high < divisor:
            return Proposal(LinearForm())
        return Proposal(LinearForm.of(define(Floor(form, divisor), Bound(low // divisor, high // divisor))))

    def test(self, form, define):
        return Proposal(LinearForm.of(define(NonNegative(form), Bound(0, 1))))

    def deserves_a_name(self, form):
        return True

    def possible_bits(self, form):
        return 0

    def demanded_bits(self, terms, wanted):
        return {term: term.bits for term in terms} | dict.fromkeys(wanted, self.precision)


class LiteralWideAdviser(LiteralAdviser, WideAdviser):
    def begin(self, define):
        self.define = define

    def word(self, form):
        return Proposal(LinearForm.of(self.define(Sum(form), self.bound(form))) if len(form.terms) > 1 else form)

    def foresee(self, ranges, equations):
        raise AssertionError("a rule has no goals")


class Rule:
    """Builds the term. Each input is new, and its range is kept for the theory."""

    def __init__(self):
        self.words = SymbolicWords()
        self.ranges = {}
        self.limbs = []

    def __call__(self, op, bits, *args, detail=None):
        return self.words.term(op, bits, args, detail)

    def input(self, bits):
        name = f"x{len(self.ranges)}"
        self.ranges[name] = InputRange(-(2**bits), 2**bits - 1)
        return self("input", bits, detail=(name, 0))

    def limb(self, bits, position):
        """Of three, each of which has three bits fewer than its word."""
        self.limbs = [("whole", Limbs(bits - 3, 3, np.dtype(f"uint{bits}")))]
        self.ranges["whole"] = InputRange(*self.limbs[0][1].limits)
        return self("input", bits, detail=("whole", position))

    def constant(self, bits, value):
        return self("const", bits, detail=value % 2**bits)


def binary(op, detail=None, result_bits=None):
    return lambda r, bits: r(op, result_bits or bits, r.input(bits), r.input(bits), detail=detail)


def with_constant(op, value, detail=None):
    return lambda r, bits: r(op, bits, r.input(bits), r.constant(bits, value), detail=detail)


def shift(op, distance):
    return lambda r, bits: r(op, bits, r.input(bits), detail=min(distance, bits))


def dot(a_signed, b_signed, pairs):
    """In the pairs of factors, None is an unknown."""

    def build(r, bits):
        # Without a signedness, the product keeps no more bits than its elements have.
        width = bits if a_signed is None else 2
        row, column = ([r.input(width) if x is None else r.constant(width, x) for x in side] for side in zip(*pairs))
        row, column = r("vector", width, *row, detail=a_signed), r("vector", width, *column, detail=b_signed)
        return r("dot", bits if a_signed is None else 2 * bits, row, column, detail=(0, 0))

    return build


def packed(r, bits):
    return r("add", bits, r("shl", bits, r.input(bits), detail=4), r("and", bits, r.input(bits), r.constant(bits, 15)))


def overlapping(r, bits):
    return r("add", bits, r("shl", bits, r.input(bits), detail=2), r("and", bits, r.input(bits), r.constant(bits, 15)))


def masked_by_a_sign(r, bits):
    return r("and", bits, r.input(bits), r("sar", bits, r.input(bits), detail=bits))


def partly_known(r, bits):
    return r("xor", bits, r("or", bits, r.input(bits), r.constant(bits, 5)), r("shl", bits, r.input(bits), detail=1))


def blend(op, by_a_sign):
    def build(r, bits):
        a, b, mask = r.input(bits), r.input(bits), r.input(bits)
        mask = r("sext", bits, r("less", 1, mask, a, detail=True)) if by_a_sign else mask
        if op == "xor of a difference":
            return r("xor", bits, r("and", bits, r("xor", bits, b, a), mask), b)
        return r(op, bits, r("and", bits, a, mask), r("and", bits, r("xor", bits, mask, r.constant(bits, -1)), b))

    return build


def chosen_by_equality(is_negated):
    def build(r, bits):
        x, y = r.input(bits), r.input(bits)
        test = r("equal", 1, x, y)
        if is_negated:
            test = r("xor", 1, test, r.constant(1, 1))
        return r("select", bits, test, x, r("add", bits, y, r.constant(bits, 3)))

    return build


def joined_for_a_comparison(op, constant):
    def build(r, bits):
        inner = r("xor" if op == "or" else op, bits, r.input(bits), r.input(bits))
        return r("equal", 1, r(op, bits, inner, r.input(bits)), r.constant(bits, constant))

    return build


def product_of_small_factors(r, bits):
    factors = [r.input(bits), r.input(bits)]
    r.ranges["x0"] = InputRange(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return r("mul", bits, *factors)


SIGNS = [(True, False), (False, True), (None, None)]
WITH_CONSTANTS = [(None, None), (0, None), (None, -2), (3, None), (-1, 2)]
LINEAR = {
    "input": lambda r, bits: r.input(bits),
    **{f"limb {i}": lambda r, bits, i=i: r.limb(bits, i) for i in range(2)},
    "const": lambda r, bits: r.constant(bits, -3),
    "unwritten": lambda r, bits: r("unwritten", bits),
    "add": binary("add"),
    "sub": binary("sub"),
    "add of disjoint fields": packed,
    "add of fields that overlap": overlapping,
    "mul by a constant": with_constant("mul", 6),
    **{f"{op} with a constant": with_constant(op, 0x5A) for op in ("and", "or", "xor")},
    **{f"{op} by {distance}": shift(op, distance) for op in ("shl", "shr", "sar") for distance in (3, 64)},
    "extract": lambda r, bits: r("extract", bits // 2, r.input(bits), detail=bits // 4),
    "zext": lambda r, bits: r("zext", bits, r.input(bits // 2)),
    "sext": lambda r, bits: r("sext", bits, r.input(bits // 2)),
    "concat": lambda r, bits: r("concat", bits, r.input(bits // 2), r.input(bits // 2)),
    "less, unsigned": binary("less", False, 1),
    "less, signed": binary("less", True, 1),
    "equal": binary("equal", None, 1),
}
NONLINEAR = {
    **{op: binary(op) for op in ("mul", "and", "or", "xor")},
    "mul_high, unsigned": binary("mul_high", False),
    "mul_high, signed": binary("mul_high", True),
    "and with a sign": masked_by_a_sign,
    "xor of partly known words": partly_known,
    **{f"blend by {op}": blend(op, False) for op in ("or", "xor", "add", "xor of a difference")},
    "blend by a sign": blend("or", True),
    "popc": lambda r, bits: r("apply", 32, r.input(2 * bits), detail=POPULATION),
    "select": lambda r, bits: r("select", bits, r.input(1), r.input(bits), r.input(bits)),
    "select of its own test": lambda r, bits: r(
        "select", bits, test := r("less", 1, r.input(bits), r.input(bits)), r("zext", bits, test), r.input(bits)
    ),
    "select by equality": chosen_by_equality(False),
    "select by inequality": chosen_by_equality(True),
    "equal of constants": lambda r, bits: r("equal", 1, r.constant(bits, 3), r.constant(bits, 3)),
    "mul_high of constants": lambda r, bits: r(
        "mul_high", bits, r.constant(bits, 7), r.constant(bits, -3), detail=True
    ),
    **{f"dot, signed {a} and {b}": dot(a, b, [(None, None)] * 2) for a, b in SIGNS},
    **{f"dot with constants, signed {a} and {b}": dot(a, b, WITH_CONSTANTS) for a, b in SIGNS},
}
DIVISIONS = {f"div by {n}": with_constant("apply", n, UNSIGNED_DIVISION[16]) for n in (1, 64, 3329, 65535)}
WIDE = {
    "wide or, compared with zero": joined_for_a_comparison("or", 0),
    "wide and, compared with all ones": joined_for_a_comparison("and", -1),
    "wide or, compared with all ones": joined_for_a_comparison("or", -1),
    "wide and, compared with zero": joined_for_a_comparison("and", 0),
    "wide mul of a signed factor": product_of_small_factors,
    "wide and of bits": lambda r, bits: r("and", 1, r.input(1), r.input(1)),
    **{f"wide {name}": rule for name, rule in NONLINEAR.items() if not name.startswith(("dot", "popc"))},
    **{f"wide {name}": LINEAR[name] for name in ("add", "sub", "equal", "less, unsigned", "less, signed")},
}
"""As they are translated for a `WideAdviser`."""
RULES = LINEAR | NONLINEAR | DIVISIONS | WIDE
CHECKS = [
    *((name, bits) for name in LINEAR for bits in WIDTHS),
    *((name, NARROW) for name in NONLINEAR | WIDE),
    *((name, 16) for name in DIVISIONS),
]


def widened(word, bits, signed):
    return (z3.SignExt if signed else z3.ZeroExt)(bits - word.size(), word)


def as_bit(condition):
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def meaning(term, inputs):
    """The term in Z3's bit vectors."""
    bits, detail = term.bits, term.detail
    if term.op == "dot":
        row, column = ([widened(meaning(x, inputs), bits, v.detail) for x in v.args] for v in term.args)
        return sum(x * y for x, y in zip(row, column))
    if term.op == "input" and detail[0] == "whole":
        return z3.ZeroExt(3, z3.Extract((bits - 3) * (detail[1] + 1) - 1, (bits - 3) * detail[1], inputs["whole"]))
    args = [meaning(arg, inputs) for arg in term.args]
    if detail is POPULATION:
        return sum(z3.ZeroExt(bits - 1, z3.Extract(i, i, args[0])) for i in range(args[0].size()))
    operations = {
        "input": lambda: z3.Extract(bits - 1, 0, inputs[detail[0]]),
        "const": lambda: z3.BitVecVal(detail, bits),
        "unwritten": lambda: z3.BitVecVal(0, bits),
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "and": lambda a, b: a & b,
        "or": lambda a, b: a | b,
        "xor": lambda a, b: a ^ b,
        "shl": lambda a: a << detail,
        "shr": lambda a: z3.LShR(a, detail),
        "sar": lambda a: a >> detail,
        "extract": lambda a: z3.Extract(detail + bits - 1, detail, a),
        "zext": lambda a: widened(a, bits, False),
        "sext": lambda a: widened(a, bits, True),
        "concat": lambda *pieces: z3.Concat(*reversed(pieces)),
        "less": lambda a, b: as_bit(a < b if detail else z3.ULT(a, b)),
        "equal": lambda a, b: as_bit(a == b),
        "select": lambda test, a, b: z3.If(test == 1, a, b),
        "apply": z3.UDiv,
        "mul_high": lambda *pair: z3.Extract(
            2 * bits - 1, bits, widened(pair[0], 2 * bits, detail) * widened(pair[1], 2 * bits, detail)
        ),
    }
    return operations[term.op](*args)


class Integer:
    """A signed bit vector that grows with each operation, so that it never overflows."""

    def __init__(self, word):
        self.word = z3.BitVecVal(word, word.bit_length() + 1) if isinstance(word, int) else word

    def at(self, bits):
        return widened(self.word, bits, True)

    def __add__(self, other):
        bits = max(self.word.size(), other.word.size()) + 1
        return Integer(self.at(bits) + other.at(bits))

    def times(self, factor):
        if abs(factor).bit_count() != 1:
            return self * Integer(factor)
        shifted = self.at(self.word.size() + factor.bit_length()) << (factor.bit_length() - 1)
        return Integer(shifted if factor > 0 else -shifted)

    def __mul__(self, other):
        bits = self.word.size() + other.word.size()
        return Integer(self.at(bits) * other.at(bits))

    def __floordiv__(self, divisor):
        word = self.at(max(self.word.size(), divisor.bit_length() + 1) + 1)
        if divisor.bit_count() == 1:
            return Integer(z3.Extract(word.size() - 1, divisor.bit_length() - 1, word))
        # Z3's remainder has the sign of the divisor.
        return Integer((word - word % divisor) / divisor)

    def equals(self, other):
        bits = max(self.word.size(), other.word.size())
        return self.at(bits) == other.at(bits)


def evaluator(definitions, inputs):
    """Gives each form's value, from the definitions alone."""
    values = []

    def value(form):
        return sum((values[symbol].times(c) for symbol, c in form.terms.items()), Integer(form.constant))

    for definition in definitions:
        match definition:
            case Element(buffer):
                values.append(Integer(inputs[buffer]))
            case Sum(form):
                values.append(value(form))
            case Floor(form, divisor):
                values.append(value(form) // divisor)
            case NonNegative(form):
                values.append(Integer(z3.ZeroExt(1, as_bit(value(form).word >= 0))))
            case Products(terms):
                values.append(reduce(Integer.__add__, ((values[x] * values[y]).times(c) for c, x, y in terms)))
            case _:
                raise AssertionError(f"the rule left {definition}")
    return value


def lowered(name, bits, precision=None, module=lowering):
    """The term, its theory, and the form of its low bits by whether they are read as signed."""
    rule = Rule()
    term = RULES[name](rule, bits)
    precision = precision or term.bits
    theory = Theory(rule.ranges, (LiteralWideAdviser if name in WIDE else LiteralAdviser)(precision))
    translator = module.Lowering(Integers(theory, lambda: None), dict.fromkeys(rule.ranges), Listener(), rule.limbs)
    translator.lower(rule.words.terms, [term])
    low_bits = translator.wires.part(translator.wires.wired[term], 0, precision)
    forms = {signed: translator.wires.read(low_bits, "signed" if signed else "unsigned") for signed in (False, True)}
    return term, theory, forms


def counterexample(name, bits, precision=None, module=lowering):
    term, theory, forms = lowered(name, bits, precision, module)
    inputs = {name: z3.BitVec(name, limits.high.bit_length() + 1) for name, limits in theory.inputs.items()}
    word = z3.Extract((precision or term.bits) - 1, 0, meaning(term, inputs))
    value, solver = evaluator(theory.symbols, inputs), z3.SolverFor("QF_BV")
    holds = [value(form).equals(Integer(widened(word, word.size() + 1, signed))) for signed, form in forms.items()]
    solver.add(z3.Not(z3.And(holds)))
    solver.set(rlimit=200_000_000)
    answer = solver.check()
    assert answer != z3.unknown
    return solver.model() if answer == z3.sat else None


@pytest.mark.parametrize(("name", "bits"), CHECKS)
def test_a_rule_equals_its_operation_on_bit_vectors(name, bits):
    assert counterexample(name, bits) is None


@pytest.mark.parametrize("name", ["add", "sub", "mul", "and", "or", "xor", "select"])
def test_a_rule_holds_where_only_low_bits_are_demanded(name):
    assert counterexample(name, 6, precision=3) is None


@pytest.mark.parametrize("flaw", ["an unknown divisor", "a divisor of zero", "another function"])
def test_only_an_unsigned_division_by_a_constant_is_a_quotient(monkeypatch, flaw):
    division = UNSIGNED_DIVISION[16]
    rules = {
        "an unknown divisor": binary("apply", division),
        "a divisor of zero": with_constant("apply", 0, division),
        "another function": with_constant("apply", 3, replace(division, compute=np.gcd)),
    }
    monkeypatch.setitem(RULES, flaw, rules[flaw])
    _, theory, _ = lowered(flaw, 16)
    assert any(isinstance(definition, Opaque) for definition in theory.symbols)


def lines_missed(owner, reached, but):
    """The start of each line of the class's methods that did not run."""
    file = inspect.getfile(owner)
    source, missed = Path(file).read_text().splitlines(), set()
    for name, method in inspect.getmembers(owner, inspect.isfunction):
        if name not in but:
            missed |= {line for *_, line in method.__code__.co_lines() if line and (file, line) not in reached}
    return {source[line - 1].strip().split("(")[0] for line in missed}


def test_these_checks_reach_every_line_of_the_rules():
    """So a new rule needs a check. Left out are the lines that make no integer rule: floats, blanks and addresses."""
    reached = set()

    def note(frame, event, _):
        if "translation" not in frame.f_code.co_filename:
            return None
        reached.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    previous = sys.gettrace()
    sys.settrace(note)
    try:
        for name, bits in CHECKS:
            lowered(name, bits)
    finally:
        sys.settrace(previous)
    assert lines_missed(Integers, reached, but={"magnitude", "announce", "restated"}) == set()
    assert lines_missed(Wires, reached, but=()) == {"raise GaveUp", "self.forms[source] = self.theory.opaque"}
    assert lines_missed(lowering.Lowering, reached, but={"_function"}) == {
        "return self.floats.carry",
        'case "apply" | "float_dot":',
        "return self._function",
        'case "blank" | "hidden":',
        "self.listener.not_modelled",
        "return None",
        'assert term.op == "address"',
        "raise Untranslatable",
    }


# The rule, and a change to its text that makes it wrong.
WRONG = [
    ("sub", "tidied(x - y)", "tidied(y - x)"),
    ("less, signed", "value(args[0], term.detail) - 1)", "value(args[0], term.detail))"),
    ("less, signed", "test(value(args[1], term.detail)", "test(value(args[1], False)"),
    ("equal", "is_zero(value(args[0], signed)", "is_zero(value(args[0], not signed)"),
    ("blend by a sign", "choice(bit, x, y)", "choice(bit, y, x)"),
    ("blend by or", "y + self._common_bits(mask, a)", "x + self._common_bits(mask, a)"),
    ("mul_high, signed", "product(value(args[0], term.detail)", "product(value(args[0], False)"),
    ("xor", "self._common_bits(a, b) * 2", "self._common_bits(a, b)"),
    ("select", "False), x, y)", "False), y, x)"),
    ("and with a sign", "return total + integers.gate(bit(mask, both[0]), kept)", "return total + kept"),
    ("xor of partly known words", "[(1, total), *(", "[*("),
    (
        "wide or, compared with zero",
        "self._equals(term.args[1], constant) - 2",
        "self._equals(term.args[1], constant) - 1",
    ),
    ("wide and, compared with zero", 'term.op in ("or", "xor") if', 'term.op in ("or", "xor", "and") if'),
    ("wide and of bits", "bit(b, both[0]) - 2)", "bit(b, both[0]) - 1)"),
    ("popc", "in range(args[0].bits)]", "in range(1, args[0].bits)]"),
    ("div by 3329", "floor(value(args[0], False)", "floor(value(args[0], True)"),
    ("dot with constants, signed True and False", "if x != zero and", "if x[1] is not None and"),
    ("dot, signed True and False", '{True: "signed"', '{True: "modular"'),
]


@pytest.mark.parametrize(("name", "right", "wrong"), WRONG)
def test_a_wrong_rule_is_refuted(name, right, wrong):
    source = inspect.getsource(lowering)
    assert source.count(right) == 1
    module = ModuleType("changed")
    module.__package__ = lowering.__package__
    exec(source.replace(right, wrong), vars(module))
    assert counterexample(name, next(bits for own, bits in CHECKS if own == name), module=module) is not None
