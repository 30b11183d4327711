"""Calls into NVIDIA's driver, in the device's primary context, which CuPy and PyTorch use too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ....model.errors import Fault, FaultKind, InputError, LimitError, MissingBackendError
from ....model.execution.launch import BoundLaunch
from ....model.layouts.tensor_maps import MAP_BYTES
from ...compilers.nvidia import packages
from .tensor_maps import encoded_by_driver

WAY_OUT = "Leave out --backend gpu to use the emulator."
DEVICE_ORDINAL = 0
NULL_STREAM = 0
_WAITS = "cuCtxSynchronize", "cuStreamSynchronize"


class LoadedLaunch(NamedTuple):
    function: Any
    launch: BoundLaunch


class Driver:
    is_context_lost: ClassVar[bool] = False
    """Once a kernel has crashed, the driver serves this process no more."""

    def __init__(self) -> None:
        if not packages.HAS_CUDA_PACKAGES:
            raise MissingBackendError(f"no NVIDIA GPU: macOS has no CUDA. {WAY_OUT}")
        from cuda.bindings import driver  # pyright: ignore[reportAttributeAccessIssue]

        try:
            (status,) = driver.cuInit(0)
        except RuntimeError:
            raise MissingBackendError(f"no NVIDIA GPU: its driver is not installed. {WAY_OUT}") from None
        if status != driver.CUresult.CUDA_SUCCESS:
            raise MissingBackendError(f"no usable NVIDIA GPU: the driver reports {status.name}. {WAY_OUT}")
        self.api: Any = driver
        self.context: Any = None

    def call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self.api, name)(*arguments)
        if status == self.api.CUresult.CUDA_SUCCESS:
            return results[0] if results else None
        if name in _WAITS:
            Driver.is_context_lost = True
            detail = f"the GPU stopped the kernel with {status.name}. The emulator can name the line and the thread."
            raise Fault(FaultKind.DEVICE, detail)
        kind = LimitError if status == self.api.CUresult.CUDA_ERROR_OUT_OF_MEMORY else InputError
        raise kind(f"the GPU driver refused {name} with {status.name}")

    @contextmanager
    def current(self) -> Iterator[None]:
        """The thread gets its own context back, since that is how CuPy and PyTorch know their current device."""
        self.call("cuCtxPushCurrent", self.context)
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()

    def start(self, loaded: LoadedLaunch, addresses: Mapping[str, int], stream: int = NULL_STREAM) -> None:
        """Queues the launch. The driver has copied its parameters when this returns."""
        function, launch = loaded
        values = [np.frombuffer(content, np.uint8).copy() for content in launch.parameter_bytes(addresses)]
        for content, value in zip(values, launch.values):
            for place in (content[position : position + MAP_BYTES] for position in value.tensor_maps):
                place[:] = np.frombuffer(encoded_by_driver(self.api, self.call, place.tobytes()), np.uint8)
        parameters = np.array([value.ctypes.data for value in values], np.uint64)
        if launch.cluster is None:
            shape = *launch.grid, *launch.block, launch.shared_bytes
            self.call("cuLaunchKernel", function, *shape, stream, parameters.ctypes.data, 0)
        else:
            self.call("cuLaunchKernelEx", self._in_clusters(launch, stream), function, parameters.ctypes.data, 0)

    def _in_clusters(self, launch: BoundLaunch, stream: int) -> Any:
        config, attribute = self.api.CUlaunchConfig(), self.api.CUlaunchAttribute()
        attribute.id = self.api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        cluster = attribute.value.clusterDim
        cluster.x, cluster.y, cluster.z = launch.cluster_shape
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes, config.hStream = launch.shared_bytes, stream
        config.attrs, config.numAttrs = [attribute], 1
        return config
