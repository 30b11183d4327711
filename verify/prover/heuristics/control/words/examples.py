"""Inputs on which to evaluate guards. One that sets a bit spares a question to Z3."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ....trusted.certificate.definitions import Element
from ....trusted.certificate.rules import OPERATIONS
from ....trusted.translation.rewriting import InputLimits, operation
from ....trusted.words.terms import Term
from ...bits.shapes import ones
from ...bits.simulation import SAMPLES, Samples, Simulation
from ...search import Assignment

_PLAIN = SAMPLES // 2
"""From this sample on come those in which all inputs are least, greatest or nearest zero, and then some mostly so."""
_MOSTLY = 48


class Examples(Simulation):
    """A loop with an early exit runs long only if all its elements are alike, which random inputs never are."""

    def __init__(self, limits: InputLimits, given: Mapping[Term, int] | None = None) -> None:
        """Words in `given` have that value in every sample."""
        super().__init__(limits)
        self._given = given or {}

    def of(self, root: Term) -> Samples:
        stack = [root]
        while stack:
            term = stack[-1]
            if term not in self and (missing := [arg for arg in _operands(term) if arg not in self]):
                stack += missing
            else:
                self[stack.pop()]
        return self[root]

    def _free(self, term: Term) -> Samples:
        if term.op == "unwritten" or term in self._given:
            return np.full(SAMPLES, self._given.get(term, 0), np.uint64)
        words = super()._free(term)
        low, high = self.limits.get(term.detail[0], (0, 0)) if term.op == "input" else (0, -1)
        ends = np.array([value & ones(term.bits) for value in (low, high, min(max(0, low), high))], np.uint64)
        is_plain = self.generator.random(_MOSTLY) < np.linspace(1, 0.1, _MOSTLY // 3).repeat(3)
        np.copyto(words[_PLAIN : _PLAIN + _MOSTLY], np.tile(ends, _MOSTLY // 3), where=is_plain)
        return words

    def inputs_at(self, sample: int) -> Assignment:
        return assignment({term: samples.item(sample) for term, samples in self.items() if not term.args}, self.limits)


def _operands(term: Term) -> tuple[Term, ...]:
    return term.args if operation(term) in OPERATIONS else ()


def assignment(words: Mapping[Term, int], limits: InputLimits) -> Assignment:
    """Of those that are elements of buffers of integers."""
    inputs = ((term, limits[term.detail[0]][0]) for term in words if term.op == "input" and term.detail[0] in limits)
    return {Element(*term.detail): low + (words[term] - low) % (1 << term.bits) for term, low in inputs}
