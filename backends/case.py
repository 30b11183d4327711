"""A case: one kernel launch and, optionally, a claim about it. `case_file` reads one from `case.toml`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ..model.errors import InputError, LimitError
from .claims import Formula, suggestion
from .rings import Exact, Matmul, exact_matmul

DTYPES = {name: np.dtype(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
DTYPES |= {name: np.dtype(name) for name in ("float16", "float32", "float64")}
DTYPES |= {name: np.dtype(getattr(ml_dtypes, name)) for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")}
MAX_BUFFER_BYTES = 1 << 31


def find_dtype(name: DTypeLike) -> np.dtype[Any]:
    try:
        return DTYPES[np.dtype(name).name]
    except (TypeError, KeyError, ValueError, SyntaxError):
        raise InputError(f"dtype {name!r} is not supported: {suggestion(str(name), DTYPES)}") from None


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "iu"


def integer_limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The widest range in which the type holds every integer."""
    if is_float(dtype):
        top = 2 << int(ml_dtypes.finfo(dtype).nmant)
        return -top, top
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _whole_numbers(key: str, values: object, lengths: range, least: int | None = None) -> tuple[int, ...]:
    items: list[Any] = list(values) if isinstance(values, (list, tuple)) else [values]
    if any(isinstance(item, bool) or not isinstance(item, Integral) for item in items):
        raise InputError(f"{key} must be made of whole numbers, not {values!r}")
    if len(items) not in lengths:
        wanted = f"{lengths[0]} to {lengths[-1]} numbers" if len(lengths) > 1 else f"{lengths[0]} number(s)"
        raise InputError(f"{key} must have {wanted}, not {values!r}")
    if least is not None and min(items, default=least) < least:
        raise InputError(f"{key} must be at least {least}, not {values!r}")
    return tuple(map(int, items))


@dataclass
class Argument:
    name: str
    dtype: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise InputError(f"name must be an identifier, such as 'a', not {self.name!r}")
        self.dtype = find_dtype(self.dtype)


@dataclass
class Scalar(Argument):
    value: int | float

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_float(self.dtype):
            if isinstance(self.value, bool) or not isinstance(self.value, (int, float, np.number)):
                raise InputError(f"value must be a number, not {self.value!r}")
            return
        (self.value,), (low, high) = _whole_numbers("value", self.value, range(1, 2)), integer_limits(self.dtype)
        if not low <= self.value <= high:
            raise InputError(f"value {self.value} does not fit {self.dtype.name}")


@dataclass
class Buffer(Argument):
    shape: tuple[int, ...]
    range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.shape = _whole_numbers("shape", self.shape, range(1, 17), least=1)
        if self.size * self.dtype.itemsize > MAX_BUFFER_BYTES:
            raise LimitError(f"shape {list(self.shape)} needs more than the limit of {MAX_BUFFER_BYTES:,} bytes")
        if self.range is not None:
            low, high = _whole_numbers("range", self.range, range(2, 3))
            if low > high:
                raise InputError(f"range [{low}, {high}] is empty: put the lower bound first")
            self.range = (low, high)

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass
class Input(Buffer):
    """`range` is what a proof assumes of every element. For a float type it means the integers in it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = integer_limits(self.dtype)
        if self.range is not None and not (low <= self.range[0] and self.range[1] <= high):
            raise InputError(f"range {list(self.range)} is not within [{low}, {high}], which {self.dtype.name} holds")

    @property
    def limits(self) -> tuple[int, int]:
        return self.range or integer_limits(self.dtype)


@dataclass
class Output(Buffer):
    """Starts zero-filled. `expect`, `modulus` and `range` are the claim.

    `expect` is a formula, or a function whose parameters name inputs and which uses only numpy's exact operations.
    """

    expect: str | Callable[..., Any] | None = None
    modulus: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.expect is None or isinstance(self.expect, str) or callable(self.expect)):
            raise InputError(f"expect must be a formula in quotes, not {self.expect!r}")
        if self.modulus is not None:
            (self.modulus,) = _whole_numbers("modulus", self.modulus, range(1, 2), least=2)
            if self.expect is None:
                raise InputError("modulus has no meaning without expect")

    @property
    def has_claim(self) -> bool:
        return self.expect is not None or self.range is not None

    def expected(self, values: Mapping[str, Exact], matmul: Matmul = exact_matmul) -> Exact:
        assert self.expect is not None
        if isinstance(self.expect, str):
            result = Formula(self.expect).evaluate(values, matmul)
        else:
            names = inspect.signature(self.expect).parameters
            if unknown := [
                name for name in names if name not in values and names[name].default is inspect.Parameter.empty
            ]:
                raise InputError(f"expect takes {unknown[0]}, which is not an input: {suggestion(unknown[0], values)}")
            result = np.asarray(self.expect(**{name: values[name].copy() for name in names if name in values}), object)
        try:
            return np.broadcast_to(result, self.shape)
        except ValueError:
            raise InputError(f"expect has shape {list(result.shape)}, but {self.name} has {list(self.shape)}") from None


@dataclass
class Case:
    source: Path
    arguments: Sequence[Input | Output | Scalar]
    kernel: str | None = None
    grid: Sequence[int] | int = 1
    block: Sequence[int] | int = 32
    shared_bytes: int = 0
    include: Sequence[Path] = ()
    defines: Mapping[str, int | str] = field(default_factory=dict)
    file: Path | None = None
    """The `case.toml` that this came from, if any."""

    def __post_init__(self) -> None:
        self.source, self.include = Path(self.source), tuple(map(Path, self.include))
        self.grid, self.block = (_whole_numbers(key, getattr(self, key), range(1, 4), 1) for key in ("grid", "block"))
        (self.shared_bytes,) = _whole_numbers("shared_bytes", self.shared_bytes, range(1, 2), least=0)
        if not isinstance(self.kernel, str | None):
            raise InputError(f"kernel must be a name in quotes, not {self.kernel!r}")
        if not isinstance(self.defines, Mapping) or not all(
            name.isidentifier() and type(value) in (int, str) for name, value in self.defines.items()
        ):
            raise InputError("defines must map macro names to numbers or strings, as in { N = 256 }")
        names = [argument.name for argument in self.arguments]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two arguments are named {repeated[0]}")

    @property
    def inputs(self) -> list[Input]:
        return [argument for argument in self.arguments if isinstance(argument, Input)]

    @property
    def outputs(self) -> list[Output]:
        return [argument for argument in self.arguments if isinstance(argument, Output)]

    @property
    def label(self) -> str:
        """What a message calls this case."""
        return str(self.file or self.source)

    def beside(self, name: str) -> Path | None:
        """A file such as `inputs.npz`, if the case's folder has it."""
        return self.file.with_name(name) if self.file and self.file.with_name(name).is_file() else None

    def claim_values(self, inputs: Mapping[str, Exact]) -> dict[str, Exact]:
        """What a claim may name: the inputs, and the scalars whose values are whole numbers."""
        scalars = (a for a in self.arguments if isinstance(a, Scalar) and a.value % 1 == 0)
        exact = {a.name: int(np.array(a.value, a.dtype)) for a in scalars}
        return {**inputs, **{name: np.array(value, object) for name, value in exact.items()}}
