"""Guesses at the sum that a branch computes. Both Z3 and the integer engine regroup sums, but not selects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from ....trusted.words.terms import Term
from ...bits import drafts
from ..words.examples import Examples

_FEW_VALUES = range(3, 17)
_DEPTH = 4
_MOST_STEPS = 12


def _peeled(word: Term) -> tuple[Term, int]:
    """A word and a constant that add up to it."""
    constant = 0
    while word.op in ("add", "sub") and word.args[1].op == "const":
        constant += word.args[1].detail if word.op == "add" else -word.args[1].detail
        word = word.args[0]
    return word, constant


def _counting(term: Term) -> Iterator[Term]:
    """`if (c) n++` is n + c."""
    test, (a, if_set), (b, if_clear) = term.args[0], _peeled(term.args[1]), _peeled(term.args[2])
    if a.op == b.op == "const" and {a.detail, b.detail} == {0, 1}:
        yield drafts.resized(test if a.detail else drafts.with_constant("xor", test, 1), term.bits)
    if a is not b or a.op == "const":
        return
    size = 1 << term.bits
    if (if_set - if_clear) % size >= size // 2:
        test, if_set, if_clear = drafts.with_constant("xor", test, 1), if_clear, if_set
    step, change = drafts.resized(test, term.bits), (if_set - if_clear) % size
    start = drafts.with_constant("add", a, if_clear) if if_clear % size else a
    yield drafts.joined("add", [start, step if change == 1 else drafts.with_constant("mul", step, change)])


def _table_of(word: Term) -> Iterator[Term]:
    """The contents among which a look-up chooses, by tests of the form 0 < index & bit."""
    if word.op == "select" and word.args[0].op == "less" and [arg.op for arg in word.args[0].args] == ["const", "and"]:
        for arm in word.args[1:]:
            yield from _table_of(arm)
    else:
        yield word


class Sums:
    def __init__(self, examples: Examples, height: Callable[[Term], int], takes_bits: bool) -> None:
        """With `takes_bits`, a branch on the lowest bit of a word becomes a product too."""
        self._examples = examples
        self._takes_bits = takes_bits
        self._height = height
        self.contents: set[Term] = set()
        """Of the tables that are updated. A guess holds whatever they are."""

    def guesses(self, term: Term) -> Iterator[Term]:
        self.contents.clear()
        if term.op == "select" and term.bits > 1:
            yield from _counting(term)
            yield from self._updating(term)
            if (small := self._small_input(term.args[0], _DEPTH)) is not None and small.op != "const":
                yield from self._scaling(term, small)
        elif term.op == "and" and self._takes_bits:
            # The compiler's own form of such a branch.
            for mask, word in (term.args, term.args[::-1]):
                if mask.op == "sub" and mask.args[0].op == "const" and self._examples.of(mask.args[1]).max() == 1:
                    yield drafts.joined("mul", [mask.args[1], word])

    def _updating(self, term: Term) -> Iterator[Term]:
        """Where `h[i] += a` lands, what it read is what that place held."""
        test, new, old = term.args
        if test.op == "equal" and (updated := self._with_old(new, old, _DEPTH)) is not new:
            yield from _counting(guess := drafts.draft("select", term.bits, (test, updated, old)))
            yield guess

    def _with_old(self, word: Term, old: Term, depth: int) -> Term:
        """The word, with the old content of a place instead of each look-up that may read that place."""
        if word.op == "select":
            if word is old or old not in (contents := set(_table_of(word))):
                return word
            self.contents |= contents
            return old
        args = tuple([self._with_old(arg, old, depth - 1) for arg in word.args]) if depth else word.args
        return word if args == word.args else drafts.draft(word.op, word.bits, args, word.detail)

    def _small_input(self, word: Term, depth: int) -> Term | None:
        """The one input or bit that it depends on, if that has few values, zero among them. A constant is its own."""
        if (
            self._takes_bits
            and word.op == "and"
            and word.bits > 1
            and word.args[1].op == "const"
            and word.args[1].detail == 1
        ):
            return word
        if word.op == "input":
            low, high = self._examples.limits.get(word.detail[0], (0, 0))
            return word if high - low + 1 in _FEW_VALUES and low <= 0 < high else None
        if word.op == "const" or not (depth and word.args):
            return word if word.op == "const" else None
        found = {self._small_input(arg, depth - 1) for arg in word.args if arg.op != "const"}
        return found.pop() if len(found) == 1 else None

    def _scaling(self, term: Term, small: Term) -> Iterator[Term]:
        """`if (s > 0) y += a; else if (s < 0) y -= a` is y + s a."""
        samples = self._examples.of(small)
        if not ((samples == 0).any() and (samples == 1).any()):
            return
        at_zero, at_one = (int(np.argmax(samples == value)) for value in (0, 1))
        start = term
        while (arm := self._arm(start, small, at_zero)) is not None:
            start = arm
        slope: Counter[Term] = Counter({term: 1})
        slope[start] -= 1
        for _ in range(_MOST_STEPS):
            if not (left := [word for word in slope if slope[word] and word.op != "const"]):
                return
            word = max(left, key=self._height)
            if (arm := self._arm(word, small, at_one)) is not None:
                slope[arm] += slope.pop(word)
            elif word.op in ("add", "sub") and (len(left) > 1 or word.args[0].op == "const"):
                slope[word.args[0]] += slope[word]
                slope[word.args[1]] += slope.pop(word) * (1 if word.op == "add" else -1)
            else:
                break
        parts = [drafts.with_constant("mul", word, count) for word, count in slope.items() if count]
        is_signed = small.op == "input" and self._examples.limits[small.detail[0]][0] < 0 and small.bits < term.bits
        factor = drafts.draft("sext", term.bits, (small,)) if is_signed else drafts.resized(small, term.bits)
        yield drafts.joined("add", [start, drafts.joined("mul", [factor, drafts.joined("add", parts)])])

    def _arm(self, word: Term, small: Term, sample: int) -> Term | None:
        """Of a select that the input decides, the side that it takes in this sample."""
        if word.op != "select" or self._small_input(word.args[0], _DEPTH) is not small:
            return None
        return word.args[1 if self._examples.of(word.args[0])[sample] else 2]
