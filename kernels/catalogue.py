"""The built-in cases: each of the project's kernels with its claim."""

from __future__ import annotations

import re

from ..backends.cases.case import Case
from ..backends.cases.declarations import Input, Output
from ..model.architectures import WARP_SIZE
from ..model.errors import InputError, suggestion
from . import convolutions, transforms
from .amx.apple_products import cyclic_product, karatsuba_product, whole_product
from .amx.intel_products import tile_product
from .recipes import Recipe, RecipeStep
from .standards import STANDARD_CASES


def _chain(kernel: str, first_factors: str) -> Recipe:
    """With the first product's factors in [-2, 2], it fits a signed byte."""
    inputs = [Input(name, "int8", (16, 16), (-2, 2) if name in first_factors else None) for name in "abc"]
    output = Output("d", "int32", (16, 16), expect="a @ b @ c")
    return Recipe("ml_cube/chain.cu", inputs, output, [RecipeStep(kernel, "a b c d", block=WARP_SIZE)])


BUILTIN_CASES = {
    "chain": _chain("chain", "ab"),
    "chain-right": _chain("chain_right", "bc"),
    **dict(sorted((transforms.RECIPES | convolutions.RECIPES).items())),
}
AMX_PRODUCTS = {
    "amx-cyclic": cyclic_product,
    "amx-whole": whole_product,
    "amx-karatsuba": karatsuba_product,
    "intel-cyclic": tile_product,
}
"""Each is a built-in case for any length, as in amx-cyclic-509."""


def builtin_case(name: str) -> Case:
    family, _, size = name.rpartition("-")
    if family in AMX_PRODUCTS and re.fullmatch("[0-9]{1,9}", size):
        return AMX_PRODUCTS[family](int(size))
    if name in STANDARD_CASES:
        return STANDARD_CASES[name]()
    if name not in BUILTIN_CASES:
        hint = suggestion(name, [*BUILTIN_CASES, *STANDARD_CASES, *(f"{family}-509" for family in AMX_PRODUCTS)])
        raise InputError(f"{name} is not a file, a folder or a built-in case. Of the built-in cases, {hint}")
    return BUILTIN_CASES[name].case()
