"""A launch as a case writes it, and the call that results once its defaults and names are resolved."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from ...model.errors import InputError, suggestion
from ...model.execution.launch import POINTER_BYTES, Dimensions
from .errors import CaseError, at_key
from .fields import whole_numbers
from .parts.plan import Call, Member, Passed, PlannedArgument, PlannedBuffer, PlannedElement, PlannedScalar, Start

_MAX_GRID = (1 << 31) - 1
_ENTRY = re.compile(r"\s*([^\s+\[-]+)\s*(?:\+\s*(\d{1,18})\s*|\[(\d{1,18})\]\s*)?")


@dataclass
class Launch:
    """What is left out comes from the case."""

    kernel: str | None = None
    grid: Sequence[int] | int | None = None
    block: Sequence[int] | int | None = None
    shared_bytes: int | None = None
    args: Sequence[Any] | None = None
    """One entry per parameter: "a", "a + 256" (in elements), "a[0]" (by value), or a list of entries for a struct."""
    blocks: Sequence[int | Sequence[int]] | None = None
    """The only blocks that the emulator runs, each by its number or its coordinates."""
    cluster: Sequence[int] | int | None = None
    """In blocks. A kernel with `__cluster_dims__` needs none."""


Passable = Mapping[str, PlannedArgument | Passed]
"""By name. A tensor map has only one way to be passed."""


def resolve(launch: Launch, arguments: Passable) -> Call:
    if not isinstance(launch.kernel, str | None):
        raise CaseError(f"kernel must be a name in quotes, not {launch.kernel!r}", "kernel")
    grid, block = _dimensions("grid", launch.grid), _dimensions("block", launch.block)
    (shared_bytes,) = whole_numbers("shared_bytes", launch.shared_bytes, range(1, 2), least=0)
    if not isinstance(launch.args, list | tuple | None):
        raise CaseError('args must be a list, as in args = ["a", "tmp + 256", "n"]', "args")
    parameters = [name for name, argument in arguments.items() if not _is_variable(argument)]
    with at_key("args"):
        passed = _each_passed(parameters if launch.args is None else launch.args, arguments)
    cluster = None if launch.cluster is None else _dimensions("cluster", launch.cluster)
    return Call(launch.kernel, grid, block, shared_bytes, passed, _chosen(launch.blocks, grid), cluster)


def _is_variable(argument: PlannedArgument | Passed) -> bool:
    return isinstance(argument, PlannedBuffer) and argument.variable is not None


def _dimensions(key: str, sizes: object) -> Dimensions:
    x, y, z, *_ = *whole_numbers(key, sizes, range(1, 4), least=1), 1, 1
    if max(x, y, z) > _MAX_GRID:
        raise CaseError(f"{key} {sizes} is larger than any GPU allows", key)
    return x, y, z


def _chosen(blocks: object, grid: Dimensions) -> tuple[int, ...] | None:
    if blocks is None:
        return None
    if not (isinstance(blocks, list | tuple | range) and blocks):
        raise CaseError("blocks must list block numbers or coordinates, as in blocks = [0, [3, 1]]", "blocks")
    numbers = set()
    for number, entry in enumerate(blocks):
        x, y, z, *_ = *whole_numbers("blocks", entry, range(1, 4), least=0), 0, 0
        limits = grid if isinstance(entry, list | tuple) else (prod(grid), 1, 1)
        if any(index >= limit for index, limit in zip((x, y, z), limits)):
            raise CaseError(f"blocks has {entry}, which is outside the grid {list(grid)}", "blocks", number)
        numbers.add(x + grid[0] * (y + grid[1] * z))
    return tuple(sorted(numbers)) if len(numbers) < prod(grid) else None


def _each_passed(entries: Sequence[object], arguments: Passable) -> tuple[Passed, ...]:
    passed = []
    for number, entry in enumerate(entries):
        with at_key(number):
            passed.append(_passed(entry, arguments))
    return tuple(passed)


def _passed(entry: object, arguments: Passable) -> Passed:
    if isinstance(entry, list | tuple) and entry:
        return _struct(_each_passed(entry, arguments))
    match = _ENTRY.fullmatch(entry) if isinstance(entry, str) else None
    if match is None:
        raise InputError(f'args has {entry!r}: write the name of an [[arg]], "a + 4", "a[0]", or a list for a struct')
    name, offset = match[1], int(match[2] or 0)
    if name not in arguments:
        raise InputError(f"args names {name}, which no [[arg]] declares: {suggestion(name, arguments)}")
    argument = arguments[name]
    if _is_variable(argument):
        raise InputError(f"args names {name}, which is a variable: the kernel reaches it by itself")
    if match[3]:
        argument = _element(name, argument, int(match[3]))
    if not isinstance(argument, PlannedBuffer) and match[2]:
        kind = "a scalar" if isinstance(argument, PlannedScalar) else "a tensor map"
        raise InputError(f"args adds an offset to {name}, which is {kind}: declare another one")
    if isinstance(argument, Passed):
        return argument
    if isinstance(argument, PlannedBuffer) and offset > argument.size:
        raise InputError(f"args has {entry}, but {name} has only {argument.size} elements")
    size = argument.dtype.itemsize if isinstance(argument, PlannedScalar) else POINTER_BYTES
    return Passed(match[0].strip(), (Member(0, argument, offset),), size, size)


def _element(name: str, argument: PlannedArgument | Passed, index: int) -> PlannedElement:
    text = f"{name}[{index}]"
    if not isinstance(argument, PlannedBuffer) or argument.start is not Start.INPUT or argument.is_output:
        raise InputError(f"args has {text}, but only an element of a plain input can be passed by value")
    if argument.secret:
        raise InputError(f"args has {text}, but a secret cannot be passed by value: pass a pointer to it")
    if index >= argument.size:
        raise InputError(f"args has {text}, but {name} has only {argument.size} elements")
    return PlannedElement(text, argument.dtype, bytes(argument.dtype.itemsize), name, index)


def _struct(fields: Sequence[Passed]) -> Passed:
    """Laid out as C does: each field at a multiple of its alignment, and the whole padded to the largest."""
    members, end = [], 0
    for field in fields:
        end += -end % field.alignment
        members += [replace(member, position=end + member.position) for member in field.members]
        end += field.size
    alignment, text = max(field.alignment for field in fields), f"[{', '.join(field.text for field in fields)}]"
    return Passed(text, tuple(members), end + -end % alignment, alignment, is_struct=True)
