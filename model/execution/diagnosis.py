"""Finds where the unwritten bits of a fault came from, by running its launch again with `OriginWords`.

An origin is the load that found bytes which nothing had written, the register that was never set, or the instruction
whose result is unspecified. It follows the bits through registers and through memory. This changes only the wording of
a fault: one that the second run does not meet again at the same site stays as it was.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Indices, Word
from ..domains.origins import UNKNOWN, OriginWords, mask_bytes, origins_of, with_origins
from ..domains.words import Domain, Storage
from ..errors import Fault, FaultKind, Site
from ..pages import filled
from ..ptx.names import readable_name
from .code.dataflow import Dataflow, dataflow_of
from .code.program import Step, Strength
from .machine import Machine, Watcher
from .memory.regions import Region, byte_in
from .races.accesses import Access
from .sequence import Accelerator, Attempt, RunPlan, Stage

_OFFSET_BITS = 40
"""An origin is the number of its wording, above an offset of so many bits."""
_OFFSET = "\0"
"""Where a wording has that offset."""
_FOLLOWED_THREADS = 1 << 16
"""If the launches before the faulting one have more, they run as they did before, and origins start after them."""

FaultsOf = Callable[[RunPlan, Domain, Watcher], list[Fault]]


class _Origins(Watcher):
    def __init__(self, first_launch: int) -> None:
        self._first_launch = first_launch
        self._wordings = [""]
        self._numbers: dict[tuple[int, Step, str], int] = {}
        self.start()

    def start(self) -> None:
        self._machine: Machine | None = None
        self._stored: dict[Storage, Indices] = {}
        """For each byte, the origin of the last lifted word that was stored there."""

    def entered(self, machine: Machine) -> None:
        if machine.launch.number < self._first_launch:
            return
        self._machine = machine
        storages = {region.storage for region in machine.memory.regions}
        self._stored = {storage: origins for storage, origins in self._stored.items() if storage in storages}
        machine.memory.on_lifted_read, machine.memory.on_lifted_write = self._read, self._write

    def of_present_step(self, register: str) -> int:
        if self._machine is None:
            return UNKNOWN
        step = self._machine.step
        is_call = step.instruction.mnemonic.startswith("call.")
        if not register:
            # Memory that a step leaves unwritten is blamed at the load that finds it so.
            if is_call or not step.writes:
                return UNKNOWN
            return self._origin(
                "", f"They come from the {step.instruction.mnemonic} at {self._place()}, which leaves them unspecified"
            )
        if is_call:
            how = f"the call at {self._place()} leaves unset"
        elif any(each.name == register for each in step.reads):
            how = f"{self._place()} reads before it is set"
        else:
            how = f"{self._place()} sets only in other threads"
        return self._origin(register, f"They come from the uninitialised register {register}, which {how}")

    def describe(self, origin: int) -> str:
        number, offset = divmod(origin, 1 << _OFFSET_BITS)
        return self._wordings[number].replace(_OFFSET, str(offset))

    def _place(self) -> str:
        assert self._machine is not None
        location, label = self._machine.instruction.location, self._machine.launch.label
        return f"{location} in {label}" if label else str(location)

    def _origin(self, name: str, wording: str) -> int:
        assert self._machine is not None
        key = self._machine.launch.number, self._machine.step, name
        if key not in self._numbers:
            self._numbers[key] = len(self._wordings)
            self._wordings.append(wording)
        return self._numbers[key] << _OFFSET_BITS

    def _read(self, region: Region, access: Access, words: Word) -> Word:
        offsets = _byte_offsets(access, words)
        wording = f"They were loaded at {self._place()} from byte {_OFFSET} of {readable_name(region.name)}"
        origins = self._origin(region.name, wording) + byte_in(region, offsets)
        if (stored := self._stored.get(region.storage)) is not None:
            origins = np.where(stored[offsets] == UNKNOWN, origins, stored[offsets])
        return with_origins(words, origins)

    def _write(self, region: Region, access: Access, words: Word) -> None:
        if region.storage not in self._stored:
            self._stored[region.storage] = filled(8 * region.copies * region.stride).view(np.int64)
        self._stored[region.storage][_byte_offsets(access, words)] = origins_of(words)


def _byte_offsets(access: Access, words: Word) -> Indices:
    """[access, word, byte], in the storage."""
    return access.offsets[:, None, None] + np.arange(access.size).reshape(mask_bytes(words[:1]).shape)


class _Before(Accelerator):
    """Lets a run's accelerator take only the launches before this index."""

    def __init__(self, accelerator: Accelerator, index: int) -> None:
        self._accelerator = accelerator
        self._index = index

    def takes(self, attempt: Attempt, index: int, regions: list[Region]) -> bool:
        return index < self._index and self._accelerator.takes(attempt, index, regions)


def _has_strong_read(dataflow: Dataflow) -> bool:
    return any(dataflow.strength(step, False) is Strength.STRONG for step in dataflow.observers | dataflow.polls)


def _plan_for(plan: RunPlan, index: int, sites: list[Site], keeps_going: bool) -> tuple[RunPlan, int]:
    """A run to the end of the launch of this index, and the number of the first launch whose origins are followed."""
    *earlier, (program, launch, _) = (stage._replace(observer=None) for stage in plan.stages[: index + 1])
    # Up to the first fault, a block with no strong read sees nothing of what the others do.
    if not (keeps_going or _has_strong_read(dataflow_of(program))):
        launch = replace(launch, chosen_blocks=(sites[0].block,))
    stages = [*earlier, Stage(program, launch)]
    first = 0 if sum(stage.launch.emulated_threads for stage in earlier) <= _FOLLOWED_THREADS else index
    return replace(plan, stages=stages, accelerator=_Before(plan.accelerator, first)), stages[first].launch.number


def with_their_origins(faults: list[Fault], plan: RunPlan, keeps_going: bool, faults_of: FaultsOf) -> list[Fault]:
    """`faults_of` runs a plan as the run that found them did."""
    sites: dict[int, list[Site]] = {}
    for fault in faults:
        if fault.kind is FaultKind.UNWRITTEN and fault.site is not None:
            sites.setdefault(fault.site.launch if len(plan.stages) > 1 else 0, []).append(fault.site)
    explained: dict[Site | None, Fault] = {}
    for index, wanted in sites.items():
        shorter, first_launch = _plan_for(plan, index, wanted, keeps_going)
        origins = _Origins(first_launch)
        for fault in faults_of(shorter, OriginWords(origins), origins):
            if fault.kind is FaultKind.UNWRITTEN and fault.site in wanted:
                explained.setdefault(fault.site, fault)
    return [explained.get(fault.site, fault) if fault.kind is FaultKind.UNWRITTEN else fault for fault in faults]
