"""The kernels for the rings of Scabbard and LAC, where a product has one small factor and there is no NTT."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..backends.cases.declarations import Input, Output, Scratch
from ..backends.devices.backend import Backend
from ..backends.devices.gpgpusim import GpgpuSim
from ..model.architectures import WARP_SIZE
from ..model.layouts.hopper import WARPGROUP_SIZE
from .recipes import Coefficients, Recipe, RecipeStep, run_batch

_TESLAC_ROWS, _ESPADA_ROWS, _ESPADA_COLUMNS = 16, 13, 12
_LAC_ROWS = 2
"""No secret of LAC multiplies more polynomials than this."""


@dataclass(frozen=True)
class QuotientRing:
    """Z_q[x] modulo x^n + 1, or modulo x^n - x^(n / 2) + 1. The small factor is at most `small` in magnitude."""

    n: int
    q: int
    small: int = 1
    is_trinomial: bool = False

    @property
    def dtype(self) -> str:
        return "uint8" if self.q <= 256 else "uint16"

    def recipe(self, source: str, *steps: RecipeStep, rows: tuple[int, ...] = ()) -> Recipe:
        n, s = self.n, "s[:, None]" if rows else "s"
        expect = f"polymul(a, {s}, x**{n} - x**{n // 2} + 1)" if self.is_trinomial else f"negacyclic(a, {s})"
        inputs = [
            Input("a", self.dtype, (*rows, n), (0, self.q - 1)),
            Input("s", "int8", (n,), (-self.small, self.small)),
        ]
        defines = {
            "RING": f"{'Trinomial' if self.is_trinomial else 'Negacyclic'}<{n}>",
            "MODULUS": self.q,
            "COEFFICIENT": "unsigned char" if self.dtype == "uint8" else "unsigned short",
        }
        output = Output("c", self.dtype, (*rows, n), (0, self.q - 1), expect, self.q)
        return Recipe(source, inputs, output, steps, defines=defines)


def _by_blocks(kernel: str, args: str, threads: int = 256) -> RecipeStep:
    return RecipeStep(kernel, args, threads, threads)


def _with_define(recipe: Recipe, name: str) -> Recipe:
    return replace(recipe, defines={**recipe.defines, name: 1})


def _restructured(ring: QuotientRing, is_split: bool = False) -> Recipe:
    sums, terms = (2 * ring.n, ring.n + 16) if ring.is_trinomial else (ring.n, ring.n)
    if is_split:
        sums *= 2
    recipe = ring.recipe(
        "scabbard/scabbard.cu",
        _by_blocks("pack_left", "a left"),
        _by_blocks("pack_right", "s right"),
        RecipeStep("multiply", "left right sums count", threads=sums // 256 * WARP_SIZE),
        _by_blocks("finish", "sums c"),
    )
    matrices = [Scratch("left", "float16", (sums // 16, terms)), Scratch("right", "float16", (16, terms))]
    recipe = replace(recipe, scratch=[*matrices, Scratch("sums", "float32", (sums,))])
    return _with_define(recipe, "SPLIT") if is_split else recipe


def _toeplitz(ring: QuotientRing) -> Recipe:
    return ring.recipe("toeplitz/toeplitz.cu", RecipeStep("toeplitz", "a s c count"))


def _wgmma(ring: QuotientRing) -> Recipe:
    step = RecipeStep("toeplitz_wgmma", "a s c count", WARPGROUP_SIZE, WARPGROUP_SIZE, turns=8)
    return replace(ring.recipe("toeplitz/wgmma.cu", step), arch="sm_90a")


def _schoolbook(ring: QuotientRing) -> Recipe:
    return ring.recipe("baselines/schoolbook.cu", _by_blocks("schoolbook", "a s c", min(ring.n, 512)))


def _teslac(ring: QuotientRing, rows: int, is_split: bool = False) -> Recipe:
    kernel = "teslac<unsigned short>" if is_split else "teslac<signed char>"
    limbs = 2 if is_split else 1
    steps = _by_blocks("prepare", "a left", 512), _by_blocks(kernel, "left s c", 512)
    recipe = ring.recipe("teslac/teslac.cu", *steps, rows=(rows,))
    a, s = recipe.inputs
    return replace(
        recipe,
        inputs=[a, replace(a, name="s", shape=s.shape) if is_split else s],
        scratch=[Scratch("left", "float16", (limbs, _TESLAC_ROWS, ring.n))],
        defines={**recipe.defines, "LIMBS": limbs, "ROWS": rows},
    )


def _espada(ring: QuotientRing) -> Recipe:
    recipe = ring.recipe("toeplitz/espada.cu", RecipeStep("espada", "a s c count"), rows=(_ESPADA_ROWS,))
    a, s = recipe.inputs
    inputs = [replace(a, shape=(_ESPADA_ROWS, _ESPADA_COLUMNS, ring.n)), replace(s, shape=(_ESPADA_COLUMNS, ring.n))]
    return replace(
        recipe, inputs=inputs, output=replace(recipe.output, expect="sum(negacyclic(a, s[:, None]), axis=2)")
    )


def _methods(ring: QuotientRing, name: str, as_published: Recipe) -> dict[str, Recipe]:
    return {"toeplitz": _toeplitz(ring), name: as_published, "schoolbook": _schoolbook(ring)}


_SABLE = QuotientRing(256, 1 << 11)
_FLORETE = QuotientRing(768, 1 << 10, is_trinomial=True)
_ESPADA = QuotientRing(64, 1 << 15, small=3)
_LAC = {f"lac{n}": QuotientRing(n, 251) for n in (512, 1024)}
METHODS = {
    "sable": _methods(_SABLE, "scabbard", _restructured(_SABLE)),
    "florete": _methods(_FLORETE, "scabbard", _restructured(_FLORETE)),
    "espada": {"toeplitz": _espada(_ESPADA), "schoolbook": _schoolbook(_ESPADA)},
    **{name: _methods(ring, "teslac", _teslac(ring, _LAC_ROWS)) for name, ring in _LAC.items()},
}
"""By ring, and then by method. The first is the default."""
RECIPES = {f"{ring}-{name}": recipe for ring, methods in METHODS.items() for name, recipe in methods.items()}
RECIPES |= {f"{name}-wgmma": _wgmma(ring) for name, ring in _LAC.items()}
RECIPES |= {f"{name}-mma-sync": _with_define(_wgmma(ring), "MMA_SYNC") for name, ring in _LAC.items()}
RECIPES["teslac-16-rows"] = _teslac(_LAC["lac512"], _TESLAC_ROWS)
RECIPES["teslac-split"] = _teslac(QuotientRing(512, 12289), _LAC_ROWS, is_split=True)
_NARROW_SUMS = {
    "sable-scabbard-split": _restructured(_SABLE, is_split=True),
    "florete-scabbard-split": _restructured(_FLORETE, is_split=True),
    **{f"{ring}-teslac-centred": _with_define(METHODS[ring]["teslac"], "CENTRED") for ring in _LAC},
}
"""Variants in which any 16 products sum to at most 2048. Each name extends that of the paper's own case."""
_VARIANT_NAMES = {RECIPES[name.rpartition("-")[0]]: name for name in _NARROW_SUMS}
RECIPES |= _NARROW_SUMS


def _exact_on(backend: Backend, recipe: Recipe) -> Recipe:
    """On a simulator that adds in f16, the variant that is exact there. The simulator's tally names it."""
    if recipe not in _VARIANT_NAMES or not (isinstance(backend, GpgpuSim) and backend.adds_in_f16):
        return recipe
    backend.tally.variants.add(_VARIANT_NAMES[recipe])
    return RECIPES[_VARIANT_NAMES[recipe]]


@dataclass(frozen=True)
class ConvolutionRing:
    recipe: Recipe
    backend: Backend

    def matrix_vector(self, a: NDArray[np.integer], s: NDArray[np.integer]) -> Coefficients:
        """[instance, row, column, coefficient] times [instance, column, coefficient], in [0, q)."""
        recipe = _exact_on(self.backend, self.recipe)
        shape, rows = recipe.inputs[0].shape, a.shape[1]
        if len(shape) == 1:
            products = run_batch(recipe, self.backend, a, s[:, None])
        else:
            # These kernels take a fixed number of rows.
            a = np.pad(a, [(0, 0), (0, shape[0] - rows), (0, 0), (0, 0)])
            if len(shape) == 3:
                return run_batch(recipe, self.backend, a, s)[:, :rows]
            products = run_batch(recipe, self.backend, a.swapaxes(1, 2), s).swapaxes(1, 2)[:, :rows]
        return products.sum(axis=2, dtype=np.int32) % (recipe.output.modulus or 1)
