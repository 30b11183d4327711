"""The values that a case is launched with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..model.errors import InputError
from ..model.execution import launch
from ..model.words import UNSIGNED, Word
from .case import Buffer, Case, Input, Scalar, is_float
from .files import Arrays


def as_words(array: NDArray[Any]) -> Word:
    return np.ascontiguousarray(array).view(UNSIGNED[8 * array.itemsize])


def random_inputs(case: Case, seed: int | np.random.Generator = 0) -> Arrays:
    """Uniform in each input's range. A float input without one is drawn from the normal distribution."""
    generator = np.random.default_rng(seed)

    def draw(argument: Input) -> NDArray[Any]:
        if not is_float(argument.dtype):
            return generator.integers(*argument.limits, argument.shape, argument.dtype, endpoint=True)
        if argument.range is None:
            return generator.standard_normal(argument.shape).astype(argument.dtype)
        return generator.integers(*argument.range, argument.shape, endpoint=True).astype(argument.dtype)

    return {argument.name: draw(argument) for argument in case.inputs}


def checked_arrays(buffers: Sequence[Buffer], arrays: Mapping[str, ArrayLike], origin: str) -> Arrays:
    """One array per buffer, in its shape and type. Another type is accepted only if no value changes."""
    checked = {}
    for buffer in buffers:
        if buffer.name not in arrays:
            raise InputError(f"{origin} has no array named {buffer.name}; it has {', '.join(arrays) or 'none'}")
        array = np.asarray(arrays[buffer.name])
        if array.shape != buffer.shape:
            raise InputError(f"{origin}: {buffer.name} has shape {list(array.shape)}, not {list(buffer.shape)}")
        if array.dtype == np.dtype(f"V{buffer.dtype.itemsize}"):
            array = array.view(buffer.dtype)
        if array.dtype != buffer.dtype:
            array = _converted(array, buffer, origin)
        checked[buffer.name] = array
    return checked


def _converted(array: NDArray[Any], buffer: Buffer, origin: str) -> NDArray[Any]:
    try:
        with np.errstate(all="ignore"):
            converted = array.astype(buffer.dtype)
        # As Python numbers, which compare exactly across types.
        same = (converted.astype(object) == array.astype(object)) | ((converted != converted) & (array != array))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{origin}: {buffer.name} holds {array.dtype}, not {buffer.dtype.name}") from None
    if not same.all():
        raise InputError(f"{origin}: {buffer.name} holds {array[~same][0]}, which {buffer.dtype.name} cannot represent")
    return converted


def make_launch(case: Case, inputs: Mapping[str, Word]) -> launch.Launch:
    """`inputs` holds plain or symbolic words."""
    arguments: list[launch.Buffer | launch.Scalar] = []
    for argument in case.arguments:
        if isinstance(argument, Scalar):
            arguments.append(launch.Scalar(argument.name, np.array(argument.value, argument.dtype).tobytes()))
        elif isinstance(argument, Input):
            arguments.append(launch.Buffer(argument.name, inputs[argument.name]))
        else:
            arguments.append(launch.Buffer(argument.name, as_words(np.zeros(argument.shape, argument.dtype)), True))
    return launch.Launch(_three(case.grid), _three(case.block), case.shared_bytes, tuple(arguments))


def _three(sizes: Sequence[int] | int) -> launch.Dimensions:
    x, y, z, *_ = *np.atleast_1d(sizes).tolist(), 1, 1
    return x, y, z
