"""Words that take each bit from one of two others, by a mask. Constant-time code writes a select in this way."""

from __future__ import annotations

from typing import NamedTuple

from ..words.terms import Term


class Blend(NamedTuple):
    """(mask & if_set) | (~mask & if_clear)."""

    mask: Term
    if_set: Term
    if_clear: Term


def _either_way(term: Term, *ops: str) -> list[tuple[Term, ...]]:
    return [term.args, term.args[::-1]] if term.op in ops else []


def _is_complement(term: Term, of: Term) -> bool:
    return any(x is of and y.op == "const" and y.detail == (1 << term.bits) - 1 for x, y in _either_way(term, "xor"))


def as_blend(term: Term) -> Blend | None:
    if len(term.args) != 2 or "and" not in (term.args[0].op, term.args[1].op):
        return None
    # The two parts have no bit in common, so all three operations join them alike.
    for left, right in _either_way(term, "or", "xor", "add"):
        for mask, if_set in _either_way(left, "and"):
            for complement, if_clear in _either_way(right, "and"):
                if _is_complement(complement, mask):
                    return Blend(mask, if_set, if_clear)
    for if_clear, change in _either_way(term, "xor"):
        for mask, difference in _either_way(change, "and"):
            for if_set, same in _either_way(difference, "xor"):
                if same is if_clear and mask.op != "const":
                    return Blend(mask, if_set, if_clear)
    return None
