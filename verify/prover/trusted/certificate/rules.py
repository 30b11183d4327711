"""Rules about machine words: two small circuits over the same free words that always have the same value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .patterns import SOURCE_BITS, Pattern, Wire

FREE = "free"
WIRING = "wiring"
"""Each bit of the result is a constant or a bit of an operand, as the `Pattern` in its detail says."""
_SHIFTS = ("shl", "shr", "sar")
_BINARY = ("add", "sub", "mul", "and", "or", "xor", "div")
_OTHERS = ("const", "mul_high", "less", "equal", "select", "popc", "extract", "zext", "sext", "concat")
OPERATIONS = frozenset([WIRING, *_SHIFTS, *_BINARY, *_OTHERS])


class Gate(NamedTuple):
    """One operation on words, with the meaning and the `detail` that it has as a `Term`. `args` are earlier gates.

    div is unsigned, and divides by one in place of zero. A free word's detail is None, or the (low, high) of a range
    of integers to one of which it is congruent.
    """

    op: str
    bits: int
    args: tuple[int, ...]
    detail: Any


def _is_shaped(gate: Gate, widths: list[int]) -> bool:
    """Whether it has the operands and the detail that its operation takes. `widths` are the operands'."""
    op, bits, _, detail = gate
    is_number, is_flag = type(detail) is int, type(detail) is bool
    if op == FREE:
        is_range = type(detail) is tuple and tuple(map(type, detail)) == (int, int) and detail[0] <= detail[1]
        return not widths and (detail is None or is_range)
    if op == "const":
        return not widths and is_number and 0 <= detail < 1 << bits
    if op == WIRING and type(detail) is Pattern:
        wires = (bit for bit in detail.bits if isinstance(bit, Wire))
        return len(detail.bits) == bits and all(w.source < len(widths) and w.bit < widths[w.source] for w in wires)
    if not widths:
        return False
    first = widths[0]
    if op in _SHIFTS:
        return widths == [bits] and is_number and 0 < detail <= bits
    if op == "extract":
        return widths == [first] and is_number and 0 <= detail <= first - bits
    if op == "mul_high":
        return widths == [bits, bits] and is_flag
    if op == "less":
        return widths == [first, first] and bits == 1 and is_flag
    shapes = {
        "equal": widths == [first, first] and bits == 1,
        "select": widths == [1, bits, bits],
        "popc": widths in ([32], [64]) and bits == 32,
        "concat": len(widths) > 1 and set(widths) == {first} and sum(widths) == bits,
        "zext": widths == [first] and first < bits,
        "sext": widths == [first] and first < bits,
    }
    return detail is None and shapes.get(op, op in _BINARY and widths == [bits, bits])


def _is_gate(gates: Sequence[Gate], number: int) -> bool:
    gate = gates[number]
    if type(gate) is not Gate or tuple(map(type, gate[:3])) != (str, int, tuple) or not 0 < gate.bits <= SOURCE_BITS:
        return False
    are_earlier = all(type(arg) is int and 0 <= arg < number for arg in gate.args)
    return are_earlier and _is_shaped(gate, [gates[arg].bits for arg in gate.args])


@dataclass(frozen=True, eq=False)
class Rule:
    """Two of the gates are equal, whatever the free words hold.

    No malformed rule can be made: each part is of its exact, immutable type, and each gate is a total function of
    earlier ones.
    """

    gates: tuple[Gate, ...]
    left: int
    right: int
    tries_normal_forms: bool = False
    """A hint to the checker, for a rule on which Z3 takes long."""

    def __post_init__(self) -> None:
        gates, sides = self.gates, (self.left, self.right)
        if type(gates) is not tuple or not all(_is_gate(gates, number) for number in range(len(gates))):
            raise TypeError("a rule has a malformed gate")
        if not all(type(side) is int and 0 <= side < len(gates) for side in sides):
            raise TypeError("a side of a rule is no gate")
        if gates[self.left].bits != gates[self.right].bits:
            raise TypeError("the sides of a rule differ in width")
