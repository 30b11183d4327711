"""Tells a value that overflows by mistake from one that wraps around on purpose.

One that often happens where the output is right is part of the method, as in a Montgomery step. One that happens only
where it is wrong is a lost carry. If the output is nearly always wrong, a wrap-around is blamed only if the output
would have been right without it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import numpy as np

from ..heuristics.evaluation import Evaluator, Point, UnknownValueError
from ..heuristics.search.draws import Style, draw
from ..heuristics.symbols import SymbolTable
from ..trusted.certificate.definitions import Element, Floor, NonNegative, Products, Sum
from ..trusted.certificate.forms import LinearForm
from ..trusted.translation.goals import OutputGoal
from ..trusted.words.terms import Term
from .trail import Narrowing, Trail

_SAMPLES = 32
_OFTEN = 4
_MOST_VALUES = 400_000
"""Of symbols, in all trials of one wrap-around at a time."""


class Wraps:
    """Those on the way to one output element. A product loses nothing if its high half is among the `terms` too."""

    def __init__(self, table: SymbolTable, trail: Trail, target: OutputGoal, terms: Iterable[Term]) -> None:
        self.table = table
        self.target = target
        self.cone = table.cone([*target.value.terms, *target.difference.terms])
        symbols, first = set(self.cone), {}
        high_halves = {frozenset(term.args) for term in terms if term.op == "mul_high"}
        for narrowing in trail.narrowings:
            if narrowing.source.op == "mul" and frozenset(narrowing.source.args) in high_halves:
                continue
            # The form of a bit operation has quotients too, but nothing overflows there.
            if narrowing.source.op in ("and", "or", "xor") or narrowing.excess in trail.kept_quotients:
                continue
            if (excess := self._unnamed(narrowing.excess)).terms and symbols.issuperset(excess.terms):
                first.setdefault(excess, narrowing._replace(excess=excess))
        self._right_samples = 0
        self.unintended = self._without_routine(list(first.values()))
        """In the order in which they are read."""

    def _unnamed(self, form: LinearForm) -> LinearForm:
        """A carry may be the name of a difference of two."""
        if len(form.terms) == 1 and isinstance(named := self.table.definitions[symbol := max(form.terms)], Sum):
            return named.form * form.terms[symbol] + form.constant
        return form

    def _without_routine(self, narrowings: list[Narrowing]) -> list[Narrowing]:
        if not narrowings:
            return []
        target, table, generator = self.target, self.table, np.random.default_rng(0)
        evaluator = Evaluator(table, [target.value, target.difference])
        inputs = {
            symbol: generator.choice(np.array(table.sets[symbol], object), _SAMPLES)
            if symbol in table.sets
            else draw(generator, table.low[symbol], table.high[symbol], _SAMPLES, Style.UNIFORM)
            for symbol in evaluator.inputs
        }
        values = evaluator.values(inputs, _SAMPLES)
        differences = evaluator.of(target.difference, values, _SAMPLES).astype(object)
        is_right = (differences % target.modulus if target.modulus else differences) == 0
        for form, low, high in target.ranges:
            column = evaluator.of(form, values, _SAMPLES).astype(object)
            is_right &= (low <= column) & (column <= high)
        self._right_samples = np.count_nonzero(is_right)
        harmless = (np.count_nonzero(evaluator.of(each.excess, values, _SAMPLES)[is_right]) for each in narrowings)
        return [narrowing for narrowing, count in zip(narrowings, harmless) if count < _OFTEN]

    def cause(self, point: Point, suspects: Collection[int]) -> Narrowing | None:
        """`suspects` are the symbols that do not cancel in the output's equation."""
        # Two words and a carry are added in two steps. The second's excess is the whole carry less the first's.
        excesses = (each.excess.terms for each in self.unintended)
        suspects = set(suspects).union(*(terms for terms in excesses if max(terms) in suspects))
        with suppress(UnknownValueError):
            inputs = {
                s: point.of(LinearForm.of(s)) for s in self.cone if isinstance(self.table.definitions[s], Element)
            }
            actual = self._values(inputs, [])
            happened = [each for each in self.unintended if _value(each.excess, actual)]
            suspected = [each for each in self.unintended if max(each.excess.terms) in suspects]
            is_congruent = self._is_congruent(actual)

            def mends(narrowings: Iterable[Narrowing], as_unsigned: bool = False) -> bool:
                values = self._values(inputs, narrowings, as_unsigned)
                is_within = all(low <= _value(form, values) <= high for form, low, high in self.target.ranges)
                return self._is_congruent(values) and (is_within or not is_congruent)

            happened.sort(key=lambda each: max(each.excess.terms) not in suspects)
            is_first_suspected = bool(happened) and max(happened[0].excess.terms) in suspects
            if is_first_suspected and not is_congruent and self._right_samples >= 2 * _OFTEN:
                return happened[0]
            for narrowing in happened[: _MOST_VALUES // len(self.cone) if self.cone else 0]:
                if mends([narrowing]):
                    return narrowing
            if is_first_suspected and mends(suspected):
                return happened[0]
            # A low limb drops its high bits on purpose, but may then be read with a sign.
            if is_first_suspected and happened[0].signed and mends(suspected, as_unsigned=True):
                return happened[0]
        return None

    def _is_congruent(self, values: Mapping[int, int]) -> bool:
        difference, modulus = _value(self.target.difference, values), self.target.modulus
        return not (difference % modulus if modulus else difference)

    def _values(
        self, inputs: Mapping[int, int], undone: Iterable[Narrowing], as_unsigned: bool = False
    ) -> dict[int, int]:
        """As if the words of these narrowings had been wide enough or, with `as_unsigned`, been read without a sign."""
        values, narrowings = dict(inputs), {max(each.excess.terms): each for each in undone}
        for symbol in self.cone:
            match self.table.definitions[symbol]:
                case Sum(form):
                    values[symbol] = _value(form, values)
                case Floor(form, divisor):
                    loses_sign = as_unsigned and symbol in narrowings and narrowings[symbol].signed
                    values[symbol] = (_value(form, values) - (divisor // 2 if loses_sign else 0)) // divisor
                case NonNegative(form):
                    values[symbol] = int(_value(form, values) >= 0)
                case Products(terms):
                    values[symbol] = sum(c * values[x] * values[y] for c, x, y in terms)
                case Element():
                    continue
                case _:
                    raise UnknownValueError
            if symbol in narrowings and not as_unsigned:
                excess = narrowings[symbol].excess
                values[symbol] -= _value(excess, values) // excess.terms[symbol]
        return values


def _value(form: LinearForm, values: Mapping[int, int]) -> int:
    return form.constant + sum([coefficient * values[symbol] for symbol, coefficient in form.terms.items()])
