"""Sums of products, each kept as its two sequences of factors, so that adding a product costs two look-ups.

Invariant: a sum's word is `rest` plus the dot product of `left` and `right`. For integers that holds modulo 2^bits. For
floats it holds if nothing rounds: over the reals, or where all the magnitudes add up to at most `capacity`. Sums are
regrouped freely under either condition.

Which operations join a sum, and on which side a factor goes, changes no value. Factors of the same buffers stay
together and in one order, since that is how a claim's product has them.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ......model.arrays import Indices
from ......model.domains.words import as_signed
from ......model.numerics.conversion import FloatToFloat, IntegerToFloat
from ......model.numerics.formats import BF16, F32, TF32, Format
from ...words.terms import Term
from .handles import BINDING, BINDING_BITS, HOLE, NUMBER, SUM, Buffer, Handles, Trait, is_address
from .sequences import Sequences
from .tables import SharedTable, groups, is_uniform

Kind = int | Format
"""What a sum is added in: integers of so many bits, or floats."""
Reading = bool | Format
"""How a word is read as a number: as a signed or an unsigned integer, or as a float."""
FACTOR = "factor"
"""The `op` of a template that stands for a number. Its detail is a `Factor`, or None if the number is not followed."""
_SOURCE_BITS = 62


class Factor(NamedTuple):
    """The number in a hole, which is an input's word or a constant."""

    reading: Reading
    capacity: float
    """The conversions on its way keep every integer up to this."""


class Factors(NamedTuple):
    items: Indices
    sources: int
    """A bit for each buffer that they come from."""
    are_followed: bool
    """Whether each is an input, a constant, or unwritten."""
    unwritten: NDArray[np.bool_] | None
    are_inputs: bool = False


class Open(NamedTuple):
    """Sums of one kind. Each array has one axis, and a length that is theirs or 1."""

    kind: Kind
    sources: int
    rest: Indices
    left: Indices
    right: Indices


def bits_of(kind: Kind) -> int:
    return kind if isinstance(kind, int) else kind.bits


def limits_of_integers(bits: int, signed: bool) -> tuple[int, int]:
    least = -1 << (bits - 1) if signed else 0
    return least, least + (1 << bits) - 1


def capacity_of(format_: Format) -> int:
    """It holds every integer up to this."""
    return 2 << format_.fraction_bits


def is_widening_or_rounding(operation: object) -> bool:
    """Whether it is a conversion that keeps its number, but for rounding."""
    is_plain = isinstance(operation, IntegerToFloat) or (isinstance(operation, FloatToFloat) and not operation.integral)
    return is_plain and operation.clamp is None  # pyright: ignore[reportAttributeAccessIssue]


def _stored_as(format_: Format) -> Format:
    """A tf32 number is an f32, of which some bits are rounded away."""
    return F32 if format_ is TF32 else format_


def _traced(term: Term, reading: Reading, capacity: float = inf) -> tuple[Term, Factor] | None:
    """The hole whose number this word carries."""
    if isinstance(reading, Format):
        reading, capacity = _stored_as(reading), min(capacity, capacity_of(reading))
    if term.op == HOLE:
        family = term.detail[0]
        is_source = not family.is_blank if isinstance(family, Buffer) else family is NUMBER and not is_address(term)
        return (term, Factor(reading, capacity)) if is_source else None
    if term.op == "const":
        return term, Factor(reading, capacity)
    if isinstance(reading, bool):
        if term.op == "zext" or (term.op == "sext" and reading):
            return _traced(term.args[0], term.op == "sext", capacity)
        return None
    if term.op == "apply" and is_widening_or_rounding(conversion := term.detail.compute):
        if _stored_as(conversion.target) is not reading:
            return None
        source = conversion.source if isinstance(conversion, FloatToFloat) else conversion.source.signed
        return _traced(term.args[0], source, min(capacity, capacity_of(conversion.target)))
    if reading is F32 and (half := _upper_half(term)) is not None:
        return _traced(half, BF16, capacity)
    return None


def _upper_half(term: Term) -> Term | None:
    """Of a 32-bit word whose lower half is zero."""
    match term:
        case Term(op="shl", detail=16, args=(Term(op="zext", args=(Term(bits=16) as half,)),)):
            return half
        case Term(op="concat", args=(Term(op="const", detail=0), half)):
            return half
    return None


class Sums:
    def __init__(self, handles: Handles) -> None:
        self.handles = handles
        self.sequences = Sequences()
        self.table = SharedTable(4, "sums that are stored or used")
        """Its columns are the rest, the two sequences and the sources."""
        self.capacity: float = inf
        """No step that added floats or converted their sum loses anything of integers up to this."""
        self._sources: dict[Buffer, int] = {}
        self._factors: dict[tuple[int, Reading], tuple[int, int, bool]] = {}
        self._unfollowed = handles.base(handles.terms.term(FACTOR, 8))
        self.zero, self.one = (self.factors(np.array([handles.zeros[8] | n]), False).items for n in (0, 1))

    def _factor(self, number: int, reading: Reading) -> tuple[int, int, bool]:
        """The base of a template's factors, their source, and whether they may be unwritten."""
        if (found := self._factors.get((number, reading))) is None:
            template, base, source = self.handles.templates[number], self._unfollowed, 0
            if traced := _traced(template.term, reading):
                base = self.handles.base(self.handles.terms.term(FACTOR, traced[0].bits, traced[:1], traced[1]))
                if isinstance(buffer := template.family, Buffer):
                    source = self._sources.setdefault(buffer, 1 << (len(self._sources) % _SOURCE_BITS))
            found = self._factors[number, reading] = base, source, Trait.UNWRITTEN in template.traits
        return found

    def factors(self, words: Indices, reading: Reading) -> Factors:
        items, sources, are_followed, unwritten = np.empty_like(words), 0, True, None
        are_inputs = True
        for number, chosen in groups(words >> BINDING_BITS):
            base, source, is_unwritten = self._factor(number, reading)
            items[chosen] = base if base == self._unfollowed else words[chosen] + (base - (number << BINDING_BITS))
            sources, are_followed = sources | source, are_followed and (base != self._unfollowed or is_unwritten)
            are_inputs = are_inputs and source != 0
            if is_unwritten:
                unwritten = np.zeros(len(words), bool) if unwritten is None else unwritten
                unwritten[chosen] = True
        return Factors(items, sources, are_followed, unwritten, are_inputs)

    def is_term(self, word: int, reading: Reading) -> bool:
        """Whether it could be a factor. An input of one element is rather a coefficient of the whole sum."""
        base, _, is_unwritten = self._factor(word >> BINDING_BITS, reading)
        family = self.handles.template(word).family
        return (base != self._unfollowed or is_unwritten) and not (isinstance(family, Buffer) and family.size == 1)

    def are_finite(self, factors: Indices) -> bool:
        """Of factors from inputs. Only an element that is read in its own format is a float that is known to be."""
        for number, chosen in groups(factors >> BINDING_BITS):
            term, buffer, *_ = self.handles.templates[number]
            assert isinstance(buffer, Buffer)
            reading, offsets = term.detail.reading, factors[chosen] & BINDING
            if isinstance(reading, Format) and (reading is not buffer.format or (offsets % buffer.element_bytes).any()):
                return False
        return True

    def ends(self, factors: Indices) -> tuple[int, int] | None:
        """The least and the greatest that these may be, if they are single integers."""
        if factors.min() < 0:
            return None
        found = []
        for number, chosen in groups(factors >> BINDING_BITS):
            term, family, *_ = self.handles.templates[number]
            if family is None or not isinstance(signed := term.detail.reading, bool):
                return None
            if family is NUMBER:
                words = self.handles.numbers(term.args[0], factors[chosen] & BINDING)
                values = as_signed(words) if signed else words
                found += int(values.min()), int(values.max())
            else:
                found += limits_of_integers(term.bits, signed)
        return min(found), max(found)

    def _start(self, kind: Kind, unwritten: NDArray[np.bool_] | None) -> Indices:
        bits, handles = bits_of(kind), self.handles
        if unwritten is None:
            return np.array([handles.zeros[bits]])
        return np.where(unwritten, handles.base(handles.terms.term("unwritten", bits)), handles.zeros[bits])

    def products(self, kind: Kind, a: Factors, b: Factors) -> Open:
        """Element by element."""
        marks = [each.unwritten for each in (a, b) if each.unwritten is not None]
        left, right = (a, b) if a.sources >= b.sources else (b, a)
        rest = self._start(kind, marks[0] | marks[-1] if marks else None)
        return Open(kind, a.sources | b.sources, rest, left.items, right.items)

    def matrix_products(
        self, kind: Kind, a: Factors, rows: tuple[int, ...], b: Factors, columns: tuple[int, ...]
    ) -> tuple[Open, tuple[int, ...]]:
        """Of factors in the shapes [..., row, k] and [..., column, k]. Also gives the shape of the result."""
        of_rows = self.sequences.of_rows(a.items.reshape(rows))[..., :, None]
        of_columns = self.sequences.of_rows(b.items.reshape(columns))[..., None, :]
        shape = np.broadcast_shapes(of_rows.shape, of_columns.shape)

        def spread(array: np.ndarray) -> np.ndarray:
            return np.broadcast_to(array, shape).ravel()

        in_a = None if a.unwritten is None else spread(np.expand_dims(a.unwritten.reshape(rows).any(-1), -1))
        in_b = None if b.unwritten is None else spread(np.expand_dims(b.unwritten.reshape(columns).any(-1), -2))
        a, b = a._replace(items=spread(of_rows), unwritten=in_a), b._replace(items=spread(of_columns), unwritten=in_b)
        return self.products(kind, a, b), shape

    def appended(self, a: Open, b: Open, rest: Indices) -> Open:
        """The products of both, with this rest."""
        length = max(len(a.left), len(a.right), len(b.left), len(b.right))
        firsts, seconds = np.empty((2, 2 * length), np.int64)
        firsts[:length], firsts[length:], seconds[:length], seconds[length:] = a.left, a.right, b.left, b.right
        joined = self.sequences.joined(firsts, seconds)
        return Open(a.kind, a.sources | b.sources, rest, joined[:length], joined[length:])

    def _base(self, kind: Kind) -> int:
        """A sum counts as loose, since its rest may be."""
        return self.handles.base(self.handles.hole(SUM, bits_of(kind), kind, Trait.LOOSE))

    def closed(self, sums: Open) -> Indices:
        """As handles. Floats get rows of their own, since two sums of the same terms may have rounded differently."""
        handles, bits = self.handles, bits_of(sums.kind)
        rest, *others = np.broadcast_arrays(sums.rest, sums.left, sums.right, sums.sources)
        rows = (self.table.numbers if isinstance(sums.kind, int) else self.table.append)(rest, *others)
        words = rows | self._base(sums.kind)
        words[handles.have(rest, Trait.UNWRITTEN)] = handles.base(handles.terms.term("unwritten", bits))
        return words

    def has_lengths(self, least: int, most: int) -> bool:
        """Whether a sum that was closed has so many products."""
        lengths = self.sequences.lengths(self.table.columns[1][1 : self.table.count])
        return bool(((least <= lengths) & (lengths <= most)).any())

    def opened(self, words: Indices, kind: Kind) -> Open | None:
        """If some of these are sums of this kind. The others are then sums of no products."""
        if not (is_sum := words & ~BINDING == self._base(kind)).any():
            return None
        rows = np.where(is_sum, words & BINDING, 0)
        rest, left, right, sources = (column.take(rows) for column in self.table.columns)
        if not is_uniform(is_sum):
            rest = np.where(is_sum, rest, words)
            left, right = np.where(is_sum, left, self.zero), np.where(is_sum, right, self.zero)
        return Open(kind, int(np.bitwise_or.reduce(sources)), rest, left, right)
