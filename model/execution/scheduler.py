"""Runs a chunk of threads to their ends. Each has its own program counter (PTX ISA, "Independent Thread Scheduling").

Invariant: each thread that has not exited is in exactly one group, which is running or is in `ready`, `waiting` or
`spinning`. A group's threads share a position and are in rising order. A thread passes a step that waits only when all
its partners are there, and after each `_TIME_SLICE` every group that can move gets a turn. So the schedule is one that
a GPU may follow, and it is fair.

The order is chosen for speed; races are judged by happens-before, and do not depend on it. The group with the lowest
counter goes first, which makes diverged threads meet again. A thread that reaches a synchronising step waits there
until nothing else can run, so that the step is then taken by as many as possible. A thread that goes round a spin loop
waits longer still, since only another thread can end that loop.

In lockstep there is one more place for a thread: `Lockstep` holds it at a join, until the rest of its group arrives.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..arrays import Indices, Word
from ..domains.words import constant, is_plain
from ..errors import Fault, FaultKind, LimitError, UnsupportedError
from ..layouts.hopper import WARPGROUP_SIZE
from ..ptx.syntax import Register
from .code.program import Flow, Step
from .machine import Machine
from .synchronisation.barriers import Barriers

_TIME_SLICE = 10_000
"""Steps after which the other groups get a turn, so that one spinning thread cannot starve them."""
_NOW_AND_THEN = 16
_ALL_LANES = 0xFFFFFFFF
_PATIENCE = 200
"""Rounds of spinning with no change in memory, after which the threads may be waiting for a later chunk."""


class Starved(Exception):
    """Threads spin, perhaps for blocks of a later chunk, so the launch must start again with those resident."""


def still_running(step: Step, limit: str) -> LimitError:
    return LimitError(
        f"{step.instruction.location}: still running after {limit}. "
        "Look for an endless loop here, or give each thread less to do."
    )


def _merge(groups: dict[int, Indices], position: int, threads: Indices) -> None:
    if len(threads):
        present = groups.get(position)
        groups[position] = threads if present is None else np.sort(np.concatenate([present, threads]), kind="stable")


def _is_same(a: Word, b: Word) -> bool:
    return a is b or (a.dtype == b.dtype and np.array_equal(a, b))


def _are_whole_warps(threads: Indices) -> bool:
    """Of thread numbers in rising order."""
    warps = threads // WARP_SIZE
    return len(threads) % WARP_SIZE == 0 and bool((warps[::WARP_SIZE] == warps[WARP_SIZE - 1 :: WARP_SIZE]).all())


class Scheduler:
    def __init__(
        self, machine: Machine, step_limit: int, may_starve: bool, now_and_then: Callable[[], None] = lambda: None
    ) -> None:
        self.machine = machine
        self.now_and_then = now_and_then
        self.steps: tuple[Step[Machine], ...] = machine.program.steps
        self.step_limit = step_limit
        self.ready: dict[int, Indices] = {0: np.flatnonzero(machine.live)}
        self.waiting: dict[int, Indices] = {}
        self.spinning: dict[int, Indices] = {}
        """By the position of the branch that they have taken."""
        self.barriers = Barriers(machine, machine.ordering, self._barrier_count)
        self.may_starve = may_starve
        self._idle_rounds = 0
        self._last_round: tuple[int, dict[int | Register, Word]] = (-1, {})

    def run(self) -> None:
        slice_end = _TIME_SLICE
        while self.ready or self.waiting or self.spinning:
            if self.machine.time >= slice_end:
                self._take_turns()
                slice_end = self.machine.time + _TIME_SLICE
            elif self.ready and self.machine.picks.last_warp_first:
                self._advance_last_warp()
            elif self.ready:
                self._advance(min(self.ready))
            elif not self._release():
                if self.spinning:
                    self._check_progress()
                    self._resume()
                elif not self._let_go():
                    raise self._deadlock()
        self.machine.async_copies.abandon()
        self.now_and_then()

    def _advance_last_warp(self) -> None:
        last = max(int(threads[-1]) for threads in self.ready.values()) // WARP_SIZE * WARP_SIZE
        position = max(at for at, threads in self.ready.items() if threads[-1] >= last)
        threads, others = self.ready.pop(position), self.ready
        self.ready = {position: threads[threads >= last]}
        self._advance(position)
        _merge(others, position, threads[threads < last])
        for at, moved in self.ready.items():
            _merge(others, at, moved)
        self.ready = others

    def _let_go(self) -> bool:
        """Lanes do not wait at a join for others that wait for them, so lockstep adds no deadlock."""
        held = {} if self.machine.lockstep is None else self.machine.lockstep.let_go()
        for position, threads in held.items():
            _merge(self.ready, position, threads)
        return bool(held)

    def _resume(self) -> None:
        for position, threads in self.spinning.items():
            _merge(self.ready, self.steps[position].target, threads)
        self.spinning = {}

    def _check_progress(self) -> None:
        """Only spinning threads are left to run. If their last round changed nothing at all, none will."""
        machine, (changes, before) = self.machine, self._last_round
        state = {**machine.registers, **self.spinning, **{~at: threads for at, threads in self.waiting.items()}}
        self._last_round = machine.memory.changes, state
        self._idle_rounds = self._idle_rounds + 1 if changes == machine.memory.changes else 0
        is_stuck = self._idle_rounds > 0 and not machine.dataflow.reads_time and state.keys() == before.keys()
        is_stuck = is_stuck and all(_is_same(state[key], before[key]) for key in state)
        if is_stuck or self._idle_rounds > _PATIENCE:
            if self.may_starve:
                raise Starved
            if self._let_go():
                self._idle_rounds = 0
                return
        if is_stuck:
            machine.position = min(self.spinning)
            detail = "this loop waits for a write that no thread can make"
            raise machine.fault(FaultKind.DEADLOCK, detail, self.spinning[machine.position][0])

    def _take_turns(self) -> None:
        if self.machine.time > self.step_limit:
            raise still_running(self.machine.step, f"{self.step_limit:,} steps")
        self._release()
        self._resume()
        for position in sorted(self.ready, reverse=True):
            if position in self.ready:
                self._advance(position)

    def _advance(self, position: int) -> None:
        """Runs one group until it branches, waits, ends or meets another."""
        machine, steps, ready, watcher = self.machine, self.steps, self.ready, self.machine.watcher
        threads, registers, dying = ready.pop(position), machine.registers, machine.dataflow.dying
        # Dead registers are dropped so that the next result reuses memory that is still in the cache.
        is_alone, lockstep = len(threads) == machine.live_count, machine.lockstep
        while position < len(steps):
            step = steps[position]
            machine.position = position
            machine.time += 1
            if not machine.time % _NOW_AND_THEN:
                self.now_and_then()
            if lockstep is not None:
                if position in lockstep.joins:
                    if not len(threads := lockstep.arrive(position, threads)):
                        return
                    is_alone = len(threads) == machine.live_count
                lockstep.take(step, threads)
            if step.guard is not None or step.flow is not Flow.NEXT:
                if not self._steer(step, threads):
                    return
            else:
                if step.action is not None:
                    step.action(machine, threads)
                if watcher is not None:
                    watcher.stepped(machine, threads, threads)
            if is_alone:
                for register in dying[position]:
                    registers.pop(register, None)
            position += 1
            if position in ready:
                return _merge(ready, position, threads)
        self._exit(threads)

    def _steer(self, step: Step[Machine], threads: Indices) -> bool:
        """Takes a step that may split, stop or redirect the group, and says whether it goes on as it was."""
        taken = None if step.guard is None else step.guard(self.machine, threads)
        if taken is not None and not is_plain(taken) and step.is_arithmetic:
            self.select(step, threads, taken)
            return True
        return self._follow(step, threads, taken)

    def _follow(self, step: Step[Machine], threads: Indices, taken: Word | None) -> bool:
        """As `_steer`, given the value of the step's guard if it has one."""
        machine, position, active = self.machine, self.machine.position, threads
        if taken is not None:
            taken = machine.known(taken, threads, step.guard_role)
            if step.is_uniform:
                machine.uniformity.check(threads, taken, "guard")
            if not taken.all():
                taken = np.broadcast_to(taken, threads.shape)
                active = threads[taken]
                if step.flow is not Flow.NEXT and len(active):
                    self._check_whole_warps(step, active)
                    if machine.lockstep is not None:
                        machine.lockstep.part(threads, taken)
                    _merge(self.ready, position + 1, threads[~taken])
        is_jump = step.flow in (Flow.BRANCH, Flow.EXIT)
        meets = len(active) > 0 and not is_jump and step.flow is not Flow.NEXT
        # Those that a guard turned away have gone on as a group of their own, so the rest must become one too.
        if meets and (len(active) < len(threads) or not self._all_present(step, active)):
            if len(active) < len(threads):
                self._report(np.setdiff1d(threads, active, assume_unique=True), active[:0])
            _merge(self.waiting, position, active)
            return False
        if len(active) and step.flow is Flow.BLOCK_BARRIER:
            machine.ordering.synchronise_blocks(active, machine.time)
        if len(active) and step.action is not None:
            step.action(machine, active)
        self._report(threads, active)
        if len(active) and step.flow is Flow.EXIT:
            self._exit(active)
        elif step.flow is Flow.BRANCH and position in machine.dataflow.spins:
            _merge(self.spinning, position, active)
        elif step.flow is Flow.BRANCH:
            _merge(self.ready, step.target, active)
        return not (is_jump and len(active))

    def select(self, step: Step[Machine], threads: Indices, taken: Word) -> None:
        """Arithmetic under a guard that is secret, symbolic or unwritten is a choice between two values."""
        machine = self.machine
        before = [machine.read(register, threads) for register in step.writes]
        assert step.action is not None
        if step.timed_operation:
            machine.require_public(taken, threads, "the guard")
        step.action(machine, threads)
        for register, old in zip(step.writes, before):
            operands = np.broadcast_arrays(taken, machine.read(register, threads), old)
            machine.write(register, threads, machine.domain.select(*operands))
        self._report(threads, threads)

    def _report(self, threads: Indices, active: Indices) -> None:
        if self.machine.watcher is not None:
            self.machine.watcher.stepped(self.machine, threads, active)

    def _exit(self, threads: Indices) -> None:
        self.machine.live[threads] = False
        self.machine.live_count -= len(threads)
        self.machine.ordering.exit(threads)
        self.machine.clusters.leave(threads)

    def _check_whole_warps(self, step: Step[Machine], active: Indices) -> None:
        if step.flow is not Flow.WHOLE_WARP:
            return
        if (partial := self.machine.lane_masks(active)[active // WARP_SIZE] != _ALL_LANES).any():
            detail = f"{step.instruction.mnemonic} needs all 32 lanes, but its guard is false in some"
            raise self.machine.fault(FaultKind.MISSING_LANES, detail, active[partial.argmax()])

    def group(self, step: Step[Machine], threads: Indices) -> Word:
        if step.group is None:
            return constant(_ALL_LANES, 32)
        return self.machine.known(step.group(self.machine, threads), threads, "the set of threads to wait for")

    def _barrier_count(self, step: Step[Machine], threads: Indices) -> Word:
        machine = self.machine
        if step.barrier is None or step.barrier.count is None:
            return np.array([machine.launch.block_stride])
        return machine.known(step.barrier.count(machine, threads), threads, "the number of threads to wait for")

    def _all_present(self, step: Step[Machine], threads: Indices) -> bool:
        """The common case, in which all partners have arrived at once and there is nothing to wait for.

        Whole warps go on without other warps, so that the group that is behind can catch up and join those.
        """
        machine = self.machine
        if step.flow in (Flow.PHASE, Flow.WARPGROUP):
            return bool(self._may_pass(step, threads).all())
        is_everyone = len(threads) == (machine.count if step.flow is Flow.WHOLE_WARP else machine.live_count)
        if not is_everyone and (step.flow is Flow.BLOCK_BARRIER or not _are_whole_warps(threads)):
            return False
        group = self.group(step, threads)
        if step.barrier is not None:
            return len(group) == 1 and step.barrier.count is None and self.barriers.is_fresh(int(group[0]))
        return group[0] == _ALL_LANES and (len(group) == 1 or bool((group == _ALL_LANES).all()))

    def _may_pass(self, step: Step[Machine], threads: Indices) -> NDArray[np.bool_]:
        """At a step that waits for a phase, or for the warpgroup."""
        if step.may_pass is not None:
            return step.may_pass(self.machine, threads)
        if len(threads) == self.machine.count and self.machine.launch.block_stride % WARPGROUP_SIZE == 0:
            return np.ones(len(threads), bool)
        firsts = threads - threads % self.machine.launch.block_stride % WARPGROUP_SIZE
        return np.bincount(firsts // WARP_SIZE)[firsts // WARP_SIZE] == WARPGROUP_SIZE

    def _release(self) -> bool:
        """Lets every waiting thread whose partners have arrived go on, and says whether there was any."""
        machine = self.machine
        meetings: dict[object, list[int]] = {}
        for position in sorted(self.waiting):
            flow = self.steps[position].flow
            # Threads may wait for one barrier at different instructions.
            meeting = flow if flow in (Flow.WARP_BARRIER, Flow.BLOCK_BARRIER) else position
            meetings.setdefault(meeting, []).append(position)
        released = False
        for positions in meetings.values():
            groups = np.full(machine.count, -1, np.int64)
            for position in positions:
                machine.position = position
                groups[self.waiting[position]] = self.group(self.steps[position], self.waiting[position])
            machine.position, flow = positions[0], self.steps[positions[0]].flow
            machine.time += 1
            if flow is Flow.BLOCK_BARRIER:
                complete = self.barriers.release({at: self.waiting[at] for at in positions}, groups)
            elif flow in (Flow.PHASE, Flow.WARPGROUP):
                complete, there = np.zeros(machine.count, bool), self.waiting[positions[0]]
                complete[there] = self._may_pass(self.steps[positions[0]], there)
            else:
                complete = self._complete(flow, groups)
            if not complete.any():
                continue
            released = True
            if flow is Flow.WARP_BARRIER:
                machine.ordering.synchronise_lanes(np.flatnonzero(complete), groups[complete], machine.time)
            for position in positions:
                machine.position, threads = position, self.waiting.pop(position)
                if machine.lockstep is not None:
                    machine.lockstep.part(threads, complete[threads])
                _merge(self.waiting, position, threads[~complete[threads]])
                if len(going := threads[complete[threads]]):
                    if flow is not Flow.WARP_BARRIER and (action := self.steps[position].action) is not None:
                        action(machine, going)
                    self._report(going, going)
                    _merge(self.ready, position + 1, going)
        return released

    def _complete(self, flow: Flow, groups: Indices) -> NDArray[np.bool_]:
        """Which lanes have all their partners waiting with them. `groups` is -1 for a thread that is not waiting."""
        machine, arrived = self.machine, groups >= 0
        if flow is Flow.WHOLE_WARP:
            return np.repeat(machine.lane_masks(arrived) == _ALL_LANES, WARP_SIZE)
        if (outside := arrived & (((groups >> (np.arange(machine.count) % WARP_SIZE)) & 1) == 0)).any():
            raise machine.fault(FaultKind.MISSING_LANES, "this lane is not in its own mask", int(outside.argmax()))
        complete, live = np.zeros(machine.count, bool), machine.lane_masks(machine.live)
        for mask in np.unique(groups[arrived]):
            alike = groups == mask
            complete |= alike & np.repeat((mask & live & ~machine.lane_masks(alike)) == 0, WARP_SIZE)
        return complete

    def _deadlock(self) -> Exception:
        machine = self.machine
        if (fault := self._endless_phase()) is not None:
            return fault
        position = min(self.waiting, key=lambda at: (self.steps[at].flow is Flow.BLOCK_BARRIER, at))
        step, thread = self.steps[position], int(self.waiting[position][0])
        machine.position = position
        width = machine.launch.block_stride if step.flow in (Flow.BLOCK_BARRIER, Flow.WARPGROUP) else WARP_SIZE
        for other, threads in self.waiting.items():
            neighbours, partner = threads[threads // width == thread // width], self.steps[other].instruction
            if other == position or not len(neighbours):
                continue
            if step.flow is Flow.MEMBER_LANES and partner.mnemonic == step.instruction.mnemonic:
                return UnsupportedError(
                    f"{step.instruction.location}: lanes exchange data with lanes at another instruction "
                    f"({partner.location}), which is not modelled. Move the exchange out of the branch."
                )
            who = machine.launch.describe_thread(machine.first_thread + int(neighbours[0]))
            return self._stuck(step, thread, f"{who} waits at {partner.location}")
        others = {Flow.BLOCK_BARRIER: "name another barrier", Flow.WARPGROUP: "have a guard that is false"}
        other = others.get(step.flow, "pass another mask")
        return self._stuck(step, thread, f"some have exited, were never launched or {other}")

    def _endless_phase(self) -> Fault | None:
        """A pipeline stalls as a whole, so a wait whose bytes do not add up is blamed before any other."""
        machine, faults = self.machine, []
        for machine.position, threads in sorted(self.waiting.items()):
            if machine.step.flow is Flow.PHASE and machine.step.describe_wait is not None:
                detail = machine.step.describe_wait(machine, threads)
                faults.append(machine.fault(FaultKind.DEADLOCK, detail, threads[0]))
        return min(faults, key=lambda fault: "bytes and gets" not in fault.detail, default=None)

    def _stuck(self, step: Step[Machine], thread: int, reason: str) -> Fault:
        if step.flow is Flow.BLOCK_BARRIER:
            return self.machine.fault(FaultKind.DEADLOCK, f"the barrier waits for more threads, but {reason}", thread)
        partners = "the rest of its warpgroup" if step.flow is Flow.WARPGROUP else "the other lanes"
        detail = f"{step.instruction.mnemonic} waits for {partners}, but {reason}"
        return self.machine.fault(FaultKind.MISSING_LANES, detail, thread)
