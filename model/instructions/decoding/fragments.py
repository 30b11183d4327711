"""Between a warp's registers, its fragments [thread, slot] and its matrices [warp, row, column].

Elements narrower than a byte travel as bytes.
"""

from __future__ import annotations

import numpy as np

from ...arrays import Word
from ...domains.words import Words
from ...layouts.table import Layout


def unpack(w: Words, registers: Word, layout: Layout, signed: bool = False) -> Word:
    """[thread, register] to [thread, slot]."""
    bits = layout.element_bits
    if bits == layout.register_bits:
        return registers
    pieces = w.split(registers, max(bits, 8))
    if bits < 8:
        pieces = w.stack([w.field(pieces, start, bits, signed) for start in range(0, 8, bits)])
    return pieces.reshape(len(registers), layout.slots)


def pack(w: Words, fragment: Word, layout: Layout) -> Word:
    """[thread, piece] to [thread, register], for pieces of at least a byte."""
    if w.width(fragment) == layout.register_bits:
        return fragment
    return w.join(fragment.reshape(len(fragment), layout.registers, -1))


def to_matrices(fragment: Word, layout: Layout) -> Word:
    if len(fragment) == 1:
        fragment = fragment.repeat(layout.lanes, axis=0)
    return fragment.reshape(-1, layout.lanes * layout.slots).take(layout.positions, axis=1)


def contiguous_slots(layout: Layout) -> int:
    """How many neighbouring slots of a register are neighbours in a row too, and so can move as one piece."""
    count = 1
    while count < layout.slots_per_register and layout.slot_steps[count.bit_length() - 1] == f"c{count}":
        count *= 2
    return count


def rows_of(w: Words, registers: Word, layout: Layout, signed: bool) -> Word:
    """[thread, register] to [warp, row, column], where each register is a piece of a row and so moves whole."""
    if len(registers) == 1:
        registers = registers.repeat(layout.lanes, axis=0)
    step = layout.slots_per_register
    in_order = registers.reshape(-1, layout.lanes * layout.registers).take(layout.positions[:, ::step] // step, axis=1)
    return unpack(w, in_order.reshape(-1, layout.registers), layout, signed).reshape(-1, *layout.shape)


def to_registers(matrices: Word, layout: Layout, threads: int) -> Word:
    """[warp, row, column] to [register, thread], for elements that fill a register."""
    registers = matrices.reshape(len(matrices), -1).take(layout.elements.T, axis=1).swapaxes(0, 1)
    return np.broadcast_to(registers, (layout.slots, threads // layout.lanes, layout.lanes)).reshape(
        layout.slots, threads
    )


def to_fragments(matrices: Word, layout: Layout, threads: int) -> Word:
    fragments = matrices.reshape(len(matrices), -1).take(layout.elements, axis=1)
    return np.broadcast_to(fragments, (threads // layout.lanes, layout.lanes, layout.slots)).reshape(
        threads, layout.slots
    )
