"""Asks Z3, in bit vectors, whether a bit can be set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from .....backends.cases.parts.claim import Assumption
from ....deadline import Deadline
from ...trusted.certificate.rules import FREE, OPERATIONS, Gate, Rule
from ...trusted.translation.rewriting import Instance, operation
from ...trusted.words.terms import Term
from ..bits import Solver
from ..bits.cuts import Circuit, _detail
from ..bits.shapes import ones

_CUTS = (48, 600, 8000)
"""How many of the nearest operations Z3 gets, in turn."""
_PATIENCE = 2000

Model = dict[Term, int]


def _nearest_operations(root: Term) -> Iterator[Term]:
    queue, seen = [root], {root}
    for term in queue:
        if term.args and operation(term) in OPERATIONS:
            yield term
            queue += [arg for arg in dict.fromkeys(term.args) if arg not in seen]
            seen.update(term.args)


class Questions:
    def __init__(self, assumptions: Iterable[Assumption], deadline: Deadline) -> None:
        self.limits = {each.name: each.limits for each in assumptions if each.dtype.kind in "iu" and not each.limbs}
        self.solver = Solver(deadline)
        self.solver.patience = _PATIENCE

    def settle(self, bit: Term) -> Instance | Model | None:
        """The rule that it is clear, or inputs that set it, or None if Z3 could not tell."""
        operations, opened = _nearest_operations(bit), []
        for size in _CUTS:
            opened += islice(operations, size - len(opened))
            circuit, leaves = self._circuit(bit, set(opened))
            if (answer := self.solver.decide(circuit)) is None:
                return None
            if isinstance(answer, Rule):
                return Instance(answer, leaves)
            if len(opened) < size:
                return dict(zip(leaves, answer))
        return None

    def _circuit(self, bit: Term, opened: set[Term]) -> tuple[Circuit, tuple[Term, ...]]:
        """Its gates are in an order that depends on its shape alone, so one answer serves all threads."""
        numbers: dict[Term, int] = {}
        gates, leaves, stack = [], [], [bit]
        while stack:
            term = stack[-1]
            if term in numbers:
                stack.pop()
            elif term in opened and (missing := [arg for arg in term.args if arg not in numbers]):
                stack += missing
            elif term in opened or term.op == "const":
                numbers[term] = len(gates)
                gates.append(Gate(operation(term), term.bits, tuple([numbers[a] for a in term.args]), _detail(term)))
            else:
                limits = self.limits.get(term.detail[0]) if term.op == "input" else None
                numbers[term] = len(gates)
                gates.append(
                    Gate(FREE, term.bits, (), limits if limits and limits[1] - limits[0] < ones(term.bits) else None)
                )
                leaves.append(term)
        return ((*gates, Gate("const", 1, (), 0)), numbers[bit], len(gates)), tuple(leaves)
