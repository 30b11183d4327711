"""The parameters of a compiled Triton kernel, and what its launcher passes for each.

The source is `CudaLauncher` in Triton's `backends/nvidia/driver.py`, and the extractors in `driver.c` beside it. Tuples
are flattened, constants are left out, a tensor descriptor becomes a tensor map or is taken apart, and two pointers to
scratch come last.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....model.dtypes import as_dtype
from ....model.errors import InputError, UnsupportedError
from ....model.layouts.shared_tiles import SWIZZLES
from ....model.layouts.tensor_maps import ELEMENT_BYTES, MapError, TensorMap
from .arrays.storage import HostArray
from .driver import TritonLaunch, device_pointer
from .library import triton_module

_FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "f32": "float32", "fp64": "float64"}
NULL = np.uint64(0)


@dataclass
class Parameters:
    passed: dict[str, HostArray | np.generic] = field(default_factory=dict)
    """In the order of the PTX, without the scratch."""
    constants: dict[str, Any] = field(default_factory=dict)
    """What was compiled in: each `constexpr`, None, and an integer that is 1."""
    multiples_of_16: list[str] = field(default_factory=list)
    """The integers and addresses of which the compiler was promised that."""
    tensor_maps: dict[str, TensorMap] = field(default_factory=dict)
    """For the arrays that are passed as one."""

    def unused(self, name: str) -> str:
        while name in self.passed or name in self.constants:
            name += "_"
        return name


def find_parameters(launch: TritonLaunch) -> Parameters:
    source, found = launch.compiled.src, Parameters()
    if not isinstance(source, triton_module("compiler").ASTSource):
        raise UnsupportedError(f"{launch.compiled.name} was compiled from a file of IR, not from a triton.jit function")
    if len(launch.values) != len(source.signature):
        raise InputError(f"{source.name} takes {len(source.signature)} arguments, not {len(launch.values)}")
    layouts = iter(launch.compiled.metadata.tensordesc_meta or ())
    for number, ((name, kind), value) in enumerate(zip(source.signature.items(), launch.values)):
        for path, part, part_kind, part_value in _flattened((number,), name, kind, value, layouts):
            # A parameter keeps its own name, even where a member of a tuple before it would get the same.
            while part != name and part in source.signature:
                part += "_"
            part = found.unused(part)
            if part_kind == "constexpr":
                found.constants[part] = getattr(part_value, "value", part_value)
                continue
            if isinstance(part_kind, TensorMap):
                found.tensor_maps[part], part_kind = part_kind, "*"
            found.passed[part] = _passed(part, part_kind, part_value)
            if source.attrs.get(path):
                found.multiples_of_16.append(part)
    return found


def _flattened(
    path: tuple[int, ...], name: str, kind: Any, value: Any, layouts: Iterator[Mapping[str, Any]]
) -> Iterator[tuple[tuple[int, ...], str, str | TensorMap, Any]]:
    """`layouts` has what the compiler chose for each tensor descriptor, if it uses TMA."""
    if isinstance(kind, tuple):
        for number, label in enumerate(getattr(value, "_fields", range(len(value)))):
            yield from _flattened((*path, number), f"{name}_{label}", kind[number], value[number], layouts)
    elif kind.startswith("tensordesc"):
        yield from (((), *part) for part in _descriptor_parts(name, value, next(layouts, None)))
    else:
        yield path, name, kind, value


def _tensor_map(name: str, descriptor: Any, layout: Mapping[str, Any]) -> TensorMap:
    if layout["fp4_padded"] or layout.get("is_im2col"):
        raise UnsupportedError(f"{name} is a descriptor for im2col or for padded 4-bit floats, which are not modelled")
    element = "tf32" if getattr(descriptor, "round_f32_to_tf32", False) else list(ELEMENT_BYTES)[layout["elem_type"]]
    shape, box = (tuple(map(int, sizes))[::-1] for sizes in (descriptor.shape, layout["block_size"]))
    strides = tuple(layout["elem_size"] * int(stride) for stride in descriptor.strides)[-2::-1]
    try:
        swizzle = SWIZZLES[layout["swizzle"]]
        return TensorMap(element, shape, strides, box, (1,) * len(shape), swizzle, descriptor.padding == "nan")
    except MapError as error:
        raise InputError(f"the tensor descriptor {name} {error}") from None


def _descriptor_parts(
    name: str, descriptor: Any, layout: Mapping[str, Any] | None
) -> Iterator[tuple[str, str | TensorMap, Any]]:
    """Where there is no TMA, the shape and the strides are passed twice."""
    if layout:
        yield name, _tensor_map(name, descriptor, layout), descriptor.base
    else:
        yield name, "*", descriptor.base
        yield from ((f"{name}_shape_{axis}", "i64", size) for axis, size in enumerate(descriptor.shape))
        yield from ((f"{name}_stride_{axis}", "i64", stride) for axis, stride in enumerate(descriptor.strides))
        yield f"{name}_pads_with_nan", "i1", descriptor.padding == "nan"
        yield f"{name}_rounds_to_tf32", "i1", descriptor.round_f32_to_tf32
    yield from ((f"{name}_shape_{axis}", "i32", size) for axis, size in enumerate(descriptor.shape))
    yield from ((f"{name}_stride_{axis}", "i64", stride) for axis, stride in enumerate(descriptor.strides))


def _passed(name: str, kind: str, value: Any) -> HostArray | np.generic:
    if kind.startswith("*"):
        if isinstance(value, int | None):
            return np.uint64(value or 0)
        array = device_pointer(name, value).array
        return NULL if array.is_empty else array
    if not isinstance(value, int | float if kind in _FLOATS else int):
        raise InputError(f"{name} is annotated as {kind}, and its value is not such a number")
    if kind == "bf16":
        # The launcher cuts a float32 short, and does not round.
        return np.uint16(np.float32(value).view(np.uint32) >> 16).view(as_dtype("bfloat16"))
    if kind in _FLOATS:
        with np.errstate(over="ignore"):
            return np.dtype(_FLOATS[kind]).type(value)
    bits = max(8, int(kind[1:]))
    return np.dtype(f"u{bits // 8}").type(value % (1 << bits)).view(f"{kind[0]}{bits // 8}")
