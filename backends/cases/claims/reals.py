"""The functions that only a claim on real numbers may use. On symbols, each calls the method of its name."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .pointwise import Pointwise

QUOTIENT = Pointwise(np.true_divide, operator.truediv)


def _function(name: str, on_arrays: Callable[[Any], Any]) -> Pointwise:
    return Pointwise(on_arrays, operator.methodcaller(name))


FUNCTIONS = {name: _function(name, getattr(np, name)) for name in ("exp", "exp2", "log", "log2", "sqrt", "tanh")}
FUNCTIONS["erf"] = _function("erf", np.vectorize(math.erf, otypes=[np.float64]))
