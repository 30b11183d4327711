"""Exact integer arithmetic on forms. The normaliser proposes each non-linear result, and it is recorded as a claim."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .forms import Form
from .normaliser import Normaliser
from .theory import Bound, Products, RangeClaim, Sum, TestClaim, Theory


class Integers:
    def __init__(self, theory: Theory, normaliser: Normaliser, check_time: Callable[[], None]) -> None:
        self.theory = theory
        self.normaliser = normaliser
        self.check_time = check_time
        self._floors: dict[tuple[Form, int], Form] = {}
        self._tests: dict[Form, Form] = {}

    def floor(self, form: Form, divisor: int) -> Form:
        if divisor == 1 or not form.terms:
            return form if divisor == 1 else Form(form.constant // divisor)
        if (form, divisor) not in self._floors:
            quotient, premises = self.normaliser.floor(form, divisor)
            self.theory.claims.append(RangeClaim(form - quotient * divisor, Bound(0, divisor - 1, premises)))
            self._floors[form, divisor] = quotient
        return self._floors[form, divisor]

    def test(self, form: Form) -> Form:
        """1 if form >= 0, else 0."""
        if not form.terms:
            return Form(int(form.constant >= 0))
        if form not in self._tests:
            answer = self.normaliser.test(form)
            self.theory.claims.append(TestClaim(form, answer))
            self._tests[form] = answer.form
        return self._tests[form]

    def _as_multiple(self, form: Form) -> tuple[int, int]:
        """A form that is not constant, as coefficient * symbol."""
        content, rest = form.factored()
        if len(rest.terms) == 1 and not rest.constant:
            return content, next(iter(rest.terms))
        known = self.theory.symbols.get(Sum(rest))
        return content, self.theory.define(Sum(rest), self.normaliser.bound(rest)) if known is None else known

    def named(self, form: Form) -> Form:
        """The same value as a multiple of one symbol, which keeps its bounds and makes later forms short."""
        if not form.terms:
            return form
        coefficient, symbol = self._as_multiple(form)
        return Form(0, {symbol: coefficient})

    def tidied(self, form: Form) -> Form:
        return self.named(form) if self.normaliser.deserves_a_name(form) else form

    def dot(self, pairs: Iterable[tuple[Form, Form]]) -> Form:
        """The sum of the pairs' products."""
        self.check_time()
        linear, products = [], []
        for x, y in pairs:
            if x.terms and y.terms:
                (a, s), (b, t) = self._as_multiple(x), self._as_multiple(y)
                products.append((a * b, min(s, t), max(s, t)))
            else:
                linear.append((y.constant, x) if x.terms else (x.constant, y))
        if len(products) == 1:
            # The coefficient stays outside, so that (x y) k and x (y k) are multiples of the same symbol.
            coefficient, s, t = products[0]
            linear.append((coefficient, Form.of(self.theory.multiply(Products(((1, s, t),))))))
        elif products:
            linear.append((1, Form.of(self.theory.multiply(Products(tuple(products))))))
        return Form.combine(linear)

    def product(self, x: Form, y: Form) -> Form:
        return self.dot([(x, y)])

    def gate(self, bit: Form, value: Form) -> Form:
        """bit * value, multiplied out over the bit's symbols, so that bounds can go by cases on them."""
        parts = [(coefficient, self.product(Form.of(symbol), value)) for symbol, coefficient in bit.terms.items()]
        return Form.combine([(bit.constant, value), *parts])
