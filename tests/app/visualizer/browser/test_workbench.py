"""The workbench, with a keyboard and a mouse."""

import random
import tomllib
import zipfile

import pytest
from playwright.sync_api import expect

from .editing import pane, paste, text_of
from .kernels import CLAIM, OVERFLOWING
from .settling import settled

pytestmark = pytest.mark.long


def test_paste_an_overflowing_kernel_and_reach_the_faulty_lane(page):
    page.goto("/workbench")
    for label, text in (("The kernel", OVERFLOWING), ("The case", CLAIM)):
        paste(page, label, text)
    page.get_by_role("button", name="Prove").click()
    expect(page.get_by_text("does not fit the signed byte")).to_contain_text("lane 21")
    expect(page.locator(".side.hot").first).to_have_text("lane 21")
    assert int(settled(page.locator(".cell.wrong")).inner_text()) > 127
    expect(page.locator(".line.current").first).to_contain_text("sum")
    expect(page.locator(".comment").first).to_contain_text("<img src=x")
    expect(pane(page, "The kernel").locator(".ace_gutter-cell.ace_error")).to_have_text(["5"])
    expect(pane(page, "The kernel").locator(".ace_keyword").first).to_have_text("__global__")
    assert page.title() != "run" and not page.locator("img[src=x]").count()
    page.get_by_role("link", name="Rounding").click()
    expect(page.get_by_text("The bits of each term")).to_be_visible()
    page.get_by_role("link", name="Workbench").click()
    assert text_of(page, "The kernel") == OVERFLOWING


def test_paste_a_kernel_and_run_it_with_the_offered_case(page):
    page.goto("/workbench")
    paste(page, "The kernel", "__global__ void one(float* c) { c[threadIdx.x] = 1; }")
    page.get_by_role("button", name="Run").click()
    paste(page, "A starting case", text_of(page, "A starting case").replace("256", "64"))
    page.get_by_role("button", name="Use this case").click()
    expect(page.get_by_text("float32[64]")).to_be_visible()


def test_a_long_proof_is_cancelled_and_the_app_goes_on(page, hold):
    page.goto("/workbench?case=lac1024-schoolbook&do=prove")
    expect(page.get_by_text("Proving: running on symbols")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The work was stopped")).to_be_visible()
    hold.unlink()
    page.goto("/workbench?case=chain&do=prove")
    expect(page.get_by_text("d = a @ b @ c, for all")).to_be_visible()


def test_a_download_straight_after_typing_has_the_text_and_the_architecture(page):
    page.goto("/workbench?arch=sm_80")
    for text in ("// first", "// second"):
        paste(page, "The kernel", text)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download the case").click()
        archive = zipfile.ZipFile(download.value.path())
        assert archive.read("case/product.cu").decode() == text
        assert tomllib.loads(archive.read("case/case.toml").decode())["arch"] == "sm_80"


LONG = f"{OVERFLOWING}// {random.Random(0).randbytes(9000).hex()}\n"


def test_what_is_typed_outlives_a_reload_with_the_cursor_in_the_editor(page):
    page.goto("/workbench")
    paste(page, "The kernel", LONG)
    page.wait_for_url("**draft=kept-*")
    page.keyboard.type("// more")
    page.reload()
    assert text_of(page, "The kernel") == LONG + "// more"


def test_back_and_forward_find_the_draft_and_its_upload(page):
    page.goto("/workbench")
    paste(page, "The kernel", LONG)
    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files({"name": "mine.h", "mimeType": "text/plain", "buffer": b"// h"})
    settled(page.get_by_role("button", name="mine.h"))
    page.get_by_role("combobox", name="Start from").press_sequentially("chain")
    page.get_by_role("option", name="chain", exact=True).click()
    page.get_by_role("button", name="Replace").click()
    expect(page.get_by_role("button", name="chain.cu")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="mine.h")).to_be_visible()
    assert text_of(page, "The kernel") == LONG
    page.go_forward()
    expect(page.get_by_role("button", name="chain.cu")).to_be_visible()


def test_typing_takes_the_verdict_away_and_loses_no_key(page):
    page.goto("/workbench?do=run")
    settled(page.get_by_text("The buffers"))
    paste(page, "The kernel", "// ")
    expect(page.get_by_text("The buffers")).to_have_count(0)
    page.keyboard.type(words := "rerun or clear " * 4, delay=20)
    page.get_by_role("link", name="Rounding").click()
    expect(page.get_by_text("The bits of each term")).to_be_visible()
    page.get_by_role("link", name="Workbench").click()
    assert text_of(page, "The kernel") == "// " + words
