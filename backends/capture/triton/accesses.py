"""Which of a kernel's pointers it may read through, and which it may write through.

Addresses are followed from the parameters through registers, whatever the order of the instructions. Shared and local
memory count as one register, since Triton moves tensors of pointers through them. A tensor map stands for its tensor.
The answer only picks the kinds of a case's buffers: a kernel may write to any buffer, and a run or a proof follows what
it really does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ....model.ptx.inlining import inline_calls
from ....model.ptx.syntax import Address, Group, Instruction, Kernel, Operand, Register, Symbol, leaves

_ON_CHIP = object()
_READS, _WRITES = ("ld", "ldu", "cp", "atom", "red"), ("st", "atom", "red")
_MATRIX_MOVES = ("ldmatrix", "stmatrix")
_COPIES = ("mov", "cvta", "selp")
_ANY_MAP = object()


class _MapAt(NamedTuple):
    """The tensor of the map that the kernel has made at this address. A sum would lead to another map."""

    holder: object


class Origin(NamedTuple):
    parameter: int
    is_loaded: bool = False
    """Whether the address was read from the table of pointers that this parameter points to."""


@dataclass
class Accesses:
    read: set[Origin] = field(default_factory=set)
    written: set[Origin] = field(default_factory=set)


def _holders(operands: Iterable[Operand]) -> list[object]:
    named = (leaf for leaf in leaves(operands) if isinstance(leaf, Register | Symbol))
    return [leaf.variable if isinstance(leaf, Symbol) else leaf for leaf in named if not _is_predicate(leaf)]


def _is_predicate(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.type.kind == "pred"


@lru_cache(maxsize=16)
def find_accesses(kernel: Kernel, pointers: Collection[int], tables: Collection[int]) -> Accesses:
    """`pointers` are the numbers of the parameters that hold one, and `tables` of those that point to more."""
    flows: dict[object, list[tuple[object, bool]]] = defaultdict(list)
    """For each holder, those that get its value, or what it points to."""
    in_global: list[tuple[str, list[object]]] = []
    tensor_copies: list[tuple[str, list[object]]] = []
    tensors: list[object] = []
    for instruction in inline_calls(kernel).instructions:
        mnemonic, operands = instruction.mnemonic, instruction.operands
        if mnemonic.startswith("tensormap."):
            # Triton makes its maps one after the other.
            tensors = _holders(operands[1:]) if "global_address" in mnemonic else tensors
            for tensor in tensors if "cp_fenceproxy" in mnemonic else ():
                flows[tensor] += [(each, False) for each in (_ANY_MAP, *map(_MapAt, _holders(operands[:1])))]
            continue
        if ".bulk.tensor" in mnemonic:
            at, tensor = next((at, each) for at, each in enumerate(operands) if isinstance(each, Group))
            tensor_copies.append(
                ("red" if ".reduce" in mnemonic else "ld" if at else "st", _holders(tensor.members[:1]))
            )
            continue
        sources, targets, addresses = _operands(instruction)
        for source in sources:
            flows[source] += [(target, False) for target in targets]
            if mnemonic.startswith(_COPIES):
                flows[_MapAt(source)] += [(_MapAt(target), False) for target in targets]
        for address in addresses:
            flows[address] += [(target, True) for target in targets]
        in_global.append((mnemonic.partition(".")[0], addresses))
    origins: dict[object, set[Origin]] = defaultdict(set)
    pending: list[tuple[object, Origin]] = [(kernel.parameters[number], Origin(number)) for number in pointers]
    while pending:
        holder, origin = pending.pop()
        if origin not in origins[holder]:
            origins[holder].add(origin)
            for target, is_load in flows[holder]:
                if not is_load or origin.parameter in tables:
                    pending.append((target, Origin(origin.parameter, origin.is_loaded or is_load)))
    for opcode, maps in tensor_copies:
        known = [holder for holder in (*maps, *map(_MapAt, maps)) if origins[holder]]
        in_global.append((opcode, known or [_ANY_MAP]))
    found = Accesses()
    for opcode, addresses in in_global:
        reached = {origin for address in addresses for origin in origins[address]}
        found.read |= reached if opcode in _READS else set()
        found.written |= reached if opcode in _WRITES else set()
    return found


def _operands(instruction: Instruction) -> tuple[list[object], list[object], list[object]]:
    """What it takes values from, what it gives them to, and what holds its address in global memory."""
    opcode, *modifiers = instruction.mnemonic.replace("::", ".").split(".")
    addresses = [operand for operand in instruction.operands if isinstance(operand, Address)]
    others = [operand for operand in instruction.operands if not isinstance(operand, Address)]
    if not addresses:
        return _holders(others[1:]), _holders(others[:1]), []
    is_load = not isinstance(instruction.operands[0], Address)
    if "param" in modifiers:
        place = _holders(addresses)
    elif "global" not in modifiers and (opcode in _MATRIX_MOVES or "shared" in modifiers or "local" in modifiers):
        place = [_ON_CHIP]
    elif opcode == "cp":
        return [], [_ON_CHIP], _holders(addresses[1:2])
    else:
        return [], _holders(others[:1]) if is_load else [], _holders(addresses)
    return (place, _holders(others[:1]), []) if is_load else (_holders(others), place, [])
