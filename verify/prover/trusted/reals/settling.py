"""Has the checker decide the goals, and says what the proof then assumes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ....deadline import GaveUp
from ..certificate.reals import Constant, Node, RealHints
from ..checker.reals.algebra import TooLargeError
from ..checker.reals.check import UnequalError, check_reals
from .goals import RealGoals

_LIKE_A_MASK = -(10**8)
_CONDITIONS = {
    "inverse": "no divisor {} is zero",
    "sqrt": "no operand of a square root {} is negative",
    "log2": "each operand of a logarithm {} is positive",
}


def _as_written(constant: Constant) -> str:
    return str(np.float32(float(constant.value)) if constant.precision == 24 else float(constant.value))


def _of_masks(nodes: tuple[Node, ...]) -> str:
    least = min((node.detail for node in nodes if node.op == "number"), default=0)
    if least > _LIKE_A_MASK or not any(node.op == "exp2" for node in nodes):
        return ""
    return f". If {float(least):g} is a mask, it differs from minus infinity, and the claim needs a tolerance"


def settle(
    goals: RealGoals, attempts: Iterable[RealHints], check_time: Callable[[], None], allows_conditions: bool
) -> list[str]:
    """Each completes "It assumes that". Raises `GaveUp` unless the checker accepts one of the attempts."""
    if goals.obstacle:
        raise GaveUp(goals.obstacle)
    nodes, places, reasons = goals.certificate.nodes, dict(goals.places), []
    for hints in attempts:
        try:
            conditions = check_reals(goals.certificate, hints, check_time)
        except UnequalError as error:
            goal = [goal for goal in goals.goals if goal.is_finite][error.equation]
            reasons.append(f"over the reals, {goal} and its claim were not brought to one form{_of_masks(nodes)}")
        except TooLargeError as error:
            reasons.append(str(error))
        else:
            assumed = [_CONDITIONS[nodes[number].op].format(places[number]) for number in conditions]
            if assumed and not allows_conditions:
                raise GaveUp(f"it was not shown that {assumed[0]}")
            for number, ideal in hints.ideals.items():
                assumed.append(f"the constant {_as_written(nodes[number].detail)} stands for {ideal}")
            return list(dict.fromkeys([*assumed, *goals.assumptions]))
    raise GaveUp(
        f"{reasons[0] if reasons else 'no proof over the reals was proposed'}. No input was found that breaks it"
    )
