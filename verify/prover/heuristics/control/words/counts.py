"""Recognises the words that count: those that are a weighted sum of single bits."""

from __future__ import annotations

from typing import NamedTuple

from ....trusted.translation.rewriting import operation
from ....trusted.words.terms import Term

LONGEST = 1 << 13
_WIRING_DEPTH = 48


class Count(NamedTuple):
    start: Term | None
    """A word that is added, and is not taken apart."""
    constant: int
    weights: dict[Term, int]
    """What each bit adds."""

    def has(self, part: Count) -> bool:
        return part[:2] == self[:2] and part.weights.keys() <= self.weights.keys()


def bit_at(word: Term, position: int, depth: int = _WIRING_DEPTH) -> Term | int | None:
    """The 1-bit term or the constant that masks and shifts have put there."""
    op, args = word.op, word.args
    if not 0 <= position < word.bits:
        return 0
    if op == "const":
        return word.detail >> position & 1
    if word.bits == 1 or not depth:
        return word if word.bits == 1 else None
    if op in ("zext", "shl", "shr", "extract"):
        return bit_at(args[0], position + int(word.detail or 0) * (-1 if op == "shl" else 1), depth - 1)
    if op not in ("and", "or"):
        return None
    neutral = int(op == "and")
    if (second := bit_at(args[1], position, depth - 1)) == 1 - neutral:
        return second
    first = bit_at(args[0], position, depth - 1)
    return first if second == neutral or first == 1 - neutral else second if first == neutral else None


def _signed(value: int, bits: int) -> int:
    return (value + (1 << (bits - 1))) % (1 << bits) - (1 << (bits - 1))


class Counts:
    def __init__(self) -> None:
        self._known: dict[Term, Count] = {}

    def of(self, term: Term) -> Count | None:
        """Terms are to be asked for after their arguments."""
        if (count := self._count(term)) is not None:
            self._known[term] = count
        return count

    def _operand(self, word: Term) -> Count:
        return self._known.get(word) or Count(word, 0, {})

    def _count(self, term: Term) -> Count | None:
        op, args = operation(term), term.args
        if op == "const":
            return Count(None, _signed(term.detail, term.bits), {})
        if op == "zext" and args[0].bits == 1:
            return Count(None, 0, {args[0]: 1})
        if op == "popc":
            bits = [bit for position in range(args[0].bits) if (bit := bit_at(args[0], position)) != 0]
            weights = {bit: 1 for bit in bits if isinstance(bit, Term)}
            return Count(None, 0, weights) if len(weights) == len(bits) else None
        if op not in ("add", "sub", "select") or term.bits == 1:
            return None
        a, b = map(self._operand, args[-2:])
        if op == "select":
            if (a.start, a.weights) != (b.start, b.weights):
                return None
            op, a, b = "add", b, Count(None, 0, {args[0]: a.constant - b.constant})
        if (b.start and (a.start or op == "sub")) or len(a.weights) > LONGEST:
            return None
        weights, sign = dict(a.weights), 1 if op == "add" else -1
        for bit, weight in b.weights.items():
            if total := weights.pop(bit, 0) + sign * weight:
                weights[bit] = total
        return Count(a.start or b.start, a.constant + sign * b.constant, weights)
