"""The shuffle lab."""

import pytest

from tests.app.visualizer.pages.visiting import checked, grids, press, tables, visit, words


def test_the_shuffle_lab():
    app = visit("shuffle", find=1, keep="rows")
    assert "refuted" in words(app) and not app.code
    assert ["0 1 4 5 2 3 6 7", "in order", "0 1 8 9 2 3 10 11 4 5 12 13 6 7 14 15"] in tables(app)[0]
    checked(app.text_input[0].set_value("0 1 4 5 2 3 6 7").run())
    assert "refuted" not in words(app) and "__device__" in app.code[0].value


@pytest.mark.parametrize("order", ["0,2,1,3,4,5,6,6", "0,1,2", "0.1,2,3,4,5,6,7", "0,1,2,3,x,4,5,6,7", " "])
def test_a_bad_order_gets_no_verdict_and_no_code(order):
    app = visit("shuffle", order=order, **{"from": "mma.m16n8k16.f16"})
    assert "**error**" in words(app) and "proved" not in words(app) and not app.code and not grids(app)
    assert "**proved**" in words(press(app, "Put the registers back in order")) and app.code


def test_an_order_may_be_written_as_a_list_or_as_registers():
    for order in ("[0, 1, 4, 5, 2, 3, 6, 7]", "r0 r1 r4 r5 r2 r3 r6 r7"):
        assert "**proved**" in words(visit("shuffle", order=order))


def test_a_wgmma_goes_into_the_next():
    app = visit("shuffle", **{"from": "wgmma.m64n32k16.bf16"})
    assert "**proved**" in words(app) and len(grids(app)["R"]) == 16 and "wgmma.fence" in app.code[0].value
