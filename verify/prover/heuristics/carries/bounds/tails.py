"""Leaves the last steps of a kernel to Z3, where a compiler has made a tangle of their comparisons.

Z3 gets the definitions of the final correction, and in place of all that comes before, a bound of the number that is
corrected. It is good at the first, and would not find the second.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from .....deadline import Deadline
from ....trusted.certificate.definitions import Element, Premises, Products, mentioned
from ....trusted.certificate.forms import LinearForm
from ....trusted.checker.obligations import Obligation, Problem
from ... import queries
from ...search import Assignment
from .cases import Case
from .ranges import Ranges

_DEPTHS = (1, 2, 3, 4, 6)
_QUICK_DEFINITIONS = 60
_MOST_DEFINITIONS = 400
_TYPICAL_SAMPLE = 12


class Tails:
    def __init__(
        self,
        ranges: Ranges,
        deadline: Deadline,
        replay: Callable[[Assignment], None],
        search: Callable[[LinearForm], None],
    ) -> None:
        """`replay` tries an input, and `search` looks for one on which a value is wrong. Both raise if they succeed."""
        self.replay = replay
        self.search = search
        self.ranges = ranges
        self.ledger = ranges.ledger
        self.deadline = deadline
        self._answers: dict[Obligation, str] = {}

    def prove(
        self, value: LinearForm, symbols: Iterable[int], build: Callable[[Problem, Premises], Obligation]
    ) -> Premises | None:
        """The premises for a goal about an output's value and these symbols, if Z3 accepts any."""
        starts, tried, definitions = [*value.terms, *symbols], None, self.ledger.table.definitions
        for depth in _DEPTHS:
            if len(tail := self._tail(starts, depth)) > _MOST_DEFINITIONS:
                break
            if tail == tried:
                continue
            if tried is not None and len(tail) > _QUICK_DEFINITIONS:
                # Z3 is slowest where the goal is false.
                self.search(value)
            premises, tried = tail | self.ranges.lemmas(value, self._typical_case(tail)), tail
            obligation = build(problem := Problem(self.ledger.certificate()), premises)
            if obligation not in self._answers:
                self._answers[obligation], model = queries.attempt(obligation, self.deadline)
                values = ((definitions[symbol], model.get(name)) for symbol, name in problem.names.items())
                if found := {each: value for each, value in values if isinstance(each, Element) and value is not None}:
                    self.replay(found)
            if self._answers[obligation] != "sat":
                return premises if self._answers[obligation] == "unsat" else None
        return None

    def _tail(self, starts: Iterable[int], depth: int) -> Premises:
        """The symbols that lie within so many sums of two words. Chains of carries are followed to their ends."""
        ledger, definitions = self.ledger, self.ledger.table.definitions
        queue, found = deque((symbol, depth) for symbol in starts), set()
        while queue:
            symbol, left = queue.popleft()
            definition = definitions[symbol]
            if symbol in found or (isinstance(definition, Products) and symbol not in ledger.gates):
                continue
            parents = mentioned(definition)
            if symbol in ledger.gates or sum(not ledger.is_discrete(each) for each in parents) < 2:
                queue.extendleft((each, left) for each in parents)
            elif left:
                queue.extendleft((each, left) for each in parents if ledger.is_discrete(each))
                queue.extend((each, left - 1) for each in parents if not ledger.is_discrete(each))
            else:
                continue
            if not isinstance(definition, Element) or symbol in ledger.table.sets:
                found.add(symbol)
        return frozenset(found)

    def _typical_case(self, tail: Premises) -> Case:
        """With these flags fixed, the value is a sum in the number that is corrected, whichever way they go."""
        ledger, case = self.ledger, Case(self.ledger)
        case.assumed = {s: ledger.columns[s][_TYPICAL_SAMPLE] for s in sorted(tail) if ledger.is_flag(s)}
        return case
