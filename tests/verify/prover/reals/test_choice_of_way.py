"""Attention is not tried in bulk, where it would only be refused after both runs."""

import pytest

from warpproof.backends import Input, Output
from warpproof.backends.compilers.amx import load_kernel
from warpproof.verify.prover.bulk import is_large
from warpproof.verify.prover.trusted.translation.goals import Subject

SOURCE = """__global__ void k(const float* x, float* y) {{
  float w = __expf(fmaxf(x[threadIdx.x], 0));
  y[threadIdx.x] = {};
}}"""


@pytest.mark.parametrize(
    ("result", "block", "size", "in_bulk"),
    [
        ("w", 32, 1 << 14, True),
        ("w", 1, 1 << 14, False),
        ("w + __shfl_xor_sync(~0u, w, 1)", 32, 1 << 14, False),
        ("w + __shfl_xor_sync(~0u, w, 1)", 32, 1 << 20, True),
    ],
)
def test_a_softmax_and_a_lone_thread_go_the_usual_way_if_they_fit(cuda_case, result, block, size, in_bulk):
    arguments = Input("x", "float32", (size,)), Output("y", "float32", (32,), expect="x[:32]", arithmetic="real")
    case = cuda_case(SOURCE.format(result), *arguments, block=block)
    assert is_large(Subject(case.plan, case.claim, load_kernel(case, case.architecture(None)), None)) == in_bulk
