"""Random formulas, taken apart and unfolded, against their ordinary evaluation."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.case_text import CaseText, buffer, output
from warpproof.backends import random_inputs
from warpproof.backends.cases.claims.language import Formula, reference_name
from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover import proof
from warpproof.verify.prover.trusted.bulk.formulas import Formulas
from warpproof.verify.prover.trusted.bulk.reduction import Reduction

from .leaves import evaluated

_FIXED = np.arange(12).reshape(3, 4) % 5 - 1
_ARGUMENTS = {
    "a": buffer("int8", 3, 4),
    "b": buffer("uint16", 4, 4),
    "c": buffer("int32", 2, 4, 3, range=(-999, 9999)),
    "v": buffer("uint8", 4),
    "w": buffer("int16", 3, 4, data=_FIXED.tolist()),
    "n": {"dtype": "int32", "value": 2},
    "y": output("int32", 576, data=0, expect="0"),
}
_CODE = ".version 8.5\n.target sm_90\n.address_size 64\n.entry k() { ret; }"
_MOVES = (
    *(
        "{}.T",
        "{}[::-1]",
        "{}[..., 1:]",
        "{}[:n]",
        "{}[-1]",
        "{}[None]",
        "{}[..., None]",
        "{}[:, None]",
        "{}[..., ::n]",
    ),
    *(
        "reshape({}, -1)",
        "{}.reshape(n, -1)",
        "reshape({}, (-1, 4))",
        "transpose({}, 1, 0, 2)",
        "{}.transpose(2, 0, 1)",
    ),
)
_SUMS = (
    *["({} @ {})"] * 6,
    *("sum({})", "sum({}, 0)", "{}.sum(axis=-1)", "sum({} * {}, axis=1)", "({} * {}).T.sum(-1)", "sum({} ** 2, n - 2)"),
)
_POINTWISE = (
    *("({} + {})", "({} - n * {})", "({} * {})", "(-{})", "({} % (n + 5))", "({} ** n)", "abs({})", "({} >> 1)"),
    *("maximum({}, {})", "where({} < {}, n, 7)", "(0 < {} <= {})", "({} ^ 5)", *_MOVES),
)


def _grown(rng, forms, pool, values, count):
    """Formulas that have a value, each from the pool or from earlier ones."""
    made = []
    while len(made) < count:
        text = rng.choice(forms).format(*rng.choices(pool + (made if forms is not _SUMS else []), k=2))
        try:
            size = Formula(text).evaluate(values).size
        except proof.InputError:
            continue
        made += [text] if size and 576 % size == 0 else []
    return made


def _formula(rng, values):
    arrays = [*"abcvw", *_grown(rng, _MOVES, [*"abcvw"], values, 4)]
    sums = _grown(rng, _SUMS, arrays, values, 2)
    text = _grown(rng, _POINTWISE, [*sums, *sums, rng.choice(arrays)], values, 3)[-1]
    return f"t = {sums[0]}; {text.replace(sums[0], 't')}" if rng.random() < 0.5 else text


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    names = [name for name in _ARGUMENTS if name != "n"]
    parameters = ", ".join(f".param .u{32 if name == 'n' else 64} {name}" for name in (*names, "n"))
    case = CaseText("k.ptx", _CODE.replace("()", f"({parameters})"), _ARGUMENTS, {"args": [*names, "n"]})
    case = case.saved(tmp_path_factory.mktemp("formulas"))
    return proof._Prover(case, None, Deadline(900), None, lambda *_: None).subject, random_inputs(case, 0)


def is_kept(setting, seed):
    """Whether the formula of each class has the claim's values. None if it is not followed."""
    (subject, inputs), rng = setting, random.Random(seed)
    scalars = {"n": np.array(2, object)}
    values = {name: array.astype(object) for name, array in (inputs | {"w": _FIXED}).items()} | scalars
    text = _formula(rng, values)
    expected = Formula(text).evaluate(values)
    # The claim is about some rows of y, and the formula is broadcast over them.
    shape = (576 // expected.size, *expected.shape)
    (claim,), (*others, y) = subject.claim.outputs, subject.plan.arguments
    claim = replace(claim, shape=shape, expect=text, slice=f"[::-{max(1, shape[0] - 1)}]")
    plan = replace(subject.plan, arguments=(*others, replace(y, shape=shape)))
    subject = replace(subject, plan=plan, claim=replace(subject.claim, outputs=(claim,)))
    try:
        classes = list(evaluated(Reduction(subject, lambda: None, lambda *_: None), rng.choice((0, 4)), inputs))
    except GaveUp:
        return None
    assert sorted(np.concatenate([small.positions for small, *_ in classes])) == sorted(claim.claimed)
    for small, _, parts in classes:
        named = {reference_name(name): array.astype(object) for name, array in parts.items()}
        found = Formula(small.subject.claim.outputs[0].expect).evaluate(named | scalars)
        if (found != np.broadcast_to(expected, shape).flat[small.positions]).any():
            return False
    return True


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 300), marks=pytest.mark.slow)], ids=len)
def test_a_formula_keeps_its_values(setting, seeds):
    results = {seed: is_kept(setting, seed) for seed in seeds}
    assert not [seed for seed, result in results.items() if result is False]
    assert list(results.values()).count(True) > len(seeds) * 0.8


def test_a_product_of_the_wrong_axes_is_noticed(setting, monkeypatch):
    product = Formulas._matrix_product
    monkeypatch.setattr(Formulas, "_matrix_product", lambda self, a, b: product(self, a, b.moved(np.flip)))
    assert any(is_kept(setting, seed) is False for seed in range(25))
