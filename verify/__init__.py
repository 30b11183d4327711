"""Proofs of kernels, and conformance of back ends. Z3 is imported only when a proof is asked for."""

from .conformance import Campaign, Report, conform
from .prover import prove
from .verdict import Headroom, Result, Span, Verdict

__all__ = ["Campaign", "Headroom", "Report", "Result", "Span", "Verdict", "conform", "prove"]
