"""The word operations on handles. Numbers and addresses are left to the domain of terms.

Every step is taken by the ordinary machine, so accesses and races are checked as in any run. A branch or an address
that depends on data ends the run. Invariant: no unwritten bit is taken for written.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import prod

import numpy as np
from numpy.typing import NDArray

from ......model.arrays import Indices, Word
from ......model.domains.placement import Placement
from ......model.domains.storage import ByteStorage
from ......model.domains.words import PLAIN, Domain, Function, Storage, constant, is_plain
from ......model.errors import Fault, FaultKind
from .....deadline import GaveUp
from ...words.descriptors import DescribedWords
from .arrays import (
    HANDLES,
    SUM_COLUMNS,
    SUMS,
    as_words,
    first_handle,
    is_data,
    packed,
    piece_count,
    sum_columns,
    unpacked,
)
from .handles import BINDING, WHOLE, Buffer, Handles, Operation, Trait
from .memory import Cells, Start
from .sums import Kind, Open, Sums
from .tables import groups


class _Storage(Storage):
    def __init__(self, words: HandleWords, size: int, start: Start, numbers: Storage | None = None) -> None:
        """`numbers` has what it starts with, if that is plain. It serves until anything else is stored."""
        self._words = words
        self._numbers = numbers
        self._cells = Cells(words.handles, size, start)

    def read(self, offsets: Indices, bits: int) -> Word:
        if self._numbers is not None and self._cells.is_untouched:
            return self._numbers.read(offsets, bits)
        words, found = self._words, self._cells.read(offsets.ravel(), bits)
        if found.ndim > 1:
            return words.join(as_words(found, (*offsets.shape, -1)))
        return words.settle(as_words(found, offsets.shape))

    def write(self, offsets: Indices, words: Word) -> None:
        if self._numbers is not None and self._cells.is_untouched and is_plain(words):
            return self._numbers.write(offsets, words)
        words = np.broadcast_to(self._words.lift(words), offsets.shape)
        self._cells.write(offsets.ravel(), self._words.flat(words))

    def read_all(self, start: int, size: int, bits: int) -> Word:
        return self._words.on_demand(lambda at: self.read(start + at * (bits // 8), bits), size * 8 // bits, bits)


class HandleWords(Domain):
    def __init__(self, check_time: Callable[[], None], has_secrets: bool) -> None:
        self.terms = DescribedWords(check_time)
        self.handles = Handles(self.terms)
        self.sums = Sums(self.handles)
        self._has_secrets = has_secrets
        self._kinds: list[Kind] = []
        self._readers: list[Callable[[Indices], Word]] = []

    # From one form to another.

    def flat(self, a: Word) -> Indices:
        """Its handles, along one axis."""
        if not is_data(a):
            return self.handles.of_known(a)
        if a.dtype == HANDLES:
            return a.view(np.int64).ravel()
        if a.dtype != SUMS:
            return self.handles.joined(self.flat(unpacked(a)).reshape(a.size, -1))
        (rest, left, right, kinds, sources), handles = sum_columns(a), np.empty(a.size, np.int64)
        for kind, chosen in groups(kinds):
            columns = (column[chosen] for column in (rest, left, right))
            handles[chosen] = self.sums.closed(Open(self._kinds[kind], sources.item(0), *columns))
        return handles

    def from_sums(self, sums: Open, shape: tuple[int, ...]) -> Word:
        if sums.kind not in self._kinds:
            self._kinds.append(sums.kind)
        rows = np.empty((prod(shape), SUM_COLUMNS), np.int64)
        rows[:, 0], rows[:, 1], rows[:, 2] = sums.rest, sums.left, sums.right
        rows[:, 3], rows[:, 4] = self._kinds.index(sums.kind), sums.sources
        return rows.view(SUMS).reshape(shape)

    def as_sums(self, a: Word, kind: Kind) -> Open | None:
        """None unless there are sums of this kind among its words."""
        if a.dtype != SUMS:
            return self.sums.opened(self.flat(a), kind) if is_data(a) else None
        rest, left, right, kinds, sources = sum_columns(a)
        if kind not in self._kinds or np.count_nonzero(kinds != self._kinds.index(kind)):
            return None
        return Open(kind, sources.item(0), rest, left, right)

    def lift(self, a: Word) -> Word:
        return a if a.dtype == HANDLES else as_words(self.flat(a), a.shape)

    def settle(self, a: Word) -> Word:
        if not is_data(a):
            return self._from_terms(self.terms.settle(a))
        if not a.size or a.itemsize % SUMS.itemsize == 0 or not self.handles.template(first_handle(a)).is_known:
            return a
        pieces = a if a.dtype == HANDLES else unpacked(a)
        if (known := self.handles.known(self.flat(pieces))) is None:
            return a
        known = known.reshape(pieces.shape)
        return known if pieces is a else self.settle(self.terms.join(known))

    def _from_terms(self, a: Word) -> Word:
        return self.lift(a) if a.dtype == object else a

    def _to_terms(self, a: Word) -> Word:
        if not is_data(a := self.settle(a)):
            return a
        return np.array(list(map(self.handles.as_term, self.flat(a).tolist())), object).reshape(a.shape)

    def width(self, a: Word) -> int:
        if not is_data(a):
            return self.terms.width(a)
        return self.handles.template(first_handle(a)).term.bits * piece_count(a)

    # Memory.

    def _whole(self, family: Buffer, binding: int, bits: int, shape: tuple[int, ...]) -> Word:
        handle = self.handles.base(self.terms.term(WHOLE, bits, (), family)) | binding
        return np.broadcast_to(as_words(np.array([handle]), (1,)), shape or (1,)).reshape(shape)

    def _whole_of(self, a: Word) -> Buffer | None:
        if a.dtype != HANDLES:
            return None
        term = self.handles.template(first_handle(a)).term
        return term.detail if term.op == WHOLE else None

    def on_demand(self, read: Callable[[Indices], Word], count: int, bits: int) -> Word:
        """Words that only `elements` can look into."""
        self._readers.append(read)
        return self._whole(Buffer("", bits // 8, count, False), len(self._readers) - 1, bits, (count,))

    def elements(self, output: Word, indices: Indices) -> Indices:
        """The handles of an outcome's words, at these flat indices."""
        if self._whole_of(output) is None:
            return self.flat(output.reshape(-1)[indices])
        return self.flat(self._readers[first_handle(output) & BINDING](indices))

    def contents(self, buffer: Buffer, shape: tuple[int, ...]) -> Word:
        """For `storage` alone, which works them out as they are read."""
        return self._whole(buffer, 0, 8 * buffer.element_bytes, shape)

    def read_from(self, buffer: Buffer, offsets: Indices, bits: int) -> Indices:
        return offsets + self.handles.base(self.handles.hole(buffer, bits))

    def blank(self, name: str, zeros: Word) -> Word:
        return self.contents(Buffer(name, zeros.itemsize, zeros.size, is_blank=True), zeros.shape)

    def storage(self, content: Word | int) -> Storage:
        if isinstance(content, int):
            return _Storage(self, content, lambda offsets, bits: self.flat(self.unwritten(bits, len(offsets))))
        size = content.size * self.width(content) // 8
        if is_plain(content):
            numbers = ByteStorage.holding(content)
            return _Storage(self, size, lambda offsets, bits: self.flat(numbers.read(offsets, bits)), numbers)
        if (buffer := self._whole_of(content)) is not None:
            return _Storage(self, size, partial(self.read_from, buffer))
        storage = self.storage(size)
        storage.write(np.arange(0, size, self.width(content) // 8), content.ravel())
        return storage

    # Unwritten and secret bits.

    def unwritten(self, bits: int, count: int) -> Word:
        return as_words(np.full(count, self.handles.base(self.terms.term("unwritten", bits))), (count,))

    def wholly_unwritten(self, a: Word) -> NDArray[np.bool_]:
        if not is_data(a) or a.dtype == SUMS:
            return np.zeros(a.shape, bool)
        if a.dtype != HANDLES:
            return np.asarray(self.wholly_unwritten(unpacked(a)).all(axis=-1))
        return a.view(np.int64) == first_handle(self.unwritten(self.width(a), 1))

    def first_unwritten(self, a: Word) -> int | None:
        found = [] if self._whole_of(a) else np.flatnonzero(self.wholly_unwritten(a))
        return int(found[0]) if len(found) else None

    def require(self, kind: FaultKind, words: Word, fault: Callable[[int], Fault]) -> None:
        if not is_data(words):
            return
        if kind is FaultKind.SECRET:
            if self._has_secrets:
                raise GaveUp("a division may depend on a secret")
            return
        pieces = unpacked(words)
        handles = sum_columns(pieces)[0] if pieces.dtype == SUMS else self.flat(pieces)
        if len(found := np.flatnonzero(self.handles.have(handles, Trait.UNWRITTEN))):
            raise fault(found.item(0) // pieces.shape[-1])

    def same(self, a: Word, b: Word) -> NDArray[np.bool_]:
        if is_plain(a) and is_plain(b):
            return a == b
        ours, theirs = self.lift(a).view(np.int64), self.lift(b).view(np.int64)
        return (ours == theirs) & ~self.handles.have(ours, Trait.UNWRITTEN | Trait.LOOSE)

    def dependence(self, a: Word) -> str:
        return "the inputs" if is_data(a) else "where buffers and variables lie"

    # Addresses.

    def opaque(self, a: Word) -> Word:
        return self.lift(self.terms.opaque(a))

    def revealed(self, a: Word) -> Word:
        return self.terms.revealed(self._to_terms(a))

    def placed(self, address: Word, placement: Placement) -> Word:
        return self.terms.placed(address, placement)

    def as_address(self, a: Word, space: str, offset: int, launch: int) -> Word:
        return a if is_data(a := self.settle(a)) else self.terms.as_address(a, space, offset, launch)

    def as_pointer(self, a: Word) -> Word:
        return self._from_terms(self.terms.as_pointer(self._to_terms(a)))

    def as_descriptor(self, a: Word, launch: int) -> Word:
        return a if is_data(a := self.settle(a)) else self.terms.as_descriptor(a, launch)

    def in_block(self, a: Word, ranks: Word) -> Word:
        return self._from_terms(self.terms.in_block(self._to_terms(a), ranks))

    # Operations.

    @staticmethod
    def _spread(a: Word, shape: tuple[int, ...]) -> Word:
        return a if a.size == 1 or a.shape == shape else np.broadcast_to(a, shape)

    def computed(self, key: Hashable, operation: Operation, *operands: Word, folds: bool = True) -> Word:
        if folds and not any(map(is_data, operands)):
            return self._from_terms(operation(*operands))
        if len(operands) == 1:
            handles = self.handles.computed(key, operation, self.flat(operands[0]), folds=folds)
            return self.settle(as_words(handles, operands[0].shape))
        arrays = list(map(self.lift, operands))
        shape = np.broadcast_shapes(*(a.shape for a in arrays))
        flat = (self.flat(self._spread(a, shape)) for a in arrays)
        return self.settle(as_words(self.handles.computed(key, operation, *flat, folds=folds), shape))

    def _binary(self, name: str, a: Word, b: Word | int, *options: bool) -> Word:
        operation = getattr(self.terms, name)
        return self.computed((name, *options), lambda x, y: operation(x, y, *options), a, self.like(a, b))

    def add(self, a: Word, b: Word | int) -> Word:
        return self._binary("add", a, b)

    def sub(self, a: Word, b: Word | int) -> Word:
        return self._binary("sub", a, b)

    def mul(self, a: Word, b: Word | int) -> Word:
        return self._binary("mul", a, b)

    def mul_high(self, a: Word, b: Word, signed: bool) -> Word:
        return self._binary("mul_high", a, b, signed)

    def and_(self, a: Word, b: Word | int) -> Word:
        return self._binary("and_", a, b)

    def or_(self, a: Word, b: Word | int) -> Word:
        return self._binary("or_", a, b)

    def xor(self, a: Word, b: Word | int) -> Word:
        return self._binary("xor", a, b)

    def shl(self, a: Word, amount: Word | int) -> Word:
        return self._binary("shl", a, amount)

    def shr(self, a: Word, amount: Word | int, signed: bool = False) -> Word:
        amount = self.like(a, amount)
        if is_data(a) and piece_count(a) > 1 and not signed and is_plain(amount) and amount.size == 1:
            pieces, bits = unpacked(a), self.width(a) // piece_count(a)
            if (moved := amount.item() // bits) * bits == amount.item() < self.width(a) and pieces.dtype == HANDLES:
                zeros = np.broadcast_to(self.lift(constant(0, bits)), (*a.shape, moved))
                return self.join(np.concatenate([pieces[..., moved:], zeros], axis=-1))
        return self._binary("shr", a, amount, signed)

    def field(self, a: Word, start: int, length: int, signed: bool = False) -> Word:
        if is_data(a) and piece_count(a) * length == self.width(a) and start % length == 0:
            return self.resize(self.settle(unpacked(a)[..., start // length]), self.width(a), signed)
        return super().field(a, start, length, signed)

    def less(self, a: Word, b: Word | int, signed: bool = False) -> Word:
        return self._binary("less", a, b, signed)

    def equal(self, a: Word, b: Word | int) -> Word:
        return self._binary("equal", a, b)

    def resize(self, a: Word, bits: int, signed: bool = False) -> Word:
        if bits == self.width(a):
            return a
        if is_data(a) and piece_count(a) * bits == self.width(a):
            return self.settle(unpacked(a)[..., 0])
        return self.computed(("resize", bits, signed), lambda x: self.terms.resize(x, bits, signed), a)

    def select(self, condition: Word, a: Word, b: Word | int) -> Word:
        b = self.like(a, b)
        if not is_plain(condition) or not (is_data(a) or is_data(b)):
            return self.computed("select", self.terms.select, condition, a, b)
        if a.dtype != b.dtype:
            a, b = self.lift(a), self.lift(b)
        return self.settle(np.where(condition, a, b))

    def apply(self, function: Function, *arguments: Word) -> Word:
        return self.computed(function, partial(self.terms.apply, function), *arguments)

    def split(self, a: Word, bits: int) -> Word:
        if not is_data(a):
            return self._from_terms(self.terms.split(a, bits))
        if self.width(a) == bits:
            return a[..., None]
        if self.width(a) // piece_count(a) == bits:
            return unpacked(a)
        if self.width(a) // piece_count(a) > bits:
            pieces = self.handles.pieces(self.flat(unpacked(a)), bits)
        else:
            pieces = self.handles.joined(self.flat(unpacked(a)).reshape(a.size * self.width(a) // bits, -1))
        return as_words(np.ascontiguousarray(pieces), (*a.shape, -1))

    def join(self, pieces: Word) -> Word:
        if not is_data(pieces):
            return self.settle(self.terms.join(pieces))
        if piece_count(pieces) > 1:
            pieces = self.lift(pieces)
        if pieces.dtype == HANDLES and self.handles.template(first_handle(pieces)).family is None:
            # The pieces of an address are known only together.
            return self.settle(self.lift(packed(pieces)))
        return self.settle(packed(pieces))

    def stack(self, words: Sequence[Word]) -> Word:
        if len({word.dtype for word in words}) > 1 or not (is_plain(words[0]) or is_data(words[0])):
            words = list(map(self.lift, words))
        return PLAIN.stack(words)
