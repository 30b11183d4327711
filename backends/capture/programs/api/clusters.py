"""Which clusters a kernel may be launched in, and how many of them the GPU holds."""

from __future__ import annotations

from math import prod

from .....model.execution.launch import Dimensions
from ..device import Device
from ..errors import Code, Refusal
from ..modules import Function
from .calls import Int32, Result, serves

NO_CLUSTER = 0, 0, 0
MUST_BE_SET, WIDTH, HEIGHT, DEPTH, NON_PORTABLE = range(10, 15)
"""Of `cudaFuncAttribute`."""
_PORTABLE_BLOCKS, _MOST_BLOCKS = 8, 16
_MOST_RESIDENT_BLOCKS = 8
"""Of clusters, in one multiprocessor."""


def required_cluster(function: Function) -> Dimensions:
    """By its `__cluster_dims__`, or else by its attributes."""
    limits = function.kernel.launch_limits
    x, y, z, *_ = (
        *limits.get("reqnctapercluster", (function.attributes.get(a, 0) for a in (WIDTH, HEIGHT, DEPTH))),
        1,
        1,
    )
    return x, y, z


def must_have_cluster(function: Function) -> bool:
    return "explicitcluster" in function.kernel.launch_limits


def check_attribute(function: Function, attribute: int, value: int) -> None:
    is_size, required = WIDTH <= attribute <= DEPTH, required_cluster(function)
    if attribute == MUST_BE_SET or (is_size and value < 0):
        raise Refusal(Code.INVALID_VALUE, f"attribute {attribute} cannot be set to {value}")
    if is_size and "reqnctapercluster" in function.kernel.launch_limits and value != required[attribute - WIDTH]:
        raise Refusal(Code.INVALID_VALUE, f"{function.name} has the __cluster_dims__ {list(required)}")


def _most_blocks(device: Device, function: Function) -> int:
    if not device.has_clusters:
        return 1
    return _MOST_BLOCKS if function.attributes.get(NON_PORTABLE) else _PORTABLE_BLOCKS


def cluster_for(device: Device, function: Function, grid: Dimensions, given: Dimensions) -> Dimensions | None:
    required = required_cluster(function)
    if NO_CLUSTER not in (given, required) and given != required:
        reason = f"{function.name} requires a cluster of {list(required)}, not {list(given)}"
        raise Refusal(Code.INVALID_CLUSTER_SIZE, reason)
    if (cluster := required if given == NO_CLUSTER else given) == NO_CLUSTER:
        if must_have_cluster(function):
            raise Refusal(Code.INVALID_CLUSTER_SIZE, f"{function.name} must be launched in clusters")
        return None
    most = min([_most_blocks(device, function), *function.kernel.launch_limits.get("maxclusterrank", ())])
    if not 0 < prod(cluster) <= most:
        reason = f"a cluster of {function.name} can have 1 to {most} blocks, not {list(cluster)}"
        raise Refusal(Code.INVALID_CLUSTER_SIZE, reason)
    if any(blocks % size for blocks, size in zip(grid, cluster)):
        raise Refusal(Code.INVALID_CLUSTER_SIZE, f"a cluster of {list(cluster)} does not divide a grid of {list(grid)}")
    return cluster if device.has_clusters else None


def _asked_about(device: Device, function: Function, grid: Dimensions, given: Dimensions) -> Dimensions | None:
    if 0 in grid:
        raise Refusal(Code.INVALID_VALUE, f"no GPU takes a grid of {list(grid)}")
    return cluster_for(device, function, grid, given)


@serves("cudaOccupancyMaxActiveClusters")
def count_resident(
    device: Device, count: Result, function: Function, grid: Dimensions, given: Dimensions, resident_blocks: Int32
) -> None:
    """`resident_blocks` is of one multiprocessor."""
    cluster, each = _asked_about(device, function, grid, given), min(resident_blocks, _MOST_RESIDENT_BLOCKS)
    device.process.put(count, "i", device.model.resident_clusters(prod(cluster), each) if cluster else 0)


@serves("cudaOccupancyMaxPotentialClusterSize")
def give_largest(
    device: Device, size: Result, function: Function, grid: Dimensions, given: Dimensions, resident_blocks: Int32
) -> None:
    """On an H100, the bounds that the kernel declares play no part."""
    if given != NO_CLUSTER:
        _asked_about(device, function, grid, given)
    device.process.put(size, "i", _most_blocks(device, function) if resident_blocks else 0)
