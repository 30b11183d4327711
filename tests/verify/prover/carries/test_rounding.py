"""Kernels whose floats round: on one side of each limit they are proved, and on the other the proof alone stops."""

import pytest

from warpproof.backends import Input, Output
from warpproof.verify import Verdict, prove

FRAME = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 pa, .param .u64 pb, .param .u64 py) {{
  .reg .f64 a, b, high, low, y;
  .reg .b64 at, word;
  ld.param.u64 at, [pa]; ld.global.f64 a, [at];
  ld.param.u64 at, [pb]; ld.global.f64 b, [at];
  {}
  ld.param.u64 at, [py]; st.global.f64 [at], y;
  ret;
}}"""
LOST = "mul.{}.f64 high, a, b; neg.f64 high, high; fma.rn.f64 y, a, b, high;"
"""What a product below 2^60 loses, where floats are up to 128 apart."""
MAGIC = 3 * 2**51
TO_INTEGER = f"fma.rn.f64 high, a, 0.25, {MAGIC}.0; sub.rn.f64 y, high, {MAGIC}.0;"
THROUGH_A_SIGN = "mov.b64 word, high; xor.b64 word, word, 0x8000000000000000; mov.b64 high, word;"


def verdict(cuda_case, body, a=(0, 2**30), b=(0, 2**30), dtype="float64", **claim):
    arguments = Input("a", "float64", [1], a), Input("b", "float64", [1], b), Output("y", dtype, [1], **claim)
    return prove(cuda_case(FRAME.format(body), *arguments, block=1)).verdict


# The body, and what is true of it. Then the change that makes that false.
LIMITS = {
    "nearest, above": (LOST.format("rn"), {"range": (-64, 64)}, {"range": (-64, 63)}),
    "nearest, below": (LOST.format("rn"), {"range": (-64, 64)}, {"range": (-63, 64)}),
    "down": (LOST.format("rm"), {"range": (0, 127)}, {"range": (0, 126)}),
    "up": (LOST.format("rp"), {"range": (-127, 0)}, {"range": (-126, 0)}),
    "toward zero": (LOST.format("rz"), {"a": (-(2**30), 2**30), "range": (-128, 128)}, {"range": (0, 128)}),
    "the last exact sum": ("add.rn.f64 y, a, b;", {"a": (0, 2**53 - 2**30), "expect": "a + b"}, {"b": (0, 2**30 + 1)}),
    "the last exact product": ("mul.rn.f64 y, a, b;", {"b": (0, 2**23), "expect": "a * b"}, {"b": (0, 2**23 + 1)}),
    "a tie": (TO_INTEGER, {"a": (1, 1), "expect": "(a + 2) // 4"}, {"a": (1, 2)}),
    "the magic number's binade": (
        f"add.rn.f64 high, a, {MAGIC}.0; mov.b64 word, high; and.b64 word, word, 0xfffffffffffff; mov.b64 y, word;",
        {"a": (-(2**51), 2**51 - 1), "dtype": "uint64", "expect": "a + 2**51"},
        {"a": (-(2**51), 2**51)},
    ),
    "a conversion that saturates": (
        "mul.rn.f64 high, a, 0.5; .reg .s32 n; cvt.rmi.s32.f64 n, high; cvt.rn.f64.s32 y, n;",
        {"a": (0, 2**32 - 1), "expect": "a // 2"},
        {"a": (0, 2**32)},
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_claim_is_proved_up_to_its_limit(cuda_case, name):
    body, true, _ = LIMITS[name]
    assert verdict(cuda_case, body, **true) is Verdict.PROVED


@pytest.mark.long
@pytest.mark.parametrize("name", LIMITS)
def test_no_claim_is_proved_beyond_it(cuda_case, unaided, name):
    body, true, change = LIMITS[name]
    assert verdict(cuda_case, body, **true | change) is Verdict.UNDECIDED


@pytest.mark.parametrize("negation", ["neg.f64 high, high;", THROUGH_A_SIGN], ids=["neg", "xor"])
def test_a_product_that_may_be_fused_is_not_taken_for_rounded(cuda_case, unaided, negation):
    """If the assembler fuses the product with the sum, it has lost nothing, and the result is twice what it lost."""
    body = (
        "mul{0}.f64 high, a, b; " + negation + " fma.rn.f64 low, a, b, high;"
        "add{0}.f64 y, high, 0.0; sub.rn.f64 y, y, high; add.rn.f64 y, y, low;"
    )
    assert verdict(cuda_case, body.format(".rn"), range=(-(2**20), 2**20)) is Verdict.PROVED
    assert verdict(cuda_case, body.format(""), range=(-(2**20), 2**20)) is Verdict.UNDECIDED


def test_the_sign_of_a_zero_is_not_guessed(cuda_case, unaided):
    """A quarter of -1 rounds to -0, whose bits are not zeros."""
    body = "mul.rn.f64 high, a, 0.25; cvt.rni.f64.f64 y, high;"
    assert verdict(cuda_case, body, a=(-1, 1), expect="0") is Verdict.PROVED
    assert verdict(cuda_case, body, a=(-1, 1), dtype="uint64", expect="0") is Verdict.UNDECIDED
