"""Conditions on many values, which a kernel and its reference fold in different ways."""

import pytest

from warpproof.backends import Input, Output, Reference
from warpproof.verify import Verdict, prove

# As in a decapsulation: one comparison of strings chooses between two keys, and another whether either is given out.
KERNELS = """
using u64 = unsigned long long;
using Byte = unsigned char;
__global__ void fast(const u64 (*a)[4], const unsigned (*b)[32], const u64* keys, u64* y, Byte* status) {
  int lane = threadIdx.x;
  bool is_valid = __all_sync(~0u, a[0][lane % WORDS] == a[1][lane % WORDS]);
  if (lane == 0) *status = !is_valid;
  if (!is_valid) return;
  unsigned mask = -unsigned(__any_sync(~0u, b[0][lane] != b[1][lane])), halves[2];
  for (int i = 0; i < 2; i++)
    asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(halves[i])
        : "r"(mask), "r"(unsigned(keys[1] >> 32 * i)), "r"(unsigned(keys[0] >> 32 * i)));
  if (lane == 0) *y = halves[0] | u64(halves[1]) << 32;
}
__global__ void plain(const Byte (*a)[32], const Byte (*b)[128], const Byte (*keys)[8], Byte* y, Byte* status) {
  int i = threadIdx.x;
  bool is_valid = __syncthreads_and(a[0][i % 32] == a[1][i % 32]), is_same = __syncthreads_and(b[0][i] == b[1][i]);
  if (i == 0) *status = !is_valid;
  if (is_valid && i < 8) y[i] = is_same ? keys[0][i] : keys[1][i];
}"""


def choice_of_keys(cuda_case, words):
    given = Input("a", "uint8", [64]), Input("b", "uint8", [256]), Input("keys", "uint8", [16])
    y = Output("y", "uint8", [8], expect="reference(y)", data=0)
    status = Output("status", "uint8", [1], expect="reference(status)")
    keys = {"kernel": "fast", "block": 32, "defines": {"WORDS": words}, "reference": Reference("plain", block=128)}
    return cuda_case(KERNELS, *given, y, status, **keys)


@pytest.mark.long
def test_results_that_two_comparisons_of_strings_choose_are_proved(cuda_case):
    result = prove(choice_of_keys(cuda_case, words=4))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.slow
def test_a_comparison_that_leaves_out_a_word_is_not_proved(cuda_case):
    assert prove(choice_of_keys(cuda_case, words=3)).verdict in (Verdict.REFUTED, Verdict.UNDECIDED)
