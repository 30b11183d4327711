"""One attempt at a run: its launches in order, each in chunks of blocks, over the memory that outlives them.

Invariant: the history of a lasting region spans all the chunks of a launch and ends with it. So blocks that are run one
after the other still race as if they ran together, and all of a launch precedes the next, as in one CUDA stream.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Word
from ..errors import Fault, LimitError
from .chunk import RunContext, Stray
from .code.dataflow import dataflow_of
from .code.program import Program
from .in_flight.sums import Multiply, Sums
from .launch import BoundLaunch, buffers_of, variables_of
from .machine import Machine, Observer, Watcher
from .memory.regions import Region, buffer_regions, parameter_regions, variable_regions
from .picks import Picks
from .results import Results
from .scheduler import Scheduler

_CHUNK_THREADS = 1 << 15
"""Enough to hide numpy's overhead per call, and few enough that the live registers stay in the last-level cache."""
_CHUNK_BYTES = 1 << 23
_SPINNING_THREADS = 1 << 11
"""Where threads take turns at a lock, the work grows with the square of their number."""
RESIDENT_THREADS = 132 * 2048
"""As many as an H100 runs at once. So many run together if a block turns out to wait for a later one."""


class Stage(NamedTuple):
    program: Program[Machine]
    launch: BoundLaunch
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
    assumptions: tuple[str, ...] = ()
    """What the run relied on, beyond the case and what PTX documents."""
    rewrites: tuple[str, ...] = ()
    """Each "file:line: mnemonic how" that a timing simulator ran as other instructions."""
    native_launches: int = 0
    """How many of the launches the emulator ran as native code."""
    touched: dict[str, list[slice]] = field(default_factory=dict)
    """From the emulator: for each output, stretches of its flat elements outside which nothing was stored."""
    printed: Sequence[bytes] = ()
    """The text of each call of `printf`, in a whole program."""

    def differs(self, other: Outcome, name: str) -> bool:
        """Whether an output is not what another emulated run from the same inputs gave."""
        ours, theirs = self.outputs[name].reshape(-1), other.outputs[name].reshape(-1)
        spans = self.touched[name] + ([] if self.touched[name] == other.touched[name] else other.touched[name])
        return any((ours[span] != theirs[span]).any() for span in spans)


def space_bytes(program: Program, space: str) -> int:
    return sum(variable.size for variable in program.addresses if variable.space == space)


class Restart(Exception):
    """The accelerator has changed its mind, so the run must start again."""


class Accelerator:
    """A faster way to the interpreter's result, for one run. This one knows none, and is the one that proofs get."""

    def takes(self, attempt: Attempt, index: int, regions: list[Region]) -> bool:
        """Whether it has run the launch of this index."""
        return False

    def forecaster(self, stage: Stage, chunks_left: float) -> Callable[[], None]:
        """What to call now and then while a chunk is interpreted."""
        return lambda: None

    def add_products(self, multiply: Multiply, a: Word, b: Word, sums: Sums) -> Word | None:
        """The words of plain sums after a warpgroup product, or None to leave that to the interpreter."""
        return None

    def was_interpreted(self, index: int, stage: Stage) -> None:
        """To its end."""


class KeptMemory(ABC):
    """Global and constant memory that outlives a run of one launch, as in a whole program. It is changed in place."""

    written: set[str]
    """The names of the regions that an attempt may write. The run adds those that it finds it needs."""

    @abstractmethod
    def regions(self) -> list[Region]:
        """For a new attempt, with what they held before the first."""

    @abstractmethod
    def explain(self, address: int) -> Stray | None:
        """Of a generic address that lies in none of them."""


class Interpreter(NamedTuple):
    """What runs each chunk. A proof brings its own, which follows both sides of a branch."""

    machine: type[Machine] = Machine
    scheduler: type[Scheduler] = Scheduler


PLAIN_INTERPRETER = Interpreter()


@dataclass
class RunPlan:
    """What to run, and what earlier attempts have shown that it needs."""

    stages: Sequence[Stage]
    picks: Picks
    progress: Callable[[int, int], None] | None
    step_limit: int
    accelerator: Accelerator
    kept: KeptMemory | None = None
    interpreter: Interpreter = PLAIN_INTERPRETER
    written: set[str] = field(default_factory=set)
    """The regions that record their accesses, besides outputs and scratch."""
    resident: bool = False
    logs_accesses: bool = False


def _chunks(program: Program, launch: BoundLaunch, resident: bool, picks: Picks) -> Iterator[range]:
    block_bytes = launch.shared_bytes + space_bytes(program, "shared")
    block_bytes += launch.block_stride * space_bytes(program, "local")
    threads, room = _CHUNK_THREADS, _CHUNK_BYTES
    if dataflow_of(program).spins:
        threads, room = (RESIDENT_THREADS, 4 * _CHUNK_BYTES) if resident else (_SPINNING_THREADS, _CHUNK_BYTES)
    size = min(threads // launch.block_stride, room // max(1, block_bytes))
    whole = launch.cluster_blocks
    size, running = max(1, size // whole) * whole, launch.running_blocks
    if picks.last_warp_first and not resident:
        return (range(block, block + whole) for block in reversed((running or range(launch.blocks))[::whole]))
    stretches = [range(launch.blocks)]
    if running is not None:
        pieces = np.split(running, np.flatnonzero(np.diff(running) > 1) + 1)
        stretches = [range(piece[0], piece[-1] + 1) for piece in pieces]
    return (stretch[first : first + size] for stretch in stretches for first in range(0, len(stretch), size))


class Attempt:
    def __init__(self, plan: RunPlan, context: RunContext, watcher: Watcher | None) -> None:
        self.watcher = watcher
        self.plan = plan
        self.context = context
        self.domain = domain = context.domain
        programs, launches = [stage.program for stage in plan.stages], [stage.launch for stage in plan.stages]
        context.remarks.caveats |= dict.fromkeys(caveat for program in programs for caveat in program.caveats)
        self.buffer_regions = buffer_regions(buffers_of(launches).values(), domain, plan.picks)
        if plan.kept is None:
            variables = variable_regions(programs, variables_of(launches).values(), domain, plan.picks)
            self.regions = self.buffer_regions + variables
        else:
            self.regions = plan.kept.regions()
        for region in self.regions:
            region.keeps_history |= region.name in plan.written
        self.results = Results(self.regions, domain)
        self.blocks_done = self.native_launches = 0

    def run(self) -> Outcome:
        unfilled = [region.unfilled for region in self.regions if region.unfilled is not None]
        try:
            self._launch_all()
        except (Fault, LimitError):
            # Zeros in place of a table make kernels go wrong in all sorts of ways.
            for each in unfilled:
                if not any(dataflow_of(stage.program).may_write(each.variable) for stage in self.plan.stages):
                    each.check()
            raise
        for variable in unfilled:
            variable.check()
            if not self.domain.follows_one_schedule and (assumption := variable.check_for_proof()):
                self.context.remarks.assumptions[assumption] = None
        return self._outcome()

    def _launch_all(self) -> None:
        plan = self.plan
        if self.watcher is not None:
            self.watcher.start()
        for index, stage in enumerate(plan.stages):
            program, launch, _ = stage
            self.results.start_launch()
            regions = self.regions + parameter_regions(program, launch, self.domain, plan.picks, self.buffer_regions)
            if plan.accelerator.takes(self, index, regions):
                self.native_launches += 1
                self.report(launch.emulated_blocks)
            else:
                self._interpret(stage, regions)
                plan.accelerator.was_interpreted(index, stage)
            self.blocks_done += launch.emulated_blocks
            self.results.end_launch(launch.emulated_blocks < launch.blocks, is_last=index + 1 == len(plan.stages))

    def report(self, blocks: int) -> None:
        """How many of the present launch are done."""
        if self.plan.progress is not None:
            self.plan.progress(self.blocks_done + blocks, sum(s.launch.emulated_blocks for s in self.plan.stages))

    def chunks(self, stage: Stage) -> Iterator[range]:
        return _chunks(stage.program, stage.launch, self.plan.resident, self.plan.picks)

    def machine(self, stage: Stage, regions: list[Region], blocks: range, watcher: Watcher | None) -> Machine:
        program, launch, observer = stage
        make = self.plan.interpreter.machine
        machine = make(program, dataflow_of(program), launch, self.context, regions, blocks, observer, watcher)
        machine.add_products = self.plan.accelerator.add_products
        return machine

    def _interpret(self, stage: Stage, regions: list[Region]) -> None:
        plan, done, total = self.plan, 0, stage.launch.emulated_blocks
        for blocks in self.chunks(stage):
            done += len(blocks)
            forecast = plan.accelerator.forecaster(stage, (total - done) / len(blocks))
            may_starve = not plan.resident and len(blocks) < total
            machine = self.machine(stage, regions, blocks, self.watcher)
            plan.interpreter.scheduler(machine, plan.step_limit, may_starve, forecast).run()
            self.report(done)

    def _outcome(self) -> Outcome:
        remarks = self.context.remarks
        caveats, assumptions = tuple(remarks.caveats), tuple(sorted(remarks.assumptions))
        outcome = Outcome(
            {}, {}, caveats, assumptions=assumptions, native_launches=self.native_launches, printed=remarks.printed
        )
        for region in self.regions:
            if region.is_output and region.buffer is not None:
                words, written = self.results.output(region, after_faults=bool(remarks.passed_faults))
                outcome.outputs[region.name], outcome.written[region.name] = words, written
                outcome.touched[region.name] = self.results.touched(region)
        return outcome
