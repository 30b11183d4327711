import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from kyber_py.ml_kem import ML_KEM_512

from warpproof.app.results.ledger import show_papers
from warpproof.app.visualizer.jobs.drafts.starts import starting_draft
from warpproof.app.visualizer.jobs.kernel_jobs import prove_draft
from warpproof.model import WMMA_INT8, MissingBackendError
from warpproof.verify import Verdict, papers
from warpproof.verify.deadline import GaveUp
from warpproof.verify.fragments.smt import counterexample, z3
from warpproof.verify.papers import CheckMethod, Claim, Finding, Paper, accumulators, check_papers
from warpproof.verify.papers.checks import convolutions, limbs, registers, transforms
from warpproof.verify.papers.claims import denied, every

REFUTED = {
    "ML-Cube": {
        "3.2.2": "1 0 2 3 5 4",
        "3.2.2, remark 3, and 3.2.3": "384 pass the test and 48 are valid",
        "3.2.3": "rows of R in the order 8 9 10",
        "3.2.4, second method": "mixes two rows",
        "3.2.4": "needs rows 0 1 8 9",
        "algorithm 1, lines 7, 8 and 23 to 33": "inverse NTT has 3303",
        "4.3.1": "8,355,712, where a2 is 128",
        "4.3.2": "C is -1|has 30 bits",
    },
    "ConvKyber": {
        "3.2.1, equations 3 and 4": "inverse NTT has 3303",
        "4.3.2, figure 13": "gives as 110",
        "4.3.3": r"NTT has|B = P\^-1 R\^T",
        "A.1, equation 20": "u, v = 1, 1",
    },
    "Scabbard": {
        "II-B": "2144",
        "III-C": "2049 becomes 2048|two bytes",
        "algorithm 4, lines 9 and 17": "expected",
        "algorithm 4, line 14": "unwritten",
        "algorithm 11": "idx is 1",
    },
    "TESLAC": {"3.1 and 3.3": "31,937,501 comes out as 31,937,500"},
    "NTRU on AMX": {
        "algorithm 4.2": "slice 2 of a",
        "algorithm 4.3, line 5": r"lacks M0\[3, 0\]",
        "algorithm 4.5, line 2": r"gets M1\[0, 0\]",
        "algorithm 4.5, lines 6 and 7": "lacks",
        "algorithm 4.7, line 2": "stale",
        "algorithm 4.7, line 8": "starts at 509, not 477",
        "algorithm 4.9, line 1": "477 columns",
        "algorithm 4.9, line 9": "n = 64",
        "algorithm 4.9, line 11": "n = 509",
        "algorithm 4.6": "out of bounds",
        "algorithm 4.9": "out of bounds",
    },
}


@pytest.fixture(scope="module")
def entries():
    return check_papers()


def says(verdict):
    return lambda: Finding(Verdict(verdict), CheckMethod.ARITHMETIC, f"it is {verdict}")


def shown(monkeypatch, capsys, entries, as_json):
    monkeypatch.setattr(papers, "check_papers", lambda progress: entries)
    return show_papers(as_json), capsys.readouterr().out


@pytest.mark.long
def test_every_claim_is_proved_or_has_a_proved_correction(entries):
    assert [(entry.claim.statement, entry.finding) for entry in entries if entry.outcome != "proved"] == []
    assert {entry.finding.method for entry in entries} == set(CheckMethod) - {CheckMethod.NONE}
    assert all((entry.finding.verdict == "refuted") == bool(entry.claim.correction) for entry in entries)


def test_the_counterexamples(entries):
    refuted = [entry for entry in entries if entry.finding.verdict == "refuted"]
    assert {(e.paper.name, e.claim.section) for e in refuted} == {(p, s) for p in REFUTED for s in REFUTED[p]}
    for entry in refuted:
        assert re.search(REFUTED[entry.paper.name][entry.claim.section], entry.finding.detail), entry.finding


def test_both_reports(monkeypatch, capsys, entries):
    code, text = shown(monkeypatch, capsys, entries, as_json=False)
    assert code == 0 and "text as extracted" in text and all(entry.claim.statement in text for entry in entries)
    code, text = shown(monkeypatch, capsys, entries, as_json=True)
    report = json.loads(text)
    assert (code, report["verdict"], report["open"]) == (0, "proved", 0)
    assert report["proved"] + report["corrected"] == len(report["claims"]) == len(entries)
    assert all((claim["verdict"] == "refuted") == bool(claim["correction"]) for claim in report["claims"])


def without_a_compiler():
    raise MissingBackendError("no compiler")


@pytest.mark.parametrize(
    ("check", "correction", "code"),
    [
        (says("proved"), says("refuted"), 0),
        (says("refuted"), says("proved"), 0),
        (says("refuted"), None, 1),
        (says("refuted"), says("refuted"), 1),
        (says("refuted"), says("undecided"), 3),
        (says("undecided"), says("proved"), 3),
        (without_a_compiler, None, 3),
    ],
)
def test_exit_codes(monkeypatch, capsys, check, correction, code):
    claim = Claim("1", "It is so.", check, ("It is otherwise.", correction) if correction else None)
    assert shown(monkeypatch, capsys, check_papers([Paper("A paper", "its title", (claim,))]), False)[0] == code


def test_undecided_survives_denial_and_conjunction():
    assert denied(says("undecided")()).verdict == every(says("proved")(), says("undecided")()).verdict == "undecided"


def test_contradictory_assumptions_prove_nothing():
    x = z3.Int("x")
    with pytest.raises(GaveUp, match="contradict"):
        counterexample(z3.And(x > 0, x < 0), x == 5, [x])


def one_twiddle_wrong(t, f):
    each = t.each.copy()
    each[15, 15] += 1
    return transforms.three_phases(replace(t, each=each), f)


@pytest.mark.parametrize(
    "check",
    [
        partial(registers.groups_hold_lines, 4),
        partial(registers.are_transposes, registers.A, registers.D),
        partial(registers.holds_pairs, registers.B),
        partial(registers.lane_holds, registers.D, 0, [0, 1, 2, 3, 128, 129, 130, 131]),
        partial(registers.chain_is_right, registers.AS_B, 4),
        partial(transforms.equals_standard, one_twiddle_wrong),
        partial(limbs.limb_sums_fit_a_byte, 7),
        partial(limbs.three_signed_bytes, limbs.CENTRED, (-63, 63)),
        partial(limbs.two_limb_product, lambda x1, x0, y1, y0: (x1 + x0) * (y1 + y0)),
        partial(limbs.halves_fit, 22, 29),
        partial(accumulators.f16_run_ends_at, 2047),
        partial(accumulators.sum_has_bits, 768, 2047, 20),
        partial(accumulators.sums_are_exact, 1026, 128, 128),
        partial(convolutions.rotations_multiply, lambda row, column: row - column),
        partial(convolutions.columns_are_windows, lambda n: n - 2),
        partial(convolutions.restructured_product, 1),
        partial(convolutions.half_is_packed, False, lambda tid, bid: bid - tid),
        partial(convolutions.three_patterns_reduce, 768, 383),
    ],
    ids=lambda check: check.func.__name__,
)
def test_checks_that_the_ledger_sees_pass_can_fail(check):
    assert check().verdict == "refuted"


def test_a_bound_that_is_too_weak_proves_nothing_and_refutes_nothing():
    findings = [accumulators.sums_are_exact(1024, 128, 128), limbs.lazy_sums_fit(13, 32)]
    findings += [limbs.sums_fit(17, 22, 22, 22, 22), limbs.reduction_stays_within(1)]
    assert {finding.verdict for finding in findings} == {"undecided"}


def test_the_least_coefficient_without_three_limbs_by_enumeration(entries):
    a = np.arange(limbs.Q)
    rest = (a - a.astype(np.int8)) >> 8
    least = a[((rest - rest.astype(np.int8)) >> 8) > 127][0]
    assert any(f"the least that fails is {least:,}" in entry.finding.detail for entry in entries)


def test_figure_13_is_the_accumulator_layout(shared):
    text = (shared / "papers" / "003-convkyber.txt").read_text()
    rows = re.findall(r"^thread \d+\t([\d\s]+?)\tthread \d+", text, re.MULTILINE)
    assert list(map(int, " ".join(rows).split())) == WMMA_INT8.accumulator().elements.ravel().tolist()


def witnesses(entries, paper, section):
    chosen = [e.finding for e in entries if (e.paper.name, e.claim.section) == (paper, section)]
    return [finding.witness for finding in chosen if finding.verdict == "refuted"]


def test_a_refuted_claim_has_an_input_on_which_it_fails(entries):
    refuted = [entry for entry in entries if entry.finding.verdict == "refuted"]
    argued = [entry.claim.statement for entry in refuted if not entry.finding.witness]
    assert argued == ["So Espada cannot be computed on Tensor Cores."]
    for witness in filter(None, (entry.finding.witness for entry in refuted)):
        assert witness.inputs and (witness.expected is None or witness.got != witness.expected)


def test_the_inputs_fail_when_they_are_worked_out_again(entries):
    (sums,) = witnesses(entries, "TESLAC", "3.1 and 3.3")
    exact = int(np.dot(sums.inputs["a"], sums.inputs["b"]))
    assert (sums.expected, sums.got) == (exact, int(np.float32(exact))) and exact != int(np.float32(exact))
    (inverse,) = witnesses(entries, "ConvKyber", "3.2.1, equations 3 and 4")
    assert inverse.expected == ML_KEM_512.R(inverse.inputs["coefficients"], is_ntt=True).from_ntt().coeffs
    assert [2 * value % 3329 for value in inverse.got] == inverse.expected
    (tiles,) = witnesses(entries, "Scabbard", "algorithm 4, lines 9 and 17")
    product = np.array(tiles.inputs["a"]) @ np.array(tiles.inputs["b"]).T
    assert (product[:16, 16:] != product[16:, :16]).any()


def test_a_kernel_of_the_ledger_fails_at_the_same_place_in_the_workbench(entries):
    findings = [entry.finding for entry in entries if entry.finding.case and entry.finding.verdict == "refuted"]
    assert len(findings) == 4
    for finding in findings:
        assert prove_draft(lambda *_: None, starting_draft(finding.case), None).message == finding.detail
