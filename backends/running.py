"""Running a case on a back end chosen by name."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from ..model.architectures import SM_90, find_architecture
from ..model.errors import InputError, suggestion
from .arguments import checked_arrays, random_inputs
from .backend import Backend, Emulator, Outputs
from .case import Case
from .case_file import load_case
from .files import Arrays, read_arrays
from .gpgpusim import GpgpuSim
from .gpu import Gpu
from .native import AppleAmx, IntelAmx

BACKENDS = ("emulator", "gpu", "gpgpusim", "apple-amx", "intel-amx")


def open_backend(backend: str | Backend = "emulator", arch: str | None = None) -> Backend:
    """Raises `MissingBackendError` if it is not on this machine; another is never substituted."""
    if isinstance(backend, Backend):
        return backend
    if backend not in BACKENDS:
        raise InputError(f"unknown back end {backend!r}: {suggestion(backend, BACKENDS)}")
    architecture = find_architecture(arch) if arch else None
    if backend.endswith("amx"):
        return AppleAmx() if backend == AppleAmx.name else IntelAmx()
    if backend == Emulator.name:
        return Emulator(architecture or SM_90)
    return Gpu(architecture) if backend == Gpu.name else GpgpuSim(architecture)


def choose_inputs(case: Case, file: Path | None = None, seed: int = 0) -> tuple[Arrays, str]:
    """From `file`, else the `inputs.npz` beside the case, else random; and a note of which."""
    if file := file or case.beside("inputs.npz"):
        return checked_arrays(case.inputs, read_arrays(file), str(file)), str(file)
    return random_inputs(case, seed), f"random values in range (seed {seed})"


def run(
    case: Case | Path | str,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    backend: str | Backend = "emulator",
    arch: str | None = None,
) -> Outputs:
    """The outputs of one run. Raises `Fault` if the kernel is undefined on these inputs."""
    case = case if isinstance(case, Case) else load_case(case)
    return open_backend(backend, arch).run(case, choose_inputs(case)[0] if inputs is None else inputs)
