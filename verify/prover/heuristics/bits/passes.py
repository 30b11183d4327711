"""The order of the work: merge what is equal, hide what is still tangled, and spell out the wirings that are left."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import partial

from ...trusted.certificate.rules import WIRING
from ...trusted.translation.rewriting import Hide, InputLimits, Instance, Pass
from ...trusted.words.terms import Term
from ..search import Assignment
from . import drafts
from .conditions import Conditions, wide_conditions
from .cuts import Cuts, Solver
from .shapes import Shapes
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
        self._passes = self._plan()

    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        self.terms, self.roots, self.limits = terms, roots, limits
        return next(self._passes, None)

    def _plan(self) -> Iterator[Pass]:
        """After each pass that it gives, `terms` and `roots` are those that the pass left."""
        shapes, is_thorough = Shapes(self.limits), self.merging is Merging.ALL
        shapes.find(self.terms)
        if wide := wide_conditions(self.terms, self.roots, shapes):
            conditions = Conditions(wide, shapes, self._cuts())
            yield from (conditions.flatten, conditions.merge, conditions.count)
            shapes.find(self.terms)
        if not (any(shapes[term].heat for term in self.terms) or is_thorough):
            return
        if self.merging is not Merging.NONE:
            yield (sweep := Sweep(self.terms, self.roots, shapes, self._cuts(), is_thorough, is_fine=False))
            if sweep.passed_over:
                shapes.find(self.terms)
                yield Sweep(self.terms, self.roots, shapes, self._cuts(), is_thorough, is_fine=True)
        shapes.find(self.terms)
        deep = {term for term in self.terms if _is_deep(term, shapes)}
        is_worth_a_try = len(deep) <= _FEW_DEEP_WORDS and all(shapes[term].depth <= _DEEP for term in deep)
        if deep and (self.merging is Merging.MIXED or not is_worth_a_try):
            yield lambda original, _: Hide() if original in deep else None
        if any(term.op == WIRING for term in self.terms):
            yield partial(_spelt_out, self._cuts())

    def _cuts(self) -> Cuts:
        return Cuts(Simulation(self.limits), self.solver, self.replay)


def _is_deep(term: Term, shapes: Shapes) -> bool:
    """Whether it adds a layer of mixing to too many others. Arithmetic on such words is still followed."""
    shape = shapes[term]
    if shape.is_wiring or max(shape.depth, shape.run) < _DEEP:
        return False
    if term.op == "select":
        return shape.run >= _DEEP and any(arm.op == "xor" for arm in term.args[1:])
    if term.op == "xor" and shape.run >= _DEEP and term.bits > 1:
        return True
    return term.op in ("and", "xor") and all(shapes[arg].depth < shape.depth for arg in term.args)


def _spelt_out(cuts: Cuts, _: Term, term: Term) -> Instance | Hide | None:
    cuts.number(term)
    return (cuts.rule(term, drafts.spelt_out(term)) or Hide()) if term.op == WIRING else None
