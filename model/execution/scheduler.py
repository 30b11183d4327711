"""Runs a chunk of threads to their ends. Each has its own program counter; those that share one run together.

The group with the lowest counter goes first, which makes diverged threads meet again. A thread that reaches a
synchronising step waits there until nothing else can run, so that the step is then taken by as many as possible.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..errors import Fault, FaultKind, LimitError, UnsupportedError
from ..words import Indices, Word, constant
from .machine import Machine
from .program import Flow, Step

_TIME_SLICE = 10_000
"""Steps after which the other groups get a turn, so that one spinning thread cannot starve them."""
_ALL_LANES = 0xFFFFFFFF


def _merge(groups: dict[int, Indices], position: int, threads: Indices) -> None:
    if len(threads):
        present = groups.get(position)
        groups[position] = threads if present is None else np.sort(np.concatenate([present, threads]), kind="stable")


class Scheduler:
    def __init__(self, machine: Machine, step_limit: int) -> None:
        self.machine = machine
        self.steps = machine.program.steps
        self.step_limit = step_limit
        self.ready: dict[int, Indices] = {0: np.flatnonzero(machine.live)}
        self.waiting: dict[int, Indices] = {}

    def run(self) -> None:
        slice_end = _TIME_SLICE
        while self.ready or self.waiting:
            if self.machine.time >= slice_end:
                self._take_turns()
                slice_end = self.machine.time + _TIME_SLICE
            elif self.ready:
                self._advance(min(self.ready))
            elif not self._release():
                raise self._deadlock()

    def _take_turns(self) -> None:
        if self.machine.time > self.step_limit:
            raise LimitError(
                f"{self.machine.instruction.location}: still running after {self.step_limit:,} steps. "
                "Look for an endless loop here, or give each thread less to do."
            )
        self._release()
        for position in sorted(self.ready, reverse=True):
            if position in self.ready:
                self._advance(position)

    def _advance(self, position: int) -> None:
        """Runs one group until it branches, waits, ends or meets another."""
        machine, steps, ready = self.machine, self.steps, self.ready
        threads = ready.pop(position)
        while position < len(steps):
            step, active = steps[position], threads
            machine.position = position
            machine.time += 1
            if step.guard is not None:
                taken = machine.known(step.guard(machine, threads), threads, "the condition")
                if not taken.all():
                    taken = np.broadcast_to(taken, threads.shape)
                    active = threads[taken]
                    if step.flow is not Flow.NEXT and len(active):
                        self._check_uniform(step, active)
                        _merge(ready, position + 1, threads[~taken])
            if not len(active):
                pass
            elif step.flow is Flow.BRANCH:
                return _merge(ready, step.target, active)
            elif step.flow is Flow.EXIT:
                return self._exit(active)
            elif step.flow is not Flow.NEXT and not self._all_present(step, active):
                return _merge(self.waiting, position, active)
            elif step.action is not None:
                step.action(machine, active)
            position += 1
            if position in ready:
                return _merge(ready, position, threads)
        self._exit(threads)

    def _exit(self, threads: Indices) -> None:
        self.machine.live[threads] = False
        self.machine.live_count -= len(threads)

    def _check_uniform(self, step: Step, active: Indices) -> None:
        if step.flow is Flow.WHOLE_WARP and (partial := self._lanes(active)[active // WARP_SIZE] != _ALL_LANES).any():
            detail = f"{step.instruction.mnemonic} needs all 32 lanes, but its guard is false in some"
            raise self.machine.fault(FaultKind.MISSING_LANES, detail, active[partial.argmax()])

    def _group(self, step: Step, threads: Indices) -> Word:
        if step.group is None:
            return constant(_ALL_LANES, 32)
        return self.machine.known(step.group(self.machine, threads), threads, "the set of threads to wait for")

    def _all_present(self, step: Step, threads: Indices) -> bool:
        """The common case, in which every thread has arrived at once and there is nothing to wait for."""
        machine = self.machine
        if len(threads) != (machine.count if step.flow is Flow.WHOLE_WARP else machine.live_count):
            return False
        group = self._group(step, threads)
        return len(group) == 1 and (step.flow is Flow.BLOCK_BARRIER or group[0] == _ALL_LANES)

    def _lanes(self, threads: Indices | NDArray[np.bool_]) -> Word:
        """For each warp, the mask of its lanes that are among `threads`."""
        present = np.zeros(self.machine.count, bool)
        present[threads] = True
        return np.packbits(present, bitorder="little").view("<u4")

    def _release(self) -> bool:
        """Lets every waiting thread whose partners have arrived go on, and says whether there was any."""
        machine = self.machine
        meetings: dict[object, list[int]] = {}
        for position in sorted(self.waiting):
            flow = self.steps[position].flow
            meetings.setdefault(flow if flow in (Flow.WARP_BARRIER, Flow.BLOCK_BARRIER) else position, []).append(
                position
            )
        released = False
        for positions in meetings.values():
            groups = np.full(machine.count, -1, np.int64)
            for position in positions:
                machine.position = position
                groups[self.waiting[position]] = self._group(self.steps[position], self.waiting[position])
            complete = self._complete(self.steps[positions[0]].flow, groups)
            if not complete.any():
                continue
            released = True
            machine.time += 1
            going = np.flatnonzero(complete)
            step = self.steps[positions[0]]
            machine.position = positions[0]
            if step.flow is Flow.WARP_BARRIER:
                machine.ordering.synchronise_lanes(going, groups[going], machine.time)
            elif step.action is not None:
                step.action(machine, going)
            for position in positions:
                threads = self.waiting.pop(position)
                _merge(self.waiting, position, threads[~complete[threads]])
                _merge(self.ready, position + 1, threads[complete[threads]])
        return released

    def _complete(self, flow: Flow, groups: Indices) -> NDArray[np.bool_]:
        """Which threads have all their partners waiting with them. `groups` is -1 for a thread that is not waiting."""
        machine, arrived = self.machine, groups >= 0
        if flow is Flow.BLOCK_BARRIER:
            blocks = groups.reshape(-1, machine.launch.block_stride)
            agreed = (blocks == blocks.max(axis=1, keepdims=True)) | ~machine.live.reshape(blocks.shape)
            return arrived & np.repeat(agreed.all(axis=1), blocks.shape[1])
        if flow is Flow.WHOLE_WARP:
            return np.repeat(self._lanes(arrived) == _ALL_LANES, WARP_SIZE)
        if (outside := arrived & (groups >> np.arange(machine.count) % WARP_SIZE & 1 == 0)).any():
            raise machine.fault(FaultKind.MISSING_LANES, "this lane is not in its own mask", int(outside.argmax()))
        complete, live = np.zeros(machine.count, bool), self._lanes(machine.live)
        for mask in np.unique(groups[arrived]):
            alike = groups == mask
            complete |= alike & np.repeat(mask & live & ~self._lanes(alike) == 0, WARP_SIZE)
        return complete

    def _deadlock(self) -> Exception:
        machine = self.machine
        position = min(self.waiting, key=lambda at: (self.steps[at].flow is Flow.BLOCK_BARRIER, at))
        step, thread = self.steps[position], int(self.waiting[position][0])
        machine.position = position
        width = machine.launch.block_stride if step.flow is Flow.BLOCK_BARRIER else WARP_SIZE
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
        return self._stuck(step, thread, "some have exited, were never launched or pass another mask")

    def _stuck(self, step: Step, thread: int, reason: str) -> Fault:
        if step.flow is Flow.BLOCK_BARRIER:
            return self.machine.fault(FaultKind.DEADLOCK, f"the barrier waits for its block, but {reason}", thread)
        detail = f"{step.instruction.mnemonic} waits for the other lanes, but {reason}"
        return self.machine.fault(FaultKind.MISSING_LANES, detail, thread)
