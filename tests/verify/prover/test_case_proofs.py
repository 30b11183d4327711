"""Claims about sequences and the kinds of buffer. Each true one has a false twin."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from warpproof.backends import (
    InPlace,
    Input,
    Launch,
    Output,
    Reference,
    Scalar,
    Scratch,
    Table,
    Tolerance,
    random_inputs,
    run,
)
from warpproof.verify import Verdict, prove
from warpproof.verify.conformance.recordings.comparison import recording_difference
from warpproof.verify.mismatch import claim_applies, find_mismatch

SCALE = """
__global__ void scale(const int* from, const int* factor, int* to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i] * factor[i];
}"""
SMALL = (-100, 100)


def ints(kind, name, size=4, **keys):
    return kind(name, "int32", (size,), **keys)


def mapping(expression, kind="int"):
    return (
        f"__global__ void f(const {kind}* a, {kind}* d) {{ auto x = a[threadIdx.x]; d[threadIdx.x] = {expression}; }}"
    )


@pytest.mark.parametrize(
    ("read", "expect", "verdict"),
    [
        ("tmp + 4", "a * w * old(x)", "proved"),
        ("tmp + 4", "a * old(x)", "refuted"),
        ("a", "a * w * old(x)", "refuted"),
        ("tmp + 3", "a * w * old(x)", "fault"),
    ],
)
def test_a_sequence_through_scratch_into_a_buffer_updated_in_place(cuda_case, read, expect, verdict):
    arguments = (
        ints(Input, "a", range=SMALL),
        ints(Table, "w", data=[1, 1, 1, 3]),
        ints(Scratch, "tmp", 8),
        ints(InPlace, "x", input_range=SMALL, expect=expect),
    )
    launches = [Launch(args=["a", "w", "tmp + 4"]), Launch(args=[read, "x", "x"], grid=2, block=2)]
    result = prove(cuda_case(SCALE, *arguments, block=4, launches=launches))
    assert result.verdict == verdict
    assert verdict != "proved" or "old(x) in [-100, 100]" in result.message


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"input_range": (0, 9), "range": (0, 18)}, "proved"),
        ({"input_range": (0, 9), "range": (0, 9)}, "refuted"),
        ({"input_range": SMALL, "expect": lambda x: x * np.array([2, 2, 2, 1])}, "proved"),
        ({"input_range": SMALL, "expect": "2 * old(x)"}, "refuted"),
        ({"input_range": (0, 1 << 30), "expect": lambda x: x * np.array([2, 2, 2, 1])}, "refuted"),
    ],
)
def test_in_place_assumes_input_range_and_keeps_what_is_not_stored(cuda_case, keys, verdict):
    case = cuda_case("__global__ void f(int* x) { x[threadIdx.x] *= 2; }", ints(InPlace, "x", **keys), block=3)
    assert prove(case).verdict == verdict


def test_a_rare_overflow_is_traced_to_its_launch(cuda_case):
    source = """
    __global__ void multiply(const int* a, int* t) { t[threadIdx.x] = a[threadIdx.x] + a[threadIdx.x + 1]; }
    __global__ void narrow(const int* t, int* d) { d[threadIdx.x] = (short)(t[threadIdx.x] * t[threadIdx.x + 1]); }"""
    launches = [Launch("multiply", block=2, args=["a", "t"]), Launch("narrow", block=1, args=["t", "d"])]

    def case(top):
        claim = ints(Output, "d", 1, expect=lambda a: (a[0] + a[1]) * (a[1] + a[2]))
        return cuda_case(source, ints(Input, "a", 3, range=(0, top)), ints(Scratch, "t", 2), claim, launches=launches)

    assert prove(case(90))
    result = prove(case(91))
    assert result.verdict == "refuted" and "launch 2 lane 0" in result.message


@pytest.mark.parametrize(
    ("expression", "verdict"),
    [("x + x", "proved"), ("x == 40 ? 0 : x + x", "refuted"), ("x == 41 ? 0 : x + x", "undecided")],
)
def test_a_counterexample_comes_from_the_set_of_values(cuda_case, expression, verdict):
    values = (*range(5, 41), *range(42, 2000, 7))
    arguments = ints(Input, "a", values=values), ints(Output, "d", expect="2 * a")
    result = prove(cuda_case(mapping(expression), *arguments, block=4))
    assert result.verdict == verdict
    assert result.witness is None or set(result.witness["a"]) <= set(values)


def test_chosen_blocks_prove_nothing_of_the_others(cuda_case):
    source = "__global__ void f(const int* a, int* d) { d[blockIdx.x] = a[blockIdx.x] + (blockIdx.x == 2); }"
    case = cuda_case(source, ints(Input, "a", range=SMALL), ints(Output, "d", expect="a"), grid=4, block=1)
    partial = prove(replace(case, blocks=[0, 3]))
    assert partial.verdict == "undecided"
    assert "Only 2 of the 4 blocks ran" in partial.message and "2 of the 4 elements of d" in partial.message
    broken = prove(replace(case, blocks=[2]))
    assert broken.verdict == "refuted" and "d[2]" in broken.message and "Only 1 of the 4 blocks" in broken.message


def real_case(cuda_case, expression, **keys):
    arguments = (
        Input("a", "float32", (32,), real=(-1, 1)),
        Scalar("k", "float32", 0.1),
        Output("d", "float32", (32,), expect="k * a", **keys),
    )
    return cuda_case(mapping(expression, "float"), *arguments, args=["a", "d"])


def test_a_claim_on_reals_is_checked_and_proved(cuda_case):
    close = real_case(cuda_case, "x / 10", tolerance=Tolerance(1e-40, 1e-6))
    inputs = random_inputs(close)
    assert claim_applies(close, inputs) and not claim_applies(close, {"a": inputs["a"] * 2})
    assert find_mismatch(close, inputs, run(close, inputs)) is None
    assert prove(close).verdict == "proved"
    for expression, tolerance in [("x / 10", Tolerance(relative=1e-9)), ("x * __int_as_float(-1)", Tolerance(1e9))]:
        result = prove(real_case(cuda_case, expression, tolerance=tolerance))
        assert result.verdict == "refuted" and f"within {tolerance}" in result.message


def test_a_tolerance_on_integers_is_honoured_but_not_proved(cuda_case):
    arguments = ints(Input, "a", range=SMALL), ints(Output, "d", expect="a", tolerance=Tolerance(1))
    assert prove(cuda_case(mapping("x + 1"), *arguments, block=4)).verdict == "undecided"
    assert prove(cuda_case(mapping("x + 2"), *arguments, block=4)).verdict == "refuted"


def test_comparison_with_a_recording(cuda_case):
    source = "__global__ void f(float* d) { if (blockIdx.x < 3) d[blockIdx.x] = blockIdx.x; }"

    def difference(recorded, blocks=None, **keys):
        case = cuda_case(source, Output("d", "float32", (3,), **keys), grid=4, block=1, blocks=blocks)
        return recording_difference(case, run(case), {"d": np.array(recorded, np.float32)})

    assert difference([0, 1, 2]) is None
    assert "d[0] is 0.0 (0x0), recorded -0.0 (0x80000000); 1 of 3" in difference([-0.0, 1, 2])
    assert difference([0, 1, 2.01], tolerance=Tolerance(relative=0.01)) is None
    assert "d[2]" in difference([0, 1, 2.03], tolerance=Tolerance(relative=0.01))
    assert difference([7, 1, 7], blocks=[1]) is None
    assert "1 of 1 elements differ" in difference([0, 7, 2], blocks=[1])
    assert "nothing to compare" in difference([0, 1, 2], blocks=[3])


def test_run_says_how_much_it_covered(tmp_path):
    (tmp_path / "kernel.cu").write_text("__global__ void f(int* d) { d[blockIdx.x] = 1; }")
    top = 'source = "kernel.cu"\ngrid = 8\nblock = 1\nblocks = [5]\n'
    (tmp_path / "case.toml").write_text(top + 'arg = [{name="d", dtype="int32", shape=[8], output=true, expect="1"}]')
    command = [sys.executable, "-m", "warpproof.app", "run", str(tmp_path), "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["claim_holds"] and "1 of the 8 elements of d" in report["coverage"]


@pytest.mark.parametrize(("part", "verdict"), [("[:3]", "proved"), ("[1:]", "refuted")])
def test_a_slice_is_all_that_is_claimed(cuda_case, part, verdict):
    arguments = ints(Input, "a", range=SMALL), ints(Output, "d", slice=part, expect=f"a{part}")
    result = prove(cuda_case(mapping("x + threadIdx.x / 3"), *arguments, block=4))
    assert result.verdict == verdict and ("d[:3] = " if result else "d[3] is") in result.message


@pytest.mark.parametrize(
    ("expression", "expect", "verdict"),
    [("x >> 3", "a // 8", "proved"), ("x / 8", "a // 8", "refuted"), ("(x + 700) % 7", "a % 7", "proved")],
)
def test_a_formula_may_divide(cuda_case, expression, expect, verdict):
    arguments = ints(Input, "a", range=SMALL), ints(Output, "d", expect=expect)
    assert prove(cuda_case(mapping(expression), *arguments, block=4)).verdict == verdict


def test_an_input_that_is_read_unsigned_is_blamed_there_and_not_in_the_reference(cuda_case):
    source = """__global__ void fast(const unsigned* x, int* y) {
        int low = (unsigned short)*x;
        *y = low * (int)(*x >> 16);
    }
    __global__ void plain(const short* x, int* y) { *y = x[0] * x[1]; }"""
    arguments = Input("x", "int16", [2], (-99, 99)), Output("y", "int32", [1], expect="reference(y)")
    result = prove(cuda_case(source, *arguments, block=1, kernel="fast", reference=Reference("plain")))
    assert result.verdict is Verdict.REFUTED
    assert re.search(r"kernel\.cu:[23], lane 0: x\[[01]\] = -\d+ does not fit the unsigned 16", result.message)


def test_a_count_of_bits_is_proved(cuda_case):
    source = "__global__ void k(const unsigned* x, int* y) { *y = __popc(*x & 0x30) - __popc(*x >> 6 & 3); }"
    for last, verdict in [(7, Verdict.PROVED), (8, Verdict.REFUTED)]:
        output = Output("y", "int32", [1], expect=f"(x >> 4 & 1) + (x >> 5 & 1) - (x >> 6 & 1) - (x >> {last} & 1)")
        assert prove(cuda_case(source, Input("x", "uint32", [1]), output, block=1)).verdict is verdict


@pytest.mark.parametrize(("flaw", "verdict"), [("0", "proved"), ("(n == 123456)", "refuted")])
def test_an_input_that_is_passed_by_value_takes_every_value(cuda_case, flaw, verdict):
    source = f"__global__ void k(int n, int* d) {{ *d = 3 * n + {flaw}; }}"
    arguments = [Input("n", "int32", (2,), range=(0, 1 << 20)), Output("d", "int32", (1,), expect="3 * n[1]")]
    assert prove(cuda_case(source, *arguments, args=["n[1]", "d"], block=1)).verdict == verdict
