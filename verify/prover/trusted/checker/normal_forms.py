"""Decides a rule by bringing each bit of its two sides into a form that is the same only for the same function.

A SAT solver needs exponential time for long chains of XORs and for counts of bits. Polynomials over GF(2) settle the
first at once, and ordered decision diagrams the second (Bryant, "Graph-based algorithms for Boolean function
manipulation", 1986). Each gives up after a fixed amount of work.

Invariant: a bit's form stands for the function of the free bits that the bit is, so the form of zero means never set.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache, reduce
from itertools import product
from math import inf
from typing import Any

from ....deadline import Deadline
from ..certificate.patterns import Wire
from ..certificate.rules import FREE, WIRING, Gate, Rule

_MOST_WORK = 1_500_000
_WORK_BETWEEN_CHECKS = 10_000
_MOST_MONOMIALS = 1 << 13
_MOST_LEVELS = 400
"""Of a diagram, since it is walked by recursion."""

Bit = Hashable
Word = list[Bit]
"""Lowest bit first."""


class _TooLarge(Exception):
    pass


class _Algebra:
    zero: Any
    one: Any

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.work = 0

    def spend(self, work: int) -> None:
        if self.work % _WORK_BETWEEN_CHECKS < work:
            self.deadline.check()
        self.work += work
        if self.work > _MOST_WORK:
            raise _TooLarge

    def variable(self, number: int) -> Any:
        raise NotImplementedError

    def xor(self, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def both(self, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def choice(self, test: Bit, if_set: Bit, if_clear: Bit) -> Bit:
        return self.xor(if_clear, self.both(test, self.xor(if_set, if_clear)))

    def constant(self, value: int, bits: int) -> Word:
        return [self.one if (value >> i) & 1 else self.zero for i in range(bits)]

    def extended(self, a: Word, signed: bool, bits: int) -> Word:
        return a + [a[-1] if signed else self.zero] * (bits - len(a))

    def inverse(self, a: Word) -> Word:
        return [self.xor(x, self.one) for x in a]

    def sum(self, a: Word, b: Word, carry: Bit) -> Word:
        total = []
        for x, y in zip(a, b, strict=True):
            differ = self.xor(x, y)
            total.append(self.xor(differ, carry))
            carry = self.choice(differ, carry, x) if len(total) < len(a) else self.zero
        return total

    def less(self, a: Word, b: Word, signed: bool) -> Bit:
        """The sign of the difference, in a word that has room for it."""
        a, b = (self.extended(word, signed, len(word) + 1) for word in (a, b))
        return self.sum(a, self.inverse(b), self.one)[-1]

    def times(self, a: Word, b: Word) -> Word:
        total = self.constant(0, len(a))
        for i, factor in enumerate(b):
            if factor != self.zero:
                total[i:] = self.sum(total[i:], [self.both(factor, x) for x in a[: len(a) - i]], self.zero)
        return total

    def quotient(self, a: Word, b: Word) -> Word:
        """By long division. As in a gate, a divisor of zero counts as one."""
        is_zero = reduce(self.both, self.inverse(b))
        b, rest, digits = [self.xor(b[0], is_zero), *b[1:], self.zero], self.constant(0, len(a)), []
        for bit in reversed(a):
            rest = [bit, *rest[: len(a)]]
            digits.append(fits := self.xor(self.less(rest, b, False), self.one))
            rest = self.sum(rest, self.inverse([self.both(fits, x) for x in b]), self.one)
        return digits[::-1]


class _Polynomials(_Algebra):
    """A set of monomials. A monomial is a mask of its variables, since a bit is its own square."""

    zero, one = frozenset[int](), frozenset([0])

    def variable(self, number: int) -> frozenset[int]:
        return frozenset([1 << number])

    def xor(self, a: frozenset[int], b: frozenset[int]) -> frozenset[int]:
        if not (a and b):
            return a or b
        self.spend(1 + (len(a) + len(b)) // 32)
        return a ^ b

    def both(self, a: frozenset[int], b: frozenset[int]) -> frozenset[int]:
        if self.one in (a, b):
            return b if a == self.one else a
        if len(a) * len(b) > _MOST_MONOMIALS:
            raise _TooLarge
        self.spend(1 + len(a) * len(b))
        monomials: set[int] = set()
        for x, y in product(a, b):
            monomials ^= {x | y}
        return frozenset(monomials)


class _Diagrams(_Algebra):
    """The number of a node. A node tests one variable, and the nodes below it test only later ones."""

    zero, one = 0, 1

    def __init__(self, deadline: Deadline) -> None:
        super().__init__(deadline)
        self._nodes: list[tuple[float, int, int]] = [(inf, 0, 0), (inf, 1, 1)]
        self._numbers: dict[tuple[float, int, int], int] = {}
        self._results: dict[tuple[bool, int, int], int] = {}

    def _node(self, variable: float, if_clear: int, if_set: int) -> int:
        if if_clear == if_set:
            return if_clear
        if (node := (variable, if_clear, if_set)) not in self._numbers:
            self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
        return self._numbers[node]

    def variable(self, number: int) -> int:
        if number >= _MOST_LEVELS:
            raise _TooLarge
        return self._node(-number, 0, 1)

    def _combined(self, is_xor: bool, a: int, b: int) -> int:
        a, b = (a, b) if a < b else (b, a)
        if a == b:
            return 0 if is_xor else a
        if a == 0:
            return b if is_xor else 0
        if a == 1 and not is_xor:
            return b
        if (key := (is_xor, a, b)) not in self._results:
            self.spend(2)
            first = min(self._nodes[a][0], self._nodes[b][0])
            _, a_clear, a_set = self._nodes[a] if self._nodes[a][0] == first else (first, a, a)
            _, b_clear, b_set = self._nodes[b] if self._nodes[b][0] == first else (first, b, b)
            halves = self._combined(is_xor, a_clear, b_clear), self._combined(is_xor, a_set, b_set)
            self._results[key] = self._node(first, *halves)
        return self._results[key]

    def xor(self, a: int, b: int) -> int:
        return self._combined(True, a, b)

    def both(self, a: int, b: int) -> int:
        return self._combined(False, a, b)


def _word(algebra: _Algebra, gate: Gate, operands: Sequence[Word]) -> Word:
    op, bits, _, detail = gate
    zero, one = algebra.zero, algebra.one
    match op, operands:
        case "const", []:
            return algebra.constant(detail, bits)
        case "shl", [a]:
            return ([zero] * detail + a)[:bits]
        case "shr" | "sar", [a]:
            return algebra.extended(a, op == "sar", bits + detail)[detail:]
        case "zext" | "sext", [a]:
            return algebra.extended(a, op == "sext", bits)
        case "extract", [a]:
            return a[detail : detail + bits]
        case "concat", _:
            return [bit for operand in operands for bit in operand]
        case "xor", [a, b]:
            return list(map(algebra.xor, a, b))
        case "and", [a, b]:
            return list(map(algebra.both, a, b))
        case "or", [a, b]:
            return [algebra.choice(x, one, y) for x, y in zip(a, b)]
        case "select", [[test], a, b]:
            return [algebra.choice(test, x, y) for x, y in zip(a, b)]
        case "add", [a, b]:
            return algebra.sum(a, b, zero)
        case "sub", [a, b]:
            return algebra.sum(a, algebra.inverse(b), one)
        case "mul", [a, b]:
            return algebra.times(a, b)
        case "mul_high", [a, b]:
            return algebra.times(algebra.extended(a, detail, 2 * bits), algebra.extended(b, detail, 2 * bits))[bits:]
        case "div", [a, b]:
            return algebra.quotient(a, b)
        case "less", [a, b]:
            return [algebra.less(a, b, detail)]
        case "equal", [a, b]:
            return [reduce(algebra.both, algebra.inverse(list(map(algebra.xor, a, b))))]
        case "popc", [a]:
            nothing = algebra.constant(0, len(a).bit_length())
            return algebra.extended(reduce(lambda count, x: algebra.sum(count, nothing, x), a, nothing), False, bits)
    if op != WIRING:
        raise _TooLarge
    wires = (bit if isinstance(bit, Wire) else None for bit in detail.bits)
    flips = (bit.inverted if isinstance(bit, Wire) else bit for bit in detail.bits)
    copies = (zero if wire is None else operands[wire.source][wire.bit] for wire in wires)
    return [algebra.xor(copy, one if flip else zero) for copy, flip in zip(copies, flips)]


def _are_equal(algebra: _Algebra, rule: Rule) -> bool:
    free = [(i, number) for number, gate in enumerate(rule.gates) if gate.op == FREE for i in range(gate.bits)]
    # Bits of one weight are neighbours in the order, which keeps the diagram of a sum small.
    order = {bit: rank for rank, bit in enumerate(sorted(free))}
    words: list[Word] = []
    in_range = algebra.one
    for number, gate in enumerate(rule.gates):
        if gate.op != FREE:
            words.append(_word(algebra, gate, [words[arg] for arg in gate.args]))
            continue
        low, high = gate.detail or (0, (1 << gate.bits) - 1)
        used = min(gate.bits, high.bit_length()) if low >= 0 else gate.bits
        words.append(algebra.extended([algebra.variable(order[i, number]) for i in range(used)], False, gate.bits))
        if high - low + 1 < 1 << used:
            offset = algebra.sum(words[-1], algebra.constant(-low, gate.bits), algebra.zero)
            in_range = algebra.both(in_range, algebra.less(offset, algebra.constant(high - low + 1, gate.bits), False))
    differences = map(algebra.xor, words[rule.left], words[rule.right])
    return all(algebra.both(in_range, difference) == algebra.zero for difference in differences)


@lru_cache(1 << 12)
def holds(rule: Rule, deadline: Deadline) -> bool | None:
    """None if both forms grow too large."""
    for algebra in (_Polynomials(deadline), _Diagrams(deadline)):
        try:
            return _are_equal(algebra, rule)
        except _TooLarge:
            continue
    return None
