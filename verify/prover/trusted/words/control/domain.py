"""Symbolic words, with the guards of a run and the conditions that its proof must show false."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from ......model.arrays import Indices, Word
from ......model.domains.words import Storage
from ......model.errors import Fault, FaultKind
from ......model.execution.chunk import Chunk
from ......model.numerics.fusion import FusableProduct
from ..descriptors import DescribedWords
from ..terms import Term
from .conflicts import Conflicts
from .guards import ALWAYS, NEVER, Guard, Guards
from .guide import Guide
from .pointers import Pointers
from .scatters import ScatteredStorage


class _Reach:
    """Which terms depend on one of some kind."""

    def __init__(self, is_of_kind: Callable[[Term], bool]) -> None:
        self._is_of_kind = is_of_kind
        self._known: dict[Term, bool] = {}

    def __call__(self, root: Term) -> bool:
        known, stack = self._known, [root]
        while stack:
            if (term := stack[-1]) in known:
                stack.pop()
            elif missing := [arg for arg in term.args if arg not in known]:
                stack += missing
            else:
                known[term] = self._is_of_kind(term) or any(known[arg] for arg in term.args)
        return known[root]


def _may_fuse(term: Term) -> bool:
    return term.op == "apply" and isinstance(term.detail.compute, FusableProduct)


class GuardedWords(DescribedWords):
    follows_all_paths = True

    def __init__(self, check_time: Callable[[], None], guide: Guide) -> None:
        super().__init__(check_time)
        self.guide = guide
        self.has_address = _Reach(lambda term: term.op == "address")
        # Two address terms that look the same need not be equal, nor two sums that the assembler may fuse.
        is_loose = _Reach(lambda term: term.op == "address" or _may_fuse(term))
        self.guards = Guards(self, lambda term: not is_loose(term))
        self.pointers = Pointers(self, self.guards)
        self.conflicts = Conflicts(self, self.guards, guide)
        self.dependent: dict[str, str] = {}
        """The place of the first "branch", and of the first "address", that may depend on data."""

    def rule_out(self, guard: Guard, fault: Callable[[], Fault]) -> None:
        if guard == ALWAYS:
            raise fault()
        if guard != NEVER:
            self.forbid(self.guards.term(guard), fault)

    def masked(self, guards: list[Guard], words: Word) -> Word:
        """Each row of the words where its guard holds, and zeros elsewhere."""
        tests = np.array([self.guards.term(guard) for guard in guards], object).reshape(-1, *[1] * (words.ndim - 1))
        return self.select(tests, words, 0)

    def storage(self, content: Word | int) -> Storage:
        return ScatteredStorage(super().storage(content), self, self.guards, self.guide)

    def picked(self, index: Term, places: range, contents: Sequence[Term]) -> Term:
        """The content of the place that a 32-bit index names, by its bits from the highest in which places differ."""
        if len(places) == 1:
            return contents[0]
        bit = 1 << ((places[0] ^ places[-1]).bit_length() - 1)
        middle = bisect_left(places, places[-1] & -bit)
        is_set = self.below(self.constant(0, 32), self.both(index, self.constant(bit, 32)))
        high = self.picked(index, places[middle:], contents[middle:])
        return self.choice(is_set, high, self.picked(index, places[:middle], contents[:middle]))

    def require_steady(self, chunk: Chunk, words: Word, guards: list[Guard], threads: Indices, role: str) -> None:
        """As `Chunk.known` does of a word that steers execution: where its guard holds it is written, and no secret."""
        masked = self.lift(self.masked(guards, words))
        chunk.require(FaultKind.UNWRITTEN, masked, lambda i: (f"{role} depends on bits that nothing wrote", threads[i]))
        chunk.require(FaultKind.SECRET, masked, lambda i: (f"{role} depends on a secret", threads[i]))

    def revealed(self, a: Word) -> Word:
        """A pointer that depends on data gives the start of an object that it may point to: one not global, if any."""
        if a.dtype != object:
            return super().revealed(a)

        def stand_in(term: Term) -> Term:
            if not term.args:
                return term
            return self.constant(
                max(self.origin_of(shift) % (1 << 64) for shift in self.pointers.cases(term)), term.bits
            )

        return super().revealed(np.array([stand_in(term) for term in a.flat], object).reshape(a.shape))
