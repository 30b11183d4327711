"""Takes an address that depends on data apart, into the object that it points to and a distance from its start.

Invariant: wherever the guard of one of a term's cases holds, the real word is that case's offset plus, for each
placement in its shift, the coefficient times the real address, modulo 2^precision (see `placement.py`). On every input
exactly one guard holds. An offset is free of addresses, or else the lowering refuses it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..placement import EXACT, PlacedWords
from ..terms import Term
from .guards import ALWAYS, NEVER, Guard, Guards


class Case(NamedTuple):
    guard: Guard
    offset: Term


Cases = dict[int, Case]
"""By the number of a shift."""
_FOLLOWED = ("add", "sub", "select", "zext", "extract")


class Pointers:
    def __init__(self, words: PlacedWords, guards: Guards) -> None:
        self._words = words
        self._guards = guards
        self._cases: dict[Term, Cases | None] = {}

    def cases(self, word: Term) -> Cases:
        return self._found(word) or {EXACT: Case(ALWAYS, word)}

    def _found(self, word: Term) -> Cases | None:
        """None if no address is added into it."""
        if word not in self._cases:
            self._cases[word] = self._taken_apart(word)
        return self._cases[word]

    def _taken_apart(self, word: Term) -> Cases | None:
        words, op, bits = self._words, word.op, word.bits
        if op == "address":
            value, shift = word.detail
            return {shift: Case(ALWAYS, words.constant(value - words.origin_of(shift), bits))}
        operands = word.args[1:] if op == "select" else word.args
        if op not in _FOLLOWED or bits < 32 or word.detail or not any(map(self._found, operands)):
            return None
        found: Cases = {}
        if op == "select":
            return self._chosen(word.args[0], *map(self.cases, operands))
        for a, (guard, offset) in self.cases(operands[0]).items():
            if op in ("zext", "extract"):
                shift = words.resized_shift(bits, offset.bits, a)
                resized = words.resized(offset, bits)
                self._add(found, shift, guard, resized, words.origin_of(a))
                continue
            for b, other in self.cases(operands[1]).items():
                sign = 1 if op == "add" else -1
                total = words.sum(offset, other.offset, sign)
                origin = words.origin_of(a) + sign * words.origin_of(b)
                self._add(
                    found, words.result_shift(op, bits, a, b), self._guards.both(guard, other.guard), total, origin
                )
        return found

    def _add(self, found: Cases, shift: int, guard: Guard, offset: Term, origin: int) -> None:
        """The emulator's value of this case is `origin + offset`."""
        words, guards = self._words, self._guards
        offset = words.sum(offset, words.constant(origin - words.origin_of(shift), offset.bits))
        if shift in found:
            offset = words.choice(guards.term(guard), offset, found[shift].offset)
            guard = guards.either(guard, found[shift].guard)
        found[shift] = Case(guard, offset)

    def _chosen(self, test: Term, if_set: Cases, if_clear: Cases) -> Cases:
        found = {}
        for shift in sorted(if_set.keys() | if_clear.keys()):
            a, b = (side.get(shift) for side in (if_set, if_clear))
            guard = self._guards.choice(self._guards.of(test), a.guard if a else NEVER, b.guard if b else NEVER)
            offsets = [case.offset for case in (a, b) if case]
            found[shift] = Case(guard, self._words.choice(test, offsets[0], offsets[-1]))
        return found
