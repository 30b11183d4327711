"""An `[[arg]]` that is a tiled `CUtensorMap` of a buffer. Its axes are in C order, like a buffer's shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ...model.errors import suggestion
from ...model.layouts import tensor_maps as layouts
from ...model.layouts.shared_tiles import PIECE_BYTES
from .errors import CaseError
from .fields import check_name, whole_numbers
from .parts.plan import Member, Passed, PlannedArgument, PlannedBuffer

_ELEMENTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64", "int32": "s32", "int64": "s64"}
"""By dtype. Any other is moved as unsigned words."""
DTYPES = {element: dtype for dtype, element in _ELEMENTS.items()} | dict.fromkeys(
    ("f32.ftz", "tf32", "tf32.ftz"), "float32"
)
"""By element, of those that are no unsigned words."""
_RANKS = range(1, layouts.MAX_RANK + 1)


def _element_for(dtype: np.dtype[Any]) -> str:
    return _ELEMENTS.get(dtype.name, f"u{8 * dtype.itemsize}")


def _dense_strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def declared_keys(tensor: layouts.TensorMap, start: int, dtype: np.dtype[Any], shape: Sequence[int]) -> dict[str, Any]:
    """The fewest that declare this map, from byte `start` of a buffer of that type and shape."""
    sizes, size = list(tensor.shape[::-1]), tensor.element_bytes
    given_and_default = {
        "box": (list(tensor.box[::-1]), None),
        "swizzle": (tensor.swizzle, 0),
        "shape": (sizes, list(shape) if size == dtype.itemsize else None),
        "strides": ([*(stride // size for stride in tensor.strides[::-1]), 1], _dense_strides(sizes)),
        "offset": (start // dtype.itemsize, 0),
        "steps": (list(tensor.steps[::-1]), [1] * len(sizes)),
        "element": (tensor.element, _element_for(dtype)),
        "fill": ("nan" if tensor.fills_nan else "zero", "zero"),
    }
    return {key: given for key, (given, default) in given_and_default.items() if given != default}


@dataclass
class TensorMap:
    name: str
    tensor_map: str
    """The name of the buffer."""
    box: Sequence[int]
    swizzle: int = 0
    shape: Sequence[int] | None = None
    """With `strides` and `offset`, which count elements, for a tensor that is not just the whole buffer."""
    strides: Sequence[int] | None = None
    offset: int = 0
    steps: Sequence[int] | None = None
    """A copy takes only every so many elements of its box."""
    element: str | None = None
    """As PTX names it, if the buffer's dtype does not say."""
    fill: str = "zero"
    """What lies outside the tensor reads as this, or as "nan"."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if not isinstance(self.tensor_map, str):
            raise CaseError('tensor_map must name a buffer, as in tensor_map = "a"', "tensor_map")
        for key, least in (("box", 1), ("shape", 1), ("strides", 0), ("steps", 1)):
            if (given := getattr(self, key)) is not None:
                setattr(self, key, whole_numbers(key, given, _RANKS, least))
        for key in ("swizzle", "offset"):
            setattr(self, key, *whole_numbers(key, getattr(self, key), range(1, 2), least=0))
        if self.element not in (None, *layouts.ELEMENT_BYTES):
            raise CaseError(f"element must be one of {', '.join(layouts.ELEMENT_BYTES)}", "element")
        if self.fill not in ("zero", "nan"):
            raise CaseError(f'fill must be "zero" or "nan", not {self.fill!r}', "fill")

    def passed(self, arguments: Mapping[str, PlannedArgument]) -> Passed:
        buffers = {name: each for name, each in arguments.items() if isinstance(each, PlannedBuffer)}
        if (buffer := buffers.get(self.tensor_map)) is None:
            hint = suggestion(self.tensor_map, buffers)
            raise CaseError(f"tensor_map names {self.tensor_map}, which is no buffer: {hint}", "tensor_map")
        if buffer.variable is not None:
            raise CaseError(f"tensor_map names {buffer.name}, which is a variable: map a buffer", "tensor_map")
        size = buffer.dtype.itemsize
        if self.offset > buffer.size or self.offset * size % PIECE_BYTES:
            raise CaseError(f"offset must lie within {buffer.name}, at a multiple of 16 bytes", "offset")
        member = Member(0, buffer, self.offset, self._layout(buffer))
        return Passed(self.name, (member,), layouts.MAP_BYTES, layouts.MAP_ALIGNMENT)

    def _layout(self, buffer: PlannedBuffer) -> layouts.TensorMap:
        element = self.element or _element_for(buffer.dtype)
        size, shape = layouts.ELEMENT_BYTES[element], tuple(self.shape or buffer.shape)
        if size != buffer.dtype.itemsize and self.shape is None:
            raise CaseError(f"{element} is not of the size of {buffer.dtype.name}: give the tensor's shape", "element")
        strides = tuple(self.strides or _dense_strides(shape))
        steps = tuple(self.steps or [1] * len(shape))
        for key, given in (("box", self.box), ("strides", strides), ("steps", steps)):
            if len(given) != len(shape):
                raise CaseError(f"{key} needs an entry for each of the tensor's {len(shape)} axes", key)
        if strides[-1] != 1:
            raise CaseError("the last of the strides must be 1", "strides")
        in_bytes = tuple(size * stride for stride in strides[-2::-1])
        try:
            return layouts.TensorMap(
                element, shape[::-1], in_bytes, tuple(self.box)[::-1], steps[::-1], self.swizzle, self.fill == "nan"
            )
        except layouts.MapError as error:
            keys = {"fills_nan": "fill", "strides": "strides" if self.strides else "shape"}
            raise CaseError(f"the tensor map {self.name} {error}", keys.get(error.field, error.field)) from None
