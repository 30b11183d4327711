"""Hopper's kernels under the emulator's other picks, in grids of clusters, and beside secrets and branches on data."""

import numpy as np
import pytest

from tests.model.execution.hopper.kernels import (
    COMMIT,
    FENCE,
    FINISH,
    GET,
    MEET,
    PROXY,
    PUT,
    describe,
    hopper_case,
    load,
    load_box,
    only,
    wait,
)
from tests.model.execution.hopper.rules import MULTIPLIED, ONE, RULES, STARTED, TILE, fetched
from tests.mutants.seeded.hopper import pipeline
from tests.verify.prover.test_picks import Otherwise
from warpproof.backends import random_inputs, run
from warpproof.backends.devices.backend import Emulator
from warpproof.model import Fault, FaultKind
from warpproof.model.execution.picks import OPPOSITE
from warpproof.verify import Verdict, prove

SEVEN = "setp.eq.u32 p, v, 7; "
FAULTS = [name for name, rule in RULES.items() if isinstance(rule.kind, FaultKind)]


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_a_repair_gives_the_same_under_the_opposite_picks(tmp_path, name):
    inputs = random_inputs(case := RULES[name].case(True).saved(tmp_path))
    outputs = Otherwise(case, OPPOSITE).run(case, inputs)
    assert (outputs["d"] == inputs["a"]).all() and not outputs.caveats


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_run_that_keeps_going_lists_the_fault_first(tmp_path, name):
    case, faults = RULES[name].case(False).saved(tmp_path), []
    try:
        Emulator(case.architecture(), passed_faults=faults).run(case, random_inputs(case))
    except Fault as last:
        faults.append(last)
    assert RULES[name].message in faults[0].detail


@pytest.mark.parametrize(
    ("cluster", "grid"), [((1,), (1,)), ((2,), (2,)), pytest.param((2, 2), (4, 2), marks=pytest.mark.long)]
)
def test_a_pipeline_that_multicasts_is_proved(tmp_path, cluster, grid):
    """A consumer learns only by another block's copy that this block's producer has seen the last release."""
    result = prove(pipeline(3, 1, cluster, True, grid=grid).saved(tmp_path))
    assert result.verdict is Verdict.PROVED, result.message
    assert any("a copy signals its mbarrier only after" in each for each in result.assumptions)


@pytest.mark.gpu
@pytest.mark.parametrize("elects", [False, True])
@pytest.mark.parametrize(("cluster", "grid"), [((1,), (2,)), ((2,), (2, 2)), ((2, 2), (4, 2))])
def test_a_pipeline_runs_on_the_gpu(tmp_path, gpu, cluster, grid, elects):
    inputs = random_inputs(case := pipeline(6, 2, cluster, elects, grid=grid).saved(tmp_path))
    assert (run(case, inputs, backend="gpu")["d"] == inputs["a"]).all()


def exchange():
    """Each block takes the words of the one beside it along x, in a grid of 4 by 2 with clusters of 2 by 2."""
    return hopper_case(PUT + MEET + "ld.shared::cluster.u32 v, [far_my_s]; " + MEET, (2, 2), (4, 2))


@pytest.mark.parametrize("backend", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_ranks_count_along_x_first(tmp_path, request, backend):
    if backend == "gpu":
        request.getfixturevalue("gpu")
    inputs = random_inputs(case := exchange().saved(tmp_path))
    assert (
        run(case, inputs, backend=backend)["d"].reshape(8, -1) == inputs["a"].reshape(8, -1)[np.arange(8) ^ 1]
    ).all()


def test_a_chosen_block_brings_its_cluster(tmp_path):
    inputs = random_inputs(case := exchange().with_settings(blocks=[[3, 1]]).saved(tmp_path))
    outputs = run(case, inputs)
    assert np.flatnonzero(outputs.stored["d"].reshape(8, -1).all(axis=1)).tolist() == [2, 3, 6, 7]
    assert (outputs["d"].reshape(8, -1)[7] == inputs["a"].reshape(8, -1)[6]).all()


def test_a_fault_names_the_block_as_the_grid_numbers_it(tmp_path):
    with pytest.raises(Fault, match="block 5 warp 0 lane 0"):
        run(hopper_case("setp.eq.u32 p, block, 5; @p trap;", (2, 2), (4, 2)).saved(tmp_path))


@pytest.mark.long
def test_a_fault_under_a_branch_on_data_is_a_goal_of_its_own_thread(tmp_path, blind):
    def verdict(value):
        body = f"add.u32 r0, v, block; mul.lo.u32 r0, r0, r0; setp.eq.u32 p, r0, {value}; " + only("first", "@p trap;")
        return prove(hopper_case(body, (2, 2), (4, 2)).saved(tmp_path / str(value))).verdict

    assert (verdict(107**2), verdict(108**2)) == (Verdict.UNDECIDED, Verdict.PROVED)


@pytest.mark.parametrize(
    "body",
    [
        ONE + SEVEN + only("p", wait(1)),
        SEVEN + "@p barrier.cluster.arrive;",
        SEVEN + f"@p {PROXY}",
        "ld.global.u32 r0, [a]; setp.eq.u32 p, r0, 7; " + only("p", FENCE),
        STARTED + COMMIT + SEVEN + only("p", "add.u32 r0, c0, 1; nanosleep.u32 r0;") + FINISH,
        TILE + SEVEN + "@p st.shared.u32 [my_s], 0; " + describe() + MULTIPLIED,
        SEVEN + "@p ret; " + MEET,
    ],
    ids=["wait", "arrival", "proxy fence", "wgmma fence", "accumulator", "store", "exit"],
)
def test_a_branch_on_data_is_refused_around_what_knows_nothing_of_guards(tmp_path, blind, body):
    result = prove(hopper_case(body).saved(tmp_path), safe=True)
    assert result.verdict is Verdict.UNDECIDED and "depends on data" in result.message, result.message


def test_a_branch_on_data_that_only_computes_is_followed(tmp_path):
    body = fetched(load()) + GET + SEVEN + only("p", "mov.u32 v, 7;")
    assert prove(hopper_case(body).saved(tmp_path)).verdict is Verdict.PROVED


@pytest.mark.parametrize(
    ("use", "role"),
    [
        (fetched(load_box(corner="0, r0")), "a coordinate of the box"),
        ("add.u32 r0, r0, 512; " + fetched(load(size="r0")), "the size of the copy"),
        ("or.b32 r0, r0, 1; " + ONE + wait("r0"), "the operand of an mbarrier"),
        (TILE + "add.u32 r0, r0, s; " + describe("r0") + MULTIPLIED, "the descriptor of B"),
        ("mapa.shared::cluster.u32 r0, s, r0; ", "the rank"),
        (fetched(load()) + GET + SEVEN + "@p ret;", "the branch"),
    ],
)
def test_a_secret_steers_nothing(tmp_path, use, role):
    case = hopper_case("and.b32 r0, v, 256; " + use).with_argument("a", secret=True).saved(tmp_path)
    with pytest.raises(Fault, match=f"secret leak: {role}"):
        run(case)
