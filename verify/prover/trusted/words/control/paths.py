"""Runs a group of threads from a branch on data to that branch's join, down every path.

A *path* is a position, registers of its own, and for each thread the guard under which it is there. A branch splits a
path. Paths that reach one position merge, with a select in each register in which they differ. A step that faults, and
a path that the guide calls impossible, end with the goal that the guard is false. So a loop unrolls until that is so.

Invariant: on every input that meets the goals so far, each thread has exactly one path whose guard holds, or has left.
That path has the position and the live registers that the thread has in the emulator, under a schedule that runs the
steps in this order. By induction, the first goal that an input breaks is about what really happens on it.

A step that waits is taken only with the goal that whoever it waits for is there too. Nothing here adds to the chunk's
ordering: a barrier is handed to `Conflicts` with its guards, and a fence is passed over.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import NamedTuple, NoReturn

import numpy as np

from ......model.architectures import WARP_SIZE
from ......model.arrays import Indices, Word
from ......model.domains.words import is_plain
from ......model.errors import DataDependenceError, Fault, FaultKind
from ......model.execution.code.program import Flow, Step
from ......model.execution.machine import Machine
from ......model.execution.scheduler import Scheduler, still_running
from ......model.ptx.syntax import Register
from .....deadline import GaveUp
from .conflicts import Meeting
from .domain import GuardedWords
from .groups import GroupMachine
from .guards import ALWAYS, NEVER
from .lone_thread import LoneThread
from .memory import GuardedMemory
from .order import Order

MAX_ROUNDS = 1 << 13
"""Of one loop, that depend on data."""
LONG_RUN = 4096
"""In steps. Only a longer run takes short cuts, with which an explanation misses some writes of a lone thread."""
_ALL_LANES = 0xFFFFFFFF
_UNGUARDED = ("async_copies", "mbarriers", "uniformity", "ordering", "clusters", "in_flight")
"""The parts of a machine that know nothing of guards."""
_MEETINGS = (Flow.WHOLE_WARP, Flow.MEMBER_LANES, Flow.WARP_BARRIER, Flow.BLOCK_BARRIER)
"""The ways of waiting whose partners `_Paths._groups` knows."""


class _Refusal:
    """Stands in for such a part, so that no instruction can reach one from a path."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(self._machine, "cannot be followed under a branch that depends on data")


def _refuse(machine: Machine, reason: str) -> NoReturn:
    raise DataDependenceError(f"{machine.instruction.location}: {machine.instruction.mnemonic} {reason}")


class GuardedMachine(GroupMachine):
    memory_type = GuardedMemory
    memory: GuardedMemory  # pyright: ignore[reportIncompatibleVariableOverride]
    domain: GuardedWords  # pyright: ignore[reportIncompatibleVariableOverride]

    def require_public(self, word: Word, threads: Indices, role: str) -> None:
        if (guards := self.memory.guards) is not None and not is_plain(word):
            word = self.domain.masked(guards[threads].tolist(), word)
        super().require_public(word, threads, role)

    def indexed(self, cases: Sequence[Word], index: Word, threads: Indices, role: str) -> Word:
        words, index = self.domain, np.broadcast_to(self.domain.lift(index), threads.shape)
        words.require_steady(self, index, self.memory.guards_of(threads), threads, role)
        words.dependent.setdefault("address", str(self.instruction.location))
        rows = np.broadcast_to(words.lift(words.stack(cases)), (len(threads), len(cases))).tolist()
        return words.settle(np.array([words.picked(i, range(len(row)), row) for i, row in zip(index, rows)], object))


@dataclass
class _Path:
    guards: Indices
    """For each thread of the chunk. Arrays of guards are never changed in place."""
    registers: dict[Register, Word]

    @property
    def threads(self) -> Indices:
        return np.flatnonzero(self.guards)


class _Stop(NamedTuple):
    position: int
    has_come_back: bool


@dataclass
class _Loop:
    guards: Indices
    """With which it last went round."""
    rounds: int = field(default=0)


class GuardedScheduler(Scheduler):
    machine: GuardedMachine  # pyright: ignore[reportIncompatibleVariableOverride]
    order: Order | None = None
    lone_thread: LoneThread | None = None
    group_position = 0
    """Of the last step that the machine's group has taken, or waits at."""

    @cached_property
    def _in_use(self) -> Callable[[int], set[Register]]:
        """Whatever is live at a step or after it."""
        return cache(lambda position: {*self.machine.dataflow.live_at(position), *self.steps[position].writes})

    def _advance(self, position: int) -> None:
        machine, threads = self.machine, self.ready[position]
        # Whoever watches, spins or starts an operation in flight looks at the registers themselves.
        is_quick = machine.time > LONG_RUN and not (machine.watcher or machine.lockstep)
        is_apart = is_quick and not (machine.dataflow.spins or machine.dataflow.has_agents)
        group = threads if is_apart and len(threads) < machine.live_count else None
        if group is not machine.group:
            machine.enter(group, self._in_use(self.group_position))
        if is_quick and machine.live_count == 1:
            self.lone_thread = self.lone_thread or LoneThread(machine, threads, self.step_limit)
            del self.ready[position]
            self.ready[position := self.lone_thread.run(position)] = threads
        super()._advance(position)
        self.group_position = machine.position

    def _exit(self, threads: Indices) -> None:
        # `assign` tells by their number whether threads are all that live.
        self.machine.enter(None)
        super()._exit(threads)

    def _follow(self, step: Step[Machine], threads: Indices, taken: Word | None) -> bool:
        if taken is None or is_plain(taken):
            return super()._follow(step, threads, taken)
        everyone = np.zeros(self.machine.count, np.int64)
        everyone[threads] = ALWAYS
        taking, passing = _split(self.machine, everyone, taken)
        if taking.max() <= ALWAYS:
            return super()._follow(step, threads, taking[threads] == ALWAYS)
        self.machine.enter(None)
        self.order = self.order or Order(self.steps)
        join = self.machine.dataflow.joins[self.machine.position]
        _Paths(self, self.order, join).run(taking, passing)
        self.ready[join] = np.union1d(self.ready.get(join, threads), threads)
        return False


def _split(machine: GuardedMachine, guards: Indices, taken: Word) -> tuple[Indices, Indices]:
    """The guards under which the present step is taken, and those under which it is not."""
    words, threads, step = machine.domain, np.flatnonzero(guards), machine.step
    taken = np.broadcast_to(taken, threads.shape)
    taking, passing = np.zeros((2, len(guards)), np.int64)
    if is_plain(taken):
        taking[threads[taken]], passing[threads[~taken]] = guards[threads[taken]], guards[threads[~taken]]
        return taking, passing
    before = guards[threads].tolist()
    words.require_steady(machine, taken, before, threads, step.guard_role)
    for thread, guard, bit in zip(threads.tolist(), before, taken.tolist()):
        if words.has_address(bit):
            cause = "where buffers and variables lie"
            raise DataDependenceError(f"{step.instruction.location}: {step.guard_role} depends on {cause}")
        test = words.guards.of(bit)
        sides = [words.guards.both(guard, test), words.guards.without(guard, test)]
        for side in (0, 1):
            if NEVER not in sides and not words.guide.may_hold(words.guards.term(sides[side]), 0):
                detail = f"{step.guard_role} goes the other way"
                words.rule_out(sides[side], partial(machine.fault, FaultKind.UNDEFINED, detail, thread, step))
                sides[side], sides[1 - side] = NEVER, guard
        if NEVER not in sides:
            words.dependent.setdefault("branch", str(step.instruction.location))
        taking[thread], passing[thread] = sides
    return taking, passing


class _Paths:
    def __init__(self, scheduler: GuardedScheduler, order: Order, join: int) -> None:
        self.scheduler = scheduler
        self.machine = machine = scheduler.machine
        self.words = machine.domain
        self.guards = machine.domain.guards
        self.steps = scheduler.steps
        self.order = order
        self.join = join
        self.uniformity = machine.uniformity
        self.stops: dict[_Stop, list[_Path]] = defaultdict(list)
        self.loops: dict[int, _Loop] = {}
        self.arrived: list[_Path] = []
        self.has_left = np.where(machine.live, NEVER, ALWAYS)
        """For each thread, the guard under which it has exited, or has nothing else to do."""
        for position, threads in scheduler.ready.items():
            if self._ends(position):
                self.has_left[threads] = ALWAYS

    def run(self, taking: Indices, passing: Indices) -> None:
        """From the present step, given the guards under which it is taken and not."""
        machine, outer = self.machine, self.machine.registers
        parts = {name: getattr(machine, name) for name in _UNGUARDED}
        vars(machine).update(dict.fromkeys(parts, _Refusal(machine)))
        self._take(machine.position, dict(outer), taking, passing)
        while self.stops:
            stop = min(self.stops, key=lambda each: self.order.rank(*each))
            path = self._merged(self.stops.pop(stop), stop.position)
            if stop.has_come_back:
                self._go_round(path, stop.position)
            else:
                self.loops.pop(stop.position, None)
            self._advance(stop.position, path)
        vars(machine).update(parts)
        machine.memory.guards, machine.registers = None, outer
        if self.arrived:
            inside = self._merged(self.arrived, self.join)
            others = _Path(np.where(machine.live & (inside.guards == NEVER), ALWAYS, NEVER), outer)
            machine.registers = outer | self._merged([others, inside], self.join).registers

    def _ends(self, position: int) -> bool:
        step = self.steps[position] if position < len(self.steps) else None
        return step is None or (step.flow is Flow.EXIT and step.guard is None)

    def _send(self, source: int, target: int, guards: Indices, registers: dict[Register, Word]) -> None:
        if not guards.any():
            return
        if self._ends(target):
            for thread in np.flatnonzero(guards).tolist():
                self.has_left[thread] = self.guards.either(self.has_left.item(thread), guards.item(thread))
        elif target == self.join:
            self.arrived.append(_Path(guards, registers))
        else:
            self.stops[_Stop(target, self.order.goes_back(source, target))].append(_Path(guards, registers))

    def _advance(self, position: int, path: _Path) -> None:
        """Takes one step."""
        machine, step = self.machine, self.steps[position]
        if not len(threads := path.threads):
            return
        machine.position, machine.registers, machine.time = position, path.registers, machine.time + 1
        machine.memory.guards = path.guards
        if machine.time > self.scheduler.step_limit:
            raise still_running(step, f"{self.scheduler.step_limit:,} steps")
        self.words.check_time()
        taken = None if step.guard is None else step.guard(machine, threads)
        if taken is None:
            self._take(position, path.registers, path.guards, np.zeros_like(path.guards))
        elif step.is_arithmetic and not is_plain(taken):
            self.scheduler.select(step, threads, taken)
            self._send(position, position + 1, path.guards, path.registers)
        else:
            self._take(position, path.registers, *_split(machine, path.guards, taken))

    def _take(self, position: int, registers: dict[Register, Word], taking: Indices, passing: Indices) -> None:
        step = self.steps[position]
        if step.is_uniform and step.guard is not None:
            self._check_uniform(taking, passing)
        if passing.any():
            self._send(position, position + 1, passing, dict(registers))
        if step.flow in (Flow.BRANCH, Flow.EXIT):
            return self._send(position, step.target if step.flow is Flow.BRANCH else len(self.steps), taking, registers)
        path = _Path(taking, registers)
        self._execute(step, path)
        for register in self.machine.dataflow.dying[position]:
            path.registers.pop(register, None)
        self._send(position, position + 1, path.guards, path.registers)

    def _execute(self, step: Step[Machine], path: _Path) -> None:
        """A thread in which the step faults leaves the path, and the others take the step again."""
        machine = self.machine
        is_fence = step.semantics is not None and not step.accesses_memory
        while len(path.threads):
            before = dict(path.registers) if step.accesses_memory else path.registers
            machine.memory.guards, machine.registers = path.guards, path.registers
            try:
                if step.flow is not Flow.NEXT:
                    self._meet(step, path)
                if step.action is not None and step.flow is not Flow.WARP_BARRIER and not is_fence:
                    step.action(machine, path.threads)
                return
            except Fault as fault:
                if (thread := self._blamed(path, fault)) is None:
                    raise
                path.registers = before
                self._drop(path, thread, fault)

    def _blamed(self, path: _Path, fault: Fault) -> int | None:
        """Its thread, if that is on the path."""
        assert fault.site is not None
        machine, site = self.machine, fault.site
        blocks, warps, lanes = machine.launch.locate(machine.first_thread + path.threads)
        found = path.threads[(blocks == site.block) & (warps == site.warp) & (lanes == site.lane)]
        return found.item(0) if len(found) else None

    def _drop(self, path: _Path, thread: int, fault: Fault) -> None:
        self.words.rule_out(path.guards.item(thread), lambda: fault)
        path.guards = path.guards.copy()
        path.guards[thread] = NEVER

    def _go_round(self, path: _Path, head: int) -> None:
        machine, step = self.machine, self.steps[head]
        loop = self.loops.setdefault(head, _Loop(np.zeros_like(path.guards)))
        changed = np.flatnonzero((path.guards != loop.guards) & (path.guards > ALWAYS)).tolist()
        loop.rounds += bool(changed)
        if loop.rounds > MAX_ROUNDS:
            place = step.instruction.location
            raise GaveUp(
                f"{place}: this loop was not shown to end within {MAX_ROUNDS:,} rounds: narrow the inputs' ranges"
            )
        for thread in changed:
            if not self.words.guide.may_hold(self.guards.term(path.guards.item(thread)), loop.rounds):
                detail = f"this loop goes round more than {loop.rounds - 1} times"
                self._drop(path, thread, machine.fault(FaultKind.DEADLOCK, detail, thread, step))
        loop.guards = path.guards

    def _groups(self, step: Step[Machine], threads: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Each set of the threads that wait together, with all that they wait for."""
        machine, masks = self.machine, np.broadcast_to(self.scheduler.group(step, threads), threads.shape)
        if step.barrier is not None:
            is_whole = step.barrier.count is None and step.barrier.waits and (masks == masks[0]).all()
            if not (is_whole and self.scheduler.barriers.is_fresh(int(masks[0]))):
                _refuse(machine, "stands under a branch that depends on data, where only a whole block may meet")
            stride = machine.launch.block_stride
            for block in np.unique(threads // stride).tolist():
                yield threads[threads // stride == block], block * stride + np.arange(stride)
            return
        for warp, mask in dict.fromkeys(zip((threads // WARP_SIZE).tolist(), masks.tolist())):
            lanes = [lane for lane in range(WARP_SIZE) if mask >> lane & 1]
            yield (
                threads[(threads // WARP_SIZE == warp) & (masks == mask)],
                warp * WARP_SIZE + np.array(lanes, np.int64),
            )

    def _meet(self, step: Step[Machine], path: _Path) -> None:
        """Sets the goal that wherever one thread of a group is at this step, each of its partners is, or has left.

        If the step exchanges values, they depend on who is there. So then a partner must be there always or never.
        """
        machine, guards = self.machine, self.guards
        if step.flow not in _MEETINGS:
            _refuse(machine, "cannot be followed under a branch that depends on data")
        if machine.lockstep is not None:
            _refuse(machine, "stands under a branch that depends on data, where a proof does not follow lockstep")
        exchanges = step.action is not None and step.flow is not Flow.WARP_BARRIER
        groups = np.full(machine.count, -1)
        for members, partners in self._groups(step, path.threads):
            groups[members] = members[0]
            if len(strangers := np.setdiff1d(members, partners)):
                raise machine.fault(FaultKind.MISSING_LANES, "this lane is not in its own mask", strangers[0])
            someone = guards.any_of(set(path.guards[members].tolist()))
            for partner in partners.tolist():
                here = path.guards.item(partner) if groups[partner] == members[0] else NEVER
                must_be_here = step.flow is Flow.WHOLE_WARP or (exchanges and path.guards[partner] != NEVER)
                excused = here if must_be_here else guards.either(here, self.has_left.item(partner))
                if (missed := guards.without(someone, excused)) == NEVER:
                    continue
                who = machine.launch.describe_thread(machine.first_thread + partner)
                detail = f"{step.instruction.mnemonic} waits for {who}, which a branch on data has led elsewhere"
                fault = partial(machine.fault, FaultKind.MISSING_LANES, detail, members[0], step)
                if excused == NEVER:
                    raise fault()
                self.words.rule_out(missed, fault)
        if step.flow in (Flow.BLOCK_BARRIER, Flow.WARP_BARRIER):
            self.words.conflicts.meetings[machine].append(Meeting(machine.time, groups, path.guards))

    def _check_uniform(self, taking: Indices, passing: Indices) -> None:
        """The promise of `.uni`. Lanes on other paths might take the step together with these, so all must be here."""
        machine, guards = self.machine, self.guards
        if self.uniformity.has_come_in_parts:
            _refuse(machine, "stands under a branch that depends on data, and other lanes have taken it apart")
        for warp in np.unique(np.flatnonzero(taking | passing) // WARP_SIZE).tolist():
            lanes = range(warp * WARP_SIZE, (warp + 1) * WARP_SIZE)
            detail = f"the lanes of a warp differ at {machine.instruction.mnemonic}, which promises that they do not"
            fault = partial(machine.fault, FaultKind.UNDEFINED, detail, lanes[0], machine.step)
            for side in (taking, passing):
                someone = guards.any_of(set(side[lanes].tolist()))
                for lane in lanes:
                    excused = guards.either(side.item(lane), self.has_left.item(lane))
                    self.words.rule_out(guards.without(someone, excused), fault)

    def _merged(self, paths: list[_Path], position: int) -> _Path:
        """From the latest to the first, so that the exits of a loop nest as its rounds do."""
        merged = paths[-1]
        for path in reversed(paths[:-1]):
            merged = self._merged_pair(path, merged, position)
        return merged

    def _merged_pair(self, a: _Path, b: _Path, position: int) -> _Path:
        words, guards, machine = self.words, self.guards, self.machine
        union, threads = a.guards | b.guards, np.flatnonzero(a.guards | b.guards)
        is_a = words.lift(a.guards[threads] != NEVER)
        for index in np.flatnonzero((a.guards[threads] != NEVER) & (b.guards[threads] != NEVER)).tolist():
            thread = threads.item(index)
            union[thread] = either = guards.either(a.guards.item(thread), b.guards.item(thread))
            is_a[index] = guards.term(guards.restricted(a.guards.item(thread), either))
        is_a, registers = words.settle(is_a), {}
        for register in machine.dataflow.live_at(position):
            x, y = a.registers.get(register), b.registers.get(register)
            if x is y:
                if x is not None:
                    registers[register] = x
                continue
            x, y = (words.unwritten(register.type.bits, 1) if each is None else each for each in (x, y))
            x, y = (each if len(each) == 1 else each[threads] for each in (x, y))
            value = words.settle(words.choices(is_a, x, y))
            registers[register] = whole = value[:1].repeat(machine.count)
            whole[threads] = value
        return _Path(union, registers)
