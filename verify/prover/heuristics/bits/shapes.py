"""What the form of a term alone tells of it: which bits may be set, and how far it is from plain arithmetic.

The integer engine follows arithmetic and wiring well. It follows badly a word that *mixes* bits: an and or an xor of
two unknown bits, or a sum of words that each hold several fields.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...trusted.certificate.patterns import Wire
from ...trusted.certificate.rules import OPERATIONS, WIRING
from ...trusted.translation.blends import as_blend
from ...trusted.translation.rewriting import InputLimits, operation
from ...trusted.words.terms import Term

LOGIC = ("and", "or", "xor")
PRODUCTS = ("mul", "mul_high", "div")
_MOVES = ("shl", "shr", "sar", "extract", "zext", "sext", "concat", WIRING)
_HEAT = 2


class Shape(NamedTuple):
    possible: int
    """The bits that may be set."""
    is_wiring: bool = False
    is_mask: bool = False
    """It has one of two values, by a condition."""
    heat: int = 0
    """Not zero for a word that mixes bits and for what is computed from it, until so many products lie between."""
    depth: int = 0
    """The most operations on its way that mix two unknown words."""
    run: int = 0
    """The same, with masks and constants too, but only since the last arithmetic."""
    is_field: bool = False
    """It is wiring all the way back to the inputs."""


def ones(bits: int) -> int:
    return (1 << bits) - 1


def has_gaps(mask: int) -> bool:
    """Whether its ones form more than one run."""
    return bool((mask + (mask & -mask)) & mask)


def _possible(op: str, term: Term, masks: list[int]) -> int:
    first = masks[0]
    match op:
        case "and":
            return first & masks[1]
        case "or" | "xor" | "select":
            return masks[-2] | masks[-1]
        case "add":
            return ones((first + masks[1]).bit_length()) if first & masks[1] else first | masks[1]
        case "mul":
            lowest = (first & -first) * (masks[1] & -masks[1])
            is_shift = 1 in (first.bit_count(), masks[1].bit_count())
            return first * masks[1] if is_shift else ones((first * masks[1]).bit_length()) & -lowest
        case "shl":
            return first << term.detail
        case "shr" | "extract" | "zext":
            return first >> (term.detail or 0)
        case "sar" | "sext":
            sign = 1 << (term.args[0].bits - 1)
            return ((first ^ sign) - sign) >> (term.detail or 0)
        case "concat":
            return sum(mask << (number * term.args[0].bits) for number, mask in enumerate(masks))
        case "popc":
            return ones(first.bit_count().bit_length())
    if op == WIRING:
        return sum((1 if isinstance(bit, Wire) else bit) << i for i, bit in enumerate(term.detail.bits))
    return -1


class Shapes(dict[Term, Shape]):
    def __init__(self, limits: InputLimits) -> None:
        self.limits = limits
        self._known: dict[tuple[object, ...], Shape] = {}
        """By all that `_of_operation` looks at, which is the same in every lane."""

    def find(self, terms: Iterable[Term]) -> None:
        """In this order, so that no recursion is deep. A blend changes the shapes of its inner steps."""
        for term in terms:
            self[term]

    def __missing__(self, term: Term) -> Shape:
        op = operation(term)
        if op == "const":
            shape = Shape(term.detail, is_field=True)
        elif (blend := as_blend(term)) and self[blend.mask].is_mask:
            # The integer engine takes it for a select, and does not look at its inner steps.
            shapes = [self[part] for part in blend]
            heat, depth, run = (max(levels) for levels in zip(*((s.heat, s.depth, s.run) for s in shapes)))
            shape = Shape(shapes[1].possible | shapes[2].possible, False, False, heat, depth, run)
            for outer in (arg for arg in term.args if arg not in blend):
                for inner in (outer, *(arg for arg in outer.args if arg not in blend)):
                    self[inner] = self[inner]._replace(heat=heat, depth=depth, run=run)
        elif op in OPERATIONS:
            key = op, term.bits, term.detail, *[(arg.op, arg.bits, self[arg]) for arg in term.args]
            if (shape := self._known.get(key)) is None:
                shape = self._known[key] = self._of_operation(op, term)
        else:
            low, high = self.limits.get(term.detail[0], (-1, 0)) if op == "input" else (-1, 0)
            shape = Shape(ones(term.bits if low < 0 else high.bit_length()), is_field=op == "input")
        self[term] = shape
        return shape

    def _of_operation(self, op: str, term: Term) -> Shape:
        shapes = [self[arg] for arg in term.args]
        possible = _possible(op, term, [shape.possible for shape in shapes]) & ones(term.bits)
        unknown = [shape for arg, shape in zip(term.args, shapes) if arg.op != "const"]
        constant = next((arg.detail for arg in term.args if arg.op == "const"), None)
        are_disjoint = len(shapes) == 2 and not shapes[0].possible & shapes[1].possible
        is_wiring = op in _MOVES or (op in LOGIC and constant is not None) or (op in (*LOGIC, "add") and are_disjoint)
        is_mask = (
            possible.bit_count() == 1
            or (op in ("sar", "shr") and term.detail >= term.bits - 1)
            or (len(unknown) == 1 and unknown[0].is_mask)
        )
        heat = depth = run = 0
        for shape in unknown:
            heat, depth, run = max(heat, shape.heat), max(depth, shape.depth), max(run, shape.run)
        has_mask = any(shape.is_mask for shape in unknown)
        if op in PRODUCTS:
            heat = max(heat - 1, 0)
        if op == "xor" and constant is not None:
            if has_gaps(constant):
                heat, run = _HEAT, run + 1
        elif op in ("and", "xor") and not is_wiring and term.bits > 1:
            # An or mostly joins fields that their ranges keep apart, which the integer engine sees best.
            if op == "xor" or not has_mask:
                heat = _HEAT
            depth += not has_mask
            run += op == "xor"
        elif op == "select" and term.args[0].op == "extract" and term.bits > 1:
            # A choice by a bit of the data is a step of a table or of a shift by an unknown distance.
            heat = _HEAT
        elif op in ("add", "sub", "mul") and not is_wiring:
            run = 0
            has_fields = any(has_gaps(shape.possible) and not shape.is_mask for shape in unknown)
            if has_fields or (constant is not None and op != "mul" and _has_equal_fields(constant, term.bits)):
                heat = _HEAT
        is_field = is_wiring and all(shape.is_field for shape in shapes)
        return Shape(possible, is_wiring, is_mask, heat, depth, run, is_field)


def _has_equal_fields(constant: int, bits: int) -> bool:
    """As 0x08080808 has, or its negative."""
    half = bits // 2
    return bits >= 32 and any(0 < x >> half == x & ones(half) < ones(half) for x in (constant, -constant & ones(bits)))
