"""From users' sources to the kernel that a case names, with NVRTC and with nvcc."""

import os
from dataclasses import replace

import pytest

from warpproof.backends import Case, Launch, Output, Scalar, Table, compile_case, run
from warpproof.backends.compilers.nvidia import packages
from warpproof.backends.devices.backend import Emulator
from warpproof.model import Fault, InputError, UnsupportedError, find_architecture

D = Output("d", "int32", (1,))
STORE = "__global__ void store(int* d) { *d = 7; }\n"
PROGRAM = "#include <vector>\n" + STORE + "int main() { std::vector<int> v(1); store<<<1, 1>>>(v.data()); }\n"
PTX = """.version 8.3
.target sm_90
.address_size 64
{}
.entry f(.param .u64 d) {} {{
  .reg .b64 %rd;
  .reg .b32 %r;
  ld.param.u64 %rd, [d];
  {}
  st.global.u32 [%rd], %r;
}}"""


@pytest.mark.parametrize(("compiler", "name"), [("nvrtc", "NVRTC 13."), ("nvcc", "nvcc 13.")])
def test_sources_includes_defines_and_instances(tmp_path, monkeypatch, compiler, name):
    monkeypatch.chdir(tmp_path)
    for file, text in {
        "my headers, old/base.h": "#define BASE 100\n",
        "a part/first.cu": '#include "base.h"\n__device__ int base() { return BASE + max(PAIR); }\n',
        "it's $here/second.cu": "namespace {\ntemplate<int N, class T> __global__ void add(T* d) { *d += N*base(); }}",
    }.items():
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(text, encoding="utf-8-sig" if file.endswith(".cu") else "utf-8", newline="\r\n")
    case = Case(
        ["a part/first.cu", "it's $here/second.cu"],
        [D],
        block=1,
        include=["my headers, old"],
        defines={"PAIR": "2, 3"},
        compiler=compiler,
        launches=[Launch("add<1, int>"), Launch("add<10, int>")],
    )
    kernel = compile_case(case)
    assert kernel.provenance.compiler.startswith(name)
    assert "-DPAIR=2, 3" in kernel.provenance.options
    assert str(kernel.program.steps[-1].instruction.location) == "second.cu:2"
    assert str(tmp_path) not in kernel.ptx
    assert run(case)["d"].tolist() == [11 * 103]


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_product_and_a_sum_are_fused_as_by_default(cuda_case, compiler):
    case = cuda_case("__global__ void f(int* d, float x) { *d = x * x - 16777216.f; }", D, Scalar("x", "float32", 4097))
    assert run(replace(case, block=1, compiler=compiler))["d"].tolist() == [4097**2 - 2**24]


def test_a_header_in_the_working_folder_does_not_hide_the_sources_own(cuda_case, tmp_path, monkeypatch):
    case = cuda_case('#include "params.h"\n' + STORE.replace("7", "N"), D)
    case.source.with_name("params.h").write_text("#define N 1")
    (tmp_path / "params.h").write_text("#define N 2")
    monkeypatch.chdir(tmp_path)
    assert run(case)["d"].tolist() == [1]
    case.source.with_name("params.h").write_text("#define N 1", encoding="utf-8-sig")
    with pytest.raises(InputError, match=r"params.h:1: .*without a byte order mark"):
        run(replace(case, compiler="nvrtc"))


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_the_hash_does_not_depend_on_the_folder(cuda_case, compiler):
    # The line information spells out the name of an inlined static function.
    source = "static __device__ int next(int& n) { return ++n; }\n"
    source += f"namespace {{ __device__ int n; {STORE.replace('7', 'next(n)')} }}"
    first, second = (compile_case(cuda_case(source, D, compiler=compiler)).provenance for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("assert.h", "(assert(d), 7)"),
        ("limits.h", "CHAR_BIT - 1"),
        ("cmath", "std::sqrt(49.f)"),
        ("stdio.h", '(printf("seven"), 7)'),
        ("cstdint", "std::uint8_t(263) + uint16_t(65536)"),
        ("stdlib.h", "abs(-7)"),
        ("cstring", "(memset(d, 0, 4), std::size_t(7))"),
        ("type_traits", "6 + std::is_same_v<int, int>"),
        ("cinttypes", "std::size_t(3) + std::ptrdiff_t(2) + std::uintptr_t(2)"),
        ("version", "7"),
        ("float.h", "FLT_DIG + 1"),
        ("algorithm", "std::clamp(9, 0, std::max(7, 1))"),
    ],
)
def test_nvrtc_takes_the_standard_headers_that_device_code_uses(cuda_case, header, value):
    case = cuda_case(f"#include <{header}>\n" + STORE.replace("7", value), D, block=1, compiler="nvrtc")
    assert run(case)["d"].tolist() == [7]


def test_nvrtc_gives_nvccs_results_where_their_libraries_differ(cuda_case):
    value = "100 * sizeof(pow(1.f, 2)) + 10 * sizeof(std::uint_fast32_t) + sizeof(std::pow(1.f, 1.f))"
    case = cuda_case("#include <cmath>\n#include <cstdint>\n" + STORE.replace("7", value), D, block=1)
    assert compile_case(case).provenance.compiler.startswith("NVRTC")
    assert run(case)["d"].tolist() == run(replace(case, compiler="nvcc"))["d"].tolist() == [884]


def test_nvrtc_knows_the_names_that_nvcc_has_without_an_include(cuda_case):
    value = "std::size_t(M_PI) + std::abs(-2) + (INT_MAX >> 30) + std::isinf(INFINITY)"
    assert run(cuda_case(STORE.replace("7", value), D, block=1, compiler="nvrtc"))["d"].tolist() == [7]


OVERLOADS = """
template <class T> __global__ void add(T* d, T x) { *d = x + 1; }
template <class T> __global__ void add(T* d, const T* x) { *d = *x + 2; }
namespace n {
__global__ void set(int* d, int x) { *d = x + 3; }
__global__ void set(int* d, const float* x) { *d = *x + 4; }
__global__ void set(int* __restrict__ d, const int* __restrict__ x) { *d = *x + 5; }
__global__ void set(int* d, const int2* x) { *d = x->x + 6; }
}
"""
NUMBER, INTEGERS = Scalar("x", "int32", 10), Table("x", "int32", (2,), 10)


@pytest.mark.parametrize(
    ("kernel", "second", "value", "signature"),
    [
        ("add<int>", INTEGERS, 12, "add"),
        ("add<int>(int*, int)", NUMBER, 11, "add"),
        ("set", NUMBER, 13, "n::set(int*, int)"),
        (None, Table("x", "float32", (2,), 10), 14, "n::set(int*, float const*)"),
        ("n::set", INTEGERS, 15, "n::set(int*, int const*)"),
        ("n::set(int*, const int2*)", INTEGERS, 16, "n::set(int*, int2 const*)"),
    ],
)
def test_the_arguments_choose_among_overloads(cuda_case, kernel, second, value, signature):
    case = cuda_case(OVERLOADS, D, second, kernel=kernel, block=1)
    compiled = compile_case(case)
    assert compiled.provenance.kernel == signature
    assert Emulator().run(case, {}, compiled)["d"].tolist() == [value]


def test_overloads_that_the_arguments_do_not_tell_apart_are_listed(cuda_case):
    source = "template <int N> __global__ void f(int* d) {}\ntemplate __global__ void f<1>(int*);\n"
    with pytest.raises(InputError, match=r"one of f<1>\(int\*\); f<2>\(int\*\)$"):
        compile_case(cuda_case(source + "template __global__ void f<2>(int*);", D))
    source = "template <class T> __global__ void f(T*, char) {}\ntemplate <class T> __global__ void f(T*, short) {}\n"
    with pytest.raises(InputError, match=r"f<int> does not pick one .* set kernel to one of f<int>\(int\*, char\)"):
        compile_case(cuda_case(source + "template __global__ void f(int*, char);", D, NUMBER, kernel="f<int>"))


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_place_leads_with_the_innermost_line_that_the_user_wrote(cuda_case, compiler):
    source = '#include "count.h"\n__global__ void k(int* d) {\n  count(d);\n}'
    case = cuda_case(source, D, compiler=compiler)
    # An atomic's body is in one of CUDA's headers.
    case.source.with_name("count.h").write_text("__device__ void count(int* d) {\n\n\n  atomicAdd(d + 1, 1);\n}")
    with pytest.raises(Fault, match=r"^count.h:4 \(called from kernel.cu:3\), lane 0: out of bounds"):
        run(case)


def test_a_users_header_comes_before_a_standard_one(cuda_case):
    case = cuda_case('#include "math.h"\n' + STORE.replace("7", "N"), D, compiler="nvrtc")
    case.source.with_name("math.h").write_text("#define N 1")
    assert run(case)["d"].tolist() == [1]


def test_device_code_may_call_a_constexpr_host_function(cuda_case):
    source = "constexpr int next(int n) { return n + 1; }\n" + STORE.replace("7", "next(*d)")
    assert run(cuda_case(source, D, block=1, compiler="nvcc"))["d"].tolist() == [1]


def test_a_whole_program_falls_back_to_nvcc(cuda_case):
    assert compile_case(cuda_case(STORE, D)).provenance.compiler.startswith("NVRTC")
    assert compile_case(cuda_case(PROGRAM, D)).provenance.compiler.startswith("nvcc")
    with pytest.raises(InputError, match=r"kernel.cu:1: CUDA compile error \(NVRTC\).*vector"):
        compile_case(cuda_case(PROGRAM, D, compiler="nvrtc"))


@pytest.mark.parametrize("compiler", [None, "nvcc"])
def test_without_the_extra_the_message_says_to_install_it(cuda_case, monkeypatch, compiler):
    monkeypatch.setattr(packages, "wheel_program", lambda _: None)
    with pytest.raises(InputError, match=r'pip install "warpproof\[nvcc\]"'):
        compile_case(cuda_case(PROGRAM, D, compiler=compiler))


def test_nvcc_without_a_host_compiler(cuda_case, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="nvcc needs the host's C"):
        compile_case(cuda_case(PROGRAM, D))


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("\n" + STORE.replace("7", "seven"), {}, r'kernel.cu:2: CUDA compile error \(NVRTC\): .*"seven"[^(]*\(int'),
        (PROGRAM.replace("7", "seven"), {}, r'^\S*kernel.cu:2: CUDA compile error \(nvcc\): .*"seven"'),
        ('#include "absent.h"', {}, r"^\S*kernel.cu:1: .*absent.h.*List its folder under include"),
        (STORE, {"kernel": "absent<2>", "compiler": "nvcc"}, r'kernel.cu, kernel absent<2>: .*"absent" is undefined'),
        (STORE, {"kernel": "absent<2>", "compiler": "nvrtc"}, r'kernel.cu, kernel absent<2>: .*"absent" is undefined'),
        (STORE, {"kernel": "stroe"}, "no kernel named stroe: did you mean store?"),
        (STORE + STORE.replace("store", "other"), {}, "set kernel to one of store, other"),
        ("template <int N> " + STORE, {}, "name an instance"),
        (STORE.replace("d)", "d, int n)"), {}, "passes 1 arguments, but kernel store takes 2"),
        ("__global__ void f(int n) {}", {}, "argument 1, d, is a buffer, but parameter 1 of kernel f is 4 bytes"),
        (PTX.format("", "", ""), {"compiler": "nvcc"}, "no effect on PTX"),
    ],
    ids=range(11),
)
def test_messages(cuda_case, source, keys, message):
    with pytest.raises(InputError, match=message):
        compile_case(cuda_case(source, D, **keys))


def test_a_scalar_must_be_of_the_parameters_kind(cuda_case):
    case = cuda_case("__global__ void f(float x) {}", Scalar("x", "float32", 1))
    compile_case(case)
    with pytest.raises(InputError, match="is a scalar int32"):
        compile_case(replace(case, arguments=[Scalar("x", "int32", 1)]))


def test_a_missing_source_and_a_newer_target(cuda_case, tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.cu"):
        compile_case(Case(tmp_path / "absent.cu", [D]))
    with pytest.raises(InputError, match="pass --arch sm_90"):
        compile_case(cuda_case(PTX.format("", "", ""), D), find_architecture("sm_80"))


def test_a_cpp_name_may_be_qualified(cuda_case):
    case = cuda_case(f"namespace a {{ {STORE} }} namespace b {{ {STORE.replace('7', '8')} }}", D, block=1)
    assert [run(replace(case, kernel=name))["d"][0] for name in ("a::store", "b::store")] == [7, 8]


@pytest.mark.parametrize(
    ("module", "body", "message"),
    [
        ("", "{ .local .b128 wide; } mov.u32 %r, 1;", "kernel.ptx:9: 128-bit variables"),
        ("", "p: .callprototype _ ();", "kernel.ptx:9: calls through a pointer"),
        (".func h() {} .global .u64 t = h;", "ld.global.u32 %r, [t];", "kernel.ptx:4: h in an initialiser"),
    ],
)
def test_what_is_not_modelled_stops_only_the_kernel_that_uses_it(cuda_case, module, body, message):
    other = """.global .attribute(.managed) .u32 m = 2;
    .entry g(.param .u64 d) {
      .reg .b64 %rd; .reg .b32 %r;
      ld.param.u64 %rd, [d]; ld.global.u32 %r, [m]; add.u32 %r, %r, (100 >> 1) / 3 % 9; st.global.u32 [%rd], %r;
    }"""
    case = cuda_case(PTX.format(module, "", body) + other, D, block=1)
    assert run(replace(case, kernel="g"))["d"].tolist() == [9]
    with pytest.raises(UnsupportedError, match=message):
        run(replace(case, kernel="f"))


@pytest.mark.gpu
def test_a_gpu_fills_and_returns_variables(cuda_case, gpu):
    source = "static __constant__ int table[2]; __device__ int sum;\n"
    source += "__global__ void k(int* d) { *d = table[1]; sum = table[0] + table[1]; }"
    table, total = Table("t", "int32", (2,), [3, 4], variable="table"), Output("s", "int32", (1,), variable="sum")
    outputs = gpu.run(cuda_case(source, D, table, total, block=1), {})
    assert (outputs["d"].item(), outputs["s"].item()) == (4, 7)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_path_that_is_not_utf8(tmp_path, compiler):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "store.h").write_text(STORE)
    (source := folder / os.fsdecode(b"k\xe9.cu")).write_text('#include "store.h"')
    assert run(Case(source, [D], block=1, compiler=compiler))["d"].tolist() == [7]


def test_plain_ptx_has_the_shared_memory_of_the_variant_that_it_is_assembled_for(cuda_case):
    ptx = """.version 8.0
    .target sm_80
    .address_size 64
    .entry k() { .shared .b8 tile[50000]; st.volatile.shared.b8 [tile], 1; }"""
    assert compile_case(cuda_case(ptx, arch="sm_90a")).provenance.architecture == "sm_90a"
    with pytest.raises(InputError, match="50,000 bytes of shared memory"):
        compile_case(cuda_case(ptx, arch="sm_90"))
