"""The case format, the CUDA compiler, and the emulator and the GPU behind one interface."""

from typing import TYPE_CHECKING

from ..model.lazy import lazy_names

if TYPE_CHECKING:
    from .capture.triton import TritonCase, TritonEmulation, emulate_triton, triton_case
    from .cases.arrays.arguments import random_inputs
    from .cases.case import Case, Reference
    from .cases.case_file import load_case
    from .cases.declarations import InPlace, Input, Output, Scalar, Scratch, Table
    from .cases.launches import Launch
    from .cases.parts.claim import Tolerance
    from .cases.tensor_maps import TensorMap
    from .compilers.compiled import CompiledKernel, Provenance, compile_case
    from .devices.backend import Backend, Outputs
    from .inspection import profile, trace
    from .running import open_backend, run
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "capture.triton": "TritonCase TritonEmulation emulate_triton triton_case",
            "cases.arrays.arguments": "random_inputs",
            "cases.case": "Case Reference",
            "cases.case_file": "load_case",
            "cases.tensor_maps": "TensorMap",
            "cases.declarations": "InPlace Input Output Scalar Scratch Table",
            "cases.launches": "Launch",
            "cases.parts.claim": "Tolerance",
            "compilers.compiled": "CompiledKernel Provenance compile_case",
            "devices.backend": "Backend Outputs",
            "inspection": "profile trace",
            "running": "open_backend run",
        },
    )

__all__ = [
    "Backend",
    "Case",
    "CompiledKernel",
    "InPlace",
    "Input",
    "Launch",
    "Output",
    "Outputs",
    "Provenance",
    "Reference",
    "Scalar",
    "Scratch",
    "Table",
    "TensorMap",
    "Tolerance",
    "TritonCase",
    "TritonEmulation",
    "compile_case",
    "emulate_triton",
    "load_case",
    "open_backend",
    "profile",
    "random_inputs",
    "run",
    "trace",
    "triton_case",
]
