"""The premises of each goal. Of an equation, only what is left after multiplying out needs any: mostly a few flags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from ....deadline import Deadline
from ...trusted.certificate.claims import Digits, Equation, Hints, Range
from ...trusted.certificate.definitions import Bound, Floor, Premises
from ...trusted.certificate.forms import LinearForm
from ...trusted.checker.polynomials import Expander, Polynomial
from .barrett import left_out
from .bounds.cases import Case
from .bounds.tails import Tails
from .words.quotients import Quotients

_EFFORT = 4
_MOST_LIMBS = 64
_FEW_WORDS = 8
_LONGEST_RESIDUAL = 200


class Goals:
    def __init__(self, quotients: Quotients, tails: Tails, deadline: Deadline) -> None:
        self.quotients = quotients
        self.ranges, self.ledger, self.table = quotients.ranges, quotients.ledger, quotients.table
        self.deadline = deadline
        self.tails = tails
        self.open: Range | Equation | None = None
        """The goal at which the work stopped, if any."""
        self._premises: dict[Range | Equation, Premises] = {}
        self._digits: list[Digits] = []
        self._expanders: dict[int | None, Expander] = {}
        self._last_work = 0

    @property
    def hints(self) -> Hints:
        """Complete if nothing is open."""
        return Hints(self._premises, {}, {}, tuple(self._digits))

    def settle(self, ranges: Iterable[Range], equations: Mapping[Equation, LinearForm]) -> None:
        grouped: set[Equation] = set()
        for equation in equations:
            if equation in grouped or self._shows(equation, equations[equation]):
                continue
            others = {each: value for each, value in equations.items() if each not in grouped}
            if (group := self._truncated(equation, equations[equation]) or self._as_digits(equation, others)) is None:
                self.open = equation
                return
            self._digits.append(group)
            grouped.update(group.equations)
        self.open = next((goal for goal in ranges if not self._shows(goal)), None)

    def residual(self, equation: Equation) -> Polynomial:
        if equation.modulus not in self._expanders:
            self._expanders[equation.modulus] = Expander(self.table.definitions, equation.modulus, {}, self.deadline)
        return self._expanders[equation.modulus].expand(equation.difference)

    def _shows(self, goal: Range | Equation, value: LinearForm | None = None) -> bool:
        if goal in self._premises:
            return True
        self._last_work = self.ranges.work + _EFFORT * self.ranges.budget
        if isinstance(goal, Range):
            premises = self._within(goal)
        elif (premises := self._vanishing(residual := self.residual(goal), goal.modulus, Case(self.ledger))) is None:
            symbols = {symbol for monomial in residual for symbol in monomial}
            if (
                len(residual) <= _LONGEST_RESIDUAL
                and sum(not self.ledger.is_discrete(s) for s in symbols) <= _FEW_WORDS
            ):
                premises = self.tails.prove(
                    goal.difference if value is None else value,
                    symbols,
                    lambda problem, premises: problem.of_vanishing(residual, goal.modulus, premises),
                )
        if premises is not None:
            self._premises[goal] = premises
        return premises is not None

    def _within(self, goal: Range) -> Premises | None:
        if (premises := self.ranges.within(*goal, effort=_EFFORT)) is not None:
            return premises
        return self.tails.prove(goal.form, (), lambda problem, premises: problem.of_range(goal, premises))

    def _truncated(self, equation: Equation, value: LinearForm) -> Digits | None:
        """Takes from the difference one digit, which is zero."""
        for form, wrap in left_out(self.quotients, equation, value):
            if (premises := self.ranges.within(form, 0, 0, effort=_EFFORT)) is None:
                continue
            sign, zero = self.ledger.name(form, Bound(0, 0, premises))
            # From now on a substitution replaces the last carry by all that is left out with it.
            self.ledger.remainders[max(form.terms)] = zero
            group = Digits((equation,), (LinearForm.of(zero) * (sign * wrap),), 1, 1)
            ranges, equations = group.goals()
            if all(self._shows(goal, value) for goal in (*ranges, *equations)):
                return group
        return None

    def _inputs(self, equation: Equation) -> frozenset[int]:
        return self.ledger.inputs(equation.difference)

    def _as_digits(self, first: Equation, equations: Mapping[Equation, LinearForm]) -> Digits | None:
        """Where the claim is about each word alone, as a reference's is, though the algebra is about whole numbers."""
        inputs = self._inputs(first)
        later = list(equations)[list(equations).index(first) :]
        related = [each for each in later if inputs <= self._inputs(each)]
        start = list(equations).index(first)
        # The lowest limbs of a plain product need no others, but those need them.
        lower = list(takewhile(lambda each: self._inputs(each) <= inputs, reversed(list(equations)[:start])))[::-1]
        for group in dict.fromkeys([tuple(related), (*lower, *related), (first,)]):
            if len(group) <= _MOST_LIMBS and (digits := self._grouped(group, [equations[each] for each in group])):
                return digits
        return None

    def _grouped(self, equations: tuple[Equation, ...], values: list[LinearForm]) -> Digits | None:
        claimed = [value - difference for (difference, _), value in zip(equations, values)]
        claimed = [x - self.quotients.cut(x, m).quotient * m if m else x for x, (_, m) in zip(claimed, equations)]
        digits = tuple(value - x for value, x in zip(values, claimed))
        if any(self.ledger.values(digit).any() for digit in digits):
            return None
        base = 1 << max(self.table.interval(value)[1] for value in values).bit_length()
        sides = [LinearForm.combine((base**i, x) for i, x in enumerate(side)) for side in (values, claimed)]
        for modulus in self._moduli(*sides):
            group = Digits(equations, digits, base, modulus)
            ranges, more = group.goals()
            if not all(self._shows(each, sides[0]) for each in reversed(more)):
                continue
            if modulus is not None:
                # Each side is reduced for reasons of its own.
                ours, theirs = (self._within(Range(side, 0, modulus - 1)) for side in sides)
                if ours is not None and theirs is not None:
                    self._premises[ranges[-1]] = ours | theirs
            if all(map(self._shows, ranges)):
                return group
        return None

    def _moduli(self, value: LinearForm, claimed: LinearForm) -> Iterator[int | None]:
        yield None
        quotients = (self.table.definitions[symbol] for symbol in self.table.cone(claimed.terms))
        yield from {each.divisor for each in quotients if isinstance(each, Floor) and each.divisor.bit_count() > 1}
        yield from {self.ranges.tightest(side, self.ranges.budget).high + 1 for side in (value, claimed)} - {0, 1}

    def _vanishing(self, residual: Polynomial, modulus: int | None, case: Case) -> Premises | None:
        self.ranges.work += len(residual)
        if not (residual := _in_case(residual, modulus, case)):
            return frozenset(case.premises)
        if len(residual) > _LONGEST_RESIDUAL or self.ranges.work > self._last_work:
            return None
        symbols = sorted({symbol for monomial in residual for symbol in monomial}, reverse=True)
        flags = (s if self.ledger.is_flag(s) else case.flag_for(s) for s in symbols if self.ledger.is_discrete(s))
        if (flag := next((flag for flag in flags if flag is not None), None)) is None:
            flag = case.reason()
        if (premises := self.ranges.excludes(case, may_split=flag is None)) is not None:
            return premises
        if flag is None:
            return self._constant(residual, modulus, case)
        premises = frozenset()
        for part in case.split(flag):
            if (found := self._vanishing(residual, modulus, part)) is None:
                return None
            premises |= found
        return premises

    def _constant(self, residual: Polynomial, modulus: int | None, case: Case) -> Premises | None:
        """As where a select has found a word to be zero, or to be the modulus."""
        if max(map(len, residual)) != 1:
            return None
        if modulus:
            residual = {monomial: c - modulus if 2 * c > modulus else c for monomial, c in residual.items()}
        form = LinearForm(residual.get((), 0), {monomial[0]: c for monomial, c in residual.items() if monomial})
        seen = self.ledger.values(form)[case.samples][:1].tolist()
        for value in seen or ([0, modulus, -modulus] if modulus else [0]):
            vanishes = not (value % modulus if modulus else value)
            if vanishes and (premises := self.ranges.within(form, value, value, case)) is not None:
                return premises
        return None


def _in_case(polynomial: Polynomial, modulus: int | None, case: Case) -> Polynomial:
    terms: Polynomial = defaultdict(int)
    for monomial, coefficient in polynomial.items():
        unknown = []
        for symbol in monomial:
            if (value := case.value(symbol)) is None:
                unknown.append(symbol)
            else:
                coefficient *= value
        terms[tuple(unknown)] += coefficient
    reduced = ((monomial, c % modulus if modulus else c) for monomial, c in terms.items())
    return {monomial: c for monomial, c in reduced if c}
