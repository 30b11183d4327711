"""The operations of a claim that compute, on deferred arrays. Each asks its operands only for what it needs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..claims import rings
from ..claims.fourier import Fourier
from ..claims.pointwise import Pointwise
from ..fields import exact
from . import integers
from .boxes import PIECE, Box, box_key, box_shape, box_size, listed
from .deferred import Deferred, joined_shape, replaced
from .integers import Factor

_KEPT = 1 << 24
"""Elements of a product's right factor that are converted once for all its rows: 128 MB of float64."""
_CACHED = 1 << 16
_ON_INTEGERS = {operator.add: integers.add, operator.sub: integers.subtract, operator.mul: integers.multiply}
Value = TypeVar("Value")


class _Latest(Generic[Value]):
    """Remembers one answer, since each piece of an output asks for the same part of an operand that is broadcast."""

    def __init__(self, compute: Callable[[Box, int | None], Value]) -> None:
        self._compute = compute
        self._known: dict[object, Value] = {}

    def __call__(self, box: Box, modulus: int | None) -> Value:
        if (key := (box_key(box), modulus)) not in self._known:
            self._known.clear()
            self._known[key] = self._compute(box, modulus)
        return self._known[key]


def _real_matmul(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(a.astype(np.float64, copy=False) @ b.astype(np.float64, copy=False))


def _float_matmul(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """One polynomial's rotations overlap in memory, and BLAS needs them apart."""
    return a @ (np.ascontiguousarray(b) if b.ndim == 2 and a.ndim > 1 else b)


def _stretched(part: NDArray[Any], axis: int, length: int) -> NDArray[Any]:
    return part if part.shape[axis] == length else np.repeat(part, length, axis)


def _weight(lengths: Sequence[int], divisor: Mapping[int, int] | None) -> int:
    """Bounds every sum in a product of polynomials whose coefficients are at most 1 in magnitude."""
    if divisor is None:
        return min(lengths)
    # Where nothing cancels, each coefficient that is divided out adds at least itself to the remainder.
    worst = {degree: -min(abs(coefficient), 1 << 64) for degree, coefficient in divisor.items()}
    sums = rings.polynomial_product(_float_matmul, np.ones(lengths[0]), np.ones(lengths[1]), worst)
    return max(min(lengths), int(min(sums.max(), 2.0**64)))


@dataclass(frozen=True)
class Arithmetic:
    is_real: bool
    """Whether the claim is about real numbers. Fractions and products of matrices are then in float64."""

    def fractions(self, part: NDArray[Any]) -> NDArray[Any]:
        """A part as an operation takes it where not all operands are integers."""
        if self.is_real:
            return part.astype(np.float64, copy=False)
        return part if part.dtype == object else exact(part)

    def _on_fractions(self, function: Callable[..., Any], *parts: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(function(*map(self.fractions, parts)), np.float64 if self.is_real else object)

    def _pair(
        self, function: Callable[..., Any], a: NDArray[Any], b: NDArray[Any], is_integer: bool, modulus: int | None
    ) -> NDArray[Any]:
        return _ON_INTEGERS[function](a, b, modulus) if is_integer else self._on_fractions(function, a, b)

    def elementwise(self, function: Callable[..., Any], a: Deferred, b: Deferred) -> Deferred:
        is_integer = a.is_integer and b.is_integer

        def compute(box: Box, modulus: int | None) -> NDArray[Any]:
            left, right = a.part(a.box_within(box), modulus), b.part(b.box_within(box), modulus)
            return self._pair(function, left, right, is_integer, modulus)

        return Deferred(np.broadcast_shapes(a.shape, b.shape), is_integer, compute)

    def by_constant(self, function: Callable[..., Any], a: Deferred, number: int) -> Deferred:
        def compute(box: Box, modulus: int | None) -> NDArray[Any]:
            if not a.is_integer:
                return self._on_fractions(lambda x: function(x, number), a.part(box))
            match function:
                case operator.mod:
                    return integers.remainder(a.part(box, number), number)
                case operator.floordiv:
                    return integers.quotient(a.part(box), number)
                case operator.rshift:
                    return integers.quotient(a.part(box), 1 << number)
                case operator.lshift:
                    return integers.shift_left(a.part(box, modulus), number, modulus)
                case operator.pow:
                    return integers.power(a.part(box, modulus), number, modulus)
            return integers.multiply(a.part(box, modulus), np.array(number), modulus)

        return Deferred(a.shape, a.is_integer, compute)

    def pointwise(self, operation: Pointwise, operands: Sequence[Deferred], gives_fractions: bool = False) -> Deferred:
        are_integers = all(a.is_integer for a in operands) and not gives_fractions

        def compute(box: Box, _modulus: int | None) -> NDArray[Any]:
            parts = [a.part(a.box_within(box)) for a in operands]
            if not are_integers:
                return operation.of_numbers(list(map(self.fractions, parts)))
            dtype = integers.common_type(parts)
            return operation.of_numbers([part.astype(dtype, copy=False) for part in parts])

        shape = np.broadcast_shapes(*(a.shape for a in operands))
        return Deferred(shape, are_integers or operation.is_comparison, _Latest(compute))

    def extreme(self, operation: Pointwise, a: Deferred, axis: int) -> Deferred:
        axis %= a.ndim

        def compute(box: Box, _modulus: int | None) -> NDArray[Any]:
            part = a.part((*box[:axis], range(a.shape[axis]), *box[axis:]))
            ufunc: Any = operation.on_arrays
            return np.asarray(ufunc.reduce(part, axis), part.dtype)

        return Deferred((*a.shape[:axis], *a.shape[axis + 1 :]), a.is_integer, _Latest(compute))

    def transformed(self, fourier: Fourier, f: Deferred) -> Deferred:
        def matmul(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
            sums = integers.bilinear(np.matmul, Factor(a), Factor(b), a.shape[-1], fourier.modulus)
            return integers.remainder(sums, fourier.modulus)

        def whole_polynomials(batch: Box, _modulus: int | None) -> NDArray[Any]:
            if not f.is_integer:
                raise TypeError("a fraction")
            part = f.part((*batch, range(fourier.length)), fourier.modulus)
            return fourier.congruent(matmul, _stretched(part, -1, fourier.length))

        latest = _Latest(whole_polynomials)
        return Deferred(f.shape, True, lambda box, _: latest(box[:-1], None).take(listed(box[-1]), -1))

    def _joined(self, parts: list[NDArray[Any]], lengths: Sequence[int], axis: int, is_integer: bool) -> NDArray[Any]:
        if len(parts) == 1:
            return parts[0]
        parts = parts if is_integer else list(map(self.fractions, parts))
        shape = np.broadcast_shapes(*(replaced(part.shape, axis, 1) for part in parts))
        whole = [np.broadcast_to(part, replaced(shape, axis, length)) for part, length in zip(parts, lengths)]
        return np.concatenate(whole, axis, dtype=integers.common_type(parts) if is_integer else None, casting="unsafe")

    def concatenate(self, arrays: Sequence[Deferred], axis: int) -> Deferred:
        (shape, axis), is_integer = joined_shape(arrays, axis), all(a.is_integer for a in arrays)

        def compute(box: Box, modulus: int | None) -> NDArray[Any]:
            wanted, start, parts, lengths = listed(box[axis]), 0, [], []
            for a in arrays:
                if len(here := wanted[(start <= wanted) & (wanted < start + a.shape[axis])] - start):
                    parts.append(a.part(replaced(box, axis, here), modulus))
                    lengths.append(len(here))
                start += a.shape[axis]
            order = slice(None, None, 1 if wanted[0] <= wanted[-1] else -1)
            return self._joined(parts[order], lengths[order], axis, is_integer)

        return Deferred(shape, is_integer, compute)

    def matmul(self, a: Deferred, b: Deferred) -> Deferred:
        if b.ndim == 1:
            return self.matmul(a, b[:, None])[..., 0]
        if a.ndim == 1:
            return self.matmul(a[None, :], b)[..., 0, :]
        if a.shape[-1] != b.shape[-2]:
            raise ValueError("the inner axes differ")
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        is_integer = a.is_integer and b.is_integer and not self.is_real
        prepared = Factor if is_integer else self.fractions
        right_factor = _Latest(lambda box, modulus: prepared(b.part(box, modulus)))

        def compute(box: Box, modulus: int | None, inner: range = range(a.shape[-1])) -> NDArray[Any]:
            """Halves the rows, and then the sums, until the operands' parts are of a bounded size."""
            left, right = a.box_within((*box[:-1], inner)), b.box_within((*box[:-2], inner, box[-1]))
            rows = [len(box) - len(left) + axis for axis in range(len(left) - 1) if len(left[axis]) > 1]
            # Few columns leave BLAS little to do, and converting the rows is then faster within the cache.
            if rows and box_size(left) > min(PIECE, _CACHED + 1024 * len(box[-1])):
                axis, half = rows[0], len(box[rows[0]]) // 2
                halves = box[axis][:half], box[axis][half:]
                parts = [compute(replaced(box, axis, each), modulus, inner) for each in halves]
                return self._joined(parts, box_shape(halves), axis, is_integer)
            if len(inner) > 1 and (box_size(left) > PIECE or box_size(right) > _KEPT):
                half = len(inner) // 2
                low, high = compute(box, modulus, inner[:half]), compute(box, modulus, inner[half:])
                return self._pair(operator.add, low, high, is_integer, modulus)
            return self._dot(a.part(left, modulus), right_factor(right, modulus), len(inner), modulus)

        return Deferred(shape, is_integer, _Latest(compute))

    def _dot(self, a: NDArray[Any], b: Factor | NDArray[Any], length: int, modulus: int | None) -> NDArray[Any]:
        """Sums of `length` products, though a factor that is constant along them has only one element there."""
        if not isinstance(b, Factor):
            if self.is_real and a.shape[-1] == b.shape[-2] == 1:
                return self.fractions(a) * b * length
            return self._on_fractions(np.matmul, _stretched(a, -1, length), _stretched(b, -2, length))
        if a.shape[-1] == b.values.shape[-2] == 1:
            return integers.multiply(integers.multiply(a, b.values, modulus), np.array(length), modulus)
        if b.values.shape[-2] != length:
            b = Factor(_stretched(b.values, -2, length))
        return integers.bilinear(np.matmul, Factor(_stretched(a, -1, length)), b, length, modulus)

    def on_polynomials(
        self, function: Callable[..., Any], operands: Sequence[Deferred], **options: Mapping[int, int] | None
    ) -> Deferred:
        """`function` is one of `rings`, which work over the last axis."""
        transform: rings.Transform | None = getattr(function, "__self__", None)
        lengths, divisor = [a.shape[-1] for a in operands], options.get("divisor")
        if function is rings.polynomial_product and all(lengths):
            length = max(divisor) if divisor else sum(lengths) - 1
        elif set(lengths) != {length := 256 if transform else lengths[0]} or not length:
            raise ValueError("the polynomials have the wrong number of coefficients")
        multiplies_matrices = function != rings.MLKEM.base_product
        is_integer = all(a.is_integer for a in operands) and not (self.is_real and multiplies_matrices)
        applied = partial(function, **options)

        def whole_polynomials(batch: Box, modulus: int | None) -> NDArray[Any]:
            if transform and is_integer:
                modulus = transform.modulus
            boxes = (a.box_within((*batch, range(a.shape[-1]))) for a in operands)
            parts = [_stretched(a.part(box, modulus), -1, a.shape[-1]) for a, box in zip(operands, boxes)]
            if not is_integer:
                return self._on_fractions(partial(applied, _real_matmul if self.is_real else np.matmul), *parts)
            if transform:
                # Its products of three residues fit int64.
                residues = (integers.remainder(part, transform.modulus).astype(np.int64) for part in parts)
                return applied(integers.matmul, *residues)
            (a, b), weight = map(Factor, parts), _weight(lengths, divisor)
            return integers.bilinear(partial(applied, _float_matmul), a, b, weight, modulus)

        latest = _Latest(whole_polynomials)
        shape = (*np.broadcast_shapes(*(a.shape[:-1] for a in operands)), length)
        return Deferred(shape, is_integer, lambda box, modulus: latest(box[:-1], modulus).take(listed(box[-1]), -1))
