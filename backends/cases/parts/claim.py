"""What a case claims: that for all inputs within the assumptions, each output is as its own claim says."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.errors import InputError, suggestion
from ..claims.language import Formula, old_name, parse_slice, reference_name
from ..claims.rings import Exact, Matmul, exact_matmul
from ..errors import CaseError
from ..fields import holds_integers, integer_limits, is_float, is_number
from ..limbs import Limbs
from .build import Build
from .plan import LaunchPlan

_REFERENCE_PREFIX = "reference_"


@dataclass(frozen=True)
class Assumption:
    """Every element of the input is an integer in `range`, one of `values`, or any number within `real`."""

    name: str
    dtype: np.dtype[Any]
    range: tuple[int, int] | None = None
    values: tuple[int, ...] | None = None
    """In rising order."""
    real: tuple[float, float] | None = None
    limbs: Limbs | None = None
    """If there are any, an element is the integer that they make, and each limb is canonical."""

    @property
    def limits(self) -> tuple[int, int]:
        """The least range that holds all its integers."""
        if self.values:
            return self.values[0], self.values[-1]
        return self.range or (self.limbs.limits if self.limbs else integer_limits(self.dtype))

    @property
    def is_real(self) -> bool:
        """Whether it may hold what is no integer. A float input with no assumption may hold any bits."""
        return is_float(self.dtype) and not (self.range or self.values)

    def __str__(self) -> str:
        """As it follows the input's name."""
        return f"{self._condition} ({self.limbs})" if self.limbs else self._condition

    @property
    def _condition(self) -> str:
        if self.values:
            return f"in {{{', '.join(map(str, self.values))}}}"
        if self.is_real:
            return f"in {list(self.real)}" if self.real else "of any value"
        return f"of integers in {list(self.limits)}" if is_float(self.dtype) else f"in {list(self.limits)}"


@dataclass(frozen=True)
class Tolerance:
    """A value may be off by `absolute + relative * abs(expected)`."""

    absolute: float = 0.0
    relative: float = 0.0

    def __post_init__(self) -> None:
        for key, bound in vars(self).items():
            if not (is_number(bound) and 0 <= bound < inf):
                raise CaseError("tolerance must be made of finite numbers that are not negative", "tolerance", key)

    def __str__(self) -> str:
        return f"{self.absolute:g} + {self.relative:g} * |expected|"

    def accepts(self, actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            pair = actual.astype(np.float64), expected.astype(np.float64)
            return np.isclose(*pair, rtol=self.relative, atol=self.absolute, equal_nan=True)


@dataclass(frozen=True)
class OutputClaim:
    """Every element of the output, or of its `slice`, lies in `range` and equals `expect`."""

    name: str
    shape: tuple[int, ...]
    range: tuple[int, int] | None = None
    expect: str | Callable[..., Any] | None = None
    modulus: int | None = None
    tolerance: Tolerance | None = None
    slice: str | None = None
    limbs: Limbs | None = None
    """If there are any, an element is the integer that they make, and `shape` lacks their axis."""
    is_over_reals: bool = False
    """Whether `expect` is what the output would be if no operation rounded."""

    @property
    def has_fractions(self) -> bool:
        """Whether its formula may have numbers that are no integers."""
        return self.is_over_reals or self.tolerance is not None

    @property
    def index(self) -> tuple[Any, ...]:
        return (...,) if self.slice is None else parse_slice(self.slice)

    def part(self, whole: NDArray[Any]) -> NDArray[Any]:
        try:
            return np.asarray(whole[self.index])
        except (IndexError, ValueError, OverflowError):
            raise InputError(f"slice {self.slice} does not work on the shape {list(self.shape)}") from None

    @property
    def claimed_shape(self) -> tuple[int, ...]:
        return self.part(np.broadcast_to(0, self.shape)).shape

    @property
    def claimed(self) -> NDArray[np.int64]:
        """The flat indices of the elements that the claim is about, in the order of `expected`."""
        return self.part(np.arange(prod(self.shape)).reshape(self.shape)).ravel()

    @property
    def references(self) -> set[str]:
        """The buffers whose contents after the reference the claim names."""
        if callable(self.expect):
            names = inspect.signature(self.expect).parameters
            return {name.removeprefix(_REFERENCE_PREFIX) for name in names if name.startswith(_REFERENCE_PREFIX)}
        return Formula(self.expect).references if self.expect else set()

    @property
    def is_empty(self) -> bool:
        """A tolerance alone claims nothing: it then applies only to a comparison with a recording."""
        return self.expect is None and self.range is None

    def expected(self, values: Mapping[str, Exact], matmul: Matmul = exact_matmul) -> Exact:
        assert self.expect is not None
        if isinstance(self.expect, str):
            result = Formula(self.expect).evaluate(values, matmul)
        else:
            given = {}
            for name, parameter in inspect.signature(self.expect).parameters.items():
                spellings = [name, old_name(name)]
                if name.startswith(_REFERENCE_PREFIX):
                    spellings.append(reference_name(name.removeprefix(_REFERENCE_PREFIX)))
                if known := [spelling for spelling in spellings if spelling in values]:
                    given[name] = values[known[0]].copy()
                elif parameter.default is inspect.Parameter.empty:
                    raise InputError(f"expect takes {name}, which is not an input: {suggestion(name, values)}")
            result = np.asarray(self.expect(**given), object)
        self.check_shape(result.shape)
        return np.broadcast_to(result, self.claimed_shape)

    def check_shape(self, of_expect: tuple[int, ...]) -> None:
        shape, name = self.claimed_shape, self.name + (self.slice or "")
        try:
            np.broadcast_to(np.broadcast_to(0, of_expect), shape)
        except ValueError:
            raise InputError(f"expect has shape {list(of_expect)}, but {name} has {list(shape)}") from None


@dataclass(frozen=True)
class ReferenceRun:
    """The plain kernel whose outputs a claim may name. It has its own copy of every buffer, and the same inputs."""

    build: Build
    plan: LaunchPlan


@dataclass(frozen=True)
class CaseClaim:
    assumptions: tuple[Assumption, ...]
    """One for each input."""
    outputs: tuple[OutputClaim, ...]
    """One for each output, which may be empty."""
    reference: ReferenceRun | None = None
    limbs: tuple[tuple[str, Limbs], ...] = ()
    """Of each buffer that has any."""

    @property
    def is_over_reals(self) -> bool:
        """Whether any output's is."""
        return any(output.is_over_reals for output in self.outputs)

    def joined(self, arrays: Mapping[str, Exact]) -> dict[str, Exact]:
        """Buffers' contents as `values` takes them, with integers in place of limbs."""
        return {**arrays, **{name: limbs.joined(arrays[name]) for name, limbs in self.limbs if name in arrays}}

    def has_fractions(self, output: OutputClaim) -> bool:
        """Whether the claim is evaluated in float64, as is a formula that names an input with a `real` range."""
        reals = {assumption.name for assumption in self.assumptions if assumption.real}
        if reals and isinstance(output.expect, str) and output.modulus is None and reals & Formula(output.expect).names:
            return True
        return output.has_fractions

    def name_of(self, name: str) -> str:
        """What a formula calls the starting contents of this buffer."""
        return old_name(name) if any(output.name == name for output in self.outputs) else name

    def values(
        self, inputs: Mapping[str, Exact], fixed: Mapping[str, Exact], reference: Mapping[str, Exact], real: bool
    ) -> dict[str, Exact]:
        """What a formula may name. Of inputs, fixed data and scalars, unless `real`, only those made of integers."""
        values = {each.name: inputs[each.name] for each in self.assumptions if real or not each.real}
        values |= {name: array for name, array in fixed.items() if real or holds_integers(array)}
        named = {self.name_of(name): value for name, value in values.items()}
        return named | {reference_name(name): value for name, value in reference.items()}
