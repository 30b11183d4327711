"""Which bits of a word are copies of which: how floats are packed, unpacked, negated and cut short by integer code."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ...words.terms import Term


class Wire(NamedTuple):
    source: Term
    bit: int
    inverted: bool = False


Bit = Wire | int
Bits = tuple[Bit, ...]
"""Lowest first."""


def _flipped(bit: Bit) -> Bit:
    return 1 - bit if isinstance(bit, int) else bit._replace(inverted=not bit.inverted)


def gate(op: str, a: Bit, b: Bit) -> Bit | None:
    a, b = (b, a) if isinstance(a, int) else (a, b)
    if not isinstance(b, int):
        # As in a `lop3` whose other operands are constants.
        return int(op != "and") if a == _flipped(b) and op != "add" else None
    if op == "and":
        return a if b else 0
    if op == "or":
        return 1 if b else a
    if op == "xor":
        return _flipped(a) if b else a
    # A sum is wiring if at each place one side is zero, since nothing is then carried.
    return a if b == 0 else b if a == 0 else None


def whole(term: Term) -> Bits:
    return tuple(Wire(term, bit) for bit in range(term.bits))


def number(bits: Bits) -> int | None:
    """None unless every bit is known."""
    if any(isinstance(bit, Wire) for bit in bits):
        return None
    return sum(1 << place for place, bit in enumerate(bits) if bit)


class Wiring:
    def __init__(self) -> None:
        self._known: dict[Term, Bits] = {}

    def bits(self, term: Term) -> Bits:
        """A word that is not wiring is its own source."""
        if term not in self._known:
            self._known[term] = self._wired(term) or whole(term)
        return self._known[term]

    def _wired(self, term: Term) -> Bits | None:
        width, distance = term.bits, term.detail
        match term.op:
            case "const":
                return tuple((term.detail >> place) & 1 for place in range(width))
            case "concat":
                return tuple(bit for arg in term.args for bit in self.bits(arg))
            case "shl":
                return ((0,) * distance + self.bits(term.args[0]))[:width]
            case "extract" | "shr" | "zext" | "sar" | "sext":
                bits = self.bits(term.args[0])
                fill = bits[-1] if term.op in ("sar", "sext") else 0
                return (bits[distance or 0 :] + (fill,) * width)[:width]
            case "and" | "or" | "xor" | "add":
                bits = [gate(term.op, *pair) for pair in zip(*map(self.bits, term.args), strict=True)]
                return None if None in bits else tuple(bit for bit in bits if bit is not None)
        return None

    def arms(self, bits: Bits, known: Container[Term]) -> tuple[Term, Bits, Bits] | None:
        """If some bits come from a select that is not `known`: its test, and the word in each case."""
        selects = (bit.source for bit in bits if isinstance(bit, Wire) and bit.source.op == "select")
        if (select := next((each for each in selects if each not in known), None)) is None:
            return None
        test = select.args[0]

        def chosen(bit: Bit, arm: int) -> Bit:
            if isinstance(bit, int) or bit.source.op != "select" or bit.source.args[0] is not test:
                return bit
            copy = self.bits(bit.source.args[arm])[bit.bit]
            return _flipped(copy) if bit.inverted else copy

        return test, tuple(chosen(bit, 1) for bit in bits), tuple(chosen(bit, 2) for bit in bits)
