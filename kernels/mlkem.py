"""ML-KEM's ring arithmetic on ML-Cube's kernels, for any number of polynomials in one launch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..backends.arguments import checked_arrays
from ..backends.backend import Backend
from ..backends.case import Case
from ..backends.compiled import CompiledKernel, compile_case
from ..backends.declarations import Scalar
from ..backends.running import open_backend
from ..model.architectures import WARP_SIZE
from ..model.errors import InputError
from .catalogue import BUILTIN_CASES, find_case

_WARPS_PER_BLOCK = 4


class MlCubeRing:
    """Polynomials lie along the last axis, with coefficients in the range that the kernel's proof assumes.

    Results are in [0, 3328].
    """

    def __init__(self, backend: str | Backend = "emulator") -> None:
        self.backend = open_backend(backend)
        self._kernels: dict[str, tuple[Case, CompiledKernel]] = {}

    def ntt(self, f: ArrayLike) -> NDArray[np.int16]:
        return self._launch("mlkem-ntt", f)

    def intt(self, f_hat: ArrayLike) -> NDArray[np.int16]:
        return self._launch("mlkem-intt", f_hat)

    def basemul(self, a_hat: ArrayLike, b_hat: ArrayLike) -> NDArray[np.int16]:
        return self._launch("mlkem-basemul", a_hat, b_hat)

    def _launch(self, name: str, *operands: ArrayLike) -> NDArray[np.int16]:
        if name not in self._kernels:
            case = find_case(BUILTIN_CASES[name])
            self._kernels[name] = case, compile_case(case, self.backend.architecture)
        single, kernel = self._kernels[name]
        if any(np.shape(operand)[-1:] != (256,) for operand in operands):
            raise InputError(f"{name} needs polynomials of 256 coefficients along the last axis")
        arrays = np.broadcast_arrays(*map(np.asarray, operands))
        if not (count := arrays[0].size // 256):
            return np.zeros(arrays[0].shape, np.int16)
        arguments = [
            replace(argument, value=count) if isinstance(argument, Scalar) else replace(argument, shape=(count, 256))
            for argument in single.arguments
        ]
        case = replace(
            single, arguments=arguments, grid=-(-count // _WARPS_PER_BLOCK), block=WARP_SIZE * _WARPS_PER_BLOCK
        )
        inputs = checked_arrays(case.inputs, {a.name: x.reshape(count, 256) for a, x in zip(case.inputs, arrays)}, name)
        for argument in case.inputs:
            if inputs[argument.name].min() < argument.limits[0] or inputs[argument.name].max() > argument.limits[1]:
                raise InputError(f"{name} is proved for coefficients in {list(argument.limits)}: reduce them first")
        (result,) = self.backend.run(case, inputs, kernel).values()
        return result.reshape(arrays[0].shape)
