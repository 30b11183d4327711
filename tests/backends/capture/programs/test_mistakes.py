"""Faults that only a whole program can have. Each is found, and is gone once the mistake is."""

import re

import numpy as np
import pytest

from warpproof.backends.capture.programs import transfers
from warpproof.backends.capture.programs.memory import footprints, host_access
from warpproof.backends.capture.programs.memory.footprints import Spans, flagged_spans
from warpproof.model import Fault, FaultKind
from warpproof.model.execution.memory.stores import Stores

from .conftest import HERE

FREED, STRAY, UNWRITTEN, RACE = FaultKind.FREED, FaultKind.OUT_OF_BOUNDS, FaultKind.UNWRITTEN, FaultKind.STREAM_RACE
MISTAKES = {
    "kernel_after_free": (
        FREED,
        r"launch 1 of fill at mistakes.cu:\d+.*x \[allocation 1, mistakes.cu:\d+\], which cudaFree",
    ),
    "stored_pointer_after_free": (FREED, "launch 2 of follow"),
    "copy_after_free": (FREED, "which cudaFreeAsync"),
    "host_after_free": (FREED, "byte 20 of x"),
    "destroyed_stream": (FREED, "that stream was destroyed"),
    "kernel_past_end": (STRAY, "byte 8192 of x"),
    "copy_past_end": (STRAY, "writes bytes 4 to 8195"),
    "rows_past_end": (STRAY, "writes bytes 0 to 8195"),
    "host_pointer": (STRAY, "the host's memory"),
    "device_pointer_on_host": (STRAY, "allocation 1"),
    "wrong_direction": (FaultKind.UNDEFINED, "its target is on the device"),
    "fresh_sum": (UNWRITTEN, "loaded at .* from byte 0 of y.*Then cudaMemcpy at .* copies byte 28 of x"),
    "fresh_index": (UNWRITTEN, "the address"),
    "fresh_managed": (UNWRITTEN, "byte 0 of x"),
    "fresh_copy": (UNWRITTEN, "nothing has written any"),
    "write_after_read": (RACE, "writes byte 8188 .* launch 1 of add .* reads in stream 1"),
    "halves_overlap": (RACE, "byte 4092"),
    "non_blocking": (RACE, "writes in the default stream"),
    "store_beside_atomics": (RACE, "launch 3 of fill"),
    "event_too_early": (RACE, "cudaMemcpyAsync in stream 2"),
    "freed_in_another_stream": (RACE, "cudaFreeAsync in stream 1"),
    "branches_of_a_graph": (RACE, "branch 2 of its graph"),
    "managed_too_early": (RACE, "the host.*byte 36"),
    "pinned_reused": (RACE, "the host.*byte 8188"),
}
pytestmark = pytest.mark.long


def marked_line(scene):
    lines = (HERE / "mistakes.cu").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if scene in re.findall(r"\w+", line.partition("// ")[2]))


@pytest.mark.parametrize("scene", MISTAKES)
def test_a_mistake_is_a_fault_at_its_line(built, play, scene):
    with pytest.raises(Fault, match=MISTAKES[scene][1]) as found:
        play(built("mistakes"), scene)
    assert (found.value.kind, found.value.place.split()[0]) == (MISTAKES[scene][0], f"mistakes.cu:{marked_line(scene)}")
    assert play(built("mistakes"), scene, "mended").result.status == 0


@pytest.mark.parametrize(
    "scene", ["kernel_after_free", "fresh_sum", "write_after_read", "halves_overlap", "store_beside_atomics"]
)
def test_native_code_finds_the_same(built, play, monkeypatch, scene):
    monkeypatch.setenv("WARPPROOF_NATIVE", "always")
    test_a_mistake_is_a_fault_at_its_line(built, play, scene)


@pytest.mark.parametrize(
    ("scene", "owner", "check"),
    [
        ("halves_overlap", footprints.Use, "conflict"),
        ("managed_too_early", host_access.HostGuard, "update"),
        ("fresh_sum", transfers, "_check_reaching_host"),
    ],
)
def test_it_is_missed_with_its_check_off(built, play, monkeypatch, scene, owner, check):
    monkeypatch.setattr(owner, check, lambda *_: None)
    assert play(built("mistakes"), scene).result.status == 0


def test_bytes_that_nothing_wrote_beside_others_get_a_note(built, play):
    (note,) = play(built("mistakes"), "fresh_copy", "mended").notes
    assert "nothing wrote, from byte 256" in note


def test_going_on_lists_each_fault_once_and_gives_the_output(built, play):
    played = play(built("mistakes"), "again_and_again", keeps_going=True)
    assert played.output == "12\n"
    assert [fault.kind for fault in played.result.faults] == [RACE, RACE, FaultKind.UNDEFINED]


def test_going_on_leaves_memory_as_the_whole_launch_did(built, play):
    played = play(built("mistakes"), "fresh_index_in_every_block", keeps_going=True)
    assert played.output == "1 1\n" and [fault.kind for fault in played.result.faults] == [UNWRITTEN]


def test_spans_are_the_flagged_bytes():
    rng = np.random.default_rng(0)
    for size in (64, 5000, 3 << 20):
        marks, spans = [], []
        for _ in range(2):
            stores, start = Stores(size), rng.integers(size // 2)
            stores.note(
                np.append(rng.integers(size, size=20), np.arange(start, start + rng.integers(size // 2))), 1, False
            )
            (found,) = flagged_spans(stores, 0).values()
            edges = np.flatnonzero(np.diff(stores.flags != 0, prepend=False, append=False))
            assert np.array_equal(np.ravel(found, "F"), edges)
            marks.append(stores.flags != 0), spans.append(found)
        assert spans[0].first_shared(spans[1]) == next(iter(np.flatnonzero(marks[0] & marks[1])), None)
    assert Spans.one(0, 4).first_shared(Spans.one(4, 8)) is None
