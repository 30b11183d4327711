"""The translation's adviser for wide arithmetic. Each word is a named remainder, and each carry a quotient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import gcd

from ....deadline import Deadline, GaveUp
from ...trusted.certificate.claims import Equation, Range
from ...trusted.certificate.definitions import Bound, Definition
from ...trusted.certificate.forms import LinearForm
from ...trusted.translation.adviser import Define, Proposal
from ...trusted.translation.lowering import tests_each_bit
from ...trusted.translation.wide import WideAdviser
from ...trusted.words.terms import Term
from ..normaliser import wiring
from ..normaliser.demand import demanded_bits
from ..search import Assignment
from .bounds.ranges import SHALLOW, Ranges
from .bounds.tails import Tails
from .goals import Goals
from .ledger import Ledger
from .search import PatternSearch
from .words.quotients import Quotients

_LEAST_WORK = 1_000_000
_WORK_PER_TERM = 300
"""In steps of substitution."""


class CarryAdviser(WideAdviser):
    rewire = staticmethod(wiring.rewire)
    read = staticmethod(wiring.read)

    def __init__(self, deadline: Deadline, replay: Callable[[Assignment], None] | None) -> None:
        """`replay` gets each input that might break the claim, and raises if it does. With none, no goal is tried."""
        self.deadline = deadline
        self.replay = replay
        self.ledger = Ledger()
        self.table = self.ledger.table
        self.ranges = Ranges(self.ledger, self._check)
        self.quotients = Quotients(self.ranges)
        self.goals = Goals(
            self.quotients, Tails(self.ranges, deadline, replay or (lambda _: None), self._search), deadline
        )
        self._patterns = PatternSearch(self.table, deadline)
        self._has_searched = False
        self._is_closed = False
        """Whether the certificate takes no more symbols."""
        self._bounds: dict[LinearForm, Bound] = {}
        self._goals: tuple[Range | Equation, ...] = ()
        self._values: dict[Equation, LinearForm] = {}
        self._most_work = _LEAST_WORK

    def _check(self) -> None:
        self.deadline.check()
        if self.ranges.work > self._most_work:
            raise GaveUp("the carries did not simplify")

    def begin(self, define: Define) -> None:
        self.ledger.define = define

    def foresee(self, ranges: tuple[Range, ...], equations: Mapping[Equation, LinearForm]) -> None:
        self._goals, self._values = (*ranges, *equations), dict(equations)
        if self.replay is not None:
            self.goals.settle(ranges, equations)
            if self.goals.open is not None:
                self._search(self.goals.open[0], is_thorough=True)
        self._is_closed = True

    def _search(self, form: LinearForm, is_thorough: bool = False) -> None:
        """For an input that breaks a goal which depends on no other inputs than the form does."""
        if self.replay is None or (self._has_searched and not is_thorough):
            return
        inputs, self._has_searched = self.ledger.inputs(form), True
        goals = [goal for goal in self._goals if goal[0].terms and self.ledger.inputs(goal[0]) <= inputs]
        claimed = [self._values[goal] - goal.difference for goal in goals if isinstance(goal, Equation)]
        for found in self._patterns.candidates(goals, claimed, is_thorough):
            self.replay(found)

    def learn(self, definition: Definition, bound: Bound, values: tuple[int, ...]) -> None:
        self.ledger.learn(definition, bound, values)

    def floor(self, form: LinearForm, divisor: int, define: Define) -> Proposal:
        quotient, _, premises = self.quotients.cut(form, divisor)
        return Proposal(quotient, premises)

    def test(self, form: LinearForm, define: Define) -> Proposal:
        return self.quotients.test(form)

    def word(self, form: LinearForm) -> Proposal:
        return self.quotients.word(form)

    def bound(self, form: LinearForm) -> Bound:
        if self._is_closed or len(form.terms) < 2:
            return Bound(*self.table.interval(form))
        if form not in self._bounds:
            self._bounds[form] = self.ranges.tightest(form, 4 * SHALLOW)
        return self._bounds[form]

    def deserves_a_name(self, form: LinearForm) -> bool:
        """Each word is named when it is read."""
        return False

    def possible_bits(self, form: LinearForm) -> int:
        low, high, _ = self.bound(form)
        multiple_of = gcd(form.constant, *form.terms.values())
        return (-1 if low < 0 else (1 << high.bit_length()) - 1) & -(multiple_of & -multiple_of)

    def demanded_bits(self, terms: Sequence[Term], wanted: Iterable[Term]) -> dict[Term, int]:
        """No bit is demanded of a word that only joins others for a comparison."""
        demand = demanded_bits(terms, wanted := tuple(wanted), in_full=False)
        self._most_work += _WORK_PER_TERM * len(demand)
        compared_with: dict[Term, set[int | None]] = defaultdict(set, {term: {None} for term in wanted})
        for term in reversed([term for term in terms if term in demand]):
            (constant, *others), passed = compared_with[term] or {None}, None
            if constant is not None and not others and tests_each_bit(term, constant):
                demand[term], passed = 0, None if term.op == "xor" else constant
            elif term.op == "equal" and term.args[1].op == "const":
                passed = term.args[1].detail
            for argument in term.args:
                compared_with[argument].add(passed)
        return demand
