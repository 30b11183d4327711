"""The places where PTX leaves the bits of a result to the assembler or to the hardware's own tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..ptx.syntax import Group, Instruction, Operand, Register

_FUSABLE_TYPES = {"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"}
_ROUNDINGS = {"rn", "rz", "rm", "rp"}


def _registers(operands: Iterable[Operand]) -> Iterator[Register]:
    for operand in operands:
        if isinstance(operand, Group):
            yield from _registers(operand.members)
        elif isinstance(operand, Register):
            yield operand


def _may_fuse(instruction: Instruction, *opcodes: str) -> bool:
    opcode, *modifiers = instruction.mnemonic.split(".")
    return opcode in opcodes and not _FUSABLE_TYPES.isdisjoint(modifiers) and _ROUNDINGS.isdisjoint(modifiers)


def _product_holders(instructions: Sequence[Instruction]) -> dict[Register, Instruction]:
    """Registers that may hold a fusable product, on any path. The assembler sees through copies and negation."""
    holders = {register: i for i in instructions if _may_fuse(i, "mul") for register in _registers(i.operands[:1])}
    copies: dict[Register, list[Register]] = {}
    for instruction in instructions if holders else ():
        if instruction.mnemonic.split(".")[0] in ("mov", "neg"):
            for source in _registers(instruction.operands[1:]):
                copies.setdefault(source, []).extend(_registers(instruction.operands[:1]))
    pending = list(holders)
    while pending:
        source = pending.pop()
        for copy in copies.get(source, ()):
            if copy not in holders:
                holders[copy] = holders[source]
                pending.append(copy)
    return holders


def find_caveats(instructions: Sequence[Instruction]) -> tuple[str, ...]:
    holders, caveats = _product_holders(instructions), []
    for instruction in instructions:
        if {"approx", "full"}.intersection(instruction.mnemonic.split(".")):
            caveats.append(f"{instruction.location}: {instruction.mnemonic} is approximate, and its bits may differ")
        elif _may_fuse(instruction, "add", "sub"):
            caveats += [
                f"{instruction.location}: the assembler may fuse this {instruction.mnemonic} with the "
                f"{holders[register].mnemonic} at {holders[register].location}; .rn on either keeps them apart"
                for register in _registers(instruction.operands[1:])
                if register in holders
            ]
    return tuple(dict.fromkeys(caveats))
