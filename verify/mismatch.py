"""A claim checked on one run, in exact integers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.case import Case, Output, is_float
from ..backends.rings import Exact


def element_name(buffer: str, shape: tuple[int, ...], index: int) -> str:
    return f"{buffer}[{', '.join(map(str, np.unravel_index(index, shape)))}]"


@dataclass(frozen=True)
class Mismatch:
    output: Output
    index: int
    actual: int | float
    expected: int | None
    """None if the value is right but outside the claimed range."""

    def __str__(self) -> str:
        output, start = self.output, f"{element_name(self.output.name, self.output.shape, self.index)} is {self.actual}"
        if self.expected is None:
            return f"{start}, outside the claimed range {list(output.range or ())}."
        if output.modulus:
            return f"{start}, expected {self.expected % output.modulus} modulo {output.modulus}."
        return f"{start}, expected {self.expected}."


def _exact(array: NDArray[Any]) -> Exact:
    """Python integers, and floats where a value is not one."""
    if not is_float(array.dtype):
        return array.astype(object)
    return np.vectorize(lambda x: int(x) if x.is_integer() else x, [object])(array.astype(np.float64))


def claim_applies(case: Case, inputs: Mapping[str, NDArray[Any]]) -> bool:
    """Whether every input is an integer in its range."""
    return all(
        type(x) is int and argument.limits[0] <= x <= argument.limits[1]
        for argument in case.inputs
        for x in _exact(np.unique(inputs[argument.name]))
    )


def find_mismatch(
    case: Case, inputs: Mapping[str, NDArray[Any]], outputs: Mapping[str, NDArray[Any]]
) -> Mismatch | None:
    values = case.claim_values({name: _exact(array) for name, array in inputs.items()})
    for output in case.outputs:
        actual = _exact(outputs[output.name]).ravel()
        with np.errstate(invalid="ignore"):
            if output.expect is not None:
                expected = output.expected(values).ravel()
                difference = actual - expected
                if (wrong := (difference % output.modulus if output.modulus else difference) != 0).any():
                    return Mismatch(output, index := int(wrong.argmax()), actual[index], expected[index])
            if output.range and (wrong := ~((actual >= output.range[0]) & (actual <= output.range[1]))).any():
                return Mismatch(output, index := int(wrong.argmax()), actual[index], None)
    return None
