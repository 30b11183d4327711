"""Terms for the right side of a rule. They are only drafts: the translation builds its own from the rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from .....model.instructions.bits import POPULATION
from ...trusted.certificate.patterns import Wire, pattern
from ...trusted.certificate.rules import WIRING
from ...trusted.words.terms import Term
from .shapes import ones
from .simulation import moves_of

Bit = tuple[Term, int, bool] | int
"""A bit of a word and whether it is inverted, or a constant."""


class Draft(Term):
    __slots__ = ()


def draft(op: str, bits: int, args: tuple[Term, ...] = (), detail: Any = None) -> Term:
    return Draft(op, bits, args, detail)


def constant(value: int, bits: int) -> Term:
    return draft("const", bits, (), value & ones(bits))


def with_constant(op: str, word: Term, value: int) -> Term:
    return draft(op, word.bits, (word, constant(value, word.bits)))


def equals(word: Term, value: int) -> Term:
    return draft("equal", 1, (word, constant(value, word.bits)))


def resized(word: Term, bits: int) -> Term:
    if bits == word.bits:
        return word
    return draft("zext", bits, (word,)) if bits > word.bits else draft("extract", bits, (word,), 0)


def moved(word: Term, distance: int, mask: int, bits: int) -> Term:
    """Shifted to the left by a distance that may be negative, at another width, and masked."""
    if distance < 0:
        word = draft("shr", word.bits, (word,), -distance)
    word = resized(word, bits)
    if distance > 0:
        word = draft("shl", bits, (word,), distance)
    return word if mask == ones(bits) else with_constant("and", word, mask)


def signed_field(word: Term, start: int, length: int, bits: int) -> Term:
    spare = bits - length
    field = moved(word, spare - start, ones(length) << spare, bits)
    return draft("sar", bits, (field,), spare) if spare else field


def population(word: Term, mask: int, bits: int) -> Term:
    counted = resized(with_constant("and", word, mask), max(32, word.bits))
    return resized(draft("apply", 32, (counted,), POPULATION), bits)


def joined(op: str, words: Iterable[Term]) -> Term:
    return reduce(lambda a, b: draft(op, a.bits, (a, b)), words)


def wiring(bits: Sequence[Bit]) -> Term:
    numbers: dict[Term, int] = {}
    wires = [bit if isinstance(bit, int) else Wire(numbers.setdefault(bit[0], len(numbers)), *bit[1:]) for bit in bits]
    if not numbers:
        return constant(moves_of(pattern(tuple(wires))).flipped, len(bits))
    return draft(WIRING, len(bits), tuple(numbers), pattern(tuple(wires)))


def spelt_out(term: Term) -> Term:
    """A wiring as shifts and masks, which the lowering knows."""
    masks, flipped = moves_of(term.detail)
    parts = (moved(term.args[source], distance, mask, term.bits) for (source, distance), mask in masks.items())
    word = joined("or", parts)
    return with_constant("xor", word, flipped) if flipped else word
