"""A program bound to its buffers. Addresses do not depend on data, so every fault is found here, before it runs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...model.errors import Fault, FaultKind, InputError
from ...model.words import Indices
from . import general, products, tables, transfers
from .assembly import Instruction, Program
from .encoding import ADDRESS_BITS, CHIPS, FORMS, Fields
from .steps import MEMORY, REGISTER_BYTES, Copy, Mask, Step, zeroed

PAIR_ALIGNMENT = 128
"""Each buffer starts at a multiple of this."""

_MEANINGS: dict[str, Callable[[str, Fields, int], list[Step]]] = {
    **dict.fromkeys(("extrx", "extry"), transfers.copy_register),
    **dict.fromkeys(("extrh", "extrv"), transfers.extract),
    **dict.fromkeys(("mac16", "fma16", "fma32", "fma64", "fms16", "fms32", "fms64"), products.multiply),
    **dict.fromkeys(("vecint", "vecfp"), general.vector),
    **dict.fromkeys(("matint", "matfp"), general.matrix),
    "genlut": tables.genlut,
    "set": lambda *_: [zeroed(np.arange(REGISTER_BYTES))],
    "clr": lambda *_: [],
}


@dataclass(frozen=True, eq=False)
class Linked:
    program: Program
    steps: list[list[Step]]
    """For each instruction."""
    buffers: dict[str, slice]
    """Where each lies in the state, without its padding."""
    stored: Mask
    """For each byte of the state, whether the program stores to it."""


@lru_cache(1 << 12)
def _steps(mnemonic: str, operand: int, chip: int) -> list[Step]:
    return _MEANINGS[mnemonic](mnemonic, FORMS[mnemonic].unpack(operand), chip)


@lru_cache(1 << 10)
def _registers(mnemonic: str, high_bits: int, chip: int) -> Indices:
    return transfers.registers_moved(mnemonic, FORMS[mnemonic].unpack(high_bits << ADDRESS_BITS), chip)


def _transfer(
    instruction: Instruction, chip: int, buffers: dict[str, slice], stored: Mask, blank: Collection[str]
) -> Copy:
    name, (high_bits, start) = instruction.buffer, divmod(instruction.operand, 1 << ADDRESS_BITS)
    if name not in buffers:
        given = f"there is no buffer {name}" if name else "an address needs a buffer, as in address=a+64"
        raise InputError(f"{given}. The buffers are {', '.join(buffers) or 'none'}")
    registers, span = _registers(instruction.mnemonic, high_bits, chip), buffers[name]
    access, size = f"{instruction.mnemonic} of {len(registers)} bytes at byte {start} of {name}", span.stop - span.start
    if start + len(registers) > size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"{access}, which has {size}")
    if len(registers) > 64 and start % PAIR_ALIGNMENT:
        raise Fault(FaultKind.MISALIGNED, f"{access}, which is not a multiple of {PAIR_ALIGNMENT}")
    memory = span.start + start + np.arange(len(registers))
    if instruction.mnemonic.startswith("st"):
        stored[memory] = True
        return Copy(memory, registers)
    if name in blank and not stored[memory].all():
        raise Fault(FaultKind.UNWRITTEN, f"{access}: nothing has written byte {start + stored[memory].argmin()}")
    return Copy(registers, memory)


def link(program: Program, sizes: Mapping[str, int], blank: Collection[str] = (), is_set: bool = False) -> Linked:
    """`sizes` are in bytes. The buffers in `blank` start unwritten. With `is_set`, AMX is on from the start."""
    buffers, padded, end, chip = {}, {}, MEMORY, CHIPS[program.chip]
    for name, size in sizes.items():
        reach = size + -size % program.padding
        buffers[name], padded[name] = slice(end, end + size), slice(end, end + reach)
        end += reach + -reach % PAIR_ALIGNMENT
    steps, stored = [], np.zeros(end, bool)
    for number, each in enumerate(program.instructions):
        try:
            if (each.mnemonic == "set") == is_set:
                raise Fault(FaultKind.UNDEFINED, "set while AMX is on" if is_set else f"{each.mnemonic} before set")
            is_set = each.mnemonic != "clr"
            if each.mnemonic in _MEANINGS:
                steps.append(_steps(each.mnemonic, each.operand, chip))
            else:
                steps.append([_transfer(each, chip, padded, stored, blank)])
        except Fault as fault:
            raise Fault(fault.kind, fault.detail, str(program.place(number))) from None
        except InputError as error:
            raise InputError(f"{program.place(number)}: {error}") from None
    return Linked(program, steps, buffers, stored)
