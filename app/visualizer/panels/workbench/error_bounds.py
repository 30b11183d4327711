"""A proved bound on an output's error, and the lines that it comes from."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from .....verify import ErrorBound
from ...widgets.components import TableEntry, table
from ...widgets.editor import File, blamed_lines


def _code_at(place: str, files: Sequence[File]) -> str:
    """Empty unless the place is in one of the files."""
    lines = {file.id: file.text.split("\n") for file in files}
    found = (lines[mark.id][mark.line - 1 : mark.line] for mark in blamed_lines(place, files))
    return "".join(next(found, "")).strip()


def show_bounds(bounds: Sequence[ErrorBound], files: Sequence[File]) -> None:
    for bound in bounds:
        st.text(str(bound))
        rows = [
            [
                each.place,
                TableEntry(f"{each.share:.1%}", "numbers", "", each.share),
                TableEntry(_code_at(each.place, files), "numbers"),
            ]
            for each in bound.contributions
        ]
        if rows:
            table(f"bound-{bound.output}", ["rounding at", "share of the bound", "the line"], rows)
