"""Follows the manual from top to bottom."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.paths import ROOT
from warpproof.amx_emu import assemble
from warpproof.app.cli import cli
from warpproof.app.commands import load_command
from warpproof.model import ARCHITECTURES, MATRIX_INSTRUCTIONS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Triton reads a kernel from its file, so that page is followed in tests/backends/capture/triton.
WORKED = [page for page in PAGES if re.search("```(console|python)", page.read_text()) and page.name != "triton.md"]
PUBLIC = ("backends", "verify", "model", "kernels", "schemes", "amx_emu")


def is_long(page):
    return (
        page.name in ("proofs.md", "papers.md", "shuffles.md", "whole-schemes.md")
        or "$ warpproof exec" in page.read_text()
    )


def run_command(words):
    """A whole program prints for itself, and all that `exec` says goes to standard error."""
    if words[0] != "exec":
        result = CliRunner().invoke(cli, words)
        return result.stdout, result.exit_code
    command = [sys.executable, "-m", "warpproof.app", *words]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return re.sub(r"(?m)^\.\.\. .*\n", "", done.stdout), done.returncode


def check_session(text):
    """In the output shown, "..." stands for anything."""
    for command, shown in re.findall(r"^\$ warpproof (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        output, exit_code = run_command(shlex.split(command))
        pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\.\s?", shown)))
        assert re.fullmatch(pattern, output, re.DOTALL), f"{command}\n{output}"
        is_wrong = re.search("refuted: |fault: |The claim fails", shown) and command != "prove papers"
        assert exit_code == (1 if is_wrong else 0)


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.long] * is_long(page), id=page.name) for page in WORKED]
)
def test_the_examples_run_as_written(page, tmp_path, monkeypatch):
    """A block that follows a line with a file's name is that file, or a change to it."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for lead_in, language, text in re.findall(r"(.*)\n\n```(\w+)\n((?s:.*?))```", page.read_text()):
        named = re.search(r"`([\w/-]+\.(?:cu|toml)|test_\w+\.py)`", lead_in)
        if language == "console":
            check_session(text)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in Path(named[1]).read_text()
            Path(named[1]).write_text(Path(named[1]).read_text().replace(old, new))
        elif language == "amx":
            assert assemble(text).instructions
        elif named and language in ("cuda", "toml", "python"):
            Path(named[1]).write_text(text)
            if language == "python":
                subprocess.run([sys.executable, "-m", "pytest", "-q", named[1]], check=True)
        elif language == "python":
            exec(text, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_need_hardware_at_least_parse(page):
    scripts = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    for name, rest in re.findall(r"^warpproof (\w+)([^#>\n]*)", scripts, re.MULTILINE):
        load_command(name).make_context(name, shlex.split(rest))


@pytest.mark.parametrize("package", PUBLIC)
def test_the_reference_has_every_public_name(package):
    section = (ROOT / "docs" / "python.md").read_text().split(f"## `warpproof.{package}`")[1].split("\n## ")[0]
    assert set(import_module(f"warpproof.{package}").__all__) <= set(re.findall(r"`(\w+)", section))


def evidence_table():
    rows = [["instruction", "inputs", "accumulators", *ARCHITECTURES], ["---"] * (3 + len(ARCHITECTURES))]
    for row in MATRIX_INSTRUCTIONS:
        levels = [
            row.evidence(a.capability).name[0] if a.capability >= row.min_capability else ""
            for a in ARCHITECTURES.values()
        ]
        name = ".".join([row.family, row.shape, *(row.orders or ())])
        rows.append([f"`{name}`", ", ".join(row.input_types), ", ".join(row.accumulator_types), *levels])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_table_of_evidence_is_current():
    assert evidence_table() in (ROOT / "docs" / "instructions.md").read_text(), evidence_table()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]
