"""Tells whether a form multiplies out to zero, from its polynomial's values at a few random points.

As in the checker's expansion, quotients and tests are variables. A symbol is evaluated once, whereas each expansion of
a transform's output opens the whole transform again. A wrong answer only gives a lemma that the checker refuses.
"""

from __future__ import annotations

from random import Random

from ...trusted.certificate.definitions import Products, Sum, mentioned
from ...trusted.certificate.forms import LinearForm
from ..symbols import SymbolTable

_POINTS = 3


class Fingerprints:
    def __init__(self, table: SymbolTable, modulus: int) -> None:
        self._definitions = table.definitions
        self._modulus = modulus
        self._random = Random(0)
        self._points: list[dict[int, int]] = [{} for _ in range(_POINTS)]

    def vanishes(self, form: LinearForm) -> bool:
        for symbol in self._unknown(form):
            for values in self._points:
                values[symbol] = self._value(symbol, values)
        return not any(self._of(form, values) for values in self._points)

    def _unknown(self, form: LinearForm) -> list[int]:
        """The symbols that it needs and that have no values yet, in order."""
        known = self._points[0]
        found = {symbol for symbol in form.terms if symbol not in known}
        queue = list(found)
        for symbol in queue:
            if isinstance(definition := self._definitions[symbol], Sum | Products):
                more = {each for each in mentioned(definition) if each not in known} - found
                found |= more
                queue += more
        return sorted(found)

    def _of(self, form: LinearForm, values: dict[int, int]) -> int:
        return (form.constant + sum([c * values[symbol] for symbol, c in form.terms.items()])) % self._modulus

    def _value(self, symbol: int, values: dict[int, int]) -> int:
        definition = self._definitions[symbol]
        if isinstance(definition, Sum):
            return self._of(definition.form, values)
        if isinstance(definition, Products):
            return sum([c * values[x] * values[y] for c, x, y in definition.terms]) % self._modulus
        return self._random.randrange(self._modulus)
