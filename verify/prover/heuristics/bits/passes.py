"""The order of the work: merge what is equal, hide what is still tangled, and spell out the wirings that are left."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

from ...trusted.certificate.rules import WIRING
from ...trusted.translation.rewriting import Hide, InputLimits, Instance, Pass
from ...trusted.words.terms import Term
from ..search import Assignment
from . import drafts
from .cuts import Cuts, Solver
from .shapes import LOGIC, Shapes
from .simulation import Simulation
from .sweeping import Sweep

_DEEP = 3
"""The integer engine learns nothing of a word that lies under so many layers of mixing, and takes long over it."""
_FEW_DEEP_WORDS = 64


class Merging(Enum):
    """Which words are merged. A merge can lose what the integer engine would have seen, so each is worth a try."""

    MIXED = auto()
    """Those that mix bits."""
    NONE = auto()
    ALL = auto()


class BitRewriter:
    """The translation's `Rewriter`."""

    def __init__(self, solver: Solver, replay: Callable[[Assignment], None], merging: Merging) -> None:
        self.solver = solver
        self.replay = replay
        self.merging = merging
        self._stages = [self._hide] if merging is Merging.NONE else [self._sweep, self._hide, self._spell_out]

    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        while self._stages:
            if (found := self._stages.pop(0)(terms, roots, limits)) is not None:
                return found
        return None

    def _sweep(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        shapes = Shapes(limits)
        is_thorough = self.merging is Merging.ALL
        if not any([shapes[term].heat for term in terms]) and not is_thorough:
            self._stages.clear()
            return None
        return Sweep(terms, roots, shapes, Cuts(Simulation(limits), self.solver, self.replay), is_thorough)

    def _hide(self, terms: Sequence[Term], _: Sequence[Term], limits: InputLimits) -> Pass | None:
        shapes, deep = Shapes(limits), set()
        for term in terms:
            shape = shapes[term]
            if term.op in (*LOGIC, "select") and not shape.is_wiring and max(shape.depth, shape.run) >= _DEEP:
                deep.add(term)
        if len(deep) <= (0 if self.merging is Merging.MIXED else _FEW_DEEP_WORDS):
            return None
        return lambda original, _: Hide() if original in deep else None

    def _spell_out(self, terms: Sequence[Term], _: Sequence[Term], limits: InputLimits) -> Pass | None:
        if not any(term.op == WIRING for term in terms):
            return None
        cuts = Cuts(Simulation(limits), self.solver, self.replay)

        def advise(_: Term, term: Term) -> Instance | Hide | None:
            cuts.number(term)
            return (cuts.rule(term, drafts.spelt_out(term)) or Hide()) if term.op == WIRING else None

        return advise
