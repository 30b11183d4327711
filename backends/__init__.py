"""The case format, the CUDA compiler, and the emulator and the GPU behind one interface."""

from .arguments import random_inputs
from .backend import Backend, Outputs
from .case import Case, Reference
from .case_file import load_case
from .compiled import CompiledKernel, Provenance, compile_case
from .declarations import InPlace, Input, Output, Scalar, Scratch, Table, Tolerance
from .inspection import profile, trace
from .launches import Launch
from .running import open_backend, run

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
    "Tolerance",
    "compile_case",
    "load_case",
    "open_backend",
    "profile",
    "random_inputs",
    "run",
    "trace",
]
