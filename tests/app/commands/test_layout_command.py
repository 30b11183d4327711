import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from tests.paths import DOCS
from warpproof.app.cli import cli
from warpproof.backends import Output, run
from warpproof.model import MATRIX_INSTRUCTIONS
from warpproof.model.layouts.formulas import cuda_functions, index_formulas
from warpproof.model.layouts.lookup import dense_layouts, find_layouts, list_layouts

FRAGMENTS = list({f.layout: f for entry in dense_layouts() for f in entry.fragments}.values())


def layout(*arguments):
    return CliRunner().invoke(cli, ["layout", *map(str, arguments)])


def places(*arguments):
    (operand,) = json.loads(layout(*arguments, "--json").stdout)["operands"].values()
    return operand["places"]


def test_every_row_is_listed_and_found_by_its_name():
    assert {entry.row for entry in dense_layouts()} == {*MATRIX_INSTRUCTIONS, None}
    assert all(find_layouts(entry.name) == entry for entry in list_layouts())
    listed = {arch: layout("--arch", arch).stdout for arch in ("sm_75", "sm_90")}
    assert "wgmma.sp.m64n32k64.s8" in listed["sm_90"] and "wgmma" not in layout("--arch", "sm_100").stdout
    assert "stmatrix.x4" in listed["sm_90"] and "stmatrix" not in listed["sm_75"]


@pytest.mark.parametrize(
    ("name", "short", "types"),
    [
        ("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32", "mma.m16n8k16.s8", "s8 s8 s32 s32"),
        ("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.u4.s4.s32", "mma.m16n8k32.s32.u4.s4.s32", "u4 s4 s32 s32"),
        ("mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16 {%0}, ", "mma.m8n8k4.col.row.f16.f16", "f16 f16 f16 f16"),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f16.f32", "wmma.m16n16k16.f16.f16.f16.f32", "f16 f16 f32 f16"),
        ("wmma.load.b.sync.aligned.col.m32n8k16.shared.bf16", "wmma.m32n8k16.bf16", "bf16"),
        ("wmma.store.d.sync.aligned.row.m16n16k16.s32", "wmma.m16n16k16.s8", "s32"),
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "ldmatrix.x4.trans", "b16"),
        ("wgmma.mma_async.sync.aligned.m64n48k32.s32.u8.s8.satfinite", "wgmma.m64n48k32.s32.u8.s8", "u8 s32"),
        ("wgmma.mma_async.sp.sync.aligned.m64n8k32.f16.f16.f16", "wgmma.sp.m64n8k32.f16.f16", "f16 b4 f16"),
        (
            "mma.sp::ordered_metadata.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
            "mma.sp.m16n8k8.tf32",
            "tf32 b4 tf32 f32 f32",
        ),
        ("WMMA.m16n16k16.int8", "wmma.m16n16k16.s8", "s8 s8 s32 s32"),
    ],
)
def test_names_as_users_have_them(name, short, types):
    found = find_layouts(name)
    assert (found.name, [f.element_type for f in found.fragments]) == (short, types.split())


def test_lookup_agrees_with_the_ptx_manual():
    # Its a_i is in row lane / 4 (+ 8 for i = 2, 3, 6, 7), column 2 (lane % 4) + i % 2 (+ 8 from 4).
    held = places("mma.m16n8k16.f16", "a", "--lane", 13, "--register", 3)
    assert [(p["row"], p["column"], p["low_bit"], p["index"]) for p in held] == [(11, 10, 0, 6), (11, 11, 16, 7)]
    assert places("mma.m16n8k16.f16", "a", "--element", "11,11") == held[1:]
    assert re.search(r"A\[11, 11\] +13 +3 +16-31 +7", layout("mma.m16n8k16.f16", "a", "--element", "11,11").stdout)
    assert re.search(r"13 +3,2-3 +11,2-3 +3,10-11 +11,10-11", layout("mma.m16n8k16.f16", "a").stdout)


def test_an_element_is_found_in_every_copy_and_product():
    copies = places("wmma.m32n8k16.f16", "b", "--element", "9,2")
    assert [(p["lane"], p["register"], p["copy"]) for p in copies] == [(8, 1, 0), (8, 3, 1), (8, 5, 2), (8, 7, 3)]
    assert [p["lane"] for p in places("mma.m8n8k4.f16", "a", "--element", "5,0")] == [17, 21, 25, 29]


def test_a_warpgroups_accumulator_agrees_with_the_ptx_manual():
    # Warp w has rows 16 w on, and each four registers are those of mma.m16n8 for eight more columns.
    (held,) = places("wgmma.m64n24k16.f16", "d", "--lane", 77, "--register", 11)
    assert (held["row"], held["column"]) == (32 + 13 // 4 + 8, 16 + 2 * (13 % 4) + 1)


@pytest.mark.parametrize(
    ("options", "element", "byte"),
    [
        # In units of 16 bytes, the manual's K-major layout is ((8, m), (1, 2)) : ((8, SBO), (1, 1)) for this swizzle.
        (["--swizzle", 128], "9,13", 1024 + 5 * 128 + (1 ^ 5) * 16 + 2),
        (["--swizzle", 32], "1,4", 4 * 32 + 16 + 2),
        (["--descriptor", "0x0000001000080004"], "8,9", 64 + 256 + 16 + 128),
        (["--swizzle", 64, "--transposed"], "10,3", 512 + 2 * 64 + 16 + 6),
    ],
)
def test_an_element_in_shared_memory_is_found_in_both_directions(options, element, byte):
    (found,) = places("wgmma.m64n16k16.f16", "b", *options, "--element", element)
    assert found["byte"] == byte and places("wgmma.m64n16k16.f16", "b", *options, "--byte", byte + 1) == [found]


def test_the_picture_of_shared_memory_has_each_piece_and_marks_the_lookup(tmp_path):
    layout("wgmma.m64n16k32.s8", "a", "--swizzle", 64, "--element", "2,17", "--svg", tmp_path / "a.svg")
    cells = [g for g in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}g") if g.find("{*}title") is not None]
    assert len({(cell[1].get("x"), cell[1].get("y")) for cell in cells}) == len(cells) == 128
    assert [cell[0].text for cell in cells if cell[1].get("stroke-width")] == ["byte 128: 2,16-31"]


def test_every_formula_compiles_and_gives_its_layout(cuda_case):
    source, body = [], []
    for n, fragment in enumerate(FRAGMENTS):
        source.append(cuda_functions(fragment.layout, f"f{n}"))
        names = [name for name in index_formulas(fragment.layout) if name not in ("lane", "i")]
        calls = {name: f"f{n}_{name}(lane, i)" for name in names}
        back = [f"f{n}_{name}({', '.join(calls.values())})" for name in ("lane", "i")]
        values = [calls.get(name, "0") for name in ("row", "col", "product", "copy")] + back
        stores = "".join(f"out[(({n} * 32 + lane) * 128 + i) * 6 + {k}] = {v};" for k, v in enumerate(values))
        body.append(f"if (i < {fragment.layout.slots}) {{ {stores} }}")
    source.append(f"__global__ void k(short* out) {{ int lane = threadIdx.x, i = blockIdx.x; {' '.join(body)} }}")
    case = cuda_case("\n".join(source), Output("out", "int16", (len(FRAGMENTS), 32, 128, 6)), grid=128)
    for fragment, computed in zip(FRAGMENTS, run(case)["out"]):
        expected = [(p.row, p.column, p.product, p.copy, p.lane, p.index) for p in fragment.find()]
        np.testing.assert_array_equal(computed[:, : fragment.layout.slots].reshape(-1, 6), expected)


def test_the_picture_has_a_cell_for_each_element_and_marks_the_lookup(tmp_path):
    assert layout("wmma.m16n16k16.f16", "a", "--element", "9,3", "--svg", tmp_path / "a.svg").exit_code == 0
    cells = [g for g in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}g") if g.find("{*}title") is not None]
    assert len({(cell[1].get("x"), cell[1].get("y")) for cell in cells}) == len(cells) == 256
    marked = [cell[0].text for cell in cells if cell[1].get("stroke-width")]
    assert marked == ["[9, 3]: lane 5, register 1, bits 16-31"]


def test_evidence_depends_on_the_architecture():
    assert "recorded on hardware" in layout("wmma.m16n16k16.s8", "a").stdout
    assert "assumed" in layout("wmma.m16n16k16.s8", "a", "--arch", "sm_75", "--formula").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wmma.m16n16k61.s8"], "Did you mean wmma.m16n16k16.s8"),
        (["mma.sync.aligned.m16n8k16.row.col.s32.s9.s8.s32"], "mma.m16n8k16.s8"),
        (["mma.sync.aligned.m16n8k16.col.col.s32.s8.s8.s32"], "there is no instruction"),
        (["ldmatrix.x3"], "Did you mean ldmatrix.x"),
        ([""], "there is no instruction"),
        (["tcgen05.mma.cta_group::1.kind::f16"], "is not modelled"),
        (["wgmma.m64n40k32.s8"], "Did you mean wgmma.m64n"),
        (["wgmma.m64n8k32.s8", "--arch", "sm_100"], "needs sm_90a"),
        (["wgmma.m64n8k32.s8", "a", "--lane", "128"], "its threads are 0 to 127"),
        (["wgmma.m64n8k32.s8", "b", "--lane", "1"], "no register holds it"),
        (["wgmma.m64n8k32.s8", "b", "--element", "32,0"], "its rows are 0 to 31"),
        (["wgmma.m64n8k32.s8", "d", "--swizzle", "32"], "never in shared memory"),
        (["wgmma.m64n8k32.s8", "b", "--swizzle", "16"], "64 or 128 bytes, not 16"),
        (["wgmma.m64n8k32.s8", "b", "--transposed"], "only f16 and bf16"),
        (["wgmma.m64n8k32.s8", "b", "--descriptor", "xyz"], "a number of 64 bits"),
        (["wgmma.m64n8k32.s8", "b", "--descriptor", "0x8000"], "bit 15 of that descriptor"),
        (["wgmma.m64n8k32.s8", "b", "--descriptor", "0", "--swizzle", "0"], "leave out --swizzle"),
        (["mma.m16n8k16.s8", "b", "--swizzle", "32"], "for the operands of wgmma"),
        (["mma.m16n8k32.e4m3", "--arch", "sm_86"], "needs sm_89"),
        (["mma.m16n8k16.s8", "e"], "choose a or b or c or d"),
        (["mma.m16n8k16.s8", "--element", "1,1"], "name the operand"),
        (["mma.m16n8k16.s8", "b", "--element", "1,8"], "its columns are 0 to 7"),
        (["mma.m16n8k16.s8", "b", "--element", "1"], "a row and a column"),
        (["mma.m16n8k16.s8", "--lane", "32"], "its lanes are 0 to 31"),
        (["--lane", "3"], "name an instruction"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    result = layout(*arguments)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_the_examples_in_the_manual_are_true():
    page = (DOCS / "layouts.md").read_text()
    examples = re.findall(r"```console\n\$ warpproof layout (.*?)\n(.*?)```", page, re.DOTALL)
    assert examples and [layout(*arguments.split()).stdout for arguments, _ in examples] == [out for _, out in examples]
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code, {})
