"""The kinds of `[[arg]]`: the scalars and buffers that a case declares, with what is assumed or claimed of each.

Each checks what is written of it, and hands that to the parts of a case: `planned`, `assumed` and `claim`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.execution.launch import MAX_BUFFER_BYTES
from ...model.pages import is_constant
from .claims.rings import Exact, Matmul, exact_matmul
from .errors import CaseError, CaseLimitError, at_key
from .fields import (
    check_magnitude,
    check_name,
    check_within,
    distinct,
    find_dtype,
    fixed_contents,
    integer_limits,
    integer_range,
    is_float,
    is_number,
    real_range,
    whole_numbers,
)
from .limbs import Limbs
from .parts.claim import Assumption, OutputClaim, Tolerance
from .parts.plan import PlannedBuffer, PlannedScalar, Start
from .tensor_maps import TensorMap

MAX_VALUES = 1 << 16


@dataclass
class Argument:
    name: str
    dtype: Any

    def __post_init__(self) -> None:
        check_name(self.name)
        self.dtype = find_dtype(self.dtype)


@dataclass
class Scalar(Argument):
    value: int | float

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_float(self.dtype):
            if not is_number(self.value):
                raise CaseError(f"value must be a number, not {self.value!r}", "value")
            check_magnitude("value", [self.value], self.dtype)
            return
        (self.value,), (low, high) = whole_numbers("value", self.value, range(1, 2)), integer_limits(self.dtype)
        if not low <= self.value <= high:
            raise CaseError(f"value {self.value} does not fit {self.dtype.name}", "value")

    @property
    def planned(self) -> PlannedScalar:
        return PlannedScalar(self.name, self.dtype, np.array(self.value, self.dtype).tobytes())


@dataclass
class Buffer(Argument, ABC):
    shape: tuple[int, ...]
    variable: str | None = field(default=None, kw_only=True)
    """The `__device__` or `__constant__` variable that holds it. It is then no parameter."""
    limbs: int | None = field(default=None, kw_only=True)
    """The last axis is one integer, in limbs of so many bits. Assumptions and claims are about those integers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variable is not None and not (isinstance(self.variable, str) and self.variable):
            raise CaseError(f'variable must be a name in quotes, as in variable = "{self.name}"', "variable")
        self.shape = whole_numbers("shape", self.shape, range(1, 17), least=1)
        if self.nbytes > MAX_BUFFER_BYTES:
            complaint = f"shape {list(self.shape)} needs more than the limit of {MAX_BUFFER_BYTES:,} bytes"
            raise CaseLimitError(complaint, "shape")
        if self.limbs is not None:
            (self.limbs,) = whole_numbers("limbs", self.limbs, range(1, 2), least=1)
            _ = self.in_limbs

    @property
    def in_limbs(self) -> Limbs | None:
        return None if self.limbs is None else Limbs(self.limbs, self.shape[-1], self.dtype)

    @property
    def value_shape(self) -> tuple[int, ...]:
        """As assumptions and claims see it."""
        return self.shape if self.limbs is None else self.shape[:-1]

    def values_in(self, array: NDArray[Any]) -> NDArray[Any]:
        """What assumptions and claims see of the buffer's contents."""
        return limbs.joined(array) if (limbs := self.in_limbs) else array

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    @abstractmethod
    def planned(self) -> PlannedBuffer: ...

    def _planned(self, start: Start, data: bytes = b"", is_output: bool = False) -> PlannedBuffer:
        secret = secret_bytes(self)
        return PlannedBuffer(self.name, self.dtype, self.shape, start, data, is_output, secret, self.variable)


@dataclass
class Scratch(Buffer):
    """Starts unwritten, and is not returned."""

    @property
    def planned(self) -> PlannedBuffer:
        return self._planned(Start.UNWRITTEN)


@dataclass
class Table(Buffer):
    """Starts with `data` in every run."""

    data: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self.data = fixed_contents(self.data, self.dtype, self.shape)

    @property
    def planned(self) -> PlannedBuffer:
        return self._planned(Start.DATA, _as_bytes(self.data))


@dataclass
class Input(Buffer):
    """Every element is assumed to be an integer in `range`, one of `values`, or any number within `real`."""

    range: tuple[int, int] | None = None
    values: tuple[int, ...] | None = None
    real: tuple[float, float] | None = None
    secret: bool | Sequence[Sequence[int]] = False
    """All of it, or each [first byte, last byte]: no branch, address or division may depend on these."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_assumption(self, "range")
        secret_bytes(self)

    @property
    def planned(self) -> PlannedBuffer:
        return self._planned(Start.INPUT)

    @property
    def assumed(self) -> Assumption:
        return Assumption(self.name, self.dtype, self.range, self.values, self.real, self.in_limbs)

    @property
    def limits(self) -> tuple[int, int]:
        return self.assumed.limits

    @property
    def is_real(self) -> bool:
        return self.assumed.is_real

    @property
    def assumption(self) -> str:
        return str(self.assumed)


def _as_bytes(data: NDArray[Any]) -> bytes:
    return (distinct(data) if is_constant(data) else data).tobytes()


def secret_bytes(buffer: Buffer) -> tuple[range, ...]:
    secret, size = getattr(buffer, "secret", False), buffer.nbytes
    if isinstance(secret, bool):
        return (range(size),) if secret else ()
    if not isinstance(secret, list | tuple) or not all(isinstance(span, list | tuple) for span in secret):
        raise CaseError("secret must be true, or list first and last bytes, as in secret = [[0, 31]]", "secret")
    spans = [integer_range("secret", span) for span in secret]
    if any(first < 0 or last >= size for first, last in spans):
        raise CaseError(f"secret must name bytes from 0 to {size - 1}, which are those of {buffer.name}", "secret")
    return tuple(range(first, last + 1) for first, last in spans)


def _check_assumption(buffer: Input | InPlace, range_key: str) -> None:
    given = [key for key in (range_key, "values", "real") if getattr(buffer, key) is not None]
    if len(given) > 1:
        raise CaseError(f"{given[1]} and {given[0]} both say what the input holds: keep one", given[1])

    def check(key: str) -> None:
        if limbs := buffer.in_limbs:
            limbs.check_within(key, getattr(buffer, key))
        else:
            check_within(key, getattr(buffer, key), buffer.dtype)

    if range_key in given:
        setattr(buffer, range_key, integer_range(range_key, getattr(buffer, range_key)))
        check(range_key)
    if buffer.values is not None:
        buffer.values = tuple(sorted(set(whole_numbers("values", buffer.values, range(1, MAX_VALUES + 1)))))
        check("values")
    if buffer.real is not None:
        buffer.real = real_range("real", buffer.real, buffer.dtype)


@dataclass
class Output(Buffer):
    """Starts zero-filled, or with `data`. `expect`, `modulus` and `range` are the claim, on all of it or on `slice`.

    `expect` is a formula, or a function whose parameters name inputs and which uses only numpy's exact operations.
    With a `tolerance` it is evaluated in float64. With `arithmetic = "real"` it is claimed of the value that the output
    would have if no operation rounded.
    """

    range: tuple[int, int] | None = None
    expect: str | Callable[..., Any] | None = None
    modulus: int | None = None
    tolerance: Tolerance | None = None
    data: Any = None
    slice: str | None = field(default=None, kw_only=True)
    arithmetic: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.range is not None:
            self.range = integer_range("range", self.range)
        if not (self.expect is None or isinstance(self.expect, str) or callable(self.expect)):
            raise CaseError(f"expect must be a formula in quotes, not {self.expect!r}", "expect")
        if self.modulus is not None:
            (self.modulus,) = whole_numbers("modulus", self.modulus, range(1, 2), least=2)
            if self.expect is None:
                raise CaseError("modulus has no meaning without expect", "modulus")
            if self.tolerance is not None:
                raise CaseError("tolerance has no meaning with a modulus", "tolerance")
        if isinstance(self.tolerance, dict) and self.tolerance and self.tolerance.keys() <= {"absolute", "relative"}:
            self.tolerance = Tolerance(**self.tolerance)
        if not isinstance(self.tolerance, Tolerance | None):
            raise CaseError(
                "tolerance must be written as { absolute = 1e-3, relative = 1e-2 }, or with one of them", "tolerance"
            )
        if self.tolerance is not None and self.limbs is not None:
            raise CaseError("tolerance has no meaning with limbs", "tolerance")
        if self.arithmetic is not None:
            self._check_arithmetic()
        if self.data is not None:
            self.data = fixed_contents(self.data, self.dtype, self.shape)
        if self.slice is not None and not (isinstance(self.slice, str) and self.has_claim):
            raise CaseError('slice says where expect or range holds, as in slice = "[:, :509]"', "slice")
        with at_key("slice"):
            claimed_shape = self.claim.claimed_shape
        if 0 in claimed_shape:
            raise CaseError(f"slice {self.slice} has no element of the shape {list(self.value_shape)}", "slice")

    def _check_arithmetic(self) -> None:
        if self.arithmetic != "real":
            raise CaseError(f'arithmetic can only be "real", not {self.arithmetic!r}', "arithmetic")
        if self.expect is None or not is_float(self.dtype):
            raise CaseError('arithmetic = "real" needs a floating-point output with an expect', "arithmetic")
        for key in ("tolerance", "modulus", "range"):
            if getattr(self, key) is not None:
                raise CaseError(f'{key} is about the rounded value, and arithmetic = "real" is not: keep one', key)

    @property
    def planned(self) -> PlannedBuffer:
        if self.data is None:
            return self._planned(Start.BLANK, is_output=True)
        return self._planned(Start.DATA, _as_bytes(self.data), is_output=True)

    @property
    def claim(self) -> OutputClaim:
        claimed = self.range, self.expect, self.modulus, self.tolerance, self.slice
        return OutputClaim(self.name, self.value_shape, *claimed, self.in_limbs, self.arithmetic is not None)

    @property
    def has_claim(self) -> bool:
        return not self.claim.is_empty

    @property
    def claimed(self) -> NDArray[np.int64]:
        return self.claim.claimed

    @property
    def references(self) -> set[str]:
        return self.claim.references

    def expected(self, values: Mapping[str, Exact], matmul: Matmul = exact_matmul) -> Exact:
        return self.claim.expected(values, matmul)


@dataclass
class InPlace(Output):
    """An output that starts as an input, of which `input_range`, `values` or `real` is assumed."""

    input_range: tuple[int, int] | None = None
    values: tuple[int, ...] | None = None
    real: tuple[float, float] | None = None
    secret: bool | Sequence[Sequence[int]] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_assumption(self, "input_range")
        secret_bytes(self)
        if self.data is not None:
            raise CaseError("data and input = true both say what the buffer starts with: keep one", "data")

    @property
    def planned(self) -> PlannedBuffer:
        return self._planned(Start.INPUT, is_output=True)

    @property
    def before(self) -> Input:
        assumed = self.input_range, self.values, self.real, self.secret
        return Input(self.name, self.dtype, self.shape, *assumed, variable=self.variable, limbs=self.limbs)


Declaration = Scalar | Input | Output | Table | Scratch | TensorMap
