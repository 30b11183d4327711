"""The values that a case is launched with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....model.arrays import UNSIGNED, Word
from ....model.errors import InputError
from ....model.pages import is_constant
from ...files import Arrays, check_memory
from ..case import Case
from ..declarations import Buffer, Input
from ..fields import converted, is_float, stretches
from ..limbs import uniform_integers
from ..parts.plan import PlannedBuffer

_LARGE_BYTES = 1 << 26


def as_words(array: NDArray[Any]) -> Word:
    """In C order, or one constant that stays broadcast."""
    return (array if is_constant(array) else np.ascontiguousarray(array)).view(UNSIGNED[8 * array.itemsize])


def rounded(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Some versions of ml_dtypes round through float32. Doing so always makes a seed mean the same on every machine."""
    return (values if issubclass(dtype.type, np.floating) else values.astype(np.float32)).astype(dtype)


def _drawn(argument: Input, generator: np.random.Generator, count: int) -> NDArray[Any]:
    if argument.values:
        return generator.choice(np.array(argument.values, argument.dtype), count)
    if argument.real:
        share, (low, high) = generator.random(count), argument.real
        return rounded(np.clip(low * (1 - share) + high * share, low, high), argument.dtype)
    if argument.range is None:
        return rounded(generator.standard_normal(count), argument.dtype)
    return generator.integers(*argument.range, count, endpoint=True).astype(argument.dtype)


def random_input(argument: Input, generator: np.random.Generator) -> NDArray[Any]:
    """Uniform over what is assumed of it. A float input with no assumption is drawn from the normal distribution."""
    if limbs := argument.in_limbs:
        count = argument.size // limbs.count
        if argument.values:
            integers = generator.choice(np.array(argument.values, object), count)
        else:
            integers = uniform_integers(generator, *argument.limits, count)
        return limbs.split(integers).reshape(argument.shape)
    if not (argument.values or is_float(argument.dtype)):
        return generator.integers(*argument.limits, argument.shape, argument.dtype, endpoint=True)
    # The others are drawn as 64-bit numbers. A generator gives the same ones, however many it is asked for at a time.
    array = np.empty(argument.shape, argument.dtype)
    for stretch in stretches(array):
        stretch[:] = _drawn(argument, generator, len(stretch))
    return array


def _is_large_constant(argument: Input) -> bool:
    """Nothing is drawn for it. A small one is made all the same, so that a caller can write to it."""
    is_constant = not (argument.is_real or argument.limbs) and argument.limits[0] == argument.limits[1]
    return is_constant and argument.nbytes > _LARGE_BYTES


def _check_room_for(inputs: Sequence[Input]) -> None:
    advice = "Give a buffer one value for all its elements, as in data = 1, which takes no memory, or make it smaller"
    if largest := max(inputs, key=lambda argument: argument.nbytes, default=None):
        what = f"the random input {largest.name}" + (" and the others" if len(inputs) > 1 else "")
        check_memory(what, sum(argument.nbytes for argument in inputs), advice)


def random_inputs(case: Case, seed: int | np.random.Generator = 0) -> Arrays:
    generator, inputs = np.random.default_rng(seed), {}
    _check_room_for([argument for argument in case.inputs if not _is_large_constant(argument)])
    for argument in case.inputs:
        if _is_large_constant(argument):
            inputs[argument.name] = np.broadcast_to(np.array(argument.limits[0], argument.dtype), argument.shape)
        else:
            inputs[argument.name] = random_input(argument, generator)
    return inputs


def checked_arrays(buffers: Sequence[Buffer | PlannedBuffer], arrays: Mapping[str, ArrayLike], origin: str) -> Arrays:
    """One array per buffer, in its shape and type. Another type is accepted only if no value changes."""
    checked = {}
    for buffer in buffers:
        if buffer.name not in arrays:
            raise InputError(f"{origin} has no array named {buffer.name}; it has {', '.join(arrays) or 'none'}")
        array = np.asarray(arrays[buffer.name])
        if array.shape != buffer.shape:
            raise InputError(f"{origin}: {buffer.name} has shape {list(array.shape)}, not {list(buffer.shape)}")
        checked[buffer.name] = converted(array, buffer.dtype, f"{origin}: {buffer.name}")
    return checked
