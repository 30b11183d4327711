"""What only a browser shows of the evidence: a run in the frame of other pages, links, downloads and plots."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.paths import ROOT
from warpproof.app.results.ledger import ledger_report
from warpproof.verify.papers import PAPERS, Paper, check_papers

from .settling import settled

pytestmark = pytest.mark.long


def test_a_run_is_seen_and_cancelled_from_another_page(page):
    """The whole suite, which takes minutes."""
    page.goto("/evidence?part=conformance")
    settled(page.get_by_role("button", name="Run now")).click()
    expect(page.locator(".badge.good").first).to_be_visible()
    last = page.locator("tr", has_text="ntruhrss701").last
    # In one step, since each new result replaces the rows.
    last.evaluate_all("([row]) => row.scrollIntoView({ block: 'center' })")
    expect(page.locator(".badge.good")).not_to_have_count(page.locator(".badge.good").count())
    expect(last).to_be_in_viewport()
    page.get_by_role("link", name="Rounding").click()
    expect(page.get_by_role("heading", name="Evidence")).to_have_count(0)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("was cancelled")).to_be_visible()
    page.get_by_role("link", name="Show").click()
    with page.expect_download() as download:
        settled(page.get_by_role("button", name="Save").filter(has_not_text="Open")).click()
    report = json.loads(Path(download.value.path()).read_text())
    assert download.value.suggested_filename == "conformance-incomplete.json"
    assert report["complete"] is False and report["passed"] >= 2
    expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)


def test_a_refuted_kernel_opens_at_its_line_and_lane(page, tmp_path):
    claims = tuple(claim for claim in PAPERS[2].claims if claim.section in ("II-B", "algorithm 4, lines 9 and 17"))
    (file := tmp_path / "ledger.json").write_text(json.dumps(ledger_report(check_papers([Paper("P", "", claims)]))))
    page.goto("/evidence?part=saved")
    page.locator("input[type=file]").set_input_files(file)
    settled(page.get_by_text("Stored row by row").first).click()
    page.wait_for_url("**claim=*")
    settled(page.get_by_test_id("stText").filter(has_text="Stored row by row"))
    page.goto("/" + page.get_by_role("link", name="where it goes wrong").get_attribute("href"))
    expect(page.get_by_text(", at scabbard_gemm.cu:17")).to_be_visible()
    expect(page.get_by_role("spinbutton", name="Lane")).to_have_value("31")


def test_the_plots_are_drawn_with_no_network(page):
    page.goto("/evidence?part=benchmarks")
    plots = page.get_by_test_id("stVegaLiteChart")
    expect(plots).to_have_count(6)
    # Each kernel has its own rate and its baseline's, and 13 have their paper's too.
    kernels = json.loads((ROOT / "benchmarks/recorded/h100-kernels.json").read_text())["rates"]
    expect(plots.first.locator(".role-mark.mark-symbol path")).to_have_count(2 * len(kernels) + 13)
    expect(plots.first.get_by_text("Its paper: V100")).to_be_visible()
