"""The case format, the CUDA compiler, and the emulator and the GPU behind one interface."""

from .arguments import random_inputs
from .backend import Backend
from .case import Case, Input, Output, Scalar
from .case_file import load_case
from .compiled import CompiledKernel, Provenance, compile_case
from .running import open_backend, run

__all__ = [
    "Backend",
    "Case",
    "CompiledKernel",
    "Input",
    "Output",
    "Provenance",
    "Scalar",
    "compile_case",
    "load_case",
    "open_backend",
    "random_inputs",
    "run",
]
