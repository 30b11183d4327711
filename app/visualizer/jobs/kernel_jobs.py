"""What the worker does with a draft. Arguments are hashable, so that equal requests share a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ....backends.cases.arrays.arguments import as_words, checked_arrays
from ....backends.cases.case import Case
from ....backends.cases.declarations import Output
from ....backends.compilers.amx import load_kernel
from ....backends.compilers.compiled import compile_case
from ....backends.devices.backend import Backend, Outputs
from ....backends.files import Arrays, write_arrays
from ....backends.inspection import trace
from ....backends.running import backend_for, choose_inputs, open_backend
from ....model.architectures import WARP_SIZE, find_architecture
from ....model.errors import Fault, InputError, Site
from ....model.ptx.syntax import Location
from ....model.trace import Trace
from ....verify import Headroom, Result, prove
from ....verify.conformance.recordings.comparison import first_difference, nothing_to_compare
from ....verify.elements import element_name
from ....verify.verdict import ErrorBound, StageProgress, Verdict, describe_assumptions
from ...results.proofs import describe_evidence
from ...results.runs import (
    check_claim,
    describe_caveats,
    describe_provenance,
    describe_reference_fault,
    describe_secrets,
)
from .drafts.draft import Draft

WINDOW = 4000
"""The steps of a trace that are fetched at a time."""
_MOST_WINDOWS_SEARCHED = 25
PROOF_SECONDS = 600


class Warp(NamedTuple):
    launch: int = 0
    block: int = 0
    warp: int = 0


class LaunchShape(NamedTuple):
    blocks: Sequence[int]
    """Those that run."""
    warps: int
    """Of a block."""


class WrongElement(NamedTuple):
    name: str
    buffer: str
    span: range
    """Its bytes in the buffer."""


@dataclass(frozen=True)
class DraftRun:
    """A draft with the inputs that it ran on."""

    draft: Draft
    arch: str
    inputs: tuple[tuple[str, bytes], ...]
    is_reference: bool = False
    """Whether the case's reference is followed, and not its kernel."""

    @contextmanager
    def opened(self) -> Iterator[Case]:
        with self.draft.opened() as case:
            yield case.reference_case if self.is_reference else case

    def arrays(self, case: Case) -> Arrays:
        stored = dict(self.inputs)
        return {a.name: np.frombuffer(stored[a.name], a.dtype).reshape(a.shape) for a in case.inputs}


@dataclass(frozen=True)
class DraftResult:
    word: str
    message: str
    footnote: str = ""
    run: DraftRun | None = None
    arrays: Arrays = field(default_factory=dict)
    """The inputs, and the outputs if there are any."""
    launches: tuple[LaunchShape, ...] = ()
    """Of `run`. AMX has none."""
    site: Site | None = None
    wrong_element: WrongElement | None = None
    """The first, if a run broke the claim or differs from the GPU's."""
    headroom: list[Headroom] = field(default_factory=list)
    bounds: list[ErrorBound] = field(default_factory=list)
    assumed: str = ""
    """What the case assumes of the GPU, where the message does not say."""

    @property
    def is_blaming(self) -> bool:
        """Whether the lines that its message names are at fault. Those in the remarks of a good result are not."""
        return self.word not in ("ran", "same bits", Verdict.PROVED)

    def saved_arrays(self) -> bytes:
        with TemporaryDirectory() as folder:
            write_arrays(file := Path(folder, "arrays.npz"), self.arrays)
            return file.read_bytes()


def _with_run(draft: Draft, arch: str, case: Case, inputs: Arrays, is_reference: bool = False) -> partial[DraftResult]:
    inputs = checked_arrays(case.inputs, inputs, "the input")
    words = tuple((name, as_words(array).tobytes()) for name, array in inputs.items())
    followed = case.reference_case if is_reference else case
    launches = tuple(
        LaunchShape(call.chosen_blocks or range(prod(call.grid)), -(-prod(call.block) // WARP_SIZE))
        for call in followed.plan.calls
    )
    run = DraftRun(draft, arch, words, is_reference)
    assumed = describe_assumptions(case.plan.assumptions)
    return partial(DraftResult, run=run, arrays=inputs, launches=() if followed.is_amx else launches, assumed=assumed)


def _wrong_element(output: Output, index: int) -> WrongElement:
    span = range(index * output.dtype.itemsize, (index + 1) * output.dtype.itemsize)
    return WrongElement(element_name(output.name, output.shape, index), output.variable or output.name, span)


def _open_gpu(case: Case, arch: str | None) -> Backend:
    """For its own architecture, unless the user or the case has chosen one."""
    if case.is_amx:
        raise InputError("this program is for AMX, so no GPU can run it")
    return backend_for(case, "gpu", arch)


def _compared(result: DraftResult, case: Case, outputs: Outputs, gpu: Backend, theirs: Arrays) -> DraftResult:
    if complaint := nothing_to_compare(case, outputs):
        raise InputError(complaint)
    if (difference := first_difference(case, outputs, theirs, "and on the GPU", exactly=True)) is None:
        return replace(result, word="same bits", message=f"On {gpu.description}.\n{result.message}")
    message = f"On {gpu.description}. In the emulator {difference.message}.\n{result.message}"
    arrays = result.arrays | {f"{name} on the GPU": theirs[name] for name in outputs}
    wrong = _wrong_element(difference.output, difference.at)
    return replace(result, word="other bits", message=message, arrays=arrays, wrong_element=wrong)


def run_draft(
    progress: StageProgress, draft: Draft, arch: str | None, seed: int, is_compared: bool = False
) -> DraftResult:
    """`arch` overrides the case's own. If `is_compared`, on the GPU as well."""
    progress("compiling", 0, 0)
    with draft.opened() as case:
        gpu = _open_gpu(case, arch) if is_compared else None
        arch = (gpu.architecture if gpu else case.architecture(arch)).name
        emulator = open_backend("emulator", arch)
        kernel, (inputs, origin) = load_kernel(case, emulator.architecture), choose_inputs(case, seed=seed)
        footnote = describe_provenance(kernel.provenance)
        found = _with_run(draft, arch, case, inputs)
        try:
            outputs = emulator.run(case, inputs, kernel, partial(progress, "running blocks"))
        except Fault as fault:
            return found("fault", str(fault), footnote, site=fault.site)
        claim, arrays = check_claim(case, emulator, inputs, outputs, kernel), inputs | dict(outputs)
        if claim.reference_fault is not None:
            found = _with_run(draft, arch, case, inputs, is_reference=True)
            return found("fault", claim.remark, footnote, arrays=arrays, site=claim.reference_fault.site)
        secrets = describe_secrets([argument.name for argument in case.inputs if argument.secret], is_emulated=True)
        word = "failed" if claim.holds is False else "ran"
        lines = [f"With {origin}. {claim.remark}".strip(), claim.coverage, secrets, *describe_caveats(outputs.caveats)]
        wrong = None
        if mismatch := claim.mismatch:
            wrong = WrongElement(mismatch.name, mismatch.output.variable or mismatch.output.name, mismatch.span)
        result = found(word, "\n".join(filter(None, lines)), footnote, arrays=arrays, wrong_element=wrong)
        return result if gpu is None else _compared(result, case, outputs, gpu, gpu.run(case, inputs, kernel))


def _runs_without_fault(case: Case, arch: str, inputs: Arrays) -> bool:
    try:
        open_backend("emulator", arch).run(case, inputs)
    except Fault:
        return False
    return True


def _counterexample(draft: Draft, arch: str, case: Case, result: Result, witness: Arrays) -> partial[DraftResult]:
    """It follows the kernel or the reference, whichever the verdict blames."""
    message, site, is_reference, own_launches = result.message, result.site, False, len(case.plan.calls)
    if result.verdict is Verdict.FAULT and case.reference and _runs_without_fault(case, arch, witness):
        message, is_reference = describe_reference_fault(message), True
    elif site is not None and site.launch >= own_launches:
        # On symbols, the reference's launches are numbered after the kernel's.
        site, is_reference = replace(site, launch=site.launch - own_launches), True
    return partial(_with_run(draft, arch, case, witness, is_reference), result.verdict, message, site=site)


def prove_draft(progress: StageProgress, draft: Draft, arch: str | None) -> DraftResult:
    with draft.opened() as case:
        arch = case.architecture(arch).name
        result = prove(case, arch=None if case.is_amx else arch, timeout=PROOF_SECONDS, progress=progress)
        footnote = f"{result.seconds:.1f} s; {describe_provenance(result.provenance)}"
        if result.witness is not None:
            return replace(_counterexample(draft, arch, case, result, result.witness)(footnote), bounds=result.bounds)
        evidence = f" {describe_evidence(result)} {result.control}" if result else ""
        assumed = "" if result else describe_assumptions(case.plan.assumptions)
        message = result.message + evidence
        return DraftResult(
            result.verdict, message, footnote, headroom=result.headroom, bounds=result.bounds, assumed=assumed
        )


@dataclass(frozen=True)
class TraceWindow:
    steps: Trace
    ptx: str
    fault_location: Location | None = None
    fault_reads: tuple[str, ...] = ()
    """Of the instruction that faulted, which is not among the steps."""


def record(progress: StageProgress, run: DraftRun, warp: Warp, window: int) -> TraceWindow:
    with run.opened() as case:
        kernel, report = compile_case(case, find_architecture(run.arch)), partial(progress, "recording")
        part = warp._asdict() | {"first": window * WINDOW, "limit": WINDOW}
        steps = trace(case, run.arrays(case), **part, arch=run.arch, progress=report, kernel=kernel)
    site = steps.fault.site if steps.fault else None
    program = kernel.programs[warp.launch].steps
    faulty = next((step for step in program if site and step.instruction.location.ptx.line == site.ptx_line), None)
    if faulty is None:
        return TraceWindow(steps, kernel.ptx)
    return TraceWindow(
        steps, kernel.ptx, faulty.instruction.location, tuple(register.name for register in faulty.reads)
    )


def locate(progress: StageProgress, run: DraftRun, site: Site) -> int:
    """The number of the step that wrote the wrong value, or of the last before a fault."""
    left, warp = site.repetition, Warp(site.launch, site.block, site.warp)
    for window in range(_MOST_WINDOWS_SEARCHED):
        steps = record(progress, run, warp, window).steps
        if not site.register or not steps:
            return max(0, steps.total - 1)
        for step in steps:
            is_there = step.location.ptx.line == site.ptx_line and site.register in step.writes
            if is_there and (step.active >> site.lane) & 1 and (left := left - 1) < 0:
                return step.number
    return 0
