"""Symbolic words for Hopper's uses of shared addresses: in matrix descriptors, and with the rank of a block.

A descriptor is made by masks and shifts that lose a linear shift (see `placement.py`). But it reads only the low 18
bits of an address, and a variable has few places among those. So where the linear rules give up, a word gets a *table*:
its real value for each multiple of the alignment at which the variable may start. Bits that could be anything are
marked in it, and follow the emulator's rules for unwritten bits.

Invariant: if the variable of a table starts at the n-th of its places, the real word has the bits of the table's n-th
entry that are not marked. To all other rules a table's number is a shift of which nothing is known.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .....model.arrays import UNSIGNED, Word
from .....model.domains.placement import Placement
from .....model.domains.storage import lifted, parts
from .....model.domains.unwritten import TrackedWords
from .....model.domains.words import PLAIN, constant, is_plain
from .....model.execution.memory.addresses import in_block
from .....model.layouts.shared_tiles import DESCRIBED_BITS, PIECE_BYTES, Descriptor
from .....model.layouts.tensor_maps import TILE_ALIGNMENT
from .placement import EXACT, PlacedWords, Shift, each, shifted, trailing_zeros, value_and_shift
from .terms import Term

_TRACKED = TrackedWords()
_BINARY: dict[str, Callable[[Word, Word], Word]] = {
    "add": _TRACKED.add,
    "sub": _TRACKED.sub,
    "mul": _TRACKED.mul,
    "and": _TRACKED.and_,
    "or": _TRACKED.or_,
    "xor": _TRACKED.xor,
    "shl": _TRACKED.shl,
    "shr": _TRACKED.shr,
    "sar": partial(_TRACKED.shr, signed=True),
}
_RESIZES = ("extract", "zext", "sext")
_ADDRESS_BITS = 32
"""A linear shift of this precision still serves as a shared address, which a table does not."""
_SPARE_BITS = np.uint64(0b11 << 14)
"""Of a descriptor, just above its start. They belong to no field, and Triton leaves a bit of the address there."""


class _Table(NamedTuple):
    placement: Placement | None
    """None for a word that is exact."""
    words: Word


class _Operand(NamedTuple):
    bits: int
    value: int
    shift: int


def _start(placement: Placement) -> int:
    return placement.address % (1 << DESCRIBED_BITS)


def _alignment(placement: Placement) -> int:
    """One that declares what a tile needs is taken at its word, which spares the verdict an assumption."""
    return placement.declared_alignment if placement.declared_alignment >= TILE_ALIGNMENT else placement.alignment


def _moves(placement: Placement) -> Word:
    """From the emulator's start to each that it may have, as 64-bit words. One of them is zero."""
    last = max((1 << DESCRIBED_BITS) - placement.size, _start(placement))
    return (np.arange(0, last + 1, _alignment(placement)) - _start(placement)).view(np.uint64)


class DescribedWords(PlacedWords):
    def __init__(self, check_time: Callable[[], None]) -> None:
        super().__init__(check_time)
        self._tables: dict[int, _Table] = {}
        self._table_numbers: dict[tuple[Placement, bytes], int] = {}
        self._is_needed = False
        self._refined = cache(self._refine)
        self._is_descriptor = cache(self._check_descriptor)

    def placed(self, address: Word, placement: Placement) -> Word:
        self._is_needed |= placement.is_describable
        return super().placed(address, placement)

    def _table(self, operand: _Operand) -> _Table | None:
        bits, value, shift = operand
        if shift == EXACT:
            return _Table(None, _TRACKED.lift(constant(value, bits)))
        if shift in self._tables:
            return self._tables[shift]
        coefficients, precision = self._shifts[shift]
        if len(coefficients) != 1:
            return None
        ((placement, coefficient),) = coefficients
        if not placement.is_describable or placement.alignment < PIECE_BYTES:
            return None
        if _alignment(placement) > placement.declared_alignment:
            self.assumptions[placement.packing_assumption] = None
        values = (np.uint64(value) + np.uint64(coefficient) * _moves(placement)).astype(UNSIGNED[bits])
        unknown = constant(-1 << min(precision, DESCRIBED_BITS + trailing_zeros(coefficient)), bits)
        return _Table(placement, lifted(values, unknown))

    def _computed(self, operation: Callable[..., Word], operands: Sequence[_Operand]) -> int | None:
        """The shift of the result, if its operands move with just one variable."""
        tables = [table for operand in operands if (table := self._table(operand))]
        placements = {table.placement for table in tables if table.placement}
        if len(tables) < len(operands) or len(placements) != 1:
            return None
        values, unknown = parts(operation(*np.broadcast_arrays(*(table.words for table in tables))))
        if not unknown.any() and (values == values[0]).all():
            return EXACT
        (placement,), words = placements, lifted(values & ~unknown, unknown)
        if (key := (placement, words.tobytes())) not in self._table_numbers:
            self._table_numbers[key] = number = len(self._shifts)
            self._shifts.append(Shift(frozenset(), 0))
            self._tables[number] = _Table(placement, words)
        return self._table_numbers[key]

    def _refine(self, op: str, bits: int, old_bits: int, linear: int, *values_and_shifts: int) -> int:
        if self._shifts[linear].precision >= min(bits, _ADDRESS_BITS):
            return linear
        operands = [_Operand(old_bits, *pair) for pair in zip(values_and_shifts[::2], values_and_shifts[1::2])]
        found = self._computed(_BINARY.get(op) or partial(_TRACKED.resize, bits=bits, signed=op == "sext"), operands)
        return linear if found is None else found

    def _of_addresses(
        self, op: str, bits: int, plain: Callable[..., Word], operands: tuple[Word, ...], detail: Any
    ) -> Word | None:
        result = super()._of_addresses(op, bits, plain, operands, detail)
        if result is None or is_plain(result) or not self._is_needed or not (op in _BINARY or op in _RESIZES):
            return result
        value, linear = value_and_shift(result)
        columns = [column for operand in operands for column in value_and_shift(operand)]
        return shifted(value, each(partial(self._refined, op, bits, self.width(operands[0])), linear, *columns))

    def _has_table(self, term: Term) -> bool:
        return term.op == "address" and term.detail[1] in self._tables

    def _word(self, bits: int, value: int, shift: int) -> Term:
        return self.constant(value, bits) if shift == EXACT else self.term("address", bits, (), (value, shift))

    def _piece(self, term: Term, start: int, bits: int) -> Term:
        if not self._has_table(term):
            return super()._piece(term, start, bits)
        operand, start = _Operand(term.bits, *term.detail), int(start)
        shift = self._computed(lambda word: _TRACKED.resize(_TRACKED.shr(word, start), bits), [operand])
        assert shift is not None
        return self._word(bits, (operand.value >> start) % (1 << bits), shift)

    def _joined(self, pieces: tuple[Term, ...]) -> Term:
        if self._tables and any(map(self._has_table, pieces)) and {p.op for p in pieces} <= {"const", "address"}:
            operands = [_Operand(p.bits, *(p.detail if p.op == "address" else (p.detail, EXACT))) for p in pieces]
            if (shift := self._computed(lambda *words: _TRACKED.join(np.stack(words, axis=-1)), operands)) is not None:
                value = sum(operand.value << (operand.bits * place) for place, operand in enumerate(operands))
                return self._word(sum(piece.bits for piece in pieces), value, shift)
        return super()._joined(pieces)

    def _check_descriptor(self, launch: int, value: int, shift: int) -> bool:
        """Whether it starts within a variable, and only its start moves, as that variable's does."""
        table = self._table(_Operand(64, value, shift))
        if table is None or (placement := table.placement) is None or placement.launch != launch:
            return False
        if not 0 <= Descriptor.of(value).start - _start(placement) < placement.size:
            return False
        values, unknown = parts(table.words)
        expected = np.uint64(value) + PLAIN.shr(_moves(placement), PIECE_BYTES.bit_length() - 1, signed=True)
        if ((unknown | values) & _SPARE_BITS).any():
            self.assumptions["wgmma ignores bits 14 and 15 of a descriptor, as Triton assumes"] = None
        return not ((unknown | (values ^ expected)) & ~_SPARE_BITS).any()

    def as_descriptor(self, a: Word, launch: int) -> Word:
        if (a := self.settle(a)).dtype == object:
            return a
        value, shifts = value_and_shift(a)
        is_valid = each(partial(self._is_descriptor, launch), value, shifts).all()
        return np.ascontiguousarray(value) if is_valid else shifted(value, self._unknown)

    def in_block(self, a: Word, ranks: Word) -> Word:
        """Each block's copy of a variable is an object of its own, and nothing says how far apart they lie."""

        def moved(number: int, rank: int) -> int:
            if (pointee := self.pointee(number)) is None or pointee.placement.space != "shared":
                return self._unknown
            (coefficients, precision), old = self._shifts[number], pointee.placement
            new = replace(old, address=in_block(old.address, rank))
            return self._number(Shift((coefficients - {(old, 1)}) | {(new, 1)}, precision))

        if (a := self.settle(a)).dtype == object:
            return super().in_block(a, ranks)
        value, shifts = value_and_shift(a)
        return shifted(super().in_block(np.ascontiguousarray(value), ranks), each(moved, shifts, ranks))
