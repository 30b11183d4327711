"""The matrix of scheme, method and back end, and the files that it is written to."""

import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from warpproof.app.cli import cli
from warpproof.backends.devices.backend import Emulator
from warpproof.kernels import CUDA_FOLDER, recipes
from warpproof.kernels.whole import is_whole
from warpproof.model import UnsupportedError
from warpproof.schemes import SCHEMES, Scabbard, open_scheme
from warpproof.schemes.mldsa import coding
from warpproof.verify import conform
from warpproof.verify.conformance import Check, Report, Status, choice, suite
from warpproof.verify.conformance.documents import as_junit, as_page
from warpproof.verify.conformance.vectors import known_answers
from warpproof.verify.conformance.vectors.known_answers import QUICK_DIGESTS, check_accumulated, check_quickly

CELLS = [(name, method) for name in QUICK_DIGESTS for method in SCHEMES[name].methods(name)]


def test_every_scheme_has_a_known_answer():
    assert set(QUICK_DIGESTS) == {name for name in SCHEMES if not name.endswith("-KEX")}


def marked(name, method):
    """CI has each scheme by its first method, and each method at the first level that has it.

    Whole schemes take long in the emulator. tests/schemes compares a level of each with its default method.
    """
    methods = [other for each, other in CELLS if each == name]
    levels = [each for each, other in CELLS if other == method and SCHEMES[each] is SCHEMES[name]]
    is_in_ci = (method == methods[0] or name == levels[0]) and (name == "LAC128" or not is_whole(method))
    return pytest.param(name, method, marks=() if is_in_ci else pytest.mark.slow)


@pytest.mark.parametrize(("name", "method"), [marked(*cell) for cell in CELLS])
@pytest.mark.long
def test_each_cell_passes_on_the_emulator(name, method):
    check = check_quickly(open_scheme(name, method=method))
    assert check.status is Status.PASSED, check.detail


@pytest.mark.parametrize("name", known_answers.ACCUMULATED_DIGESTS)
@pytest.mark.long
def test_the_published_digests(name):
    assert check_accumulated(open_scheme(name)).status is Status.PASSED


@pytest.mark.parametrize(
    ("name", "method", "file", "old", "new"),
    [
        ("ML-KEM-512", "ml-cube", "ml_cube/mlkem.cu", "a_hat[i][row][column]", "a_hat[i][0][column]"),
        ("ML-KEM-512", "convkyber-2phase", "convkyber_2phase.cuh", "INVERSE_OF_128)", "1)"),
        ("Kyber512", "convkyber-3phase", "convkyber_3phase.cuh", "P1_PLAIN.load()", "P1.load()"),
        ("Kyber512", "convkyber-3phase-karatsuba", "limbs.cuh", "-h - l", "-h"),
        ("Kyber512", "scanning", "convkyber/scanning.cu", "bit_reverse(output, 7)", "output"),
        (
            "ML-DSA-44",
            "butterfly",
            "baselines/butterfly.cu",
            "multiply(high - low, zeta)",
            "multiply(low - high, zeta)",
        ),
        ("ML-DSA-44", "ml-cube", "mldsa_ring.cuh", "Field::scaled(Field::scaled(1))", "Field::scaled(1)"),
        ("Sable", "scabbard", "scabbard/scabbard.cu", "t < TERMS;", "t < TERMS - 16;"),
        ("Sable", "schoolbook", "baselines/schoolbook.cu", "t < 32", "t < 31"),
        ("Florete", "toeplitz", "convolution.cuh", " - sum(i + N + N / 2)", ""),
        ("Espada", "toeplitz", "toeplitz.cuh", "256 * high", "128 * high"),
        ("LAC128", "teslac", "teslac/teslac.cu", "at % 16 + N - first", "at % 16 - first"),
    ],
)
@pytest.mark.long
def test_breaking_a_kernel_fails_its_scheme(tmp_path, monkeypatch, name, method, file, old, new):
    copy = shutil.copytree(CUDA_FOLDER, tmp_path / "cuda")
    broken = copy / file
    assert broken.read_text().count(old) == 1
    broken.write_text(broken.read_text().replace(old, new))
    monkeypatch.setattr(recipes, "CUDA_FOLDER", copy)
    monkeypatch.setattr(recipes, "_compiled", {})
    monkeypatch.setattr(coding, "MOST_ATTEMPTS", 40)
    report = Report("", method)
    methods = suite.Methods(Emulator(), method, report.cells)
    assert [check.status for check in methods.check("", name, 1, lambda s: [check_quickly(s)])] == [Status.FAILED]
    assert report.matrix[0].status == "failed" and report.matrix[0].reason


@pytest.fixture
def quick_methods(monkeypatch):
    methods = Scabbard.methods
    monkeypatch.setattr(Scabbard, "methods", staticmethod(lambda name: [m for m in methods(name) if not is_whole(m)]))


@pytest.fixture
def short_suite(quick_methods, monkeypatch):
    """Two schemes, and of the rest of the built-in suite one kernel."""
    monkeypatch.setattr(known_answers, "QUICK_DIGESTS", {name: QUICK_DIGESTS[name] for name in ("Sable", "Espada")})
    monkeypatch.setattr(known_answers, "ACCUMULATED_DIGESTS", {})
    monkeypatch.setattr(choice, "BUILTIN_CASES", ["chain"])
    monkeypatch.setattr(suite, "_archived_jobs", lambda *_: [])


def test_the_command_writes_the_matrix_three_ways(short_suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPGPUSIM_ROOT", raising=False)
    result = CliRunner().invoke(cli, ["conform"])
    assert result.exit_code == 0 and "not run on gpgpusim, 5 cells" in result.stdout
    cells = json.loads((tmp_path / "warpproof-report" / "report.json").read_text())["matrix"]
    assert len(cells) == 5 * 5
    assert {(cell["status"], cell["reason"]) for cell in cells if cell["backend"] == "emulator"} == {("passed", "")}
    assert all(cell["status"] == "not run" and cell["reason"] for cell in cells if "amx" in cell["backend"])
    junit = ElementTree.parse(tmp_path / "warpproof-report" / "junit.xml")
    assert len(junit.findall(".//testcase")) == 1 + 25
    assert len(junit.findall(".//skipped")) == sum(cell["status"] == "not run" for cell in cells)
    assert (tmp_path / "warpproof-report" / "index.html").read_text().count("<tr>") == 1 + 5


class Faulty(Emulator):
    """Refuses one kernel, is inexact in another, and spoils a third."""

    def launch(self, kernel, launches, progress):
        if "schoolbook" in kernel.provenance.kernel:
            raise UnsupportedError("no <CUDA> cores")
        outcome = super().launch(kernel, launches, progress)
        if "espada" in kernel.provenance.kernel:
            outcome.outputs["c"] = outcome.outputs["c"] ^ 256
        return replace(outcome, caveats=("sums are rounded",) if "pack_left" in kernel.provenance.kernel else ())


def test_a_cell_is_passed_failed_or_not_run(short_suite):
    report = conform(backend=Faulty())
    assert [(cell.method, cell.status) for cell in report.matrix] == [
        ("toeplitz", "passed"),
        ("scabbard", "not run"),
        ("schoolbook", "not run"),
        ("toeplitz", "failed"),
        ("schoolbook", "not run"),
    ]
    assert not report and "sums are rounded" in report.matrix[1].reason
    assert len(ElementTree.fromstring(as_junit(report)).findall(".//failure")) == 1
    assert "no &lt;CUDA&gt; cores" in as_page(report)


def test_a_page_keeps_text_as_text():
    assert "<script>" not in as_page(Report("", None, [Check.of("<script>", "<script>", "<script>")]))


def test_a_method_applies_to_the_schemes_that_it_serves(quick_methods, shared):
    files = [shared / "vectors" / "rsp" / f"{name}.rsp" for name in ("LightSable", "Espada")]
    one, every = conform(files, method="scabbard"), conform(files[0], method="all")
    assert (one.passed, one.failed, one.skipped) == (20, 0, 20)
    assert [cell.passed for cell in every.matrix] == [20, 20, 20]


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "method"), [cell for cell in CELLS if not cell[0].startswith("ntru")])
def test_each_cell_passes_on_the_gpu(gpu, name, method):
    assert check_quickly(open_scheme(name, gpu, method)).status is Status.PASSED
