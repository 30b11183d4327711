"""Other ways to write a dividend, which may show that its quotient is no new number."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....trusted.certificate.definitions import NO_PREMISES, NonNegative, Premises
from ....trusted.certificate.forms import LinearForm
from ..ledger import Ledger

_OPENINGS = 6
_LONGEST_VIEW = 12
_OPENINGS_OF_A_MULTIPLE = 60
_UNWRAPPINGS = 16


class View(NamedTuple):
    """form = divisor * whole + rest, given the premises."""

    whole: LinearForm
    rest: LinearForm
    divisor: int
    premises: Premises

    @staticmethod
    def of(form: LinearForm, divisor: int, premises: Premises = NO_PREMISES, centred: bool = True) -> View:
        """Unless `centred`, only exact multiples go into the whole."""
        if centred:
            whole = {symbol: (c + (divisor - 1) // 2) // divisor for symbol, c in form.terms.items()}
        else:
            whole = {symbol: c // divisor for symbol, c in form.terms.items() if c % divisor == 0}
        taken = LinearForm(form.constant // divisor, {symbol: c for symbol, c in whole.items() if c})
        return View(taken, form - taken * divisor, divisor, premises)

    def rewritten(self, rest: LinearForm, premises: Premises) -> View:
        """With a rest that equals this one, given these further premises."""
        view = View.of(rest, self.divisor, self.premises | premises)
        return view._replace(whole=self.whole + view.whole)

    def opened(self, ledger: Ledger, symbol: int) -> View:
        return self.rewritten(ledger.opened(self.rest, symbol), frozenset([symbol]))

    def quotients(self, ledger: Ledger) -> range:
        """Those that the rest may have."""
        low, high = ledger.table.interval(self.rest)
        return range(low // self.divisor, high // self.divisor + 1)

    def span(self, ledger: Ledger) -> int:
        quotients = self.quotients(ledger)
        return quotients.stop - quotients.start - 1


def openings(ledger: Ledger, view: View, only_words: bool) -> Iterator[View]:
    """With ever more sums opened: first those that may cancel a term, and else the latest.

    `only_words` opens just those whose wrap-around then drops out.
    """

    def opens(symbol: int, coefficient: int) -> bool:
        if ledger.sum_of(symbol) is None or ledger.is_discrete(symbol):
            return False
        wraps_at = coefficient * ledger.divisors.get(symbol, view.divisor)
        return not only_words or (abs(coefficient).bit_count() == 1 and wraps_at % view.divisor == 0)

    def meets_others(symbol: int) -> bool:
        inner = ledger.sum_of(symbol) or LinearForm()
        return any(each in view.rest.terms and not ledger.is_discrete(each) for each in inner.terms)

    for _ in range(_OPENINGS):
        if not (sums := [symbol for symbol, coefficient in view.rest.terms.items() if opens(symbol, coefficient)]):
            return
        view = view.opened(ledger, max(sums, key=lambda symbol: (meets_others(symbol), symbol)))
        if sum(not ledger.is_discrete(symbol) for symbol in view.rest.terms) > _LONGEST_VIEW:
            return
        yield view


def unwrappings(ledger: Ledger, view: View) -> Iterator[View]:
    """With ever more words as they would be had they not wrapped, the latest first, whatever they are multiplied by.

    Barrett's estimate may itself overflow, since only the low word of its product with the modulus is needed.
    """
    for _ in range(_UNWRAPPINGS):
        words = [
            symbol
            for symbol, coefficient in view.rest.terms.items()
            if ledger.sum_of(symbol) is not None
            and not ledger.is_discrete(symbol)
            and coefficient * ledger.divisors.get(symbol, view.divisor) % view.divisor == 0
        ]
        if not words:
            return
        yield (view := view.opened(ledger, max(words)))


def as_multiple(ledger: Ledger, form: LinearForm, divisor: int) -> View | None:
    """A view with a rest of zero, if opening sums gives one."""
    view = View.of(form, divisor)
    for _ in range(_OPENINGS_OF_A_MULTIPLE):
        if not view.rest.terms:
            return None if view.rest.constant else view
        definition = ledger.table.definitions[latest := max(view.rest.terms)]
        if isinstance(definition, NonNegative) and ledger.table.interval(definition.form) == (-1, 0):
            # A test of one bit is that bit, as where the modulus is added to an odd number before it is halved.
            change = (definition.form + 1 - LinearForm.of(latest)) * view.rest.terms[latest]
            view = view.rewritten(view.rest + change, frozenset([latest]))
        elif ledger.sum_of(latest) is not None:
            view = view.opened(ledger, latest)
        else:
            break
    return None
