"""A proved bound on an output's error, and the lines that it comes from."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from .....verify import ErrorBound
from ...widgets.components import TableEntry, table


def show_bounds(bounds: Sequence[ErrorBound]) -> None:
    for bound in bounds:
        st.text(str(bound))
        rows = [
            [each.place, TableEntry(f"{each.share:.1%}", "numbers", "", each.share)] for each in bound.contributions
        ]
        if rows:
            table(f"bound-{bound.output}", ["rounding at", "share of the bound"], rows)
