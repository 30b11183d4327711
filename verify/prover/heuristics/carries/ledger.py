"""What the adviser knows of each symbol: its remainder if it is a quotient, and its values on some sample inputs.

The samples only say which proofs are worth trying.
"""

from __future__ import annotations

from collections import Counter
from random import Random

import numpy as np

from ...trusted.certificate.claims import Certificate, InputRange
from ...trusted.certificate.definitions import (
    NO_PREMISES,
    Bound,
    Definition,
    Element,
    Floor,
    NonNegative,
    Products,
    Sum,
    mentioned,
    product_bound,
)
from ...trusted.certificate.forms import LinearForm
from ...trusted.certificate.regrouping import Regrouped
from ...trusted.translation.adviser import Define
from ..evaluation import Column
from ..symbols import SymbolTable
from .patterns import patterned

SAMPLES = 40
_MOST_FLAG_VALUES = 3
_PATTERNED_FROM = 24


def _no_symbols(*_: object) -> int:
    raise AssertionError("the certificate takes no symbols at this time")


class Ledger:
    def __init__(self) -> None:
        self.table = SymbolTable()
        self.define: Define = _no_symbols
        self.remainders: dict[int, int] = {}
        """For a quotient, the bounded sum in which it is the latest symbol."""
        self.divisors: dict[int, int] = {}
        """For a sum that is a word, up to its sign, the number at which it wrapped around."""
        self.logic: set[int] = set()
        """The symbols that are functions of flags alone."""
        self.gates: dict[int, tuple[int, int]] = {}
        """For a product with a comparison, that comparison and the other factor."""
        self.uses: Counter[int] = Counter()
        """By how many definitions each symbol is mentioned."""
        self.columns: dict[int, Column] = {}
        self._bounds: list[Bound] = []
        self._inputs: list[frozenset[int]] = []
        self._names: dict[LinearForm, int] = {}
        self._random = Random(0)

    def learn(self, definition: Definition, bound: Bound, values: tuple[int, ...]) -> None:
        symbol = len(self._bounds)
        self.table.append(definition, bound, values)
        self._bounds.append(bound)
        self.columns[symbol] = self._column(definition, bound, values)
        self.uses.update([] if isinstance(definition, Regrouped) else list(mentioned(definition)))
        families = [self._inputs[parent] for parent in mentioned(definition)]
        largest = max(families, key=len, default=frozenset([symbol] if isinstance(definition, Element) else []))
        self._inputs.append(largest if all(each <= largest for each in families) else largest.union(*families))
        if isinstance(definition, Regrouped):
            return
        if (parents := mentioned(definition)) and all(map(self.is_discrete, parents)):
            self.logic.add(symbol)
        if isinstance(definition, Sum):
            self._names[definition.form] = symbol
        elif isinstance(definition, Products) and len(definition.terms) == 1 and definition.terms[0][0] == 1:
            _, x, y = definition.terms[0]
            for test, value in ((x, y), (y, x)):
                if isinstance(self.table.definitions[test], NonNegative):
                    self.gates[symbol] = test, value

    def is_flag(self, symbol: int) -> bool:
        """Whether it has so few values that a proof can go through them."""
        return self.table.high[symbol] - self.table.low[symbol] < _MOST_FLAG_VALUES

    def is_discrete(self, symbol: int) -> bool:
        return symbol in self.logic or self.is_flag(symbol)

    def sum_of(self, symbol: int) -> LinearForm | None:
        definition = self.table.definitions[symbol]
        return definition.form if isinstance(definition, Sum) else None

    def opened(self, form: LinearForm, symbol: int) -> LinearForm:
        """With this sum replaced by its definition."""
        coefficient, inner = form.terms[symbol], self.sum_of(symbol)
        assert inner is not None
        return LinearForm.combine([(1, form), (-coefficient, LinearForm.of(symbol)), (coefficient, inner)])

    def name(self, form: LinearForm, bound: Bound) -> tuple[int, int]:
        """The form as (coefficient, symbol). It is the symbol that the translation would give the form."""
        if len(form.terms) == 1 and not form.constant:
            ((symbol, coefficient),) = form.terms.items()
            return coefficient, symbol
        content, rest = form.factored()
        if (symbol := self._names.get(rest)) is None:
            low, high = (bound.low, bound.high) if content > 0 else (bound.high, bound.low)
            least, most = self.table.interval(rest)
            limits = max(least, -(-low // content)), min(most, high // content)
            symbol = self.define(Sum(rest), Bound(*limits, bound.premises))
        return content, symbol

    def bounded(self, form: LinearForm, bound: Bound) -> int:
        """A symbol for the form with just this bound, even if the form has a name with another."""
        return self.define(Regrouped(form, form, NO_PREMISES), bound)

    def multiply(self, x: int, y: int) -> int:
        products = Products(((1, min(x, y), max(x, y)),))
        return self.define(products, product_bound(products, self._bounds))

    def inputs(self, form: LinearForm) -> frozenset[int]:
        """Those that it depends on."""
        return frozenset().union(*(self._inputs[symbol] for symbol in form.terms))

    def certificate(self) -> Certificate:
        """Of the symbols so far, for asking Z3."""
        table, definitions = self.table, tuple(self.table.definitions)
        elements = ((each.buffer, symbol) for symbol, each in enumerate(definitions) if isinstance(each, Element))
        inputs = {name: InputRange(table.low[s], table.high[s], table.sets.get(s, ())) for name, s in elements}
        return Certificate(inputs, definitions, tuple(self._bounds), (), (), (), (), ())

    def values(self, form: LinearForm) -> Column:
        total = np.full(SAMPLES, form.constant, object)
        for symbol, coefficient in form.terms.items():
            total += self.columns[symbol] if coefficient == 1 else self.columns[symbol] * coefficient
        return total

    def _column(self, definition: Definition, bound: Bound, values: tuple[int, ...]) -> Column:
        match definition:
            case Sum(form):
                return self.values(form)
            case Floor(form, divisor):
                return self.values(form) // divisor
            case NonNegative(form):
                return (self.values(form) >= 0).astype(int).astype(object)
            case Products(terms):
                return sum((self.columns[x] * self.columns[y] * c for c, x, y in terms), np.zeros(SAMPLES, object))
        random, (low, high, _) = self._random, bound
        if values:
            return np.array([high, low, *random.choices(values, k=SAMPLES - 2)], object)
        near_the_top = [high - random.randint(0, (high - low) >> shift) for shift in (4, 4, 8, 8, 16, 40)]
        drawn = [high, low, *near_the_top]
        drawn += [random.randint(low, high) for _ in range(len(drawn), _PATTERNED_FROM)]
        return np.array(drawn + [patterned(random, low, high) for _ in range(len(drawn), SAMPLES)], object)
