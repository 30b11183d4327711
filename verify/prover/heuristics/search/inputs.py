"""Whole inputs for a case: ordinary ones, ones built around a few chosen elements, and simpler versions of one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from math import prod

import numpy as np

from .....backends.cases.arrays.arguments import random_input
from .....backends.cases.case import Case
from .....backends.cases.declarations import Input
from .....backends.cases.fields import is_float
from .....backends.files import Arrays, check_memory
from ....deadline import Deadline
from ...trusted.certificate.definitions import Element
from ..evaluation import Column
from .draws import Style, draw

Assignment = Mapping[Element, int]
Replay = Callable[[Assignment], None]
"""Runs inputs that agree with it, and raises if one breaks the claim."""
_MOST_DRAWN = 1 << 27
_SHRINK_RUNS = range(4, 49)
_SHRINK_ELEMENTS = 1 << 17
"""In all runs together, since a run and the check of its claim take longer the larger the inputs are."""


def _typed(argument: Input, values: Column) -> Column:
    if limbs := argument.in_limbs:
        return limbs.split(values)
    return (values.astype(np.float64) if is_float(argument.dtype) else values).astype(argument.dtype)


def _nearest(argument: Input, value: int) -> int | float:
    """Of the values that the input may take."""
    if argument.values:
        return min(argument.values, key=lambda allowed: abs(allowed - value))
    low, high = argument.real or argument.limits
    return min(max(value, low), high)


def _drawn(argument: Input, generator: np.random.Generator, style: Style) -> Column:
    is_random = style is Style.UNIFORM and argument.is_real
    if is_random or argument.real or (argument.values and style is not Style.CORNERS):
        return random_input(argument, generator)
    shape = argument.value_shape
    return _typed(argument, draw(generator, *argument.limits, prod(shape), style).reshape(shape))


def _put(argument: Input, array: Column, start: int, stop: int, value: int) -> None:
    """Gives these elements the nearest value that they may take. With limbs, an element is a whole integer."""
    if limbs := argument.in_limbs:
        array.reshape(-1, limbs.count)[start:stop] = limbs.split(_nearest(argument, value))
    else:
        array.flat[start:stop] = _nearest(argument, value)


def probes(case: Case, generator: np.random.Generator) -> Iterator[Arrays]:
    """A few ordinary inputs, which catch a wrong index or coefficient at once."""
    if sum(argument.size for argument in case.inputs) > _MOST_DRAWN:
        return extremes(case)
    # They are drawn and compared as 64-bit numbers, with temporaries.
    check_memory("the inputs that a proof tries", 32 * sum(argument.size for argument in case.inputs))
    return ({argument.name: _drawn(argument, generator, style) for argument in case.inputs} for style in Style)


def _filled(argument: Input, value: int) -> Column:
    """A huge array is broadcast, and so takes no memory."""
    element = _typed(argument, np.full((1,) * len(argument.value_shape), _nearest(argument, value), object))
    array = np.broadcast_to(element, argument.shape)
    return array if argument.size > _MOST_DRAWN else array.copy()


def extremes(case: Case) -> Iterator[Arrays]:
    """Every element at its greatest value, at its least, and nearest zero."""
    for value in (1 << 1024, -1 << 1024, 0):
        yield {argument.name: _filled(argument, value) for argument in case.inputs}


def completions(case: Case, assignment: Assignment, generator: np.random.Generator) -> Iterator[Arrays]:
    """Whole inputs that agree with the assignment."""
    arguments = {argument.name: argument for argument in case.inputs}
    for inputs in probes(case, generator):
        for element, value in assignment.items():
            _put(arguments[element.buffer], inputs[element.buffer], element.index, element.index + 1, value)
        yield inputs
        if len(assignment) == sum(prod(argument.value_shape) for argument in case.inputs):
            return


def shrink(case: Case, witness: Arrays, still_fails: Callable[[Arrays], bool], deadline: Deadline) -> Arrays:
    """Sets ever smaller stretches of the inputs to their value nearest zero, for as long as the claim still fails."""
    affordable = _SHRINK_ELEMENTS // max(1, sum(argument.size for argument in case.inputs))
    runs = min(max(affordable, _SHRINK_RUNS[0]), _SHRINK_RUNS[-1])
    stretches = [(argument, 0, prod(argument.value_shape)) for argument in case.inputs]
    for argument, start, stop in stretches:
        if not runs or not deadline.remaining or argument.size > _MOST_DRAWN:
            break
        simpler = witness[argument.name].copy()
        _put(argument, simpler, start, stop, 0)
        if (simpler == witness[argument.name]).all():
            continue
        runs -= 1
        if still_fails(witness | {argument.name: simpler}):
            witness = witness | {argument.name: simpler}
        elif stop - start > 1:
            stretches += [(argument, start, (start + stop) // 2), (argument, (start + stop) // 2, stop)]
    return witness
