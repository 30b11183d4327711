"""A campaign: generated cases, run on a device and on the emulator and compared bit for bit."""

from __future__ import annotations

import platform
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from ...backends.devices.backend import Backend, Emulator
from ...backends.devices.native import NativeAmx
from ...backends.files import Arrays
from ...model.architectures import SM_90
from ...model.errors import Fault, InputError, MissingBackendError, UnsupportedError
from .amx_campaign import AmxCampaignRun
from .generated.differences import describe_difference
from .generated.hopper.copies import copy_form_trials, random_copy_trials
from .generated.hopper.sparse import sparse_trials
from .generated.hopper.warpgroups import warpgroup_trials
from .generated.lanes import lane_trials
from .generated.matrices import matrix_trials
from .generated.measurement import measure_layout, wmma_loads
from .generated.programs import program_trial
from .generated.trial import Trial, TrialKind
from .report import Check, Status, SuiteJob

MAX_RESULTS, MAX_PROGRAMS = 10**9, 10**6
_RESULTS_PER_LANE_WARP = 12_500
"""So a million Tensor Core results come with 2,560 sets of operands for each lane instruction."""
_MAX_LANE_WARPS = 1024
_SPARSE_SHARE = 0.25
"""Of as many results again, what `mma.sp` gets. On Hopper, `wgmma` gets the rest."""
_SOURCES = {
    TrialKind.INTEGER_PRODUCT: "generated integer products",
    TrialKind.FLOAT_PRODUCT: "generated floating-point products",
    TrialKind.SPARSE_PRODUCT: "generated sparse products",
    TrialKind.WARPGROUP_PRODUCT: "generated warpgroup products",
    TrialKind.MOVE: "generated fragment loads and stores",
    TrialKind.LANE: "generated lane instructions",
    TrialKind.PROGRAM: "generated programs",
    TrialKind.COPY: "generated copies",
    TrialKind.CLUSTER: "generated clusters",
}
_LAYOUTS = "measured WMMA layouts"


@dataclass(frozen=True)
class Campaign:
    seed: int = 0
    results: int = 1_000_000
    """The least number of Tensor Core results. Each instruction gets at least one warp; 0 leaves them all out."""
    programs: int = 100
    record: Path | None = None
    """A new folder or a .tar.xz file, for the cases and the device's outputs."""
    instructions: int = 100_000
    """On a processor's own AMX, a campaign is this many single instructions instead."""
    copies: int | None = None
    """Random bulk and tensor copies, on Hopper. By default as many as `programs`."""

    def __post_init__(self) -> None:
        limits = {"seed": 2**64 - 1, "results": MAX_RESULTS, "programs": MAX_PROGRAMS, "instructions": MAX_RESULTS}
        for name, most in (limits | {"copies": MAX_PROGRAMS}).items():
            if not 0 <= (getattr(self, name) or 0) <= most:
                raise InputError(f"{name} must be from 0 to {most:,}, not {getattr(self, name)}")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


class CampaignRun:
    def __init__(self, campaign: Campaign, device: Backend, scratch: Path, recordings: Path | None) -> None:
        self.campaign, self.device, self.scratch, self.recordings = campaign, device, scratch, recordings
        self.emulator = Emulator(device.architecture)
        self.compared = Counter[TrialKind]()
        self.layouts: dict[str, Any] = {}

    def jobs(self) -> Iterator[SuiteJob]:
        campaign, architecture = self.campaign, self.device.architecture
        stages: dict[str, list[Callable[[], Trial]]] = {}
        is_hopper = architecture.capability == SM_90.capability
        if campaign.results:
            warps = min(_MAX_LANE_WARPS, ceil(campaign.results / _RESULTS_PER_LANE_WARP))
            stages["Tensor Core instructions"] = matrix_trials(architecture, campaign.seed, campaign.results)
            stages["lane instructions"] = lane_trials(architecture, campaign.seed, max(2, warps))
            sparse = ceil(_SPARSE_SHARE * campaign.results)
            stages["sparse products"] = sparse_trials(architecture, campaign.seed, sparse)
            if is_hopper:
                stages["warpgroup products"] = warpgroup_trials(campaign.seed, max(1, campaign.results - sparse))
                stages["copies"] = copy_form_trials(campaign.seed)
        if is_hopper:
            copies = campaign.programs if campaign.copies is None else campaign.copies
            stages["random copies"] = random_copy_trials(campaign.seed, copies)
        numbers = range(campaign.programs)
        stages["random programs"] = [partial(program_trial, architecture, campaign.seed, n) for n in numbers]
        for load in wmma_loads(architecture):
            yield "measuring layouts", partial(self._on_device, _LAYOUTS, load, partial(self._measure, load))
        for stage, makers in stages.items():
            yield from ((stage, partial(self._try, make)) for make in makers)

    def _on_device(self, source: str, name: str, work: Callable[[], Check]) -> Check:
        try:
            return work()
        except Fault as fault:
            return Check.of(source, name, str(fault))

    def _run(self, trial: Trial) -> Arrays:
        return self.device.run(trial.write_kernel(self.scratch, self.device.architecture), trial.inputs)

    def _measure(self, load: str) -> Check:
        measurement = measure_layout(load, self._run)
        self.layouts[load] = measurement.as_json()
        return Check.of(_LAYOUTS, load, measurement.difference)

    def _try(self, make: Callable[[], Trial]) -> Check:
        trial = make()
        return self._on_device(_SOURCES[trial.kind], trial.name, partial(self._compare, trial))

    def _compare(self, trial: Trial) -> Check:
        source, folder = _SOURCES[trial.kind], self.recordings / trial.name if self.recordings else self.scratch
        case = trial.write_kernel(folder, self.device.architecture)
        try:
            recorded = self.device.run(case, trial.inputs)
        except MissingBackendError:
            raise
        except InputError as refusal:
            return Check.of(source, trial.name, str(refusal))
        if self.recordings:
            origin = f"{self.device.description} with seed {self.campaign.seed}"
            trial.write_recording(folder, recorded, origin, self.device.architecture)
        try:
            emulated = self.emulator.run(case, trial.inputs)
        except UnsupportedError as error:
            return Check(source, trial.name, Status.SKIPPED, str(error))
        except Fault as fault:
            return Check.of(source, trial.name, f"the emulator finds a fault in a defined kernel: {fault}")
        self.compared[trial.kind] += trial.results
        difference = describe_difference(dict(trial.legend), trial.inputs, emulated, recorded, "on the device")
        if difference and self._agrees_unoptimised(trial, emulated):
            difference += ". With its optimiser off the device agrees with the emulator, so suspect the assembler"
        return Check.of(source, trial.name, difference)

    def _agrees_unoptimised(self, trial: Trial, emulated: Arrays) -> bool:
        try:
            outputs = self._run(replace(trial, is_optimised=False))
        except InputError:
            return False
        return all(np.array_equal(outputs[name], array) for name, array in emulated.items())

    def findings(self) -> dict[str, Any]:
        """Since the last call."""
        return {
            "architecture": self.device.architecture.name,
            "results": self.campaign.results,
            "programs": self.campaign.programs,
            "compared": {kind.value: self.compared.pop(kind, 0) for kind in TrialKind},
            "layouts": {load: self.layouts.pop(load) for load in list(self.layouts)},
        }


def summary(campaign: Campaign, run: CampaignRun | AmxCampaignRun) -> dict[str, Any]:
    versions = {name: _version(name) for name in ("warpproof", "numpy", "cuda-bindings")}
    versions["python"] = platform.python_version()
    return {"device": run.device.description, "versions": versions, "seed": campaign.seed} | run.findings()


def merged_summary(summary: dict[str, Any], findings: dict[str, Any]) -> dict[str, Any]:
    """With what one more job found."""
    compared = Counter(summary["compared"])
    compared.update(findings["compared"])
    layouts = {"layouts": summary["layouts"] | findings["layouts"]} if "layouts" in findings else {}
    return summary | {"compared": dict(compared)} | layouts


def start_campaign(campaign: Campaign, device: Backend, scratch: Path) -> CampaignRun | AmxCampaignRun:
    """If it records, its jobs leave their files in the run's `recordings`."""
    recordings = scratch / "recordings" if campaign.record else None
    if recordings:
        recordings.mkdir()
    if isinstance(device, NativeAmx):
        return AmxCampaignRun(campaign.seed, campaign.instructions, device, recordings)
    return CampaignRun(campaign, device, scratch, recordings)
