"""The barrier of a cluster, and the addresses of its other blocks."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ...errors import FaultKind
from ...execution.code.program import Flow, Step
from ...execution.machine import Machine
from ...execution.memory.addresses import WINDOW_BITS, WINDOWS, rank_of
from ..decoding.decoder import U32, Decoder, instruction


@instruction("barrier.cluster.arrive")
def arrive(d: Decoder) -> Step:
    d.require(90)
    d.operands(0)
    releases = d.option(("release", "relaxed")) != "relaxed"
    flow = Flow.MEMBER_LANES if d.flag("aligned") else Flow.NEXT
    return d.step(lambda machine, threads: machine.clusters.arrive(threads, releases), flow)


@instruction("barrier.cluster.wait")
def wait(d: Decoder) -> Step:
    d.require(90)
    d.operands(0)
    d.flag("acquire")
    is_aligned = d.flag("aligned")

    def may_pass(machine: Machine, threads: Indices) -> NDArray[np.bool_]:
        is_whole = (machine.lane_masks(threads) == machine.lane_masks(machine.live))[threads // WARP_SIZE]
        return machine.clusters.may_leave(threads) & (is_whole | (not is_aligned))

    step = d.step(lambda machine, threads: machine.clusters.wait(threads), Flow.PHASE)
    step.may_pass, step.describe_wait = may_pass, lambda machine, threads: machine.clusters.describe_wait(threads[0])
    return step


def _checked(machine: Machine, addresses: Word, is_generic: bool, threads: Indices) -> Indices:
    """The numbers behind addresses that must lie in shared memory, wherever that is."""
    space, domain = "generic" if is_generic else "shared", machine.domain
    numbers = machine.known(domain.as_address(addresses, space, 0, machine.launch.number), threads, "the address")
    if is_generic and (is_elsewhere := numbers >> WINDOW_BITS != WINDOWS["shared"] >> WINDOW_BITS).any():
        detail = f"{machine.instruction.mnemonic} needs a pointer into shared memory"
        raise machine.fault(FaultKind.UNDEFINED, detail, threads[is_elsewhere.argmax()])
    return numbers.astype(np.int64)


@instruction("mapa")
def map_address(d: Decoder) -> Step:
    d.require(90)
    is_generic = not d.flag("shared::cluster")
    type_, (destination, source, rank) = d.type(["u64"] if is_generic else ("u32", "u64")), d.operands(3)
    write, read, read_rank = d.writer(destination, type_), d.reader(source, type_), d.reader(rank, U32)

    def action(machine: Machine, threads: Indices) -> None:
        addresses, ranks = read(machine, threads), machine.known(read_rank(machine, threads), threads, "the rank")
        _checked(machine, addresses, is_generic, threads)
        # Compilers hoist it out of the branch that makes the rank valid, so only a use of the result is a fault.
        is_absent = ranks >= machine.launch.cluster_blocks
        mapped = machine.domain.in_block(*np.broadcast_arrays(addresses, np.where(is_absent, 0, ranks)))
        cause = f"a mapa to a rank that a cluster of {machine.launch.cluster_blocks} blocks lacks"
        write(machine, threads, machine.unspecified(is_absent, mapped, threads, cause))

    return d.step(action)


@instruction("getctarank")
def find_rank(d: Decoder) -> Step:
    d.require(90)
    is_generic = not d.flag("shared::cluster")
    type_, (destination, source) = d.type(["u64"] if is_generic else ("u32", "u64")), d.operands(2)
    write, read = d.writer(destination, U32), d.reader(source, type_)

    def action(machine: Machine, threads: Indices) -> None:
        addresses = _checked(machine, read(machine, threads), is_generic, threads)
        write(machine, threads, rank_of(addresses).astype(np.uint32))

    return d.step(action)
