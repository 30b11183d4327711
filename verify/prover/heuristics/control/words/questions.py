"""Asks Z3, in bit vectors, whether two words are equal."""

from __future__ import annotations

import heapq
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import cycle, islice
from math import prod

import numpy as np

from ......backends.cases.parts.claim import Assumption
from .....deadline import Deadline
from ....trusted.certificate.rules import FREE, OPERATIONS, Gate, Rule
from ....trusted.checker import normal_forms
from ....trusted.checker.circuits import of_rule
from ....trusted.checker.solver import Session
from ....trusted.translation.rewriting import Instance, operation
from ....trusted.words.terms import Term
from ...bits import drafts
from ...bits.cuts import Circuit, _detail
from ...bits.shapes import ones
from ...bits.simulation import SAMPLES, Samples, evaluate
from .examples import Examples

CUTS = (12, 96, 768, 6144)
"""How many operations Z3 gets, in turn."""
_FEW_BITS = 20
_FIRST_WORK = 500_000
"""In Z3's units, of which a second holds some millions."""
_NOISE_ROWS = 509
_MOST_TRIALS = 1 << 12
_LEFT, _RIGHT, _BOTH, _STEERS = 1, 2, 3, 4

Model = dict[Term, int]


def is_operation(term: Term) -> bool:
    return bool(term.args) and operation(term) in OPERATIONS


def _is_product(gate: Gate, gates: Sequence[Gate]) -> bool:
    return gate.op == "div" or (gate.op in ("mul", "mul_high") and all(gates[arg].op != "const" for arg in gate.args))


def _ranges(gates: Sequence[Gate]) -> list[tuple[int, int]]:
    return [gate.detail or (0, ones(gate.bits)) for gate in gates if gate.op == FREE]


def _difference(circuit: Circuit, terms: list[Term], free: list[Samples]) -> list[int] | None:
    """The values of the free words in a trial in which the two sides differ."""
    (gates, left, right), columns, values = circuit, iter(free), []
    for gate, term in zip(gates, terms):
        if gate.args:
            values.append(evaluate(term, [values[arg] for arg in gate.args]))
        else:
            values.append(
                next(columns) if gate.op == FREE else np.full(len(free[0]) if free else 1, gate.detail, np.uint64)
            )
    differs = values[left] != values[right]
    return [column.item(differs.argmax()) for column in free] if differs.any() else None


class Questions:
    """Its answers last from one analysis to the next."""

    def __init__(self, assumptions: Iterable[Assumption], deadline: Deadline) -> None:
        self.limits = {each.name: each.limits for each in assumptions if each.dtype.kind in "iu" and not each.limbs}
        self.deadline = deadline
        self.work = self.work_on_products = 0
        """That Z3 may spend on one question, and on one that multiplies or divides unknowns."""
        self.patience = 0
        """How many more may go unanswered."""
        self.effort = 0
        """The operations in all that Z3 has been asked."""
        self._answers: dict[Circuit, Rule | list[int]] = {}
        self._unanswered: dict[Circuit, int] = {}
        self._inputs = Examples(self.limits)
        self._noise = self._inputs.noise(_NOISE_ROWS) >> (np.arange(SAMPLES, dtype=np.uint64) // np.uint64(2))
        self._heights: dict[Term, int] = {}
        self._session: Session | None = None

    def settle(self, bit: Term) -> Instance | Model | None:
        return self.compare(bit, drafts.constant(0, 1))

    def compare(
        self, left: Term, right: Term, most: int = CUTS[-1], closed: Container[Term] = ()
    ) -> Instance | Model | None:
        """The rule that they are equal, or inputs on which they differ, or None if Z3 could not tell.

        What the two have in common is at first taken to be any word, and what is `closed` always is. No tier of a
        question has more than `most` operations.
        """
        opened: list[Term] = []
        answer, leaves = None, ()
        for operations in self._openings(left, right, closed):
            start = len(opened)
            for size in (size for size in CUTS if size <= most):
                before = len(opened)
                opened += islice(operations, start + size - before)
                if len(opened) > before:
                    circuit, terms = self._circuit(left, right, set(opened))
                    leaves = tuple(term for term, gate in zip(terms, circuit[0]) if gate.op == FREE)
                    if (answer := self._decide(circuit, terms)) is None or isinstance(answer, Rule):
                        return answer and Instance(answer, leaves)
                if len(opened) < start + size:
                    break
            else:
                return None
        return None if answer is None or any(map(is_operation, leaves)) else dict(zip(leaves, answer))

    def _decide(self, circuit: Circuit, terms: list[Term]) -> Rule | list[int] | None:
        """The rule, or values of its free words that break it."""
        self.deadline.check()
        if circuit not in self._answers and self._unanswered.get(circuit, 0) < self.work:
            free, is_exhaustive = self._trials(circuit, terms)
            if (values := _difference(circuit, terms, free)) is not None:
                self._answers[circuit] = values
            elif self.patience > 0 and (answer := self._proved(circuit, is_exhaustive)) is not None:
                self._answers[circuit] = answer
            elif self.patience > 0:
                self._unanswered[circuit], self.patience = self.work, self.patience - 1
        return self._answers.get(circuit)

    def _trials(self, circuit: Circuit, terms: list[Term]) -> tuple[list[Samples], bool]:
        """For each free word: all values in all combinations if they are few, and else random ones of every size.

        Z3 can take long to find what these find at once.
        """
        free = [(gate, term) for gate, term in zip(circuit[0], terms) if gate.op == FREE]
        ranges = _ranges(circuit[0])
        if len(free) < _MOST_TRIALS.bit_length() and prod(high - low + 1 for low, high in ranges) <= _MOST_TRIALS:
            axes = (np.arange(high - low + 1, dtype=np.uint64) + np.uint64(low % (1 << 64)) for low, high in ranges)
            grids = np.meshgrid(*axes)
            return [grid.ravel() & np.uint64(ones(gate.bits)) for grid, (gate, _) in zip(grids, free)], True
        noise = (row & np.uint64(ones(gate.bits)) for row, (gate, _) in zip(cycle(self._noise), free))
        return [self._inputs.of(term) if term.op == "input" else row for row, (_, term) in zip(noise, free)], False

    def _proved(self, circuit: Circuit, is_exhaustive: bool) -> Rule | list[int] | None:
        """Normal forms are quick on few bits, where Z3 need not be. Wide products are for the integer engine."""
        gates = circuit[0]
        self.effort += len(gates)
        if not is_exhaustive and any(_is_product(gate, gates) for gate in gates):
            return self._asked(Rule(*circuit), self.work_on_products)
        if sum((high - low).bit_length() for low, high in _ranges(gates)) <= _FEW_BITS:
            if (answer := self._asked(Rule(*circuit), _FIRST_WORK)) is not None:
                return answer
            if normal_forms.holds(rule := Rule(*circuit, tries_normal_forms=True), self.deadline):
                return rule
        return self._asked(Rule(*circuit), self.work)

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

    def height(self, root: Term) -> int:
        heights, stack = self._heights, [root]
        while stack:
            if (term := stack[-1]) in heights:
                stack.pop()
            elif missing := [arg for arg in term.args if arg not in heights]:
                stack += missing
            else:
                heights[term] = 1 + max(map(heights.__getitem__, term.args), default=0)
        return heights[root]

    def _openings(self, left: Term, right: Term, closed: Container[Term]) -> list[Iterator[Term]]:
        """The operations under both words in three tiers, each to be exhausted before the next.

        First come those under only one of them, highest first. Of the shared ones, those that steer a select come next.
        The others seldom matter, and would give each question a shape of its own.
        """
        sides = {left: _LEFT, right: _RIGHT}
        steering: list[Term] = []
        others: list[Term] = []

        def own() -> Iterator[Term]:
            queue = sorted((-self.height(term), side, term) for term, side in sides.items() if is_operation(term))
            while queue:
                *_, term = heapq.heappop(queue)
                if sides[term] & _BOTH == _BOTH:
                    (steering if sides[term] & _STEERS and term.bits > 1 else others).append(term)
                    continue
                yield term
                for arg in term.args:
                    if arg not in sides and is_operation(arg) and arg not in closed:
                        heapq.heappush(queue, (-self.height(arg), _BOTH + len(sides), arg))
                    sides[arg] = sides.get(arg, 0) | sides[term] | (_STEERS if term.bits == 1 else 0)

        def shared(queue: list[Term]) -> Iterator[Term]:
            for term in queue:
                yield term
                for arg in term.args:
                    if arg not in sides and is_operation(arg) and arg not in closed:
                        sides[arg] = _BOTH
                        # Nor does it mostly matter why a bit is counted.
                        (others if term.op == "zext" and arg.bits == 1 else queue).append(arg)

        return [own(), shared(steering), shared(others)]

    def _circuit(self, left: Term, right: Term, opened: set[Term]) -> tuple[Circuit, list[Term]]:
        """With the term of each gate. Their order depends on its shape alone, so one answer serves all threads."""
        numbers: dict[Term, int] = {}
        gates, stack = [], [right, left]
        while stack:
            term = stack[-1]
            is_gate = term in opened or term.op == "const" or type(term) is drafts.Draft
            if term in numbers:
                stack.pop()
            elif is_gate and (missing := [arg for arg in term.args if arg not in numbers]):
                stack += missing
            elif is_gate:
                numbers[term] = len(gates)
                gates.append(Gate(operation(term), term.bits, tuple([numbers[a] for a in term.args]), _detail(term)))
            else:
                limits = self.limits.get(term.detail[0]) if term.op == "input" else None
                limits = (0, 0) if term.op == "unwritten" else limits
                is_narrowed = limits is not None and limits[1] - limits[0] < ones(term.bits)
                numbers[term] = len(gates)
                gates.append(Gate(FREE, term.bits, (), limits if is_narrowed else None))
        return (tuple(gates), numbers[left], numbers[right]), list(numbers)
