"""Finds the earlier word that a word equals, so that a kernel and its reference come to share their terms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ....trusted.words.terms import Term
from ...bits import drafts
from ..words.examples import Examples
from .counters import at_least, is_below, is_bounded_counter, is_counter

_FEWEST_CHANGES = 6
"""A word that fewer examples change mostly has a rare case, in which it differs from those that seem equal to it."""
_MOST_LIMITS = 4
_CANDIDATES = 3


def _is_key(term: Term) -> bool:
    """Whether it is the place of a store, or -1 if that does not happen."""
    return term.op == "select" and any(arg.op == "const" and arg.detail == 0xFFFFFFFF for arg in term.args[1:])


def _is_hit(test: Term) -> bool:
    """Whether it says that a store lands at one of its places."""
    return test.op == "equal" and test.args[1].op == "const" and test.args[0].op in ("select", "shr")


def is_data_test(term: Term) -> bool:
    """Whether it is a comparison, other than of a place or a count."""
    is_of_count = any(is_counter(arg) or is_bounded_counter(arg) for arg in term.args)
    return term.op in ("less", "equal") and not _is_hit(term) and not is_of_count


class Merger:
    """One pass."""

    def __init__(self, terms: Sequence[Term], examples: Examples, merges_all: bool) -> None:
        """Of these terms only. Without `merges_all`, a word is merged only with one of its own operands."""
        self._terms = set(terms)
        self._merges_all = merges_all
        self._examples = examples
        self._alike: dict[tuple[int, bytes], list[Term]] = defaultdict(list)
        """By width and samples."""
        self._doubtful: set[Term] = set()
        """Selects whose tests hardly change, and so words of which the examples show too little."""
        self._spelling = {
            part for term in terms if is_bounded_counter(term) for part in (*term.args[:2], term.args[1].args[0])
        }
        """What spells out the bounds of counters."""
        tests = (
            t for t in terms if t.op == "less" and t not in self._spelling and any(map(is_bounded_counter, t.args))
        )
        limits = (arg.detail + (arg is test.args[0]) for test in tests for arg in test.args if arg.op == "const")
        self._limits = list(islice(dict.fromkeys(limits), _MOST_LIMITS))
        self._up_to: dict[tuple[int, int, bytes], Term] = {}
        """Counters by their width, a limit, and their samples cut off at that."""

    def guesses(self, original: Term, term: Term) -> Iterator[Term]:
        """If they are exhausted, the term stays, and later ones may be merged with it."""
        if _is_hit(term) or original in self._spelling or original not in self._terms:
            return
        samples, counts = self._examples.of(term), is_bounded_counter(term)
        if term.op == "select" and _is_hit(term.args[0]):
            if self._is_steady(term.args[0]) or not self._doubtful.isdisjoint(term.args[1:]):
                self._doubtful.add(term)
                return
        elif not counts and (term.op == "select" or (term.bits == 1 and term.op in ("and", "or"))):
            # As where a loop that has ended would have changed nothing, or a guard repeats what its latest test says.
            yield from (arg for arg in term.args[-2:] if (self._examples.of(arg) == samples).all())
        if not self._merges_all or (self._is_steady(term) and not _is_key(term)):
            return
        alike = self._alike[term.bits, samples.tobytes()]
        yield from alike[: _CANDIDATES - 1] + alike[_CANDIDATES - 1 :][-1:]
        for limit in self._limits if counts else ():
            # One that stops counting at a limit, or whose loop ends there, agrees up to that with one that goes on.
            other = self._up_to.setdefault((term.bits, limit, np.minimum(samples, limit).tobytes()), term)
            if other is not term:
                yield drafts.draft("select", term.bits, (is_below(other, limit), other, at_least(term, limit)))
        alike.append(term)

    def _is_steady(self, term: Term) -> bool:
        samples = self._examples.of(term)
        return min(int(np.count_nonzero(samples != samples[i])) for i in (0, 1, 2)) < _FEWEST_CHANGES
