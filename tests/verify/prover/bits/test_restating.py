"""Residues that two sides reach in different ways, and then compress and pack."""

import pytest

from tests.verify.prover.soundness.test_soundness import scalar_case
from warpproof.backends import Input, Output
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.heuristics.refinement import RestatingNormaliser
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.translation.restating import Restatement

# A Montgomery product of each row of a with b, made canonical, compressed to four bits, two to a byte.
KERNEL = """
__device__ int reduced(int x) { return (x - short(x * -3327) * 3329) >> 16; }
__global__ void k(const short (*a)[8], const short* b, unsigned char* y) {
  unsigned fields[2];
  for (int i = 0; i < 2; i++) {
    int sum = 0;
    for (int j = 0; j < 8; j++) sum += reduced(a[2 * threadIdx.x + i][j] * b[j]);
    int r = reduced(sum * 1353);
    r += r >> 31 & 3329;
    fields[i] = ((r << 4) + ROUNDING) * 80635u >> 28;
  }
  y[threadIdx.x] = fields[0] | fields[1] << 4;
}"""
CLAIM = "c = (32 * (a @ b % 3329) + 3329) // 6658 % 16; c[::2] + 16 * c[1::2]"


@pytest.mark.parametrize(
    ("rounding", "verdict"), [(1665, Verdict.PROVED), pytest.param(1664, Verdict.REFUTED, marks=pytest.mark.slow)]
)
def test_a_product_is_compressed_and_packed_as_its_formula_says(cuda_case, rounding, verdict):
    given = Input("a", "int16", [8, 8], (0, 3328)), Input("b", "int16", [8], (0, 3328))
    case = cuda_case(KERNEL, *given, Output("y", "uint8", [4], expect=CLAIM), block=4, defines={"ROUNDING": rounding})
    assert prove(case).verdict is verdict


@pytest.mark.parametrize(
    ("modulus", "bait"),
    [
        (1, {"body": "(x + y) >> 3", "expect": "x // 8"}),
        (101, {"body": "(x + y) >> 3", "expect": "x // 8"}),
        (64, {"body": "(x + 64 * y) >> 3", "expect": "x // 8"}),
    ],
    ids=["not equal", "small but not congruent", "congruent but not small"],
)
def test_the_checker_catches_a_false_restatement(cuda_case, monkeypatch, blind, modulus, bait):
    def restate(_, form):
        """That the part with y, which is the second symbol, is zero."""
        if form.terms.keys() != {0, 1}:
            return None
        step = 64 if modulus == 64 else 1
        return Restatement(form.terms[1] // step, LinearForm(0, {1: step}), modulus, frozenset())

    monkeypatch.setattr(RestatingNormaliser, "restate", restate)
    result = prove(scalar_case(cuda_case, **bait))
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message

    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(scalar_case(cuda_case, **bait)).verdict is Verdict.PROVED, "the fault fools nobody"
