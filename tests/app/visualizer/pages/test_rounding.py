"""The page of rounding."""

import pytest

from tests.app.visualizer.pages.visiting import checked, drawn, grids, marked, press, tables, visit, words


def test_rounding():
    """Beside a 1 are two products of 2^-24, four of 2^-25 and one of 2^-26."""
    results = {row[0]: float(row[3]) for row in tables(visit("rounding"))[0]}
    assert [results[name] - 1 for name in ("Volta (sm_70)", "Ampere (sm_80)", "Hopper (sm_90)")] == [0, 2**-23, 2**-22]
    dropped = [len(marked(grids(visit("rounding", sm=sm))["The bits of each term"], "wrong")) for sm in (70, 80, 90)]
    assert dropped == [7, 5, 1]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ({"a": "x"}, "must be numbers"),
        ({"a": "1e9"}, "range of f16"),
        ({"a": "1"}, "equally long"),
        ({"a": "nan"}, "range"),
    ],
)
def test_rounding_names_bad_numbers(address, message):
    assert message in words(visit("rounding", **address))


def shown_rows(app):
    """Each row's label, and the number that its bits spell."""
    (grid,) = next(each for each in drawn(app) if "lines" in each)["lines"][0]
    return {
        label: sum(2.0**power for power, cell in zip(grid["columns"], cells) if cell[0] == "1")
        for label, cells in zip(grid["rows"], grid["cells"])
    }


def test_a_sum_that_rounds_up_has_its_carry_marked():
    app = visit("rounding", example="up")
    rows, bits = shown_rows(app), grids(app)["The bits of each term"]
    assert rows["sum"] == 1 + 3 * 2**-10 + 2**-11 + 2**-13 and rows["rounded up"] == 1 + 2**-8
    assert marked(bits, "wrong") == [(4, 11), (4, 13)] and marked(bits, "changed") == [(5, 8), (5, 9), (5, 10)]


def test_a_sum_that_is_cut_shows_what_is_left():
    rows = shown_rows(visit("rounding", example="integers", a="1, 1, 1", b="1, 1, 1"))
    assert rows["sum"] == 2**24 + 3 and rows["rounded down"] == 2**24 + 2


@pytest.mark.parametrize(
    ("address", "term"),
    [({"example": "far"}, 2**-48), ({"type": "bf16", "a": "2^60, 1, 2^-120", "b": "2^60, 1, 2^-120"}, 2**-240)],
)
def test_a_term_is_shown_however_far_below(address, term):
    app = visit("rounding", **address)
    bits = grids(app)["The bits of each term"]
    assert shown_rows(app)["a2 b2"] == term and marked(bits, "wrong")[-1][0] == 3 and len(bits[0]) < 20


@pytest.mark.parametrize("edit", ["1, 2, 3, 4, 5, 6", "x"])
def test_an_edited_example_is_restored(edit):
    app = visit("rounding", example="integers")
    original = tables(app)
    assert app.button[0].disabled and tables(checked(app.text_input(key="a").set_value(edit).run())) != original
    assert tables(press(app, "Restore the example")) == original and app.button[0].disabled


@pytest.mark.parametrize("example", ["small", "cancel", "up"])
def test_each_generations_error_is_within_its_proved_bound(example):
    shares = [abs(float(row[4])) / float(row[5]) for row in tables(visit("rounding", example=example))[0]]
    assert 0.1 < max(shares) <= 1


def test_the_steps_of_the_chosen_generation_add_up_to_its_bound():
    generations, steps = tables(visit("rounding", sm=70))
    assert [row[0][:7] for row in steps] == ["block 1"] * 2 + ["block 2"] * 2
    assert sum(float(row[1]) for row in steps) == pytest.approx(float(generations[0][5]), rel=0.02)
