"""Runs a decoded kernel over a whole launch, on concrete or on symbolic words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, LimitError
from .execution.addresses import is_dynamic_shared
from .execution.launch import Buffer, Launch
from .execution.machine import Machine, Observer
from .execution.memory import UnrecordedWrite
from .execution.program import Program
from .execution.regions import Region, launch_regions
from .execution.scheduler import Scheduler
from .unwritten import TrackedWords
from .words import Domain, Word

MAX_THREADS = 1 << 26
STEP_LIMIT = 2_000_000
"""Per chunk. A step is one instruction taken by any number of threads together."""
_CHUNK_THREADS = 1 << 14
"""Enough to hide numpy's overhead per call, and few enough that the live registers stay in cache."""
_CHUNK_BYTES = 1 << 23


@dataclass(frozen=True)
class Outcome:
    outputs: dict[str, Word]
    written: dict[str, NDArray[np.bool_]]
    """For each output, the elements whose every byte the kernel stored."""


def _space_bytes(program: Program, space: str) -> int:
    return sum(variable.size for variable in program.addresses if variable.space == space)


def check_launch(program: Program, launch: Launch) -> None:
    """Refuses what a GPU would refuse to start."""
    kernel, threads = program.kernel, prod(launch.block)
    if threads > 1024 or launch.block[2] > 64:
        raise InputError(f"a block of {list(launch.block)} is too large: the limits are 1024 threads, and 64 along z")
    if max(launch.grid[1:]) > 65535:
        raise InputError(f"a grid of {list(launch.grid)} is too large: the limit along y and z is 65535")
    if (required := kernel.launch_limits.get("reqntid")) and (*required, 1, 1)[:3] != launch.block:
        raise InputError(f"the kernel requires a block of {list(required)}, not {list(launch.block)}")
    if (most := kernel.launch_limits.get("maxntid")) and threads > prod(most):
        raise InputError(f"the kernel allows at most {prod(most)} threads in a block, not {threads}")
    shared, architecture = _space_bytes(program, "shared") + launch.shared_bytes, program.architecture
    if shared > architecture.shared_bytes_per_block:
        limit = architecture.shared_bytes_per_block
        raise InputError(f"a block needs {shared} bytes of shared memory, but {architecture.name} has {limit}")
    if not launch.shared_bytes and any(map(is_dynamic_shared, program.addresses)):
        raise InputError("the kernel uses dynamic shared memory: set shared_bytes")


def execute(
    program: Program,
    launch: Launch,
    domain: Domain | None = None,
    *,
    observer: Observer | None = None,
    progress: Callable[[int, int], None] | None = None,
    step_limit: int = STEP_LIMIT,
) -> Outcome:
    """Raises `Fault` where the kernel is undefined. `progress` gets the blocks done and their total."""
    check_launch(program, launch)
    if launch.blocks * launch.block_stride > MAX_THREADS:
        raise LimitError(f"the emulator runs at most {MAX_THREADS:,} threads: use a smaller grid")
    domain = domain or TrackedWords()
    block_bytes = launch.shared_bytes + _space_bytes(program, "shared")
    block_bytes += launch.block_stride * _space_bytes(program, "local")
    chunk = max(1, min(_CHUNK_THREADS // launch.block_stride, _CHUNK_BYTES // max(1, block_bytes)))
    written: set[str] = set()
    while True:
        regions = launch_regions(program, launch, domain, written)
        try:
            for first in range(0, launch.blocks, chunk):
                blocks = range(first, min(first + chunk, launch.blocks))
                Scheduler(Machine(program, launch, domain, regions, blocks, observer), step_limit).run()
                if progress is not None:
                    progress(blocks.stop, launch.blocks)
            return _outcome(launch, regions, domain)
        except UnrecordedWrite as restart:
            written.add(restart.args[0])


def _outcome(launch: Launch, regions: list[Region], domain: Domain) -> Outcome:
    outcome = Outcome({}, {})
    buffers = {argument.name: argument.content for argument in launch.arguments if isinstance(argument, Buffer)}
    for region in regions:
        if region.is_output:
            shape, bits = buffers[region.name].shape, domain.width(buffers[region.name])
            words = region.storage.read(np.arange(0, region.size, bits // 8), bits)
            stored = region.history.written_bytes() if region.history else np.zeros(region.size, bool)
            outcome.outputs[region.name] = words.reshape(shape)
            outcome.written[region.name] = np.asarray(stored[: region.size].reshape(*shape, bits // 8).all(axis=-1))
    return outcome
