"""Turns the guess that two words are equal into a small rule, or into an input on which they differ.

Both words are opened, latest operation first, until they agree whatever the words at the cut hold. Simulation finds
that cut, and Z3 is asked once for each shape of rule.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from ....deadline import Deadline
from ...trusted.certificate.definitions import Element
from ...trusted.certificate.rules import FREE, OPERATIONS, Gate, Rule
from ...trusted.checker.circuits import of_rule
from ...trusted.checker.solver import Session
from ...trusted.translation.rewriting import Instance, operation
from ...trusted.words.terms import Term
from ..search import Assignment
from .drafts import Draft
from .shapes import ones
from .simulation import Samples, Simulation, evaluate

_LARGEST_RULE = 1024
_LARGEST_SEARCH = 6000
"""In operations. Z3 counts no work while it builds a circuit, so only their number limits that."""
_QUERY_WORK = 12_000_000
_PATIENCE = 400
"""An equality that Z3 refutes costs one."""
_COST_OF_NO_ANSWER = 100
_LEFT, _RIGHT, _BOTH = 1, 2, 3

Circuit = tuple[tuple[Gate, ...], int, int]


class Solver:
    """Z3's answers. They last from one analysis to the next."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.patience = _PATIENCE
        self._answers: dict[Circuit, Rule | list[int] | None] = {}
        self._session: Session | None = None

    def decide(self, circuit: Circuit) -> Rule | list[int] | None:
        """The rule if it holds, or values of its free words that break it, or None if Z3 could not tell."""
        if circuit not in self._answers and self.patience > 0:
            self._answers[circuit] = self._asked(Rule(*circuit))
        return self._answers.get(circuit)

    def _asked(self, rule: Rule) -> Rule | list[int] | None:
        obligation = of_rule(rule)
        session = self._session = self._session or Session(obligation.kind)
        answer = session.check(obligation.text, self.deadline, _QUERY_WORK)
        if answer == "unsat":
            session.evaluate("(pop 1)")
            return rule
        self._session = None
        if answer != "sat":
            self.patience -= _COST_OF_NO_ANSWER
            return None
        self.patience -= 1
        names = " ".join(f"g{number}" for number, gate in enumerate(rule.gates) if gate.op == FREE)
        values = re.findall(r"#([xb]\w+)", session.evaluate(f"(get-value ({names}))"))
        return [int(f"0{digits}", 0) for digits in values]


def _is_operation(term: Term) -> bool:
    return bool(term.args) and operation(term) in OPERATIONS


def _detail(term: Term) -> Any:
    """As a gate has it."""
    if term.op in ("less", "mul_high"):
        return bool(term.detail)
    if term.op in ("const", "shl", "shr", "sar", "extract"):
        return int(term.detail)
    return None if term.op == "apply" else term.detail


class Cuts:
    """`replay` gets each input on which two words that seemed equal are not."""

    def __init__(self, simulation: Simulation, solver: Solver, replay: Callable[[Assignment], None]) -> None:
        self.simulation = simulation
        self.solver = solver
        self.replay = replay
        self._noise = simulation.noise(2 * _LARGEST_RULE)
        self._numbers: dict[Term, int] = {}
        self._counter = count()

    def number(self, term: Term) -> int:
        """Greater than those of its arguments. As for a simulation, terms are to be asked for in their order."""
        if term not in self._numbers:
            for arg in term.args:
                self.number(arg)
            self._numbers[term] = next(self._counter)
        return self._numbers[term]

    def rule(self, left: Term, right: Term) -> Instance | None:
        self.solver.deadline.check()
        opened: list[Term] = []
        for spares_shared in (True, False):
            opened, more = [], self._openings(left, right, spares_shared)
            if (size := self._least_cut(left, right, opened, more)) is None:
                continue
            while size <= _LARGEST_SEARCH:
                circuit, leaves = self._circuit(left, right, opened[:size])
                if isinstance(answer := self.solver.decide(circuit), Rule):
                    return Instance(answer, leaves)
                if answer is None:
                    return None
                # The simulation misses a rare case, which may or may not be reached from further back.
                opened += islice(more, max(0, 4 * size - len(opened)))
                if size >= len(opened):
                    self._suspect(leaves, answer)
                    return None
                size = min(4 * size, len(opened))
            return None
        return None

    def _suspect(self, leaves: Sequence[Term], values: Sequence[int]) -> None:
        found = {}
        for leaf, value in zip(leaves, values):
            if leaf.op == "input" and (limits := self.simulation.limits.get(leaf.detail[0])):
                found[Element(*leaf.detail)] = limits[0] + (value - limits[0]) % (1 << leaf.bits)
        if found:
            self.replay(found)

    def _openings(self, left: Term, right: Term, spares_shared: bool) -> Iterator[Term]:
        """The operations under both words, latest first. What both have in common may be kept for last."""
        sides = {left: _LEFT}
        sides[right] = sides.get(right, 0) | _RIGHT
        queue = [(False, -self.number(term), term) for term in sides if _is_operation(term)]
        heapq.heapify(queue)
        while queue:
            was_spared, rank, term = heapq.heappop(queue)
            if spares_shared and sides[term] == _BOTH and not was_spared and term is not left:
                heapq.heappush(queue, (True, rank, term))
                continue
            yield term
            for arg in term.args:
                if arg not in sides and _is_operation(arg):
                    heapq.heappush(queue, (False, -self._numbers[arg], arg))
                sides[arg] = sides.get(arg, 0) | sides[term]

    def _least_cut(self, left: Term, right: Term, opened: list[Term], more: Iterator[Term]) -> int | None:
        """How many operations must be opened for the words to agree. Takes as many as it needs from `more`."""
        too_few, enough = 0, 4
        while True:
            opened += islice(more, enough - len(opened))
            if self._agree(left, right, opened):
                break
            if len(opened) < enough or enough >= _LARGEST_RULE:
                return None
            too_few, enough = enough, 2 * enough
        enough = len(opened)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if self._agree(left, right, opened[:middle]) else (middle, enough)
        return enough

    def _walk(self, left: Term, right: Term, opened: Sequence[Term]) -> Iterator[tuple[Term, bool]]:
        """Each term of the two circuits after its arguments, in an order that depends on their shape alone.

        It comes with whether it is a gate, and not a free word. A draft cannot be a free word.
        """
        inner, seen = set(opened), set()
        stack = [(right, False), (left, False)]
        while stack:
            term, is_ready = stack.pop()
            if is_ready:
                yield term, True
            elif term not in seen:
                seen.add(term)
                if term in inner or type(term) is Draft or term.op == "const":
                    stack.append((term, True))
                    stack += [(arg, False) for arg in reversed(term.args)]
                else:
                    yield term, False

    def _agree(self, left: Term, right: Term, opened: Sequence[Term]) -> bool:
        values: dict[Term, Samples] = {}
        noise = self._noise
        for term, is_gate in self._walk(left, right, opened):
            if not _is_operation(term):
                values[term] = self.simulation[term]
            elif is_gate:
                values[term] = evaluate(term, [values[arg] for arg in term.args])
            else:
                values[term] = noise[len(values) % len(noise)] & ones(term.bits)
        return values[left].tobytes() == values[right].tobytes()

    def _circuit(self, left: Term, right: Term, opened: Sequence[Term]) -> tuple[Circuit, tuple[Term, ...]]:
        numbers: dict[Term, int] = {}
        gates, leaves = [], []
        for term, is_gate in self._walk(left, right, opened):
            numbers[term] = len(gates)
            if is_gate:
                gates.append(Gate(operation(term), term.bits, tuple([numbers[a] for a in term.args]), _detail(term)))
                continue
            limits = self.simulation.limits.get(term.detail[0]) if term.op == "input" else None
            is_narrowed = limits is not None and limits[1] - limits[0] < ones(term.bits)
            gates.append(Gate(FREE, term.bits, (), limits if is_narrowed else None))
            leaves.append(term)
        return (tuple(gates), numbers[left], numbers[right]), tuple(leaves)
