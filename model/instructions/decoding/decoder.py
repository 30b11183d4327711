"""From a parsed instruction to a step. A modifier that no family consumes is refused, never ignored."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import NoReturn

from ...architectures import Architecture
from ...arrays import Indices, Word
from ...errors import InputError, UnsupportedError
from ...execution.code.program import Flow, Program, RegisterFragment, Step
from ...execution.code.special_registers import TIMERS
from ...execution.code.waits import Waits
from ...execution.machine import Action, Machine, Reader, Writer
from ...execution.memory.addresses import packs_shared, place_variables
from ...ptx.inlining import inline_calls
from ...ptx.syntax import TYPES, Instruction, Kernel, Operand, Register, Special, Type, Variable
from ..float_caveats import find_caveats
from .operands import Operands
from .refusals import refuse_unmodelled

Meaning = Callable[..., Word | tuple[Word, ...] | list[Word]]
"""Takes a `Words` and one word array per source, and returns one per target."""

PRED, B32, U32, S32 = (TYPES[name] for name in ("pred", "b32", "u32", "s32"))
INTEGER_TYPES = ("u16", "u32", "u64", "s16", "s32", "s64")
BIT_TYPES = ("b16", "b32", "b64")
_FLOAT_TYPES = {"f16", "f16x2", "bf16", "bf16x2", "tf32", "f32", "f32x2", "f64", "e4m3", "e5m2", "e4m3x2", "e5m2x2"}
_INTRODUCED = {"L2::cache_hint": 80, "L2::256B": 80, "cluster": 90, "shared::cluster": 90}
"""The first architecture with each modifier that several families share."""

Family = Callable[["Decoder"], Step[Machine]]
_FAMILIES: dict[str, dict[bool, Family]] = {}


def instruction(*names: str, floats: bool = False) -> Callable[[Family], Family]:
    """Registers a decoder for the mnemonics that begin with one of these names. The longest match wins.

    A name may have a second decoder, with `floats` set, which gets the mnemonics that have a floating-point type.
    """

    def register(decoder: Family) -> Family:
        for name in names:
            decoders = _FAMILIES.setdefault(name, {})
            assert floats not in decoders
            decoders[floats] = decoder
        return decoder

    return register


class Decoder(Operands):
    def __init__(
        self,
        parsed: Instruction,
        name: str,
        architecture: Architecture,
        addresses: dict[Variable, int],
        carry: Register,
    ) -> None:
        super().__init__(parsed, architecture, addresses)
        self.name = name
        self.modifiers = parsed.mnemonic.split(".")[name.count(".") + 1 :]
        self.carry = carry
        self.fragments: list[RegisterFragment] = []

    def flag(self, name: str) -> bool:
        return self.option([name]) is not None

    def option(self, names: Iterable[str]) -> str | None:
        """Consumes the first modifier that is one of `names`."""
        names = set(names)
        found = next((modifier for modifier in self.modifiers if modifier in names), None)
        if found is not None:
            self.modifiers.remove(found)
        return found

    def choice(self, names: Iterable[str]) -> str:
        names = list(names)
        return self.option(names) or self.refuse(f"it needs one of {', '.join('.' + name for name in names)}")

    def type(self, names: Iterable[str]) -> Type:
        return TYPES[self.choice(names)]

    def refuse(self, reason: str) -> NoReturn:
        raise UnsupportedError(
            f"{self.instruction.location}: {self.instruction.mnemonic} is not supported: {reason}. "
            "docs/instructions.md lists what is."
        )

    def step(self, action: Action | None, flow: Flow = Flow.NEXT, group: Reader | None = None) -> Step[Machine]:
        return Step(self.instruction, flow, action, group=group)

    def compute(
        self, writers: Sequence[Writer], readers: Sequence[Reader], meaning: Meaning, flow: Flow = Flow.NEXT
    ) -> Step[Machine]:
        """A step that only turns registers into registers."""

        def action(machine: Machine, threads: Indices) -> None:
            operands = [read(machine, threads) for read in readers]
            results = meaning(machine.words_for(*operands), *operands)
            for write, result in zip(writers, results if isinstance(results, tuple | list) else (results,)):
                write(machine, threads, result)

        return self.step(action, flow)

    def lanewise(self, result: Type, sources: Sequence[Type], meaning: Meaning) -> Step[Machine]:
        """The usual form, `d, a, b, ...`."""
        destination, *operands = self.operands(1 + len(sources))
        return self.compute([self.writer(destination, result)], list(map(self.reader, operands, sources)), meaning)

    def guard(self, operand: Operand | None) -> Reader | None:
        return None if operand is None else self.reader(operand, PRED)


def _family_name(parsed: Instruction) -> str:
    parts = parsed.mnemonic.split(".")
    for length in range(len(parts), 0, -1):
        if (name := ".".join(parts[:length])) in _FAMILIES:
            return name
    close = get_close_matches(parts[0], {name.split(".")[0] for name in _FAMILIES} - {parts[0]}, 1, 0.8)
    hint = f"Did you mean {close[0]}?" if close else "docs/instructions.md lists those that are modelled."
    place = f"{parsed.location} (PTX line {parsed.location.ptx.line})" if parsed.location.source else parsed.location
    raise UnsupportedError(f"{place}: unknown or unsupported instruction {parsed.mnemonic}. {hint}")


def _in_usual_order(parsed: Instruction) -> Instruction:
    """The assembler also takes `.sync` after the mode, as CUB writes it."""
    mnemonic = re.sub(r"^(vote|shfl|redux)\.(\w+)\.sync\b", r"\1.sync.\2", parsed.mnemonic)
    return parsed if mnemonic == parsed.mnemonic else replace(parsed, mnemonic=mnemonic)


def _in_halves(parsed: Instruction) -> Instruction:
    """A 128-bit register is kept as a vector of two halves, and moved as one."""
    if parsed.mnemonic.endswith(".b128") and parsed.mnemonic.split(".")[0] in ("ld", "ldu", "st", "mov"):
        return replace(parsed, mnemonic=parsed.mnemonic.removesuffix(".b128") + ".v2.b64")
    return parsed


def _timer_caveats(instructions: Iterable[Instruction]) -> tuple[str, ...]:
    reads = ((i, o.name) for i in instructions for o in i.operands if isinstance(o, Special) and o.name in TIMERS)
    return tuple(dict.fromkeys(f"{i.location}: {name} counts the emulator's steps, not time" for i, name in reads))


def _block_at_waits(steps: Sequence[Step[Machine]]) -> list[Step[Machine]]:
    """Gives the reads of a timer that only paced those waits. Their results are never used now, so they leave none."""
    if not any(step.may_pass for step in steps):
        return []
    waits = Waits(steps)
    for position in waits.blocking:
        steps[position].flow = Flow.PHASE
    for step in (timers := waits.pacing_timers()):
        step.action = partial(_leave_unwritten, step.writes)
    return timers


def _leave_unwritten(registers: Sequence[Register], machine: Machine, threads: Indices) -> None:
    for register in registers:
        machine.write(register, threads, machine.domain.unwritten(register.type.bits, 1))


def decode_steps(kernel: Kernel, architecture: Architecture, has_runtime: bool) -> Program[Machine]:
    kernel = inline_calls(kernel)
    refuse_unmodelled(kernel.instructions)
    addresses, carry = place_variables(kernel), Register("the carry flag", PRED)
    steps, packs = [], packs_shared(kernel)
    for parsed in map(_in_halves, map(_in_usual_order, kernel.instructions)):
        name = _family_name(parsed)
        decoder = Decoder(parsed, name, architecture, addresses, carry)
        decoder.has_runtime, decoder.packs_shared = has_runtime, packs
        decoder.require(max((_INTRODUCED.get(modifier, 0) for modifier in decoder.modifiers), default=0))
        families, has_floats = _FAMILIES[name], not _FLOAT_TYPES.isdisjoint(decoder.modifiers)
        family = families[has_floats] if has_floats in families else families[not has_floats]
        step = family(decoder)
        if decoder.modifiers:
            decoder.refuse(f"the modifier .{decoder.modifiers[0]} is not known here")
        step.guard = decoder.guard(parsed.guard)
        step.reads, step.writes, step.fragments = tuple(decoder.reads), tuple(decoder.writes), tuple(decoder.fragments)
        step.immediates, step.fixed = tuple(decoder.immediates), tuple(decoder.fixed)
        steps.append(step)
    for variable in addresses:
        if variable.count is None and variable.space != "shared":
            raise InputError(f"{kernel.location}: {variable.name} is defined in another file; define it in this one")
    pacing = _block_at_waits(steps)
    caveats = find_caveats(kernel.instructions) + _timer_caveats(s.instruction for s in steps if s not in pacing)
    return Program(kernel, architecture, tuple(steps), addresses, caveats, packs)
