"""Checks a back end against known answers and hardware recordings, and a device against the emulator."""

from .campaign import Campaign
from .report import Check, Report, Status
from .running import conform

__all__ = ["Campaign", "Check", "Report", "Status", "conform"]
