"""The Hopper cases that were recorded or written elsewhere."""

import shutil

import pytest

from warpproof.backends import load_case, run
from warpproof.backends.files import read_arrays
from warpproof.verify import prove


@pytest.fixture
def hopper(shared):
    if not (shared / "hopper").is_dir():
        pytest.skip("the outside Hopper cases (../shared/hopper) are not present")
    return shared / "hopper"


@pytest.mark.long
@pytest.mark.parametrize("kind", ["instructions", "programs"])
def test_recordings_are_met_bit_for_bit(hopper, kind):
    folders = sorted((hopper / kind).iterdir())
    assert folders
    for folder in folders:
        outputs, recorded = run(folder, read_arrays(folder / "inputs.npz")), read_arrays(folder / "recorded.npz")
        assert recorded and all(outputs[name].tobytes() == recorded[name].tobytes() for name in recorded), folder.name


@pytest.mark.parametrize(
    "verdict", ["fault", *(pytest.param(v, marks=pytest.mark.long) for v in ("proved", "refuted"))]
)
def test_claims_get_their_verdict_without_their_inputs(hopper, tmp_path, verdict):
    copy = shutil.copytree(hopper / "claims" / verdict, tmp_path / verdict, ignore=shutil.ignore_patterns("*.npz"))
    cases = {folder.name: load_case(folder) for folder in copy.iterdir()}
    verdicts = {
        name: prove(case, safe=not any(o.has_claim for o in case.outputs)).verdict for name, case in cases.items()
    }
    assert set(verdicts.values()) == {verdict}, verdicts
