"""Trials of `wgmma`. A block is one warpgroup, with its own descriptors, shared memory and scale-d.

The device and the emulator get the same bytes, so a wrong idea of where the operands lie shows as a difference.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil

import numpy as np
from numpy.random import Generator

from .....backends.cases.declarations import Output
from .....model.arrays import Indices, Word
from .....model.layouts.hopper import (
    WARPGROUP_INSTRUCTIONS,
    WARPGROUP_ROWS,
    WARPGROUP_SIZE,
    WarpgroupInstruction,
)
from .....model.layouts.shared_tiles import CORE_ROWS, PIECE_BYTES, SWIZZLES, Descriptor
from .....model.layouts.table import ELEMENT_BITS, Layout
from .. import values
from ..matrices import declare, each_register
from ..trial import Trial, TrialKind, generator_for, vector
from . import tiles
from .sparse import Types, metadata, operands, selectors, type_forms

_KERNEL_RESULTS = 1 << 15
"""A larger share is split among kernels, since each has one N, and one choice of signs, transposes and selector."""


@dataclass(frozen=True)
class Form:
    row: WarpgroupInstruction
    types: Types
    a_in_registers: bool
    trait: str = ""
    """Something that kernels seldom do, and that a trial has alone, so that a failure points to it."""

    @property
    def name(self) -> str:
        family, source = "wgmma.sp" if self.row.is_sparse else "wgmma", "registers" if self.a_in_registers else "shared"
        return "-".join(filter(None, (f"{family}.{'.'.join(self.types[:3])}{self.types.option}", source, self.trait)))


def _plain(bits: int, rows: int, columns: int) -> Layout:
    """A matrix as it is written: its lanes are rows, and its slots columns."""
    steps = [
        tuple(f"{axis}{1 << bit}" for bit in range((size - 1).bit_length()))
        for axis, size in zip("rc", (rows, columns))
    ]
    return Layout(bits, steps[0], steps[1], columns)


def _descriptor(rng: Generator, first: int, stored: Word, is_transposed: bool, swizzle: int, trait: str) -> Descriptor:
    """One by which no two pieces of `stored`, which is [row, byte], meet. All lie beyond `first`."""
    (rows, row_bytes), atom_row = stored.shape, swizzle or PIECE_BYTES
    grain = PIECE_BYTES if trait == "unaligned" or not swizzle else CORE_ROWS * swizzle
    counts, steps, step = {"down": rows // CORE_ROWS, "across": ceil(row_bytes / atom_row)}, {}, CORE_ROWS * atom_row
    for axis in rng.permutation(list(counts)):
        steps[axis] = step + grain * int(rng.integers(0, max(2, 256 // grain)))
        step = steps[axis] * counts[axis]
    start = first + grain * int(rng.integers(0, max(2, tiles.ALIGNMENT // grain)))
    if row_bytes < swizzle:
        start += row_bytes * int(rng.integers(0, swizzle // row_bytes))
    leading, stride = ("down", "across") if is_transposed and not swizzle else ("across", "down")
    base_offset = int(rng.integers(1, CORE_ROWS)) if trait == "base-offsets" else 0
    return Descriptor(start, steps[leading], steps[stride], swizzle, base_offset)


def _shared_memory(
    rng: Generator, form: Form, matrices: list[tuple[Word, bool]], blocks: int, seed: int
) -> tuple[Word, Word]:
    """[block, byte] and [block, matrix] of descriptors, which count from the tile's start.

    Each of `matrices` is [block, m or n, k], and whether it is stored transposed. B is the last.
    """
    placed: list[tuple[int, Indices, Word]] = []
    descriptors, size, bits = np.zeros((blocks, len(matrices)), np.uint64), 0, ELEMENT_BITS[form.types.a]
    turns = rng.integers(0, len(SWIZZLES), len(matrices))
    for block in range(blocks):
        first = 0
        for number, (matrix, is_transposed) in enumerate(matrices):
            stored = values.packed(matrix[block].T if is_transposed else matrix[block], bits).view(np.uint8)
            swizzle = SWIZZLES[(turns[number] + block) % len(SWIZZLES)]
            if form.row.is_sparse and number == len(matrices) - 1 and not is_transposed:
                swizzle = 32 if form.trait == "swizzle-32" else 64 if swizzle == 32 else swizzle
            descriptor = _descriptor(rng, first, stored, is_transposed, swizzle, form.trait)
            pieces = descriptor.pieces(len(stored), stored.shape[1], is_transposed)
            placed.append((block, pieces.ravel() // PIECE_BYTES, stored.reshape(-1, PIECE_BYTES)))
            descriptors[block, number] = descriptor.word
            size = max(size, first := (int(pieces.max()) // tiles.ALIGNMENT + 1) * tiles.ALIGNMENT)
    memory = np.tile(tiles.filler(seed, size), (blocks, 1))
    for block, pieces, content in placed:
        memory[block].reshape(-1, PIECE_BYTES)[pieces] = content
    return memory, descriptors


def _load_descriptors(names: str) -> list[str]:
    lines = [".reg .b64 %start", "shr.u32 %slot, %tile, 4", "cvt.u64.u32 %start, %slot"]
    lines += [f"mad.wide.u32 %address, %row, {8 * len(names)}, %descriptors_pointer"]
    for number, name in enumerate(f"%{name}_descriptor" for name in names):
        lines += [
            f".reg .b64 {name}",
            f"ld.global.u64 {name}, [%address+{8 * number}]",
            f"add.u64 {name}, {name}, %start",
        ]
    return lines


def _kernel(instruction: str, registers: dict[str, Layout], d_type: str, in_shared: str, size: int) -> list[str]:
    body = [*tiles.REGISTERS, ".reg .b32 %row, %thread", ".reg .b64 %address", ".reg .pred %adds"]
    body += [
        "mov.u32 %row, %ctaid.x",
        "mov.u32 %thread, %tid.x",
        f"mad.lo.u32 %thread, %row, {WARPGROUP_SIZE}, %thread",
    ]
    body += [*tiles.move_tile("x", size, WARPGROUP_SIZE, inwards=True), "fence.proxy.async", "bar.sync 0"]
    body += ["mad.wide.u32 %address, %row, 4, %scales_pointer", "ld.global.u32 %slot, [%address]"]
    body += ["setp.ne.u32 %adds, %slot, 0", *_load_descriptors(in_shared)]
    for name, layout in registers.items():
        body += [declare(name, layout, d_type if name == "c" else ""), *each_register("ld", name, layout)]
    body += ["wgmma.fence.sync.aligned", instruction, "wgmma.commit_group.sync.aligned"]
    return [*body, "wgmma.wait_group.sync.aligned 0", *each_register("st", "c", registers["c"], "d")]


def warpgroup_trial(form: Form, number: int, seed: int, results: int) -> Trial:
    """At least `results` elements of D, with an N that does not need many more."""
    name, row, types = f"{form.name}-{number}", form.row, form.types
    rng, bits = generator_for(seed, name), ELEMENT_BITS[types.a]
    widest = CORE_ROWS if form.trait else max(CORE_ROWS, results // WARPGROUP_ROWS)
    width = 136 if form.trait == "wide" else int(rng.choice([n for n in row.widths if n <= widest]))
    blocks, sums = ceil(results / (WARPGROUP_ROWS * width)), row.accumulator(width, types.d)
    layouts = [row.a if form.a_in_registers else _plain(bits, *row.a.shape), _plain(bits, row.depth, width), sums]
    if form.trait == "threshold":
        a, b, c = values.threshold_operands(rng, [types.a, types.b, types.d], layouts, blocks)
    else:
        a, b, c = operands(rng, types, layouts, blocks)
    in_shared = "b" if form.a_in_registers else "ab"
    turns = [row.may_transpose and (bool(form.trait) or bool(rng.integers(2))) for _ in in_shared]
    matrices = list(zip([a, b.swapaxes(1, 2)][-len(in_shared) :], turns))
    memory, descriptors = _shared_memory(rng, form, matrices, blocks, seed)
    inputs = {"x": memory, "descriptors": descriptors, "scales": (rng.random(blocks) < 0.8).astype(np.uint32)}
    inputs["c"], registers = values.packed(c, sums.element_bits), {"c": sums}
    given: list[object] = [vector("c_", sums.registers), *(f"%{name}_descriptor" for name in in_shared)]
    if form.a_in_registers:
        inputs["a"], registers["a"] = values.packed(a, bits), row.a
        given.insert(1, vector("a_", row.a.registers))
    if row.is_sparse:
        inputs["e"] = metadata(rng, types.a, row.metadata, blocks, form.trait != "unordered")
        registers["e"] = row.metadata
        given += ["%e_0", rng.choice(selectors(row.metadata))]
    given += [
        "%adds",
        *(rng.choice([1, -1], 2) if types.d != "s32" else ()),
        *map(int, turns if row.may_transpose else ()),
    ]
    family = "wgmma.mma_async.sp" if row.is_sparse else "wgmma.mma_async"
    mnemonic = f"{family}.sync.aligned.{row.shape(width)}.{'.'.join(types[:3])}{types.option}"
    body = _kernel(f"{mnemonic} {', '.join(map(str, given))}", registers, types.d, in_shared, memory.shape[1])
    return Trial(
        name,
        TrialKind.WARPGROUP_PRODUCT,
        blocks * WARPGROUP_ROWS * width,
        {"sums": mnemonic},
        body,
        inputs,
        (Output("d", "uint32", inputs["c"].shape),),
        (blocks,),
        (WARPGROUP_SIZE,),
        tiles.DECLARATION,
        shared_bytes=memory.shape[1],
        variant="a",
    )


def _forms_with_traits() -> list[Form]:
    """Layouts are tried with bytes, whose products are exact, and with f16, which is then transposed."""
    forms = []
    for row in WARPGROUP_INSTRUCTIONS:
        if (name := row.tile.input_types[-1]) in values.FLOATS and not row.is_sparse:
            forms.append(Form(row, Types(row.tile.accumulator_types[-1], name, name, ""), True, "threshold"))
        if (first := row.tile.input_types[0]) in ("s8", "f16"):
            types = Types(row.tile.accumulator_types[-1], first, first, "")
            traits = ["base-offsets", "unaligned", *["unordered"] * row.is_sparse]
            traits += ["swizzle-32"] * (row.is_sparse and first == "s8") + ["wide"] * (
                first == "f16" and not row.is_sparse
            )
            forms += [Form(row, types, False, trait) for trait in traits]
    return forms


def warpgroup_trials(seed: int, results: int) -> list[Callable[[], Trial]]:
    """The forms share `results` equally. One with a trait gets a block for each swizzle."""
    forms = [
        Form(row, types, in_registers)
        for row in WARPGROUP_INSTRUCTIONS
        for types, in_registers in product(type_forms(row.tile), (False, True))
    ]
    share = ceil(results / len(forms))
    kernels, few = ceil(share / _KERNEL_RESULTS), len(SWIZZLES) * WARPGROUP_ROWS * CORE_ROWS
    return [
        *(partial(warpgroup_trial, form, n, seed, ceil(share / kernels)) for form in forms for n in range(kernels)),
        *(partial(warpgroup_trial, form, n, seed, few) for form in _forms_with_traits() for n in range(kernels)),
    ]
