"""What each PTX instruction means, one module per family. Importing a module registers its instructions."""

from ..architectures import Architecture
from ..execution.code.program import Program
from ..execution.machine import Machine
from ..ptx.syntax import Kernel
from . import (
    atomics,
    bits,
    calls,
    compare,
    control,
    convert,
    exchange,
    float_arithmetic,
    float_convert,
    float_matrix,
    hints,
    hopper,
    integer,
    matrix,
    matrix_transfer,
    mbarriers,
    printing,
    transfer,
    video,
)
from .decoding.decoder import decode_steps

__all__ = [
    "atomics",
    "bits",
    "calls",
    "compare",
    "control",
    "convert",
    "decode",
    "exchange",
    "float_arithmetic",
    "float_convert",
    "float_matrix",
    "hints",
    "hopper",
    "integer",
    "matrix",
    "matrix_transfer",
    "mbarriers",
    "printing",
    "transfer",
    "video",
]


def decode(kernel: Kernel, architecture: Architecture, has_runtime: bool = False) -> Program[Machine]:
    program = decode_steps(kernel, architecture, has_runtime)
    hopper.warpgroups.watch_product_registers(program.steps)
    return program
