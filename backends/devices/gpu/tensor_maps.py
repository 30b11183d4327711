"""A GPU gets the tensor maps that its driver encodes, in place of the emulator's."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from ....model.execution.launch import POINTER_BYTES
from ....model.layouts.shared_tiles import SWIZZLES
from ....model.layouts.tensor_maps import DRIVER_ELEMENTS, MAP_BYTES, decoded


def encoded_by_driver(api: Any, call: Callable[..., Any], content: bytes) -> bytes:
    tensor = decoded(bytes(POINTER_BYTES) + content[POINTER_BYTES:])
    made = call(
        "cuTensorMapEncodeTiled",
        api.CUtensorMapDataType(DRIVER_ELEMENTS.index(tensor.element)),
        len(tensor.shape),
        int.from_bytes(content[:POINTER_BYTES], "little"),
        list(map(api.cuuint64_t, tensor.shape)),
        # One dimension has no stride, but the driver takes no null pointer.
        list(map(api.cuuint64_t, tensor.strides or [0])),
        list(map(api.cuuint32_t, tensor.box)),
        list(map(api.cuuint32_t, tensor.steps)),
        api.CUtensorMapInterleave(0),
        api.CUtensorMapSwizzle(SWIZZLES.index(tensor.swizzle)),
        api.CUtensorMapL2promotion(0),
        api.CUtensorMapFloatOOBfill(int(tensor.fills_nan)),
    )
    return ctypes.string_at(made.getPtr(), MAP_BYTES)
