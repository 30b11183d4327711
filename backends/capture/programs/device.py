"""The emulated GPU of one program: all that its calls share."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from ....model.architectures import Architecture
from ....model.errors import Fault, FaultKind
from ....model.execution.launch import BoundLaunch
from .errors import Code, Refusal
from .gpu_models import FIRST_WITH_CLUSTERS, MODELS
from .host.places import Places
from .host.process import Call, Frames, Process
from .memory.allocations import Allocation, Allocations
from .memory.footprints import Use
from .memory.host_access import HostGuard
from .memory.timelines import Capture, Clock, Operation, Stream, Timeline, Work, joined
from .modules import Binary, Function
from .settings import Settings

Handled = TypeVar("Handled")
_LEGACY, _PER_THREAD = 1, 2
"""The handles of the default streams."""


@dataclass
class Variable:
    """As the host names it."""

    binary: Binary
    symbol: str


class Device:
    def __init__(self, process: Process, places: Places, architecture: Architecture, settings: Settings) -> None:
        self.process, self.places, self.architecture, self.settings = process, places, architecture, settings
        self.model = MODELS[architecture.capability]
        self.has_clusters = architecture.capability >= FIRST_WITH_CLUSTERS
        self.allocations = Allocations(process, self.model.memory_bytes)
        self.host_guard = HostGuard(process)
        self.functions: dict[int, Function] = {}
        self.variables: dict[int, Variable] = {}
        """Both by the addresses of their stand-ins on the host."""
        self.call = Call("", 0, (), ())
        """That is being served."""
        self.run_on_host: Callable[..., object] = lambda *_: None
        """Calls a function of the program's, and serves the calls that this makes."""
        self.launch: Callable[[Function, BoundLaunch, Operation], object] = lambda *_: None
        self.launches = self.allocations_made = 0
        self.options: dict[object, int] = {}
        """What the program has set that has no effect here, so that it can read it back."""
        self.blamed: list[Fault] = []
        """The stores of unwritten bits that an allocation's `blame` counts, from 1."""
        self.legacy = Stream(Timeline("the default stream"))
        self.streams = [self.legacy]
        """One that is destroyed stays until its work has been waited for."""
        self._of_threads: dict[int, Stream] = {}
        self._handles: dict[int, Any] = {}
        self._numbers, self._stream_numbers = count(0x1000, 16), count(1)
        self._printed: deque[tuple[Operation, bytes]] = deque()
        self.faults: dict[str, Fault] = {}
        """Those that the run has gone past."""

    def new_handle(self, thing: object) -> int:
        self._handles[handle := next(self._numbers)] = thing
        return handle

    def handled(self, handle: int, kind: type[Handled]) -> Handled:
        """NVIDIA's runtime follows any handle that is not null, and may crash."""
        if isinstance(thing := self._handles.get(handle), kind):
            return thing
        if handle:
            detail = f"that {kind.__name__.lower()} was destroyed, or never created"
            self.report(Fault(FaultKind.FREED, detail, self.place(self.call.frames), self.call.name))
        raise Refusal(Code.INVALID_RESOURCE_HANDLE, f"it is given no {kind.__name__.lower()}")

    def drop_handle(self, handle: int, kind: type[Handled]) -> Handled:
        self.handled(handle, kind)
        return self._handles.pop(handle)

    def place(self, frames: Frames) -> str:
        return str(self.places.of(frames) or "")

    def describe(self, operation: Operation | Work | Call) -> str:
        return operation.name + self.places.at(operation.frames)

    def report(self, fault: Fault) -> None:
        """One after which the program can go on, if it was asked to."""
        if not self.settings.keeps_going:
            raise fault
        identity = f"{fault.place} {fault.kind}" if fault.site is None and fault.place else fault.identity
        if self.faults.setdefault(identity, fault) is fault:
            self.process.flush()
            self.settings.on_fault(fault)

    def note(self, text: str) -> None:
        self.settings.on_note(text)

    def new_stream(self, is_blocking: bool, priority: int = 0) -> Stream:
        self.streams.append(stream := Stream(Timeline(f"stream {next(self._stream_numbers)}"), is_blocking, priority))
        return stream

    def stream(self, handle: int) -> Stream:
        if handle == _PER_THREAD or (handle == 0 and self.call.name.endswith(("_ptsz", "_ptds"))):
            if self.call.thread not in self._of_threads:
                self._of_threads[self.call.thread] = self.new_stream(is_blocking=True)
            return self._of_threads[self.call.thread]
        return self.legacy if handle in (0, _LEGACY) else self.handled(handle, Stream)

    @property
    def captures(self) -> list[Capture]:
        return [stream.capture for stream in self.streams if stream.capture]

    def refuse_in_capture(self, captures: list[Capture], code: Code = Code.STREAM_CAPTURE_UNSUPPORTED) -> None:
        for capture in captures:
            capture.is_invalid = True
        if captures:
            raise Refusal(code, "a stream is being captured")

    def check_may_wait(self) -> None:
        """For a call that may wait for the device, and so cannot be part of a graph."""
        self.refuse_in_capture([capture for capture in self.captures if capture.thread == self.call.thread])

    def catch_up(self, stream: Stream) -> Clock:
        """What the stream's next operation follows."""
        if stream is self.legacy:
            blocking = [each for each in self.streams if each.is_blocking]
            self.refuse_in_capture([each.capture for each in blocking if each.capture], Code.STREAM_CAPTURE_IMPLICIT)
            stream.clock = joined(*(each.clock for each in blocking))
        elif stream.is_blocking:
            stream.clock = joined(stream.clock, self.legacy.clock)
        return stream.clock

    def queue(self, stream: Stream, perform: Callable[[Operation], object], name: str = "") -> None:
        """As the work of the present call."""
        work = Work(name or self.call.name.removesuffix("_ptsz").removesuffix("_ptds"), self.call.frames, perform)
        if capture := stream.capture:
            self.refuse_in_capture([capture] if capture.is_invalid else [], Code.STREAM_CAPTURE_INVALIDATED)
            stream.last_nodes = [capture.graph.add(work, stream.last_nodes)]
            return
        operation = Operation.after(self.catch_up(stream), stream.timeline, work.name, work.frames)
        stream.clock = operation.clock
        perform(operation)

    def use(self, allocation: Allocation, use: Use) -> None:
        """Checks it against the uses that it need not follow."""
        for other in allocation.uses.unordered(use.operation):
            self._check_race(allocation, use, other)
        allocation.uses.add(use)
        if allocation.window is not None:
            self.host_guard.watch(allocation, use)

    def _check_race(self, allocation: Allocation, use: Use, other: Use) -> None:
        if (offset := use.conflict(other)) is not None:
            ours, theirs = use.operation, other.operation
            detail = (
                f"{'writes' if use.writes else 'reads'} {allocation.describe_byte(offset)}, which "
                f"{self.describe(theirs)} {'writes' if other.writes else 'reads'} in {theirs.timeline.name}, "
                "with no event or synchronisation between them"
            )
            who = f"{ours.name} in {ours.timeline.name}"
            self.report(Fault(FaultKind.STREAM_RACE, detail, self.place(ours.frames), who))

    def print_later(self, operation: Operation, text: bytes) -> None:
        """A kernel's text shows once the host has waited for it."""
        self._printed.append((operation, text))

    @property
    def has_unseen_text(self) -> bool:
        return bool(self._printed)

    def wait_for(self, *clocks: Clock) -> None:
        for timeline, tick in joined(*clocks).items():
            timeline.awaited = tick
            self.host_guard.note_wait()
        if due := [text for operation, text in self._printed if operation.is_awaited]:
            self._printed = deque(pair for pair in self._printed if not pair[0].is_awaited)
            self.process.print(b"".join(due))

    def wait_for_all(self) -> None:
        self.wait_for(*(stream.clock for stream in self.streams))

    def drop_stream(self, handle: int) -> None:
        self.drop_handle(handle, Stream).is_destroyed = True
        self.streams = [each for each in self.streams if not each.is_destroyed or joined(each.clock)]
