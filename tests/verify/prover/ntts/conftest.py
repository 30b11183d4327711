import pytest

from warpproof.verify.prover import attempts
from warpproof.verify.prover.heuristics.hints import HintSearch


@pytest.fixture
def credulous(monkeypatch, blind):
    """The search takes every goal that bounds do not settle for true, so that only the checker can stop a proof."""

    def first_open(search):
        for target in search.analysis.targets:
            for goal in target.ranges:
                search.premises[goal] = search.analysis.normaliser.bound(goal.form).premises

    monkeypatch.setattr(HintSearch, "first_open", first_open)
    monkeypatch.setattr(attempts, "ATTEMPTS", attempts.ATTEMPTS[:1])
