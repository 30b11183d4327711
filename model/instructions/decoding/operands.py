"""Operands as functions that read and write the machine. Their kinds and widths are checked once, here."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ...architectures import Architecture
from ...arrays import Indices, Word
from ...domains.words import PLAIN, as_signed, constant, is_plain
from ...errors import DataDependenceError, InputError, UnsupportedError
from ...execution.code.program import Immediate
from ...execution.code.special_registers import FROM_RUNTIME, SPECIAL_REGISTERS, TICKS_IN_A_PROGRAM, TIMERS
from ...execution.machine import Machine, Reader, Writer
from ...ptx.syntax import (
    TYPES,
    Address,
    FloatBits,
    Group,
    Instruction,
    Negated,
    Operand,
    Register,
    Sink,
    Special,
    Symbol,
    Type,
    Variable,
    float_bits,
)


class Operands:
    """`wider` admits a register with more bits than the type, as loads, stores and conversions do."""

    def __init__(self, instruction: Instruction, architecture: Architecture, addresses: dict[Variable, int]) -> None:
        self.instruction = instruction
        self.architecture = architecture
        self.addresses = addresses
        self.reads: dict[Register, None] = {}
        self.writes: dict[Register, None] = {}
        self.immediates: list[Immediate] = []
        self.fixed: list[int] = []
        self.has_runtime = False
        """Whether the kernel is part of a whole program."""
        self.packs_shared = False
        """As `Program.packs_shared`."""

    def require(self, capability: int, subject: str = "") -> None:
        if self.architecture.capability < capability:
            raise UnsupportedError(
                f"{self.instruction.location}: {subject or self.instruction.mnemonic} needs sm_{capability} or later, "
                f"but the architecture is {self.architecture.name}"
            )

    def malformed(self, reason: str) -> NoReturn:
        raise InputError(f"{self.instruction.location}: {self.instruction.mnemonic} {reason}")

    def operands(self, *counts: int) -> tuple[Operand, ...]:
        if len(operands := self.instruction.operands) not in counts:
            self.malformed(f"takes {' or '.join(map(str, counts))} operands, not {len(operands)}")
        return operands

    def vector(self, operand: Operand, count: int) -> tuple[Operand, ...]:
        members = operand.members if isinstance(operand, Group) and operand.bracket == "{" else (operand,)
        if len(members) != count:
            self.malformed(f"needs {count} registers in braces, not {len(members)}")
        return members

    def pair(self, operand: Operand) -> tuple[Operand, ...]:
        """The destinations `d|p`, of which the second is optional."""
        return operand.members if isinstance(operand, Group) and operand.bracket == "|" else (operand, Sink())

    def immediate(self, operand: Operand) -> int:
        """A constant that chooses the meaning. No decoder may look at one in another way: see `native/forms.py`."""
        if not isinstance(operand, int):
            self.malformed("needs a constant operand")
        self.fixed.append(operand)
        return operand

    def _constant(self, value: Word | Symbol, bits: int) -> Reader:
        self.immediates.append(operand := Immediate(len(self.immediates), bits, value))
        return lambda machine, threads: machine.immediate(operand, threads)

    def _check_width(self, register: Register, type_: Type, wider: bool) -> None:
        if register.type.bits != type_.bits and not (wider and register.type.bits > type_.bits):
            self.malformed(f"needs a .{type_.name} operand, but {register.name} is .{register.type.name}")

    def reader(self, operand: Operand, type_: Type, wider: bool = False) -> Reader:
        bits = type_.bits
        if isinstance(operand, Register):
            self._check_width(operand, type_, wider)
            self.reads[operand] = None
            if operand.type.bits == bits:
                return lambda machine, threads: machine.read(operand, threads)
            return _then(self.reader(operand, operand.type), lambda words, a: words.resize(a, bits))
        if isinstance(operand, Negated) and bits == 1:
            return _then(self.reader(operand.predicate, type_), lambda words, a: words.not_(a))
        if isinstance(operand, Special):
            return self._special(operand.name, bits)
        if isinstance(operand, Symbol):
            return self._constant(operand, bits)
        return self._constant(constant(self._constant_bits(operand, type_), bits), bits)

    def _special(self, name: str, bits: int) -> Reader:
        def read_timer(machine: Machine, _threads: Indices) -> Word:
            if not machine.domain.follows_one_schedule:
                raise DataDependenceError(f"{self.instruction.location}: {name} differs from run to run")
            return constant((machine.time * (TICKS_IN_A_PROGRAM if self.has_runtime else 1)) >> TIMERS[name], bits)

        if name in TIMERS:
            return read_timer
        if name not in SPECIAL_REGISTERS or (name in FROM_RUNTIME and not self.has_runtime):
            place = self.instruction.location
            raise UnsupportedError(f"{place}: {name} is not declared, nor a special register that is modelled")
        if "cluster" in name:
            self.require(90, name)
        return lambda machine, threads: PLAIN.resize(machine.special(name, threads), bits)

    def _constant_bits(self, operand: Operand, type_: Type) -> int:
        if isinstance(operand, int) and type_.kind != "f":
            return int(operand != 0) if type_.kind == "pred" else operand
        if isinstance(operand, float | FloatBits) and (bits := float_bits(operand, type_)) is not None:
            return bits
        self.malformed(f"needs a register or a constant of type .{type_.name}")

    def writer(self, operand: Operand, type_: Type, wider: bool = False) -> Writer:
        if isinstance(operand, Sink):
            return lambda _machine, _threads, _value: None
        if not isinstance(operand, Register):
            name = f", and {operand.name} is not declared" if isinstance(operand, Special) else ""
            self.malformed(f"needs a register to write to{name}")
        self._check_width(operand, type_, wider)
        self.writes[operand] = None
        if operand.type.bits == type_.bits:
            return lambda machine, threads, value: machine.write(operand, threads, value)

        def extend(machine: Machine, threads: Indices, value: Word) -> None:
            machine.write(operand, threads, machine.words_for(value).resize(value, operand.type.bits, type_.signed))

        return extend

    def address(
        self, operand: Operand, space: str, may_vary: bool = False
    ) -> tuple[str, Callable[[Machine, Indices], Indices]]:
        """The state space that is accessed, and a function that gives each thread's address in it.

        With `may_vary` the addresses go straight to memory, so in a proof they may be terms.
        """
        if not isinstance(operand, Address):
            self.malformed("needs an address in square brackets")
        base, offset = operand.base, (operand.offset + (1 << 63)) % (1 << 64) - (1 << 63)
        if isinstance(base, Symbol):
            if space not in ("generic", base.variable.space):
                self.malformed(f"cannot reach {base.variable.name}, which is in .{base.variable.space} memory")
            space = base.variable.space
        read = self.reader(base, base.type if isinstance(base, Register) and base.type.bits == 32 else TYPES["b64"])
        read_offset, is_short = self._constant(constant(offset, 64), 64), space not in ("generic", "global")

        def addresses(machine: Machine, threads: Indices) -> Indices:
            domain, word = machine.domain, read(machine, threads)
            start = domain.as_address(word, space, offset, machine.launch.number)
            if may_vary and domain.follows_all_paths and not is_plain(start):
                return domain.lift(domain.add(word, offset) if offset else word)
            total = machine.known(start, threads, "the address").astype(np.int64)
            total = total + as_signed(read_offset(machine, threads))
            return (total & 0xFFFFFFFF) if is_short else total

        return space, addresses


def _then(read: Reader, change: Callable[..., Word]) -> Reader:
    def changed(machine: Machine, threads: Indices) -> Word:
        value = read(machine, threads)
        return machine.domain.settle(change(machine.words_for(value), value))

    return changed
