"""Runs the only live thread of a chunk, as a plain reference often is, without the cost of an array at each step.

Its registers hold single terms. No instruction's meaning is written here: each is learnt from the step's own action.

- An action that touches nothing but registers is a function of them. Its results are kept for each tuple of operands.
- On placeholders such an action may give one of them back, or one operation on floats of them. It then does so on any
  terms, since a meaning is written over word operations and cannot look into an unknown word.
- Once a load has passed the emulator's checks in a buffer that nothing writes, another by the same step in the same
  buffer differs only in its distance. It is checked for bounds and alignment, and read from a list.

Invariant: the terms in `_Registers`, and the machine's words for all other registers, are what the scheduler would
have there. Any other step, and any that might fault, is left to its action on the machine, or to the scheduler.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any

import numpy as np

from ......model.arrays import Indices, Word
from ......model.execution.code.program import Flow, Step
from ......model.execution.machine import Machine
from ......model.execution.memory.regions import Region
from ......model.execution.scheduler import still_running
from ......model.numerics.arithmetic import Arithmetic
from ......model.ptx.syntax import Address, Negated, Register, leaves
from ..terms import Term
from .domain import GuardedWords

Taker = Callable[[], int]
"""Takes a step, and gives the next position. To leave the step to the scheduler it gives ~position."""
_QUICK_STEPS = 32
"""So many count as one step of the interpreter, towards its limit."""
_STRIDE = 4096
_MOST_LISTED_BYTES = 1 << 24
_NUMBERS = ("const", "address")
_PURE_PARTS = frozenset({"immediate", "special", "words_for", "domain", "dataflow", "step", "instruction"})
_TOTAL = ("add", "sub", "mul", "fma")
"""The arithmetic that is defined everywhere and is not approximate, so that nothing must be noted of its terms."""


class _HasEffects(Exception):
    """An action needs more of the machine than its registers."""


class _Registers(dict[Register, Term]):
    def __init__(self, machine: Machine, threads: Indices) -> None:
        super().__init__()
        self._machine, self._threads = machine, threads

    def __missing__(self, register: Register) -> Term:
        term = self[register] = self._machine.domain.lift(self._machine.read(register, self._threads))[0]
        return term

    def hand_back(self, registers: Sequence[Register]) -> None:
        for register in registers:
            if register in self:
                self._machine.registers[register] = np.array([self.pop(register)], object)


class _Sandbox:
    """A machine that has only registers."""

    def __init__(self, machine: Machine, operands: dict[Register, Term]) -> None:
        self._machine, self._operands = machine, operands
        self.results: dict[Register, Word] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in _PURE_PARTS:
            raise _HasEffects
        return getattr(self._machine, name)

    def read(self, register: Register, _threads: Indices) -> Word:
        if register in self.results or register not in self._operands:
            raise _HasEffects
        return self._machine.domain.settle(np.array([self._operands[register]], object))

    def write(self, register: Register, _threads: Indices, value: Word) -> None:
        self.results[register] = value


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Term, ...]]:
    if len(keys) == 1:
        return lambda terms, key=keys[0]: (terms[key],)
    return itemgetter(*keys) if keys else lambda _: ()


class LoneThread:
    def __init__(self, machine: Machine, threads: Indices, step_limit: int) -> None:
        assert isinstance(machine.domain, GuardedWords) and len(threads) == machine.live_count == 1
        self.machine, self.words, self.threads, self.step_limit = machine, machine.domain, threads, step_limit
        self.steps: tuple[Step[Any], ...] = machine.program.steps
        self.registers = _Registers(machine, threads)
        self._takers: list[Taker | None] = [*(None for _ in self.steps), lambda: ~len(self.steps)]
        self._made: dict[int, list[Term]] = {}
        """By position, the terms that the observer has not yet seen."""
        self._contents = cache(self._content)

    def run(self, position: int) -> int:
        """Up to the first step that is left to the scheduler. Gives its position."""
        machine, takers = self.machine, self._takers
        while position >= 0:
            for _ in range(_STRIDE):
                if (position := (takers[position] or self._learnt(position))()) < 0:
                    break
            else:
                machine.time += _STRIDE // _QUICK_STEPS
                self.words.check_time()
                if machine.time > self.step_limit:
                    raise still_running(machine.step, f"{self.step_limit:,} steps")
        self.registers.hand_back(list(self.registers))
        for at, terms in self._made.items():
            if terms:
                self._observe(at, self.steps[at].writes[0], np.array(terms, object))
                terms.clear()
        return ~position

    def _observe(self, position: int, register: Register, words: Word) -> None:
        if (observer := self.machine.observer) is not None:
            threads = (self.threads + self.machine.first_thread).repeat(len(words))
            observer(self.steps[position].instruction, register, threads, words)

    def _learnt(self, position: int) -> Taker:
        step, after = self.steps[position], position + 1
        if step.flow is Flow.BRANCH and position not in self.machine.dataflow.spins:
            taker = lambda: step.target  # noqa: E731
        elif step.flow is not Flow.NEXT:
            taker = lambda: ~position  # noqa: E731
        elif step.is_arithmetic:
            taker = self._arithmetic(position)
        else:
            taker = self._parameter(position) or self._load(position) or partial(self._on_machine, position)
        if (guard := step.instruction.guard) is not None:
            is_negated = isinstance(guard, Negated)
            predicate, registers, unguarded = guard.predicate if is_negated else guard, self.registers, taker

            def guarded() -> int:
                if not isinstance(predicate, Register) or (bit := registers[predicate]).op != "const":
                    return ~position
                return unguarded() if bit.detail != is_negated else after

            taker = guarded
        self._takers[position] = taker
        return taker

    def _on_machine(self, position: int) -> int:
        machine, step = self.machine, self.steps[position]
        self.registers.hand_back((*step.reads, *step.writes))
        machine.position, machine.time = position, machine.time + 1
        if step.action is not None:
            step.action(machine, self.threads)
        return position + 1

    def _in_sandbox(self, position: int, operands: Sequence[Term]) -> list[Word] | None:
        """What the step writes to each of its registers, if that is all that it does."""
        step = self.steps[position]
        sandbox, self.machine.position = _Sandbox(self.machine, dict(zip(step.reads, operands))), position
        assert step.action is not None
        try:
            step.action(sandbox, self.threads)
        except _HasEffects:
            return None
        return [sandbox.results[each] for each in step.writes] if sandbox.results.keys() == set(step.writes) else None

    def _remembering(self, position: int) -> Taker:
        step, registers, after = self.steps[position], self.registers, position + 1
        operands_of, known = _getter(step.reads), dict[tuple[Term, ...], dict[Register, Term]]()

        def take() -> int:
            if (results := known.get(operands := operands_of(registers))) is None:
                if (words := self._in_sandbox(position, operands)) is None:
                    return self._on_machine(position)
                self.machine.time += 1
                results = known[operands] = {}
                for register, word in zip(step.writes, words):
                    self._observe(position, register, word)
                    results[register] = self.words.lift(word)[0]
            registers.update(results)
            return after

        return take

    def _arithmetic(self, position: int) -> Taker:
        step, words, registers, after = self.steps[position], self.words, self.registers, position + 1
        remembering, (target, *others) = self._remembering(position), step.writes
        sources = {words.term("placeholder", each.type.bits, (), n): each for n, each in enumerate(step.reads)}
        # Only floats and copies are tried, so that nothing is noted of an operation on placeholders.
        is_tried = sources and not others and step.instruction.mnemonic.split(".")[0] in ("mov", *_TOTAL)
        if not is_tried or (results := self._in_sandbox(position, list(sources))) is None:
            return remembering
        if (result := words.lift(results[0])[0]) in sources:
            source = sources[result]

            def copy() -> int:
                registers[target] = registers[source]
                return after

            return copy
        operation = result.detail.compute if result.op == "apply" else None
        is_total = isinstance(operation, Arithmetic) and operation.operation in _TOTAL
        if not (is_total and all(arg in sources or arg.op == "const" for arg in result.args)):
            return remembering
        function, table, made = result.detail, words.applications[result.detail], self._made.setdefault(position, [])
        from_registers, new_term = _getter([sources[arg] for arg in result.args if arg in sources]), words.new_term
        constants = [(place, arg) for place, arg in enumerate(result.args) if arg not in sources]

        def apply() -> int:
            args = from_registers(registers)
            for place, constant in constants:
                args = (*args[:place], constant, *args[place:])
            if (term := table.get(args)) is None:
                if args[0].op in _NUMBERS and all(arg.op in _NUMBERS for arg in args):
                    return remembering()
                term = table[args] = new_term("apply", function.bits, args, function)
                made.append(term)
            registers[target] = term
            return after

        return apply

    def _parameter(self, position: int) -> Taker | None:
        """For a load from a fixed place in the kernel's parameters, which nothing can write."""
        step, registers, results = self.steps[position], self.registers, dict[Register, Term]()
        if not step.instruction.mnemonic.startswith("ld.param.") or step.reads:
            return None

        def take() -> int:
            if not results:
                self._on_machine(position)
                results.update({register: registers[register] for register in step.writes})
            registers.update(results)
            return position + 1

        return take

    def _content(self, region: Region, bits: int) -> list[Term]:
        words = region.storage.read(np.arange(region.size * 8 // bits) * (bits // 8), bits)
        return self.words.lift(words).tolist()

    def _read_only(self, shift: int) -> Region | None:
        """The buffer into which such addresses point, if a write to it would start the run again."""
        placement = pointee.placement if (pointee := self.words.pointee(shift)) else None
        for region in self.machine.memory.regions:
            if region.placement == placement and region.space == "global":
                is_watched = region.keeps_history or region.unfilled or region.loads or region.maps or region.skew
                return None if is_watched or region.size > _MOST_LISTED_BYTES else region
        return None

    def _load(self, position: int) -> Taker | None:
        """For a plain load through a register, of words that fill their registers."""
        step, registers, after = self.steps[position], self.registers, position + 1
        instruction, targets, size = step.instruction, step.writes, step.alignment
        if not instruction.mnemonic.startswith("ld.") or step.semantics or instruction.used_bytes is not None:
            return None
        destination, address, *_ = instruction.operands
        widths = {target.type.bits for target in targets}
        is_whole = tuple(leaves([destination])) == targets and [len(targets) * bits for bits in widths] == [8 * size]
        if not (is_whole and isinstance(address, Address) and isinstance(base := address.base, Register)):
            return None
        (bits,), target, is_vector = widths, targets[0], len(targets) > 1
        buffers: dict[int, tuple[int, int, list[Term]] | None] = {}
        """By shift: the base's value at which the load reads the first byte, the greatest distance, and the words."""

        def take() -> int:
            if (pointer := registers[base]).op != "address":
                return self._on_machine(position)
            value, shift = pointer.detail
            if (buffer := buffers.get(shift)) is not None:
                start, last, words = buffer
                if 0 <= (distance := value - start) <= last and not distance % size:
                    if is_vector:
                        first = distance * 8 // bits
                        registers.update(zip(targets, words[first : first + len(targets)]))
                    else:
                        registers[target] = words[distance // size]
                    return after
            self._on_machine(position)
            if shift not in buffers:
                region = self._read_only(shift)
                buffers[shift] = region and (
                    region.base - address.offset,
                    region.size - size,
                    self._contents(region, bits),
                )
            return after

        return take
