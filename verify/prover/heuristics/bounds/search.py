"""Looks for the input with the worst error: first among patterns, then by varying the best one so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product
from math import inf
from typing import NamedTuple

import numpy as np

from .....backends.cases.case import Case
from .....backends.cases.evaluation.formulas import expected
from .....backends.cases.parts.claim import OutputClaim
from .....backends.files import Arrays
from .....model.numerics.arithmetic import Comparison
from ....deadline import Deadline
from ...trusted.bounds.checking.graph import below
from ...trusted.bounds.goals import Goal
from ...trusted.translation.floats import format_of, value_of
from ...trusted.words.terms import Term
from .patterns import Signs, Sizes, admitted, not_finite, patterned, varied

Run = Callable[[Arrays], tuple[Mapping[str, np.ndarray], Mapping[str, np.ndarray] | None]]
"""Gives the outputs of the kernel, and those of its reference."""
_MOST_TRIGGERS = 16


class _Best(NamedTuple):
    score: float
    inputs: Arrays
    output: str
    position: int


class ErrorSearch:
    def __init__(self, case: Case, run: Run, judge: Callable[[Iterable[Arrays]], None]) -> None:
        """`judge` gets each input that seems to break a tolerance or a range."""
        self.case = case
        self.run = run
        self.judge = judge
        self.generator = np.random.default_rng(0)
        self.worst: dict[str, float] = {}
        """The greatest error that was seen in each output. It is infinite for a NaN."""
        self.inputs: dict[str, Arrays] = {}
        """On which that was."""
        self._best: _Best | None = None
        self._goals: dict[tuple[str, int], Goal] = {}

    def explore(
        self, goals: Sequence[Goal], terms: Sequence[Term], runs: int, is_proved: bool, deadline: Deadline
    ) -> None:
        """Where the claim is proved, it seeks the greatest error. Otherwise, the greatest share of the tolerance."""
        self._goals = {(goal.output.name, goal.position): goal for goal in goals}
        starts = chain(() if is_proved else self._special(terms), islice(self._patterns(), runs // 2))
        for inputs in chain(starts, islice(self._descendants(), runs // 2)):
            # The search must not take the time that a proof needs to be handed in.
            if is_proved and deadline.remaining < deadline.seconds / 4:
                break
            self._measure(inputs, is_proved)

    def _descendants(self) -> Iterator[Arrays]:
        while self._best is not None and self._best.score < inf:
            yield self._offspring(self._best)

    def _like(self, signs: Signs, sizes: Sizes, axis: int = -1) -> Arrays:
        return {each.name: patterned(each, self.generator, signs, sizes, axis) for each in self.case.inputs}

    def _special(self, terms: Sequence[Term]) -> Iterator[Arrays]:
        """NaN where it is allowed, and each constant that the kernel compares with."""
        for argument in self.case.inputs:
            for array in not_finite(argument, self.generator):
                yield self._like(Signs.PLUS, Sizes.NEAR_TOP) | {argument.name: array}
        triggers: dict[tuple[str, float], None] = {}
        for term in terms:
            comparison = term.detail.compute if term.op == "apply" else None
            if term.op == "equal" or isinstance(comparison, Comparison):
                for word, argument in product((arg for arg in term.args if arg.op == "const"), self.case.inputs):
                    format_ = comparison.format if comparison else format_of(argument.dtype)
                    value = value_of(format_, word.detail) if format_ else word.detail
                    if np.isfinite(float(value)):
                        triggers[argument.name, float(value)] = None
        arguments = {argument.name: argument for argument in self.case.inputs}
        for name, value in list(triggers)[:_MOST_TRIGGERS]:
            array = admitted(arguments[name], np.full(arguments[name].shape, value))
            yield self._like(Signs.PLUS, Sizes.NEAR_TOP) | {name: array}

    def _patterns(self) -> Iterator[Arrays]:
        for sizes in Sizes:
            yield self._like(Signs.PLUS, sizes)
        for sizes in (Sizes.REPEATED, Sizes.FADING):
            yield self._like(Signs.PLUS, sizes, axis=0)
        generator, all_signs, all_sizes = self.generator, list(Signs), [*Sizes, Sizes.REPEATED, Sizes.FADING]
        while True:
            shared = all_sizes[generator.integers(len(all_sizes))]
            yield {
                argument.name: patterned(
                    argument,
                    generator,
                    all_signs[generator.integers(len(all_signs))],
                    shared if generator.random() < 0.7 else all_sizes[generator.integers(len(all_sizes))],
                )
                for argument in self.case.inputs
            }

    def _offspring(self, best: _Best) -> Arrays:
        """Where the worst element reads one row of an input, all rows become variants of it, and are tried at once."""
        places: dict[str, list[int]] = {}
        if goal := self._goals.get((best.output, best.position)):
            for name, index, *_ in (node.detail.name for node in below([goal.actual]) if node.op == "input"):
                places.setdefault(name, []).append(index)
        offspring = {}
        for argument in self.case.inputs:
            array, read = best.inputs[argument.name], places.get(argument.name, range(argument.size))
            for axis, indices in enumerate(np.unravel_index(read, argument.shape)):
                if (indices == indices[0]).all():
                    array = np.take(array, [indices[0]] * argument.shape[axis], axis)
            rate = min(0.5, self.generator.choice([1, 2, 8]) / len(read))
            offspring[argument.name] = varied(argument, array, self.generator, rate)
        return offspring

    @np.errstate(all="ignore")
    def _measure(self, inputs: Arrays, is_proved: bool) -> None:
        claim, (outputs, reference) = self.case.claim, self.run(inputs)
        for output in (output for output in claim.outputs if not output.is_empty):
            actual = output.part(outputs[output.name].reshape(output.shape)).astype(np.float64)
            if output.range and not (output.range[0] <= actual.min() and actual.max() <= output.range[1]):
                self.judge([inputs])
            if output.expect is not None:
                formula = expected(claim, output, inputs, self.case.plan.fixed, reference or {})
                wanted = formula.part(tuple(map(range, formula.shape))).astype(np.float64)
                self._note(inputs, output, actual, wanted, is_proved)

    def _note(
        self, inputs: Arrays, output: OutputClaim, actual: np.ndarray, wanted: np.ndarray, is_proved: bool
    ) -> None:
        errors = np.nan_to_num(np.abs(actual - wanted), nan=inf, posinf=inf)
        if self.case.plan.partial_launches:
            is_covered = [(output.name, position) in self._goals for position in output.claimed.tolist()]
            errors = np.where(np.reshape(is_covered, errors.shape), errors, 0)
        if errors.max() >= self.worst.get(output.name, 0):
            self.worst[output.name], self.inputs[output.name] = float(errors.max()), inputs
        scores = errors
        if tolerance := output.tolerance:
            shares = np.nan_to_num(errors / (tolerance.absolute + tolerance.relative * np.abs(wanted)), posinf=inf)
            if shares.max() >= 1 or errors.max() == inf:
                self.judge([inputs])
            scores = errors if is_proved else shares
        if self._best is None or scores.max() >= self._best.score:
            self._best = _Best(float(scores.max()), inputs, output.name, int(output.claimed[scores.argmax()]))
