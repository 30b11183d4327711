"""Code about bits as libraries write it, against plain versions."""

from pathlib import Path

import pytest

from tests.verify.prover.soundness.test_soundness import cvc5_answers
from warpproof.backends import Case, Input, Output, Reference
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.trusted.checker.obligations import ObligationKind

HERE = Path(__file__).parent
PAIRS = (
    "sha256 chacha crc transpose reversal population carry_save gf256 e2m1 binomial3 bytewise masked_choice carryless"
)
LONG = {"transpose"}


def idiom(pair, bug=0):
    arguments = [Input("x", "uint32", [16]), Output("y", "uint32", [16], expect="reference(y)")]
    defines = {"PAIR": pair, "BUG": bug}
    return Case(HERE / "idioms.cu", arguments, kernel="fast", block=1, defines=defines, reference=Reference("plain"))


def keccak(kernel, threads, rounds):
    arguments = [Input("x", "uint64", [25]), Output("y", "uint64", [25], expect="reference(y)")]
    keys = {"kernel": kernel, "block": threads, "defines": {"ROUNDS": rounds}, "reference": Reference("lanes", block=1)}
    return Case(HERE / "keccak.cu", arguments, **keys)


MARKED = [pytest.param(pair, marks=pytest.mark.long if pair in LONG else pytest.mark.slow) for pair in PAIRS.split()]


@pytest.mark.parametrize("pair", MARKED)
def test_an_idiom_is_proved(pair):
    result = prove(idiom(pair))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize("pair", MARKED)
def test_an_idiom_that_is_seldom_wrong_is_not_proved(pair):
    assert prove(idiom(pair, bug=1)).verdict in (Verdict.REFUTED, Verdict.UNDECIDED)


@pytest.mark.parametrize(
    ("kernel", "threads"),
    [
        pytest.param("pairs<false>", 1, marks=pytest.mark.long),
        pytest.param("across_a_warp", 32, marks=pytest.mark.long),
        pytest.param("pairs<true>", 1, marks=pytest.mark.slow),
        pytest.param("bit_by_bit", 64, marks=pytest.mark.slow),
    ],
)
def test_rounds_of_keccak_are_proved_however_the_state_is_cut(kernel, threads):
    result = prove(keccak(kernel, threads, rounds=2))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.long
def test_cvc5_rechecks_the_rules_and_rejects_a_changed_one(tmp_path):
    result = prove(keccak("pairs<false>", 1, rounds=1), smt=tmp_path)
    assert result.verdict is Verdict.PROVED and result.obligations["bits"]
    for kind in ObligationKind:
        answers = cvc5_answers(tmp_path / f"{kind}.smt2")
        assert set(answers) <= {"unsat"} and len(answers) >= result.obligations.get(kind, 0), kind
    rules = tmp_path / "bits.smt2"
    rules.write_text(rules.read_text().replace("bvxor", "bvor", 1))
    assert "sat" in cvc5_answers(rules)
