"""Words on many inputs at once. A term that is no operation of a rule holds random bits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....model.arrays import UNSIGNED
from .....model.domains.words import PLAIN
from ...trusted.certificate.patterns import Pattern, Wire
from ...trusted.certificate.rules import OPERATIONS
from ...trusted.translation.rewriting import InputLimits, operation
from ...trusted.words.terms import Term
from .shapes import ones

Samples = NDArray[Any]
"""Of uint64, whatever the width of the word."""
SAMPLES = 128
_BIASED = 12
"""So many samples have few bits set, and as many have few clear, so that long carries and comparisons show."""
_FEW_MOVES = 6


class Moves(NamedTuple):
    """A pattern as shifts and masks."""

    masks: dict[tuple[int, int], int]
    """For a source and a distance to the left, the bits of the result that come that way."""
    flipped: int
    """The bits that are then to be inverted."""


@lru_cache(1 << 12)
def moves_of(pattern: Pattern) -> Moves:
    masks: dict[tuple[int, int], int] = defaultdict(int)
    flipped = 0
    for position, bit in enumerate(pattern.bits):
        if isinstance(bit, Wire):
            masks[bit.source, position - bit.bit] |= 1 << position
        flipped |= (bit.inverted if isinstance(bit, Wire) else bit) << position
    return Moves(dict(masks), flipped)


@lru_cache(1 << 12)
def _wires_of(pattern: Pattern) -> tuple[NDArray[np.intp], Samples, Samples]:
    """The source, the bit and the position of each wire."""
    wires = np.array([(*bit[:2], i) for i, bit in enumerate(pattern.bits) if isinstance(bit, Wire)], np.uint64)
    return wires[:, 0].astype(np.intp), wires[:, 1, None], wires[:, 2, None]


def _wired(pattern: Pattern, sources: Sequence[Samples]) -> Samples:
    masks, flipped = moves_of(pattern)
    if len(masks) > _FEW_MOVES:
        numbers, bits, positions = _wires_of(pattern)
        return np.bitwise_or.reduce(((np.array(sources)[numbers] >> bits) & 1) << positions) ^ flipped
    word = np.full(len(sources[0]), flipped, np.uint64)
    for (source, distance), mask in masks.items():
        word ^= (sources[source] << distance if distance >= 0 else sources[source] >> -distance) & mask
    return word


def _signed(word: Samples, bits: int) -> NDArray[np.int64]:
    return (word << (64 - bits)).view(np.int64) >> (64 - bits)


def evaluate(term: Term, operands: Sequence[Samples]) -> Samples:
    """Of an operation that has operands."""
    a, b, mask, width = operands[0], operands[-1], ones(term.bits), term.args[0].bits
    match operation(term):
        case "xor":
            return a ^ b
        case "and":
            return a & b
        case "or":
            return a | b
        case "shl":
            return (a << term.detail) & mask
        case "shr" | "extract":
            return (a >> term.detail) & mask
        case "zext":
            return a
        case "add":
            return (a + b) & mask
        case "sub":
            return (a - b) & mask
        case "mul":
            return (a * b) & mask
        case "sar" | "sext":
            return (_signed(a, width) >> min(term.detail or 0, 63)).view(np.uint64) & mask
        case "concat":
            return np.bitwise_or.reduce([piece << (i * width) for i, piece in enumerate(operands)])
        case "select":
            return np.where(a, operands[1], b)
        case "equal":
            return (a == b).astype(np.uint64)
        case "less":
            return (_signed(a, width) < _signed(b, width) if term.detail else a < b).astype(np.uint64)
        case "mul_high":
            return PLAIN.mul_high(a.astype(UNSIGNED[width]), b.astype(UNSIGNED[width]), term.detail).astype(np.uint64)
        case "div":
            return a // np.maximum(b, 1)
        case "popc":
            return np.bitwise_count(a).astype(np.uint64)
    return _wired(term.detail, operands)


class Simulation(dict[Term, Samples]):
    """Arguments that it has not seen are simulated by recursion, so terms are to be asked for in their order."""

    def __init__(self, limits: InputLimits) -> None:
        self.limits = limits
        self.generator = np.random.default_rng(0)

    def __missing__(self, term: Term) -> Samples:
        if term.op == "const":
            samples = np.full(SAMPLES, term.detail, np.uint64)
        elif operation(term) in OPERATIONS:
            samples = evaluate(term, [self[arg] for arg in term.args])
        else:
            samples = self._free(term)
        self[term] = samples
        return samples

    def noise(self, rows: int) -> Samples:
        words, *others = self.generator.integers(0, 1 << 64, (4, rows, SAMPLES), np.uint64)
        for other in others:
            words[:, :_BIASED] &= other[:, :_BIASED]
            words[:, -_BIASED:] |= other[:, -_BIASED:]
        return words.copy()

    def _free(self, term: Term) -> Samples:
        (words,) = self.noise(1)
        if term.op == "input" and (limits := self.limits.get(term.detail[0])):
            low, high = limits
            if high - low < ones(term.bits):
                words = (words & ones((high - low).bit_length())) % (high - low + 1) + low % (1 << 64)
        return words & ones(term.bits)


def bit_signatures(samples: Samples, bits: int) -> tuple[list[bytes], int]:
    """For each bit, its samples, inverted if need be so that the first is 0; and the mask of those inverted."""
    rows = np.unpackbits((samples ^ samples[0]).astype("<u8").view(np.uint8).reshape(-1, 8), 1, bits, "little")
    packed = np.ascontiguousarray(np.packbits(rows, 0).T)
    return packed.view(f"V{SAMPLES // 8}").ravel().tolist(), int(samples[0])


CONSTANT_SIGNATURE = bytes(SAMPLES // 8)
