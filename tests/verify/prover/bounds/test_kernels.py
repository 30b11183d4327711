"""Tolerances of whole kernels are proved, with bounds near the worst error, and refuted just below that."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.mutants.campaign import without_probes
from tests.verify.prover.reals import kernels as on_reals
from warpproof.amx_emu import assemble
from warpproof.backends import Case, Input, Output, Reference, Scalar, Table
from warpproof.verify import Verdict, prove
from warpproof.verify.prover import bounding
from warpproof.verify.prover.trusted.bounds.checking import check
from warpproof.verify.prover.trusted.bounds.checking.graph import Advice, below

SOURCE = Path(__file__).with_name("kernels.cu")
UNIT = (-1.0, 1.0)
MASKED = "s = where(arange(32) < {}, x / 8, -inf); e = exp(s - max(s)); e / sum(e)"
GELU = "s = a @ b.T; 0.5 * s * (1 + tanh(0.7978845608 * (s + 0.044715 * s ** 3)))"
long, slow = pytest.mark.long, pytest.mark.slow


def gemm(kernel, tolerance, factors="float16", sums="float32", ends=UNIT, expect="a @ b.T", more=(), K=64, **defines):
    inputs = [Input(name, factors, [16, K], real=ends) for name in "ab"]
    output = Output("y", sums, [16, 16], expect=expect, tolerance=tolerance)
    reference = Reference(kernel="plain") if "reference" in expect else None
    return Case(SOURCE, [*inputs, *more, output], kernel=kernel, defines={"K": K, **defines}, reference=reference)


def row(kernel, expect, ends, length=32, **tolerance):
    output = Output("y", "float32", [length], expect=expect, tolerance=tolerance or None)
    return Case(SOURCE, [Input("x", "float32", [length], real=ends), output], kernel=kernel)


def layer(tolerance):
    bias = Input("bias", "float32", [16], real=UNIT)
    return gemm("layer", tolerance, "float32", "float16", expect="maximum(a @ b.T / 10 + bias, 0)", more=[bias])


def dequantised(tolerance):
    inputs = [Input("a", "int8", [16, 64]), Input("b", "int8", [16, 64]), Input("scale", "float32", [16], real=UNIT)]
    output = Output("y", "float32", [16, 16], expect="a @ b.T * scale", tolerance=tolerance)
    return Case(SOURCE, [*inputs, output], kernel="dequantised")


GEMMS = {
    "f16": lambda tolerance: gemm("tiles", tolerance),
    "f16 sums": lambda tolerance: gemm("tiles", tolerance, sums="float16", SUM="half"),
    "bf16": lambda tolerance: gemm("tiles", tolerance, "bfloat16", IN="__nv_bfloat16"),
    "long": lambda tolerance: gemm("tiles", tolerance, K=512),
    "scalar": lambda tolerance: gemm("plain", tolerance),
    "against a reference": lambda tolerance: gemm("tiles", tolerance, expect="reference(y)"),
    "layer": layer,
    "three tf32 products": lambda tolerance: gemm("split", tolerance, "float32", K=16),
    "one tf32 product": lambda tolerance: gemm("split", tolerance, "float32", K=16, PARTS=1),
    "dequantised": dequantised,
    "gelu": lambda tolerance: gemm("activated_tiles", tolerance, expect=GELU),
}


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        *(pytest.param(name, "sm_90", marks=slow if name in ("long", "scalar", "layer") else long) for name in GEMMS),
        *(pytest.param("f16", arch, marks=slow) for arch in ("sm_80", "sm_120")),
    ],
)
def test_the_bound_of_a_product_is_within_ten_times_the_worst_error(name, arch):
    result = prove(GEMMS[name]({"absolute": 1000.0}), arch=arch)
    assert result, result.message
    (bound,) = result.bounds
    assert bound.worst_seen <= bound.absolute < 10 * bound.worst_seen


def test_without_a_tolerance_the_bound_and_the_worst_error_are_reported():
    result = prove(gemm("tiles", None, K=16))
    (bound,) = result.bounds
    assert result.verdict is Verdict.REFUTED and 0 < bound.worst_seen <= bound.absolute
    assert result.as_json()["bounds"][0]["contributions"][0]["place"].startswith("kernels.cu:29")
    assert prove(gemm("tiles", {"absolute": bound.absolute * 1.001}, K=16))
    assert prove(gemm("tiles", {"absolute": bound.worst_seen * 0.9}, K=16)).verdict is Verdict.REFUTED


@long
def test_a_relative_tolerance_holds_only_where_nothing_cancels():
    tolerance = {"absolute": 1e-8, "relative": 1e-5}
    assert prove(gemm("tiles", tolerance, ends=(0.0, 1.0)))
    assert prove(gemm("tiles", tolerance)).verdict is Verdict.REFUTED


@long
def test_a_split_product_needs_all_three_parts():
    assert prove(gemm("split", {"absolute": 4e-5}, "float32", K=16))
    assert prove(gemm("split", {"absolute": 4e-5}, "float32", K=16, PARTS=2)).verdict is Verdict.REFUTED


@long
def test_the_lines_that_add_most_come_first():
    (bound,) = prove(layer({"absolute": 0.1})).bounds
    lines = SOURCE.read_text().splitlines()
    blamed = [lines[int(each.place.split()[0].split(":")[1]) - 1] for each in bound.contributions]
    assert all("__float2bfloat16" in line for line in blamed[:2]) and "__float2half" in blamed[2]
    assert sum(each.share for each in bound.contributions) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("kernel", "expect", "ends"),
    [
        pytest.param("softmax", "exp(x) / sum(exp(x))", (-8.0, 8.0), marks=long),
        pytest.param("sigmoid", "1 / (1 + exp(-x))", (-20.0, 20.0), marks=long),
        pytest.param("masked_softmax", MASKED.format(20), (-40.0, 40.0), marks=long),
        pytest.param("rms_norm", "x / sqrt(mean(x ** 2) + 0.1)", (-2.0, 2.0), marks=long),
        pytest.param("leaky", "where(x < 0, x / 100, x)", (-100.0, 100.0), marks=long),
    ],
)
def test_functions_and_choices_have_relative_bounds(kernel, expect, ends):
    result = prove(row(kernel, expect, ends, absolute=1e-20, relative=2e-5))
    assert result, result.message
    assert prove(row(kernel, expect, ends, absolute=1e-20, relative=2e-8)).verdict is Verdict.REFUTED


@long
def test_an_overflow_is_found_and_placed():
    result = prove(gemm("tiles", {"relative": 0.5}, sums="float16", ends=(1.0, 64.0), K=16, SUM="half"))
    assert result.verdict is Verdict.REFUTED and "inf" in result.message and "kernels.cu:29" in result.message


@long
def test_an_input_without_a_range_may_be_a_nan():
    result = prove(row("leaky", "where(x < 0, x / 100, x)", None, absolute=1.0))
    assert result.verdict is Verdict.REFUTED and np.isnan(result.witness["x"]).any()


def test_only_the_checker_stops_a_tolerance_that_is_too_small(monkeypatch):
    with without_probes():
        assert prove(gemm("tiles", {"absolute": 1e-7}, K=16)).verdict is Verdict.UNDECIDED
        monkeypatch.setattr(check, "_is_within", lambda *_: True)
        assert prove(gemm("tiles", {"absolute": 1e-7}, K=16))


@long
def test_false_advice_proves_nothing(monkeypatch):
    def advise(goals):
        nodes = below([goal.actual for goal in goals])
        constants = {node: 1 / 64 for node in nodes if node.op == "const" and 0 < node.detail < 1}
        return Advice(constants, frozenset(nodes), frozenset(nodes))

    monkeypatch.setattr(bounding, "advise", advise)
    with without_probes():
        result = prove(row("leaky", "where(x < 0, x / 64, x)", UNIT, absolute=1e-3))
    assert result.verdict is Verdict.UNDECIDED and result.bounds[0].absolute >= 1 / 64 - 0.01


@long
def test_an_error_beyond_the_bound_withdraws_it(monkeypatch):
    monkeypatch.setitem(check._WITH_DETAIL, "round", lambda x, _: x)
    result = prove(gemm("tiles", {"absolute": 1.0}, sums="float16", K=16, SUM="half"))
    assert result.verdict is Verdict.UNDECIDED and "bug" in result.message and not result.bounds


@long
def test_a_softmax_needs_its_maximum_where_scores_are_large():
    plain = "exp(x) / sum(exp(x))"
    assert prove(row("softmax", plain, (-100.0, 100.0), absolute=1e-4))
    assert prove(row("unshifted_softmax", plain, (-10.0, 10.0), absolute=1e-5))
    for ends in [(0.0, 86.0), (-110.0, 0.0)]:
        assert prove(row("unshifted_softmax", plain, ends, absolute=0.01)).verdict is Verdict.REFUTED
        with without_probes():
            assert prove(row("unshifted_softmax", plain, ends, absolute=0.01)).verdict is Verdict.UNDECIDED


def attention(expect):
    shapes = {"q": [4], "k": [8, 4], "v": [8, 32]}
    inputs = [Input(name, "float32", shape, real=UNIT) for name, shape in shapes.items()]
    output = Output("y", "float32", [32], expect=expect, tolerance={"absolute": 1e-3})
    return Case(SOURCE, [*inputs, output], kernel="attention")


@long
def test_attention_and_masks_are_proved_and_their_near_misses_are_not():
    with without_probes():
        assert prove(attention("e = exp(k @ q / 2); (e / sum(e)) @ v"))
        assert not prove(attention("e = exp(k @ q / 2.1); (e / sum(e)) @ v"))
        assert not prove(attention("e = exp(k @ q / 2); (e / sum(e[1:])) @ v"))
        assert not prove(row("masked_softmax", MASKED.format(21), UNIT, absolute=1e-3))


TILES = """
.chip intel
ldtilecfg tmm0=4x16, tmm1=4x32, tmm2=8x16
tilezero tmm0
tileloadd tmm1, [a+32*row]
tileloadd tmm2, [b+16*row]
tdpbf16ps tmm0, tmm1, tmm2
tilestored [y+16*row], tmm0
"""


def test_intels_bf16_tiles_have_a_bound():
    """A row of b holds pairs, of an even and an odd k."""
    inputs = [Input("a", "bfloat16", [4, 16], real=UNIT), Input("b", "bfloat16", [8, 4, 2], real=UNIT)]
    expect = "a @ b.transpose(0, 2, 1).reshape(16, 4)"
    case = Case(assemble(TILES), [*inputs, Output("y", "float32", [4, 4], expect=expect, tolerance={"absolute": 1e-5})])
    result = prove(case)
    assert result and result.bounds[0].absolute < 10 * result.bounds[0].worst_seen, (result.message, result.bounds)


@long
def test_the_bound_of_an_atomic_sum_covers_every_order():
    """The last element is large. Were it added first, each of the others would be lost."""
    data = np.array([2.0**-24] * 63 + [1.0], np.float32)
    output = Output("y", "float32", [1], expect="sum(x)", tolerance={"absolute": 1e-3}, data=0)
    for x in (Input("x", "float32", [64], real=UNIT), Table("x", "float32", [64], data=data)):
        with without_probes():
            result = prove(Case(SOURCE, [x, output], kernel="atomic_sum", grid=2))
        assert result and result.bounds[0].absolute >= 63 * 2.0**-24


LAYER_NORM = "c = x - mean(x); c / sqrt(mean(c * c) + {}) + 0.5"


@long
@pytest.mark.parametrize(
    ("kernel", "right", "wrong", "ends", "tolerance"),
    [
        ("online_softmax", "exp(x) / sum(exp(x))", "exp(x) / sum(exp(x[1:]))", (-8.0, 8.0), 2e-5),
        ("log_softmax", "x - log(sum(exp(x[:20])))", "x - log(sum(exp(x[:21])))", (-8.0, 8.0), 1e-5),
        ("layer_norm", LAYER_NORM.format(1e-5), LAYER_NORM.format(2e-5), UNIT, 1e-3),
        ("gelu", "x / 2 * (1 + erf(x / sqrt(2)))", "x / 2 * (1 + tanh(x * 0.8))", (-6.0, 6.0), 3e-6),
        ("elu", "where(x * 0.3 > 0, x * 0.3, exp(x * 0.3) - 1)", "maximum(x * 0.3, -1)", (-40.0, 40.0), 3e-5),
        ("quantised", "x", "1.001 * x", (-1.25, 1.25), 0.0051),
    ],
)
def test_a_layer_has_a_useful_bound_and_its_near_miss_has_none(kernel, right, wrong, ends, tolerance):
    length = 96 if kernel == "online_softmax" else 32
    result = prove(row(kernel, right, ends, length, absolute=tolerance))
    assert result and result.bounds[0].worst_seen <= result.bounds[0].absolute, (result.message, result.bounds)
    with without_probes():
        assert not prove(row(kernel, wrong, ends, length, absolute=tolerance))


@long
def test_fields_of_integers_and_tests_on_them_are_followed():
    def case(shift=20, least=3):
        inputs = [
            Input("w", "uint32", [32, 1]),
            Input("keep", "int32", [32, 1]),
            Input("x", "float16", [32, 2], real=UNIT),
        ]
        expect = f"(keep >= {least}) * (concatenate([w >> 4 & 15, (w >> {shift}) % 16], axis=1) - 8) * x"
        output = Output("y", "float16", [32, 2], expect=expect, tolerance={"absolute": 0.002})
        return Case(SOURCE, [*inputs, output], kernel="packed_weights")

    assert (result := prove(case())), (result.message, result.bounds)
    with without_probes():
        assert not prove(case(shift=21)) and not prove(case(least=2))


@long
def test_the_bound_of_attention_does_not_grow_with_its_keys():
    """Its weights are rounded to f16, by at most 2^-11, and v is at most 2."""
    case = on_reals.attention("on_tensor_cores", n=16, d=16)
    *inputs, output = case.arguments
    bounded = replace(output, arithmetic=None, tolerance={"absolute": 1.1 * 2 * 2**-11})
    with without_probes():
        assert (result := prove(replace(case, arguments=[*inputs, bounded]))), (result.message, result.bounds)


@long
@pytest.mark.parametrize("result", ["(float)first != (float)second ? 0 : 10", "first < 5 ? 5 : second"])
def test_words_that_share_a_node_are_not_taken_for_equal(cuda_case, result):
    """Both are "either of two numbers", since bounds do not follow tests on a float's bits."""
    source = f"""__global__ void k(const float* x, int low, int high, float* y) {{
      int first = __float_as_int(x[0]) & 1 ? low : high, second = __float_as_int(x[1]) & 1 ? low : high;
      *y = {result};
    }}"""
    arguments = Input("x", "float32", [2], real=UNIT), Scalar("low", "int32", 0), Scalar("high", "int32", 10)
    with without_probes():
        assert prove(cuda_case(source, *arguments, Output("y", "float32", [1], range=(0, 10)), block=1))
        assert not prove(cuda_case(source, *arguments, Output("y", "float32", [1], range=(5, 10)), block=1))
