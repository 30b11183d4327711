"""Tensor maps and clusters on their way to the driver, whose stand-in runs them in the emulator."""

from pathlib import Path

import numpy as np

from tests.backends.devices.emulating_driver import EmulatingDriver
from warpproof.backends import Case, Input, Output, TensorMap, run

BOXES = Path(__file__).with_name("boxes.cu")


def test_a_gpu_gets_its_driver_s_maps_and_the_cluster(monkeypatch):
    mock, a = EmulatingDriver(monkeypatch), np.arange(800, dtype=np.int32).reshape(40, 20)
    source = TensorMap("source", "a", (16, 16), swizzle=64, shape=(30, 12), strides=(20, 1), offset=24)
    target = TensorMap("target", "d", (16, 16), swizzle=64)
    arguments = [Input("a", "int32", a.shape), Output("d", "int32", (32, 16)), source, target]
    case = Case(BOXES, arguments, "exchange", grid=2, block=1, args=["source", "target"], cluster=2)
    expected = np.roll(np.pad(a[1:31, 4:16], ((0, 2), (0, 4))), 16, axis=0)
    assert np.array_equal(run(case, {"a": a}, backend="gpu")["d"], expected)
    assert (mock.calls["cuTensorMapEncodeTiled"], mock.calls["cuLaunchKernelEx"]) == (2, 1)
