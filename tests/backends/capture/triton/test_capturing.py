"""A Triton launch as a case: what is compiled, what is passed, and what is refused."""

import re

import ml_dtypes
import numpy as np
import pytest

from warpproof.backends import InPlace, Input, Output, Scalar, compile_case, run, triton_case
from warpproof.model import Fault, FaultKind, InputError, LimitError, UnsupportedError

pytestmark = pytest.mark.long
RANDOM = np.random.default_rng(0)


def numbers(shape, dtype=np.int32):
    return RANDOM.integers(-50, 50, shape).astype(dtype)


def strides(*arrays):
    return [stride // array.itemsize for array in arrays for stride in array.strides]


def kinds(case):
    return {argument.name: type(argument) for argument in case.arguments if not isinstance(argument, Scalar)}


def product_case(kernels, a, b, tile=32, **options):
    (m, k), n, is_integer = a.shape, b.shape[1], a.dtype == np.int8
    c, sums = (np.zeros((m, n), np.int32), kernels.tl.int32) if is_integer else (np.zeros((m, n)), kernels.tl.float32)
    grid = -(-m // tile), -(-n // tile)
    return triton_case(kernels.product, grid, a, b, c, m, n, k, *strides(a, b), tile, sums, **options)


def test_a_run_starts_from_a_copy_of_the_arguments(kernels):
    x, y, out = numbers(300), numbers(300), np.full(310, -1, np.int32)
    case = triton_case(kernels.add, lambda meta: (-(-meta["x"].size // meta["BLOCK"]),), x, y, out, n=300, BLOCK=128)
    expected, x[:] = [*(x + y), *[-1] * 10], 0
    assert run(case)["out"].tolist() == expected
    assert (out == -1).all()
    assert kinds(case) == {"x": Input, "y": Input, "out": Output}
    assert (case.grid, case.block, case.arch) == ((3, 1, 1), (128,), "sm_80")


@pytest.mark.parametrize(("start", "n", "is_wide"), [(0, 512, True), (4, 512, True), (1, 512, False), (0, 508, False)])
def test_loads_are_wide_only_if_offsets_and_sizes_are_multiples_of_16(kernels, start, n, is_wide):
    # This machine's address for x is never a multiple of 16, and must not count.
    x = np.frombuffer(bytearray(4 + 4 * 520), np.int32, offset=4)
    x[:] = numbers(520)
    case = triton_case(kernels.add, (1,), x[start:], x[start:], np.zeros(512, np.int32), n, 512)
    assert ("ld.global.v4" in compile_case(case).ptx) == is_wide
    assert np.array_equal(run(case)["out"][:n], 2 * x[start : start + n])


def test_each_kind_of_argument_arrives_as_the_launcher_passes_it(kernels):
    given = 1, 1, -(1 << 40), 1 << 63, 0.1, True, 1.1, 1.999, 200, (5, (np.array([9]),)), None
    case = triton_case(kernels.echo, (1,), np.zeros(12), *given)
    cut_short, wrapped = 1.9921875, -56
    arrived = [1, 1, -(1 << 40), 1 << 63, np.float32(0.1), 1, np.float16(1.1), cut_short, wrapped, 5, 9, 1]
    assert run(case)["out"].tolist() == list(map(float, arrived))
    passed = "out kept wide huge real flag half brain byte pair_0 pair_1_0 global_scratch profile_scratch"
    assert case.args == passed.split()
    assert case.constants == {"one": 1}


@pytest.mark.parametrize(("dtype", "arch"), [(np.int8, "sm_80"), (ml_dtypes.float8_e4m3fn, "sm_89")])
def test_a_pipelined_product_gets_its_warps_and_shared_memory(kernels, dtype, arch):
    a, b = (numbers((48, 96)) // 16).astype(dtype), (numbers((40, 96)) // 16).astype(dtype).T
    case = product_case(kernels, a, b, arch=arch, num_warps=2, num_stages=3)
    assert re.search(r"cp\.async.*mma\.sync", compile_case(case).ptx, re.DOTALL)
    assert case.block == (64,)
    assert np.array_equal(run(case)["c"], a.astype(np.float64) @ b.astype(np.float64))
    case.shared_bytes -= 16
    with pytest.raises(Fault, match="out of bounds"):
        run(case)


def test_blackwells_transposing_load_of_bytes_is_as_triton_expects(kernels):
    a, b = numbers((8, 64), np.int8), numbers((64, 8), np.int8)
    case = product_case(kernels, a, b, tile=8, arch="sm_120")
    assert "ldmatrix.sync.aligned.m16n16" in compile_case(case).ptx
    assert np.array_equal(run(case)["c"], a.astype(int) @ b)


def test_strided_views_leave_the_rest_of_their_storage(kernels):
    source, target = numbers((20, 9)), numbers((12, 30))
    x, out = source[15:1:-2, 2:], target[2:9, 3:24:3].T
    case = triton_case(kernels.twice, (1,), x, out, *x.shape, *strides(x, out))
    outputs = run(case)
    assert np.array_equal(case.view("out", outputs), 2 * x)
    out[:] = 2 * x
    assert np.array_equal(outputs["out_storage"], target)


def test_arguments_that_share_storage_see_each_others_writes(kernels):
    x = numbers(256)
    in_place = triton_case(kernels.add, (1,), x, x, x, 256, 256)
    assert kinds(in_place) == {"x": InPlace}
    assert np.array_equal(in_place.view("out", run(in_place)), 2 * x)
    with pytest.raises(Fault, match="race"):
        run(triton_case(kernels.copy, (1,), x[1:], x[:-1], 128))


def test_views_of_other_types_share_storage_too(kernels):
    words = numbers(64)
    case = triton_case(kernels.copy, (1,), words.view(np.uint8)[3:], words[32:], 32)
    assert np.array_equal(case.view("out", run(case)), words.view(np.uint8)[3:35])
    with pytest.raises(InputError, match="out is int32, and shares its memory with uint8"):
        case.expect("out", "x")


def test_an_atomic_updates_in_place_and_a_mask_of_bools_holds_bits(kernels):
    mask = numbers(64) > 0
    case = triton_case(kernels.total, (2,), mask, np.array([5], np.uint32), 32)
    assert kinds(case) == {"x": Input, "sums": InPlace}
    assert case.inputs[0].range == (0, 1)
    assert run(case)["sums"] == 5 + mask.sum()


@pytest.mark.parametrize(("sizes", "place"), [((500, 512), "{fetch} (called from {call})"), ((512, 500), "{store}")])
def test_a_fault_is_at_its_python_line(kernels, triton, sizes, place):
    if triton.__version__.startswith("3.7"):
        place = place.partition(" ")[0]  # Its PTX does not say where a function was called.
    with pytest.raises(Fault) as caught:
        run(triton_case(kernels.copy, (1,), *map(numbers, sizes), 512))
    assert caught.value.kind is FaultKind.OUT_OF_BOUNDS
    assert caught.value.place == place.format(**{name: kernels.line(name) for name in ("fetch", "call", "store")})


def test_a_table_of_pointers_leads_to_named_buffers(kernels):
    pair = numbers((2, 32))
    named = {"pair": pair, "first": numbers(32), "second": numbers(32)}
    sources = np.array([pair[1].ctypes.data, pair[0].ctypes.data])
    targets = np.array([named["first"].ctypes.data, named["second"].ctypes.data], np.uint64)
    case = triton_case(kernels.grouped, (2,), sources, targets, pointed_to=named)
    assert {name: array.tolist() for name, array in run(case).items()} == {
        "first": (-pair[1]).tolist(),
        "second": (-pair[0]).tolist(),
    }
    with pytest.raises(InputError, match="pointed_to has spare, but no int64"):
        triton_case(kernels.grouped, (2,), sources, targets, pointed_to=named | {"spare": numbers(4)})


def test_an_address_may_be_passed_as_an_integer(kernels):
    out = np.zeros(4, np.int32)
    case = triton_case(kernels.at_address, (1,), out[2:].ctypes.data, pointed_to={"out": out})
    assert run(case)["out"].tolist() == [0, 0, 7, 0]


def test_tensor_descriptors_are_taken_apart_where_there_is_no_tma(kernels):
    x, out = numbers((20, 12)), np.zeros((20, 12), np.int32)
    case = triton_case(kernels.described, (2,), kernels.descriptor(x, 16, 16), kernels.descriptor(out, 16, 16))
    assert np.array_equal(run(case)["target"], x + 1)


def test_the_kernel_is_told_the_architecture(kernels):
    cases = [triton_case(kernels.generation, (1,), np.zeros(1, np.int32), arch=a) for a in ("sm_86", "sm_90", "sm_86")]
    assert [run(case)["out"][0] for case in cases] == [1, 2, 1]


def test_blackwell_s_products_are_refused_with_the_way_out(kernels):
    a = numbers((64, 64), np.float16)
    with pytest.raises(UnsupportedError, match=r'^kernels.py:\d+: tcgen05.*Pass arch="sm_90"'):
        product_case(kernels, a, a, tile=64, arch="sm_100")


def test_the_autotuners_first_configuration_that_works_is_taken_and_nothing_is_timed(kernels, triton):
    def negated(kernel, size, **options):
        x = numbers(size)
        case = triton_case(kernel, lambda meta: (-(-size // meta["BLOCK"]),), x, np.zeros_like(x), size, **options)
        assert np.array_equal(run(case)["out"], -x)
        return case.config.kwargs["BLOCK"], case.block[0], case.constants["EVEN"]

    kernel = kernels.tuned(do_bench=lambda *_, **__: pytest.fail("it was timed"))
    assert negated(kernel, 96) == (64, 64, False)
    assert negated(kernel, 96, config=2) == (32, 32, True)
    assert negated(kernel, 96, config=triton.Config({"BLOCK": 16}, num_warps=1)) == (16, 32, True)
    assert not kernel.cache
    assert len(kernel.configs) == 3
    pruned = kernels.tuned(prune_configs_by={"early_config_prune": lambda configs, named, **_: configs[2:]})
    assert negated(pruned, 96) == (32, 32, True)
    with pytest.raises(InputError, match="a number from 0 to 2 for _negate, not 3"):
        negated(kernel, 96, config=3)
    with pytest.raises(InputError, match="Triton cannot compile _negate"):
        negated(kernel, 96, config=0)


def test_triton_is_left_as_it_was(kernels, triton):
    def state():
        runtime = triton.runtime
        return (
            runtime.driver._active,
            runtime.JITFunction.run,
            runtime.Autotuner.run,
            triton.compiler.CompiledKernel.run,
        )

    before = state()
    with pytest.raises(InputError, match=rf"(?s)^{kernels.line('missing')}: Triton cannot compile.*missing is not def"):
        triton_case(kernels.unknown_name, (1,), numbers(32))
    assert state() == before


def test_a_kernel_that_needs_too_much_shared_memory_is_refused(kernels):
    a = numbers((64, 512), np.float32)
    with pytest.raises(LimitError, match=r"product needs [\d,]+ of shared memory, and the limit is 101,376"):
        product_case(kernels, a, a.T, tile=64, arch="sm_86", num_stages=9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": 4}, "grid must be one to three numbers"),
        ({"grid": (0,)}, "has no block to run"),
        ({"grid": (1.5,)}, "must be made of whole numbers"),
        ({"x": [1, 2]}, "Triton cannot launch copy: TypeError"),
        ({"x": np.zeros(32, complex)}, "x holds complex128"),
        ({"BLOCK_SIZE": 32}, "BLOCK_SIZE was specified but unrecognised"),
        ({"config": 0}, "copy is not autotuned"),
        ({"arch": "sm_61"}, "unknown architecture"),
        ({"pointed_to": [np.zeros(1)]}, "must give each array a name"),
        ({"kernel": print}, "'print' is not a triton.jit function"),
        ({"pointed_to": {"x": np.zeros(1)}}, "which is a parameter of copy"),
    ],
)
def test_a_wrong_call_gets_one_message(kernels, change, message):
    call = {"kernel": kernels.copy, "grid": (1,), "x": numbers(32), "out": numbers(32), "BLOCK": 32} | change
    with pytest.raises(InputError, match=message):
        triton_case(call.pop("kernel"), call.pop("grid"), **call)


def test_pytorch_views_and_types(kernels, torch, triton):
    fused = torch.arange(7 * 30).reshape(7, 30).to(torch.bfloat16).requires_grad_()
    x, out = fused[:, 1:8], fused[:, 10:24:2].T
    grid = lambda meta: (meta["x"].dim() - 1,)  # noqa: E731
    case = triton_case(kernels.twice, grid, x, out, 7, 7, *x.stride(), *out.stride())
    assert kinds(case) == {"x_storage": InPlace}
    assert case.view("out", run(case)).tolist() == (2 * x).tolist()
    array = numbers(64)
    case = triton_case(
        kernels.copy, (1,), triton.reinterpret(torch.from_numpy(array[:32]), kernels.tl.uint32), array[32:], 32
    )
    assert np.array_equal(run(case)["x_storage"], np.tile(array[:32], 2))
    with pytest.raises(InputError, match="x is not a dense tensor on the CPU"):
        triton_case(kernels.copy, (1,), torch.empty(32, device="meta"), array, 32)
