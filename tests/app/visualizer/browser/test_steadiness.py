"""Nothing moves under the pointer. The tests hold back what a page still needs themselves."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from .editing import pane
from .settling import settled

pytestmark = pytest.mark.long


@contextmanager
def held_back(page, pattern):
    routes, is_held = [], True
    page.route(pattern, lambda route: routes.append(route) if is_held else route.continue_())
    with page.expect_request(pattern):
        yield
    is_held = False
    for route in routes:
        route.continue_()


def test_a_board_is_not_shown_before_the_list_above_it_has_its_height(page):
    cell = page.locator('.cell[data-key="a.9.6"]').first
    with held_back(page, "**/Selectbox.*.js"):
        page.goto("/fragments", wait_until="commit")
        expect(cell).to_be_attached()
        expect(cell).to_be_hidden()
    expect(cell).to_be_visible()


def test_the_buttons_keep_their_place_while_the_editor_loads(page):
    button = page.get_by_role("button", name="Prove")
    with held_back(page, "**/ace.js"):
        page.goto("/workbench", wait_until="commit")
        expect(page.get_by_role("spinbutton", name="Seed of a run")).to_be_visible()
        page.wait_for_function("document.fonts.status === 'loaded'")
        before = button.bounding_box()["y"]
    settled(pane(page, "The kernel"))
    assert button.bounding_box()["y"] == before


def test_the_readout_keeps_its_height_in_a_window_where_its_texts_wrap(page):
    page.set_viewport_size({"width": 800, "height": 900})
    page.goto("/fragments?part=product&pick=none")
    readout = settled(page.locator(".readout"))
    height = readout.bounding_box()["height"]
    for key, text in (("a.0.0", "A[0, 0] is in lane 0"), ("d.0.0", "takes its row of A")):
        page.locator(f'.cell[data-key="{key}"]').hover()
        expect(readout).to_contain_text(text)
        assert readout.bounding_box()["height"] == height
