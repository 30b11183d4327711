"""The recording of an H100 covers what the tables say is recorded, and pins the model."""

import json
import re
from dataclasses import replace

import pytest

from tests.verify.conformance.outcomes import command
from warpproof.model import SM_90
from warpproof.model.layouts.lookup import find_layouts, list_layouts
from warpproof.model.numerics import ACCUMULATIONS
from warpproof.model.numerics.accumulation import WARPGROUP_ACCUMULATIONS
from warpproof.verify import conform
from warpproof.verify.conformance import choice
from warpproof.verify.conformance.generated.differences import read_legend
from warpproof.verify.conformance.generated.hopper.copies import copy_form_trials
from warpproof.verify.conformance.generated.hopper.sparse import sparse_trials
from warpproof.verify.conformance.generated.hopper.warpgroups import warpgroup_trials
from warpproof.verify.conformance.generated.lanes import lane_trials
from warpproof.verify.conformance.generated.matrices import matrix_trials
from warpproof.verify.conformance.vectors import known_answers


@pytest.mark.long
def test_the_built_in_suite_replays_an_h100(recordings, tmp_path, monkeypatch):
    """Its kernels, digests and cells have tests of their own, so few are run here."""
    monkeypatch.setattr(choice, "BUILTIN_CASES", ["mlkem-ntt"])
    monkeypatch.setattr(known_answers, "ROUNDS", known_answers.FEW_ROUNDS)
    monkeypatch.setattr(known_answers, "ACCUMULATED_DIGESTS", {"ML-KEM-512": known_answers.QUICK_DIGESTS["ML-KEM-512"]})
    result = command("--report", tmp_path / "report.json", "--method", "scabbard")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (result.exit_code, report["failures"], report["skips"]) == (0, [], [])
    assert f"passed: {len(list(recordings.iterdir()))} in built-in H100 recordings" in result.stdout


def test_what_the_tables_call_recorded_is_in_the_recording(recordings):
    assert all("NVIDIA H100" in case.read_text() for case in recordings.glob("*/case.toml"))
    legends = [read_legend(kernel.read_text()) for kernel in recordings.glob("*/kernel.ptx")]
    mnemonics = {legend.get("registers") or legend.get("memory") for legend in legends} - {None}
    for kernel in recordings.glob("*/kernel.ptx"):
        mnemonics |= set(re.findall(r"\b(?:wgmma\.mma_async|mma\.sp)\S+", kernel.read_text()))

    def at_any_width(entries):
        return {re.sub(r"m64n\d+", "m64", entry.name) for entry in entries}

    assert at_any_width(map(find_layouts, mnemonics)) >= at_any_width(list_layouts())


def test_the_recording_has_every_case_that_a_campaign_makes(recordings):
    """If this fails, record again as docs/conformance.md says."""
    legends = {(trial := make()).name: trial.legend for make in matrix_trials(SM_90, 0, 1) + lane_trials(SM_90, 0, 1)}
    recorded = {file.parent.name: read_legend(file.read_text()) for file in recordings.glob("*/kernel.ptx")}
    assert [name for name, legend in legends.items() if recorded.get(name) != legend] == []
    makers = sparse_trials(SM_90, 0, 1) + warpgroup_trials(0, 1) + copy_form_trials(0)
    assert [name for make in makers if (name := make().name) not in recorded] == []


@pytest.mark.parametrize("step", [-1, 1])
@pytest.mark.parametrize(
    ("name", "parameter"),
    [(name, parameter) for name in ("f16", "bf16", "tf32") for parameter in ("fraction_bits", "lowest_exponents")],
)
def test_the_recording_pins_each_parameter_of_accumulation(recordings, monkeypatch, name, parameter, step):
    right = ACCUMULATIONS[90][name]
    wrong = right.fraction_bits + step if parameter == "fraction_bits" else [e + step for e in right.lowest_exponents]
    monkeypatch.setitem(ACCUMULATIONS[90], name, replace(right, **{parameter: wrong}))
    assert conform(recordings.glob(f"mma.m16n8k8.row.col.*.{name}.{name}.*")).failed


@pytest.mark.parametrize(
    ("pattern", "name", "wrong"),
    [
        ("f32.e4m3.e4m3-shared", "e4m3", {"block": 16}),
        *(
            ("f32.e4m3.e4m3-shared", "e4m3", {key: bits})
            for key in ("fraction_bits", "sum_fraction_bits")
            for bits in (12, 14)
        ),
        *(("f16.e5m2.e?m?-shared", "e5m2", {"fraction_bits": bits}) for bits in (12, 14)),
        *(
            ("*-threshold", name, {"lowest_exponents": lowest})
            for name in ("f16", "bf16", "tf32")
            for lowest in ((-134, -22), (-132, -20))
        ),
    ],
)
def test_the_recording_pins_how_wgmma_accumulates(recordings, monkeypatch, pattern, name, wrong):
    monkeypatch.setitem(WARPGROUP_ACCUMULATIONS, name, replace(WARPGROUP_ACCUMULATIONS[name], **wrong))
    assert conform(recordings.glob(f"wgmma.{pattern}-0")).failed
