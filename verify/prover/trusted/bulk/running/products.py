"""The operations that make sums of products, and that add to them.

Each has two ways to the same value: as a sum in the sense of `sums.py`, or as any other operation.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ......model.arrays import Indices, Word
from ......model.domains.words import PLAIN, Function, is_plain
from ......model.numerics.arithmetic import Arithmetic
from ......model.numerics.conversion import FloatToFloat
from ......model.numerics.formats import TF32, Format, Rounding
from ......model.numerics.products import FloatProduct
from ......model.ptx.syntax import Instruction
from ...words.terms import Term
from ...words.unrounded import PARTIAL, Rounder, exact_result, is_correctly_rounded
from .arrays import HANDLES, SUMS, as_words, first_handle, is_data
from .domain import HandleWords
from .handles import BINDING_BITS, SUM
from .sums import Factors, Kind, Open, Reading, bits_of, capacity_of, is_widening_or_rounding, limits_of_integers
from .tables import groups

REGROUPED = "regrouped"
"""The `op` of a sum of floats that the kernel does not compute, and whose rounding is therefore not known."""
_ATOMICS = ("atom.", "red.", "cp.reduce.")


class Accumulation(NamedTuple):
    """What an integer Tensor Core instruction has been seen to do. No proof rests on it."""

    a: set[int]
    b: set[int]
    """The templates of its factors."""
    signs: tuple[bool, bool]
    lengths: set[int]
    """Of the longest sums that it left. Zero stands for sums that have more than their products."""


def _reading(kind: Kind) -> Reading:
    """Modulo 2^bits, either reading of an integer serves."""
    return True if isinstance(kind, int) else kind


def _shape(*words: Word) -> tuple[int, ...]:
    shapes = {word.shape for word in words}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def _sum_function(format_: Format) -> Function:
    return Function("add", format_.bits, Arithmetic("add", format_))


class BulkWords(HandleWords):
    def __init__(self, check_time: Callable[[], None], has_secrets: bool, over_reals: bool) -> None:
        super().__init__(check_time, has_secrets)
        self.over_reals = self.reorders_float_sums = over_reals
        self.instruction: Instruction | None = None
        """The present one."""
        self.places: dict[Function, str] = {}
        """Of the quotients, roots and logarithms."""
        self.accumulations: dict[int, tuple[Instruction, Accumulation]] = {}

    def _is_zero(self, a: Word) -> bool:
        return is_plain(a) and not np.count_nonzero(a)

    def _holds_sums(self, a: Word) -> bool:
        """A quick guess. A register that only some threads write holds its sums as handles."""
        return a.dtype == SUMS or (a.dtype == HANDLES and self.handles.template(first_handle(a)).family is SUM)

    def _are_zero(self, handles: Indices, kind: Kind) -> bool:
        return not np.count_nonzero(handles != self.handles.zeros[bits_of(kind)])

    def _terms_of(self, a: Word, kind: Kind, shape: tuple[int, ...]) -> Factors | None:
        """If its words may be factors of a sum."""
        if a.dtype == SUMS or not (is_data(a) or is_plain(a)):
            return None
        if is_data(a) and not self.sums.is_term(first_handle(a := self.lift(a)), _reading(kind)):
            return None
        factors = self.sums.factors(self.flat(self._spread(a, shape)), _reading(kind))
        return factors if factors.are_followed else None

    def _products(self, kind: Kind, a: Word, b: Word, shape: tuple[int, ...]) -> Open | None:
        if not (is_data(a) or is_data(b)):
            return None
        if (left := self._terms_of(a, kind, shape)) is None or (right := self._terms_of(b, kind, shape)) is None:
            return None
        products = self.sums.products(kind, left, right)
        other = right if self._is_zero(a) else left if self._is_zero(b) else None
        is_padding = other is not None and other.are_inputs and self.sums.are_finite(other.items)
        if is_padding and (isinstance(kind, int) or self.over_reals):
            # An input is finite, so the product is zero. Kept as it is, it could have its factors on the wrong sides.
            return products._replace(sources=0, left=self.sums.zero, right=self.sums.zero)
        return products

    def _rests(self, kind: Kind, a: Indices, b: Indices) -> Indices:
        if self._are_zero(b, kind):
            return a
        if self._are_zero(a, kind):
            return b
        x, y = as_words(a, a.shape), as_words(b, b.shape)
        if isinstance(kind, int):
            return self.flat(super().add(x, y))
        if self.over_reals:
            return self.flat(self._applied(_sum_function(kind), x, y))
        return self.flat(self.computed(REGROUPED, partial(self._term, REGROUPED, kind.bits, None), x, y, folds=False))

    def _term(self, op: str, bits: int, detail: object, *arguments: Word) -> Word:
        args: tuple[Term, ...] = tuple(self.terms.lift(each).item() for each in arguments)
        return np.array([self.terms.term(op, bits, args, detail)], object)

    def _merged(self, a: Open, b: Open) -> Open:
        if a.sources | b.sources in (a.sources, b.sources):
            return self.sums.appended(a, b, self._rests(a.kind, a.rest, b.rest))
        a, b = (a, b) if a.sources.bit_count() >= b.sources.bit_count() else (b, a)
        return a._replace(rest=self._rests(a.kind, a.rest, self.sums.closed(b)))

    def _alone(self, a: Word, kind: Kind, shape: tuple[int, ...]) -> Open | None:
        """Each element times one."""
        if not is_data(a) or (factors := self._terms_of(a, kind, shape)) is None:
            return None
        return self.sums.products(kind, factors, Factors(self.sums.one, 0, True, None))

    def _plus(self, sums: Open, other: Word, shape: tuple[int, ...]) -> Open:
        if self._is_zero(other):
            return sums
        other = self._spread(other, shape)
        if (more := self.as_sums(other, sums.kind)) is not None:
            return self._merged(more, sums)
        if (more := self._alone(other, sums.kind, shape)) is not None and more.sources == sums.sources:
            return self._merged(sums, more)
        return sums._replace(rest=self._rests(sums.kind, sums.rest, self.flat(other)))

    def _total(self, kind: Kind, a: Word, b: Word) -> Word | None:
        if not (is_data(a) or is_data(b)):
            return None
        shape = _shape(a, b)
        for x, y in ((a, b), (b, a)):
            if (sums := self.as_sums(self._spread(x, shape), kind)) is not None:
                return self._finished(self._plus(sums, y, shape), shape)
        first, second = self._alone(a, kind, shape), self._alone(b, kind, shape)
        if first is not None and second is not None and first.sources == second.sources:
            return self._finished(self._merged(first, second), shape)
        for sums, other in ((first, b), (second, a)):
            if sums is not None and self._is_zero(other):
                return self._finished(sums, shape)
        return None

    def _finished(self, sums: Open, shape: tuple[int, ...]) -> Word:
        if isinstance(sums.kind, Format):
            self.sums.capacity = min(self.sums.capacity, capacity_of(sums.kind))
        elif (seen := self.accumulations.get(id(self.instruction))) is not None:
            is_whole = self._are_zero(sums.rest, sums.kind)
            seen[1].lengths.add(int(self.sums.sequences.lengths(sums.left).max()) if is_whole else 0)
        return self.from_sums(sums, shape)

    def add(self, a: Word, b: Word | int) -> Word:
        total = self._total(self.width(a), a, b := self.like(a, b))
        return super().add(a, b) if total is None else total

    def mul(self, a: Word, b: Word | int) -> Word:
        shape = _shape(a, b := self.like(a, b))
        products = self._products(self.width(a), a, b, shape)
        return super().mul(a, b) if products is None else self.from_sums(products, shape)

    def resize(self, a: Word, bits: int, signed: bool = False) -> Word:
        """A compiler multiplies in the narrowest word that holds the product, and widens that."""
        narrow = self.width(a)
        sums = self.as_sums(a, narrow) if bits > narrow and self._holds_sums(a) else None
        if sums is not None and self._are_zero(sums.rest, narrow):
            least, greatest = limits_of_integers(narrow, signed)
            left, right = self.sums.ends(sums.left), self.sums.ends(sums.right)
            if left and right and all(least <= x * y <= greatest for x in left for y in right):
                return self.from_sums(sums._replace(kind=bits, rest=np.array([self.handles.zeros[bits]])), a.shape)
        return super().resize(a, bits, signed)

    def _in_sums(self, operation: Arithmetic, a: Word, *others: Word) -> Word | None:
        kind = operation.format
        if operation.operation == "add":
            return self._total(kind, a, *others)
        shape = _shape(a, *others)
        if (products := self._products(kind, a, others[0], shape)) is None:
            # A product of constants, such as padding, must not keep a sum from staying open.
            is_padding = operation.operation == "fma" and self._is_zero(a) and self._is_zero(others[0])
            return others[1] if is_padding and others[1].dtype == SUMS and self.as_sums(others[1], kind) else None
        return self._finished(self._plus(products, others[1], shape) if others[1:] else products, shape)

    def _converted(self, conversion: FloatToFloat, a: Word) -> Word | None:
        """Sums that are added in stages, first in a narrow format."""
        if not self._holds_sums(a) or conversion.target is TF32 or (sums := self.as_sums(a, conversion.source)) is None:
            return None
        if not self._are_zero(sums.rest, sums.kind):
            return None
        rest = np.array([self.handles.zeros[conversion.target.bits]])
        return self._finished(sums._replace(kind=conversion.target, rest=rest), a.shape)

    def apply(self, function: Function, *arguments: Word) -> Word:
        operation, result = function.compute, None
        if isinstance(operation, Arithmetic) and operation.operation in ("add", "mul", "fma"):
            if operation.clamp is None and operation.rounding is Rounding.NEAREST_EVEN:
                result = self._in_sums(operation, *arguments)
        elif isinstance(operation, FloatToFloat) and is_widening_or_rounding(operation):
            result = self._converted(operation, *arguments)
        return self._applied(function, *arguments) if result is None else result

    def _applied(self, function: Function, *arguments: Word) -> Word:
        """An approximation or an atomic sum is never folded, since a branch on its number would leave no trace."""
        operation, instruction = function.compute, self.instruction
        if isinstance(operation, Arithmetic) and operation.operation in PARTIAL and instruction is not None:
            self.places.setdefault(function, f"at {instruction.location}")
        is_free_sum = self.over_reals and instruction is not None and instruction.mnemonic.startswith(_ATOMICS)
        if isinstance(operation, Arithmetic) and (is_free_sum or not is_correctly_rounded(operation)):
            unfolded = partial(self._term, "apply", function.bits, function)
            return self.computed(("unfolded", function), unfolded, *arguments, folds=False)
        if self.over_reals and isinstance(operation, Rounder):
            return self.computed(function, partial(self._unrounded, function), *arguments, folds=False)
        return super().apply(function, *arguments)

    def _unrounded(self, function: Function, *arguments: Word) -> Word:
        """Constants are folded only where nothing rounds."""
        assert isinstance(function.compute, Rounder)
        if all(map(is_plain, arguments)) and (bits := exact_result(function.compute, list(arguments))) is not None:
            return np.array([self.terms.constant(bits, function.bits)], object)
        return self._term("apply", function.bits, function, *arguments)

    def _matrices(
        self, kind: Kind, a: Word, b: Word, readings: tuple[Reading, Reading]
    ) -> tuple[Open, tuple[int, ...]]:
        columns = b.swapaxes(-1, -2)
        left, right = (self.sums.factors(self.flat(x), reading) for x, reading in zip((a, columns), readings))
        if isinstance(kind, int) and self.instruction is not None:
            signs = bool(readings[0]), bool(readings[1])
            new = self.instruction, Accumulation(set(), set(), signs, set())
            _, seen = self.accumulations.setdefault(id(self.instruction), new)
            for templates, factors in ((seen.a, left), (seen.b, right)):
                templates.update(number for number, _ in groups(factors.items >> BINDING_BITS))
        return self.sums.matrix_products(kind, left, a.shape, right, columns.shape)

    def matmul(self, a: Word, b: Word, a_signed: bool, b_signed: bool) -> Word:
        if is_plain(a := self.settle(a)) & is_plain(b := self.settle(b)):
            return PLAIN.matmul(a, b, a_signed, b_signed)
        return self.from_sums(*self._matrices(32, a, b, (a_signed, b_signed)))

    def float_matmul(self, product: FloatProduct, a: Word, b: Word, c: Word) -> Word:
        a, b, c = map(self.settle, (a, b, c))
        if not self.over_reals and all(map(is_plain, (a, b, c))):
            return product(a, b, c)
        limits = [capacity_of(format_) for format_ in (product.c, product.sum_format)]
        if (rule := product.accumulation) is not None:
            limits += [(2 << rule.fraction_bits) - 1, 2 << rule.sum_fraction_bits]
        self.sums.capacity = min(self.sums.capacity, *limits)
        if product.c is not product.d:
            c = self.apply(Function("cvt", product.d.bits, FloatToFloat(product.c, product.d)), c)
        count = max(len(a), len(b), len(c))
        a = np.broadcast_to(a, (count, *a.shape[1:]))
        products, shape = self._matrices(product.d, a, b, (product.a, product.b))
        return self._finished(self._plus(products, c, shape), shape)
