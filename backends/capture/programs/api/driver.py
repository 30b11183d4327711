"""What there is of the driver API: tensor maps, and the ways to find their functions. See `runtime/driver.cpp`."""

from __future__ import annotations

import struct

from .....model.errors import UnsupportedError
from .....model.execution.launch import POINTER_BYTES
from .....model.layouts import tensor_maps as layouts
from .....model.layouts.shared_tiles import PIECE_BYTES, SWIZZLES
from .. import gpu_models
from ..device import Device
from ..errors import Code, Refusal, check_flags
from ..host import driver_library, toolchain
from .calls import Int32, Result, serves
from .devices import check_ordinal, give_zero

_FOUND, _NOT_FOUND, _TOO_OLD = range(3)
"""Of `cudaDriverEntryPointQueryResult`."""
_STREAM_FLAGS, _PROMOTIONS, _FILLS, _INTERLEAVES = 3, 4, 2, 3


@serves("cudaGetDriverEntryPoint", "cudaGetDriverEntryPointByVersion")
def find_entry(
    device: Device, symbol: Result, _function: Result, version: Int32, flags: int, status: int, found: int
) -> None:
    check_flags(flags, _STREAM_FLAGS)
    if version > toolchain.runtime_version():
        raise Refusal(Code.INVALID_VALUE, f"version {version} is newer than the driver")
    name = device.process.string(symbol)
    if name in driver_library.SERVED:
        outcome = _FOUND if version >= driver_library.SERVED[name] else _TOO_OLD
    elif name in driver_library.function_names():
        raise UnsupportedError(f"{device.describe(device.call)}: {driver_library.lacking(name)}")
    else:
        outcome = _NOT_FOUND
    if outcome == _FOUND:
        device.process.write(found, name.encode())
    if status:
        device.process.put(status, "i", outcome)


@serves("driver error text")
def give_error_text(device: Device, text: int, room: int, code: Int32, is_name: int) -> None:
    """The runtime has the same numbers, and its descriptions stand in for the driver's."""
    if name := driver_library.error_names().get(code):
        device.process.write(text, (name.encode() if is_name else toolchain.error_text(code, False))[: room - 1])


@serves("cuInit")
def initialise(_: Device, flags: Int32) -> None:
    check_flags(flags, 0)


@serves("cuDeviceGet")
def give_device(device: Device, result: Result, ordinal: Int32) -> None:
    check_ordinal(device, ordinal)
    give_zero(device, result)


def _check_address(address: int) -> None:
    if address % PIECE_BYTES:
        raise Refusal(Code.INVALID_VALUE, f"the tensor's address needs {PIECE_BYTES}-byte alignment")


@serves("cuTensorMapEncodeTiled")
def encode_tiled(
    device: Device,
    tensor_map: Result,
    element: Int32,
    rank: Int32,
    address: int,
    shape: Result,
    strides: Result,
    box: Result,
    steps: Result,
    interleave: Int32,
    swizzle: Int32,
    promotion: Int32,
    fill: Int32,
) -> None:
    if not device.has_clusters:
        raise Refusal(Code.NOT_SUPPORTED, f"{device.architecture.name} has no tensor maps: they need sm_90 or later")
    _check_address(address)
    is_blackwell_s = element >= len(layouts.DRIVER_ELEMENTS) or swizzle >= len(SWIZZLES)
    if 0 < interleave < _INTERLEAVES or (is_blackwell_s and device.architecture.capability >= 100):
        what = "interleaved tensors" if interleave else "Blackwell's packed elements and swizzles"
        raise UnsupportedError(f"{device.describe(device.call)}: {what} are not modelled")
    choices = {
        "data type": (element, len(layouts.DRIVER_ELEMENTS)),
        "interleave": (interleave, _INTERLEAVES),
        "swizzle": (swizzle, len(SWIZZLES)),
        "L2 promotion": (promotion, _PROMOTIONS),
        "fill": (fill, _FILLS),
    }
    for name, (number, count) in choices.items():
        if not 0 <= number < count:
            raise Refusal(Code.INVALID_VALUE, f"{device.architecture.name} has no {name} {number}")
    if not 0 < rank <= layouts.MAX_RANK:
        raise Refusal(Code.INVALID_VALUE, f"a tensor has 1 to {layouts.MAX_RANK} dimensions, not {rank}")
    process = device.process
    # The driver takes one more than a map here can hold. No coordinate reaches that far.
    sizes = tuple(size - (size == 1 << 32) for size in process.words(shape, rank)), process.words(strides, rank - 1)
    boxes = (struct.unpack(f"{rank}I", process.read(each, 4 * rank)) for each in (box, steps))
    try:
        made = layouts.TensorMap(
            layouts.DRIVER_ELEMENTS[element], *sizes, next(boxes), next(boxes), SWIZZLES[swizzle], bool(fill)
        )
    except layouts.MapError as error:
        raise Refusal(Code.INVALID_VALUE, f"the tensor map {error}") from None
    if made.box_bytes > (most := gpu_models.attributes(device.architecture)["MaxSharedMemoryPerMultiprocessor"]):
        raise Refusal(Code.INVALID_VALUE, f"the box has {made.box_bytes:,} bytes, and shared memory has {most:,}")
    process.write(tensor_map, made.encoded(address))


@serves("cuTensorMapReplaceAddress")
def replace_address(device: Device, tensor_map: Result, address: Result) -> None:
    _check_address(address)
    device.process.write(tensor_map, address.to_bytes(POINTER_BYTES, "little"))
