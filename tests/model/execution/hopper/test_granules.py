"""Tiles in flight are kept by pieces, and other accesses by smaller granules. Races between them stay exact."""

import pytest

from tests.model.execution.hopper.kernels import MEET, PROXY, SIGNALS, SYNC, expect, hopper_case, load, only, wait
from tests.model.execution.hopper.rules import ONE, ONE_EACH, fetched
from warpproof.backends import run
from warpproof.model import Fault


def race(tmp_path, body, *cluster):
    try:
        run(hopper_case(body, *cluster).saved(tmp_path))
    except Fault as fault:
        return fault.detail.partition(" of ")[0]
    return None


@pytest.mark.parametrize(
    ("byte", "found"), [(255, None), (256, "writes byte 256"), (287, "writes byte 287"), (288, None)]
)
def test_a_byte_beside_a_copy_in_flight(tmp_path, byte, found):
    copy = only("first", expect(32) + load("s + 256", size=32))
    assert race(tmp_path, ONE + copy + f"@second st.shared.u8 [s + {byte}], 1; " + wait()) == found


@pytest.mark.parametrize(("byte", "found"), [(47, None), (79, "writes byte 64"), (80, None)])
def test_a_copy_finds_a_byte_that_was_stored_after_an_earlier_copy(tmp_path, byte, found):
    stored = SYNC + f"@second st.shared.u8 [s + {byte}], 1; " + PROXY
    again = only("first", expect(32) + load("s + 48", size=32)) + wait(1)
    assert race(tmp_path, fetched(load()) + stored + again) == found


@pytest.mark.parametrize(("byte", "found"), [(1024, None), (1028, "writes byte 1028"), (12, "writes byte 12")])
def test_a_word_in_flight_splits_the_pieces_and_loses_none(tmp_path, byte, found):
    sent = f"st.async.shared::cluster{SIGNALS}.u32 [far_s + 1028], v, [far_bar]; "
    copies = only("first", expect(20) + load(size=16) + sent)
    body = ONE_EACH + copies + f"@second st.shared.u32 [s + {byte}], 1; " + wait() + MEET
    assert race(tmp_path, body, (2,)) == found
