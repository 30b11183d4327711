"""Stores that may land at several places, or at none. They wait, and take effect when their storage is next used.

Waiting lets them take effect in the order of their addresses, so two kernels that fill an array in different orders
leave the same terms. Invariant: two stores change their order only with the goals that they never meet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ......model.arrays import Indices, Word
from ......model.domains.words import Storage
from ......model.errors import Fault
from ..terms import SymbolicWords, Term
from .guards import ALWAYS, Guard, Guards
from .guide import Guide, Span


def require_chain(words: SymbolicWords, chain: Sequence[Span], faults: Sequence[Callable[[], Fault]]) -> None:
    """Sets goals, one for each link, by which no two of these accesses meet. Each link has a fault.

    An access that happens is in bounds, so the end of its bytes does not wrap around.
    """
    for ((guard, distance, size), following), fault in zip(pairwise(chain), faults, strict=True):
        end = words.sum(distance, words.choice(guard, words.constant(size, 32), words.constant(0, 32)))
        words.forbid(words.below(following.distance, end), fault)


def hits(words: SymbolicWords, guard: Term, distance: Term, places: range) -> Word:
    """For each place, whether the access happens and lands there. If it happens, it must land at one."""
    if len(places) == 1:
        return np.array([guard], object)
    # Two kernels that store the same elements get the same keys, whatever their sizes and starts.
    offset = words.sum(distance, words.constant(places.start, 32), -1)
    (index,) = words.lift(words.shr(np.array([offset], object), places.step.bit_length() - 1))
    key = words.choice(guard, index, words.constant(-1, 32))
    return np.array([words.same_value(key, words.constant(i, 32)) for i in range(len(places))], object)


class Scatter(NamedTuple):
    guard: Guard
    distance: Term
    places: range
    offsets: Indices
    """Of those places, in storage."""
    words: tuple[Term, ...]
    collision: Callable[[], Fault]

    @property
    def size(self) -> int:
        return len(self.words) * self.words[0].bits // 8


def _overlapping_groups(stores: list[Scatter]) -> Iterator[list[Scatter]]:
    """Each in its given order. Stores of different groups have no byte in common."""
    groups: list[list[int]] = []
    end = -1
    for number in sorted(range(len(stores)), key=lambda each: stores[each].offsets[0]):
        if (store := stores[number]).offsets[0] >= end:
            groups.append([])
        groups[-1].append(number)
        end = max(end, store.offsets[-1] + store.size)
    return ([stores[number] for number in sorted(group)] for group in groups)


class ScatteredStorage(Storage):
    def __init__(self, content: Storage, words: SymbolicWords, guards: Guards, guide: Guide) -> None:
        self._content = content
        self._words = words
        self._guards = guards
        self._guide = guide
        self.waiting: list[Scatter] = []

    def repeats_every(self, step: int) -> bool:
        return not self.waiting and self._content.repeats_every(step)

    def read(self, offsets: Indices, bits: int) -> Word:
        self._catch_up()
        return self._content.read(offsets, bits)

    def write(self, offsets: Indices, words: Word) -> None:
        self._catch_up()
        self._content.write(offsets, words)

    def _catch_up(self) -> None:
        if not self.waiting:
            return
        for group in _overlapping_groups(self.waiting):
            for _, alike in groupby(self._in_order(group), lambda store: (store.size, len(store.words))):
                self._apply(list(alike))
        self.waiting = []

    def _in_order(self, stores: list[Scatter]) -> list[Scatter]:
        if len(stores) == 1 or all(len(store.places) == 1 for store in stores):
            return stores
        spans = tuple(Span(self._guards.term(store.guard), store.distance, store.size) for store in stores)
        order, given = tuple(self._guide.chain(spans)), tuple(range(len(stores)))
        if order == given or tuple(sorted(order)) != given:
            return stores
        require_chain(self._words, [spans[i] for i in order], [stores[i].collision for i in order[1:]])
        return [stores[i] for i in order]

    def _apply(self, stores: list[Scatter]) -> None:
        """They have one shape, and are aligned, so two of their places are the same or apart."""
        words, guards, (first, *_) = self._words, self._guards, stores
        offsets, bits = np.unique(np.concatenate([store.offsets for store in stores])), first.words[0].bits
        contents = words.lift(self._content.read_vectors(offsets, bits, len(first.words)))
        for store in stores:
            rows = np.searchsorted(offsets, store.offsets)
            if len(rows) == 1:
                elsewhere = guards.without(ALWAYS, store.guard)
                contents[rows[0]] = [guards.simplified(word, elsewhere) for word in contents[rows[0]]]
            lands = hits(words, guards.term(store.guard), store.distance, store.places)
            contents[rows] = words.choices(lands[:, None], np.array([store.words], object), contents[rows])
        self._content.write_vectors(offsets, contents, bits)
