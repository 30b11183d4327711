import itertools

import pytest

from tests.mutants.seeded.grids import only_in_bulk
from warpproof.verify import prove
from warpproof.verify.prover import proof


@pytest.fixture(autouse=True)
def _in_bulk_at_any_size(monkeypatch):
    monkeypatch.setattr(proof, "is_large", lambda _: True)
    with only_in_bulk():
        yield


@pytest.fixture
def proof_of(tmp_path):
    """Of a `CaseText`."""
    numbers = itertools.count()
    return lambda text, **options: prove(text.saved(tmp_path / str(next(numbers))), **options)
