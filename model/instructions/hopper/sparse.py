"""`mma.sp`, and what `wgmma.mma_async.sp` shares with it (PTX ISA, "Sparse matrix storage").

The metadata picks, for each row of A, the rows of B that its kept elements meet. The others take no part, so an
infinity among them makes no NaN. Each row is therefore a product of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Indices, Word
from ...domains.words import PLAIN, Words
from ...errors import FaultKind
from ...execution.code.program import Flow, Step
from ...execution.in_flight.sums import Multiply
from ...execution.machine import Machine
from ...layouts.hopper import find_sparse_instruction, unit_bits
from ...layouts.table import ELEMENT_BITS, FLOAT_INPUT_BITS, INTEGER_INPUT_BITS, Layout
from ...numerics.formats import FORMATS, Rounding
from ...numerics.products import FloatProduct, find_product
from ...ptx.syntax import Operand
from ..decoding.decoder import B32, Decoder, instruction
from ..decoding.fragments import pack, to_fragments, to_matrices, unpack
from ..integer import saturated_sum
from ..matrix import fragment_reader, fragment_writer, take_shape

_TF32_CHOICES = (0b0100, 0b1110)


@dataclass(frozen=True)
class IntegerMultiply:
    a_signed: bool
    b_signed: bool
    saturates: bool

    def __call__(self, w: Words, a: Word, b: Word, c: Word) -> Word:
        product = w.matmul(a, b, self.a_signed, self.b_signed)
        return saturated_sum(w, product, c) if self.saturates else w.add(product, c)


@dataclass(frozen=True)
class FloatMultiply:
    product: FloatProduct
    negates: bool = False

    def __call__(self, w: Words, a: Word, b: Word, c: Word) -> Word:
        return w.float_matmul(self.product, w.xor(a, 1 << (w.width(a) - 1)) if self.negates else a, b, c)


def _check_choices(machine: Machine, choices: Indices, holders: Indices, is_ordered: bool, is_tf32: bool) -> None:
    first, second = choices & 3, choices >> 2
    is_invalid = first >= second if is_ordered else first == second
    if is_tf32:
        is_invalid = ~np.isin(choices, _TF32_CHOICES)
    if is_invalid.any():
        detail = f"the metadata holds {choices[is_invalid][0]:#06b}, which names no two places that A may keep"
        raise machine.fault(FaultKind.UNDEFINED, detail, holders[is_invalid.any(axis=1).argmax()])


def kept_columns(
    d: Decoder, metadata: Operand, selector: Operand, layout: Layout, element_type: str, is_ordered: bool
) -> Callable[[Machine, Indices], Indices]:
    """Reads [product, row, kept element]: the column of the whole A in which that one stands."""
    read, part = d.reader(metadata, B32), d.immediate(selector)
    if not 0 <= part <= layout.products.max():
        d.malformed(f"needs a sparsity selector from 0 to {layout.products.max()}, not {part}")
    lanes = np.flatnonzero(layout.products[:, 0] == part)
    order, bits, unit = np.argsort(layout.elements[lanes].ravel()), ELEMENT_BITS[element_type], unit_bits(element_type)

    def columns(machine: Machine, threads: Indices) -> Indices:
        holders = threads.reshape(-1, layout.lanes)[:, lanes].ravel()
        words = np.broadcast_to(machine.known(read(machine, holders), holders, "the metadata"), holders.shape)
        choices = unpack(PLAIN, np.ascontiguousarray(words)[:, None], layout).astype(np.int64)
        _check_choices(machine, choices, holders, is_ordered, bits > unit)
        choices = choices.reshape(-1, len(order))[:, order].reshape(-1, *layout.shape, 1)
        units = 4 * np.arange(layout.shape[1])[:, None] + np.concatenate([choices & 3, choices >> 2], axis=-1)
        elements = units[..., 0] // 2 if bits > unit else units[..., None] * (unit // bits) + np.arange(unit // bits)
        elements = elements.reshape(*choices.shape[:2], -1)
        if machine.watcher is not None:
            machine.watcher.kept(machine, threads, elements)
        return elements

    return columns


def sparse_multiply(w: Words, multiply: Multiply, a: Word, b: Word, c: Word, columns: Indices) -> Word:
    count, rows, kept = columns.shape
    a, b, c = (np.broadcast_to(matrices, (count, *matrices.shape[1:])) for matrices in (a, b, c))
    met = b[np.arange(count)[:, None, None], columns].reshape(count * rows, kept, -1)
    return multiply(w, a.reshape(-1, 1, kept), met, c.reshape(count * rows, 1, -1)).reshape(c.shape)


@instruction("mma.sp", "mma.sp::ordered_metadata")
def sparse_product(d: Decoder) -> Step:
    shape, inputs = take_shape(d), (*INTEGER_INPUT_BITS, *FLOAT_INPUT_BITS)
    d.choice(["row"])
    d.choice(["col"])
    d_type, a_type, b_type = d.choice(("s32", "f16", "f32")), d.choice(inputs), d.choice(inputs)
    d.choice([d_type])
    sparse = find_sparse_instruction(shape, a_type) or d.refuse(f"there is no {shape} shape for .{a_type}")
    if b_type not in (row := sparse.row).input_types or d_type not in row.accumulator_types:
        d.refuse(f"its types do not go together in the shape {shape}")
    d.require(row.min_capability)
    if d_type == "s32":
        multiply = IntegerMultiply(a_type[0] == "s", b_type[0] == "s", d.flag("satfinite"))
    else:
        formats = FORMATS[a_type], FORMATS[b_type], FORMATS[d_type], FORMATS[d_type]
        product = find_product(d.architecture.capability, row.family, shape, formats, Rounding.NEAREST_EVEN)
        multiply = FloatMultiply(product)
    destination, *sources, metadata, selector = d.operands(6)
    layouts, signs = (row.a, row.b, result := row.accumulator(d_type)), (a_type[0] == "s", b_type[0] == "s", False)
    write, readers = fragment_writer(d, destination, result), [fragment_reader(d, *s) for s in zip(sources, layouts)]
    columns = kept_columns(d, metadata, selector, sparse.metadata, a_type, d.name.endswith("metadata"))

    def action(machine: Machine, threads: Indices) -> None:
        operands = [read(machine, threads) for read in readers]
        w = machine.words_for(*operands)
        a, b, c = (to_matrices(unpack(w, *each), each[1]) for each in zip(operands, layouts, signs))
        fragments = to_fragments(sparse_multiply(w, multiply, a, b, c, columns(machine, threads)), result, len(threads))
        write(machine, threads, machine.domain.settle(pack(w, fragments, result)))

    return d.step(action, Flow.WHOLE_WARP)
