"""The CUDA that `warpproof shuffle` prints, pasted into kernels that issue the real instructions."""

import itertools

import pytest

from warpproof.backends import Input, Output
from warpproof.model.layouts.formulas import cuda_functions
from warpproof.verify import prove
from warpproof.verify.fragments import connect, find_shuffles, shuffle_cuda

# For each type: a buffer's dtype, and the C type that the kernel reads it as.
BUFFERS = {
    **dict.fromkeys(["s8", "s4"], ("int8", "char")),
    **dict.fromkeys(["u8", "u4", "b1"], ("uint8", "char")),
    "s32": ("int32", "int"),
    "b16": ("uint16", "short"),
    "f16": ("float16", "short"),
    "bf16": ("bfloat16", "short"),
    "e4m3": ("float8_e4m3fn", "char"),
    "e5m2": ("float8_e5m2", "char"),
    "tf32": ("float32", "int"),
    "f32": ("float32", "float"),
    "f64": ("float64", "double"),
}
REGISTERS = {"s32": ("int", "r"), "f32": ("float", "f"), "f64": ("double", "d")}

# One warp multiplies the shuffled R by a second matrix. Tiles are counted along the sum by s, and across it by t.
KERNEL = """
template <typename Register, int Count, typename Entry>
__device__ void load(Register (&r)[Count], int per, Entry entry) {
#pragma unroll
  for (int at = 0; at < Count; at++) {
    unsigned packed = 0, bits = 32 / per;
#pragma unroll
    for (int i = 0; i < per; i++) packed |= (unsigned(entry(at * per + i)) & ~0u >> 32 - bits) << bits * i;
    r[at] = per == 1 ? Register(entry(at)) : Register(packed);
  }
}

extern "C" __global__ void kernel(const R_BITS (*r)[R_COLUMNS], const M_BITS (*m)[M_COLUMNS], D_TYPE (*d)[D_COLUMNS]) {
  int lane = threadIdx.x;
  R_TYPE held[R_DOWN * R_ACROSS][R_REGISTERS];
  X_TYPE x[OUTER * INNER][X_REGISTERS], y[Y_REGISTERS];
#pragma unroll
  for (int t = 0; t < R_DOWN * R_ACROSS; t++)
    load(held[t], R_PER, [=](int i) {
      return r[t / R_ACROSS * R_HEIGHT + r_row(lane, i)][t % R_ACROSS * R_WIDTH + r_col(lane, i)];
    });
  pasted::shuffle(HELD, X);
#pragma unroll
  for (int t = 0; t < OUTER; t++) {
    D_TYPE sums[D_REGISTERS] = {};
#pragma unroll
    for (int s = 0; s < INNER; s++) {
      load(y, Y_PER, [=](int i) {
        return LEFT ? m[pasted::inner(s * K + y_row(lane, i))][y_col(lane, i)]
                    : m[y_row(lane, i)][pasted::inner(s * K + y_col(lane, i))];
      });
      auto& z = x[LEFT ? t * INNER + s : s * OUTER + t];
      MULTIPLY;
    }
#pragma unroll
    for (int i = 0; i < D_REGISTERS; i++) {
      int row = d_row(lane, i), column = d_col(lane, i);
      d[LEFT ? pasted::outer(t * M + row) : row][LEFT ? column : pasted::outer(t * N + column)] = sums[i];
    }
  }
}
"""


def multiply(instruction, a_name, b_name):
    row, (a, b, _, d) = instruction.row, instruction.fragments
    kind, numbers = a.element_type, itertools.count()
    types = f"{d.element_type}.{kind}.{kind}.{d.element_type}"
    if row.family == "mma":
        mnemonic = f"mma.sync.aligned.{row.shape}.row.col.{types}{'.and.popc' if kind == 'b1' else ''}"
    else:
        mnemonic = f"wmma.mma.sync.aligned.row.col.{row.shape}.{'f32.f32' if kind == 'f16' else types}"
    groups, constraints = [], []
    for name, fragment, mark in (("sums", d, "+"), (a_name, a, ""), (b_name, b, "")):
        letter, count = REGISTERS.get(fragment.element_type, ("", "r"))[1], fragment.layout.registers
        groups.append("{" + ", ".join(f"%{next(numbers)}" for _ in range(count)) + "}")
        constraints.append(", ".join(f'"{mark}{letter}"({name}[{at}])' for at in range(count)))
    operands, inputs = ", ".join([*groups, groups[0]]), ", ".join(constraints[1:])
    return f'asm volatile("{mnemonic} {operands};" : {constraints[0]} : {inputs})'


def product_case(cuda_case, shuffle, code=None, values=None):
    link, left = shuffle.link, shuffle.link.is_left
    source, target, (a, b, _, d) = link.source, link.target, link.consumer.fragments
    other, (m, k), n = b if left else a, a.layout.shape, b.layout.shape[1]
    outer, inner = link.target_tiles if left else link.target_tiles[::-1]
    m_shape, d_shape = ((inner * k, n), (outer * m, n)) if left else ((m, inner * k), (m, outer * n))
    r_kind = target.element_type if source.element_type == "b16" and target.layout.element_bits == 16 else None
    r_buffer, m_buffer = BUFFERS[r_kind or source.element_type], BUFFERS[other.element_type]
    defines = {"LEFT": int(left), "M": m, "N": n, "K": k, "OUTER": outer, "INNER": inner}
    defines |= dict(zip(["R_DOWN", "R_ACROSS", "R_HEIGHT", "R_WIDTH"], link.source_tiles + source.layout.shape))
    defines |= {"R_COLUMNS": link.shape[1], "M_COLUMNS": m_shape[1], "D_COLUMNS": d_shape[1]}
    defines |= {"R_BITS": r_buffer[1], "M_BITS": m_buffer[1]}
    defines |= {
        "HELD": "held[0]" if link.source_tiles == (1, 1) else "held",
        "X": "x[0]" if outer * inner == 1 else "x",
    }
    for prefix, fragment in zip("RXYD", (source, target, other, d)):
        defines[f"{prefix}_TYPE"] = REGISTERS.get(fragment.element_type, ("unsigned",))[0]
        defines[f"{prefix}_REGISTERS"] = fragment.layout.registers
        defines[f"{prefix}_PER"] = fragment.layout.slots_per_register
    defines["MULTIPLY"] = multiply(link.consumer, *("zy" if left else "yz"))
    text = [code or shuffle_cuda(shuffle, "pasted"), *(f"#define {name} {value}" for name, value in defines.items())]
    text += [cuda_functions(fragment.layout, prefix) for prefix, fragment in zip("ryd", (source, other, d))]

    kinds = {source.element_type, target.element_type}
    small = (0, 1) if "b1" in kinds else (0, 7) if kinds & {"u8", "u4", "b16"} else (-8, 7)
    operand = "r.T" if link.transposed else "r"
    return cuda_case(
        "\n".join([*text, KERNEL]),
        Input("r", r_buffer[0], link.shape, range=values or small),
        Input("m", m_buffer[0], m_shape, range=small),
        Output("d", BUFFERS[d.element_type][0], d_shape, expect=f"{operand} @ m" if left else f"m @ {operand}"),
    )


def nth_shuffle(link, number):
    return list(itertools.islice(find_shuffles(link), number + 1))[-1]


INTEGER_LINKS = [
    connect("wmma.m16n16k16.s8"),
    connect("wmma.m16n16k16.s8", operand="b", transposed=True),
    connect("wmma.m8n32k16.s8", "mma.m16n8k16.u8", operand="b"),
    connect("wmma.m8n32k16.s8", "mma.m8n8k16.s8", transposed=True),
    connect("mma.m16n8k32.s8"),
    connect("mma.m8n8k32.s4"),
    connect("mma.m8n8k128.b1"),
    connect("mma.m16n8k32.s8", "mma.m8n8k16.s8", source="a"),
    connect("mma.m8n8k32.s4", "mma.m8n8k16.s8", source="a"),
    connect("ldmatrix.x1", "mma.m8n8k16.u8"),
]
FLOAT_LINKS = [
    connect("mma.m16n8k16.f16"),
    connect("mma.m16n8k16.f16.f16", "mma.m16n8k16.f16"),
    connect("wmma.m16n16k16.f16", operand="b", transposed=True),
    connect("mma.m16n8k16.s8", "mma.m16n8k16.bf16"),
    connect("mma.m16n8k16.bf16", "mma.m16n8k16.s8"),
    connect("mma.m16n8k8.tf32"),
    connect("mma.m16n8k16.f16.f16", "mma.m16n8k16.e4m3"),
    connect("mma.m16n8k16.bf16", "mma.m16n8k16.e5m2", source="a"),
    connect("mma.m16n8k16.e4m3", "mma.m16n8k16.f16", source="a"),
    connect("mma.m16n8k16.e5m2", "mma.m16n8k4.f64", source="a"),
    connect("mma.m16n8k8.tf32", "mma.m16n8k8.f16", source="a"),
    connect("mma.m8n8k4.f64"),
    connect("mma.m8n8k4.f64", "mma.m8n8k16.s8"),
    connect("ldmatrix.x2.trans", "mma.m16n8k16.bf16", operand="b"),
]


@pytest.mark.parametrize("link", INTEGER_LINKS + FLOAT_LINKS, ids=str)
@pytest.mark.long
def test_the_cuda_multiplies_rightly_for_all_inputs(cuda_case, link):
    result = prove(product_case(cuda_case, nth_shuffle(link, 0)))
    assert result.verdict == "proved", result.message


@pytest.mark.parametrize("number", [1, 7, 23, 24, 41])
def test_so_do_later_shuffles_whose_orders_need_a_table_or_reorder_the_result(cuda_case, number):
    assert prove(product_case(cuda_case, nth_shuffle(INTEGER_LINKS[0], number))).verdict == "proved"


def test_the_stated_range_is_the_true_one(cuda_case):
    shuffle = nth_shuffle(INTEGER_LINKS[0], 0)
    assert "Every value must lie in [-128, 127]." in shuffle_cuda(shuffle)
    assert prove(product_case(cuda_case, shuffle, values=(-128, 127))).verdict == "proved"
    assert prove(product_case(cuda_case, shuffle, values=(-128, 128))).verdict == "refuted"


@pytest.mark.parametrize(("old", "new"), [("r[4], r[5]", "r[5], r[4]"), ("(k & 2) << 2", "(k & 2)")])
def test_damaged_cuda_is_refuted(cuda_case, old, new):
    shuffle = nth_shuffle(INTEGER_LINKS[0], 0)
    code = shuffle_cuda(shuffle, "pasted")
    assert old in code and prove(product_case(cuda_case, shuffle, code.replace(old, new))).verdict == "refuted"
