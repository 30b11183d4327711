"""`prove --safe`: no input makes the kernel fault, whatever it computes."""

import pytest

from warpproof.backends import InPlace, Input, Output, Reference, Scratch, run
from warpproof.model import Fault, InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.trusted.words.runs import SymbolicRuns

SOFTMAX = """__global__ void k(const float* x, float* y) {
    __shared__ float row[32];
    int t = threadIdx.x;
    row[t] = __expf(x[t]);
    %s
    float sum = 0;
    for (int i = 0; i < 32; i++) sum += row[i];
    y[t] = __fdividef(row[t], sum);
}"""
ONE_THREAD = """__global__ void k(const float* xs, int* y, volatile int* scratch) {
    float x = *xs;
    int unwritten = *scratch;
    %s
}"""


def one_thread(cuda_case, body, **assumed):
    arguments = Input("x", "float32", [1], **assumed), Output("y", "int32", [4]), Scratch("scratch", "int32", [1])
    return cuda_case(ONE_THREAD % body, *arguments, block=1)


@pytest.mark.parametrize("assumed", [{}, {"real": (-1.0, 1.0)}, {"range": (-3, 3)}], ids=str)
@pytest.mark.parametrize(("barrier", "verdict"), [("__syncthreads();", Verdict.PROVED), ("", Verdict.FAULT)])
def test_a_softmax_needs_its_barrier(cuda_case, assumed, barrier, verdict):
    case = cuda_case(SOFTMAX % barrier, Input("x", "float32", [32], **assumed), Output("y", "float32", [32]))
    result = prove(case, safe=True)
    assert result.verdict is verdict, result.message
    assert result.message.startswith("nothing faults, for all x ") == bool(result)


def test_a_case_without_a_claim_is_told_of_it(cuda_case):
    with pytest.raises(InputError, match=r"no claim to prove.*--safe"):
        prove(one_thread(cuda_case, "*y = 1;"))


def test_a_claim_and_its_reference_are_set_aside(cuda_case):
    source = "__global__ void k(int* x) { *x += 1; } __global__ void r(int* x) { x[0] = x[1]; }"
    argument = InPlace("x", "int32", [1], expect="reference(x)", range=(0, 0), input_range=(5, 9))
    case = cuda_case(source, argument, block=1, kernel="k", reference=Reference("r"))
    assert prove(case, safe=True, timeout=300).message == "nothing faults, for all old(x) in [5, 9]."
    assert prove(case).verdict is Verdict.FAULT


def test_a_fault_on_one_integer_is_found(cuda_case):
    source = "__global__ void k(const unsigned* x, unsigned* y) { *y = 7 / (*x - 123456789); }"
    case = cuda_case(source, Input("x", "uint32", [1]), Output("y", "uint32", [1]), block=1)
    result = prove(case, safe=True)
    with pytest.raises(Fault, match="division by zero"):
        run(case, result.witness)


@pytest.mark.parametrize("assumed", [{}, {"real": (0.0, 1.0)}], ids=str)
@pytest.mark.parametrize(
    "body",
    [
        "*y = x == 0.3f ? unwritten : 0;",
        "*y = __float_as_int(x) == 0x3e99999a ? unwritten : 0;",
        "*y = x * 2 == 0.6f ? unwritten : 0;",
        "*y = 7 / (__float_as_int(x) - 0x3e99999a);",
        "*y = x != floorf(x) && x < 1e-30f ? unwritten : 0;",
        "if (x == 0.3f) y[4] = 1;",
        "y[x == 0.3f ? 4 : 0] = 1;",
    ],
)
def test_a_fault_on_rare_floats_is_never_proved_away(cuda_case, blind, body, assumed):
    assert prove(one_thread(cuda_case, body, **assumed), safe=True).verdict is Verdict.UNDECIDED


def test_a_guard_that_holds_for_any_bits_is_proved(cuda_case):
    assert prove(one_thread(cuda_case, "*y = 7u / ((__float_as_uint(x) >> 8) + 1);"), safe=True)


ESTIMATE = 'float e; asm volatile("rcp.approx.f32 %%0, %%1;" : "=f"(e) : "f"(%s));'


@pytest.mark.parametrize(
    ("body", "check"),
    [
        (ESTIMATE % "3.f" + "y[__float_as_int(e) == 0x3eaaaaab ? 0 : 4] = 1;", "_note_approximation"),
        (ESTIMATE % "x" + "*y = 7u / ((__float_as_uint(e) >> 8) + 1);", "check_exact"),
    ],
)
def test_nothing_may_rest_on_the_bits_of_an_approximation(cuda_case, monkeypatch, body, check):
    result = prove(case := one_thread(cuda_case, body), safe=True)
    assert result.verdict is Verdict.UNDECIDED and "rcp.approx.f32 is approximate" in result.message
    monkeypatch.setattr(SymbolicRuns, check, lambda *_: None)
    assert prove(case, safe=True)


def test_an_approximation_is_not_the_exact_form(cuda_case):
    """The emulator gives both the same bits, so to it the two stores are of one value."""
    source = """__global__ void k(const float* x, float* y) {
        float e, exact = __frcp_rn(*x);
        asm volatile("rcp.approx.f32 %0, %1;" : "=f"(e) : "f"(*x));
        *y = threadIdx.x ? e : exact;
    }"""
    assert not prove(cuda_case(source, Input("x", "float32", [1]), Output("y", "float32", [1]), block=2), safe=True)


@pytest.mark.parametrize("kind", [Output, Scratch])
def test_blocks_that_did_not_run_are_not_covered(cuda_case, kind):
    case = cuda_case(
        "__global__ void k(int* y) { y[blockIdx.x] = 1; }", kind("y", "int32", [1]), block=1, grid=2, blocks=[0]
    )
    result = prove(case, safe=True)
    assert result.verdict is Verdict.UNDECIDED and "Only 1 of the 2 blocks ran" in result.message


@pytest.mark.parametrize(
    ("condition", "lockstep", "verdict"),
    [("true", True, "proved"), ("true", False, "undecided"), ("threadIdx.x % 3", True, "undecided")],
)
def test_activemask_is_known_only_in_a_whole_warp_in_lockstep(cuda_case, condition, lockstep, verdict):
    source = f"__global__ void k(unsigned* d) {{ if ({condition}) d[threadIdx.x] = __activemask(); }}"
    assert prove(cuda_case(source, Output("d", "uint32", (32,)), lockstep=lockstep), safe=True).verdict == verdict
