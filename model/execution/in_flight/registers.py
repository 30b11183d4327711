"""The registers of warpgroup products (PTX ISA, "wgmma.fence" and "wgmma.wait_group").

Until its wait, nothing may touch a product's accumulator or write its A. Before it, a `wgmma.fence` must follow the
last access to either, unless that was by a product of the same shape to the same accumulator.

A `mov` between registers is no access. Compilers put them wherever they like, and the assembler makes the two one
register. So the marks of a register go with its value, and a proof states that it assumes this. A `mov` that replaces
the last copy of an accumulator in flight is a fault. For A it is only marked, since it may put the same value there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices
from ...errors import FaultKind
from ...ptx.syntax import Register
from ..chunk import Chunk

_Marks = NDArray[np.int32]
"""[kind, thread], or one column for all: times, of which 0 is never. They are replaced and never changed, so registers
can share them."""
_TOUCHED, _ACCUMULATED, _FED, _PRODUCT, _COPIED = range(5)
"""When an ordinary step last accessed it; when a product last took it as its accumulator, and as its A; the position
of that product; and whether a `mov` has copied it since."""
_MOVES = "a mov to or from the registers of a wgmma needs no fence and no wait, since the assembler resolves it"


class Move(NamedTuple):
    target: Register
    source: Register | None
    """None for a constant, or for pieces that are joined."""


class ProductRegisters:
    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self._blank: _Marks = np.zeros((5, 1), np.int32)
        self._marks: dict[Register, _Marks] = {}
        self._fenced, self._complete = np.zeros((2, chunk.count), np.int32)
        """For each thread, the time of its last fence, and that before which its products are complete."""
        self._shapes = np.unique([step.shape or "" for step in chunk.program.steps], return_inverse=True)[1]
        """For each position, a number for the shape of its step."""

    def fence(self, threads: Indices) -> None:
        self._fenced[threads] = self.chunk.time

    def complete(self, threads: Indices, times: Indices) -> None:
        self._complete[threads] = np.maximum(self._complete[threads], times)

    def _grouped(self, registers: Iterable[Register]) -> Iterable[tuple[_Marks, list[Register]]]:
        groups: dict[int, tuple[_Marks, list[Register]]] = {}
        for register in registers:
            marks = self._marks.get(register, self._blank)
            groups.setdefault(id(marks), (marks, []))[1].append(register)
        return groups.values()

    def _are_all(self, threads: Indices) -> bool:
        return len(threads) == self.chunk.count

    def _widened(self, marks: _Marks) -> _Marks:
        """A copy with a column for each thread."""
        return np.broadcast_to(marks, (len(marks), self.chunk.count)).copy()

    def _update(self, registers: Iterable[Register], threads: Indices, values: dict[int, int]) -> None:
        for marks, sharers in self._grouped(registers):
            changed, chosen = (marks.copy(), ...) if self._are_all(threads) else (self._widened(marks), threads)
            for kind, value in values.items():
                changed[kind][chosen] = value
            self._marks |= dict.fromkeys(sharers, changed)

    def _refuse(
        self, is_bad: NDArray[np.bool_], marks: _Marks, threads: Indices, complaint: Callable[[str], str]
    ) -> None:
        if is_bad.any():
            thread = threads[is_bad.argmax()]
            product = self.chunk.program.steps[marks[_PRODUCT, thread % marks.shape[1]]].instruction.location
            self.chunk.report(FaultKind.RACE, complaint(f"the wgmma at {product}"), thread)

    def _is_busy(self, marks: _Marks, kind: int, threads: Indices) -> NDArray[np.bool_]:
        return _of(marks, kind, threads) > self._complete.take(threads)

    def access(self, reads: Sequence[Register], writes: Sequence[Register], threads: Indices) -> None:
        """By an ordinary step."""
        for verb, registers, kinds in (("reads", reads, [_ACCUMULATED]), ("writes", writes, [_ACCUMULATED, _FED])):
            for marks, (register, *_) in self._grouped(registers):
                for kind in kinds:
                    self._refuse(self._is_busy(marks, kind, threads), marks, threads, _too_early(verb, register, kind))
        results = [
            register for register in reads if register in self._marks and self._marks[register][_ACCUMULATED].any()
        ]
        self._update(results, threads, {_TOUCHED: self.chunk.time})
        self._update(writes, threads, {_TOUCHED: self.chunk.time, _ACCUMULATED: 0, _FED: 0, _COPIED: 0})

    def move(self, move: Move, threads: Indices) -> None:
        self.chunk.remarks.assumptions[_MOVES] = None
        old = self._marks.get(move.target, self._blank)
        new = self._marks.get(move.source, self._blank) if move.source else self._blank
        if old is not new:
            # What is in flight may be replaced by itself, or once it lives on in another register.
            is_lost = self._is_busy(old, _ACCUMULATED, threads) & (_of(old, _COPIED, threads) == 0)
            is_lost &= ~self._is_busy(new, _ACCUMULATED, threads)
            self._refuse(is_lost, old, threads, _too_early("writes", move.target, _ACCUMULATED))
            is_lost = self._is_busy(old, _FED, threads) & (_of(old, _COPIED, threads) == 0)
            if (is_lost & ~self._is_busy(new, _FED, threads)).any():
                self.chunk.not_promised(f"this writes {move.target.name}, which is in the A of a wgmma in flight")
            merged = new
            if not self._are_all(threads):
                merged = self._widened(old)
                merged[:, threads] = new.take(threads, axis=1, mode="clip")
            self._marks[move.target] = merged
        if move.source and any(self._is_busy(new, kind, threads).any() for kind in (_ACCUMULATED, _FED)):
            self._update([move.source], threads, {_COPIED: 1})

    def start(self, accumulator: Sequence[Register], a: Sequence[Register], threads: Indices) -> None:
        """A product."""
        chunk, fenced = self.chunk, self._fenced[threads]
        if not fenced.all():
            chunk.report(FaultKind.RACE, "no wgmma.fence comes before this wgmma", threads[fenced.argmin()])
        for registers, is_accumulator in ((accumulator, True), (a, False)):
            for marks, (register, *_) in self._grouped(registers):
                is_other = ~self._has_same_shape(_of(marks, _PRODUCT, threads)) if is_accumulator else True
                verb = "accumulates in" if is_accumulator else "reads"
                is_early = self._is_busy(marks, _ACCUMULATED, threads) & is_other
                self._refuse(is_early, marks, threads, _too_early(verb, register, _ACCUMULATED))
                if is_accumulator:
                    self._refuse(self._is_busy(marks, _FED, threads), marks, threads, _too_early(verb, register, _FED))
                last = np.maximum(_of(marks, _TOUCHED, threads), _of(marks, _ACCUMULATED, threads) * is_other)
                if (is_unfenced := last > fenced).any():
                    detail = f"{verb} {register.name}, with no wgmma.fence after the last access to that register"
                    chunk.report(FaultKind.RACE, detail, threads[is_unfenced.argmax()])
        self._update(
            accumulator, threads, {_TOUCHED: 0, _ACCUMULATED: chunk.time, _PRODUCT: chunk.position, _COPIED: 0}
        )
        self._update(a, threads, {_FED: chunk.time, _PRODUCT: chunk.position, _COPIED: 0})

    def _has_same_shape(self, positions: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._shapes.take(positions) == self._shapes[self.chunk.position]


def _of(marks: _Marks, kind: int, threads: Indices) -> NDArray[np.int32]:
    return marks[kind].take(threads, mode="clip")


def _too_early(verb: str, register: Register, kind: int) -> Callable[[str], str]:
    role = "accumulator" if kind == _ACCUMULATED else "A"
    return lambda product: f"{verb} {register.name}, which is in the {role} of {product}, before a wait for that"
