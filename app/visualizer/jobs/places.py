"""Finds steps anywhere in a run, of which a trace holds only one window of one warp.

Steps are numbered as `Trace` numbers them. A run is deterministic, so each search runs the draft again.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....backends.devices.backend import Emulator
from ....model.architectures import WARP_SIZE, find_architecture
from ....model.arrays import Indices
from ....model.errors import Fault, Site
from ....model.execution.machine import Machine, Watcher
from ....model.execution.memory.regions import MAX_ACCESS_BYTES, Region, byte_in
from ....model.execution.races.accesses import Access
from ....model.layouts.hopper import WARPGROUP_SIZE
from ....model.ptx.names import readable_name
from ....model.ptx.syntax import Instruction, Location
from ....verify.verdict import StageProgress
from .kernel_jobs import DraftRun, Warp, WrongElement, locate

_RACE = re.compile(
    r"race: (?:reads|writes) byte (?P<byte>\d+) of (?P<buffer>.+?)(?: for its whole \w+)?, (?:which|where) "
    r"(?:an operation that signals an mbarrier |(?:a cp\.async of |a bulk copy of |a wgmma of the warpgroup of )?"
    r"(?:launch \d+ )?(?:block (?P<block>\d+) )?(?:warp (?P<warp>\d+) )?lane (?P<lane>\d+) )"
    r"(?:(?P<verb>wrote|read) at (?P<rest>.+)|writes another value at once)"
)
"""A fault has the site of the later access. Only its message names the earlier."""


class Place(NamedTuple):
    warp: Warp
    lane: int
    step: int


@dataclass(frozen=True)
class Outline:
    """Of all the steps of one warp, by their numbers in order."""

    products: list[int]
    line_starts: list[int]
    """The first, and those on another line of source than the step before."""


def is_mma(instruction: Instruction) -> bool:
    return not {"mma", "mma_async"}.isdisjoint(instruction.mnemonic.split("."))


def outline_of(instructions: Iterable[Instruction]) -> Outline:
    outline, line = Outline([], []), None
    for number, instruction in enumerate(instructions):
        if is_mma(instruction):
            outline.products.append(number)
        if number == 0 or instruction.location.own_line != line:
            outline.line_starts.append(number)
        line = instruction.location.own_line
    return outline


class _Instructions(Watcher):
    """Those that one warp takes."""

    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self.start()

    def start(self) -> None:
        self.taken: list[Instruction] = []

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        launch, block, warp = self._warp
        first = block * machine.launch.block_stride + warp * WARP_SIZE - machine.first_thread
        if machine.launch.number == launch and threads.searchsorted(first) < threads.searchsorted(first + WARP_SIZE):
            self.taken.append(machine.step.instruction)


class _LastAccess(Watcher):
    """The last that touches some bytes of a buffer. `choose` says which of an instruction's accesses count."""

    def __init__(
        self, buffer: str, touched: range, choose: Callable[[Machine, Access], NDArray[np.bool_] | bool]
    ) -> None:
        self._buffer, self._touched, self._choose = buffer, touched, choose
        self.start()

    def start(self) -> None:
        self.place: Place | None = None
        self.location: Location | None = None
        self._steps: Counter[tuple[int, int]] = Counter()
        """By launch, and by warp of its grid."""

    def accessed(self, machine: Machine, region: Region, access: Access) -> None:
        if readable_name(region.name) != self._buffer:
            return
        starts = np.broadcast_to(byte_in(region, access.offsets), access.threads.shape)
        overlaps = (starts < self._touched.stop) & (starts + access.size > self._touched.start)
        if len(threads := access.threads[overlaps & self._choose(machine, access)]):
            launch, thread = machine.launch, machine.first_thread + int(threads[-1])
            block, warp, lane = launch.locate(thread)
            self.place = Place(Warp(launch.number, block, warp), lane, self._steps[launch.number, thread // WARP_SIZE])
            self.location = machine.step.instruction.location

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        warps = np.unique((machine.first_thread + threads) // WARP_SIZE).tolist()
        self._steps.update((machine.launch.number, warp) for warp in warps)


def _watch(progress: StageProgress, run: DraftRun, watcher: Watcher) -> None:
    with run.opened() as case, suppress(Fault):
        emulator = Emulator(find_architecture(run.arch), watcher)
        emulator.run(case, run.arrays(case), progress=partial(progress, "running blocks"))


def outline_warp(progress: StageProgress, run: DraftRun, warp: Warp) -> Outline:
    _watch(progress, run, instructions := _Instructions(warp))
    return outline_of(instructions.taken)


class Blame(NamedTuple):
    place: Place | None
    """None for a wrong element that no thread stores."""
    other_access: Place | None = None
    """Of a race."""
    is_simultaneous: bool = False
    """Whether both accesses are of the faulting instruction, which follows the last step of each warp."""
    remark: str = ""
    """Names the line, where the result's own message does not."""


def blame_store(progress: StageProgress, run: DraftRun, element: WrongElement) -> Blame:
    _watch(progress, run, last := _LastAccess(element.buffer, element.span, lambda _, access: access.mode.writes))
    if last.place is None:
        return Blame(None)
    return Blame(last.place, remark=f"The wrong {element.name} is stored at {last.location}.")


def blame_site(progress: StageProgress, run: DraftRun, site: Site, message: str) -> Blame:
    place = Place(Warp(site.launch, site.block, site.warp), site.lane, locate(progress, run, site))
    if not (race := _RACE.search(message)):
        return Blame(place)
    warp, lane = Warp(site.launch, int(race["block"] or 0), int(race["warp"] or 0)), int(race["lane"] or 0)
    if race["verb"] is None:
        other_site = Site(*warp, lane, site.ptx_line)
        return Blame(place, Place(warp, lane, locate(progress, run, other_site)), is_simultaneous=True)

    def is_named(machine: Machine, access: Access) -> NDArray[np.bool_] | bool:
        is_there = race["rest"].startswith(f"{machine.step.instruction.location}, ")
        if not is_there or machine.launch.number != warp.launch or access.mode.writes != (race["verb"] == "wrote"):
            return False
        threads, stride = machine.first_thread + access.threads, machine.launch.block_stride
        if race["lane"] is None:
            return threads // stride == site.block
        after = threads - (warp.block * stride + warp.warp * WARP_SIZE + lane)
        return (after >= 0) & (after < (WARPGROUP_SIZE if machine.step.shape else 1))

    # The message gives the first byte of the later access, and a wide one may meet the earlier further on.
    for width in (1, MAX_ACCESS_BYTES):
        touched = range(int(race["byte"]), int(race["byte"]) + width)
        _watch(progress, run, last := _LastAccess(race["buffer"], touched, is_named))
        if last.place is not None:
            return Blame(place, last.place)
    return Blame(place)
