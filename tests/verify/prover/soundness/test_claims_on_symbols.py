"""A formula on a proof's symbols has the value that Python gives it, on every input of a small range."""

import itertools
import random

import numpy as np
import pytest

from warpproof.backends import Input, Output
from warpproof.backends.cases.claims.language import Formula
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.heuristics.evaluation import Point
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.certificate.claims import InputRange
from warpproof.verify.prover.trusted.translation.integers import Integers
from warpproof.verify.prover.trusted.translation.specification import Quantity, form_of
from warpproof.verify.prover.trusted.translation.theory import Theory

RANGES = {"x": (-8, 8), "y": (-2, 4)}
FORMS = [
    *(f"({{0}} {op} {{1}})" for op in ("+", "-", "*", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=")),
    *("(~{0})", "({0} % 5)", "({0} >> 1)", "abs({0})", "minimum({0}, {1})", "maximum({0}, {1})"),
    *("where({0}, {1}, {2})", "where({0} < {1}, {2}, {0})", "({0} < {1} <= {2})"),
]
PYTHON = {"minimum": min, "maximum": max, "where": lambda test, a, b: a if test else b}


def formula(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "y", "y", f"({rng.randint(-20, 20)})"])
    text = rng.choice(FORMS).format(*(formula(rng, rng.choice([0, depth - 1])) for _ in range(3)))
    return f"(0 + {text})"  # Python's ~ does not take the result of a comparison.


def disagreements(text):
    theory = Theory({name: InputRange(*limits) for name, limits in RANGES.items()}, normaliser := Normaliser())
    integers = Integers(theory, lambda: None)
    symbols = {name: np.array([Quantity(integers, theory.element(name, 0))], object) for name in RANGES}
    form = form_of(Formula(text).evaluate(symbols).item())
    for x, y in itertools.product(*(range(low, high + 1) for low, high in RANGES.values())):
        numbers = {"x": np.array([x], object), "y": np.array([y], object)}
        found = Point(normaliser.table, numbers).of(form), Formula(text).evaluate(numbers).item()
        if set(found) != {eval(text, PYTHON | {"x": x, "y": y})}:
            yield x, y


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 3000), marks=pytest.mark.slow)], ids=len)
def test_random_formulas(seeds):
    for seed in seeds:
        assert not list(disagreements(text := formula(random.Random(seed), 1 + seed % 3))), text


@pytest.mark.parametrize("form", FORMS)
def test_each_operation(form):
    assert not list(disagreements(form.format("x", "y", "3")))


def test_a_wrong_identity_is_noticed(monkeypatch):
    monkeypatch.setattr(Quantity, "common_bits", lambda a, b: a * b)
    assert list(disagreements("x ^ y"))


def elementwise(cuda_case, body, expect):
    source = f"__global__ void k(const int* a, const int* b, int* z) {{ int x = *a, y = *b; *z = {body}; }}"
    inputs = Input("x", "int32", [1], (-(10**8), 10**8)), Input("y", "int32", [1], (0, 3328))
    return cuda_case(source, *inputs, Output("z", "int32", [1], expect=expect), block=1)


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        ("x + (x >> 31 & 3329)", "where(x < 0, x + 3329, x)", "where(x <= 0, x + 3329, x)"),
        ("y - ((1664 - y) >> 31 & 3329)", "h = 3329 // 2; y - 3329 * (y > h)", "h = 3329 // 2; y - 3329 * (y >= h)"),
        ("abs(x) >= 130994", "abs(x) >= 2**17 - 78", "abs(x) > 2**17 - 78"),
        ("min(max(x, -77777), y)", "minimum(maximum(x, -77777), y)", "minimum(maximum(x, -77778), y)"),
        ("x == 87654321", "x == 87654321", "x == 87654320"),
        ("(x >> 4 & 0xf0f) | y << 12", "x >> 4 & 0xf0f | y << 12", "x >> 4 & 0xf0f | y << 11"),
        ("~x & -8", "~x & -8", "-x & -8"),
        ("x ^ 0x500", "x ^ 0x500", "x | 0x500"),
    ],
)
def test_a_kernel_is_proved_against_its_formula_and_not_a_near_one(cuda_case, body, right, wrong):
    result = prove(elementwise(cuda_case, body, right))
    assert result, result.message
    assert prove(elementwise(cuda_case, body, wrong)).verdict is Verdict.REFUTED
