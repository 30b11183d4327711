"""One case of a proof by cases: values for some flags, and what follows from them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....trusted.certificate.definitions import Floor, NonNegative, Products, Sum, mentioned
from ....trusted.certificate.forms import LinearForm
from ..ledger import SAMPLES, Ledger

_OPENINGS = 4
_MOST_FLAGS = 64


class Fact(NamedTuple):
    """Because of this flag's value, slack >= 0."""

    flag: int
    slack: LinearForm
    views: tuple[tuple[int, LinearForm], ...]
    """The same slack with ever more sums opened, each with the symbol that dominates it."""


class Case:
    def __init__(self, ledger: Ledger, parent: Case | None = None, flag: int = 0, value: int = 0) -> None:
        self.ledger = ledger
        self.assumed: dict[int, int] = {}
        self.facts: list[Fact] = []
        """The newest first."""
        self.premises: set[int] = set()
        """The definitions from which all follows that was asked of this case."""
        self.samples = np.arange(SAMPLES)
        """Those that lie in it."""
        self._limits: dict[int, tuple[int, int]] = {}
        if parent is not None:
            self.assumed = parent.assumed | {flag: value}
            self.premises = parent.premises | {flag}
            slacks = [] if flag in ledger.logic else self._slacks(flag, value)
            self.facts = [*(self._fact(flag, slack) for slack in slacks), *parent.facts]
            self.samples = parent.samples[ledger.columns[flag][parent.samples] == value]

    def split(self, flag: int) -> list[Case]:
        values = range(self.ledger.table.low[flag], self.ledger.table.high[flag] + 1)
        return [Case(self.ledger, self, flag, value) for value in values]

    def _slacks(self, flag: int, value: int) -> list[LinearForm]:
        match self.ledger.table.definitions[flag]:
            case NonNegative(form):
                return [form if value else -form - 1]
            case Floor(form, divisor):
                return [form - value * divisor, -form + ((value + 1) * divisor - 1)]
            case Sum(form):
                return [form - value, -form + value]
        return []

    def _fact(self, flag: int, slack: LinearForm) -> Fact:
        ledger, table, views, view = self.ledger, self.ledger.table, [], slack
        for _ in range(_OPENINGS):
            *_, pivot = max(
                (not ledger.is_discrete(s), abs(c) * (table.high[s] - table.low[s]), s) for s, c in view.terms.items()
            )
            views.append((pivot, view))
            if ledger.sum_of(pivot) is None:
                break
            self.premises.add(pivot)
            if not (view := ledger.opened(view, pivot)).terms:
                break
        return Fact(flag, slack, tuple(views))

    @property
    def is_contradictory(self) -> bool:
        """Whether the flags give one of their functions another value than is assumed of it."""
        functions = (symbol for symbol in self.assumed if symbol in self.ledger.logic)
        return any(not low <= self.assumed[s] <= high for s in functions for low, high in [self._derived_range(s)])

    def value(self, symbol: int) -> int | None:
        """If the case decides it."""
        if symbol not in self.ledger.logic:
            return self.assumed.get(symbol)
        low, high = self._range(symbol)
        return low if low == high else None

    def _range(self, symbol: int) -> tuple[int, int]:
        table = self.ledger.table
        if symbol in self.assumed:
            return self.assumed[symbol], self.assumed[symbol]
        if symbol not in self.ledger.logic or not self.assumed:
            return table.low[symbol], table.high[symbol]
        if symbol not in self._limits:
            self._limits[symbol] = self._derived_range(symbol)
            self.premises.add(symbol)
        return self._limits[symbol]

    def _derived_range(self, symbol: int) -> tuple[int, int]:
        definition = self.ledger.table.definitions[symbol]
        if isinstance(definition, Products):
            parts = [[c * a * b for a in self._range(x) for b in self._range(y)] for c, x, y in definition.terms]
            return sum(map(min, parts)), sum(map(max, parts))
        assert isinstance(definition, Sum | Floor | NonNegative)
        parts = [[c * end for end in self._range(s)] for s, c in definition.form.terms.items()]
        low, high = (definition.form.constant + sum(map(end, parts)) for end in (min, max))
        if isinstance(definition, Floor):
            return low // definition.divisor, high // definition.divisor
        return (int(low >= 0), int(high >= 0)) if isinstance(definition, NonNegative) else (low, high)

    def reason(self) -> int | None:
        """A flag that is still open behind a condition that is assumed."""
        conditions = (symbol for symbol in reversed(self.assumed) if symbol in self.ledger.logic)
        return next((flag for flag in map(self.flag_for, conditions) if flag is not None), None)

    def flag_for(self, symbol: int) -> int | None:
        """The flag to split on for the value of a discrete symbol: if possible, one that can decide it alone."""
        flags = list(self._open_flags(symbol))
        if len(flags) > 1:
            for flag in flags:
                if any(case.value(symbol) is not None for case in self.split(flag)):
                    return flag
        return flags[0] if flags else None

    def _open_flags(self, symbol: int) -> Iterator[int]:
        """The nearest first."""
        queue = [symbol]
        for each in queue:
            if len(queue) > _MOST_FLAGS * 4 or (self.value(each) is not None and each != symbol):
                continue
            if each in self.ledger.logic:
                queue += [s for s in dict.fromkeys(mentioned(self.ledger.table.definitions[each])) if s not in queue]
            elif each not in self.assumed:
                yield each
