"""One run checked against its claim."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.cases.arrays.arguments import rounded
from ..backends.cases.case import Case
from ..backends.cases.declarations import Input, Output
from ..backends.cases.evaluation import integers
from ..backends.cases.evaluation.arithmetic import Arithmetic
from ..backends.cases.evaluation.boxes import Box, box_shape, flat_indices, marked_pieces, pieces, select
from ..backends.cases.evaluation.deferred import Deferred, Held
from ..backends.cases.evaluation.formulas import expected
from ..backends.cases.fields import distinct, exact, stretches
from ..backends.devices.backend import Outputs
from ..backends.running import run
from .elements import element_name

Run = Mapping[str, NDArray[Any]]
LISTED_FAILURES = 1 << 21
"""As many elements as a proof can have."""
_FLOAT64_INTEGERS = 1 << 53


@dataclass(frozen=True, eq=False)
class Mismatch:
    output: Output
    wrong: NDArray[np.int64]
    """The flat indices of the wrong elements, or at least `LISTED_FAILURES` of them. The rest is about the first.

    With limbs, an element is the integer that they make."""
    actual: int | float
    expected: int | float | None
    """None if the value is right but outside the claimed range."""
    rounding: float | None = None
    """For a claim over the reals: how much of the difference is due to rounding, at most."""

    @property
    def index(self) -> int:
        return int(self.wrong[0])

    @property
    def name(self) -> str:
        return element_name(self.output.name, self.output.value_shape, self.index)

    @property
    def span(self) -> range:
        """Its bytes in the buffer."""
        size = self.output.nbytes // prod(self.output.value_shape)
        return range(self.index * size, (self.index + 1) * size)

    def __str__(self) -> str:
        output, start = self.output, f"{self.name} is {self.actual}"
        if self.expected is not None and self.actual != self.actual and self.expected != self.expected:
            return f"{start}, and so is the value that it is compared with. A NaN meets no claim, not even one of NaN."
        if self.expected is None:
            return f"{start}, outside the claimed range {list(output.range or ())}."
        if output.modulus:
            return f"{start}, expected {self.expected % output.modulus} modulo {output.modulus}."
        if self.rounding is not None:
            return f"{start}, expected {self.expected}. Rounding accounts for at most {self.rounding:.2g} of that."
        if output.tolerance:
            return f"{start}, expected {self.expected} within {output.tolerance}."
        return f"{start}, expected {self.expected}."


def describe_spread(mismatch: Mismatch) -> str:
    """The least box that holds the wrong elements, which often shows the tile or the block at fault."""
    output, count = mismatch.output, len(mismatch.wrong)
    if count >= LISTED_FAILURES:
        return f"At least {count:,} elements were wrong in one run."
    box = ", ".join(f"{axis.min()}:{axis.max() + 1}" for axis in np.unravel_index(mismatch.wrong, output.value_shape))
    return f"The first run that failed had {count:,} wrong element{'s' if count > 1 else ''}, in {output.name}[{box}]."


def _outside(values: NDArray[Any], low: int, high: int) -> NDArray[np.bool_]:
    """A NaN is."""
    if values.dtype == np.float64 and max(abs(low), abs(high)) > _FLOAT64_INTEGERS:
        values = exact(values)
    with np.errstate(invalid="ignore"):
        return ~np.asarray((values >= low) & (values <= high))


def _admits(argument: Input, array: NDArray[Any]) -> bool:
    if argument.real:
        # Rounding to the type may carry a value past an end, but not past that end rounded likewise.
        low, high = rounded(np.array(argument.real), argument.dtype).astype(np.float64)
        wide = (stretch.astype(np.float64) for stretch in stretches(distinct(array)))
        return all(low <= each.min() and each.max() <= high for each in wide)
    if argument.is_real:
        return True
    if limbs := argument.in_limbs:
        integers, (low, high) = set(distinct(limbs.joined(array)).flat), argument.limits
        is_listed = not argument.values or integers <= set(argument.values)
        return limbs.are_canonical(array) and low <= min(integers) and max(integers) <= high and is_listed
    held, (low, high) = Held(distinct(array)), argument.limits
    if not held.is_integer:
        return False
    for part in map(held.part, pieces(held.shape)):
        if int(part.min()) < low or int(part.max()) > high:
            return False
        if argument.values and not np.isin(part, np.array(argument.values, argument.dtype).astype(part.dtype)).all():
            return False
    return True


def claim_applies(case: Case, inputs: Run) -> bool:
    """Whether every input is as the case assumes."""
    return all(_admits(argument, inputs[argument.name]) for argument in case.inputs)


def _unequal(output: Output, actual: NDArray[Any], expected: NDArray[Any], is_integer: bool) -> NDArray[np.bool_]:
    """`is_integer` tells whether both are parts of integers."""
    with np.errstate(invalid="ignore"):
        if output.tolerance:
            # In stretches, its temporaries stay in the processor's cache.
            actual, expected = np.broadcast_arrays(actual, expected)
            are_close = map(output.tolerance.accepts, stretches(actual), stretches(expected))
            return ~np.concatenate(list(are_close)).reshape(actual.shape) | (actual != actual)
        if is_integer and output.modulus:
            return integers.remainder(integers.subtract(actual, expected, output.modulus), output.modulus) != 0
        if is_integer or (actual.dtype == expected.dtype and not output.modulus):
            return np.asarray(actual != expected)
        actual, expected = map(Arithmetic(is_real=False).fractions, (actual, expected))
        return np.asarray((actual - expected) % output.modulus != 0 if output.modulus else actual != expected)


class _Failures:
    """The elements that fail one part of an output's claim, gathered piece by piece."""

    def __init__(self, output: Output) -> None:
        self._output = output
        shape = output.value_shape
        self._places = Deferred(shape, True, lambda box, _: flat_indices(shape, box))[output.claim.index]
        self._found: list[NDArray[np.int64]] = []
        self.count = 0

    def add(self, box: Box, is_wrong: NDArray[np.bool_]) -> tuple[int, ...] | None:
        """Gives the place within the box of the first failure of all, if it is here."""
        if not is_wrong.any() or self.count >= LISTED_FAILURES:
            return None
        is_wrong, is_first = np.broadcast_to(is_wrong, box_shape(box)), not self.count
        self._found.append(self._places.part(box)[is_wrong])
        self.count += len(self._found[-1])
        return tuple(map(int, np.unravel_index(is_wrong.argmax(), is_wrong.shape))) if is_first else None

    def mismatch(self, array: NDArray[Any], expected: int | float | None) -> Mismatch:
        wrong = np.concatenate(self._found)
        return Mismatch(self._output, wrong, exact(array.flat[wrong[:1]]).item(), expected)


def _find_in(
    output: Output, array: NDArray[Any], stored: NDArray[np.bool_] | None, formula: Deferred | None
) -> Mismatch | None:
    claimed, marks = output.claim.part(array), None if stored is None else output.claim.part(stored)
    unequal, outside, first_expected = _Failures(output), _Failures(output), None
    for box, is_stored in marked_pieces(claimed.shape, marks):
        piece = Held(select(claimed, box), False if output.tolerance else None)
        actual = piece.part(tuple(map(range, piece.shape)))
        if formula is not None:
            is_integer = piece.is_integer and formula.is_integer
            values = formula.part(box, output.modulus if is_integer else None)
            if (at := unequal.add(box, _unequal(output, actual, values, is_integer) & is_stored)) is not None:
                first = np.broadcast_to(values, box_shape(box))[(*at, ...)]
                if output.modulus:
                    first = formula.part(tuple(axis[i : i + 1] for axis, i in zip(box, at)))
                first_expected = (first if output.tolerance or first.dtype == object else exact(first)).item()
            if unequal.count >= LISTED_FAILURES:
                break
        if output.range:
            outside.add(box, _outside(actual, *output.range) & is_stored)
    if unequal.count:
        return unequal.mismatch(array, first_expected)
    return outside.mismatch(array, None) if outside.count else None


def find_mismatch(case: Case, inputs: Run, outputs: Run, reference: Run | None = None) -> Mismatch | None:
    """`reference` has the outputs of the case's reference. If it is left out, the emulator computes them.

    One run cannot break a claim over the reals by itself, so `prover/explain/real_runs.py` judges those.
    """
    if case.reference and reference is None:
        reference = run(case.reference_case, inputs)
    claim, fixed, stored = case.claim, case.plan.fixed, outputs.stored if isinstance(outputs, Outputs) else {}
    for output in (output for output in case.outputs if output.has_claim and not output.arithmetic):
        formula = None if output.expect is None else expected(claim, output.claim, inputs, fixed, reference or {})
        marks = stored[output.name].reshape(output.shape) if output.name in stored else None
        if marks is not None and output.limbs:
            marks = np.asarray(marks.all(axis=-1))
        if mismatch := _find_in(output, output.values_in(outputs[output.name].reshape(output.shape)), marks, formula):
            return mismatch
    return None
