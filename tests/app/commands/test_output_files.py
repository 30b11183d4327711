"""What a command writes never costs the user a file, or a verdict."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.paths import EXAMPLES
from warpproof.app.cli import cli
from warpproof.backends.compilers.headers import note_sources
from warpproof.backends.files import OutputError, protecting_inputs, read_text, write_text
from warpproof.verify.workers.pool import Workers

CASE = """source = "k.cu"
include = ["headers"]
block = 1
arg = [
  { name = "x", dtype = "int32", shape = [1] },
  { name = "t", dtype = "int32", shape = [1], data = "table.npy" },
  { name = "y", dtype = "int32", shape = [1], output = true, expect = "reference(y)" },
]
reference = { source = "plain.ptx" }
"""
PLAIN = """.version 8.0
.target sm_90
.address_size 64
.visible .entry plain(.param .u64 x, .param .u64 t, .param .u64 y) {
  .reg .b64 %p; ld.param.u64 %p, [y]; st.u32 [%p], 1; ret;
}"""


def warpproof(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A false claim, in the working folder, that takes a file of each kind."""
    monkeypatch.chdir(tmp_path)
    Path("headers").mkdir()
    Path("headers/far.h").write_text("#define TWO 2")
    Path("near.h").write_text("#include <far.h>")
    Path("k.cu").write_text('#include "near.h"\n__global__ void k(int* x, int* t, int* y) { *y = TWO; }')
    Path("plain.ptx").write_text(PLAIN)
    Path("case.toml").write_text(CASE)
    np.save("table.npy", [1])
    np.savez("inputs.npz", x=[1])


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_text("old")
    return tmp_path / "file"


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("reads_the_link", [False, True])
def test_a_file_that_was_read_is_not_replaced_under_any_name(file, link, reads_the_link):
    names = [file, file.with_name("link") if link else file]
    if link:
        link(*names)
    read, written = reversed(names) if reads_the_link else names
    with protecting_inputs():
        read_text(read)
        with pytest.raises(OutputError, match="this command reads it"):
            write_text(written, "new")
    assert file.read_text() == "old"


def test_a_python_program_may_replace_what_it_read(file):
    write_text(file, read_text(file) + "er")
    assert file.read_text() == "older"


def test_what_a_worker_reads_is_protected_too(file):
    with protecting_inputs(), Workers(2).started() as spread:
        assert list(spread(read_text, [file])) == ["old"]
        with pytest.raises(OutputError, match="this command reads it"):
            write_text(file, "new")
        with pytest.raises(OutputError, match="this command reads it"):
            list(spread(lambda path: write_text(path, "new"), [file]))


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_and_a_link_stays_one(file, mode):
    file.chmod(mode)
    (link := file.with_name("link")).symlink_to(file)
    write_text(link, "new")
    assert link.is_symlink() and file.read_text() == "new" and stat.S_IMODE(file.stat().st_mode) == mode


def test_a_new_file_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        write_text(tmp_path / "new", "")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


def test_a_read_only_file_is_not_replaced(file):
    file.chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        write_text(file, "new")
    assert file.read_text() == "old"


def test_a_loop_of_links_is_one_message(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OutputError, match="symbolic links"):
        write_text(tmp_path / "loop", "")


def test_run_keeps_all_that_it_reads(project):
    for name in ("case.toml", "k.cu", "near.h", "headers/far.h", "plain.ptx", "table.npy", "inputs.npz"):
        before = Path(name).read_bytes()
        result = warpproof("run", ".", "--out", name)
        assert result.exit_code == 2 and "this command reads it" in result.stderr, name
        assert "The claim fails" in result.stdout and "Saved" not in result.stdout
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ('#define NAME "b.txt"\n#include NAME', {}),
        ("#include NAME", {"defines": {"NAME": '"b.txt"'}}),
        ("#  include \\\n <b.txt>", {}),
        ("", {"flags": ["--pre-include=b.txt"]}),
    ],
)
def test_headers_that_are_named_in_other_ways(cuda_case, source, keys):
    case = cuda_case(source, **keys)
    for name in ("b.txt", "other.txt"):
        case.source.with_name(name).write_text('#include "b.txt"')
    with protecting_inputs() as read:
        note_sources(case)
    assert {path.name for path in read} == {"kernel.cu", "b.txt"}


def test_a_numbered_witness_does_not_replace_a_later_cases_header(project):
    Path("w-1.npz").hardlink_to("headers/far.h")
    result = warpproof("prove", EXAMPLES / "missing-barrier", ".", "--witness", "w.npz", "--json")
    answer = json.loads(result.stdout)
    assert [(each["verdict"], each["witness"]) for each in answer["results"]] == [
        ("fault", None),
        ("refuted", "w-2.npz"),
    ]
    assert result.exit_code == 2 and "far.h" in answer["error"] and Path("w-1.npz").samefile("headers/far.h")


@pytest.mark.parametrize("option", ["--smt", "--out"])
def test_the_verdict_is_shown_when_a_file_cannot_be_written(file, option):
    command, key, value = ("prove", "verdict", "proved") if option == "--smt" else ("run", "claim_holds", True)
    result = warpproof(command, EXAMPLES / "amx-outer-product", option, file / "below", "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer[key]) == (2, value) and "Not a directory" in answer["error"]


def test_what_the_scripts_leave_out_is_said(tmp_path, monkeypatch):
    command = "prove", EXAMPLES / "amx-outer-product", "--smt", tmp_path
    assert (
        "every step but" not in warpproof(*command).stdout and "check-sat" in (tmp_path / "identity.smt2").read_text()
    )
    monkeypatch.setattr("warpproof.verify.prover.trusted.checker.check._SHOWN_IDENTITY_WORK", -1)
    assert (
        "every step but" in warpproof(*command).stdout and "check-sat" not in (tmp_path / "identity.smt2").read_text()
    )


def test_scripts_are_saved_for_each_case(tmp_path):
    assert warpproof("prove", *[EXAMPLES / "amx-outer-product"] * 2, "--smt", tmp_path).exit_code == 0
    for number in "12":
        assert any("check-sat" in script.read_text() for script in (tmp_path / number).glob("*.smt2"))
