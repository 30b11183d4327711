"""One dot product on every generation of Tensor Core, and the bits that each drops."""

from __future__ import annotations

import re
from fractions import Fraction
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
import streamlit as st

from ....model.architectures import ARCHITECTURES
from ....model.errors import InputError
from ....model.numerics.accumulation import ACCUMULATIONS
from ....model.numerics.formats import F16, FORMATS, Format, Reals
from ....verify.prover.explain.dot_bounds import DotBound, dot_bound
from ....verify.verdict import rounded_up
from ..drawing.term_grids import term_grid
from ..widgets import address
from ..widgets.components import TableEntry, pinned_board, table


class _Example(NamedTuple):
    title: str
    a: str
    b: str
    c: str
    sum_type: str = "f32"


_EXAMPLES = {
    "small": _Example(
        "Small terms beside a 1",
        "1, 2^-12, 2^-12, 2^-12, 2^-12, 2^-12, 2^-12, 2^-12",
        "1, 2^-12, 2^-12, 2^-13, 2^-13, 2^-13, 2^-13, 2^-14",
        "0",
    ),
    "cancel": _Example(
        "Cancellation",
        "256, -256, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8",
        "256, 256, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2",
        "0",
    ),
    "integers": _Example("Integers past 2^24", "1, 1, 1, 1, 1, 1", "1, 1, 1, 1, 1, 1", "16777216"),
    "up": _Example("A sum that rounds up", "3, 1, 1", "2^-10, 2^-11, 2^-13", "1", "f16"),
    "far": _Example("A term far below", "2^15, -2^15, 2^-24", "2^15, 2^15, 2^-24", "0"),
}
_EDITS = ("a", "b", "c", "type", "sum", "pick")
_MOST_TERMS = 16


def _number(word: str) -> float:
    if power := re.fullmatch(r"(-?)2\^(-?\d{1,3})", word):
        size = 2.0 ** int(power[2])
        return -size if power[1] else size
    return float(word)


def _numbers(name: str, text: str, format_: Format) -> Reals:
    """Rounded to the format."""
    try:
        values = [_number(word) for word in re.findall(r"[^,\s]+", text)]
    except ValueError:
        raise InputError(f"{name} must be numbers such as 0.5, -3 or 2^-12, with commas between") from None
    rounded = format_.values(format_.round(np.array(values, np.float64))).astype(np.float64)
    if not 0 < len(values) <= _MOST_TERMS or not np.isfinite(rounded).all():
        raise InputError(f"{name} must have 1 to {_MOST_TERMS} numbers, each within the range of {format_.name}")
    return rounded


def _generation(capability: int) -> str:
    name = f"sm_{capability}"
    return f"{ARCHITECTURES[name].family if name in ARCHITECTURES else 'Volta'} ({name})"


def _choose_terms(example: _Example) -> list[str]:
    """The texts of a, b and c."""
    texts, columns = [], st.columns([6, 6, 2, 3], vertical_alignment="bottom")
    originals = [example.a, example.b, example.c]
    for name, original, column in zip("abc", originals, columns):
        with column:
            texts.append(address.text(name, name, original, ["pick"]))
    columns[-1].button(
        "Restore the example",
        icon=":material/undo:",
        disabled=texts == originals and not address.read("type") and not address.read("sum"),
        on_click=address.go,
        kwargs=dict.fromkeys(_EDITS),
    )
    return texts


def _show_sources(capability: int, bound: DotBound) -> None:
    if 0 < bound.absolute < inf:
        st.subheader(f"What the bound of {_generation(capability)} comes from")
        shares = ((step, error, error / bound.absolute) for step, error in bound.steps)
        rows = [
            [step, TableEntry(f"{error:.3g}", "code"), TableEntry(f"{share:.1%}", "numbers", "", share)]
            for step, error, share in shares
        ]
        table("sources", ["step", "adds at most", "share of the bound"], rows)
    link = "workbench?case=examples/error-bound&do=prove"
    st.link_button("See the bound of a whole kernel, line by line", link, icon=":material/code:")


def show() -> None:
    st.title("Rounding")
    st.write(
        "A Tensor Core adds a block of products at once. It lines them up under the largest, cuts off what falls below "
        "its width, and only then adds. The block and the width change with the generation, and so do the results."
    )
    with address.row():
        titles = {name: example.title for name, example in _EXAMPLES.items()}
        example = _EXAMPLES[address.segments("Example", "example", titles, resets=_EDITS)]
        factors = FORMATS[address.segments("Factors", "type", ["f16", "bf16", "tf32"])]
        sum_types = ["f32", "f16"] if factors is F16 else ["f32"]
        sums = FORMATS[address.segments("Sum", "sum", sum_types, example.sum_type)]
    if not address.is_followed("example", "type") or (factors is F16 and not address.is_followed("sum")):
        return
    texts = _choose_terms(example)
    a, b, c = map(_numbers, "abc", texts, (factors, factors, sums))
    if len(a) != len(b) or len(c) != 1:
        raise InputError(f"a and b must be equally long, and c one number. They have {len(a)}, {len(b)} and {len(c)}")
    rules = {capability: types[factors.name] for capability, types in ACCUMULATIONS.items() if factors.name in types}
    runs = {
        capability: rule.blocks(a, b, sums.round(c), (factors, factors), sums) for capability, rule in rules.items()
    }
    if not all(isfinite(block.result) for blocks in runs.values() for block in blocks):
        raise InputError(f"the sum overflows {sums.name}: use smaller numbers")
    exact = sum((Fraction(x) * Fraction(y) for x, y in zip(a, b)), Fraction(c[0]))
    bounds = {capability: dot_bound(rule, factors, sums, list(a), list(b), c[0]) for capability, rule in rules.items()}
    order = list(rules)
    chosen = order.index(min(order, key=lambda capability: abs(capability - address.read_number("sm", range(200), 80))))
    rows = [
        [
            _generation(capability),
            rule.block,
            rule.fraction_bits + 1,
            TableEntry(repr(runs[capability][-1].result), "code"),
            TableEntry(f"{float(Fraction(runs[capability][-1].result) - exact):+.3g}", "code"),
            TableEntry(rounded_up(bounds[capability].absolute), "code"),
            f"{rule.evidence}",
        ]
        for capability, rule in rules.items()
    ]
    total = repr(float(exact)) if float(exact) == exact else f"about {float(exact)!r}"
    st.text(f"With the numbers rounded to their types, c + a · b is {total}. Click a generation to see its bits.")
    st.caption("The proved bound holds for all numbers that are each no larger in magnitude than these.")
    header = [
        "generation",
        "products in a block",
        "bits kept",
        "result",
        "error",
        "proved bound",
        "evidence for this rule",
    ]
    table("generations", header, rows, chosen, lambda number: address.go(sm=order[number], pick=None))
    hint = (
        f"{_generation(order[chosen])}. Bits without a background lie below its width, hatched ones are dropped, "
        "and those with a marked corner are changed by rounding. Point at a bit."
    )
    pinned_board("bit-board", [term_grid(runs[order[chosen]], sums)], hint=hint)
    _show_sources(order[chosen], bounds[order[chosen]])
