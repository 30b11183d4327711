"""The `mbarrier` instructions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Indices, Word
from ..domains.words import is_plain
from ..execution.code.program import Flow, Scope, Semantics, Step, Strength
from ..execution.machine import Machine, Reader
from ..execution.synchronisation.mbarriers import Arrival, Wait
from ..ptx.syntax import TYPES, Operand
from .decoding.decoder import PRED, U32, Decoder, instruction
from .transfer import state_space

Act = Callable[[Machine, str, Indices, Indices, Indices], Any]
"""Gets the state space, each thread's address and its count or phase, and the threads."""


def _scope(d: Decoder) -> Scope:
    return Scope.CLUSTER if d.option(("cta", "cluster")) == "cluster" else Scope.BLOCK


def _binder(d: Decoder, address: Operand, number: Reader) -> Callable[[Act], Callable[[Machine, Indices], Any]]:
    """Turns what acts on the values of the operands into what reads them first."""
    d.require(80)
    d.choice(["b64"])
    space, addresses = d.address(address, state_space(d, ("shared",)))

    def values(machine: Machine, threads: Indices) -> tuple[Indices, ...]:
        numbers = machine.known(number(machine, threads), threads, "the operand of an mbarrier").astype(np.int64)
        return np.broadcast_arrays(addresses(machine, threads), numbers, threads)

    return lambda act: lambda machine, threads: act(machine, space, *values(machine, threads))


def _step(d: Decoder, action: Callable[[Machine, Indices], Any]) -> Step:
    return Step(d.instruction, action=action, semantics=Semantics(Strength.WEAK, orders=True))


@instruction("mbarrier.init", "mbarrier.inval")
def set_up_mbarrier(d: Decoder) -> Step:
    if d.name.endswith("inval"):
        bound = _binder(d, d.operands(1)[0], d.reader(0, U32))
        return _step(d, bound(lambda m, space, at, _, threads: m.mbarriers.invalidate(space, at, threads)))
    address, count = d.operands(2)
    return _step(d, _binder(d, address, d.reader(count, U32))(lambda m, *given: m.mbarriers.initialise(*given)))


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def arrive_at_mbarrier(d: Decoder) -> Step:
    releases, expects = d.option(("release", "relaxed")) != "relaxed", d.flag("expect_tx")
    if expects:
        d.require(90)
    token, address, *given = d.operands(3) if expects else d.operands(2, 3)
    arrival = Arrival(d.name.endswith("drop"), not d.flag("noComplete"), releases, _scope(d))
    write, bound = d.writer(token, TYPES["b64"]), _binder(d, address, d.reader(given[0] if given else 1, U32))

    def arrive(machine: Machine, space: str, addresses: Indices, numbers: Indices, threads: Indices) -> None:
        counts, sizes = (np.ones_like(numbers), numbers) if expects else (numbers, np.zeros_like(numbers))
        write(machine, threads, machine.mbarriers.arrive(space, addresses, counts, sizes, threads, arrival))

    return _step(d, bound(arrive))


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def count_bytes(d: Decoder) -> Step:
    d.require(90)
    d.flag("relaxed")
    _scope(d)
    address, size = d.operands(2)
    bound = _binder(d, address, d.reader(size, U32))
    if d.name.endswith("expect_tx"):
        return _step(d, bound(lambda m, *given: m.mbarriers.expect(*given)))
    return _step(d, bound(lambda m, space, at, sizes, threads: m.mbarriers.complete(at, sizes, threads, space)))


@instruction("cp.async.mbarrier.arrive")
def arrive_after_copies(d: Decoder) -> Step:
    """Without `.noinc` the barrier expects one more arrival first, so the two cancel."""
    bound = _binder(d, d.operands(1)[0], d.reader(1 if d.flag("noinc") else 0, U32))
    return _step(d, bound(lambda m, *given: m.mbarriers.arrive_after_copies(*given)))


@instruction("mbarrier.test_wait", "mbarrier.try_wait")
def poll(d: Decoder) -> Step:
    """One that is repeated until it succeeds becomes a step that blocks: see `waits.py`.

    The answer of another may depend on the order of the threads. A run lets that pass if a loop or a wait comes later,
    since that is then mostly a first try. A proof does not.
    """
    d.require(90 if d.name.endswith("try_wait") else 80)
    wait = Wait(d.flag("parity"), d.option(("acquire", "relaxed")) != "relaxed", _scope(d))
    is_over, address, phase, *_time_limit = d.operands(3, 4)
    write, read_phase = d.writer(is_over, PRED), d.reader(phase, TYPES["b32" if wait.by_parity else "b64"])

    def read_token(machine: Machine, threads: Indices) -> Word:
        if is_plain(token := read_phase(machine, threads)) and not machine.domain.follows_one_schedule:
            machine.not_promised("this token comes from no arrival")
        return machine.domain.revealed(token)

    def test(machine: Machine, space: str, addresses: Indices, phases: Indices, threads: Indices) -> None:
        is_retried = machine.step in machine.dataflow.retried_polls and machine.domain.follows_one_schedule
        if machine.step.flow is not Flow.PHASE and not is_retried:
            machine.depends_on_schedule(f"the answer of {d.name}")
        answers = machine.mbarriers.test(space, addresses, phases, threads, wait)
        write(machine, threads, answers[:1] if answers.all() else answers)

    bound = _binder(d, address, read_phase if wait.by_parity else read_token)
    step = _step(d, bound(test))
    step.may_pass = bound(lambda m, *given: m.mbarriers.may_pass(*given, by_parity=wait.by_parity))
    step.describe_wait = bound(lambda m, space, at, _, threads: m.mbarriers.describe_wait(space, at, threads))
    return step
