"""Bulk and tensor copies against numpy's slices. The kernels are those that a campaign generates."""

import re

import numpy as np
import pytest

from tests.model.instructions.lane_forms import on_each_backend, opened
from warpproof.model import SM_90, Fault
from warpproof.model.layouts.tensor_maps import TensorMap
from warpproof.verify.conformance.generated.hopper.bulk_copies import BULK_FORMS, bulk_trial
from warpproof.verify.conformance.generated.hopper.clusters import cluster_trial
from warpproof.verify.conformance.generated.hopper.tensor_copies import TensorForm, trial_of_box

pytestmark = on_each_backend
REDUCTIONS = {
    "": lambda _, given: given,
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda present, given: np.where(present >= given, 0, present + 1),
    "dec": lambda present, given: np.where((present == 0) | (present > given), given, present - 1),
}
BOXES = {
    "a line that passes both ends": ((16,), (32,), (1,), (-4,), 0),
    "rows beyond the end": ((7, 24), (5, 8), (1, 1), (4, 16), 32),
    "every other row": ((9, 40), (9, 32), (2, 1), (1, 4), 128),
    "three dimensions": ((3, 4, 20), (3, 3, 16), (1, 1, 1), (-1, 2, 8), 64),
    "five dimensions": ((2, 3, 2, 3, 8), (2, 2, 1, 3, 4), (1, 1, 1, 2, 1), (1, 0, 1, 0, 4), 0),
}
"""The shape, the box, the steps and the corner in C order, and the swizzle. Elements have four bytes."""


@pytest.fixture
def outputs(tmp_path, backend_name):
    backend = opened(backend_name)
    return lambda trial: backend.run(trial.write_kernel(tmp_path, SM_90), trial.inputs)


def places(shape, box, steps, corner, swizzle):
    """For each word of the tile, its number in the tensor, or -1 if it lies outside."""
    padded = np.pad(np.arange(np.prod(shape)).reshape(shape), [(size, size) for size in box], constant_values=-1)
    chosen = padded[tuple(slice(at + size, at + 2 * size, step) for at, size, step in zip(corner, box, steps))]
    pieces = np.arange(chosen.size // 4)
    return chosen.reshape(-1, 4)[pieces ^ (pieces // 8 % max(1, swizzle // 16))].ravel()


def copy_of(operation, element, traits, shape, box, steps, corner, swizzle):
    strides = tuple((4 * np.cumprod(shape[:0:-1])).tolist())
    tensor = TensorMap(element, shape[::-1], strides, box[::-1], steps[::-1], swizzle, "nan" in traits)
    form = TensorForm(operation, element, len(shape), traits)
    return trial_of_box("copy", form, 0, np.random.default_rng(0), tensor, list(corner[::-1]))


@pytest.mark.parametrize("traits", [(), ("nan", "device-map", "multicast")], ids=["plain", "with everything"])
@pytest.mark.parametrize("geometry", BOXES.values(), ids=BOXES)
def test_a_tensor_load(outputs, geometry, traits):
    trial, numbers = copy_of("load", "f32", traits, *geometry), places(*geometry)
    expected, found = trial.inputs["x"].view(np.uint32).copy(), outputs(trial)
    mask = int(re.search(r"\[%mbarrier\], (\d+)", next(s for s in trial.body if ".tensor." in s) + ", 1")[1])
    reached = [rank for rank in range(len(expected)) if mask >> rank & 1]
    expected[reached, : len(numbers)] = np.where(numbers >= 0, trial.inputs["t"][numbers], 0x7FF7_7FF7 * bool(traits))
    assert np.array_equal(found["d"].view(np.uint32), expected) and found["done"].all()


@pytest.mark.parametrize("operation", ["store", "add"])
@pytest.mark.parametrize("geometry", BOXES.values(), ids=BOXES)
def test_a_tensor_store(outputs, geometry, operation):
    geometry = (*geometry[:3], tuple(map(abs, geometry[3])), geometry[4])
    trial, numbers = copy_of(operation, "u32", (), *geometry), places(*geometry)
    expected, tile = trial.inputs["t"].copy(), trial.inputs["x"].view(np.uint32)[0, : len(numbers)]
    inside = numbers[numbers >= 0]
    expected[inside] = REDUCTIONS[operation.removesuffix("store")](expected[inside], tile[numbers >= 0])
    assert np.array_equal(outputs(trial)["t"], expected)


def test_a_row_that_ends_within_a_piece_is_loaded_exactly_and_stored_whole(outputs):
    geometry = (5,), (12,), (1,), (0,), 0
    load, store = (copy_of(operation, "u32", (), *geometry) for operation in ("load", "store"))
    assert outputs(load)["d"].view(np.uint32)[0, :12].tolist() == [*load.inputs["t"][:5], *[0] * 7]
    assert outputs(store)["t"].tolist() == [*store.inputs["x"].view(np.uint32)[0, :8], *store.inputs["t"][8:]]


@pytest.mark.parametrize(("element", "total"), [("f32", 3), ("tf32", 3), ("f32.ftz", 0), ("tf32.ftz", 0)])
def test_only_a_map_that_says_so_flushes_subnormal_sums(outputs, element, total):
    trial = copy_of("add", element, (), (4,), (4,), (1,), (0,), 0)
    trial.inputs["t"][:], trial.inputs["x"].view(np.uint32)[:] = 1, 2
    assert outputs(trial)["t"][:5].tolist() == [total] * 4 + [1]


@pytest.mark.parametrize("form", [form for form in BULK_FORMS if "f" not in form.type], ids=lambda form: form.name)
def test_a_bulk_copy_or_reduction(outputs, form):
    trial = bulk_trial(form.name, form, 0)
    text, found = "\n".join(trial.body), outputs(trial)
    source, target = map(int, re.findall(r"byte (\d+)", trial.legend["what"]))
    if form.kind == "bulk.store":
        given, expected, found = trial.inputs["x"][0], trial.inputs["t"][None].copy(), found["t"][None]
        size, reached = int(re.search(r"\], (\d+)\n", text.partition("bulk_group")[2])[1]), [0]
    else:
        sender, mask, size = map(
            int, re.search(r"(?s)%idles, %row, (\d+).*%word, (\d+), %row.*?, 1\n.*?(\d+)\n", text).groups()
        )
        given, expected, found = trial.inputs.get("t", trial.inputs["x"][sender]), trial.inputs["x"].copy(), found["d"]
        reached = [rank for rank in range(len(expected)) if mask >> rank & 1]
    dtype = f"{'int' if form.type.startswith('s') else 'uint'}{form.type[1:] or 8}"
    for rank in reached:
        present = expected[rank, target : target + size].view(dtype)
        present[:] = REDUCTIONS[form.operation.strip("v24")](present, given[source : source + size].view(dtype))
    assert np.array_equal(found, expected) and size


def test_the_registers_of_clusters(outputs):
    trial = cluster_trial(0, 0)
    blocks = np.argwhere(np.ones(trial.grid[::-1]))[:, ::-1]
    columns = blocks // 2, np.array(trial.grid) // 2, blocks % 2, [2, 2, 2], blocks % 2 @ [[1], [2], [4]], [8], [1]
    expected = np.hstack([np.broadcast_to(column, (len(blocks), np.shape(column)[-1])) for column in columns])
    assert np.array_equal(outputs(trial)["d"][:, 7, : expected.shape[1]], expected)


@pytest.mark.parametrize(
    ("operation", "element", "corner", "message"),
    [
        ("load", "u32", (0, 3), "must start at a multiple of 16 bytes"),
        ("store", "u32", (-1, 0), "not start before it"),
        ("xor", "s64", (0, 0), "s64 has no reduction by xor"),
        ("min", "f32", (0, 0), "f32 has no reduction by min"),
    ],
)
def test_what_stops_an_h100_is_a_fault(outputs, backend_name, operation, element, corner, message):
    with pytest.raises(Fault, match="ILLEGAL_INSTRUCTION" if backend_name == "gpu" else message):
        outputs(copy_of(operation, element, (), (1, 8), (2, 4), (1, 1), corner, 0))
