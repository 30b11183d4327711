"""The prover's domain: the word operations, recorded as a graph of terms.

Only what depends on the inputs becomes a term. Equal operations on equal terms are one term.

Invariant: a term has, on every input, the value that the emulator's word has. All that is folded here is constants,
an operand that decides its operation alone, and pieces that are cut from a word and joined again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....model.arrays import UNSIGNED, Indices, Word
from .....model.domains.storage import ByteStorage
from .....model.domains.words import PLAIN, Domain, Function, Storage, is_plain
from .....model.errors import Fault, FaultKind
from .....model.numerics.products import FloatProduct
from .....model.pages import is_constant
from ....deadline import GaveUp
from .commuting import are_commuted

MAX_SYMBOLIC_ELEMENTS = 1 << 21
_ABSORBING = {"mul": 0, "mul_high": 0, "and": 0, "or": -1}
"""The operand that decides each of these operations alone, even if the other is unwritten."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Term:
    """One word. `detail` depends on `op`:

    const: the value. input: (buffer, flat index). shl, shr, sar, extract: the distance in bits. less, mul_high,
    vector: whether signed, or None if its product keeps too few bits to tell. dot: (row, column) in its product.
    apply: the `Function`. float_dot, whose arguments are a row, a column and an element of C: (row, column,
    `FloatProduct`). blank, which is what an output held before: (buffer, flat index, a number for that copy of the
    buffer). address: see `placement.py`. unwritten: the bits of an opaque word, if it is one. Otherwise None.
    """

    op: str
    bits: int
    args: tuple[Term, ...]
    detail: Any


_set_op, _set_bits, _set_args, _set_detail = (vars(Term)[name].__set__ for name in ("op", "bits", "args", "detail"))


class Requirement(NamedTuple):
    """As `Domain.require` got it."""

    kind: FaultKind
    terms: Word
    fault: Callable[[int], Fault]


AMX_REGISTERS = ""
"""The name of a blank that is no buffer."""


def describe_blank(name: str) -> str:
    if name == AMX_REGISTERS:
        return "what AMX's registers hold before the call"
    return f"what {name} holds before the launch, which the case does not say (data = 0 says zeros)"


def _each(make: Callable[..., Any], *arrays: Word) -> Word:
    return np.asarray(np.frompyfunc(make, len(arrays), 1)(*arrays), object)


def _each_row(make: Callable[[tuple[Term, ...]], Term], rows: Word) -> Word:
    made = [make(tuple(row)) for row in rows.reshape(-1, rows.shape[-1]).tolist()]
    return np.array(made, object).reshape(rows.shape[:-1])


class _TermStorage(Storage):
    """Each byte has the word that was last written over it, and that word's size. Words lie at multiples of their size.

    So if all bytes of an aligned word have its size, one write left them all, and nothing need be cut or joined.
    """

    def __init__(self, words: SymbolicWords, content: Word) -> None:
        self._words = words
        size = words.width(content) // 8 if content.size else 1
        self._holders = words.lift(content).ravel().repeat(size)
        self._sizes = np.full(len(self._holders), size, np.uint8)

    def read(self, offsets: Indices, bits: int) -> Word:
        words, size = self._words, bits // 8
        places = offsets[..., None] + np.arange(size)
        sizes = self._sizes[places]
        if (sizes == size).all() and not (offsets & (size - 1)).any():
            return words.settle(self._holders[offsets])
        pieces = _each(words.byte_of, self._holders[places], places % sizes)
        return words.settle(words.join(pieces))

    def write(self, offsets: Indices, words: Word) -> None:
        size = self._words.width(words) // 8
        places, terms = offsets[..., None] + np.arange(size), self._words.lift(words)
        # Cutting also takes from an opaque word the bits that it keeps.
        if (offsets & (size - 1)).any() or any(term.op == "unwritten" for term in terms.flat):
            self._holders[places], self._sizes[places] = self._words.split(terms, 8), 1
        else:
            self._holders[places], self._sizes[places] = terms[..., None], size


class _ConstantStorage(Storage):
    """A buffer that starts as one word, over and over. It takes no memory until it is written."""

    def __init__(self, words: SymbolicWords, content: Word) -> None:
        self._words = words
        self._content = content
        self._numbers = ByteStorage.holding(content)
        self._terms: Storage | None = None

    def repeats_every(self, step: int) -> bool:
        return self._terms is None and step % self._content.itemsize == 0

    def read(self, offsets: Indices, bits: int) -> Word:
        return (self._terms or self._numbers).read(offsets, bits)

    def write(self, offsets: Indices, words: Word) -> None:
        if self._content.size > MAX_SYMBOLIC_ELEMENTS:
            raise GaveUp(f"a proof covers no store to a buffer of more than {MAX_SYMBOLIC_ELEMENTS:,} elements")
        self._terms = self._terms or self._words.storage(self._content.copy())
        self._terms.write(offsets, words)


class SymbolicWords(Domain):
    def __init__(self, check_time: Callable[[], None] = lambda: None) -> None:
        self._terms: list[Term] = []
        self._by_parts: dict[tuple[Any, ...], Term] = {}
        self.applications: dict[Function, dict[tuple[Term, ...], Term]] = defaultdict(dict)
        """The terms that apply each function, by their arguments. They are most of the terms of a kernel on floats."""
        self.check_time = check_time
        self.requirements: list[Requirement] = []
        self.forbidden: dict[Term, Callable[[], Fault]] = {}
        """Bits that a proof must show to be clear on every input, each with the first fault that it allows."""
        self._blanks = 0

    @property
    def terms(self) -> tuple[Term, ...]:
        """All of them, each after its arguments."""
        return tuple(self._terms)

    def term(self, op: str, bits: int, args: tuple[Term, ...] = (), detail: Any = None) -> Term:
        table: dict[Any, Term]
        table, key = (self.applications[detail], args) if op == "apply" else (self._by_parts, (op, bits, args, detail))
        if (found := table.get(key)) is None:
            found = table[key] = self.new_term(op, bits, args, detail)
        return found

    def new_term(self, op: str, bits: int, args: tuple[Term, ...], detail: Any) -> Term:
        """Only for one that is not in its table, and is then entered there."""
        self._terms.append(term := object.__new__(Term))
        # The constructor of a frozen class takes twice as long.
        _set_op(term, op)
        _set_bits(term, bits)
        _set_args(term, args)
        _set_detail(term, detail)
        if not len(self._terms) % 4096:
            self.check_time()
        return term

    def constant(self, value: int, bits: int) -> Term:
        return self.term("const", bits, (), value & ((1 << bits) - 1))

    # The operations from here to `forbid` are on single terms, and drop an operand that changes nothing.

    def both(self, a: Term, b: Term) -> Term:
        ones = self.constant(-1, a.bits)
        return b if a is ones else a if b is ones else self._folded("and", a.bits, PLAIN.and_, (a, b), None)

    def either(self, a: Term, b: Term) -> Term:
        zero = self.constant(0, a.bits)
        return b if a is zero else a if b is zero else self._folded("or", a.bits, PLAIN.or_, (a, b), None)

    def negated(self, bit: Term) -> Term:
        one = self.constant(1, 1)
        if bit.op == "xor" and bit.args[1] is one:
            return bit.args[0]
        return self._folded("xor", 1, PLAIN.xor, (bit, one), None)

    def choice(self, test: Term, a: Term, b: Term) -> Term:
        """Only for a test that is shown to have no unwritten or secret bit wherever the result is used."""
        if test.op == "const" or a is b:
            return a if test.detail or a is b else b
        if test.op == "xor" and test.args[1] is self.constant(1, 1):
            test, a, b = test.args[0], b, a
        return self.term("select", a.bits, (test, a, b))

    def choices(self, tests: Word, a: Word, b: Word) -> Word:
        """`choice` on arrays."""
        return _each(self.choice, self.lift(tests), self.lift(a), self.lift(b))

    def sum(self, a: Term, b: Term, sign: int = 1) -> Term:
        zero = self.constant(0, a.bits)
        if b is zero or (a is zero and sign > 0):
            return a if b is zero else b
        op, plain = ("add", PLAIN.add) if sign > 0 else ("sub", PLAIN.sub)
        return self._folded(op, a.bits, plain, (a, b), None)

    def resized(self, a: Term, bits: int, signed: bool = False) -> Term:
        return self.lift(self.resize(np.array([a], object), bits, signed))[0]

    def below(self, a: Term, b: Term) -> Term:
        """Unsigned."""
        if b is self.constant(0, b.bits):
            return self.constant(0, 1)
        return self._folded("less", 1, PLAIN.less, (a, b), False)

    def same_value(self, a: Term, b: Term) -> Term:
        return self._folded("equal", 1, PLAIN.equal, (a, b), None)

    def forbid(self, bit: Term, fault: Callable[[], Fault]) -> None:
        if bit is not self.constant(0, 1):
            self.forbidden.setdefault(bit, fault)

    def inputs(self, name: str, shape: tuple[int, ...], bits: int) -> Word:
        return _each(
            lambda index: self.term("input", bits, (), (name, index)), np.arange(np.prod(shape)).reshape(shape)
        )

    def blank(self, name: str, zeros: Word) -> Word:
        self._blanks += 1
        bits, indices = self.width(zeros), np.arange(zeros.size).reshape(zeros.shape)
        return _each(lambda index: self.term("blank", bits, (), (name, index, self._blanks)), indices)

    def require(self, kind: FaultKind, words: Word, fault: Callable[[int], Fault]) -> None:
        self.requirements.append(Requirement(kind, self.lift(words).copy(), fault))

    def dependence(self, a: Word) -> str:
        queue = list(dict.fromkeys(self.lift(a).flat))
        seen = set(queue)
        for term in queue:
            queue += (new := [arg for arg in dict.fromkeys(term.args) if arg not in seen])
            seen.update(new)
        leaves = {term.op: term for term in queue if not term.args}
        if "blank" in leaves:
            return describe_blank(leaves["blank"].detail[0])
        if "input" in leaves:
            return "the inputs"
        return "where buffers and variables lie" if "address" in leaves else "bits that nothing wrote"

    def same(self, a: Word, b: Word) -> NDArray[np.bool_]:
        if (are_same := super().same(a, b)).all() or is_plain(a) or is_plain(b):
            return are_same
        return _each(partial(are_commuted, known={}), a, b).astype(bool)

    def width(self, a: Word) -> int:
        return PLAIN.width(a) if is_plain(a) else a.flat[0].bits

    def lift(self, a: Word) -> Word:
        if not is_plain(a):
            return a
        if a.size == 1:
            return np.full(a.shape, self.term("const", self.width(a), (), int(a.item())), object)
        values, places = np.unique(a, return_inverse=True)
        constants = np.array([self.term("const", self.width(a), (), int(value)) for value in values], object)
        return constants[places].reshape(a.shape)

    def settle(self, a: Word) -> Word:
        if is_plain(a) or any(term.op != "const" for term in a.flat):
            return a
        return np.array([term.detail for term in a.flat], UNSIGNED[self.width(a)]).reshape(a.shape)

    def unwritten(self, bits: int, count: int) -> Word:
        """One term serves for all, because a proof must show that nothing depends on it: see `hazards.py`."""
        return np.full(count, self.term("unwritten", bits), object)

    def wholly_unwritten(self, a: Word) -> Word:
        return self.lift(a) == self.term("unwritten", self.width(a))

    def first_unwritten(self, a: Word) -> int | None:
        found = np.flatnonzero(self.wholly_unwritten(a))
        return int(found[0]) if len(found) else None

    def storage(self, content: Word | int) -> Storage:
        if isinstance(content, int):
            return _TermStorage(self, self.unwritten(8, content))
        if is_plain(content) and is_constant(content):
            return _ConstantStorage(self, content)
        return _TermStorage(self, content)

    def _lanewise(self, op: str, bits: int, plain: Callable[..., Word], *operands: Word, detail: Any = None) -> Word:
        if all(map(is_plain, operands)):
            return plain(*operands)
        return self.settle(_each(lambda *args: self._folded(op, bits, plain, args, detail), *map(self.lift, operands)))

    def _folded(self, op: str, bits: int, plain: Callable[..., Word], args: tuple[Term, ...], detail: Any) -> Term:
        if op in _ABSORBING:
            for arg in args:
                if arg.op == "const" and arg.detail == _ABSORBING[op] % (1 << bits):
                    return arg
        for arg in args:
            if arg.op == "address":
                return self._address_term(op, bits, plain, args, detail)
            if arg.op != "const":
                return self.term(op, bits, args, detail)
        return self.term("const", bits, (), int(plain(*(np.array([a.detail], UNSIGNED[a.bits]) for a in args))[0]))

    def _address_term(
        self, op: str, bits: int, plain: Callable[..., Word], args: tuple[Term, ...], detail: Any
    ) -> Term:
        return self.term(op, bits, args, detail)

    def _binary(self, op: str, plain: Callable[[Word, Word], Word], a: Word, b: Word | int) -> Word:
        return self._lanewise(op, self.width(a), plain, a, self.like(a, b))

    def _shift(self, op: str, plain: Callable[[Word, Word], Word], a: Word, amount: Word | int) -> Word:
        bits, amount = self.width(a), self.like(a, amount)
        if not is_plain(amount):
            # A barrel shifter: one stage for each bit of the amount, and one for all amounts from the width up.
            for stage in range(bits.bit_length() - 1):
                a = self.select(self.resize(self.shr(amount, stage), 1), self._shift(op, plain, a, 1 << stage), a)
            return self.select(self.less(amount, bits), a, self._shift(op, plain, a, bits))
        if is_plain(a):
            return plain(a, amount)

        def shifted(term: Term, distance: int) -> Term:
            distance = min(int(distance), bits)
            if distance == 0:
                return term
            return self._folded(op, bits, lambda x: plain(x, self.like(x, distance)), (term,), distance)

        return self.settle(_each(shifted, a, amount))

    def add(self, a: Word, b: Word | int) -> Word:
        return self._binary("add", PLAIN.add, a, b)

    def sub(self, a: Word, b: Word | int) -> Word:
        return self._binary("sub", PLAIN.sub, a, b)

    def mul(self, a: Word, b: Word | int) -> Word:
        return self._binary("mul", PLAIN.mul, a, b)

    def mul_high(self, a: Word, b: Word, signed: bool) -> Word:
        return self._lanewise("mul_high", self.width(a), lambda x, y: PLAIN.mul_high(x, y, signed), a, b, detail=signed)

    def and_(self, a: Word, b: Word | int) -> Word:
        return self._binary("and", PLAIN.and_, a, b)

    def or_(self, a: Word, b: Word | int) -> Word:
        return self._binary("or", PLAIN.or_, a, b)

    def xor(self, a: Word, b: Word | int) -> Word:
        return self._binary("xor", PLAIN.xor, a, b)

    def shl(self, a: Word, amount: Word | int) -> Word:
        return self._shift("shl", PLAIN.shl, a, amount)

    def shr(self, a: Word, amount: Word | int, signed: bool = False) -> Word:
        return self._shift("sar" if signed else "shr", lambda x, y: PLAIN.shr(x, y, signed), a, amount)

    def resize(self, a: Word, bits: int, signed: bool = False) -> Word:
        if bits == self.width(a):
            return a
        op, detail = ("extract", 0) if bits < self.width(a) else ("sext" if signed else "zext", None)
        return self._lanewise(op, bits, lambda x: PLAIN.resize(x, bits, signed), a, detail=detail)

    def less(self, a: Word, b: Word | int, signed: bool = False) -> Word:
        return self._lanewise("less", 1, lambda x, y: PLAIN.less(x, y, signed), a, self.like(a, b), detail=signed)

    def equal(self, a: Word, b: Word | int) -> Word:
        return self._lanewise("equal", 1, PLAIN.equal, a, self.like(a, b))

    def select(self, condition: Word, a: Word, b: Word | int) -> Word:
        def chosen(test: Term, x: Term, y: Term) -> Term:
            if test.op == "const":
                return x if test.detail else y
            return self.term("select", x.bits, (test, x, y))

        if is_plain(condition):
            return self.settle(np.where(condition, self.lift(a), self.lift(self.like(a, b))))
        return self.settle(_each(chosen, condition, self.lift(a), self.lift(self.like(a, b))))

    def _piece(self, term: Term, start: int, bits: int) -> Term:
        if term.op == "const":
            return self.term("const", bits, (), (term.detail >> start) & ((1 << bits) - 1))
        if term.op == "unwritten":
            return self.term("unwritten", bits)
        if term.op == "extract" and term.args[0].op == "address":
            # So that a pointer which is moved in pieces, and cut again, can still be joined.
            term, start = term.args[0], term.detail + start
        return term if bits == term.bits else self.term("extract", bits, (term,), start)

    def byte_of(self, term: Term, byte: int) -> Term:
        return self._piece(term, 8 * byte, 8)

    def split(self, a: Word, bits: int) -> Word:
        if is_plain(a):
            return PLAIN.split(a, bits)
        starts = np.arange(0, self.width(a), bits)
        return _each(lambda term, start: self._piece(term, start, bits), self.lift(a)[..., None], starts)

    def _joined(self, pieces: tuple[Term, ...]) -> Term:
        first, step = pieces[0], pieces[0].bits
        bits = step * len(pieces)
        if len(pieces) == 1:
            return first
        if all(piece.op == first.op for piece in pieces):
            if first.op == "const":
                return self.term("const", bits, (), sum(piece.detail << (step * i) for i, piece in enumerate(pieces)))
            if first.op == "unwritten":
                return self.term("unwritten", bits)
            if first.op == "extract" and all(
                (piece.args, piece.detail) == (first.args, first.detail + step * i) for i, piece in enumerate(pieces)
            ):
                return self._piece(first.args[0], first.detail, bits)
        return self.term("concat", bits, pieces)

    def join(self, pieces: Word) -> Word:
        return PLAIN.join(pieces) if is_plain(pieces) else _each_row(self._joined, self.lift(pieces))

    def matmul(self, a: Word, b: Word, a_signed: bool, b_signed: bool) -> Word:
        a, b = self.settle(a), self.settle(b)
        if is_plain(a) and is_plain(b):
            return PLAIN.matmul(a, b, a_signed, b_signed)
        return self.dots(self.lift(a), self.lift(b), a_signed, b_signed, 32)

    def dots(self, a: Word, b: Word, a_signed: bool, b_signed: bool, bits: int) -> Word:
        """The low `bits` of a product of two matrices of terms."""

        def vector(elements: tuple[Term, ...], signed: bool) -> Term:
            return self.term("vector", elements[0].bits, elements, signed if elements[0].bits < bits else None)

        rows = _each_row(lambda row: vector(row, a_signed), a)
        columns = _each_row(lambda column: vector(column, b_signed), b.swapaxes(-1, -2))
        i, j = np.ogrid[: rows.shape[-1], : columns.shape[-1]]
        return _each(lambda x, y, *at: self.term("dot", bits, (x, y), at), rows[..., None], columns[..., None, :], i, j)

    def float_matmul(self, product: FloatProduct, a: Word, b: Word, c: Word) -> Word:
        a, b, c = self.settle(a), self.settle(b), self.settle(c)
        if is_plain(a) and is_plain(b) and is_plain(c):
            return product(a, b, c)
        return self.float_dots(product, a, b, c)

    def float_dots(self, product: FloatProduct, a: Word, b: Word, c: Word) -> Word:
        def element(row: Term, column: Term, start: Term, *at: int) -> Term:
            return self.term("float_dot", product.d.bits, (row, column, start), (*at, product))

        rows = _each_row(lambda row: self.term("vector", product.a.bits, row), self.lift(a))
        columns = _each_row(lambda column: self.term("vector", product.b.bits, column), self.lift(b).swapaxes(-1, -2))
        i, j = np.ogrid[: rows.shape[-1], : columns.shape[-1]]
        return _each(element, rows[..., None], columns[..., None, :], self.lift(c), i, j)

    def apply(self, function: Function, *arguments: Word) -> Word:
        return self._lanewise("apply", function.bits, function.compute, *arguments, detail=function)
