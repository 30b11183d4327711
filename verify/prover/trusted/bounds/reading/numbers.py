"""The number that each word of a run holds, as a node. No rule here can tell the two zeros apart."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from fractions import Fraction
from math import inf, isfinite
from typing import Any

from ......backends.cases.parts.claim import Assumption
from ......model.numerics.arithmetic import Arithmetic, Comparison, Extreme, SignChange
from ......model.numerics.conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from ......model.numerics.formats import F32, Format, Rounding
from ......model.numerics.fusion import FusableProduct
from ...translation.floats import admitted_ends, format_of, value_of
from ...words.library import library_call
from ...words.terms import Term, describe_blank
from ..checking.graph import Graph, Input, Limits, Node
from ..checking.intervals import Interval
from .library import expf_operand
from .masks import is_masked, masked_result, minus_infinity
from .operations import Operations, grid_of
from .wiring import Bits, Wire, Wiring, number, whole

_BIT_OPERATIONS = "comes from operations on bits, which bounds do not follow"
_ONE_OPERAND = "all steps of one {}f get the same operand, fused or not"
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BIT = Input(None, Interval(Fraction(0), Fraction(1)), 1, 0)


def _given(assumption: Assumption) -> Input | None:
    """None if it may hold any bits."""
    format_ = format_of(assumption.dtype)
    if assumption.limbs or (assumption.is_real and not assumption.real):
        return None
    if format_ is None:
        return Input(None, Interval(*map(Fraction, assumption.limits)), 64, 0)
    if not assumption.real:
        return Input(None, Interval(*map(Fraction, assumption.limits)), format_.fraction_bits + 1, 0)
    finest = format_.min_exponent - format_.fraction_bits
    return Input(
        None, Interval(*map(Fraction, admitted_ends(format_, assumption.real))), format_.fraction_bits + 1, finest
    )


class Numbers:
    def __init__(self, graph: Graph, assumptions: Sequence[Assumption]) -> None:
        self.graph = graph
        self.operations = Operations(graph)
        self.wiring = Wiring()
        self.origins: dict[Node, Term] = {}
        """For explanations: the first word that held each result."""
        self._inputs = {each.name: (_given(each), format_of(each.dtype)) for each in assumptions}
        self._signed = {each.name: each.dtype.kind == "i" for each in assumptions if each.dtype.kind in "iu"}
        """Of the inputs that have a type of integers."""
        self._sources: dict[Term, tuple[Node, Format | None]] = {}
        """With no format, the node is an integer that is congruent to the word."""
        self._read: dict[tuple[Term | Bits, Format | bool], Node] = {}
        self._infinities = {1: graph.unknown("is +inf"), -1: minus_infinity(graph)}
        self._addends: dict[Node, tuple[Node, ...]] = {}
        """Of each result of atomic sums."""
        self._may_vary: set[Term] = set()
        """What depends on a product that the assembler may fuse."""

    def input(self, name: str, index: int) -> Node:
        if (given := self._inputs[name][0]) is None:
            return self.graph.unknown(f"comes from {name}, which may hold any bits, NaN too: give it a range with real")
        return self.graph.node("input", detail=given._replace(name=(name, index)))

    def follow(self, terms: Iterable[Term], check_time: Callable[[], None], atomic_sums: Container[Term] = ()) -> None:
        """Takes each term after its arguments. The `atomic_sums` to one place may be done in any order."""
        for count, term in enumerate(terms):
            if not count % 4096:
                check_time()
            if not self._may_vary.isdisjoint(term.args) or (
                term.op == "apply" and isinstance(term.detail.compute, FusableProduct)
            ):
                self._may_vary.add(term)
            if (source := self._atomic_sum(term) if term in atomic_sums else self._source(term)) is not None:
                self._sources[term] = source
                self.origins.setdefault(source[0], term)

    def read(self, word: Term | Bits, kind: Format | bool) -> Node:
        """As a float of that format, or as an integer that is signed or not."""
        if isinstance(word, Term) and (source := self._sources.get(word)) and source[1] is kind:
            return source[0]
        if (word, kind) not in self._read:
            bits = self.wiring.bits(word) if isinstance(word, Term) else word
            if (arms := self.wiring.arms(bits, self._sources)) is not None:
                test, if_set, if_clear = arms[0], self.read(arms[1], kind), self.read(arms[2], kind)
                # One node may stand for words that differ, so only the words tell a minimum or a maximum.
                compared = tuple(map(self.wiring.bits, test.args)) if (test.op, test.detail) == ("less", kind) else ()
                if compared == arms[1:]:
                    node = self.graph.minimum(if_set, if_clear)
                elif compared[::-1] == arms[1:]:
                    node = self.graph.node("max", if_set, if_clear)
                else:
                    node = self._selected(test, if_set, if_clear)
            else:
                node = self._float(bits, kind) if isinstance(kind, Format) else self._integer(bits, kind)
            self._read[word, kind] = node
        return self._read[word, kind]

    def _selected(self, test: Term, if_set: Node, if_clear: Node, depth: int = 3) -> Node:
        """The operands of a comparison must be finite, so whether it is ordered does not matter."""
        (wire,) = self.wiring.bits(test)
        if isinstance(wire, int) or if_set is if_clear:
            return if_set if wire else if_clear
        graph, test = self.graph, wire.source
        if_set, if_clear = (if_clear, if_set) if wire.inverted else (if_set, if_clear)
        if test.op == "apply" and isinstance(comparison := test.detail.compute, Comparison):
            return self._compared(test, comparison, if_set, if_clear)
        if test.op in ("less", "equal"):
            signed = test.detail if test.op == "less" else not any(map(self._is_unsigned, test.args))
            a, b = (self.read(arg, signed) for arg in test.args)
            if "unknown" not in (a.op, b.op):
                return graph.compared("lt" if test.op == "less" else "eq", a, b, if_set, if_clear)
        elif test.op in ("and", "or") and test.bits == 1 and depth:
            second = self._selected(test.args[1], if_set, if_clear, depth - 1)
            arms = (second, if_clear) if test.op == "and" else (if_set, second)
            return self._selected(test.args[0], *arms, depth - 1)
        return graph.node("either", if_set, if_clear)

    def _compared(self, test: Term, comparison: Comparison, if_set: Node, if_clear: Node) -> Node:
        """A test for an infinity or a NaN has one outcome, where all other numbers in it are finite."""
        relation, (a, b) = comparison.relation, self._operands(test, comparison)
        ranks = [-1 if is_masked(x) else int(x is self._infinities[1]) for x in (a, b)]
        if relation[:2] in _RELATIONS and test.args[0] is not test.args[1] and ranks == [0, 0]:
            return self.graph.compared(relation[:2], a, b, if_set, if_clear)
        holds = getattr(operator, relation[:2])(*ranks) if relation[:2] in _RELATIONS else relation == "num"
        finite = [part for x, rank in zip((a, b), ranks) for part in (x.args if rank else (x,))]
        result = if_set if holds else if_clear
        if is_masked(result):
            return minus_infinity(self.graph, *result.args, *finite)
        return self.graph.node("provided", result, *finite)

    def _is_unsigned(self, term: Term) -> bool:
        return term.op == "input" and not self._signed.get(term.detail[0], True)

    def bits_of(self, node: Node) -> tuple[Bits, bool] | None:
        """If it is an input of a type of integers which the kernel reads: its word, and whether that is signed."""
        term = self.origins.get(node)
        if term is None or term.op != "input" or term.detail[0] not in self._signed:
            return None
        return whole(term), self._signed[term.detail[0]]

    def _unknown(self, bits: Bits) -> Node:
        sources = [bit.source for bit in bits if isinstance(bit, Wire)]
        if blank := next((source for source in sources if source.op == "blank"), None):
            return self.graph.unknown(f"comes from {describe_blank(blank.detail[0])}")
        return self.graph.unknown(_BIT_OPERATIONS)

    def _float(self, bits: Bits, format_: Format) -> Node:
        """The top bits of a float with the same exponent field are that float, rounded toward zero."""
        assert len(bits) == format_.bits
        if (word := number(bits)) is not None:
            if isfinite(value := value_of(format_, word)):
                return self.graph.constant(value)
            return self._infinities[1 if value > 0 else -1] if abs(value) == inf else self.graph.unknown("is a NaN")
        *body, sign = bits[format_.padding_bits :]
        if (top := number((*body[format_.fraction_bits :], sign))) is not None:
            return self._with_fraction(top, tuple(body[: format_.fraction_bits]), format_)
        while len(body) > format_.exponent_bits and body[0] == 0:
            del body[0]
        if not isinstance(body[-1], Wire) or (source := body[-1].source) not in self._sources:
            return self._unknown(bits)
        (x, own), (*own_body, own_sign) = self._sources[source], whole(source)
        if own is None or own.exponent_bits != format_.exponent_bits or body != own_body[-len(body) :]:
            return self._unknown(bits)
        if (kept := len(body) - own.exponent_bits) < own.fraction_bits:
            x = self.graph.node("round", x, detail=grid_of(own, Rounding.TOWARD_ZERO)._replace(digits=kept + 1))
        if isinstance(sign, int):
            return self.graph.node("neg", self.graph.node("abs", x)) if sign else self.graph.node("abs", x)
        if sign._replace(inverted=False) != own_sign:
            return self._unknown(bits)
        return self.graph.node("neg", x) if sign.inverted else x

    def _with_fraction(self, top: int, fraction: Bits, format_: Format) -> Node:
        """A float whose sign and exponent are known, as where a mask puts an integer into one."""
        graph, first = self.graph, top << format_.fraction_bits
        codes = first, first + 1, first + (1 << format_.fraction_bits) - 1
        base, following, last = (value_of(format_, code << format_.padding_bits) for code in codes)
        if not isfinite(last):
            return self._unknown(fraction)
        units = graph.node("product", self.read((*fraction, 0), False), graph.constant(following - base))
        return graph.node("sum", units, graph.constant(base))

    def _integer(self, bits: Bits, signed: bool) -> Node:
        """The low bits of an integer, extended, are that integer if it fits them."""
        if (word := number(bits)) is not None:
            return self.graph.constant(word - (1 << len(bits)) if signed and bits[-1] else word)
        if not isinstance(bits[0], Wire) or (source := bits[0].source) not in self._sources:
            return self._bit_by_bit(bits, signed)
        x, format_ = self._sources[source]
        copied = [a == b for a, b in zip(bits, whole(source))]
        width = copied.index(False) if False in copied else len(copied)
        if format_ is not None or not width:
            return self._bit_by_bit(bits, signed)
        if signed and all(bit == bits[width - 1] for bit in bits[width:]):
            low, high = -1 << (width - 1), (1 << (width - 1)) - 1
        elif all(bit == 0 for bit in bits[width:]):
            low, high = 0, (1 << width) - 1
        else:
            return self._bit_by_bit(bits, signed)
        if x.op == "input":
            return x if low <= x.detail.range.low and x.detail.range.high <= high else self._bit_by_bit(bits, signed)
        return self.graph.node("within", x, detail=Limits(Fraction(low), Fraction(high), f"may not fit {width} bits"))

    def _bit_by_bit(self, bits: Bits, signed: bool) -> Node:
        """Of fields of inputs, such as packed int4. Each bit is an input of its own."""
        graph, constant, weights = self.graph, 0, Counter[Node]()
        for place, bit in enumerate(bits):
            weight = -1 << place if signed and place == len(bits) - 1 else 1 << place
            if isinstance(bit, int):
                constant += weight * bit
            elif bit.source.op == "input" and bit.source.detail[0] in self._signed:
                constant += weight * bit.inverted
                own = graph.node("input", detail=_BIT._replace(name=(*bit.source.detail, bit.bit)))
                weights[own] += -weight if bit.inverted else weight
            else:
                return self._unknown(bits)
        terms = (graph.node("product", own, graph.constant(weight)) for own, weight in weights.items())
        return graph.node("sum", graph.constant(constant), *terms)

    def _congruent(self, term: Term) -> Node:
        source = self._sources.get(term)
        return source[0] if source and source[1] is None else self.read(term, True)

    def _source(self, term: Term) -> tuple[Node, Format | None] | None:
        graph, args = self.graph, term.args
        match term.op:
            case "input":
                return self.input(*term.detail), self._inputs[term.detail[0]][1]
            case "add" | "sub" | "mul":
                a, b = map(self._congruent, args)
                op = "product" if term.op == "mul" else "sum"
                return graph.difference(a, b) if term.op == "sub" else graph.node(op, a, b), None
            case "dot" if None not in (args[0].detail, args[1].detail):
                row, column = (self._vector(vector, bool(vector.detail)) for vector in args)
                return graph.node("dot", row, column, self.operations.zero), None
            case "float_dot":
                product = term.detail[2]
                row, column = self._vector(args[0], product.a), self._vector(args[1], product.b)
                return self.operations.dot(product, row, column, self.read(args[2], product.c)), product.d
            case "select" if call := library_call(term):
                if call.operand in self._may_vary:
                    self.operations.assumptions[_ONE_OPERAND.format(call.function)] = None
                return self.operations.called(call.function, self.read(call.operand, F32)), F32
            case "apply":
                return self._applied(term, term.detail.compute)
        return None

    def _atomic_sum(self, term: Term) -> tuple[Node, Format]:
        """One operand is what the place held, which is the very result of the sum before, if there was one."""
        operation = term.detail.compute
        assert operation.operation == "add" and operation.rounding is Rounding.NEAREST_EVEN
        operands = [self.read(arg, operation.format) for arg in term.args]
        addends = tuple(part for x in operands for part in self._addends.get(x, (x,)))
        # Whether an f32 sum flushes depends on the state space.
        total = self.operations.unordered_sum(addends, operation.format, operation.format is F32)
        self._addends[total] = addends
        return total, operation.format

    def _vector(self, vector: Term, kind: Format | bool) -> Node:
        if (vector, kind) not in self._read:
            self._read[vector, kind] = self.graph.node("vector", *(self.read(word, kind) for word in vector.args))
        return self._read[vector, kind]

    def _operands(self, term: Term, operation: SignChange | Extreme | Comparison) -> list[Node]:
        format_ = operation.format
        return [self.operations.flushed(self.read(arg, format_), format_, operation.flush) for arg in term.args]

    def _arithmetic(self, term: Term, operation: Arithmetic) -> Node:
        operands = [self.read(arg, operation.format) for arg in term.args]
        is_product = operation.operation in ("mul", "fma") and operation.format is F32
        if is_product and (x := expf_operand(*term.args[:2])) is not None:
            operands[:2] = self.operations.expf(self.read(x, F32)), self.graph.constant(1)
            if x in self._may_vary:
                self.operations.assumptions[_ONE_OPERAND.format("exp")] = None
        return self.operations.arithmetic(operation, operands)

    def _applied(self, term: Term, operation: Any) -> tuple[Node, Format | None] | None:
        graph, operations, word = self.graph, self.operations, term.args[0]
        match operation:
            case Arithmetic(format=format_):
                return self._arithmetic(term, operation), format_
            case FloatToFloat(source=source, target=target):
                return operations.converted(self.read(word, source), operation), target
            case IntegerToFloat(source=source, target=target):
                x = operations.rounded(self.read(word, source.signed), target, operation.rounding)
                return operations.clamped(x, operation.clamp), target
            case FloatToInteger(source=source, target=target):
                x = operations.flushed(self.read(word, source), source, operation.flush)
                limits = Limits(Fraction(target.limits[0]), Fraction(target.limits[1]), f"may not fit {target.name}")
                return graph.node("within", operations.to_integer(x, operation.rounding), detail=limits), None
            case SignChange(operation=name, format=format_):
                return graph.node(name, *self._operands(term, operation)), format_
            case Extreme(operation=name, format=format_, of_magnitudes=False):
                a, b = self._operands(term, operation)
                if name == "max":
                    return masked_result(graph, name, (a, b)) or graph.node("max", a, b), format_
                infinity = self._infinities[1]
                return (b if a is infinity else a if b is infinity else graph.minimum(a, b)), format_
        return None
