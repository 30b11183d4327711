"""Runs a decoded kernel over a whole launch, on concrete or on symbolic words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, LimitError
from .execution.addresses import is_dynamic_shared
from .execution.dataflow import Dataflow
from .execution.history import Role
from .execution.launch import Launch, buffers_of
from .execution.machine import Machine, Observer, Watcher
from .execution.memory import UnrecordedWrite
from .execution.program import Program
from .execution.regions import MAX_ACCESS_BYTES, buffer_region, parameter_regions, variable_regions
from .execution.scheduler import Scheduler, Starved
from .secrecy import SecretWords
from .unwritten import TrackedWords
from .words import Domain, Word, constant, is_plain

MAX_THREADS = 1 << 26
STEP_LIMIT = 2_000_000
"""Per chunk. A step is one instruction taken by any number of threads together."""
_CHUNK_THREADS = 1 << 15
"""Enough to hide numpy's overhead per call, and few enough that the live registers stay in the last-level cache."""
_CHUNK_BYTES = 1 << 23
_SPINNING_THREADS = 1 << 11
"""Where threads take turns at a lock, the work grows with the square of their number."""
RESIDENT_THREADS = 132 * 2048
"""As many as an H100 runs at once. So many run together if a block turns out to wait for a later one."""
_NUMBERED_THREADS = 1 << 31
"""The record of accesses keeps thread numbers in 32 bits."""
_DATAFLOWS: WeakKeyDictionary[Program, Dataflow] = WeakKeyDictionary()


class Stage(NamedTuple):
    program: Program
    launch: Launch
    observer: Observer | None = None


@dataclass(frozen=True)
class Outcome:
    outputs: dict[str, Word]
    written: dict[str, NDArray[np.bool_]]
    """For each output, the elements whose every byte the kernel stored."""
    caveats: tuple[str, ...] = ()
    """Each "file:line: reason" why a GPU's results may differ in their bits. Empty means bit-exact."""
    cycles: int | None = None
    """What a timing simulator counted."""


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
    return execute_sequence([Stage(program, launch, observer)], domain, progress=progress, step_limit=step_limit)


def execute_sequence(
    stages: Sequence[Stage],
    domain: Domain | None = None,
    *,
    watcher: Watcher | None = None,
    progress: Callable[[int, int], None] | None = None,
    step_limit: int = STEP_LIMIT,
) -> Outcome:
    """Runs kernels of one module in order, over the same buffers and variables.

    Without a `domain`, and if a buffer has secret bytes, a second run follows those.
    """
    for program, launch, _ in stages:
        check_launch(program, launch)
        if launch.emulated_blocks * launch.block_stride > MAX_THREADS:
            raise LimitError(f"the emulator runs at most {MAX_THREADS:,} threads: use a smaller grid, or set blocks")
        if launch.chosen_blocks and (launch.chosen_blocks[-1] + 1) * launch.block_stride > _NUMBERED_THREADS:
            raise LimitError(f"the chosen blocks must lie within the grid's first {_NUMBERED_THREADS:,} threads")
    written: set[str] = set()
    resident = False
    while True:
        try:
            outcome = _Sequence(stages, domain or TrackedWords(), written, resident).run(watcher, progress, step_limit)
            break
        except UnrecordedWrite as restart:
            written.add(restart.args[0])
        except Starved:
            resident = True
    if domain is None and any(buffer.secret for buffer in buffers_of(stage.launch for stage in stages).values()):
        unobserved = [stage._replace(observer=None) for stage in stages]
        _Sequence(unobserved, SecretWords(), written, resident).run(None, progress, step_limit)
    return outcome


def _dataflow(program: Program) -> Dataflow:
    if program not in _DATAFLOWS:
        _DATAFLOWS[program] = Dataflow(program.steps)
    return _DATAFLOWS[program]


def _chunks(program: Program, launch: Launch, resident: bool) -> Iterator[range]:
    block_bytes = launch.shared_bytes + _space_bytes(program, "shared")
    block_bytes += launch.block_stride * _space_bytes(program, "local")
    threads, room = _CHUNK_THREADS, _CHUNK_BYTES
    if _dataflow(program).spins:
        threads, room = (RESIDENT_THREADS, 4 * _CHUNK_BYTES) if resident else (_SPINNING_THREADS, _CHUNK_BYTES)
    size = max(1, min(threads // launch.block_stride, room // max(1, block_bytes)))
    stretches = [range(launch.blocks)]
    if launch.chosen_blocks is not None:
        pieces = np.split(launch.chosen_blocks, np.flatnonzero(np.diff(launch.chosen_blocks) > 1) + 1)
        stretches = [range(piece[0], piece[-1] + 1) for piece in pieces]
    return (stretch[first : first + size] for stretch in stretches for first in range(0, len(stretch), size))


class _Sequence:
    """The memory that outlives a launch. Only outputs, scratch and what is named in `written` record their accesses."""

    def __init__(self, stages: Sequence[Stage], domain: Domain, written: set[str], resident: bool) -> None:
        self.resident = resident
        self.caveats = dict.fromkeys(caveat for stage in stages for caveat in stage.program.caveats)
        self.stages = stages
        self.domain = domain
        self.buffers = {
            name: replace(buffer, content=domain.with_secrets(buffer.content, buffer.secret))
            for name, buffer in buffers_of(stage.launch for stage in stages).items()
        }
        self.buffer_regions = [buffer_region(i, buffer, domain) for i, buffer in enumerate(self.buffers.values())]
        self.regions = self.buffer_regions + variable_regions((stage.program for stage in stages), domain)
        for region in self.regions:
            region.keeps_history |= region.name in written
        self.stored = {region: np.zeros(region.size, bool) for region in self.regions if region.is_output}

    def run(self, watcher: Watcher | None, progress: Callable[[int, int], None] | None, step_limit: int) -> Outcome:
        if watcher is not None:
            watcher.start()
        done, total = 0, sum(stage.launch.emulated_blocks for stage in self.stages)
        for number, (program, launch, observer) in enumerate(self.stages, 1):
            regions = self.regions + parameter_regions(program, launch, self.domain, self.buffer_regions)
            for blocks in _chunks(program, launch, self.resident):
                machine = Machine(program, _dataflow(program), launch, self.domain, regions, blocks, observer, watcher)
                may_starve = not self.resident and len(blocks) < launch.emulated_blocks
                Scheduler(machine, step_limit, may_starve).run()
                self.caveats |= {f"{instruction.location}: {reason}": None for instruction, reason in machine.caveats}
                done += len(blocks)
                if progress is not None:
                    progress(done, total)
            self._end_launch(launch.emulated_blocks < launch.blocks, is_last=number == len(self.stages))
        return self._outcome()

    def _end_launch(self, is_partial: bool, is_last: bool) -> None:
        """Everything in a launch happens before the next one, so its accesses are forgotten."""
        for region in self.regions:
            history, region.history = region.history, None
            if history is None or not any(role.writes for role in history.accesses):
                continue
            plain, strong = history.bytes_with(Role.WRITE), history.bytes_with(Role.STRONG_WRITE)
            # An atomic sum lacks the terms of the blocks that were left out.
            stored = plain & ~strong if is_partial else plain | strong
            if region.is_output:
                self.stored[region] = stored[: region.size] | (self.stored[region] & (not is_partial))
            if is_partial and not is_last:
                # The blocks that were left out may have written the rest, so no later launch may rely on it.
                rest = np.flatnonzero(~stored[: region.size + region.base % MAX_ACCESS_BYTES])
                if len(rest):
                    region.storage.write(rest, self.domain.unwritten(8, len(rest)))

    def _outcome(self) -> Outcome:
        outcome, domain = Outcome({}, {}, tuple(self.caveats)), self.domain
        for region, stored in self.stored.items():
            content = self.buffers[region.name].content
            bits = domain.width(content)
            words = region.storage.read(np.arange(0, region.size, bits // 8), bits)
            written = np.asarray(stored.reshape(-1, bits // 8).all(axis=-1))
            if not is_plain(words) and domain.first_unwritten(words) is not None:
                words[~written] = domain.lift(constant(0, bits))
                words = domain.settle(words)
            outcome.outputs[region.name] = words.reshape(content.shape)
            outcome.written[region.name] = written.reshape(content.shape)
        return outcome
