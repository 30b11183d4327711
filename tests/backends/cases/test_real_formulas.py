"""The functions of a claim on real numbers give what numpy does, and other claims may not use them."""

import numpy as np
import pytest

from warpproof.backends import Case, Input, Output
from warpproof.backends.cases.claims.language import Formula
from warpproof.backends.cases.evaluation.formulas import expected
from warpproof.model import InputError

X = np.random.default_rng(0).uniform(0.5, 2, (3, 4)).astype(np.float32)
N = np.arange(12, dtype=np.int32).reshape(3, 4) * 7 % 5


def evaluated(formula, **claim):
    arguments = [Input("x", "float32", X.shape, real=(0.5, 2)), Input("n", "int32", N.shape)]
    case = Case("k.cu", [*arguments, output := Output("y", "float32", X.shape, expect=formula, **claim)])
    values = expected(case.claim, output.claim, {"x": X, "n": N}, {}, {})
    return np.broadcast_to(values.part(tuple(map(range, X.shape))), X.shape)


@pytest.mark.parametrize("claim", [{"arithmetic": "real"}, {"tolerance": {"absolute": 1}}])
@pytest.mark.parametrize(
    "formula",
    [
        "exp(x - max(x, axis=1)[:, None]) / sum(exp2(x), axis=0)",
        "(x - mean(x, axis=-1)[:, None]) / sqrt(x.mean() + 1e-5)",
        "log(x) * log2(n + 1) - tanh(x.min(0)) + n / 2 + min(n) + 1 / 3",
        "exp(where(arange(4) <= arange(3)[:, None], x, -inf))",
    ],
)
def test_a_formula_means_what_it_does_in_numpy(formula, claim):
    in_numpy = eval(formula, vars(np) | {"x": X.astype(np.float64), "n": N})
    assert evaluated(formula, **claim) == pytest.approx(in_numpy, rel=1e-14)


def test_a_definition_may_take_the_name_of_a_real_function():
    assert evaluated("mean = sum(x) / 12; x - mean", arithmetic="real") == pytest.approx(X - X.mean(dtype=float))


def test_an_exact_claim_may_take_a_maximum_along_an_axis():
    formula, right = "max(n, axis=1)[:, None] - min(n)", N.max(1)[:, None] - N.min()
    assert (evaluated(formula) == right).all()
    assert (Formula(formula).evaluate({"n": N.astype(object)}) == right).all()


@pytest.mark.parametrize("formula", ["n / 2", "n * 0.5", "exp(n)", "mean(n)", "maximum(n, -inf)"])
def test_an_exact_claim_has_no_real_function(formula):
    with pytest.raises(InputError, match="needs a tolerance or arithmetic"):
        evaluated(formula)


@pytest.mark.parametrize("formula", ["max(x, axis=2)", "min(x[:0])", "exp(x, 2)", "sqrt(x, axis=0)", "x[1 / 1]"])
def test_a_wrong_call_is_refused(formula):
    with pytest.raises(InputError, match="in expect"):
        evaluated(formula, arithmetic="real")


@pytest.mark.parametrize(
    "keys",
    [{"arithmetic": "exact"}, {"expect": None}, {"dtype": "int32"}, {"range": (0, 1)}, {"tolerance": {"absolute": 1}}],
)
def test_a_claim_over_the_reals_is_a_formula_for_floats_and_no_more(keys):
    with pytest.raises(InputError, match="arithmetic"):
        Output(**{"name": "y", "dtype": "float32", "shape": (1,), "expect": "1", "arithmetic": "real"} | keys)
