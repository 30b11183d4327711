"""A trial for every form and selector of `mma.sp`. A block is one warp."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .....backends.cases.declarations import Output
from .....model.architectures import WARP_SIZE, Architecture
from .....model.arrays import Word
from .....model.layouts.hopper import SPARSE_INSTRUCTIONS, SparseInstruction
from .....model.layouts.table import Layout, MatrixInstruction
from .. import values
from ..matrices import INDICES, declare, each_register
from ..trial import Trial, TrialKind, generator_for, vector


class Types(NamedTuple):
    d: str
    a: str
    b: str
    option: str


def type_forms(row: MatrixInstruction) -> Iterator[Types]:
    is_integer = row.accumulator_types == ("s32",)
    options = [".and.popc"] if row.input_types == ("b1",) else ["", ".satfinite"] if is_integer else [""]
    return (Types(*each) for each in product(row.accumulator_types, row.input_types, row.input_types, options))


def operands(rng: Generator, types: Types, layouts: list[Layout], count: int) -> list[Word]:
    """A, B and C as [product, lane, slot]."""
    if types.d == "s32":
        return values.integer_operands(rng, layouts, count)
    return values.float_operands(rng, [types.a, types.b, types.d], layouts, count)


def metadata(rng: Generator, element_type: str, layout: Layout, count: int, is_ordered: bool) -> Word:
    """[product, lane, 1]. The lanes that the selector passes over hold other choices, which are valid too."""
    choices = [first | second << 2 for first, second in permutations(range(4), 2) if first < second or not is_ordered]
    choices = [0b0100, 0b1110] if element_type == "tf32" else choices
    return values.packed(rng.choice(np.array(choices, np.uint64), (count, layout.lanes, layout.slots)), 4)


def selectors(layout: Layout) -> range:
    return range(int(layout.products.max()) + 1)


def sparse_trial(
    sparse: SparseInstruction, types: Types, is_ordered: bool, selector: int, seed: int, results: int
) -> Trial:
    """At least `results` elements of D. Trials of one form share their operands, which keeps an archive small."""
    row, family = sparse.row, "mma.sp::ordered_metadata" if is_ordered else "mma.sp"
    mnemonic = f"{family}.sync.aligned.{sparse.shape}.row.col.{types.d}.{types.a}.{types.b}.{types.d}{types.option}"
    name = f"mma.sp.{sparse.shape}.{'.'.join(types[:3])}{types.option}-{'ordered' if is_ordered else 'any'}-{selector}"
    layouts = {"a": row.a, "b": row.b, "c": (sums := row.accumulator(types.d)), "e": sparse.metadata}
    warps = ceil(results / (WARP_SIZE * sums.slots))
    drawn = operands(generator_for(seed, f"{sparse.shape} {types}"), types, [row.a, row.b, sums], warps)
    inputs = {key: values.packed(words, layouts[key].element_bits) for key, words in zip("abc", drawn)}
    inputs["e"] = metadata(generator_for(seed, name), types.a, sparse.metadata, warps, is_ordered)
    body = [*INDICES, declare("d", sums, types.d)]
    for key, layout in layouts.items():
        body += [declare(key, layout, types.d if key == "c" else ""), *each_register("ld", key, layout)]
    vectors = (vector(f"{key}_", layouts.get(key, sums).registers) for key in "dabc")
    body += [f"{mnemonic} {', '.join(vectors)}, %e_0, {selector}", *each_register("st", "d", sums)]
    outputs, count = (Output("d", "uint32", (warps, WARP_SIZE, sums.registers)),), warps * WARP_SIZE * sums.slots
    return Trial(name, TrialKind.SPARSE_PRODUCT, count, {"sums": mnemonic}, body, inputs, outputs, (warps,))


def sparse_trials(architecture: Architecture, seed: int, results: int) -> list[Callable[[], Trial]]:
    """They share `results` equally."""
    forms = [
        (sparse, *form)
        for sparse in SPARSE_INSTRUCTIONS
        if sparse.row.min_capability <= architecture.capability
        for form in product(type_forms(sparse.row), (False, True), selectors(sparse.metadata))
    ]
    return [partial(sparse_trial, *form, seed, ceil(results / len(forms))) for form in forms]
