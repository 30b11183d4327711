"""`expect` as a deferred array. It is parsed and checked by the language's own evaluation, which the prover uses."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.errors import InputError
from ...files import check_memory
from ..claims.fourier import Fourier
from ..claims.language import Evaluation, Formula
from ..claims.pointwise import Pointwise
from ..fields import exact
from ..parts.claim import CaseClaim, OutputClaim
from .arithmetic import Arithmetic
from .boxes import Box
from .deferred import Deferred, Held

_Arrays = Mapping[str, NDArray[Any]]
_PYTHON_NUMBER_BYTES = 48
"""A pointer in an array, its copy, and the number."""


def _deferred(value: Any) -> Deferred:
    return value if isinstance(value, Deferred) else Held(value)


@dataclass(frozen=True)
class _Deferring(Evaluation):
    arithmetic: Arithmetic

    def _result(self, node: ast.expr, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        def refusal(error: Exception) -> InputError:
            if isinstance(error, RecursionError):
                return InputError("expect is nested too deeply")
            if isinstance(error, OverflowError):
                return self._refuse(node, "is too large for float64")
            return self._refuse_fraction(node)

        result = function(*map(_deferred, operands))
        result.refusal = refusal
        return result

    def _number(self, node: ast.expr) -> Any:
        value = _deferred(self.of(node))
        return value.part(()).item() if value.is_integer and not value.ndim else None

    def _elementwise(self, function: Callable[..., Any], a: Any, b: Any) -> Any:
        return self.arithmetic.elementwise(function, a, b)

    def _by_constant(self, function: Callable[..., Any], a: Any, number: int) -> Any:
        return self.arithmetic.by_constant(function, a, number)

    def _concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return self.arithmetic.concatenate(parts, axis)

    def _on_polynomials(self, function: Callable[..., Any], operands: Sequence[Any], **options: Any) -> Any:
        return self.arithmetic.on_polynomials(function, operands, **options)

    def _pointwise(self, operation: Pointwise, *operands: Any) -> Any:
        return self.arithmetic.pointwise(operation, operands)

    def _check_real(self, node: ast.expr) -> None:
        if not self.arithmetic.is_real:
            super()._check_real(node)

    def _fraction(self, value: float) -> Any:
        return Held(np.array(value), False)

    def _real_pointwise(self, operation: Pointwise, *operands: Any) -> Any:
        return self.arithmetic.pointwise(operation, operands, gives_fractions=True)

    def _extreme(self, operation: Pointwise, a: Any, axis: int) -> Any:
        return self.arithmetic.extreme(operation, a, axis)

    def _transformed(self, fourier: Fourier, f: Any) -> Any:
        return self.arithmetic.transformed(fourier, f)


class _PythonNumbers(Mapping[str, NDArray[Any]]):
    """What a claim that is a Python function is given. Only the arrays that it names are converted."""

    def __init__(self, arrays: _Arrays, reals: set[str]) -> None:
        self._arrays, self._reals = arrays, reals

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self._arrays[name]
        check_memory(f"{name}, as the numbers that a Python function is given,", array.size * _PYTHON_NUMBER_BYTES)
        return array.astype(np.float64) if name in self._reals else exact(array)

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Any:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def expected(claim: CaseClaim, output: OutputClaim, inputs: _Arrays, fixed: _Arrays, reference: _Arrays) -> Deferred:
    """In the shape that is claimed. A wrong name or shape in a formula is refused here, before any work."""
    arithmetic = Arithmetic(is_real=claim.has_fractions(output))
    arrays = claim.values(claim.joined(inputs), claim.joined(fixed), claim.joined(reference), arithmetic.is_real)
    reals = {claim.name_of(assumption.name) for assumption in claim.assumptions if assumption.real}

    def matmul(a: Any, b: Any) -> Any:
        return arithmetic.matmul(a, _deferred(b))

    if isinstance(output.expect, str):
        values: Any = {name: Held(array, False if name in reals else None) for name, array in arrays.items()}
        result = _deferred(Formula(output.expect).value_in(_Deferring("expect", values, matmul, arithmetic)))
        output.check_shape(result.shape)
    else:
        result = Held(output.expected(_PythonNumbers(arrays, reals)))

    def broadcast(box: Box, modulus: int | None) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            part = result.part(result.box_within(box), modulus)
        return part.reshape((1,) * (len(box) - part.ndim) + part.shape)

    return Deferred(output.claimed_shape, result.is_integer, broadcast)
