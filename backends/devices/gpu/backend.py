"""A real GPU through the CUDA driver API. It runs a cubin of the very PTX that the emulator and the prover read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ....model.architectures import ARCHITECTURES, SM_90, Architecture, Target, find_architecture
from ....model.errors import InputError, MissingBackendError
from ....model.execution.launch import Allocation, BoundLaunch, buffers_of, variables_of
from ....model.execution.memory.addresses import LASTING_SPACES
from ....model.execution.memory.variables import contents_by_variable
from ....model.execution.sequence import Outcome
from ...compilers.compiled import CompiledKernel
from ...compilers.nvidia import cubins
from ...compilers.nvidia.ptxas import AssemblyError
from ..backend import Backend, Progress
from .driver import DEVICE_ORDINAL, WAY_OUT, Driver, LoadedLaunch
from .streams import Workspace, workspace_of

_LOG_BYTES = 8192
_PORTABLE_BLOCKS = 8
"""Of a cluster."""
_WARM_UP_RUNS = 5
_CUDA_MAJOR = 13
"""Of the toolkit. A driver for an earlier one cannot load its cubins."""


def _default_architecture(capability: int) -> Architecture:
    """The newest that the GPU runs, but at most sm_90, whose PTX `prove` reads by default. Failing that, the oldest."""
    known = list(ARCHITECTURES.values())
    fitting = [each for each in known if each.capability <= min(capability, SM_90.capability)]
    return fitting[-1] if fitting else known[0]


class Gpu(Backend):
    """The first visible device; CUDA_VISIBLE_DEVICES chooses another. After a crash, a child process runs launches."""

    name = "gpu"

    def __init__(self, architecture: Architecture | None = None) -> None:
        self._driver = Driver()
        self._api, self._call = self._driver.api, self._driver.call
        version = self._call("cuDriverGetVersion")
        cuda = f"CUDA {version // 1000}.{version % 1000 // 10}"
        if version // 1000 < _CUDA_MAJOR:
            raise MissingBackendError(
                f"no usable NVIDIA GPU: its driver is for {cuda}, and must be updated to one for CUDA {_CUDA_MAJOR}. "
                f"{WAY_OUT}"
            )
        device = self._call("cuDeviceGet", DEVICE_ORDINAL)
        major, minor = (
            self._call("cuDeviceGetAttribute", getattr(self._api.CUdevice_attribute, name), device)
            for name in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
        )
        capability = 10 * major + minor
        model = self._call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        self._assembler = cubins.assembler_name()
        self.description = f"{model} (sm_{capability}, driver for {cuda}, {self._assembler})"
        self.architecture = architecture or _default_architecture(capability)
        self._capability = capability
        if not self.architecture.target.runs_on(capability):
            raise MissingBackendError(f"{self.description} cannot run {self.architecture.name} code. {WAY_OUT}")
        if not Driver.is_context_lost:
            self._driver.context = self._call("cuDevicePrimaryCtxRetain", device)
            self._workspace = workspace_of(self._driver, self._call("cuDeviceTotalMem", device))
        self._modules: dict[tuple[str, tuple[str, ...]], Any] = {}

    @property
    def workspace(self) -> Workspace | None:
        """None once a kernel has crashed."""
        return None if Driver.is_context_lost else self._workspace

    def _cubin(self, kernel: CompiledKernel) -> bytes:
        """For this GPU's own architecture, however old the PTX's target is: a cubin runs only within its generation."""
        is_own = kernel.architecture.capability == self._capability
        target = Target(
            self._capability, kernel.module.target.variant or (kernel.architecture.variant if is_own else "")
        )
        try:
            return cubins.make_cubin(kernel.ptx, target, kernel.assembler_options)
        except AssemblyError as error:
            subject = f"kernel {kernel.provenance.kernel} for {target.name}"
            raise InputError(f"{self._assembler} cannot assemble {subject}: {error.cause}") from None

    def _load(self, kernel: CompiledKernel) -> Any:
        option, log = self._api.CUjit_option, bytearray(_LOG_BYTES)
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        status, module = self._api.cuModuleLoadDataEx(self._cubin(kernel), 2, options, [log, _LOG_BYTES])
        if status != self._api.CUresult.CUDA_SUCCESS:
            reason = log.split(b"\0")[0].decode(errors="replace").strip().split("\n")[0] or status.name
            raise InputError(f"the GPU driver cannot load kernel {kernel.provenance.kernel}: {reason}")
        return module

    def _module(self, kernel: CompiledKernel, is_filled: bool, cleanup: ExitStack) -> Any:
        """One whose variables may change is loaded for each run, so that they start from their initial values."""
        if kernel.module.has_global_variables or is_filled:
            cleanup.callback(self._api.cuModuleUnload, module := self._load(kernel))
            return module
        return self._lasting_module(kernel)

    def _lasting_module(self, kernel: CompiledKernel) -> Any:
        if (key := (kernel.provenance.code_sha256, kernel.assembler_options)) not in self._modules:
            self._modules[key] = self._load(kernel)
        return self._modules[key]

    def _functions(self, module: Any, kernel: CompiledKernel, launches: Sequence[BoundLaunch]) -> list[LoadedLaunch]:
        dynamic_shared, loaded = self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, []
        for entry, launch in zip(kernel.kernels, launches):
            function = self._call("cuModuleGetFunction", module, entry.name.encode())
            self._call("cuFuncSetAttribute", function, dynamic_shared, launch.shared_bytes)
            if max(launch.cluster_blocks, prod(entry.launch_limits.get("reqnctapercluster", ()))) > _PORTABLE_BLOCKS:
                is_allowed = self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                self._call("cuFuncSetAttribute", function, is_allowed, 1)
            loaded.append(LoadedLaunch(function, launch))
        return loaded

    def load(self, kernel: CompiledKernel, launches: Sequence[BoundLaunch]) -> list[LoadedLaunch]:
        """For a `Stream`. All runs share the module, so its kernels must not write to its variables."""
        with self._driver.current():
            return self._functions(self._lasting_module(kernel), kernel, launches)

    def _upload(
        self, kernel: CompiledKernel, launches: Sequence[BoundLaunch], cleanup: ExitStack
    ) -> tuple[dict[str, int], list[Callable[[], None]]]:
        """The buffers' addresses, and for each launch a function that queues it."""
        cleanup.enter_context(self._driver.current())
        variables = [variable for variable in kernel.module.variables if variable.space in LASTING_SPACES]
        filled = contents_by_variable(variables, variables_of(launches).values(), lambda buffer: buffer.content.nbytes)
        module, addresses = self._module(kernel, bool(filled), cleanup), {}
        for variable, buffer in filled.items():
            addresses[buffer.name] = int(self._call("cuModuleGetGlobal", module, variable.name.encode()))
            if not (buffer.is_blank and variable.has_initialiser):
                self._fill(addresses[buffer.name], buffer)
        for name, buffer in buffers_of(launches).items():
            addresses[name] = int(self._call("cuMemAlloc", buffer.content.nbytes))
            cleanup.callback(self._api.cuMemFree, addresses[name])
            self._fill(addresses[name], buffer)
        loaded = self._functions(module, kernel, launches)
        return addresses, [partial(self._driver.start, each, addresses) for each in loaded]

    def _fill(self, address: int, buffer: Allocation) -> None:
        if buffer.is_scratch:
            self._call("cuMemsetD8", address, 0xFF, buffer.content.nbytes)
        elif buffer.content.flags.c_contiguous:
            self._call("cuMemcpyHtoD", address, buffer.content.ctypes.data, buffer.content.nbytes)
        else:
            # One constant, which is broadcast.
            size, tile = buffer.content.nbytes, np.full(min(buffer.content.size, 1 << 22), buffer.content.flat[0])
            for start in range(0, size, tile.nbytes):
                self._call("cuMemcpyHtoD", address + start, tile.ctypes.data, min(tile.nbytes, size - start))

    def launch(self, kernel: CompiledKernel, launches: Sequence[BoundLaunch], progress: Progress | None) -> Outcome:
        if Driver.is_context_lost:
            return _in_child(partial(Gpu.launch, progress=None), self.architecture.name, kernel, launches)
        with ExitStack() as cleanup:
            addresses, starters = self._upload(kernel, launches, cleanup)
            for number, start in enumerate(starters, 1):
                start()
                self._call("cuCtxSynchronize")
                if progress is not None:
                    progress(number, len(launches))
            buffers = buffers_of(launches) | variables_of(launches)
            outputs = {
                name: np.empty_like(buffer.content, order="C") for name, buffer in buffers.items() if buffer.is_output
            }
            for name, array in outputs.items():
                self._call("cuMemcpyDtoH", array.ctypes.data, addresses[name], array.nbytes)
        return Outcome(outputs, {})

    def _transfer(self, buffer: Allocation, address: int, cleanup: ExitStack) -> Callable[[], None]:
        """Queues the copy of an input from page-locked memory, or of an output to it."""
        size = buffer.content.nbytes
        cleanup.callback(self._api.cuMemFreeHost, host := self._call("cuMemAllocHost", size))
        self._call("cuMemcpyDtoH", host, address, size)
        if buffer.is_output:
            return partial(self._call, "cuMemcpyDtoHAsync", host, address, size, 0)
        return partial(self._call, "cuMemcpyHtoDAsync", address, host, size, 0)

    def time(
        self,
        kernel: CompiledKernel,
        launches: Sequence[BoundLaunch],
        runs: int,
        *,
        setup: int = 0,
        transfers: bool = False,
    ) -> list[float]:
        """The seconds of each run of the launches. The first `setup` of them run once only, beforehand.

        The data stays on the device, or with `transfers` each run copies its inputs there and its outputs back.
        The runs are queued back to back behind some that warm up, so that the device does not wait for the host.
        """
        if Driver.is_context_lost:
            timing = partial(Gpu.time, runs=runs, setup=setup, transfers=transfers)
            return _in_child(timing, self.architecture.name, kernel, launches)
        with ExitStack() as cleanup:
            addresses, starters = self._upload(kernel, launches, cleanup)
            for start in starters[:setup]:
                start()
            moved = [buffer for buffer in buffers_of(launches[setup:]).values() if transfers and not buffer.is_scratch]
            before, after = (
                [self._transfer(b, addresses[b.name], cleanup) for b in moved if b.is_output == is_output]
                for is_output in (False, True)
            )
            events = []
            for _ in range(_WARM_UP_RUNS + runs):
                events.append(self._call("cuEventCreate", 0))
                cleanup.callback(self._api.cuEventDestroy, events[-1])
            for event in events:
                for start in (*before, *starters[setup:], *after):
                    start()
                self._call("cuEventRecord", event, 0)
            self._call("cuCtxSynchronize")
            return [self._call("cuEventElapsedTime", *pair) / 1000 for pair in pairwise(events[_WARM_UP_RUNS - 1 :])]


@cache
def _child() -> Any:
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1)


@cache
def _gpu_of_child(arch: str) -> Gpu:
    return Gpu(find_architecture(arch))


def _here(work: Callable[..., Any], arch: str, kernel: CompiledKernel, launches: Sequence[BoundLaunch]) -> Any:
    return work(_gpu_of_child(arch), kernel, launches)


def _in_child(work: Callable[..., Any], arch: str, kernel: CompiledKernel, launches: Sequence[BoundLaunch]) -> Any:
    """The child lasts until a kernel crashes there too. The copy of the kernel leaves its decoded programs behind."""
    try:
        return _child().submit(_here, work, arch, replace(kernel), launches).result()
    except BaseException:
        _child().shutdown(kill_workers=True)
        _child.cache_clear()
        raise
