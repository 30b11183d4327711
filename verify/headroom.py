"""How far the operands and accumulators of each Tensor Core product stay from their limits."""

from __future__ import annotations

from dataclasses import replace

from .analysis import Analysis
from .dataflow import PRODUCT_OPS, Dataflow
from .forms import Form
from .verdict import Headroom

_INT32 = (-(1 << 31), (1 << 31) - 1)


def headroom(analysis: Analysis) -> list[Headroom]:
    """One entry per source line and operand. Each range follows from bounds that the proof has established."""
    flow, theory = Dataflow(analysis), analysis.theory
    rows: dict[tuple[str, str, str], Headroom] = {}
    seen = set()

    def note(place: str, operand: str, container: str, limits: tuple[int, int], form: Form) -> None:
        low, high = theory.interval(form)
        row = rows.setdefault((place, operand, container), Headroom(place, operand, low, high, container, *limits))
        if low < row.low or high > row.high:
            rows[place, operand, container] = replace(row, low=min(low, row.low), high=max(high, row.high))

    for term in (term for term in flow.wires.wired if term.op in PRODUCT_OPS):
        held = flow.register_term(term)
        if not flow.form(term).terms or held.origin is None:
            continue
        place = str(held.origin.instruction.location)
        if term.op == "dot":
            kinds = [("s8", (-128, 127)) if vector.detail else ("u8", (0, 255)) for vector in term.args]
            kinds.append(("s32", _INT32))
        else:
            formats = term.detail[2].a, term.detail[2].b, term.detail[2].d
            kinds = [(f.name, (-2 << f.fraction_bits, 2 << f.fraction_bits)) for f in formats]
        for operand, vector, elements, kind in zip("AB", term.args, flow.operands(term), kinds):
            if (place, operand, vector) not in seen:
                seen.add((place, operand, vector))
                for coefficient, symbol in filter(None, elements):
                    note(place, operand, *kind, Form(coefficient) if symbol is None else Form.of(symbol) * coefficient)
        note(place, "D", *kinds[2], flow.form(held if held.op == "add" else term))
    return list(rows.values())
