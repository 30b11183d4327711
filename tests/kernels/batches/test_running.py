"""Batches on a GPU's streams, against the stand-in driver, with a small operation in place of a scheme."""

import threading
from concurrent.futures import ThreadPoolExecutor
from hashlib import shake_256
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver

from tests.backends.devices.emulating_driver import DEVICE, PINNED, EmulatingDriver, ForeignArray, consumed
from warpproof.backends import Case, open_backend
from warpproof.backends.devices.gpu import DeviceArray, Stream, backend, to_device
from warpproof.kernels import CUDA_FOLDER
from warpproof.kernels.batches import Fresh, Padded, Part, Strings, on_gpu, run_in_parts, run_rows, running
from warpproof.kernels.whole import STAGED, by_thread, on_path, strings_in, strings_out
from warpproof.model import Fault, LimitError, MissingBackendError

WIDTH, COUNT = 16, 100
each_place = pytest.mark.parametrize("on_device", [False, True])


def reversing(count):
    buffers = strings_in("given", count, WIDTH), strings_out("reversed", count, WIDTH), strings_out("status", count, 1)
    stages = [by_thread("store"), by_thread("finish")]
    work, launches = on_path(STAGED, "Reverse", "given reversed status", count, stages, WIDTH)
    source = Path(__file__).with_name("reverse.cu")
    return Case(source, [*buffers, *work], include=[CUDA_FOLDER], defines={"RESIDENT": 1}, launches=launches)


@pytest.fixture
def mock(monkeypatch):
    """Parts that need the host have 32 instances."""
    monkeypatch.setattr(running, "_COPIED_BYTES", 0)
    monkeypatch.setattr(running, "_LEAST_OVERLAPPED", 32)
    monkeypatch.setattr("warpproof.backends.devices.gpu.streams._JOINED_BYTES", 10 * WIDTH)
    yield (mock := EmulatingDriver(monkeypatch))
    assert not mock.contexts, "the caller's thread has its own context back"


@pytest.fixture
def gpu(mock):
    return open_backend("gpu")


def rows_of(seed, count=COUNT, width=WIDTH):
    return np.random.default_rng(seed).integers(1, 255, (count, width), np.uint8)


def reverse(backend, given, on_device=False, **options):
    return run_rows(backend, reversing, {"given": given}, on_device, **options)["reversed"]


def is_reversed(found, given):
    return np.array_equal(np.asarray(found), given[:, ::-1])


@each_place
@pytest.mark.parametrize("count", [1, 33, COUNT])
def test_rows_come_back_in_order_from_any_source(gpu, on_device, count):
    given = rows_of(0, count)
    for source in (given, Strings(list(map(bytes, given)), WIDTH), to_device(gpu.workspace, given)):
        found = reverse(gpu, source, on_device)
        assert isinstance(found, DeviceArray) == on_device and is_reversed(found, given)


@pytest.mark.parametrize("kept", [1, 2], ids=["the part's last wait", "the wait for its results"])
def test_without_its_wait_a_part_gives_wrong_bytes(gpu, monkeypatch, kept):
    """Of a part's two waits, only the first brings its results. So the stand-in does notice a missing wait."""
    waits, wait = [], Stream.wait

    def only_one(stream):
        waits.append(stream)
        if len(waits) == kept:
            wait(stream)

    monkeypatch.setattr(Stream, "wait", only_one)
    assert is_reversed(reverse(gpu, given := rows_of(0, 5)), given) == (kept == 1)


def test_parts_are_queued_on_several_streams_before_any_is_waited_for(gpu, mock, monkeypatch):
    meeting, busy = threading.Barrier(3, timeout=300), []

    def wait(stream):
        if mock.queues[stream]:
            meeting.wait()
            busy.append(stream)
        return mock.cuStreamSynchronize(stream)

    monkeypatch.setattr(driver, "cuStreamSynchronize", wait)
    assert is_reversed(reverse(gpu, given := rows_of(0, 96)), given) and len(set(busy)) == 3


@each_place
def test_a_second_call_allocates_and_loads_nothing(gpu, mock, on_device):
    reverse(gpu, rows_of(0, 20), on_device)
    mock.calls.clear()
    found = reverse(gpu, given := rows_of(1, 20), on_device)
    assert set(mock.calls) <= {"cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync", "cuStreamSynchronize"}
    assert is_reversed(found, given)


def test_arrays_on_the_device_never_reach_the_host(gpu, mock):
    given = to_device(gpu.workspace, rows_of(0))
    mock.copied_bytes = 0
    found = reverse(gpu, reverse(gpu, given, True), True)
    assert mock.copied_bytes == 0 and np.array_equal(found, given)


def test_a_batch_too_large_for_the_device_runs_in_turns(monkeypatch):
    monkeypatch.setattr(EmulatingDriver, "total_bytes", 8 * 10 * (3 * WIDTH + 1))
    mock, gpu, given = EmulatingDriver(monkeypatch), open_backend("gpu"), rows_of(0, 27)
    assert is_reversed(reverse(gpu, to_device(gpu.workspace, given), True), given)
    assert sum("finish" in name for name in mock.launched) == 3


def failing_after_others(backend, on_device):
    """The buffers of the second batch are those of the first."""
    reverse(backend, given := rows_of(0, 70), on_device)
    given[[0, 31, 32, 69], 0] = 255
    found = run_rows(backend, reversing, {"given": given}, on_device)
    assert np.flatnonzero(found["status"]).tolist() == [0, 31, 32, 69]
    return np.asarray(found["reversed"]), given * (given[:, :1] != 255)


@each_place
def test_a_failed_row_has_zeros_and_nothing_of_an_earlier_call(gpu, on_device):
    assert is_reversed(*failing_after_others(gpu, on_device))


def test_it_is_the_clearing_that_keeps_an_earlier_result_out(gpu, monkeypatch):
    monkeypatch.setattr(running, "_LEAST_OVERLAPPED", COUNT)
    monkeypatch.setattr(on_gpu.PartOnGpu, "_launch", lambda *_, **__: None)
    assert is_reversed(failing_after_others(gpu, True)[0], rows_of(0, 70))


def test_the_emulator_gives_the_same(monkeypatch):
    monkeypatch.setattr(running, "_EMULATED_PART_BYTES", 2000)
    assert is_reversed(*failing_after_others(open_backend("emulator"), False))


@each_place
def test_a_view_of_a_result_keeps_it_from_later_calls(gpu, on_device):
    view = reverse(gpu, given := rows_of(0, 20), on_device)[5:]
    for seed in (1, 2):
        reverse(gpu, rows_of(seed, 20), on_device)
    assert is_reversed(view, given[5:])


def test_a_consumer_keeps_a_result_for_as_long_as_its_work_is_queued(gpu, mock):
    theirs, copy = consumed(reverse(gpu, given := rows_of(0, 20), True)), np.zeros((20, WIDTH), np.uint8)
    reverse(gpu, rows_of(1, 20), True)
    assert is_reversed(theirs, given)

    memory = mock.memory(theirs.ctypes.data, theirs.size).reshape(theirs.shape)
    mock.queue("theirs", lambda: np.copyto(copy, memory))
    del theirs
    later = reverse(gpu, rows_of(2, 20), True)
    assert later.address == memory.ctypes.data and is_reversed(copy, given)


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda whole: whole.ravel()[1 : 1 + 40 * WIDTH].reshape(40, WIDTH), id="misaligned"),
        pytest.param(lambda whole: whole[::2, 3 : 3 + WIDTH], id="gaps"),
        pytest.param(lambda whole: whole[:WIDTH].T, id="transposed"),
        pytest.param(lambda whole: whole[::-1, : -WIDTH - 1 : -1], id="backwards"),
        pytest.param(lambda whole: np.lib.stride_tricks.as_strided(whole, (40, WIDTH), (0, 1)), id="one row for all"),
    ],
)
def test_any_strides_serve(gpu, mock, view):
    whole = rows_of(0, 70, 40)
    borrowed = DeviceArray.borrowed(gpu.workspace, ForeignArray(mock, whole, view))
    assert is_reversed(reverse(gpu, view(whole)), view(whole))
    assert is_reversed(reverse(gpu, borrowed), view(whole)) and np.array_equal(borrowed, view(whole))


@each_place
def test_rows_are_padded_going_in_and_cut_coming_out(gpu, on_device):
    given = rows_of(0, 37, 9)
    expected = np.hstack([np.tile(np.uint8([1, 2, 3]), (37, 1)), given, np.zeros((37, 4), np.uint8)])[:, ::-1][:, :14]
    for backend_, source in (gpu, given), (gpu, to_device(gpu.workspace, given)), (open_backend("emulator"), given):

        def prepare(rows, source=source):
            count = rows.stop - rows.start + 3
            return Part(reversing, (count,), {"given": Padded(source[rows], (count, WIDTH), b"\1\2\3")})

        found = run_in_parts(backend_, 37, prepare, on_device and backend_ is gpu, widths={"reversed": 14})
        assert np.array_equal(found["reversed"], expected)


def test_random_rows_are_shake_of_a_new_key_from_the_system_for_each_part(gpu, monkeypatch):
    keys = []

    def urandom(size):
        keys.append(bytes([len(keys)]) * size)
        return keys[-1]

    monkeypatch.setattr(on_gpu, "os", SimpleNamespace(urandom=urandom))
    found = [reverse(gpu, Fresh((20, WIDTH))) for _ in range(2)]
    assert list(map(len, keys)) == [64, 64]
    for rows, key in zip(found, keys):
        stream = b"".join(shake_256(key + block.to_bytes(4, "little")).digest(128) for block in range(3))
        assert rows[:, ::-1].tobytes() == stream[: 20 * WIDTH]


def test_no_two_random_rows_are_the_same(gpu):
    rows = np.vstack([reverse(each, Fresh((COUNT, WIDTH))) for each in (gpu, gpu, open_backend("emulator"))])
    done = rows[rows.any(axis=1)]
    assert len(np.unique(done, axis=0)) == len(done) > 2 * COUNT


def test_threads_share_a_gpu(gpu):
    def is_right(seed):
        return is_reversed(reverse(gpu, given := rows_of(seed, 40), seed % 2 == 0), given)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(8)))


def test_idle_memory_gives_way_and_can_be_released(gpu, mock):
    reverse(gpu, to_device(gpu.workspace, rows_of(0, 300)), True)
    mock.room = mock.allocated(DEVICE)
    kept = reverse(gpu, to_device(gpu.workspace, given := rows_of(1, 200)), True)
    with pytest.raises(LimitError, match="CUDA_ERROR_OUT_OF_MEMORY"):
        reverse(gpu, to_device(gpu.workspace, rows_of(2, 400)), True)
    assert is_reversed(kept, given)
    del kept
    gpu.workspace.release()
    assert mock.allocated(DEVICE) == mock.allocated(PINNED) == 0


def test_a_part_that_cannot_be_queued_leaves_no_work_behind(gpu, mock, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(driver, "cuMemcpyDtoHAsync", lambda *_: (driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY,))
        with pytest.raises(LimitError):
            reverse(gpu, rows_of(0))
    assert not any(mock.queues.values()) and is_reversed(reverse(gpu, given := rows_of(1)), given)


def test_after_a_crash_only_arrays_on_the_host_still_run(gpu, mock, monkeypatch):
    kept = to_device(gpu.workspace, given := rows_of(0, 5))
    monkeypatch.setattr(on_gpu, "_is_usable", lambda _: True)
    with pytest.raises(Fault, match="the GPU stopped the kernel"):
        reverse(gpu, DeviceArray((4, WIDTH), (WIDTH, 1), kept.address + 1, gpu.workspace, kept))
    assert "misaligned" in str(mock.fault)
    with pytest.raises(MissingBackendError, match="a kernel has crashed"):
        np.asarray(kept)
    monkeypatch.setattr(backend, "_in_child", lambda _, __, *launch: open_backend("emulator").launch(*launch, None))
    assert is_reversed(reverse(gpu, given), given)
