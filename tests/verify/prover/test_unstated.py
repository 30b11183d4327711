"""A proof rests on nothing that its case did not say, and states all that it assumes."""

from dataclasses import replace

import numpy as np
import pytest

from warpproof.backends import InPlace, Input, Launch, Output, Reference, Scalar, Scratch, Table, load_case, run
from warpproof.model import InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.trusted.words.placement import PlacedWords
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

X, Y = Input("x", "int32", [32], (-99, 99)), Output("y", "int32", [32], expect="x")
KERNEL = "__global__ void %s(const int* x, int* y) { int i = threadIdx.x; %s }\n"


def kernel(body, name="k"):
    return KERNEL % (name, body)


def verdict_of(case, cause=""):
    result = prove(case)
    assert cause in result.message, result.message
    return result.verdict


@pytest.mark.parametrize(
    "body",
    [
        "y[i] += x[i];",
        "atomicAdd(y + i, x[i]);",
        "if (y[i] == 0) y[i] = x[i];",
        pytest.param("y[i] = x[i] + (y[i] == 123456789);", marks=pytest.mark.long),
    ],
)
def test_an_outputs_zeros_count_only_if_the_case_gives_them(cuda_case, monkeypatch, body):
    case = cuda_case(kernel(body), X, Y)
    assert (run(case, {"x": np.arange(32)})["y"] == np.arange(32)).all()
    assert verdict_of(case, "data = 0") is Verdict.UNDECIDED
    assert verdict_of(replace(case, arguments=[X, replace(Y, data=0)]), "with old(y) = 0") is Verdict.PROVED
    monkeypatch.setattr(SymbolicWords, "blank", lambda _self, _name, zeros: zeros)
    assert verdict_of(case) is Verdict.PROVED


def test_a_float_accumulator_needs_its_zeros_too(cuda_case):
    source = "__global__ void k(const int* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }"
    assert verdict_of(cuda_case(source, X, replace(Y, dtype="float32")), "data = 0") is Verdict.UNDECIDED


def test_a_start_that_cancels_or_is_not_claimed_does_not_matter(cuda_case):
    assert verdict_of(cuda_case(kernel("volatile int* v = y; v[i] = v[i] - v[i] + x[i];"), X, Y)) is Verdict.PROVED
    counted = cuda_case(kernel("y[i] = x[i]; y[32 + i]++;"), X, replace(Y, shape=[64], slice="[:32]"))
    assert verdict_of(counted) is Verdict.PROVED


def compared(cuda_case, fast, plain, output=Y, **keys):
    output = replace(output, expect="reference(y)" + (output.slice or ""))
    return cuda_case(kernel(fast) + kernel(plain, "r"), X, output, kernel="k", reference=Reference("r"), **keys)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_what_the_reference_never_stores_has_no_value(cuda_case, dtype):
    bodies, output = ("y[i] = 0;", "if (i != 7) y[i] = 0;"), replace(Y, dtype=dtype)
    assert verdict_of(compared(cuda_case, *bodies, output), "the reference never stores y[7]") is Verdict.UNDECIDED
    assert verdict_of(compared(cuda_case, *bodies, replace(output, slice="[:7]"))) is Verdict.PROVED


def test_a_kernel_and_its_reference_do_not_start_from_the_same_garbage(cuda_case):
    assert verdict_of(compared(cuda_case, "y[i] += x[i];", "y[i] = x[i] + y[i];"), "data = 0") is Verdict.UNDECIDED


@pytest.mark.parametrize("reference", [Reference("k"), Reference(block=32), Reference(defines={"UNUSED": 1})])
def test_a_reference_that_is_the_kernel_itself_is_refused(cuda_case, reference):
    case = replace(compared(cuda_case, "y[i] = x[i] + 1;", "y[i] = x[i];"), reference=reference)
    with pytest.raises(InputError, match="the reference is k itself"):
        prove(case)


def test_the_same_kernel_in_another_launch_is_a_reference(cuda_case):
    case = compared(cuda_case, "for (; i < 32; i += blockDim.x) y[i] = x[i];", "")
    assert verdict_of(replace(case, reference=Reference(block=1))) is Verdict.PROVED


def test_a_reference_in_another_file_inherits_the_macros(cuda_case, tmp_path):
    (tmp_path / "plain.cu").write_text(kernel("y[i] = x[i] + N;"))
    case = compared(cuda_case, "y[i] = N + x[i];", "", defines={"N": 2})
    assert verdict_of(replace(case, reference=Reference(source=tmp_path / "plain.cu"))) is Verdict.PROVED


SHARED = "__shared__ int s[32], other[32]; s[i] = other[i] = x[i]; __syncwarp(); "
JOINED = (
    'asm("bfi.b64 %0, %1, %2, 32, 32;" : "=l"(q) : "l"({} >> 32), "l"(size_t(unsigned({})))); y[i] = *(const int*)q;'
)
ON_ADDRESSES = {
    "a high bit": "y[i] = x[i] + ((size_t)x % 512 == 0);",
    "the order of buffers": "y[i] = x[i] + ((const int*)y < x);",
    "their distance": "y[i] = x[i] + (y - x == 64);",
    "one input in billions": "y[i] = x[i] * x[31 - i] * x[i ^ 1] == 97 * 89 * 83 ? x[i] + ((size_t)y >> 9 & 1) : x[i];",
    "a step from one buffer to the next": "y[i] = x[i]; y[i] = *(volatile int*)(x + i + (1ll << 36));",
    "a cut generic pointer": SHARED + 'asm("ld.shared.b32 %0, [%1];" : "=r"(y[i]) : "r"(unsigned(size_t(s + i))));',
    "an or beyond the alignment": SHARED + "y[i] = *(int*)((size_t)(s + i) | 1 << 10);",
    "the space of a number": "y[i] = x[i] + __isShared((void*)(size_t)(unsigned)x[i]);",
    "the space of a far pointer": """auto p = x + (1ll << 33); asm("" : "+l"(p)); y[i] = x[i] + __isShared(p);""",
    "halves of two pointers": "size_t p = size_t(x + i), q; " + JOINED.format("size_t(x)", "p"),
    "a number for an address": "y[i] = x[i]; y[i] = *(volatile int*)((1ull << 54) + 256 + 4 * i);",
}
WHEREVER_THEY_LIE = {
    "guaranteed alignment": "y[i] = x[i] + (size_t)x % 256 + ((size_t)(y + 1) & 7) - 4;",
    "a loop over pointers": "if (i == 0) for (const int* p = x; p < x + 32; p += blockDim.y) *y++ = *p;",
    "a loop backwards": "if (i == 0) for (const int* p = x + 31; p >= x; p -= blockDim.y) y[p - x] = *p;",
    "null and aliases": "if (x && x != y && y + 32 * blockDim.y) y[i] = x[i];",
    "pointers in memory": "__shared__ const int* p[32]; p[i] = x + i; __syncwarp(); y[31 - i] = *p[31 - i];",
    "a shuffled pointer": "y[i ^ 1] = *(const int*)__shfl_xor_sync(~0u, (size_t)(x + i), 1);",
    "halves that bfi joins": "size_t p = size_t(x + i), q; " + JOINED.format("p", "p"),
    "a swizzle": "__shared__ alignas(128) int s[32]; unsigned p = __cvta_generic_to_shared(s + i); s[i] = x[i]; "
    '__syncwarp(); asm volatile("ld.shared.b32 %0, [%1];" '
    ': "=r"(y[i ^ (i >> 3)]) : "r"(p ^ (p >> 3 & 12)) : "memory");',
    "either space": SHARED + "const int* p = i % 2 ? s : x; y[i] = p[i] + __isShared(p) - i % 2;",
}


@pytest.mark.parametrize("name", ON_ADDRESSES)
def test_no_proof_depends_on_an_address(cuda_case, blind, monkeypatch, name):
    case = cuda_case(kernel(ON_ADDRESSES[name]), X, Y)
    assert verdict_of(case, "where buffers and variables lie") is Verdict.UNDECIDED
    monkeypatch.setattr(PlacedWords, "placed", SymbolicWords.placed)
    monkeypatch.setattr(PlacedWords, "as_address", SymbolicWords.as_address)
    monkeypatch.setattr(PlacedWords, "as_pointer", SymbolicWords.as_pointer)
    assert verdict_of(case) is Verdict.PROVED


@pytest.mark.parametrize("name", WHEREVER_THEY_LIE)
def test_ordinary_uses_of_pointers_are_proved(cuda_case, name):
    case = cuda_case(kernel(WHEREVER_THEY_LIE[name]), X, Y)
    assert verdict_of(case) is Verdict.PROVED and not run(case).caveats


@pytest.mark.parametrize("name", ["a high bit", "the order of buffers"])
def test_a_run_marks_a_result_that_moves_with_the_addresses(cuda_case, name):
    (caveat,) = run(cuda_case(kernel(ON_ADDRESSES[name]), X, Y)).caveats
    assert "buffers and variables lie" in caveat


def test_an_address_in_shared_memory_ends_with_its_launch(cuda_case):
    source = """__global__ void k(const int* x, int* y, int** kept, int is_first) {
        __shared__ int s[32];
        s[threadIdx.x] = x[threadIdx.x];
        if (is_first) kept[threadIdx.x] = s + threadIdx.x; else y[threadIdx.x] = *kept[threadIdx.x];
    }"""
    arguments = X, Y, Scratch("kept", "uint64", [32]), Scalar("yes", "int32", 1), Scalar("no", "int32", 0)
    launches = [Launch(args=["x", "y", "kept", flag]) for flag in ("yes", "no")]
    assert verdict_of(cuda_case(source, *arguments, launches=launches), "variables lie") is Verdict.UNDECIDED


TWIDDLES = "namespace tables { SPACE int w[32]; }\n" + kernel("y[i] = x[i] * tables::w[INDEX];")


def twiddled(cuda_case, space, index, *more):
    output = replace(Y, expect="x * w" if more else "x * 0")
    return cuda_case(TWIDDLES, *more, X, output, defines={"SPACE": space, "INDEX": index})


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
def test_a_variable_that_the_host_fills_is_refused_by_name(cuda_case, space):
    for command in (run, prove):
        with pytest.raises(InputError, match=r'kernel.cu:2: tables::w has no initialiser.*variable = "tables::w"'):
            command(twiddled(cuda_case, space, "i"))


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
@pytest.mark.parametrize(
    "table",
    [
        Input("w", "int32", [32], (0, 99), variable="w"),
        Table("w", "int32", [32], list(range(32)), variable="tables::w"),
    ],
)
def test_a_case_fills_it_or_takes_it_as_an_input(cuda_case, space, table):
    assert verdict_of(twiddled(cuda_case, space, "i", table)) is Verdict.PROVED
    assert verdict_of(twiddled(cuda_case, space, "31 - i", table)) is Verdict.REFUTED


@pytest.mark.parametrize(
    ("definition", "is_filled_by_host"),
    [
        ("__device__ int w[32] = {0};", False),
        ("static __constant__ __align__(16) int other = 1, w[32]{};", False),
        ("__device__ constexpr int w[32] = {};", False),
        ("__constant__ int w[32];  // w[32] = {0}", True),
        ("__constant__ int w[32]; __device__ void f() { const int w = 0; }", True),
        ("namespace a { __device__ int w[32] = {}; } __device__ int w[32];", True),
        ("__constant__ int w[32] = {0}; void fill(int* t) { cudaMemcpyToSymbol(w, t, 128); }", True),
    ],
)
def test_an_initialiser_of_zeros_counts_though_the_compiler_drops_it(cuda_case, definition, is_filled_by_host):
    case = cuda_case(definition + "\n" + kernel("y[i] = x[i] + *(volatile const int*)(w + i);"), X, Y)
    if is_filled_by_host:
        with pytest.raises(InputError, match="the host must fill it"):
            prove(case)
    else:
        assert "the host leaves alone" in prove(case).assumptions[-1]


def test_the_host_cannot_fill_what_it_cannot_name(cuda_case):
    body = 'static const int z[4] = {}; y[i] = x[i] + z[i & 3] + (i > 99 ? "ab" : "")[i >> 6];'
    assert verdict_of(cuda_case(kernel(body), X, Y)) is Verdict.PROVED


def test_a_fault_before_the_write_of_a_variable_stays_a_fault(cuda_case):
    source = "__device__ int count;" + kernel("y[i + 1] = *(volatile int*)&count; __syncwarp(); count = 1;")
    assert verdict_of(cuda_case(source, X, Y), "out of bounds") is Verdict.FAULT


@pytest.mark.parametrize("backend", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_variable_that_is_only_an_output_starts_from_its_initialiser(cuda_case, request, backend):
    backend = request.getfixturevalue("gpu") if backend == "gpu" else backend
    total = Output("total", "int32", [1], variable="total")
    case = cuda_case("__device__ int total = 5; __global__ void k() { total++; }", total, block=1)
    assert run(case, backend=backend)["total"] == 6


def variable_case(cuda_case):
    source = "__device__ short total[3]; __constant__ short step[3];\n"
    source += "__global__ void k() { total[threadIdx.x] += step[threadIdx.x]; }"
    total = InPlace("t", "int16", [3], input_range=(0, 9), expect="old(t) + s", variable="total")
    return cuda_case(source, total, Input("s", "int16", [3], (0, 9), variable="step"), block=3)


@pytest.mark.parametrize("backend", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_variable_can_be_returned(cuda_case, request, backend):
    backend = request.getfixturevalue("gpu") if backend == "gpu" else backend
    case = variable_case(cuda_case)
    for step in (1, 4):
        assert run(case, {"t": [1, 2, 3], "s": [step] * 3}, backend=backend)["t"].tolist() == [
            1 + step,
            2 + step,
            3 + step,
        ]


def test_a_returned_variable_is_proved(cuda_case):
    assert verdict_of(variable_case(cuda_case)) is Verdict.PROVED


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (Table("w", "int32", [31], 0, variable="w"), "124 bytes, but the variable w has 128"),
        (Table("w", "int32", [32], 0, variable="ww"), "no variable named ww: .*tables::w"),
    ],
)
def test_a_variable_must_exist_and_fit(cuda_case, table, message):
    with pytest.raises(InputError, match=message):
        run(twiddled(cuda_case, "__device__", "i", table))


def test_a_variable_in_a_case_file(tmp_path):
    (tmp_path / "k.cu").write_text("__constant__ int w[2]; __global__ void k(int* y) { *y = w[0] - w[1]; }")
    (tmp_path / "case.toml").write_text(
        'source = "k.cu"\narg = [{name = "w", dtype = "int32", shape = [2], variable = "w", data = [7, 2]},\n'
        '{name = "y", dtype = "int32", shape = [1], output = true}]'
    )
    assert run(load_case(tmp_path))["y"] == 5


def test_a_variable_that_a_launch_writes_starts_as_zeros(cuda_case):
    source = "__device__ int sums[64];" + kernel("sums[i] += x[i]; y[i] = ((volatile int*)sums)[i] + sums[AT];")
    doubling = cuda_case(source, X, replace(Y, expect="2 * x"), defines={"AT": "i"})
    assert verdict_of(doubling, "sums starts as zeros") is Verdict.PROVED
    assert verdict_of(cuda_case(source, X, Y, defines={"AT": 40}), "byte 160 of sums") is Verdict.UNDECIDED


def test_the_verdict_gives_the_inputs_the_scalars_and_the_launch(cuda_case):
    source = "__global__ void k(const float* x, float* y, int n, int* unused) { y[threadIdx.x] = x[threadIdx.x] * n; }"
    arguments = Input("x", "float32", [4], (-8, 8)), Output("y", "float32", [4], expect="x * n  # scaled")
    result = prove(cuda_case(source, *arguments, Scalar("n", "int32", 3), Scratch("s", "int32", [1]), block=4))
    assert result.message == "y = x * n, for all x of integers in [-8, 8], with n = 3."
    assert "1 block of 4 threads" in result.assumptions[0] and "256-byte aligned" in result.assumptions[1]


WMMA = (
    "__shared__ %s int s[64]; y[i] = x[i];"
    'asm volatile("{ .reg .b32 r, s; wmma.load.c.sync.aligned.row.m8n8k32.s32 {r, s}, [%%0], 8; }" :: "l"(s));'
)
ASSUMED = {
    "elect.sync chooses the lowest lane": (
        'int l; asm volatile("{ .reg .pred p; elect.sync %0|p, -1; }" : "=r"(l)); y[i] = x[i] + l;',
        "sm_90",
    ),
    "lie as in the layout table (assumed to be as on sm_90)": (WMMA % "alignas(32)", "sm_80"),
    "s is aligned beyond the 4 bytes that it declares": (WMMA % "", "sm_90"),
    "a signed remainder has the sign of its dividend": ("y[i] = x[i] + -(int)blockDim.x % (int)blockDim.y;", "sm_90"),
    "a NaN that an operation makes": ("y[i] = x[i] + (__float_as_int(0.f / blockIdx.x) < 0);", "sm_90"),
}


@pytest.mark.parametrize("assumption", ASSUMED)
def test_the_verdict_gives_what_is_not_documented(cuda_case, assumption):
    body, arch = ASSUMED[assumption]
    result = prove(cuda_case(kernel(body), X, Y, arch=arch))
    assert result and assumption in result.message and any(assumption in each for each in result.assumptions)


def test_a_plain_kernel_assumes_nothing_more(cuda_case):
    assert prove(cuda_case(kernel(SHARED + "y[i] = s[i];"), X, Y)).message == "y = x, for all x in [-99, 99]."
