"""The certificate of a claim over the reals: a graph of real expressions, and pairs of them that must be equal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import Any, NamedTuple

Rational = int | Fraction


class Node(NamedTuple):
    """A real number. Its arguments are earlier nodes, by their positions.

    number: the `detail`. constant: a `Constant`. log2e: log2(e). unknown: any number that its `Unknown` allows.
    dot: a0 * b0 + a1 * b1 + ..., of the arguments a0, b0, a1, b1, ... choice: of p, q, a, b, it is a if p > q, else b.
    max, exp2, erf, sin and cos: as usual. inverse, sqrt and log2: as usual, where they are defined.
    """

    op: str
    args: tuple[int, ...] = ()
    detail: Any = None


class Constant(NamedTuple):
    """A float of the kernel or of the case's data, which may be the rounding of another number."""

    value: Fraction
    precision: int
    """The significant bits of its format."""


class Unknown(NamedTuple):
    signs: frozenset[int]
    """Those of -1, 0 and 1 that it may have."""
    source: tuple[Any, ...]
    """Tells it apart: ("element", buffer, index), ("bit", buffer, index, bit), or another kind and its key."""


@dataclass(frozen=True)
class RealCertificate:
    nodes: tuple[Node, ...]
    equations: tuple[tuple[int, int], ...]
    """Each pair must be equal, wherever all nodes are defined."""


class Ideal(NamedTuple):
    """ratio * sqrt(radicand) * log2(e)^power."""

    ratio: Fraction
    radicand: int = 1
    power: int = 0

    def __str__(self) -> str:
        factors = [str(self.ratio)] * (self.ratio != 1) + [f"sqrt({self.radicand})"] * (self.radicand != 1)
        return " * ".join(factors + [{1: "log2(e)", -1: "ln(2)"}.get(self.power, "")] * abs(self.power)) or "1"


@dataclass(frozen=True)
class RealHints:
    ideals: Mapping[int, Ideal]
    """Constants that are to stand for the numbers which round to them. The verdict lists these."""
    named: frozenset[int]
    """Nodes that are multiplied out only if nothing else helps. This choice changes no value."""
    opaque: frozenset[int] = frozenset()
    """Nodes that are taken for any number at all, so that nothing is spent on what both sides have in common."""
    idle_clamps: frozenset[tuple[int, int]] = frozenset()
    """Each max(0, x) that changes nothing, with a node that equals x and plainly is not negative."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "idle_clamps", frozenset(self.idle_clamps))
        object.__setattr__(self, "opaque", frozenset(self.opaque))
        object.__setattr__(self, "ideals", MappingProxyType(dict(self.ideals)))
