"""What is false over the reals is not proved, and what is only rounding is not refuted."""

from fractions import Fraction

import numpy as np
import pytest

from warpproof.app.results.runs import check_claim
from warpproof.backends import Input, Output, Scalar
from warpproof.backends.compilers.amx import load_kernel
from warpproof.backends.devices.backend import Emulator
from warpproof.verify import prove
from warpproof.verify.prover import proof
from warpproof.verify.prover.heuristics.reals import constants
from warpproof.verify.prover.trusted.certificate.reals import Ideal, RealHints
from warpproof.verify.prover.trusted.reals import settling

FRAME = """.version 8.5
.target sm_90
.address_size 64
.visible .entry k(.param .u64 x, .param .f32 three, .param .u64 y) {{
  .reg .b64 p; .reg .b32 a, b, c, t, u, r; .reg .b16 h, g; .reg .pred q;
  ld.param.u64 p, [x]; ld.global.b32 a, [p]; ld.global.b32 b, [p+4]; ld.param.f32 c, [three]; ld.param.u64 p, [y];
  {};
  st.global.b32 [p], r;
  ret;
}}"""
MINUS_INFINITY = "mov.b32 t, 0xff800000"


@pytest.fixture
def one_thread(cuda_case):
    def make(body, formula, real=(-2, 2)):
        result = Output("y", "float32", (1,), expect=f"a = x[0]; b = x[1]; {formula}", arithmetic="real")
        arguments = Input("x", "float32", (2,), real=real), Scalar("three", "float32", 3.0), result
        return cuda_case(FRAME.format(body), *arguments, block=1)

    return make


@pytest.fixture
def unsampled(monkeypatch):
    """Only the checker then stands between a false claim and `proved`."""

    def hints(_, goals):
        return [RealHints(ideals, frozenset()) for ideals in ({}, constants.ideals(goals.certificate.nodes))]

    monkeypatch.setattr(proof._Prover, "_real_hints", hints)


NEAR_MISSES = [
    ("rcp.rn.f32 t, c; mul.f32 r, a, t", "a / 3", "a * 0.3333333432674408"),
    (
        "fma.rn.f32 t, a, b, c; fma.rn.f32 u, b, b, t; fma.rn.f32 r, a, a, u",
        "a * (a + b) + b * b + 3",
        "a * (a + b) + 3",
    ),
    (
        "fma.rn.f32 t, a, b, a; fma.rn.f32 u, b, b, t; fma.rn.f32 r, t, b, u",
        "t = a * b + a; t * b + b * b + t",
        "b * b",
    ),
    (
        "fma.rn.sat.f32 t, a, b, a; fma.rn.f32 r, b, b, t",
        "minimum(maximum(a * b + a, 0), 1) + b * b",
        "a * b + a + b * b",
    ),
    ("mul.f32 r, a, 0f3F800001", "a * 8388609 / 8388608", "a"),
    ("mul.f32 t, a, 0f3FB8AA3B; ex2.approx.f32 r, t", "exp(a)", "exp2(a * 1.4426951)"),
    ("setp.ge.f32 q, a, b; selp.b32 r, c, a, q", "where(a >= b, 3, a)", "where(a > b, 3, a)"),
    ("setp.lt.f32 q, a, b; selp.b32 r, a, b, q", "min(x)", "max(x)"),
    ("mul.f32 t, a, a; sqrt.rn.f32 r, t", "sqrt(a * a)", "a"),
    ("and.b32 t, a, 0x7fffffff; xor.b32 r, t, 0x80000000", "-abs(a)", "-a"),
    ("cvt.rn.bf16.f32 h, a; cvt.rn.bf16.f32 g, b; mov.b32 t, {h, g}; shl.b32 r, t, 16", "a", "b"),
    ("max.f32 r, a, 0fC0000000", "a", "maximum(a, -1.9375)"),
    (
        f"{MINUS_INFINITY}; setp.gt.f32 q, a, b; selp.b32 t, a, t, q; fma.rn.f32 t, t, c, b; ex2.approx.f32 r, t",
        "(a > b) * exp2(3 * a + b)",
        "(a >= b) * exp2(3 * a + b)",
    ),
    ("add.sat.f32 r, a, b", "minimum(maximum(a + b, 0), 1)", "maximum(a + b, 0)"),
    (f"{MINUS_INFINITY}; sub.f32 t, t, a; ex2.approx.f32 t, t; add.f32 r, t, b", "b", "b + exp2(-1000 - a)"),
    ("tanh.approx.f32 r, a", "(exp(a) - exp(-a)) / (exp(a) + exp(-a))", "(exp2(a) - exp2(-a)) / (exp2(a) + exp2(-a))"),
]


@pytest.mark.parametrize(("body", "right", "wrong"), NEAR_MISSES)
def test_the_checker_tells_a_claim_from_its_near_miss(one_thread, unsampled, body, right, wrong):
    assert (result := prove(one_thread(body, right))), result.message
    assert "not brought to one form" in prove(one_thread(body, wrong)).message


def test_with_the_checker_off_a_near_miss_is_proved(one_thread, unsampled, monkeypatch):
    monkeypatch.setattr(settling, "check_reals", lambda *_: [])
    assert prove(one_thread(*NEAR_MISSES[1][::2]))


def test_a_constant_stands_only_for_what_rounds_to_it(one_thread, monkeypatch):
    def always_one(nodes):
        return {number: Ideal(Fraction(1)) for number, node in enumerate(nodes) if node.op == "constant"}

    monkeypatch.setattr(constants, "ideals", always_one)
    assert "does not round" in prove(one_thread("mul.f32 r, a, 0f3F800001", "a")).message


@pytest.mark.long
@pytest.mark.parametrize(
    ("body", "formula", "reason"),
    [
        (f"{MINUS_INFINITY}; mul.f32 t, t, a; ex2.approx.f32 r, t", "0", "sign is not known"),
        ("ld.global.f32 t, [p]; fma.rn.f32 r, t, 0f00000000, a", "a", "holds before the launch"),
        (
            "sub.f32 t, a, a; rcp.rn.f32 t, t; max.f32 r, a, a; min.f32 t, t, c; fma.rn.f32 r, t, 0f00000000, a",
            "a",
            "is defined",
        ),
        (
            f"{MINUS_INFINITY}; setp.neu.f32 q, a, 0f3F9D70A4; selp.b32 t, a, t, q; sub.f32 r, t, t",
            "0",
            "may make minus infinity is subtracted",
        ),
        ("and.b32 r, a, 0xfffffffe", "a", "no meaning over the reals"),
        ("cvt.rni.f32.f32 r, a", "a", "rounding to an integer"),
        ("setp.eq.f32 q, a, 0f3F9D70A4; @q trap; mov.b32 r, a", "a", "trap"),
        ("ex2.approx.f32 t, a; neg.f32 t, t; sqrt.rn.f32 r, t", "sqrt(-exp2(a))", "no input was found on which"),
    ],
)
def test_what_has_no_value_over_the_reals_is_undecided(one_thread, body, formula, reason):
    result = prove(one_thread(body, formula))
    assert result.verdict == "undecided" and reason in result.message, result.message


def test_a_nan_that_is_not_due_to_rounding_refutes(one_thread):
    assert prove(one_thread(f"{MINUS_INFINITY}; sub.f32 t, t, t; add.f32 r, t, a", "a")).verdict == "refuted"


@pytest.mark.parametrize(
    ("body", "formula", "condition"),
    [
        ("mul.f32 t, a, b; div.rn.f32 r, t, b", "a", "no divisor at kernel.ptx:7 is zero"),
        ("rcp.rn.f32 t, a; rcp.rn.f32 t, t; rcp.rn.f32 t, t; mul.f32 r, t, a", "1", "no divisor"),
        ("sqrt.rn.f32 t, a; mul.f32 r, t, t", "a", "no operand of a square root at"),
        ("mov.b32 r, a", "exp(log(a))", "each operand of a logarithm in the claim is positive"),
    ],
)
def test_a_condition_is_stated_unless_the_ranges_imply_it(one_thread, body, formula, condition):
    result = prove(one_thread(body, formula))
    assert result and condition in result.message and any(condition in each for each in result.assumptions)
    assert prove(one_thread(body, formula, real=(1, 2))).message.endswith("in [1.0, 2.0], with three = 3.0.")


def run_check(case, inputs):
    emulator, kernel = Emulator(case.architecture()), load_kernel(case, case.architecture())
    return check_claim(case, emulator, inputs, emulator.run(case, inputs, kernel), kernel)


def test_rounding_refutes_nothing_however_large_it_is(one_thread):
    case = one_thread("add.f32 t, a, 0f7149F2CA; sub.f32 r, t, 0f7149F2CA", "a")
    check = run_check(case, {"x": np.float32([1.5, 0])})
    assert prove(case) and check.holds and "1.5, at y[0], which rounding may explain" in check.remark


def test_a_run_replays_a_refutation(one_thread):
    result = prove(case := one_thread("add.f32 r, a, b", "a + 1.001 * b"))
    assert result.verdict == "refuted" and "Rounding accounts for at most" in result.message
    assert run_check(case, result.witness).holds is False


def test_a_difference_that_a_run_cannot_show_is_undecided(one_thread):
    result = prove(one_thread("add.f32 r, a, b", "(a + b) * 1.000000001"))
    assert result.verdict == "undecided" and "differs from its claim" in result.message


def test_an_input_with_no_assumption_is_any_finite_number(one_thread):
    case = one_thread("sub.f32 r, a, a", "0", real=None)
    assert "x of any finite value" in prove(case).message
    assert run_check(case, {"x": np.float32([np.inf, 0])}).holds is None


def test_an_exact_claim_cannot_lean_on_sums_that_commute_only_over_the_reals(cuda_case):
    source = """__global__ void k(const float* x, float* y, float* z) {
      atomicAdd(z, x[threadIdx.x]);
      *y = 1;
    }"""
    y = Output("y", "float32", (1,), expect="1", arithmetic="real")
    z = Output("z", "float32", (1,), expect="sum(x)", data=0)
    assert "order of threads" in prove(cuda_case(source, Input("x", "float32", (2,), (0, 9)), y, z, block=2)).message


@pytest.mark.parametrize(
    ("relation", "real"), [("lt.f32 q, a, 0f3F800000", (0, 0.99999999)), ("gt.f32 q, a, 0f00000000", (1e-50, 1))]
)
def test_a_range_takes_in_the_floats_that_its_ends_round_to(one_thread, unsampled, blind, relation, real):
    body = f"setp.{relation}; selp.b32 r, a, c, q"
    assert prove(one_thread(body, "a", real=(0.25, 0.5))) and not prove(one_thread(body, "a", real=real))


@pytest.mark.parametrize(("formula", "is_proved"), [("2 * (a * b)", True), ("a * b + b * b", False)])
def test_opaque_products_are_unrelated_numbers(one_thread, monkeypatch, formula, is_proved):
    def hints(_, goals):
        nodes = goals.certificate.nodes
        products = (n for n, node in enumerate(nodes) if {nodes[arg].op for arg in node.args} == {"unknown"})
        return [RealHints({}, frozenset(), frozenset(products))]

    monkeypatch.setattr(proof._Prover, "_real_hints", hints)
    assert bool(prove(one_thread("mul.rn.f32 t, a, b; add.f32 r, t, t", formula))) == is_proved


CLAMPED = "mul.f32 t, a, b; mul.f32 u, a, a; fma.rn.f32 u, b, b, u; fma.rn.f32 t, t, {}, u; max.f32 r, t, 0f00000000"


def test_a_clamp_is_dropped_only_if_it_is_idle(one_thread, monkeypatch):
    assert prove(one_thread(CLAMPED.format("0fC0000000") + "; sqrt.rn.f32 r, r", "sqrt((a - b) * (a - b))"))

    def hints(_, goals):
        nodes = goals.certificate.nodes
        (clamp,) = (number for number, node in enumerate(nodes) if node.op == "max")
        return [RealHints({}, frozenset(), idle_clamps={(clamp, other) for other in range(len(nodes))})]

    monkeypatch.setattr(proof._Prover, "_real_hints", hints)
    body = CLAMPED.format("0fC0400000")
    assert "not brought to one form" in prove(one_thread(body, "a * a + b * b - 3 * a * b")).message


def test_a_finite_mask_is_named_as_the_likely_obstacle(one_thread):
    body = "add.f32 t, a, 0fF149F2CA; ex2.approx.f32 t, t; add.f32 r, t, b"
    assert "If -1e+30 is a mask" in prove(one_thread(body, "b")).message
