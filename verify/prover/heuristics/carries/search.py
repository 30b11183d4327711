"""Looks for the inputs on which a carry is lost, though random ones would meet it once in 2^32 or 2^64 tries.

Such a carry needs a word of all ones or all zeros. Early in a kernel, operands with such limbs give one. For the late
steps, one operand is solved for, so that the result modulo the prime has such limbs, or is close to the prime.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from math import gcd, prod
from random import Random

import numpy as np

from ....deadline import Deadline
from ...trusted.certificate.claims import Equation, Range
from ...trusted.certificate.definitions import Element, Floor, Sum
from ...trusted.certificate.forms import LinearForm
from ...trusted.checker.polynomials import Expander, Polynomial
from ..evaluation import Evaluator
from ..search import Assignment
from ..symbols import SymbolTable
from .patterns import patterned

_BATCH = 500
_WORK = 12_000_000
"""In values of symbols."""
_MOST_BATCHES = 60
_QUICK_SHARE = 10
_MOST_HITS = 6
_LONGEST_POLYNOMIAL = 300

_Number = dict[int, int]
"""An operand: its input symbols with their weights, least first."""


class PatternSearch:
    def __init__(self, table: SymbolTable, deadline: Deadline) -> None:
        self.table = table
        self.deadline = deadline
        self.random = Random(0)

    def candidates(
        self, goals: Sequence[Range | Equation], claimed: Sequence[LinearForm], is_thorough: bool
    ) -> Iterator[Assignment]:
        """Inputs that miss one of the goals. `claimed` is what the outputs should be."""
        evaluator = Evaluator(self.table, [goal[0] for goal in goals])
        targets = self._targets(goals, claimed)
        numbers, hits = self._numbers(evaluator), 0
        batches = min(_WORK // (_BATCH * (1 + len(evaluator.cone))), _MOST_BATCHES)
        for _ in range(max(2, batches if is_thorough else batches // _QUICK_SHARE) if numbers else 0):
            self.deadline.check()
            points = [self._point(numbers, targets) for _ in range(_BATCH)]
            inputs = {symbol: np.array([point[symbol] for point in points], object) for symbol in evaluator.inputs}
            values = evaluator.values(inputs, _BATCH)
            for goal in goals:
                column = evaluator.of(goal[0], values, _BATCH).astype(object)
                if isinstance(goal, Range):
                    is_missed = (column < goal.low) | (column > goal.high)
                else:
                    is_missed = (column % goal.modulus if goal.modulus else column) != 0
                if is_missed.any():
                    yield {element: points[is_missed.argmax()][s] for s, element in evaluator.inputs.items()}
                    if (hits := hits + 1) == _MOST_HITS:
                        return

    def _targets(
        self, goals: Sequence[Range | Equation], claimed: Sequence[LinearForm]
    ) -> list[tuple[Polynomial, int]]:
        """What is reduced by the claim, as a polynomial in the inputs, with the modulus."""
        definitions = self.table.definitions
        pairs = {(form, goal.modulus) for form in claimed for goal in goals if isinstance(goal, Equation)}
        quotients = (definitions[s] for form in claimed for s in self.table.cone(form.terms))
        pairs |= {(each.form, each.divisor) for each in quotients if isinstance(each, Floor)}
        odd = sorted(((form, modulus) for form, modulus in pairs if modulus and modulus % 2), key=repr)
        expanded = [(Expander(definitions, modulus, {}, self.deadline).expand(form), modulus) for form, modulus in odd]
        return [
            (polynomial, modulus)
            for polynomial, modulus in expanded
            if len(polynomial) <= _LONGEST_POLYNOMIAL
            and all(isinstance(definitions[symbol], Element) for monomial in polynomial for symbol in monomial)
        ]

    def _numbers(self, evaluator: Evaluator) -> list[_Number]:
        """Each input alone, or with others where the claim joins them as limbs."""
        table, numbers, alone = self.table, [], dict.fromkeys(evaluator.inputs)
        for definition in (table.definitions[symbol] for symbol in evaluator.cone):
            if isinstance(definition, Sum) and len(terms := definition.form.terms) > 1 and terms.keys() <= alone.keys():
                number = dict(sorted(terms.items(), key=lambda term: term[1]))
                sizes = [table.high[symbol] + 1 for symbol in number]
                are_limbs = list(number.values()) == [prod(sizes[:i]) for i in range(len(sizes))]
                if are_limbs and not any(table.low[symbol] or symbol in table.sets for symbol in number):
                    numbers.append(number)
                    alone = {symbol: None for symbol in alone if symbol not in number}
        return numbers + [{symbol: 1} for symbol in alone]

    def _limits(self, number: _Number) -> tuple[int, int]:
        return self.table.interval(LinearForm(0, number))

    def _limbs(self, number: _Number, value: int) -> dict[int, int]:
        if len(number) == 1:
            return dict.fromkeys(number, value)
        return {symbol: value // weight % (self.table.high[symbol] + 1) for symbol, weight in number.items()}

    def _point(self, numbers: list[_Number], targets: list[tuple[Polynomial, int]]) -> dict[int, int]:
        random, point = self.random, {}
        for number in numbers:
            (low, high), style = self._limits(number), random.random()
            if values := self.table.sets.get(next(iter(number))):
                value = random.choice(values)
            elif style < 0.7:
                value = patterned(random, low, high)
            else:
                value = high - random.randint(0, (high - low) >> random.choice((0, 0, 4, 16)))
            point |= self._limbs(number, value)
        if targets and random.random() < 0.6:
            point |= self._solved(point, random.choice(numbers), *random.choice(targets))
        return point

    def _solved(self, point: dict[int, int], number: _Number, polynomial: Polynomial, modulus: int) -> dict[int, int]:
        """A value of the number that gives the polynomial a patterned residue, if one is found."""
        random, (low, high) = self.random, self._limits(number)

        def at(value: int) -> int:
            values = point | self._limbs(number, value)
            return sum(c * prod(values.get(symbol, 0) for symbol in monomial) for monomial, c in polynomial.items())

        wanted = random.choice(
            (random.randint(-2, 2), patterned(random, 0, modulus), patterned(random, 0, 2 * modulus))
        )
        if random.random() < 0.3:
            # Montgomery's later steps divide what an earlier one leaves.
            wanted *= pow(2, -32 * random.randint(1, 1 + modulus.bit_length() // 32), modulus)
        constant, at_one, at_two = map(at, range(3))
        square = (at_two - 2 * at_one + constant) * pow(2, -1, modulus) % modulus
        slope = (at_one - constant - square) % modulus
        if (square and slope) or gcd(square or slope, modulus) != 1:
            return {}
        root = (wanted - constant) * pow(square or slope, -1, modulus) % modulus
        if square and (root := _square_root(root, modulus)) is None:
            return {}
        first = low + (root - low) % modulus
        if first > high or next(iter(number)) in self.table.sets:
            return {}
        return self._limbs(number, first + modulus * random.randint(0, (high - first) // modulus))


def _square_root(value: int, prime: int) -> int | None:
    """By Cipolla's method. If the modulus is no prime, the answer is only a poor candidate."""
    if pow(value, prime // 2, prime) != 1:
        return None
    start = next(x for x in count(1) if pow(x * x - value, prime // 2, prime) != 1 or x > 100)
    square, (x, y) = start * start - value, (1, 0)
    for bit in bin((prime + 1) // 2)[2:]:
        x, y = (x * x + y * y * square) % prime, 2 * x * y % prime
        if bit == "1":
            x, y = (x * start + y * square) % prime, (x + y * start) % prime
    return x
