"""What the flow of registers through a kernel's text says about its steps.

`dying` is the usual backward liveness analysis, in which a guarded write kills nothing. Invariant: no path from a step
reads a register that dies there before writing it, so the scheduler may drop it. Where values come from is judged more
coarsely: a read may get its value from any step that writes its register, wherever that step stands.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from ...ptx.syntax import Instruction, Register, Special, Symbol, Variable, leaves
from .joins import post_dominators
from .program import Flow, Program, Step, Strength
from .special_registers import TIMERS

_FUSABLE_TYPES = {"f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"}
_ROUNDINGS = {"rn", "rz", "rm", "rp"}
_CARRIERS = ("mov", "neg", "abs", "copysign", "and", "or", "xor", "selp", "slct", "shfl", "prmt", "ld", "st")
"""What an assembler may see through."""
_STORE = re.compile(r"(st|atom|red|wmma\.store|cp(\.reduce)?\.async\.bulk|tensormap)\.")
_COPY = re.compile(r"cp\.async\.(?!bulk)")
_IN_FLIGHT = re.compile(r"wgmma\.mma|cp(\.reduce)?\.async\.bulk|(st|red)\.async|barrier\.cluster")


def may_fuse(instruction: Instruction, *opcodes: str) -> bool:
    """Whether it is one of these, on floats, with no rounding modifier to keep the assembler from fusing it."""
    opcode, *modifiers = instruction.mnemonic.split(".")
    return opcode in opcodes and not _FUSABLE_TYPES.isdisjoint(modifiers) and _ROUNDINGS.isdisjoint(modifiers)


def _orders_finely(step: Step) -> bool:
    if step.flow is Flow.WARP_BARRIER:
        return step.instruction.operands[0] not in (-1, 0xFFFFFFFF)
    if step.semantics is not None:
        return step.semantics.releases or step.semantics.acquires or step.semantics.orders
    return step.barrier is not None and step.barrier.count is not None


class Dataflow:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self._writers: dict[Register, list[Step]] = defaultdict(list)
        for step in steps:
            for register in step.writes:
                self._writers[register].append(step)
        self.registers = list(dict.fromkeys(register for step in steps for register in (*step.writes, *step.reads)))
        self.in_use: list[int] = []
        """For each step, the registers that it uses or that are live there, as bits in the order of `registers`."""
        self._live: list[int] = []
        self.dying = self._dying()
        """For each step, the registers that it uses and that no thread needs after it."""
        self.observers = {
            step for step, dying in zip(steps, self.dying) if step.semantics and not set(step.writes) <= set(dying)
        }
        """The strong and volatile accesses whose result is used."""
        self.polls = self._polls()
        """The accesses that watch for another thread's write, whatever their qualifiers say."""
        self.spins = {
            position
            for position, step in enumerate(steps)
            if step.flow is Flow.BRANCH and self.polls and not self.polls.isdisjoint(steps[step.target : position])
        }
        """The positions of the branches that go back to a poll."""
        blocking = [position for position, step in enumerate(steps) if step.flow is Flow.PHASE]
        self.retried_polls = self.polls.intersection(steps[: max([*self.spins, *blocking], default=0)])
        """Those that a thread waits for: in a loop, or in a later one if a first try fails."""
        operands = (operand for step in steps for operand in step.instruction.operands)
        self.reads_time = any(isinstance(operand, Special) and operand.name in TIMERS for operand in operands)
        """If so, a loop in which nothing else changes may still time out."""
        self.has_agents = any(_IN_FLIGHT.match(step.instruction.mnemonic) for step in steps)
        """Whether it has Hopper's operations in flight, or meets other blocks at a barrier."""
        self.has_fine_ordering = self.has_agents or any(map(_orders_finely, steps))
        """Whether threads synchronise in groups other than whole blocks and whole warps."""
        self.has_mbarriers = any(step.semantics and step.semantics.orders for step in steps)
        self.copies_signal = any(step.instruction.mnemonic.startswith("cp.async.mbarrier") for step in steps)
        """Whether a thread may learn that another's copies have landed, before that one does."""
        self.fusable_products = self._fusable_products()

    @cached_property
    def copy_positions(self) -> list[int]:
        """Of the steps at which a `cp.async` starts or lands."""
        return [position for position, step in enumerate(self.steps) if _COPY.match(step.instruction.mnemonic)]

    @cached_property
    def joins(self) -> list[int]:
        """For each step, the position at which lanes that it parts are all certain to come by."""
        return post_dominators(self.steps)

    def live_at(self, position: int) -> list[Register]:
        """Those that some path from this step may read before it writes them."""
        digits = reversed(f"{self._live[position]:b}")
        return [register for register, digit in zip(self.registers, digits) if digit == "1"]

    def _fusable_products(self) -> set[Step]:
        """Those whose results may reach a fusable sum unchanged but for their signs, even by way of memory."""
        pending = [step for step in self.steps if may_fuse(step.instruction, "add", "sub")]
        stores = [step for step in self.steps if pending and step.instruction.mnemonic.startswith("st.")]
        found: set[Step] = set()
        while pending:
            user = pending.pop()
            sources = {step for register in user.reads for step in self._writers[register]}
            if user.instruction.mnemonic.startswith("ld.") and ".param" not in user.instruction.mnemonic:
                sources, stores = set(stores), []
            pending += [step for step in sources - found if step.instruction.mnemonic.partition(".")[0] in _CARRIERS]
            found |= sources
        return {step for step in found if may_fuse(step.instruction, "mul")}

    def may_write(self, variable: Variable) -> bool:
        """Whether its address may reach a store or an atomic, by way of registers."""
        writes = [step for step in self.steps if _STORE.match(step.instruction.mnemonic)]
        users = self.feeding(register for step in writes for register in step.reads).union(writes)
        operands = (
            operand
            for step in users
            if step in writes or not step.accesses_memory
            for operand in step.instruction.operands
        )
        return any(isinstance(leaf, Symbol) and leaf.variable is variable for leaf in leaves(operands))

    def only_writer(self, register: Register) -> Step | None:
        writers = self._writers[register]
        return writers[0] if len(writers) == 1 else None

    def feeding(self, registers: Iterable[Register]) -> set[Step]:
        """The steps whose results may reach these registers without passing through memory."""
        found: set[Step] = set()
        pending = list(registers)
        while pending:
            for step in set(self._writers[pending.pop()]) - found:
                found.add(step)
                if not step.accesses_memory:
                    pending += step.reads
        return found

    def _polls(self) -> set[Step]:
        """Volatile and strong reads that steer a branch, and any load of the value that a compare-and-swap expects."""
        marked = [step.semantics for step in self.steps if step.semantics]
        if not marked:
            return set()
        guards = (r for step in self.steps if step.flow in (Flow.BRANCH, Flow.EXIT) for r in step.reads)
        steering = {step for step in self.feeding(guards) if step.semantics and step.flow is not Flow.PHASE}
        guessing = self.feeding(r for semantics in marked for r in semantics.expected)
        return steering | {step for step in guessing if step.accesses_memory}

    def strength(self, step: Step, writes: bool) -> Strength:
        """A volatile load that polls nothing just fetches data, so it must follow the write of that data."""
        given = step.semantics.strength if step.semantics else Strength.WEAK
        return Strength.STRONG if step in self.polls or (writes and given is Strength.VOLATILE) else given

    def _dying(self) -> list[tuple[Register, ...]]:
        """Liveness, with sets of registers as the bits of integers."""
        steps, bits = self.steps, {register: 1 << bit for bit, register in enumerate(self.registers)}
        reads = [sum(bits[register] for register in step.reads) for step in steps]
        writes = [sum(bits[register] for register in step.writes) for step in steps]
        kills = [0 if step.guard else written for step, written in zip(steps, writes)]
        before, after = [0] * (len(steps) + 1), [0] * len(steps)
        changed = True
        while changed:
            changed = False
            for position in reversed(range(len(steps))):
                step = steps[position]
                falls_through = step.guard is not None or step.flow not in (Flow.BRANCH, Flow.EXIT)
                live = before[position + 1] if falls_through else 0
                if step.flow is Flow.BRANCH:
                    live |= before[step.target]
                after[position] = live
                live = (live & ~kills[position]) | reads[position]
                changed |= live != before[position]
                before[position] = live
        self._live = before
        self.in_use = [live | written for live, written in zip(before, writes)]
        return [
            tuple(register for register in {*step.reads, *step.writes} if not bits[register] & live)
            for step, live in zip(steps, after)
        ]


_DATAFLOWS: WeakKeyDictionary[Program, Dataflow] = WeakKeyDictionary()


def dataflow_of(program: Program) -> Dataflow:
    if program not in _DATAFLOWS:
        _DATAFLOWS[program] = Dataflow(program.steps)
    return _DATAFLOWS[program]
