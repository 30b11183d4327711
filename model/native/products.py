"""Native code for the arithmetic of warpgroup products, in a launch that is otherwise interpreted.

It is the product's own meaning, traced for one tile. A C loop takes that over all tiles, on all cores.
"""

from __future__ import annotations

import ctypes
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from math import gcd
from typing import Any

import numpy as np

from ..arrays import Word
from ..domains.words import PLAIN
from ..execution.in_flight.sums import Multiply, Sums
from ..tracing import library
from ..tracing.arrays import given, statement, traced
from ..tracing.graph import Graph
from ..tracing.source import HEADER, function_body
from .structures import text_of

_ROWS, _COLUMNS = 32, 32
"""Of a tile. Its rows divide those of a product."""
_SMALLEST_SHARE = 1 << 21
"""Of scalar products, for which a thread is worth its start."""


def product_unit(multiply: Multiply, a: Word, sums: Sums, is_hopeful: bool) -> library.Unit:
    """A hopeful one gives up at an infinity or a NaN, and is quicker for it."""
    breaks = np.flatnonzero(np.diff(np.sort(sums.columns)) != 1) + 1
    run = gcd(_COLUMNS, len(sums.columns), *breaks.tolist())
    return _unit(multiply, a.dtype, sums.words.dtype, *a.shape[1:], run, is_hopeful)


@cache
def _unit(
    multiply: Multiply, factor: np.dtype[Any], total: np.dtype[Any], rows: int, depth: int, run: int, is_hopeful: bool
) -> library.Unit:
    graph = Graph("return 1;", is_hopeful=is_hopeful)
    shapes = {"a": (factor, depth, _ROWS), "b": (factor, depth, _COLUMNS), "c": (total, _ROWS, _COLUMNS)}
    operands: list[Any] = [given(graph, name, dtype, (1, *shape)) for name, (dtype, *shape) in shapes.items()]
    result = multiply(PLAIN, operands[0].swapaxes(1, 2), *operands[1:])
    statement(graph, "COPY(d, {0}, sizeof(Sum) * ROWS * COLUMNS);", traced(graph, result).copy())
    types = {"Factor": f"u{8 * factor.itemsize}", "Sum": f"u{8 * total.itemsize}"}
    macros = {"ALL_ROWS": rows, "ROWS": _ROWS, "COLUMNS": _COLUMNS, "DEPTH": depth, "RUN": run} | types
    lines = [HEADER.read_text(), *(f"#define {name} {value}" for name, value in macros.items())]
    lines += ["INLINE int tile(const Factor *a, const Factor *b, const Sum *c, Sum *d) {", function_body(graph)[0]]
    return library.Unit.of("\n".join([*lines, "return 0;", "}"]), text_of("products.c"))


def add_products(unit: library.Unit, a: Word, b: Word, sums: Sums) -> Word | None:
    """The new words of the sums, by a unit that is loaded. None if the traced code met what it does not cover."""
    function = getattr(library.library_of(unit), unit.name)
    count, columns = len(a), b.shape[2]
    results = np.empty(sums.words.shape, sums.words.dtype)
    factors = a, np.array(a.strides), b, np.array(b.strides)
    arrays = *factors, *map(np.ascontiguousarray, sums), np.argsort(sums.columns), results

    def run(bounds: tuple[int, int]) -> int:
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
        return function(*pointers, *map(ctypes.c_int64, (*bounds, columns)))

    shares = max(1, min(library.cores(), count, a.size * columns // _SMALLEST_SHARE))
    first, *others = pairwise(count * share // shares for share in range(shares + 1))
    with ThreadPoolExecutor(shares) as pool:
        statuses = pool.map(run, others)
        return None if any([run(first), *statuses]) else results
