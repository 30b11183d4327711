"""CUDA's functions that work on bits are known by their steps, and a changed step makes them unknown."""

import math
import re

import numpy as np
import pytest

from warpproof.backends import Input, Output
from warpproof.backends.compilers.amx import load_kernel
from warpproof.backends.devices.backend import Emulator
from warpproof.verify import prove
from warpproof.verify.prover.trusted.bounds.reading.operations import _LIBRARY_ULPS

FUNCTIONS = ("tanh", "erf", "log")
CLAIMS = [{"arithmetic": "real"}, {"tolerance": {"absolute": 1e-5}}]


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


@pytest.mark.long
@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_library_keeps_to_its_documented_error_in_the_emulator(cuda_case, function):
    """Over all binades, and densely where the code changes its method."""
    uniform = np.random.default_rng(0).random(1 << 13)
    x = np.concatenate([np.exp2(276 * uniform - 149), 10 * uniform + 1e-3, 0.5 + uniform]).astype(np.float32)
    x[::2] *= 1 if function == "log" else -1
    place = "[blockIdx.x * 256 + threadIdx.x]"
    source = f"__global__ void k(const float* x, float* y) {{ y{place} = {function}f(x{place}); }}"
    arguments = Input("x", "float32", x.shape), Output("y", "float32", x.shape)
    case = cuda_case(source, *arguments, block=256, grid=len(x) // 256)
    found = Emulator(case.architecture()).run(case, {"x": x}, load_kernel(case, case.architecture()))["y"]
    exact = np.array([getattr(math, function)(each) for each in x.tolist()])
    assert (np.abs(found - exact) <= 2.0**-149 + _LIBRARY_ULPS[function] * 2.0**-23 * np.abs(exact)).all()
