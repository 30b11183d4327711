"""Logic, shifts, bit fields and byte permutation."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ..arrays import Indices, Word
from ..domains.words import Function, Words, as_signed, constant
from ..execution.code.program import Step
from ..execution.machine import Machine
from .decoding.decoder import B32, BIT_TYPES, INTEGER_TYPES, PRED, S32, U32, Decoder, instruction


@instruction("and", "or", "xor")
def logic(d: Decoder) -> Step:
    type_ = d.type((*BIT_TYPES, "pred"))
    meanings = {
        "and": lambda w, a, b: w.and_(a, b),
        "or": lambda w, a, b: w.or_(a, b),
        "xor": lambda w, a, b: w.xor(a, b),
    }
    return d.lanewise(type_, [type_, type_], meanings[d.name])


@instruction("not")
def complement(d: Decoder) -> Step:
    type_ = d.type((*BIT_TYPES, "pred"))
    return d.lanewise(type_, [type_], lambda w, a: w.not_(a))


@instruction("cnot")
def is_zero(d: Decoder) -> Step:
    type_ = d.type(BIT_TYPES)
    return d.lanewise(type_, [type_], lambda w, a: w.resize(w.equal(a, 0), type_.bits))


def _lookup(w: Words, table: int, inputs: list[Word]) -> Word | int:
    """Shannon expansion on the first input. Constant halves are folded, so an unused input stays unused."""
    if not inputs:
        return -table
    first, half = inputs[0], 1 << (len(inputs) - 1)
    low_table, high_table, full = table % (1 << half), table >> half, (1 << half) - 1
    low = _lookup(w, low_table, inputs[1:])
    if low_table == high_table:
        return low
    if (low_table ^ high_table) == full:
        return w.xor(first, low)
    high = _lookup(w, high_table, inputs[1:])
    if high_table == full or low_table == full:
        return w.or_(first, low) if high_table == full else w.or_(w.not_(first), high)
    return w.or_(w.and_(first, high), w.and_(w.not_(first), low))


@instruction("lop3")
def three_input_logic(d: Decoder) -> Step:
    d.choice(["b32"])
    combination = d.option(("and", "or"))
    destination, a, b, c, table, *predicate = d.operands(6 if combination else 5)
    truth = d.immediate(table) & 0xFF

    def meaning(w: Words, a: Word, b: Word, c: Word, *q: Word) -> Word | tuple[Word, Word]:
        result = w.like(a, _lookup(w, truth, [a, b, c]))
        if not q:
            return result
        combine = w.and_ if combination == "and" else w.or_
        return result, combine(w.not_(w.equal(result, 0)), *q)

    writers = list(map(d.writer, d.pair(destination) if combination else [destination], (B32, PRED)))
    return d.compute(writers, list(map(d.reader, (a, b, c, *predicate), (B32, B32, B32, PRED))), meaning)


def _shift_amount(w: Words, amount: Word, bits: int) -> Word:
    """Amounts are 32-bit words, whatever is shifted."""
    return amount if bits == 32 else w.resize(w.minimum(amount, bits), bits)


@instruction("shl")
def shift_left(d: Decoder) -> Step:
    type_ = d.type(BIT_TYPES)
    return d.lanewise(type_, [type_, U32], lambda w, a, n: w.shl(a, _shift_amount(w, n, type_.bits)))


@instruction("shr")
def shift_right(d: Decoder) -> Step:
    type_ = d.type(BIT_TYPES + INTEGER_TYPES)
    return d.lanewise(type_, [type_, U32], lambda w, a, n: w.shr(a, _shift_amount(w, n, type_.bits), type_.signed))


@instruction("shf")
def funnel_shift(d: Decoder) -> Step:
    left, wrap = d.choice(("l", "r")) == "l", d.choice(("wrap", "clamp")) == "wrap"
    d.choice(["b32"])

    def meaning(w: Words, low: Word, high: Word, amount: Word) -> Word:
        n = w.and_(amount, 31) if wrap else w.minimum(amount, 32)
        rest = w.sub(constant(32, 32), n)
        return w.or_(w.shl(high, n), w.shr(low, rest)) if left else w.or_(w.shr(low, n), w.shl(high, rest))

    return d.lanewise(B32, [B32] * 3, meaning)


def _low_mask(w: Words, length: Word) -> Word:
    return w.not_(w.shl(w.like(length, -1), length))


def _low_bits(w: Words, a: Word, length: Word, signed: bool) -> Word:
    """Extended to the width of `a`. No bits give zero."""
    if not signed:
        return w.and_(a, _low_mask(w, length))
    spare = w.sub(w.like(a, w.width(a)), w.minimum(length, w.width(a)))
    return w.shr(w.shl(a, spare), spare, True)


@instruction("bmsk")
def field_mask(d: Decoder) -> Step:
    kept = 31 if d.choice(("wrap", "clamp")) == "wrap" else -1
    d.choice(["b32"])
    return d.lanewise(B32, [U32, U32], lambda w, start, n: w.shl(_low_mask(w, w.and_(n, kept)), w.and_(start, kept)))


@instruction("szext")
def extend_field(d: Decoder) -> Step:
    kept = 31 if d.choice(("wrap", "clamp")) == "wrap" else -1
    type_ = d.type(("u32", "s32"))
    return d.lanewise(type_, [type_, U32], lambda w, a, n: _low_bits(w, a, w.and_(n, kept), type_.signed))


def _field_bound(w: Words, bound: Word, bits: int) -> Word:
    """The manual takes the low byte of a start or a length. On an H100 only the 32-bit forms do."""
    return w.and_(bound, 0xFF) if bits == 32 else w.resize(bound, bits)


@instruction("bfe")
def extract_field(d: Decoder) -> Step:
    type_ = d.type(("u32", "u64", "s32", "s64"))

    def meaning(w: Words, a: Word, start: Word, length: Word) -> Word:
        start, length = (_field_bound(w, n, type_.bits) for n in (start, length))
        return _low_bits(w, w.shr(a, start, type_.signed), length, type_.signed)

    return d.lanewise(type_, [type_, U32, U32], meaning)


@instruction("bfi")
def insert_field(d: Decoder) -> Step:
    type_ = d.type(("b32", "b64"))

    def meaning(w: Words, field: Word, base: Word, start: Word, length: Word) -> Word:
        start, length = (_field_bound(w, n, type_.bits) for n in (start, length))
        mask = w.shl(_low_mask(w, length), start)
        return w.or_(w.and_(base, w.not_(mask)), w.and_(w.shl(field, start), mask))

    def pack(w: Words, high: Word, low: Word, *_: Word) -> Word:
        return w.join(w.stack([w.resize(low, 32), w.resize(high, 32)]))

    # Compilers put a pointer together in this way. As a join of two halves, a proof can still follow it.
    bounds = [d.immediate(bound) for bound in d.operands(5)[3:] if type_.bits == 64 and isinstance(bound, int)]
    packs_halves = bounds == [32, 32]
    return d.lanewise(type_, [type_, type_, U32, U32], pack if packs_halves else meaning)


# The selector that each mode uses for the values 0 to 3 of its low two bits, as four 16-bit fields.
_PERMUTE_MODES = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


@instruction("prmt")
def permute_bytes(d: Decoder) -> Step:
    d.choice(["b32"])
    mode = d.option(_PERMUTE_MODES)

    def meaning(w: Words, a: Word, b: Word, selector: Word) -> Word:
        if mode is not None:
            selector = w.resize(
                w.shr(constant(_PERMUTE_MODES[mode], 64), w.resize(w.shl(w.and_(selector, 3), 4), 64)), 32
            )
        # A nibble's bits 0-1 choose the byte, bit 2 the word, and bit 3 asks for the byte's sign instead.
        nibbles = w.shr(selector[None], np.arange(0, 16, 4, dtype=np.uint32)[:, None])
        from_b, sign_only = w.resize(w.shr(nibbles, 2), 1), w.resize(w.shr(nibbles, 3), 1)
        distances = w.shl(w.and_(nibbles, 3), 3)
        picked = []
        for i in range(4):
            byte = w.resize(w.shr(w.select(from_b[i], b, a), distances[i]), 8)
            picked.append(w.select(sign_only[i], w.shr(byte, 7, True), byte))
        return w.join(w.stack(picked))

    return d.lanewise(B32, [B32] * 3, meaning)


POPULATION = Function("popc", 32, lambda a: np.bitwise_count(a).astype(np.uint32))


def _bit_length(w: Words, a: Word) -> Word:
    """Sets all the bits below the highest one, and counts them."""
    distances = (1 << n for n in range(w.width(a).bit_length() - 1))
    return w.apply(POPULATION, reduce(lambda x, n: w.or_(x, w.shr(x, n)), distances, a))


@instruction("popc")
def count_ones(d: Decoder) -> Step:
    return d.lanewise(U32, [d.type(("b32", "b64"))], lambda w, a: w.apply(POPULATION, a))


@instruction("clz")
def count_leading_zeros(d: Decoder) -> Step:
    type_ = d.type(("b32", "b64"))
    return d.lanewise(U32, [type_], lambda w, a: w.sub(constant(type_.bits, 32), _bit_length(w, a)))


@instruction("bfind")
def find_top_bit(d: Decoder) -> Step:
    as_shift, type_ = d.flag("shiftamt"), d.type(("u32", "u64", "s32", "s64"))

    def meaning(w: Words, a: Word) -> Word:
        length = _bit_length(w, w.xor(a, w.shr(a, type_.bits, True)) if type_.signed else a)
        if as_shift:
            return w.select(w.equal(length, 0), constant(-1, 32), w.sub(constant(type_.bits, 32), length))
        return w.sub(length, 1)

    return d.lanewise(U32, [type_], meaning)


def _nth_set_bit(mask: Word, base: Word, offset: Word) -> Word:
    """Counts ones from `base` on, upwards for a positive offset and downwards for a negative one."""
    mask, base, offset = (a.astype(np.int64)[..., None] for a in (mask, base, as_signed(offset)))
    positions = np.arange(32)

    def ones_below(end: Word) -> Word:
        return np.bitwise_count((mask & ((1 << end) - 1)).astype(np.uint32)).astype(np.int64)

    rank = ones_below(positions) - np.where(offset > 0, ones_below(base) - 1, ones_below(base + 1))
    found = (((mask >> positions) & 1) == 1) & np.where(offset == 0, positions == base, rank == offset)
    return np.where(found, positions, -1).max(axis=-1).astype(np.uint32)


_NTH_SET_BIT = Function("fns", 32, _nth_set_bit)


@instruction("fns")
def find_nth_set_bit(d: Decoder) -> Step:
    d.choice(["b32"])
    destination, *sources = d.operands(4)
    write, readers = d.writer(destination, B32), list(map(d.reader, sources, (B32, U32, S32)))

    def action(machine: Machine, threads: Indices) -> None:
        mask, base, offset = (read(machine, threads) for read in readers)
        w = machine.words_for(mask, base, offset)
        found, is_beyond = w.apply(_NTH_SET_BIT, mask, base, offset), w.less(constant(31, 32), base)
        write(machine, threads, machine.unspecified(is_beyond, found, threads, "fns from a base above 31"))

    return d.step(action)


@instruction("brev")
def reverse_bits(d: Decoder) -> Step:
    type_ = d.type(("b32", "b64"))

    def meaning(w: Words, a: Word) -> Word:
        for distance in (1 << n for n in range(type_.bits.bit_length() - 1)):
            lower_halves = ((1 << type_.bits) - 1) // ((1 << distance) + 1)
            a = w.or_(w.shl(w.and_(a, lower_halves), distance), w.and_(w.shr(a, distance), lower_halves))
        return a

    return d.lanewise(type_, [type_], meaning)
