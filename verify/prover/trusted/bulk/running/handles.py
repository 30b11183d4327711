"""Words as machine integers. A handle is the number of a *template*, and a *binding*.

A template is a term whose leaves may be holes. All its holes are of one *family*, and the binding fills them:

| family | the binding is | a hole is |
| --- | --- | --- |
| `Buffer` | a byte of that buffer | the word that starts there, as it is before the launch |
| `NUMBER` | the low 32 bits of a value | that number, or that address |
| `OPERANDS` | a row of `operands` | the word that one column of the row names |
| `SUM` | a row of `sums.Sums` | the value of that sum |

Invariant: a template, filled by its binding, has on every input the value that the emulator's word has. Operations on
templates are those of `words/terms.py`, so the rules for constants and addresses are the same as in any other proof.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, IntFlag, auto
from functools import cache
from typing import NamedTuple

import numpy as np

from ......model.arrays import UNSIGNED, Indices, Word
from ......model.domains.words import PLAIN, is_plain
from ......model.numerics.arithmetic import Arithmetic
from ......model.numerics.formats import Format
from .....deadline import GaveUp
from ...reals.fields import Fields, Wires, sources, whole
from ...words.descriptors import DescribedWords
from ...words.placement import EXACT, shifted, value_and_shift
from ...words.terms import Term
from .tables import SharedTable, groups, is_uniform

BINDING_BITS = 40
BINDING = (1 << BINDING_BITS) - 1
_TEMPLATE_BITS = 20
"""The templates of three operands make one machine integer."""
_MAX_DEPTH = 200
HOLE = "hole"
"""The `op` of a hole. Its detail is its family, a column, a kind of sum or an `Upper`, and the traits of its word."""
WHOLE = "whole"
"""The `op` of a template that stands for all the words of a buffer. It is no value, and so counts as unwritten."""
_LOW_BITS = 32
_LOW = (1 << _LOW_BITS) - 1


class Buffer(NamedTuple):
    name: str
    element_bytes: int
    size: int
    """In elements."""
    is_blank: bool
    format: Format | None = None
    """Of an input's elements, if they are floats."""


class Upper(NamedTuple):
    """What the template of a number has of it, beside the low bits in its binding."""

    high: int = 0
    shift: int = EXACT
    """As in `placement.py`."""


class Family(Enum):
    NUMBER = auto()
    OPERANDS = auto()
    SUM = auto()


NUMBER, OPERANDS, SUM = Family


class Trait(IntFlag):
    UNWRITTEN = auto()
    """It may have a bit that nothing wrote."""
    LOOSE = auto()
    """Two words with this handle may differ: as addresses do, or sums that the assembler may fuse."""
    KNOWN = auto()
    """It is a number or an address."""


_NO_TRAITS = Trait(0)


class Template(NamedTuple):
    term: Term
    family: Buffer | Family | None
    traits: Trait
    depth: int
    is_known: bool


class _Slice(NamedTuple):
    """A word that is whole bytes of a hole, extended and then shifted up."""

    hole: Term
    start: int
    bits: int
    signed: bool
    shift: int


def is_address(hole: Term) -> bool:
    return hole.detail[0] is NUMBER and hole.detail[1].shift != EXACT


class _Moves(Fields):
    def _wires(self, term: Term) -> Wires:
        """In a sum, an unwritten bit spoils all those above it."""
        return whole(term) if term.op == "add" else super()._wires(term)


def _slice_in(wires: Wires) -> _Slice | None:
    shift = next((at for at, wire in enumerate(wires) if wire != 0), 0)
    if isinstance(first := wires[shift], int) or first[0].op != HOLE or first[1] % 8:
        return None
    (hole, start, _), rest = first, wires[shift:]
    if is_address(hole) or (hole.detail[0] is SUM and wires != whole(hole)):
        return None
    for bits in (bits for bits in (64, 32, 16, 8) if bits <= len(rest) and start % bits == 0):
        if rest[:bits] == tuple((hole, start + at, False) for at in range(bits)):
            for signed, filling in ((False, 0), (True, rest[bits - 1])):
                if all(wire == filling for wire in rest[bits:]):
                    return _Slice(hole, start, bits, signed, shift)
    return None


Operation = Callable[..., Word]
"""On arrays of one word, in the domain of terms."""


class Handles:
    """Arrays of handles have one axis here."""

    def __init__(self, terms: DescribedWords) -> None:
        self.terms = terms
        self.templates: list[Template] = []
        self.operands = SharedTable(3, "distinct operations that are no sums of products")
        self._numbers: dict[Term, int] = {}
        self._results: dict[Hashable, tuple[Term, _Slice | None]] = {}
        self._steps: dict[tuple[Hashable, int], int] = {}
        """By an operation of one operand and a template of a buffer: it adds this to every handle."""
        self._fields = _Moves()
        self._traits = np.zeros(1 << _TEMPLATE_BITS, np.uint8)
        # So that no handle is zero.
        self.base(terms.term("nothing", 8))
        self._number_base = cache(lambda bits, *upper: self.base(self.hole(NUMBER, bits, Upper(*upper))))
        self._as_term = cache(self.as_term)
        self.zeros = {bits: self._number_base(bits, 0, EXACT) for bits in UNSIGNED}

    def hole(self, family: Buffer | Family, bits: int, which: object = None, traits: Trait = _NO_TRAITS) -> Term:
        return self.terms.term(HOLE, bits, (), (family, which, traits))

    def base(self, term: Term) -> int:
        """The handle of this template with a binding of zero."""
        if (number := self._numbers.get(term)) is None:
            parts = [self.templates[self.base(arg) >> BINDING_BITS] for arg in term.args]
            families = {part.family for part in parts if part.family} | ({term.detail[0]} if term.op == HOLE else set())
            assert len(families) <= 1
            traits = term.detail[2] if term.op == HOLE else _NO_TRAITS
            if term.op in ("unwritten", WHOLE):
                traits |= Trait.UNWRITTEN
            if term.op == "address" or (term.op == "apply" and isinstance(term.detail.compute, Arithmetic)):
                traits |= Trait.LOOSE
            for part in parts:
                traits |= part.traits & ~Trait.KNOWN
            if is_known := term.op == HOLE and NUMBER in families:
                traits |= Trait.KNOWN if term.detail[1].shift == EXACT else Trait.KNOWN | Trait.LOOSE
            number, depth = len(self.templates), 1 + max((part.depth for part in parts), default=0)
            if number >> _TEMPLATE_BITS or depth > _MAX_DEPTH:
                raise GaveUp("its elements go through too many operations that are no sums of products")
            self.templates.append(Template(term, next(iter(families), None), traits, depth, is_known))
            self._numbers[term], self._traits[number] = number, traits
        return number << BINDING_BITS

    def template(self, handle: int) -> Template:
        return self.templates[handle >> BINDING_BITS]

    def have(self, handles: Indices, traits: Trait) -> np.ndarray:
        return self._traits.take(handles >> BINDING_BITS) & np.uint8(traits) != 0

    def of_term(self, term: Term) -> int:
        """Of one that has no hole."""
        if term.op not in ("const", "address"):
            return self.base(term)
        value, shift = term.detail if term.op == "address" else (term.detail, EXACT)
        return self._number_base(term.bits, value >> _LOW_BITS, shift) | (value & _LOW)

    def of_known(self, a: Word) -> Indices:
        """From words as the domain of terms has them."""
        if a.dtype == object:
            return np.array([self.of_term(term) for term in a.flat], np.int64)
        values, shifts = value_and_shift(a)
        bits, values = PLAIN.width(values), values.ravel().astype(np.int64)
        if bits < 64 and is_plain(a):
            return values | self.zeros[bits]
        handles = values & _LOW
        for key, chosen in groups((values & ~_LOW) | shifts.ravel()):
            handles[chosen] |= self._number_base(bits, (key >> _LOW_BITS) & _LOW, key & _LOW)
        return handles

    def numbers(self, hole: Term, bindings: Indices) -> Word:
        """That fill a hole of `NUMBER`. An address has the value that it has in the emulator."""
        values = bindings.astype(UNSIGNED[hole.bits])
        return values | np.uint64(high << _LOW_BITS) if (high := hole.detail[1].high) else values

    def known(self, handles: Indices) -> Word | None:
        """As numbers or addresses, if all are."""
        if not (first := self.template(handles.item(0))).is_known:
            return None
        if is_uniform(numbers := handles >> BINDING_BITS):
            return shifted(self.numbers(first.term, handles & BINDING), first.term.detail[1].shift)
        if not self.have(handles, Trait.KNOWN).all():
            return None
        values, shifts = np.empty(len(handles), UNSIGNED[first.term.bits]), np.empty(len(handles), np.int32)
        for number, chosen in groups(numbers):
            hole = self.templates[number].term
            values[chosen], shifts[chosen] = self.numbers(hole, handles[chosen] & BINDING), hole.detail[1].shift
        return shifted(values, shifts)

    def as_term(self, handle: int) -> Term:
        """Of a word that does not depend on the inputs."""
        if (known := self.known(np.array([handle]))) is not None:
            return self.terms.lift(known)[0]
        if (template := self.template(handle)).family is not None:
            raise GaveUp("a pointer depends on the inputs")
        return template.term

    def computed(self, key: Hashable, operation: Operation, *operands: Indices, folds: bool = True) -> Indices:
        """`key` names the operation. If it `folds`, it is also given whole arrays of numbers."""
        step = self._steps.get((key, operands[0].item(0) >> BINDING_BITS)) if len(operands) == 1 else None
        if step is not None and is_uniform(operands[0] >> BINDING_BITS):
            return operands[0] + step
        length = max(map(len, operands))
        operands = tuple(each if len(each) == length else each.repeat(length) for each in operands)
        combined = operands[0] >> BINDING_BITS
        for each in operands[1:]:
            combined = (combined << _TEMPLATE_BITS) | (each >> BINDING_BITS)
        result = np.empty(length, np.int64)
        for _, chosen in groups(combined):
            result[chosen] = self._alike(key, operation, [each[chosen] for each in operands], folds)
        first, made = operands[0].item(0), result.item(0)
        family = self.template(first).family
        if len(operands) == 1 and isinstance(family, Buffer) and self.template(made).family == family:
            self._steps[key, first >> BINDING_BITS] = made - first
        return result

    def _alike(self, key: Hashable, operation: Operation, operands: Sequence[Indices], folds: bool) -> Indices | int:
        """Each operand has one template."""
        templates = [self.template(each.item(0)) for each in operands]
        if folds and all(template.is_known for template in templates):
            return self.of_known(operation(*map(self.known, operands)))
        terms, varying = [template.term for template in templates], []
        for place, (template, each) in enumerate(zip(templates, operands)):
            if template.is_known and is_uniform(each):
                terms[place] = self._as_term(each.item(0))
            elif template.family is not None:
                varying.append(place)
        bindings = operands[varying[0]] & BINDING if varying else 0
        are_bound_alike = all(
            templates[place].family == templates[varying[0]].family
            and np.array_equal(operands[place] & BINDING, bindings)
            for place in varying[1:]
        )
        if not are_bound_alike:
            bindings = self.operands.numbers(*(operands[place] for place in varying))
            for column, place in enumerate(varying):
                terms[place] = self.hole(OPERANDS, terms[place].bits, column, templates[place].traits & ~Trait.KNOWN)
        term, slice_ = self._result(key, operation, terms)
        if slice_ is not None and not isinstance(bindings, int):
            return self._of_slice(slice_, term.bits, bindings)
        base = self.of_term(term)
        return base | bindings if term.op not in ("const", "address") and self.template(base).family else base

    def _result(self, key: Hashable, operation: Operation, terms: Sequence[Term]) -> tuple[Term, _Slice | None]:
        if (found := self._results.get(entry := (key, *terms))) is None:
            arrays = (self.terms.settle(np.array([term], object)) for term in terms)
            (term,) = self.terms.lift(operation(*arrays))
            wires = self._fields.wires(term)
            if not (moved := sources(wires)):
                term = self.terms.constant(sum(1 << at for at, wire in enumerate(wires) if wire), term.bits)
            elif wires == whole(moved[0]):
                term = moved[0]
            found = self._results[entry] = term, _slice_in(wires)
        return found

    def _of_slice(self, slice_: _Slice, bits: int, bindings: Indices) -> Indices:
        """However bytes are packed and picked out again, they get the handle that they had."""
        hole, start, own_bits, signed, shift = slice_
        family, column, _ = hole.detail
        if family is OPERANDS:
            handles = self.piece(self.operands.columns[column].take(bindings), start, own_bits)
            handles = self.resized(handles, bits, signed)
            return self.computed(("shl", shift), lambda a: self.terms.shl(a, shift), handles) if shift else handles
        if family is SUM:
            return bindings | self.base(hole)
        if family is NUMBER:
            piece = PLAIN.resize(PLAIN.shr(self.numbers(hole, bindings), start), own_bits)
            return self.of_known(PLAIN.shl(PLAIN.resize(piece, bits, signed), shift))
        piece = self.hole(family, own_bits)
        term, _ = self._result(
            ("placed", bits, signed, shift),
            lambda a: self.terms.shl(self.terms.resize(a, bits, signed), shift),
            [piece],
        )
        return bindings + (self.base(term) + start // 8)

    def resized(self, handles: Indices, bits: int, signed: bool) -> Indices:
        if self.template(handles.item(0)).term.bits == bits:
            return handles
        return self.computed(("resize", bits, signed), lambda a: self.terms.resize(a, bits, signed), handles)

    def piece(self, handles: Indices, start: int, bits: int) -> Indices:
        """`start` is a multiple of `bits`."""
        if self.template(handles.item(0)).term.bits == bits:
            return handles
        return self.computed(("piece", start, bits), lambda a: self.terms.split(a, bits)[:, start // bits], handles)

    def pieces(self, handles: Indices, bits: int) -> Indices:
        """[word, piece]."""
        term, family, *_ = self.template(handles.item(0))
        if term.op == HOLE and isinstance(family, Buffer) and is_uniform(handles >> BINDING_BITS):
            change = self.base(self.hole(family, bits)) - self.base(term)
            return handles[:, None] + (change + np.arange(0, term.bits // 8, bits // 8))
        return np.stack([self.piece(handles, start, bits) for start in range(0, term.bits, bits)], axis=1)

    def joined(self, pieces: Indices) -> Indices:
        """From [word, piece]."""
        while pieces.shape[1] > 1:
            pieces = self._paired(pieces[:, 0::2].ravel(), pieces[:, 1::2].ravel()).reshape(len(pieces), -1)
        return pieces[:, 0]

    def _paired(self, lows: Indices, highs: Indices) -> Indices:
        term, family, *_ = self.template(lows.item(0))
        is_read = term.op == HOLE and isinstance(family, Buffer) and is_uniform(lows >> BINDING_BITS)
        if is_read and np.array_equal(highs, lows + term.bits // 8):
            return lows + (self.base(self.hole(term.detail[0], 2 * term.bits)) - self.base(term))
        return self.computed("join", lambda *halves: self.terms.join(self.terms.stack(halves)), lows, highs)
