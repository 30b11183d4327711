"""All that a run on symbols asks of a heuristic. No answer is believed: each becomes a goal, or only costs work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..terms import Term


class Span(NamedTuple):
    """If the 1-bit guard holds, an access touches `size` bytes from this 32-bit distance into its object."""

    guard: Term
    distance: Term
    size: int


class Guide:
    """This one knows nothing, so under it a loop on data never ends."""

    def may_hold(self, guard: Term, rounds: int) -> bool:
        """Whether some input may set this bit. If it keeps a loop going, `rounds` says how many are done; else 0."""
        return True

    def places(self, distance: Term, guard: Term, allowed: range) -> range:
        """Those of the allowed values that the distance may have where the guard holds."""
        return allowed

    def chain(self, spans: Sequence[Span]) -> Sequence[int]:
        """All their indices, in an order in which the distance rises by the size of each that happens; or none."""
        return ()

    def ran(self, outputs: Mapping[str, tuple[Term, ...]], is_steered: bool) -> None:
        """Hears what the kernel has left in its outputs and whether data steered it, and then of its reference."""
