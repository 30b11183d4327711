"""`wgmma` and `mma.sp` against numpy. The layouts are written out from the PTX manual, not taken from our tables."""

import ml_dtypes
import numpy as np
import pytest

from tests.model.instructions.lane_forms import on_each_backend, opened
from warpproof.backends import Input, Output
from warpproof.model import Fault

pytestmark = on_each_backend
DTYPES = {"s8": np.int8, "u8": np.uint8, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32}
DTYPES |= {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "s32": np.int32, "f32": np.float32}
TILE_BYTES, B_START = 16384, 8192
FRAME = """.version 8.7 .target sm_90a .address_size 64
.entry k(.param .u64 x, .param .u64 given, .param .u64 d) {{
    .reg .b32 t, at, r<{count}>; .reg .b64 from, to, a, b, word; .reg .pred yes, no;
    .shared .align 1024 .b8 tile[16384];
    mov.u32 t, %tid.x; ld.param.u64 from, [x]; mad.wide.u32 from, t, 8, from; mov.u64 a, tile; mad.wide.u32 to, t, 8, a;
    {fill}
    fence.proxy.async; bar.sync 0; setp.eq.u32 yes, t, t; not.pred no, yes;
    shr.u64 a, a, 4; add.u64 b, a, {b}; add.u64 a, a, {a};
    ld.param.u64 from, [given]; mad.wide.u32 from, t, {size}, from; {loads}
    wgmma.fence.sync.aligned; {statement}; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
    ld.param.u64 to, [d]; mad.wide.u32 to, t, {size}, to; {stores}
}}"""
FILL = "ld.global.b64 word, [from+{0}]; st.shared.b64 [to+{0}], word;"


def numbers(name, *shape, seed=0):
    """Small enough that every type holds them, and every sum."""
    low, high = {"s8": (-128, 128), "u8": (0, 256)}.get(name, (-4, 5))
    return np.random.default_rng([seed, *shape]).integers(low, high, shape)


def in_registers(matrix, name, run):
    """[thread, register] of an A or a D. A thread has `run` neighbours in each of two rows, again and again."""
    pieces = matrix.astype(DTYPES[name]).reshape(-1, 2, 8, matrix.shape[1] // (4 * run), 4, run)
    return np.ascontiguousarray(pieces.transpose(0, 2, 4, 3, 1, 5)).reshape(2 * len(matrix), -1).view(np.uint32)


def a_in_registers(a, name):
    return in_registers(a, name, 4 // np.dtype(DTYPES[name]).itemsize)


def in_shared(stored, name, swizzle, is_transposed=False):
    """The bytes and the descriptor. Atoms of 8 rows lie down the stored matrix first, and then across it."""
    rows, width = stored.astype(DTYPES[name], "C").view(np.uint8), swizzle or 16
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % width)))
    lines = rows.reshape(len(rows), -1, width).swapaxes(0, 1).reshape(-1, 8, 16)
    lines = [line[np.arange(8) ^ (number % (width // 16))] for number, line in enumerate(lines)]
    down, across = 8 * width, len(rows) * width
    leading, stride = (down, across) if is_transposed and not swizzle else (across, down)
    return np.ravel(lines), leading << 12 | stride << 28 | {0: 0, 128: 1, 64: 2, 32: 3}[swizzle] << 62


def sparse(a):
    """A whole matrix in which the elements of `a` are kept, and [row, chunk] of its metadata."""
    rng, chunks = np.random.default_rng(1), a.shape[1] // 2
    places = np.sort(rng.permuted(np.tile(np.arange(4), (len(a), chunks, 1)), axis=2)[..., :2])
    whole = np.zeros((len(a), chunks, 4), int)
    np.put_along_axis(whole, places, a.reshape(places.shape), 2)
    return whole.reshape(len(a), -1), places[..., 0] | places[..., 1] << 2


def metadata_in_registers(nibbles, name, selector):
    """Of a long A. With 16 bits, a pair of each quad's threads has both its rows; with 8, each has half of one."""
    by_quad = nibbles.reshape(-1, 2, 8, 2, nibbles.shape[1] // 2)
    held = by_quad.transpose(0, 2, 3, 1, 4).reshape(-1, 4 if name == "s8" else 2, 8)
    words = np.zeros((len(held), 4), np.uint32)
    words[:, 2 * selector :][:, : held.shape[1]] = (held << 4 * np.arange(8)).sum(axis=2)
    return words.reshape(-1, 1)


@pytest.fixture
def after(cuda_case, backend_name):
    """The registers of `c` after a statement, in which each key of `registers` in braces stands for its vector."""
    backend = opened(backend_name)

    def result(statement, a=((), 0), b=((), 0), **registers):
        given, vectors, tile = np.hstack(list(registers.values())), {}, np.zeros(TILE_BYTES, np.uint8)
        names = iter(f"r{number}" for number in range(given.shape[1]))
        for key, words in registers.items():
            vector = ", ".join(next(names) for _ in range(words.shape[1]))
            vectors[key] = vector if key == "e" else f"{{{vector}}}"
        tile[: len(a[0])], tile[B_START:][: len(b[0])] = a[0], b[0]
        ptx = FRAME.format(
            count=given.shape[1],
            size=4 * given.shape[1],
            fill="".join(map(FILL.format, range(0, TILE_BYTES * (len(b[0]) > 0), 8 * len(given)))),
            a=a[1],
            b=b[1] + B_START // 16,
            statement=statement.format(**vectors),
            loads="".join(f"ld.global.b32 r{i}, [from+{4 * i}];" for i in range(given.shape[1])),
            stores="".join(f"st.global.b32 [to+{4 * i}], r{i};" for i in range(registers["c"].shape[1])),
        )
        if statement.startswith("mma"):
            ptx = "\n".join(statement.format(**vectors) + ";" if "wgmma" in line else line for line in ptx.split("\n"))
        inputs = {"x": tile, "given": given}
        arguments = *(Input(key, x.dtype, x.shape) for key, x in inputs.items()), Output("d", "uint32", given.shape)
        return backend.run(cuda_case(ptx, *arguments, block=len(given)), inputs)["d"][:, : registers["c"].shape[1]]

    return result


@pytest.mark.parametrize(
    ("types", "width", "swizzle"),
    [
        ("s32.s8.u8", 48, 0),
        ("s32.u8.s8", 8, 128),
        ("f32.tf32.tf32", 24, 32),
        ("f32.bf16.bf16", 40, 64),
        ("f16.f16.f16", 56, 128),
        ("f32.e4m3.e5m2", 16, 64),
        ("f16.e5m2.e4m3", 8, 0),
    ],
)
def test_a_warpgroup_product_from_either_place(after, types, width, swizzle):
    d_type, a_type, b_type = types.split(".")
    depth, signs = 32 // np.dtype(DTYPES[a_type]).itemsize, "" if d_type == "s32" else ", 1, 1"
    a, b, c = numbers(a_type, 64, depth), numbers(b_type, depth, width), numbers(d_type, 64, width, seed=1)
    start, turn = f"wgmma.mma_async.sync.aligned.m64n{width}k{depth}.{types} {{c}}", ", 0" * (depth == 16)
    given = {"b": in_shared(b.T, b_type, swizzle), "c": in_registers(c, d_type, 2)}
    found = after(f"{start}, a, b, yes{signs}{turn}{turn}", a=in_shared(a, a_type, swizzle), **given)
    assert np.array_equal(found, in_registers(a @ b + c, d_type, 2))
    found = after(f"{start}, {{fed}}, b, no{signs}{turn}", **given, fed=a_in_registers(a, a_type))
    assert np.array_equal(found, in_registers(a @ b, d_type, 2))


@pytest.mark.parametrize(("swizzle", "a_sign", "b_sign"), [(0, 1, 1), (32, -1, 1), (64, 1, -1), (128, -1, -1)])
def test_transposes_and_signs(after, swizzle, a_sign, b_sign):
    a, b, c = numbers("f16", 64, 16), numbers("f16", 16, 72), numbers("f32", 64, 72)
    statement = f"wgmma.mma_async.sync.aligned.m64n72k16.f32.f16.f16 {{c}}, a, b, yes, {a_sign}, {b_sign}, 1, 1"
    tiles = (in_shared(stored, "f16", swizzle, is_transposed=True) for stored in (a.T, b))
    found = after(statement, *tiles, c=in_registers(c, "f32", 2))
    assert np.array_equal(found, in_registers(a_sign * b_sign * a @ b + c, "f32", 2))


def test_saturation_and_bits(after):
    a, b = numbers("s8", 64, 32), numbers("s8", 32, 8)
    c = np.where(numbers("s8", 64, 8) < 0, -(1 << 31) + 9000, (1 << 31) - 9000)
    given = {"a": in_shared(a, "s8", 0), "b": in_shared(b.T, "s8", 0), "c": in_registers(c, "s32", 2)}
    found = after("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8.satfinite {c}, a, b, yes", **given)
    assert np.array_equal(found, in_registers((a @ b + c).clip(-(1 << 31), (1 << 31) - 1), "s32", 2))
    found = after("wgmma.mma_async.sync.aligned.m64n8k256.s32.b1.b1.and.popc {c}, a, b, no", **given)
    counts = np.bitwise_count((a[:, :, None] & b).astype(np.uint8)).sum(axis=1)
    assert np.array_equal(found, in_registers(counts, "s32", 2))


@pytest.mark.parametrize(("d_type", "name", "selector"), [("s32", "s8", 0), ("f32", "f16", 0), ("f32", "bf16", 1)])
def test_sparse_products(after, d_type, name, selector):
    run = 4 // np.dtype(DTYPES[name]).itemsize
    a, b, c = numbers(name, 64, 8 * run), numbers(name, 16 * run, 8), numbers(d_type, 64, 8)
    whole, nibbles = sparse(a)
    given = {"c": in_registers(c, d_type, 2), "fed": a_in_registers(a, name)}
    given["e"], expected = metadata_in_registers(nibbles, name, selector), in_registers(whole @ b + c, d_type, 2)
    types, rest = f"n8k{len(b)}.{{}}{d_type}.{name}.{name}", "" if name == "s8" else ", 1, 1, 0"
    statement = f"wgmma.mma_async.sp.sync.aligned.m64{types.format('')} {{c}}, {{fed}}, b, {{e}}, {selector}, yes{rest}"
    assert np.array_equal(after(statement, b=in_shared(b.T, name, 64), **given), expected)
    columns = b.T.astype(DTYPES[name]).reshape(8, 4, 4, run).swapaxes(1, 2).reshape(32, -1).copy().view(np.uint32)
    statement = f"mma.sp.sync.aligned.m16{types.format('row.col.')}.{d_type} {{c}}, {{fed}}, {{other}}, {{c}}, {{e}}"
    assert np.array_equal(after(f"{statement}, {selector}", **given, other=np.tile(columns, (4, 1))), expected)


@pytest.mark.parametrize(("family", "nibble"), [("mma.sp", 0b0101), ("mma.sp::ordered_metadata", 0b0001)])
def test_metadata_that_names_no_valid_places_is_a_fault(after, backend_name, family, nibble):
    if backend_name == "gpu":
        pytest.skip("a GPU reports nothing")
    zeros, e = np.zeros((32, 4), np.uint32), np.full((32, 1), 0x4444_4440 | nibble, np.uint32)
    with pytest.raises(Fault, match=f"the metadata holds {nibble:#06b}"):
        after(
            f"{family}.sync.aligned.m16n8k64.row.col.s32.s8.s8.s32 {{c}}, {{c}}, {{c}}, {{c}}, {{e}}, 0", c=zeros, e=e
        )
