"""A theory's symbols computed on many inputs at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .forms import Form
from .theory import Element, Floor, Opaque, Products, Sum, Test, Theory

Column = NDArray[Any]
"""One value for each of the inputs being tried."""


class Evaluator:
    """Covers the given forms and what they are defined from. An opaque word counts as zero."""

    def __init__(self, theory: Theory, forms: Iterable[Form]) -> None:
        forms = list(forms)
        self.theory = theory
        self.symbols = theory.cone(symbol for form in forms for symbol in form.terms)
        definitions = {symbol: theory.definitions[symbol] for symbol in self.symbols}
        self.inputs = {symbol: d for symbol, d in definitions.items() if isinstance(d, Element)}
        self.is_exact = not any(isinstance(d, Opaque) for d in definitions.values())
        forms += [d.form for d in definitions.values() if isinstance(d, Sum | Floor | Test)]
        forms += map(Form.of, self.symbols)
        self.dtype = np.int64 if max(map(self._magnitude, forms), default=0) < 1 << 62 else object

    def _magnitude(self, form: Form) -> int:
        low, high = self.theory.low, self.theory.high
        return abs(form.constant) + sum(abs(c) * max(1, -low[s], high[s]) for s, c in form.terms.items())

    def values(self, inputs: Mapping[int, Column], count: int) -> dict[int, Column]:
        values = {symbol: np.asarray(column).astype(self.dtype) for symbol, column in inputs.items()}
        for symbol in self.symbols:
            match self.theory.definitions[symbol]:
                case Sum(form):
                    values[symbol] = self.of(form, values, count)
                case Floor(form, divisor):
                    values[symbol] = (self.of(form, values, count).astype(object) // divisor).astype(self.dtype)
                case Test(form):
                    values[symbol] = (self.of(form, values, count) >= 0).astype(np.int64).astype(self.dtype)
                case Products(terms):
                    values[symbol] = sum((c * values[x] * values[y] for c, x, y in terms), np.zeros(count, self.dtype))
                case Opaque():
                    values[symbol] = np.zeros(count, self.dtype)
        return values

    def at(self, inputs: Mapping[str, NDArray[Any]]) -> dict[int, Column]:
        """The values for one launch's input buffers."""
        return self.values({s: inputs[e.buffer].ravel()[e.index, None] for s, e in self.inputs.items()}, 1)

    def of(self, form: Form, values: Mapping[int, Column], count: int = 1) -> Column:
        return sum((c * values[s] for s, c in form.terms.items()), np.full(count, form.constant, self.dtype))
