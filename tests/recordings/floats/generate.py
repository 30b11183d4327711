"""Kernels for every floating-point instruction variant that the emulator accepts, and edge-heavy operands for them.

Run on a GPU, this file records the cases beside it anew: `python generate.py [FOLDER]`.
"""

import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

from warpproof.backends import open_backend, run
from warpproof.model import MATRIX_INSTRUCTIONS, SM_90, InputError
from warpproof.model.instructions import decode
from warpproof.model.layouts import FLOAT_INPUT_BITS, find_matrix_instruction
from warpproof.model.ptx.syntax import TYPES, Group, Instruction, Kernel, Location, Register, SourceLine

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "tf32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
# Exponents at which some format's subnormals, normals or range begin or end, or an integer type does.
_LANDMARKS = [-1074, -1022, -149, -133, -126, -24, -16, -14, -9, -6, -1, 0, 0, 0, 7, 8, 15, 23, 31, 52, 63, 127, 1023]


class Variant(NamedTuple):
    mnemonic: str
    target: str
    """A type, or "pred2" for a pair of predicates."""
    sources: tuple[str, ...]


def width(name):
    if name.endswith("x2"):
        return 2 * width(name[:-2])
    return np.dtype(DTYPES[name]).itemsize * 8 if name in DTYPES else 1 if name == "pred" else int(name[1:])


def _mnemonics(*parts):
    """Each part lists its choices, with "-" for leaving it out."""
    choices = itertools.product(*(part.split() for part in parts))
    return [".".join(word for word in words if word != "-") for words in choices]


def _scalar_candidates():
    """Far more than exist."""
    floats, integers = ["f32", "f64", "f16", "f16x2", "bf16", "bf16x2"], _mnemonics("u8 s8 u16 s16 u32 s32 u64 s64")
    roundings, relations = "- rn rz rm rp", "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"
    for name in floats:
        for count, *parts in (
            (1, "abs neg rcp sqrt", roundings, "- ftz"),
            (2, "add sub mul div copysign", roundings, "- ftz", "- sat"),
            (2, "min max", "- ftz", "- NaN", "- xorsign.abs"),
            (3, "fma mad", roundings, "- ftz", "- sat relu"),
        ):
            yield from (Variant(mnemonic, name, (name,) * count) for mnemonic in _mnemonics(*parts, name))
        for mnemonic in _mnemonics("testp", "finite infinite number notanumber normal subnormal", name):
            yield Variant(mnemonic, "pred", (name,))
        for target in ["pred" if width(name) == 16 else "pred2", *floats, *integers]:
            opcode, types = ("setp", name) if target.startswith("pred") else ("set", f"{target}.{name}")
            yield from (Variant(m, target, (name, name)) for m in _mnemonics(opcode, relations, "- ftz", types))
            yield from (Variant(m, target, (name, name, "pred")) for m in _mnemonics(opcode, "le", "and or xor", types))
    for target, source in itertools.product(floats, [*integers, "b16", "b32", "b64"]):
        yield from (Variant(m, target, (source, source)) for m in _mnemonics("set", "eq lt hs", target, source))
    for name in ("b16", "u32", "f32", "f64"):
        yield from (Variant(m, name, (name, name, "f32")) for m in _mnemonics("slct", "- ftz", name, "f32"))
    for target, source in itertools.product([*floats, "tf32", "e4m3x2", "e5m2x2", *integers], repeat=2):
        sources = (source,) * (2 if target.endswith("x2") and not source.endswith("x2") else 1)
        parts = "cvt", f"{roundings} rna rni rzi rmi rpi", "- ftz", "- sat", "- relu", "- satfinite", target, source
        if target not in integers or source not in integers:
            yield from (Variant(mnemonic, target, sources) for mnemonic in _mnemonics(*parts))


def is_accepted(variant, architecture=SM_90):
    def register(name):
        return Register(name, TYPES["pred" if name == "pred" else f"b{max(16, width(name))}"])

    target = Group("|", (register("pred"),) * 2) if variant.target == "pred2" else register(variant.target)
    place = SourceLine("variant", 1)
    instruction = Instruction(variant.mnemonic, (target, *map(register, variant.sources)), None, Location(place))
    try:
        decode(Kernel("kernel", place, instructions=[instruction]), architecture)
    except InputError:
        return False
    return True


def scalar_variants():
    """Those that are bit-exact, by the type of operands that they need."""
    groups = defaultdict(list)
    for variant in filter(is_accepted, _scalar_candidates()):
        groups["f32" if variant.mnemonic.startswith("slct") else variant.sources[0]].append(variant)
    return groups


def matrix_variants():
    for row in MATRIX_INSTRUCTIONS:
        if row.input_types[0] not in FLOAT_INPUT_BITS:
            continue
        inputs, roundings = " ".join(row.input_types), "- rn rz rm rp" if row.input_types == ("f64",) else "-"
        for d, c in itertools.product(row.accumulator_types, repeat=2):
            if row.family == "wmma":
                types = (d, c) if inputs == "f16" else (d, inputs, inputs, c)
                yield from _mnemonics("wmma.mma.sync.aligned", "row col", "row col", row.shape, roundings, *types)
            elif c == d or (row.orders and d == "f32"):
                orders = row.orders or ("row", "col")
                yield from _mnemonics("mma.sync.aligned", row.shape, *orders, d, inputs, inputs, c, roundings)


def _random_bits(rng, bits, shape):
    return rng.integers(0, 1 << bits, shape, np.uint64)


def _ragged_bits(rng, bits, shape):
    """Random bits that often end in a run of zeros or of ones, which makes ties and near-ties."""
    tail = (np.uint64(1) << rng.integers(0, bits + 1, shape, np.uint64)) - np.uint64(1)
    head = _random_bits(rng, bits, shape)
    return np.choose(rng.integers(0, 5, shape), [head, head & ~tail, head & ~tail, head | tail, head & ~tail | 1])


def _assemble(rng, name, exponents, fractions):
    info = ml_dtypes.finfo(DTYPES[name])
    fields = np.clip(exponents + 1 - info.minexp, 0, (1 << info.nexp) - (1 if name == "e4m3" else 2))
    deficits = np.clip(info.minexp - exponents, 1, info.nmant).astype(np.uint64)
    fractions = np.where(fields == 0, (fractions | 1 << info.nmant) >> deficits, fractions)
    return (_random_bits(rng, 1, fields.shape) << info.nexp | fields.astype(np.uint64)) << info.nmant | fractions


def _special(rng, name, shape):
    info = ml_dtypes.finfo(DTYPES[name])
    unit, infinity = 1 << info.nmant, (1 << info.nexp) - 1 << info.nmant
    one = (1 - info.minexp) * unit
    sizes = [0, 0, 0, 1, unit - 1, unit, one, one - 1, infinity - 1, infinity, infinity, infinity + unit - 1]
    chosen = rng.choice(np.array(sizes, np.uint64), shape)
    chosen = np.where(rng.random(shape) < 0.2, infinity | _random_bits(rng, info.nmant, shape), chosen)
    return chosen | _random_bits(rng, 1, shape) << info.bits - 1


def scalar_operands(rng, name, count):
    """[3, count] words: a, b and c."""
    shape, bits = (3, count), width(name)
    if name.endswith("x2"):
        return scalar_operands(rng, name[:-2], count) << bits // 2 | scalar_operands(rng, name[:-2], count)
    if name not in DTYPES:
        sizes = _ragged_bits(rng, bits, shape) >> rng.integers(0, bits, shape, np.uint64) * _random_bits(rng, 1, shape)
        words = np.where(rng.random(shape) < 0.3, -sizes, sizes) & (1 << bits) - 1
        words[1, ::5] = words[0, ::5]
        return words
    dtype, info = DTYPES[name], ml_dtypes.finfo(DTYPES[name])
    near = [e for e in _LANDMARKS if info.minexp - info.nmant <= e <= info.maxexp]
    exponents = rng.choice(near, shape) + rng.integers(-2, 3, shape)
    words = _assemble(rng, name, exponents, _ragged_bits(rng, info.nmant, shape))
    words = np.where(rng.random(shape) < 0.2, _random_bits(rng, bits, shape), words)
    with np.errstate(all="ignore"):
        a, b, _ = words.astype(f"u{bits // 8}").view(dtype).astype(np.float64)
        # Cancellation, and results on either side of the smallest normal number.
        partners = [(1, a), (1, -a), (1, float(info.tiny) / a), (1, a / float(info.tiny)), (2, -a * b), (2, -a * b)]
        for number, (operand, values) in enumerate(partners):
            nudged = values.astype(dtype).view(f"u{bits // 8}") + rng.integers(-1, 2, count).astype(np.uint64)
            words[operand, number::16] = nudged[number::16] & (1 << bits) - 1
    return np.where(rng.random(shape) < np.where(rng.random(count) < 0.2, 0.9, 0.04), _special(rng, name, shape), words)


def _matrix_elements(rng, name, shape, centre, spread, special, zero, plain):
    info = ml_dtypes.finfo(DTYPES[name])
    exponents = np.rint(centre + spread * rng.standard_normal(shape)).astype(np.int64)
    words = _assemble(rng, name, exponents, _ragged_bits(rng, info.nmant, shape) * (rng.random(shape) >= plain))
    words = np.where(rng.random(shape) < special, _special(rng, name, shape), words)
    words = np.where(rng.random(shape) < zero, words & 1 << info.bits - 1, words)
    return words.astype(f"u{info.bits // 8}")


def matrix_form(mnemonic):
    """The types and layouts of D, A, B and C."""
    parts = mnemonic.split(".")
    types = [part for part in parts if part in DTYPES]
    types = types if len(types) == 4 else [types[0], "f16", "f16", types[1]]
    orders = tuple(part for part in parts if part in ("row", "col"))
    row = find_matrix_instruction(parts[0], re.search(r"m\d+n\d+k\d+", mnemonic)[0], types[1], orders)
    return types, [row.accumulator(types[0]), row.a, row.b, row.accumulator(types[3])]


def matrix_operands(rng, mnemonic, warps):
    """Each warp has its own regime: ordinary, underflowing or overflowing; narrow or wide; dense or mostly zero.

    Where nearly all elements are powers of two, sums are often one tiny product away from a tie.
    """
    types, layouts = matrix_form(mnemonic)
    factor, result = (ml_dtypes.finfo(DTYPES[name]) for name in (types[1], types[0]))

    def per_warp(*choices):
        return rng.choice(choices, (warps, 1, 1))

    low, high = max(result.minexp, 2 * factor.minexp), min(result.maxexp, 2 * factor.maxexp)
    centre = per_warp(0, 0, 0, 0, low, low - 6, low - 12, low - result.nmant, high - 4, high - 1)
    skew = per_warp(0, 0, 0, factor.minexp - 1, 5)
    regime = per_warp(0, 0.5, 1, 2, 4, 12), per_warp(0, 0, 0, 0.02, 0.2), per_warp(0, 0, 0, 0.5, 0.8, 0.97)
    regime += (per_warp(0, 0, 0.9),)
    centres = centre / 2 + skew, centre / 2 - skew, centre + per_warp(0, 0, 3, 12, 26, -12, -200)
    return {
        operand: _matrix_elements(rng, name, (warps, 32, layout.slots), at, *regime).view(np.uint32)
        for operand, name, layout, at in zip("abc", types[1:], layouts[1:], centres)
    }


def threshold_operands(rng, mnemonic, warps):
    """For an f16 sum: each result is half the smallest subnormal plus one tiny product, which may be cut away."""
    _, (_, a, b, c) = matrix_form(mnemonic)
    left, right = np.zeros((warps, *a.shape)), np.zeros((warps, *b.shape))
    left[..., 0], right[:, 0] = 2.0**-12, 2.0**-13
    left[..., 1], right[:, 1] = (2.0 ** rng.integers(-24, -21, (warps, size)) for size in c.shape)
    matrices = left[:, a.rows, a.columns], right[:, b.rows, b.columns], np.zeros((warps, 32, c.slots))
    return {name: matrix.astype(np.float16, "C").view(np.uint32) for name, matrix in zip("abc", matrices)}


def _write_case(folder, body, threads, buffers):
    """In the kernel, %a, %b, %c and %d point to the buffers and %t is the thread's number."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        ".version 9.0\n.target sm_90\n.address_size 64",
        f".visible .entry kernel({', '.join(f'.param .u64 {name}' for name in buffers)}) {{",
        ".reg .pred %p<6>; .reg .b16 %h<6>; .reg .b32 %r<40>; .reg .b64 %x<40>, %a, %b, %c, %d, %t;",
        "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %r0, %r0, 32, %r1; cvt.u64.u32 %t, %r0;",
        *(f"ld.param.u64 %{name}, [{name}];" for name in buffers),
        *body,
        "ret;\n}\n",
    ]
    (folder / "kernel.ptx").write_text("\n".join(lines))
    text = f'source = "kernel.ptx"\ngrid = {threads // 32}\n'
    for name, (dtype, shape) in buffers.items():
        text += f'\n[[arg]]\nname = "{name}"\ndtype = "{dtype}"\nshape = {list(shape)}\n' + "output = true\n" * (
            name == "d"
        )
    (folder / "case.toml").write_text(text)
    return folder / "case.toml"


def _register(name, number):
    return {1: "%p", 8: "%h", 16: "%h", 32: "%r", 64: "%x"}[width(name)] + str(number)


def _scalar_line(variant):
    mnemonic, target, sources = variant
    destination = "%p4|%p5" if target == "pred2" else _register(target, 4)
    return f"{mnemonic} {destination}, {', '.join(_register(name, i) for i, name in enumerate(sources))};"


def scalar_case(folder, variants, threads):
    """Row i of d is variant i on a, b and c. A predicate operand is the low bit of c."""
    body = [f"mad.lo.u64 %{name}, %t, 8, %{name};" for name in "abcd"]
    for i, name in enumerate("abc"):
        body.append(f"ld.global.b64 %x{i}, [%{name}]; ld.global.b32 %r{i}, [%{name}]; ld.global.b16 %h{i}, [%{name}];")
    body.append("and.b32 %r3, %r2, 1; setp.ne.u32 %p2, %r3, 0;")
    for number, variant in enumerate(variants):
        line, target = _scalar_line(variant), variant.target
        if target.startswith("pred"):
            line += " selp.b32 %r4, 1, 0, %p4;" + " @%p5 add.u32 %r4, %r4, 2;" * (target == "pred2")
            target = "b32"
        body.append(f"{line} st.global.b{max(16, width(target))} [%d+{8 * number * threads}], {_register(target, 4)};")
    buffers = dict.fromkeys("abc", ("uint64", [threads])) | {"d": ("uint64", [len(variants), threads])}
    return _write_case(folder, body, threads, buffers)


def matrix_case(folder, mnemonic, warps):
    body, stores, groups, buffers = [], [], [], {}
    for number, (name, layout) in enumerate(zip("dabc", matrix_form(mnemonic)[1])):
        bits, size = layout.register_bits, layout.register_bits // 8
        registers = [_register(f"b{bits}", 8 * number + i) for i in range(layout.registers)]
        body.append(f"mad.lo.u64 %{name}, %t, {size * len(registers)}, %{name};")
        for i, register in enumerate(registers):
            if name == "d":
                stores.append(f"st.global.b{bits} [%d+{size * i}], {register};")
            else:
                body.append(f"ld.global.b{bits} {register}, [%{name}+{size * i}];")
        groups.append(f"{{{', '.join(registers)}}}")
        buffers[name] = ("uint32", [warps, 32, len(registers) * size // 4])
    body += [f"{mnemonic} {', '.join(groups)};", *stores]
    return _write_case(folder, body, 32 * warps, {name: buffers[name] for name in "abcd"})


def _covering(rng, variants):
    """A few variants, among which each opcode has each of its modifiers and types."""
    seen = set()
    for index in rng.permutation(len(variants)):
        opcode, *words = variants[index].mnemonic.split(".")
        if features := {(opcode[:3], word) for word in words} - seen:
            seen |= features
            yield variants[index]


_RECORDED_PRODUCTS = {
    "mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16": 4,
    "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f16": 2,
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32": 8,
    "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16": 8,
    "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32": 16,
    "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32": 6,
    "mma.sync.aligned.m16n8k16.row.col.f16.e5m2.e4m3.f16": 6,
    "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32": 4,
    "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64.rm": 4,
    "wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32": 3,
    "wmma.mma.sync.aligned.row.col.m8n32k16.f16.f32": 2,
    "wmma.mma.sync.aligned.col.row.m16n16k16.f32.f16": 2,
}
"""With their numbers of warps."""


def record(root):
    gpu, rng = open_backend("gpu"), np.random.default_rng(0)

    def save(case, inputs):
        np.savez_compressed(case.with_name("inputs.npz"), **inputs)
        np.savez_compressed(case.with_name("recorded.npz"), **run(case, inputs, backend=gpu))

    for name, variants in scalar_variants().items():
        if name[0] in "fe" or name in ("bf16", "bf16x2", "s32", "u64"):
            threads = 192 if name in ("f32", "f64") else 96
            case = scalar_case(root / name, list(_covering(rng, variants)), threads)
            save(case, dict(zip("abc", scalar_operands(rng, name, threads))))
    for mnemonic, warps in _RECORDED_PRODUCTS.items():
        folder = root / mnemonic.replace(".sync.aligned", "")
        save(matrix_case(folder, mnemonic, warps), matrix_operands(rng, mnemonic, warps))
    mnemonic = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16"
    save(matrix_case(root / "f16-threshold", mnemonic, 4), threshold_operands(rng, mnemonic, 4))
    print(f"recorded on {gpu.description}")


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
