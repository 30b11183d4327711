"""A claim's formula, taken apart into what it does to each element and the arrays that it does that to.

Those arrays are inputs, fixed data, a reference's outputs, and matrix products and sums of the first two. They may be
transposed, sliced and reshaped, which only changes which of their elements goes where.

Invariant: at each place, the formula's value is that of its pointwise part on the arrays' elements at that place.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .....backends.cases.claims import reals
from .....backends.cases.claims.language import Evaluation, reference_name
from .....backends.cases.claims.parsing import parsed
from .....backends.cases.claims.rings import Exact, exact_matmul
from .....model.arrays import Indices
from .....model.numerics.formats import F64
from ....deadline import GaveUp
from ..translation.floats import format_of
from .running.sums import Factors, Kind, Sums

_POINTWISE = ("where", "abs", "minimum", "maximum", *reals.FUNCTIONS)
_MAX_LISTED = 1 << 27
"""Of the elements whose places are written out."""


class Source(NamedTuple):
    """An array whose words are worked out on demand."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    words: Callable[[Indices], Indices]
    """From flat indices to handles."""
    magnitude: Callable[[], float] | None = None
    """Gives the greatest. Only an array that has one may be a factor."""


def _check_size(count: int) -> None:
    if count > _MAX_LISTED:
        raise GaveUp(f"its claim goes through more than {_MAX_LISTED:,} elements")


@dataclass(frozen=True)
class View:
    """Elements of a source. The flat index of each is the sum of its `steps`, which take no memory until reshaped."""

    source: Source
    steps: tuple[Indices, ...]

    @classmethod
    def of(cls, source: Source) -> View:
        shape = source.shape
        _check_size(max(shape, default=1))
        axes = np.ix_(*(np.arange(length) * prod(shape[axis + 1 :]) for axis, length in enumerate(shape)))
        return cls(source, tuple(np.broadcast_to(each, shape) for each in axes or (np.array(0),)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.steps[0].shape

    def moved(self, move: Callable[[Indices], Any]) -> View:
        return View(self.source, tuple(np.asarray(move(each)) for each in self.steps))

    @property
    def indices(self) -> Indices:
        _check_size(prod(self.shape))
        return np.ravel(sum(self.steps))

    @property
    def words(self) -> Indices:
        return self.source.words(self.indices)


@dataclass(frozen=True)
class _Pointwise:
    node: ast.expr
    parts: Mapping[ast.expr, _Part]
    """Its operands that are not constants. All have its shape."""
    shape: tuple[int, ...]

    def moved(self, move: Callable[[Indices], Any]) -> _Pointwise:
        parts = {node: part.moved(move) for node, part in self.parts.items()}
        return _Pointwise(self.node, parts, next(iter(parts.values())).shape)


_Part = View | _Pointwise


def _spread(part: _Part, shape: tuple[int, ...]) -> _Part:
    return part.moved(partial(np.broadcast_to, shape=shape))


def _replaced(node: ast.expr, replace: Callable[[ast.expr], ast.expr]) -> ast.expr:
    """A copy, with other operands."""
    changed = copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.expr) and field != "func":
            setattr(changed, field, replace(value))
        elif isinstance(value, list) and field in ("args", "comparators"):
            setattr(changed, field, list(map(replace, value)))
    return changed


class _Moving(Evaluation):
    """The language's own meaning of a transpose, a slice or a reshape, on an array of indices."""

    def moved(self, node: ast.expr, operand: ast.expr, steps: Indices) -> Indices:
        if isinstance(node, ast.Call) and "reshape" in ast.unparse(node.func):
            _check_size(steps.size)
        self._known[operand] = steps
        return self.of(node)

    def _result(self, node: ast.expr, function: Callable[..., Any], operands: Any) -> Exact:
        is_of_steps = any(operand.dtype != object for operand in operands)
        return np.asarray(function(*operands), None if is_of_steps else object)

    def constant(self, node: ast.expr) -> int:
        return self._constant(node)


class Formulas:
    def __init__(
        self, sums: Sums, sources: Mapping[str, Source], scalars: Mapping[str, Exact], is_over_reals: bool
    ) -> None:
        """`sources` go by what a formula calls them."""
        self._sums = sums
        self._sources = sources
        self._moving = partial(_Moving, "expect", scalars, exact_matmul)
        self._is_over_reals = is_over_reals
        self._parts: dict[ast.expr, _Part] = {}
        self._one = Source((), np.dtype(np.uint8), lambda at: np.full(len(at), sums.handles.zeros[8] | 1), lambda: 1)

    def taken_apart(self, text: str, shape: tuple[int, ...]) -> tuple[str, dict[str, View]]:
        """The pointwise part, and its arrays in this shape. It names them as if a reference had left them."""
        views: dict[str, View] = {}

        def written(part: _Part) -> ast.expr:
            if isinstance(part, _Pointwise):
                return _replaced(part.node, lambda each: written(part.parts[each]) if each in part.parts else each)
            views[name := f"part{len(views)}"] = part
            return ast.parse(reference_name(name), mode="eval").body

        with parsed("expect", text) as node:
            return ast.unparse(written(_spread(self._of(node), shape)) if self._varies(node) else node), views

    def _varies(self, node: ast.expr) -> bool:
        """Whether it is more than a number made of literals and scalars."""
        return any(
            (isinstance(each, ast.Name) and each.id in self._sources)
            or (isinstance(each, ast.Call) and ast.unparse(each.func) not in _POINTWISE)
            or isinstance(each, ast.Subscript)
            for each in ast.walk(node)
        )

    def _of(self, node: ast.expr) -> _Part:
        if node not in self._parts:
            self._parts[node] = self._part(node)
        return self._parts[node]

    def _part(self, node: ast.expr) -> _Part:
        match node:
            case ast.Name() | ast.Call(func=ast.Name(id="old" | "reference")) if ast.unparse(node) in self._sources:
                return View.of(self._sources[ast.unparse(node)])
            case (
                ast.Attribute(value=operand, attr="T")
                | ast.Subscript(value=operand)
                | ast.Call(func=ast.Attribute(value=operand, attr="reshape" | "transpose"))
                | ast.Call(func=ast.Name(id="reshape" | "transpose"), args=[operand, *_])
            ):
                return self._of(operand).moved(lambda steps: self._moving().moved(node, operand, steps))
            case ast.BinOp(left=left, op=ast.MatMult(), right=right):
                return self._matrix_product(self._factor(self._of(left)), self._factor(self._of(right)))
            case (
                ast.Call(func=ast.Name(id="sum" | "mean" as name), args=[operand, *axis])
                | ast.Call(func=ast.Attribute(value=operand, attr="sum" | "mean" as name), args=axis)
            ):
                axis = [*axis, *(keyword.value for keyword in node.keywords)]
                return self._total(name, self._of(operand), self._moving().constant(axis[0]) if axis else None)
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return self._pointwise(node)
            case ast.Call(func=ast.Name(id=name)) if name in _POINTWISE:
                return self._pointwise(node)
        raise GaveUp(f"its claim has {ast.unparse(node)}")

    def _pointwise(self, node: ast.expr) -> _Pointwise:
        operands: list[ast.expr] = []
        _replaced(node, lambda each: operands.append(each) or each)
        if not (parts := {each: self._of(each) for each in operands if self._varies(each)}):
            raise GaveUp(f"its claim takes {ast.unparse(node)} for an array")
        shape = np.broadcast_shapes(*(part.shape for part in parts.values()))
        return _Pointwise(node, {each: _spread(part, shape) for each, part in parts.items()}, shape)

    def _factor(self, part: _Part) -> View:
        if not isinstance(part, View) or part.source.magnitude is None:
            raise GaveUp("its claim has a sum whose factors are not all inputs or fixed data")
        return part

    def _total(self, name: str, part: _Part, axis: int | None) -> _Part:
        match part:
            case _Pointwise(node=ast.BinOp(left=x, op=ast.Mult(), right=y), parts=parts) if x in parts and y in parts:
                factors = parts[x], parts[y]
            case _Pointwise(node=ast.BinOp(left=x, op=ast.Pow(), right=ast.Constant(value=2)), parts=parts):
                factors = parts[x], parts[x]
            case _:
                factors = part, _spread(View.of(self._one), part.shape)
        if axis is None:
            _check_size(prod(part.shape))
        along = np.ravel if axis is None else partial(np.moveaxis, source=axis, destination=-1)
        a, b = (self._factor(each).moved(along) for each in factors)
        total = self._dots(a, b)
        if name == "sum":
            return total
        quotient = ast.BinOp(ast.Name("total"), ast.Div(), ast.Constant(a.shape[-1]))
        return _Pointwise(quotient, {quotient.left: total}, total.shape)

    def _matrix_product(self, a: View, b: View) -> View:
        """As numpy's."""
        if len(b.shape) > 1:
            b = b.moved(lambda steps: steps.swapaxes(-1, -2))
        if len(a.shape) > 1 and len(b.shape) > 1:
            a, b = a.moved(lambda steps: steps[..., :, None, :]), b.moved(lambda steps: steps[..., None, :, :])
        return self._dots(a, b)

    def _dots(self, a: View, b: View) -> View:
        """Along the last axis. The others are broadcast."""
        if not (a.shape and a.shape[-1:] == b.shape[-1:] and a.shape[-1] and a.source.magnitude and b.source.magnitude):
            raise GaveUp("its claim has a product of arrays whose shapes do not fit")
        shape = np.broadcast_shapes(a.shape[:-1], b.shape[:-1])
        kind: Kind = F64 if self._is_over_reals or format_of(a.source.dtype) or format_of(b.source.dtype) else 64
        if kind == 64 and a.shape[-1] * a.source.magnitude() * b.source.magnitude() >= 1 << 63:
            raise GaveUp("a sum in its claim may not fit 64 bits")

        def words(indices: Indices) -> Indices:
            left, right = (self._rows(each, shape, indices) for each in (a, b))
            return self._sums.closed(self._sums.products(kind, left, right))

        return View.of(Source(shape, np.dtype(np.int64 if kind == 64 else np.float64), words))

    def _rows(self, view: View, shape: tuple[int, ...], indices: Indices) -> Factors:
        """The sequences that the dot products at these flat indices take from it."""
        outer = view.shape[:-1] or (1,)
        numbers = np.broadcast_to(np.arange(prod(outer)).reshape(outer), shape or (1,))
        distinct, which = np.unique(numbers[np.unravel_index(indices, numbers.shape)], return_inverse=True)
        _check_size(len(distinct) * view.shape[-1])
        rows = view.moved(lambda steps: np.atleast_2d(steps)[np.unravel_index(distinct, outer)])
        dtype = view.source.dtype
        factors = self._sums.factors(rows.words, format_of(dtype) or dtype.kind == "i")
        return factors._replace(items=self._sums.sequences.of_rows(factors.items.reshape(rows.shape))[which])
