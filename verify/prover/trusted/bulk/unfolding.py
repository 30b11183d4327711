"""One term for many words: it has a *leaf* wherever they differ.

A leaf stands for an array with an entry for each of the words, of input elements, of constants or of dot products. It
is an input of a small case, with a range that holds all its entries. Two leaves are one only if their arrays are equal.

Invariant: for each of the words, the term has its value once every leaf takes that word's entry. So what holds of the
terms for all values of the leaves holds of every word.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from .....backends.cases.parts.claim import Assumption
from .....model.arrays import Indices, Word
from .....model.domains.words import PLAIN, Function
from .....model.numerics.arithmetic import Arithmetic
from .....model.numerics.conversion import FloatToFloat, IntegerToFloat
from .....model.numerics.formats import F32, F64, Format
from .....model.ptx.syntax import TYPES
from ....deadline import GaveUp
from ..reals.reading import is_float_operation
from ..translation.floats import format_of, value_of
from ..words.terms import SymbolicWords, Term, describe_blank
from .dots import DotForms, Dots
from .running.handles import BINDING, BINDING_BITS, HOLE, NUMBER, OPERANDS, WHOLE, Buffer, is_address
from .running.products import REGROUPED, BulkWords
from .running.sums import Kind
from .running.tables import is_uniform

_MAX_LEAF_ENTRIES = 1 << 28
"""Of all the words that one unfolding visits."""
_MAX_WORDS = 1 << 17
_REFUSED = {
    "address": "a result depends on where buffers and variables lie",
    "unwritten": "a result may depend on bits that nothing wrote",
    WHOLE: "a result depends on a variable that is not aligned",
    REGROUPED: "a sum of floats has more in it than products of integers",
}


class Unlike(Exception):
    """The words are not all computed alike. Those with equal keys are, as far as has been seen."""

    def __init__(self, keys: Indices) -> None:
        self.keys = keys


class Setting(NamedTuple):
    """What all the unfoldings of a case share."""

    words: BulkWords
    dots: DotForms
    assumptions: Mapping[str, Assumption]
    fixed_types: Sequence[np.dtype[Any]]
    """Of the case's fixed data. They only suggest a type for constants that differ."""
    short: int
    """A sum of at most so many products is written out, and is no leaf."""


def leaves_of(name: str) -> str:
    """What a small case calls the elements of this input."""
    return f"elements of {name}"


def _one(numbers: Indices) -> int:
    if not is_uniform(numbers):
        raise Unlike(numbers)
    return numbers.item(0)


def _digest(numbers: Indices) -> bytes:
    return blake2b(np.ascontiguousarray(numbers).data, digest_size=32).digest()


def _function(operation: Arithmetic | FloatToFloat | IntegerToFloat) -> Function:
    if isinstance(operation, Arithmetic):
        return Function(operation.operation, operation.format.bits, operation)
    return Function("cvt", operation.target.bits, operation)


class Unfolding:
    """All the arrays that it is given have one length."""

    def __init__(self, setting: Setting, is_over_reals: bool) -> None:
        self.setting = setting
        self.is_over_reals = is_over_reals
        self.terms = SymbolicWords()
        self.inputs: dict[str, Assumption] = {}
        self.entries: dict[str, list[int]] = {}
        """For each input and each of its leaves, the first entry: an element's index, a constant's bits, or a key."""
        self._leaves: dict[tuple[str, bytes], Term] = {}
        self._words: dict[bytes, Term] = {}
        self._entries_seen = 0

    def word(self, handles: Indices) -> Term:
        if (digest := _digest(handles)) not in self._words:
            self._entries_seen += len(handles)
            if self._entries_seen > _MAX_LEAF_ENTRIES or len(self._words) > _MAX_WORDS:
                raise GaveUp("its elements go through too many operations that are no sums of products")
            self.setting.words.terms.check_time()
            template = self.setting.words.handles.templates[_one(handles >> BINDING_BITS)]
            self._words[digest] = self._filled(template.term, handles & BINDING, {})
        return self._words[digest]

    def number(self, handles: Indices, dtype: np.dtype[Any]) -> tuple[Term, np.dtype[Any]]:
        """A word that a claim can name, with its type. Over the reals that must be a float."""
        word = self.word(handles)
        if not self.is_over_reals or format_of(dtype):
            return word, dtype
        source = TYPES[f"{'s' if dtype.kind == 'i' else 'u'}{word.bits}"]
        return self._applied(IntegerToFloat(source, F64), word), np.dtype(np.float64)

    def _filled(self, term: Term, bindings: Indices, done: dict[Term, Term]) -> Term:
        if term not in done:
            if term.op == HOLE:
                done[term] = self._hole(term, bindings)
            else:
                self._check(term)
                args = tuple(self._filled(arg, bindings, done) for arg in term.args)
                done[term] = self.terms.term(term.op, term.bits, args, term.detail)
        return done[term]

    def _check(self, term: Term) -> None:
        if term.op in _REFUSED:
            raise GaveUp(_REFUSED[term.op])
        if is_float_operation(term) and not self.is_over_reals:
            self._check_exact_floats()
            operation = term.detail.compute
            if isinstance(operation, Arithmetic) and operation.operation not in ("add", "sub", "mul", "fma"):
                raise GaveUp(f"an exact claim rests on {operation.operation}")

    def _check_exact_floats(self) -> None:
        if self.setting.words.over_reals:
            raise GaveUp("an exact claim rests on floats, beside one over the reals")

    def _hole(self, hole: Term, bindings: Indices) -> Term:
        (family, which, _), handles = hole.detail, self.setting.words.handles
        if family is OPERANDS:
            return self.word(handles.operands.columns[which].take(bindings))
        if is_address(hole):
            raise GaveUp(_REFUSED["address"])
        if family is NUMBER:
            return self._number(handles.numbers(hole, bindings), bindings)
        if not isinstance(family, Buffer):
            return self._sum(which, bindings)
        if family.is_blank:
            raise GaveUp(f"a result may depend on {describe_blank(family.name)}")
        return self._bytes(family, bindings, hole.bits)

    def _leaf(self, assumption: Assumption, entries: Indices) -> Term:
        if (key := (assumption.name, _digest(entries))) not in self._leaves:
            known = self.inputs.setdefault(assumption.name, assumption)
            assert known == assumption
            (firsts := self.entries.setdefault(assumption.name, [])).append(entries.item(0))
            bits = 8 * assumption.dtype.itemsize
            self._leaves[key] = self.terms.term("input", bits, (), (assumption.name, len(firsts) - 1))
        return self._leaves[key]

    def _own_leaf(self, sort: str, assumption: Assumption, entries: Indices) -> Term:
        """With an input of its own, whose name no case can have."""
        if (key := (sort, _digest(entries))) not in self._leaves:
            self._leaves[key] = self._leaf(replace(assumption, name=f"{sort} {len(self.inputs)}"), entries)
        return self._leaves[key]

    def _bytes(self, buffer: Buffer, offsets: Indices, bits: int) -> Term:
        size = buffer.element_bytes
        assumption = replace(self.setting.assumptions[buffer.name], name=leaves_of(buffer.name))
        start, indices = 8 * _one(offsets % size), offsets // size
        if bits < 8 * size:
            if start + bits > 8 * size:
                raise GaveUp(f"a word has parts of two elements of {buffer.name}")
            return self.terms.term("extract", bits, (self._leaf(assumption, indices),), start)
        if start:
            raise GaveUp(f"a word has parts of two elements of {buffer.name}")
        elements = tuple(self._leaf(assumption, indices + step) for step in range(bits // (8 * size)))
        return elements[0] if len(elements) == 1 else self.terms.term("concat", bits, elements)

    def _number(self, words: Word, keys: Indices) -> Term:
        if (bits := PLAIN.width(words)) == 1 or is_uniform(keys):
            _one(keys)
            return self.terms.constant(int(words[0]), bits)
        dtype = next((each for each in self.setting.fixed_types if 8 * each.itemsize == bits), words.dtype)
        values = words.view(dtype)
        if format_of(dtype) is None:
            assumption = Assumption("", dtype, range=(int(values.min()), int(values.max())))
        elif self.is_over_reals and np.isfinite(values := values.astype(np.float64)).all():
            assumption = Assumption("", dtype, real=(float(values.min()), float(values.max())))
        else:
            raise Unlike(keys)
        return self._own_leaf(f"{dtype} constants", assumption, words)

    def _applied(self, operation: Arithmetic | FloatToFloat | IntegerToFloat, *args: Term) -> Term:
        function = _function(operation)
        return self.terms.term("apply", function.bits, args, function)

    def _sum(self, kind: Kind, rows: Indices) -> Term:
        sums = self.setting.words.sums
        rest, left, right, _ = (column.take(rows) for column in sums.table.columns)
        if isinstance(kind, Format) and not self.is_over_reals:
            return self._exact_float_sum(kind, rest, self.setting.dots.of(kind, left, right))
        lengths = sums.sequences.lengths(left)
        length, start = _one(np.where(lengths > self.setting.short, 0, lengths)), self.word(rest)
        if length:
            a, b = (sums.sequences.expanded(side, length).T for side in (left, right))
            for x, y in zip(a, b):
                start = self._product_added(kind, self._factor(kind, x), self._factor(kind, y), start)
            return start
        dot = self._dot(self.setting.dots.of(kind, left, right), kind)
        if isinstance(kind, int):
            return self.terms.sum(start, dot)
        return self._applied(Arithmetic("add", kind), dot, start)

    def _product_added(self, kind: Kind, a: Term, b: Term, start: Term) -> Term:
        if isinstance(kind, Format):
            return self._applied(Arithmetic("fma", kind), a, b, start)
        (product,) = self.terms.lift(self.terms.mul(*(self.terms.settle(np.array([x], object)) for x in (a, b))))
        return self.terms.sum(start, product)

    def _factor(self, kind: Kind, factors: Indices) -> Term:
        """As a word of this kind."""
        term = self.setting.words.handles.templates[_one(factors >> BINDING_BITS)].term
        if term.detail is None:
            raise GaveUp("a sum has a factor that is neither an input nor a constant")
        word, reading = self._filled(term.args[0], factors & BINDING, {}), term.detail.reading
        if word.op == "const" and isinstance(reading, Format) and not isfinite(value_of(reading, word.detail)):
            raise GaveUp("a sum has a factor that is infinite or no number")
        if isinstance(kind, int):
            assert isinstance(reading, bool)
            return self.terms.resized(word, kind, reading)
        if isinstance(reading, Format):
            return word if reading is kind else self._applied(FloatToFloat(reading, kind), word)
        word = self.terms.resized(word, max(8, word.bits), False)
        return self._applied(IntegerToFloat(TYPES[f"{'s' if reading else 'u'}{word.bits}"], kind), word)

    def _dot(self, dots: Dots, kind: Kind) -> Term:
        """As a word of this kind."""
        low, high, are_integers, _ = dots.extent
        if are_integers and max(-low, high) < 1 << 63:
            dtype = np.dtype(np.int32 if max(-low, high) < 1 << 31 else np.int64)
            leaf = self._own_leaf("integer sum", Assumption("", dtype, range=(int(low), int(high))), dots.keys)
            if isinstance(kind, int):
                return self.terms.resized(leaf, kind, True)
            return self._applied(IntegerToFloat(TYPES[f"s{leaf.bits}"], kind), leaf)
        if isinstance(kind, int):
            raise GaveUp("a sum of products may not fit 64 bits")
        # It need not fit any float. Only its sign is known.
        assumption = Assumption("", np.dtype(np.float64), real=(0.0 if dots.are_squares else -inf, inf))
        return self._applied(FloatToFloat(F64, kind), self._own_leaf("sum", assumption, dots.keys))

    def _exact_float_sum(self, format_: Format, rest: Indices, dots: Dots) -> Term:
        """No step rounds, in whatever order they came. The sign of a zero is left open, by adding a zero."""
        self._check_exact_floats()
        words, (low, high, are_integers, are_kept) = self.setting.words, dots.extent
        if (rest != words.handles.zeros[format_.bits]).any() or not are_integers:
            raise GaveUp(_REFUSED[REGROUPED])
        if not are_kept or max(-low, high) > words.sums.capacity:
            raise GaveUp("a sum of floats may round")
        zero = self._leaf(Assumption(f"zero {len(self.inputs)}", np.dtype(np.float32), range=(0, 0)), dots.keys)
        zero = self._applied(FloatToFloat(F32, format_), zero)
        return self._applied(Arithmetic("add", format_), self._dot(dots, format_), zero)
