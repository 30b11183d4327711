"""Checks on the single values of a case. Each raises a `CaseError` for the key that it is given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...model.dtypes import SMALL_FLOAT_BYTES, as_dtype, fraction_bits
from ...model.errors import InputError, suggestion
from ..files import named_type
from .errors import CaseError, at_key

_DTYPE_NAMES = [f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in ("int", "uint")]
_DTYPE_NAMES += ["float16", "float32", "float64", *SMALL_FLOAT_BYTES]
_STRETCH = 1 << 16


def find_dtype(name: DTypeLike) -> np.dtype[Any]:
    with suppress(TypeError, KeyError, ValueError, SyntaxError):
        if (own_name := as_dtype(name).name) in _DTYPE_NAMES:
            return as_dtype(own_name)
    raise CaseError(f"dtype {name!r} is not supported: {suggestion(str(name), _DTYPE_NAMES)}", "dtype")


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "iu"


def integer_limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The widest range in which the type holds every integer."""
    if is_float(dtype):
        top = 2 << fraction_bits(dtype)
        return -top, top
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def exact(array: NDArray[Any]) -> NDArray[Any]:
    """Python integers, and floats where a value is not one."""
    if array.dtype == object or not is_float(array.dtype):
        return array.astype(object)
    return np.asarray(np.vectorize(lambda x: int(x) if x.is_integer() else x, [object])(array.astype(np.float64)))


def distinct(array: NDArray[Any]) -> NDArray[Any]:
    """With one element along each axis over which it is broadcast."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def exact_data(array: NDArray[Any]) -> NDArray[Any]:
    """As `exact`, for reading only. What is broadcast stays so."""
    return np.broadcast_to(exact(distinct(array)), array.shape)


def stretches(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Its elements in C order, some at a time, so that what is computed from them needs little memory."""
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return (flat[start : start + _STRETCH] for start in range(0, array.size, _STRETCH))


def holds_integers(array: NDArray[Any]) -> bool:
    if array.dtype == object:
        return all(type(x) is int for x in distinct(array).flat)
    if not is_float(array.dtype):
        return True
    wide = (stretch.astype(np.float64) for stretch in stretches(distinct(array)))
    with np.errstate(invalid="ignore"):
        return all((x - np.floor(x) == 0).all() for x in wide)


def is_number(value: object) -> bool:
    """One that float64 can take: TOML allows integers of any length."""
    too_long = isinstance(value, int) and value.bit_length() > 1023
    return isinstance(value, Real) and not isinstance(value, bool) and not too_long


def whole_numbers(key: str, values: object, lengths: range, least: int | None = None) -> tuple[int, ...]:
    items: list[Any] = list(values) if isinstance(values, (list, tuple)) else [values]
    if any(isinstance(item, bool) or not isinstance(item, Integral) for item in items):
        raise CaseError(f"{key} must be made of whole numbers, not {values!r}", key)
    if len(items) not in lengths:
        wanted = f"{lengths[0]} to {lengths[-1]} numbers" if len(lengths) > 1 else f"{lengths[0]} number(s)"
        raise CaseError(f"{key} must have {wanted}, not {values!r}", key)
    if least is not None and min(items, default=least) < least:
        raise CaseError(f"{key} must be at least {least}, not {values!r}", key)
    return tuple(map(int, items))


def integer_range(key: str, bounds: object) -> tuple[int, int]:
    low, high = whole_numbers(key, bounds, range(2, 3))
    if low > high:
        raise CaseError(f"{key} [{low}, {high}] is empty: put the lower bound first", key)
    return low, high


def real_range(key: str, bounds: Any, dtype: np.dtype[Any]) -> tuple[float, float]:
    if not is_float(dtype):
        raise CaseError(f"{key} needs a floating-point dtype, not {dtype.name}: use range", key)
    if not (isinstance(bounds, (list, tuple)) and len(bounds) == 2 and all(map(is_number, bounds))):
        raise CaseError(f"{key} must be two numbers, as in [-1.0, 1.0], not {bounds!r}", key)
    if not -inf < bounds[0] <= bounds[1] < inf:
        raise CaseError(f"{key} {list(bounds)} must be finite, with the lower bound first", key)
    check_magnitude(key, bounds, dtype)
    return float(bounds[0]), float(bounds[1])


def check_magnitude(key: str, numbers: Iterable[Any], dtype: np.dtype[Any]) -> None:
    """A written number may be rounded to a float type, but may not overflow it."""
    given = np.array(list(numbers), np.float64)
    with np.errstate(over="ignore"):
        if (lost := np.isfinite(given) & ~np.isfinite(given.astype(dtype))).any():
            raise CaseError(f"{key} has {given[lost][0]:g}, which is too large for {dtype.name}", key)


def check_within(key: str, numbers: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    low, high = integer_limits(dtype)
    for number in numbers:
        if not low <= number <= high:
            raise CaseError(
                f"{key} has {number}, which is not within [{low}, {high}], the integers of {dtype.name}", key
            )


def _from_raw_bytes(array: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """They are never converted: the file's word on their type is too weak to compute with."""
    named = named_type(array)
    possible = [named] if named else [name for name, size in SMALL_FLOAT_BYTES.items() if size == array.itemsize]
    if dtype.name not in possible or dtype.itemsize != array.itemsize:
        held = f"{' or '.join(possible) or array.dtype} (as raw bytes)"
        raise InputError(f"{what} holds {held}, not {dtype.name}: convert it with astype, or change the case's dtype")
    return array.view(dtype)


def converted(array: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """Another type is accepted only if no value changes."""
    if array.dtype == dtype:
        return array.view(dtype)
    if array.dtype.type is np.void and array.dtype.names is None:
        return _from_raw_bytes(array, dtype, what)
    given = distinct(array)
    try:
        with np.errstate(all="ignore"):
            result = given.astype(dtype)
        for old, new in zip(stretches(given), stretches(result)):
            # As Python numbers, which compare exactly across types.
            same = (new.astype(object) == old.astype(object)) | ((new != new) & (old != old))
            if not same.all():
                raise InputError(
                    f"{what} holds {old[~same][0]}, which {dtype.name} cannot represent (it is {old.dtype})"
                )
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} holds {array.dtype}, not {dtype.name}") from None
    return result if given.shape == array.shape else np.broadcast_to(result, array.shape)


def fixed_contents(data: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """From an array, nested or flat lists, or one number for all. Written numbers are rounded to a float type."""
    if isinstance(data, np.ndarray):
        with at_key("data"):
            array = converted(data, dtype, "data")
    else:
        written = np.array(data, object)
        if not all(map(is_number, written.flat)):
            raise CaseError("data must be a number, a list of numbers with rows of one length, or an .npy file", "data")
        if is_float(dtype):
            check_magnitude("data", written.flat, dtype)
        else:
            check_within("data", tuple(whole_numbers("data", x, range(1, 2))[0] for x in written.flat), dtype)
        array = (written.astype(np.float64) if is_float(dtype) else written).astype(dtype)
    if array.shape not in (shape, (np.prod(shape),), ()):
        raise CaseError(f"data has shape {list(array.shape)}, not {list(shape)}", "data")
    return array.reshape(shape) if array.ndim else np.broadcast_to(array, shape)


def check_name(name: object) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise CaseError(f"name must be an identifier, such as 'a', not {name!r}", "name")
