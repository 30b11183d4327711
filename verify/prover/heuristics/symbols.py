"""The heuristics' own copy of the certificate's symbols. Nothing that happens to it reaches the certificate."""

from __future__ import annotations

from collections.abc import Iterable

from ..trusted.certificate.definitions import Bound, Definition, mentioned
from ..trusted.certificate.forms import LinearForm


class SymbolTable:
    def __init__(self) -> None:
        self.definitions: list[Definition] = []
        self.bounds: list[Bound] = []
        self.low: list[int] = []
        self.high: list[int] = []
        self.sets: dict[int, tuple[int, ...]] = {}
        """The inputs that are assumed to have one of a few values."""

    def append(self, definition: Definition, bound: Bound, values: tuple[int, ...]) -> None:
        if values:
            self.sets[len(self.definitions)] = values
        self.definitions.append(definition)
        self.bounds.append(bound)
        self.low.append(bound.low)
        self.high.append(bound.high)

    def interval(self, form: LinearForm) -> tuple[int, int]:
        return form.interval(self.low, self.high)

    def cone(self, symbols: Iterable[int], limit: int | None = None) -> list[int]:
        """These symbols and what they are defined from, in order. With a limit, only that many of the nearest."""
        found = dict.fromkeys(symbols)
        queue = list(found)
        for symbol in queue:
            if limit is not None and len(queue) >= limit:
                break
            for earlier in mentioned(self.definitions[symbol]):
                if earlier not in found:
                    found[earlier] = None
                    queue.append(earlier)
        return sorted(queue)
