"""The claim's side: `expect` evaluated on real expressions. Its own arrays of integers stay Python's integers."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import isfinite
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from .....backends.cases.claims import pointwise
from .....backends.cases.claims.language import Evaluation, Formula
from .....backends.cases.claims.pointwise import Pointwise
from .....backends.cases.claims.rings import Exact, exact_matmul
from .....backends.cases.parts.claim import OutputClaim
from ....deadline import GaveUp
from .expressions import MINUS_ONE, ONE, ZERO, Expressions, UnreadableError, Value

_RELATIONS = {
    pointwise.LESS: "lt",
    pointwise.AT_MOST: "le",
    pointwise.GREATER: "gt",
    pointwise.AT_LEAST: "ge",
    pointwise.EQUAL: "eq",
    pointwise.UNEQUAL: "neu",
}


def value_of(real: Expressions, x: Any) -> Value:
    """A literal such as 0.1 means the decimal that it is written as."""
    if isinstance(x, Real):
        return x.value
    if isinstance(x, Integral):
        return real.number(int(x))
    if not isinstance(x, float):
        raise TypeError(f"a {type(x).__name__}")
    return real.number(Fraction(repr(float(x)))) if isfinite(x) else float(x)


def _operator(compute: Callable[[Expressions, Value, Value], Value]) -> Callable[[Real, Any], Any]:
    def method(self: Real, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return Real(self.expressions, compute(self.expressions, self.value, value_of(self.expressions, other)))

    return method


def _method(compute: Callable[[Expressions, Value], Value]) -> Callable[[Real], Real]:
    return lambda self: Real(self.expressions, compute(self.expressions, self.value))


class Real:
    """An element of a claim's arrays. It may be worked out only when it is used, and may then end the proof."""

    __slots__ = ("_value", "expressions")

    def __init__(self, expressions: Expressions, value: Value | Callable[[], Value]) -> None:
        self.expressions = expressions
        self._value = value

    @property
    def value(self) -> Value:
        if callable(self._value):
            self._value = self._value()
        return self._value

    __add__ = __radd__ = _operator(Expressions.add)
    __mul__ = __rmul__ = _operator(Expressions.multiply)
    __sub__ = _operator(lambda real, a, b: real.add(a, b, MINUS_ONE))
    __rsub__ = _operator(lambda real, a, b: real.add(b, a, MINUS_ONE))
    __truediv__ = _operator(Expressions.divide)
    __rtruediv__ = _operator(lambda real, a, b: real.divide(b, a))
    __neg__ = _method(Expressions.negated)
    __abs__ = _method(Expressions.absolute)
    exp = _method(Expressions.exp)
    tanh = _method(Expressions.tanh)
    exp2 = _method(lambda real, a: real.function("exp2", a))
    sqrt = _method(lambda real, a: real.function("sqrt", a))
    log2 = _method(lambda real, a: real.function("log2", a))
    log = _method(Expressions.log)
    erf = _method(Expressions.erf)

    def __pow__(self, exponent: Any) -> Real:
        if not isinstance(exponent, Integral) or int(exponent) < 0:
            raise TypeError("a power that is no whole number")
        half = self ** (int(exponent) // 2) if exponent else Real(self.expressions, ONE)
        return half * half * self if int(exponent) % 2 else half * half

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a comparison or a branch")

    # Python's defaults would answer these without looking at the value, and so change the claim.
    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse  # pyright: ignore


def _are_integers(*arrays: Exact) -> bool:
    return all(type(x) is int for array in arrays for x in array.flat)


def _matmul(real: Expressions, a: Exact, b: Exact) -> Exact:
    """As numpy's, with one node for each dot product."""
    if _are_integers(a, b):
        return exact_matmul(a, b)
    values: Any = np.frompyfunc(partial(value_of, real), 1, 1)
    rows, columns = values(np.atleast_2d(a))[..., None, :], values(b if b.ndim > 1 else b[:, None])
    rows, columns = np.broadcast_arrays(rows, columns.swapaxes(-1, -2)[..., None, :, :])
    dots = np.empty(rows.shape[:-1], object)
    for at in np.ndindex(dots.shape):
        dots[at] = Real(real, real.dot(zip(rows[at].tolist(), columns[at].tolist(), strict=True)))
    return dots.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))


@dataclass(frozen=True)
class _OnExpressions(Evaluation):
    real: Expressions

    def _check_real(self, node: ast.expr) -> None:
        pass

    def _fraction(self, value: float) -> Exact:
        return np.array(Real(self.real, value_of(self.real, value)), object)

    def _real_pointwise(self, operation: Pointwise, *operands: Exact) -> Exact:
        def applied(*elements: Any) -> Real:
            return operation.on_symbols(*(Real(self.real, value_of(self.real, x)) for x in elements))

        return np.asarray(np.frompyfunc(applied, len(operands), 1)(*operands), object)

    def _pointwise(self, operation: Pointwise, *operands: Exact) -> Exact:
        if _are_integers(*operands):
            return operation(operands)
        return np.asarray(np.frompyfunc(partial(self._of_elements, operation), len(operands), 1)(*operands), object)

    def _of_elements(self, operation: Pointwise, *elements: Any) -> Any:
        real = self.real
        if operation is pointwise.CHOICE:
            # Its first operand is a comparison. The arm that is not taken need have no value.
            if (test := value_of(real, elements[0])) in (ZERO, ONE):
                return elements[1 if test == ONE else 2]
            return Real(real, real.select(test, value_of(real, elements[1]), value_of(real, elements[2])))
        a, b = (value_of(real, x) for x in elements)
        if operation in _RELATIONS:
            return Real(real, real.compared(_RELATIONS[operation], a, b))
        if operation in (pointwise.MAXIMUM, pointwise.MINIMUM):
            return Real(real, (real.max if operation is pointwise.MAXIMUM else real.min)(a, b))
        if operation is pointwise.XOR or not (real.is_test(a) and real.is_test(b)):
            raise TypeError("a bit operation")
        arms = (b, ZERO) if operation is pointwise.AND else (ONE, b)
        return Real(real, real.select(a, *arms))


def expected(real: Expressions, output: OutputClaim, values: Mapping[str, Exact]) -> list[Value]:
    """In the order of `output.claimed`."""
    real.place = "in the claim"
    try:
        if isinstance(output.expect, str):
            result = Formula(output.expect).value_in(_OnExpressions("expect", values, partial(_matmul, real), real))
        else:
            result = output.expected(values)
        return [value_of(real, x) for x in np.broadcast_to(result, output.claimed_shape).flat]
    except (TypeError, UnreadableError) as error:
        raise GaveUp(f"the claim on {output.name} cannot be followed over the reals ({error})") from None
