"""The certificate while it is being written. Only the translation holds it; a heuristic gets `define` alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..certificate.claims import Certificate, Equation, FloorClaim, InputRange, Range, SignClaim
from ..certificate.definitions import Bound, Definition, Element, Opaque, Products, product_bound
from ..certificate.forms import LinearForm
from ..certificate.patterns import Mode, Pattern, Reading, Rewiring, Wiring
from .adviser import Adviser


class Theory:
    def __init__(self, inputs: Mapping[str, InputRange], adviser: Adviser) -> None:
        self.inputs = inputs
        self.adviser = adviser
        self.symbols: dict[Definition, int] = {}
        """In the order of their numbers."""
        self.bounds: list[Bound] = []
        self.claims: list[FloorClaim | SignClaim] = []
        self.lemmas: list[Equation] = []
        """Goals on which the translation has relied."""
        self.rewirings: dict[Rewiring, Wiring | None] = {}
        self.readings: dict[tuple[Pattern, Mode], Reading] = {}

    def define(self, definition: Definition, bound: Bound) -> int:
        """A definition that is already there keeps its bound."""
        if (symbol := self.symbols.get(definition)) is None:
            symbol = self.symbols[definition] = len(self.bounds)
            self.bounds.append(bound)
            values = self.inputs[definition.buffer].values if isinstance(definition, Element) else ()
            self.adviser.learn(definition, bound, values)
        return symbol

    def element(self, buffer: str, index: int) -> LinearForm:
        low, high, _ = self.inputs[buffer]
        return LinearForm.of(self.define(Element(buffer, index), Bound(low, high)))

    def opaque(self, bits: int) -> LinearForm:
        return LinearForm.of(self.define(Opaque(bits), Bound(0, 2**bits - 1)))

    def multiply(self, products: Products) -> int:
        if (known := self.symbols.get(products)) is not None:
            return known
        return self.define(products, product_bound(products, self.bounds))

    def certificate(self, ranges: Iterable[Range], equations: Iterable[Equation]) -> Certificate:
        return Certificate(
            inputs=self.inputs,
            definitions=tuple(self.symbols),
            bounds=tuple(self.bounds),
            rewirings=tuple((asked, wiring) for asked, wiring in self.rewirings.items() if wiring is not None),
            readings=tuple((word, mode, reading) for (word, mode), reading in self.readings.items()),
            claims=tuple(self.claims),
            ranges=tuple(ranges),
            equations=(*self.lemmas, *equations),
        )
