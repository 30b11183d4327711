"""How many low bits of each word are ever looked at.

Compilers use that freedom: before a 16-bit store, x - 3329 becomes x + 62207, and a signed shift an unsigned one.
Working to the same precision undoes it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...trusted.translation.blends import as_blend
from ...trusted.words.terms import Term

_PRECISIONS = (16, 32, 64)
"""Nothing in between, so that a modulus stays itself where a result is packed into 12 bits."""


def _asked_of_arguments(term: Term, bits: int) -> Iterable[int]:
    match term.op:
        case "and" if masks := [arg.detail for arg in term.args if arg.op == "const"]:
            return [min(bits, masks[0].bit_length())] * 2
        case "add" | "sub" | "mul" | "and" | "or" | "xor" | "select" | "zext" | "sext":
            return [bits] * len(term.args)
        case "shl":
            return [bits - term.detail]
        case "shr" | "sar" | "extract":
            return [bits + term.detail]
        case "concat":
            return range(bits, bits - term.bits, -term.args[0].bits)
    return [arg.bits for arg in term.args]


def demanded_bits(terms: Sequence[Term], wanted: Iterable[Term], in_full: bool) -> dict[Term, int]:
    """For all that `wanted` depends on. `terms` has each term after its arguments."""
    demand = {term: term.bits for term in wanted}
    for term in reversed(terms):
        if (bits := demand.get(term)) is None:
            continue
        if not bits and term.op in ("and", "or", "xor"):
            # The inner steps of a blend.
            demand |= {arg: demand.get(arg, 0) for arg in term.args}
            continue
        if in_full:
            bits = demand[term] = term.bits
        elif bits < term.bits and term.op in ("add", "sub", "mul", "and", "or", "xor", "select"):
            bits = demand[term] = min(term.bits, next(size for size in _PRECISIONS if size >= bits))
        asks = zip(term.args, _asked_of_arguments(term, bits))
        if blend := as_blend(term):
            asks = [*((arg, 0) for arg in term.args), *((part, bits) for part in blend)]
        for arg, asked in asks:
            demand[arg] = max(demand.get(arg, 0), min(asked, arg.bits))
    return demand
