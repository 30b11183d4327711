"""The page of fragments."""

import re

import pytest

from tests.app.visualizer.pages.visiting import checked, grids, press, visit, words
from warpproof.app.visualizer.drawing.layouts.bank_grids import TileLoad
from warpproof.app.visualizer.panels.instruction_search import mnemonic
from warpproof.model.layouts.lookup import find_layouts, list_layouts


def test_fragments():
    app = visit("fragments", instruction="mma.m16n8k16.f16", operand="b")
    assert (
        "B[9, 3] is in lane 12, register 1, bits 16-31"
        in next(g for t, g in grids(app).items() if "16 x 8" in t)[9][3].tip
    )
    assert "b_row" in app.code[0].value
    assert "row of A from lanes 20, 21, 22, 23" in grids(visit("fragments", part="product"))["D = A B + C"][5][2].tip
    assert "16 wavefronts" in words(app := visit("fragments", part="ldmatrix"))
    assert "no conflict" in words(checked(app.toggle[0].set_value(True).run()))


@pytest.mark.parametrize(("stride", "message"), [(88, "try 80 or 96"), (0, "not 0"), (1 << 20, "32 to 8192")])
def test_a_stride_that_cannot_be_gets_no_verdict(stride, message):
    app = checked(visit("fragments", part="ldmatrix").number_input[0].set_value(stride).run())
    assert app.number_input[0].value == stride and message in words(app)
    assert "conflict" not in words(app) and not app.code


def test_a_long_stride_is_taken_as_typed():
    app = checked(visit("fragments", part="ldmatrix").number_input[0].set_value(2048).run())
    assert "32 wavefronts" in words(app) and "* 2048 +" in app.code[0].value


def test_a_swizzle_that_causes_the_conflict_is_named():
    shown = words(visit("fragments", part="ldmatrix", stride=80, swizzle=1))
    assert "turn it off" in shown and "pad" not in shown


@pytest.mark.parametrize("name", ["ldmatrix.x1", "ldmatrix.x4"])
@pytest.mark.parametrize("is_swizzled", [False, True])
def test_all_advice_cures_the_conflict(name, is_swizzled):
    (fragment,) = find_layouts(name).fragments
    loads = [TileLoad(fragment, stride, is_swizzled) for stride in range(32, 8192, 16)]
    for load in (load for load in loads if load.has_conflict):
        cures = [(int(size), False) for size in re.findall(r"pad each row to (\d+)", load.advice)]
        cures += [(int(size), True) for size in re.findall(r"make rows of (\d+)", load.advice)]
        if "or swizzle" in load.advice or "causes this" in load.advice:
            cures.append((load.stride, not is_swizzled))
        assert cures and not any(TileLoad(fragment, *cure).has_conflict for cure in cures), load.advice


def test_a_warpgroup_has_128_threads_at_any_width():
    app = visit("fragments", instruction="wgmma.mma_async.sync.aligned.m64n24k16.f32.f16.f16", operand="d")
    assert "D[63, 23] is in thread 127, register 11" in grids(app)["D: 64 x 24 f32"][63][23].tip
    assert len(grids(app)["The registers"]) == 128 and "d_thread" in app.code[0].value


def test_a_descriptor_is_drawn_with_the_memory_that_it_describes():
    app = visit("fragments", part="shared")
    assert [cell.text for cell in grids(app)["Shared memory"][3]][:4] == ["", "", "8-15,3", "0-7,3"]
    assert "".join(cell.text for cell in grids(app)["The descriptor"][0][-2:]) == "10"
    checked(app.text_input(key="descriptor").set_value("0x800010000").run())
    assert "some elements overlap" in words(app) and "also" in grids(app)["Shared memory"][0][1].tip
    checked(app.text_input(key="descriptor").set_value("0x8000").run())
    assert "belongs to no field" in words(app) and not grids(app)


@pytest.mark.parametrize("name", ["mma.sp.m16n8k8.tf32", "mma.sp.m16n8k64.s4", "wgmma.sp.m64n8k32.f16"])
def test_half_of_each_chunk_is_drawn_as_kept(name):
    shown = grids(visit("fragments", part="sparse", instruction=name, selector=1))
    kept = [[cell.text != "·" for cell in row] for row in shown["The whole A"]]
    assert all(2 * sum(row) == len(row) for row in kept)
    for cell in (cell for line in shown["The metadata"] for cell in line):
        row, *columns = map(int, re.findall(r"(?:row|column) (\d+)", cell.tip))
        assert columns and all(kept[row][column] for column in columns)


def test_the_instruction_outlives_a_change_of_part():
    app = visit("fragments", instruction="mma.m16n8k16.f16", operand="b", pick="b.1.1")
    for part, shown in (("product", "mma.m16n8k16.f16"), ("ldmatrix", "ldmatrix.x4"), ("operand", "mma.m16n8k16.f16")):
        checked(app.button_group(key="part").set_value(part).run())
        assert app.selectbox(key="instruction").value == shown
        assert ("does not apply" in words(app)) == (part == "ldmatrix")
    assert "b_row" in app.code[0].value and "pick" not in app.query_params


def test_each_listed_mnemonic_names_its_instruction():
    assert [find_layouts(mnemonic(entry)).name for entry in list_layouts()] == [entry.name for entry in list_layouts()]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%f1, %f2}, {%r1};", "mma.m16n8k16.bf16"),
        ("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.u8.s32", "mma.m16n8k32.s32.s8.u8.s32"),
        ("wmma.load.b.sync.aligned.col.m16n16k16.f16", "wmma.m16n16k16.f16"),
    ],
)
@pytest.mark.parametrize("part", ["operand", "product"])
def test_any_full_spelling_is_taken(typed, name, part):
    app = visit("fragments", instruction=typed, part=part)
    assert app.selectbox(key="instruction").value == name and grids(app)


def test_part_of_a_mnemonic_offers_what_fits_it():
    app = visit("fragments", instruction="mma.sync.aligned.m16n8k16")
    assert not grids(app) and all(button.label.startswith("mma.m16n8k16.") for button in app.button)
    assert press(app, "mma.m16n8k16.bf16").selectbox(key="instruction").value == "mma.m16n8k16.bf16"


@pytest.mark.parametrize("typed", ["mma.m16n8k17.f16", "tcgen05.mma.cta_group::1.kind::f16"])
def test_an_unknown_instruction_is_refused_in_the_words_of_the_page(typed):
    app = visit("fragments", instruction=typed)
    assert "Choose one from the list" in words(app) and "warpproof" not in words(app) and not grids(app)
