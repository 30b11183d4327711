"""Whole grids of matrix products, proved in bulk."""

import pytest

from tests.mutants.grid_cases import FLAWS, product
from warpproof.verify import prove
from warpproof.verify.prover import proof

HALVES, SMALL = ("float16", "float32"), {"range": (-8, 8)}
RELU = {"FINISH": "max(sum + bias[column], SUM(0))"}
RIGHT = {
    "staged bytes": product("staged"),
    "padded tiles": product("tiled", ("uint8", "int32"), (40, 24, 70)),
    "shuffles": product("shuffled", ("int16", "int64"), (4, 8, 96)),
    "atomics": product("split", sizes=(8, 32, 70)),
    "float atomics": product("split", ("float32", "float32"), (8, 32, 70)),
    "f16 sums": product("staged", ("float16", "float16")),
    "bf16 against a reference": product("staged", ("bfloat16", "float32"), (32, 32, 80), expect="reference(y)"),
    "integers in floats": product("staged", HALVES, values=SMALL),
    "bias and relu": product("staged", macros=RELU, expect="maximum(a @ b.T + bias, 0)"),
    "real bias and relu": product("staged", HALVES, macros=RELU, expect="maximum((b @ a.T).T + bias, 0)"),
    "narrowed": product("staged", ("int8", "int32", "int16"), modulus=65536),
    "remainder": product("staged", ("uint8", "int32"), macros={"FINISH": "sum % 3329"}, expect="a @ b.T % 3329"),
    "short": product("tiled", sizes=(16, 16, 3)),
    "a slice": product("staged", slice="[3:40:2, ::-1]", expect="(a @ b.T)[3:40:2, ::-1]"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_product_is_proved(proof_of, name):
    result = proof_of(RIGHT[name])
    assert result.verdict == "proved" and result.classes, result.message


@pytest.mark.parametrize("flaw", FLAWS[:4])
def test_one_wrong_block_is_refuted_over_the_reals(proof_of, flaw):
    result = proof_of(product("staged", HALVES, macros={"FLAW": flaw, "BLOCK": 1}))
    assert result.verdict == "refuted" and "Rounding accounts for at most" in result.message, result.message


def test_a_large_refutation_says_which_tile_is_wrong(proof_of, monkeypatch):
    monkeypatch.setattr(proof, "_MOST_EXPLAINED_ELEMENTS", 0)
    result = proof_of(product("staged", macros={"FLAW": "LAST_STEP", "BLOCK": 1}))
    assert result.verdict == "refuted" and "in y[0:32, 32:64]" in result.message, result.message


WRONG = {
    "a transpose": product("staged", sizes=(64, 64, 64), expect="a @ b"),
    "swapped": product("staged", expect="b @ a.T"),
    "a square": product("staged", expect="a @ a.T"),
    "one term less": product("staged", expect="a[:, 1:] @ b[:, 1:].T"),
    "pairs crossed": product("staged", expect="a @ b[:, ::-1].T"),
    "sums that wrap": product("tiled", ("int16", "int32")),
    "a range too narrow": product("staged", range=(-96 * 127 * 128, 96 * 128 * 128 - 1)),
    "sums that round": product("staged", ("float16", "float16"), values=SMALL),
    "sums of floats that round": product("tiled", ("int16", "float32"), (16, 16, 8), values={"range": (0, 2049)}),
    "unsigned read as signed": product("staged").with_argument("a", dtype="uint8"),
    "bf16 read as f16": product("staged", HALVES).with_argument("b", dtype="bfloat16"),
    "the bias of a row": product("staged", macros=RELU, expect="maximum(a @ b.T + bias[:, None], 0)"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_near_miss_is_not_proved_even_without_trial_runs(proof_of, blind, name):
    assert proof_of(WRONG[name]).verdict == "undecided"


def test_the_headroom_follows_from_the_ranges_and_the_depth(proof_of):
    (row, *_) = proof_of(product("staged", values={"range": (-3, 5)})).headroom[::-1]
    assert (row.a.low, row.a.high, row.d.low, row.d.high) == (-3, 5, -15 * 96, 25 * 96)


def test_safety_needs_no_claim_and_finds_a_missing_barrier(proof_of):
    assert proof_of(product("staged", HALVES), safe=True).verdict == "proved"
    assert proof_of(product("staged", HALVES, macros={"FLAW": "NO_BARRIER", "BLOCK": 3}), safe=True).verdict == "fault"


def test_the_scripts_of_all_classes_are_written(proof_of, tmp_path):
    result = proof_of(product("staged", range=(-(2**21), 2**21)), smt=tmp_path / "smt")
    assert result and "(check-sat)" in "".join(file.read_text() for file in (tmp_path / "smt").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["large-gemm-256", "large-gemm-1024"])
def test_the_outside_products(shared, name):
    assert prove(shared / "reach" / "proved" / name)
