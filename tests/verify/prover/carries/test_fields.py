"""Field arithmetic in the styles of libraries: right kernels are proved, and wrong ones are refuted."""

import itertools

import numpy as np
import pytest

from tests.mutants.wide_cases import GOLDILOCKS, field_case, limbs_of, word_case
from tests.paths import EXAMPLES
from warpproof.backends import Input, Output, run
from warpproof.verify import Verdict, prove

BN254 = 21888242871839275222246405745257275088696311157297823662689037894645226208583
SECP256K1 = 2**256 - 2**32 - 977
P96, P94, P126 = 2**96 - 17, BN254 >> 160 | 1, BN254 >> 128 | 1
Q60, Q50 = 2**60 - 2**18 + 1, 2**50 - 27


def marked(mark, *rows):
    return [pytest.param(*row, marks=mark) for row in rows]


def short(value):
    return f"{value.bit_length()}-bit" if isinstance(value, int) and value > 64 else None


@pytest.mark.parametrize(
    ("operation", "modulus", "bits"),
    [
        ("interleaved", P96, 32),
        *marked(
            pytest.mark.long,
            *((name, P96, 32) for name in ("separated", "square", "chained", "folded", "whole_product", "add", "sub")),
            ("barrett", P94, 32),
            ("barrett", P126, 64),
            ("by_columns", P126, 64),
            ("fused", BN254 >> 192 | 1, 32),
            ("unsaturated", 2**255 - 19, 51),
            ("interleaved", BN254, 64),
        ),
        *marked(
            pytest.mark.slow,
            ("branching", P96, 32),
            ("twice_over", P96, 32),
            ("chained", SECP256K1, 32),
            ("separated", BN254, 29),
        ),
    ],
    ids=short,
)
def test_arithmetic_on_limbs_is_proved(tmp_path, operation, modulus, bits):
    result = prove(field_case(operation, modulus, bits).saved(tmp_path))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.long
@pytest.mark.parametrize(
    ("operation", "q"),
    [
        ("goldilocks", GOLDILOCKS),
        ("mersenne", 2**61 - 1),
        *((name, Q60) for name in ("montgomery_difference", "montgomery_sum", "montgomery_signed", "barrett")),
        *((f"double_{name}", Q50) for name in ("floor", "division", "magic", "quotient")),
    ],
    ids=short,
)
def test_a_product_modulo_one_word_is_proved(tmp_path, operation, q):
    result = prove(word_case(operation, q).saved(tmp_path))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.long
def test_the_example_of_256_bits_is_proved():
    result = prove(EXAMPLES / "montgomery-256")
    assert result.verdict is Verdict.PROVED, result.message


WIDE_BARRETT = """
typedef unsigned long long u64;
__global__ void reduce(const u64* x, u64* y) {
  // The quotient has up to 68 bits, of which only the low word is computed.
  unsigned __int128 middle = (unsigned __int128)x[0] * HIGH + __umul64hi(x[0], LOW);
  u64 estimate = x[1] * HIGH + u64(middle >> 64) + u64((unsigned __int128)x[1] * LOW + u64(middle) >> 64);
  u64 rest = x[0] - estimate * Q;
  *y = rest >= Q ? rest - Q : rest;
}"""
HALF = """
__global__ void half(const unsigned* a, unsigned* y) {
  const unsigned p[3] = {LIMBS};
  unsigned mask = -(a[0] & 1), t[3];
  asm("add.cc.u32 %0, %3, %6; addc.cc.u32 %1, %4, %7; addc.u32 %2, %5, %8;" : "=r"(t[0]), "=r"(t[1]), "=r"(t[2])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(p[0] & mask), "r"(p[1] & mask), "r"(p[2] & mask));
  y[0] = __funnelshift_r(t[0], t[1], 1), y[1] = __funnelshift_r(t[1], t[2], 1), y[2] = t[2] >> 1;
}"""


@pytest.mark.long
def test_an_estimate_that_overflows_is_followed(cuda_case):
    defines = {name: f"{x}ull" for name, x in zip(("Q", "LOW", "HIGH"), (Q60, *limbs_of(2**128 // Q60, 64, 2)))}
    arguments = Input("x", "uint64", [1, 2], limbs=64), Output("y", "uint64", [1], expect=f"x % {Q60}")
    assert prove(cuda_case(WIDE_BARRETT, *arguments, block=1, defines=defines)).verdict is Verdict.PROVED


@pytest.mark.long
def test_halving_drops_a_bit_that_is_zero(cuda_case):
    a = Input("a", "uint32", [3], (0, P94 - 1), limbs=32)
    y = Output("y", "uint32", [3], expect=f"a * {P94 // 2 + 1}", modulus=P94, range=(0, P94 - 1), limbs=32)
    defines = {"LIMBS": ", ".join(f"{limb}u" for limb in limbs_of(P94, 32, 3))}
    assert prove(cuda_case(HALF, a, y, block=1, defines=defines)).verdict is Verdict.PROVED


@pytest.mark.parametrize(
    ("operation", "flaw"),
    [
        ("sub", "LOST_BORROW"),
        *marked(pytest.mark.long, ("add", "KEEPS_MODULUS"), ("add", "TOP_LIMB_ONLY"), ("folded", "LOST_TOP")),
    ],
)
def test_a_flaw_that_random_inputs_miss_is_refuted(tmp_path, operation, flaw):
    case = field_case(operation, P96, 32, flaw).saved(tmp_path)
    result = prove(case)
    assert result.verdict is Verdict.REFUTED
    arrays = (*result.witness.values(), run(case, result.witness)["y"])
    a, b, y = (int.from_bytes(array.tobytes(), "little") for array in arrays)
    if operation == "folded":
        assert (y - a * b) % P96
    else:
        assert max(a, b) < P96 and y != (a + b if operation == "add" else a - b) % P96


@pytest.mark.slow
def test_a_carry_that_is_absent_only_from_a_low_word_of_zero_is_found(tmp_path, request):
    case = word_case("montgomery_sum", Q60, flaw=1, least=1).saved(tmp_path)
    assert prove(case).verdict is Verdict.REFUTED
    request.getfixturevalue("unaided")
    assert prove(case).verdict is Verdict.UNDECIDED


def is_right_on_all_inputs(tmp_path, operation, modulus, bits, flaw):
    a, b = np.array(list(itertools.product(range(modulus), repeat=2))).T
    case = field_case(operation, modulus, bits, flaw, blocks=len(a)).saved(tmp_path / "all")
    count = case.inputs[0].shape[-1]
    y = run(case, {"a": np.transpose(limbs_of(a, bits, count)), "b": np.transpose(limbs_of(b, bits, count))})["y"]
    expected = {"add": a + b, "sub": a - b}.get(operation, a * b * pow(2, -bits * count, modulus)) % modulus
    return (y @ (2 ** (bits * np.arange(count))) == expected).all()


@pytest.mark.long
@pytest.mark.parametrize(
    ("operation", "flaw", "modulus", "is_right"),
    [
        ("sub", "NONE", 61, True),
        ("add", "LOST_TOP", 61, False),
        ("add", "LOST_TOP", 31, True),
        ("add", "TOP_LIMB_ONLY", 61, False),
        ("sub", "LOST_BORROW", 61, False),
        ("interleaved", "NONE", 61, True),
        ("interleaved", "LOST_TOP", 61, False),
        ("interleaved", "LOST_TOP", 29, True),
        pytest.param("separated", "LOST_RIPPLE", 61, False, marks=pytest.mark.slow),
    ],
)
def test_limbs_of_two_bits_agree_with_brute_force(tmp_path, unaided, operation, flaw, modulus, is_right):
    """Some flaws do no harm where the modulus has a bit to spare."""
    assert is_right_on_all_inputs(tmp_path, operation, modulus, 2, flaw) == is_right
    result = prove(field_case(operation, modulus, 2, flaw).saved(tmp_path))
    assert result.verdict is (Verdict.PROVED if is_right else Verdict.UNDECIDED), result.message
