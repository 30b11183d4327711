"""Moves, packing, integer conversions and address conversions."""

from __future__ import annotations

from functools import reduce

from ..arrays import Indices, Word
from ..domains.placement import RANK_SHIFT
from ..domains.words import PLAIN, Words
from ..execution.code.program import Step
from ..execution.machine import Machine
from ..execution.memory.addresses import WINDOW_BITS, WINDOWS
from ..execution.memory.regions import window
from ..ptx.syntax import TYPES, Group, Special
from .decoding.decoder import B32, BIT_TYPES, INTEGER_TYPES, PRED, S32, Decoder, instruction

_CONVERTIBLE = ("u8", "s8", *INTEGER_TYPES)


@instruction("mov")
def move(d: Decoder) -> Step:
    type_ = d.type((*BIT_TYPES, *INTEGER_TYPES, "f32", "f64", "pred"))
    destination, source = d.operands(2)
    if lanes := d.option(("v2", "v4")):
        writers = [d.writer(member, type_) for member in d.vector(destination, int(lanes[1]))]
        readers = [d.reader(member, type_) for member in d.vector(source, int(lanes[1]))]
        return d.compute(writers, readers, lambda _, *members: members)
    group = next((operand for operand in (destination, source) if isinstance(operand, Group)), None)
    if group is None:
        return d.lanewise(type_, [type_], lambda _, a: a)
    count = len(group.members)
    if count not in (1, 2, 4) or (piece := TYPES.get(f"b{type_.bits // count}")) is None:
        d.malformed(f"cannot be cut into {count} pieces")
    if group is source:
        readers = [d.reader(member, piece) for member in d.vector(source, count)]
        return d.compute([d.writer(destination, type_)], readers, lambda w, *pieces: w.join(w.stack(pieces)))
    writers = [d.writer(member, piece) for member in d.vector(destination, count)]
    return d.compute(writers, [d.reader(source, type_)], lambda w, a: list(w.split(a, piece.bits).T))


@instruction("cvt")
def convert(d: Decoder) -> Step:
    saturate, target, origin = d.flag("sat"), d.type(_CONVERTIBLE), d.type(_CONVERTIBLE)
    destination, source = d.operands(2)

    def meaning(w: Words, a: Word) -> Word:
        if saturate and target.limits[0] > origin.limits[0]:
            a = w.maximum(a, target.limits[0], origin.signed)
        if saturate and target.limits[1] < origin.limits[1]:
            a = w.minimum(a, target.limits[1], origin.signed)
        return w.resize(a, target.bits, origin.signed)

    return d.compute([d.writer(destination, target, wider=True)], [d.reader(source, origin, wider=True)], meaning)


@instruction("cvt.pack")
def saturate_and_pack(d: Decoder) -> Step:
    d.choice(["sat"])
    name = d.choice(f"{kind}{bits}" for kind in "us" for bits in (2, 4, 8, 16))
    d.choice(["s32"])
    bits = int(name[1:])
    if bits < 16:
        d.choice(["b32"])
    low = -(1 << (bits - 1)) if name[0] == "s" else 0

    def meaning(w: Words, a: Word, b: Word, *above: Word) -> Word:
        a, b = (w.field(w.clamp(x, low, low + (1 << bits) - 1), 0, bits) for x in (a, b))
        packed = w.or_(w.shl(a, bits), b)
        return w.or_(packed, w.shl(above[0], 2 * bits)) if above else packed

    return d.lanewise(B32, [S32, S32, B32] if bits < 16 else [S32, S32], meaning)


def _space(d: Decoder) -> str:
    return d.choice([*WINDOWS, "shared::cta", "shared::cluster"]).partition("::")[0]


def _within(w: Words, address: Word, space: str) -> Word:
    return w.equal(w.shr(address, WINDOW_BITS), WINDOWS[space] >> WINDOW_BITS)


def _is_global(w: Words, address: Word) -> Word:
    """The parameters' window lies within global memory."""
    return w.not_(reduce(w.or_, (_within(w, address, space) for space in ("shared", "local", "const"))))


@instruction("cvta")
def convert_address(d: Decoder) -> Step:
    """Compilers convert pointers that are null or are never used, so one that lies in another space is no fault yet."""
    to_space, space, type_ = d.flag("to"), _space(d), d.type(["u64"])
    if space == "global" and not to_space:
        return d.lanewise(type_, [type_], lambda _, a: a)
    destination, source = d.operands(2)
    write, read = d.writer(destination, type_), d.reader(source, type_)
    cause = f"a conversion of a pointer that is not into {space} memory"

    def to_generic(machine: Machine, threads: Indices) -> None:
        address, start = read(machine, threads), window(space, machine.domain)
        write(machine, threads, machine.words_for(address, start).add(address, start))

    def from_generic(machine: Machine, threads: Indices) -> None:
        address, start = read(machine, threads), window(space, machine.domain)
        pointer, within = machine.domain.as_pointer(address), machine.words_for(address, start).sub(address, start)
        w = machine.words_for(pointer)
        write(machine, threads, machine.unspecified(w.not_(_within(w, pointer, space)), within, threads, cause))

    def to_global(machine: Machine, threads: Indices) -> None:
        address = read(machine, threads)
        is_elsewhere = PLAIN.not_(_is_global(PLAIN, machine.domain.revealed(address)))
        write(machine, threads, machine.unspecified(is_elsewhere, address, threads, cause))

    if not to_space:
        return d.step(to_generic)
    return d.step(to_global if space == "global" else from_generic)


@instruction("isspacep")
def test_address(d: Decoder) -> Step:
    is_any_block = "shared::cluster" in d.modifiers
    space, (destination, source) = _space(d), d.operands(2)
    read = d.reader(source, TYPES["u64"])

    def meaning(w: Words, address: Word) -> Word:
        return _is_global(w, address) if space == "global" else _within(w, address, space)

    def in_own_block(w: Words, address: Word, rank: Word) -> Word:
        return w.and_(_within(w, address, space), w.equal(w.resize(w.shr(address, RANK_SHIFT), 8), w.resize(rank, 8)))

    def read_pointer(machine: Machine, threads: Indices) -> Word:
        return machine.domain.as_pointer(read(machine, threads))

    if space == "shared" and d.packs_shared and not is_any_block:
        rank = d.reader(Special("%cluster_ctarank"), B32)
        return d.compute([d.writer(destination, PRED)], [read_pointer, rank], in_own_block)
    return d.compute([d.writer(destination, PRED)], [read_pointer], meaning)
