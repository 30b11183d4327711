import json
from dataclasses import replace

import numpy as np
import pytest

from warpproof.app.results.layout_proofs import show_layout_proofs
from warpproof.model import Layout
from warpproof.model.layouts.formulas import shared_functions
from warpproof.model.layouts.lookup import find_layouts, list_layouts
from warpproof.verify.fragments import LayoutTable, layout_proofs, prove_layout, prove_shared_layout
from warpproof.verify.fragments.smt import WIDTH, lookup, z3


def table_and_cuda(name, operand):
    instruction = find_layouts(name)
    fragment = instruction.fragment(operand)
    return LayoutTable.of(instruction, fragment), fragment.cuda


def with_entry(table, axis, lane, i, value):
    entries = table.entries[axis].copy()
    entries[lane, i] = value
    return replace(table, entries={**table.entries, axis: entries})


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (8, 4), (3, 6)])
def test_a_table_as_a_term_has_the_tables_entries(shape):
    table = np.random.default_rng(0).integers(1000, size=shape)
    for at in np.ndindex(shape):
        assert z3.simplify(lookup(table, *(z3.BitVecVal(index, WIDTH) for index in at))).as_long() == table[at]


@pytest.mark.long
def test_the_whole_table_is_proved(capsys):
    assert show_layout_proofs(as_json=True) == 0
    report = json.loads(capsys.readouterr().out)
    messages = {name: proof["message"] for proof in report["layouts"] for name in proof["operands"]}
    assert report["verdict"] == "proved" and {proof["verdict"] for proof in report["layouts"]} == {"proved"}
    held = {f"{entry.name} {f.operand}" for entry in list_layouts(every_width=True) for f in entry.fragments}
    assert {name for name in messages if "--swizzle" not in name} == held
    assert messages["wgmma.m64n200k16.f16 d"] == "64 x 200, each element once"
    assert messages["mma.sp.m16n8k16.f16 e"] == "16 x 4 under each of 4 selectors, each element once"
    assert "no two elements overlap" in messages["wgmma.sp.m64n256k32.bf16 b --swizzle 64 --transposed"]
    assert messages["wmma.m16n16k16.s8 a"] == "16 x 16, each element once"
    assert messages["wmma.m16n16k16.f16 a"] == "16 x 16, each element 2 times, 8 apart in one lane"
    assert messages["wmma.m32n8k16.f16 b"] == "16 x 8, each element 4 times, 4 apart in one lane"
    assert messages["mma.m8n8k4.row.col.f16 d"] == "4 matrices of 8 x 8, each element once"


@pytest.mark.parametrize(
    ("name", "steps", "message"),
    [
        (
            "wmma.m16n16k16.s8",
            {"lane_steps": "c4 c8 r1 r2 r2"},
            "element 0 of lane 8 is [2, 0] and element 0 of lane 16 is [2, 0], but they should differ",
        ),
        (
            "wmma.m16n16k16.s8",
            {"slot_steps": "c1 c2 r16"},
            "element 4 of lane 0 is [16, 0], outside the 16 x 16 matrix",
        ),
        ("mma.m16n8k32.s4", {"slot_steps": "c1 c2 c4"}, "no lane holds [8, 0]"),
        ("mma.m16n8k32.s4", {"slot_steps": "c1 c2 c4 -"}, "no lane holds [8, 0]"),
        (
            "wmma.m16n16k16.f16",
            {"slot_steps": "c1 r8 - c8"},
            "element 0 of lane 0 is [0, 0] and element 4 of lane 0 is [0, 0], but they should differ",
        ),
    ],
)
def test_damaged_steps_are_refuted_with_the_element(name, steps, message):
    instruction = find_layouts(name)
    layout = replace(instruction.fragment("a").layout, **{key: tuple(text.split()) for key, text in steps.items()})
    table = LayoutTable.of(instruction, replace(instruction.fragment("a"), layout=layout))
    proof = prove_layout(table, table_and_cuda(name, "a")[1])
    assert (proof.verdict, proof.message) == ("refuted", message)


def test_one_wrong_entry_among_thousands_is_found():
    table, cuda = table_and_cuda("mma.m16n8k256.b1", "a")
    proof = prove_layout(with_entry(table, "col", 29, 101, 7), cuda)
    assert proof.verdict == "refuted" and "element 101 of lane 29 is [15, 7]" in proof.message


def test_a_second_copy_that_differs_is_found():
    table, cuda = table_and_cuda("wmma.m16n16k16.f16", "b")
    proof = prove_layout(with_entry(table, "row", 31, 15, 14), cuda)
    assert proof.verdict == "refuted" and "element 15 of lane 31 is [14, 15]" in proof.message


def test_two_exchanged_entries_still_cover_but_contradict_the_formula():
    table, cuda = table_and_cuda("wmma.m16n16k16.s8", "a")
    proof = prove_layout(with_entry(with_entry(table, "col", 5, 2, 7), "col", 5, 3, 6), cuda)
    assert (proof.verdict, proof.message) == (
        "refuted",
        "element 2 of lane 5 is [1, 7], but the formula for col gives 6",
    )


@pytest.mark.parametrize(
    ("name", "operand"),
    [("wmma.m32n8k16.f16", "b"), ("mma.m8n8k4.f16", "d"), ("wgmma.m64n24k16.f16", "d"), ("wgmma.sp.m64n8k32.f16", "e")],
)
def test_damage_to_any_formula_is_refuted(name, operand):
    table, cuda = table_and_cuda(name, operand)
    assert prove_layout(table, cuda).verdict == "proved"
    lines = cuda.splitlines()
    for at, line in enumerate(lines[1:], 1):
        damaged = "\n".join([*lines[:at], line.replace("; }", " ^ 1; }"), *lines[at + 1 :]])
        proof = prove_layout(table, damaged)
        assert proof.verdict == "refuted" and f"the formula for {line.split('(')[0].split('_')[-1]} " in proof.message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lane >> 2", "lane / 4"),
        ("lane >> 2", "warp >> 2"),
        ("lane >> 2", "lane >>"),
        ("a_col(", "a_row("),
        ("int row, int col", "int col, int row"),
    ],
)
def test_formulas_that_cannot_be_read_are_never_proved(old, new):
    table, cuda = table_and_cuda("wmma.m16n16k16.s8", "a")
    assert old in cuda and prove_layout(table, cuda.replace(old, new)).verdict == "undecided"


def test_a_wrong_entry_in_the_last_warp_and_the_last_tile_is_found():
    table, cuda = table_and_cuda("wgmma.m64n24k32.s8", "d")
    proof = prove_layout(with_entry(table, "col", 127, 11, 24), cuda)
    assert proof.message == "element 11 of thread 127 is [63, 24], outside the 64 x 24 matrix"


@pytest.mark.parametrize(
    ("name", "descriptor", "is_transposed"),
    [
        ("wgmma.m64n24k32.s8", "0x0000001100400003", False),
        ("wgmma.m64n96k16.f16", "0x4006004000800018", True),
        ("wgmma.m64n24k16.f16", "0x0000000800400001", True),
        ("wgmma.sp.m64n8k16.tf32", "0xc000001000200000", False),
        ("wgmma.m64n8k256.b1", "0x8000002000010002", False),
    ],
)
def test_the_formulas_of_any_descriptor_are_proved_and_damaged_ones_refuted(name, descriptor, is_transposed):
    matrix = find_layouts(name).shared_operand("b").described(descriptor, is_transposed)
    cuda = shared_functions(matrix)
    assert prove_shared_layout(matrix, cuda).verdict == "proved"
    assert "the formulas give" in prove_shared_layout(matrix, cuda.replace("& 7)", "& 3)")).message


def test_elements_that_overlap_are_named():
    matrix = find_layouts("wgmma.m64n8k32.s8").shared_operand("b").described("0x800010000")
    proof = prove_shared_layout(matrix, shared_functions(matrix))
    assert (proof.verdict, proof.message) == ("refuted", "[0, 1] and [16, 0] are both at byte 16")


def test_the_command_reports_a_damaged_row(monkeypatch, capsys):
    instruction = find_layouts("mma.m8n8k16.s8")
    a, b, *_ = instruction.fragments
    damaged = replace(b, layout=Layout(8, ("r4", "r8", "c1", "c2", "c8"), ("r1", "r2")))
    monkeypatch.setattr(layout_proofs, "list_layouts", lambda **_: [replace(instruction, fragments=(a, damaged))])
    assert show_layout_proofs(as_json=False) == 1
    output = capsys.readouterr().out
    assert "refuted: mma.m8n8k16.s8 b  element 0 of lane 16 is [0, 8]" in output and "1 of the 2 layouts" in output
