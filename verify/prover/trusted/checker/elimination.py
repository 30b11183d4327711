"""Bounds of a form in exact integers, by replacing symbols with what defines them, as in Fourier-Motzkin elimination.

Invariant: `scale` is positive, scale * value <= form, and no slack is negative, on every input of the case at hand.
A sum is replaced by its terms, a quotient by one side of the inequality that defines it, and a test by each of its
outcomes. These mention earlier symbols only, so the bounds of later ones are never used. Which symbols are replaced
decides only how tight the result is.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from math import gcd, inf

from ..certificate.definitions import Definition, Floor, NonNegative, Products, Sum
from ..certificate.forms import LinearForm

Terms = dict[int, int]
"""Coefficients by symbol, with the constant among them."""
Choice = Callable[[Collection[int]], int | None]
"""Picks one of these symbols to be replaced next, or none."""

_CONSTANT = -1
_MOST_STEPS = 300
_MOST_SPLITS = 3
_SHORT = 12


def gate_of(definitions: Sequence[Definition], symbol: int) -> tuple[int, int] | None:
    """(test, value), if the symbol is their product."""
    definition = definitions[symbol]
    if isinstance(definition, Products) and len(definition.terms) == 1 and definition.terms[0][0] == 1:
        _, x, y = definition.terms[0]
        for test, value in ((y, x), (x, y)):
            if isinstance(definitions[test], NonNegative):
                return test, value
    return None


def _terms(form: LinearForm) -> Terms:
    return form.terms | {_CONSTANT: form.constant}


def _sum(a: int, x: Terms, b: int, y: Terms) -> Terms:
    """a x + b y, for a positive a."""
    total = x.copy() if a == 1 else {symbol: a * c for symbol, c in x.items()}
    for symbol, c in y.items():
        if coefficient := total.get(symbol, 0) + b * c:
            total[symbol] = coefficient
        else:
            total.pop(symbol, None)
    return total


def _above(form: Terms, symbol: int, dividend: LinearForm, divisor: int) -> Terms:
    """At least divisor * form, where the symbol is floor(dividend / divisor)."""
    if not (coefficient := form.get(symbol)):
        return _sum(divisor, form, 0, {})
    remainder = _terms(dividend)
    remainder[symbol] = -divisor
    if coefficient < 0:
        remainder[_CONSTANT] -= divisor - 1
    # What is added is not negative: the remainder if the coefficient is positive, else its shortfall from the most.
    return _sum(divisor, form, coefficient, remainder)


class Elimination:
    def __init__(self, definitions: Sequence[Definition], lows: Sequence[int], highs: Sequence[int]) -> None:
        self._definitions = definitions
        self._lows = lows
        self._highs = highs
        self._steps_left = 0
        self.used: set[int] = set()
        """The symbols whose definitions the latest bound may rest on."""

    def upper(self, form: LinearForm, sign: int, choose: Choice, enough: int | None = None) -> int:
        """At least sign * form, where the sign is 1 or -1. The search ends at any bound that is `enough`."""
        self.used, self._steps_left = set(), _MOST_STEPS
        # Without their common factor the terms are still an integer, whose bound may be rounded down.
        content, constant = gcd(*form.terms.values()) or 1, sign * form.constant
        terms = {symbol: sign * c // content for symbol, c in form.terms.items()}
        goal = -inf if enough is None else (enough - constant) // content
        return constant + content * self._upper(terms, 1, [], choose, goal, _MOST_SPLITS)

    def _highest(self, form: Terms) -> int:
        lows, highs, total = self._lows, self._highs, 0
        for symbol, c in form.items():
            total += c if symbol == _CONSTANT else c * (highs[symbol] if c > 0 else lows[symbol])
        return total

    def _upper(self, form: Terms, scale: int, slacks: list[Terms], choose: Choice, goal: float, splits: int) -> int:
        best = self._highest(form) // scale
        while self._steps_left > 0 and form.keys() - {_CONSTANT}:
            self._steps_left -= 1
            for slack in slacks:
                opposed = max([s for s, c in slack.items() if c * form.get(s, 0) < 0], default=_CONSTANT)
                if opposed != _CONSTANT and best > goal:
                    ours, theirs = abs(form[opposed]), abs(slack[opposed])
                    eased, others = _sum(theirs, form, ours, slack), [other for other in slacks if other is not slack]
                    best = min(best, self._upper(eased, scale * theirs, others, choose, goal, splits))
            if best <= goal or (symbol := choose(set(form).union(*slacks) - {_CONSTANT})) is None:
                break
            self.used.add(symbol)
            definition = self._definitions[symbol]
            if isinstance(definition, Sum | Floor):
                divisor = definition.divisor if isinstance(definition, Floor) else 1
                if divisor > 1 and len(form) > _SHORT:
                    best = min(best, self._highest(form) // scale)
                form, scale = _above(form, symbol, definition.form, divisor), scale * divisor
                slacks = [_above(slack, symbol, definition.form, divisor) for slack in slacks]
                # To save time, a long form is bounded only before a quotient is replaced, and at the end.
                if len(form) <= _SHORT:
                    best = min(best, self._highest(form) // scale)
                continue
            test = gate[0] if (gate := gate_of(self._definitions, symbol)) else symbol
            if splits and isinstance(tested := self._definitions[test], NonNegative):
                self.used.add(test)
                bounds = []
                for outcome, slack in ((0, -tested.form - 1), (1, tested.form)):
                    given = [self._given(each, test, outcome) for each in (form, *slacks)]
                    bounds.append(self._upper(given[0], scale, [*given[1:], _terms(slack)], choose, goal, splits - 1))
                best = min(best, max(bounds))
            break
        return min(best, self._highest(form) // scale) if len(form) > _SHORT else best

    def _given(self, form: Terms, test: int, outcome: int) -> Terms:
        """The same, where the test has this outcome."""
        given = form
        for symbol, c in form.items():
            if symbol == test:
                given = _sum(1, given, c, {symbol: -1, _CONSTANT: outcome})
            elif symbol > test and (gate := gate_of(self._definitions, symbol)) and gate[0] == test:
                self.used.add(symbol)
                given = _sum(1, given, c, {symbol: -1, gate[1]: outcome})
        return given
