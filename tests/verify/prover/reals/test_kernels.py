"""Softmax, layer norm and attention in several styles are proved over the reals, and their bugs are refuted."""

import shutil
from functools import partial

import pytest

from warpproof.backends import Case, Input, Output, Scratch
from warpproof.verify import prove

from .kernels import HERE, attention, norm, softmax

LONG = pytest.mark.long
SMALL_ATTENTION = partial(attention, n=16, d=16)


@pytest.mark.parametrize(
    ("make", "kernel", "against_plain"),
    [
        (partial(softmax, n=34, rows=1), "branching_softmax", False),
        pytest.param(softmax, "softmax_by_logarithm", True, marks=LONG),
        pytest.param(partial(softmax, rows=1), "softmax_by_swaps", False, marks=LONG),
        pytest.param(norm, "norm_by_moments", True, marks=LONG),
        pytest.param(partial(norm, n=40, rows=1), "norm_by_updates", False, marks=LONG),
        pytest.param(attention, "on_tensor_cores", False, marks=LONG),
        pytest.param(SMALL_ATTENTION, "dividing_each_tile", True, marks=LONG),
    ],
)
def test_a_right_kernel_is_proved_with_no_condition_on_its_divisors(make, kernel, against_plain):
    result = prove(make(kernel, against_plain))
    assert result, result.message
    assert "over the reals" in result.message and "divisor" not in result.message


@LONG
@pytest.mark.parametrize(
    ("make", "kernel", "flaw"),
    [
        (softmax, "branching_softmax", 1),
        (softmax, "softmax_by_logarithm", 1),
        (partial(softmax, n=40, rows=1), "softmax_by_swaps", 1),
        (partial(norm, n=8), "norm_by_moments", 1),
        (partial(norm, n=64, rows=1), "norm_by_updates", 1),
        (SMALL_ATTENTION, "on_tensor_cores", 1),
        (partial(attention, d=16), "on_tensor_cores", 2),
        (SMALL_ATTENTION, "dividing_each_tile", 1),
        (SMALL_ATTENTION, "dividing_each_tile", 2),
    ],
)
def test_a_planted_bug_is_refuted(make, kernel, flaw):
    result = prove(make(kernel, flaw=flaw))
    assert result.verdict == "refuted", result.message


@LONG
def test_outside_cases_get_their_verdicts(shared, tmp_path):
    folders = list((shared / "reach").glob("*/real-*"))
    assert folders
    for folder in folders:
        copy = shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("*.npz"))
        assert prove(copy).verdict == folder.parent.name


@LONG
@pytest.mark.parametrize(("flaw", "verdict"), [(0, "proved"), (1, "refuted")])
def test_a_mask_may_come_from_the_inputs(flaw, verdict):
    formula = "e = exp(where((arange(32) < length) & (keep != 0), x / 2, -inf)); e / sum(e)"
    inputs = (
        Input("x", "float32", (32,)),
        Input("length", "int32", (1,), (8, 32)),
        Input("keep", "uint8", (32,), (0, 3)),
    )
    arguments = [*inputs, Output("y", "float32", (32,), expect=formula, arithmetic="real")]
    result = prove(Case(HERE / "rows.cu", arguments, "masked_softmax", defines={"N": 32, "FLAW": flaw}))
    assert result.verdict == verdict, result.message
    assert flaw or "no divisor at rows.cu" in result.message


@LONG
def test_atomic_sums_commute_over_the_reals_but_what_they_return_does_not():
    def sums(flaw):
        y = Output("y", "float32", (32,), expect="sum(x, axis=0)", arithmetic="real", data=0)
        arguments = [Input("x", "float32", (3, 32)), y, Scratch("seen", "float32", (3, 32))]
        return prove(Case(HERE / "rows.cu", arguments, "column_sums", grid=3, defines={"N": 32, "FLAW": flaw}))

    assert sums(0)
    assert "order in which threads run" in sums(1).message
