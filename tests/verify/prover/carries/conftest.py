import pytest

from tests.mutants.campaign import without_probes
from warpproof.verify.prover import attempts


@pytest.fixture
def unaided(monkeypatch, blind):
    """No input is run or looked for, and the slower attempts that follow the one for wide arithmetic are left out."""
    monkeypatch.setattr(attempts, "ATTEMPTS", attempts.ATTEMPTS[:1])
    with without_probes():
        yield
