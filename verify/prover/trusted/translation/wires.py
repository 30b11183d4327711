"""Words as wiring over *sources*, the words that arithmetic made, and their values as integers.

Invariant: each source's form is congruent to it modulo 2^precision, and no bit beyond that is read. Wrap-around enters
only where a word is read as an integer, as quotients that the adviser may then show to be constant.
"""

from __future__ import annotations

from typing import NamedTuple

from ....deadline import GaveUp
from ..certificate.forms import LinearForm
from ..certificate.patterns import Mode, Pattern, Rewiring, constant_word
from ..words.listener import Listener
from ..words.terms import Term
from .integers import Integers


class Wired(NamedTuple):
    pattern: Pattern
    sources: tuple[Term, ...]


class Wires:
    def __init__(self, integers: Integers, listener: Listener) -> None:
        self.listener = listener
        self.integers = integers
        self.theory = integers.theory
        self.wired: dict[Term, Wired] = {}
        self.forms: dict[Term, LinearForm] = {}
        self.precisions: dict[Term, int] = {}
        """Of the sources whose forms are right in fewer bits than they have."""
        self._values: dict[tuple[Wired, Mode], LinearForm] = {}

    def rewire(self, op: str, bits: int, distance: int | None, operands: list[Wired]) -> Wired | None:
        numbers: dict[Term, int] = {}
        numbered = [(w.pattern, tuple([numbers.setdefault(s, len(numbers)) for s in w.sources])) for w in operands]
        rewiring = Rewiring(op, bits, distance, tuple(numbered))
        if rewiring not in self.theory.rewirings:
            self.theory.rewirings[rewiring] = self.theory.adviser.rewire(rewiring)
        if (wiring := self.theory.rewirings[rewiring]) is None:
            return None
        sources = list(numbers)
        return Wired(wiring.pattern, tuple([sources[number] for number in wiring.sources]))

    def part(self, wired: Wired, start: int, bits: int) -> Wired:
        part = wired if bits == len(wired.pattern.bits) else self.rewire("extract", bits, start, [wired])
        assert part is not None
        return part

    def masked(self, wired: Wired, mask: int) -> Wired:
        bits = len(wired.pattern.bits)
        masked = self.rewire("and", bits, None, [wired, Wired(constant_word(mask, bits), ())])
        assert masked is not None
        return masked

    def value(self, term: Term, signed: bool) -> LinearForm:
        return self.read(self.wired[term], "signed" if signed else "unsigned")

    def read(self, wired: Wired, mode: Mode) -> LinearForm:
        if (known := self._values.get((wired, mode))) is not None:
            return known
        for number, reach in wired.pattern.reach:
            if reach > self.precisions.get(wired.sources[number], reach):
                raise GaveUp("a word is read in more bits than were followed, which is a bug in warpproof")
        if (wired.pattern, mode) not in self.theory.readings:
            self.theory.readings[wired.pattern, mode] = self.theory.adviser.read(wired.pattern, mode)
        reading, parts = self.theory.readings[wired.pattern, mode], []
        for quotient in reading.quotients:
            source, divisor = wired.sources[quotient.source], 1 << quotient.shift
            dividend = self._form(source) + divisor // 2 if quotient.rounded else self._form(source)
            value = self.integers.floor(dividend, divisor)
            parts.append((quotient.coefficient, value))
            self.listener.divided(source, quotient, value)
        is_whole = len(parts) == 1 and parts[0][0] == 1 and not reading.constant
        total = parts[0][1] if is_whole else LinearForm.combine(parts, reading.constant)
        total = self._values[wired, mode] = self.integers.as_word(total)
        return total

    def _form(self, source: Term) -> LinearForm:
        """A source that was given no form may be any word."""
        if source not in self.forms:
            self.forms[source] = self.theory.opaque(source.bits)
        return self.forms[source]
