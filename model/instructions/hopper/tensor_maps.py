"""The instructions that make a tensor map on the device."""

from __future__ import annotations

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices
from ...execution.code.program import Flow, Step
from ...execution.machine import Machine
from ...layouts.tensor_maps import FIELDS, MAP_BYTES, MAX_RANK
from ..decoding.decoder import Decoder, instruction
from ..transfer import state_space, strong_semantics
from .bulk_copies import addresses_in


@instruction("tensormap.replace")
def replace_field(d: Decoder) -> Step:
    d.require(90)
    d.choice(["tile"])
    d.choice(["b1024"])
    field, space = FIELDS[name := d.choice(FIELDS)], state_space(d, ("global", "shared"))
    address, *ordinal, value = d.operands(2 if field.entries == 1 else 3)
    index = d.immediate(ordinal[0]) if ordinal else 0
    if not 0 <= index < field.entries:
        d.malformed(f"needs a dimension from 0 to {min(field.entries, MAX_RANK) - 1}, not {index}")
    if name == "interleave_layout" and d.immediate(value):
        d.refuse("interleaved tensors are not modelled")
    addresses, read = addresses_in(d, address, space, "generic"), d.reader(value, d.type([f"b{field.bits}"]))

    def action(machine: Machine, threads: Indices) -> None:
        position, values = field.position + index * field.bits // 8, read(machine, threads)
        machine.in_flight.tensor_maps.replace("generic", addresses(machine, threads), position, values, threads)

    return d.step(action)


@instruction("tensormap.cp_fenceproxy")
def publish(d: Decoder) -> Step:
    """The warp copies one map together, so its lanes meet before and after."""
    d.require(90)
    for modifier in ("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"):
        d.choice([modifier])
    scope = strong_semantics(d, "release").scope
    target, source, size = d.operands(3)
    if d.immediate(size) != MAP_BYTES:
        d.malformed(f"copies {MAP_BYTES} bytes")
    targets, sources = addresses_in(d, target, "global", "global"), addresses_in(d, source, "shared", "shared")

    def meet(machine: Machine, threads: Indices) -> None:
        machine.time += 1
        machine.ordering.synchronise_lanes(threads, np.full(len(threads), 0xFFFFFFFF), machine.time)
        machine.time += 1

    def action(machine: Machine, threads: Indices) -> None:
        ends = [read(machine, threads) for read in (targets, sources)]
        for each in ends:
            machine.uniformity.check(threads, each, "address")
        meet(machine, threads)
        machine.in_flight.tensor_maps.publish(ends[0][::WARP_SIZE], ends[1][::WARP_SIZE], threads[::WARP_SIZE])
        meet(machine, threads)
        machine.in_flight.tensor_maps.release(scope, threads)

    return d.step(action, Flow.WHOLE_WARP)
