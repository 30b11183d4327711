"""An author has habits: a word, a manner of correcting, and favourite reductions, used wherever they fit."""

from contextlib import suppress

from . import steps
from .steps import Span, Step, UnfitError, fit, is_signed, keep, require

_LAZIEST = 4
"""A reduction leaves at most so many times q."""


class Author:
    def __init__(self, rng, q):
        self.rng, self.q = rng, q
        self.word = rng.choice(steps.TYPES if q < 2**15 else steps.TYPES[2:])
        self.manner = rng.choice(steps.MANNERS)
        self.is_fickle = rng.random() < 0.3
        self._reductions, self._products = self._ranked(steps.REDUCTIONS), self._ranked(steps.PRODUCTS)

    def _ranked(self, kinds):
        return [step for kind in self.rng.sample(kinds, len(kinds)) for step in self.rng.sample(kind, len(kind))]

    def _first_fit(self, candidates, a, accepts=lambda _: True):
        q = self.q
        limits = Span(-_LAZIEST * q if is_signed(self.word) else 0, _LAZIEST * q)
        for candidate in candidates:
            with suppress(UnfitError):
                if (step := candidate(q, a)).span.is_within(limits) and accepts(step):
                    fit(step.span, self.word)
                    return step
        raise UnfitError

    def product(self, a):
        return self._first_fit(self._ranked(steps.PRODUCTS) if self.is_fickle else self._products, a)

    def scaled_reduction(self, a):
        """It may leave a factor, for a table to make up for."""
        return self._first_fit(self._ranked(steps.REDUCTIONS) if self.is_fickle else self._reductions, a)

    def times(self, a, factor):
        step = self.product(a)
        return Step(f"Times<{step.code},{factor}>", step.span)

    def reduction(self, a):
        if self.rng.random() < 0.25:
            return self.times(a, 1)
        width = a.high - a.low
        return self._first_fit(self._reductions, a, lambda s: not s.is_scaled and s.span.high - s.span.low < width)

    def _manner(self):
        return self.rng.choice(steps.MANNERS) if self.is_fickle else self.manner

    def positive(self, a):
        if a.low >= 0:
            return keep(a)
        type_ = "i" + self.word[1:]
        if self.rng.random() < 0.2:
            return steps.raise_(type_, self.q, a)
        return steps.add(type_, self._manner(), -(a.low // self.q), self.q, a)

    def below(self, a, multiple):
        """To [0, multiple * q), by corrections. A wide range is reduced first."""
        q = self.q
        step = self.reduction(a) if a.high - a.low > _LAZIEST * q else keep(a)
        step = step.then(self.positive(step.span))
        while step.span.high >= multiple * q:
            half = max(multiple, 1 << (step.span.high // q).bit_length() - 1)
            step = step.then(steps.subtract(self.word, self._manner(), half, q, step.span))
        return step

    def element(self):
        """The type of the buffers, and the range of the input."""
        q, type_ = self.q, self.word[0] + ("16" if self.q < 2**15 and self.rng.random() < 0.7 else "32")
        spans = [Span(0, q - 1), Span(0, 2 ** q.bit_length() - 1)]
        return type_, self.rng.choice(
            [*spans, Span(1 - q, q - 1), Span(-(q // 2), q // 2)] if is_signed(type_) else spans
        )

    def ending(self, a, element):
        """The last step, which is often to the canonical range."""
        step = self.below(a, 1) if self.rng.random() < 0.75 else self.reduction(a)
        require(step.span.is_within(steps.span_of(element)))
        return step
