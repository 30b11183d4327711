"""No run on a device exceeds a proved bound. On a GPU that also tests the errors that NVIDIA documents."""

import pytest

from warpproof.backends import open_backend
from warpproof.verify import prove
from warpproof.verify.deadline import Deadline
from warpproof.verify.prover.heuristics.bounds import ErrorSearch

from .test_kernels import GEMMS, MASKED, row

LOOSE = {"absolute": 1000.0}
CASES = {name: GEMMS[name] for name in GEMMS if name != "against a reference"} | {
    "softmax": lambda limits: row("softmax", "exp(x) / sum(exp(x))", (-8.0, 8.0), **limits),
    "sigmoid": lambda limits: row("sigmoid", "1 / (1 + exp(-x))", (-20.0, 20.0), **limits),
    "masked softmax": lambda limits: row("masked_softmax", MASKED.format(20), (-40.0, 40.0), **limits),
    "rms norm": lambda limits: row("rms_norm", "x / sqrt(mean(x ** 2) + 0.1)", (-2.0, 2.0), **limits),
}


def assert_within_its_bound(case, backend, runs):
    (bound,) = prove(case, arch=backend.architecture.name).bounds
    search = ErrorSearch(case, lambda inputs: (backend.run(case, inputs), None), lambda _: None)
    search.explore((), (), runs, True, Deadline(600))
    assert 0 < search.worst["y"] <= bound.absolute


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_on_a_gpu(gpu, name):
    assert_within_its_bound(CASES[name](LOOSE), gpu, 1000)


@pytest.mark.long
@pytest.mark.parametrize("name", ["f16", "sigmoid"])
def test_in_the_emulator(name):
    assert_within_its_bound(CASES[name](LOOSE), open_backend(), 24)
