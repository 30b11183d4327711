"""Rules about machine words, as obligations in the theory of bit vectors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ..certificate.patterns import Pattern, Wire
from ..certificate.rules import FREE, WIRING, Gate, Rule
from .obligations import Obligation, ObligationKind

_NAMES = {"shl": "bvshl", "shr": "bvlshr", "sar": "bvashr", "zext": "zero_extend", "sext": "sign_extend"}


def _constant(value: int, bits: int) -> str:
    return f"(_ bv{value % (1 << bits)} {bits})"


def _slice(word: str, start: int, bits: int) -> str:
    return f"((_ extract {start + bits - 1} {start}) {word})"


def _joined(lowest_first: list[str]) -> str:
    if len(lowest_first) == 1:
        return lowest_first[0]
    half = len(lowest_first) // 2
    return f"(concat {_joined(lowest_first[half:])} {_joined(lowest_first[:half])})"


def _wired(pattern: Pattern, words: list[str]) -> str:
    def run_of(item: tuple[int, Wire | int]) -> tuple[int, int, bool] | int:
        position, bit = item
        return (bit.source, bit.bit - position, bit.inverted) if isinstance(bit, Wire) else bit

    pieces = []
    for _, run in groupby(enumerate(pattern.bits), run_of):
        first, *others = (bit for _, bit in run)
        if isinstance(first, Wire):
            copied = _slice(words[first.source], first.bit, 1 + len(others))
            pieces.append(f"(bvnot {copied})" if first.inverted else copied)
        else:
            pieces.append(_constant(-first, 1 + len(others)))
    return _joined(pieces)


def _population(word: str, start: int, bits: int) -> str:
    """Of a power of two of bits, in a word that just holds it. Code that counts by masks adds in this same tree."""
    if bits == 1:
        return _slice(word, start, 1)
    low, high = (_population(word, first, bits // 2) for first in (start, start + bits // 2))
    return f"(bvadd (concat #b0 {low}) (concat #b0 {high}))"


def _value(gate: Gate, gates: Sequence[Gate]) -> str:
    op, bits, args, detail = gate
    words, width = [f"g{arg}" for arg in args], gates[args[0]].bits if args else 0
    match op, words:
        case "const", []:
            return _constant(detail, bits)
        case "shl" | "shr" | "sar", [a]:
            return f"({_NAMES[op]} {a} {_constant(detail, bits)})"
        case "zext" | "sext", [a]:
            return f"((_ {_NAMES[op]} {bits - width}) {a})"
        case "extract", [a]:
            return _slice(a, detail, bits)
        case "popc", _ if gates[args[0]].op == "concat" and len(pieces := gates[args[0]].args) == width:
            # Of single bits, as after a ballot. A solver regroups a flat sum, where it would have to search a tree.
            return f"(bvadd {' '.join(f'((_ zero_extend {bits - 1}) g{piece})' for piece in pieces)})"
        case "popc", [a]:
            return f"((_ zero_extend {bits - width.bit_length()}) {_population(a, 0, width)})"
        case "add" | "sub" | "mul" | "and" | "or" | "xor", [a, b]:
            return f"(bv{op} {a} {b})"
        case "div", [a, b]:
            return f"(ite (= {b} {_constant(0, bits)}) {a} (bvudiv {a} {b}))"
        case "mul_high", [a, b]:
            widen = f"(_ {_NAMES['sext' if detail else 'zext']} {bits})"
            return _slice(f"(bvmul ({widen} {a}) ({widen} {b}))", bits, bits)
        case "less", [a, b]:
            return f"(ite ({'bvslt' if detail else 'bvult'} {a} {b}) #b1 #b0)"
        case "equal", [a, b]:
            return f"(ite (= {a} {b}) #b1 #b0)"
        case "select", [test, a, b]:
            return f"(ite (= {test} #b1) {a} {b})"
        case "concat", _:
            return _joined(words)
    assert op == WIRING
    return _wired(detail, words)


def of_rule(rule: Rule) -> Obligation:
    """Gate number n is called gn."""
    commands = []
    for number, gate in enumerate(rule.gates):
        op, bits, _, detail = gate
        if op != FREE:
            commands.append(f"(define-fun g{number} () (_ BitVec {bits}) {_value(gate, rule.gates)})")
            continue
        commands.append(f"(declare-const g{number} (_ BitVec {bits}))")
        if detail is not None and (span := detail[1] - detail[0]) < 1 << bits:
            commands.append(f"(assert (bvule (bvsub g{number} {_constant(detail[0], bits)}) {_constant(span, bits)}))")
    return Obligation(ObligationKind.BITS, f"{''.join(commands)}(assert (distinct g{rule.left} g{rule.right}))")
