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
from .operations import Operations, grid_of

_FLOAT64 = grid_of(F64, is_optional=True)
"""Where a claim is about integers alone, it is evaluated exactly."""
_LIBRARY_ERROR = Stray(power(-1060), power(-48))
"""Of numpy's exp and powers: at least 16 units in the last place."""
_FINITE = Limits(-_FLOAT64.largest, _FLOAT64.largest, "may overflow f64")
_NAMES = {operator.add: "add", operator.sub: "sub", operator.mul: "mul", operator.truediv: "div"}
_SIGNS = {pointwise.GREATER: 1, pointwise.AT_LEAST: 1, pointwise.LESS: -1, pointwise.AT_MOST: -1}


@dataclass(frozen=True)
class _Test:
    """It holds where this is above zero, and not where it is below."""

    excess: Node


class _Elements:
    """Each element is a node, or a Python number if it depends on no input. Any other use raises `TypeError`."""

    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.graph = operations.graph

    def node(self, x: Any) -> Node:
        if isinstance(x, Node):
            return x
        if type(x) is int:
            return self.graph.constant(x) if abs(x) <= 1 << 53 else self._rounded(self.graph.constant(x))
        if type(x) is not float:
            raise TypeError("a comparison is used as a number")
        if x == -inf:
            return minus_infinity(self.graph)
        return self.graph.constant(x) if isfinite(x) else self.graph.unknown("is not finite")

    def _rounded(self, x: Node) -> Node:
        return self.graph.node("round", x, detail=_FLOAT64)

    def _from_library(self, x: Node) -> Node:
        return self.graph.node("within", self.graph.node("stray", x, detail=_LIBRARY_ERROR), detail=_FINITE)

    def binary(self, function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
        if {type(a), type(b)} <= {int, float}:
            return function(float(a), float(b)) if function is operator.truediv else function(a, b)
        graph, (x, y) = self.graph, map(self.node, (a, b))
        if function is operator.mul and b == -1:
            return graph.node("neg", x)
        exact = {
            operator.add: partial(graph.node, "sum"),
            operator.sub: graph.difference,
            operator.mul: partial(graph.node, "product"),
            operator.truediv: graph.quotient,
        }
        if function not in exact:
            raise TypeError("it has %, //, << or >>")
        return masked_result(graph, _NAMES[function], (x, y)) or self._rounded(exact[function](x, y))

    def power(self, x: Any, exponent: int) -> Any:
        if type(x) is int or not exponent:
            return x**exponent if exponent else 1
        return self._from_library(reduce(partial(self.graph.node, "product"), [self.node(x)] * exponent))

    def pointwise(self, operation: Pointwise, *operands: Any) -> Any:
        graph = self.graph
        if operation is reals.QUOTIENT:
            return self.binary(operator.truediv, *operands)
        if operation is reals.FUNCTIONS["sqrt"]:
            if type(x := operands[0]) in (int, float) and x >= 0:
                return sqrt(x)
            return self._rounded(graph.node("sqrt", self.node(x)))
        if operation in (reals.FUNCTIONS["exp"], reals.FUNCTIONS["exp2"]):
            x = self.node(operands[0])
            exact = graph.node("exp", x) if operation is reals.FUNCTIONS["exp"] else self.operations.exp2(x)
            return masked_result(graph, "exp", [x]) or self._from_library(exact)
        if operation in reals.FUNCTIONS.values():
            raise TypeError("it has log, log2 or tanh")
        if operation is pointwise.CHOICE:
            test, a, b = operands
            if isinstance(test, _Test):
                return graph.node("choice", test.excess, self.node(a), self.node(b))
            return a if test else b
        if all(type(x) is int for x in operands):
            return operation.on_symbols(*operands)
        a, b = map(self.node, operands)
        if operation in _SIGNS:
            return _Test(graph.difference(a, b) if _SIGNS[operation] > 0 else graph.difference(b, a))
        if operation is pointwise.MAXIMUM:
            if (b.op, b.args) == ("neg", (a,)):
                return graph.node("abs", a)
            return masked_result(graph, "max", (a, b)) or graph.node("max", a, b)
        if operation is pointwise.MINIMUM:
            return graph.minimum(a, b)
        raise TypeError("it has ==, != or operations on bits")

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


def expected_nodes(output: OutputClaim, values: Mapping[str, Exact], operations: Operations) -> list[Node]:
    """In the order of `output.claimed`."""
    if not isinstance(output.expect, str):
        raise GaveUp(f"the claim on {output.name} is a Python function, and bounds need a formula")
    elements = _Elements(operations)
    try:
        result = Formula(output.expect).value_in(_OnNodes("expect", values, elements.matmul, elements))
        return [elements.node(x) for x in np.broadcast_to(result, output.claimed_shape).flat]
    except (TypeError, ZeroDivisionError) as error:
        raise GaveUp(f"bounds do not cover the claim on {output.name}: {error}") from None
