"""Assumptions and claims on a Triton case, their proofs, and the saved folder."""

import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from tests.paths import DOCS, EXAMPLES
from tests.test_docs import check_session
from warpproof.app.cli import cli
from warpproof.backends import load_case, run, triton_case
from warpproof.model import InputError
from warpproof.verify import prove

pytestmark = pytest.mark.long
Q = 8380417


def zeros(*shape):
    return np.zeros(shape, np.int32)


def shoup_arrays():
    w = np.random.default_rng(0).integers(0, Q, 32, np.uint32)
    return {
        "x": w[::-1].copy(),
        "w": w,
        "quotients": ((w.astype(np.uint64) << 32) // Q).astype(np.uint32),
        "out": 0 * w,
    }


def shoup_case(kernels, arrays, corrects=True):
    case = triton_case(kernels.shoup, (1,), **arrays, Q=Q, CORRECTS=corrects, num_warps=1)
    case.fix("w")
    case.fix("quotients")
    return case


def twice_case(kernels, x, out):
    steps = [stride // 4 for stride in x.strides + out.strides]
    case = triton_case(kernels.twice, (1,), x, out, *x.shape, *steps)
    case.assume("x", range=(-1000, 1000))
    return case


def test_a_missing_correction_is_refuted_at_its_line(kernels):
    arrays = shoup_arrays()
    right, wrong = shoup_case(kernels, arrays), shoup_case(kernels, arrays, corrects=False)
    for case in (right, wrong):
        case.expect("out", "x * w % Q")
    assert prove(right).verdict == "proved"
    result = prove(wrong)
    assert result.verdict == "refuted"
    assert kernels.line("shoup") in result.message
    assert run(wrong, result.witness)["out"].max() >= Q


def test_another_triton_kernel_is_the_reference(kernels, tmp_path):
    arrays = shoup_arrays()
    plain = triton_case(kernels.plain_product, (2,), arrays["x"], arrays["w"], arrays["out"], Q, num_warps=2)
    for corrects, verdict in [(True, "proved"), (False, "refuted")]:
        case = shoup_case(kernels, arrays, corrects)
        case.compare_with(plain)
        case.expect("out", "reference(out)")
        case.save(tmp_path / verdict)
        assert prove(tmp_path / verdict).verdict == verdict
    with pytest.raises(InputError, match="plain_product was given x, and shoup was not"):
        shoup_case(kernels, shoup_arrays()).compare_with(plain)


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("2 * x", "proved"), ("2 * x.T", "refuted"), (lambda x: 2 * x, "proved"), (lambda x: 2 * x[::-1], "refuted")],
)
def test_a_claim_names_views_as_they_were_passed(kernels, claim, verdict):
    case = twice_case(kernels, zeros(9, 8)[7:2:-1, 2:7], zeros(6, 12)[1:, 1:11:2].T)
    case.expect("out", claim)
    assert prove(case).verdict == verdict


def test_a_slice_is_of_the_view(kernels):
    case = twice_case(kernels, zeros(9, 8)[7:2:-1, 2:7], zeros(6, 12)[1:, 1:11:2].T)
    case.expect("out", "2 * x[1]", slice="[1]")
    assert prove(case).verdict == "proved"
    case.expect("out", "2 * x[1]", slice="[:, 1]")
    assert prove(case).verdict == "refuted"


def test_an_input_that_shares_storage_with_the_output_is_named_as_it_starts(kernels):
    both = zeros(2, 5, 5)
    case = twice_case(kernels, both[0], both[1])
    case.expect("out", "x + old(x)")
    assert prove(case).verdict == "proved"
    case.expect("out", "2 * old(out)")
    assert prove(case).verdict == "refuted"
    with pytest.raises(InputError, match="x and out share x_storage, which takes one claim"):
        case.expect("x", "0")
    with pytest.raises(InputError, match="out and x share x_storage, so the same must be assumed"):
        case.assume("out", range=(0, 5))


def test_what_fresh_memory_held_does_not_meet_a_claim(kernels):
    x = np.arange(64, dtype=np.int32)
    case = triton_case(kernels.add, (1,), x, x, 2 * x, 60, 64)
    case.fix("x")
    case.expect("out", "x + y")
    assert prove(case).verdict == "refuted"
    case.expect("out", "old(out)")
    assert prove(case).verdict == "proved"


def test_a_table_that_is_not_fixed_may_hold_anything(kernels):
    case = triton_case(kernels.shoup, (1,), **shoup_arrays(), Q=Q, CORRECTS=True, num_warps=1)
    case.expect("out", range=(0, Q - 1))
    assert prove(case).verdict == "refuted"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda case: case.assume("X", range=(0, 1)), "twice has no array named X"),
        (lambda case: case.fix("rows"), "rows is a number"),
        (lambda case: case.expect("x", "0"), "does not store to x; it stores to out"),
        (lambda case: case.expect("out"), "needs a formula or a range"),
        (lambda case: case.expect("out", "2 *"), "cannot be parsed"),
        (lambda case: case.expect("out", "out"), r"write old\(out\)"),
        (lambda case: case.expect("out", "2 * x"), r"x has strides \[0, 1\], which no slice gives"),
        (lambda case: case.expect("out", "0", slice="[7:]"), "has no element"),
        (lambda case: case.expect("out", "0", slice=3), "slice must be text"),
        (lambda case: case.compare_with("plain.cu"), "takes what triton_case returns"),
        (lambda case: case.view("x", run(case)), "x lies in x_storage, and these arrays are out"),
    ],
)
def test_a_wrong_claim_gets_one_message(kernels, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(twice_case(kernels, np.broadcast_to(zeros(5), (5, 5)), zeros(5, 5)))


def test_a_saved_case_opens_without_triton_and_faults_at_python_lines(kernels, tmp_path):
    triton_case(kernels.copy, (1,), zeros(512), zeros(500), 512).save(tmp_path)
    program = "import sys; sys.modules['triton'] = None; from warpproof.app.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "run", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout.startswith(f"fault: {kernels.line('store')}, ")


def test_a_saved_case_with_a_tolerance_is_checked_on_the_arrays_that_were_passed(kernels, tmp_path):
    x = np.random.default_rng(0).standard_normal(64).astype(np.float32)
    case = triton_case(kernels.add, (1,), x, x.copy(), np.empty_like(x), 64, 64)
    for claim, status in [("x + y", 0), ("x - y", 1)]:
        case.expect("out", claim, tolerance={"relative": 1e-6})
        case.save(tmp_path, overwrite=True)
        assert CliRunner().invoke(cli, ["run", str(tmp_path)]).exit_code == status
    assert np.array_equal(run(load_case(tmp_path))["out"], 2 * x)


@pytest.mark.usefixtures("triton")
def test_the_example_is_proved():
    result = subprocess.run([sys.executable, EXAMPLES / "triton-ring-product" / "ring_product.py"], capture_output=True)
    assert b"proved: out = negacyclic(a, s) modulo 3329" in result.stdout, result.stderr


@pytest.mark.usefixtures("triton")
def test_the_manuals_page_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "triton.md").read_text()
    (tmp_path / "montgomery.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    subprocess.run([sys.executable, "montgomery.py"], check=True)
    check_session("".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)))


ON_FLOATS = [{"arithmetic": "real"}, {"tolerance": {"absolute": 1e-5}}]


@pytest.mark.long
@pytest.mark.parametrize("claim", ON_FLOATS)
def test_lanes_may_store_one_sum_that_each_added_in_its_own_order(kernels, claim):
    x = np.zeros((1, 50), np.float32)
    case = triton_case(kernels.softmax, (1,), x, x.copy(), 50, BLOCK=64, num_warps=2)
    case.assume("x", real=(-2, 2))
    case.expect("out", "e = exp(x); e / sum(e)", **claim)
    assert (result := prove(case)), result.message


@pytest.mark.long
@pytest.mark.parametrize("claim", ON_FLOATS)
def test_the_functions_of_tritons_library_are_known(kernels, claim):
    case = triton_case(kernels.library, (1,), np.zeros(32, np.float32), np.zeros(32, np.float32), num_warps=1)
    case.assume("x", real=(0.5, 4))
    case.expect("out", "erf(x - 2) + tanh(x - 2) + log(x) + exp(-x)", **claim)
    assert (result := prove(case)), result.message
