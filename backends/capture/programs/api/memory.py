"""Allocating and freeing."""

from __future__ import annotations

from .....model.errors import UnsupportedError
from ..device import Device
from ..errors import Code, Refusal, check_flags
from ..gpu_models import PITCH_ALIGNMENT
from ..memory.allocations import Allocation, Kind
from ..memory.footprints import Spans, Use
from ..memory.timelines import Operation, Stream
from .calls import Int32, Result, serves
from .devices import check_ordinal

_MEMORY_TYPES = {Kind.PINNED: 1, Kind.REGISTERED: 1, Kind.DEVICE: 2, Kind.VARIABLE: 2, Kind.MANAGED: 3}
"""Those of `cudaMemoryType`."""
_HOST_ALLOC_FLAGS, _HOST_REGISTER_FLAGS = 0b111, 0b1111
_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2
_DEFAULT_POOL = 0x100
_RELEASE_THRESHOLD, _USED_BYTES = 4, 7
"""Attributes of a pool. Those from the first of these on have 64 bits."""


def _new_name(device: Device) -> str:
    device.allocations_made += 1
    name, place = f"allocation {device.allocations_made}", device.places.of(device.call.frames)
    if place and (pointer := place.allocated_name):
        return f"{pointer} [{name}, {place}]"
    return f"{name} [{place}]" if place else name


def _allocate(device: Device, pointer: int, size: int, kind: Kind) -> Allocation | None:
    allocation = None
    if size and kind is Kind.DEVICE:
        allocation = device.allocations.on_device(_new_name(device), size)
    elif size:
        allocation = device.allocations.in_window(_new_name(device), size, kind)
        allocation.awaits_first_launch = True
    device.process.put(pointer, "Q", allocation.address if allocation else 0)
    return allocation


@serves("cudaMalloc")
def allocate(device: Device, pointer: Result, size: int) -> None:
    device.check_may_wait()
    _allocate(device, pointer, size, Kind.DEVICE)


@serves("cudaMallocPitch")
def allocate_rows(device: Device, pointer: Result, pitch: Result, width: int, height: int) -> None:
    allocate(device, pointer, (row_bytes := width + -width % PITCH_ALIGNMENT) * height)
    device.process.put(pitch, "Q", row_bytes)


@serves("cudaMallocHost", words=2)
@serves("cudaHostAlloc")
def allocate_pinned(device: Device, pointer: Result, size: int, flags: Int32 = 0) -> None:
    check_flags(flags, _HOST_ALLOC_FLAGS)
    device.check_may_wait()
    _allocate(device, pointer, size, Kind.PINNED)


@serves("cudaMallocManaged")
def allocate_managed(device: Device, pointer: Result, size: int, flags: Int32) -> None:
    if flags not in (_ATTACH_GLOBAL, _ATTACH_HOST):
        raise Refusal(Code.INVALID_VALUE, "its flags must be cudaMemAttachGlobal or cudaMemAttachHost")
    device.check_may_wait()
    _allocate(device, pointer, size, Kind.MANAGED)


def _use_whole(device: Device, allocation: Allocation, operation: Operation) -> None:
    device.use(allocation, Use(operation, Spans.one(0, allocation.size), writes=True))


@serves("cudaMallocFromPoolAsync")
def allocate_from_pool(device: Device, pointer: Result, size: int, pool: int, stream: Stream) -> None:
    """All that uses it must follow this, just as if it wrote every byte."""
    if allocation := _allocate(device, pointer, size, Kind.DEVICE):
        allocation.pool = pool

        def perform(operation: Operation) -> None:
            device.allocations.revive(allocation)
            _use_whole(device, allocation, operation)

        device.queue(stream, perform)


@serves("cudaMallocAsync")
def allocate_in_stream(device: Device, pointer: Result, size: int, stream: Stream) -> None:
    allocate_from_pool(device, pointer, size, _DEFAULT_POOL, stream)


def _starting_at(device: Device, pointer: int, *kinds: Kind) -> Allocation:
    allocation = device.allocations.near(pointer)
    if allocation is None or allocation.kind not in kinds:
        raise Refusal(Code.INVALID_VALUE, f"{allocation.name if allocation else 'that'} is not its kind of memory")
    if allocation.address != pointer:
        raise Refusal(Code.INVALID_VALUE, f"the pointer is at {allocation.describe_byte(pointer - allocation.address)}")
    if allocation.freed:
        raise Refusal(Code.INVALID_VALUE, f"{allocation.freed} has already freed {allocation.name}")
    return allocation


def _free(device: Device, pointer: int, *kinds: Kind) -> None:
    if pointer:
        allocation = _starting_at(device, pointer, *kinds)
        device.check_may_wait()
        device.wait_for_all()
        device.allocations.free(allocation, device.describe(device.call))


@serves("cudaFree")
def free(device: Device, pointer: int) -> None:
    _free(device, pointer, Kind.DEVICE, Kind.MANAGED)


@serves("cudaFreeHost")
def free_pinned(device: Device, pointer: int) -> None:
    _free(device, pointer, Kind.PINNED)


@serves("cudaFreeAsync")
def free_in_stream(device: Device, pointer: int, stream: Stream) -> None:
    if pointer:
        allocation = _starting_at(device, pointer, Kind.DEVICE, Kind.MANAGED)
        if allocation.kind is Kind.MANAGED:
            raise Refusal(Code.NOT_SUPPORTED, "managed memory needs cudaFree")

        def perform(operation: Operation) -> None:
            if not allocation.freed:
                _use_whole(device, allocation, operation)
                device.allocations.free(allocation, device.describe(operation))

        device.queue(stream, perform)


@serves("cudaHostRegister")
def register(device: Device, pointer: Result, size: int, flags: Int32) -> None:
    check_flags(flags, _HOST_REGISTER_FLAGS)
    if not size:
        raise Refusal(Code.INVALID_VALUE, "the size is 0")
    if (allocation := device.allocations.near(pointer)) and allocation.kind is not Kind.REGISTERED:
        raise Refusal(Code.INVALID_VALUE, f"CUDA itself has allocated {allocation.name}")
    if device.allocations.overlap_on_host(pointer, size):
        raise Refusal(Code.HOST_MEMORY_ALREADY_REGISTERED, "some of it is pinned already")
    device.allocations.add_on_host(Allocation(_new_name(device), Kind.REGISTERED, pointer, size))


@serves("cudaHostUnregister")
def unregister(device: Device, pointer: Result) -> None:
    if device.allocations.near(pointer) is None:
        raise Refusal(Code.HOST_MEMORY_NOT_REGISTERED, "it is not registered")
    _free(device, pointer, Kind.REGISTERED)


@serves("cudaHostGetDevicePointer")
def give_device_pointer(device: Device, result: Result, pointer: int, flags: Int32) -> None:
    check_flags(flags, 0)
    if (allocation := device.allocations.near(pointer)) is None or allocation.freed or not allocation.is_on_host:
        raise Refusal(Code.INVALID_VALUE, "that memory is not pinned")
    allocation.is_mapped = True
    device.process.put(result, "Q", pointer)


@serves("memory type")
def give_type(device: Device, pointer: int) -> int:
    allocation = device.allocations.near(pointer)
    is_inside = allocation and not allocation.freed and 0 <= pointer - allocation.address < allocation.size
    return _MEMORY_TYPES[allocation.kind] if allocation and is_inside else 0


@serves("cudaMemGetInfo")
def give_room(device: Device, free_bytes: int, total: int) -> None:
    for pointer, size in ((free_bytes, device.allocations.free_bytes), (total, device.model.memory_bytes)):
        if pointer:
            device.process.put(pointer, "Q", size)


@serves("cudaMemPrefetchAsync")
def prefetch(device: Device, pointer: int, _size: int, _location: int, _flags: int, stream: Stream) -> None:
    if give_type(device, pointer) != _MEMORY_TYPES[Kind.MANAGED]:
        raise Refusal(Code.INVALID_VALUE, "that is not managed memory")
    device.queue(stream, lambda _: None)


@serves("cudaStreamAttachMemAsync")
def attach(device: Device, stream: Stream) -> None:
    device.queue(stream, lambda _: None)


@serves("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool")
def give_pool(device: Device, pool: Result, ordinal: Int32) -> None:
    check_ordinal(device, ordinal)
    device.process.put(pool, "Q", _DEFAULT_POOL)


@serves("cudaMemPoolCreate")
def create_pool(device: Device, pool: Result) -> None:
    device.process.put(pool, "Q", device.new_handle(object()))


@serves("cudaMemPoolDestroy")
def destroy_pool(device: Device, pool: int) -> None:
    device.drop_handle(pool, object)


def _attribute_bytes(attribute: int) -> int:
    return 8 if attribute >= _RELEASE_THRESHOLD else 4


@serves("cudaMemPoolSetAttribute")
def set_pool_attribute(device: Device, pool: int, attribute: Int32, value: Result) -> None:
    device.options[pool, attribute] = int.from_bytes(device.process.read(value, _attribute_bytes(attribute)), "little")


@serves("cudaMemPoolGetAttribute")
def give_pool_attribute(device: Device, pool: int, attribute: Int32, value: Result) -> None:
    if attribute == _USED_BYTES:
        number = sum(allocation.size for allocation in device.allocations.live if allocation.pool == pool)
    elif attribute <= _RELEASE_THRESHOLD:
        number = device.options.get((pool, attribute), int(attribute < _RELEASE_THRESHOLD))
    else:
        raise UnsupportedError(f"{device.describe(device.call)}: the attribute {attribute} of a pool is not modelled")
    device.process.write(value, number.to_bytes(_attribute_bytes(attribute), "little"))
