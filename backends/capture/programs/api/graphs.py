"""Graphs, whether captured from streams or built node by node."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from .....model.errors import UnsupportedError
from .....model.execution.launch import Dimensions
from ..device import Device
from ..errors import Code, Refusal, check_flags
from ..memory.timelines import Capture, Clock, Graph, Node, Operation, Stream, Timeline, Work, joined
from ..modules import Function
from .calls import Int32, Result, serves
from .copies import Box, copying, filling
from .kernels import launching
from .streams import calling

_RELAXED = 2
"""Of `cudaStreamCaptureMode`."""


class Executable:
    """Its nodes are cut into chains, each with a timeline, so that a clock has few entries however many they are."""

    def __init__(self, graph: Graph) -> None:
        try:
            order = list(TopologicalSorter({node: node.dependencies for node in graph.nodes}).static_order())
        except CycleError:
            raise Refusal(Code.INVALID_VALUE, "the graph has a cycle") from None
        self.shape, self.nodes = _shape(graph), list(graph.nodes)
        self.works = {node: node.work for node in graph.nodes}
        self.steps: list[tuple[Node, list[Node], Timeline]] = []
        ends: dict[Node, Timeline] = {}
        for node in order:
            before = next((each for each in node.dependencies if each in ends), None)
            ends[node] = ends.pop(before) if before else Timeline(f"branch {len(ends) + 1} of its graph")
            self.steps.append((node, list(node.dependencies), ends[node]))
        self.clock: Clock = {}
        """Its launches run one after another, in whichever streams."""

    def run(self, start: Clock) -> Clock:
        start, clocks = joined(start, self.clock), {}
        for node, dependencies, timeline in self.steps:
            work = self.works[node]
            operation = Operation.after(joined(start, *(clocks[each] for each in dependencies)), timeline, *work[:2])
            clocks[node] = operation.clock
            work.perform(operation)
        self.clock = joined(start, *clocks.values())
        return self.clock


def _shape(graph: Graph) -> list[set[int]]:
    numbers = {node: number for number, node in enumerate(graph.nodes)}
    return [{numbers[each] for each in node.dependencies} for node in graph.nodes]


@serves("cudaStreamBeginCapture")
def begin_capture(device: Device, stream: Stream, mode: Int32) -> None:
    if stream is device.legacy:
        raise Refusal(Code.STREAM_CAPTURE_UNSUPPORTED, "the legacy default stream cannot be captured")
    if not 0 <= mode <= _RELAXED:
        raise Refusal(Code.INVALID_VALUE, f"there is no mode {mode}")
    if stream.capture:
        raise Refusal(Code.ILLEGAL_STATE, "that stream is being captured already")
    stream.capture = Capture(Graph(), stream, None if mode == _RELAXED else device.call.thread)


@serves("cudaStreamEndCapture")
def end_capture(device: Device, stream: Stream, graph: Result) -> None:
    if (capture := stream.capture) is None:
        raise Refusal(Code.ILLEGAL_STATE, "that stream is not being captured")
    if capture.origin is not stream:
        raise Refusal(Code.STREAM_CAPTURE_UNMATCHED, "the capture began in another stream")
    followed = {each for node in capture.graph.nodes for each in node.dependencies} | set(stream.last_nodes)
    for each in device.streams:
        if each.capture is capture:
            each.capture, each.last_nodes = None, []
    capture.is_over = True
    device.process.put(graph, "Q", 0)
    if capture.is_invalid:
        raise Refusal(Code.STREAM_CAPTURE_INVALIDATED, "an earlier call was not allowed in the capture")
    if len(followed) < len(capture.graph.nodes):
        raise Refusal(Code.STREAM_CAPTURE_UNJOINED, "it has not waited for another stream of the capture")
    device.process.put(graph, "Q", device.new_handle(capture.graph))


@serves("cudaStreamIsCapturing")
def give_status(device: Device, stream: Stream, status: Result) -> None:
    if stream is device.legacy and any(each.capture and each.is_blocking for each in device.streams):
        raise Refusal(Code.STREAM_CAPTURE_IMPLICIT, "a stream that the default one waits for is being captured")
    device.process.put(status, "i", 0 if stream.capture is None else 1 + stream.capture.is_invalid)


@serves("cudaStreamGetCaptureInfo")
def give_capture(device: Device, stream: Stream, status: Result, number: int) -> None:
    if any(device.call.words[3:7]) and stream.capture:
        raise UnsupportedError(f"{device.describe(device.call)}: only a capture's status and number can be asked for")
    give_status(device, stream, status)
    if number and stream.capture:
        device.process.put(number, "Q", id(stream.capture))


@serves("cudaGraphCreate")
def create(device: Device, graph: Result, flags: Int32) -> None:
    check_flags(flags, 0)
    device.process.put(graph, "Q", device.new_handle(Graph()))


@serves("cudaGraphDestroy")
def destroy(device: Device, handle: Result) -> None:
    for node in device.drop_handle(handle, Graph).nodes:
        if node.handle:
            device.drop_handle(node.handle, Node)


@serves("cudaGraphClone")
def clone(device: Device, result: Result, graph: Graph) -> None:
    twins = {node: replace(node, handle=0) for node in graph.nodes}
    for twin in twins.values():
        twin.dependencies = [twins[each] for each in twin.dependencies]
    device.process.put(result, "Q", device.new_handle(Graph(list(twins.values()))))


def _handle_of(device: Device, node: Node) -> int:
    node.handle = node.handle or device.new_handle(node)
    return node.handle


@serves("cudaGraphGetNodes")
def give_nodes(device: Device, graph: Graph, nodes: int, count: Result) -> None:
    given = graph.nodes
    if nodes:
        (room,) = device.process.words(count, 1)
        handles = [_handle_of(device, node) for node in graph.nodes[:room]]
        device.process.put(nodes, f"{room}Q", *handles, *[0] * (room - len(handles)))
        given = handles
    device.process.put(count, "Q", len(given))


def _nodes_at(device: Device, graph: Graph, handles: int, count: int) -> list[Node]:
    if count and not handles:
        raise Refusal(Code.INVALID_VALUE, "its list of nodes is null")
    nodes = [device.handled(handle, Node) for handle in device.process.words(handles, count)]
    if any(node not in graph.nodes for node in nodes):
        raise Refusal(Code.INVALID_VALUE, "a node is of another graph")
    return nodes


def _work(device: Device, perform: Callable[[Operation], object]) -> Work:
    return Work(f"the node of {device.call.name}", device.call.frames, perform)


def _add(
    device: Device, node: int, graph: Graph, after: int, count: int, perform: Callable[[Operation], object]
) -> None:
    added = graph.add(_work(device, perform), _nodes_at(device, graph, after, count))
    device.process.put(node, "Q", _handle_of(device, added))


@serves("cudaGraphAddEmptyNode")
def add_empty(device: Device, node: Result, graph: Graph, after: int, count: int) -> None:
    _add(device, node, graph, after, count, lambda _: None)


@serves("cudaGraphAddKernelNode")
def add_kernel(
    device: Device,
    node: Result,
    graph: Graph,
    after: int,
    count: int,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
) -> None:
    _add(device, node, graph, after, count, launching(device, function, grid, block, arguments, shared_bytes))


@serves("cudaGraphAddMemcpyNode")
def add_box_copy(device: Device, node: Result, graph: Graph, after: int, count: int, box: int) -> None:
    _add(device, node, graph, after, count, copying(device, Box.at(device, box)))


@serves("cudaGraphAddMemcpyNode1D")
def add_copy(
    device: Device, node: Result, graph: Graph, after: int, count: int, to: int, source: int, size: int, kind: Int32
) -> None:
    _add(device, node, graph, after, count, copying(device, Box.flat(to, source, size, kind)))


@serves("cudaGraphAddMemsetNode")
def add_fill(
    device: Device,
    node: Result,
    graph: Graph,
    after: int,
    count: int,
    to: int,
    pitch: int,
    value: int,
    element_bytes: int,
    width: int,
    height: int,
) -> None:
    if element_bytes not in (1, 2, 4):
        raise Refusal(Code.INVALID_VALUE, "an element has 1, 2 or 4 bytes")
    shape, element = (1, height, width * element_bytes), value.to_bytes(4, "little")[:element_bytes]
    _add(device, node, graph, after, count, filling(device, to, pitch, height, shape, element))


@serves("cudaGraphAddHostNode")
def add_host(device: Device, node: Result, graph: Graph, after: int, count: int, function: Result, data: int) -> None:
    _add(device, node, graph, after, count, calling(device, function, data))


@serves("cudaGraphAddDependencies")
def add_dependencies(device: Device, graph: Graph, earlier: int, later: int, _edges: int, count: int) -> None:
    for before, node in zip(_nodes_at(device, graph, earlier, count), _nodes_at(device, graph, later, count)):
        if before is node or before in node.dependencies:
            raise Refusal(Code.INVALID_VALUE, "a node would follow itself, or another twice")
        node.dependencies = [*node.dependencies, before]


@serves("cudaGraphKernelNodeSetParams")
def set_kernel(
    device: Device,
    node: Node,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
) -> None:
    node.work = _work(device, launching(device, function, grid, block, arguments, shared_bytes))


@serves("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def instantiate(device: Device, executable: Result, graph: Graph) -> None:
    device.process.put(executable, "Q", device.new_handle(Executable(graph)))


@serves("cudaGraphExecDestroy")
def destroy_executable(device: Device, handle: int) -> None:
    device.drop_handle(handle, Executable)


@serves("cudaGraphExecKernelNodeSetParams")
def set_executable_kernel(
    device: Device,
    handle: int,
    node: Node,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
) -> None:
    if node not in (works := device.handled(handle, Executable).works):
        raise Refusal(Code.INVALID_VALUE, "the node is of another graph")
    works[node] = _work(device, launching(device, function, grid, block, arguments, shared_bytes))


@serves("cudaGraphExecUpdate")
def update(device: Device, handle: int, graph: Graph) -> None:
    if _shape(graph) != (executable := device.handled(handle, Executable)).shape:
        raise Refusal(Code.GRAPH_EXEC_UPDATE_FAILURE, "the graphs differ in their shapes")
    executable.works = {old: new.work for old, new in zip(executable.nodes, graph.nodes)}


@serves("cudaGraphLaunch")
def launch(device: Device, handle: Result, stream: Stream) -> None:
    executable = device.handled(handle, Executable)
    device.refuse_in_capture([stream.capture] if stream.capture else [])
    stream.clock = executable.run(device.catch_up(stream))
