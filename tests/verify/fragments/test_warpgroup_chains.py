"""Shuffles from one wgmma to the next, and their CUDA in a kernel that stores B as `warpproof layout` says."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from tests.verify.fragments.test_shuffle_cuda import BUFFERS, REGISTERS
from warpproof.app.visualizer.panels.instruction_search import mnemonic
from warpproof.backends import Input, Output, random_inputs, run
from warpproof.model import InputError
from warpproof.model.layouts.formulas import shared_functions
from warpproof.verify import prove
from warpproof.verify.fragments import check_shuffle, connect, find_shuffles, prove_chain, shuffle_cuda

KERNEL = Path(__file__).with_name("warpgroup_chain.cu").read_text()
CHAINS = {
    "bytes": ("wgmma.m64n32k32.s8", "wgmma.m64n8k32.s8", 0, False, 0),
    "another order": ("wgmma.m64n24k32.s8", "wgmma.m64n8k32.s8", 32, False, 1234),
    "attention": ("wgmma.m64n32k16.bf16", "wgmma.m64n24k16.bf16", 64, True, 0),
    "f16 sums": ("wgmma.m64n24k16.f16.f16", "wgmma.m64n8k16.f16", 128, False, 0),
    "tf32": ("wgmma.m64n16k16.f16", "wgmma.m64n8k8.tf32", 128, False, 0),
}
"""The two instructions, the swizzle, whether B is transposed, and which of the shuffles is used."""


def product_macro(name, instruction, is_transposed):
    d = instruction.fragment("d")
    count, letter = d.layout.registers, REGISTERS.get(d.element_type, ("", "r"))[1]
    sums, left = (", ".join(f"%{n}" for n in numbers) for numbers in (range(count), range(count, count + 4)))
    flags = "" if d.element_type == "s32" else ", 1, 1"
    flags += f", {int(is_transposed)}" if instruction.shared[1].may_transpose else ""
    outputs = ", ".join(f'"+{letter}"(d[{n}])' for n in range(count))
    text = f"{mnemonic(instruction)} {{{sums}}}, {{{left}}}, %{count + 4}, 1{flags};"
    inputs = ", ".join([*(f'"r"(a[{n}])' for n in range(4)), '"l"(b)'])
    return f'#define {name}(d, a, b) asm volatile("{text}" : {outputs} : {inputs})'


def chain_case(cuda_case, name, bound=1, edit=lambda code: code):
    producer, consumer, swizzle, is_transposed, number = CHAINS[name]
    link = connect(producer, consumer)
    shuffle = next(itertools.islice(find_shuffles(link), number, None))
    b, c = (each.shared_operand("b").packed(swizzle, is_transposed) for each in (link.producer, link.consumer))
    (k1, n1), (k2, n2), d = b.operand.shape, c.operand.shape, link.consumer.fragment("d")
    first, second = (BUFFERS[each.operand.element_type] for each in (b, c))
    across, steps = link.source_tiles[1], link.target_tiles[1]
    defines = {"K1": k1, "N1": n1, "K2": k2, "N2": n2, "ACROSS": across, "STEPS": steps}
    defines |= {"A_BITS": f"unsigned {first[1]}", "C_BITS": f"unsigned {second[1]}"}
    defines |= {"HELD": "r" if across > 1 else "r[0]", "NEXT": "next" if steps > 1 else "next[0]"}
    defines |= {"R_TYPE": REGISTERS.get(link.source.element_type, ["unsigned"])[0]}
    defines |= {"R_REGISTERS": link.source.layout.registers, "D_TYPE": REGISTERS[d.element_type][0]}
    text = [edit(shuffle_cuda(shuffle, "pasted")), link.producer.fragment("a").cuda, d.cuda]
    for space, prefix, instruction, matrix in (("first", "B", link.producer, b), ("second", "C", link.consumer, c)):
        text += [f"namespace {space} {{\n{shared_functions(matrix)}\n}}"]
        text += [product_macro(space.upper(), instruction, is_transposed)]
        defines[f"{prefix}_DESCRIPTOR"] = f"{matrix.descriptor.word}ull"
        defines[f"{prefix}_BYTES"] = (matrix.bytes.max() // 1024 + 1) * 1024
    return cuda_case(
        "\n".join([*text, *(f"#define {name} {value}" for name, value in defines.items()), KERNEL]),
        Input("a", first[0], (64, k1), range=(-bound, bound)),
        Input("b", first[0], (k1, link.shape[1]), range=(-bound, bound)),
        Input("c", second[0], (link.shape[1], n2), range=(-7, 7)),
        Output("d", BUFFERS[d.element_type][0], (64, n2), expect="a @ b @ c"),
        block=128,
        arch="sm_90a",
    )


def check_run(case, backend="emulator"):
    a, b, c = (inputs := random_inputs(case, 1)).values()
    expected = a.astype(float) @ b.astype(float) @ c.astype(float)
    np.testing.assert_array_equal(run(case, inputs, backend=backend)["d"], expected)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "bytes" else pytest.mark.long) for name in CHAINS]
)
def test_the_cuda_runs_and_is_proved(cuda_case, name):
    check_run(case := chain_case(cuda_case, name))
    result = prove(case)
    assert result.verdict == "proved", result.message


@pytest.mark.gpu
@pytest.mark.parametrize("name", CHAINS)
def test_the_cuda_runs_on_a_gpu(cuda_case, gpu, name):
    if gpu.architecture.capability != 90:
        pytest.skip("it needs sm_90a")
    check_run(chain_case(cuda_case, name), "gpu")


@pytest.mark.long
def test_a_wrong_order_or_a_product_that_does_not_fit_is_refuted(cuda_case):
    damaged = chain_case(cuda_case, "bytes", edit=lambda code: code.replace("r[4], r[5]", "r[5], r[4]"))
    assert prove(damaged).verdict == "refuted"
    assert "= 128 does not fit" in prove(chain_case(cuda_case, "bytes", bound=2)).message


@pytest.mark.parametrize(("producer", "count"), [("wgmma.m64n24k16.f16", 48), ("wgmma.m64n48k32.s8", 96)])
def test_tiles_of_any_width_hold_what_the_lookup_says(producer, count):
    link = connect(producer)
    assert link.shape == (64, count)
    for layout, fragment in ((link.held, link.source), (link.wanted, link.target)):
        own = fragment.layout
        tiles = [own.columns + start for start in range(0, count, own.shape[1])]
        np.testing.assert_array_equal(layout.columns, np.concatenate(tiles, axis=1))
        np.testing.assert_array_equal(layout.rows, np.tile(own.rows, len(tiles)))


def test_floats_chain_as_they_stand_and_bytes_do_not():
    assert prove_chain(halves := connect("wgmma.m64n24k16.f16"), 9)
    assert find_shuffles(halves, keep="both").count == 1
    assert "of column 4" in find_shuffles(link := connect("wgmma.m64n32k32.s8"), keep="both").message
    assert "(thread 0, slot 2)" in check_shuffle(link, range(16)).message
    assert prove_chain(link, 4, inner=range(32)).verdict == "refuted"


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["wgmma.m64n32k32.s8"], {"operand": "b"}, "reads B from shared memory"),
        (["mma.m16n8k16.f16", "wgmma.m64n8k16.f16"], {}, "the A and D of mma.m16n8k16.f16"),
        (["wgmma.m64n248k16.f16", "wgmma.m64n8k256.b1"], {}, "a multiple of the next K"),
        (["mma.sp.m16n8k32.f16"], {}, "not whole matrices"),
        (["mma.sp.m16n8k32.f16", "mma.m16n8k16.f16"], {"source": "e"}, "not whole matrices"),
    ],
)
def test_what_cannot_be_connected_says_why(names, options, message):
    with pytest.raises(InputError, match=message):
        connect(*names, **options)
