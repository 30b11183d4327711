"""Registering kernels and variables, their attributes, and launches."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from .....model.architectures import WARP_SIZE
from .....model.execution.launch import BoundLaunch, ByValue, Dimensions
from .....model.layouts.tensor_maps import maps_in
from .....model.ptx.limits import MAX_REGISTERS_PER_THREAD, packed_bytes, registers_per_thread
from ..device import Device, Variable
from ..errors import Code, Refusal
from ..gpu_models import MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID
from ..host import toolchain
from ..memory.allocations import Kind
from ..memory.timelines import Operation, Stream
from ..modules import Binary, Function
from . import clusters
from .calls import Int32, Result, serves

_MAX_DYNAMIC_SHARED_BYTES, _SHARED_CARVEOUT, _LAST_ATTRIBUTE = 8, 9, 15
"""Of `cudaFuncAttribute`."""
_GRID_BARRIER_BYTES = 8


@serves("__cudaRegisterFatBinary")
def register_binary(device: Device, wrapper: int) -> int:
    return device.new_handle(Binary(device.process, wrapper, device.architecture, device.allocations))


@serves(
    "__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", "__cudaRegisterHostVar", "__cudaRegisterUnifiedTable"
)
def ignore(_: Device) -> None:
    pass


@serves("__cudaRegisterFunction")
def register_function(device: Device, binary: int, stub: int, _address: int, name: int) -> None:
    device.functions.setdefault(stub, Function(device.handled(binary, Binary), device.process.string(name), stub))


@serves("__cudaRegisterVar")
def register_variable(device: Device, binary: int, shadow: int, _address: int, name: int) -> None:
    device.variables.setdefault(shadow, Variable(device.handled(binary, Binary), device.process.string(name)))


@serves("__cudaRegisterManagedVar")
def register_managed(device: Device, handle: int, pointer: int, _address: int, name: int) -> None:
    binary, symbol = device.handled(handle, Binary), device.process.string(name)
    binary.managed.add(symbol)
    device.process.put(pointer, "Q", binary.named(symbol).address)


@serves("cudaFuncSetAttribute")
def set_attribute(device: Device, function: Function, attribute: Int32, value: Int32) -> None:
    if not _MAX_DYNAMIC_SHARED_BYTES <= attribute <= _LAST_ATTRIBUTE:
        raise Refusal(Code.INVALID_VALUE, f"there is no attribute {attribute}")
    if attribute == _SHARED_CARVEOUT and not -1 <= value <= 100:
        raise Refusal(Code.INVALID_VALUE, f"{value} is no percentage")
    if attribute == _MAX_DYNAMIC_SHARED_BYTES:
        most = device.architecture.shared_bytes_per_block - function.static_shared_bytes
        if not 0 <= value <= most:
            raise Refusal(Code.INVALID_VALUE, f"on {device.architecture.name} it can have at most {most} bytes")
        function.chosen_shared_bytes = value
    clusters.check_attribute(function, attribute, value)
    function.attributes[attribute] = value


def _most_threads(function: Function) -> int:
    limits = function.kernel.launch_limits
    return prod(limits.get("maxntid") or limits.get("reqntid") or [MAX_BLOCK_THREADS])


@serves("cudaFuncGetAttributes")
def give_attributes(device: Device, words: Result, function: Function) -> None:
    toolchain.nvcc("counting a kernel's registers")
    module, registers = function.unit.module, function.registers or 0
    fitting = max(
        n for n in range(WARP_SIZE, MAX_BLOCK_THREADS + 1, WARP_SIZE) if registers <= registers_per_thread([n])
    )
    device.process.put(
        words,
        "13Q",
        function.static_shared_bytes,
        packed_bytes(variable for variable in module.variables if variable.space == "const"),
        packed_bytes(variable for variable in function.kernel.variables if variable.space == "local"),
        min(fitting, _most_threads(function)),
        registers,
        module.target.capability,
        device.architecture.capability,
        function.most_shared_bytes,
        clusters.must_have_cluster(function),
        *clusters.required_cluster(function),
        bool(function.attributes.get(clusters.NON_PORTABLE)),
    )


def _check(function: Function, grid: Dimensions, block: Dimensions, shared_bytes: int) -> None:
    if not all(0 < size <= most for size, most in zip(grid + block, MAX_GRID + MAX_BLOCK)):
        raise Refusal(Code.INVALID_VALUE, f"no GPU takes a grid of {list(grid)} with blocks of {list(block)}")
    if prod(block) > (most := _most_threads(function)):
        raise Refusal(Code.INVALID_VALUE, f"{function.name} takes at most {most} threads in a block, not {prod(block)}")
    if (required := function.kernel.launch_limits.get("reqntid")) and (*required, 1, 1)[:3] != block:
        raise Refusal(Code.INVALID_VALUE, f"{function.name} requires a block of {list(required)}")
    if shared_bytes > (most := function.most_shared_bytes):
        reason = f"{function.name} may have {most} bytes of dynamic shared memory, not {shared_bytes}"
        raise Refusal(Code.INVALID_VALUE, f"{reason}: cudaFuncSetAttribute raises that")
    room = registers_per_thread(block)
    if room < MAX_REGISTERS_PER_THREAD and (function.registers or 0) > room:
        reason = f"{function.name} uses {function.registers} registers in a thread, and that block has room for {room}"
        raise Refusal(Code.LAUNCH_OUT_OF_RESOURCES, reason)


def launching(
    device: Device,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
    is_cooperative: bool = False,
    given_cluster: Dimensions = clusters.NO_CLUSTER,
) -> Callable[[Operation], None]:
    """The arguments are read now."""
    _check(function, grid, block, shared_bytes)
    parameters, cluster = function.kernel.parameters, clusters.cluster_for(device, function, grid, given_cluster)
    if parameters and not arguments:
        raise Refusal(Code.INVALID_VALUE, f"{function.name} is given no arguments")
    pointers = device.process.words(arguments, len(parameters))
    contents = (device.process.read(pointer, parameter.size) for pointer, parameter in zip(pointers, parameters))
    values = tuple(ByValue(str(number), content, (), maps_in(content)) for number, content in enumerate(contents, 1))

    def perform(operation: Operation) -> None:
        barrier = None
        if is_cooperative:
            barrier = device.allocations.on_device("the grid's barrier", _GRID_BARRIER_BYTES, Kind.VARIABLE)
        address, lockstep = barrier.address if barrier else 0, device.settings.assumes_lockstep
        launch = BoundLaunch(
            grid, block, shared_bytes, values, grid_barrier=address, lockstep=lockstep, cluster=cluster
        )
        device.launch(function, launch, operation)
        if barrier:
            device.allocations.free(barrier, "its launch")

    return perform


@serves("cudaLaunchKernel", "__cudaLaunchKernel", words=6)
@serves("cudaLaunchKernelExC")
def launch(
    device: Device,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
    stream: Stream,
    is_cooperative: int = 0,
    cluster: Dimensions = clusters.NO_CLUSTER,
) -> None:
    try:
        perform = launching(device, function, grid, block, arguments, shared_bytes, bool(is_cooperative), cluster)
    except Refusal:
        if stream.capture:
            stream.capture.is_invalid = True
        raise
    device.queue(stream, perform, f"a launch of {function.name}")


@serves("cudaLaunchCooperativeKernel")
def launch_cooperative(
    device: Device,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    arguments: int,
    shared_bytes: int,
    stream: Stream,
    resident_blocks: Int32,
) -> None:
    """`resident_blocks` is of one multiprocessor."""
    _check(function, grid, block, shared_bytes)
    if prod(grid) > (most := resident_blocks * device.model.multiprocessors):
        raise Refusal(Code.COOPERATIVE_LAUNCH_TOO_LARGE, f"only {most} of its {prod(grid)} blocks can run at once")
    launch(device, function, grid, block, arguments, shared_bytes, stream, is_cooperative=True)
