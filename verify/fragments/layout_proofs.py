"""Proves that each layout covers its matrix exactly, and that the CUDA printed for it agrees with its table."""

from __future__ import annotations

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ...model.arrays import Indices
from ...model.layouts.formulas import shared_functions
from ...model.layouts.hopper import MAX_COLUMNS, unit_bits
from ...model.layouts.lookup import METADATA, Fragment, InstructionLayouts, list_layouts
from ...model.layouts.shared_operands import SharedMatrix
from ...model.layouts.shared_tiles import SWIZZLES
from ..deadline import GaveUp
from ..verdict import StageProgress, Verdict
from .smt import WIDTH, Z3Term, below, counterexample, indices, lookup, z3

_FUNCTION = re.compile(r"__device__ constexpr int [a-z]+_(\w+)\(([\w, ]*)\) \{ return (.+); \}")
# These bind in the same order in C as in Python, so Python's parser reads them as the compiler does.
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.BitOr: operator.or_,
}


@dataclass(frozen=True, eq=False)
class LayoutTable:
    """What the emulator looks up, with the matrix that it should cover."""

    entries: Mapping[str, Indices]
    """For "row", "col" and "product" or "selector": that coordinate of each [lane, i]."""
    extents: Mapping[str, int]
    """For the same three: how many the instruction has."""
    copies: int
    holder: str

    @classmethod
    def of(cls, instruction: InstructionLayouts, fragment: Fragment) -> LayoutTable:
        """The extents come from the instruction's name, so A, B and C are held to one m, n and k."""
        layout, parts = fragment.layout, 4 if instruction.row and instruction.row.orders else 1
        if shape := re.search(r"m(\d+)n(\d+)k(\d+)", instruction.name):
            m, n, k = map(int, shape.groups())
            kept = k // 2 if instruction.is_sparse else k
            rows, columns = {"a": (m, kept), "b": (k, n)}.get(fragment.operand, (m, n))
            if fragment.operand == METADATA:
                a = instruction.fragment("a")
                columns = k * a.layout.element_bits // (4 * unit_bits(a.element_type))
                # Each holder has one register, and the selector says whose are read.
                parts = layout.lanes * layout.register_bits // (4 * rows * columns)
        else:
            tiles = re.search(r"\.x(\d)", instruction.name)
            rows, columns = 8 * int(tiles[1] if tiles else 1), 8
        entries = {"row": layout.rows, "col": layout.columns, fragment.part: layout.products}
        return cls(entries, {"row": rows, "col": columns, fragment.part: parts}, fragment.copies, fragment.holder)

    @property
    def part(self) -> str:
        return list(self.extents)[-1]

    @property
    def lanes(self) -> int:
        return self.entries["row"].shape[0]

    @property
    def slots(self) -> int:
        return self.entries["row"].shape[1]

    @property
    def period(self) -> int:
        """The distance between two copies of an element, among those of its lane."""
        return self.slots // self.copies

    def is_place(self, lane: Z3Term, i: Z3Term) -> Z3Term:
        return below((lane, self.lanes), (i, self.slots))

    def at(self, lane: Z3Term, i: Z3Term) -> dict[str, Z3Term]:
        return {axis: lookup(entries, lane, i) for axis, entries in self.entries.items()}

    def element(self, row: int, column: int, part: int) -> str:
        element = f"[{row}, {column}]"
        return f"{element} of {self.part} {part}" if self.extents[self.part] > 1 else element

    def describe(self, lane: int, i: int) -> str:
        held = self.element(*(int(entries[lane, i]) for entries in self.entries.values()))
        return f"element {i} of {self.holder} {lane} is {held}"


@dataclass(frozen=True)
class LayoutProof:
    verdict: Verdict
    message: str
    operands: tuple[str, ...]
    """All that have this layout, each as "instruction operand"."""


def _flaw_in_cover(table: LayoutTable) -> str | None:
    """Places stay inside the matrix, only copies coincide, and there are enough places: so each element has its own."""
    lane, i, other_lane, other_i = indices("lane i other_lane other_i")
    here, there = table.at(lane, i), table.at(other_lane, other_i)
    inside = below(*((here[axis], extent) for axis, extent in table.extents.items()))
    if place := counterexample(table.is_place(lane, i), inside, (lane, i)):
        return f"{table.describe(*place)}, outside the {table.extents['row']} x {table.extents['col']} matrix"

    both = z3.And(table.is_place(lane, i), table.is_place(other_lane, other_i))
    coincide = z3.And([here[axis] == there[axis] for axis in here])
    first_copy, other_first = (z3.URem(each, table.period) if table.copies > 1 else each for each in (i, other_i))
    are_copies = z3.And(lane == other_lane, first_copy == other_first)
    if places := counterexample(both, coincide == are_copies, (lane, i, other_lane, other_i)):
        first, second = table.describe(*places[:2]), table.describe(*places[2:])
        should_match = places[0] == places[2] and (places[1] - places[3]) % table.period == 0
        return f"{first} and {second}, but they should {'be copies' if should_match else 'differ'}"

    if table.lanes * table.period < prod(table.extents.values()):
        held = np.zeros(tuple(table.extents.values()), bool)
        held[tuple(table.entries.values())] = True
        return f"no {table.holder} holds {table.element(*np.argwhere(~held)[0].tolist())}"
    return None


def _term(node: ast.expr, values: Mapping[str, Z3Term]) -> Z3Term:
    match node:
        case ast.Constant(int(number)):
            return z3.BitVecVal(number, WIDTH)
        case ast.Name(name) if name in values:
            return values[name]
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_term(left, values), _term(right, values))
    raise GaveUp(f"a formula has {ast.unparse(node)!r}, which is neither a parameter nor known arithmetic")


def _read_formulas(cuda: str, parameters: Mapping[str, Mapping[str, Z3Term]]) -> dict[str, Z3Term]:
    """The value of each function, which must take the given parameters in their order."""
    lines = [line for line in cuda.splitlines() if not line.startswith("//")]
    found = [function.groups() for line in lines if (function := _FUNCTION.fullmatch(line))]
    expected = [(name, ", ".join(f"int {p}" for p in values)) for name, values in parameters.items()]
    if len(found) != len(lines) or [(name, declared) for name, declared, _ in found] != expected:
        raise GaveUp(f"the formulas should be {' and '.join(f'{name}({declared})' for name, declared in expected)}")
    try:
        return {name: _term(ast.parse(text, mode="eval").body, parameters[name]) for name, _, text in found}
    except SyntaxError as error:
        raise GaveUp(f"cannot read the formula {error.text!r}") from None


def _flaw_in_formulas(table: LayoutTable, cuda: str) -> str | None:
    """The formulas of a place give its element, and those of that element give the place back."""
    lane, i = indices("lane i")
    place, element = {table.holder: lane, "i": i}, table.at(lane, i)
    if table.extents[table.part] == 1:
        del element[table.part]
    if table.copies > 1:
        element["copy"] = z3.UDiv(i, table.period)
    formulas = _read_formulas(cuda, dict.fromkeys(element, place) | dict.fromkeys(place, element))
    for name, expected in (element | place).items():
        if found := counterexample(table.is_place(lane, i), formulas[name] == expected, (lane, i, formulas[name])):
            return f"{table.describe(*found[:2])}, but the formula for {name} gives {found[2]}"
    return None


def _decide(table: LayoutTable, print_formulas: Callable[[], str], operands: tuple[str, ...]) -> LayoutProof:
    """A layout that does not cover its matrix may have no formulas, so they are asked for second."""
    try:
        flaw = _flaw_in_cover(table) or _flaw_in_formulas(table, print_formulas())
    except GaveUp as reason:
        return LayoutProof(Verdict.UNDECIDED, str(reason), operands)
    if flaw:
        return LayoutProof(Verdict.REFUTED, flaw, operands)
    rows, columns, products = table.extents.values()
    times = "once" if table.copies == 1 else f"{table.copies} times, {table.period} apart in one lane"
    matrices = f"{products} matrices of {rows} x {columns}" if products > 1 else f"{rows} x {columns}"
    if table.part == "selector" and products > 1:
        matrices = f"{rows} x {columns} under each of {products} selectors"
    return LayoutProof(Verdict.PROVED, f"{matrices}, each element {times}", operands)


def prove_layout(table: LayoutTable, cuda: str) -> LayoutProof:
    """`cuda` is the text that `warpproof layout --formula` prints for the operand."""
    return _decide(table, lambda: cuda, ())


def _flaw_in_bytes(matrix: SharedMatrix, cuda: str) -> str | None:
    """Elements are aligned to their size, so two of them overlap only if they start at one bit."""
    row, col, other_row, other_col = indices("row col other_row other_col")
    (rows, columns), bits = matrix.operand.shape, matrix.operand.element_bits
    byte, is_element = lookup(matrix.bytes, row, col), below((row, rows), (col, columns))
    start, other_start = (
        8 * lookup(matrix.bytes, i, j) + ((j if matrix.is_by_rows else i) * bits & 7)
        for i, j in ((row, col), (other_row, other_col))
    )
    if found := counterexample(is_element, start & (bits - 1) == 0, (row, col, byte)):
        return "[{}, {}] is at byte {}, which is not aligned".format(*found)
    both = z3.And(is_element, below((other_row, rows), (other_col, columns)))
    is_alone = z3.Implies(start == other_start, z3.And(row == other_row, col == other_col))
    if found := counterexample(both, is_alone, (row, col, other_row, other_col, byte)):
        return "[{}, {}] and [{}, {}] are both at byte {}".format(*found)
    (offset,) = indices("offset")
    formulas = _read_formulas(cuda, {"offset": {"row": row, "col": col}, "byte": {"offset": offset}})
    computed = z3.substitute(formulas["byte"], (offset, formulas["offset"]))
    if found := counterexample(is_element, computed == byte, (row, col, byte, computed)):
        return "[{}, {}] is at byte {}, but the formulas give {}".format(*found)
    return None


def prove_shared_layout(matrix: SharedMatrix, cuda: str, operands: tuple[str, ...] = ()) -> LayoutProof:
    """That no two elements overlap, and that `cuda` finds each where the emulator reads it."""
    try:
        if flaw := _flaw_in_bytes(matrix, cuda):
            return LayoutProof(Verdict.REFUTED, flaw, operands)
    except GaveUp as reason:
        return LayoutProof(Verdict.UNDECIDED, str(reason), operands)
    rows, columns = matrix.operand.shape
    return LayoutProof(Verdict.PROVED, f"{rows} x {columns} in shared memory, no two elements overlap", operands)


def _fragment_proofs() -> list[Callable[[], LayoutProof]]:
    groups: dict[tuple[object, ...], list[tuple[InstructionLayouts, Fragment]]] = defaultdict(list)
    for instruction in list_layouts(every_width=True):
        for fragment in instruction.fragments:
            layout, extents = fragment.layout, LayoutTable.of(instruction, fragment).extents
            # Neither the table nor a formula depends on the width of the elements.
            groups[layout.lane_steps, layout.slot_steps, layout.slots, *extents.items()].append((instruction, fragment))

    def prove(group: list[tuple[InstructionLayouts, Fragment]]) -> LayoutProof:
        instruction, fragment = group[0]
        operands = tuple(f"{user.name} {operand.operand}" for user, operand in group)
        return _decide(LayoutTable.of(instruction, fragment), lambda: fragment.cuda, operands)

    return [partial(prove, group) for group in groups.values()]


def _shared_proofs() -> list[Callable[[], LayoutProof]]:
    """Of the packed matrices at the largest N, with each swizzle."""
    groups: dict[tuple[object, ...], list[tuple[str, SharedMatrix]]] = defaultdict(list)
    for instruction in (each for each in list_layouts(every_width=True) if f"n{MAX_COLUMNS}k" in each.name):
        for operand, swizzle in product(instruction.shared, SWIZZLES):
            for is_transposed in (False, True)[: 1 + operand.may_transpose]:
                name = f"{instruction.name} {operand.operand} --swizzle {swizzle}{' --transposed' * is_transposed}"
                key = operand.operand, operand.shape, operand.element_bits, swizzle, is_transposed
                groups[key].append((name, operand.packed(swizzle, is_transposed)))
    members = (zip(*group) for group in groups.values())
    return [partial(prove_shared_layout, first, shared_functions(first), names) for names, (first, *_) in members]


def prove_layouts(progress: StageProgress | None = None) -> list[LayoutProof]:
    """One proof for each distinct layout of the whole table."""
    tasks, proofs = [*_fragment_proofs(), *_shared_proofs()], list[LayoutProof]()
    for task in tasks:
        if progress:
            progress("proving layouts", len(proofs), len(tasks))
        proofs.append(task())
    return proofs
