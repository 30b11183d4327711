"""Whole schemes on a GPU, by path and size of batch, beside what the same GPU does at best."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import shake_128
from statistics import median

from ..backends.cases.arrays.arguments import as_words, random_inputs
from ..backends.cases.case import Case
from ..backends.cases.declarations import Scalar
from ..backends.devices.gpu import Gpu
from ..backends.files import Arrays
from ..kernels.whole import FUSED, STAGED, WHOLE_FOLDER, by_thread, compiled, strings_in, strings_out
from ..schemes import Kyber, Lac, MlDsa, MlKem, Scabbard
from ..verify.verdict import StageProgress
from .calls import time_calls
from .emulator import WrongOutputError
from .lac_workloads import lac_workloads
from .workloads import SHAKE_128_RATE, dsa_workloads, kem_workloads

TIMED_SCHEMES = (
    *MlKem.PARAMETER_SETS,
    *MlDsa.PARAMETER_SETS,
    *Kyber.PARAMETER_SETS,
    *Scabbard.PARAMETER_SETS,
    *("Sable-KEX", "Florete-KEX"),
    *("LAC128", "LAC192", "LAC256"),
)
CALLED_SCHEME, CALLED_BATCHES = "ML-KEM-768", 3
"""It is also timed as a caller in Python sees it, at so many of the largest batches."""
KEM_BATCHES, DSA_BATCHES = (1, 16, 256, 4096, 32768, 262144), (1, 16, 256, 4096, 16384, 65536)
"""The fused path leaves out the largest. That takes 5 GB of device memory for ML-DSA-87."""
PERMUTING_THREADS, COPYING_THREADS = 1 << 20, 1 << 24
_PERMUTATIONS, _THREAD_BYTES = 32, 16


@dataclass(frozen=True)
class Ceilings:
    permutations_per_second: float
    bytes_per_second: float
    """Read plus written."""


@dataclass(frozen=True)
class SchemeTiming:
    scheme: str
    operation: str
    path: str
    batch: int
    seconds: float
    seconds_with_transfers: float | None
    """None where the first launches are not timed, and for a call from Python."""
    keccak_share: float
    copy_share: float
    """Of the inputs and outputs alone."""
    kernel_share: float | None = None
    """For a call from Python: its rate over that of the kernels alone."""

    def as_call(self, form: str, seconds: float) -> SchemeTiming:
        share = self.seconds / seconds
        return replace(
            self,
            path=f"{self.path}, from Python: {form}",
            seconds=seconds,
            seconds_with_transfers=None,
            keccak_share=share * self.keccak_share,
            copy_share=share * self.copy_share,
            kernel_share=share,
        )


def _seconds(gpu: Gpu, case: Case, inputs: Arrays, runs: int, setup: int = 0, transfers: bool = False) -> float:
    launches = case.plan.bind({name: as_words(array) for name, array in inputs.items()})
    return median(gpu.time(compiled(case, gpu), launches, runs, setup=setup, transfers=transfers))


def ceiling_case(stage: str, threads: int) -> Case:
    buffers = strings_in("from", threads, _THREAD_BYTES), strings_out("to", threads, _THREAD_BYTES)
    launch = by_thread(stage).launch("Ceilings", "from to count", threads)
    arguments, defines = [*buffers, Scalar("count", "uint32", threads)], {"PERMUTATIONS": _PERMUTATIONS, "RESIDENT": 1}
    return Case(WHOLE_FOLDER / "ceilings.cu", arguments, defines=defines, launches=[launch])


def measure_ceilings(gpu: Gpu, runs: int) -> Ceilings:
    rates = []
    for stage, threads in (("permute", PERMUTING_THREADS), ("copy", COPYING_THREADS)):
        inputs = random_inputs(case := ceiling_case(stage, threads))
        expected, found = inputs["from"][-1].tobytes(), gpu.run(case, inputs, compiled(case, gpu))["to"][-1].tobytes()
        if stage == "permute":
            expected = shake_128(expected).digest(_PERMUTATIONS * SHAKE_128_RATE)[-SHAKE_128_RATE:][:_THREAD_BYTES]
        if found != expected:
            raise WrongOutputError(f"the kernel for the ceiling, {stage}, gives a wrong result")
        rates.append(threads / _seconds(gpu, case, inputs, runs))
    return Ceilings(rates[0] * _PERMUTATIONS, rates[1] * 2 * _THREAD_BYTES)


def time_scheme(
    name: str, gpu: Gpu, runs: int, ceilings: Ceilings, progress: StageProgress = lambda *_: None
) -> Iterator[SchemeTiming]:
    """All the outputs of each batch are checked before it is timed."""
    if name in MlDsa.PARAMETER_SETS:
        prepare, batches = dsa_workloads, DSA_BATCHES
    else:
        prepare, batches = lac_workloads if name in Lac.PARAMETER_SETS else kem_workloads, KEM_BATCHES
    progress(f"{name}, checking", 0, 1)
    try:
        rounds = [(workload, path) for workload in prepare(name, gpu, batches[-1]) for path in workload.paths]
        for done, (workload, path) in enumerate(rounds):
            progress(f"{name} {workload.operation}, {path}", done, len(rounds))
            for batch in batches[:-1] if path == FUSED else batches:
                if batch % workload.paths[path]:
                    continue
                workload.check(gpu, case := workload.case(path, batch))
                inputs = workload.inputs(case)
                seconds = _seconds(gpu, case, inputs, runs, workload.setup)
                moving = None if workload.setup else _seconds(gpu, case, inputs, runs, transfers=True)
                size = sum(buffer.nbytes for buffer in (*case.inputs, *case.outputs))
                keccak_share = batch * workload.permutations / seconds / ceilings.permutations_per_second
                copy_share = size / seconds / ceilings.bytes_per_second
                timing = SchemeTiming(name, workload.operation, path, batch, seconds, moving, keccak_share, copy_share)
                yield timing
                if (name, path) == (CALLED_SCHEME, STAGED) and batch in batches[-CALLED_BATCHES:]:
                    arrays = {key: rows[:batch] for key, rows in workload.arrays.items()}
                    calls = time_calls(MlKem(name, gpu, path), workload.operation, arrays, runs)
                    yield from (timing.as_call(*call) for call in calls)
    except WrongOutputError as error:
        raise WrongOutputError(f"{name} {error}") from None
