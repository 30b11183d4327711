"""Which elements of the outputs a verdict speaks of."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..backends.cases.parts.plan import LaunchPlan


def element_name(buffer: str, shape: tuple[int, ...], index: int) -> str:
    return f"{buffer}[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else buffer


def describe_coverage(plan: LaunchPlan, stored: Mapping[str, NDArray[np.bool_]]) -> str:
    """Empty unless only chosen blocks ran."""
    if not plan.partial_launches:
        return ""
    if not stored:
        return f"Only {plan.partial_launches} ran."
    counts = ", ".join(
        f"{np.count_nonzero(mask):,} of the {mask.size:,} elements of {name}" for name, mask in stored.items()
    )
    return f"Only {plan.partial_launches} ran, so this covers only what they stored: {counts}."
