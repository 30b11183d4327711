"""The keys of tensor maps and of clusters."""

import numpy as np
import pytest

from tests.model.execution.hopper.kernels import GET, hopper_case, load_box
from tests.model.execution.hopper.rules import fetched
from warpproof.backends import run
from warpproof.model import InputError

A = np.arange(512, dtype=np.int32).reshape(16, 32) % 101
COPY = hopper_case(fetched(load_box(corner="0, 0")) + GET, grid=(4,))


def box(tmp_path, **keys):
    """The words that the first box leaves in shared memory."""
    return run(COPY.with_argument("map", **keys).saved(tmp_path), {"a": A})["d"][:4].ravel()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, A[:4]),
        ({"box": [16, 8]}, A[:, :8]),
        ({"box": [8, 32], "steps": [2, 1]}, A[:8:2]),
        ({"shape": [4, 32], "offset": 64}, A[2:6]),
        ({"shape": [4, 32], "strides": [128, 1]}, A[::4]),
        ({"shape": [3, 30], "strides": [32, 1]}, np.pad(A[:3, :30], [(0, 1), (0, 2)])),
        ({"shape": [16, 128], "box": [4, 128], "element": "u8"}, A[:4]),
        (
            {"shape": [3, 32], "element": "f32", "fill": "nan"},
            np.pad(A[:3], [(0, 1), (0, 0)], constant_values=0x7FF77FF7),
        ),
        ({"swizzle": 128}, [row.reshape(8, 4)[np.arange(8) ^ number] for number, row in enumerate(A[:4])]),
    ],
    ids=str,
)
def test_each_key_chooses_what_is_copied(tmp_path, keys, expected):
    assert box(tmp_path, **keys).tolist() == np.ravel(expected).tolist()


@pytest.mark.parametrize(
    ("keys", "key", "message"),
    [
        ({"tensor_map": "b"}, "tensor_map", "which is no buffer"),
        ({"tensor_map": "map"}, "tensor_map", "which is no buffer"),
        ({"tensor_map": 1}, "tensor_map", "must name a buffer"),
        ({"box": [32]}, "box", "an entry for each of the tensor's 2 axes"),
        ({"box": []}, "box", "1 to 5 numbers"),
        ({"box": [4, 0]}, "box", "at least 1"),
        ({"box": [4, 2.5]}, "box", "whole numbers"),
        ({"box": [257, 32]}, "box", "1 to 256 elements"),
        ({"box": [4, 3]}, "box", "no multiple of 16"),
        ({"swizzle": 16}, "swizzle", "0, 32, 64 or 128"),
        ({"swizzle": True}, "swizzle", "whole numbers"),
        ({"swizzle": 64}, "box", "more than its swizzle"),
        ({"shape": [1] * 6}, "shape", "1 to 5 numbers"),
        ({"shape": [1 << 40, 32]}, "shape", "sizes from 1"),
        ({"shape": [4, 30]}, "shape", "multiples of 16"),
        ({"strides": [32, 2]}, "strides", "must be 1"),
        ({"strides": [33, 1]}, "strides", "multiples of 16"),
        ({"strides": [-32, 1]}, "strides", "at least 0"),
        ({"offset": 1}, "offset", "multiple of 16 bytes"),
        ({"offset": 1 << 20}, "offset", "within a"),
        ({"steps": [9, 1]}, "steps", "from 1 to 8"),
        ({"element": "int32"}, "element", "must be one of"),
        ({"element": ["u8"]}, "element", "must be one of"),
        ({"element": "u8"}, "element", "give the tensor's shape"),
        ({"fill": 0}, "fill", '"zero" or "nan"'),
        ({"fill": "nan"}, "fill", "elements are integers"),
        ({"dtype": "int8"}, "dtype", "dtype"),
        ({"output": True}, "output", "output"),
    ],
    ids=str,
)
def test_a_mistake_in_a_map_names_its_line(tmp_path, keys, key, message):
    text = COPY.with_argument("map", **keys)
    line = max(number for number, line in enumerate(text.toml.splitlines(), 1) if line.startswith(f"{key} ="))
    with pytest.raises(InputError, match=f"case.toml:{line}: .*{message}"):
        text.saved(tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cluster": 0}, "cluster must be at least 1"),
        ({"cluster": "2"}, "whole numbers"),
        ({"cluster": [1, 1, 1, 1]}, "1 to 3 numbers"),
        ({"cluster": 3}, "does not divide its grid"),
        ({"cluster": 32, "grid": 32}, "the limit is 16 blocks"),
        ({"args": ["a", "d", "t", "map + 1"]}, "which is a tensor map"),
        ({"args": ["a", "d", "map", "t"]}, "parameter"),
    ],
    ids=str,
)
def test_a_mistake_in_a_launch_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        run(COPY.with_settings(**keys).saved(tmp_path), {"a": A})
