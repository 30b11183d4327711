"""Turns the guess that two words are equal into a small rule, or into an input on which they differ.

Both words are opened, latest operation first, until they agree whatever the words at the cut hold. Simulation finds
that cut, and Z3 is asked once for each shape of rule.
"""

from __future__ import annotations

import heapq
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from ....deadline import Deadline
from ...trusted.certificate.definitions import Element
from ...trusted.certificate.rules import FREE, OPERATIONS, Gate, Rule
from ...trusted.checker import normal_forms
from ...trusted.checker.circuits import of_rule
from ...trusted.checker.solver import Session
from ...trusted.translation.rewriting import Instance, operation
from ...trusted.words.terms import Term
from ..search import Assignment
from .drafts import Draft
from .shapes import PRODUCTS, ones
from .simulation import Samples, Simulation, evaluate

_FIRST_CUT = 8
_HABITS = 3
_SMALL_RULE, _LARGE_RULE = 64, 4096
_FRUITLESS_OPERATIONS = 100_000
"""Once so many have been opened in vain, only small rules are looked for."""
_LARGEST_SEARCH = 6000
"""In operations. Z3 counts no work while it builds a circuit, so only their number limits that."""
_FIRST_WORK, _SECOND_WORK = 300_000, 12_000_000
"""Of Z3, before and after the checker's normal forms are tried."""
_SPARSE_FACTOR, _DENSE_FACTOR = 5, 12
"""In runs of ones. Beyond the first, a constant factor defeats normal forms, and beyond the second Z3 too."""
_PATIENCE = 400
"""An equality that Z3 refutes costs one, or more if it is large."""
_COST_OF_NO_ANSWER = 100
_LEFT, _RIGHT, _BOTH = 1, 2, 3

Circuit = tuple[tuple[Gate, ...], int, int]


def _densest_factor(gates: Sequence[Gate]) -> int:
    """The most runs of ones in a constant that multiplies or divides."""
    operands = (gates[arg] for gate in gates if gate.op in PRODUCTS for arg in gate.args)
    return max(((c.detail & ~(c.detail << 1)).bit_count() for c in operands if c.op == "const"), default=0)


class Solver:
    """Z3's answers. They last from one analysis to the next."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.patience = _PATIENCE
        self._answers: dict[Circuit, Rule | list[int] | None] = {}
        self._session: Session | None = None

    def known(self, circuit: Circuit) -> Rule | None:
        return answer if isinstance(answer := self._answers.get(circuit), Rule) else None

    def decide(self, circuit: Circuit) -> Rule | list[int] | None:
        """The rule if it holds, or values of its free words that break it, or None if neither was found."""
        if circuit not in self._answers and self.patience > 0:
            answer, density = self._asked(Rule(*circuit), _FIRST_WORK), _densest_factor(circuit[0])
            if answer is None and density <= _SPARSE_FACTOR:
                rule = Rule(*circuit, tries_normal_forms=True)
                answer = rule if normal_forms.holds(rule, self.deadline) else None
            if answer is None and density <= _DENSE_FACTOR:
                answer = self._asked(Rule(*circuit), _SECOND_WORK)
            if not isinstance(answer, Rule):
                self.patience -= _COST_OF_NO_ANSWER if answer is None else 1 + len(circuit[0]) // 50
            self._answers[circuit] = answer
        return self._answers.get(circuit)

    def _asked(self, rule: Rule, work: int) -> Rule | list[int] | None:
        obligation = of_rule(rule)
        session = self._session = self._session or Session(obligation.kind)
        answer = session.check(obligation.text, self.deadline, work)
        if answer not in ("sat", "unsat"):
            self._session = None
            return None
        names = " ".join(f"g{number}" for number, gate in enumerate(rule.gates) if gate.op == FREE)
        model = session.evaluate(f"(get-value ({names}))") if answer == "sat" and names else ""
        session.evaluate("(pop 1)")
        return rule if answer == "unsat" else [int(f"0{digits}", 0) for digits in re.findall(r"#([xb]\w+)", model)]


def _is_operation(term: Term) -> bool:
    return bool(term.args) and operation(term) in OPERATIONS


def _detail(term: Term) -> Any:
    """As a gate has it."""
    if term.op in ("less", "mul_high"):
        return bool(term.detail)
    if term.op in ("const", "shl", "shr", "sar", "extract"):
        return int(term.detail)
    return None if term.op == "apply" else term.detail


class _Order:
    """Operations in the order in which they are opened. They are found only as they are asked for."""

    def __init__(self, more: Iterator[Term]) -> None:
        self._found: list[Term] = []
        self._more = more

    def first(self, size: int) -> list[Term]:
        self._found += islice(self._more, max(0, size - len(self._found)))
        return self._found[:size]


class Cuts:
    """`replay` gets each input on which two words that seemed equal are not."""

    def __init__(self, simulation: Simulation, solver: Solver, replay: Callable[[Assignment], None]) -> None:
        self.simulation = simulation
        self.solver = solver
        self.replay = replay
        self._noise = simulation.noise(_LARGE_RULE)
        self._numbers: dict[Term, int] = {}
        self._counter = count()
        self._spare = _FRUITLESS_OPERATIONS
        self._habits: dict[tuple[str, ...], deque[tuple[int, int]]] = defaultdict(lambda: deque(maxlen=_HABITS))

    def number(self, term: Term) -> int:
        """Greater than those of its arguments. As for a simulation, terms are to be asked for in their order."""
        if term not in self._numbers:
            for arg in term.args:
                self.number(arg)
            self._numbers[term] = next(self._counter)
        return self._numbers[term]

    def rule(self, left: Term, right: Term) -> Instance | None:
        self.solver.deadline.check()
        orders = [_Order(self._openings(left, right, spares_shared)) for spares_shared in (True, False)]
        # Rounds and lanes repeat, so the cut that served a like pair of words mostly gives a known rule again.
        kind = left.op, right.op, *(arg.op for arg in left.args)
        for number, size in self._habits[kind]:
            circuit, leaves = self._circuit(left, right, orders[number].first(size))
            if (rule := self.solver.known(circuit)) is not None:
                return Instance(rule, leaves)
        if (cut := self._least_cut(left, right, orders)) is None:
            return None
        number, size = cut
        while size <= _LARGEST_SEARCH:
            circuit, leaves = self._circuit(left, right, orders[number].first(size))
            if isinstance(answer := self.solver.decide(circuit), Rule):
                if (number, size) not in self._habits[kind]:
                    self._habits[kind].appendleft((number, size))
                return Instance(answer, leaves)
            if answer is None:
                break
            # The simulation misses a rare case, which may or may not be reached from further back.
            if (larger := len(orders[number].first(4 * size + 4))) == size:
                self._suspect(leaves, answer)
                break
            size = larger
        return None

    def rule_over(self, left: Term, right: Term, opened: Iterable[Term]) -> Instance | None:
        """For a cut that is known."""
        circuit, leaves = self._circuit(left, right, list(opened))
        return Instance(answer, leaves) if isinstance(answer := self.solver.decide(circuit), Rule) else None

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

    def _least_cut(self, left: Term, right: Term, orders: list[_Order]) -> tuple[int, int] | None:
        """An order, and how many operations must be opened in it for the words to agree."""
        too_few, enough = 0, _FIRST_CUT
        largest = _LARGE_RULE if self._spare > 0 and self.solver.patience > 0 else _SMALL_RULE
        while not (found := next((o for o in orders if self._agree(left, right, o.first(enough))), None)):
            if len(orders[0].first(enough)) < enough or enough >= largest:
                self._spare -= enough
                return None
            too_few, enough = enough, 2 * enough
        enough = len(found.first(enough))
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if self._agree(left, right, found.first(middle)) else (middle, enough)
        return orders.index(found), enough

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
