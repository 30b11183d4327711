"""The page of the papers' methods."""

from dataclasses import replace

import numpy as np
import pytest

from tests.app.visualizer.pages.visiting import grids, marked, numbers, tables, visit, words
from warpproof.app.visualizer.jobs.drafts.starts import starting_draft
from warpproof.app.visualizer.jobs.kernel_jobs import Warp, record, run_draft
from warpproof.app.visualizer.pages import methods
from warpproof.app.visualizer.pages.methods import METHODS
from warpproof.app.visualizer.panels.workbench.stepper import is_product


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.long
def test_a_methods_stages_cover_its_products(method):
    result = run_draft(lambda *_: None, starting_draft(method.case), "sm_90", 0)
    steps = record(lambda *_: None, result.run, Warp(method.launch), 0).steps
    assert result.word == "ran" and sum(map(is_product, steps)) == sum(stage.products for stage in method.stages)


def test_a_stage_shows_real_values_within_the_proved_bounds():
    app = visit("methods", method="scabbard", product=3)
    a, b, c, d = (numbers(grids(app)[name]) for name in "ABCD")
    assert d.any() and (a @ b + c == d).all()
    assert "**proved**" in words(app) and tables(app)[0][-1][2:4] == ["[-2,047, 2,047]", "[-1, 1]"]


@pytest.fixture
def unproved(monkeypatch):
    """The page without its proof, which takes the most time."""
    result_of = methods.result_of
    monkeypatch.setattr(
        methods, "result_of", lambda label, *job, **options: label != "Proving" and result_of(label, *job)
    )


def test_the_whole_result_stands_beside_the_claims_formula(unproved):
    app = visit("methods", method="teslac", stage="ends", polynomial=1)
    shown = {title: numbers(grid).ravel() for title, grid in grids(app).items()}
    whole = np.pad(np.convolve(shown["a"], shown["s"]), (0, 1))
    assert (shown["Before reduction"] == whole[:512] - whole[512:]).all()
    assert (shown["The kernel"] == shown["Before reduction"] % 251).all()
    assert (shown["The kernel"] == shown["The formula"]).all() and grids(app)["The kernel"][0][3].key == "c[0, 1, 3]"
    assert "c = negacyclic(a, s[:, None]) modulo 251" in words(app) and "all 1,024 elements of c agree" in words(app)


def test_elements_that_break_the_claim_are_marked(unproved, monkeypatch):
    draft = starting_draft("sable-scabbard")
    false = replace(draft, case=draft.case.replace("negacyclic(a, s)", "cyclic(a, s)"))
    monkeypatch.setattr(methods, "starting_draft", lambda _: false)
    app = visit("methods", method="scabbard", stage="ends")
    differing = np.argwhere(numbers(grids(app)["The kernel"]) != numbers(grids(app)["The formula"]))
    assert marked(grids(app)["The kernel"], "wrong") == list(map(tuple, differing)) and 0 < len(differing) < 256
    assert f"{len(differing)} of the 256 elements of c break it" in words(app) and "**right**" not in words(app)


@pytest.mark.long
@pytest.mark.parametrize("method", METHODS)
def test_each_method_agrees_with_its_formula(unproved, method):
    shown = grids(app := visit("methods", method=method, stage="ends"))
    assert "**right**" in words(app) and (numbers(shown["The kernel"]) == numbers(shown["The formula"])).all()
