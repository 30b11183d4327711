"""Exact integer arithmetic on forms.

Invariant: each result equals what its method says, provided that the claims and bounds recorded so far hold. The
adviser proposes every quotient and comparison, and none is used without being recorded as a claim.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import index

from ..certificate.claims import Equation, FloorClaim, Range, SignClaim
from ..certificate.definitions import Products, Sum
from ..certificate.forms import LinearForm
from .restating import Restater
from .theory import Theory
from .wide import WideAdviser

Multiple = tuple[int, int | None]
"""coefficient * symbol, or the coefficient alone."""


class Integers:
    def __init__(self, theory: Theory, check_time: Callable[[], None]) -> None:
        self.theory = theory
        self.adviser = theory.adviser
        self.check_time = check_time
        self._floors: dict[tuple[LinearForm, int], LinearForm] = {}
        self._tests: dict[LinearForm, LinearForm] = {}
        self._equalities: dict[LinearForm, LinearForm] = {}
        """Bits that are set only where a form is zero."""
        self._restate = self.adviser.restate if isinstance(self.adviser, Restater) else None
        self._zeros: dict[LinearForm, LinearForm] = {}
        self.is_wide = isinstance(self.adviser, WideAdviser)
        if isinstance(self.adviser, WideAdviser):
            self.adviser.begin(theory.define)

    def announce(self, ranges: tuple[Range, ...], equations: Mapping[Equation, LinearForm]) -> None:
        if isinstance(self.adviser, WideAdviser):
            self.adviser.foresee(ranges, equations)

    def restated(self, form: LinearForm) -> LinearForm:
        """The same value, perhaps in a form that was met before."""
        if self._restate is None or not form.terms or (restatement := self._restate(form)) is None:
            return form
        factor, zero, modulus, premises = restatement
        if zero not in self._zeros:
            self._zeros[zero] = zero
            # This says that 0 <= zero + modulus - 1 < 2 modulus - 1, where the only multiple of the modulus is zero.
            self.theory.claims.append(FloorClaim(zero + (modulus - 1), 2 * modulus - 1, LinearForm(), premises))
            self.theory.lemmas.append(Equation(zero, modulus))
        # Only what is recorded is validated. An equal form of numpy's integers could wrap, and so could the factor.
        return form - self._zeros[zero] * index(factor)

    def floor(self, form: LinearForm, divisor: int) -> LinearForm:
        if divisor == 1:
            return form
        if not (form := self.restated(form)).terms:
            return LinearForm(form.constant // divisor)
        if (quotient := self._floors.get((form, divisor))) is None:
            quotient, premises = self.adviser.floor(form, divisor, self.theory.define)
            self.theory.claims.append(FloorClaim(form, divisor, quotient, premises))
            self._floors[form, divisor] = quotient
        return quotient

    def test(self, form: LinearForm) -> LinearForm:
        """1 if form >= 0, else 0."""
        if not (form := self.restated(form)).terms:
            return LinearForm(int(form.constant >= 0))
        if form not in self._tests:
            bit, premises = self.adviser.test(form, self.theory.define)
            self.theory.claims.append(SignClaim(form, bit, premises))
            self._tests[form] = bit
        return self._tests[form]

    def is_zero(self, form: LinearForm) -> LinearForm:
        signs = self.test(form), self.test(-form)
        bit = self.test(signs[0] + signs[1] - 2) if self.is_wide else self.gate(*signs)
        if form.terms:
            self._equalities[bit] = form
        return bit

    def multiple(self, form: LinearForm) -> Multiple:
        if not (form := self.restated(form)).terms:
            return form.constant, None
        if len(form.terms) == 1 and not form.constant:
            ((symbol, coefficient),) = form.terms.items()
            return coefficient, symbol
        content, rest = form.factored()
        if (symbol := self.theory.symbols.get(definition := Sum(rest))) is None:
            symbol = self.theory.define(definition, self.adviser.bound(rest))
        return content, symbol

    def magnitude(self, multiple: Multiple) -> int:
        coefficient, symbol = multiple
        if symbol is None:
            return abs(coefficient)
        low, high, _ = self.theory.bounds[symbol]
        return abs(coefficient) * max(-low, high)

    def named(self, form: LinearForm) -> LinearForm:
        """The same value as a multiple of one symbol, which keeps its bounds and makes later forms short."""
        coefficient, symbol = self.multiple(form)
        return form if symbol is None else LinearForm(0, {symbol: coefficient})

    def tidied(self, form: LinearForm) -> LinearForm:
        return self.named(form) if self.adviser.deserves_a_name(form) else form

    def as_word(self, form: LinearForm) -> LinearForm:
        """The value of a word that has just been read, as the adviser names it."""
        if not (self.is_wide and isinstance(self.adviser, WideAdviser) and form.terms):
            return form
        same, premises = self.adviser.word(form)
        if same == form:
            return form
        self.theory.claims.append(FloorClaim(form, 1, same, premises))
        return same

    def dot(self, pairs: Iterable[tuple[Multiple, Multiple]]) -> LinearForm:
        """The sum of the pairs' products."""
        self.check_time()
        constant, linear, products = 0, defaultdict(int), []
        for (a, s), (b, t) in pairs:
            if s is not None and t is not None:
                products.append((a * b, s, t) if s < t else (a * b, t, s))
            elif (symbol := t if s is None else s) is None:
                constant += a * b
            else:
                linear[symbol] += a * b
        if len(products) == 1:
            # The coefficient stays outside, so that (x y) k and x (y k) are multiples of the same symbol.
            coefficient, s, t = products[0]
            linear[self.theory.multiply(Products(((1, s, t),)))] += coefficient
        elif products:
            linear[self.theory.multiply(Products(tuple(products)))] += 1
        return LinearForm(constant, {symbol: coefficient for symbol, coefficient in linear.items() if coefficient})

    def product(self, x: LinearForm, y: LinearForm) -> LinearForm:
        if x.terms and y.terms:
            return self.dot([(self.multiple(x), self.multiple(y))])
        return x * y.constant if x.terms else y * x.constant

    def choice(self, bit: LinearForm, if_set: LinearForm, if_clear: LinearForm) -> LinearForm:
        if -bit + 1 in self._equalities:
            bit, if_set, if_clear = -bit + 1, if_clear, if_set
        change = if_set - if_clear
        if zero := self._equalities.get(bit):
            # Where the bit is set this form is zero, so any multiple of it may be left out.
            symbol = max(zero.terms)
            change -= zero * (change.terms.get(symbol, 0) // zero.terms[symbol])
        return if_clear + self.gate(bit, change)

    def gate(self, bit: LinearForm, value: LinearForm) -> LinearForm:
        """bit * value, multiplied out over the bit's symbols, so that bounds can go by cases on them."""
        if self.is_wide and (value.terms or abs(value.constant) > 1):
            bit = self.test(bit - 1)
        parts = [(bit.constant, value)]
        for symbol, coefficient in bit.terms.items():
            factor, rest = LinearForm.of(symbol), value
            if symbol in value.terms and self.theory.bounds[symbol][:2] == (0, 1):
                # A bit is its own square.
                rest = value - (factor - 1) * value.terms[symbol]
            parts.append((coefficient, self.product(factor, rest)))
        return LinearForm.combine(parts)
