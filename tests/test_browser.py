"""`warpproof app` in a real, headless Chromium."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

OVERFLOWING = """// <img src=x onerror="document.title='run'"> The sum of two bytes is kept in a byte.
__global__ void add(const signed char* a, const signed char* b, int* c) {
  int i = threadIdx.x;
  int sum = a[i] * (i == 21 ? 3 : 1) + b[i];
  c[i] = (signed char)sum;
}
"""
CLAIM = """source = "add.cu"
arg = [
  { name = "a", dtype = "int8", shape = [32], range = [0, 60] },
  { name = "b", dtype = "int8", shape = [32], range = [0, 60] },
  { name = "c", dtype = "int32", shape = [32], output = true, range = [0, 255] },
]
"""
expect.set_options(timeout=90_000)


def command(port, *options):
    return [sys.executable, "-m", "warpproof.app", "app", "--no-browser", "--port", str(port), *options]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        number = probe.getsockname()[1]
    with subprocess.Popen(command(number), cwd=tmp_path_factory.mktemp("app")) as server:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", number)):
                break
            time.sleep(0.2)
        assert server.poll() is None
        yield number
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("it needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, port):
    """No test may raise an error in the browser, or make it ask any other host for anything."""
    page, errors, hosts = browser.new_page(base_url=f"http://127.0.0.1:{port}"), [], set()
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    yield page
    assert not errors and hosts - {""} == {f"127.0.0.1:{port}"} and not page.get_by_test_id("stException").count()
    page.close()


def cell(page, key):
    return page.locator(f'.cell[data-key="{key}"]').first


def test_find_an_elements_lane(page):
    page.goto("/")
    page.get_by_role("link", name="Fragments").click()
    expect(page.get_by_text("The index formulas")).to_be_visible()
    cell(page, "a.9.6").hover()
    expect(page.locator(".readout")).to_contain_text("A[9, 6] is in lane 5, register 1, bits 16-23")
    expect(page.locator(".side.hot").last).to_have_text("lane 5")
    cell(page, "a.9.6").click()
    page.wait_for_url("**pick=a.9.6")
    page.mouse.move(0, 0)
    page.reload()
    expect(page.locator(".readout")).to_contain_text("A[9, 6] is in lane 5")


def test_make_a_wrong_shuffle_and_repair_it(page):
    page.goto("/shuffle?order=0,1,4,5,2,3,6,7")
    expect(page.get_by_text("A = R P, for every R")).to_be_visible()
    cell(page, "slot.1").click()
    cell(page, "slot.4").click()
    expect(page.get_by_text("refuted")).to_be_visible()
    expect(page.locator(".cell.wrong").first).to_be_visible()
    cell(page, "slot.4").drag_to(cell(page, "slot.1"))
    expect(page.get_by_text("A = R P, for every R")).to_be_visible()
    expect(page.locator(".cell.wrong")).to_have_count(0)
    expect(page.get_by_test_id("stCode")).to_contain_text("__device__")


def test_paste_an_overflowing_kernel_and_reach_the_faulty_lane(page):
    page.goto("/workbench")
    for label, text in (("The kernel", OVERFLOWING), ("The case", CLAIM)):
        page.get_by_role("textbox", name=label).fill(text)
    page.get_by_role("button", name="Prove").click()
    expect(page.get_by_text("does not fit the signed byte")).to_contain_text("lane 21")
    expect(page.locator(".side.hot").first).to_have_text("lane 21")
    assert int(page.locator(".cell.wrong").inner_text()) > 127
    expect(page.locator(".line.current").first).to_contain_text("sum")
    expect(page.locator(".comment").first).to_contain_text("<img src=x")
    assert page.title() != "run" and not page.locator("img[src=x]").count()
    page.get_by_role("link", name="Rounding").click()
    expect(page.get_by_text("The bits of each term")).to_be_visible()
    page.get_by_role("link", name="Workbench").click()
    expect(page.get_by_role("textbox", name="The kernel")).to_have_value(OVERFLOWING)


def test_a_long_proof_is_cancelled_and_the_app_goes_on(page):
    page.goto("/workbench?case=lac1024-schoolbook&do=prove")
    expect(page.get_by_text("Proving: running on symbols")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The work was stopped")).to_be_visible()
    page.goto("/workbench?case=chain&do=prove")
    expect(page.get_by_text("d = a @ b @ c, for all")).to_be_visible()


def test_the_app_listens_on_one_loopback_address_only(port):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))


def test_a_port_in_use_is_one_message(port):
    result = subprocess.run(command(port), capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "Choose another --port" in result.stderr and "Traceback" not in result.stderr
