"""Where buffers and variables lie.

They lie far apart, so that an access past the end of one cannot land in the next, and each is aligned no better than
the hardware guarantees, so that a kernel cannot rely on luck.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from ..errors import LimitError, UnsupportedError
from ..ptx.syntax import Address, Group, Kernel, Operand, Symbol, Unsupported, Variable

WINDOWS = {"global": 0} | {
    space: (1 << 56) + (i << 40) for i, space in enumerate(("shared", "local", "const", "param"))
}
"""What turns an address in a state space into a generic one."""
LASTING_SPACES = ("global", "const")
"""Their variables outlive a launch, so each has one address in all the kernels of its module."""

_GLOBAL_SPACING = 1 << 36
_MAX_GLOBALS = (1 << 16) - 1
_SPACING = 1 << 22
_MAX_VARIABLES = (1 << 31) // _SPACING - 1
_BUFFER_ALIGNMENT = 256
_SHARED_BASE_ALIGNMENT = 1024
_DYNAMIC_SHARED_ALIGNMENT = 16


def buffer_address(index: int) -> int:
    return (_MAX_GLOBALS + 1 + index) * _GLOBAL_SPACING + _BUFFER_ALIGNMENT


def _variables_in(operand: Operand) -> Iterator[Variable]:
    if isinstance(operand, Unsupported):
        raise UnsupportedError(operand.reason)
    if isinstance(operand, Symbol):
        yield operand.variable
        for value in operand.variable.initial or ():
            if isinstance(value, Unsupported) or (isinstance(value, Symbol) and value.variable is not operand.variable):
                yield from _variables_in(value)
    elif isinstance(operand, Address):
        yield from _variables_in(operand.base)
    elif isinstance(operand, Group):
        for member in operand.members:
            yield from _variables_in(member)


def is_dynamic_shared(variable: Variable) -> bool:
    return variable.space == "shared" and variable.count is None


def place_variables(kernel: Kernel) -> dict[Variable, int]:
    operands = (operand for instruction in kernel.instructions for operand in instruction.operands)
    used = [variable for operand in operands for variable in _variables_in(operand)]
    variables = list(dict.fromkeys(kernel.parameters + used))
    addresses: dict[Variable, int] = {}
    for space in WINDOWS:
        residents = [variable for variable in variables if variable.space == space]
        spacing, most = (_GLOBAL_SPACING, _MAX_GLOBALS) if space == "global" else (_SPACING, _MAX_VARIABLES)
        for index, variable in enumerate(residents, 1):
            if space in LASTING_SPACES:
                index = variable.number
            if index > most:
                raise LimitError(f"{kernel.location}: more than {most} .{space} variables")
            if variable.size + variable.alignment > spacing // 2:
                raise LimitError(f"{kernel.location}: .{space} variable {variable.name} is larger than any GPU allows")
            addresses[variable] = index * spacing + _guaranteed_alignment(variable, residents)
    if dynamic := [variable for variable in variables if is_dynamic_shared(variable)]:
        # All `extern __shared__` arrays name the same bytes.
        strictest = max(dynamic, key=lambda variable: variable.alignment)
        addresses |= dict.fromkeys(dynamic, addresses[strictest])
    return addresses


def _guaranteed_alignment(variable: Variable, residents: list[Variable]) -> int:
    if variable.space != "shared":
        return variable.alignment
    # Shared variables are packed from an aligned base, so this much holds in whichever order the assembler puts them.
    packed = gcd(_SHARED_BASE_ALIGNMENT, *(other.size for other in residents if other is not variable))
    return max(variable.alignment, packed, _DYNAMIC_SHARED_ALIGNMENT * is_dynamic_shared(variable))
