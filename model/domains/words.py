"""The word operations in which every instruction's meaning is written, and their numpy implementation.

A word array holds one machine word per element. A plain array has an unsigned dtype (bool for predicates); signedness
belongs to the operation. Subclasses of `Words` add *lifted* arrays, whose elements also carry unwritten bits or are
symbolic terms. Lifted arrays are numpy arrays too, so moving data between lanes is ordinary indexing in every domain.
An array of shape (1,) stands for the same value in all threads.

Invariant: on plain words every domain gives the bits that `PLAIN` gives. So an instruction may use `PLAIN` wherever its
operands are plain, and a recording that checks the emulator checks the meaning that the prover reads.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..arrays import SIGNED, UNSIGNED, Indices, Word, contiguous, is_traced
from ..errors import Fault, FaultKind
from ..numerics.products import FloatProduct
from .placement import RANK_MASK, RANK_SHIFT, Placement

_WIDTH = {dtype: bits for bits, dtype in UNSIGNED.items()}


@cache
def constant(value: int, bits: int) -> Word:
    word = np.array([value & ((1 << bits) - 1)], UNSIGNED[bits])
    word.flags.writeable = False
    return word


def is_plain(word: Word) -> bool:
    return word.dtype in _WIDTH


def as_signed(word: Word) -> Word:
    return word.view(SIGNED[8 * word.itemsize])


@dataclass(frozen=True)
class Function:
    """An element-wise operation that exists on plain words only. Other domains treat its result as a black box.

    Where `compute` is a frozen record, as for all floating-point operations, equal operations are equal functions.
    """

    name: str
    bits: int
    compute: Callable[..., Word]

    def __hash__(self) -> int:
        """A run on symbols asks for it at every term, and that of a nested record is slow."""
        return hash(self.name)


class Storage:
    """Bytes that are read and written as aligned little-endian words."""

    def read(self, offsets: Indices, bits: int) -> Word:
        raise NotImplementedError

    def write(self, offsets: Indices, words: Word) -> None:
        raise NotImplementedError

    def repeats_every(self, step: int) -> bool:
        """Whether it is known to hold the same at any two offsets that are a multiple of this apart."""
        return False

    def read_all(self, start: int, size: int, bits: int) -> Word:
        """So many bytes, from this offset on."""
        return self.read(np.arange(start, start + size, bits // 8), bits)

    def read_vectors(self, offsets: Indices, bits: int, count: int) -> Word:
        """[offset, word], for vectors that are aligned to their size."""
        return self.read(word_offsets(offsets, bits, count), bits)

    def write_vectors(self, offsets: Indices, words: Word, bits: int) -> None:
        self.write(word_offsets(offsets, bits, words.shape[1]), words)


def word_offsets(offsets: Indices, bits: int, count: int) -> Indices:
    return offsets[:, None] + np.arange(0, count * bits // 8, bits // 8)


class Words:
    """Arithmetic modulo 2^width. A Python integer as second operand takes the width of the first."""

    def width(self, a: Word) -> int:
        return _WIDTH[a.dtype]

    def like(self, a: Word, b: Word | int) -> Word:
        return constant(b, self.width(a)) if isinstance(b, int) else b

    def add(self, a: Word, b: Word | int) -> Word:
        return a + self.like(a, b)

    def sub(self, a: Word, b: Word | int) -> Word:
        return a - self.like(a, b)

    def mul(self, a: Word, b: Word | int) -> Word:
        return a * self.like(a, b)

    def mul_high(self, a: Word, b: Word, signed: bool) -> Word:
        """The upper half of the double-width product."""
        bits = self.width(a)
        if bits < 64:
            product = self.mul(self.resize(a, 2 * bits, signed), self.resize(b, 2 * bits, signed))
            return self.resize(self.shr(product, bits, signed), bits)
        a_low, a_high, b_low, b_high = a & 0xFFFFFFFF, a >> 32, b & 0xFFFFFFFF, b >> 32
        middle = a_high * b_low + ((a_low * b_low) >> 32)
        high = a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & 0xFFFFFFFF)) >> 32)
        if signed:
            # A negative factor, read as unsigned, is 2^64 too large, which adds the other factor to the upper half.
            return high - (a >> 63) * b - (b >> 63) * a
        return high

    def and_(self, a: Word, b: Word | int) -> Word:
        return a & self.like(a, b)

    def or_(self, a: Word, b: Word | int) -> Word:
        return a | self.like(a, b)

    def xor(self, a: Word, b: Word | int) -> Word:
        return a ^ self.like(a, b)

    def shl(self, a: Word, amount: Word | int) -> Word:
        """The amount is unsigned; from the width up, every bit is shifted out."""
        return a << self.like(a, amount)

    def shr(self, a: Word, amount: Word | int, signed: bool = False) -> Word:
        amount, top = self.like(a, amount), 8 * a.itemsize - 1
        if not signed:
            return a >> amount
        return (as_signed(a) >> as_signed(np.minimum(amount, top))).view(a.dtype)

    def resize(self, a: Word, bits: int, signed: bool = False) -> Word:
        """Keeps the low bits, or extends with zeros or with the sign."""
        if bits == 1:
            return (a & 1).astype(bool)
        return (as_signed(a) if signed else a).astype(UNSIGNED[bits], copy=False)

    def less(self, a: Word, b: Word | int, signed: bool = False) -> Word:
        b = self.like(a, b)
        return as_signed(a) < as_signed(b) if signed else a < b

    def equal(self, a: Word, b: Word | int) -> Word:
        return a == self.like(a, b)

    def select(self, condition: Word, a: Word, b: Word | int) -> Word:
        b = self.like(a, b)
        if condition.shape == (1,) and a.shape == b.shape and not is_traced(condition):
            return a if condition[0] else b
        return np.where(condition, a, b)

    def split(self, a: Word, bits: int) -> Word:
        """Cuts each word into pieces of at least a byte, lowest first, along a new last axis."""
        return contiguous(a)[..., None].view(UNSIGNED[bits])

    def join(self, pieces: Word) -> Word:
        """The inverse of `split`."""
        return contiguous(pieces).view(UNSIGNED[self.width(pieces) * pieces.shape[-1]])[..., 0]

    def stack(self, words: Sequence[Word]) -> Word:
        """Sets words of one width side by side along a new last axis."""
        if len({word.shape for word in words}) > 1:
            words = np.broadcast_arrays(*words)
        return np.concatenate([word[..., None] for word in words], axis=-1)

    def matmul(self, a: Word, b: Word, a_signed: bool, b_signed: bool) -> Word:
        """Products of byte matrices over the last two axes, as 32-bit words."""
        # Every partial sum is an integer below k * 255^2 <= 2^24 for k <= 256, so float32 BLAS is exact.
        assert a.shape[-1] <= 256
        left = (as_signed(a) if a_signed else a).astype(np.float32)
        right = (as_signed(b) if b_signed else b).astype(np.float32)
        return (left @ right).astype(np.int32).view(np.uint32)

    def float_matmul(self, product: FloatProduct, a: Word, b: Word, c: Word) -> Word:
        """A B + C for stacks of matrices [product, row, column]."""
        return product(a, b, c)

    def apply(self, function: Function, *arguments: Word) -> Word:
        return function.compute(*arguments)

    # The rest is derived from the operations above, so no domain needs to override it.

    def not_(self, a: Word) -> Word:
        return self.xor(a, -1)

    def neg(self, a: Word) -> Word:
        return self.sub(self.like(a, 0), a)

    def minimum(self, a: Word, b: Word | int, signed: bool = False) -> Word:
        return self.select(self.less(a, b, signed), a, b)

    def maximum(self, a: Word, b: Word | int, signed: bool = False) -> Word:
        return self.select(self.less(a, b, signed), self.like(a, b), a)

    def clamp(self, a: Word, low: int, high: int) -> Word:
        """Limits a signed word to [low, high]."""
        return self.minimum(self.maximum(a, low, True), high, True)

    def field(self, a: Word, start: int, length: int, signed: bool = False) -> Word:
        """Bits start to start + length - 1, extended to the width of `a`."""
        spare = self.width(a) - length
        return self.shr(self.shl(a, spare - start), spare, signed)


PLAIN = Words()


class Domain(Words):
    """Word operations on plain and lifted arrays alike, with what the executor needs to keep them in a machine."""

    follows_one_schedule = False
    """If so, a result that depends on the order of the threads is marked. Otherwise it ends the run."""
    follows_all_paths = False
    """If so, the machine's memory takes addresses that are terms."""
    reorders_float_sums = False
    """If so, atomic additions of floats count as commuting, and the domain answers for their rounding."""

    def lift(self, a: Word) -> Word:
        raise NotImplementedError

    def settle(self, a: Word) -> Word:
        """The plain form of `a` if all of it is known, else `a`."""
        raise NotImplementedError

    def unwritten(self, bits: int, count: int) -> Word:
        """Words that nothing has written."""
        raise NotImplementedError

    def unwritten_register(self, name: str, bits: int) -> Word:
        """What a register holds before it is written."""
        return self.unwritten(bits, 1)

    def origin(self, a: Word, index: int) -> str:
        """What to add to a fault about the word at this flat index, in a domain that knows where its bits came from."""
        return ""

    def first_unwritten(self, a: Word) -> int | None:
        """The flat index of a word that certainly has an unwritten bit."""
        raise NotImplementedError

    def wholly_unwritten(self, a: Word) -> NDArray[np.bool_]:
        """Which words have no written bit."""
        raise NotImplementedError

    def blank(self, name: str, zeros: Word) -> Word:
        """What an output starts with, if its case does not say."""
        return zeros

    def opaque(self, a: Word) -> Word:
        """Plain words that a kernel may move but not use. They count as unwritten."""
        raise NotImplementedError

    def revealed(self, a: Word) -> Word:
        """The plain words behind opaque ones, or behind addresses as the emulator has them. Other terms give zero."""
        raise NotImplementedError

    def placed(self, address: Word, placement: Placement) -> Word:
        """An address that moves with this buffer or variable, in a domain that does not rely on where it lies."""
        return address

    def as_address(self, a: Word, space: str, offset: int, launch: int) -> Word:
        """The plain form of `a`, if `a + offset` names the same bytes for that launch wherever everything lies."""
        return a

    def as_pointer(self, a: Word) -> Word:
        """Generic addresses, each plain if it is null or points into the same state space wherever everything lies."""
        return a

    def as_descriptor(self, a: Word, launch: int) -> Word:
        """The plain form of `a`, if as a matrix descriptor it names the same bytes wherever everything lies."""
        return a

    def in_block(self, a: Word, ranks: Word) -> Word:
        """Shared addresses, generic or not, of the same bytes in the blocks of these ranks. `ranks` are plain."""
        w, bits = PLAIN if is_plain(a) else self, self.width(a)
        return w.or_(w.and_(a, ~RANK_MASK), PLAIN.shl(PLAIN.resize(ranks, bits), RANK_SHIFT))

    def dependence(self, a: Word) -> str:
        """What keeps these words from being plain, in a domain of symbols."""
        raise NotImplementedError

    def require(self, kind: FaultKind, words: Word, fault: Callable[[int], Fault]) -> None:
        """The words may have no unwritten bit, or no secret one. `fault` describes the word at a flat index.

        The executor has looked for certain faults. A domain of symbols must go on to show that no input gives one.
        """

    def mark_secret(self, storage: Storage, secret: Sequence[range]) -> None:
        """These bytes of a buffer's new storage, in a domain that tracks secrets."""

    def first_secret(self, a: Word) -> int | None:
        """The flat index of a word that depends on a secret, in a domain that tracks them."""
        return None

    def same(self, a: Word, b: Word) -> NDArray[np.bool_]:
        """Which words are certainly equal, whatever the inputs."""
        return a == b if a.dtype == b.dtype else self.lift(a) == self.lift(b)

    def storage(self, content: Word | int) -> Storage:
        """Memory that holds the given words, or that many unwritten bytes."""
        raise NotImplementedError

    def stack(self, words: Sequence[Word]) -> Word:
        return PLAIN.stack(words if all(map(is_plain, words)) else [self.lift(word) for word in words])
