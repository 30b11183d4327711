"""Proposes inputs that might break a claim. Nothing here decides anything: the emulator replays each proposal."""

from .inputs import Assignment, Replay, completions, extremes, probes, shrink

__all__ = ["Assignment", "Replay", "completions", "extremes", "probes", "shrink"]
