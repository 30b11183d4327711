"""Clicks made before the browser has heard the answer to the one before. The tests hold the answers back themselves."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from .settling import settled

pytestmark = pytest.mark.long

HOLDING_SOCKET = """
window.line = { held: null, sent: 0 };
window.WebSocket = class extends WebSocket {
  constructor(...details) {
    super(...details);
    this.addEventListener("message", (event) => {
      if (!line.held) return;
      event.stopImmediatePropagation();
      line.held.push(() => this.dispatchEvent(new MessageEvent("message", { data: event.data })));
    });
  }
  send(message) {
    line.sent += 1;
    super.send(message);
  }
};
"""


@pytest.fixture
def page(page):
    page.add_init_script(HOLDING_SOCKET)
    return page


@contextmanager
def unanswered(page):
    page.evaluate("line.held = []")
    yield
    page.evaluate("() => { const held = line.held; line.held = null; held.forEach((deliver) => deliver()); }")


@contextmanager
def served(page, requests=1):
    """Waits until that many requests have been sent, and the server has begun to answer."""
    sent, held = page.evaluate("[line.sent, line.held.length]")
    yield
    page.wait_for_function(f"line.sent >= {sent + requests} && line.held.length > {held + 3}")


def option(page, name):
    return page.get_by_role("radio", name=name)


def wait_for_address(page, **wanted):
    page.wait_for_url(lambda url: dict(parse_qsl(urlsplit(url).query)) == wanted)


def test_a_click_keeps_what_was_just_typed_and_does_not_bring_back_what_that_reset(page):
    page.goto("/amx?step=20")
    settled(page.locator(".cell").first)
    with unanswered(page):
        page.get_by_role("spinbutton").fill("40")
        with served(page):
            page.get_by_role("spinbutton").press("Enter")
        with served(page):
            option(page, "all 32").click()
    wait_for_address(page, n="40", zoom="32")
    expect(page.get_by_role("spinbutton")).to_have_value("40")


def test_a_click_outlasts_the_progress_bar_and_history_still_works(page, hold):
    page.goto("/methods?method=teslac&stage=ends")
    expect(page.get_by_text("Proving: running on symbols")).to_be_visible()
    with unanswered(page), served(page, requests=10):
        option(page, "ConvKyber: noise").click()
    expect(page.get_by_text("B is the noise itself")).to_be_visible()
    expect(page.get_by_text("Point at an element to see its lane")).to_be_visible()
    wait_for_address(page, method="convkyber-noise")
    expect(option(page, "P1 F")).to_be_checked()
    page.go_back()
    expect(option(page, "TESLAC")).to_be_checked()
    expect(option(page, "the whole result")).to_be_checked()
    page.go_forward()
    expect(option(page, "ConvKyber: noise")).to_be_checked()
    page.get_by_role("link", name="Rounding").click()
    expect(page.get_by_text("The bits of each term")).to_be_visible()
    wait_for_address(page)
