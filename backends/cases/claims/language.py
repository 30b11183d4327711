"""The language of `expect`: exact arithmetic on the inputs. The text is parsed, never run as Python."""

from __future__ import annotations

import ast
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from math import inf, prod
from typing import Any

import numpy as np

from ....model.errors import InputError, suggestion
from . import pointwise, reals, rings
from .fourier import Fourier, RootError, bit_reversed
from .parsing import parsed
from .pointwise import Pointwise
from .rings import Exact, Matmul

_RING_FUNCTIONS: dict[str, tuple[int, Callable[..., Exact]]] = {
    "cyclic": (2, rings.cyclic),
    "negacyclic": (2, rings.negacyclic),
    "mlkem_ntt": (1, rings.MLKEM.forward),
    "mlkem_intt": (1, rings.MLKEM.inverse),
    "mlkem_basemul": (2, rings.MLKEM.base_product),
    "mldsa_ntt": (1, rings.MLDSA.forward),
    "mldsa_intt": (1, rings.MLDSA.inverse),
}
_USAGES = {
    "polymul": "polymul(a, b) or polymul(a, b, x**8 - x**4 + 1)",
    "reshape": "reshape(a, 4, -1)",
    "transpose": "transpose(a) or transpose(a, 1, 0, 2)",
    "sum": "sum(a) or sum(a, axis=0)",
    "concatenate": "concatenate([a, b]) or concatenate([a, b], axis=1)",
    "where": "where(a < 0, b, c)",
    "abs": "abs(a)",
    "minimum": "minimum(a, b)",
    "maximum": "maximum(a, b)",
    "ntt": "ntt(f, modulus, root)",
    "intt": "intt(f, modulus, root)",
    "bitrev": "bitrev(f)",
    "arange": "arange(count)",
    "pow": "pow(base, exponent, modulus)",
}
_FUNCTIONS = ("old", "reference", *_RING_FUNCTIONS, *_USAGES)
_REDUCTIONS = ("sum", "max", "min", "mean")
_UNRESERVED_USAGES = {name: f"{name}(a) or {name}(a, axis=0)" for name in _REDUCTIONS[1:]}
_UNRESERVED_USAGES |= {name: f"{name}(a)" for name in reals.FUNCTIONS}
"""A formula may give these names another meaning, as in `mean = sum(a) / 8;`."""
_METHODS = ("reshape", "transpose", *_REDUCTIONS)
_CALLABLE = (*_FUNCTIONS, *_UNRESERVED_USAGES)
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_BITWISE = {ast.BitAnd: pointwise.AND, ast.BitOr: pointwise.OR, ast.BitXor: pointwise.XOR}
_COMPARISONS = {
    ast.Lt: pointwise.LESS,
    ast.LtE: pointwise.AT_MOST,
    ast.Gt: pointwise.GREATER,
    ast.GtE: pointwise.AT_LEAST,
    ast.Eq: pointwise.EQUAL,
    ast.NotEq: pointwise.UNEQUAL,
}
_MAX_SHIFT = 1024
"""Also the most bits of a divisor or a modulus."""
_MAX_DEGREE = 1 << 16
_MAX_EXPONENT = 64
_BY_CONSTANT = {
    ast.Mod: (operator.mod, range(1, 1 << _MAX_SHIFT)),
    ast.FloorDiv: (operator.floordiv, range(1, 1 << _MAX_SHIFT)),
    ast.LShift: (operator.lshift, range(_MAX_SHIFT + 1)),
    ast.RShift: (operator.rshift, range(_MAX_SHIFT + 1)),
}
_MAX_RANGE = 1 << 20


def old_name(name: str) -> str:
    """What a claim calls the starting contents of an output."""
    return f"old({name})"


def reference_name(name: str) -> str:
    """What a claim calls the contents that the reference leaves in a buffer."""
    return f"reference({name})"


def parse_slice(text: str) -> tuple[Any, ...]:
    """An index as numpy writes it, with its brackets."""
    with parsed("slice", text, "_") as node:
        match node:
            case ast.Subscript(value=ast.Name(id="_"), slice=index):
                return Evaluation("slice", {}, rings.exact_matmul).index(index)
    raise InputError(f'slice must be one index in brackets, as in slice = "[:, :509]", not {text!r}')


def table_of(text: str) -> Exact:
    """The value of a formula that names no buffer."""
    with parsed("formula", text, names=_FUNCTIONS) as node:
        return Evaluation("formula", {}, rings.exact_matmul).of(node)


@dataclass(frozen=True)
class Formula:
    text: str

    def evaluate(self, values: Mapping[str, Exact], matmul: Matmul = rings.exact_matmul) -> Exact:
        return self.value_in(Evaluation("expect", values, matmul))

    def value_in(self, evaluation: Evaluation) -> Exact:
        with parsed("expect", self.text, names={*evaluation.values, *_FUNCTIONS}) as node:
            return evaluation.of(node)

    @property
    def names(self) -> set[str]:
        with parsed("expect", self.text) as tree:
            return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}

    @property
    def references(self) -> set[str]:
        with parsed("expect", self.text) as tree:
            calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
            return {ast.unparse(call.args[0]) for call in calls if ast.unparse(call.func) == "reference"}


@dataclass(frozen=True)
class Evaluation:
    """On whole arrays of exact numbers or symbols. For other arrays, a subclass replaces the methods that compute."""

    key: str
    values: Mapping[str, Exact]
    matmul: Matmul
    _known: dict[ast.expr, Exact] = field(default_factory=dict, init=False)
    """A named part is one node wherever it is used."""

    def _result(self, node: ast.expr, function: Callable[..., Any], operands: Sequence[Exact]) -> Exact:
        return np.asarray(function(*operands), object)

    def _number(self, node: ast.expr) -> Any:
        return self.of(node)[()]

    def _elementwise(self, function: Callable[..., Any], a: Exact, b: Exact) -> Exact:
        return function(a, b)

    def _by_constant(self, function: Callable[..., Any], a: Exact, number: int) -> Exact:
        return function(a, number)

    def _concatenate(self, parts: Sequence[Exact], axis: int) -> Exact:
        return np.concatenate(parts, axis)

    def _on_polynomials(self, function: Callable[..., Exact], operands: Sequence[Exact], **options: Any) -> Exact:
        return function(self.matmul, *operands, **options)

    def _pointwise(self, operation: Pointwise, *operands: Exact) -> Exact:
        return operation(operands)

    def _check_real(self, node: ast.expr) -> None:
        """A subclass that has real numbers lets this pass, and has `_fraction`."""
        raise self._refuse(node, 'is no exact integer, so the claim needs a tolerance or arithmetic = "real"')

    def _fraction(self, value: float) -> Exact:
        """A literal that is no integer. It may be infinite."""
        return np.array(value, object)

    def _real_pointwise(self, operation: Pointwise, *operands: Exact) -> Exact:
        return self._pointwise(operation, *operands)

    def _extreme(self, operation: Pointwise, a: Exact, axis: int) -> Exact:
        """The maximum or the minimum along an axis, which is not empty."""
        rows = np.moveaxis(a, axis, 0)
        return reduce(partial(self._pointwise, operation), (rows[i, ...] for i in range(len(rows))))

    def _reduced(self, node: ast.expr, name: str, axis: int | None, a: Exact) -> Exact:
        a, axis = (a.ravel(), 0) if axis is None else (a, axis)
        if not a.shape[axis]:
            raise ValueError("the axis is empty")
        if name == "mean":
            total = self._result(node, lambda x: rings.total(self.matmul, x, axis), [a])
            return self._real_pointwise(reals.QUOTIENT, total, self._fraction(float(a.shape[axis])))
        return self._extreme(pointwise.MAXIMUM if name == "max" else pointwise.MINIMUM, a, axis)

    def _transformed(self, fourier: Fourier, f: Exact) -> Exact:
        if any(isinstance(x, float) for x in f.flat):
            raise TypeError("a fraction")
        return fourier.congruent(self.matmul, f) % fourier.modulus

    def _refuse_fraction(self, node: ast.expr) -> InputError:
        return self._refuse(node, "needs integers, and gets a fraction: give the input a range")

    def _refuse(self, node: ast.AST, reason: str) -> InputError:
        return InputError(f"in {self.key}, {ast.unparse(node)} {reason}")

    def _apply(self, node: ast.expr, function: Callable[..., Any], *arguments: ast.expr) -> Exact:
        for argument in arguments:
            if argument not in self._known:
                self._known[argument] = self.of(argument)
        operands = [self._known[argument] for argument in arguments]
        try:
            return self._result(node, function, operands)
        except (ValueError, IndexError, OverflowError):
            shapes = " and ".join(str(list(operand.shape)) for operand in operands)
            raise self._refuse(node, f"does not work on the shapes {shapes}") from None
        except TypeError:
            if not any(isinstance(x, float) for operand in operands for x in operand.flat):
                raise
            raise self._refuse_fraction(node) from None

    def of(self, node: ast.expr) -> Exact:
        match node:
            case ast.Constant(value=value) if type(value) is int:
                return np.array(value, object)
            case ast.Constant(value=float(value)):
                self._check_real(node)
                return self._fraction(value)
            case ast.Name(id=name):
                return self._named(name)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                self._check_real(node)
                return self._apply(node, partial(self._real_pointwise, reals.QUOTIENT), left, right)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = -1 if isinstance(sign, ast.USub) else 1
                return self._apply(node, lambda a: self._by_constant(operator.mul, a, factor), operand)
            case ast.UnaryOp(op=ast.Invert(), operand=operand):
                return self._apply(node, partial(self._pointwise, pointwise.XOR), operand, ast.Constant(-1))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _BITWISE:
                return self._apply(node, partial(self._pointwise, _BITWISE[type(op)]), left, right)
            case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _COMPARISONS for op in ops):
                return self._apply(node, partial(self._chain, ops), left, *others)
            case ast.BinOp(left=left, op=ast.MatMult(), right=right):
                return self._apply(node, self._product, left, right)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(node, partial(self._elementwise, _OPERATORS[type(op)]), left, right)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _BY_CONSTANT:
                (function, allowed), number = _BY_CONSTANT[type(op)], self._constant(right)
                if number not in allowed:
                    raise self._refuse(
                        node, f"needs a positive divisor below 2^{_MAX_SHIFT}, or a shift of 0 to {_MAX_SHIFT}"
                    )
                return self._apply(node, lambda a: self._by_constant(function, a, number), left)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(node, left, self._constant(right))
            case ast.Attribute(value=operand, attr="T"):
                return self._apply(node, np.transpose, operand)
            case ast.Subscript(value=operand, slice=index):
                return self._apply(node, lambda a: a[self.index(index)], operand)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(node, name, node.args)
            case ast.Call(func=ast.Attribute(value=operand, attr=name)) if name in _METHODS:
                return self._call(node, name, [operand, *node.args])
        raise InputError(
            f"{self.key} cannot contain {ast.unparse(node)!r}: it has names, numbers, + - * / @ % // << >> **, "
            f"& | ^ ~, comparisons, .T, slices, parentheses and {', '.join(_CALLABLE)}"
        )

    def _chain(self, relations: list[ast.cmpop], *operands: Exact) -> Exact:
        """As in Python, a < b < c is a < b and b < c."""
        tests = (self._pointwise(_COMPARISONS[type(op)], a, b) for op, a, b in zip(relations, operands, operands[1:]))
        return reduce(partial(self._pointwise, pointwise.AND), tests)

    def _power(self, node: ast.expr, base: ast.expr, exponent: int) -> Exact:
        if not self._names_arrays(base) and type(number := self._number(base)) is int:
            if exponent < 0 or exponent * number.bit_length() > 4 * _MAX_SHIFT:
                raise self._refuse(node, "is too large, or is not an integer")
            return np.array(number**exponent, object)
        # Powers of powers multiply their degrees.
        inner = (part.right for part in ast.walk(base) if isinstance(part, ast.BinOp) and self._is_power_of_array(part))
        if not 0 <= exponent * prod(max(1, self._constant(each)) for each in inner) <= _MAX_EXPONENT:
            raise self._refuse(node, f"needs an exponent from 0 to {_MAX_EXPONENT}")
        return self._apply(node, lambda a: self._by_constant(operator.pow, a, exponent), base)

    def _is_power_of_array(self, node: ast.BinOp) -> bool:
        return isinstance(node.op, ast.Pow) and self._names_arrays(node.left)

    def _names_arrays(self, node: ast.expr) -> bool:
        """Or calls a function that always gives an array."""
        called = [call.func for call in ast.walk(node) if isinstance(call, ast.Call)]
        if any(ast.unparse(function) in ("old", "reference", "arange") for function in called):
            return True
        names = (name.id for name in ast.walk(node) if isinstance(name, ast.Name) and name not in called)
        return any(self._named(name).ndim for name in names)

    def _product(self, a: Exact, b: Exact) -> Exact:
        if not (a.ndim and b.ndim):
            raise ValueError
        return self.matmul(a, b)

    def _named(self, name: str) -> Exact:
        if name in self.values:
            return self.values[name]
        if name == "inf":
            return self.of(ast.Constant(inf))
        if old_name(name) in self.values:
            raise InputError(f"expect uses {name}, which the kernel changes: write old({name}) for what it starts with")
        raise InputError(
            f"{self.key} uses {name}, which is not an input, fixed data or a scalar, or is real-valued and so needs a "
            f'tolerance or arithmetic = "real": {suggestion(name, self.values)}'
        )

    def _constant(self, node: ast.expr) -> int:
        if self._names_arrays(node) or type(value := self._number(node)) is not int:
            raise self._refuse(node, "must be a whole number made of literals and scalars")
        return value

    def _constants(self, nodes: list[ast.expr]) -> list[int]:
        """Written one by one, or as one tuple."""
        if len(nodes) == 1 and isinstance(nodes[0], ast.Tuple | ast.List):
            nodes = nodes[0].elts
        return [self._constant(node) for node in nodes]

    def index(self, node: ast.expr) -> tuple[Any, ...]:
        match node:
            case ast.Tuple(elts=entries) if not any(isinstance(entry, ast.Tuple) for entry in entries):
                return tuple(self.index(entry)[0] for entry in entries)
            case ast.Slice():
                ends = (node.lower, node.upper, node.step)
                return (slice(*(None if end is None else self._constant(end) for end in ends)),)
            case ast.Constant(value=value) if value is None or value is ...:
                return (value,)
        return (self._constant(node),)

    def _call(self, node: ast.Call, name: str, arguments: list[ast.expr]) -> Exact:
        if name not in _CALLABLE:
            raise InputError(f"{self.key} calls {name}, which is not a known function: {suggestion(name, _CALLABLE)}")
        if any(keyword.arg != "axis" or name not in (*_REDUCTIONS, "concatenate") for keyword in node.keywords):
            raise self._refuse(node, "has a keyword, and only sum, max, min, mean and concatenate take one: axis")
        arguments, matmul = arguments + [keyword.value for keyword in node.keywords], self.matmul
        match name, arguments:
            case "old" | "reference", _ if ast.unparse(node) in self.values:
                return self.values[ast.unparse(node)]
            case "old", _:
                raise InputError(
                    f"expect uses {ast.unparse(node)}, but old takes the name of an output with input = true or data, "
                    "and a real-valued one needs a tolerance"
                )
            case "reference", _:
                raise InputError(
                    f"expect uses {ast.unparse(node)}, but reference needs a [reference] table, and takes the name of "
                    "an output or of scratch"
                )
            case "polymul", [a, b, *modulo] if len(modulo) < 2:
                divisor = self._monic(modulo[0]) if modulo else None
                product = partial(self._on_polynomials, rings.polynomial_product, divisor=divisor)
                return self._apply(node, lambda *operands: product(operands), a, b)
            case "reshape", [a, *sizes] if sizes:
                return self._apply(node, lambda x: x.reshape(self._constants(sizes)), a)
            case "transpose", [a, *axes]:
                return self._apply(node, lambda x: x.transpose(self._constants(axes) or None), a)
            case "sum", [a, *axis] if len(axis) < 2:
                return self._apply(node, lambda x: rings.total(matmul, x, *map(self._constant, axis)), a)
            case "max" | "min" | "mean", [a, *axis] if len(axis) < 2:
                if name == "mean":
                    self._check_real(node)
                return self._apply(node, partial(self._reduced, node, name, self._constant(*axis) if axis else None), a)
            case _, [a] if name in reals.FUNCTIONS:
                self._check_real(node)
                return self._apply(node, partial(self._real_pointwise, reals.FUNCTIONS[name]), a)
            case "concatenate", [ast.List(elts=parts) | ast.Tuple(elts=parts), *axis] if len(axis) < 2:
                return self._apply(
                    node, lambda *xs: self._concatenate(xs, self._constant(*axis) if axis else 0), *parts
                )
            case "where", [test, a, b]:
                bit = test if isinstance(test, ast.Compare) else ast.Compare(test, [ast.NotEq()], [ast.Constant(0)])
                return self._apply(node, partial(self._pointwise, pointwise.CHOICE), bit, a, b)
            case "abs", [a]:
                return self._apply(node, partial(self._pointwise, pointwise.MAXIMUM), a, ast.UnaryOp(ast.USub(), a))
            case "minimum" | "maximum", [a, b]:
                operation = pointwise.MINIMUM if name == "minimum" else pointwise.MAXIMUM
                return self._apply(node, partial(self._pointwise, operation), a, b)
            case "ntt" | "intt", [f, modulus, root]:
                fourier = self._fourier(node, f, self._modulus(modulus), self._constant(root), name == "intt")
                return self._apply(node, partial(self._transformed, fourier), f)
            case "bitrev", [f]:
                if self._length(node, f).bit_count() != 1:
                    raise self._refuse(node, "needs a last axis whose length is a power of two")
                return self._apply(node, bit_reversed, f)
            case "arange", [stop]:
                if not 0 < (count := self._constant(stop)) <= _MAX_RANGE:
                    raise self._refuse(node, f"needs a count from 1 to {_MAX_RANGE:,}")
                return np.arange(count).astype(object)
            case "pow", [base, exponent, modulus]:
                return self._modular_powers(node, self._constant(base), exponent, self._modulus(modulus))
        if usage := (_USAGES | _UNRESERVED_USAGES).get(name):
            raise self._refuse(node, f"has the wrong arguments: write {usage}")
        count, function = _RING_FUNCTIONS[name]
        if len(arguments) != count:
            wanted = "1 argument" if count == 1 else f"{count} arguments"
            raise InputError(f"in {self.key}, {name} takes {wanted}, not {len(arguments)}")
        return self._apply(node, lambda *operands: self._on_polynomials(function, operands), *arguments)

    def _modular_powers(self, node: ast.expr, base: int, exponent: ast.expr, modulus: int) -> Exact:
        """The exponent may be an array, but one of literals and scalars alone."""
        names = (part for part in ast.walk(exponent) if isinstance(part, ast.Name) and part.id in self.values)
        scalars = {name.id: np.array(self._constant(name), object) for name in names}
        exponents = Evaluation(self.key, scalars, rings.exact_matmul).of(exponent)
        try:
            return np.asarray(np.frompyfunc(lambda each: pow(base, each, modulus), 1, 1)(exponents), object)
        except ValueError:
            raise self._refuse(node, "needs an inverse that does not exist") from None

    def _modulus(self, node: ast.expr) -> int:
        if not 1 < (modulus := self._constant(node)) < 1 << _MAX_SHIFT:
            raise self._refuse(node, f"must be a modulus of at least 2, and of at most {_MAX_SHIFT} bits")
        return modulus

    def _length(self, node: ast.expr, f: ast.expr) -> int:
        shape = self._apply(node, lambda same: same, f).shape
        if not shape or not 0 < shape[-1] <= _MAX_DEGREE:
            raise self._refuse(node, f"needs a last axis of 1 to {_MAX_DEGREE} elements, not the shape {list(shape)}")
        return shape[-1]

    def _fourier(self, node: ast.expr, f: ast.expr, modulus: int, root: int, is_inverse: bool) -> Fourier:
        try:
            return Fourier(modulus, root, self._length(node, f), is_inverse)
        except RootError as error:
            raise self._refuse(node, str(error)) from None

    def _monic(self, node: ast.expr) -> dict[int, int]:
        polynomial = {degree: c for degree, c in self._polynomial(node).items() if c}
        degree = max(polynomial, default=0)
        if not 0 < degree <= _MAX_DEGREE or polynomial[degree] != 1 or min(polynomial) < 0:
            raise self._refuse(node, f"must be a polynomial in x of degree 1 to {_MAX_DEGREE} that starts with x**n")
        return polynomial

    def _polynomial(self, node: ast.expr) -> Counter[int]:
        match node:
            case ast.Name(id="x"):
                return Counter({1: 1})
            case ast.BinOp(left=ast.Name(id="x"), op=ast.Pow(), right=degree):
                return Counter({self._constant(degree): 1})
            case ast.BinOp(left=factor, op=ast.Mult(), right=right):
                return Counter({degree: self._constant(factor) * c for degree, c in self._polynomial(right).items()})
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                total = self._polynomial(left)
                if isinstance(sign, ast.Add):
                    total.update(self._polynomial(right))
                else:
                    total.subtract(self._polynomial(right))
                return total
        return Counter({0: self._constant(node)})
