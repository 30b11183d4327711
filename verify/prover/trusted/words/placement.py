"""Symbolic words in which no address is a known number.

The emulator puts each buffer, variable and window somewhere. On a GPU it lies `displacement` bytes from there, of
which only this is known: it is a multiple of the guaranteed alignment, objects do not overlap, no generic address of
one is null, and none lies at the very end of its address space. So an address is the emulator's value with a *shift*:

    the real word = value + the sum of coefficient * displacement, modulo 2^precision.

Offsets, differences, comparisons within one object, and masks within its alignment come out exact. Anything else keeps
its shift, or becomes an "address" term, and no access, branch or claim may depend on such a word.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....model.arrays import SIGNED, UNSIGNED, Word
from .....model.domains.placement import Placement
from .....model.domains.words import PLAIN, constant, is_plain
from .....model.execution.memory.addresses import WINDOWS, place_window
from .terms import SymbolicWords, Term

_SHIFTED = {bits: np.dtype([("value", dtype), ("shift", np.int32)]) for bits, dtype in UNSIGNED.items() if bits > 1}
EXACT = 0
"""The number of the shift of a word that is the same wherever everything lies."""
_SHORT_REACH, _LONG_REACH = 1 << 24, 1 << 38
"""An address this far past the start of its object has not wrapped around, in 32 and in 64 bits."""
_REMEMBERED_WORDS, _ANSWERS = 1 << 10, 1 << 13
_NULL_PAGE = 1 << 12
"""No object has a generic address below this."""


class Shift(NamedTuple):
    coefficients: frozenset[tuple[Placement, int]]
    precision: int


def trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else 64


class _Rules:
    """What each operation does to shifts. With `is_declared`, only declared alignments are relied on."""

    def __init__(self, bits: int, is_declared: bool) -> None:
        self.bits = bits
        self.is_declared = is_declared

    def _steady_bits(self, placement: Placement, coefficient: int) -> int:
        return trailing_zeros(coefficient * (placement.declared_alignment if self.is_declared else placement.alignment))

    def known_bits(self, shift: Shift) -> int:
        """How many low bits of the real word are those of the value."""
        return min([shift.precision, *(self._steady_bits(*term) for term in shift.coefficients)])

    def shift(self, coefficients: Iterable[tuple[Placement, int]], precision: int) -> Shift:
        precision, sums = min(precision, self.bits), {}
        for placement, coefficient in coefficients:
            sums[placement] = (sums.get(placement, 0) + coefficient) % (1 << precision)
        kept = frozenset(term for term in sums.items() if self._steady_bits(*term) < precision)
        return Shift(kept, 64 if not kept and precision == self.bits else precision)

    def scaled(self, a: Shift, factor: int) -> Shift:
        return self.shift(((p, c * factor) for p, c in a.coefficients), a.precision + trailing_zeros(factor))

    def apply(self, op: str, a: Shift, b: Shift, number: int | None) -> Shift:
        """`number` is the value of the second operand, if that is exact."""
        known, ones = self.known_bits(a), (1 << self.bits) - 1
        if op in ("add", "sub"):
            b = b if op == "add" else self.scaled(b, -1)
            return self.shift([*a.coefficients, *b.coefficients], min(a.precision, b.precision))
        if number is None:
            return self.shift((), min(known, self.known_bits(b)))
        if known >= self.bits:
            return a
        match op:
            case "mul":
                return self.scaled(a, number)
            case "shl":
                return self.scaled(a, 1 << min(number, 64))
            case "shr" | "sar":
                return self.shift((), max(0, known - number))
            case "xor" if number == ones:
                return self.scaled(a, -1)
            case "and" if not (number >> known) & 1:
                return self.shift((), known + trailing_zeros(number >> known))
        assert op in ("and", "or", "xor")
        # Changing known bits adds a known amount. The sum stays right up to the first unknown bit that is changed.
        changed = ones & ~number if op == "and" else number
        return self.shift(a.coefficients, min(a.precision, known + trailing_zeros(changed >> known)))


def _is_shifted(a: Word) -> bool:
    return a.dtype.names is not None


def value_and_shift(a: Word) -> tuple[Word, Word]:
    return (a["value"], a["shift"]) if _is_shifted(a) else (a, np.zeros(1, np.int32))  # pyright: ignore


def shifted(value: Word, shifts: Any) -> Word:
    if not np.count_nonzero(shifts):
        return value
    word = np.empty(np.broadcast(value, shifts).shape, _SHIFTED[PLAIN.width(value)])
    word["value"], word["shift"] = value, shifts  # pyright: ignore
    return word


def each(function: Callable[..., int], *columns: Word) -> NDArray[np.int64]:
    """Threads mostly agree, so one call mostly serves them all."""
    if not any(column.size > 1 and np.count_nonzero(column != column.flat[0]) for column in columns):
        return np.array([function(*(column.item(0) for column in columns))], np.int64)
    return np.asarray(np.frompyfunc(function, len(columns), 1)(*columns), np.int64)


def _without_round_trip(term: Term) -> Term:
    """A word that is widened and cut back is itself."""
    while term.op == "extract" and term.detail == 0 and term.args[0].op == "zext":
        if (narrow := term.args[0].args[0]).bits != term.bits:
            break
        term = narrow
    return term


class Pointee(NamedTuple):
    """The object that a shift moves with."""

    placement: Placement
    is_generic: bool
    precision: int

    @property
    def start(self) -> int:
        return self.placement.address + (WINDOWS[self.placement.space] if self.is_generic else 0)

    def is_reached(self, space: str, launch: int) -> bool:
        """Whether an access of that launch, in that space, finds the object through such an address."""
        is_long, placement = space in ("generic", "global"), self.placement
        fits = self.is_generic if space == "generic" else (placement.space, self.is_generic) == (space, is_long)
        return fits and placement.launch in (None, launch) and self.precision >= (64 if is_long else 32)


class PlacedWords(SymbolicWords):
    def __init__(self, check_time: Callable[[], None]) -> None:
        super().__init__(check_time)
        self.assumptions: dict[str, None] = {}
        self._shifts = [Shift(frozenset(), 64)]
        self._numbers = {self._shifts[EXACT]: EXACT}
        self._unknown = self._number(Shift(frozenset(), 0))
        self.result_shift = cache(self._result_shift)
        self.resized_shift = cache(self._resized_shift)
        self._answers: dict[tuple[Any, ...], Any] = {}

    def _number(self, shift: Shift) -> int:
        if shift not in self._numbers:
            self._numbers[shift] = len(self._shifts)
            self._shifts.append(shift)
        return self._numbers[shift]

    def _by_rule(self, bits: int, rule: Callable[[_Rules], Shift], *operands: int) -> int:
        if (shift := rule(_Rules(bits, False))) != rule(_Rules(bits, True)):
            placements = (placement for number in operands for placement, _ in self._shifts[number].coefficients)
            self.assumptions |= {p.packing_assumption: None for p in placements if p.alignment > p.declared_alignment}
        return self._number(shift)

    def _result_shift(self, op: str, bits: int, a: int, b: int, a_value: int = 0, b_value: int = 0) -> int:
        if a == EXACT and op in ("mul", "and", "or", "xor"):
            a, b, b_value = b, a, a_value
        number = b_value if b == EXACT else None
        return self._by_rule(bits, lambda rules: rules.apply(op, self._shifts[a], self._shifts[b], number), a, b)

    def _resized_shift(self, bits: int, old_bits: int, a: int) -> int:
        coefficients, precision = self._shifts[a]
        if a == EXACT:
            return EXACT
        return self._by_rule(bits, lambda rules: rules.shift(coefficients, min(precision, old_bits)), a)

    def origin_of(self, number: int) -> int:
        """The sum of coefficient * address over a shift, with the emulator's addresses."""
        return sum(coefficient * placement.address for placement, coefficient in self._shifts[number].coefficients)

    def pointee(self, number: int) -> Pointee | None:
        coefficients, precision = self._shifts[number]
        for placement, _ in coefficients:
            if placement.space == "window":
                continue
            if coefficients == {(placement, 1)}:
                return Pointee(placement, placement.space == "global", precision)
            if coefficients == {(placement, 1), (place_window(placement.space), 1)}:
                return Pointee(placement, True, precision)
        return None

    def _where(self, a: Word, holds: Callable[[Pointee, Word], Any]) -> NDArray[np.bool_]:
        """Which words move with one object, and meet a condition on it and on their distances from its start."""
        value, shifts = np.broadcast_arrays(*value_and_shift(a))
        bits, found = PLAIN.width(value), np.zeros(value.shape, bool)
        for number in np.unique(shifts).tolist():
            if (pointee := self.pointee(number)) is not None:
                distances = PLAIN.sub(value, pointee.start).view(SIGNED[bits]).astype(np.int64)
                found |= (shifts == number) & holds(pointee, distances)
        return found

    def _unwrapped(self, a: Word, signed: bool = False) -> NDArray[np.bool_]:
        """Which words are addresses so near their objects that, as integers, they are its start plus their distance."""
        bits = self.width(a)

        def holds(pointee: Pointee, distances: Word) -> Any:
            least = -_NULL_PAGE if pointee.is_generic or signed else 0
            is_whole = pointee.precision == bits and bits >= (64 if pointee.is_generic else 32)
            return is_whole & (least <= distances) & (distances < (_LONG_REACH if bits == 64 else _SHORT_REACH))

        return self._where(a, holds)

    def placed(self, address: Word, placement: Placement) -> Word:
        bits = PLAIN.width(address)
        return shifted(address, self._number(_Rules(bits, True).shift([(placement, 1)], bits)))

    def as_address(self, a: Word, space: str, offset: int, launch: int) -> Word:
        if (a := self.settle(a)).dtype == object:
            return a
        return self._remembered(self._as_address, (a,), space, offset, launch)

    def _remembered(self, work: Callable[..., Any], words: tuple[Word, ...], *others: Any) -> Any:
        """`work(*words, *others)`, for words that hold no term. A loop asks about the same addresses in each round."""
        if max(word.size for word in words) > _REMEMBERED_WORDS:
            return work(*words, *others)
        key = (work.__name__, *others, *[(word.dtype, word.shape, word.tobytes()) for word in words])
        if key not in self._answers:
            if len(self._answers) == _ANSWERS:
                self._answers.clear()
            self._answers[key] = work(*words, *others)
        return self._answers[key]

    def _as_address(self, a: Word, space: str, offset: int, launch: int) -> Word:
        def holds(pointee: Pointee, distances: Word) -> Any:
            size = pointee.placement.size
            # A little way outside its object the emulator finds no other one, and so reports the access.
            is_near = (-size <= distances + offset) & (distances + offset <= 2 * size)
            return pointee.is_reached(space, launch) & is_near

        value = np.ascontiguousarray(value_and_shift(a)[0])
        return value if self._where(a, holds).all() else shifted(value, self._unknown)

    def as_pointer(self, a: Word) -> Word:
        """Where the windows lie is not known either, so nothing can be said of any other number."""
        addresses = self._without_other_terms(a := self.settle(a), self._unknown)
        is_known = self._is_null(addresses) | self._is_within(addresses, past_end=1)
        if is_known.all():
            return self.revealed(a)
        return self.select(is_known, self.revealed(a), self.add(a, shifted(constant(0, 64), self._unknown)))

    def opaque(self, a: Word) -> Word:
        """Each is unwritten to a proof, whatever its detail."""
        return np.array([self.term("unwritten", self.width(a), (), value) for value in a.tolist()], object)

    def revealed(self, a: Word) -> Word:
        if a.dtype == object and all(term.op == "unwritten" and term.detail is not None for term in a.flat):
            return np.array([term.detail for term in a.flat], UNSIGNED[self.width(a)]).reshape(a.shape)
        return np.ascontiguousarray(value_and_shift(self._without_other_terms(a, EXACT))[0])

    def _without_other_terms(self, a: Word, shift: int) -> Word:
        """Each term that is neither a constant nor an address becomes zero, with this shift."""
        if a.dtype != object:
            return a
        stand_in = self.lift(shifted(constant(0, self.width(a)), shift))[0]
        kept = [term if term.op in ("const", "address") else stand_in for term in a.flat]
        return self.settle(np.array(kept, object).reshape(a.shape))

    def _is_null(self, a: Word) -> NDArray[np.bool_]:
        return (value_and_shift(a)[0] == 0) & (value_and_shift(a)[1] == EXACT)

    def _is_within(self, a: Word, past_end: int) -> NDArray[np.bool_]:
        """Which words are generic addresses of an object's bytes, or of so many after them."""

        def holds(pointee: Pointee, distances: Word) -> Any:
            is_whole = pointee.is_generic and pointee.precision == 64
            return is_whole & (distances >= 0) & (distances < pointee.placement.size + past_end)

        return self._where(a, holds)

    def width(self, a: Word) -> int:
        return super().width(value_and_shift(a)[0])

    def lift(self, a: Word) -> Word:
        if not _is_shifted(a):
            return super().lift(a)
        bits = self.width(a)

        def term(value: int, shift: int) -> Term:
            return self.term("address", bits, (), (value, shift)) if shift else self.term("const", bits, (), value)

        return np.asarray(np.frompyfunc(term, 2, 1)(*value_and_shift(a)), object)

    def settle(self, a: Word) -> Word:
        if _is_shifted(a):
            return a if np.count_nonzero(value_and_shift(a)[1]) else np.ascontiguousarray(value_and_shift(a)[0])
        if is_plain(a) or any(term.op != "const" and term.op != "address" for term in a.flat):
            return a
        values, shifts = zip(*(term.detail if term.op == "address" else (term.detail, EXACT) for term in a.flat))
        return shifted(np.array(values, UNSIGNED[self.width(a)]).reshape(a.shape), np.reshape(shifts, a.shape))

    def select(self, condition: Word, a: Word, b: Word | int) -> Word:
        b = self.like(a, b)
        if is_plain(condition) and a.dtype != object and b.dtype != object:
            return shifted(*(np.where(condition, x, y) for x, y in zip(value_and_shift(a), value_and_shift(b))))
        return super().select(condition, a, b)

    def _lanewise(self, op: str, bits: int, plain: Callable[..., Word], *operands: Word, detail: Any = None) -> Word:
        result = self._of_addresses(op, bits, plain, operands, detail) if any(map(_is_shifted, operands)) else None
        return super()._lanewise(op, bits, plain, *operands, detail=detail) if result is None else result

    def _shift(self, op: str, plain: Callable[[Word, Word], Word], a: Word, amount: Word | int) -> Word:
        if not (_is_shifted(a) and is_plain(amount := self.like(a, amount))):
            return super()._shift(op, plain, a, amount)
        if op == "shr" and self.width(a) == 64 and (amount == 32).all():
            # No shift describes an upper half, but as a piece of its address it can be joined again.
            return self.resize(self.settle(self.split(a, 32)[..., 1]), 64)
        return self._lanewise(op, self.width(a), plain, a, amount)

    def _joined(self, pieces: tuple[Term, ...]) -> Term:
        """Also joins a pointer that was cut by a conversion and a shift, as for a shuffle.

        An address term states only that a word's low bits move in a certain way. A lower half that is the address cut
        to 32 bits moves in that same way, so the statement holds of the joined word, wherever that half came from.
        """
        if len(pieces) == 2 and pieces[0].bits == 32:
            low, high = pieces[0], _without_round_trip(pieces[1])
            if high.op == "extract" and high.detail == 32 and (address := high.args[0]).op == "address":
                (cut,) = self.lift(self.resize(self.settle(np.array([address], object)), 32))
                if low is cut:
                    return address
        return super()._joined(pieces)

    def _address_term(
        self, op: str, bits: int, plain: Callable[..., Word], args: tuple[Term, ...], detail: Any
    ) -> Term:
        operands = tuple(self.settle(np.array([arg], object)) for arg in args)
        if op in ("shl", "shr", "sar"):
            result = self._of_addresses(
                op, bits, lambda x, _: plain(x), (*operands, self.like(operands[0], detail)), None
            )
        else:
            result = self._of_addresses(op, bits, plain, operands, detail)
        return self.term(op, bits, args, detail) if result is None else self.lift(result)[0]

    def _of_addresses(
        self, op: str, bits: int, plain: Callable[..., Word], operands: tuple[Word, ...], detail: Any
    ) -> Word | None:
        """None if only a term can stand for the result."""
        if op in ("apply", "mul_high") or any(operand.dtype == object for operand in operands):
            return None
        values, shifts = zip(*map(value_and_shift, operands))
        value = plain(*map(np.ascontiguousarray, values))
        if op == "less":
            is_known = self._unwrapped(operands[0], detail) & self._unwrapped(operands[1], detail)
            return value if ((shifts[0] == shifts[1]) & (is_known | (shifts[0] == EXACT))).all() else None
        if op == "equal":
            return value if self._decides_equality(*operands) else None
        if op in ("extract", "zext", "sext"):
            resized = each(lambda shift: self.resized_shift(bits, self.width(values[0]), shift), shifts[0])
            if op != "extract" and (is_exact := self._unwrapped(operands[0])).any():
                widened = each(lambda shift: self._number(self._shifts[shift]._replace(precision=bits)), shifts[0])
                resized = np.where(is_exact, widened, resized)
            return None if bits == 1 and resized.any() else shifted(value, resized)
        # Only the value of an exact operand matters to the shift, and in a sum not even that.
        numbers = [] if op in ("add", "sub") else [np.where(s == EXACT, v, 0) for v, s in zip(values, shifts)]
        return shifted(value, each(lambda *key: self.result_shift(op, bits, *key), *shifts, *numbers))

    def _decides_equality(self, a: Word, b: Word) -> bool:
        """Whether the real words are equal exactly where the values are."""
        (value, shifts), bits = value_and_shift(self.sub(a, b)), self.width(a)
        known = each(lambda shift: min(63, _Rules(bits, True).known_bits(self._shifts[shift])), shifts)
        low_bits_differ = value.astype(np.uint64) & ((1 << known.astype(np.uint64)) - np.uint64(1)) != 0
        # One byte past the end of an object may be the start of the next, but is not null.
        are_within = self._is_within(a, past_end=0) & self._is_within(b, past_end=0)
        one_is_null = (self._is_null(a) & self._is_within(b, 1)) | (self._is_null(b) & self._is_within(a, 1))
        return bool(((shifts == EXACT) | low_bits_differ | are_within | one_is_null).all())
