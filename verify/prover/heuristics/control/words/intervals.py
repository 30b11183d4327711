"""The values that a word may have, as an interval with a stride."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ......model.instructions.bits import POPULATION
from ......model.instructions.integer import UNSIGNED_DIVISION
from ....trusted.words.terms import Term
from .counts import Counts

_EXACT = 1 << 64
"""The stride of a constant."""
_GUARD_BITS = 48
_GUARDED_DEPTH = 8
_ARM_DEPTH = 2


class Interval(NamedTuple):
    """The word is congruent to one of low, low + stride, ..., high. The stride is a power of two."""

    low: int
    high: int
    stride: int = 1

    def read(self, bits: int, signed: bool = False) -> Interval:
        """As the integers that the word stands for."""
        size = 1 << bits
        least = -size // 2 if signed else 0
        low, stride = (self.low - least) % size + least, min(self.stride, size)
        if (high := low + self.high - self.low) < least + size:
            return Interval(low, high, self.stride)
        low = least + (low - least) % stride
        return Interval(low, low + size - stride, stride)

    def within(self, low: int, high: int) -> Interval:
        """Empty if its low is above its high."""
        low, high = max(low, self.low), min(high, self.high)
        return Interval(low + (self.low - low) % self.stride, high - (high - self.low) % self.stride, self.stride)


def _lowest_bit(*numbers: int) -> int:
    return min(number & -number or _EXACT for number in numbers)


def _exactly(value: int) -> Interval:
    return Interval(value, value, _EXACT)


def _hull(a: Interval, b: Interval) -> Interval:
    return Interval(min(a.low, b.low), max(a.high, b.high), _lowest_bit(a.stride, b.stride, a.low - b.low))


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y for x in a[:2] for y in b[:2]]
    return Interval(min(corners), max(corners), _lowest_bit(a.low * b.stride, b.low * a.stride, a.stride * b.stride))


def _shifted(a: Interval, distance: int) -> Interval:
    return Interval(a.low >> distance, a.high >> distance, max(1, a.stride >> distance))


def _nearer_zero(a: Interval, bits: int) -> Interval:
    return min(a.read(bits), a.read(bits, True), key=lambda each: (each.high - each.low, abs(each.low)))


def _possible_bits(a: Interval) -> int:
    """Of an unsigned interval."""
    varying = ((1 << (a.low ^ a.high).bit_length()) - 1) & -a.stride
    return a.low | varying


def _logic(op: str, a: Interval, b: Interval) -> Interval:
    if a.low == a.high and b.low == b.high:
        return _exactly({"and": a.low & b.low, "or": a.low | b.low, "xor": a.low ^ b.low}[op])
    x, y = _possible_bits(a), _possible_bits(b)
    if op == "and":
        return Interval(0, x & y, _lowest_bit(x & y)).within(0, min(a.high, b.high))
    if not x & y:
        return Interval(a.low + b.low, a.high + b.high, min(a.stride, b.stride))
    return Interval(0, x | y, _lowest_bit(x | y)).within(max(a.low, b.low) if op == "or" else 0, x | y)


def _literals(guard: Term, holds: bool) -> Iterator[tuple[Term, bool]]:
    """The latest of the bits that it implies, with their values."""
    pending = [(guard, holds)]
    for _ in range(_GUARD_BITS):
        if not pending:
            return
        bit, holds = pending.pop()
        if bit.op == "xor" and bit.args[1].op == "const":
            pending.append((bit.args[0], holds != bool(bit.args[1].detail)))
        elif bit.op == ("and" if holds else "or"):
            pending += [(arg, holds) for arg in reversed(bit.args)]
        else:
            yield bit, holds


class Intervals:
    def __init__(self, limits: Mapping[str, tuple[int, int]]) -> None:
        """`limits` are those of the buffers of integers."""
        self._limits = limits
        self._known: dict[Term, Interval] = {}
        self._counts = Counts()

    def of(self, root: Term) -> Interval:
        known, stack = self._known, [root]
        while stack:
            if (term := stack[-1]) in known:
                stack.pop()
            elif missing := [arg for arg in term.args if arg not in known]:
                stack += missing
            else:
                found = self._select(term) if term.op == "select" else self._result(term, known.__getitem__)
                known[term] = self._as_count(term, found)
        return known[root]

    def _as_count(self, term: Term, found: Interval) -> Interval:
        """A scan takes off bits that it has added, which intervals alone do not see."""
        if (count := self._counts.of(term)) is None or term.op not in ("add", "sub") or not count.weights:
            return found
        start, weights = _exactly(0) if count.start is None else self._known[count.start], count.weights.values()
        low, high = (count.constant + sum(end(0, weight) for weight in weights) for end in (min, max))
        counted = Interval(start.low + low, start.high + high, _lowest_bit(start.stride, *weights))
        return min(found, counted, key=lambda each: each.high - each.low)

    def under(self, term: Term, guard: Term) -> Interval:
        """Where the guard holds."""
        self.of(term)
        self.of(guard)
        return self._given(term, self._facts(guard, True), _GUARDED_DEPTH)

    def _facts(self, guard: Term, holds: bool) -> dict[Term, Interval]:
        facts: dict[Term, Interval] = {}

        def narrow(term: Term, signed: bool, low: int, high: int) -> None:
            found = facts.get(term, self._known[term]).read(term.bits, signed).within(low, high)
            if found.low <= found.high and term.op != "const":
                facts[term] = found
                if term.op in ("zext", "sext"):
                    narrow(term.args[0], term.op == "sext", found.low, found.high)

        for bit, value in _literals(guard, holds):
            if bit.op not in ("less", "equal"):
                continue
            (a, b), signed = bit.args, bool(bit.detail)
            x, y = (self._known[arg].read(arg.bits, signed) for arg in bit.args)
            if bit.op == "less":
                (a, x), (b, y) = ((a, x), (b, y)) if value else ((b, y), (a, x))
                narrow(a, signed, x.low, y.high - value)
                narrow(b, signed, x.low + value, y.high)
            elif value:
                narrow(a, signed, y.low, y.high)
            elif y.low == y.high:
                narrow(a, signed, x.low + (x.low == y.low), x.high - (x.high == y.low))
        return facts

    def _given(self, term: Term, facts: Mapping[Term, Interval], depth: int) -> Interval:
        found = dict(facts)

        def near(word: Term, depth: int) -> Interval:
            if word not in found and facts and depth and word.args and word.op not in ("select", "vector"):
                found[word] = self._result(word, lambda arg: near(arg, depth - 1))
            return found.get(word) or self._known[word]

        return near(term, depth)

    def _select(self, term: Term) -> Interval:
        test, arms = self._known[term.args[0]].read(1), []
        for value, arm in zip((1, 0), term.args[1:]):
            if test.low <= value <= test.high:
                facts = {} if arm.op == "const" else self._facts(term.args[0], bool(value))
                arms.append(self._given(arm, facts, _ARM_DEPTH))
        hulls = (_hull(arms[0].read(term.bits, signed), arms[-1].read(term.bits, signed)) for signed in (False, True))
        return min(hulls, key=lambda each: each.high - each.low)

    def _result(self, term: Term, of: Callable[[Term], Interval]) -> Interval:
        op, bits, args = term.op, term.bits, term.args

        def read(index: int, signed: bool = False) -> Interval:
            return of(args[index]).read(args[index].bits, signed)

        match op:
            case "const" | "unwritten":
                return _exactly(term.detail or 0)
            case "input" if term.detail[0] in self._limits:
                return Interval(*self._limits[term.detail[0]])
            case "add":
                a, b = map(of, args)
                return Interval(a.low + b.low, a.high + b.high, min(a.stride, b.stride))
            case "sub":
                return self._difference(term, of)
            case "mul":
                return _nearer_zero(_product(*(_nearer_zero(of(arg), bits) for arg in args)), bits)
            case "mul_high":
                return _shifted(_product(read(0, term.detail), read(1, term.detail)), bits)
            case "shl":
                return _nearer_zero(_product(of(args[0]), _exactly(1 << term.detail)), bits)
            case "extract" if not term.detail:
                return of(args[0])
            case "shr" | "extract" | "zext" | "sar" | "sext":
                return _shifted(read(0, op in ("sar", "sext")), int(term.detail or 0))
            case "and" | "or" | "xor":
                return _logic(op, read(0), read(1))
            case "less":
                a, b = read(0, term.detail), read(1, term.detail)
                return Interval(int(a.high < b.low), int(a.low < b.high))
            case "equal":
                a, b = read(0), read(1)
                may_meet = a.low <= b.high and b.low <= a.high and (a.low - b.low) % min(a.stride, b.stride) == 0
                return Interval(int(a.low == a.high == b.low == b.high), int(may_meet))
            case "concat":
                return Interval(*(sum(read(i)[end] << (i * args[0].bits) for i in range(len(args))) for end in (0, 1)))
            case "apply" if term.detail is POPULATION:
                masks = [arg.detail for arg in args[0].args if arg.op == "const"] if args[0].op == "and" else []
                return Interval(0, min(mask.bit_count() for mask in (_possible_bits(read(0)), *masks)))
            case "apply" if term.detail is UNSIGNED_DIVISION.get(bits):
                a, b = read(0), read(1)
                return Interval(a.low // max(1, b.high), a.high // max(1, b.low))
        return Interval(0, (1 << bits) - 1)

    def _difference(self, term: Term, of: Callable[[Term], Interval]) -> Interval:
        """A remainder is written a - (a / b) * b."""
        (minuend, product), bits = term.args, term.bits
        is_multiple = product.op == "mul" and product.args[0].args == (minuend, product.args[1])
        if is_multiple and product.args[0].detail is UNSIGNED_DIVISION.get(bits):
            a, b = of(minuend).read(bits), of(product.args[1]).read(bits)
            return Interval(0, min(a.high, b.high - 1) if b.low else a.high)
        a, b = of(minuend), of(product)
        return Interval(a.low - b.high, a.high - b.low, min(a.stride, b.stride))
