"""The project's own kernels, and the same transform as other authors would write it."""

import itertools
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from warpproof.backends import Case, Input, Output, compile_case, random_inputs, run
from warpproof.kernels import find_case
from warpproof.kernels.catalogue import BUILTIN_CASES, CUDA_FOLDER
from warpproof.verify import Verdict, prove
from warpproof.verify.mismatch import find_mismatch

SHUFFLE = "fragment.cuh", "a.r[4], a.r[5], a.r[2], a.r[3]", "a.r[2], a.r[3], a.r[4], a.r[5]"
TWIDDLES = "mlkem_twiddles.cuh"
STYLES = list(
    itertools.product(
        ["MONTGOMERY_16", "MONTGOMERY_32", "BARRETT", "BARRETT_64"],
        [6, 8],
        ["SHIFTS", "PRMT"],
        ["WMMA", "MMA_SYNC"],
        ["sm_80", "sm_90"],
    )
)
# Every choice occurs twice or more among these.
QUICK_STYLES = [STYLES[index] for index in (0, 15, 21, 26, 35, 44, 54, 57)]


def edited(name, folder, file, old, new):
    copy = shutil.copytree(CUDA_FOLDER, folder / "cuda")
    text = (copy / file).read_text()
    assert text.count(old) == 1
    (copy / file).write_text(text.replace(old, new))
    return find_case(shutil.copytree(BUILTIN_CASES[name].parent, folder / "cases") / f"{name}.toml")


def styled_ntt(reduction, limb_bits, packing, product):
    return Case(
        Path(__file__).with_name("kernels") / "ntt_styles.cu",
        [Input("f", "int16", [256], (-3328, 3328)), Output("f_hat", "int16", [256], expect="mlkem_ntt(f)")],
        defines={"REDUCTION": reduction, "LIMB_BITS": limb_bits, "PACKING": packing, "PRODUCT": product},
    )


@pytest.mark.parametrize("name", BUILTIN_CASES)
def test_each_built_in_case_is_proved(name):
    result = prove(name)
    assert result.verdict is Verdict.PROVED, result.message
    assert all(span.spare_bits >= 0 for row in result.headroom for span in (row.a, row.b, row.d))


@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("mlkem-ntt", *SHUFFLE),
        ("mlkem-intt", *SHUFFLE),
        ("mldsa-ntt", *SHUFFLE),
        ("mlkem-ntt", TWIDDLES, "twiddle(j / 2 * g(i0))", "twiddle(j / 2 * g(i0)) + (i0 == 9 && j == 5)"),
        ("mlkem-intt", TWIDDLES, "twiddle(-8 * j0 * g(i0))", "twiddle(-8 * j0 * g(i0)) + (i0 == 9 && j0 == 5)"),
    ],
)
def test_a_changed_twiddle_or_a_missing_shuffle_is_refuted(tmp_path, name, file, old, new):
    case = edited(name, tmp_path, file, old, new)
    result = prove(case)
    assert result.verdict is Verdict.REFUTED
    assert find_mismatch(case, result.witness, run(case, result.witness))
    assert not find_mismatch(case, result.witness, run(find_case(name), result.witness))


@pytest.mark.parametrize("name", ["mlkem-ntt", "mlkem-intt"])
def test_the_output_range_is_part_of_the_claim(name):
    case = find_case(name)
    given, output, count = case.arguments
    result = prove(replace(case, arguments=[given, replace(output, range=(0, 3327)), count]))
    assert result.verdict is Verdict.REFUTED and "is 3328, outside the claimed range" in result.message


@pytest.mark.parametrize("name", BUILTIN_CASES)
def test_the_kernels_are_memory_less(name):
    ptx = compile_case(find_case(name)).ptx
    assert "mma" in ptx and not re.search(r"\.shared|\.local|shfl|\bbar\.", ptx)


@pytest.mark.parametrize("style", QUICK_STYLES, ids=str)
def test_an_ntt_in_another_style_is_proved(style):
    result = prove(styled_ntt(*style[:-1]), arch=style[-1])
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.gpu
@pytest.mark.parametrize("name", BUILTIN_CASES)
def test_the_gpu_gives_the_emulators_bits(gpu, name):
    case = find_case(name)
    inputs = random_inputs(case, np.random.default_rng(1))
    np.testing.assert_equal(dict(run(case, inputs, backend=gpu)), dict(run(case, inputs)))
