"""The command line as a user meets it: in a process of its own."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.paths import EXAMPLES

CASE = """source = "{}"
block = 1
[[arg]]
name = "d"
dtype = "int32"
shape = [1]
output = true
expect = "7"
"""
RIGHT = "__global__ void f(int* d) {\n  *d = 7;\n}"
PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry f(.param .u64 d) {\n  frobnicate.b32 1;\n}"


def warpproof(*arguments):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "warpproof.app", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("command", ["run", "prove"])
@pytest.mark.parametrize(
    ("file", "source", "message"),
    [
        ("k.cu", RIGHT.replace("7;", "7 +;"), "expected an expression"),
        ("k.ptx", PTX, "k.ptx:5"),
        ("k.cu", RIGHT.replace("int* d", "int* d, int n"), "2 parameters"),
    ],
    ids=["syntax", "instruction", "parameters"],
)
def test_bad_input_gets_one_message(tmp_path, command, file, source, message):
    (tmp_path / file).write_text(source)
    (tmp_path / "case.toml").write_text(CASE.format(file))
    result = warpproof(command, tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("arguments", [["run", "chain"], ["conform"]])
def test_a_missing_gpu_is_not_replaced(arguments):
    result = warpproof(*arguments, "--backend", "gpu")
    assert (result.returncode, result.stdout) == (2, "")
    assert "GPU" in result.stderr and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("example", "options", "verdict", "code"),
    [
        pytest.param("gemm", [], "proved", 0, marks=pytest.mark.long),
        ("amx-outer-product", [], "proved", 0),
        ("barrett", [], "refuted", 1),
        ("half-precision", [], "refuted", 1),
        ("missing-barrier", [], "fault", 1),
        ("gemm", ["--timeout", "0.01"], "undecided", 3),
    ],
)
def test_verdicts_and_their_exit_codes(example, options, verdict, code):
    result = warpproof("prove", EXAMPLES / example, "--json", *options)
    assert (json.loads(result.stdout)["verdict"], result.returncode) == (verdict, code)


def test_a_witness_replays(tmp_path):
    witness = tmp_path / "a witness.npz"
    assert "Replay: warpproof run" in warpproof("prove", EXAMPLES / "barrett", "--witness", witness).stdout
    assert 1616336027 in next(iter(np.load(witness).values()))
    for options, holds in [([], True), (["--inputs", witness], False)]:
        result = warpproof("run", EXAMPLES / "barrett", "--json", *options)
        assert (json.loads(result.stdout)["claim_holds"], result.returncode) == (holds, 0 if holds else 1)


def test_run_saves_the_outputs(tmp_path):
    a, b = (np.random.default_rng(rows).integers(-128, 128, (rows, 64), np.int8) for rows in (32, 16))
    np.savez(tmp_path / "in.npz", a=a, b=b)
    result = warpproof("run", EXAMPLES / "gemm", "--inputs", tmp_path / "in.npz", "--out", tmp_path / "out.npz")
    assert "The claim holds" in result.stdout
    np.testing.assert_equal(np.load(tmp_path / "out.npz")["c"], a.astype(int) @ b.T)


def test_the_reference_runs_on_the_chosen_architecture(tmp_path):
    shutil.copytree(EXAMPLES / "gemm", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "gemm.cu").open("a") as source:
        source.write("static_assert(__CUDA_ARCH__ == 800);")
    assert "The claim holds" in warpproof("run", tmp_path, "--arch", "sm_80").stdout


@pytest.mark.long
def test_the_demo():
    result = warpproof("demo")
    assert result.returncode == 0, result.stderr
    assert all(word in result.stdout for word in ("lane", "proved", "refuted", "ML-KEM", "GPU"))


@pytest.mark.parametrize("package", ["model", "amx_emu.apple", "backends", "kernels", "schemes", "verify"])
def test_each_package_imports_first(package):
    assert subprocess.run([sys.executable, "-c", f"import warpproof.{package}"]).returncode == 0
