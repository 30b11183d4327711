"""A report as a file: JSON, JUnit XML or a page, by the file's suffix."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...backends.files import write_text
from ...model.errors import InputError
from .report import NOT_RUN, Report, Status

_STYLE = """
:root { color-scheme: light dark; font-family: system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse }
th, td { padding: .2rem .8rem; text-align: left; border-bottom: 1px solid #8884 }
.passed { background: #0072b233 } .failed { background: #d55e0066; font-weight: bold } .not { color: #888 }
"""


def _child(parent: Element, tag: str, text: str = "", attributes: dict[str, str] | None = None) -> Element:
    child = SubElement(parent, tag, attributes or {})
    child.text = text
    return child


def as_junit(report: Report) -> str:
    """One suite for each source, and one for the cells of the matrix that did not run."""
    suites: dict[str, list[tuple[str, Status, str]]] = {}
    for check in report.checks:
        suites.setdefault(check.source, []).append((check.name, check.status, check.detail))
    for cell in report.matrix:
        if cell.status == NOT_RUN:
            name = f"{cell.scheme}, by {cell.method}, on {cell.backend}"
            suites.setdefault(NOT_RUN, []).append((name, Status.SKIPPED, cell.reason))
    root = Element("testsuites", name="warpproof conform")
    for source, cases in suites.items():
        statuses = [status for _, status, _ in cases]
        counts = {
            "tests": len(cases),
            "failures": statuses.count(Status.FAILED),
            "skipped": statuses.count(Status.SKIPPED),
        }
        suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=source)
        for name, status, detail in cases:
            case = SubElement(suite, "testcase", classname=source, name=name)
            if status is not Status.PASSED:
                SubElement(case, "failure" if status is Status.FAILED else "skipped", message=detail)
    indent(root)
    return tostring(root, "unicode", xml_declaration=True)


def as_page(report: Report) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    _child(head, "title", "warpproof conformance")
    _child(head, "style", _STYLE)
    _child(body, "h1", f"{report.passed:,} passed, {report.failed:,} failed, {report.skipped:,} skipped")
    _child(body, "p", f"On {report.backend}, {report.date}. Host: {report.host}.")
    failures = SubElement(body, "ul")
    for check in report.checks:
        if check.status is Status.FAILED:
            _child(failures, "li", f"{check.source}: {check.name}: {check.detail}", {"class": "failed"})
    backends = list(dict.fromkeys(cell.backend for cell in report.matrix))
    reasons = list(dict.fromkeys(cell.reason for cell in report.matrix if cell.reason))
    table = SubElement(body, "table")
    titles = SubElement(table, "tr")
    for title in ["scheme", "method", *backends] if backends else []:
        _child(titles, "th", title)
    for scheme, method in dict.fromkeys((cell.scheme, cell.method) for cell in report.matrix):
        row = SubElement(table, "tr")
        _child(row, "td", scheme)
        _child(row, "td", method)
        for cell in (report.cells[scheme, method, backend] for backend in backends):
            note = f" ({1 + reasons.index(cell.reason)})" if cell.reason else ""
            _child(row, "td", cell.status + note, {"class": cell.status, "title": cell.reason})
    notes = SubElement(body, "ol")
    for reason in reasons:
        _child(notes, "li", reason)
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": lambda report: json.dumps(report.as_json(), indent=2),
    ".xml": as_junit,
    ".html": as_page,
}


def check_destination(file: Path) -> None:
    """To be called before a long run."""
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"cannot write {file}: name a file in a folder that exists")
    if file.suffix not in _FORMATS:
        raise InputError(f"cannot write {file}: a report's name ends in {', '.join(_FORMATS)}")


def write_report(report: Report, file: Path) -> None:
    write_text(file, _FORMATS[file.suffix](report) + "\n")
