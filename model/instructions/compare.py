"""Comparison and selection."""

from __future__ import annotations

from collections.abc import Callable

from ..execution.program import Reader, Step
from ..ptx.syntax import Operand
from ..words import Word, Words, constant
from .decoding import B32, BIT_TYPES, INTEGER_TYPES, PRED, S32, Decoder, instruction

_ANY_TYPE = (*BIT_TYPES, *INTEGER_TYPES, "f32", "f64")
_UNSIGNED_NAMES = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def _comparison(d: Decoder, sources: list[Operand]) -> tuple[list[Reader], Callable[..., tuple[Word, Word]]]:
    """The readers and the meaning of `a, b {, c}`. It gives the test and its negation, each combined with c."""
    type_ = d.type(BIT_TYPES + INTEGER_TYPES)
    name = d.choice(("eq", "ne") if type_.kind == "b" else ("eq", "ne", "lt", "le", "gt", "ge", *_UNSIGNED_NAMES))
    signed, name = type_.signed and name not in _UNSIGNED_NAMES, _UNSIGNED_NAMES.get(name, name)
    combination = d.option(("and", "or", "xor"))
    d.operands(4 if combination else 3)

    def meaning(w: Words, a: Word, b: Word, *c: Word) -> tuple[Word, Word]:
        if name in ("eq", "ne"):
            test = w.equal(a, b)
        else:
            test = w.less(a, b, signed) if name in ("lt", "ge") else w.less(b, a, signed)
        holds, fails = (w.not_(test), test) if name in ("ne", "ge", "le") else (test, w.not_(test))
        if combination is None:
            return holds, fails
        combine = {"and": w.and_, "or": w.or_, "xor": w.xor}[combination]
        return combine(holds, c[0]), combine(fails, c[0])

    return list(map(d.reader, sources, (type_, type_, PRED))), meaning


@instruction("setp")
def set_predicate(d: Decoder) -> Step:
    destination, *sources = d.operands(3, 4)
    return d.compute([d.writer(target, PRED) for target in d.pair(destination)], *_comparison(d, sources))


@instruction("set")
def set_mask(d: Decoder) -> Step:
    d.choice(("u32", "s32"))
    if "f32" in d.modifiers:
        d.refuse("its types are not both integers")
    destination, *sources = d.operands(3, 4)
    readers, compare = _comparison(d, sources)
    return d.compute(
        [d.writer(destination, B32)], readers, lambda w, *abc: w.select(compare(w, *abc)[0], constant(-1, 32), 0)
    )


@instruction("selp")
def select_by_predicate(d: Decoder) -> Step:
    type_ = d.type(_ANY_TYPE)
    return d.lanewise(type_, [type_, type_, PRED], lambda w, a, b, p: w.select(p, a, b))


@instruction("slct")
def select_by_sign(d: Decoder) -> Step:
    type_ = d.type(_ANY_TYPE)
    d.choice(["s32"])
    return d.lanewise(type_, [type_, type_, S32], lambda w, a, b, c: w.select(w.less(c, 0, True), b, a))
