"""The case that is written for a kernel from its signature alone, with each guess marked."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from ...backends.c_signature import c_signature
from ...backends.capture.triton.accesses import Origin, find_accesses
from ...backends.cases.case import Case
from ...backends.signature import Parameter, signature
from ...model.errors import InputError
from ...model.ptx import Kernel

_ELEMENTS = 256
"""The guess for every length, integer and block, with which a kernel that gives a thread one element runs as it is."""
_BOX = 16
"""The guess for each side of a tensor map's box, and of its tensor."""


def _fields(parameter: Parameter) -> list[str]:
    """A struct passed by value stands as words of its alignment."""
    width = min(8, parameter.alignment)
    return [f"{parameter.name}_{number}" for number in range(parameter.size // width)]


def _is_struct(parameter: Parameter) -> bool:
    return not parameter.is_pointer and parameter.dtype is None and not parameter.is_tensor_map


def _commented(value: Any, remark: str) -> Item:
    item = tomlkit.item(value).comment(remark)
    item.trivia.comment_ws = "  "
    return item


def _guess(value: Any) -> Item:
    return _commented(value, "a guess")


def _struct_tables(parameter: Parameter) -> Iterator[Table]:
    fields = _fields(parameter)
    for field in fields:
        table = tomlkit.table()
        table["name"] = _commented(field, "part of a struct: declare its real fields, and list them in args")
        table["dtype"] = f"uint{8 * parameter.size // len(fields)}"
        table["value"] = 0
        yield table


def _table(parameter: Parameter, shape: Sequence[int] = (_ELEMENTS,)) -> Table:
    table = tomlkit.table()
    table["name"] = parameter.name
    table["dtype"] = parameter.dtype or _guess("uint32")
    if not parameter.is_pointer:
        is_wide_integer = "int" in str(parameter.dtype) and parameter.size > 1
        table["value"] = _guess(_ELEMENTS if is_wide_integer else 1)
        return table
    table["shape"] = _guess(list(shape))
    if parameter.is_const:
        table.add(tomlkit.comment("range = [0, 100]  # what may be assumed of it"))
    else:
        table["output"] = True
        reading = "if the kernel also reads it; if it only reads it, remove output instead"
        table.add(tomlkit.comment(f"input = true  # {reading}"))
        table.add(tomlkit.comment('expect = "..."  # what is claimed of it, as a formula'))
    return table


def _map_tables(parameter: Parameter, number: int, kernel: Kernel) -> Iterator[Table]:
    """The map, and the buffer that it is a map of."""
    ranks = (re.search(r"\.bulk\.tensor.*\.([1-5])d", instruction.mnemonic) for instruction in kernel.instructions)
    sides = [_BOX] * next((int(found[1]) for found in ranks if found), 2)
    is_written = Origin(number) in find_accesses(kernel, frozenset([number]), frozenset()).written
    tensor = replace(parameter, name=f"{parameter.name}_tensor", is_pointer=True, is_const=not is_written)
    table = tomlkit.table()
    table["name"], table["tensor_map"] = parameter.name, tensor.name
    table["box"], table["swizzle"] = _guess(sides), _commented(0, "a guess: 0, 32, 64 or 128 bytes")
    yield from (table, _table(tensor, sides))


def _tables(parameter: Parameter, number: int, kernel: Kernel | None) -> Iterable[Table]:
    if kernel and parameter.is_tensor_map:
        return _map_tables(parameter, number, kernel)
    return _struct_tables(parameter) if _is_struct(parameter) else [_table(parameter)]


def _block(kernel: Kernel) -> list[int] | Item:
    limits = kernel.launch_limits
    if "reqntid" in limits:
        return list(limits["reqntid"])
    return _guess(min(_ELEMENTS, prod(limits.get("maxntid", [_ELEMENTS]))))


def _relative(path: Path, folder: Path) -> str:
    name = Path(os.path.relpath(path, folder)).as_posix()
    if any("\ud800" <= character <= "\udfff" for character in name):
        raise InputError(f"a case.toml cannot name {name}, which is not UTF-8: rename it")
    return name


def starting_case(case: Case, folder: Path) -> str:
    if case.build.is_c:
        kernel, (name, parameters) = None, c_signature(case)
    else:
        name, kernel, parameters = signature(case)
    document = tomlkit.document()
    sources = [_relative(path, folder) for path in case.sources]
    document["source"] = sources if len(sources) > 1 else sources[0]
    document["kernel" if kernel else "function"] = name
    if case.include:
        document["include"] = [_relative(path, folder) for path in case.include]
    if case.defines:
        document["defines"] = defines = tomlkit.inline_table()
        defines.update(case.defines)
    for key, value in {"compiler": case.compiler, "flags": list(case.flags), "arch": case.arch}.items():
        if value:
            document[key] = value
    if kernel:
        cluster = kernel.launch_limits.get("reqnctapercluster")
        document["grid"] = _guess(list(cluster) if cluster else 1)
        document["block"] = _block(kernel)
        if "explicitcluster" in kernel.launch_limits and not cluster:
            document["cluster"] = _guess(1)
        document.add(tomlkit.comment("shared_bytes = 0"))
    if any(_is_struct(p) or p.is_tensor_map for p in parameters):
        document["args"] = [_fields(p) if _is_struct(p) else p.name for p in parameters]
    tables = tomlkit.aot()
    for number, parameter in enumerate(parameters):
        tables.extend(_tables(parameter, number, kernel))
    if parameters:
        document["arg"] = tables
    return document.as_string()
