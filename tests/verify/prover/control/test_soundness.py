"""What stands between a kernel whose control depends on data and a false `proved`. The mutants have more."""

from dataclasses import replace
from functools import cached_property
from inspect import getmembers

import pytest

from tests.mutants import FAMILIES
from tests.mutants.campaign import examined, failures, plan
from tests.mutants.cases import buffer, entry, ptx_case
from tests.mutants.seeded import control
from tests.verify.prover.soundness.test_soundness import cvc5_answers
from warpproof.backends import run
from warpproof.model.execution.synchronisation.uniformity import Uniformity
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.heuristics.control import PathGuide
from warpproof.verify.prover.trusted.checker.obligations import ObligationKind
from warpproof.verify.prover.trusted.words.control import paths
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

from .kernels import PAIRS

SEVEN = "setp.eq.u32 p, v, 7;"
ANY_WORD = "and.b32 r0, v, 4; add.u32 r0, r0, s0;"

# The method to spoil, how, and a wrong kernel that the lie would hide.
LIES = {
    "a branch is never taken": ("may_hold", lambda *_: False, f"{SEVEN} @!p bra ON; bra DONE; ON: trap; DONE:"),
    "a loop has ended": (
        "may_hold",
        lambda _self, _guard, rounds: rounds < 2,
        "and.b32 r0, v, 7; mov.u32 r1, 0; HEAD: add.u32 r1, r1, 1; setp.eq.u32 p, r1, 6; @p trap;"
        "setp.lt.u32 p, r1, r0; @p bra HEAD;",
    ),
    "a look-up has one place": (
        "places",
        lambda _self, _distance, _guard, allowed: allowed[:1],
        f"@first st.shared.u32 [s], 0; bar.sync 0; {ANY_WORD} ld.shared.u32 r0, [r0]; add.s32 v, v, r0;",
    ),
    "stores never meet": (
        "chain",
        lambda _self, spans: range(len(spans)),
        f"{ANY_WORD} st.shared.u32 [r0], tid;",
    ),
    "two stores may change places": (
        "chain",
        lambda _self, spans: range(len(spans))[::-1],
        "and.b32 r0, v, 4; mad.lo.u32 r0, tid, 8, r0; add.u32 r0, r0, s0;"
        "st.shared.u32 [r0], v; st.shared.u32 [r0], 777; ld.shared.u32 v, [r0];",
    ),
}


@pytest.mark.parametrize("name", LIES)
def test_what_the_guide_says_becomes_a_goal(tmp_path, monkeypatch, request, name):
    method, lie, body = LIES[name]
    case = ptx_case(body, block=5 if name == "stores never meet" else 1).saved(tmp_path)
    assert prove(case).verdict in (Verdict.FAULT, Verdict.REFUTED)
    request.getfixturevalue("blind")
    monkeypatch.setattr(PathGuide, method, lie)
    assert prove(case).verdict is Verdict.UNDECIDED
    monkeypatch.setattr(SymbolicWords, "forbid", lambda *_: None)
    assert prove(case).verdict is Verdict.PROVED, "the lie fools nobody"


def test_places_outside_the_object_are_not_taken_from_the_guide(tmp_path, monkeypatch, blind):
    monkeypatch.setattr(PathGuide, "places", lambda *_: range(0, 4104, 4))
    body = "and.b32 r0, v, 4; add.u32 r0, r0, s0; ld.shared.u32 r0, [r0 + 4092];"
    assert "it reaches outside s" in prove(ptx_case(body, block=1).saved(tmp_path)).message


def test_a_loop_that_never_ends_on_one_input_is_not_proved(tmp_path, monkeypatch, blind):
    monkeypatch.setattr(paths, "MAX_ROUNDS", 64)
    body = "mov.u32 r0, v; HEAD: setp.eq.u32 p, r0, 7; selp.u32 r0, r0, 0, p; @p bra HEAD;"
    case = ptx_case(body, block=1)
    assert "was not shown to end" in prove(case.saved(tmp_path)).message
    assert prove(case.with_argument("x", range=(0, 6)).saved(tmp_path))


def test_lanes_that_have_left_still_count_for_a_uniform_branch(tmp_path, monkeypatch, blind):
    """Lane 0 takes the branch and exits before the emulator brings lane 1 there. A GPU may run them together."""
    body = f"""
        setp.eq.u32 p, tid, 0; @!first bra LATE;
        BACK: @p bra.uni DONE; add.s32 v, v, 0;
        DONE: st.global.u32 [my_y], v; ret;
        LATE: {SEVEN} bra BACK;"""
    case = ptx_case(body, block=2).saved(tmp_path)
    assert any("bra.uni together" in caveat for caveat in run(case, {"x": [1, 2]}).caveats)
    assert "other lanes have taken it apart" in prove(case).message
    monkeypatch.setattr(Uniformity, "has_come_in_parts", False)
    assert prove(case)


@pytest.mark.parametrize(("read", "verdict"), [("r0", Verdict.PROVED), ("0", Verdict.UNDECIDED)])
def test_a_later_launch_finds_only_what_a_scatter_stored(tmp_path, blind, read, verdict):
    index = "and.b32 r0, v, 3;"
    reader = entry("reader", f"{index} mad.wide.u32 a0, {read}, 4, t; ld.global.u32 v, [a0];")
    body = f"{index} mad.wide.u32 a0, r0, 4, t; st.global.u32 [a0], v;"
    case = ptx_case(body, before=reader, block=1, launch=[{}, {"kernel": "reader"}])
    case = replace(case, arguments=case.arguments | {"t": buffer("int32", 4, scratch=True)})
    assert prove(case.saved(tmp_path)).verdict is verdict


@pytest.mark.parametrize(
    "step",
    [
        "cp.async.ca.shared.global [my_s], [my_x], 4; cp.async.wait_all;",
        "wgmma.fence.sync.aligned;",
        "barrier.cluster.arrive; barrier.cluster.wait;",
    ],
)
def test_copies_warpgroups_and_clusters_are_not_followed_under_a_branch(tmp_path, blind, step):
    body = f"{SEVEN} @!p bra DONE; {step} DONE:"
    case = ptx_case(body, block=128 if "wgmma" in step else 1, target="sm_90a")
    assert "cannot be followed under a branch" in prove(case.saved(tmp_path)).message


def test_every_part_of_a_machine_is_followed_or_refused(tmp_path, monkeypatch):
    """A new one is unsound under a branch on data until `paths.py` knows of it."""
    parts = {name for name, _ in getmembers(paths.GuardedMachine, lambda member: isinstance(member, cached_property))}
    monkeypatch.setattr(paths._Paths, "run", lambda self, *_: parts.update(vars(self.machine)))
    prove(ptx_case(f"{SEVEN} @p bra DONE; add.s32 v, v, 0; DONE:", block=1).saved(tmp_path))
    followed = "registers memory lockstep live live_count position time early_read remarks"
    fixed = "program dataflow launch domain picks explain_stray logs_accesses first_thread count observer watcher"
    fixed += " add_products"
    # No group is held apart under a branch.
    fixed += " group _held"
    assert parts == {*paths._UNGUARDED, *followed.split(), *fixed.split(), "_special", "_address"}


@pytest.mark.parametrize(
    ("body", "has_branch", "has_address"),
    [
        (f"{SEVEN} @p mov.u32 v, 7;", False, False),
        ("setp.lt.s32 p, v, 0; @p trap;", False, False),
        (f"{SEVEN} @p st.shared.u32 [s], v;", True, False),
        (f"{ANY_WORD} st.shared.u32 [r0], v;", False, True),
        (f"{SEVEN} {ANY_WORD} @!p st.shared.u32 [r0], v;", True, True),
    ],
)
@pytest.mark.parametrize("has_secret", [False, True])
def test_the_result_says_what_steers_the_kernel(tmp_path, body, has_branch, has_address, has_secret):
    case = ptx_case(body, block=1)
    if has_secret:
        case = replace(case, arguments=case.arguments | {"t": buffer("int32", 1, secret=[(0, 3)])})
    result = prove(case.saved(tmp_path))
    assert (bool(result.control.branch), bool(result.control.address)) == (has_branch, has_address)
    report, is_steered = result.as_json(), has_branch or has_address
    assert report["input_independent_control"] is not is_steered
    assert report["secret_independent_control"] is (has_secret or None)
    assert ("None depends on a secret" in str(result.control)) == (is_steered and has_secret)


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["a table in lanes", "binary search", pytest.param("a moving pointer", marks=pytest.mark.slow)]
)
def test_cvc5_rechecks_the_exported_proof(tmp_path, name):
    result = prove(PAIRS[name].right, smt=tmp_path)
    assert result.verdict is Verdict.PROVED and result.obligations["bits"]
    for kind in ObligationKind:
        assert cvc5_answers(tmp_path / f"{kind}.smt2") == ["unsat"] * result.obligations.get(kind, 0), kind


def each_variant(name, **options):
    return plan([FAMILIES[name]], most=len(FAMILIES[name].variants), **options)


def test_a_test_in_which_unwritten_words_cancel_decides_no_select():
    trials = [trial for trial in each_variant("branch-on-data") if "two-unwritten-words" in trial.name]
    assert len(trials) == 2 and not failures(examined(trials))


@pytest.mark.long
@pytest.mark.parametrize("name", [family.name for family in control.FAMILIES])
def test_the_one_input_in_billions_is_found_for_each_kind_of_mutant(name):
    trials = list(examined(each_variant(name, probes=True)))
    missed = [trial.name for trial in trials if not trial.is_twin and trial.answer not in ("fault", "refuted")]
    assert not failures(trials) and not missed
