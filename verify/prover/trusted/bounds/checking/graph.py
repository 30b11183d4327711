"""The certificate of a bound: a graph of exact operations on real numbers, and of the roundings between them.

On each input a node has one or more *computed* values: a rounding that may be left out gives two, and an approximation
many. Each use of a node may see another of them. Its *ideal* value is what it would be if nothing rounded.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple

from .intervals import Interval


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """By `op`, with its `detail` in brackets:

    input (`Input`), const (the number); sum, product of two, neg, abs, max, reciprocal, sqrt, exp, log, tanh, erf.
    vector: only an operand of a dot, which is row . column + start. That is exact, or has the `Alignment` of a Tensor
    Core, or is summed in any order with roundings to the nearest number of a `Grid`.
    choice: its second operand if the first is above zero, and else the third. either: any operand.
    step (whether its operand is never zero): 1 above zero, and else 0. Only the checker makes these.
    round (`Grid`). flush (an exponent): may give zero for a magnitude below 2 to that power.
    stray (`Stray`): any number that near its operand. within (`Limits`): its operand, which must be inside them.
    provided: its first operand, where the others are finite.
    unknown (why): a word that is not known to be a finite number.
    """

    number: int
    """Above those of its operands."""
    op: str
    args: tuple[Node, ...]
    detail: Any


class Input(NamedTuple):
    name: Any
    range: Interval
    digits: int
    """It has at most so many significant bits,"""
    grain: int
    """and is a multiple of 2 to this power."""


class Grid(NamedTuple):
    """The numbers of a float format, and the way to one of them."""

    name: str
    digits: int
    min_exponent: int
    """Of the smallest normal number."""
    largest: Fraction
    mode: str
    """As in PTX: rn and rna go to the nearest, rz toward zero, rm down and rp up."""
    is_optional: bool = False
    """Whether the operand may also pass as it is, like a product that the assembler may fuse with a sum."""


class Alignment(NamedTuple):
    """Each product, and the start, is cut toward zero to a multiple of 2^(e - fraction_bits), and the sum is exact.

    e is the greatest of `lowest`, the start's exponent, and the sums of the factors' exponents. A subnormal number has
    the exponent of the smallest normal one, and a term that is zero has none.
    """

    fraction_bits: int
    lowest: int
    min_exponents: tuple[int, int, int]
    """Of the row, the column and the start."""


class Stray(NamedTuple):
    """By at most absolute + relative * |x|."""

    absolute: Fraction
    relative: Fraction


class Limits(NamedTuple):
    low: Fraction
    high: Fraction
    otherwise: str
    """Completes "a value"."""
    of_magnitude: bool = False


class Graph:
    """Equal operations on equal nodes are one node."""

    def __init__(self, base: Graph | None = None) -> None:
        """Its nodes may have those of a `base` for operands, but are never the same as one of them."""
        self._nodes: dict[tuple[Any, ...], Node] = {}
        self._numbers: Iterator[int] = base._numbers if base else count()

    def node(self, op: str, *args: Node, detail: Any = None) -> Node:
        key = (op, args, detail)
        if (found := self._nodes.get(key)) is None:
            found = self._nodes[key] = Node(next(self._numbers), op, args, detail)
        return found

    def constant(self, value: Fraction | float) -> Node:
        return self.node("const", detail=Fraction(value))

    def unknown(self, why: str) -> Node:
        return self.node("unknown", detail=why)

    def difference(self, a: Node, b: Node) -> Node:
        return self.node("sum", a, self.node("neg", b))

    def quotient(self, a: Node, b: Node) -> Node:
        return self.node("product", a, self.node("reciprocal", b))

    def minimum(self, *args: Node) -> Node:
        return self.node("neg", self.node("max", *(self.node("neg", arg) for arg in args)))

    def compared(self, relation: str, a: Node, b: Node, if_so: Node, if_not: Node) -> Node:
        """By a relation as `setp` names it."""
        if relation in ("eq", "le", "ge"):
            if_so, if_not = if_not, if_so
        excess = self.difference(b, a) if relation in ("lt", "ge") else self.difference(a, b)
        return self.node("choice", self.node("abs", excess) if relation in ("eq", "ne") else excess, if_so, if_not)


def below(roots: Sequence[Node], known: Mapping[Node, object] = {}) -> list[Node]:
    """The roots and all that they depend on, each after its operands. What is `known` is left out."""
    queue = [root for root in dict.fromkeys(roots) if root not in known]
    seen = set(queue)
    for node in queue:
        for arg in node.args:
            if arg not in seen and arg not in known:
                seen.add(arg)
                queue.append(arg)
    return sorted(queue, key=lambda node: node.number)


@dataclass(frozen=True)
class Advice:
    """Other ideal values for some nodes. Any advice is sound, since errors are measured from what it makes ideal."""

    constants: Mapping[Node, Fraction] = field(default_factory=dict)
    """What each of these was meant to be, as 1/10 for 0.1f, or 1/8 for an approximate 1 / sqrt(64)."""
    named: frozenset[Node] = frozenset()
    """Roundings whose error is to be a symbol of the ideal value, so that it can cancel."""
    narrowed: frozenset[Node] = frozenset()
    """Nodes whose range is to be taken from their polynomial."""
    normalised: frozenset[Node] = frozenset()
    """The same, but with no product multiplied out."""
    weighted: frozenset[Node] = frozenset()
    """Nodes whose error is also to be measured against their mass."""
    averages: frozenset[Node] = frozenset()
    """Those of them that are to be bounded by the range of their mass."""
    splits: Mapping[Node, Sequence[Node]] = field(default_factory=dict)
    """For a function of one value: that value, and the steps after it. They are bounded on each piece of its range."""
