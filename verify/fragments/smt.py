"""Small theorems in Z3: tables as terms, and the least counterexample to a statement."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..deadline import GaveUp
from ..prover.trusted.checker.solver import solver_name

SOLVER = solver_name()
z3: Any = import_module("z3")
"""Untyped, since the types that are inferred for its functions are unions too wide to use."""

Z3Term = Any
WIDTH = 32
"""Indices are C's `int`."""
_NEVER = (1 << 32) - 1
"""A proof with a time limit leaves that behind as the default of the whole process."""
_WORK = 200_000_000
"""In Z3's own units, so that no answer depends on the machine's load."""


def indices(names: str) -> list[Z3Term]:
    return z3.BitVecs(names, WIDTH)


def below(*pairs: tuple[Z3Term, int]) -> Z3Term:
    """Each index lies in [0, its count)."""
    return z3.And([z3.ULT(index, count) for index, count in pairs])


def lookup(table: ArrayLike, *subscripts: Z3Term) -> Z3Term:
    """table[subscripts], for entries that are not negative. A subscript beyond its axis gives any entry.

    Each bit of the result is a decision diagram over the bits of the subscripts. That is exact for any table, and
    stays a few nodes for a layout's thousands of entries.
    """
    table = np.asarray(table)
    if table.min() < 0:
        raise ValueError("a table must have no negative entry")
    table = np.pad(table, [(0, (1 << (length - 1).bit_length()) - length) for length in table.shape], "edge")
    tests = [
        z3.Extract(bit, bit, subscript) == 1
        for subscript, length in zip(reversed(subscripts), reversed(table.shape), strict=True)
        for bit in range(length.bit_length() - 1)
    ]

    @cache
    def diagram(bits: bytes) -> Z3Term:
        if len(bits) == 1:
            return z3.BitVecVal(bits[0], 1)
        low, high = bits[: len(bits) // 2], bits[len(bits) // 2 :]
        return diagram(low) if low == high else z3.If(tests[len(low).bit_length() - 1], diagram(high), diagram(low))

    used = max(1, int(table.max()).bit_length())
    planes = [diagram(((table >> bit) & 1).astype(np.uint8).tobytes()) for bit in reversed(range(used))]
    return z3.Concat(z3.BitVecVal(0, WIDTH - used), *planes)


def _model(solver: Any, *facts: Z3Term) -> Any:
    solver.set(rlimit=_WORK, timeout=_NEVER)
    solver.add(*facts)
    answer = solver.check()
    if answer == z3.unknown:
        raise GaveUp(f"Z3 gave no answer: {solver.reason_unknown()}")
    return solver.model() if answer == z3.sat else None


def is_possible(*facts: Z3Term) -> bool:
    return _model(z3.Solver(), *facts) is not None


def counterexample(assumption: Z3Term, statement: Z3Term, unknowns: Sequence[Z3Term]) -> tuple[int, ...] | None:
    """None if the statement follows from the assumption; else the least values of the unknowns, the first foremost.

    The assumption must bound the unknowns from below.
    """
    if not is_possible(assumption):
        raise GaveUp("the assumptions contradict each other")
    if not is_possible(assumption, z3.Not(statement)):
        return None
    optimiser = z3.Optimize()
    for unknown in unknowns:
        optimiser.minimize(unknown)
    model = _model(optimiser, assumption, z3.Not(statement))
    return tuple(model.eval(unknown, model_completion=True).as_long() for unknown in unknowns)


def are_same_polynomials(left: ArrayLike, right: ArrayLike) -> bool:
    """Entry by entry. Z3 multiplies out and sorts the monomials, which decides it without a search."""
    differences = (np.asarray(left, object) - np.asarray(right, object)).flat
    return all(z3.simplify(difference, som=True, sort_sums=True).eq(z3.IntVal(0)) for difference in differences)
