"""Proofs of ranges: substitutions in each of a few cases, written down so that Z3 only has to put them together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ....trusted.certificate.definitions import NO_PREMISES, Bound, Premises, Products
from ....trusted.certificate.forms import LinearForm
from ....trusted.certificate.regrouping import Regrouped
from ..ledger import Ledger
from .cases import Case, Fact
from .substitution import Substitution

SHALLOW = 60
"""Steps of substitution that suffice for what is put together from a few fields."""
_MOST_SPLITS = 40
_BLIND_SPLITS = 3
"""Splits that no select asks for."""
_CHOICES_OF_FACTS = 8
_SHORT_PROOF = 12
"""Up to so many definitions, Z3 finds the combination itself."""
_STEPS_PER_START = 10


class _Leaf(NamedTuple):
    """How to repeat the substitution that gave a bound."""

    form: LinearForm
    case: Case
    ignored: tuple[Fact, ...]
    steps: int
    regroups: bool


class _Proof(NamedTuple):
    bound: int
    leaves: list[_Leaf]


class _Blocks(NamedTuple):
    """Twice a sum of products is the sum of these: (factor, x, y), for factor * x * y."""

    blocks: list[tuple[int, LinearForm, LinearForm]]
    highest: int


class Ranges:
    def __init__(self, ledger: Ledger, check_time: Callable[[], None]) -> None:
        self.ledger = ledger
        self.interval = ledger.table.interval
        self.check_time = check_time
        self.work = 0
        self._limit = 0
        self._factors: dict[LinearForm, tuple[_Proof, _Proof]] = {}

    @property
    def budget(self) -> int:
        """The steps of substitution that a proof may take in all its cases: enough to go back to the inputs often."""
        return 3000 + 6 * min(len(self.ledger.columns), 4000)

    def within(
        self, form: LinearForm, low: int, high: int, case: Case | None = None, effort: int = 1
    ) -> Premises | None:
        """The premises from which low <= form <= high follows in the case, if they are found."""
        case, leaves = case or Case(self.ledger), []
        for side, limit in ((form, high), (-form, -low)):
            if (proof := self._start(side, case, limit, limit + 1, effort * self.budget)).bound > limit:
                return None
            leaves += proof.leaves
        return self._written(leaves)

    def tightest(self, form: LinearForm, work: int) -> Bound:
        above, below = self._both_sides(form, work)
        return Bound(-below.bound, above.bound, self._written(above.leaves + below.leaves))

    def lemmas(self, form: LinearForm, case: Case) -> Premises:
        """Bounds of what the form is in the case, from as far back as the inputs. They hold in every case."""
        premises, self._limit = set(), self.work + 2 * self.budget
        for side in (form, -form):
            substitution = Substitution(side, case, case.facts)
            best, steps = None, 0
            while not substitution.is_finished and self.work <= self._limit:
                self.work += 1
                substitution.step()
                if substitution.is_past_flags and (best is None or substitution.bound < best):
                    best, steps = substitution.bound, substitution.steps
            leaves = [_Leaf(side, case, tuple(case.facts), steps, False)]
            if len(substitution.products) > 1:
                leaves.append(_Leaf(side, case, tuple(case.facts), substitution.steps, True))
            premises |= self._written(leaves)
        return frozenset(premises)

    def excludes(self, case: Case, may_split: bool) -> Premises | None:
        """The premises from which it follows that no input lies in the case, if they are found."""
        self._limit = self.work + self.budget
        if (proof := self._contradiction(case)) is not None:
            return self._written(proof.leaves)
        for fact in self._doubtful(case) if may_split else ():
            if (proof := self._start(fact.slack, case, -1, 0, self.budget, (fact,))).bound < 0:
                return self._written(proof.leaves)
        return None

    def _doubtful(self, case: Case) -> list[Fact]:
        """The facts that may contradict the others: the newest, and those about the latest words."""
        if len(case.samples):
            return []
        latest = sorted(case.facts, key=lambda fact: -fact.flag)
        return list(dict.fromkeys([*latest[:2], *case.facts[:2]]))

    def _both_sides(self, form: LinearForm, work: int) -> tuple[_Proof, _Proof]:
        values, (low, high) = self.ledger.values(form), self.interval(form)
        above = self._start(form, Case(self.ledger), values.max(), high, work)
        return above, self._start(-form, Case(self.ledger), -values.min(), -low, work)

    def _start(
        self, form: LinearForm, case: Case, enough: int, useless: int, work: int, ignored: tuple[Fact, ...] = ()
    ) -> _Proof:
        outer_limit, self._limit = self._limit, self.work + work
        try:
            return self._upper(form, case, enough, useless, ignored, _BLIND_SPLITS)
        finally:
            self._limit = outer_limit

    def _upper(
        self, form: LinearForm, case: Case, enough: int, useless: int, ignored: tuple[Fact, ...], blind_splits: int
    ) -> _Proof:
        """The search ends once the bound is down to `enough`, or once it cannot get below `useless`."""
        best, first = self._without_splitting(form, case, enough, useless, ignored)
        if best.bound <= enough or len(case.assumed) >= _MOST_SPLITS or self.work > self._limit:
            return best
        if first.blocker is not None:
            flags = [first.blocker]
        elif (reason := case.reason()) is not None:
            flags = [reason]
        else:
            flags, blind_splits = first.costliest_flags()[: min(blind_splits, 2)], blind_splits - 1
        useless = min(useless, best.bound)
        for flag in flags:
            bounds, leaves = [], []
            # A case that has samples is the likelier to fail, and so goes first.
            for part in sorted(case.split(flag), key=lambda part: -len(part.samples)):
                if (proof := self._contradiction(part)) is None:
                    proof = self._upper(form, part, max([enough, *bounds]), useless, ignored, blind_splits)
                    if proof.bound >= useless:
                        break
                    bounds.append(proof.bound)
                leaves += proof.leaves
            else:
                return _Proof(max(bounds, default=enough), leaves)
        return best

    def _contradiction(self, case: Case) -> _Proof | None:
        if not len(case.samples) and case.is_contradictory:
            return _Proof(-1, [_Leaf(LinearForm(), case, (), 0, False)])
        for fact in self._doubtful(case):
            if (proof := self._without_splitting(fact.slack, case, -1, 0, (fact,))[0]).bound < 0:
                return proof
        return None

    def _without_splitting(
        self, form: LinearForm, case: Case, enough: int, useless: int, ignored: tuple[Fact, ...]
    ) -> tuple[_Proof, Substitution]:
        """With the substitution that best tells where to split. A fact can also do harm, so some are left out."""
        self.check_time()
        choices, attempts = [ignored], []
        for choice in choices:
            proof, substitution = self._substituted(form, case, enough, useless, choice)
            attempts.append((proof, substitution))
            useless = min(useless, proof.bound)
            if proof.bound <= enough or len(attempts) == _CHOICES_OF_FACTS:
                break
            known = [set(each) for each in choices]
            if len(attempts) == 1 and len(substitution.used) > 0:
                choices.append(tuple(case.facts))
            choices += [(*choice, fact) for fact in substitution.used if {*choice, fact} not in known]
        blocked = (substitution for _, substitution in attempts if substitution.blocker is not None)
        return min((proof for proof, _ in attempts), key=lambda proof: proof.bound), next(blocked, attempts[0][1])

    def _substituted(
        self, form: LinearForm, case: Case, enough: int, useless: int, ignored: tuple[Fact, ...]
    ) -> tuple[_Proof, Substitution]:
        substitution = Substitution(form, case, ignored)
        best, steps, is_hopeless = substitution.bound, 0, False
        self.work += _STEPS_PER_START
        while best > enough and not (substitution.is_finished or is_hopeless) and self.work <= self._limit:
            self.work += 1
            gave_away = substitution.step()
            if (bound := substitution.bound) < best:
                best, steps = bound, substitution.steps
            is_hopeless = gave_away and substitution.cannot_go_below(min(best, useless))
        regroups = best > enough and substitution.is_finished and len(substitution.products) > 1 and not is_hopeless
        if regroups and (bound := substitution.bound_with(self._blocks(substitution.products).highest)) < best:
            return _Proof(bound, [_Leaf(form, case, ignored, substitution.steps, True)]), substitution
        return _Proof(best, [_Leaf(form, case, ignored, steps, False)]), substitution

    def _blocks(self, products: dict[int, int]) -> _Blocks:
        """The products of limbs, put together again as products of whole numbers, whose bounds are tighter.

        Each product goes once into the row of either factor. Rows that are multiples of each other make one block.
        """
        rows: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for symbol, coefficient in products.items():
            definition = self.ledger.table.definitions[symbol]
            assert isinstance(definition, Products)
            for factor, x, y in definition.terms:
                rows[x][y] += coefficient * factor
                rows[y][x] += coefficient * factor
        columns: dict[LinearForm, dict[int, int]] = defaultdict(dict)
        for symbol, row in rows.items():
            if terms := {other: coefficient for other, coefficient in row.items() if coefficient}:
                content, rest = LinearForm(0, terms).factored()
                columns[rest][symbol] = content
        blocks = [(*LinearForm(0, column).factored(), row) for row, column in columns.items()]
        corners = ([c * a * b for a in self._limits(x) for b in self._limits(y)] for c, x, y in blocks)
        return _Blocks(blocks, -(-sum(map(max, corners)) // 2))

    def _limits(self, factor: LinearForm) -> tuple[int, int]:
        if factor not in self._factors:
            self._factors[factor] = self._both_sides(factor, self.budget)
        above, below = self._factors[factor]
        return -below.bound, above.bound

    def _written(self, leaves: Iterable[_Leaf]) -> Premises:
        return NO_PREMISES.union(*map(self._premises, leaves))

    def _premises(self, leaf: _Leaf) -> set[int]:
        substitution = Substitution(leaf.form, leaf.case, leaf.ignored)
        while substitution.steps < leaf.steps:
            substitution.step()
        premises, opened = leaf.case.premises | substitution.gates, substitution.opened
        if len(opened) <= _SHORT_PROOF and not leaf.regroups:
            return premises | opened
        form, other = substitution.parts()
        if leaf.regroups:
            products = LinearForm.combine([(c, LinearForm.of(symbol)) for symbol, c in substitution.products.items()])
            form, other = form * 2, (other - products) * 2
            opened |= set(substitution.products)
            for factor, x, y in self._blocks(substitution.products).blocks:
                product = self.ledger.multiply(self._factor(x, opened), self._factor(y, opened))
                other += LinearForm.of(product) * factor
                opened.add(product)
        lemma = self.ledger.define(Regrouped(form, other, frozenset(opened)), Bound(*self.interval(other)))
        return premises | {lemma}

    def _factor(self, form: LinearForm, opened: set[int]) -> int:
        """A symbol for the form that has the bound of `_limits`."""
        (above, below), (low, high) = self._factors[form], self._limits(form)
        if (low, high) == self.interval(form) and len(form.terms) == 1:
            return max(form.terms)
        symbol = self.ledger.bounded(form, Bound(low, high, self._written(above.leaves + below.leaves)))
        opened.add(symbol)
        return symbol
