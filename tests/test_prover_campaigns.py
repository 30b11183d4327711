"""The outside claims, and a slice of the mutation campaign."""

import shutil
from pathlib import Path

import pytest
from mutants import campaign

from warpproof.kernels import find_case
from warpproof.verify import Verdict, prove

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


@pytest.mark.parametrize("verdict", ["proved", "refuted", "fault"])
def test_outside_claims_get_their_verdict_without_their_inputs(shared, tmp_path, verdict):
    copy = shutil.copytree(shared / "cases", tmp_path / "cases", ignore=shutil.ignore_patterns("*.npz", "instructions"))
    verdicts = {folder.name: prove(folder).verdict for folder in (copy / "claims" / verdict).iterdir()}
    assert set(verdicts.values()) == {verdict}, verdicts


@pytest.mark.parametrize(("name", "count"), [("chain", 20), ("mlkem-ntt", 8), (EXAMPLES / "gemm", 8)])
def test_no_wrong_mutant_is_proved(tmp_path, name, count):
    wrong = [(verdict, note) for is_wrong, verdict, note in campaign(find_case(name), count, tmp_path) if is_wrong]
    assert len(wrong) >= count // 2
    assert not [note for verdict, note in wrong if verdict not in (Verdict.REFUTED, Verdict.FAULT)]
