"""Where buffers and variables lie.

They lie far apart, so that an access past the end of one cannot land in the next, and each is aligned no better than
the hardware guarantees, so that a kernel cannot rely on luck.

Hopper's instructions leave less room, so a kernel that uses them has its shared variables *packed*. As on a GPU, the
bits of a shared address from 24 up are then the rank of its block in the cluster. A descriptor keeps only the low 18,
so each variable that could hold a tile has a stretch of their values to itself, and the bits between keep them apart.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import gcd
from typing import Any

from ...domains.placement import RANK_MASK, RANK_SHIFT, Placement
from ...errors import LimitError, UnsupportedError
from ...layouts.shared_tiles import DESCRIBED_BITS
from ...ptx.names import readable_name
from ...ptx.syntax import DeviceFunction, Kernel, Symbol, Unsupported, Variable, leaves
from ..launch import MAX_BUFFER_BYTES, BoundLaunch

WINDOW_BITS = 40
WINDOWS = {"global": 0} | {
    space: (1 << 56) + (i << WINDOW_BITS) for i, space in enumerate(("shared", "local", "const", "param"))
}
"""What turns an address in a state space into a generic one."""
LASTING_SPACES = ("global", "const")
"""Their variables outlive a launch, so each has one address in all the kernels of its module."""

INDEX_REACH = 16 << 32
"""The farthest that a 32-bit index of the widest elements can lead."""
_GLOBAL_SPACING = MAX_BUFFER_BYTES + 2 * INDEX_REACH
"""So an index that wrapped around lands in no other buffer, nor within the reach of one. It is a power of two."""
_MAX_GLOBALS = (1 << 16) - 1
_SPACING = 1 << 22
_SHORT_ADDRESSES = 1 << 31
_MAX_BYTES = {"global": 1 << 31, "shared": 1 << 20, "local": 1 << 19, "const": 1 << 16, "param": 1 << 15}
"""Of one variable."""
BUFFER_ALIGNMENT = 256
"""What `cudaMalloc` guarantees."""
_WINDOW_ALIGNMENT = 1 << 20
"""A window keeps the alignment of every variable, and none may ask for more than this."""
_SHARED_BASE_ALIGNMENT = 1024
_DYNAMIC_SHARED_ALIGNMENT = 16
_SLOT = 1 << DESCRIBED_BITS
_UNDESCRIBED = 1 << (RANK_SHIFT - 1)
"""Where the packed variables start that no descriptor can name."""
_SMALLEST_TILE = 128
_PACKING = re.compile(r"wgmma|mapa|getctarank|barrier\.cluster|.*(async\.bulk|shared::cluster)|(st|red)\.async")


def packs_shared(kernel: Kernel) -> bool:
    has_cluster = not {"reqnctapercluster", "explicitcluster"}.isdisjoint(kernel.launch_limits)
    return has_cluster or any(map(_PACKING.match, {instruction.mnemonic for instruction in kernel.instructions}))


def in_block(addresses: Any, ranks: Any) -> Any:
    """The packed shared addresses, or generic ones, of the same bytes in the blocks of these ranks."""
    return (addresses & ~RANK_MASK) | (ranks << RANK_SHIFT)


def rank_of(addresses: Any) -> Any:
    return (addresses & RANK_MASK) >> RANK_SHIFT


def place_buffer(name: str, size: int, index: int, elsewhere: bool) -> Placement:
    address = (_MAX_GLOBALS + 1 + index) * _GLOBAL_SPACING + BUFFER_ALIGNMENT
    if elsewhere:
        address = (4 * _MAX_GLOBALS - index) * _GLOBAL_SPACING
    return Placement(name, "global", address, size, BUFFER_ALIGNMENT, BUFFER_ALIGNMENT)


def place_variable(
    variable: Variable, address: int, launch: BoundLaunch | None, elsewhere: bool, packs: bool = False
) -> Placement:
    """`address` is the usual one, whose lowest set bit is its guaranteed alignment. Lasting ones need no launch."""
    alignment, is_packed = address & -address, packs and variable.space == "shared"
    if elsewhere and is_packed:
        address += alignment
    elif elsewhere:
        end = (_MAX_GLOBALS + 1) * _GLOBAL_SPACING if variable.space == "global" else _SHORT_ADDRESSES
        address = end - (address - alignment)
    size = launch.shared_bytes if launch and is_dynamic_shared(variable) else variable.size
    number = launch.number if launch and variable.space not in LASTING_SPACES else None
    name = readable_name(variable.name)
    is_describable = is_packed and address < _UNDESCRIBED
    return Placement(name, variable.space, address, size, alignment, variable.alignment, number, is_describable)


def symbol_address(symbol: Symbol, usual: Mapping[Variable, int], elsewhere: bool) -> int:
    """As a 64-bit word."""
    return (place_variable(symbol.variable, usual[symbol.variable], None, elsewhere).address + symbol.offset) % (
        1 << 64
    )


def place_window(space: str) -> Placement:
    return Placement(space, "window", WINDOWS[space], 1 << WINDOW_BITS, _WINDOW_ALIGNMENT, _WINDOW_ALIGNMENT)


def _used_variables(kernel: Kernel) -> list[Variable]:
    """Those that the kernel names, and those that their initial values point to."""
    used = dict.fromkeys(kernel.parameters)
    for instruction in kernel.instructions:
        pending = list(leaves(instruction.operands))
        while pending:
            operand = pending.pop(0)
            if isinstance(operand, Unsupported):
                raise UnsupportedError(operand.reason)
            if isinstance(operand, DeviceFunction):
                raise UnsupportedError(f"{instruction.location}: pointers to functions are not supported")
            if isinstance(operand, Symbol) and operand.variable not in used:
                used[operand.variable] = None
                pending += [value for value in operand.variable.initial.values() if not isinstance(value, int)]
    return list(used)


def is_dynamic_shared(variable: Variable) -> bool:
    return variable.space == "shared" and variable.count is None


def place_variables(kernel: Kernel) -> dict[Variable, int]:
    variables = _used_variables(kernel)
    addresses: dict[Variable, int] = {}
    for space in WINDOWS:
        residents = [variable for variable in variables if variable.space == space]
        if space == "shared" and packs_shared(kernel):
            addresses |= _packed(kernel, residents)
            continue
        numbers = (
            [variable.number for variable in residents] if space in LASTING_SPACES else range(1, len(residents) + 1)
        )
        spacing = _spacing(space, len(residents))
        most = _MAX_GLOBALS if space == "global" else _SHORT_ADDRESSES // spacing - 1
        for number, variable in zip(numbers, residents):
            if max(variable.size, variable.alignment) > (limit := min(_MAX_BYTES[space], spacing // 4)):
                raise LimitError(
                    f"{kernel.location}: .{space} variable {variable.name} needs more than {limit:,} bytes"
                )
            if number > most:
                raise LimitError(f"{kernel.location}: more than {most} .{space} variables")
            addresses[variable] = number * spacing + _guaranteed_alignment(variable, residents)
    if dynamic := [variable for variable in variables if is_dynamic_shared(variable)]:
        # All `extern __shared__` arrays name the same bytes.
        strictest = max(dynamic, key=lambda variable: variable.alignment)
        addresses |= dict.fromkeys(dynamic, addresses[strictest])
    return addresses


def _packed(kernel: Kernel, residents: list[Variable]) -> dict[Variable, int]:
    """Each lies at an odd multiple of its alignment, with room to move to the next even one. Dynamic ones go last."""
    addresses, end, others = {}, 0, []
    dynamic = sorted(filter(is_dynamic_shared, residents), key=lambda variable: -variable.alignment)
    for variable in [*(each for each in residents if each not in dynamic), *dynamic[:1]]:
        alignment, slot = _guaranteed_alignment(variable, residents), (len(addresses) + 1) * _SLOT
        start = end + (alignment - end) % (2 * alignment)
        has_room = start + alignment + variable.size <= _SLOT and slot < _UNDESCRIBED - _SLOT
        if variable in dynamic or (variable.size >= _SMALLEST_TILE and has_room):
            addresses[variable], end = slot + start, start + alignment + variable.size
        else:
            others.append(variable)
    spacing = _UNDESCRIBED >> len(others).bit_length()
    for number, variable in enumerate(others):
        alignment = _guaranteed_alignment(variable, residents)
        if max(variable.size, alignment) > spacing // 4:
            raise LimitError(f"{kernel.location}: too many .shared variables beside Hopper's instructions")
        addresses[variable] = _UNDESCRIBED + number * spacing + alignment
    return addresses | {variable: addresses[dynamic[0]] for variable in dynamic}


def _spacing(space: str, count: int) -> int:
    """Outside global memory an address has 32 bits, so many variables lie closer, as in a build for debugging."""
    if space in LASTING_SPACES:
        return _GLOBAL_SPACING if space == "global" else _SPACING
    return min(_SPACING, _SHORT_ADDRESSES >> count.bit_length())


def _guaranteed_alignment(variable: Variable, residents: list[Variable]) -> int:
    if variable.space != "shared":
        return variable.alignment
    # Shared variables are packed from an aligned base, so this much holds in whichever order the assembler puts them.
    packed = gcd(_SHARED_BASE_ALIGNMENT, *(other.size for other in residents if other is not variable))
    if is_dynamic_shared(variable):
        return max(variable.alignment, packed, _DYNAMIC_SHARED_ALIGNMENT)
    return max(variable.alignment, packed)
