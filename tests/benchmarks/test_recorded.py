"""The figures that the package ships, against the manual's tables and the papers' text."""

import re
from pathlib import Path

import pytest

from warpproof.app.results import figures
from warpproof.benchmarks.published import AMX_CYCLES, SCHEME_RATES
from warpproof.benchmarks.recorded import RECORDED, recorded_report

MANUAL = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text()
PAPERS_ARITHMETIC = {"staged-convkyber-3phase": 2, "staged-scabbard": 2, "staged-convkyber-2phase": 3}


def manual_row(name):
    (row,) = re.findall(rf"(?m)^\| `?{re.escape(name)}`? \|(.*)\|$", MANUAL)
    return [cell.strip(" *") for cell in row.split("|")]


def as_printed(value, cell):
    digits = cell.replace(",", "")
    return round(value, len(digits.partition(".")[2])) == float(digits)


@pytest.mark.parametrize("name", RECORDED)
def test_each_says_where_it_is_from(name):
    report = recorded_report(name)
    assert RECORDED[name] in report["host"] and re.match(r"\d{4}-\d\d-\d\d", report["date"])
    assert report["command"].startswith("warpproof bench")


@pytest.mark.parametrize(
    ("plot", "columns"),
    [
        (figures.KERNELS, {"Tensor Cores": 0, "CUDA cores": 1}),
        (figures.SCHEMES, {"staged": 0, "fused": 3} | PAPERS_ARITHMETIC),
        (figures.EMULATOR, {"": 2}),
    ],
    ids=["kernels", "schemes", "emulator"],
)
def test_the_plots_have_the_figures_of_the_manual(plot, columns):
    points = [point for point in plot.points([]) if point.origin == "recorded" and "Python" not in point.variant]
    assert points and [p for p in points if not as_printed(p.value, manual_row(p.row)[columns[p.variant]])] == []


def test_the_manual_has_the_recorded_calls():
    calls = [row for row in recorded_report("h100-papers")["schemes"] if row["kernel_share"] and row["batch"] != 32768]
    assert len(calls) == 18
    for row in calls:
        cells = manual_row(f"{row['path'].partition(': ')[2]}, {row['batch']:,}")
        cell = cells[("keygen", "encaps", "decaps").index(row["operation"])]
        assert as_printed(row["batch"] / row["seconds"] / 1e6, cell.split()[0])


def test_the_plot_has_the_manual_s_times_on_a_xeon():
    rows = manual_row("µs, buffers packed") + manual_row("µs, each buffer on its own page")
    assert [point.value for point in figures.AMX_TIMES.points([])] == list(map(float, rows))


def test_the_largest_batch_is_the_end_of_its_curve():
    curve = [p for p in figures.by_batch("ML-DSA-87 sign").points([]) if p.variant == "staged"]
    assert [int(point.row) for point in curve] == [1, 16, 256, 4096, 16384, 65536]
    assert as_printed(curve[-1].value, manual_row("ML-DSA-87 sign")[0])


def test_the_published_figures_are_in_the_papers(shared):
    def numbers(file):
        # The text of one paper has a space after the comma in some numbers.
        text = (shared / "papers" / file).read_text()
        found = re.findall(r"\d[\d,]*(?:\.\d+)?", text) + re.findall(r"\d{3}, \d{3}", text)
        return {float(re.sub("[, ]", "", number)) for number in found}

    printed = numbers("000-ml-cube.txt")
    assert all(rate in printed or rate / 1000 in printed for rate in SCHEME_RATES[0].figures.values())
    for each, file in zip(SCHEME_RATES[2:], ("003-convkyber.txt", "001-scabbard.txt", "004-teslac.txt"), strict=True):
        printed = numbers(file)
        assert all(rate in printed or rate / 1000 in printed for rate in each.figures.values())
    assert {cycles for chip in AMX_CYCLES for cycles in chip.figures.values()} <= numbers("002-ntru-amx.txt")
