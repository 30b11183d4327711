"""A recording as the files of a case."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Mapping
from itertools import count
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from numpy.typing import NDArray
from tomlkit.items import Item, Table

from .....model.dtypes import as_dtype
from .....model.layouts.tensor_maps import TensorMap, maps_in
from .....model.ptx.names import demangled, readable_name
from .....model.ptx.syntax import Variable
from ....cases.fields import is_float
from ....cases.tensor_maps import DTYPES, declared_keys
from ....files import Arrays, replacing, write_arrays, write_text
from ..memory.allocations import Allocation
from .arguments import Argument, Number, Pointer, members
from .debug_types import Element
from .recording import RecordedBuffer, RecordedLaunch, Recording

_TABLE_NAMES = re.compile(r"(?i)root|twiddle|table|omega|psi|zeta|modul|lut|const|factor|inverse")
"""A buffer that is only read, and has such a name, is taken to be fixed data. A comment says how to change that."""
_MOST_INLINE = 8
_BYTES = Element(np.dtype(np.uint8))


def _commented(value: Any, remark: str) -> Item:
    item = tomlkit.item(value).comment(remark)
    item.trivia.comment_ws = "  "
    return item


def _trimmed(sizes: tuple[int, ...]) -> int | list[int]:
    length = max((axis + 1 for axis, size in enumerate(sizes) if size > 1), default=1)
    return sizes[0] if length == 1 else list(sizes[:length])


def _shaped(content: NDArray[np.uint8], element: Element) -> NDArray[Any]:
    numbers = content.view(element.dtype)
    if prod(element.shape) == len(numbers):
        return numbers.reshape(element.shape or -1)
    return numbers.reshape(-1, *element.shape) if len(numbers) % prod(element.shape) == 0 else numbers


def _mapped_element(tensor: TensorMap, known: Element | None) -> Element:
    """A map gives a buffer its shape. A pointer says more of its type, since a map has no signed bytes."""
    size = tensor.element_bytes
    dtype = as_dtype(DTYPES.get(tensor.element, f"uint{8 * size}"))
    axes = sorted((stride, count) for stride, count in zip((size, *tensor.strides), tensor.shape) if count > 1)
    counts = tuple(count for _, count in axes)
    is_dense = all(stride == size * prod(counts[:axis]) for axis, (stride, _) in enumerate(axes))
    return Element(known.dtype if known and known.dtype.itemsize == size else dtype, counts[::-1] if is_dense else ())


class CaseWriter:
    def __init__(self, recording: Recording, variable_types: Mapping[Variable, Element | None]) -> None:
        self._recording, self._variable_types = recording, variable_types
        self._names: dict[Allocation | Number | Pointer, str] = {}
        self._pointers: dict[Allocation, list[Pointer]] = {}
        passed = [m for each in recording.launches for argument in each.arguments for m in members(argument)]
        for member in passed:
            if isinstance(member, Pointer):
                self._pointers.setdefault(member.allocation, []).append(member)
            self._name(
                member.allocation if isinstance(member, Pointer) and not member.tensor_map else member, member.name
            )
        for member in passed:
            if isinstance(member, Pointer):
                self._name(member.allocation, f"{member.name}_tensor")
        for allocation, buffer in recording.buffers.items():
            if buffer.variable and not self._is_as_initialised(buffer):
                self._name(allocation, readable_name(buffer.variable.name).rpartition("::")[2])
        self.inputs: Arrays = {}
        self.results: Arrays = {}
        self._data: Arrays = {}
        self._tables = [self._table(thing, name) for thing, name in self._names.items()]

    @staticmethod
    def _is_as_initialised(buffer: RecordedBuffer) -> bool:
        """The compiler's own variables, such as strings, and those that the host has left alone."""
        variable = buffer.variable
        if variable is None or not variable.has_initialiser or buffer.stored.any():
            return False
        words = buffer.before.view(f"u{variable.type.bits // 8}").tolist()
        values = (variable.initial.get(index, 0) for index in range(len(words)))
        return all(
            not isinstance(value, int) or value % (1 << variable.type.bits) == word
            for value, word in zip(values, words)
        )

    def _name(self, thing: Allocation | Number | Pointer, wanted: str) -> None:
        if thing not in self._names:
            stem = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_") or "arg"
            stem = f"{stem}_" if keyword.iskeyword(stem) else stem
            candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            self._names[thing] = next(name for name in candidates if name not in self._names.values())

    def _element(self, allocation: Allocation) -> Element | None:
        """None if the type is not known, or if a size or an offset is no multiple of it."""
        pointers, variable = self._pointers.get(allocation, []), self._recording.buffers[allocation].variable
        element = (
            self._variable_types.get(variable) if variable else next(filter(None, (p.element for p in pointers)), None)
        )
        if tensor := next(filter(None, (pointer.tensor_map for pointer in pointers)), None):
            element = _mapped_element(tensor, element)
        sizes = [allocation.size, *(pointer.offset for pointer in pointers)]
        return element if element and not any(size % element.dtype.itemsize for size in sizes) else None

    def _table(self, thing: Allocation | Number | Pointer, name: str) -> Table:
        table = tomlkit.table()
        table["name"] = name
        if isinstance(thing, Number):
            value = np.frombuffer(thing.content, thing.dtype)[0]
            table["dtype"], table["value"] = thing.dtype.name, float(value) if is_float(thing.dtype) else int(value)
            return table
        if isinstance(thing, Pointer):
            assert thing.tensor_map
            content, element = (
                self._recording.buffers[thing.allocation].before,
                self._element(thing.allocation) or _BYTES,
            )
            table["tensor_map"] = self._names[thing.allocation]
            table.update(declared_keys(thing.tensor_map, thing.offset, element.dtype, _shaped(content, element).shape))
            return table
        buffer, element = self._recording.buffers[thing], self._element(thing)
        if buffer.variable:
            table["variable"] = readable_name(buffer.variable.name)
        table["dtype"] = element.dtype.name if element else _commented("uint8", "its type is not known")
        before, after = (_shaped(content, element or _BYTES) for content in (buffer.before, buffer.after))
        table["shape"] = list(before.shape)
        self._add_role(table, name, buffer, before, after)
        return table

    def _add_role(
        self, table: Table, name: str, buffer: RecordedBuffer, before: NDArray[Any], after: NDArray[Any]
    ) -> None:
        is_stored = bool(buffer.stored.any())
        if buffer.is_fresh and (buffer.holds_unwritten or maps_in(buffer.after.data) or not is_stored):
            table["scratch"] = True
        elif not is_stored and (buffer.variable or _TABLE_NAMES.search(name)):
            table["data"] = _commented(
                self._data_of(name, before), "for a claim about any contents, give a range instead"
            )
        elif not is_stored:
            self.inputs[name] = before
            table.add(tomlkit.comment("range = [0, 100]  # what may be assumed of it"))
        else:
            keeps_start = not buffer.is_fresh and (buffer.start_matters or not buffer.stored.all())
            if keeps_start and buffer.before.any():
                self.inputs[name], table["input"] = before, True
                table.add(tomlkit.comment("input_range = [0, 100]  # what may be assumed of it"))
            elif keeps_start or buffer.variable:
                table["data"] = 0
            self.results[name], table["output"] = after, True
            start = f", in which old({name}) is what it held" if name in self.inputs else ""
            table.add(tomlkit.comment(f'expect = "..."  # what is claimed of it, as a formula{start}'))

    def _data_of(self, name: str, array: NDArray[Any]) -> Any:
        if array.size <= _MOST_INLINE and not is_float(array.dtype):
            return array.ravel().tolist()
        self._data[name] = array
        return f"{name}.npy"

    def _entry(self, argument: Argument) -> str | list[Any]:
        if isinstance(argument, Number) or (isinstance(argument, Pointer) and argument.tensor_map):
            return self._names[argument]
        if not isinstance(argument, Pointer):
            return list(map(self._entry, argument))
        name, element = self._names[argument.allocation], self._element(argument.allocation) or _BYTES
        return f"{name} + {argument.offset // element.dtype.itemsize}" if argument.offset else name

    def _launch_keys(self, recorded: RecordedLaunch) -> Iterator[tuple[str, Any]]:
        function, launch = recorded.function, recorded.launch
        name, symbols = readable_name(function.symbol), function.unit.module.kernels
        is_alone = list(map(readable_name, symbols)).count(name) == 1
        yield "kernel", name if is_alone else _commented(function.symbol, demangled(function.symbol))
        yield from (("grid", _trimmed(launch.grid)), ("block", _trimmed(launch.block)))
        if launch.cluster:
            yield "cluster", _trimmed(launch.cluster)
        if launch.shared_bytes:
            yield "shared_bytes", launch.shared_bytes
        yield "args", list(map(self._entry, recorded.arguments))

    def write(self, folder: Path, build_keys: Mapping[str, Any]) -> None:
        launches, document = self._recording.launches, tomlkit.document()
        for recorded in launches:
            document.add(tomlkit.comment(f"Captured from {recorded.description}".encode(errors="replace").decode()))
        document.update(build_keys)
        if len(launches) == 1:
            document.update(self._launch_keys(launches[0]))
        else:
            document["launch"] = [dict(self._launch_keys(recorded)) for recorded in launches]
        if self._tables:
            document.add(tomlkit.nl())
            document["arg"] = tables = tomlkit.aot()
            tables.extend(self._tables)
        for name, array in self._data.items():
            with replacing(folder / f"{name}.npy") as partial, partial.open("wb") as file:
                np.save(file, array)
        if self.inputs:
            write_arrays(folder / "inputs.npz", self.inputs)
        if self.results and not self._recording.has_faulted:
            write_arrays(folder / "recorded.npz", self.results)
        write_text(folder / "case.toml", document.as_string())
