"""From machine words to integers: what each operation on words is as an operation on forms.

Invariant: a term's form is congruent to its word modulo 2^precision, which is the word's width unless fewer bits are
demanded. `tests/verify/prover/soundness/test_lowering_rules.py` has Z3 prove that of each rule, against bit vectors.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .....backends.cases.limbs import Limbs
from .....model.instructions.bits import POPULATION
from .....model.instructions.integer import UNSIGNED_DIVISION
from .....model.numerics.formats import Format
from .....model.numerics.fusion import FusableProduct
from ..certificate.forms import LinearForm
from ..certificate.patterns import Mode, Wire, constant_word, whole_word
from ..words.listener import Listener, Untranslatable
from ..words.terms import Term
from .blends import Blend, as_blend
from .floats import Floats, NoIntegerError
from .integers import Integers, Multiple
from .rounding import RoundingFloats
from .wires import Wired, Wires

_WIRING_OPS = {"and", "or", "xor", "shl", "shr", "sar", "extract", "zext", "sext", "concat"}
_JOINED_OPS = _WIRING_OPS | {"add"}
"""A sum of their results may only join disjoint fields."""
_LOW_BIT_OPS = {"add", "sub", "mul", "select", "and", "or", "xor"}
"""The low bits of their results depend only on the low bits of their operands."""
_MODES: dict[bool | None, Mode] = {True: "signed", False: "unsigned", None: "modular"}
"""How to read the elements of a vector, by its `detail`."""


def tests_each_bit(term: Term, constant: int) -> bool:
    """x | y is zero if both are, x & y is all ones if both are, and x ^ y is zero if they are equal."""
    if as_blend(term):
        return False
    return term.op in ("or", "xor") if constant == 0 else term.op == "and" and constant == (1 << term.bits) - 1


class Lowering:
    def __init__(
        self,
        integers: Integers,
        formats: Mapping[str, Format | None],
        listener: Listener,
        limbs: Iterable[tuple[str, Limbs]] = (),
    ) -> None:
        """`formats` has each input's float format, or None for integers. An input that is left out may be any bits."""
        self.limbs = dict(limbs)
        self.integers = integers
        self.formats = formats
        self.listener = listener
        self.wires = Wires(integers, listener)
        self.floats = RoundingFloats(self.wires) if integers.is_wide else Floats(self.wires)
        self.vectors: dict[Term, list[Multiple]] = {}
        """The elements of each row and column of an integer product."""

    def lower(self, terms: tuple[Term, ...], wanted: Iterable[Term]) -> None:
        """Works through what `wanted` depends on. `terms` has each term after its arguments."""
        wanted = tuple(wanted)
        # A root that no goal reads, as an address under a hidden word, is judged whatever the adviser says.
        demand = {**dict.fromkeys(wanted, 0), **self.integers.adviser.demanded_bits(terms, wanted)}
        for term in terms:
            if term in demand and term.op != "vector":
                self.integers.check_time()
                self.listener.lowering(term)
                self.wires.wired[term] = self._wire(term, min(max(int(demand[term]), 0), term.bits))
        self.listener.lowering(None)

    def _wire(self, term: Term, precision: int) -> Wired:
        wires = self.wires
        if term.op in ("const", "unwritten"):
            # The hazards, which are part of the proof, say that unwritten bits may be taken for zeros.
            return Wired(constant_word(term.detail or 0, term.bits), ())
        if term.op in _WIRING_OPS or (term.op == "add" and all(arg.op in _JOINED_OPS for arg in term.args)):
            operands = [wires.wired[arg] for arg in term.args]
            if (wired := wires.rewire(term.op, term.bits, term.detail, operands)) is not None:
                return wired
        if term.op in _LOW_BIT_OPS:
            # A word of which no bit is demanded gets no form.
            if precision:
                wires.forms[term], wires.precisions[term] = self._low_bits(term, precision), precision
        elif (form := self._whole(term)) is not None:
            wires.forms[term] = form
        return Wired(whole_word(term.bits), (term,))

    def _low_bits(self, term: Term, bits: int) -> LinearForm:
        integers, wires = self.integers, self.wires
        if blend := as_blend(term):
            return self._blended(blend, bits)
        a, b = [wires.part(wires.wired[arg], 0, bits) for arg in term.args[-2:]]
        if term.op == "and":
            return self._common_bits(a, b)
        x, y = (self._operand(word, is_factor=term.op == "mul") for word in (a, b))
        match term.op:
            case "add":
                return integers.tidied(x + y)
            case "sub":
                return integers.tidied(x - y)
            case "mul":
                return integers.product(x, y)
            case "select":
                return integers.tidied(integers.choice(wires.value(term.args[0], False), x, y))
            case "or":
                return integers.tidied(x + y - self._common_bits(a, b))
        assert term.op == "xor"
        return integers.tidied(x + y - self._common_bits(a, b) * 2)

    def _blended(self, blend: Blend, bits: int) -> LinearForm:
        integers, wires = self.integers, self.wires
        mask, a, b = [wires.part(wires.wired[term], 0, bits) for term in blend]
        x, y = self._operand(a), self._operand(b)
        if (bit := self._as_bit(mask)) is not None:
            return integers.tidied(integers.choice(bit, x, y))
        return integers.tidied(y + self._common_bits(mask, a) - self._common_bits(mask, b))

    def _as_bit(self, mask: Wired) -> LinearForm | None:
        """The bit that every place of the word holds, if they are known to be the same."""
        negated = -self.wires.read(mask, "signed" if self.integers.is_wide else "modular")
        low, high, _ = self.integers.adviser.bound(negated)
        # The quotient is recorded as a claim, and the adviser's bound is not.
        return negated if (low, high) == (0, 1) and self.integers.floor(negated, 2) == LinearForm() else None

    def _operand(self, word: Wired, is_factor: bool = False) -> LinearForm:
        """Any of the three readings is congruent to the word."""
        if not self.integers.is_wide:
            return self.wires.read(word, "modular")
        if is_factor and (form := self.wires.read(word, "modular")).terms:
            (low, high, _), limit = self.integers.adviser.bound(form), 1 << (len(word.pattern.bits) - 1)
            if -limit <= low < 0 and high < limit:
                return self.wires.read(word, "signed")
        return self.wires.read(word, "unsigned")

    def _whole(self, term: Term) -> LinearForm | None:
        """None if its bits have no form."""
        integers, value, args = self.integers, self.wires.value, term.args
        match term.op:
            case "input" if term.detail[0] not in self.formats:
                self.listener.not_modelled(term, None)
                return None
            case "input" if limbs := self.limbs.get(term.detail[0]):
                # The symbol is the whole integer, since that is what the case's range is about.
                index, position = divmod(term.detail[1], limbs.count)
                whole, weight = integers.theory.element(term.detail[0], index), 1 << (limbs.bits * position)
                above = integers.floor(whole, weight << limbs.bits)
                return integers.named(integers.floor(whole, weight) - above * (1 << limbs.bits))
            case "input":
                buffer, index = term.detail
                element = integers.theory.element(buffer, index)
                if format_ := self.formats[buffer]:
                    return self.floats.carry(term, element, format_)
                return element
            case "mul_high":
                product = integers.product(value(args[0], term.detail), value(args[1], term.detail))
                return integers.floor(product, 1 << term.bits)
            case "less":
                return integers.test(value(args[1], term.detail) - value(args[0], term.detail) - 1)
            case "equal" if integers.is_wide and args[1].op == "const" and tests_each_bit(args[0], args[1].detail):
                return self._equals(args[0], args[1].detail)
            case "equal":
                signed = not integers.is_wide and all(map(self._seems_signed, args))
                return integers.is_zero(value(args[0], signed) - value(args[1], signed))
            case "dot":
                return self._dot(term)
            case "apply" if term.detail in UNSIGNED_DIVISION.values() and args[1].op == "const" and args[1].detail:
                return integers.floor(value(args[0], False), args[1].detail)
            case "apply" if term.detail is POPULATION:
                word = self.wires.wired[args[0]]
                bits = [self.wires.read(self.wires.part(word, i, 1), "unsigned") for i in range(args[0].bits)]
                return integers.tidied(LinearForm.combine([(1, bit) for bit in bits]))
            case "apply" | "float_dot":
                return self._function(term)
            case "blank" | "hidden":
                self.listener.not_modelled(term, None)
                return None
        assert term.op == "address"
        raise Untranslatable("a result depends on where buffers and variables lie, which nothing promises", term)

    def _seems_signed(self, term: Term) -> bool:
        """Either reading decides an equality. One that wraps is simpler unsigned, since it is then never negative."""
        low, high, _ = self.integers.adviser.bound(self.wires.read(self.wires.wired[term], "modular"))
        return -1 << term.bits <= 2 * low and 2 * high < 1 << term.bits

    def _equals(self, term: Term, constant: int) -> LinearForm:
        """So that limbs which are joined by |, & or ^ for one comparison need not be taken apart into bits."""
        integers, value = self.integers, self.wires.value
        if not tests_each_bit(term, constant):
            return integers.is_zero(value(term, False) - constant)
        if term.op == "xor":
            return integers.is_zero(value(term.args[0], False) - value(term.args[1], False))
        return integers.test(self._equals(term.args[0], constant) + self._equals(term.args[1], constant) - 2)

    def _function(self, term: Term) -> LinearForm | None:
        try:
            return self.floats.lower(term)
        except NoIntegerError as error:
            self.listener.not_modelled(term, error.operand)
            # Two such products that look the same need not give the same sum.
            if term.op == "apply" and isinstance(term.detail.compute, FusableProduct):
                reason = "the assembler may fuse this product with a sum, and it is not known to be exact"
                raise Untranslatable(reason, term, cause=term) from None
            return None

    def _dot(self, term: Term) -> LinearForm:
        pairs = zip(self._elements(term, 0), self._elements(term, 1), strict=True)
        zero = (0, None)
        return self.integers.named(self.integers.dot([(x, y) for x, y in pairs if x != zero and y != zero]))

    def _elements(self, product: Term, operand: int) -> list[Multiple]:
        if (vector := product.args[operand]) not in self.vectors:
            values = []
            for k, word in enumerate(vector.args):
                self.listener.lowering(product, (operand, k))
                values.append(self.integers.multiple(self.wires.read(self.wires.wired[word], _MODES[vector.detail])))
            self.vectors[vector] = values
        return self.vectors[vector]

    def _common_bits(self, a: Wired, b: Wired) -> LinearForm:
        """a & b, where at some positions both are unknown: the sum of 2^i times the product of bits i."""
        integers, wires = self.integers, self.wires

        def bit(word: Wired, position: int) -> LinearForm:
            return wires.read(wires.part(word, position, 1), "unsigned")

        both = [i for i, pair in enumerate(zip(a.pattern.bits, b.pattern.bits)) if all(type(x) is Wire for x in pair)]
        elsewhere = ~sum(1 << i for i in both)
        wired = wires.rewire("and", len(a.pattern.bits), None, [wires.masked(a, elsewhere), wires.masked(b, elsewhere)])
        assert wired is not None
        total = self._operand(wired)
        # Fields that are disjoint only by their ranges are common, so bits that are probably zero are looked at first.
        for word in (a, b):
            possible = integers.adviser.possible_bits(self._operand(word))
            both = [i for i in both if (possible >> i) & 1 or bit(word, i) != LinearForm()]
        if integers.is_wide and len(both) == 1:
            return total + integers.test(bit(a, both[0]) + bit(b, both[0]) - 2) * (1 << both[0])
        for mask, word in ((a, b), (b, a)):
            if both and all(bit(mask, i) == bit(mask, both[0]) for i in both):
                kept = self._operand(wires.masked(word, sum(1 << i for i in both)))
                return total + integers.gate(bit(mask, both[0]), kept)
        return LinearForm.combine([(1, total), *((1 << i, integers.product(bit(a, i), bit(b, i))) for i in both)])
