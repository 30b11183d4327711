"""The Triton kernels of the tests. A comment that starts with `line:` names the line that a message should give."""

from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor


def line(name):
    lines = Path(__file__).read_text().splitlines()
    return f"kernels.py:{next(n for n, text in enumerate(lines, 1) if text.endswith(f'# line: {name}'))}"


class _Addressed(np.ndarray):
    def data_ptr(self):
        return 0


def descriptor(array, *block):
    strides = [stride // array.itemsize for stride in array.strides]
    return TensorDescriptor(array.view(_Addressed), list(array.shape), strides, list(block))


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def fetch(pointers):
    return tl.load(pointers)  # line: fetch


@triton.jit
def copy(x, out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    values = fetch(x + i)  # line: call
    tl.store(out + i, values)  # line: store


@triton.jit
def twice(x, out, rows, columns, x0, x1, out0, out1):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
    inside = (i < rows) & (j < columns)
    tl.store(out + i * out0 + j * out1, 2 * tl.load(x + i * x0 + j * x1, inside), inside)


@triton.jit(do_not_specialize=["kept"])
def echo(out, one, kept, wide, huge, real, flag, half: tl.float16, brain: tl.bfloat16, byte: tl.int8, pair, nothing):
    values = one, kept, wide, huge, real, flag, half, brain, byte, pair[0], tl.load(pair[1][0]), nothing is None
    for at in tl.static_range(12):
        tl.store(out + at, values[at])


@triton.jit
def product(a, b, c, M, N, K, a0, a1, b0, b1, TILE: tl.constexpr, SUM: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), SUM)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + m * a0 + k[None, :] * a1, (m < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * b0 + n * b1, (n < N) & (k[:, None] < K), 0.0)
        total = tl.dot(left, right, total, out_dtype=SUM)  # line: dot
    tl.store(c + m * N + n, total, (m < M) & (n < N))


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * columns + j, j < columns, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * columns + j, powers / tl.sum(powers), j < columns)


@triton.jit
def shoup(x, w, quotients, out, Q: tl.constexpr, CORRECTS: tl.constexpr):
    i = tl.arange(0, 32)
    value = tl.load(x + i)
    rest = value * tl.load(w + i) - tl.umulhi(value, tl.load(quotients + i)) * Q  # line: shoup
    if CORRECTS:
        rest = tl.where(rest >= Q, rest - Q, rest)
    tl.store(out + i, rest)


@triton.jit
def plain_product(x, w, out, Q: tl.constexpr):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + i, tl.load(x + i).to(tl.uint64) * tl.load(w + i) % Q)


@triton.jit
def total(x, sums, BLOCK: tl.constexpr):
    tl.atomic_add(sums, tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))), sem="relaxed")


@triton.jit
def normalise(x, BLOCK: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))
    tl.store(x + tl.arange(0, BLOCK), values * tl.rsqrt(tl.sum(values * values)))


@triton.jit
def take_ticket(counter, out):
    ticket = tl.load(counter)  # line: ticket
    tl.store(counter, ticket + 1)
    tl.store(out + tl.arange(0, 128), ticket)


@triton.jit
def grouped(sources, targets):
    source = tl.load(sources + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    target = tl.load(targets + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(target + tl.arange(0, 32), -tl.load(source + tl.arange(0, 32)))


@triton.jit
def at_address(address):
    tl.store(address.to(tl.pointer_type(tl.int32)), 7)


@triton.jit
def described(source, target):
    at = [tl.program_id(0) * 16, 0]
    target.store(at, source.load(at) + 1)


@triton.jit
def add_described(source, target):
    target.atomic_add([0, 0], source.load([0, 0]))


@triton.jit
def product_by_maps(a, b, c, K, ROWS: tl.constexpr, SPECIALISES: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [ROWS, K], [K, 1], [ROWS, 32])
    right = tl.make_tensor_descriptor(b, [16, K], [K, 1], [16, 32])
    sums = tl.make_tensor_descriptor(c, [ROWS, 16], [16, 1], [ROWS, 16])
    row, total = tl.program_id(0) * ROWS, tl.zeros((ROWS, 16), tl.int32)
    for k in tl.range(0, K, 32, warp_specialize=SPECIALISES):
        total = tl.dot(left.load([row, k]), right.load([0, k]).T, total, out_dtype=tl.int32)
    sums.store([row, 0], total)


@triton.jit
def generation(out):
    tl.store(out, 2 if tl.target_info.cuda_capability_geq(8, 9) else 1)


@triton.jit
def unknown_name(out):
    i = tl.arange(0, 32)
    tl.store(out + i, missing)  # noqa: F821  # line: missing


def tuned(**options):
    """A new autotuner, whose first configuration fails an assertion."""
    configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in [(2048, 8), (64, 2), (32, 1)]]
    heuristics = triton.heuristics({"EVEN": lambda args: args["x"].size % args["BLOCK"] == 0})
    return triton.autotune(configs, ["n"], **options)(heuristics(_negate))


@triton.jit
def _negate(x, out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.static_assert(BLOCK <= 1024)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else i < n
    tl.store(out + i, -tl.load(x + i, inside), inside)


@triton.jit
def library(x, out):
    i = tl.arange(0, 32)
    own = tl.load(x + i)
    tl.store(out + i, tl.erf(own - 2) + libdevice.tanh(own - 2) + tl.log(own) + libdevice.exp(-own))
