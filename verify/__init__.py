"""Proofs of kernels, and conformance of back ends. Each name is imported on first use, and Z3 only for a proof."""

from typing import TYPE_CHECKING

from ..model.lazy import lazy_names

if TYPE_CHECKING:
    from .conformance import Campaign, Report, conform
    from .proving import prove
    from .verdict import Control, ErrorBound, Headroom, Result, Span, Verdict
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "conformance": "Campaign Report conform",
            "proving": "prove",
            "verdict": "Control ErrorBound Headroom Result Span Verdict",
        },
    )

__all__ = ["Campaign", "Control", "ErrorBound", "Headroom", "Report", "Result", "Span", "Verdict", "conform", "prove"]
