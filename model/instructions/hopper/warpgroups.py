"""`wgmma` and `setmaxnreg`. A product's result is written at once, and any use of it before its wait is a fault."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...arrays import Indices, Word
from ...domains.words import PLAIN, Words, is_plain
from ...execution.code.program import Flow, Step
from ...execution.in_flight.registers import Move
from ...execution.in_flight.sums import Sums
from ...execution.machine import Action, Machine, Reader
from ...layouts.hopper import WARPGROUP_ROWS, WarpgroupInstruction, find_warpgroup_instruction
from ...layouts.table import ELEMENT_BITS, FLOAT_INPUT_BITS, Layout
from ...numerics.formats import FORMATS
from ...numerics.products import warpgroup_product
from ...ptx.syntax import TYPES, Group, Operand, Register, leaves
from ..decoding.decoder import PRED, Decoder, instruction
from ..decoding.fragments import to_matrices, unpack
from ..matrix import fragment_members, fragment_reader, take_shape
from .sparse import FloatMultiply, IntegerMultiply, kept_columns, sparse_multiply

_INPUTS = ("s8", "u8", "b1", *(name for name in FLOAT_INPUT_BITS if name != "f64"))
_REGISTER_COUNTS = range(24, 257, 8)


def _require_hopper(d: Decoder) -> None:
    if d.architecture.capability != 90:
        d.refuse(f"only sm_90a has it, and the architecture is {d.architecture.name}")


def _together(d: Decoder, action: Action) -> Step:
    d.choice(["sync"])
    d.choice(["aligned"])
    return d.step(action, Flow.WARPGROUP)


def _registers(*operands: Operand) -> list[Register]:
    return [leaf for leaf in leaves(operands) if isinstance(leaf, Register)]


def _shared_reader(d: Decoder, name: str, operand: Operand, shape: tuple[int, int], bits: int, turned: bool) -> Reader:
    """Reads [warpgroup, m or n, k]."""
    read, (outer, depth) = d.reader(operand, TYPES["b64"]), shape

    def matrices(machine: Machine, threads: Indices) -> Word:
        stored = (outer, depth // 8) if bits == 1 else shape
        words = machine.in_flight.warpgroups.read_matrix(
            name, read(machine, threads), stored, max(bits, 8), turned, threads
        )
        if bits > 1:
            return words
        w = machine.words_for(words)
        return w.stack([w.field(words, bit, 1) for bit in range(8)]).reshape(-1, *shape)

    return matrices


def _a_reader(d: Decoder, operand: Operand, row: WarpgroupInstruction, is_transposed: bool) -> Reader:
    layout = row.a
    if not isinstance(operand, Group):
        return _shared_reader(d, "A", operand, layout.shape, layout.element_bits, is_transposed)
    read = fragment_reader(d, operand, layout)

    def matrices(machine: Machine, threads: Indices) -> Word:
        registers = read(machine, threads)
        return to_matrices(unpack(machine.words_for(registers), registers, layout), layout)

    return matrices


def _sums(w: Words, registers: Word, layout: Layout) -> Sums:
    """From [register, thread]."""
    share, count = layout.slots_per_register, registers.shape[1]
    lanes, slots = np.divmod(np.concatenate([layout.positions[:, 0], layout.positions[0]]), layout.slots)
    rows, columns = np.split((slots // share * count + lanes) * share + slots % share, [WARPGROUP_ROWS])
    words = registers if share == 1 else w.split(registers, layout.element_bits)
    return Sums(words, rows + share * np.arange(0, count, layout.lanes)[:, None], columns)


def _stacked(machine: Machine, registers: Sequence[Word], count: int) -> Word:
    words = registers if all(map(is_plain, registers)) else map(machine.domain.lift, registers)
    return np.stack([np.broadcast_to(word, count) for word in words])


def _flags(d: Decoder, operands: Sequence[Operand], allowed: tuple[int, int], meaning: str) -> list[int]:
    values = [d.immediate(operand) for operand in operands]
    if not set(values) <= set(allowed):
        d.malformed(f"needs {allowed[0]} or {allowed[1]} for {meaning}")
    return values


@instruction("wgmma.mma_async")
def product(d: Decoder) -> Step:
    _require_hopper(d)
    is_sparse, shape = d.flag("sp"), take_shape(d)
    d_type, a_type, b_type = d.choice(("s32", "f16", "f32")), d.choice(_INPUTS), d.choice(_INPUTS)
    row = find_warpgroup_instruction(a_type, is_sparse) or d.refuse(f".{a_type} has no sparse product")
    width = int(re.findall(r"\d+", shape)[1])
    if width not in row.widths or shape != row.shape(width):
        d.refuse(f"there is no {shape} shape for .{a_type}")
    if b_type not in row.tile.input_types or d_type not in row.tile.accumulator_types:
        d.refuse("its types do not go together")
    in_registers = len(d.instruction.operands) > 1 and isinstance(d.instruction.operands[1], Group)
    counts = 2 * is_sparse, 1, 2 * (d_type != "s32"), row.may_transpose * (1 if in_registers else 2)
    accumulator, a, b, *rest = d.operands(3 + sum(counts))
    sparsity, (adds,), signs, turns = ([rest.pop(0) for _ in range(count)] for count in counts)
    *_, a_turned, b_turned = 0, 0, *_flags(d, turns, (0, 1), "a transpose")
    if d_type != "s32":
        a_sign, b_sign = _flags(d, signs, (1, -1), "a sign")
        multiply = FloatMultiply(warpgroup_product(FORMATS[a_type], FORMATS[b_type], FORMATS[d_type]), a_sign != b_sign)
    elif a_type == "b1":
        d.choice(["and"])
        d.choice(["popc"])
        multiply = IntegerMultiply(False, False, False)
    else:
        multiply = IntegerMultiply(a_type[0] == "s", b_type[0] == "s", d.flag("satfinite"))
    result = row.accumulator(width, d_type)
    writers = [d.writer(*member) for member in fragment_members(d, accumulator, result, True)]
    readers = [d.reader(*member) for member in fragment_members(d, accumulator, result, False)]
    read_a, read_adds = _a_reader(d, a, row, bool(a_turned)), d.reader(adds, PRED)
    read_b = _shared_reader(d, "B", b, (width, row.depth), ELEMENT_BITS[b_type], bool(b_turned))
    columns = kept_columns(d, sparsity[0], sparsity[1], row.metadata, a_type, False) if is_sparse else None
    summed, fed = _registers(accumulator), _registers(a) if in_registers else []
    if len(set(summed)) != result.registers:
        d.malformed(f"needs {result.registers} different registers as its accumulator")

    def starting_sums(machine: Machine, threads: Indices) -> Word:
        """[register, thread]."""
        warpgroups = machine.in_flight.warpgroups
        are_adding = warpgroups.uniform(read_adds(machine, threads), threads, "scale-d")
        if not are_adding.any():
            return np.zeros((len(readers), len(threads)), np.uint32)
        if (registers := warpgroups.kept_sums(map(machine.registers.get, summed), threads)) is None:
            registers = _stacked(machine, [read(machine, threads) for read in readers], len(threads))
        if are_adding.all():
            return registers
        return machine.words_for(registers).select(are_adding.repeat(result.lanes)[None], registers, 0)

    def action(machine: Machine, threads: Indices) -> None:
        machine.in_flight.warpgroups.registers.start(summed, fed, threads)
        machine.in_flight.warpgroups.start(threads)
        a, b, c = read_a(machine, threads), read_b(machine, threads).swapaxes(1, 2), starting_sums(machine, threads)
        w = machine.words_for(a, b, c)
        a, sums = np.broadcast_to(a, (len(b), *a.shape[1:])), _sums(w, c, result)
        if machine.watcher is not None:
            machine.watcher.multiplied(machine, threads, a, b, c)
        if columns is not None:
            kept = columns(machine, threads)
            words = sums.changed(lambda c: sparse_multiply(w, multiply, a, b, c, kept))
        elif w is not PLAIN or (words := machine.add_products(multiply, a, b, sums)) is None:
            words = sums.changed(lambda c: multiply(w, a, b, c))
        registers = machine.domain.settle(words if words.ndim == 2 else w.join(words))
        for write, register in zip(writers, registers):
            write(machine, threads, register)
        machine.in_flight.warpgroups.keep_sums([machine.registers[each] for each in summed], threads, registers)

    return Step(d.instruction, Flow.WARPGROUP, action, shape=shape)


@instruction("wgmma.fence", "wgmma.commit_group")
def fence_or_commit(d: Decoder) -> Step:
    _require_hopper(d)
    d.operands(0)
    if d.name.endswith("fence"):
        return _together(d, lambda machine, threads: machine.in_flight.warpgroups.registers.fence(threads))
    return _together(d, lambda machine, threads: machine.in_flight.warpgroups.commit(threads))


@instruction("wgmma.wait_group")
def wait(d: Decoder) -> Step:
    _require_hopper(d)
    groups_left = d.immediate(d.operands(1)[0])
    return _together(d, lambda machine, threads: machine.in_flight.warpgroups.wait(threads, groups_left))


@instruction("setmaxnreg")
def set_registers(d: Decoder) -> Step:
    d.require(90)
    d.choice(["u32"])
    rises, count = d.choice(("inc", "dec")) == "inc", d.immediate(d.operands(1)[0])
    if count not in _REGISTER_COUNTS:
        d.malformed(f"needs a multiple of 8 from 24 to 256, not {count}")
    return _together(d, lambda machine, threads: machine.in_flight.warpgroups.set_registers(threads, count, rises))


def _move_of(step: Step) -> Move | None:
    """If it is a `mov` of one whole register or constant, that every thread takes."""
    if not step.instruction.mnemonic.startswith("mov.") or step.guard or len(step.writes) != 1:
        return None
    source = step.instruction.operands[1]
    return None if isinstance(source, Group) else Move(step.writes[0], source if isinstance(source, Register) else None)


def _watched(step: Step, watched: set[Register], move: Move | None) -> Action:
    action, reads, writes = step.action, *([r for r in each if r in watched] for each in (step.reads, step.writes))

    def checked(machine: Machine, threads: Indices) -> None:
        if move is None:
            machine.in_flight.warpgroups.registers.access(reads, writes, threads)
        else:
            machine.in_flight.warpgroups.registers.move(move, threads)
        if action is not None:
            action(machine, threads)

    return checked


def watch_product_registers(steps: Sequence[Step]) -> None:
    """Has every other step report its use of a register that a product may have in flight, or of a copy of one."""
    operands = (operand for step in steps if step.shape for operand in step.instruction.operands[:2])
    if not (watched := set(_registers(*(operand for operand in operands if isinstance(operand, Group))))):
        return
    moves = {step: move for step in steps if (move := _move_of(step))}
    while joined := {
        register
        for move in moves.values()
        if move.source and (move.source in watched) != (move.target in watched)
        for register in (move.source, move.target)
    }:
        watched |= joined
    for step in steps:
        if not step.shape and not watched.isdisjoint((*step.reads, *step.writes)):
            step.action = _watched(step, watched, moves.get(step))
