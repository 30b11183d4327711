"""Kernels that rely on warp lockstep: their faults and repairs, the assumption, and what that never covers."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from warpproof.app.cli import cli
from warpproof.app.visualizer.jobs.drafts.draft import Draft
from warpproof.app.visualizer.jobs.kernel_jobs import prove_draft, run_draft
from warpproof.backends import Input, Output, Reference, Table, load_case, random_inputs, run
from warpproof.backends.cases.case_text import case_text
from warpproof.backends.devices.backend import Emulator
from warpproof.model import Fault, FaultKind, InputError
from warpproof.model.execution.launch import LOCKSTEP
from warpproof.model.execution.races.ordering import Ordering
from warpproof.verify import Verdict, prove

KERNEL = """__device__ void put(volatile int* to, int x) { *to = x; }
__global__ void kernel(const int* a, int* d, volatile int* g) {
    __shared__ volatile int s[128];
    int i = threadIdx.x, lane = i %% 32, x = a[i];
%s
    d[i] = x;
}"""
FIRST_LINE = 5
SYNC = "__syncthreads();"


def make(cuda_case, lines, expect="a", block=64, **keys):
    arguments = Input("a", "int32", [block], (-99, 99)), Output("d", "int32", [block], expect=expect)
    return cuda_case(KERNEL % "\n".join(lines), *arguments, Table("g", "int32", [128], 0), block=block, **keys)


def faults_of(case):
    Emulator(passed_faults=(faults := [])).run(case, random_inputs(case))
    return faults


def swapped(a):
    return a[np.arange(len(a)) ^ 1]


def lines(first, second):
    return f"between kernel.cu:{FIRST_LINE + first} and kernel.cu:{FIRST_LINE + second}"


OUTSIDE = ", outside any branch that only some lanes take"
# Each has its lines, with $ where the repair goes, what it computes, and the end of its message.
# fmt: off
RELYING = {
    "shared": (["s[i] = x; $", "x = s[i ^ 1];"], swapped, f"__syncwarp() {lines(0, 1)}"),
    "global": (["g[i] = x; $", "x = g[i ^ 1];"], swapped, f"__syncwarp() {lines(0, 1)}"),
    "not volatile": (
        ["__shared__ int t[64]; t[i] = x; $", "x = t[i ^ 1];"], swapped, f"__syncwarp() {lines(0, 1)}"),
    "in a function": (["put(s + i, x); $", "x = s[i ^ 1];"], swapped, f"__syncwarp() {lines(0, 1)}"),
    "one line": (
        [f"s[i] = x; {SYNC}", "x = s[i ^ 1]; $ s[i] = x;"], swapped,
        f"__syncwarp() between the two accesses at kernel.cu:{FIRST_LINE + 1}"),
    "after a join": (
        ["if (lane % 2) s[i] = x; else g[i] = x;", "$", "x = *(lane % 2 ? g + i - 1 : s + i + 1);"], swapped,
        f"__syncwarp() {lines(0, 2)}{OUTSIDE}"),
    "inside a branch": (
        ["if (lane < 8) { s[i] = x; $", "x = s[i ^ 1]; s[64 + i] = x; }", SYNC],
        lambda a: np.where(np.arange(64) % 32 < 8, swapped(a), a),
        f"__syncwarp(mask) {lines(0, 1)}, with the mask of the lanes that get there, here 0x000000ff"),
    "after an early return": (
        ["d[i] = x; if (lane >= 8) return;", "s[i] = x; $", "x = s[i ^ 1];"],
        lambda a: np.where(np.arange(64) % 32 < 8, swapped(a), a), f"__syncwarp() {lines(1, 2)}"),
    "a loop of each lane's own length": (
        ["s[i] = x;", "_Pragma(\"unroll 1\") for (int n = 0; n < lane % 3; n++) s[i] = x + g[64 + n];", "$",
         "x = s[i ^ 1];"], swapped, f"__syncwarp() {lines(1, 3)}{OUTSIDE}"),
    "rounds of a loop": (
        ["_Pragma(\"unroll 1\") for (int n = 0; n < 2 + g[0]; n++) {", "((int*)s)[i ^ n] = x; $",
         f"}} {SYNC} x = s[i];"],
        swapped, f"__syncwarp() between the rounds of the loop around kernel.cu:{FIRST_LINE + 1}"),
    "an atomic and then a load": (
        [f"s[i] = 0; {SYNC}", "atomicAdd((int*)s + (i ^ 1), x); $", "x = s[i];"], swapped,
        f"__syncwarp() {lines(1, 2)}"),
}
# fmt: on


@pytest.mark.parametrize("name", RELYING)
def test_a_reliance_on_lockstep_is_named_and_its_own_advice_mends_it(cuda_case, name):
    body, expect, advice = RELYING[name]
    case = make(cuda_case, [line.replace("$", "") for line in body], expect)
    with pytest.raises(Fault) as raised:
        run(case)
    fault = raised.value
    assert fault.kind is FaultKind.RACE and fault.relies_on_lockstep and ": lockstep race: " in str(fault)
    assert fault.detail.endswith(f"put a {advice}"), fault.detail

    mask = re.search(r"here (0x\w+)$", fault.detail)
    mended = make(cuda_case, [line.replace("$", f"__syncwarp({mask[1] if mask else ''});") for line in body], expect)
    inputs = random_inputs(case)
    for outputs in (run(mended, inputs), run(replace(case, lockstep=True), inputs)):
        assert (outputs["d"] == expect(inputs["a"])).all() and not outputs.caveats


@pytest.mark.long
@pytest.mark.parametrize("name", RELYING)
def test_it_is_proved_only_under_the_assumption(cuda_case, blind, name):
    body, expect, _ = RELYING[name]
    case = make(cuda_case, [line.replace("$", "") for line in body], expect)
    assert prove(case).verdict is Verdict.UNDECIDED
    result = prove(replace(case, lockstep=True))
    assert result and LOCKSTEP in result.message and LOCKSTEP in result.assumptions, result.message


# In the emulator's own schedule each of these gives `swapped`, or else `a`.
# fmt: off
NOT_ORDERED = {
    "another warp": (["s[i] = x;", "x = s[i ^ 32] * 0 + s[i];"], "a", "no barrier"),
    "two sides of a branch": (
        [f"s[i] = x; {SYNC}", "if (lane % 2) s[i] = x; else { x += s[i + 1] - a[i + 1]; g[i] = 0; }"], "a",
        "a branch has parted"),
    "sides that share their last instructions": (
        ["if (lane % 2) { s[i] = x; g[i] = 0; } else { g[i] = 0; s[i] = x; x += s[i + 1] * 0; }"], "a",
        "a branch has parted"),
    "one instruction": (["((int*)s)[i / 2] = x;", SYNC, "x += s[i / 2] * 0;"], "a", "at once"),
    "a side that returns": (
        ["if (lane % 2) { d[i] = x; s[i] = 0; if (g[0] == 0) return; }", "x += s[i | 1] * 0;"], "a",
        "a branch has parted"),
    "lanes that leave before the barrier": (
        ["if (i % 2) { s[i] = 0; s[64 + i] = 0; d[i] = x; return; }", SYNC, "x += s[(i ^ 32) + 1];"], "a", "exited"),
    "lanes that leave before a __syncwarp": (
        ["if (i % 2) { s[i] = 0; s[64 + i] = 0; d[i] = x; return; }", "__syncwarp();", "x += s[i + 1];"], "a",
        "a branch has parted"),
    "a join that a barrier keeps them from": (
        ["if (lane % 2) { s[i] = 0; __syncwarp(); s[i] = 0; } if (lane % 2 == g[0]) __syncwarp();",
         "x += s[i | 1];"], "a", "a branch has parted"),
    "a non-coherent load": (["g[i] = 0;", "x += __ldg((int*)g + (i ^ 1));"], "a", "non-coherent"),
    "a copy in flight": (
        ['asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"((int)__cvta_generic_to_shared((int*)s + i)),'
         ' "l"(a + i));', "x = s[i ^ 1];"], swapped, "before the wait"),
    "a signal with no fence for its reader": (
        ["if (i == 0) { g[64] = 0; __threadfence(); atomicExch((int*)g, 1); }",
         "if (i == 32) { while (!atomicAdd((int*)g, 0)) {} x += __ldcg((int*)g + 64); }"], "a", "no barrier"),
}
# fmt: on


@pytest.mark.parametrize("name", NOT_ORDERED)
def test_what_lockstep_does_not_order_is_a_race_with_the_assumption_or_without(cuda_case, blind, name):
    body, expect, cause = NOT_ORDERED[name]
    case = make(cuda_case, body, expect)
    assert not all(fault.relies_on_lockstep for fault in faults_of(case))
    case.lockstep = True
    faults = faults_of(case)
    assert not any(fault.relies_on_lockstep for fault in faults)
    assert any(fault.kind is FaultKind.RACE and cause in fault.detail for fault in faults), faults
    assert prove(case).verdict is Verdict.UNDECIDED


TABLE = """.version 8.0
.target sm_80
.address_size 64
.entry kernel(.param .u64 d) {
    .reg .b32 %t, %x; .shared .align 4 .b32 cell;
    mov.u32 %t, %tid.x;
    list: .branchtargets FIRST, WRITE, READ;
    brx.idx %t, list;
    WRITE: st.shared.u32 [cell], %t;
    READ: ld.shared.u32 %x, [cell];
    END: ret;
    FIRST: bra $;
}"""


def test_a_table_of_branches_has_one_join(cuda_case):
    """Its expansion into comparisons has an earlier one, for the lanes that pass the first label by."""
    all_meet, some_meet = (
        cuda_case(TABLE.replace("$", label), Table("d", "int32", [1], 0), block=3, lockstep=True)
        for label in ("READ", "END")
    )
    run(all_meet)
    with pytest.raises(Fault, match="a branch has parted"):
        run(some_meet)


def test_an_ordinary_race_comes_before_one_of_lockstep_at_the_same_instruction(cuda_case):
    with pytest.raises(Fault, match="warp 0 lane 31: race: reads byte 128 of s, which warp 1 lane 0 wrote"):
        run(make(cuda_case, ["s[i] = x;", "x = s[(i + 1) % 64];"]))


@pytest.mark.parametrize("store", ["s[i / 2] = x;", "atomicExch((int*)s + i / 2, x);"])
def test_lockstep_does_not_say_which_lane_of_one_instruction_wins(cuda_case, blind, store):
    case = make(cuda_case, [store, "x = s[i / 2];"], lambda a: a[np.arange(64) | 1], lockstep=True)
    assert run(case).caveats and prove(case).verdict is Verdict.UNDECIDED


def test_a_barrier_of_lanes_that_all_exit_tells_nobody(cuda_case, monkeypatch):
    body = ["if (i % 2) { s[i] = 0; d[i] = x; __syncwarp(0xaaaaaaaa); return; }", SYNC, "x += s[(i ^ 32) + 1];"]
    with pytest.raises(Fault, match="exited with no barrier"):
        run(case := make(cuda_case, body))
    monkeypatch.setattr(Ordering, "_passed_on", lambda _, threads, *__: np.ones(len(threads), bool))
    run(case)


@pytest.mark.parametrize(
    "body",
    [
        ["if (lane == 0) { while (!g[i]) {} }", "if (lane == 1 + g[64]) g[i - 1] = 1;"],
        ["while (atomicCAS((int*)g, 0, 1)) {}", "__threadfence(); s[0] = i; __threadfence(); atomicExch((int*)g, 0);"],
        ["if (lane % 2) { s[i] = x; __syncwarp(); }", "if (lane % 2 == g[0]) { __syncwarp(); s[i] = s[i + 1]; }"],
    ],
    ids=["flag", "lock", "barrier"],
)
def test_the_assumption_adds_no_deadlock(cuda_case, body):
    inputs = random_inputs(case := make(cuda_case, body, block=4))
    assert (run(case, inputs)["d"] == run(replace(case, lockstep=True), inputs)["d"]).all()


def test_a_block_that_ends_within_a_warp(cuda_case):
    case = make(cuda_case, ["s[i] = x;", "x = s[i ^ 1];"], swapped, block=38)
    assert faults_of(case)[0].detail.endswith(f"put a __syncwarp() {lines(0, 1)}")
    assert not faults_of(replace(case, lockstep=True))


@pytest.mark.long
def test_the_reference_has_the_case_s_assumption(cuda_case):
    plain = make(cuda_case, ["g[i] = x;", "x = g[i ^ 1];"])
    case = make(cuda_case, ["x = a[i ^ 1];"], "reference(d)", reference=Reference(source=plain.source))
    assert prove(case).verdict is Verdict.FAULT
    assert LOCKSTEP in prove(replace(case, lockstep=True)).message


SOURCE = KERNEL % "s[i] = x;\nx = s[i ^ PARTNER] - a[i ^ PARTNER] + x + ERROR;"
CASE = """source = "kernel.cu"
block = 64
lockstep = %s
defines = { PARTNER = %d, ERROR = "%s" }
arg = [
    { name = "a", dtype = "int32", shape = [64], range = [0, 9] },
    { name = "d", dtype = "int32", shape = [64], output = true, expect = "a" },
    { name = "g", dtype = "int32", shape = [128], data = 0 },
]"""
VERDICTS = {"proved": (1, "0"), "refuted": (1, "1"), "fault": (32, "0"), "undecided": (1, "d[i]")}


def folder_with(tmp_path, value, partner=1, error="0"):
    (tmp_path / "kernel.cu").write_text(SOURCE)
    (tmp_path / "case.toml").write_text(CASE % (value, partner, error))
    return str(tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("verdict", VERDICTS)
def test_every_result_states_the_assumption(tmp_path, verdict):
    folder = folder_with(tmp_path, "true", *VERDICTS[verdict])
    for command in (["run"], ["run", "--keep-going"], ["prove"]):
        assert " ".join(CliRunner().invoke(cli, [*command, folder]).stdout.split()).count(LOCKSTEP) == 1
        summary = json.loads(CliRunner().invoke(cli, [*command, folder, "--json"]).stdout)
        assert LOCKSTEP in summary["assumptions"]
    assert summary["verdict"] == verdict
    draft = Draft(SOURCE, (tmp_path / "case.toml").read_text())
    for result in (run_draft(lambda *_: None, draft, None, 0), prove_draft(lambda *_: None, draft, None)):
        assert (result.message + result.assumed).count(LOCKSTEP) == 1


def test_in_json_it_is_still_a_race(tmp_path):
    result = CliRunner().invoke(cli, ["run", folder_with(tmp_path, "false"), "--json"])
    summary = json.loads(result.stdout)
    assert result.exit_code == 1 and summary["assumptions"] == []
    assert (summary["fault"]["kind"], summary["fault"]["relies_on_lockstep"]) == ("race", True)


def test_the_key_is_checked_and_written(tmp_path):
    with pytest.raises(InputError, match=r"case\.toml:3: lockstep must be true or false, not 'false'"):
        load_case(folder_with(tmp_path, '"false"'))
    assert "lockstep = true" in case_text(load_case(folder_with(tmp_path, "true")))
    (tmp_path / "p.amx").write_text("")
    (tmp_path / "case.toml").write_text('source = "p.amx"\nlockstep = true')
    with pytest.raises(InputError, match="lockstep has no meaning for an AMX program"):
        run(tmp_path)
