"""Recognises a field that is a weighted sum of bits of a few words, as after counting or decoding by masks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import numpy as np

from ...trusted.certificate.rules import OPERATIONS
from ...trusted.translation.rewriting import operation
from ...trusted.words.terms import Term
from . import drafts
from .shapes import ones
from .simulation import Samples, Simulation, evaluate

_MOST_OPERATIONS = 128
_MOST_WORDS = 8


def _cone(field: Term) -> tuple[list[Term], list[Term]] | None:
    """Its free words, and its operations in order. None if there are too many of either."""
    words: list[Term] = []
    operations: list[Term] = []
    seen, stack = set(), [(field, False)]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            operations.append(term)
        elif term not in seen:
            seen.add(term)
            if operation(term) in OPERATIONS:
                stack += [(term, True), *((arg, False) for arg in term.args)]
            else:
                words.append(term)
            if len(words) > _MOST_WORDS or len(seen) > _MOST_OPERATIONS:
                return None
    return words, operations


def _weights(words: list[Term], operations: list[Term]) -> tuple[int, dict[Term, list[int]]]:
    """The last operation's value where all bits are clear, and what each bit alone adds to that."""
    starts = np.cumsum([1] + [word.bits for word in words]).tolist()
    values: dict[Term, Samples] = {}
    for word, start in zip(words, starts):
        values[word] = np.zeros(starts[-1], np.uint64)
        values[word][start : start + word.bits] = 1 << np.arange(word.bits, dtype=np.uint64)
    for term in operations:
        operands = [values[arg] for arg in term.args]
        values[term] = evaluate(term, operands) if operands else np.full(starts[-1], term.detail, np.uint64)
    found = values[operations[-1]]
    gains = ((found - found[0]) & ones(operations[-1].bits)).tolist()
    return int(found[0]), {word: gains[start : start + word.bits] for word, start in zip(words, starts)}


def _summands(word: Term, weights: list[int], bits: int) -> Iterator[tuple[int, Term]]:
    """Bits whose weights double are read as one number, and single bits of one weight are counted."""
    singles: dict[int, int] = defaultdict(int)
    start = 0
    while start < len(weights):
        end = start + 1
        while end < len(weights) and weights[end] and weights[end] == (2 * weights[end - 1]) & ones(bits):
            end += 1
        if end < len(weights) and end - start < bits and weights[end] == (-2 * weights[end - 1]) & ones(bits) != 0:
            end += 1
            yield weights[start], drafts.signed_field(word, start, end - start, bits)
        elif end > start + 1:
            yield weights[start], drafts.moved(word, -start, ones(end - start), bits)
        elif weights[start]:
            singles[weights[start]] |= 1 << start
        start = end
    for weight, mask in singles.items():
        if mask.bit_count() == 1:
            yield weight, drafts.moved(word, 1 - mask.bit_length(), 1, bits)
        else:
            yield weight, drafts.population(word, mask, bits)


def _is_one_number(weights: Iterable[int], bits: int) -> bool:
    """Whether the sum can be any multiple of its least weight, within its range. Several packed fields cannot."""
    sizes = sorted(min(weight, (1 << bits) - weight) for weight in weights if weight)
    return bool(sizes) and all(size <= sizes[0] + below for size, below in zip(sizes[1:], accumulate(sizes)))


def weighted_sum(field: Term, simulation: Simulation) -> Term | None:
    """A draft that has the field's value in every sample."""
    if (cone := _cone(field)) is None:
        return None
    offset, weights = _weights(*cone)
    if not _is_one_number(chain(*weights.values()), field.bits):
        return None
    summands = [
        part if weight == 1 else drafts.with_constant("mul", part, weight)
        for word, own in weights.items()
        for weight, part in _summands(word, own, field.bits)
    ]
    total = drafts.joined("add", summands)
    total = drafts.with_constant("add", total, offset) if offset else total
    return total if (simulation[total] == simulation[field]).all() else None
