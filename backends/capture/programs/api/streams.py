"""Streams, events, and functions that a stream runs on the host."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..device import Device
from ..errors import Code, Refusal, check_flags
from ..memory.timelines import Event, Operation, Stream, joined
from .calls import Int32, Result, serves
from .devices import GREATEST_PRIORITY

_NON_BLOCKING = 1
_BLOCKING_SYNC, _DISABLE_TIMING, _INTERPROCESS = 1, 2, 4
_WAIT_EXTERNAL = 1


@serves("cudaStreamCreate", words=1)
@serves("cudaStreamCreateWithFlags", words=2)
@serves("cudaStreamCreateWithPriority")
def create_stream(device: Device, handle: Result, flags: Int32 = 0, priority: Int32 = 0) -> None:
    check_flags(flags, _NON_BLOCKING)
    stream = device.new_stream(not flags, max(GREATEST_PRIORITY, min(priority, 0)))
    device.process.put(handle, "Q", device.new_handle(stream))


@serves("cudaStreamDestroy")
def destroy_stream(device: Device, handle: int) -> None:
    device.drop_stream(handle)


@serves("cudaStreamGetFlags")
def give_flags(device: Device, stream: Stream, flags: Result) -> None:
    device.process.put(flags, "I", 0 if stream.is_blocking else _NON_BLOCKING)


@serves("cudaStreamGetPriority")
def give_priority(device: Device, stream: Stream, priority: Result) -> None:
    device.process.put(priority, "i", stream.priority)


@serves("cudaStreamGetDevice")
def give_device(device: Device, _stream: Stream, ordinal: Result) -> None:
    device.process.put(ordinal, "i", 0)


@serves("cudaStreamGetId")
def give_number(device: Device, stream: Stream, number: Result) -> None:
    device.process.put(number, "Q", id(stream))


@serves("cudaStreamSynchronize", "cudaStreamQuery")
def wait_for_stream(device: Device, stream: Stream) -> None:
    """All work is done when it is queued, so a query always says so, and then counts as a wait."""
    device.refuse_in_capture([stream.capture] if stream.capture else [])
    clock = device.catch_up(stream) if stream is device.legacy else stream.clock
    device.check_may_wait()
    device.wait_for(clock)


@serves("cudaEventCreate", words=1)
@serves("cudaEventCreateWithFlags")
def create_event(device: Device, handle: Result, flags: Int32 = 0) -> None:
    check_flags(flags, _BLOCKING_SYNC | _DISABLE_TIMING | _INTERPROCESS)
    if flags & _INTERPROCESS and not flags & _DISABLE_TIMING:
        raise Refusal(Code.INVALID_VALUE, "cudaEventInterprocess needs cudaEventDisableTiming")
    device.process.put(handle, "Q", device.new_handle(Event(has_timing=not flags & _DISABLE_TIMING)))


@serves("cudaEventDestroy")
def destroy_event(device: Device, handle: int) -> None:
    device.drop_handle(handle, Event)


@serves("cudaEventRecord", "cudaEventRecordWithFlags")
def record(device: Device, event: Event, stream: Stream) -> None:
    event.capture, event.last_nodes = stream.capture, stream.last_nodes
    if stream.capture is None:
        event.clock, event.seconds = device.catch_up(stream), time.perf_counter()


@serves("cudaStreamWaitEvent")
def wait_in_stream(device: Device, stream: Stream, event: Event, flags: Int32) -> None:
    check_flags(flags, _WAIT_EXTERNAL)
    if event.capture and not event.capture.is_over:
        if stream.capture not in (None, event.capture):
            device.refuse_in_capture([event.capture, stream.capture], Code.STREAM_CAPTURE_MERGE)
        stream.capture, stream.last_nodes = event.capture, list(dict.fromkeys(stream.last_nodes + event.last_nodes))
    elif stream.capture is None:
        stream.clock = joined(stream.clock, event.clock)
    elif event.seconds is not None:
        device.refuse_in_capture([stream.capture], Code.STREAM_CAPTURE_ISOLATION)


@serves("cudaEventSynchronize", "cudaEventQuery")
def wait_for_event(device: Device, event: Event) -> None:
    if event.capture:
        event.capture.is_invalid = True
        raise Refusal(Code.CAPTURED_EVENT, "the event was recorded in a capture")
    device.check_may_wait()
    device.wait_for(event.clock)


@serves("cudaEventElapsedTime")
def give_time(device: Device, milliseconds: Result, start: Event, end: Event) -> None:
    """The emulator's own time."""
    if start.seconds is None or end.seconds is None or not (start.has_timing and end.has_timing):
        raise Refusal(Code.INVALID_RESOURCE_HANDLE, "both events must have been recorded, with timing")
    device.wait_for(start.clock, end.clock)
    device.process.put(milliseconds, "f", 1000 * (end.seconds - start.seconds))


def calling(device: Device, function: int, *words: int) -> Callable[[Operation], None]:
    def perform(operation: Operation) -> None:
        # It may tell other host threads that the stream has come this far.
        device.wait_for(operation.clock)
        device.run_on_host(function, *words)

    return perform


@serves("cudaLaunchHostFunc")
def launch_on_host(device: Device, stream: Stream, function: Result, data: int) -> None:
    device.queue(stream, calling(device, function, data))


@serves("cudaStreamAddCallback")
def add_callback(device: Device, handle: int, function: Result, data: int) -> None:
    stream = device.stream(handle)
    device.refuse_in_capture([stream.capture] if stream.capture else [])
    device.queue(stream, calling(device, function, handle, 0, data))
