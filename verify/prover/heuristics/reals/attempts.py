"""The hints to try on a claim over the reals. Samples tell which constants must stand for other numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite

import numpy as np

from .....backends.cases.parts.claim import CaseClaim
from .....backends.files import Arrays
from ....deadline import GaveUp
from ...trusted.certificate.reals import Ideal, Node, RealHints
from ...trusted.certificate.signs import DOMAINS, extend_signs
from ...trusted.reals.expressions import ZERO
from ...trusted.reals.goals import RealGoals
from ...trusted.translation.goals import Subject
from . import naming
from .balls import Balls, evaluate


def tamed(inputs: Arrays, claim: CaseClaim) -> Iterator[Arrays]:
    """The input, and then ones with smaller and with positive reals, on which powers and roots are defined."""
    yield inputs
    limits = {each.name: each.real or (-inf, inf) for each in claim.assumptions if each.is_real}
    for change in (lambda x: x / max(1, np.abs(x).max()), lambda x: np.abs(x) / max(1, np.abs(x).max()), np.abs):
        changed = {name: np.clip(change(inputs[name].astype(np.float64)), *ends) for name, ends in limits.items()}
        yield inputs | {name: array.astype(inputs[name].dtype) for name, array in changed.items()}


def moderate_samples(subject: Subject, generator: np.random.Generator) -> list[Arrays]:
    """For a subject that cannot be run: inputs as near to [-1, 1] as their ranges allow, and then positive ones."""
    shapes, inputs = {buffer.name: buffer.shape for buffer in subject.plan.inputs}, {}
    for each in subject.claim.assumptions:
        low, high = (each.real or (-inf, inf)) if each.is_real else each.limits
        middle = min(max(0, low), high)
        values = generator.uniform(max(low, middle - 1), min(high, middle + 1), shapes[each.name])
        inputs[each.name] = (values if each.is_real else np.rint(values)).astype(each.dtype)
    return list(tamed(inputs, subject.claim))


def _defined_sample(goals: RealGoals, samples: Sequence[Arrays]) -> tuple[Arrays, Balls]:
    """Without one, the conditions of a proof might hold of no input."""
    nodes = goals.certificate.nodes
    for sample in samples:
        balls = evaluate(nodes, sample, {})
        undefined = (n for n, node in enumerate(nodes) if node.op in DOMAINS and not isfinite(balls.middles[n]))
        if (first := next(undefined, None)) is None:
            return sample, balls
    place = dict(goals.places)[first]  # pyright: ignore[reportPossiblyUnboundVariable]
    raise GaveUp(f"no input was found on which each quotient, root and logarithm {place} is defined")


def _idle_clamps(nodes: tuple[Node, ...], balls: Balls) -> frozenset[tuple[int, int]]:
    """Each max(0, x) under a root, where some sum that cannot be negative has the value of x."""
    rooted = {node.args[0] for node in nodes if node.op == "sqrt"}
    rooted |= {arg for number in rooted if nodes[number].op == "dot" for arg in nodes[number].args}
    if not (clamps := [number for number in rooted if nodes[number].op == "max" and nodes[number].args[0] == ZERO]):
        return frozenset()
    signs = extend_signs(nodes, [])
    sums = {f"{balls.middles[n]:.9e}": n for n, node in enumerate(nodes) if node.op == "dot" and -1 not in signs[n]}
    values = ((clamp, f"{balls.middles[nodes[clamp].args[1]]:.9e}") for clamp in clamps)
    return frozenset((clamp, sums[value]) for clamp, value in values if value in sums)


def attempts(goals: RealGoals, ideals: Mapping[int, Ideal], samples: Sequence[Arrays]) -> list[RealHints]:
    nodes, finite = goals.certificate.nodes, [goal for goal in goals.goals if goal.is_finite]
    (sample, balls), readings, complaint = _defined_sample(goals, samples), [], ""
    if all(a == b for a, b in goals.certificate.equations):
        return [RealHints({}, naming.divisors(nodes))]
    of_logarithms = {number: ideal for number, ideal in ideals.items() if ideal.power}
    for reading in {len(each): each for each in ({}, of_logarithms, ideals)}.values():
        balls = evaluate(nodes, sample, reading) if reading else balls
        gaps = (balls.gap(*pair) for pair in goals.certificate.equations)
        if unequal := next(((goal, gap) for goal, gap in zip(finite, gaps) if gap > 0), None):
            complaint = f"over the reals, {unequal[0]} differs from its claim by {unequal[1]:.2g} on some input"
        else:
            readings.append((reading, _idle_clamps(nodes, balls)))
    if not readings:
        raise GaveUp(f"{complaint}, but no run was found in which rounding cannot explain the difference")
    divisors = naming.divisors(nodes)
    namings = dict.fromkeys([divisors | naming.scores_and_means(nodes), divisors])
    hints = [RealHints(reading, named, idle_clamps=idle) for named in namings for reading, idle in readings]
    common = naming.common_products(goals.certificate)
    return [replace(hints[0], opaque=common), *hints] if common else hints
