"""Formulas about bits, followed on words."""

import itertools
import random

import numpy as np
import pytest

from warpproof.backends import Input, Output
from warpproof.backends.cases.claims.language import Formula
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.heuristics.bits.simulation import evaluate
from warpproof.verify.prover.trusted.translation.word_claims import ClaimedWord
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

RANGES = [(-5, 3), (0, 6), (0, 2**64 - 1), (-(2**63), 2**63 - 1), (0, 2**32 - 1), (-9, -2)]
FORMS = [
    *(f"({{0}} {op} {{1}})" for op in ("+", "-", "*", "&", "|", "^", "&", "|", "^", "<", "==")),
    *(f"({{0}} {op} {n})" for op in ("<<", ">>") for n in (1, 31, 63, 70)),
    *(f"({{0}} {op} {n})" for op in ("%", "//") for n in (1, 5, 8, 2**64, 2**64 + 1, 2**70)),
    *("(~{0})", "(-{0})"),
]


def formula(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "y", "y", f"({rng.choice([-3, 0, 6, 2**63, 2**64 - 1, -(2**65)])})"])
    return f"(0 + {rng.choice(FORMS).format(*(formula(rng, rng.choice([0, depth - 1])) for _ in 'ab'))})"


def outcome(seed):
    """Whether the formula's word has Python's value at the ends of the ranges and between. None if it has no word."""
    rng, words = random.Random(seed), SymbolicWords()
    text, ranges = formula(rng, 1 + seed % 3), {name: rng.choice(RANGES) for name in "xy"}
    symbols = {name: ClaimedWord(words, words.term("input", 64, (), (name, 0)), *ranges[name]) for name in ranges}
    try:
        word = symbols["x"].like(Formula(text).evaluate({n: np.array([s], object) for n, s in symbols.items()}).item())
    except TypeError:
        return None
    picks = ([low, high, low + 1, max(low, min(high, 0)), rng.randint(low, high)] for low, high in ranges.values())
    points = list(itertools.product(*picks))
    values = {symbols[name].term: np.array([p[i] % 2**64 for p in points], np.uint64) for i, name in enumerate("xy")}
    for term in words.terms:
        if term.op == "const":
            values[term] = np.full(len(points), term.detail, np.uint64)
        elif term.args:
            values[term] = evaluate(term, [values[arg] for arg in term.args])
    exact = [eval(text, {"x": x, "y": y}) for x, y in points]
    return [x % 2**64 for x in exact] == values[word.term].tolist() and all(word.low <= x <= word.high for x in exact)


def test_a_word_has_the_low_bits_and_the_range_of_its_formula():
    outcomes = [outcome(seed) for seed in range(1500)]
    assert False not in outcomes and outcomes.count(True) > 900


def test_a_shift_of_a_value_that_no_word_holds_would_be_noticed(monkeypatch):
    monkeypatch.setattr(ClaimedWord, "whole", property(lambda self: self))
    assert any(outcome(seed) is False for seed in range(1500))


KERNEL = "__global__ void k(const {0}* x, {0}* y) {{ {0} a = x[0], b = x[1], c = x[2], d = x[3], e = x[4]; *y = {1}; }}"
NAMES = "a = x[0]; b = x[1]; c = x[2]; d = x[3]; e = x[4]; "


@pytest.mark.parametrize(
    ("dtype", "body", "right", "wrong"),
    [
        ("uint32", "(e ^ b) ^ (c ^ (a ^ d))", "a ^ b ^ c ^ d ^ e", "a ^ b ^ c ^ d ^ e ^ (a == 123456789)"),
        ("int32", "c ^ a & (b ^ c)", "a & b | ~a & c", "(a & b | ~a & c) % 2**32"),
        (
            "uint64",
            "a ^ ~b & (c << 1 | c >> 63) ^ d",
            "d ^ (c >> 63 | c << 1) % 2**64 & ~b ^ a",
            "d ^ (c >> 63 | c << 1) % 2**64 & ~b ^ a ^ (c % 2**32 == 77)",
        ),
    ],
    ids=["parity", "choice", "chi"],
)
def test_a_kernel_is_proved_against_its_formula_and_not_a_near_one(cuda_case, dtype, body, right, wrong):
    source = KERNEL.format({"uint32": "unsigned", "int32": "int", "uint64": "size_t"}[dtype], body)
    for expect, verdict in ((right, Verdict.PROVED), (wrong, Verdict.REFUTED)):
        result = prove(
            cuda_case(source, Input("x", dtype, [5]), Output("y", dtype, [1], expect=NAMES + expect), block=1)
        )
        assert result.verdict is verdict, result.message
