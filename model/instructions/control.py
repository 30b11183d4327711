"""Branches, exits, barriers and fences. The scheduler does the waiting."""

from __future__ import annotations

import numpy as np

from ..arrays import Indices
from ..errors import FaultKind
from ..execution.code.program import Barrier, Flow, Step
from ..execution.machine import Action, Machine, Reader
from ..execution.memory.addresses import WINDOWS
from ..execution.memory.queues import Queues
from ..execution.synchronisation.barriers import BARRIERS
from ..layouts.tensor_maps import MAP_BYTES
from ..ptx.syntax import Label, Operand
from .decoding.decoder import B32, PRED, Decoder, instruction
from .transfer import strong_semantics

_PROXY_SPACES = ("global", "shared::cta", "shared::cluster")


@instruction("bra")
def branch(d: Decoder) -> Step:
    is_uniform, (label,) = d.flag("uni"), d.operands(1)
    if not isinstance(label, Label):
        d.malformed("needs a label that this kernel defines")
    return Step(d.instruction, Flow.BRANCH, target=label.position, is_uniform=is_uniform)


@instruction("ret", "exit")
def finish(d: Decoder) -> Step:
    d.operands(0)
    return Step(d.instruction, Flow.EXIT, is_uniform=d.flag("uni"))


@instruction("trap")
def trap(d: Decoder) -> Step:
    def action(machine: Machine, threads: Indices) -> None:
        raise machine.fault(FaultKind.UNDEFINED, "the kernel reached a trap", threads[0])

    d.operands(0)
    return d.step(action)


@instruction("nanosleep")
def sleep(d: Decoder) -> Step:
    """Any duration is allowed, zero included."""
    d.reader(d.operands(1)[0], d.type(["u32"]))
    return d.step(None)


@instruction("bar", "barrier")
def block_barrier(d: Decoder) -> Step:
    d.flag("cta")
    is_aligned = d.flag("aligned") or d.name == "bar"
    kind, action = d.choice(("sync", "arrive", "red")), None
    operands = d.operands(*{"sync": (1, 2), "arrive": (2,), "red": (3, 4)}[kind])
    number, *count = (d.reader(operand, B32) for operand in (operands[1:-1] if kind == "red" else operands))
    if kind == "red":
        action = _barrier_reduction(d, operands[0], number, d.reader(operands[-1], PRED))
    barrier = Barrier(count[0] if count else None, waits=kind != "arrive", is_aligned=is_aligned)
    return Step(d.instruction, Flow.BLOCK_BARRIER, action, group=number, barrier=barrier)


def _barrier_reduction(d: Decoder, destination: Operand, number: Reader, vote: Reader) -> Action:
    """The threads that leave one barrier of one block together pool their predicates."""
    name = d.choice(("popc", "and", "or"))
    write = d.writer(destination, d.type(["u32" if name == "popc" else "pred"]))

    def action(machine: Machine, threads: Indices) -> None:
        votes = np.broadcast_to(vote(machine, threads), threads.shape)
        w = machine.words_for(votes)
        queues = Queues(threads // machine.launch.block_stride * BARRIERS + number(machine, threads))
        combine = {"popc": w.add, "and": w.and_, "or": w.or_}[name]
        totals = queues.scan(machine.domain, combine, w.resize(votes, 32) if name == "popc" else votes)
        write(machine, threads, totals[queues.last])

    return action


@instruction("bar.warp.sync")
def warp_barrier(d: Decoder) -> Step:
    mask = d.reader(d.operands(1)[0], B32)
    return d.step(
        lambda m, threads: m.ordering.synchronise_lanes(threads, mask(m, threads), m.time), Flow.WARP_BARRIER, mask
    )


@instruction("membar.proxy", "fence.proxy")
def proxy_fence(d: Decoder) -> Step:
    """No two addresses are aliases of each other here, so that kind has nothing to order."""
    kind = d.choice(("alias", "async", "tensormap::generic"))
    if kind == "tensormap::generic":
        return _tensor_map_fence(d)
    d.operands(0)
    if kind == "alias":
        return d.step(None)
    d.require(90)
    space = d.option(_PROXY_SPACES)
    return d.step(lambda machine, threads: machine.in_flight.proxies.fence_async(space, threads))


def _tensor_map_fence(d: Decoder) -> Step:
    d.require(90)
    if (semantics := strong_semantics(d, d.choice(("release", "acquire")))).releases:
        d.operands(0)
        return d.step(lambda machine, threads: machine.in_flight.tensor_maps.release(semantics.scope, threads))
    address, size = d.operands(2)
    if d.immediate(size) != MAP_BYTES:
        d.malformed(f"covers {MAP_BYTES} bytes")
    space, read = d.address(address, "generic")

    def action(machine: Machine, threads: Indices) -> None:
        addresses = np.broadcast_to(read(machine, threads) + WINDOWS.get(space, 0), threads.shape)
        machine.in_flight.tensor_maps.acquire(addresses, semantics.scope, threads)

    return d.step(action)


@instruction("fence.mbarrier_init")
def setup_fence(d: Decoder) -> Step:
    d.operands(0)
    d.choice(["release"])
    d.choice(["cluster"])
    return d.step(lambda machine, threads: machine.mbarriers.fence_setup(threads))


@instruction("membar", "fence")
def fence(d: Decoder) -> Step:
    d.operands(0)
    if d.name == "membar":
        semantics = strong_semantics(d, "sc", "gpu" if d.flag("gl") else None)
    else:
        semantics = strong_semantics(d, d.option(("sc", "acq_rel", "acquire", "release")) or "acq_rel")

    def action(machine: Machine, threads: Indices) -> None:
        if semantics.acquires:
            machine.ordering.acquire(threads, semantics.scope)
        if semantics.releases:
            machine.ordering.release(threads, semantics.scope, machine.time)

    return Step(d.instruction, action=action, semantics=semantics)
