"""Floating point, bit for bit: formats, correctly rounded arithmetic, and how Tensor Cores accumulate."""

from .accumulation import ACCUMULATIONS, Accumulation
from .arithmetic import Arithmetic, Clamp
from .conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from .formats import FORMATS, Format, Rounding
from .products import FloatProduct, Method, find_product

__all__ = [
    "ACCUMULATIONS",
    "FORMATS",
    "Accumulation",
    "Arithmetic",
    "Clamp",
    "FloatProduct",
    "FloatToFloat",
    "FloatToInteger",
    "Format",
    "IntegerToFloat",
    "Method",
    "Rounding",
    "find_product",
]
