"""Large cases that are no matrix products."""

from pathlib import Path

import pytest

from tests.case_text import CaseText, buffer, output

_CODE = Path(__file__).with_name("rows.cu").read_text()
_RIGHT = {"FACTOR": 20159, "EPSILON": "0.25f", "SELECTOR": 0x7362, "INDEX": "int64_t"}


def case(kernel, grid, block, x, y):
    return CaseText("rows.cu", _CODE, {"x": x, "y": y}, {"kernel": kernel, "grid": grid, "block": block})


CASES = {
    "reduce": case(
        "reduce", 64, 256, buffer("int16", 16384), output("int16", 16384, expect="x", modulus=3329, range=(-1664, 1664))
    ),
    "total": case("total", 20, 128, buffer("uint8", 5120), output("int32", 1, data=0, expect="sum(x)")),
    "rms_norm": case(
        "rms_norm",
        50,
        32,
        buffer("float32", 50, 96, real=(-4, 4)),
        output("float32", 50, 96, expect="x / sqrt(mean(x**2, axis=1)[:, None] + 0.25)", arithmetic="real"),
    ),
    "smooth": case(
        "smooth",
        8,
        64,
        buffer("int32", 518, range=(0, 9999)),
        output("int32", 512, expect=" + ".join(f"{tap + 1} * x[{tap}:{tap + 512}]" for tap in range(7))),
    ),
    "transpose": case(
        "transpose",
        9,
        32,
        buffer("uint8", 9, 2, 128),
        output("uint8", 9, 256, expect="reshape(transpose(x, 0, 2, 1), 9, -1)"),
    ),
    "last_column": case(
        "last_column", 257, 128, buffer("int8", 32896, 65536), output("int32", 32896, expect="x[:, -1]")
    ),
}
NEAR_MISSES = {
    "reduce": CASES["reduce"].with_settings(defines=_RIGHT | {"FACTOR": 20160}),
    "total": CASES["total"].with_argument("y", expect="sum(x[1:])"),
    "rms_norm": CASES["rms_norm"].with_settings(defines=_RIGHT | {"EPSILON": "0.125f"}),
    "smooth": CASES["smooth"].with_argument("x", range=(0, 2**27)),
    "transpose": CASES["transpose"].with_settings(defines=_RIGHT | {"SELECTOR": 0x6372}),
    "last_column": CASES["last_column"].with_argument("y", expect="x[:, -2]"),
}


def built(text):
    return text.with_settings(defines=text.settings.get("defines", _RIGHT))


@pytest.mark.parametrize("name", CASES)
def test_it_is_proved(proof_of, name):
    result = proof_of(built(CASES[name]))
    assert result.verdict == "proved", result.message


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_its_near_miss_is_not_proved_even_without_trial_runs(proof_of, blind, name):
    assert proof_of(built(NEAR_MISSES[name])).verdict == "undecided"


def test_a_counterexample_of_a_small_case_is_replayed_on_the_large_one(proof_of):
    text = case("rare", 64, 256, buffer("uint32", 16384), output("uint32", 16384, expect="x"))
    result = proof_of(built(text))
    assert result.verdict == "refuted" and 0x12345678 in result.witness["x"]


def test_an_index_that_overflows_in_the_last_block_is_a_fault(proof_of):
    result = proof_of(CASES["last_column"].with_settings(defines=_RIGHT | {"INDEX": "int"}))
    assert result.verdict == "fault" and "out of bounds" in result.message
