"""From an instruction's name to the layouts of its operands, and between elements and the places that hold them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import NoReturn

import numpy as np

from ..architectures import SM_90, Architecture
from ..errors import InputError, UnsupportedError
from .formulas import cuda_functions, holder_name, index_formulas
from .hopper import SPARSE_INSTRUCTIONS, WARPGROUP_INSTRUCTIONS, SparseInstruction, WarpgroupInstruction
from .shared_operands import SharedOperand
from .table import ELEMENT_BITS, MATRIX_INSTRUCTIONS, Evidence, Layout, MatrixInstruction, tile_stack

_TILE_CAPABILITIES = {"ldmatrix": 75, "stmatrix": 90, "movmatrix": 75}
_ORDERS = ("row", "col")
_HOPPER = 90
_LISTED_WIDTH = 32
"""The N at which `wgmma` is listed."""
METADATA = "e"
"""The PTX ISA's name for that operand of a sparse product."""
_NEUTRAL_WORDS = {"sync", "aligned", "satfinite", "xor", "and", "popc", "rn", "rz", "rm", "rp", "mma_async"}
_NEUTRAL_WORDS |= {"global", "shared", "shared::cta"}
"""Modifiers that no layout depends on."""
_TYPE_NAMES = {"int8": "s8", "uint8": "u8", "int4": "s4", "half": "f16", "fp16": "f16", "fp8": "e4m3", "double": "f64"}


@dataclass(frozen=True)
class Place:
    """One copy of one element. `index` counts a lane's elements, as `x[index]` of a WMMA fragment does.

    In a warpgroup, `lane` counts all 128 threads. In metadata, `product` is the sparsity selector.
    """

    row: int
    column: int
    product: int
    copy: int
    lane: int
    index: int
    register: int
    low_bit: int
    high_bit: int


@dataclass(frozen=True)
class Fragment:
    """One operand of one instruction."""

    operand: str
    element_type: str
    layout: Layout

    @property
    def products(self) -> int:
        return int(self.layout.products.max()) + 1

    @property
    def copies(self) -> int:
        return 1 << self.layout.slot_steps.count("-")

    @property
    def holder(self) -> str:
        return holder_name(self.layout)

    @property
    def part(self) -> str:
        """What its layout's "p" steps count."""
        return "selector" if self.operand == METADATA else "product"

    @property
    def formulas(self) -> dict[str, str]:
        return index_formulas(self.layout, self.part)

    @property
    def cuda(self) -> str:
        return cuda_functions(self.layout, self.operand, self.part)

    def place(self, lane: int, index: int) -> Place:
        layout = self.layout
        register, within = divmod(index, layout.slots_per_register)
        row, column, product = (int(of[lane, index]) for of in (layout.rows, layout.columns, layout.products))
        copy = int((layout.elements[lane, :index] == layout.elements[lane, index]).sum())
        low = within * layout.element_bits
        return Place(row, column, product, copy, lane, index, register, low, low + layout.element_bits - 1)

    def find(
        self, element: tuple[int, int] | None = None, lane: int | None = None, register: int | None = None
    ) -> list[Place]:
        """Every place that fits all that is given, by lane and then by index."""
        layout = self.layout
        lanes, indices = np.indices(layout.rows.shape)
        fits = np.ones(lanes.shape, bool)
        row, column = element or (None, None)
        for what, wanted, count, actual in (
            ("row", row, layout.shape[0], layout.rows),
            ("column", column, layout.shape[1], layout.columns),
            (self.holder, lane, layout.lanes, lanes),
            ("register", register, layout.registers, indices // layout.slots_per_register),
        ):
            if wanted is not None:
                if not 0 <= wanted < count:
                    raise InputError(f"operand {self.operand} has no {what} {wanted}: its {what}s are 0 to {count - 1}")
                fits &= actual == wanted
        return [self.place(*position) for position in np.argwhere(fits).tolist()]


@dataclass(frozen=True)
class InstructionLayouts:
    name: str
    min_capability: int
    fragments: tuple[Fragment, ...]
    row: MatrixInstruction | None = None
    """None for the instructions that move 8 x 8 tiles. For `wgmma`, the `mma.sync` whose A and D each warp has."""
    shared: tuple[SharedOperand, ...] = ()
    """Those that `wgmma` may read from shared memory."""

    @property
    def is_warpgroup(self) -> bool:
        return bool(self.shared)

    @property
    def is_sparse(self) -> bool:
        return any(fragment.operand == METADATA for fragment in self.fragments)

    @property
    def operands(self) -> list[str]:
        return sorted({each.operand for each in (*self.fragments, *self.shared)})

    @property
    def needs(self) -> str:
        return f"sm_{self.min_capability}{'a' if self.is_warpgroup else ''}"

    def runs_on(self, architecture: Architecture) -> bool:
        capability = architecture.capability
        return capability == self.min_capability if self.is_warpgroup else capability >= self.min_capability

    def evidence(self, architecture: Architecture = SM_90) -> Evidence:
        if self.row is not None:
            return self.row.evidence(architecture.capability)
        return Evidence.RECORDED if architecture.capability == 90 else Evidence.DOCUMENTED

    def _checked(self, operand: str) -> str:
        if operand.lower() not in self.operands:
            raise InputError(f"{self.name} has no operand {operand!r}: choose {' or '.join(self.operands)}")
        return operand.lower()

    def fragment(self, operand: str) -> Fragment:
        name = self._checked(operand)
        if (found := next((each for each in self.fragments if each.operand == name), None)) is None:
            raise InputError(f"{self.name} reads {name.upper()} from shared memory, and never from registers")
        return found

    def shared_operand(self, operand: str) -> SharedOperand:
        name = self._checked(operand)
        if (found := next((each for each in self.shared if each.operand == name), None)) is None:
            raise InputError(f"{self.name} has {name.upper()} in registers, and never in shared memory")
        return found


def _named_types(row: MatrixInstruction, *types: str) -> tuple[str, ...]:
    """Of those of D, A, B and any C, the ones that a short name has."""
    d, a, b, *c = types
    if a != b or c not in ([], [d]):
        return types
    return (a,) if d == row.accumulator_types[0] else (a, d)


def _product(row: MatrixInstruction, d: str, a: str, b: str, c: str) -> InstructionLayouts:
    layouts = (row.a, row.b, row.accumulator(c), row.accumulator(d))
    name = ".".join([row.family, row.shape, *(row.orders or ()), *_named_types(row, d, a, b, c)])
    return InstructionLayouts(name, row.min_capability, tuple(map(Fragment, "abcd", (a, b, c, d), layouts)), row)


def _sparse(sparse: SparseInstruction, d: str, a: str, b: str) -> InstructionLayouts:
    dense = _product(sparse.row, d, a, b, d)
    kept, *others = dense.fragments
    name = ".".join([sparse.row.family, sparse.shape, *_named_types(sparse.row, d, a, b, d)])
    return replace(dense, name=name, fragments=(kept, Fragment(METADATA, "b4", sparse.metadata), *others))


def _warpgroup(row: WarpgroupInstruction, width: int, d: str, a: str, b: str) -> InstructionLayouts:
    name = ".".join(["wgmma.sp" if row.is_sparse else "wgmma", row.shape(width), *_named_types(row.tile, d, a, b)])
    metadata = [Fragment(METADATA, "b4", row.metadata)] if row.is_sparse else []
    fragments = Fragment("a", a, row.a), *metadata, Fragment("d", d, row.accumulator(width, d))
    shapes = row.a.shape, (row.depth, width)
    shared = tuple(SharedOperand(*each, row.may_transpose) for each in zip("ab", (a, b), shapes))
    return InstructionLayouts(name, _HOPPER, fragments, row.tile, shared)


def _tiles(family: str, count: int, transposed: bool) -> InstructionLayouts:
    """Operands have the names that the PTX ISA gives them. Both of `movmatrix` are drawn over its source matrix."""
    if family == "movmatrix":
        fragments = (Fragment("a", "b16", tile_stack(1, False)), Fragment("d", "b16", tile_stack(1, True)))
        return InstructionLayouts(family, _TILE_CAPABILITIES[family], fragments)
    name = f"{family}.x{count}.trans" if transposed else f"{family}.x{count}"
    return InstructionLayouts(name, _TILE_CAPABILITIES[family], (Fragment("r", "b16", tile_stack(count, transposed)),))


def _like_types(row: MatrixInstruction) -> list[tuple[str, str, str]]:
    """Those of D, A and B, where A and B have one."""
    return [(d, a, a) for a in row.input_types for d in row.accumulator_types]


@cache
def dense_layouts() -> tuple[InstructionLayouts, ...]:
    """The instructions of one warp that have no metadata."""
    rows = sorted(MATRIX_INSTRUCTIONS, key=lambda row: row.family != "wmma")
    products = [_product(row, d, a, b, d) for row in rows for d, a, b in _like_types(row)]
    tiles = [_tiles(f, count, t) for f in ("ldmatrix", "stmatrix") for count in (1, 2, 4) for t in (False, True)]
    return (*products, *tiles, _tiles("movmatrix", 1, True))


@cache
def list_layouts(every_width: bool = False) -> tuple[InstructionLayouts, ...]:
    """Every instruction under its short name. `wgmma` comes at one N, unless all are wanted."""
    sparse = [_sparse(each, *types) for each in SPARSE_INSTRUCTIONS for types in _like_types(each.row)]
    warpgroups = [
        _warpgroup(row, width, *types)
        for row in WARPGROUP_INSTRUCTIONS
        for types in _like_types(row.tile)
        for width in (row.widths if every_width else [_LISTED_WIDTH])
    ]
    return (*dense_layouts(), *sparse, *warpgroups)


def find_layouts(name: str, architecture: Architecture = SM_90) -> InstructionLayouts:
    """By a PTX mnemonic, or by a short name: family.shape.input_type, then the accumulator type if it is f16."""
    mnemonic = (name.lower().split() or [""])[0].rstrip(";")
    family, *words = mnemonic.replace(".sp::ordered_metadata", ".sp").split(".")
    words = [_TYPE_NAMES.get(word, word) for word in words if word not in _NEUTRAL_WORDS]
    if family == "tcgen05":
        raise UnsupportedError(f"{mnemonic} is not modelled: `warpproof layout` lists the instructions that are")
    if family in _TILE_CAPABILITIES:
        found = _find_tiles(family, words)
    elif family == "wgmma":
        found = _find_warpgroup(words)
    else:
        found = _find_sparse(words) if family == "mma" and "sp" in words else _find_product(family, words)
    if found is None:
        _refuse(name, ".".join([family, *words]))
    if "and" in mnemonic.split("."):
        found = replace(found, min_capability=max(80, found.min_capability))
    if not found.runs_on(architecture):
        needs = found.needs if found.is_warpgroup else f"{found.needs} or later"
        raise UnsupportedError(f"{mnemonic} needs {needs}, but the architecture is {architecture.name}")
    return found


def _read_types(row: MatrixInstruction, words: list[str], has_c: bool) -> tuple[str, str, str] | None:
    """Those of D, A and B, if the words are no more than types of this row, in short or in full."""
    match words:
        case [a]:
            d, b = row.accumulator_types[0], a
        case [a, d]:
            b = a
        case [d, a, b, *c] if c == [d] * has_c:
            pass
        case _:
            return None
    return (d, a, b) if {a, b} <= set(row.input_types) and d in row.accumulator_types else None


def _find_sparse(words: list[str]) -> InstructionLayouts | None:
    if tuple(word for word in words if word in _ORDERS) not in ((), _ORDERS):
        return None
    for sparse in SPARSE_INSTRUCTIONS:
        rest = [word for word in words if word not in ("sp", sparse.shape, *_ORDERS)]
        if sparse.shape in words and (types := _read_types(sparse.row, rest, has_c=True)):
            return _sparse(sparse, *types)
    return None


def _find_warpgroup(words: list[str]) -> InstructionLayouts | None:
    for row in (row for row in WARPGROUP_INSTRUCTIONS if row.is_sparse == ("sp" in words)):
        for width in (width for width in row.widths if row.shape(width) in words):
            rest = [word for word in words if word not in ("sp", row.shape(width))]
            if types := _read_types(row.tile, rest, has_c=False):
                return _warpgroup(row, width, *types)
    return None


def _find_tiles(family: str, words: list[str]) -> InstructionLayouts | None:
    counts = [word for word in words if word not in ("m8n8", "b16", "trans")]
    if counts not in ([[]] if family == "movmatrix" else [["x1"], ["x2"], ["x4"]]):
        return None
    return _tiles(family, int(counts[0][1]) if counts else 1, "trans" in words)


def _find_product(family: str, words: list[str]) -> InstructionLayouts | None:
    types, orders = [word for word in words if word in ELEMENT_BITS], tuple(w for w in words if w in _ORDERS)
    for row in MATRIX_INSTRUCTIONS:
        if row.family != family or row.shape not in words or row.orders not in (None, orders or _ORDERS):
            continue
        if family == "mma" and not row.orders and orders not in ((), _ORDERS):
            continue
        action = [word for word in words if word not in (*types, *orders, row.shape)]
        first_input, first_sum = row.input_types[0], row.accumulator_types[0]
        match (family, action, types):
            case ("wmma", ["load", "a" | "b"], [a]) | (_, [], [a]):
                d, b, c = first_sum, a, first_sum
            case ("wmma", ["load", "c"] | ["store", "d"], [c]):
                d, a, b = c, first_input, first_input
            case ("wmma", ["mma"], [d, c]):
                a = b = "f16"
            case (_, [], [a, c]):
                d, b = c, a
            case ("wmma", ["mma"], [d, a, b, c]) | (_, [], [d, a, b, c]):
                pass
            case _:
                continue
        if {a, b} <= set(row.input_types) and {c, d} <= set(row.accumulator_types):
            found = _product(row, d, a, b, c)
            return replace(found, fragments=(found.fragment(action[1]),)) if len(action) == 2 else found
    return None


def _refuse(name: str, plain: str) -> NoReturn:
    # A full mnemonic is compared by its family, its shape and the type of A, as short names are written.
    short = re.sub(r"\.(mma|row|col|load\.\w|store\.\w|m8n8(?!k)|b16)\b", "", plain)
    short = re.sub(r"^(\w+(?:\.sp)?\.m\w+)\.\w+(\.\w+)(?:\.\w+){1,2}$", r"\1\2", short)
    close = get_close_matches(short, [entry.name for entry in list_layouts(short.startswith("wgmma"))], 3, 0.6)
    hint = f"Did you mean {' or '.join(close)}? " if close else ""
    raise InputError(f"there is no instruction {name!r}. {hint}`warpproof layout` lists them all.")
