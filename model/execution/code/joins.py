"""Where the paths from a step meet again: its immediate post-dominator.

This is the iteration of Cooper, Harvey and Kennedy ("A Simple, Fast Dominance Algorithm") on the reversed flow graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from .program import Flow, Step


def next_positions(steps: Sequence[Step], position: int) -> list[int]:
    step = steps[position]
    if step.flow not in (Flow.BRANCH, Flow.EXIT):
        return [position + 1]
    target = step.target if step.flow is Flow.BRANCH else len(steps)
    return [target] if step.guard is None else [target, position + 1]


def _restore_tables(steps: Sequence[Step], successors: list[list[int]]) -> None:
    """A `brx.idx` has become a comparison and a branch for each label. It is one branch, so these all get its join."""
    for position, step in enumerate(steps):
        if step.instruction.mnemonic == "brx.idx" and isinstance(count := step.instruction.operands[0], int):
            branches = range(position - 2 * count + 1, position, 2)
            targets = [steps[branch].target for branch in branches]
            for branch in branches:
                successors[branch] = targets


def _postorder(predecessors: list[list[int]], end: int) -> list[int]:
    order, seen, stack = [], {end}, [(end, iter(predecessors[end]))]
    while stack:
        position, rest = stack[-1]
        if (earlier := next((each for each in rest if each not in seen), None)) is None:
            order.append(position)
            stack.pop()
        else:
            seen.add(earlier)
            stack.append((earlier, iter(predecessors[earlier])))
    return order


def post_dominators(steps: Sequence[Step]) -> list[int]:
    """For each step, the first position that every path from it to the end passes. `len(steps)` is the end itself."""
    end = len(steps)
    successors = [next_positions(steps, position) for position in range(end)]
    _restore_tables(steps, successors)
    predecessors: list[list[int]] = [[] for _ in range(end + 1)]
    for position, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(position)
    order = _postorder(predecessors, end)
    rank, found = {position: number for number, position in enumerate(order)}, {end: end}

    def common(a: int, b: int) -> int:
        while a != b:
            a, b = (found[a], b) if rank[a] < rank[b] else (a, found[b])
        return a

    changed = True
    while changed:
        changed = False
        for position in reversed(order[:-1]):
            join = reduce(common, (target for target in successors[position] if target in found))
            changed |= found.get(position) != join
            found[position] = join
    return [found.get(position, end) for position in range(end)]
