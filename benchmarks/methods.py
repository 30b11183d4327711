"""The papers' methods on a GPU, each beside a CUDA-core kernel from the same run and beside the paper's own figure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from ..backends.cases.arrays.arguments import as_words, random_inputs
from ..backends.devices.backend import Outputs
from ..backends.devices.gpu import Gpu
from ..kernels import BUILTIN_CASES
from ..kernels.recipes import compiled
from ..verify.mismatch import find_mismatch
from ..verify.verdict import StageProgress
from .emulator import WrongOutputError

BATCH_BYTES = 1 << 28
"""Five times an H100's second-level cache, so that the operands come from memory."""
_CHECKED_GROUPS = 3


class MethodComparison(NamedTuple):
    case: str
    baseline: str
    paper_per_second: float | None = None
    paper_card: str | None = None
    operations: int = 1
    """Transforms or ring products in one instance."""


_KEM_NTT, _KEM_INTT, _RTX_3080 = "mlkem-butterfly-ntt", "mlkem-butterfly-intt", "RTX 3080"
COMPARISONS = (
    MethodComparison("mlkem-ntt", _KEM_NTT, 572e6, "RTX 4090"),
    MethodComparison("mlkem-intt", _KEM_INTT, 585e6, "RTX 4090"),
    MethodComparison("mldsa-ntt", "mldsa-butterfly-ntt", 490e6, "RTX 4090"),
    MethodComparison("mldsa-intt", "mldsa-butterfly-intt", 486e6, "RTX 4090"),
    MethodComparison("mlkem-folded-ntt", _KEM_NTT),
    MethodComparison("mlkem-folded-intt", _KEM_INTT),
    MethodComparison("mldsa-folded-ntt", "mldsa-butterfly-ntt"),
    MethodComparison("mldsa-folded-intt", "mldsa-butterfly-intt"),
    MethodComparison("convkyber-3phase-ntt", _KEM_NTT, 414e6, _RTX_3080),
    MethodComparison("convkyber-3phase-ntt-int8", _KEM_NTT, 485.6e6, _RTX_3080),
    MethodComparison("convkyber-3phase-intt", _KEM_INTT, 410.2e6, _RTX_3080),
    MethodComparison("convkyber-3phase-karatsuba-ntt", _KEM_NTT),
    MethodComparison("convkyber-3phase-karatsuba-intt", _KEM_INTT),
    MethodComparison("convkyber-2phase-ntt", _KEM_NTT, 316e6, _RTX_3080),
    MethodComparison("convkyber-2phase-ntt-int8", _KEM_NTT, 395.4e6, _RTX_3080),
    MethodComparison("convkyber-2phase-intt", _KEM_INTT, 314.9e6, _RTX_3080),
    MethodComparison("convkyber-2phase-karatsuba-ntt", _KEM_NTT),
    MethodComparison("convkyber-2phase-karatsuba-intt", _KEM_INTT),
    MethodComparison("scanning-ntt", _KEM_NTT),
    MethodComparison("scanning-intt", _KEM_INTT),
    MethodComparison("sable-scabbard", "sable-schoolbook", 6.47e6, "RTX 3060 Ti"),
    MethodComparison("sable-toeplitz", "sable-schoolbook"),
    MethodComparison("florete-scabbard", "florete-schoolbook", 0.42e6, "RTX 3060 Ti"),
    MethodComparison("florete-toeplitz", "florete-schoolbook"),
    MethodComparison("espada-toeplitz", "espada-schoolbook", operations=13 * 12),
    MethodComparison("teslac-16-rows", "lac512-schoolbook", 4.33e6, "V100", operations=16),
    MethodComparison("lac512-toeplitz", "lac512-schoolbook"),
    MethodComparison("lac512-mma-sync", "lac512-schoolbook"),
    MethodComparison("lac512-wgmma", "lac512-schoolbook"),
    MethodComparison("lac1024-teslac", "lac1024-schoolbook", operations=2),
    MethodComparison("lac1024-toeplitz", "lac1024-schoolbook"),
    MethodComparison("lac1024-mma-sync", "lac1024-schoolbook"),
    MethodComparison("lac1024-wgmma", "lac1024-schoolbook"),
)


@dataclass(frozen=True)
class Rate:
    case: str
    per_second: float
    baseline: str
    baseline_per_second: float
    paper_per_second: float | None
    paper_card: str | None


def instances_per_second(name: str, gpu: Gpu, runs: int) -> float:
    """Every instance has its own random operands. The first, a middle and the last are checked against the claim."""
    recipe = BUILTIN_CASES[name]
    groups = max(1, BATCH_BYTES // (recipe.instance_bytes * recipe.group))
    case, kernel = recipe.case(groups * recipe.group), compiled(recipe, gpu)
    inputs = random_inputs(case)
    outputs = gpu.run(case, inputs, kernel)
    for group in np.unique(np.linspace(0, groups - 1, _CHECKED_GROUPS, dtype=int)):
        part = slice(group * recipe.group, (group + 1) * recipe.group)
        given, found = ({key: array[part] for key, array in arrays.items()} for arrays in (inputs, outputs))
        if mismatch := find_mismatch(recipe.case(), given, Outputs(found, {})):
            raise WrongOutputError(f"{name}, from instance {part.start}: {mismatch}")
    launches = case.plan.bind({key: as_words(array) for key, array in inputs.items()})
    return groups * recipe.group / median(gpu.time(kernel, launches, runs))


def time_methods(gpu: Gpu, runs: int, progress: StageProgress = lambda *_: None) -> Iterator[Rate]:
    """Leaves out the kernels whose instructions this GPU lacks."""
    rows = [row for row in COMPARISONS if BUILTIN_CASES[row.case].builds_for(gpu.architecture)]
    count, rates = len({name for row in rows for name in (row.case, row.baseline)}), {}
    for case, baseline, paper, card, operations in rows:
        for name in (case, baseline):
            if name not in rates:
                progress(name, len(rates), count)
                rates[name] = instances_per_second(name, gpu, runs)
        yield Rate(case, rates[case] * operations, baseline, rates[baseline], paper, card)
