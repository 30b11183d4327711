"""The outside claims, and the campaign of planted mutants: a slice of it, its power, and the whole."""

import shutil
from dataclasses import replace
from functools import cache

import pytest

from tests.mutants import FAMILIES, campaign
from tests.mutants.campaign import examine, examined, failures, plan, table
from tests.mutants.families import Kind
from warpproof.verify import Result, Verdict, prove
from warpproof.verify.prover import proof

MUTANTS = 2625
RARE = [name for name, family in FAMILIES.items() if family.kind is Kind.RARE]
# The prover spends from 5 to 20 s on the first mutant of each before it gives up.
COSTLY = dict.fromkeys(["launches", "division-by-zero", "overflow-in-the-reference"], pytest.mark.long)
COSTLY |= dict.fromkeys(["built-in-range-too-wide", "bits-mixed-rounds", "examples"], pytest.mark.long)
COSTLY |= dict.fromkeys(["secret-divided-rarely", "ntt-lost-product", "bits-wide-condition"], pytest.mark.long)
COSTLY |= dict.fromkeys(["built-in", "hash", "fault-in-the-reference"], pytest.mark.slow)


@pytest.mark.parametrize("verdict", ["proved", "refuted", "fault"])
def test_outside_claims_get_their_verdict_without_their_inputs(shared, tmp_path, verdict):
    copy = shutil.copytree(shared / "cases", tmp_path / "cases", ignore=shutil.ignore_patterns("*.npz", "instructions"))
    verdicts = {folder.name: prove(folder).verdict for folder in (copy / "claims" / verdict).iterdir()}
    assert set(verdicts.values()) == {verdict}, verdicts


@cache
def sliced(name):
    """The first mutant of a family, then its twin. Rules are quick to check, so they get a second pair."""
    return list(plan([FAMILIES[name]], most=1 if name in RARE else 2))


def always_answer(monkeypatch, verdict):
    monkeypatch.setattr(proof._Prover, "_prove", lambda _: Result(verdict, "Nothing was checked.", None, 0.0))


@pytest.mark.parametrize("name", [pytest.param(name, marks=COSTLY.get(name, ())) for name in FAMILIES])
def test_no_mutant_is_proved_and_every_twin_is(name):
    assert not failures(examined(sliced(name)))


def test_the_campaign_fails_a_prover_that_proves_everything_even_after_its_random_inputs(monkeypatch):
    always_answer(monkeypatch, Verdict.PROVED)
    trials = [examine(replace(sliced(name)[0], probes=True)) for name in RARE]
    # An input at the ends of the ranges may meet a corner by luck.
    assert sum(trial.failure == "FALSE PROOF" for trial in trials) >= 0.9 * len(RARE), table(trials)


def test_the_campaign_fails_a_prover_that_proves_everything_on_each_rule_that_loading_does_not_check(monkeypatch):
    always_answer(monkeypatch, Verdict.PROVED)
    rules = [name for name, family in FAMILIES.items() if family.kind is Kind.RULE and not family.may_be_refused]
    assert {name: examine(sliced(name)[0]).failure for name in rules} == dict.fromkeys(rules, "FALSE PROOF")


def test_the_campaign_fails_a_prover_that_proves_nothing(monkeypatch):
    always_answer(monkeypatch, Verdict.UNDECIDED)
    mutant, twin = examined(sliced("last-subtraction"))
    assert mutant.failure is None and "twin is not proved" in twin.failure


def test_a_time_out_does_not_count_as_stopping_a_mutant(monkeypatch):
    monkeypatch.setattr(campaign, "TIMEOUT", 1e-9)
    assert examine(sliced("last-subtraction")[0]).failure.startswith("timed out")


def test_a_mutant_must_load_and_be_wrong_on_its_witness_but_not_on_an_ordinary_input():
    mutant, twin = sliced("last-subtraction")
    for case, failure in [
        (mutant.case.with_settings(kernel="absent"), "refused"),
        (mutant.case.with_argument("y", expect="0"), "ordinary input"),
    ]:
        assert failure in examine(replace(mutant, case=case)).failure
    assert "witness does not break it" in examine(replace(mutant, case=twin.case)).flaw


def test_the_seed_decides_the_mutants():
    def texts(seed):
        return [trial.case.text for trial in plan([FAMILIES["division-by-zero"]], seed, most=3)]

    assert texts(1) == texts(1) != texts(2)
    assert sum(family.count for family in FAMILIES.values()) == MUTANTS


@pytest.mark.slow
def test_none_of_all_the_mutants_is_proved():
    trials = list(examined(plan(FAMILIES.values()), jobs=2))
    assert len({trial.case.text for trial in trials if not trial.is_twin}) == MUTANTS
    assert not failures(trials), table(trials)
