"""Proposes inputs that might break a claim. Nothing here decides anything: the emulator replays each proposal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..backends.arguments import random_input
from ..backends.case import Case
from ..backends.declarations import Input
from ..backends.fields import is_float
from ..backends.files import Arrays
from .deadline import Deadline
from .evaluation import Column, Evaluator
from .forms import Form
from .theory import Element, Theory

Assignment = Mapping[Element, int]
_POPULATION = 256
_ROUNDS = 24
_SHRINK_RUNS = 48


def _draw(generator: np.random.Generator, low: int, high: int, size: int | tuple[int, ...], corners: bool) -> Column:
    dtype = np.uint64 if high >= 1 << 63 else np.int64
    if corners:
        return generator.choice(np.array([low, high], dtype), size)
    return generator.integers(low, high, size, dtype, endpoint=True)


def _typed(argument: Input, values: Column) -> Column:
    return (values.astype(np.float64) if is_float(argument.dtype) else values).astype(argument.dtype)


def _nearest(argument: Input, value: int) -> int | float:
    """Of the values that the input may take. The theory knows only their least and greatest."""
    if argument.values:
        return min(argument.values, key=lambda allowed: abs(allowed - value))
    low, high = argument.real or argument.limits
    return min(max(value, low), high)


def _drawn(case: Case, generator: np.random.Generator, corners: bool) -> Arrays:
    return {
        a.name: random_input(a, generator)
        if a.real or (a.values and not corners)
        else _typed(a, _draw(generator, *a.limits, a.shape, corners))
        for a in case.inputs
    }


def probes(case: Case, generator: np.random.Generator) -> Iterator[Arrays]:
    """A few ordinary inputs, which catch a wrong index or coefficient at once."""
    yield from (_drawn(case, generator, corners) for corners in (False, False, True))


def extremes(case: Case) -> Iterator[Arrays]:
    for end in (1, 0):
        yield {a.name: _typed(a, np.full(a.shape, (a.real or a.limits)[end], object)) for a in case.inputs}


def completions(case: Case, assignment: Assignment, generator: np.random.Generator) -> Iterator[Arrays]:
    """Whole inputs that agree with the assignment."""
    arguments = {argument.name: argument for argument in case.inputs}
    for inputs in probes(case, generator):
        for element, value in assignment.items():
            inputs[element.buffer].flat[element.index] = _nearest(arguments[element.buffer], value)
        yield inputs


def population(evaluator: Evaluator, generator: np.random.Generator, corners: bool) -> dict[int, Column]:
    low, high = evaluator.theory.low, evaluator.theory.high
    return {
        s: _draw(generator, low[s], high[s], _POPULATION, corners).astype(evaluator.dtype) for s in evaluator.inputs
    }


def push_beyond(
    theory: Theory, form: Form, limit: int, generator: np.random.Generator, deadline: Deadline
) -> Assignment | None:
    """Inputs that make form > limit, by hill climbing.

    Sums of products are extreme at corners of the input ranges, far beyond where random inputs go. So each round tries
    moving every input to either end of its range, alone and all helpful moves together.
    """
    evaluator = Evaluator(theory, [form])
    symbols = list(evaluator.inputs)
    if not symbols:
        return None
    ends = np.array([[theory.low[s] for s in symbols], [theory.high[s] for s in symbols]], evaluator.dtype)

    def scores(candidates: Column) -> Column:
        deadline.check()
        return evaluator.of(form, evaluator.values(dict(zip(symbols, candidates.T)), len(candidates)), len(candidates))

    starts = np.concatenate([np.array(list(population(evaluator, generator, c).values())).T for c in (False, True)])
    best = starts[(found := scores(starts)).argmax()]
    height = found.max()
    for _ in range(_ROUNDS):
        if height > limit:
            break
        movable = generator.permutation(len(symbols))[: 2 * _POPULATION]
        moves = np.tile(best, (2, len(movable), 1))
        moves[:, np.arange(len(movable)), movable] = ends[:, movable]
        heights = scores(moves.reshape(-1, len(symbols))).reshape(2, -1)
        # Candidate k takes the k most helpful moves. Moves can spoil each other, so all k are tried.
        order = np.argsort(-heights.max(axis=0))
        changed, values = movable[order], ends[heights.argmax(axis=0)[order], movable[order]]
        combined = np.tile(best, (len(order), 1))
        combined[:, changed] = np.where(np.tri(len(order), dtype=bool), values, best[changed])
        if (found := scores(combined)).max() <= height:
            break
        best, height = combined[found.argmax()], found.max()
    return {evaluator.inputs[s]: int(value) for s, value in zip(symbols, best)} if height > limit else None


def shrink(case: Case, witness: Arrays, still_fails: Callable[[Arrays], bool], deadline: Deadline) -> Arrays:
    """Sets ever smaller stretches of the inputs to their value nearest zero, for as long as the claim still fails."""
    runs, stretches = _SHRINK_RUNS, [(argument, 0, argument.size) for argument in case.inputs]
    for argument, start, stop in stretches:
        if not runs or not deadline.remaining:
            break
        simpler = witness[argument.name].copy()
        simpler.flat[start:stop] = _nearest(argument, 0)
        if (simpler == witness[argument.name]).all():
            continue
        runs -= 1
        if still_fails(witness | {argument.name: simpler}):
            witness = witness | {argument.name: simpler}
        elif stop - start > 1:
            stretches += [(argument, start, (start + stop) // 2), (argument, (start + stop) // 2, stop)]
    return witness
