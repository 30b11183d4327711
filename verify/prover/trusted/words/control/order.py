"""The order in which paths take their steps. Any order is sound. This one lets all that can meet do so.

A step comes after all that lead to it, except by a loop's way back, and what follows a loop comes after the whole loop.
The place of a block in the text says little, since compilers move blocks out of line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ......model.execution.code.joins import next_positions
from ......model.execution.code.program import Step

Rank = tuple[int, ...]


class Order:
    def __init__(self, steps: Sequence[Step]) -> None:
        successors = [next_positions(steps, position) for position in range(len(steps))] + [[]]
        self._number = _reverse_postorder(successors)
        predecessors: dict[int, list[int]] = defaultdict(list)
        for position in self._number:
            for target in successors[position]:
                predecessors[target].append(position)
        self._heads: dict[int, Rank] = defaultdict(tuple)
        """For each position, the numbers of the heads of the loops around it, outermost first."""
        for head, number in self._number.items():
            pending = [source for source in predecessors[head] if self.goes_back(source, head)]
            body = {head} if pending else set()
            while pending:
                if (position := pending.pop()) not in body and self._number[position] > number:
                    body.add(position)
                    pending += predecessors[position]
            for position in body:
                self._heads[position] += (number,)

    def goes_back(self, source: int, target: int) -> bool:
        return self._number[target] <= self._number[source]

    def rank(self, position: int, has_come_back: bool) -> Rank:
        """A path that has come back to the head of a loop waits for the rest of that round."""
        return (*self._heads[position], len(self._number) if has_come_back else self._number[position])


def _reverse_postorder(successors: list[list[int]]) -> dict[int, int]:
    """The number of each position that can be reached, in the order of those numbers."""
    finished, seen, stack = [], {0}, [(0, iter(successors[0]))]
    while stack:
        position, rest = stack[-1]
        if (target := next((each for each in rest if each not in seen), None)) is None:
            finished.append(position)
            stack.pop()
        else:
            seen.add(target)
            stack.append((target, iter(successors[target])))
    return {position: number for number, position in enumerate(reversed(finished))}
