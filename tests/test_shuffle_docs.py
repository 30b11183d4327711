"""Follows docs/shuffles.md and docs/papers.md from top to bottom."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from warpproof.app.cli import cli

DOCS = Path(__file__).resolve().parent.parent / "docs"


def check_session(text):
    """In the output shown, "..." stands for anything."""
    for command, shown in re.findall(r"^\$ warpproof (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(cli, shlex.split(command))
        pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\.\s?", shown)))
        assert re.fullmatch(pattern, result.stdout, re.DOTALL), f"{command}\n{result.output}"
        assert result.exit_code == (command.startswith("shuffle") and "refuted: " in shown)


@pytest.mark.parametrize("page", ["shuffles.md", "papers.md"])
def test_the_examples_run_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"(.*)\n\n```(\w+)\n((?s:.*?))```", (DOCS / page).read_text())
    assert {"console", "python"} <= {language for _, language, _ in blocks}
    for lead_in, language, text in blocks:
        if language == "console":
            check_session(text)
        elif language == "cuda":
            Path(re.search(r"`(\w+\.cu)`", lead_in)[1]).write_text(text)
        else:
            exec(text, {})
