"""The bytes of a launch's parameters, as the named numbers and pointers that a case passes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress
from math import gcd
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .....model.execution.launch import POINTER_BYTES, BoundLaunch, ByValue
from .....model.layouts.tensor_maps import MAP_ALIGNMENT, MAP_BYTES, MapError, TensorMap, decoded
from .....model.ptx.syntax import Variable
from ....signature import parameter_names
from ..device import Device
from ..memory.allocations import Allocation
from ..modules import Function
from .debug_types import DebugTypes, Element, Field, Parameter

_DEEPEST_NAME = 2
"""The fields of a struct that is nested deeper, as tuples are, go by their numbers."""
_MAP = np.dtype(f"V{MAP_BYTES}")


class Number(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    content: bytes


class Pointer(NamedTuple):
    name: str
    allocation: Allocation
    offset: int
    element: Element | None
    tensor_map: TensorMap | None = None
    """If it is no plain pointer, but a map of the tensor that starts there."""


PADDING = Number("padding", np.dtype(np.uint8), b"\0")
Argument = Number | Pointer | tuple[Number | Pointer, ...]
"""A plain tuple is a struct."""


def members(argument: Argument) -> tuple[Number | Pointer, ...]:
    return (argument,) if isinstance(argument, Number | Pointer) else argument


def _untyped_fields(variable: Variable) -> list[Field]:
    """PTX knows only sizes, and whether a single number is a float."""
    width = gcd(variable.size, max(variable.alignment, variable.type.bits // 8), POINTER_BYTES)
    dtype = np.dtype(f"{'f' if variable.type.kind == 'f' else 'u'}{width}")
    if variable.size == width:
        return [Field((), 0, dtype)]
    return [Field((str(number),), at, dtype) for number, at in enumerate(range(0, variable.size, width))]


def _fits(fields: list[Field], variable: Variable) -> bool:
    """Whether a case's own layout of a struct can give each field its place."""
    end = 0
    for field in fields:
        if field.offset < end or field.offset % field.dtype.itemsize or variable.size % field.dtype.itemsize:
            return False
        end = field.offset + field.dtype.itemsize
    return end <= variable.size


def _with_maps(fields: list[Field], starts: Iterable[int]) -> list[Field]:
    """One field takes the place of each tensor map's words."""
    for start in starts:
        is_inside = [start <= field.offset < start + MAP_BYTES for field in fields]
        path = next((field.path for field in compress(fields, is_inside)), ())
        path = path[:-2] if path[-2:-1] == ("opaque",) else path
        fields = [*(field for field, inside in zip(fields, is_inside) if not inside), Field(path, start, _MAP)]
    return sorted(fields, key=lambda field: field.offset)


def _alignment(field: Field) -> int:
    return min(field.dtype.itemsize, MAP_ALIGNMENT)


class Signatures:
    def __init__(self, device: Device, program: Path) -> None:
        self._device, self.types = device, DebugTypes(program)
        self._known: dict[Function, list[tuple[str, list[Field]]]] = {}

    def _source_names(self, function: Function, count: int) -> list[str]:
        """nvcc renames the parameters of a stub that is no template."""
        place = self._device.places.of((function.stub + 1,))
        text = Path(place.path).read_text(errors="replace") if place and Path(place.path).is_file() else ""
        return parameter_names(text, function.name, count)

    def _read(self, function: Function) -> Iterator[tuple[str, list[Field]]]:
        variables = function.kernel.parameters
        declared = self.types.parameters(function.stub - self._device.process.base)
        if declared is None or len(declared) != len(variables):
            declared = [Parameter("", None)] * len(variables)
        for (name, fields), other_name, variable in zip(
            declared, self._source_names(function, len(variables)), variables
        ):
            fields = None if fields is None else sorted(fields, key=lambda field: field.offset)
            is_typed = fields is not None and _fits(fields, variable)
            name = other_name if re.fullmatch(r"(__cuda_\d+)?", name) else name
            yield name, fields or [] if is_typed else _untyped_fields(variable)

    def arguments(self, function: Function, launch: BoundLaunch) -> tuple[Argument, ...]:
        """What lies between a struct's fields is left out, since the host's stack may have had anything there."""
        if function not in self._known:
            self._known[function] = list(self._read(function))
        return tuple(self._argument(*known, value) for known, value in zip(self._known[function], launch.values))

    def _argument(self, name: str, fields: list[Field], value: ByValue) -> Argument:
        content, maps = value.content, dict(self._maps(value))
        fields = _with_maps(fields, maps)

        def member(name: str, field: Field) -> Number | Pointer:
            if field.dtype == _MAP:
                return maps[field.offset]._replace(name=name)
            piece = content[field.offset : field.offset + field.dtype.itemsize]
            pointer = self._pointer(name, piece, field.points_to) if field.dtype.kind in "iu" else None
            return pointer or Number(name, field.dtype, piece)

        if len(fields) == 1 and fields[0].dtype.itemsize == len(content):
            return member(name, fields[0])
        pieces, end = [], 0
        paths = [list(filter(None, field.path)) for field in fields]
        if max(map(len, paths), default=0) > _DEEPEST_NAME:
            paths = [[str(number)] for number in range(len(fields))]
        for field, path in zip(fields, paths):
            # A case aligns each field by itself.
            pieces += [PADDING] * max(0, field.offset - end - _alignment(field) + 1)
            pieces.append(member("_".join([name, *path]), field))
            end = field.offset + field.dtype.itemsize
        return *pieces, *[PADDING] * max(0, len(content) - end - max(map(_alignment, fields), default=1) + 1)

    def _maps(self, value: ByValue) -> Iterator[tuple[int, Pointer]]:
        """By their places. One that is damaged, or of no live memory, stays bytes."""
        for at in value.tensor_maps:
            if pointer := self._pointer("", value.content[at : at + POINTER_BYTES], None):
                with suppress(MapError):
                    yield at, pointer._replace(tensor_map=decoded(value.content[at : at + MAP_BYTES]))

    def _pointer(self, name: str, word: bytes, element: Element | None) -> Pointer | None:
        for _, allocation in self._device.allocations.pointed_to(word):
            offset = int.from_bytes(word, "little") - allocation.address
            if not allocation.freed and 0 <= offset <= allocation.size:
                return Pointer(name, allocation, offset, element)
        return None
