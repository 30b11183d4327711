"""A message blames the mistake, and not a value that wraps around on purpose or an innocent reference."""

import shutil

import pytest

from tests.mutants.wide_cases import field_case, word_case
from warpproof.backends import Input, Output, Reference
from warpproof.verify import Verdict, prove

Q = 2**60 - 2**18 + 1
SIGN_LOST = """
__global__ void fast(const unsigned* scales, const int* x, int* y) {
  int scale = (unsigned short)*scales;
  *y = *x * scale;
}
__global__ void plain(const short* scales, const int* x, int* y) { *y = *x * *scales; }"""
CARRY_LOST = """
__global__ void sum(const unsigned* a, const unsigned* b, unsigned* y) {
  unsigned low = a[0] + b[0];
  unsigned middle = a[1] + b[1] + (low < a[0]);
  y[0] = low, y[1] = middle, y[2] = a[2] + b[2];
}"""
HALVES = f"""
typedef unsigned long long u64;
__global__ void product(const u64* a, const u64* b, u64* y) {{
  u64 low = *a * *b, high = __umul64hi(*a, *b);
  u64 estimate = __umul64hi(high << 5 | low >> 59, {2**123 // Q}ull) >> 1;
  u64 rest = low - estimate * {Q}ull;
  *y = rest >= {Q}ull ? rest - {Q}ull : rest;
}}"""
SCRAMBLE = "__global__ void scramble(const unsigned* a, const unsigned* b, unsigned* y) { *y = *a ^ *b; }"


def refutation(case):
    result = prove(case)
    assert result.verdict is Verdict.REFUTED, result.message
    return result.message


def test_an_input_that_loses_its_sign_is_blamed_in_the_kernel(cuda_case):
    arguments = Input("scales", "int16", [2], (-99, 99)), Input("x", "int32", [1], (-99, 99))
    y = Output("y", "int32", [1], expect="reference(y)")
    message = refutation(cuda_case(SIGN_LOST, *arguments, y, block=1, kernel="fast", reference=Reference("plain")))
    assert "kernel.cu:3" in message and "scales[0] = -" in message and "does not fit the unsigned 16 bits" in message


def test_a_lost_carry_is_blamed_and_one_that_is_kept_is_not(cuda_case):
    inputs = (Input(name, "uint32", [3], (0, 2**94), limbs=32) for name in "ab")
    message = refutation(cuda_case(CARRY_LOST, *inputs, Output("y", "uint32", [3], expect="a + b", limbs=32), block=1))
    assert "kernel.cu:4" in message and "does not fit the unsigned 32 bits" in message


def test_the_low_half_of_a_product_is_not_an_overflow(cuda_case):
    inputs = (Input(name, "uint64", [1], (0, Q - 1)) for name in "ab")
    message = refutation(cuda_case(HALVES, *inputs, Output("y", "uint64", [1], expect=f"a * b % {Q}"), block=1))
    assert "kernel.cu:4" not in message


@pytest.mark.long
def test_a_missing_subtraction_is_not_put_down_to_a_wrap_around(tmp_path):
    message = refutation(field_case("add", 2**96 - 17, 32, "KEEPS_MODULUS").saved(tmp_path))
    assert "not reduced far enough" in message and "fit" not in message


def test_an_xor_is_not_called_an_overflow(cuda_case, request):
    inputs = [Input(name, "uint32", [1], (0, 255)) for name in "ab"]
    case = cuda_case(SCRAMBLE, *inputs, Output("y", "uint32", [1], expect="a + b"), block=1)
    assert "fit" not in refutation(case)
    request.getfixturevalue("unaided")
    message = prove(case).message
    assert "the XOR of two unknown words at kernel.cu:1" in message and "fit" not in message


def test_an_input_that_may_not_fit_is_called_an_input(cuda_case, unaided):
    source = "__global__ void copy(const unsigned char* a, int* y) { *y = *a; }"
    case = cuda_case(source, Input("a", "int32", [1], (0, 256)), Output("y", "int32", [1], expect="a"), block=1)
    assert ": an input may not fit the unsigned byte" in prove(case).message


@pytest.mark.long
def test_floats_that_were_followed_are_not_said_to_be_beyond_proofs(tmp_path, unaided):
    result = prove(word_case("double_magic", 2**50 - 27, flaw=1).saved(tmp_path))
    assert result.verdict is Verdict.UNDECIDED and "y[0] was not shown equal to its claim" in result.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "blamed"),
    [("bits-unsigned-scale", "kernel.cu:17, lane"), ("wide-montgomery-carry-only", "not reduced far enough")],
)
def test_outside_cases_are_blamed_rightly(shared, tmp_path, name, blamed):
    ignored = shutil.ignore_patterns("*.npz")
    assert blamed in refutation(shutil.copytree(shared / "reach" / "refuted" / name, tmp_path / name, ignore=ignored))
