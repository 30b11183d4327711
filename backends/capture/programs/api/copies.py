"""Copies and fills, and which of them the host waits for (CUDA Runtime API, "API synchronization behavior")."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .....model.errors import Fault, FaultKind
from .. import transfers
from ..device import Device
from ..errors import Code, Refusal
from ..memory.allocations import Allocation, Kind
from ..memory.timelines import Operation, Stream
from ..transfers import Rows, Shape
from .calls import Int32, Result, serves
from .devices import check_ordinal

Perform = Callable[[Operation], None]
_ON_DEVICE = {0: (False, False), 1: (True, False), 2: (False, True), 3: (True, True), 4: (None, None)}
"""By `cudaMemcpyKind`, what it says of the target and of the source."""
_DEFAULT = 4


class Box(NamedTuple):
    """A copy in up to three dimensions. `to_rows` and `source_rows` are those of a slice."""

    to: int
    to_pitch: int
    to_rows: int
    source: int
    source_pitch: int
    source_rows: int
    width: int
    height: int
    depth: int
    kind: int

    @classmethod
    def at(cls, device: Device, address: int) -> Box:
        return cls(*device.process.words(address, len(cls._fields)))

    @classmethod
    def flat(cls, to: int, source: int, size: int, kind: int) -> Box:
        return cls(to, size, 1, source, size, 1, size, 1, 1, kind)


def _check_direction(device: Device, address: int, is_said_on_device: bool | None, role: str) -> None:
    """CUDA leaves a wrong one undefined. Past that fault, the copy goes where its pointers lead."""
    allocation = device.allocations.near(address)
    if not address:
        raise Refusal(Code.INVALID_VALUE, f"its {role} is null")
    if is_said_on_device and allocation is None:
        detail = f"its direction says that its {role} is on the device, but that is the host's memory"
    elif is_said_on_device is False and allocation and not allocation.is_on_host:
        detail = f"its direction says that its {role} is on the host, but that is {allocation.name}"
    else:
        return
    device.report(Fault(FaultKind.UNDEFINED, detail, device.place(device.call.frames), device.call.name))


def _rows(address: int, pitch: int, rows: int, shape: Shape, narrow: Code = Code.INVALID_PITCH_VALUE) -> Rows:
    """`narrow` is the error for a pitch that is too small."""
    if pitch < shape[2] and shape[:2] != (1, 1):
        raise Refusal(narrow, f"a pitch of {pitch} is less than the {shape[2]} bytes of a row")
    if rows < shape[1] and shape[0] > 1:
        raise Refusal(Code.INVALID_VALUE, f"a slice has {rows} rows, and not {shape[1]}")
    return Rows(address, pitch if shape[:2] != (1, 1) else 0, pitch * rows if shape[0] > 1 else 0)


def copying(device: Device, box: Box) -> Perform:
    if 0 in (shape := (box.depth, box.height, box.width)):
        return lambda _: None
    if box.kind not in _ON_DEVICE:
        raise Refusal(Code.INVALID_MEMCPY_DIRECTION, f"there is no direction {box.kind}")
    to, source = (
        _rows(box.to, box.to_pitch, box.to_rows, shape),
        _rows(box.source, box.source_pitch, box.source_rows, shape),
    )
    for rows, is_on_device, role in zip((to, source), _ON_DEVICE[box.kind], ("target", "source")):
        _check_direction(device, rows.address, is_on_device, role)
    return partial(transfers.copy, device, to, source, shape)


def _queue_copy(device: Device, box: Box, stream: Stream | None) -> None:
    to, source = device.allocations.near(box.to), device.allocations.near(box.source)
    if stream is None:
        stream = device.stream(0)
        waits = not (to and source) or to.is_on_host or source.is_on_host
        device.refuse_in_capture([stream.capture] if stream.capture else [])
    else:
        waits = to is None and not stream.capture
    device.queue(stream, copying(device, box))
    if waits:
        device.wait_for(stream.clock)


@serves("cudaMemcpy", words=4)
@serves("cudaMemcpyAsync")
def copy(device: Device, to: int, source: int, size: int, kind: Int32, stream: Stream | None = None) -> None:
    _queue_copy(device, Box.flat(to, source, size, kind), stream)


@serves("cudaMemcpyPeer", words=5)
@serves("cudaMemcpyPeerAsync")
def copy_between_devices(
    device: Device,
    to: int,
    to_device: Int32,
    source: int,
    source_device: Int32,
    size: int,
    stream: Stream | None = None,
) -> None:
    check_ordinal(device, to_device or source_device)
    copy(device, to, source, size, _DEFAULT, stream)


@serves("cudaMemcpy2D", words=7)
@serves("cudaMemcpy2DAsync")
def copy_rows(
    device: Device,
    to: int,
    to_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: Int32,
    stream: Stream | None = None,
) -> None:
    if height == 1 and any(0 < pitch < width for pitch in (to_pitch, source_pitch)):
        raise Refusal(Code.INVALID_VALUE, f"a pitch is less than the {width} bytes of its row")
    _queue_copy(device, Box(to, to_pitch, height, source, source_pitch, height, width, height, 1, kind), stream)


@serves("cudaMemcpy3D", words=1)
@serves("cudaMemcpy3DAsync")
def copy_box(device: Device, box: int, stream: Stream | None = None) -> None:
    _queue_copy(device, Box.at(device, box), stream)


def _symbol(device: Device, address: int) -> Allocation:
    if variable := device.variables.get(address):
        return variable.binary.named(variable.symbol)
    allocation = device.allocations.near(address)
    if allocation and allocation.kind is Kind.MANAGED and allocation.address == address:
        return allocation
    raise Refusal(Code.INVALID_SYMBOL, "that is no __device__ or __constant__ variable")


@serves("cudaMemcpyToSymbol", words=5)
@serves("cudaMemcpyToSymbolAsync")
def copy_to_symbol(
    device: Device, symbol: int, source: int, size: int, offset: int, kind: Int32, stream: Stream | None = None
) -> None:
    _check_symbol_direction(kind, 0)
    copy(device, _symbol(device, symbol).address + offset, source, size, kind, stream)


@serves("cudaMemcpyFromSymbol", words=5)
@serves("cudaMemcpyFromSymbolAsync")
def copy_from_symbol(
    device: Device, to: int, symbol: int, size: int, offset: int, kind: Int32, stream: Stream | None = None
) -> None:
    _check_symbol_direction(kind, 1)
    copy(device, to, _symbol(device, symbol).address + offset, size, kind, stream)


def _check_symbol_direction(kind: int, side: int) -> None:
    if _ON_DEVICE.get(kind, _ON_DEVICE[_DEFAULT])[side] is False:
        raise Refusal(Code.INVALID_MEMCPY_DIRECTION, "a symbol is on the device")


@serves("cudaGetSymbolAddress")
def give_symbol_address(device: Device, address: Result, symbol: int) -> None:
    device.process.put(address, "Q", _symbol(device, symbol).address)


@serves("cudaGetSymbolSize")
def give_symbol_size(device: Device, size: Result, symbol: int) -> None:
    device.process.put(size, "Q", _symbol(device, symbol).size)


def filling(device: Device, to: int, pitch: int, rows: int, shape: Shape, element: bytes) -> Perform:
    if 0 in shape:
        return lambda _: None
    if device.allocations.near(to) is None:
        raise Refusal(Code.INVALID_VALUE, "its target is not device memory")
    return partial(transfers.fill, device, _rows(to, pitch, rows, shape, Code.INVALID_VALUE), shape, element)


@serves("cudaMemset3D", words=7)
@serves("cudaMemset3DAsync")
def fill_box(
    device: Device,
    to: int,
    pitch: int,
    rows: int,
    value: Int32,
    width: int,
    height: int,
    depth: int,
    stream: Stream | None = None,
) -> None:
    queued, target = stream or device.stream(0), device.allocations.near(to)
    device.queue(queued, filling(device, to, pitch, rows, (depth, height, width), bytes([value & 0xFF])))
    if stream is None and target and target.is_on_host:
        device.wait_for(queued.clock)


@serves("cudaMemset2D", words=5)
@serves("cudaMemset2DAsync")
def fill_rows(
    device: Device, to: int, pitch: int, value: Int32, width: int, height: int, stream: Stream | None = None
) -> None:
    fill_box(device, to, pitch, height, value, width, height, 1, stream)


@serves("cudaMemset", words=3)
@serves("cudaMemsetAsync")
def fill(device: Device, to: int, value: Int32, size: int, stream: Stream | None = None) -> None:
    fill_box(device, to, size, 1, value, size, 1, 1, stream)
