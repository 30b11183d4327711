"""CUDA's functions that work on bits are known by their steps, and a changed step makes them unknown."""

import re

import pytest

from warpproof.backends import Input, Output
from warpproof.backends.compilers.amx import load_kernel
from warpproof.verify import prove

FUNCTIONS = ("tanh", "erf", "log")
CLAIMS = [{"arithmetic": "real"}]


@pytest.fixture
def calling(cuda_case):
    def make(function, claim, formula=None, source=None):
        source = source or f"__global__ void k(const float* x, float* y) {{ *y = {function}f(x[0] * x[1]) * x[0]; }}"
        y = Output("y", "float32", (1,), expect=f"{formula or function}(x[0] * x[1]) * x[0]", **claim)
        return cuda_case(source, Input("x", "float32", (2,), real=(0.25, 3)), y, block=1)

    return make


@pytest.mark.long
@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_call_is_its_own_function_and_no_other(calling, blind, function, claim):
    result = prove(calling(function, claim))
    assert result and f"{function}f" in result.message, result.message
    assert not prove(calling(function, claim, formula=FUNCTIONS[FUNCTIONS.index(function) - 1]))


@pytest.mark.long
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_call_with_another_constant_is_not_known(calling, blind, function):
    case = calling(function, CLAIMS[0])
    ptx = load_kernel(case, case.architecture()).ptx
    ptx = ptx[ptx.index(".version") :]
    assert prove(calling(function, CLAIMS[0], source=ptx))
    for found in list(re.finditer(r"0f[0-9A-F]{8}", ptx))[::3]:
        changed = f"{ptx[: found.start()]}0f{int(found[0][2:], 16) ^ 1:08X}{ptx[found.end() :]}"
        assert not prove(calling(function, CLAIMS[0], source=changed))
