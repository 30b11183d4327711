"""Finds the polls of an mbarrier that a thread repeats until they succeed, and whose failures leave no trace.

Such a poll is the same as a step that blocks, and the scheduler takes it for one. That needs three things. After a
failure the thread does only arithmetic, branches and sleeps, until it polls the same phase again. It cannot go round
without polling. And whichever of those polls succeeds, it comes to one position with the same live registers.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...arrays import Indices, Word
from ...domains.unwritten import TrackedWords
from ...domains.words import PLAIN, Words, constant
from ...ptx.syntax import Address, Operand, Register, Special, Symbol
from .dataflow import Dataflow
from .program import Flow, Immediate, Step
from .special_registers import TIMERS

_FOLDED = ("mov", "selp", "setp", "not", "and", "or", "xor", "cvt")
"""What carries a poll's answer to a branch. Without sums, no counter stays known, and the search ends."""
_PURE = (*_FOLDED, "add", "sub", "mul", "mad", "shl", "shr", "div", "min", "max", "cvta", "nanosleep")
_MOST_STATES, _LONGEST_WALK, _DEEPEST = 256, 32, 6
_ONE_THREAD = np.zeros(1, np.int64)


class _State(NamedTuple):
    position: int
    known: frozenset[tuple[Register, int]]


class _Unknown(Exception):
    pass


class _Constants:
    """A machine that has only the registers whose values are known."""

    domain = TrackedWords()

    def __init__(self, state: _State) -> None:
        self.known = dict(state.known)

    def __getattr__(self, name: str) -> NoReturn:
        raise _Unknown

    def read(self, register: Register, _threads: Indices) -> Word:
        if register not in self.known:
            raise _Unknown
        return constant(self.known[register], register.type.bits)

    def write(self, register: Register, _threads: Indices, value: Word) -> None:
        self.known[register] = int(value[0])

    def immediate(self, operand: Immediate, _threads: Indices) -> Word:
        if isinstance(operand.value, Symbol):
            raise _Unknown
        return operand.value

    def words_for(self, *_: Word) -> Words:
        return PLAIN


def _opcode(step: Step) -> str:
    return step.instruction.mnemonic.partition(".")[0]


def reads_time(step: Step) -> bool:
    return any(isinstance(operand, Special) and operand.name in TIMERS for operand in step.instruction.operands)


def _after(step: Step[Any], state: _State) -> list[_State]:
    """Where a thread may be next. It is empty if the step has any effect but on registers."""
    machine = _Constants(state)
    try:
        outcomes = [True] if step.guard is None else [bool(step.guard(machine, _ONE_THREAD)[0])]
    except _Unknown:
        outcomes = [True, False]
    if step.flow is Flow.BRANCH:
        return [state._replace(position=step.target if taken else state.position + 1) for taken in outcomes]
    if step.flow is not Flow.NEXT or _opcode(step) not in _PURE:
        return []
    try:
        if step.guard is not None or step.action is None or _opcode(step) not in _FOLDED:
            raise _Unknown
        step.action(machine, _ONE_THREAD)
    except _Unknown:
        machine.known = {register: value for register, value in state.known if register not in step.writes}
    return [_State(state.position + 1, frozenset(machine.known.items()))]


def _answered(step: Step, state: _State, answer: int) -> _State:
    return _State(state.position + 1, frozenset((dict(state.known) | dict.fromkeys(step.writes, answer)).items()))


class Waits:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.dataflow = steps, Dataflow(steps)
        self._targets = {step.target for step in steps if step.flow is Flow.BRANCH}
        self._unset = set(self.dataflow.live_at(0))
        """The registers that may be read before they are written."""
        self.blocking: dict[int, set[int]] = {}
        """The position of each such poll, with those that a thread passes after a failure."""
        for position, step in enumerate(steps):
            if self._is_poll(step) and (retries := self._retries(position)) is not None:
                self.blocking[position] = retries

    @staticmethod
    def _is_poll(step: Step) -> bool:
        return step.may_pass is not None and step.flow is Flow.NEXT and step.guard is None

    def _retries(self, first: int) -> set[int] | None:
        steps, start = self.steps, _State(first, frozenset())
        leads_to: dict[_State, list[_State]] = {}
        polls, pending = [], [start]
        while pending:
            if (state := pending.pop()) in leads_to:
                continue
            if len(leads_to) == _MOST_STATES or state.position == len(steps):
                return None
            if self._is_poll(step := steps[state.position]):
                polls.append(state)
                leads_to[state] = []
                pending.append(_answered(step, state, 0))
            elif following := _after(step, state):
                leads_to[state] = following
                pending += following
            else:
                return None
        try:
            TopologicalSorter(leads_to).prepare()
        except CycleError:
            return None
        positions = {state.position for state in leads_to}
        written = {register for position in positions for register in steps[position].writes}
        # Each is asked twice, since even a single poll may name another phase when it comes round again.
        questions = {self._question(state.position, written) for state in 2 * polls}
        is_blocking = len(questions) == 1 and not self._uses_data(positions) and self._end_alike(polls, written)
        return positions if is_blocking else None

    def _uses_data(self, positions: set[int]) -> bool:
        """Whether a loaded word steers or is divided there. If it is secret or unwritten, only a failure shows that."""
        timed = (step for at in positions if (step := self.steps[at]).flow is Flow.BRANCH or step.timed_operation)
        sources = self.dataflow.feeding(register for step in timed for register in step.reads)
        return any(step.accesses_memory and step.may_pass is None for step in sources)

    def _question(self, position: int, written: set[Register]) -> Hashable:
        instruction = self.steps[position].instruction
        modifiers = frozenset(instruction.mnemonic.split(".")[2:])
        return modifiers, *(self._value(each, position, written, _DEEPEST) for each in instruction.operands[1:3])

    def _value(self, operand: Operand, position: int, written: set[Register], depth: int) -> Hashable:
        """Operands with equal results have one value at all these polls. One that may change gives a unique result."""
        if isinstance(operand, Address):
            return self._value(operand.base, position, written, depth), operand.offset
        if not isinstance(operand, Register):
            return operand
        only = self.dataflow.only_writer(operand)
        if only and _is_plain(only) and not only.reads and operand not in self._unset:
            return only.instruction.mnemonic, *only.instruction.operands[1:]
        if operand not in written:
            return operand
        if not depth or (at := self._definition(operand, position)) is None:
            return object()
        writer = self.steps[at].instruction
        return writer.mnemonic, *(self._value(each, at, written, depth - 1) for each in writer.operands[1:])

    def _definition(self, register: Register, position: int) -> int | None:
        """The position of the plain step that always writes it last on the way here, from operands that stay."""
        changed = set[Register]()
        while position and position not in self._targets:
            step = self.steps[position := position - 1]
            changed.update(step.writes)
            if register in step.writes:
                return position if _is_plain(step) and changed.isdisjoint(step.reads) else None
        return None

    def _walk(self, poll: _State) -> Iterator[tuple[_State, set[Register]]]:
        """After its success, as far as the way is certain, with what has been written since."""
        state, written = _answered(self.steps[poll.position], poll, 1), set[Register]()
        for _ in range(_LONGEST_WALK):
            yield state, set(written)
            if state.position == len(self.steps) or len(following := _after(self.steps[state.position], state)) != 1:
                return
            written.update(self.steps[state.position].writes)
            (state,) = following

    def _end_alike(self, polls: list[_State], written: set[Register]) -> bool:
        """`written` has the registers that a failure may change."""

        def is_steady(register: Register) -> bool:
            return len({self._value(register, poll.position, written, _DEEPEST) for poll in 2 * polls}) == 1

        walks = [{state.position: (dict(state.known), since) for state, since in self._walk(poll)} for poll in polls]
        for position in (position for position in walks[0] if all(position in walk for walk in walks)):
            ends = [walk[position] for walk in walks]
            since = set[Register]().union(*(registers for _, registers in ends))
            changed = (since | written).intersection(self.dataflow.live_at(position))
            values = {register: {known.get(register) for known, _ in ends} for register in changed}
            if all((len(v) == 1 and None not in v) or (r not in since and is_steady(r)) for r, v in values.items()):
                return True
        return False

    def pacing_timers(self) -> list[Step]:
        """The steps that read a timer, if that only decides how long to sleep between failures. Else none."""
        timers = [step for step in self.steps if reads_time(step)]
        retrying = set[int]().union(*self.blocking.values())
        others = (step for at, step in enumerate(self.steps) if at not in retrying and not _is_pure(step))
        feeding = self.dataflow.feeding(register for step in others for register in step.reads) if timers else set()
        return timers if retrying and feeding.isdisjoint(timers) and all(map(_is_pure, timers)) else []


def _is_pure(step: Step) -> bool:
    return step.flow is Flow.NEXT and _opcode(step) in _PURE


def _is_plain(step: Step) -> bool:
    """Whether its operands alone decide its one result."""
    return _is_pure(step) and step.guard is None and len(step.writes) == 1 and not reads_time(step)
