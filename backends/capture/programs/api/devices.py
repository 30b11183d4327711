"""The one device: its attributes and settings."""

from __future__ import annotations

from functools import cache

from .....model.architectures import Architecture
from .. import gpu_models
from ..device import Device
from ..errors import Code, Refusal, check_flags
from ..host import toolchain
from ..memory.allocations import Kind
from .calls import Int32, Result, serves

_DEFAULT_LIMITS = {0: 1024, 1: 8_650_752, 2: 1 << 23}
"""Of the stack, of the text of printf, and of the heap, as an H100 has them."""
_LIMITS, _DEVICE_FLAGS = 7, 0xFF
_LEAST_PRIORITY, GREATEST_PRIORITY = 0, -5


@serves("cudaSetDevice", "cudaInitDevice")
def check_ordinal(_: Device, ordinal: Int32) -> None:
    if ordinal != 0:
        raise Refusal(Code.INVALID_DEVICE, f"there is no device {ordinal}, only device 0")


@serves("cudaGetDeviceCount", "cuDeviceGetCount")
def count_devices(device: Device, count: Result) -> None:
    device.process.put(count, "i", 1)


@serves("cudaGetDevice", "cudaChooseDevice", "cudaDeviceGetCacheConfig")
def give_zero(device: Device, result: Result) -> None:
    device.process.put(result, "i", 0)


@serves("cudaDeviceCanAccessPeer")
def deny_peer(device: Device, result: Result, ordinal: Int32, peer: Int32) -> None:
    check_ordinal(device, ordinal or peer)
    give_zero(device, result)


@serves("cudaRuntimeGetVersion", "cudaDriverGetVersion", "cuDriverGetVersion")
def give_version(device: Device, version: Result) -> None:
    device.process.put(version, "i", toolchain.runtime_version())


@serves("device name")
def give_name(device: Device, name: int, room: int, memory_bytes: int, ordinal: Int32) -> None:
    check_ordinal(device, ordinal)
    device.process.write(name, f"warpproof's emulated {device.model.card}".encode()[: room - 1])
    device.process.put(memory_bytes, "Q", device.model.memory_bytes)


@serves("error text")
def give_error_text(device: Device, text: int, room: int, code: Int32, is_name: int) -> None:
    device.process.write(text, toolchain.error_text(code, bool(is_name))[: room - 1])


@cache
def _attributes(architecture: Architecture) -> dict[int, int]:
    values = gpu_models.attributes(architecture)
    return {number: values.get(name, 0) for name, number in toolchain.attribute_numbers().items()}


@serves("cudaDeviceGetAttribute", "cuDeviceGetAttribute")
def give_attribute(device: Device, value: Result, attribute: Int32, ordinal: Int32) -> None:
    check_ordinal(device, ordinal)
    if attribute not in (attributes := _attributes(device.architecture)):
        raise Refusal(Code.INVALID_VALUE, f"there is no attribute {attribute}")
    device.process.put(value, "i", attributes[attribute])


@serves("cudaDeviceGetStreamPriorityRange")
def give_priorities(device: Device, least: int, greatest: int) -> None:
    for pointer, priority in ((least, _LEAST_PRIORITY), (greatest, GREATEST_PRIORITY)):
        if pointer:
            device.process.put(pointer, "i", priority)


def _check_limit(limit: int) -> None:
    if not 0 <= limit < _LIMITS:
        raise Refusal(Code.INVALID_VALUE, f"there is no limit {limit}")


@serves("cudaDeviceSetLimit")
def set_limit(device: Device, limit: Int32, value: int) -> None:
    _check_limit(limit)
    device.options["limit", limit] = value


@serves("cudaDeviceGetLimit")
def give_limit(device: Device, value: Result, limit: Int32) -> None:
    _check_limit(limit)
    device.process.put(value, "Q", device.options.get(("limit", limit), _DEFAULT_LIMITS.get(limit, 0)))


@serves("cudaSetDeviceFlags")
def set_flags(device: Device, flags: Int32) -> None:
    check_flags(flags, _DEVICE_FLAGS)
    device.options["flags"] = flags


@serves("cudaGetDeviceFlags")
def give_flags(device: Device, flags: Result) -> None:
    device.process.put(flags, "i", device.options.get("flags", 0))


@serves("cudaDeviceSetCacheConfig", "cudaDeviceSetSharedMemConfig", "cudaCtxResetPersistingL2Cache")
@serves("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig", "cudaStreamSetAttribute", "cudaMemAdvise")
@serves("cudaProfilerStart", "cudaProfilerStop", "cudaMemPoolTrimTo", "cudaDeviceGraphMemTrim", "cudaGraphUpload")
def take_hint(_: Device) -> None:
    """These change only how fast a GPU is."""


@serves("cudaDeviceSynchronize")
def synchronise(device: Device) -> None:
    device.refuse_in_capture(device.captures)
    device.wait_for_all()


@serves("cudaDeviceReset")
def reset(device: Device) -> None:
    device.wait_for_all()
    for binary in {function.binary for function in device.functions.values()}:
        binary.reset()
    variables = {holder for function in device.functions.values() for holder in function.binary.holders.values()}
    for allocation in list(device.allocations.live):
        if allocation.kind is not Kind.VARIABLE and allocation not in variables:
            device.allocations.free(allocation, device.describe(device.call))
