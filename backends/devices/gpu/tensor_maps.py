"""A GPU gets the tensor maps that its driver encodes, in place of the emulator's."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from ....model.execution.launch import POINTER_BYTES
from ....model.layouts.shared_tiles import SWIZZLES
from ....model.layouts.tensor_maps import DRIVER_ELEMENTS, MAP_BYTES, decoded

_SMALL_TENSOR_BYTES, _LAST_FAULTY_DRIVER, _FAULTY_BIT = 1 << 17, 13010, 64 + 21
"""Such drivers set this bit wrongly for such tensors, and CUTLASS and Triton both clear it."""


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
    encoded = bytearray(ctypes.string_at(made.getPtr(), MAP_BYTES))
    strides = tensor.element_bytes, *tensor.strides
    extent = tensor.element_bytes + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides))
    if extent < _SMALL_TENSOR_BYTES and call("cuDriverGetVersion") <= _LAST_FAULTY_DRIVER:
        encoded[_FAULTY_BIT // 8] &= ~(1 << _FAULTY_BIT % 8)
    return bytes(encoded)
