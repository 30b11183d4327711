"""Native code in a run: which launches it takes, and how one that it does not finish goes back to the interpreter.

The interpreter runs chunks in their order, and stops at the first fault. Native code has shown that the blocks before
the doubtful one have none. So the doubtful block's chunk alone gives that same fault, provided that it touches nothing
that an earlier block wrote, and writes nothing that one read. Native code's stamps say whether it does. In any other
case the whole launch is interpreted. Either way the run starts again, since native code has changed memory.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..arrays import Word
from ..errors import LimitError
from ..execution.in_flight.sums import Multiply, Sums
from ..execution.machine import Machine, Watcher
from ..execution.memory.accesses import UnrecordedWrite
from ..execution.memory.regions import Region, chunk_regions
from ..execution.races.accesses import Access
from ..execution.scheduler import Scheduler, still_running
from ..execution.sequence import Accelerator, Attempt, Restart, Stage
from .choice import Choice, native_products

if TYPE_CHECKING:
    from .kernel import NativeKernel
    from .workers import NativeLaunch, Stamps, Stop

_STEP_TIME, _THREAD_STEP_TIME = 5e-6, 5e-9
"""The interpreter's, in seconds."""


@dataclass
class _Doubt(Watcher):
    """Of one chunk. As a watcher it starts the run again where the chunk does not stand alone."""

    blocks: range
    earlier_blocks: int
    """How many of the emulated ones come before it."""
    stamps: Mapping[str, Stamps]
    endless_at: int | None
    """The position of a block that passed its limit."""

    def accessed(self, machine: Machine, region: Region, access: Access) -> None:
        stamps = self.stamps.get(region.name) if region.space == "global" and self.earlier_blocks else None
        if stamps and stamps.any_before(self.earlier_blocks, access.offsets, access.size, access.mode.writes):
            raise Restart


class NativeCode(Accelerator):
    def __init__(self, stages: Sequence[Stage], follows_secrets: bool) -> None:
        self.choice = Choice([stage.program for stage in stages], follows_secrets)
        self._doubts: dict[int, _Doubt | None] = {}
        """By their indices, the launches that native code did not finish. None asks for all to be interpreted."""
        self._made_unspecified = False

    def forecaster(self, stage: Stage, chunks_left: float) -> Callable[[], None]:
        self.choice.start_clock()
        return partial(self.choice.forecast, stage.program, chunks_left)

    def add_products(self, multiply: Multiply, a: Word, b: Word, sums: Sums) -> Word | None:
        return native_products(multiply, a, b, sums)

    def was_interpreted(self, index: int, stage: Stage) -> None:
        if index in self._doubts:
            self.choice.was_in_vain(stage.program)

    def takes(self, attempt: Attempt, index: int, regions: list[Region]) -> bool:
        stage = attempt.plan.stages[index]
        if doubt := self._doubts.get(index):
            self._doubts[index] = None
            _settle(doubt, attempt, stage, regions)
        if index in self._doubts or stage.launch.cluster:
            return False
        if (kernel := self.choice.kernel(stage.program)) is None:
            return False
        self._run(kernel, attempt, index, regions)
        return True

    def _run(self, kernel: NativeKernel, attempt: Attempt, index: int, regions: list[Region]) -> None:
        from .structures import Status
        from .workers import NativeLaunch

        picks, (program, launch, _) = attempt.plan.picks, attempt.plan.stages[index]
        of_block = partial(chunk_regions, program, launch, attempt.domain, picks, launch.block_stride)
        run = NativeLaunch(kernel, launch, regions, of_block, picks.other_addresses)
        stop = run.run(attempt.report)
        if stop and stop.status is Status.UNRECORDED:
            raise UnrecordedWrite(stop.region)
        self._made_unspecified |= run.made_unspecified
        if _pass_on_remarks(run, attempt) and stop is None:
            return
        self._doubts[index] = None
        if stop and stop.status is Status.ENDLESS:
            self._doubts[index] = _doubt(attempt, index, run, stop, stop.position)
        elif self._made_unspecified:
            # Only the interpreter keeps what it takes to blame such a result, in whichever launch it was made.
            self.choice.give_up()
        elif stop and attempt.context.remarks.passed_faults is None and not any(r.unfilled for r in regions):
            doubt = _doubt(attempt, index, run, stop, None)
            self._doubts[index] = doubt if doubt.earlier_blocks else None
        raise Restart


def _pass_on_remarks(run: NativeLaunch, attempt: Attempt) -> bool:
    """Notes what the interpreter would have, and says whether that is all."""
    from .structures import RegionRemark

    is_all = True
    for region, remarks in run.remarks().items():
        if RegionRemark.NEEDED_PACKING in remarks and region.space == "shared":
            attempt.context.remarks.assumptions[region.placement.packing_assumption] = None
        if region.unfilled is not None:
            region.unfilled.is_written |= RegionRemark.WAS_WRITTEN in remarks
            is_all &= region.unfilled.is_written or RegionRemark.WAS_READ not in remarks
        is_all &= RegionRemark.ATOMICS_MET not in remarks
    return is_all


def _doubt(attempt: Attempt, index: int, run: NativeLaunch, stop: Stop, endless_at: int | None) -> _Doubt:
    chunks, earlier = attempt.chunks(attempt.plan.stages[index]), 0
    while earlier + len(blocks := next(chunks)) <= stop.block:
        earlier += len(blocks)
    return _Doubt(blocks, earlier, {region.name: stamps for region, stamps in run.stamps.items()}, endless_at)


def _settle(doubt: _Doubt, attempt: Attempt, stage: Stage, regions: list[Region]) -> None:
    """Raises the launch's first fault if it is in the doubtful chunk, and else starts the run again."""
    machine, limit = attempt.machine(stage, regions, doubt.blocks, doubt), attempt.plan.step_limit
    if doubt.endless_at is not None:
        # A loop may seem endless because of a fault in another warp, so the interpreter gets a second to find one.
        limit = int(1 / (_STEP_TIME + _THREAD_STEP_TIME * machine.count))
    try:
        Scheduler(machine, limit, may_starve=False).run()
    except LimitError:
        if doubt.endless_at is None:
            raise
        raise still_running(stage.program.steps[doubt.endless_at], "all the work that one block may do") from None
    raise Restart
