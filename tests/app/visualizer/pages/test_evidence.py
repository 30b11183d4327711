"""The page of evidence, with reports that are saved or made there."""

import json
import time

import pytest

from tests.app.visualizer.pages.visiting import checked, grids, marked, numbers, press, tables, visit, words
from warpproof.app.results.ledger import ledger_report
from warpproof.app.visualizer.jobs.evidence_jobs import make_benchmarks, make_ledger, make_matrix
from warpproof.app.visualizer.widgets import background
from warpproof.benchmarks.recorded import recorded_report
from warpproof.verify.conformance import Check, Ignored, Report
from warpproof.verify.conformance.report import MatrixCell
from warpproof.verify.papers import PAPERS, Paper, check_papers


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    monkeypatch.setattr(background, "_runs", started := [])
    yield started
    for run in started:
        run.job.cancel()


def upload(app, document):
    return checked(app.file_uploader[0].set_value(("r.json", document.encode(), "application/json")).run())


def saved(document, **address):
    return upload(visit("evidence", part="saved", **address), document)


def test_a_saved_report_opens():
    cell = MatrixCell("Sable", "toeplitz", "gpu", "failed", "<i>why</i>")
    report = Report("an H100", None, [Check.of("s", "n", "differs")], {("Sable", "toeplitz", "gpu"): cell})
    app = saved(json.dumps(report.as_json()))
    assert report.date in words(app) and "an H100" in words(app)
    assert tables(app) == [[["s", "n", "differs"]], [["Sable", "toeplitz", "failed (1)"]]]


def test_a_report_shows_what_passed_and_what_did_not_run():
    report = Report("", None, [Check.of("a.rsp", "n", None)], ignored=[Ignored("b.txt", "why")])
    assert tables(saved(json.dumps(report.as_json()))) == [
        [["passed", "1", "a.rsp", ""], ["ignored", "", "b.txt", "why"]]
    ]


def test_a_report_of_the_first_release_opens():
    app = saved("""{"format": 1, "passed": 1, "failed": 0, "skipped": 10, "backend": "emulator (sm_90)", "method": null,
      "date": "2026-12-29 03:58 UTC", "host": "a processor", "failures": [],
      "matrix": [{"scheme": "Sable", "method": "toeplitz", "backend": "emulator", "status": "passed", "reason": "",
        "passed": 1}],
      "skips": [{"source": "b.rsp", "name": "Saber", "status": "skipped", "detail": "not here", "count": 10}]}""")
    assert "1 passed, 0 failed, 10 skipped" in words(app)
    assert tables(app) == [[["Sable", "toeplitz", "passed"]], [["skipped", "10", "b.rsp: Saber", "not here"]]]


@pytest.mark.parametrize("document", ["{", "[]", "3", '{"matrix": 3, "date": 1}', '{"claims": [1], "date": 1}'])
def test_a_damaged_report_gets_one_message(document):
    assert "r.json is not a whole report" in words(saved(document))


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({}, "passed"),
        ({"chosen": {"kernels": ["chain"]}}, "part passed"),
        ({"steps": 2, "steps_done": 1}, "incomplete"),
    ],
)
def test_only_a_whole_report_reads_passed(fields, word):
    app = saved(json.dumps(Report("", None, [Check.of("s", "n", None)], **fields).as_json()))
    assert [badge.value.split("**")[1] for badge in app.markdown if "-badge" in badge.value] == [word]


def ledger(paper, section):
    paper = next(each for each in PAPERS if each.name == paper)
    claims = tuple(claim for claim in paper.claims if claim.section == section)
    return ledger_report(check_papers([Paper(paper.name, "", claims)]))


def links(app):
    return [link.proto.url for link in app.get("link_button")]


def test_a_refuted_claim_opens_at_its_input():
    app = saved(json.dumps(ledger("ML-Cube", "3.2.2")))
    assert tables(app)[1][0] == ["order of the registers", "1 0 2 3 5 4 6 7"]
    shown = grids(app)
    assert numbers(shown["what comes out"])[0, :8].tolist() == [1, 0, 2, 3, 5, 4, 6, 7]
    assert {column for _, column in marked(shown["what comes out"], "wrong")} == {4, 5, 8, 9, 12, 13}
    assert not links(app)


def test_the_address_says_which_claim_is_open():
    report = json.dumps(ledger("Scabbard", "III-C"))
    assert ["integer", "2049"] in tables(saved(report))[1]
    assert "no single counterexample" in words(saved(report, claim=7))


def test_a_claim_on_a_kernel_links_to_the_workbench_and_a_report_to_nothing_else():
    report = ledger("NTRU on AMX", "algorithm 4.9")
    app = saved(json.dumps(report))
    assert links(app) == [f"workbench?case=papers/ntru-4.9{ending}&do=prove" for ending in ("", "-corrected")]
    assert numbers(grids(app)["a"][:1])[0].tolist() == report["claims"][0]["witness"]["inputs"]["a"][:16]
    report["claims"][0]["case"] = "chain&draft=x"
    assert len(links(saved(json.dumps(report)))) == 1


def test_a_ledger_of_the_first_release_opens():
    app = saved("""{"verdict": "proved", "proved": 0, "corrected": 1, "open": 0, "caveat": "", "solver": "Z3 4.13",
      "host": "a processor", "date": "2026-12-26 11:07 UTC", "claims": [{"paper": "Scabbard", "section": "II-B",
      "statement": "They take 2048.", "verdict": "refuted", "method": "exact arithmetic", "detail": "896 + 1248",
      "correction": {"statement": "They take 2144.", "verdict": "proved", "method": "Z3", "detail": "so it is"}}]}""")
    assert all(text in words(app) for text in ("896 + 1248", "They take 2144.", "so it is", "only in words"))
    assert "incomplete" not in words(app)


def legends(app):
    specs = [json.loads(chart.proto.spec) for chart in app.get("vega_lite_chart")]
    return [spec["encoding"]["color"]["scale"]["domain"] for spec in specs if "layer" not in spec]


def test_recorded_and_published_figures_are_plotted_before_anything_runs(runs):
    app = visit("evidence", part="benchmarks")
    kernels, schemes, times, cycles, _ = legends(app)
    assert {"H100 (recorded), Tensor Cores", "Its paper: RTX 3080"} <= set(kernels) and "ML-Cube: RTX 4090" in schemes
    assert times[0].startswith("Xeon (recorded)") and "NTRU on AMX: Apple M1" in cycles
    assert "2026-12-26 11:07 UTC" in words(app) and "--" not in words(app) and not runs
    # An operation with only a paper's figure has no curve to show.
    assert "TESLAC: V100" in schemes and "Florete-KEX encaps" not in app.selectbox(key="operation").options


def test_an_opened_report_joins_the_plots_and_a_damaged_one_does_not():
    report = recorded_report("h100-schemes") | {"host": "another card"}
    app = upload(visit("evidence", part="benchmarks"), json.dumps(report))
    assert "Your r.json, staged" in legends(app)[1] and "another card" in words(app)
    app = press(app, "Close the opened reports")
    upload(app, json.dumps(report | {"schemes": [report["schemes"][0] | {"seconds": -1}]}))
    assert "not a whole report" in words(app) and "Your r.json, staged" not in legends(app)[1]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ({"schemes": "Sabel"}, "did you mean Sable?"),
        ({"schemes": "Espada", "methods": "scabbard"}, "no chosen method serves Espada"),
        ({"backend": "tpu"}, "backend=tpu"),
    ],
)
def test_a_choice_that_selects_nothing_cannot_be_run(address, message):
    app = visit("evidence", part="conformance", **address)
    assert message in words(app) and app.button(key="start").disabled


def ended(app, run):
    run.job.done.wait()
    return checked(app.run())


def test_only_what_is_chosen_runs_and_each_run_is_kept(runs):
    app = visit("evidence", part="conformance", backend="emulator", methods="amx-cyclic")
    checked(app.multiselect(key="schemes").select("ntruhps2048509").run())
    ended(press(app, "Run now"), runs[0])
    assert tables(app)[0] == [["ntruhps2048509", "amx-cyclic", "passed"]] and "another choice" not in words(app)
    checked(app.selectbox(key="backend").select("apple-amx").run())
    assert "another choice" in words(app)
    ended(press(app, "Run now"), runs[1])
    checked(app.selectbox(key="backend").select("emulator").run())
    assert tables(app)[0] == [["ntruhps2048509", "amx-cyclic", "passed"]] and len(runs) == 2


def await_report(run, has_enough):
    while run.is_running and not (run.report and has_enough(run.report)):
        time.sleep(0.02)


@pytest.mark.long
def test_a_run_outlives_its_view_and_keeps_its_cells_when_cancelled(runs):
    """The whole suite, which takes minutes."""
    app = press(visit("evidence", part="conformance"), "Run now")
    await_report(run := runs[0], lambda report: report["passed"])
    checked(app.selectbox(key="backend").select("gpu").run())
    assert app.button(key="start").disabled and tables(app)[0][0][2] == "passed"
    background.start("", make_matrix, run.arguments, {})
    assert runs == [run] and run.is_running
    assert tables(visit("evidence"))[0][0][2] == "passed"
    run.job.cancel()
    for shown in (visit("evidence"), saved(json.dumps(run.report))):
        matrix = tables(shown)[0]
        assert (matrix[0][2], matrix[-1][2]) == ("passed", "not reached")
        assert "**incomplete**" in words(shown) and "**passed**" not in words(shown)


class Keeper(list):
    keep = list.append

    def __call__(self, *stage):
        pass


def test_a_ledger_that_is_cut_short_is_not_proved(monkeypatch):
    monkeypatch.setattr(check_papers, "__defaults__", ([PAPERS[3]], None, None))
    whole = make_ledger(kept := Keeper())
    assert (whole["verdict"], whole["complete"]) == ("proved", True)
    assert [(r["verdict"], r["complete"], len(r["claims"])) for r in kept] == [
        ("undecided", False, n) for n in range(6)
    ]
    assert "**incomplete**" in words(saved(json.dumps(kept[-1])))


@pytest.mark.long
def test_benchmarks_run_from_the_page(runs):
    app = visit("evidence", part="benchmarks")
    assert not tables(app)
    ended(press(app, "Run now"), run := background.runs_of(make_benchmarks)[0])
    assert tables(app)[0][0][0] == "ML-KEM NTT, 1 warp" and "incomplete" not in words(app)
    assert legends(app)[0] == ["EPYC (recorded)", f"Your run {run.number}"]
    assert "**incomplete**" in words(saved(json.dumps(run.job.unfinished)))
