"""How far the operands and the accumulator of each Tensor Core product stay from their limits."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ....model.ptx.syntax import Location
from ...verdict import Headroom, Span
from ..trusted.certificate.forms import LinearForm
from ..trusted.words.terms import Term
from .term_graph import TermGraph
from .trail import PRODUCT_OPS


def _containers(term: Term) -> list[tuple[str, int, int]]:
    if term.op == "float_dot":
        formats = term.detail[2].a, term.detail[2].b, term.detail[2].d
        return [(f.name, -2 << f.fraction_bits, 2 << f.fraction_bits) for f in formats]
    bytes_ = [("s8", -128, 127) if vector.detail else ("u8", 0, 255) for vector in term.args]
    return [*bytes_, ("s32", -1 << 31, (1 << 31) - 1)]


def headroom(flow: TermGraph) -> list[Headroom]:
    """In the order of execution. Each range follows from bounds that the proof has established."""
    elements: dict[tuple[int, Location], list[Term]] = defaultdict(list)
    for term in flow.wires.wired:
        if term.op in PRODUCT_OPS and flow.form(term).terms and (origin := flow.origin(term)):
            elements[origin.write.instruction, origin.write.location].append(term)

    def factors(terms: list[Term], side: int) -> Iterable[LinearForm]:
        vectors = {term.args[side]: flow.operands(term)[side] for term in terms}
        multiples = {multiple for vector in vectors.values() for multiple in vector}
        return (LinearForm(c) if symbol is None else LinearForm.of(symbol) * c for c, symbol in multiples)

    def sums(terms: list[Term]) -> Iterable[LinearForm]:
        held = map(flow.register_term, terms)
        return (flow.form(total if total.op == "add" else term) for term, total in zip(terms, held))

    rows: Counter[tuple[str, Span, Span, Span]] = Counter()
    for (_, location), terms in elements.items():
        bounds = (
            [*map(flow.analysis.table.interval, forms)] for forms in (factors(terms, 0), factors(terms, 1), sums(terms))
        )
        a, b, d = (
            Span(min(low for low, _ in found), max(high for _, high in found), *container)
            for found, container in zip(bounds, _containers(terms[0]))
        )
        if terms[0].op == "dot":
            # These forms are the bytes as the instruction reads them, however loose the bounds of their symbols are.
            a, b = (replace(s, low=max(s.low, s.least), high=min(s.high, s.greatest)) for s in (a, b))
        rows[str(location), a, b, d] += 1
    return [Headroom(*row, count) for row, count in rows.items()]
