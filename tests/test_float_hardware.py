"""Floating point against a GPU: recordings from an H100, and fresh operands where a GPU is present."""

import zlib
from pathlib import Path

import numpy as np
import pytest
from recordings.floats import generate

from warpproof.backends import open_backend, run
from warpproof.verify.conformance.recordings import check_recording
from warpproof.verify.conformance.report import Status

RECORDINGS = sorted(Path(generate.__file__).parent.glob("*/case.toml"))
SCALAR_TYPES = [
    *("f32", "f64", "f16", "f16x2", "bf16", "bf16x2", "e4m3x2", "e5m2x2"),
    *("u8", "s8", "u16", "s16", "b16", "u32", "s32", "b32", "u64", "s64", "b64"),
]
THREADS, WARPS = 1 << 15, 1 << 10


@pytest.mark.parametrize("case", RECORDINGS, ids=lambda case: case.parent.name)
def test_recording_from_an_h100(case):
    check = check_recording(case, "floats", open_backend())
    assert check.status is Status.PASSED, check


@pytest.mark.parametrize(
    "name",
    [
        "instructions/lane.float",
        "instructions/mma.m8n8k4.col.col.f32.f16.f16.f32",
        "instructions/mma.m8n8k4.row.row.f32.f16.f16.f32",
        "instructions/wmma.load.b.row.m32n8k16.f16",
        "instructions/wmma.mma.row.col.m32n8k16.f16.f16",
        "programs/gemm-wmma-f16",
    ],
)
def test_outside_recording(shared, name):
    check = check_recording(shared / "cases" / name / "case.toml", "floats", open_backend())
    assert check.status is Status.PASSED, check


@pytest.fixture(scope="module")
def hopper(gpu):
    if "sm_90" not in gpu.description:
        pytest.skip("these kernels are compared on sm_90 only")
    return gpu


@pytest.mark.gpu
@pytest.mark.parametrize("name", SCALAR_TYPES)
def test_every_scalar_variant_on_the_gpu(hopper, tmp_path, name):
    groups, differences = generate.scalar_variants(), []
    assert groups.keys() == set(SCALAR_TYPES)
    operands = generate.scalar_operands(np.random.default_rng(zlib.crc32(name.encode())), name, THREADS)
    inputs = dict(zip("abc", operands))
    for first in range(0, len(groups[name]), 64):
        variants = groups[name][first : first + 64]
        case = generate.scalar_case(tmp_path, variants, THREADS)
        for variant, ours, theirs in zip(variants, run(case, inputs)["d"], run(case, inputs, backend=hopper)["d"]):
            for at in np.flatnonzero(ours != theirs)[:1]:
                words = " ".join(f"{word:#x}" for word in operands[: len(variant.sources), at])
                differences.append(f"{variant.mnemonic} {words} is {ours[at]:#x}, on the GPU {theirs[at]:#x}")
    assert not differences, "\n".join(differences)


@pytest.mark.gpu
@pytest.mark.parametrize("mnemonic", list(generate.matrix_variants()))
def test_every_matrix_variant_on_the_gpu(hopper, tmp_path, mnemonic):
    case, rng = generate.matrix_case(tmp_path, mnemonic, WARPS), np.random.default_rng(zlib.crc32(mnemonic.encode()))
    inputs = generate.matrix_operands(rng, mnemonic, WARPS)
    np.testing.assert_array_equal(run(case, inputs)["d"], run(case, inputs, backend=hopper)["d"])
