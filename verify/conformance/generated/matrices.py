"""A trial for every form of every Tensor Core instruction, derived from the layout table. A block is one warp.

Registers go in and out raw, so a wrong load cannot hide a wrong product, nor the other way round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil, prod

import numpy as np

from ....backends.cases.declarations import Output
from ....model.architectures import WARP_SIZE, Architecture
from ....model.arrays import Word
from ....model.layouts.lookup import find_layouts, list_layouts
from ....model.layouts.table import MATRIX_INSTRUCTIONS, Layout, MatrixInstruction
from . import values
from .trial import THREAD_INDICES, Trial, TrialKind, generator_for, vector

_ORDERS = ("row", "col")
_THRESHOLD_FORMS = [
    f"mma.sync.aligned.m16n8k8.row.col.{types}"
    for types in ("f16.f16.f16.f16", "f32.bf16.bf16.f32", "f32.tf32.tf32.f32")
]
INDICES = (*THREAD_INDICES, ".reg .b32 %word", ".reg .b64 %address")


def _name(mnemonic: str) -> str:
    return mnemonic.replace(".sync.aligned", "")


def _product_forms(row: MatrixInstruction, capability: int) -> Iterator[str]:
    is_wmma, first = row.family == "wmma", row.input_types[0]
    every_order = is_wmma and row.a.element_bits >= 8
    orders = [".".join(pair) for pair in (product(_ORDERS, repeat=2) if every_order else [row.orders or _ORDERS])]
    inputs = [(a, b) for a, b in product(row.input_types, repeat=2) if a == b or not is_wmma]
    # WMMA mixes its accumulator types freely, m8n8k4 may only widen, and the other shapes need one type.
    sums = product(row.accumulator_types, repeat=2)
    sums = [(d, c) for d, c in sums if d == c or is_wmma or (row.orders and d == "f32")]
    if first == "b1":
        options = [".xor.popc", ".and.popc"] if capability >= 80 else [".xor.popc"]
    elif first == "f64":
        options = ["", ".rn", ".rz", ".rm", ".rp"]
    else:
        options = ["", ".satfinite"] if row.accumulator_types == ("s32",) else [""]
    for order, (a, b), (d, c), option in product(orders, inputs, sums, options):
        types = f"{d}.{c}" if is_wmma and a == "f16" else f"{d}.{a}.{b}.{c}"
        if is_wmma and a == "b1":
            yield f"wmma.mma{option}.sync.aligned.{order}.{row.shape}.{types}"
        else:
            start = f"wmma.mma.sync.aligned.{order}.{row.shape}" if is_wmma else f"mma.sync.aligned.{row.shape}.{order}"
            yield f"{start}{option}.{types}" if a == "f64" else f"{start}.{types}{option}"


def product_mnemonics(architecture: Architecture) -> list[str]:
    rows = (row for row in MATRIX_INSTRUCTIONS if row.min_capability <= architecture.capability)
    return [mnemonic for row in rows for mnemonic in _product_forms(row, architecture.capability)]


def wmma_transfer_mnemonics(architecture: Architecture) -> list[str]:
    mnemonics = []
    for row in MATRIX_INSTRUCTIONS:
        if row.family == "wmma" and row.min_capability <= architecture.capability:
            for action, order in product(("load.a", "load.b", "load.c", "store.d"), _ORDERS):
                is_factor = action[-1] in "ab"
                sub_byte_order = "col" if action == "load.b" else "row"
                if not (is_factor and row.a.element_bits < 8) or order == sub_byte_order:
                    types = row.input_types if is_factor else row.accumulator_types
                    mnemonics += [f"wmma.{action}.sync.aligned.{order}.{row.shape}.{type_}" for type_ in types]
    return list(dict.fromkeys(mnemonics))


def declare(name: str, layout: Layout, element_type: str = "") -> str:
    return f".reg .{element_type if element_type in ('f32', 'f64') else 'b32'} %{name}_<{layout.registers}>"


def each_register(verb: str, name: str, layout: Layout, buffer: str = "") -> Iterator[str]:
    """Moves the registers %name_0 and on from or to [warp, lane, register] of `buffer`, or of that name."""
    size = layout.register_bits // 8
    yield f"mad.wide.u32 %address, %thread, {layout.registers * size}, %{buffer or name}_pointer"
    for i in range(layout.registers):
        operands = (f"%{name}_{i}", f"[%address+{i * size}]")
        yield f"{verb}.global.b{layout.register_bits} {', '.join(operands if verb == 'ld' else operands[::-1])}"


def _register_output(layout: Layout, warps: int) -> Output:
    return Output("d", f"uint{layout.register_bits}", (warps, WARP_SIZE, layout.registers))


def product_trial(mnemonic: str, seed: int, results: int, at_threshold: bool = False) -> Trial:
    """At least `results` elements of D."""
    a, b, c, d = fragments = find_layouts(mnemonic).fragments
    per_warp, rng = WARP_SIZE * d.layout.slots, generator_for(seed, mnemonic)
    warps, layouts = max(1, ceil(results / per_warp)), [a.layout, b.layout, c.layout]
    if d.element_type == "s32":
        kind, operands = TrialKind.INTEGER_PRODUCT, values.integer_operands(rng, layouts, warps)
    else:
        types = [fragment.element_type for fragment in (a, b, c)]
        draw = values.threshold_operands if at_threshold else values.float_operands
        kind, operands = TrialKind.FLOAT_PRODUCT, draw(rng, types, layouts, warps)
    inputs = {f.operand: values.packed(x, f.layout.element_bits) for f, x in zip(fragments, operands)}
    body = [*INDICES, *(declare(f.operand, f.layout, f.element_type) for f in fragments)]
    body += [line for f in (a, b, c) for line in each_register("ld", f.operand, f.layout)]
    body += [f"{mnemonic} {', '.join(vector(f'{f.operand}_', f.layout.registers) for f in (d, a, b, c))}"]
    body += each_register("st", "d", d.layout)
    name = f"{_name(mnemonic)}-threshold" if at_threshold else _name(mnemonic)
    outputs = (_register_output(d.layout, warps),)
    return Trial(name, kind, warps * per_warp, {"registers": mnemonic}, body, inputs, outputs, (warps,))


def _through_memory(mnemonic: str, stride: str, content: Word, lines: tuple[int, int], lane_bytes: int = 0) -> Trial:
    """`content` is memory [warp, line, word] for a load, registers for a store. `stride` ends the instruction.

    A matrix in shared memory is copied whole from or to the buffer, so a store that strays into the padding shows.
    """
    (fragment,) = find_layouts(mnemonic).fragments
    layout, warps, words = fragment.layout, len(content), prod(lines)
    is_store, is_shared = ".store." in mnemonic or mnemonic.startswith("st"), ".shared" in mnemonic
    memory, registers = ("d", "x") if is_store else ("x", "d")
    body = [*INDICES, declare(registers, layout, fragment.element_type), ".reg .b64 %matrix, %slot"]
    body += [f"mad.wide.u32 %matrix, %warp, {4 * words}, %{memory}_pointer"]
    if is_store:
        body += each_register("ld", "x", layout)

    def copy(inwards: bool) -> Iterator[str]:
        addresses = {"global": "%address", "shared": "%slot"}
        source, target = ("global", "shared") if inwards else ("shared", "global")
        yield from ("bar.warp.sync -1", "mad.wide.u32 %address, %lane, 4, %matrix")
        yield from ("mov.u64 %slot, tile", "mad.wide.u32 %slot, %lane, 4, %slot")
        for offset in range(0, 4 * words, 4 * WARP_SIZE):
            yield f"ld.{source}.b32 %word, [{addresses[source]}+{offset}]"
            yield f"st.{target}.b32 [{addresses[target]}+{offset}], %word"
        yield "bar.warp.sync -1"

    if is_shared:
        body += [f".shared .align 128 .b8 tile[{4 * words}]", *copy(inwards=True), "mov.u64 %address, tile"]
    else:
        body += ["mov.u64 %address, %matrix" if ".global" in mnemonic else "cvta.global.u64 %address, %matrix"]
    if lane_bytes:
        body += [f"mad.wide.u32 %address, %lane, {lane_bytes}, %address"]
    pair = ("[%address]", vector(f"{registers}_", layout.registers))
    body += [f"{mnemonic} {', '.join(pair if is_store else pair[::-1])}{stride}"]
    if not is_store:
        body += each_register("st", "d", layout)
    elif is_shared:
        body += copy(inwards=False)
    output = Output("d", "uint32", (warps, *lines)) if is_store else _register_output(layout, warps)
    legend, moved = {"memory" if is_store else "registers": mnemonic}, warps * WARP_SIZE * layout.slots
    return Trial(_name(mnemonic), TrialKind.MOVE, moved, legend, body, {"x": content}, (output,), (warps,))


def _content(mnemonic: str, layout: Layout, lines: tuple[int, int], seed: int, warps: int) -> Word:
    """Every move gets the same random bytes, which keeps an archive of recordings small."""
    is_store = ".store." in mnemonic or mnemonic.startswith(("st", "mov"))
    dtype = np.dtype(f"uint{layout.register_bits if is_store else 32}")
    shape = (warps, WARP_SIZE, layout.registers) if is_store else (warps, *lines)
    return np.frombuffer(generator_for(seed, "moves").bytes(prod(shape) * dtype.itemsize), dtype).reshape(shape)


def wmma_lines(mnemonic: str, padding_words: int = 0) -> tuple[Layout, tuple[int, int]]:
    """The layout, and the matrix in memory as its number of lines and the 32-bit words in each."""
    layout = find_layouts(mnemonic).fragments[0].layout
    count, length = layout.shape if ".row" in mnemonic else reversed(layout.shape)
    # A stride is a multiple of 16 bytes, which a line of eight bytes must be padded to. With at least eight lines
    # the words then divide evenly among the lanes.
    return layout, (max(8, count), ceil(length * layout.element_bits / 128) * 4 + padding_words)


def wmma_transfer(mnemonic: str, content: Word, padding_words: int = 0) -> Trial:
    layout, lines = wmma_lines(mnemonic, padding_words)
    return _through_memory(mnemonic, f", {32 * lines[1] // layout.element_bits}", content, lines)


def wmma_transfer_trial(mnemonic: str, seed: int, warps: int) -> Trial:
    """The seed also chooses the state space and the stride."""
    rng = generator_for(seed, mnemonic)
    space, padding = rng.choice(["", ".global", ".shared"]), int(rng.choice([0, 0, 4, 8]))
    start, element_type = mnemonic.rsplit(".", 1)
    content = _content(mnemonic, *wmma_lines(mnemonic, padding), seed, warps)
    return replace(wmma_transfer(f"{start}{space}.{element_type}", content, padding), name=_name(mnemonic))


def tile_trial(name: str, seed: int, warps: int) -> Trial:
    """`ldmatrix`, `stmatrix` or `movmatrix`, by its short name."""
    family, _, options = name.partition(".")
    layout = find_layouts(name).fragments[0].layout
    lines = (WARP_SIZE, 4 * int(generator_for(seed, name).integers(1, 4)))
    content = _content(name, layout, lines, seed, warps)
    if family != "movmatrix":
        return _through_memory(f"{family}.sync.aligned.m8n8.{options}.shared.b16", "", content, lines, 4 * lines[1])
    mnemonic = "movmatrix.sync.aligned.m8n8.trans.b16"
    body = [*INDICES, declare("x", layout), declare("d", layout), *each_register("ld", "x", layout)]
    body += [f"{mnemonic} %d_0, %x_0", *each_register("st", "d", layout)]
    outputs, moved = (_register_output(layout, warps),), warps * WARP_SIZE * layout.slots
    return Trial(
        _name(mnemonic), TrialKind.MOVE, moved, {"registers": mnemonic}, body, {"x": content}, outputs, (warps,)
    )


def matrix_trials(architecture: Architecture, seed: int, results: int) -> list[Callable[[], Trial]]:
    """The products share `results` equally. A move does not depend on its data, so a few warps are enough."""
    products = product_mnemonics(architecture)
    share = ceil(results / len(products))
    warps = min(8, ceil(share / 256))
    tiles = [e.name for e in list_layouts() if e.row is None and e.min_capability <= architecture.capability]
    return [
        *(partial(wmma_transfer_trial, mnemonic, seed, warps) for mnemonic in wmma_transfer_mnemonics(architecture)),
        *(partial(tile_trial, name, seed, warps) for name in tiles),
        *(partial(product_trial, mnemonic, seed, share) for mnemonic in products),
        *(partial(product_trial, mnemonic, seed, 256, True) for mnemonic in _THRESHOLD_FORMS if mnemonic in products),
    ]
