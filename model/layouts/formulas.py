"""A layout as CUDA index arithmetic, in both directions.

Each step of a layout wires one bit of the lane or of the index to one bit of the row, column or product. A formula
is those wires, with neighbouring ones merged into bit fields.
"""

from __future__ import annotations

from typing import NamedTuple

from ..architectures import WARP_SIZE
from .shared_operands import SharedMatrix
from .shared_tiles import CORE_ROWS, PIECE_BYTES
from .table import Layout


class _Bit(NamedTuple):
    variable: str
    position: int


def holder_name(layout: Layout) -> str:
    """The lanes of a warpgroup's four warps are counted through, as its threads."""
    return "lane" if layout.lanes == WARP_SIZE else "thread"


def _wires(layout: Layout, axes: dict[str, str]) -> list[tuple[_Bit, _Bit]]:
    """Pairs of a bit of the place and a bit of the element."""
    wires = []
    for variable, steps in ((holder_name(layout), layout.lane_steps), ("i", layout.slot_steps)):
        for position, step in enumerate(steps):
            target = steps[:position].count("-") if step == "-" else int(step[1:]).bit_length() - 1
            wires.append((_Bit(variable, position), _Bit(axes[step[0]], target)))
    return wires


def _expression(result: str, wires: list[tuple[_Bit, _Bit]]) -> str:
    sources = {target.position: source for source, target in wires if target.variable == result}
    terms, at = [], 0
    while at < len(sources):
        (variable, start), length = sources[at], 1
        while sources.get(at + length) == (variable, start + length):
            length += 1
        term = f"{variable} >> {start}" if start else variable
        if any(source == (variable, start + length) for source, _ in wires):
            term = f"{_bracketed(term)} & {(1 << length) - 1}"
        terms.append((1 << at, term))
        at += length
    if len(terms) == 1:
        return terms[0][1]
    summands = [f"{weight} * {_bracketed(term)}" if weight > 1 else _bracketed(term) for weight, term in terms]
    return " + ".join(summands) or "0"


def _bracketed(term: str) -> str:
    return term if term.isidentifier() else f"({term})"


def index_formulas(layout: Layout, part: str = "product") -> dict[str, str]:
    """C expressions: row and col (and `part` or copy, if there are several) of the lane and `i`; then the reverse."""
    axes = {"r": "row", "c": "col", "p": part, "-": "copy"}
    forward = _wires(layout, axes)
    backward, used = [(element, place) for place, element in forward], {element.variable for _, element in forward}
    formulas = {name: _expression(name, forward) for name in axes.values() if name in used}
    return formulas | {name: _expression(name, backward) for name in (holder_name(layout), "i")}


def _function(name: str, parameters: list[str], formula: str) -> str:
    return f"__device__ constexpr int {name}({', '.join(f'int {each}' for each in parameters)}) {{ return {formula}; }}"


def cuda_functions(layout: Layout, prefix: str, part: str = "product") -> str:
    """One device function for each formula, named prefix_row and so on."""
    formulas = index_formulas(layout, part)
    place = [holder_name(layout), "i"]
    element, count = [name for name in formulas if name not in place], layout.slots_per_register
    where = f"in register i / {count}, from bit {layout.element_bits} * (i % {count}) up" if count > 1 else "register i"
    lines = [f"// Element i of a {place[0]}, 0 <= i < {layout.slots}, is {where}."]
    lines += [_function(f"{prefix}_{n}", element if n in place else place, formula) for n, formula in formulas.items()]
    return "\n".join(lines)


def shared_formulas(matrix: SharedMatrix) -> dict[str, str]:
    """C expressions: the `offset` of a row and a col, and the `byte` to which the swizzle takes that offset."""
    descriptor, bits = matrix.descriptor, matrix.operand.element_bits
    line, along = ("row", "col") if matrix.is_by_rows else ("col", "row")
    down, across = descriptor.stride, descriptor.leading
    if matrix.is_transposed and not descriptor.swizzle:
        down, across = across, down
    width = descriptor.swizzle or PIECE_BYTES
    count = 8 * width // bits
    is_split = matrix.stored_shape[1] > count
    within = f"({along} & {count - 1})" if is_split else along
    terms = [
        (1, f"({within} >> 3)") if bits == 1 else (bits // 8, within),
        (width, f"({line} & {CORE_ROWS - 1})"),
        (down, f"({line} >> {CORE_ROWS.bit_length() - 1})"),
        (across * is_split, f"({along} >> {count.bit_length() - 1})"),
    ]
    summands = [f"{weight} * {term}" if weight > 1 else term for weight, term in terms if weight]
    offset = " + ".join([str(descriptor.start), *summands] if descriptor.start else summands)
    if not descriptor.swizzle:
        return {"offset": offset, "byte": "offset"}
    lines = f"((offset >> 7) + {CORE_ROWS - descriptor.base_offset})" if descriptor.base_offset else "(offset >> 7)"
    return {"offset": offset, "byte": f"offset ^ (({lines} & {width // PIECE_BYTES - 1}) << 4)"}


def shared_functions(matrix: SharedMatrix) -> str:
    prefix, formulas = matrix.operand.operand, shared_formulas(matrix)
    bit = (
        f" is bit {'col' if matrix.is_by_rows else 'row'} % 8 of" if matrix.operand.element_bits == 1 else " starts at"
    )
    return "\n".join(
        [
            f"// Element [row, col]{bit} byte {prefix}_byte({prefix}_offset(row, col)) of shared memory.",
            _function(f"{prefix}_offset", ["row", "col"], formulas["offset"]),
            _function(f"{prefix}_byte", ["offset"], formulas["byte"]),
        ]
    )
