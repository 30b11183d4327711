"""An upper bound of a form in one case, by substituting backwards.

The latest symbol goes first. A sum is replaced by its definition, and a quotient by (dividend - remainder) / divisor.
Along a chain of carries the remainders then cancel, and only the words that the chain drops are left to be bounded.

Invariant: scale * form = conditional + active + settled, as polynomials once the `opened` symbols are replaced by
their definitions. In the case, `conditional` is at most `_credit`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from heapq import heapify, heappop, heappush
from math import gcd

from ....trusted.certificate.definitions import Products, Sum
from ....trusted.certificate.forms import LinearForm
from .cases import Case, Fact


def _form(terms: dict[int, int], constant: int = 0) -> LinearForm:
    return LinearForm(constant, {symbol: coefficient for symbol, coefficient in terms.items() if coefficient})


class Substitution:
    def __init__(self, form: LinearForm, case: Case, ignored: Collection[Fact] = ()) -> None:
        self.form, self.case, self.ledger = form, case, case.ledger
        self.scale = 1
        self.steps = 0
        self.opened: set[int] = set()
        self.gates: set[int] = set()
        """Those whose definitions the bound of `conditional` rests on."""
        self.used: list[Fact] = []
        self.products: dict[int, int] = {}
        """The settled products of two words, with their coefficients."""
        self.blocker: int | None = None
        """The condition of a select that the case leaves open. Nothing goes on past it."""
        self._lows, self._highs = self.ledger.table.low, self.ledger.table.high
        self._active, self._constant = dict(form.terms), form.constant
        self._settled: dict[int, int] = defaultdict(int)
        self._conditional: dict[int, int] = defaultdict(int)
        self._conditional_constant = self._credit = 0
        self._total = self.ledger.table.interval(form)[1]
        self._queue = [-symbol for symbol in form.terms]
        heapify(self._queue)
        self._unused = [fact for fact in case.facts if fact not in ignored]
        self._losses: dict[int, int] = defaultdict(int)
        """For each flag, how wide the term is that took its place."""
        self._reached = self.ledger.values(form)[case.samples]
        """On each sample, the form plus all that the steps so far have given away."""

    @property
    def bound(self) -> int:
        return (self._total + self._credit) // self.scale

    @property
    def is_finished(self) -> bool:
        return self.blocker is not None or not self._queue

    @property
    def is_past_flags(self) -> bool:
        """Whether all that is left is older than the flags that the case assumes."""
        return not self._queue or -self._queue[0] < min(self.case.assumed, default=-self._queue[0] + 1)

    def cannot_go_below(self, limit: int) -> bool:
        return len(self._reached) > 0 and self._reached.max() >= limit * self.scale

    def costliest_flags(self) -> list[int]:
        """Those whose values, if they were known, might lower the bound."""
        flags = [flag for flag, loss in self._losses.items() if loss >= self.scale]
        return sorted(flags, key=self._losses.__getitem__, reverse=True)

    def parts(self) -> tuple[LinearForm, LinearForm]:
        """Two forms that are the same polynomial. The interval of the second gives the bound."""
        conditional = _form(self._conditional, self._conditional_constant)
        rest = LinearForm.combine([(1, _form(each)) for each in (self._active, self._settled, self.products)])
        return self.form * self.scale - conditional, rest + self._constant

    def bound_with(self, highest_of_products: int) -> int:
        """If the sum of `products` is known to be at most this."""
        plain = self.ledger.table.interval(_form(self.products))[1]
        return (self._total + self._credit - plain + highest_of_products) // self.scale

    def step(self) -> bool:
        """Returns whether it gave anything away."""
        self.steps += 1
        if self._unused and self._use_a_fact():
            return True
        ledger, case = self.ledger, self.case
        symbol = -heappop(self._queue)
        if not self._active[symbol]:
            del self._active[symbol]
            return False
        definition = ledger.table.definitions[symbol]
        if case.assumed and ledger.is_discrete(symbol) and (value := case.value(symbol)) is not None:
            self._conditional[symbol] += (coefficient := self._take(symbol))
            self._credit += coefficient * value
        elif isinstance(definition, Sum):
            self.opened.add(symbol)
            self._add(self._take(symbol), definition.form)
        elif symbol in ledger.gates:
            self._pass_gate(symbol)
        elif symbol in ledger.remainders:
            self._eliminate(symbol)
            return True
        elif isinstance(definition, Products):
            self._put(self.products, symbol, self._take(symbol))
        else:
            self._settle(symbol, self._take(symbol), symbol)
            return True
        return False

    def _highest(self, symbol: int, coefficient: int) -> int:
        return coefficient * (self._highs[symbol] if coefficient > 0 else self._lows[symbol])

    def _take(self, symbol: int) -> int:
        coefficient = self._active.pop(symbol)
        self._total -= self._highest(symbol, coefficient)
        return coefficient

    def _put(self, terms: dict[int, int], symbol: int, coefficient: int) -> None:
        before = terms.get(symbol, 0)
        terms[symbol] = before + coefficient
        self._total += self._highest(symbol, before + coefficient) - self._highest(symbol, before)

    def _add(self, factor: int, form: LinearForm, but: int | None = None) -> None:
        self._constant += factor * form.constant
        self._total += factor * form.constant
        for symbol, coefficient in form.terms.items():
            if symbol != but:
                if symbol not in self._active:
                    heappush(self._queue, -symbol)
                self._put(self._active, symbol, factor * coefficient)

    def _make_divisible(self, coefficient: int, divisor: int) -> None:
        if (factor := abs(divisor) // gcd(coefficient, divisor)) == 1:
            return
        for terms in (self._active, self._settled, self._conditional, self.products, self._losses):
            for symbol in terms:
                terms[symbol] *= factor
        self.scale *= factor
        self._total *= factor
        self._credit *= factor
        self._constant *= factor
        self._conditional_constant *= factor
        self._reached = self._reached * factor

    def _settle(self, symbol: int, coefficient: int, cause: int) -> None:
        before, total = self._settled[symbol], self._total
        self._put(self._settled, symbol, coefficient)
        self._reached = self._reached + (
            self._total - total - self.ledger.columns[symbol][self.case.samples] * coefficient
        )
        if self.ledger.is_discrete(cause):
            self._losses[cause] = abs(before + coefficient) * (self._highs[symbol] - self._lows[symbol])

    def _eliminate(self, quotient: int) -> None:
        remainder = self.ledger.remainders[quotient]
        equation = self.ledger.sum_of(remainder)
        assert equation is not None
        self._make_divisible(self._active[quotient], equation.terms[quotient])
        factor = self._take(quotient) // equation.terms[quotient]
        self.opened.add(remainder)
        self._add(-factor, equation, but=quotient)
        self._settle(remainder, factor, quotient)

    def _pass_gate(self, gate: int) -> None:
        test, value = self.ledger.gates[gate]
        if (outcome := self.case.value(test)) is None:
            self.blocker = test
            return
        self.gates.add(gate)
        self._conditional[gate] += (coefficient := self._take(gate))
        if outcome:
            self._conditional[value] -= coefficient
            self._add(coefficient, LinearForm.of(value))

    def _use_a_fact(self) -> bool:
        """Adds a multiple of a slack, if that cancels its dominant symbol. All later uses of that have been seen."""
        for fact in self._unused:
            if fact.flag < -self._queue[0]:
                continue
            for pivot, slack in fact.views:
                if self._active.get(pivot, 0) * slack.terms[pivot] < 0:
                    self._make_divisible(self._active[pivot], slack.terms[pivot])
                    factor = -self._active[pivot] // slack.terms[pivot]
                    self._add(factor, slack)
                    self._conditional_constant -= factor * slack.constant
                    for symbol, coefficient in slack.terms.items():
                        self._conditional[symbol] -= factor * coefficient
                    self._reached = self._reached + self.ledger.values(slack)[self.case.samples] * factor
                    self._unused.remove(fact)
                    self.used.append(fact)
                    return True
        return False
