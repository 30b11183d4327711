"""Leaves the last steps of a kernel to Z3, where a compiler has made a tangle of their comparisons.

Z3 gets the definitions of the final correction, and in place of all that comes before, a bound of the number that is
corrected. It is good at the first, and would not find the second.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .....deadline import Deadline
from ....trusted.certificate.definitions import Element, Premises, Products, mentioned
from ....trusted.certificate.forms import LinearForm
from ....trusted.checker.obligations import Obligation, Problem
from ... import queries
from ...search import Assignment
from .cases import Case
from .ranges import Ranges

_SIZES = ((1, 200), (2, 200), (3, 300), (4, 300), (6, 400))
"""The depth of each tail that is tried, and the most symbols that it has."""
_QUICK_DEFINITIONS = 60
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
        for depth, most in _SIZES:
            if (tail := self._tail(starts, depth, most)) == tried:
                continue
            if tried is not None and len(tail) > _QUICK_DEFINITIONS:
                # Z3 is slowest where the goal is false.
                self.search(value)
            premises, tried = tail | self.ranges.lemmas(value, self._typical_case([*tail, *starts])), tail
            obligation = build(problem := Problem(self.ledger.certificate()), premises)
            if obligation not in self._answers:
                self._answers[obligation], model = queries.attempt(obligation, self.deadline)
                values = ((definitions[symbol], model.get(name)) for symbol, name in problem.names.items())
                if found := {each: value for each, value in values if isinstance(each, Element) and value is not None}:
                    self.replay(found)
            if self._answers[obligation] != "sat":
                return premises if self._answers[obligation] == "unsat" else None
        return None

    def _tail(self, starts: Iterable[int], depth: int, most: int) -> Premises:
        """The latest symbols that lie within so many sums of two words. A chain of carries counts as one sum."""
        ledger, definitions = self.ledger, self.ledger.table.definitions
        depths, found = dict.fromkeys(starts, depth), set()
        while depths and len(found) < most:
            left, definition = depths.pop(symbol := max(depths)), definitions[symbol]
            words = [each for each in mentioned(definition) if not ledger.is_discrete(each)]
            cost = int(len(words) > 1 and symbol not in ledger.gates)
            if left < cost or (isinstance(definition, Products) and symbol not in ledger.gates):
                continue
            found.add(symbol)
            for each in mentioned(definition):
                depths[each] = max(depths.get(each, 0), left - cost * (each in words))
        return frozenset(found)

    def _typical_case(self, symbols: Iterable[int]) -> Case:
        """With their flags fixed, the value is a sum in the number that is corrected, whichever way those go."""
        ledger, case = self.ledger, Case(self.ledger)

        def is_solved(flag: int) -> bool:
            return (
                flag in ledger.remainders
                and ledger.table.low[ledger.remainders[flag]] == ledger.table.high[ledger.remainders[flag]]
            )

        near = {each for symbol in symbols for each in (symbol, *mentioned(ledger.table.definitions[symbol]))}
        case.assumed = {
            s: ledger.columns[s][_TYPICAL_SAMPLE] for s in sorted(near) if ledger.is_flag(s) and not is_solved(s)
        }
        return case
