"""The first things that a new user does: `doctor`, `init` on a file as they have it, and a machine without CUDA."""

import json
import re
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.backends.devices.test_gpu_hopper import BOXES
from tests.paths import EXAMPLES
from warpproof.app.cli import cli
from warpproof.backends import compile_case, load_case
from warpproof.backends.compilers.nvidia import packages
from warpproof.kernels import recipes, whole
from warpproof.schemes import Ntru
from warpproof.verify import conform
from warpproof.verify.conformance import suite

PROGRAM = """// Größen und Maße, 大小
#include <cstdio>
#include <vector>
#include <cuda_fp16.h>
#include "my types.h"

namespace lattice {
template <int SHIFT, typename T>
__global__ void __launch_bounds__(128) scale(const T* __restrict__ in,  /* one, two */
                                            coefficient (*out)[4], const __half* unused, Pair pair, size_t n) {
  if (threadIdx.x < n) out[threadIdx.x / 4][threadIdx.x % 4] = (in[threadIdx.x] >> SHIFT) * FACTOR + pair.b;
}
}

int main() {
  std::vector<short> host(4);
  lattice::scale<2, short><<<1, 128>>>(nullptr, nullptr, nullptr, {}, 0);
  printf("done\\n");
}
"""


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def saved_on_windows(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")


def test_from_a_whole_program_to_a_proof(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_on_windows(source := Path("my kernels é/scale it.cu"), PROGRAM)
    saved_on_windows(Path("my headers/my types.h"), "typedef int coefficient;\nstruct Pair { int a, b; };\n")
    result = invoke("init", source, "--kernel", "lattice::scale<2, short>", "-I", "my headers", "-DFACTOR=3")
    assert result.exit_code == 0, result.output
    text = (file := source.with_name("case.toml")).read_text()
    case = tomllib.loads(text)
    assert (case["block"], case["args"]) == (128, ["in", "out", "unused", ["pair_0", "pair_1"], "n"])
    assert [(arg["dtype"], "shape" in arg, "output" in arg) for arg in case["arg"]] == [
        ("int16", True, False),
        ("int32", True, True),
        ("float16", True, False),
        *[("uint32", False, False)] * 2,
        ("uint64", False, False),
    ]
    text = (
        text.replace('"in"', '"x"')
        .replace("# range", "range")
        .replace("[256]", "[128]")
        .replace('# expect = "..."', 'expect = "x // 4 * 3"')
    )
    saved_on_windows(file, text)
    assert invoke("prove", file).stdout.startswith("proved")
    assert "exists already" in invoke("init", source).stderr and file.read_text("utf-8-sig") == text


@pytest.mark.parametrize("form", ["cu", "ptx"])
def test_a_plain_kernel_runs_as_guessed(tmp_path, form):
    code = "__global__ void f(const int* a, int* d, int n, float) { if (threadIdx.x < n) d[threadIdx.x] = 2 * *a; }"
    as_ptx(tmp_path / "f.ptx", code)
    assert invoke("init", tmp_path / f"f.{form}").exit_code == 0
    assert [arg.dtype.name for arg in load_case(tmp_path).arguments][2:] == ["int32", "float32"]
    assert invoke("run", tmp_path).exit_code == 0


def test_a_tensor_map_gets_a_buffer_that_is_read_or_written(tmp_path):
    kernel, file = "exchange(CUtensorMap_st, CUtensorMap_st)", tmp_path / "case.toml"
    assert invoke("init", BOXES, "--kernel", kernel, "--arch", "sm_90a", "--out", file).exit_code == 0
    case = tomllib.loads(file.read_text())
    assert (case["arch"], case["args"]) == ("sm_90a", ["from", "to"])
    assert [(arg["name"], arg.get("tensor_map"), "output" in arg) for arg in case["arg"]] == [
        ("from", "from_tensor", False),
        ("from_tensor", None, False),
        ("to", "to_tensor", False),
        ("to_tensor", None, True),
    ]
    file.write_text(file.read_text().replace('# expect = "..."', 'expect = "from_tensor"'))
    assert "The claim holds" in invoke("run", file).output


def test_a_kernel_with_no_parameters_and_a_quoted_macro(tmp_path):
    (tmp_path / "f.cu").write_text("__global__ void f() { static_assert(sizeof(TEXT) == 4); }")
    assert invoke("init", tmp_path / "f.cu", "-D", r'TEXT="a\\b"').exit_code == 0
    case = tomllib.loads((tmp_path / "case.toml").read_text())
    assert case["defines"] == {"TEXT": r'"a\\b"'} and "arg" not in case


def as_ptx(file, code):
    (source := file.with_suffix(".cu")).write_text(code)
    invoke("init", source, "--out", case := file.with_name("other.toml"))
    file.write_text(compile_case(load_case(case)).ptx)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("__global__ void f(int*) {}\n__global__ void g(int*) {}", "one of f, g"),
        ("template <int N> __global__ void f(int*) {}", "name an instance"),
        ("__global__ void f(int*) { oops; }", "kernel.cu:1"),
    ],
)
def test_init_says_what_it_lacks(tmp_path, code, message):
    (tmp_path / "kernel.cu").write_text(code)
    result = invoke("init", tmp_path / "kernel.cu")
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "case.toml").exists()


def test_doctor_tries_each_part():
    parts = json.loads(invoke("doctor", "--json").stdout)["parts"]
    assert all(parts[name]["found"] for name in ("emulator", "nvrtc", "nvcc", "ptxas", "z3", "streamlit"))
    assert not (parts["apple-amx"]["found"] and parts["intel-amx"]["found"])


@pytest.mark.long
def test_without_the_cuda_wheels(tmp_path, monkeypatch):
    as_ptx(ptx := tmp_path / "k.ptx", "__global__ void k(int* d) { d[threadIdx.x] = 1; }")
    monkeypatch.setattr(packages, "HAS_CUDA_PACKAGES", False)
    for module in ("cuda.bindings", "cuda.pathfinder"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(packages, "wheel_program", lambda _: None)
    for command in (["init", ptx], ["run", tmp_path], ["prove", EXAMPLES / "amx-outer-product"]):
        assert invoke(*command).exit_code == 0
    refused = invoke("prove", "chain")
    assert refused.exit_code == 2 and "which macOS does not have" in refused.stderr
    monkeypatch.setattr(recipes, "_compiled", {})
    monkeypatch.setattr(whole, "_compiled", {})
    monkeypatch.setattr(suite, "_archived_jobs", lambda *_: [])
    report = conform()
    ran = {cell.scheme for cell in report.matrix if cell.status == "passed"}
    assert report and report.skipped and ran == set(Ntru.PARAMETER_SETS)
    assert re.search("(?s)missing nvrtc.*missing ptxas", invoke("doctor").stdout)
