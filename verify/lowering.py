"""From machine words to integers.

Each word is wiring over *sources*, the words that arithmetic made, and each source has a form that is congruent to it
modulo 2^width. Sums and products keep that congruence for free. Wrap-around enters only where a word is read as an
integer, as quotients that the normaliser may then show to be constant.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ..model.instructions.integer import UNSIGNED_DIVISION
from .forms import Form
from .integers import Integers
from .patterns import Mode, Pattern, Rewiring, Wire, constant_word, whole_word
from .terms import Term
from .theory import Element, Opaque

_WIRING_OPS = {"and", "or", "xor", "shl", "shr", "sar", "extract", "zext", "sext", "concat"}


class Wired(NamedTuple):
    pattern: Pattern
    sources: tuple[Term, ...]


class Narrowing(NamedTuple):
    """A place where only the low bits of a value are read. It loses nothing as long as `excess` is zero."""

    source: Term
    bits: int
    signed: bool
    excess: Form
    reader: Term | None
    """The operation that reads it; None for an output."""
    operand: str


class UnwrittenError(Exception):
    """The word that was asked for may have bits that nothing wrote."""


class Lowering:
    def __init__(self, integers: Integers, input_ranges: Mapping[str, tuple[int, int]]) -> None:
        self.integers = integers
        self.theory = integers.theory
        self.input_ranges = input_ranges
        self.wired: dict[Term, Wired] = {}
        self.forms: dict[Term, Form] = {}
        """Of each source, except those that depend on unwritten bits."""
        self.narrowings: list[Narrowing] = []
        self.kept_quotients: set[Form] = set()
        """High parts that are used as values, and so were split off on purpose."""
        self._values: dict[tuple[Wired, Mode], Form] = {}
        self._elements: dict[tuple[Term, int], Form] = {}
        self._reader: Term | None = None

    def lower(self, terms: list[Term], wanted: Iterable[Term]) -> None:
        """Works through what `wanted` depends on. `terms` has each term after its arguments."""
        needed = set(wanted)
        for term in reversed(terms):
            if term in needed:
                needed.update(term.args)
        for term in terms:
            if term in needed and term.op != "vector":
                self.integers.check_time()
                self._reader = term
                self.wired[term] = self._wire(term)
        self._reader = None

    def value(self, term: Term, signed: bool) -> Form:
        return self._read(self.wired[term], "signed" if signed else "unsigned")

    def _wire(self, term: Term) -> Wired:
        if term.op == "const":
            return Wired(constant_word(term.detail, term.bits), ())
        if term.op in _WIRING_OPS:
            operands = [self.wired[arg] for arg in term.args]
            if (wired := self._rewire(term.op, term.bits, term.detail, operands)) is not None:
                return wired
        with suppress(UnwrittenError):
            self.forms[term] = self._arithmetic(term)
        return Wired(whole_word(term.bits), (term,))

    def _rewire(self, op: str, bits: int, distance: int | None, operands: list[Wired]) -> Wired | None:
        numbers: dict[Term, int] = {}
        numbered = [(w.pattern, tuple([numbers.setdefault(s, len(numbers)) for s in w.sources])) for w in operands]
        rewiring = Rewiring(op, bits, distance, tuple(numbered))
        if rewiring not in self.theory.rewirings:
            self.theory.rewirings[rewiring] = self.integers.normaliser.rewire(rewiring)
        if (wiring := self.theory.rewirings[rewiring]) is None:
            return None
        sources = list(numbers)
        return Wired(wiring.pattern, tuple([sources[number] for number in wiring.sources]))

    def _read(self, wired: Wired, mode: Mode, operand: str = "") -> Form:
        if (known := self._values.get((wired, mode))) is not None:
            return known
        if any(source not in self.forms for source in wired.sources):
            raise UnwrittenError
        if (wired.pattern, mode) not in self.theory.readings:
            self.theory.readings[wired.pattern, mode] = self.integers.normaliser.read(wired.pattern, mode)
        reading, parts = self.theory.readings[wired.pattern, mode], []
        for number, shift, rounded, coefficient in reading.quotients:
            source = wired.sources[number]
            quotient = self.integers.floor(self.forms[source] + (rounded << shift >> 1), 1 << shift)
            parts.append((coefficient, quotient))
            if shift and quotient.terms and coefficient > 0:
                self.kept_quotients.add(quotient)
            elif shift and quotient.terms:
                self.narrowings.append(Narrowing(source, shift, rounded, quotient, self._reader, operand))
        value = self._values[wired, mode] = Form.combine(parts, reading.constant)
        return value

    def _modular(self, term: Term) -> Form:
        return self._read(self.wired[term], "modular")

    def _arithmetic(self, term: Term) -> Form:
        integers, args = self.integers, term.args
        match term.op:
            case "input":
                return Form.of(self.theory.assume(Element(*term.detail), *self.input_ranges[term.detail[0]]))
            case "add":
                return integers.tidied(self._modular(args[0]) + self._modular(args[1]))
            case "sub":
                return integers.tidied(self._modular(args[0]) - self._modular(args[1]))
            case "mul":
                return integers.product(self._modular(args[0]), self._modular(args[1]))
            case "mul_high":
                product = integers.product(self.value(args[0], term.detail), self.value(args[1], term.detail))
                return integers.floor(product, 1 << term.bits)
            case "less":
                return integers.test(self.value(args[1], term.detail) - self.value(args[0], term.detail) - 1)
            case "equal":
                difference = self.value(args[0], True) - self.value(args[1], True)
                return integers.gate(integers.test(difference), integers.test(-difference))
            case "select":
                chosen, other = self._modular(args[1]), self._modular(args[2])
                return integers.tidied(other + integers.gate(self.value(args[0], False), chosen - other))
            case "and":
                return self._common_bits(*args)
            case "or" | "xor":
                overlap = self._common_bits(*args) * (1 if term.op == "or" else 2)
                return integers.tidied(self._modular(args[0]) + self._modular(args[1]) - overlap)
            case "dot":
                return self._dot(term)
            case "apply":
                return self._function(term)
            case "float_dot":
                for element in (*args[0].args, *args[1].args, args[2]):
                    self.value(element, False)
                return self._opaque(term, term.detail[2].name)
        assert term.op == "unwritten"
        raise UnwrittenError

    def _dot(self, term: Term) -> Form:
        (row, column), (i, j), pairs = term.args, term.detail, []
        for k, (x, y) in enumerate(zip(row.args, column.args, strict=True)):
            if not any(factor.op == "const" and not factor.detail for factor in (x, y)):
                pairs.append((self._element(row, k, "A", i, k), self._element(column, k, "B", k, j)))
        return self.integers.named(self.integers.dot(pairs))

    def _element(self, vector: Term, k: int, matrix: str, row: int, column: int) -> Form:
        if (vector, k) not in self._elements:
            mode = "signed" if vector.detail else "unsigned"
            value = self._read(self.wired[vector.args[k]], mode, f"{matrix}[{row}, {column}]")
            self._elements[vector, k] = self.integers.named(value)
        return self._elements[vector, k]

    def _function(self, term: Term) -> Form:
        values = [self.value(arg, False) for arg in term.args]
        if term.detail in UNSIGNED_DIVISION.values() and not values[1].terms and values[1].constant > 0:
            return self.integers.floor(values[0], values[1].constant)
        return self._opaque(term, term.detail.name)

    def _opaque(self, term: Term, name: str) -> Form:
        place = f" at {term.origin.instruction.location}" if term.origin else ""
        return Form.of(self.theory.assume(Opaque(name + place), 0, (1 << term.bits) - 1))

    def _masked(self, wired: Wired, mask: int) -> Wired:
        bits = len(wired.pattern.bits)
        masked = self._rewire("and", bits, None, [wired, Wired(constant_word(mask, bits), ())])
        assert masked is not None
        return masked

    def _bit(self, wired: Wired, position: int) -> Form:
        bit = self._rewire("extract", 1, position, [wired])
        assert bit is not None
        return self._read(bit, "unsigned")

    def _common_bits(self, first: Term, second: Term) -> Form:
        """first & second, where at some positions both are unknown: the sum of 2^i times the product of bits i."""
        a, b = self.wired[first], self.wired[second]
        both = [i for i, pair in enumerate(zip(a.pattern.bits, b.pattern.bits)) if all(type(x) is Wire for x in pair)]
        elsewhere = ~sum(1 << i for i in both)
        wired = self._rewire("and", first.bits, None, [self._masked(a, elsewhere), self._masked(b, elsewhere)])
        assert wired is not None
        total = self._read(wired, "modular")
        # Fields that are disjoint only by their ranges are common, so bits that are probably zero are looked at first.
        for word in (a, b):
            possible = self.integers.normaliser.possible_bits(self._read(word, "modular"))
            both = [i for i in both if possible >> i & 1 or self._bit(word, i) != Form()]
        for mask, word in ((a, b), (b, a)):
            if both and all(self._bit(mask, i) == self._bit(mask, both[0]) for i in both):
                kept = self._read(self._masked(word, sum(1 << i for i in both)), "modular")
                return total + self.integers.gate(self._bit(mask, both[0]), kept)
        return Form.combine(
            [(1, total), *((1 << i, self.integers.product(self._bit(a, i), self._bit(b, i))) for i in both)]
        )
