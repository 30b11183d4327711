"""Whether a kernel's text looks at the bits of an address, beyond moving it about within one object.

This only decides whether a run is worth repeating at other addresses. A proof follows addresses exactly.
"""

from __future__ import annotations

from collections import defaultdict
from weakref import WeakKeyDictionary

from ...layouts.shared_tiles import CORE_ROWS, SWIZZLES
from ...ptx.syntax import Address, Group, Operand, Register, Symbol, Variable, leaves
from ..launch import POINTER_BYTES, BoundLaunch
from .program import Program, Step

_CARRIERS = ("mov", "cvta", "add", "sub", "mad", "selp", "shfl", "mapa")
"""What they make of an address is again an address, or a difference of two."""
_USERS = ("setp", "isspacep", "call", "getctarank", "tensormap", "wgmma")
"""They leave nothing of it in a register."""
_SWIZZLE_REPEAT = CORE_ROWS * max(SWIZZLES)

_Pointers = tuple[tuple[int, str], ...]
"""Those in one parameter: the position of each, and the name of its buffer."""
_ANSWERS: WeakKeyDictionary[Program, dict[tuple[_Pointers, ...], bool]] = WeakKeyDictionary()
"""Finding one takes about half as long as running the program in one warp."""


def _objects_named(step: Step, pointers: dict[object, _Pointers]) -> set[object]:
    """The variables and buffers whose addresses the step puts into registers."""
    found: set[object] = set()
    for operand in step.instruction.operands:
        if isinstance(operand, Symbol):
            found.add(operand.variable)
        elif isinstance(operand, Address) and isinstance(operand.base, Symbol):
            start, size = operand.base.offset + operand.offset, sum(r.type.bits for r in step.writes) // 8
            held = pointers.get(operand.base.variable, ())
            found.update(name for position, name in held if start - POINTER_BYTES < position < start + size)
    return found


def looks_at_addresses(program: Program, launch: BoundLaunch) -> bool:
    passed = tuple(tuple((each.position, each.buffer.name) for each in value.pointers) for value in launch.values)
    answers = _ANSWERS.setdefault(program, {})
    if passed not in answers:
        answers[passed] = _follow_addresses(program, dict(zip(program.kernel.parameters, passed)))
    return answers[passed]


def _is_address(operand: Operand) -> bool:
    return isinstance(operand, Address) or (isinstance(operand, Group) and operand.bracket == "[")


def _tiles(program: Program) -> dict[Variable, bool]:
    """The shared variables that a descriptor or a tensor copy may use, and whether a swizzle repeats within each."""
    if not any(step.shape or ".tensor." in step.instruction.mnemonic for step in program.steps):
        return {}
    return {
        variable: address % _SWIZZLE_REPEAT == 0
        for variable, address in program.addresses.items()
        if variable.space == "shared" and (variable.count is None or variable.size >= _SWIZZLE_REPEAT // CORE_ROWS)
    }


def _follow_addresses(program: Program, pointers: dict[object, _Pointers]) -> bool:
    """The address of an aligned tile may go through any arithmetic, as it does on its way into a descriptor."""
    if not all((tiles := _tiles(program)).values()):
        return True
    readers: dict[Register, list[Step]] = defaultdict(list)
    pending: list[tuple[Register, set[object]]] = []
    for step in program.steps:
        data = (operand for operand in step.instruction.operands if not _is_address(operand))
        for register in set(step.reads).intersection(leaves(data)):
            readers[register].append(step)
        if named := _objects_named(step, pointers):
            pending += [(register, named) for register in step.writes]
    objects: dict[object, set[object]] = defaultdict(set)
    """For each register, those into which it may point."""
    comparisons: set[Step] = set()
    while pending:
        register, named = pending.pop()
        if named <= objects[register]:
            continue
        objects[register] |= named
        for step in readers[register]:
            opcode, mnemonic = step.instruction.mnemonic.partition(".")[0], step.instruction.mnemonic
            if opcode in ("setp", "sub"):
                comparisons.add(step)
            is_of_tiles = step.is_arithmetic and named <= tiles.keys()
            if opcode in _CARRIERS or (opcode == "cvt" and ".f" not in mnemonic) or (is_of_tiles and opcode != "setp"):
                pending += [(written, named) for written in step.writes]
            elif opcode not in _USERS:
                return True
    for step in comparisons:
        first, second = step.instruction.operands[1:3]
        takes_a_number = second == 0 or (step.instruction.mnemonic.startswith("sub") and not objects[second])
        if objects[first] != objects[second] and not takes_a_number:
            return True
    return False
