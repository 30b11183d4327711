"""Generated campaigns: against mock devices that are wrong on purpose, and against a GPU where there is one."""

import errno
import re

import numpy as np
import pytest
from click.testing import CliRunner

from warpproof.app.cli import cli
from warpproof.backends import compile_case
from warpproof.backends.devices.backend import Emulator
from warpproof.model import ARCHITECTURES, SM_90, Fault, FaultKind, InputError
from warpproof.model.architectures import find_architecture
from warpproof.verify import conform
from warpproof.verify.conformance import Campaign, Status, suite
from warpproof.verify.conformance.campaign import CampaignRun
from warpproof.verify.conformance.generated.hopper.copies import random_copy
from warpproof.verify.conformance.generated.lanes import lane_trials
from warpproof.verify.conformance.generated.programs import program_trial
from warpproof.verify.conformance.recordings import recorder

LOAD = "wmma.load.a.sync.aligned.row.m16n16k16"


class WrongDevice(Emulator):
    """The emulator, with one mistake in each kind of case."""

    name = "mock"

    def run(self, case, inputs):
        text = case.sources[0].read_text()
        case.sources[0].write_text(text.replace("  min.s64 %d", "  max.s64 %d"))
        outputs = super().run(case, inputs)
        case.sources[0].write_text(text)
        if "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16" in text:
            outputs["d"][0, 13, 1] ^= 1 << 16
        if re.search(rf"{LOAD}(\.\w+)?\.s8", text):
            outputs["d"] = outputs["d"][..., ::-1]
        if re.search(r"wmma\.store\.d\.sync\.aligned\.col\.m8n8k32", text):
            outputs["d"][0, 5, 2] ^= 1
        if "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16" in text and len(inputs.get("a", ())) == 1:
            outputs["d"][0, 70, 3] ^= 1
        if re.search(r"mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f16.*, 1;", text):
            outputs["d"][0, 13, 1] ^= 1 << 16
        if "what = tensor.xor.2d.u64 " in text:
            outputs["t"][5] ^= 1
        if "m" in outputs and ", debug" not in text:
            outputs["d"][0, 3, 6] ^= 1
        return outputs


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    return conform(backend=WrongDevice(), campaign=Campaign(seed=5, results=1, programs=1, record=folder)), folder


def failures(report):
    return {check.name: check.detail for check in report.checks if check.status is Status.FAILED}


# The places are those of the PTX manual's figures for mma.m16n8k16 and mma.m8n8k32.
PLACES = {
    "mma.m16n8k16.row.col.f16.f16.f16.f16": r"warp 0, lane 13, register 1, bits 16-31, which hold D\[11, 3\]",
    "mma.sp.m16n8k32.f16.f16.f16-ordered-1": r"block 0, lane 13, register 1, bits 16-31, which hold D\[11, 3\]",
    "wgmma.f32.bf16.bf16-registers-0": r"block 0, lane 70, register 3, bits 0-31, which hold D\[41, 5\]",
    "tensor.xor.2d.u64": r"t\[5\] after tensor.xor.2d.u64 of the box \[16, \d+\] at \[0, 0\]",
    "wmma.store.d.col.m8n8k32.s32": r"the word stored from lane 10, register 1, bits 0-31, which hold D\[2, 5\]",
    "wmma.load.a.row.m16n16k16.s8": r"warp 0, lane 0, register 0, bits \d+-\d+, which hold A\[0, \d\]",
    "integer.min": r"warp 0, lane \d+, %d\d+ of `min.s64 %d\d+, 0x\w+, 0x\w+`",
    "program.5.0": "block 0, warp 0, lane 3, %r2",
}


@pytest.mark.long
def test_a_wrong_device_fails_where_it_is_wrong_and_nowhere_else(wrong):
    report, _ = wrong
    found = failures(report)
    assert not report and not report.skipped and found.keys() == {*PLACES, f"{LOAD}.s8"}
    for name, place in PLACES.items():
        assert re.search(place, found[name]), found[name]
    assert [name for name, detail in found.items() if "suspect the assembler" in detail] == ["program.5.0"]


@pytest.mark.long
def test_an_unknown_layout_is_measured(wrong):
    report, _ = wrong
    assert (
        "lane 0, register 0, index 0 holds element [8, 0], but the table has [0, 0]" in failures(report)[f"{LOAD}.s8"]
    )
    layouts = report.campaign["layouts"]
    assert layouts[f"{LOAD}.u8"] == "c4 c8 r1 r2 r4 | c1 c2 r8"
    assert layouts[f"{LOAD}.s8"][1] == [132, 133, 134, 135, 4, 5, 6, 7]


@pytest.mark.long
def test_the_report_says_what_ran(wrong):
    campaign = wrong[0].as_json()["campaign"]
    assert (campaign["device"], campaign["seed"]) == (WrongDevice().description, 5)
    assert campaign["versions"]["numpy"] == np.__version__
    assert all(campaign["compared"].values())


@pytest.mark.long
def test_recordings_fail_in_the_same_places_without_the_device(wrong):
    report, folder = wrong
    replayed = conform([folder / name for name in (*PLACES, "integer.max")])
    assert replayed.passed == 1
    for name, detail in zip(PLACES, failures(replayed).values(), strict=True):
        assert failures(report)[name].startswith(
            detail.removeprefix("as sm_90a, ").replace("recorded", "on the device")
        )


class RightDevice(Emulator):
    name = "mock"


@pytest.mark.long
def test_a_seed_gives_the_same_archive_each_time(tmp_path):
    archives = [tmp_path / f"{n}.tar.xz" for n in range(3)]
    for archive, seed in zip(archives, (1, 1, 2)):
        assert conform(backend=RightDevice(ARCHITECTURES["sm_75"]), campaign=Campaign(seed, 0, 2, archive))
    assert archives[0].read_bytes() == archives[1].read_bytes() != archives[2].read_bytes()
    assert conform(archives[0], arch="sm_75").passed == conform(archives[0]).passed == 2
    with pytest.raises(InputError, match="exists already"):
        conform(backend=RightDevice(), campaign=Campaign(record=archives[0]))


@pytest.mark.parametrize("stage", ["a job's files", "the archive"])
def test_a_recording_that_cannot_be_written_does_not_hide_the_result(tmp_path, monkeypatch, stage):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def keep_onto_a_file(self, files, keep=recorder.Recorder.keep):
        self._folder.touch()
        keep(self, files)

    monkeypatch.setattr(suite, "open_backend", lambda *_: RightDevice(ARCHITECTURES["sm_75"]))
    if stage == "the archive":
        monkeypatch.setattr(recorder, "pack", full)
    else:
        monkeypatch.setattr(recorder.Recorder, "keep", keep_onto_a_file)
    options = ["--backend", "gpu", "--results", "0", "--programs", "1", "--record", str(tmp_path / "r.tar.xz")]
    result = CliRunner().invoke(cli, ["conform", *options])
    assert result.exit_code == 2 and " passed, 0 failed" in result.stdout and "cannot write" in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_empty_folder_that_is_recorded_into_keeps_its_mode(tmp_path):
    (folder := tmp_path / "kept").mkdir(0o710)
    assert conform(backend=RightDevice(ARCHITECTURES["sm_75"]), campaign=Campaign(0, 0, 1, folder))
    assert folder.stat().st_mode & 0o777 == 0o710 and 'arch = "sm_75"' in next(folder.glob("*/case.toml")).read_text()


def test_a_device_fault_is_a_failure():
    class FaultyDevice(RightDevice):
        def run(self, case, inputs):
            raise Fault(FaultKind.DEVICE, "it stopped")

    report = conform(backend=FaultyDevice(), campaign=Campaign(results=0, programs=3))
    assert report.failed > 3 and not report.passed + report.skipped


@pytest.mark.parametrize(
    "arch", ["sm_75", *(pytest.param(arch, marks=pytest.mark.long) for arch in ("sm_80", "sm_89"))]
)
def test_an_older_gpu_is_given_only_what_it_has(tmp_path, arch):
    architecture = ARCHITECTURES[arch]
    for make in lane_trials(architecture, 0, 1):
        assert compile_case(make().write_kernel(tmp_path, architecture), architecture).caveats == ()


@pytest.mark.parametrize("arch", ["sm_90a", "sm_100f", "sm_103", "sm_121"])
def test_a_newer_gpu_gets_a_version_of_ptx_that_has_it(tmp_path, arch):
    architecture = find_architecture(arch)
    case = program_trial(architecture, 0, 0).write_kernel(tmp_path, architecture)
    assert f".target {arch}\n" in compile_case(case, architecture).ptx


def test_random_copies_raise_no_fault_and_have_every_trait(tmp_path):
    trials = [random_copy(99, number) for number in range(32)]
    for trial in trials:
        outputs = Emulator().run(trial.write_kernel(tmp_path, SM_90), trial.inputs)
        assert not outputs.caveats and np.all(outputs.get("done", 1))
    wanted = [
        "edges",
        "ragged",
        "swizzle",
        "short-rows",
        "-steps",
        "nan",
        "multicast",
        "device-map",
        "1d",
        "5d",
        "bulk.",
    ]
    assert [word for word in wanted if not any(word in trial.legend["what"] for trial in trials)] == []


def test_only_hopper_gets_warpgroup_products_and_copies(tmp_path):
    def stages(arch):
        run = CampaignRun(Campaign(results=1, programs=0, copies=1), RightDevice(ARCHITECTURES[arch]), tmp_path, None)
        return {stage for stage, _ in run.jobs()}

    assert stages("sm_90") - stages("sm_100") == {"warpgroup products", "copies", "random copies"}
    assert stages("sm_80") - stages("sm_75") == {"sparse products"}


@pytest.mark.long
def test_random_programs_raise_no_fault_and_use_every_kind_of_statement(tmp_path):
    texts = []
    for number in range(25):
        trial = program_trial(SM_90, 99, number)
        Emulator().run(trial.write_kernel(tmp_path, SM_90), trial.inputs)
        texts.append(trial.ptx(SM_90))
    wanted = ["call ", "atom.", "red.global", "bar.arrive", "bar.red", "bar.warp", "shfl.", "vote.", "mma.", "cp.async"]
    assert [word for word in wanted if word not in "".join(texts)] == []


@pytest.mark.gpu
def test_a_campaign_on_the_gpu(gpu):
    report = conform(backend=gpu, campaign=Campaign(seed=2024, results=100_000, programs=20))
    assert failures(report) == {} and report.passed > 200 and not report.skipped
