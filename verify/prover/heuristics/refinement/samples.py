"""The symbols' values on a few fixed inputs, kept up as the symbols are defined."""

from __future__ import annotations

from operator import mul
from random import Random

from ...trusted.certificate.definitions import Floor, NonNegative, Products, Sum
from ...trusted.certificate.forms import LinearForm
from ..symbols import SymbolTable

_UNIFORM = 16
_CORNERS = 8
_LONG_FORM = 4


class Samples:
    def __init__(self, table: SymbolTable) -> None:
        self.table = table
        self._random = Random(0)
        self._columns: list[list[int]] = []

    def of(self, form: LinearForm) -> list[int]:
        for symbol in range(len(self._columns), max(form.terms, default=-1) + 1):
            self._columns.append(self._column(symbol))
        return self._combined(form)

    def is_steady(self, symbol: int) -> bool:
        """Whether it has one value on all inputs. It must be no later than a symbol that `of` has seen."""
        return len(set(self._columns[symbol])) == 1

    def _combined(self, form: LinearForm) -> list[int]:
        if len(form.terms) >= _LONG_FORM:
            rows, coefficients = zip(*[self._columns[symbol] for symbol in form.terms]), tuple(form.terms.values())
            return [sum(map(mul, coefficients, row), form.constant) for row in rows]
        values = [form.constant] * (_UNIFORM + _CORNERS)
        for symbol, coefficient in form.terms.items():
            values = [value + coefficient * x for value, x in zip(values, self._columns[symbol])]
        return values

    def _column(self, symbol: int) -> list[int]:
        table, columns = self.table, self._columns
        match table.definitions[symbol]:
            case Sum(form):
                return self._combined(form)
            case Floor(form, divisor):
                return [value // divisor for value in self._combined(form)]
            case NonNegative(form):
                return [int(value >= 0) for value in self._combined(form)]
            case Products(terms):
                products = ([c * a * b for a, b in zip(columns[x], columns[y])] for c, x, y in terms)
                return list(map(sum, zip(*products)))
        if symbol in table.sets:
            return self._random.choices(table.sets[symbol], k=_UNIFORM + _CORNERS)
        ends = table.low[symbol], table.high[symbol]
        return [self._random.randint(*ends) for _ in range(_UNIFORM)] + self._random.choices(ends, k=_CORNERS)
