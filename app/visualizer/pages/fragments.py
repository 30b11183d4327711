"""Any instruction's layouts: who holds what, what feeds an output, sparse metadata, and shared memory."""

from __future__ import annotations

from functools import cache

import streamlit as st

from ....model.architectures import ARCHITECTURES, SM_90
from ....model.errors import InputError
from ....model.layouts.formulas import shared_functions
from ....model.layouts.lookup import METADATA, Fragment, Place, dense_layouts, find_layouts, list_layouts
from ....model.layouts.shared_tiles import SWIZZLES
from ...results.layout_picture import describe, describe_descriptor, draw
from ..drawing.layouts.bank_grids import ROW_BYTES, TileLoad
from ..drawing.layouts.fragment_grids import bit_grid, describe_place, element_key, matrix_grid, register_grid
from ..drawing.layouts.shared_grids import descriptor_grid, memory_grid, piece_grid
from ..drawing.layouts.sparse_grids import SparseExample
from ..panels.instruction_search import choose_instruction
from ..widgets import address
from ..widgets.components import Cell, Grid, category, pinned_board
from ..widgets.notices import notice

_PARTS = {
    "operand": "Who holds what",
    "product": "What feeds an output",
    "sparse": "Sparse metadata",
    "ldmatrix": "ldmatrix and its banks",
    "shared": "wgmma's descriptors",
}
_SELECTIONS = ("instruction", "operand", "arch", "stride", "swizzle")
_SWIZZLES = {str(size): f"{size} bytes" if size else "None" for size in SWIZZLES}
_OPERANDS = {fragment.operand for entry in list_layouts() for fragment in entry.fragments}
_FIRST_PRODUCT = "wmma.m16n16k16.s8"


@cache
def _operand_grids(fragment: Fragment) -> tuple[list[Grid], list[Grid]]:
    title = describe(fragment).partition(",")[0]
    matrix = matrix_grid(fragment, title, f"each cell gives its {fragment.holder}, and has its register's colour")
    return [bit_grid(fragment)], [matrix, register_grid(fragment)]


def _show_operand() -> None:
    if (found := choose_instruction(list_layouts(), _FIRST_PRODUCT)) is None:
        return
    with address.row():
        operands = {fragment.operand: fragment.operand.upper() for fragment in found.fragments}
        fragment = found.fragment(address.segments("Operand", "operand", operands, resets=["pick"]))
        able = [name for name, each in ARCHITECTURES.items() if found.runs_on(each)]
        architecture = ARCHITECTURES[address.select("Architecture", "arch", able, SM_90.name, width=120)]
        title = f"{found.name} on {architecture.name}: {found.evidence(architecture)}"
        name = f"{found.name}.{fragment.operand}.svg"
        st.download_button(
            "SVG", lambda: draw(title, [fragment]), name, "image/svg+xml", icon=":material/download:", on_click="ignore"
        )
        st.caption(f"{describe(fragment)}.  \nEvidence: {found.evidence(architecture)}.", width="content")
    if found.is_warpgroup:
        st.caption("B is in shared memory: see wgmma's descriptors. For another N, type the instruction's name.")
    # An operand of an earlier instruction may still be in the address, and gives way to this one's first.
    if address.read("operand") not in _OPERANDS and not address.is_followed("operand"):
        return
    if address.read("arch") not in ("", architecture.name):
        st.text(f"{found.name} is not modelled on {address.read('arch')}, so this shows {architecture.name}.")
    hint = (
        f"Point at an element to find its {fragment.holder}, register and bits, or at a register to find its element."
    )
    hint += " Click to pin."
    pinned_board("operand-board", *_operand_grids(fragment), hint=hint)
    st.subheader("The index formulas")
    st.code(fragment.cuda, "cpp", wrap_lines=True)


def _lanes(places: list[Place]) -> str:
    return ", ".join(map(str, sorted({place.lane for place in places})))


@cache
def _product_grids(name: str) -> list[Grid]:
    a, b, _, d = find_layouts(name).fragments
    rows: dict[tuple[int, int], list[Place]] = {}
    columns: dict[tuple[int, int], list[Place]] = {}
    for place in a.find():
        rows.setdefault((place.product, place.row), []).append(place)
    for place in b.find():
        columns.setdefault((place.product, place.column), []).append(place)

    def factor(fragment: Fragment, place: Place) -> Cell:
        line = f"{fragment.operand}{place.product}.{place.row if fragment is a else place.column}"
        key, tip = element_key(fragment.operand, place), describe_place(fragment, place)
        return Cell(str(place.lane), category(0 if fragment is a else 1), key, tip, line, f"of-{line}")

    def output(place: Place) -> Cell:
        row, column = f"a{place.product}.{place.row}", f"b{place.product}.{place.column}"
        tip = (
            f"D[{place.row}, {place.column}], in lane {place.lane}, takes its row of A from lanes "
            f"{_lanes(rows[place.product, place.row])} and its column of B from lanes "
            f"{_lanes(columns[place.product, place.column])}"
        )
        groups = f"of-{row} of-{column}"
        return Cell(str(place.lane), category(4), element_key("d", place), tip, groups, f"{row} {column}")

    return [
        matrix_grid(a, "A", "the lane of each element", lambda place: factor(a, place)),
        matrix_grid(b, "B", "", lambda place: factor(b, place)),
        matrix_grid(d, "D = A B + C", "", output),
    ]


def _show_product() -> None:
    if (found := choose_instruction([entry for entry in dense_layouts() if entry.row], _FIRST_PRODUCT)) is None:
        return
    hint = "Point at an output to see the lanes that feed it, or at an operand to see the outputs that it reaches."
    pinned_board("product-board", _product_grids(found.name), hint=hint, default="d.5.2")
    st.write(
        "An output needs a whole row of A and a whole column of B, and no lane holds either. The Tensor Core gathers "
        "them from across the warp, which is why all 32 lanes must reach the instruction together."
    )


def _show_sparse() -> None:
    sparse = [entry for entry in list_layouts() if entry.is_sparse]
    if (found := choose_instruction(sparse, "mma.sp.m16n8k16.f16")) is None:
        return
    with address.row():
        selectors = [str(selector) for selector in range(found.fragment(METADATA).products)]
        selector = address.segments("Sparsity selector", "selector", selectors, resets=["pick"])
        seed = address.number("Seed of the example", "seed", range(1 << 31))
    if not address.is_followed("selector"):
        return
    example = SparseExample(found, int(selector), seed)
    hint = "Point at a kept element to find the four bits that place it, or at those to find their chunk."
    pinned_board("sparse-board", [example.whole_grid(), example.metadata_grid()], hint=hint)
    st.write(example.explanation)


def _show_shared() -> None:
    warpgroups = [entry for entry in list_layouts() if entry.is_warpgroup]
    if (found := choose_instruction(warpgroups, "wgmma.m64n32k16.f16")) is None:
        return
    with address.row():
        operand = found.shared_operand(address.segments("Operand", "side", {"a": "A", "b": "B"}, "b", ["pick"]))
        swizzle = address.segments("Swizzle", "bytes", _SWIZZLES, "128", ["descriptor"])
        is_transposed = address.toggle("Transposed", "transposed", ["pick"])
        text = address.text("Or your own descriptor", "descriptor", "")
    if not address.is_followed("side", "bytes", "transposed"):
        return
    try:
        matrix = operand.described(text, is_transposed) if text.strip() else operand.packed(int(swizzle), is_transposed)
    except InputError as error:
        return notice("error", str(error))
    with address.row():
        title, name = f"{found.name}: {found.evidence()}", f"{found.name}.{operand.operand}.svg"
        st.download_button(
            "SVG", lambda: draw(title, [matrix]), name, "image/svg+xml", icon=":material/download:", on_click="ignore"
        )
        st.text(describe_descriptor(matrix))
    hint = "Point at 16 bytes of the matrix to find them in memory, with the rest of their core matrix. Click to pin."
    pinned_board("shared-board", [descriptor_grid(matrix)], [piece_grid(matrix), memory_grid(matrix)], hint=hint)
    st.write(
        "A *core matrix* is eight rows of 16 bytes, and has one colour here. The swizzle spreads those rows over all "
        "the banks. A gap in memory is for the next steps along k, whose descriptors start that much later."
    )
    st.subheader("The index formulas")
    st.code(shared_functions(matrix), "cpp", wrap_lines=True)


def _show_banks() -> None:
    loads = [entry for entry in list_layouts() if entry.name.startswith("ldmatrix")]
    if (found := choose_instruction(loads, "ldmatrix.x4")) is None:
        return
    with address.row():
        stride = address.integer("Bytes in a row", "stride", 64, ROW_BYTES)
        is_swizzled = address.toggle("Swizzle with XOR", "swizzle")
    if not address.is_followed("stride", "swizzle"):
        return
    load = TileLoad(found.fragments[0], stride, is_swizzled)
    ideal = len(load.loads)
    if load.has_conflict:
        notice("conflict", f"{load.wavefronts} wavefronts, where {ideal} would do. {load.advice}")
    else:
        notice("no conflict", f"{ideal} {'wavefront' if ideal == 1 else 'wavefronts'}, one for each tile.")
    hint = "Each lane points at one row of 16 bytes, and other lanes receive it. Point at a row to follow it."
    pinned_board("bank-board", [load.address_grid(), load.bank_grid(), load.receiver_grid()], hint=hint)
    st.code(load.formula, "cpp")


def show() -> None:
    st.title("Fragments")
    part = address.tabs("part", _PARTS, _SELECTIONS)
    if address.is_followed("part"):
        dict(zip(_PARTS, (_show_operand, _show_product, _show_sparse, _show_banks, _show_shared)))[part]()
