"""Where each bit of a word comes from, through packing, shifts and masks."""

from __future__ import annotations

from functools import cache

from ..words.terms import Term

Wire = int | tuple[Term, int, bool]
"""0, 1, or a source, a position in it, and whether that bit is inverted."""
Wires = tuple[Wire, ...]
"""From the lowest bit up."""


def inverted(wire: Wire, really: bool = True) -> Wire:
    return wire ^ really if isinstance(wire, int) else (wire[0], wire[1], wire[2] ^ really)


def whole(term: Term) -> Wires:
    return tuple((term, position, False) for position in range(term.bits))


def sources(wires: Wires) -> list[Term]:
    return list(dict.fromkeys(wire[0] for wire in wires if not isinstance(wire, int)))


def _combined(op: str, a: Wire, b: Wire) -> Wire | None:
    """None unless one of them decides how the other passes. In a sum, no bit may carry."""
    known, other = (a, b) if isinstance(a, int) else (b, a)
    if op == "add":
        return b if a == 0 else a if b == 0 else None
    if not isinstance(known, int):
        return None
    if op == "xor":
        return inverted(other, bool(known))
    return other if known == (op == "and") else known


class Fields:
    def __init__(self) -> None:
        self.wires = cache(self._wires)

    def _wires(self, term: Term) -> Wires:
        op, bits, detail = term.op, term.bits, term.detail
        match op:
            case "const":
                return tuple((detail >> position) & 1 for position in range(bits))
            case "concat":
                return tuple(wire for arg in term.args for wire in self.wires(arg))
            case "shl":
                return ((0,) * detail + self.wires(term.args[0]))[:bits]
            case "extract" | "shr" | "sar" | "zext" | "sext":
                wires, start = self.wires(term.args[0]), detail or 0
                return (wires + (wires[-1] if op in ("sar", "sext") else 0,) * bits)[start : start + bits]
            case "and" | "or" | "xor" | "add":
                combined = [_combined(op, a, b) for a, b in zip(*map(self.wires, term.args), strict=True)]
                if len(known := tuple(wire for wire in combined if wire is not None)) == bits:
                    return known
        return whole(term)

    def where(self, wires: Wires, test: Term, holds: bool) -> Wires:
        """The same bits, on the inputs on which a test of selects holds or does not."""

        def chosen(wire: Wire) -> Wire:
            while not isinstance(wire, int) and wire[0].op == "select" and wire[0].args[0] is test:
                wire = inverted(self.wires(wire[0].args[1 if holds else 2])[wire[1]], wire[2])
            return wire

        return tuple(map(chosen, wires))
