"""Simplifies the graph of terms before it is lowered, by rules that a heuristic proposes and the checker proves.

Invariant: if all `rules` hold then, on every input in range, each root equals its rewritten term for some values of the
hidden words. A term is only ever replaced by the right side of a rule whose left side is that very term, or by a hidden
word, which the lowering takes to be any word at all.

A rule takes a term to have one value wherever it occurs. An address or a rounded float need not, and whether it does
is for the lowering to judge. So every such term stays a root, even if it cancels or is hidden.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from .....model.instructions.bits import POPULATION
from .....model.instructions.integer import UNSIGNED_DIVISION
from ....deadline import GaveUp
from ..certificate.rules import FREE, OPERATIONS, Rule
from ..words.listener import Listener
from ..words.terms import SymbolicWords, Term

HIDDEN = "hidden"
"""The op of a word of which nothing is known. Its detail is the term that it stands for."""
_ONE_VALUED = OPERATIONS | {"input", "blank", "unwritten", "vector", "dot"}

InputLimits = Mapping[str, tuple[int, int]]
"""Of the buffers of integers."""


class Instance(NamedTuple):
    rule: Rule
    leaves: tuple[Term, ...]
    """What its free words stand for, in order."""


class Hide:
    """The advice to forget how a word is computed."""


Pass = Callable[[Term, Term], Instance | Hide | None]
"""Gets each term in order, as it was and with its arguments rewritten. Its advice is about the second."""


class Rewriter(Protocol):
    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        """None ends the rewriting. `terms` is all that the roots depend on, each after its arguments."""
        ...


def operation(term: Term) -> str:
    """Its op, or the name that a gate has for the function that it applies."""
    if term.op != "apply":
        return term.op
    if term.detail is POPULATION:
        return "popc"
    return "div" if term.detail is UNSIGNED_DIVISION.get(term.bits) else term.op


def _require(holds: bool) -> None:
    if not holds:
        raise GaveUp("a rule was applied to a term that it does not fit, which is a bug in warpproof")


class Rewriting:
    """All is done in the constructor."""

    def __init__(
        self,
        words: SymbolicWords,
        roots: Iterable[Term],
        limits: InputLimits,
        rewriter: Rewriter | None,
        listener: Listener,
    ) -> None:
        self._words = words
        self._limits = limits
        self.rules: dict[Rule, None] = {}
        self.rewritten = {root: root for root in roots}
        terms = self._cone()
        self.original = frozenset(terms)
        """All that the roots depended on."""
        self.rewritten |= {term: term for term in terms if operation(term) not in _ONE_VALUED}
        while rewriter and (advise := rewriter.next_pass(terms, tuple(self.rewritten.values()), dict(limits))):
            new: dict[Term, Term] = {}
            for term in terms:
                rebuilt = words.term(term.op, term.bits, tuple([new[arg] for arg in term.args]), term.detail)
                new[term] = self._advised(rebuilt, advise(term, rebuilt))
                listener.rewrote(term, new[term])
            self.rewritten = {root: new[term] for root, term in self.rewritten.items()}
            terms = self._cone()

    def _cone(self) -> tuple[Term, ...]:
        needed, terms = set(self.rewritten.values()), self._words.terms
        for term in reversed(terms):
            if term in needed:
                needed.update(term.args)
        return tuple([term for term in terms if term in needed])

    def _advised(self, term: Term, advice: Instance | Hide | None) -> Term:
        if advice is None:
            return term
        _require(operation(term) in OPERATIONS)
        if isinstance(advice, Hide):
            return self._words.term(HIDDEN, term.bits, (), term)
        rule, leaves = advice
        _require(type(rule) is Rule)
        made = self._instantiated(rule, iter(leaves))
        _require(made[rule.left] is term)
        self.rules[rule] = None
        return made[rule.right]

    def _instantiated(self, rule: Rule, leaves: Iterator[Term]) -> list[Term]:
        """The term of each gate. Equal terms are one object, so those that exist already are found."""
        made: list[Term] = []
        for op, bits, args, detail in rule.gates:
            if op == FREE:
                made.append(leaf := next(leaves))
                _require(type(leaf) is Term and leaf.bits == bits)
                # As in the lowering, unwritten bits may be taken for zeros.
                limits = self._limits.get(leaf.detail[0]) if leaf.op == "input" else None
                _require(detail in (None, (0, 0) if leaf.op == "unwritten" else limits))
                continue
            if op in ("popc", "div"):
                op, detail = "apply", POPULATION if op == "popc" else UNSIGNED_DIVISION[bits]
            made.append(self._words.term(op, bits, tuple([made[arg] for arg in args]), detail))
        return made
