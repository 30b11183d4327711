"""Follows the manual from top to bottom."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from warpproof.amx_emu import assemble
from warpproof.app.cli import cli

ROOT = Path(__file__).resolve().parent.parent
WORKED = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("amx", "commands", "kernels", "papers", "proofs", "schemes", "shuffles", "whole-schemes")
    ),
]


def check_session(text):
    """In the output shown, "..." stands for anything."""
    for command, shown in re.findall(r"^\$ warpproof (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(cli, shlex.split(command))
        pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\.\s?", shown)))
        assert re.fullmatch(pattern, result.stdout, re.DOTALL), f"{command}\n{result.output}"
        assert result.exit_code == ("refuted: " in shown and command != "prove papers")


@pytest.mark.parametrize("page", WORKED)
def test_the_examples_run_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"(.*)\n\n```(\w+)\n((?s:.*?))```", (ROOT / page).read_text())
    assert {"console", "python"} & {language for _, language, _ in blocks}
    for lead_in, language, text in blocks:
        if language == "console":
            check_session(text)
        elif language == "cuda":
            Path(re.search(r"`(\w+\.cu)`", lead_in)[1]).write_text(text)
        elif language == "amx":
            assert assemble(text).instructions
        elif language == "python":
            exec(text, {})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]
