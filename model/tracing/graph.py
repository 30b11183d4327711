"""What a traced function did: operations on small arrays of fixed shapes, in the order in which it did them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Indices

_SHORTEST_ROW = 8


class UntraceableError(Exception):
    """The function did something that has no translation, so only the interpreter can run it."""


class Kind(Enum):
    GIVEN = auto()
    """Memory that exists already. `text` is its address."""
    CONSTANT = auto()
    MAP = auto()
    """`text` is a C expression of one element of each operand."""
    MOVE = auto()
    """The elements of its one operand, in the order of that view."""
    JOIN = auto()
    """The bytes of its operands, end to end."""
    REDUCE = auto()
    """Over the first axis of its one operand. `text` combines two elements, and `values` is where it starts."""
    LOOK_UP = auto()
    """Its first operand is a table whose length is a power of two, and its second has indices into that."""
    BLANK = auto()
    """A later statement fills it."""
    STATEMENT = auto()
    """`text` is C, with the address of each operand."""


@dataclass(eq=False)
class Node:
    """An array in row-major order."""

    kind: Kind
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    operands: tuple[View, ...] = ()
    text: str = ""
    values: Any = None

    @property
    def size(self) -> int:
        return prod(self.shape)


class View(NamedTuple):
    node: Node
    places: Indices | None = None
    """For each element of the view, its flat index in the node. None stands for the node as it is."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.shape if self.places is None else self.places.shape

    def indices(self) -> Indices:
        return np.arange(self.node.size).reshape(self.node.shape) if self.places is None else self.places

    def is_whole(self) -> bool:
        """Whether it has the node's elements in the node's order, in whatever shape."""
        places = self.places
        return places is None or (
            places.size == self.node.size and bool((places.ravel() == np.arange(places.size)).all())
        )

    def strides(self) -> tuple[int, list[int]] | None:
        """Its first index and the step along each axis, if that describes it."""
        shape, places = self.shape, self.places
        steps = [prod(shape[axis + 1 :]) if length > 1 else 0 for axis, length in enumerate(shape)]
        if places is None:
            return 0, steps
        first = int(places.flat[0])
        if self.node.size == 1:
            return 0, [0] * len(shape)
        steps = [int(places.flat[step]) - first for step in steps]
        expected = first + sum(step * along for step, along in zip(steps, np.indices(places.shape, sparse=True)))
        return (first, steps) if (places == expected).all() else None

    def is_in_rows(self) -> bool:
        """Whether a loop along its last long axis reads one element, or a fair number of neighbours."""
        if self.places is None or self.node.size == 1:
            return True
        if (strides := self.strides()) is None:
            return False
        long_axes = [(step, length) for step, length in zip(strides[1], self.shape) if length > 1]
        return not long_axes or (long_axes[-1][0] in (0, 1) and long_axes[-1][1] >= _SHORTEST_ROW) or self.is_whole()


@dataclass
class Graph:
    give_up: str
    """The C statement for a run in which a guess about the data is wrong."""
    nodes: list[Node] = field(default_factory=list)
    counted: Any = None
    """If set, `any` and `all` of an array of this one's shape ask only about the elements in which this is true."""
    is_hopeful: bool = False
    """Whether it also gives up where work is `possibly` needed, and so leaves that work out."""

    def add(self, node: Node) -> View:
        self.nodes.append(node)
        return View(node)
