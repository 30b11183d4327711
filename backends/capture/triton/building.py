"""From a launch that Triton would have made to a case."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.architectures import WARP_SIZE, Architecture
from ....model.errors import InputError, UnsupportedError
from ....model.execution.launch import POINTER_BYTES
from ....model.instructions import decode
from ....model.layouts.shared_tiles import PIECE_BYTES
from ....model.ptx import Kernel, parse
from ...cases.declarations import Declaration, InPlace, Input, Output, Scalar, Scratch, Table
from ...cases.launches import Launch
from ...cases.tensor_maps import TensorMap, declared_keys
from ...files import check_memory
from .arrays.buffers import StorageBuffer, lay_out
from .arrays.storage import HostArray
from .arrays.views import View
from .case import TritonCase
from .driver import TritonLaunch
from .library import triton_module
from .parameters import NULL, Parameters, find_parameters
from .pointers import Entry, Pointer, find_pointers

_STORE_POINTER = Path(__file__).with_name("store_pointer.ptx")
_LAST_WHOLLY_MODELLED = 90
_OTHER_ARCH = 'Pass arch="sm_90", for which Triton does without.'


@dataclass(frozen=True)
class Captured:
    case: TritonCase
    buffers: Sequence[StorageBuffer]
    """Without the tables of pointers."""


@lru_cache(maxsize=16)
def _parsed(ptx: str, name: str, architecture: Architecture) -> Kernel:
    kernel = parse(ptx, f"{name}.ptx").kernels[name]
    if architecture.capability > _LAST_WHOLLY_MODELLED:
        # A run would refuse it too, but by then another `arch` no longer compiles it again.
        try:
            decode(kernel, architecture)
        except UnsupportedError as error:
            raise UnsupportedError(f"{str(error).partition(' Compile for')[0]} {_OTHER_ARCH}") from None
    return kernel


def _kernel(compiled: Any, architecture: Architecture) -> Kernel:
    metadata = compiled.metadata
    if "ptx" not in compiled.asm:
        raise InputError(f"Triton kept no PTX of {compiled.name}: unset TRITON_STORE_BINARY_ONLY, and clear its cache")
    if metadata.instrumentation_mode:
        raise UnsupportedError("Triton's instrumentation is not supported: unset TRITON_INSTRUMENTATION_MODE")
    return _parsed(compiled.asm["ptx"], compiled.name, architecture)


def _source(compiled: Any, stores_pointers: bool) -> Path:
    """It lies in Triton's cache."""
    ptx = compiled.asm["ptx"] + (_STORE_POINTER.read_text() if stores_pointers else "")
    cache = triton_module("runtime.cache").get_cache_manager(hashlib.sha256(ptx.encode()).hexdigest())
    name = f"{compiled.name[:150]}.ptx"
    return Path(cache.get_file(name) or cache.put(ptx, name, binary=False))


def _declaration(buffer: StorageBuffer, contents: NDArray[Any], read: set[str], written: set[str]) -> Declaration:
    head = buffer.name, buffer.dtype, buffer.shape
    limits = (0, 1) if all(array.type_name == "bool" for array in buffer.storage.arrays) else None
    if written.isdisjoint(buffer.views):
        return Input(*head, range=limits)
    if not read.isdisjoint(buffer.views):
        return InPlace(*head, input_range=limits)
    return Output(*head, data=contents if contents.view(f"u{contents.itemsize}").any() else None)


def _table(buffer: StorageBuffer, entries: Sequence[Entry]) -> Table:
    """With zeros in place of this machine's addresses."""
    data = buffer.memory.copy()
    for place, _ in entries:
        if place.storage is buffer.storage:
            start = place.address - buffer.storage.span.start
            data.reshape(-1).view(np.uint8)[start : start + POINTER_BYTES] = 0
    return Table(buffer.name, buffer.dtype, buffer.shape, data)


def _blocks(launch: TritonLaunch) -> tuple[int, int, int]:
    """Each of Triton's programs is a cluster."""
    x, y, z = launch.grid
    return x * launch.compiled.metadata.num_ctas, y, z


def _scratch(parameters: Parameters, launch: TritonLaunch) -> Iterator[Declaration]:
    """Triton's launcher gives a null pointer where none is needed."""
    for kind in ("global_scratch", "profile_scratch"):
        name, size = parameters.unused(kind), getattr(launch.compiled.metadata, f"{kind}_size") * prod(_blocks(launch))
        yield Scratch(name, "uint8", (size,)) if size else Scalar(name, NULL.dtype, 0)


def _map_start(name: str, pointer: Pointer) -> int:
    if (start := pointer.address - pointer.storage.span.start) % PIECE_BYTES:
        raise InputError(f"the tensor of {name} starts at byte {start} of its allocation, and needs a multiple of 16")
    return start


def _notes(launch: TritonLaunch, parameters: Parameters, buffers: Sequence[StorageBuffer]) -> Iterator[str]:
    metadata = launch.compiled.metadata
    options = f"num_warps = {metadata.num_warps}, num_stages = {metadata.num_stages}"
    yield f"{launch.compiled.src.name}, compiled by Triton {metadata.triton_version} with {options}."
    if parameters.constants:
        yield f"Compiled in: {', '.join(f'{name} = {value!r}' for name, value in parameters.constants.items())}."
    if parameters.multiples_of_16:
        yield f"The code relies on these being multiples of 16: {', '.join(parameters.multiples_of_16)}."
    for buffer in buffers:
        for name, view in buffer.views.items():
            if name != buffer.name:
                yield f"{name} is {_described(view, buffer)}."


def _described(view: View, buffer: StorageBuffer) -> str:
    if view.dtype == buffer.dtype and (formula := view.formula(buffer.name, buffer.shape)):
        return formula
    layout = f"shape {list(view.shape)} and strides {list(view.strides)}"
    return f"{view.dtype.name} from element {view.offset} of {buffer.name}, with {layout}"


def is_empty(launch: TritonLaunch) -> bool:
    """Triton then launches nothing."""
    if not all(isinstance(size, Integral) and size >= 0 for size in launch.grid):
        raise InputError(f"the grid of {launch.compiled.name} must be made of whole numbers, not {launch.grid}")
    return 0 in launch.grid


def build_case(launch: TritonLaunch, architecture: Architecture, pointed_to: Mapping[str, HostArray]) -> Captured:
    """`pointed_to` has the arrays whose addresses may be passed as integers. Those that are not are left out."""
    kernel, parameters = _kernel(launch.compiled, architecture), find_parameters(launch)
    scratch = list(_scratch(parameters, launch))
    if len(kernel.parameters) != len(parameters.passed) + len(scratch):
        raise UnsupportedError(f"Triton {triton_module().__version__} gives {kernel.name} parameters that are unknown")
    pointers = find_pointers(parameters, pointed_to)
    read, written = pointers.accessed_by(kernel)
    check_memory("a copy of the arguments", sum(len(storage.span) for storage in pointers.storages))
    buffers = {storage: lay_out(storage, pointers.names, written, parameters.unused) for storage in pointers.storages}
    arrays = [buffer for storage, buffer in buffers.items() if storage not in pointers.tables]
    contents = {buffer.name: buffer.memory.copy() for buffer in arrays}
    arguments = [_declaration(buffer, contents[buffer.name], read, written) for buffer in arrays]
    arguments += [_table(buffers[storage], pointers.entries) for storage in pointers.tables]
    args = []
    for name, value in parameters.passed.items():
        if tensor := parameters.tensor_maps.get(name):
            buffer = buffers[(pointer := pointers.passed[name]).storage]
            keys = declared_keys(tensor, _map_start(name, pointer), buffer.dtype, buffer.shape)
            arguments.append(TensorMap(parameters.unused(f"{name}_map"), buffer.name, **keys))
            args.append(arguments[-1].name)
        elif pointer := pointers.passed.get(name):
            args.append(buffers[pointer.storage].pointer_to(pointer.address))
        else:
            assert isinstance(value, np.generic)
            arguments.append(Scalar(name, value.dtype, value.item()))
            args.append(name)
    storing = [
        Launch("warpproof_store_pointer", 1, 1, 0, [buffers[each.storage].pointer_to(each.address) for each in entry])
        for entry in pointers.entries
    ]
    cluster = launch.compiled.metadata.num_ctas if launch.compiled.metadata.num_ctas > 1 else None
    case = TritonCase(
        _source(launch.compiled, bool(storing)),
        [*arguments, *scratch],
        kernel=kernel.name,
        grid=_blocks(launch),
        cluster=None if storing else cluster,
        block=launch.compiled.metadata.num_warps * WARP_SIZE,
        shared_bytes=launch.compiled.metadata.shared,
        args=[*args, *(each.name for each in scratch)],
        launches=[*storing, Launch(cluster=cluster)] if storing else (),
        arch=architecture.name,
        given_inputs=contents,
        views={name: view for buffer in arrays for name, view in buffer.views.items()},
        written=frozenset(written),
        constants={name: value for name, value in parameters.constants.items() if isinstance(value, int)},
        storages={buffer.name: buffer.storage for buffer in arrays},
        config=launch.config,
        notes=tuple(_notes(launch, parameters, arrays)),
    )
    return Captured(case, arrays)
