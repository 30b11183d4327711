"""The Tensor Core products `mma.sync` and `wmma.mma`. Any registers may serve as fragments, loaded or not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..arrays import Indices, Word, contiguous
from ..domains.words import Words, constant
from ..execution.code.program import Flow, RegisterFragment, Step
from ..execution.machine import Machine, Reader, Writer
from ..layouts.table import INTEGER_INPUT_BITS, Layout, MatrixInstruction, find_matrix_instruction
from ..ptx.syntax import TYPES, FloatBits, Operand, Register, Type
from .decoding.decoder import Decoder, instruction
from .decoding.fragments import contiguous_slots, rows_of, to_registers
from .integer import saturated_sum


def take_shape(d: Decoder) -> str:
    d.choice(["sync"])
    d.choice(["aligned"])
    return d.option(m for m in d.modifiers if re.fullmatch(r"m\d+n\d+(k\d+)?", m)) or d.refuse("it needs a shape")


def find_row(d: Decoder, shape: str, element_type: str, orders: tuple[str, str] = ("row", "col")) -> MatrixInstruction:
    row = find_matrix_instruction(d.name.split(".")[0], shape, element_type, orders)
    if row is None:
        d.refuse(f"there is no {shape} shape for .{element_type}")
    d.require(row.min_capability)
    return row


def _noted(member: Operand, bits: int) -> Register | Word:
    if isinstance(member, Register):
        return member
    if isinstance(member, FloatBits):
        return constant(member.value, bits)
    return constant(member if isinstance(member, int) else 0, bits)


def fragment_members(d: Decoder, operand: Operand, layout: Layout, is_written: bool) -> Iterator[tuple[Operand, Type]]:
    """The registers of a fragment with their type. It is also noted for traces and profiles."""
    members, bits = d.vector(operand, layout.registers), layout.register_bits
    d.fragments.append(RegisterFragment(layout, tuple(_noted(member, bits) for member in members), is_written))
    return ((member, TYPES[f"b{bits}"]) for member in members)


def fragment_reader(d: Decoder, operand: Operand, layout: Layout) -> Reader:
    """Reads [thread, register]."""
    readers = [d.reader(*member) for member in fragment_members(d, operand, layout, False)]
    return lambda machine, threads: machine.domain.stack([read(machine, threads) for read in readers])


def fragment_writer(d: Decoder, operand: Operand, layout: Layout) -> Writer:
    writers = [d.writer(*member) for member in fragment_members(d, operand, layout, True)]

    def write_all(machine: Machine, threads: Indices, registers: Word) -> None:
        for write, column in zip(writers, contiguous(registers.T)):
            write(machine, threads, column)

    return write_all


def _differing_bits(w: Words, a: Word, b: Word) -> Word:
    return w.add(w.matmul(a, w.xor(b, 1), False, False), w.matmul(w.xor(a, 1), b, False, False))


@instruction("mma", "wmma.mma")
def integer_product(d: Decoder) -> Step:
    shape = take_shape(d)
    orders = d.choice(("row", "col")), d.choice(("row", "col"))
    d.choice(["s32"])
    a_type, b_type = d.choice(INTEGER_INPUT_BITS), d.choice(INTEGER_INPUT_BITS)
    d.choice(["s32"])
    row = find_row(d, shape, a_type)
    if b_type not in row.input_types or (row.family == "wmma" and a_type != b_type):
        d.refuse(f".{a_type} and .{b_type} do not go together")
    # The orders describe memory only: every order of a WMMA fragment has the same register layout.
    if orders != ("row", "col") and (row.family == "mma" or row.a.element_bits < 8):
        d.refuse("its operands must be .row.col")
    is_xor = a_type == "b1" and d.choice(("and", "xor")) == "xor"
    if a_type == "b1":
        d.choice(["popc"])
        d.require(75 if is_xor else 80)
    saturate = a_type != "b1" and d.flag("satfinite")
    a_signed, b_signed, accumulator = a_type[0] == "s", b_type[0] == "s", row.accumulator()
    destination, *sources = d.operands(4)
    writers = [d.writer(*member) for member in fragment_members(d, destination, accumulator, True)]
    read_a, read_b = fragment_reader(d, sources[0], row.a), fragment_reader(d, sources[1], row.b)
    c_readers = [d.reader(*member) for member in fragment_members(d, sources[2], accumulator, False)]
    b_transposed = row.b.transposed()
    assert all(contiguous_slots(layout) == layout.slots_per_register for layout in (row.a, b_transposed))

    def action(machine: Machine, threads: Indices) -> None:
        a, b, c = read_a(machine, threads), read_b(machine, threads), [read(machine, threads) for read in c_readers]
        w = machine.words_for(a, b, *c)
        a, b = rows_of(w, a, row.a, a_signed), rows_of(w, b, b_transposed, b_signed).swapaxes(1, 2)
        product = _differing_bits(w, a, b) if is_xor else w.matmul(a, b, a_signed, b_signed)
        for write, term, start in zip(writers, to_registers(product, accumulator, len(threads)), c):
            write(machine, threads, saturated_sum(w, term, start) if saturate else w.add(term, start))

    return d.step(action, Flow.WHOLE_WARP)
