"""As `headroom.py`, for the integer products of a large case."""

from __future__ import annotations

from collections import Counter

from ...verdict import Headroom, Span
from ..trusted.bulk.reduction import Reduction
from ..trusted.bulk.running.handles import Buffer

_ACCUMULATOR = "s32", -1 << 31, (1 << 31) - 1


def _of_factors(reduction: Reduction, templates: set[int], signed: bool) -> Span:
    container = ("s8", -128, 127) if signed else ("u8", 0, 255)
    limits = {each.name: each.limits for each in reduction.subject.claim.assumptions if each.dtype.kind in "iu"}
    ends = []
    for number in templates:
        family = reduction.runs.words.handles.templates[number].family
        low, high = limits.get(family.name, container[1:]) if isinstance(family, Buffer) else container[1:]
        is_whole = isinstance(family, Buffer) and family.element_bytes == 1
        ends += (low, high) if is_whole and container[1] <= low and high <= container[2] else container[1:]
    return Span(min(ends), max(ends), *container)


def bulk_headroom(reduction: Reduction) -> list[Headroom]:
    """An accumulator that holds more than products is taken to fill its type."""
    rows: Counter[tuple[str, Span, Span, Span]] = Counter()
    for instruction, (of_a, of_b, signs, lengths) in reduction.runs.words.accumulations.values():
        a, b = (_of_factors(reduction, *side) for side in zip((of_a, of_b), signs))
        corners = [0, *(x * y * max(lengths, default=0) for x in (a.low, a.high) for y in (b.low, b.high))]
        ends = (min(corners), max(corners)) if min(lengths, default=0) else _ACCUMULATOR[1:]
        rows[str(instruction.location), a, b, Span(*ends, *_ACCUMULATOR)] += 1
    return [Headroom(*row, count) for row, count in rows.items()]
