"""Random kernels on so few inputs that the emulator can try them all. The verdict must be what that shows."""

import itertools
import random

import numpy as np
import pytest

from warpproof.backends import Input, Output, Reference, run
from warpproof.verify import Verdict, prove

X, Y = (-37, 41), (0, 13)
SEEDS = [*range(15), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(15, 40))]
SHAPES = [
    "({0} + {1})",
    "({0} - {1})",
    "({0} * {k})",
    "({0} * y)",
    "({0} >> {s})",
    "int(unsigned({0}) >> {s})",
    "({0} << {s})",
    "({0} << (y & 3))",
    "({0} & {k})",
    "({0} | {k})",
    "({0} ^ {k})",
    "({0} ^ (y & 5))",
    "({0} % {d})",
    "({0} / {d})",
    "int((signed char){0})",
    "int((unsigned char){0})",
    "min({0}, {1})",
    "abs({0})",
    "choose({0} < {k}, {0}, {1})",
    "choose({0} == {k}, {1}, {0})",
    "__mulhi({0}, {k} * 9999991)",
    "int(__byte_perm({0}, {1}, 0x{s}410))",
]


def expression(rng, depth):
    if not depth:
        return rng.choice("xxy")
    operands = [expression(rng, rng.randrange(depth)), expression(rng, depth - 1)][::-1]
    return rng.choice(SHAPES).format(*operands, k=rng.randint(-20, 100), s=rng.randint(1, 7), d=rng.randint(2, 19))


def source(*bodies):
    # The select is written out, since a compiler may turn ?: into a branch.
    choose = """__device__ int choose(bool p, int a, int b) {
        asm("{ .reg .pred p; setp.ne.s32 p, %1, 0; selp.b32 %0, %0, %2, p; }" : "+r"(a) : "r"(int(p)), "r"(b));
        return a;
    }"""
    return choose + "".join(
        f"""__global__ void k{number}(const int* xs, const int* ys, int* z) {{
            int x = xs[blockIdx.x], y = ys[blockIdx.x];
            z[blockIdx.x] = {body};
        }}"""
        for number, body in enumerate(bodies)
    )


def case_of(cuda_case, text, count=1, reference=None, kernel="k0", **claim):
    arguments = Input("x", "int32", [count], X), Input("y", "int32", [count], Y), Output("z", "int32", [count], **claim)
    return cuda_case(text, *arguments, grid=count, block=1, kernel=kernel, reference=reference)


def all_results(cuda_case, text, kernel="k0"):
    x, y = np.array(list(itertools.product(range(X[0], X[1] + 1), range(Y[0], Y[1] + 1)))).T
    return run(case_of(cuda_case, text, len(x), kernel=kernel), {"x": x, "y": y})["z"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_exact_range_is_proved_and_no_narrower_one(cuda_case, seed):
    text = source(expression(random.Random(seed), 3))
    results = all_results(cuda_case, text)
    low, high = int(results.min()), int(results.max())
    narrower = [(low + 1, high + 1), (low - 1, high - 1)]
    for claimed, verdict in [((low, high), Verdict.PROVED), *((limits, Verdict.REFUTED) for limits in narrower)]:
        result = prove(case_of(cuda_case, text, range=claimed))
        assert result.verdict is verdict, (text, claimed, result.message)


@pytest.mark.parametrize("seed", SEEDS)
def test_equivalence_is_what_enumeration_says(cuda_case, seed):
    rng = random.Random(1000 + seed)
    body = expression(rng, 2)
    # These agree with the body for most bodies and inputs, and differ in few places or none.
    other = rng.choice(["min({}, 40)", "int((signed char){})", "abs({})", "({} % 41)", "choose({0} == 7, y, {0})"])
    text = source(body, other.format(body))
    same = (all_results(cuda_case, text) == all_results(cuda_case, text, "k1")).all()
    result = prove(case_of(cuda_case, text, reference=Reference("k1"), expect="reference(z)"))
    assert result.verdict is (Verdict.PROVED if same else Verdict.REFUTED), (text, result.message)
