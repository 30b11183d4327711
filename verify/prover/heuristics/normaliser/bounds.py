"""Bounds of forms.

Intervals alone cannot see that x - q floor(x m / 2^32) is small. So where a form's symbols share an ancestor, the
latest is replaced by its definition. The checker's own elimination does that; this module chooses the symbols.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from math import gcd

from ...trusted.certificate.definitions import Bound, Floor, NonNegative, Premises, Sum
from ...trusted.certificate.forms import LinearForm
from ...trusted.checker.elimination import Elimination, gate_of
from ..symbols import SymbolTable
from .small_sets import SmallSets

_GENERATIONS = 8
_MOST_OPENED = 200
_LONGEST_ACCUMULATION = 7
"""A longer sum is taken for a dot product."""
_PATIENCE = 8
_LAZIEST = 64
"""What spans more multiples of its modulus is not meant as a reduction."""
_SLIGHT = 1024
"""As a part of the modulus."""


def _just_crosses_zero(bound: Bound, modulus: int) -> bool:
    """As Barrett's reduction does, if its operand is not known to have one sign."""
    return 0 < min(-bound.low, bound.high) <= modulus // _SLIGHT


class Bounds:
    """A compiler regroups sums as it likes, so a name may hide a shared ancestor.

    The search for one looks through short sums. With a `depth` it is *thorough*: it also opens dot products, so
    that the limbs of a number cancel. Without, it is so only for a reduction that would seem not to do its job.
    """

    def __init__(self, table: SymbolTable, depth: int) -> None:
        self.table = table
        self.depth = depth
        self.interval = table.interval
        self._sums, self._short, self._longest = (4, 8, 12) if depth else (2, 5, 7)
        self._families: dict[tuple[int, int], frozenset[int]] = {}
        self._roots: set[int] = set()
        """Symbols that are not replaced."""
        self._elimination = Elimination(table.definitions, table.low, table.high)
        self._small_sets = SmallSets(table)
        self._choices: dict[frozenset[int], int | None] = {}
        self._dots_by_symbol: dict[int, frozenset[int]] = {}
        self._waste: Counter[tuple[int, int]] = Counter()
        self._known: dict[LinearForm, Bound] = {}

    def of(self, form: LinearForm) -> Bound:
        if self.table.sets and len(form.terms) > 1 and (exact := self._small_sets.bound(form)):
            return exact
        if self.entangled(form.terms) is None and not (self.depth and self._dots(form.terms)):
            return Bound(*self.interval(form))
        if (known := self._known.get(form)) is not None:
            return known
        # Multiples and shifts of a form share its bound.
        content = gcd(*form.terms.values()) * (1 if form.terms[max(form.terms)] > 0 else -1)
        primitive = LinearForm(0, {symbol: c // content for symbol, c in form.terms.items()})
        if (known := self._known.get(primitive)) is None:
            known = self._known[primitive] = self._found(primitive)
        low, high = sorted((form.constant + content * known.low, form.constant + content * known.high))
        bound = self._known[form] = Bound(low, high, known.premises)
        return bound

    def _found(self, form: LinearForm) -> Bound:
        bound = self._eliminated(form, is_thorough=self.depth > 0)
        modulus, width = self.modulus(form), bound.high - bound.low
        is_wide = 2 * modulus <= width < _LAZIEST * modulus
        if self.depth or not modulus or not (is_wide or _just_crosses_zero(bound, modulus)):
            return bound
        # Many reductions are lazy on purpose, so this goes on only while it helps.
        kind = modulus, width // modulus
        if self._waste[kind] >= _PATIENCE or not self._dots(self.table.cone(form.terms, _LONGEST_ACCUMULATION)):
            return bound
        closer = self._eliminated(form, is_thorough=True)
        helps = (closer.high - closer.low) // modulus < width // modulus
        helps = helps or _just_crosses_zero(bound, modulus) > _just_crosses_zero(closer, modulus)
        self._waste[kind] += -_PATIENCE if helps else 1
        return closer

    def _eliminated(self, form: LinearForm, is_thorough: bool) -> Bound:
        least, most = self.interval(form)
        high, above = self._upper(form, 1, most, is_thorough)
        negated_low, below = self._upper(form, -1, -least, is_thorough)
        return Bound(-negated_low, high, above | below)

    def _upper(self, form: LinearForm, sign: int, plain: int, is_thorough: bool) -> tuple[int, Premises]:
        planned: set[int] = set()

        def thoroughly(symbols: Collection[int]) -> int | None:
            if not planned:
                if len(symbols) <= self._longest and (symbol := self.entangled(symbols)) is not None:
                    return symbol
                planned.update(self._dots(symbols))
            if planned.isdisjoint(symbols):
                planned.update(self._limbs(symbols))
            return max(planned.intersection(symbols)) if planned.intersection(symbols) else self.entangled(symbols)

        found = self._elimination.upper(form, sign, thoroughly if is_thorough else self.entangled)
        return found, frozenset(self._elimination.used if found < plain else ())

    def modulus(self, form: LinearForm) -> int:
        """What the form takes multiples of, if it is a reduction: the coefficient of its latest quotient. Else 0."""
        latest = max((s for s in form.terms if isinstance(self.table.definitions[s], Floor)), default=None)
        modulus = 0 if latest is None else abs(form.terms[latest])
        # A power of two cuts a number into limbs.
        return modulus if modulus & (modulus - 1) else 0

    def _dots(self, symbols: Collection[int]) -> frozenset[int]:
        """The dot products among these symbols or beneath their plain sums, with those sums."""
        return frozenset[int]().union(*map(self._dots_of, symbols))

    def _dots_of(self, symbol: int, generations: int = _GENERATIONS) -> frozenset[int]:
        if symbol not in self._dots_by_symbol:
            definition, found = self.table.definitions[symbol], frozenset[int]()
            if isinstance(definition, Sum) and len(definition.form.terms) > _LONGEST_ACCUMULATION:
                found = frozenset([symbol])
            elif isinstance(definition, Sum) and generations and not self._is_reduced(symbol):
                found = found.union(*(self._dots_of(parent, generations - 1) for parent in definition.form.terms))
                found = found | {symbol} if 0 < len(found) < _MOST_OPENED else frozenset()
            self._dots_by_symbol[symbol] = found
        return self._dots_by_symbol[symbol]

    def _is_reduced(self, symbol: int) -> bool:
        return any(not isinstance(self.table.definitions[each], Sum) for each in self.table.bounds[symbol].premises)

    def _limbs(self, symbols: Collection[int]) -> list[int]:
        """The short sums that mention another of the symbols, as a limb mentions the next."""
        sums = ((s, d.form.terms) for s in symbols if isinstance(d := self.table.definitions[s], Sum))
        return [s for s, terms in sums if len(terms) <= self._short and not terms.keys().isdisjoint(symbols)]

    def has_cases(self, form: LinearForm) -> bool:
        definitions = self.table.definitions
        return any(isinstance(definitions[s], NonNegative) or gate_of(definitions, s) for s in form.terms)

    def _family(self, symbol: int, sums: int, generations: int = _GENERATIONS) -> frozenset[int]:
        """The symbol itself, and what it could be replaced by if so many sums are opened."""
        if (found := self._families.get((symbol, sums))) is not None:
            return found
        definitions, parents = self.table.definitions, []
        definition = definitions[symbol]
        if isinstance(definition, Sum):
            if sums and len(definition.form.terms) <= self._short:
                parents = [(parent, sums - 1) for parent in definition.form.terms]
        elif isinstance(definition, Floor | NonNegative):
            parents = [(parent, sums) for parent in definition.form.terms]
        elif gate := gate_of(definitions, symbol):
            parents = [(parent, sums) for parent in gate]
            if isinstance(change := definitions[gate[1]], Sum):
                # What a select changes is the difference of its arms, however long that is.
                family = frozenset([gate[1], *change.form.terms])
                self._families[gate[1], 0] = self._families[gate[1], self._sums] = family
                self._roots.discard(gate[1])
                parents += [(parent, 0) for parent in change.form.terms]
        older = [self._family(*parent, generations - 1) for parent in parents] if generations else []
        found = self._families[symbol, sums] = frozenset([symbol]).union(*older)
        return found

    def entangled(self, symbols: Collection[int]) -> int | None:
        """The latest symbol that can be replaced and shares an ancestor with another."""
        if len(symbols) < 2 or self._roots.issuperset(symbols):
            return None
        if (key := frozenset(symbols)) not in self._choices:
            # In a long form, such as a dot product of limbs, opening sums costs much and gains little.
            sums = self._sums if len(symbols) <= self._longest else 0
            self._choices[key] = next(self._related(symbols, sums), None)
        return self._choices[key]

    def _related(self, symbols: Collection[int], sums: int) -> Iterator[int]:
        """Latest first."""
        families = [(symbol, self._family(symbol, sums)) for symbol in sorted(symbols, reverse=True)]
        seen: set[int] = set()
        shared: set[int] = set()
        for symbol, family in families:
            if len(family) == 1 and sums:
                self._roots.add(symbol)
            shared |= seen & family
            seen |= family
        for symbol, family in families if shared else ():
            if len(family) > 1 and not shared.isdisjoint(family):
                yield symbol
