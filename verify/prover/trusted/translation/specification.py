"""The claim's side of a proof: `expect` evaluated on symbols instead of numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import prod
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from .....backends.cases.claims.pointwise import Symbolic
from .....backends.cases.claims.rings import Exact
from .....backends.cases.fields import exact_data
from .....backends.cases.parts.claim import CaseClaim, OutputClaim
from .....backends.cases.parts.plan import LaunchPlan
from .....model.errors import UnsupportedError
from ....deadline import GaveUp
from ..certificate.forms import LinearForm
from .bitwise import common_bits
from .integers import Integers

_OPERATIONS = "+, -, *, @, and %, //, <<, >> and ** by a constant"


class Quantity(Symbolic):
    """An exact integer that depends on the inputs: `unreduced`, or its remainder if there is a `modulus`."""

    __slots__ = ("integers", "modulus", "unreduced")

    def __init__(self, integers: Integers, unreduced: LinearForm, modulus: int | None = None) -> None:
        self.integers = integers
        self.unreduced = unreduced
        self.modulus = modulus

    @property
    def form(self) -> LinearForm:
        if self.modulus is None:
            return self.unreduced
        whole = self.integers.named(self.unreduced)
        return self.integers.named(whole - self.integers.floor(whole, self.modulus) * self.modulus)

    def _of(self, form: LinearForm) -> Quantity:
        return Quantity(self.integers, form)

    def __add__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else self._of(self.form + form_of(other))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return self._of(self.integers.product(self.form, form_of(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Quantity:
        return self._of(-self.form)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mod__(self, modulus: Any) -> Quantity:
        return Quantity(self.integers, self.form, _constant(modulus, least=1))

    def __floordiv__(self, divisor: Any) -> Quantity:
        return self._of(self.integers.floor(self.form, _constant(divisor, least=1)))

    def __rshift__(self, distance: Any) -> Quantity:
        return self // (1 << _constant(distance, least=0))

    def __lshift__(self, distance: Any) -> Quantity:
        return self * (1 << _constant(distance, least=0))

    def __pow__(self, exponent: Any) -> Quantity:
        if _constant(exponent, least=0) < 2:
            return self if exponent else self._of(LinearForm(1))
        return self * self ** (exponent - 1)

    def is_nonnegative(self) -> Quantity:
        return self._of(self.integers.test(self.form))

    def common_bits(self, other: Any) -> Quantity:
        return self._of(common_bits(self.integers, self.form, form_of(other)))

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a comparison or a branch")

    # Python's defaults would answer these without looking at the value, and so change the claim.
    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse  # pyright: ignore


class Unknown(Quantity):
    """Stands for a value that a proof does not have. Any use of it ends the proof."""

    __slots__ = ("reason",)

    def __init__(self, reason: GaveUp) -> None:
        self.reason = reason

    def __getattr__(self, name: str) -> NoReturn:
        """Reached for the fields that a quantity has, since none is set."""
        raise self.reason if name in Quantity.__slots__ else AttributeError(name)


def _constant(value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise TypeError(f"an operand that is not a constant of at least {least}")
    return int(value)


def form_of(value: Any) -> LinearForm:
    if isinstance(value, Quantity):
        return value.form
    if not isinstance(value, Integral):
        raise TypeError(f"a {type(value).__name__}, which is not an exact integer")
    return LinearForm(int(value))


class Specification:
    def __init__(self, plan: LaunchPlan, claim: CaseClaim, integers: Integers) -> None:
        self.plan = plan
        self.claim = claim
        self.integers = integers
        self.inputs = {}
        for argument in (each for each in plan.inputs if each.name in integers.theory.inputs):
            shape = argument.shape[:-1] if argument.name in dict(claim.limbs) else argument.shape
            forms = (integers.theory.element(argument.name, index) for index in range(prod(shape)))
            self.inputs[argument.name] = self.quantities(forms, shape)

    def quantities(self, forms: Iterable[LinearForm], shape: tuple[int, ...]) -> Exact:
        return np.fromiter((Quantity(self.integers, form) for form in forms), object).reshape(shape)

    def expected(self, output: OutputClaim, reference: Mapping[str, Exact]) -> list[Quantity]:
        fixed = self.claim.joined({name: exact_data(array) for name, array in self.plan.fixed.items()})
        reference = self.claim.joined(reference)
        try:
            elements = output.expected(self.claim.values(self.inputs, fixed, reference, real=False), self._matmul).flat
            return [x if isinstance(x, Quantity) else Quantity(self.integers, form_of(x)) for x in elements]
        except TypeError as error:
            raise UnsupportedError(
                f"the claim on {output.name} cannot be followed on symbols ({error}): use only {_OPERATIONS}"
            ) from None

    def _matmul(self, a: Exact, b: Exact) -> Exact:
        """As numpy's, with one symbol for each dot product."""
        multiples: Any = np.frompyfunc(lambda value: self.integers.multiple(form_of(value)), 1, 1)
        rows, columns = multiples(np.atleast_2d(a))[..., None, :], multiples(b if b.ndim > 1 else b[:, None])
        rows, columns = np.broadcast_arrays(rows, columns.swapaxes(-1, -2)[..., None, :, :])
        pairs = zip(rows.reshape(-1, a.shape[-1]).tolist(), columns.reshape(-1, a.shape[-1]).tolist())
        dots = self.quantities((self.integers.dot(zip(*pair)) for pair in pairs), rows.shape[:-1])
        return dots.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))
