"""Checks a back end against known answers and hardware recordings."""

from .report import Check, Report, Status
from .suite import conform

__all__ = ["Check", "Report", "Status", "conform"]
