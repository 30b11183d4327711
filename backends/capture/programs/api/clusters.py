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


def _most_blocks(device: Device, function: Function) -> int:
    if not device.has_clusters:
        return 1
    most = _MOST_BLOCKS if function.attributes.get(NON_PORTABLE) else _PORTABLE_BLOCKS
    return min([most, *function.kernel.launch_limits.get("maxclusterrank", ())])


def cluster_for(device: Device, function: Function, grid: Dimensions, given: Dimensions) -> Dimensions | None:
    required = required_cluster(function)
    if NO_CLUSTER not in (given, required) and given != required:
        reason = f"{function.name} requires a cluster of {list(required)}, not {list(given)}"
        raise Refusal(Code.INVALID_CLUSTER_SIZE, reason)
    if (cluster := required if given == NO_CLUSTER else given) == NO_CLUSTER:
        if must_have_cluster(function):
            raise Refusal(Code.INVALID_CLUSTER_SIZE, f"{function.name} must be launched in clusters")
        return None
    if prod(cluster) > (most := _most_blocks(device, function)) or 0 in cluster:
        reason = f"a cluster of {function.name} can have 1 to {most} blocks, not {list(cluster)}"
        raise Refusal(Code.INVALID_CLUSTER_SIZE, reason)
    if any(blocks % size for blocks, size in zip(grid, cluster)):
        raise Refusal(Code.INVALID_CLUSTER_SIZE, f"a cluster of {list(cluster)} does not divide a grid of {list(grid)}")
    return cluster if device.has_clusters else None


@serves("cudaOccupancyMaxActiveClusters")
def count_resident(
    device: Device, count: Result, function: Function, grid: Dimensions, given: Dimensions, resident_blocks: Int32
) -> None:
    """`resident_blocks` is of one multiprocessor."""
    if (cluster := cluster_for(device, function, grid, given)) is None:
        raise Refusal(Code.INVALID_CLUSTER_SIZE, f"neither {function.name} nor the configuration has a cluster")
    device.process.put(count, "i", device.model.resident_clusters(prod(cluster), resident_blocks))


@serves("cudaOccupancyMaxPotentialClusterSize")
def give_largest(
    device: Device, size: Result, function: Function, _grid: Dimensions, _given: Dimensions, resident_blocks: Int32
) -> None:
    blocks = prod(required_cluster(function)) or _most_blocks(device, function)
    device.process.put(size, "i", blocks if resident_blocks else 0)
