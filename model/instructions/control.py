"""Branches, exits and barriers. The scheduler does the waiting; the actions here only record the ordering."""

from __future__ import annotations

from ..errors import FaultKind
from ..execution.machine import Machine
from ..execution.program import Flow, Step
from ..ptx.syntax import Label
from ..words import Indices
from .decoding import B32, Decoder, instruction


@instruction("bra")
def branch(d: Decoder) -> Step:
    d.flag("uni")
    (label,) = d.operands(1)
    if not isinstance(label, Label):
        d.malformed("needs a label that this kernel defines")
    return Step(d.instruction, Flow.BRANCH, target=label.position)


@instruction("ret", "exit")
def finish(d: Decoder) -> Step:
    d.flag("uni")
    d.operands(0)
    return d.step(None, Flow.EXIT)


@instruction("trap")
def trap(d: Decoder) -> Step:
    def action(machine: Machine, threads: Indices) -> None:
        raise machine.fault(FaultKind.UNDEFINED, "the kernel reached a trap", threads[0])

    d.operands(0)
    return d.step(action)


@instruction("bar", "barrier")
def block_barrier(d: Decoder) -> Step:
    d.flag("cta")
    d.flag("aligned")
    if not d.flag("sync") or len(d.instruction.operands) > 1:
        d.refuse("only barriers at which the whole block waits are modelled")
    number = d.reader(d.operands(1)[0], B32)
    return d.step(lambda m, threads: m.ordering.synchronise_blocks(threads, m.time), Flow.BLOCK_BARRIER, number)


@instruction("bar.warp.sync")
def warp_barrier(d: Decoder) -> Step:
    mask = d.reader(d.operands(1)[0], B32)
    return d.step(
        lambda m, threads: m.ordering.synchronise_lanes(threads, mask(m, threads), m.time), Flow.WARP_BARRIER, mask
    )
