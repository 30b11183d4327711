"""Bulk and tensor copies and reductions, their groups, and `st.async` and `red.async`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Indices, Word
from ...domains.words import Function, Words
from ...errors import FaultKind
from ...execution.code.program import Step
from ...execution.in_flight.bulk_copies import Pieces, Reduction, Signal
from ...execution.in_flight.tensor_maps import Boxes
from ...execution.machine import Machine
from ...execution.memory.addresses import WINDOW_BITS, WINDOWS
from ...layouts.shared_tiles import PIECE_BYTES
from ...layouts.tensor_maps import MAX_RANK, TensorMap
from ...numerics.conversion import tf32_of_tensor_copy
from ...ptx.syntax import TYPES, Address, Group, Operand, Type
from ..atomics import atomic_operation
from ..decoding.decoder import S32, U32, Decoder, instruction
from ..transfer import operands_without_policy

Column = Callable[[Machine, Indices], Indices]
"""Reads a known number for each thread."""

_COMPLETION = "mbarrier::complete_tx::bytes"
_SPACES = ("global", "shared::cta", "shared::cluster")
_BITWISE, _WRAPPING = dict.fromkeys(("and", "or", "xor"), ("b32",)), dict.fromkeys(("inc", "dec"), ("u32",))
_INTO_SHARED = {"add": ("u32", "s32", "u64"), "min": ("u32", "s32"), "max": ("u32", "s32")} | _BITWISE | _WRAPPING
_INTO_GLOBAL = {
    "add": ("u32", "s32", "u64", "f16", "bf16", "f32", "f64"),
    **dict.fromkeys(("min", "max"), ("u32", "s32", "u64", "s64", "f16", "bf16")),
    **dict.fromkeys(_BITWISE, ("b32", "b64")),
    **_WRAPPING,
}
"""The types of each reduction."""
_NAN_FILL = 0x7FF7_7FF7_7FF7_7FF7
"""As recorded on an H100. It is a NaN of every width."""
_MAX_BYTES = 1 << 20


def column(d: Decoder, operand: Operand, type_: Type, role: str) -> Column:
    read = d.reader(operand, type_)

    def numbers(machine: Machine, threads: Indices) -> Indices:
        words = machine.known(read(machine, threads), threads, role)
        words = words.view(f"i{words.itemsize}") if type_.signed else words
        return np.broadcast_to(words.astype(np.int64), threads.shape)

    return numbers


def addresses_in(d: Decoder, operand: Operand, space: str, wanted: str) -> Column:
    """Of an operand that is written for `space`, as addresses in the space `wanted`. One of the two may be generic."""
    space, read = d.address(operand, space)
    change = WINDOWS.get(space, 0) - WINDOWS.get(wanted, 0)

    def addresses(machine: Machine, threads: Indices) -> Indices:
        found = np.broadcast_to(read(machine, threads) + change, threads.shape)
        if wanted == "shared" and (is_elsewhere := found >> WINDOW_BITS != 0).any():
            detail = f"{d.instruction.mnemonic} needs a pointer into shared memory"
            raise machine.fault(FaultKind.UNDEFINED, detail, threads[is_elsewhere.argmax()])
        return found

    return addresses


def _reduction(name: str, type_: Type, flushes: bool = False) -> Reduction:
    """As an atomic in global memory, except that an H100 keeps f32 subnormals unless a map says otherwise."""
    operation = atomic_operation(name, type_, "shared" if type_.name == "f32" and not flushes else "global")

    def combine(w: Words, present: Word, given: Word) -> Word:
        return operation(w, present.ravel(), given.ravel()).reshape(given.shape)

    commutes = name not in _WRAPPING and not (type_.kind == "f" and name == "add")
    return Reduction(f"{name}.{type_.name}", commutes, combine)


def _route(d: Decoder) -> tuple[str, str]:
    """The state spaces of its target and of its source."""
    d.require(90)
    route = d.choice(_SPACES), d.choice(_SPACES[:2])
    d.choice(["bulk_group" if route[0] == "global" else _COMPLETION])
    if route[0] == route[1]:
        d.refuse(f"it cannot copy within .{route[0]} memory")
    return route[0].partition("::")[0], route[1].partition("::")[0]


def _signal(d: Decoder, operands: Sequence[Operand]) -> Callable[[Machine, Indices, Indices], Signal]:
    """From the operands for the mbarrier and for any multicast. Reads it given the sizes and the threads."""
    mbarriers = addresses_in(d, operands[0], "shared", "shared")
    masks = column(d, operands[1], TYPES["u16"], "the mask of a multicast") if operands[1:] else None
    return lambda machine, sizes, threads: Signal(
        threads, mbarriers(machine, threads), sizes, masks(machine, threads) if masks else None
    )


def _check_sizes(machine: Machine, sizes: Indices, threads: Indices) -> None:
    if (is_wrong := (sizes % PIECE_BYTES != 0) | (sizes > _MAX_BYTES)).any():
        detail = f"a bulk copy needs a multiple of 16 bytes that fits shared memory, not {sizes[is_wrong][0]:,}"
        raise machine.fault(FaultKind.UNDEFINED, detail, threads[is_wrong.argmax()])


@instruction("cp.async.bulk", "cp.reduce.async.bulk")
def bulk_copy(d: Decoder) -> Step:
    (target, source), reduction, bits = _route(d), None, 8
    if "reduce" in d.name:
        if source != "shared":
            d.refuse("a reduction takes its operands from shared memory")
        types = _INTO_GLOBAL if target == "global" else _INTO_SHARED
        type_ = d.type(types[name := d.choice(types)])
        if name == "add" and type_.bits == 16:
            d.choice(["noftz"])
        reduction, bits = _reduction(name, type_), type_.bits
    count = 3 + (target == "shared") + (source == "global" and d.flag("multicast::cluster"))
    destination, origin, size, *rest = operands_without_policy(d, count)
    targets, sources = addresses_in(d, destination, target, target), addresses_in(d, origin, source, source)
    read_sizes, signal = column(d, size, U32, "the size of the copy"), _signal(d, rest) if rest else None

    def action(machine: Machine, threads: Indices) -> None:
        _check_sizes(machine, sizes := read_sizes(machine, threads), threads)
        counts = sizes // PIECE_BYTES
        offsets = PIECE_BYTES * (np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts))
        starts, ends = (read(machine, threads).repeat(counts) + offsets for read in (sources, targets))
        pieces = Pieces(threads.repeat(counts), starts, ends, np.full(len(offsets), PIECE_BYTES), bits)
        if signal is None:
            machine.in_flight.bulk_copies.store(pieces, threads, reduction)
        else:
            machine.in_flight.bulk_copies.load(source, pieces, signal(machine, sizes, threads), reduction)

    return d.step(action)


def _box(d: Decoder, operand: Operand) -> tuple[Column, Column]:
    """From `[map, {coordinates}]`: the generic addresses of the maps, and the corners as [thread, dimension]."""
    rank = int(d.choice(f"{rank}d" for rank in range(1, MAX_RANK + 1))[0])
    d.flag("tile")
    if not (isinstance(operand, Group) and operand.bracket == "[" and len(operand.members) == 2):
        d.malformed("needs a tensor map and its coordinates in square brackets")
    pointer, corner = operand.members
    assert isinstance(corner, Address)
    columns = [column(d, each, S32, "a coordinate of the box") for each in d.vector(corner.base, rank)]
    maps = addresses_in(d, pointer, "generic", "generic")
    return maps, lambda machine, threads: np.stack([read(machine, threads) for read in columns], axis=1)


def _pieces(boxes: Boxes, threads: Indices, loads: bool) -> Pieces:
    ends, bits = (boxes.in_global.ravel(), boxes.in_shared.ravel()), 8 * boxes.map.element_bytes
    holders = threads[boxes.items].repeat(boxes.sizes.shape[1])
    sources, targets = ends if loads else ends[::-1]
    pieces = Pieces(holders, sources, targets, boxes.sizes.ravel(), bits)
    if boxes.map.fills_nan:
        pieces = replace(pieces, fill=_NAN_FILL % (1 << bits))
    if boxes.map.element.startswith("tf32"):
        rounding = Function("the rounding of a tensor copy", 32, tf32_of_tensor_copy)
        pieces = replace(pieces, convert=lambda w, words: w.apply(rounding, words.ravel()).reshape(words.shape))
    return pieces


def _map_reduction(machine: Machine, name: str, tensor: TensorMap, thread: int) -> Reduction:
    element, _, ftz = tensor.element.partition(".")
    is_bits = name in _BITWISE and element in ("u32", "s32", "u64")
    type_name = f"b{element[1:]}" if is_bits else element.replace("tf32", "f32")
    if type_name not in _INTO_GLOBAL[name]:
        raise machine.fault(FaultKind.UNDEFINED, f"a tensor of {element} has no reduction by {name}", thread)
    return _reduction(name, TYPES[type_name], bool(ftz))


@instruction("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def tensor_copy(d: Decoder) -> Step:
    route, name = _route(d), d.choice(_INTO_GLOBAL) if "reduce" in d.name else None
    if "global" not in route or (name and route[0] != "global"):
        d.refuse("a tensor lies in global memory, and only that can be the target of its reduction")
    if route[0] == "global":
        return _tensor_store(d, name)
    tile, box, *rest = operands_without_policy(d, 3 + d.flag("multicast::cluster"))
    tiles, (maps, corners), signal = addresses_in(d, tile, "shared", "shared"), _box(d, box), _signal(d, rest)

    def action(machine: Machine, threads: Indices) -> None:
        copies, tensor_maps = machine.in_flight.bulk_copies, machine.in_flight.tensor_maps
        agents = copies.agents(signal(machine, np.zeros_like(threads), threads))
        given = maps(machine, threads), corners(machine, threads), tiles(machine, threads)
        for boxes in tensor_maps.boxes(*given, agents, threads):
            sizes = np.full(len(boxes.items), boxes.map.box_bytes)
            copies.load("global", _pieces(boxes, threads, True), signal(machine, sizes, threads[boxes.items]))

    return d.step(action)


def _check_corners(machine: Machine, corners: Indices, threads: Indices) -> None:
    if (is_before := (corners < 0).any(axis=1)).any():
        detail = "a box that is stored may pass the end of its tensor, but not start before it"
        raise machine.fault(FaultKind.UNDEFINED, detail, threads[is_before.argmax()])


def _tensor_store(d: Decoder, name: str | None) -> Step:
    box, tile = operands_without_policy(d, 2)
    (maps, corners), tiles = _box(d, box), addresses_in(d, tile, "shared", "shared")

    def action(machine: Machine, threads: Indices) -> None:
        copies, tensor_maps = machine.in_flight.bulk_copies, machine.in_flight.tensor_maps
        given = maps(machine, threads), corners(machine, threads), tiles(machine, threads)
        _check_corners(machine, given[1], threads)
        for boxes in tensor_maps.boxes(*given, copies.reads.agents, threads):
            own = threads[boxes.items]
            reduction = _map_reduction(machine, name, boxes.map, own[0]) if name else None
            copies.store(_pieces(boxes, threads, False), own, reduction)

    return d.step(action)


@instruction("cp.async.bulk.prefetch", "cp.async.bulk.prefetch.tensor")
def prefetch(d: Decoder) -> Step:
    """Nothing is read that a kernel could see."""
    d.require(90)
    d.choice(["L2"])
    d.choice(["global"])
    if d.name.endswith("tensor"):
        _box(d, *operands_without_policy(d, 1))
    else:
        address, size = operands_without_policy(d, 2)
        d.address(address, "global")
        d.reader(size, U32)
    return d.step(None)


@instruction("cp.async.bulk.commit_group")
def commit(d: Decoder) -> Step:
    d.require(90)
    d.operands(0)
    return d.step(lambda machine, threads: machine.in_flight.bulk_copies.commit(threads))


@instruction("cp.async.bulk.wait_group")
def wait(d: Decoder) -> Step:
    d.require(90)
    only_reads, groups_left = d.flag("read"), d.immediate(d.operands(1)[0])
    return d.step(lambda machine, threads: machine.in_flight.bulk_copies.wait(threads, groups_left, only_reads))


@instruction("st.async", "red.async")
def send(d: Decoder) -> Step:
    d.require(90)
    d.choice([_COMPLETION])
    space, reduction, count = "shared" if d.flag("shared::cluster") else "generic", None, 1
    if d.name == "red.async":
        d.choice(["relaxed"])
        d.choice(["cluster"])
        type_ = d.type(_INTO_SHARED[name := d.choice(_INTO_SHARED)])
        reduction = _reduction(name, type_)
    else:
        d.option(("weak", "cluster"))
        count = int((d.option(("v2", "v4")) or "v1")[1])
        type_ = d.type(f"{kind}{bits}" for kind in "busf" for bits in (32, 64))
    if (size := count * type_.bits // 8) > PIECE_BYTES:
        d.refuse("it moves more than 16 bytes")
    target, value, mbarrier = d.operands(3)
    targets, mbarriers = (addresses_in(d, each, space, "shared") for each in (target, mbarrier))
    readers = [d.reader(member, type_) for member in d.vector(value, count)]

    def action(machine: Machine, threads: Indices) -> None:
        words = np.broadcast_to(
            machine.domain.stack([read(machine, threads) for read in readers]), (len(threads), count)
        )
        signal = Signal(threads, mbarriers(machine, threads), np.full(len(threads), size))
        machine.in_flight.bulk_copies.send(targets(machine, threads), words, signal, reduction)

    return d.step(action)
