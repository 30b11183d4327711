"""Brings words that count bits into one form, in which each is an earlier one plus a bit.

A ballot with a population count, a scan by shuffles and a loop in one thread then have the same terms. Once each also
spells out its bound, what is to be shown of one follows from the one before, and no question grows with the count.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....trusted.translation.rewriting import operation
from ....trusted.words.terms import Term
from ...bits import drafts
from ...bits.shapes import ones
from ..words.counts import LONGEST, Count, Counts, bit_at
from ..words.intervals import Intervals

_SUMMING = ("add", "sub", "popc")
_LOOKED_BACK = 80


class Counters:
    """One pass. `rewritten` gives what has become of a term that this pass has seen."""

    def __init__(self, terms: Sequence[Term], rewritten: Callable[[Term], Term]) -> None:
        self._rewritten = rewritten
        self._order = {term: number for number, term in enumerate(terms)}
        self._counts = Counts()
        self._used = {arg for term in terms if term.op not in ("add", "sub") for arg in term.args}
        """A word that only goes into further sums is left alone."""
        self._counted = {term.args[0] for term in terms if operation(term) == "popc"}
        self._earlier: list[tuple[Count, Term]] = []

    def guess(self, original: Term) -> Term | None:
        count = self._counts.of(original)
        if original in self._counted and original.op != "const":
            # Z3 regroups the sum only if it sees each bit at once.
            bits = [bit_at(original, position) for position in range(original.bits)]
            pieces = [
                drafts.constant(b, 1) if isinstance(b, int) else self._rewritten(b) for b in bits if b is not None
            ]
            return drafts.draft("concat", original.bits, tuple(pieces)) if len(pieces) == len(bits) else None
        is_sum = original in self._used and operation(original) in _SUMMING
        if count is None or not is_sum or set(count.weights.values()) != {1}:
            return None
        parts = (pair for pair in self._earlier[-_LOOKED_BACK:] if pair[1].bits == original.bits and count.has(pair[0]))
        known, word = max(
            parts, key=lambda pair: len(pair[0].weights), default=(count._replace(weights={}), count.start)
        )
        self._earlier.append((count, original))
        total = [] if word is None else [self._rewritten(word)]
        if count.constant and not known.weights:
            total.append(drafts.constant(count.constant, original.bits))
        bits = sorted(count.weights.keys() - known.weights.keys(), key=self._order.__getitem__)
        return drafts.joined("add", total + [drafts.resized(self._rewritten(bit), original.bits) for bit in bits])


def is_counter(term: Term) -> bool:
    return term.op == "add" and term.args[1].op == "zext" and term.args[1].args[0].bits == 1


def is_bounded_counter(term: Term) -> bool:
    is_least = term.op == "select" and term.args[0].op == "less" and term.args[0].args == term.args[1:]
    return is_least and is_counter(term.args[1])


def is_below(word: Term, limit: int) -> Term:
    return drafts.draft("less", 1, (word, drafts.constant(limit, word.bits)), False)


def at_least(word: Term, limit: int) -> Term:
    return drafts.draft("select", word.bits, (is_below(word, limit), drafts.constant(limit, word.bits), word))


def with_bound(term: Term, intervals: Intervals) -> Term | None:
    """A counter as the least of itself and its bound."""
    if not is_counter(term) or (high := intervals.of(term).read(term.bits).high) > LONGEST:
        return None
    # With the upper bits spelt out as zeros, Z3 builds a narrow adder.
    total = drafts.joined("add", [drafts.with_constant("and", term.args[0], ones(high.bit_length())), term.args[1]])
    return drafts.draft("select", term.bits, (is_below(total, high), total, drafts.constant(high, term.bits)))
