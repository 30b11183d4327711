"""What Triton makes for sm_90: warpgroup products, tensor maps, clusters and specialised warps."""

import numpy as np
import pytest

from tests.backends.capture.triton.test_capturing import kinds, numbers, product_case
from warpproof.backends import InPlace, Input, Output, Scratch, TensorMap, emulate_triton, load_case, run, triton_case
from warpproof.model import InputError
from warpproof.verify import prove

pytestmark = pytest.mark.long


def by_maps(kernels, rows, depth, specialises=False, **options):
    a, b, c = numbers((rows, depth), np.int8), numbers((16, depth), np.int8), np.zeros((rows, 16), np.int32)
    case = triton_case(kernels.product_by_maps, (1,), a, b, c, depth, rows, specialises, arch="sm_90", **options)
    return case, a.astype(int) @ b.T


def test_a_descriptor_is_a_tensor_map_of_its_view(kernels, tmp_path):
    x, out = numbers((24, 32)), np.zeros((20, 12), np.int32)
    descriptors = kernels.descriptor(x[2:22, 4:16], 16, 16), kernels.descriptor(out, 16, 16)
    case = triton_case(kernels.described, (2,), *descriptors, arch="sm_90")
    assert kinds(case) == {"source_storage": Input, "target": Output, "source_map": TensorMap, "target_map": TensorMap}
    case.save(tmp_path / "case")
    assert np.array_equal(run(load_case(tmp_path / "case"))["target"], x[2:22, 4:16] + 1)
    for formula, verdict in (("source + 1", "proved"), ("source", "refuted")):
        case.expect("target", formula, modulus=2**32)
        assert prove(case).verdict == verdict
    with pytest.raises(InputError, match="the tensor of source starts at byte 4 of its allocation"):
        triton_case(kernels.described, (2,), kernels.descriptor(x[:20, 1:13], 16, 16), descriptors[1], arch="sm_90")


def test_a_reference_may_have_tensor_maps(kernels):
    descriptors = [kernels.descriptor(numbers((20, 12)), rows, 16) for rows in (16, 16)]
    case, plain = (triton_case(kernels.described, (blocks,), *descriptors, arch="sm_90") for blocks in (2, 1))
    case.compare_with(plain)
    case.expect("target", "reference(target)[:16]", slice="[:16]")
    assert prove(case)


def test_a_reduction_by_a_descriptor_updates_in_place(kernels):
    x, out = numbers((8, 8)), np.ones((8, 8), np.int32)
    with emulate_triton("sm_90", keep_cases=True) as emulation:
        kernels.add_described[(1,)](kernels.descriptor(x, 8, 8), kernels.descriptor(out, 8, 8))
    assert np.array_equal(out, x + 1) and kinds(emulation.cases[0])["target"] is InPlace


def test_a_product_by_maps_that_the_kernel_makes_is_proved(kernels):
    case, product = by_maps(kernels, 64, 64)
    assert kinds(case) == {"a": Input, "b": Input, "c": Output, "global_scratch": Scratch}
    assert "wgmma" in case.source.read_text() and np.array_equal(run(case)["c"], product)
    case.expect("c", "a @ b.T")
    assert prove(case)


def test_specialised_warps(kernels):
    case, product = by_maps(kernels, 128, 160, specialises=True, num_stages=2)
    outputs = run(case)
    assert case.block == (384,) and kinds(case)["a"] is Input
    assert np.array_equal(outputs["c"], product) and not outputs.caveats


def test_a_program_of_several_blocks_is_a_cluster(kernels):
    a, b = numbers((128, 64), np.int8), numbers((128, 64), np.int8).T
    case = product_case(kernels, a, b, tile=128, arch="sm_90", num_ctas=2)
    assert (case.grid, case.cluster) == ((2, 1, 1), 2) and "wgmma" in case.source.read_text()
    assert np.array_equal(run(case)["c"], a.astype(int) @ b)
