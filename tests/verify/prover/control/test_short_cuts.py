"""A long run on symbols takes short cuts for a lone thread and a diverged group. They must change no term."""

from math import inf

import pytest

from warpproof.backends import Input, Output, Scalar
from warpproof.backends.compilers.amx import load_kernel
from warpproof.model import Fault, FaultKind
from warpproof.verify.prover.trusted.words.control import lone_thread, paths
from warpproof.verify.prover.trusted.words.listener import Listener
from warpproof.verify.prover.trusted.words.runs import SymbolicRuns

from .programs import Program
from .test_random_programs import emulated, on_symbols, seeds

FRAME = """
__device__ __noinline__ float power(float x) {{ return __expf(x); }}
__global__ void k(float* x, float* y, int n, float c) {{
  __shared__ float s[32];
  float sum = 0;
  int t = threadIdx.x;
  #pragma unroll 1
  for (int i = 0; i < n; i++) {{ {}; }}
  y[t] = sum;
}}"""
BODIES = {
    "products and calls": (1, "sum += power(x[i] * c) * x[7 - i] - 0.5f"),
    "constants": (1, "sum = __fmaf_rn(c, i % 2 ? c : 0.1f, sum) / 3"),
    "vectors and bytes": (1, "float2 v = ((float2*)x)[i]; sum += v.y * ((signed char*)x)[i] + v.x"),
    "a buffer that is written": (1, "sum += x[0] * x[i]; if (i > 1) x[0] = sum"),
    "shared memory": (1, "s[i] = x[i]; __syncthreads(); sum = fmaxf(sum, s[i / 2])"),
    "a branch on data": (1, "if (x[i] > sum) sum = power(sum)"),
    "groups": (32, "if (t % 4 == i) for (int j = 0; j < t % 3 + n; j++) sum += x[j] * j; __syncwarp()"),
    "as many left as were in the group": (
        32,
        """if (t < 24) {
          sum = power(x[i] + t);
          asm volatile("{.reg .pred p; setp.lt.s32 p, %0, 8; @p exit;}" :: "r"(t));
        }
        __syncwarp()""",
    ),
}


def case_of(cuda_case, body, block=1, rounds=4):
    arguments = Input("x", "float32", (8,)), Output("y", "float32", (32,), data=0)
    return cuda_case(
        FRAME.format(body), *arguments, Scalar("n", "int32", rounds), Scalar("c", "float32", 0.3), block=block
    )


def outputs(runs, case):
    return runs.words.lift(runs.execute(case.plan, load_kernel(case, case.architecture(None))).outputs["y"]).tolist()


@pytest.mark.parametrize("name", BODIES)
def test_the_terms_are_those_of_the_interpreter(cuda_case, monkeypatch, name):
    block, body = BODIES[name]
    case, runs = case_of(cuda_case, body, block), SymbolicRuns(lambda: None, Listener(), over_reals=True)
    monkeypatch.setattr(paths, "LONG_RUN", -1)
    quick = outputs(runs, case)
    monkeypatch.setattr(paths, "LONG_RUN", inf)
    assert quick == outputs(runs, case)
    assert any(term.op != "const" for term in quick)


@pytest.mark.parametrize(
    ("element", "kind"),
    [
        ("x[i * 2]", FaultKind.OUT_OF_BOUNDS),
        ("x[3 - i]", FaultKind.OUT_OF_BOUNDS),
        ("*(float*)((char*)x + i * 4 + i / 4)", FaultKind.MISALIGNED),
    ],
)
def test_a_lone_threads_last_load_is_checked_like_its_first(cuda_case, monkeypatch, element, kind):
    monkeypatch.setattr(paths, "LONG_RUN", -1)
    assert outputs(SymbolicRuns(lambda: None, Listener(), over_reals=True), case_of(cuda_case, f"sum += {element}"))
    with pytest.raises(Fault) as fault:
        outputs(SymbolicRuns(lambda: None, Listener(), over_reals=True), case_of(cuda_case, f"sum += {element}", 1, 5))
    assert fault.value.kind is kind


def test_few_of_a_lone_threads_loads_reach_the_machine(cuda_case, monkeypatch):
    taken, on_machine = [], lone_thread.LoneThread._on_machine
    monkeypatch.setattr(lone_thread.LoneThread, "_on_machine", lambda *args: taken.append(0) or on_machine(*args))
    monkeypatch.setattr(paths, "LONG_RUN", 20)
    outputs(SymbolicRuns(lambda: None, Listener()), case_of(cuda_case, "sum += x[i % 8] * x[i % 4]", rounds=100))
    assert 0 < len(taken) < 10


@pytest.mark.parametrize("seed", seeds(1, 7))
def test_random_programs_give_what_the_emulator_computes(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(paths, "LONG_RUN", -1)
    case = Program(2000 + seed).case(tmp_path)
    for ours, theirs in zip(on_symbols(case), emulated(case), strict=True):
        assert ours is None or ours == theirs
