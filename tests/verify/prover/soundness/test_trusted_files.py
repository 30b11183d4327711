"""docs/soundness.md lists exactly the files that a `proved` rests on."""

import ast
import re
from functools import cache

import pytest

from tests.paths import DOCS, ROOT

PROVER = ROOT / "verify" / "prover"
# The trusted prover is handed a case and its kernels, so the code that loads those is trusted too.
STARTS = [
    *(PROVER / "trusted").rglob("*.py"),
    ROOT / "backends" / "cases" / "case_file.py",
    ROOT / "backends" / "compilers" / "references.py",
]
GLUE = {ROOT / "verify" / "proving.py", *(PROVER / f"{name}.py" for name in ("proof", "attempts", "bounding", "bulk"))}
"""These hand them over, and pass the verdict on. They also call the heuristics, which are not trusted for that."""
REFUSERS = {ROOT / "backends" / "cases" / "evaluation" / "formulas.py"}
"""Loading a case lets these refuse a claim whose names or shapes are wrong, and takes nothing else from them."""
MANUAL = (DOCS / "soundness.md").read_text()


def _imports(file):
    """Also inside functions, and for types only."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("warpproof") for alias in node.names), file
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert not node.module.startswith("warpproof"), file
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                modules = [base / alias.name, base]
                candidates = (file for path in modules for file in (path.with_suffix(".py"), path / "__init__.py"))
                yield next(candidate for candidate in candidates if candidate.is_file())


@cache
def imported(file):
    return tuple(dict.fromkeys(_imports(file)))


@cache
def has_code(file):
    return len(ast.parse(file.read_text()).body) > 1


@cache
def reached(*starts):
    queue = list(starts)
    for file in queue:
        queue += [other for other in imported(file) if other not in queue and other not in REFUSERS]
    return set(filter(has_code, queue))


def files_of(text):
    """A name without a folder is beside the one before it."""
    files, folder = set(), ROOT
    for name in re.findall(r"`([^`]+)`", text):
        path = (ROOT if "/" in name else folder) / name
        assert path.exists(), name
        files |= set(path.rglob("*.py")) if path.is_dir() else {path}
        folder = path.parent
    return set(filter(has_code, files))


def listed(manual):
    section = manual.split("## What is trusted")[1].split("\n## ")[0]
    files = set()
    for cell in re.findall(r"^\|[^|]*\|([^|]*)\|", section, re.MULTILINE):
        included, _, excluded = cell.partition("except")
        files |= files_of(included) - files_of(excluded)
    return files


def test_the_manual_lists_all_trusted_files_and_no_others():
    assert listed(MANUAL) == reached(*STARTS) | GLUE


@pytest.mark.parametrize("left_out", ["verify/prover/trusted/checker/", "model/numerics/"])
def test_a_list_that_leaves_files_out_is_noticed(left_out):
    assert listed(MANUAL.replace(f"`{left_out}`", "")) < reached(*STARTS) | GLUE


def test_the_manual_gives_their_size_within_a_twentieth():
    files = listed(MANUAL)
    in_all, in_prover = re.search(r"about\s([\d,]+)\slines,\sof\swhich\s([\d,]+)", MANUAL).groups()
    for figure, counted in [(in_all, files), (in_prover, {file for file in files if PROVER in file.parents})]:
        lines = sum(len(file.read_text().splitlines()) for file in counted)
        assert lines == pytest.approx(int(figure.replace(",", "")), rel=0.05)


def test_no_trusted_file_reaches_a_heuristic_or_an_explanation():
    untrusted = {*(PROVER / "heuristics").rglob("*.py"), *(PROVER / "explain").rglob("*.py")}
    assert not reached(*STARTS) & untrusted
    assert reached(*GLUE) & untrusted


def test_no_trusted_file_but_the_loader_imports_the_fast_evaluation_of_claims():
    users = {file for file in reached(*STARTS) if REFUSERS & set(imported(file))}
    assert users == {ROOT / "backends" / "cases" / "case_file.py"}


def test_only_the_theorem_says_proved():
    saying = {file for file in PROVER.rglob("*.py") if re.search(r"Verdict(\.PROVED|\(|\[)", file.read_text())}
    assert saying == {PROVER / "trusted" / "theorem.py"}
