"""`expect` as nodes. Its computed values include the float64 number that a run is compared with."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from ......backends.cases.claims import pointwise, reals
from ......backends.cases.claims.language import Evaluation, Formula
from ......backends.cases.claims.pointwise import Pointwise
from ......backends.cases.claims.rings import Exact
from ......backends.cases.parts.claim import OutputClaim
from ......model.numerics.formats import F64
from .....deadline import GaveUp
from ..checking.graph import Limits, Node, Stray
from ..checking.intervals import power
from .masks import masked_result, minus_infinity
from .numbers import Numbers
from .operations import grid_of
from .wiring import Bits, gate

_FLOAT64 = grid_of(F64, is_optional=True)
"""Where a claim is about integers alone, it is evaluated exactly."""
_LIBRARY_ERROR = Stray(power(-1060), power(-48))
"""Of numpy's powers and functions: at least 16 units in the last place."""
_FINITE = Limits(-_FLOAT64.largest, _FLOAT64.largest, "may overflow f64")
_NAMES = {operator.add: "add", operator.sub: "sub", operator.mul: "mul", operator.truediv: "div"}
_RELATIONS = {pointwise.GREATER: "gt", pointwise.AT_LEAST: "ge", pointwise.LESS: "lt", pointwise.AT_MOST: "le"}
_RELATIONS |= {pointwise.EQUAL: "eq", pointwise.UNEQUAL: "ne"}
_GATES = {pointwise.AND: "and", pointwise.OR: "or", pointwise.XOR: "xor"}
_FUNCTIONS = {function: name for name, function in reals.FUNCTIONS.items()}
_WIDTH = 65
"""Holds any input with its sign."""


@dataclass(frozen=True)
class _Field:
    """Bits of an input, as a signed integer of `_WIDTH` bits."""

    bits: Bits


class _Elements:
    """Each element is a node, a field, or a Python number if it depends on no input. A misuse raises `TypeError`."""

    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers
        self.operations = numbers.operations
        self.graph = numbers.graph
        self.zero, self.one = map(self.graph.constant, (0, 1))

    def node(self, x: Any) -> Node:
        if isinstance(x, Node):
            return x
        if isinstance(x, _Field):
            value = self.numbers.read(x.bits, True)
            return value if x.bits[53:] == x.bits[-1:] * (_WIDTH - 53) else self._rounded(value)
        if type(x) is int:
            return self.graph.constant(x) if abs(x) <= 1 << 53 else self._rounded(self.graph.constant(x))
        if type(x) is not float:
            raise TypeError(f"it has a {type(x).__name__}")
        if x == -inf:
            return minus_infinity(self.graph)
        return self.graph.constant(x) if isfinite(x) else self.graph.unknown("is not finite")

    def _rounded(self, x: Node) -> Node:
        return self.graph.node("round", x, detail=_FLOAT64)

    def _from_library(self, x: Node) -> Node:
        return self.graph.node("within", self.graph.node("stray", x, detail=_LIBRARY_ERROR), detail=_FINITE)

    def _bits(self, x: Any) -> Bits:
        if type(x) is int and abs(x) < 1 << (_WIDTH - 1):
            return tuple((x >> place) & 1 for place in range(_WIDTH))
        if isinstance(x, _Field):
            return x.bits
        if not isinstance(x, Node) or (word := self.numbers.bits_of(x)) is None:
            raise TypeError("it takes bits of what is no integer input")
        bits, signed = word
        return bits + (bits[-1] if signed else 0,) * (_WIDTH - len(bits))

    def _gated(self, op: str, a: Any, b: Any) -> _Field:
        bits = [gate(op, *pair) for pair in zip(self._bits(a), self._bits(b), strict=True)]
        if None in bits:
            raise TypeError("it combines the bits of two inputs")
        return _Field(tuple(bit for bit in bits if bit is not None))

    def _field(self, function: Callable[[Any, Any], Any], x: Any, number: int) -> _Field:
        if function is operator.lshift or (function is not operator.rshift and number.bit_count() != 1):
            raise TypeError("it has <<, or % or // by what is no power of two")
        if function is operator.mod:
            return self._gated("and", x, number - 1)
        bits, distance = self._bits(x), number if function is operator.rshift else number.bit_length() - 1
        return _Field((bits[distance:] + bits[-1:] * _WIDTH)[:_WIDTH])

    def _is_test(self, x: Any) -> bool:
        if not isinstance(x, Node):
            return False
        return x in (self.zero, self.one) or (x.op == "choice" and all(map(self._is_test, x.args[1:])))

    def _chosen(self, test: Node, a: Node, b: Node) -> Node:
        if test.op == "const":
            return a if test is self.one else b
        return self.graph.node("choice", test.args[0], *(self._chosen(arm, a, b) for arm in test.args[1:]))

    def binary(self, function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
        if {type(a), type(b)} <= {int, float}:
            return function(float(a), float(b)) if function is operator.truediv else function(a, b)
        if function not in _NAMES:
            return self._field(function, a, b)
        graph, (x, y) = self.graph, map(self.node, (a, b))
        if function is operator.mul and b == -1:
            return graph.node("neg", x)
        exact = {
            operator.add: partial(graph.node, "sum"),
            operator.sub: graph.difference,
            operator.mul: partial(graph.node, "product"),
            operator.truediv: graph.quotient,
        }
        return masked_result(graph, _NAMES[function], (x, y)) or self._rounded(exact[function](x, y))

    def power(self, x: Any, exponent: int) -> Any:
        if type(x) is int or not exponent:
            return x**exponent if exponent else 1
        return self._from_library(reduce(partial(self.graph.node, "product"), [self.node(x)] * exponent))

    def _function(self, name: str, operand: Any) -> Any:
        if name == "sqrt" and type(operand) in (int, float) and operand >= 0:
            return sqrt(operand)
        graph, x = self.graph, self.node(operand)
        if name == "sqrt":
            return self._rounded(graph.node(name, x))
        in_base_2 = {"exp2": self.operations.exp2, "log2": self.operations.log2}
        exact = in_base_2[name](x) if name in in_base_2 else graph.node(name, x)
        return (name in ("exp", "exp2") and masked_result(graph, "exp", [x])) or self._from_library(exact)

    def pointwise(self, operation: Pointwise, *operands: Any) -> Any:
        graph = self.graph
        if operation is reals.QUOTIENT:
            return self.binary(operator.truediv, *operands)
        if operation in _FUNCTIONS:
            return self._function(_FUNCTIONS[operation], *operands)
        if operation is pointwise.CHOICE:
            test, a, b = operands
            if isinstance(test, Node):
                return self._chosen(test, self.node(a), self.node(b))
            return a if test else b
        if all(type(x) is int for x in operands):
            return operation.on_symbols(*operands)
        a, b = map(self.node, operands)
        if operation in _RELATIONS:
            if operation is pointwise.UNEQUAL and b is self.zero and self._is_test(a):
                return a
            return graph.compared(_RELATIONS[operation], a, b, self.one, self.zero)
        if operation in _GATES:
            if operation is pointwise.XOR or not (self._is_test(a) and self._is_test(b)):
                return self._gated(_GATES[operation], *operands)
            return self._chosen(a, b, self.zero) if operation is pointwise.AND else self._chosen(a, self.one, b)
        if operation is pointwise.MAXIMUM:
            if (b.op, b.args) == ("neg", (a,)):
                return graph.node("abs", a)
            return masked_result(graph, "max", (a, b)) or graph.node("max", a, b)
        assert operation is pointwise.MINIMUM
        return graph.minimum(a, b)

    def matmul(self, a: Exact, b: Exact) -> Exact:
        def vectors(rows: Exact) -> Exact:
            nodes = [self.graph.node("vector", *map(self.node, row)) for row in rows.reshape(-1, rows.shape[-1])]
            return np.array(nodes, object).reshape(rows.shape[:-1])

        def dot(row: Node, column: Node) -> Node:
            return self.graph.node("dot", row, column, self.operations.zero, detail=_FLOAT64)

        rows, columns = np.atleast_2d(a), (b if b.ndim > 1 else b[:, None]).swapaxes(-1, -2)
        dots = _each(dot, vectors(rows)[..., None], vectors(columns)[..., None, :])
        return dots.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))


def _each(function: Callable[..., Any], *arrays: Exact) -> Exact:
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    elements = zip(*(np.broadcast_to(array, shape).flat for array in arrays))
    return np.fromiter((function(*each) for each in elements), object).reshape(shape)


@dataclass(frozen=True)
class _OnNodes(Evaluation):
    elements: _Elements

    def _check_real(self, node: ast.expr) -> None:
        """Loading the case has refused a formula that may not have fractions."""

    def _elementwise(self, function: Callable[..., Any], a: Exact, b: Exact) -> Exact:
        return _each(partial(self.elements.binary, function), a, b)

    def _by_constant(self, function: Callable[..., Any], a: Exact, number: int) -> Exact:
        if function is operator.pow:
            return _each(lambda x: self.elements.power(x, number), a)
        return _each(lambda x: self.elements.binary(function, x, number), a)

    def _pointwise(self, operation: Pointwise, *operands: Exact) -> Exact:
        return _each(partial(self.elements.pointwise, operation), *operands)

    def _on_polynomials(self, *_: Any, **options: Any) -> Exact:
        raise GaveUp("bounds do not cover claims on polynomials")

    _transformed = _on_polynomials


def expected_nodes(output: OutputClaim, values: Mapping[str, Exact], numbers: Numbers) -> list[Node]:
    """In the order of `output.claimed`."""
    if not isinstance(output.expect, str):
        raise GaveUp(f"the claim on {output.name} is a Python function, and bounds need a formula")
    elements = _Elements(numbers)
    try:
        result = Formula(output.expect).value_in(_OnNodes("expect", values, elements.matmul, elements))
        return [elements.node(x) for x in np.broadcast_to(result, output.claimed_shape).flat]
    except (TypeError, ZeroDivisionError) as error:
        raise GaveUp(f"bounds do not cover the claim on {output.name}: {error}") from None
