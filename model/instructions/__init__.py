"""What each PTX instruction means, one module per family. Importing a module registers its instructions."""

from . import (
    atomics,
    bits,
    compare,
    control,
    convert,
    exchange,
    float_arithmetic,
    float_convert,
    float_matrix,
    integer,
    matrix,
    matrix_transfer,
    transfer,
)
from .decoding import decode

__all__ = [
    "atomics",
    "bits",
    "compare",
    "control",
    "convert",
    "decode",
    "exchange",
    "float_arithmetic",
    "float_convert",
    "float_matrix",
    "integer",
    "matrix",
    "matrix_transfer",
    "transfer",
]
