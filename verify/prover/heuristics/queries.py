"""Questions to Z3 during the search for hints. The checker asks again whatever a proof needs."""

from __future__ import annotations

import re

from ...deadline import Deadline
from ..trusted.checker.obligations import Obligation
from ..trusted.checker.solver import Session

QUERY_WORK = 4_000_000
"""In Z3's own units, which do not depend on the machine or its load. It lasts from a second to about a minute."""


def attempt(obligation: Obligation, deadline: Deadline, work: int = QUERY_WORK) -> tuple[str, dict[str, int]]:
    """Z3's answer, and the values of a model if that is "sat"."""
    session = Session(obligation.kind)
    answer = session.check(obligation.text, deadline, work)
    model = session.evaluate("(get-model)") if answer == "sat" else ""
    values = re.findall(r"define-fun (\w+) \(\) Int\s+(\(- )?(\d+)", model)
    return answer, {name: -int(digits) if negative else int(digits) for name, negative, digits in values}
