"""What the benchmark checks and counts. Times are not asserted."""

import json
from dataclasses import replace

import pytest
import typer
from typer.testing import CliRunner

from warpproof.app import bench
from warpproof.app.commands.bench import bench as command
from warpproof.verify.benchmarks import WrongOutputError, measure, ntt_workload, product_workload


def invoke(monkeypatch, workloads, *options):
    monkeypatch.setattr(bench, "workloads", lambda: workloads)
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, ["--runs", "1", *options])


def with_one_input_changed(workload):
    name, array = next(iter(workload.inputs.items()))
    changed = array.copy()
    changed.flat[5] = 1
    return replace(workload, inputs=workload.inputs | {name: changed})


def test_the_product_has_the_bits_of_an_h100():
    assert measure(product_workload(), 1).warp_instructions > 3 * 16**3


@pytest.mark.parametrize("make", [product_workload, lambda: ntt_workload(2)])
def test_a_wrong_output_is_not_timed(make):
    with pytest.raises(WrongOutputError):
        measure(with_one_input_changed(make()), 1)


def test_the_report(monkeypatch):
    one, eight = json.loads(invoke(monkeypatch, [ntt_workload(1), ntt_workload(8)], "--json").stdout)["benchmarks"]
    assert eight["warp_instructions"] == 8 * one["warp_instructions"] and eight["peak_bytes"] > 8 * 512
    assert "ML-KEM NTT, 1 warp" in invoke(monkeypatch, [ntt_workload(1)]).stdout


def test_a_wrong_output_fails_the_command(monkeypatch):
    result = invoke(monkeypatch, [with_one_input_changed(ntt_workload(1))])
    assert result.exit_code == 1 and "failed: ML-KEM NTT, 1 warp" in result.stdout
