"""Traces, profiles and blame for kernels with wgmma, sparse products, tensor copies and clusters."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.paths import EXAMPLES
from warpproof.app.visualizer.drawing.layouts.sparse_grids import SparseExample
from warpproof.app.visualizer.drawing.value_grids import matrix_grids
from warpproof.app.visualizer.jobs.drafts.draft import Draft
from warpproof.app.visualizer.jobs.drafts.starts import starting_draft
from warpproof.app.visualizer.jobs.kernel_jobs import Warp, prove_draft, record, run_draft
from warpproof.app.visualizer.jobs.places import blame_site, is_mma
from warpproof.backends import Input, Output, load_case, profile, random_inputs, trace
from warpproof.model import find_layouts
from warpproof.verify import prove

PIPELINE = "examples/hopper-pipeline"
SPARSE = """__global__ void f(const unsigned (*a)[2], const unsigned (*b)[2], int (*d)[4]) {
  int lane = threadIdx.x, *sums = d[lane];
  asm("mma.sp.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {0,0,0,0}, %8, 1;"
      : "=r"(sums[0]), "=r"(sums[1]), "=r"(sums[2]), "=r"(sums[3])
      : "r"(a[lane][0]), "r"(a[lane][1]), "r"(b[lane][0]), "r"(b[lane][1]), "r"(metadata[lane]));
}"""


def quiet(*_):
    pass


def edited(old, new, part="kernel"):
    draft = starting_draft(PIPELINE)
    assert old in getattr(draft, part)
    return replace(draft, **{part: getattr(draft, part).replace(old, new, 1)})


def products(steps):
    return [index for index, step in enumerate(steps) if is_mma(step.instruction)]


def test_the_example_is_proved():
    assert prove(EXAMPLES / "hopper-pipeline").verdict == "proved"


def test_a_trace_has_a_warps_rows_and_what_the_descriptors_found():
    inputs = random_inputs(case := load_case(EXAMPLES / "hopper-pipeline"), 1)
    steps = trace(case, inputs, warp=2)
    a, b, c, d = steps.matrices(products(steps)[1])
    rows, columns = inputs["a"][32:48].astype(int), inputs["b"].T
    expected = rows[:, 32:64], columns[32:64], rows[:, :32] @ columns[:32], rows[:, :64] @ columns[:64]
    for matrix, values in zip((a, b, c, d), expected):
        np.testing.assert_array_equal(matrix.values.filled(1 << 6), values)
    # The second stage starts at 3072, and has 2048 bytes of A before B. Its fifth row is swizzled.
    assert (d.first_row, b.stored.variable, b.stored.matrix.bytes[1, 4] - b.stored.start) == (32, "stages", 5265)


def test_a_profile_counts_wgmma_for_each_warp_and_leaves_its_banks_out():
    counts = profile(EXAMPLES / "hopper-pipeline")
    assert (counts.by_kind["tensor core"], counts.by_kind["asynchronous copy"], counts.shared_lines) == (12, 6, [])


def test_a_stage_that_is_released_early_blames_the_copy_and_the_product():
    multiply, arrive = "      multiply(sums, stages[stage]);\n", "      arrive(empty[stage]);\n"
    result = run_draft(quiet, edited(multiply + arrive, arrive + multiply), None, 0)
    blame = blame_site(quiet, result.run, result.site, result.message)
    steps = [record(quiet, result.run, place.warp, 0) for place in (blame.place, blame.other_access)]
    places = {steps[0].fault_location.ptx.line, steps[1].steps[blame.other_access.step].location.ptx.line}
    lines = " ".join(steps[0].ptx.split("\n")[line - 1] for line in places)
    assert "cp.async.bulk.tensor" in lines and "wgmma.mma_async" in lines


def test_a_read_that_does_not_wait_for_its_copy_blames_that_copy():
    result = run_draft(
        quiet, edited("wait(full[stage], tile / STAGES);", "if (tile) wait(full[stage], tile / 2);"), None, 0
    )
    blame = blame_site(quiet, result.run, result.site, result.message)
    assert result.word == "fault" and {blame.place.warp.warp, blame.other_access.warp.warp} == {0, 4}


@pytest.mark.long
def test_a_counterexample_is_marked_in_its_warps_rows():
    result = prove_draft(quiet, edited("swizzle = 32", "swizzle = 0", "case"), None)
    place, (row, column) = blame_site(quiet, result.run, result.site, result.message).place, result.site.element
    d = matrix_grids(record(quiet, result.run, place.warp, 0).steps, place.step, place.lane, (row, column))[-1]
    assert f"D[{row}, {column}] multiplies" in result.message and d.cells[d.rows.index(row)][column].mark == "wrong"


def sparse_case(cuda_case, example, **claim):
    """With the metadata that the Fragments page draws, read off its cells."""
    grid, words = example.metadata_grid(), [0] * 32
    for label, cells in zip(grid.rows, grid.cells):
        words[int(label.split()[1])] = int("".join(cell.text for cell in reversed(cells)), 2)
    source = f"__device__ const unsigned metadata[] = {{{', '.join(map(hex, words))}}};\n{SPARSE}"
    operands = Input("a", "int8", (32, 8)), Input("b", "int8", (32, 8))
    return cuda_case(source, *operands, Output("d", "int32", (32, 4), **claim))


def test_the_drawn_metadata_gives_the_drawn_matrix(cuda_case):
    example = SparseExample(find_layouts("mma.sp.m16n8k32.s8"), 1, 5)
    steps = trace(sparse_case(cuda_case, example))
    a, columns, b, _, d = (matrix.values for matrix in steps.matrices(products(steps)[0]))
    is_kept = np.array([[cell.text != "·" for cell in row] for row in example.whole_grid().cells])
    whole = np.zeros(is_kept.shape, int)
    whole[is_kept] = a.ravel()
    np.testing.assert_array_equal(columns.ravel(), is_kept.nonzero()[1])
    np.testing.assert_array_equal(whole @ b.data, d)


def test_a_counterexample_names_no_row_of_a_sparse_product(cuda_case):
    example = SparseExample(find_layouts("mma.sp.m16n8k32.s8"), 1, 5)
    result = prove(sparse_case(cuda_case, example, expect="a[:, :4]"))
    assert "multiplies kept element" in result.message and "D[0" not in result.message and not result.site.element


@pytest.mark.long
def test_every_outside_kernel_can_be_stepped_and_blamed(shared):
    folders = [file.parent for file in sorted((shared / "hopper").glob("[pc]*/**/case.toml"))]
    for folder in folders:
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        draft = Draft("", "").with_uploads(files.items(), is_example=True)
        result = run_draft(quiet, draft, None, 0)
        assert (result.word == "fault") == (folder.parent.name == "fault"), folder
        if result.site:
            assert blame_site(quiet, result.run, result.site, result.message).other_access, folder
            continue
        assert profile(folder).warp_instructions
        (blocks, warps), *_ = result.launches
        for block, warp in product(blocks[-1:], (0, warps - 1)):
            steps = record(quiet, result.run, Warp(0, block, warp), 0).steps
            for index in products(steps)[-1:]:
                a, b, c, d = (matrix.values.astype(float).filled(np.nan) for matrix in steps.matrices(index))
                np.testing.assert_allclose(a @ b + c, d, atol=1e-3)
                assert matrix_grids(steps, index)
