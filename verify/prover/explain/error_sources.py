"""Which lines an error bound comes from, and what stands in the way of one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ...verdict import Contribution
from ..trusted.bounds.checking.check import NoBoundError
from ..trusted.bounds.checking.graph import Node, below
from ..trusted.bounds.goals import Finding, Goal
from ..trusted.words.terms import Term
from .trail import Trail

_ADDING = ("round", "flush", "stray", "dot", "const")
"""These have errors of their own. The others only pass on, and scale, those of their operands."""
_CLAIM = "the claim, in float64"
_MOST_LINES = 8


def _inherited(node: Node, bounds: Mapping[Node, Any]) -> Iterator[tuple[Node, float]]:
    """Each operand, with the part of the node's error that it brings, up to a common factor."""
    if node.op in ("dot", "product"):
        pairs = zip(node.args[0].args, node.args[1].args) if node.op == "dot" else [node.args]
        for pair in pairs:
            for x, y in (pair, pair[::-1]):
                yield x, float(bounds[x].absolute * bounds[y].computed.size)
    for operand in {"dot": node.args[2:], "product": (), "choice": node.args[1:]}.get(node.op, node.args):
        yield operand, float(bounds[operand].absolute)


class ErrorSources:
    def __init__(self, origins: Mapping[Node, Term], trail: Trail) -> None:
        self.origins = origins
        self.trail = trail

    def _places(self, goal: Goal) -> dict[Node, str]:
        """A step within an instruction has the place of the instruction's result. Nodes come before their operands."""
        places: dict[Node, str] = {}
        for root, default in ((goal.actual, ""), (goal.expected, _CLAIM)):
            for node in reversed(below([root] if root else [])):
                origin = self.trail.origins.get(self.origins[node]) if node in self.origins else None
                if origin and node.op not in ("input", "unknown"):
                    places[node] = str(origin.write.location)
                for operand in node.args:
                    places.setdefault(operand, places.setdefault(node, default))
        return places

    def obstacle(self, goal: Goal, error: NoBoundError) -> str:
        place = self._places(goal).get(error.node)
        return f"a value{' of the claim' if place == _CLAIM else f' at {place}' if place else ''} {error}"

    def contributions(self, finding: Finding, bounds: Mapping[Node, Any]) -> list[Contribution]:
        """The bound is handed down from the result, and each rounding keeps the part that it added."""
        goal, distance = finding.goal, finding.distance
        assert goal.expected is not None and distance is not None
        places, roots = self._places(goal), [goal.actual, goal.expected]
        lines = Counter({"a difference that is not rounding": float(distance.gap)})
        owed: dict[Node, float] = {root: float(bounds[root].absolute) for root in roots}
        for node in reversed(below(roots)):
            if node.op == "vector" or not (amount := owed.get(node)):
                continue
            parts = [(operand, error) for operand, error in _inherited(node, bounds) if error]
            inherited = sum(error for _, error in parts)
            whole = max(inherited, float(bounds[node].absolute)) if node.op in _ADDING or not parts else inherited
            if not whole:
                continue
            lines[places.get(node) or "a store"] += amount * (1 - inherited / whole)  # pyright: ignore
            for operand, error in parts:
                owed[operand] = owed.get(operand, 0) + amount * error / whole
        total = lines.total()
        shares = ((place, amount / total) for place, amount in lines.most_common(_MOST_LINES) if amount)
        return [Contribution(place, share) for place, share in shares if share >= 0.001]
