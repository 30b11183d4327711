"""What is accepted against the letter of PTX is proved only with a statement of it."""

import pytest

from tests.model.execution.hopper.kernels import (
    COMMIT,
    COMMIT_BULK,
    FINISH,
    GET,
    MEET,
    SYNC,
    WAIT_BULK,
    arrive,
    describe,
    expect,
    hopper_case,
    init,
    load,
    only,
    store,
    wait,
)
from tests.model.execution.hopper.rules import MULTIPLIED, ONE, STAGED, STARTED, TILE, fetched
from warpproof.verify import Verdict, prove

LEADERS = "and.b32 r0, tid, 31; setp.eq.u32 p, r0, 0; "
ACCEPTED = {
    "higher bits of a parity": (
        init(128) + SYNC + arrive() + "add.u32 r0, block, 2; " + wait("r0"),
        "only the lowest bit",
    ),
    "one lane answers for its warp's wait": (
        init(4) + SYNC + LEADERS + only("p", arrive()) + wait(0) + only("p", arrive()),
        "all see it end",
    ),
    "relaxed wait without a fence": (
        init(128) + SYNC + arrive() + wait(0, "bar", ".relaxed.cta.shared"),
        "a relaxed wait follows",
    ),
    "relaxed arrival for others": (init(128) + SYNC + arrive("bar", ".relaxed.cta.shared"), "a relaxed arrival"),
    "arrival at another block": (init(128) + MEET + arrive("far_bar", ".shared::cluster") + MEET, "at any scope"),
    "read before a bulk copy": (
        fetched(load()) + GET + SYNC + only("first", expect() + load()) + wait(1),
        "may overwrite what threads have read",
    ),
    "read before a copy that signals": (ONE + only("first", expect() + load()) + wait(), "a copy signals its mbarrier"),
    "cp.async before wgmma": (
        "cp.async.ca.shared.global [my_s], [my_t], 4; cp.async.wait_all; " + SYNC + describe() + MULTIPLIED,
        "what cp.async wrote",
    ),
    "mov of an accumulator": (STARTED + COMMIT + "mov.b32 r0, c0; " + FINISH + "add.u32 v, r0, 0;", "a mov to or from"),
    "wait for the whole warpgroup": (STARTED + COMMIT + FINISH, "all four warps"),
    "bulk store by a whole warp": (
        STAGED + "setp.eq.u32 p, warp, 0; " + only("p", store() + COMMIT_BULK + WAIT_BULK),
        "several lanes of a warp",
    ),
    "spare bits of a descriptor": (TILE + describe(mask=0x7FFFF) + MULTIPLIED, "bits 14 and 15"),
    "registers for setmaxnreg": ("setmaxnreg.inc.sync.aligned.u32 232;", "each setmaxnreg"),
}


@pytest.mark.long
@pytest.mark.parametrize("name", ACCEPTED)
def test_the_verdict_states_it(tmp_path, name):
    body, statement = ACCEPTED[name]
    result = prove(hopper_case(body, (2,) if "far_" in body else (1,)).saved(tmp_path))
    assert result.verdict is Verdict.PROVED, result.message
    assert any(statement in each for each in result.assumptions), result.assumptions
