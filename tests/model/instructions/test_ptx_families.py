"""Constants, initialisers, addresses, special registers and hints; and what is refused, by name or by architecture."""

import re
import subprocess
from importlib import metadata

import pytest

from tests.model.instructions.lane_forms import on_each_backend, opened
from tests.paths import DOCS
from warpproof.backends import Output, compile_case, run
from warpproof.model import Fault, UnsupportedError
from warpproof.model.architectures import ARCHITECTURES
from warpproof.model.instructions.decoding.decoder import _FAMILIES

D = Output("d", "int64", (1,))
TENSOR_LOAD = "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"


def module(body, before="", target="sm_90", directive=""):
    """One thread stores %x."""
    return f""".version 8.7
    .target {target}
    .address_size 64
    {before}
    .entry k(.param .u64 d) {directive} {{
      .reg .b64 %d, %x, %y; .reg .b32 %r, %s; .reg .b16 %h; .reg .pred %p; ld.param.u64 %d, [d]; mov.u64 %x, 0;
      {body}
      st.u64 [%d], %x;
    }}"""


@pytest.fixture
def result(cuda_case, backend_name):
    backend = opened(backend_name)
    return lambda *parts, **keys: backend.run(cuda_case(module(*parts, **keys), D, block=1), {})["d"].item()


@on_each_backend
@pytest.mark.parametrize(
    ("expression", "value"),
    {
        "0x10 + 010 + 0b11 + WARP_SZ": 59,
        "1 + 2 * 3 << 1": 14,
        "(1 + 2) * -3": -9,
        "-7 / 2": -3,
        "-8 / 2U": (1 << 63) - 4,
        "-7 % 10": 9,
        "-16 >> 2": -4,
        "(.u64)-16 >> 60": 15,
        "~0 >> 60": 15,
        "(-1 < 0) + 2 * (-1 < 0U)": 1,
        "(3 > 2 && !0) ? 5 : 6": 5,
        "(6 & 3 ^ 1)": 3,
    }.items(),
)
def test_constant_expressions(result, expression, value):
    assert result(f"mov.u64 %x, {expression};") == value


@on_each_backend
@pytest.mark.parametrize(
    ("before", "body", "value"),
    [
        (".global .align 8 .u16 g[2][2] = {{1, 2}, {3}};", "ld.global.u64 %x, [g];", 0x3_0002_0001),
        (".const .align 8 .s8 g[][4] = {{-1, 0, 0, 0}, {1}};", "ld.const.u64 %x, [g];", 0x1_0000_00FF),
        (".const .v2 .f32 g = {.5, -2.0};", "ld.const.u64 %x, [g];", 0xC0000000_3F000000 - (1 << 64)),
        (".global .f64 g = 1e0;", "ld.global.u64 %x, [g];", 0x3FF << 52),
        (".global .u8 g = 0xFF00(0x1234);", "ld.global.u8 %x, [g];", 0x12),
        (
            ".const .u32 c[2] = {4, 5}; .global .u64 g = generic(c) + 4;",
            "ld.global.u64 %y, [g]; ld.u32 %x, [%y];",
            5,
        ),
        (
            "",
            ".reg .v2 .b32 v, u; mov.v2.b32 v, {1, 2}; mov.v2.b32 u, v; add.u32 u.x, u.g, 5; mov.b64 %x, u;",
            (2 << 32) | 7,
        ),
        (
            ".global .align 16 .u64 g[2] = {3, 4};",
            ".reg .b128 w; ld.global.b128 w, [g]; mov.b128 {%y, %x}, w; mov.b128 w, {%x, %x}; st.global.b128 [g], w;"
            "ld.global.u64 %x, [g];",
            4,
        ),
        ("", "mov.u32 %r, %nclusterid.x; mov.u32 %s, %cluster_ctarank; mov.b64 %x, {%r, %s};", 1),
        (
            "",
            """createpolicy.fractional.L2::evict_last.L2::evict_unchanged.b64 %y, 0.5; prefetch.global.L2 [%d];
            prefetchu.L1 [%d]; pmevent 1; griddepcontrol.wait; st.global.L2::cache_hint.u64 [%d], 8, %y;
            ld.global.L1::no_allocate.L2::cache_hint.L2::128B.u64 %x, [%d], %y;""",
            8,
        ),
    ],
    ids=["nested", "open", "vector", "decimal", "mask", "pointer", "vector register", "b128", "cluster", "hints"],
)
def test_declarations_and_hints(result, before, body, value):
    assert result(body, before) == value


@on_each_backend
@pytest.mark.parametrize("space", ["global", "shared", "local", "const"])
def test_which_space_a_generic_address_is_in(result, space):
    tests = ["global", "shared", "local", "const"]
    # The store and the load keep the assembler from answering by itself.
    body = f".{space} .u32 v; cvta.{space}.u64 %y, v; st.volatile.u64 [%d], %y; ld.volatile.u64 %y, [%d];"
    body += "".join(f"isspacep.{name} %p, %y; @%p add.u64 %x, %x, {1 << bit};" for bit, name in enumerate(tests))
    assert result(body) == {"global": 1, "shared": 2, "local": 4, "const": 8}[space]


@on_each_backend
def test_a_cluster_of_one_block_is_a_plain_launch(result):
    assert result("mov.u64 %x, 3;", directive=".reqnctapercluster 1, 1, 1") == 3


def test_a_timer_advances_marks_the_result_and_is_never_proved(cuda_case):
    from warpproof.verify import prove

    body = "mov.u64 %y, %clock64; mov.u64 %x, %clock64; sub.u64 %x, %x, %y;"
    case = cuda_case(module(body), Output("d", "int64", (1,), expect="1"), block=1)
    assert run(case)["d"].item() > 0
    assert "kernel.ptx:7: %clock64" in compile_case(case).caveats[0]
    assert prove(case).verdict != "proved"


def test_the_bits_of_a_cache_policy_are_not_made_up(cuda_case):
    with pytest.raises(Fault, match="unwritten"):
        run(cuda_case(module("createpolicy.fractional.L2::evict_first.b64 %x;"), D, block=1))


def test_a_thousand_variables_still_lie_apart(cuda_case):
    body = "".join(f".local .u32 v{i}; st.local.u32 [v{i}], {i};" for i in range(1000))
    assert run(cuda_case(module(body + "ld.local.u32 %x, [v700];"), D, block=1))["d"].item() == 700
    with pytest.raises(Fault, match="byte 4 of v700"):
        run(cuda_case(module(body + "ld.local.u32 %x, [v700+4];"), D, block=1))


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("fence.proxy.async; tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r}, [%s];", "Blackwell's tcgen05"),
        (f"{TENSOR_LOAD}.im2col [%r], [%d, {{%r, %r, %r}}], [%s], {{%h}};", "im2col mode"),
        (f"{TENSOR_LOAD}.tile::gather4 [%r], [%d, {{%r, %r, %r, %r, %r}}], [%s];", "Blackwell's bulk copies"),
        (f"{TENSOR_LOAD}.cta_group::2 [%r], [%d, {{%r, %r, %r}}], [%s];", "Blackwell's bulk copies"),
        ("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%d], [%r], 16, %h;", "Blackwell's bulk copies"),
        ("st.bulk.weak.shared::cta [%r], 64, 0;", "Blackwell's bulk copies"),
        ("st.async.release.gpu.global.u32 [%d], %r;", "Blackwell's asynchronous stores"),
        ("tensormap.replace.tile.interleave_layout.global.b1024.b32 [%d], 1;", "interleaved tensors"),
        ("tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [%d], 1;", "Blackwell's swizzles"),
        ("mma.sp::ordered_metadata.sync.aligned.kind::f8f6f4.m16n8k64.row.col.f32.e2m1.e2m1.f32 {%r};", "4-bit"),
        ("clusterlaunchcontrol.try_cancel.async.b128 [%r], [%s];", "cancelling of clusters"),
        ("multimem.st.b32 [%d], %r;", "other devices"),
        ("tex.1d.v4.s32.s32 {%r, %r, %r, %r}, [%x, {%s}];", "textures"),
        ("alloca.u64 %x, 8;", "(alloca)"),
        ("shfl.up.b32 %r, %r, 1, 0;", "without .sync"),
        ("vadd.s32.s32.u32.sat %r, %r, %s;", "what the manual says"),
        ("vadd.u32.u32.u32 %r.h1, %r, %s, %s;", "what the manual says"),
        ("vmad.s32.s32.s32 %r, -%r.h0, %s, %s;", "video multiply-add"),
        (".global .u8 g[2][2] = {{1}, {2, 3}}; ld.u8 %r, [g];", "inner lists of g in full"),
        ("mov.u32 %r, %smid;", "%smid"),
    ],
)
def test_refusal_by_name(cuda_case, statement, name):
    with pytest.raises(UnsupportedError, match=rf"kernel.ptx:7: .*{re.escape(name)}"):
        run(cuda_case(module(statement, target="sm_90a"), D))


@pytest.mark.parametrize("target", ["sm_80", "sm_100a", "sm_120a"])
def test_wgmma_is_of_hopper_alone(cuda_case, target):
    with pytest.raises(UnsupportedError, match=f"wgmma.fence.* needs sm_90a, but the architecture is {target}"):
        run(cuda_case(module("wgmma.fence.sync.aligned;", target=target), D, arch=target))


def test_the_manual_lists_exactly_the_instructions_that_are_modelled():
    text = (DOCS / "instructions.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\|.*?\|(.*?)\|", text.split("##")[1])
    listed = set(re.findall(r"`(\w[\w.:]*)`", " ".join(rows)))
    assert listed == {re.sub(r"(call|mov)\..*", r"\1", name) for name in _FAMILIES}


NEWER = [
    "add.s16x2 %r, %r, %s;",
    "max.relu.s32 %r, %r, %s;",
    "bmsk.wrap.b32 %r, %r, %s;",
    "cvt.pack.sat.u4.s32.b32 %r, %r, %s, %s;",
    "mov.u32 %r, %clusterid.x;",
    "griddepcontrol.wait;",
    "createpolicy.fractional.L2::evict_last.b64 %y;",
    "prefetch.global.L2::evict_last [%d];",
    "ld.global.L2::256B.u32 %r, [%d];",
    "ld.global.L2::128B.u32 %r, [%d];",
    "ld.global.L2::cache_hint.u32 %r, [%d], %x;",
    "ld.relaxed.cluster.u32 %r, [%d];",
    "cp.async.wait_all;",
    "redux.sync.add.u32 %r, %s, -1;",
    "cvt.rn.satfinite.e4m3x2.f32 %h, %r, %s;",
    "set.eq.bf16.u32 %h, %r, %s;",
]


@pytest.mark.parametrize("name", ["sm_75", "sm_80", "sm_89", "sm_90"])
def test_an_architecture_has_the_instructions_that_its_assembler_takes(cuda_case, name):
    assembler = metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/ptxas")
    whole = cuda_case(module("\n".join(NEWER), target=name)).source
    log = subprocess.run([assembler, f"-arch={name}", whole], capture_output=True, text=True, cwd=whole.parent).stderr
    refused = set()
    for statement in NEWER:
        try:
            assert compile_case(cuda_case(module(statement, target=name), D), ARCHITECTURES[name]).program
        except UnsupportedError as error:
            assert f"but the architecture is {name}" in str(error)
            refused.add(statement)
    assert refused == {NEWER[int(line) - 7] for line in re.findall(r"line (\d+); error", log)}
    assert bool(refused) == (name != "sm_90")
