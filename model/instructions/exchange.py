"""Exchanges between the lanes of a warp. They move values but, unlike `bar.warp.sync`, order no memory access."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ..architectures import WARP_SIZE
from ..arrays import Indices, Word, possibly
from ..domains.words import Words, constant, is_plain
from ..execution.code.program import Flow, Step
from ..execution.machine import Machine, Reader
from ..ptx.syntax import TYPES, Type
from .decoding.decoder import B32, PRED, Decoder, instruction


def _partners(machine: Machine, threads: Indices, lanes: Indices, read_mask: Reader) -> tuple[Indices, Word]:
    """For each thread, the index in `threads` of that lane of its warp, and whether that lane takes part."""
    found, is_present = machine.partners(threads, lanes)
    return found, is_present & (((_members(machine, read_mask, threads) >> lanes.astype(np.uint32)) & 1) == 1)


def _members(machine: Machine, read_mask: Reader, threads: Indices) -> Word:
    return machine.known(read_mask(machine, threads), threads, "the set of threads to wait for")


def _known(machine: Machine, read: Reader, threads: Indices) -> Word:
    return machine.known(read(machine, threads), threads, "the lane to read").astype(np.int32)


@instruction("activemask")
def active_lanes(d: Decoder) -> Step:
    """The lanes that run together here, which on a GPU may be fewer, unless a whole warp is in lockstep."""
    write = d.writer(d.operands(1)[0], d.type(["b32"]))

    def action(machine: Machine, threads: Indices) -> None:
        masks = machine.lane_masks(threads)[threads // WARP_SIZE]
        if machine.lockstep is None or not machine.lockstep.are_whole_warps(threads):
            machine.depends_on_schedule("the value of activemask")
        write(machine, threads, masks)

    return d.step(action)


@instruction("elect.sync")
def elect(d: Decoder) -> Step:
    """PTX promises only that the choice is always the same. An H100 chooses the lowest lane."""
    d.require(90)
    destination, mask = d.operands(2)
    (write_lane, write_chosen), read_mask = map(d.writer, d.pair(destination), (B32, PRED)), d.reader(mask, B32)

    def action(machine: Machine, threads: Indices) -> None:
        members = machine.lane_masks(threads)[threads // WARP_SIZE] & _members(machine, read_mask, threads)
        leaders = np.bitwise_count(~members & (members - 1)).astype(np.uint32)
        write_lane(machine, threads, leaders)
        write_chosen(machine, threads, leaders == threads % WARP_SIZE)

    return d.step(action, Flow.MEMBER_LANES, read_mask)


@instruction("shfl.sync")
def shuffle(d: Decoder) -> Step:
    mode = d.choice(("up", "down", "bfly", "idx"))
    d.choice(["b32"])
    destination, *sources = d.operands(5)
    write, write_in_range = map(d.writer, d.pair(destination), (B32, PRED))
    read, read_lane, read_bounds, read_mask = (d.reader(source, B32) for source in sources)

    def fetched(machine: Machine, threads: Indices, b: Word) -> tuple[Word, Word]:
        lane = (threads % WARP_SIZE).astype(np.int32)
        c = _known(machine, read_bounds, threads)
        segment = (c >> 8) & 31
        first, limit = lane & segment, (lane & segment) | (c & 31 & ~segment)
        other = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": first | (b & ~segment)}[mode]
        in_range = other >= limit if mode == "up" else other <= limit
        found, takes_part = _partners(machine, threads, np.where(in_range, other, lane), read_mask)
        value = np.broadcast_to(read(machine, threads), threads.shape)[found]
        if possibly(~takes_part):
            value = machine.domain.select(takes_part, value, machine.domain.unwritten(32, 1))
        return value, in_range

    def action(machine: Machine, threads: Indices) -> None:
        if machine.domain.follows_all_paths and not is_plain(b := read_lane(machine, threads)):
            cases = [fetched(machine, threads, np.array([lane], np.int32)) for lane in range(WARP_SIZE)]
            value, in_range = (machine.indexed(each, b, threads, "the lane to read") for each in zip(*cases))
        else:
            value, in_range = fetched(machine, threads, _known(machine, read_lane, threads) & 31)
        write(machine, threads, value)
        write_in_range(machine, threads, in_range)

    return d.step(action, Flow.MEMBER_LANES, read_mask)


def _collective(
    d: Decoder,
    type_: Type,
    result: Type,
    meaning: Callable[[Words, Word, list[Word], list[Word]], Word],
    has_predicate: bool = False,
) -> Step:
    """`d, a, mask`. The meaning gets a thread's own value, then each lane's value and whether that lane takes part.

    With `has_predicate` the destination may be `d|p`, where p says that d is not zero.
    """
    destination, source, mask = d.operands(3)
    write, *write_predicate = map(d.writer, d.pair(destination) if has_predicate else [destination], (result, PRED))
    read, read_mask = d.reader(source, type_), d.reader(mask, B32)

    def action(machine: Machine, threads: Indices) -> None:
        own = np.broadcast_to(read(machine, threads), threads.shape)
        found, takes_part = _partners(machine, threads, np.arange(WARP_SIZE)[:, None], read_mask)
        w = machine.words_for(own)
        write(machine, threads, value := meaning(w, own, list(own[found]), list(takes_part)))
        if has_predicate:
            write_predicate[0](machine, threads, w.not_(w.equal(value, 0)))

    return d.step(action, Flow.MEMBER_LANES, read_mask)


def _ballot(w: Words, votes: list[Word], takes_part: list[Word]) -> Word:
    return reduce(w.or_, (w.shl(w.resize(w.and_(*cast), 32), lane) for lane, cast in enumerate(zip(votes, takes_part))))


@instruction("vote.sync")
def vote(d: Decoder) -> Step:
    mode = d.choice(("all", "any", "uni", "ballot"))
    result = d.type(["b32" if mode == "ballot" else "pred"])

    def meaning(w: Words, _: Word, votes: list[Word], takes_part: list[Word]) -> Word:
        ayes = _ballot(w, votes, takes_part)
        if mode == "ballot":
            return ayes
        none, every = w.equal(ayes, 0), w.equal(ayes, _ballot(w, takes_part, takes_part))
        return {"all": every, "any": w.not_(none), "uni": w.or_(every, none)}[mode]

    return _collective(d, PRED, result, meaning)


@instruction("match.any.sync", "match.all.sync")
def match(d: Decoder) -> Step:
    needs_all = ".all" in d.name

    def meaning(w: Words, own: Word, values: list[Word], takes_part: list[Word]) -> Word:
        alike = _ballot(w, [w.equal(value, own) for value in values], takes_part)
        return w.select(w.equal(alike, _ballot(w, takes_part, takes_part)), alike, 0) if needs_all else alike

    return _collective(d, d.type(("b32", "b64")), B32, meaning, has_predicate=needs_all)


@instruction("redux.sync")
def reduce_lanes(d: Decoder) -> Step:
    d.require(80)
    name = d.choice(("add", "min", "max", "and", "or", "xor"))
    type_ = TYPES[d.choice(("u32", "s32") if name in ("add", "min", "max") else ["b32"])]
    neutral = constant({"min": type_.limits[1], "max": type_.limits[0], "and": -1}.get(name, 0), 32)

    def meaning(w: Words, _: Word, values: list[Word], takes_part: list[Word]) -> Word:
        combine = {
            "add": w.add,
            "min": lambda a, b: w.minimum(a, b, type_.signed),
            "max": lambda a, b: w.maximum(a, b, type_.signed),
            "and": w.and_,
            "or": w.or_,
            "xor": w.xor,
        }[name]
        return reduce(combine, (w.select(present, value, neutral) for value, present in zip(values, takes_part)))

    return _collective(d, type_, type_, meaning)
