"""The conditions under which a thread is on a path, as reduced ordered binary decision diagrams.

See Bryant, "Graph-Based Algorithms for Boolean Function Manipulation". The variables are 1-bit terms, taken to be
independent, so whatever holds of guards here holds on every input. Equal functions are one number, and so the guard
after a join is again the one before the branch. The newest variable is at the top, where it costs one node.

Invariant: `term(guard)` has the guard's value on every input, and `of(term)` the term's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from .....deadline import GaveUp
from ..terms import SymbolicWords, Term

Guard = int
NEVER, ALWAYS = 0, 1
_MAX_NODES = 1 << 21
_LOGIC_DEPTH = 4
"""Deeper logic is one variable, since it may be arithmetic, whose diagrams are huge."""
_CHOICE_DEPTH = 8


class Guards:
    def __init__(self, words: SymbolicWords, is_repeatable: Callable[[Term], bool]) -> None:
        """`is_repeatable` says whether a term has the same value wherever it is computed."""
        self._words = words
        self._is_repeatable = is_repeatable
        self._variables: list[Term] = []
        self._nodes = [(-1, NEVER, NEVER), (-1, ALWAYS, ALWAYS)]
        """The variable of each, and what it is if that is set and if it is clear."""
        self._numbers: dict[tuple[int, Guard, Guard], Guard] = {}
        self._choices: dict[tuple[Guard, Guard, Guard], Guard] = {}
        self._restrictions: dict[tuple[Guard, Guard], Guard] = {}
        self._terms: dict[Guard, Term] = {}
        self._of_terms: dict[Term, Guard] = {}

    def _node(self, variable: int, if_set: Guard, if_clear: Guard) -> Guard:
        if if_set == if_clear:
            return if_set
        if (key := (variable, if_set, if_clear)) not in self._numbers:
            if len(self._nodes) == _MAX_NODES:
                raise GaveUp("the paths through the kernel's branches are too tangled to follow")
            self._numbers[key] = len(self._nodes)
            self._nodes.append(key)
        return self._numbers[key]

    def _sides(self, guard: Guard, variable: int) -> tuple[Guard, Guard]:
        top, if_set, if_clear = self._nodes[guard]
        return (if_set, if_clear) if top == variable else (guard, guard)

    def choice(self, test: Guard, a: Guard, b: Guard) -> Guard:
        """`a` where the test holds, and `b` elsewhere."""
        a, b = ALWAYS if a == test else a, NEVER if b == test else b
        if test == ALWAYS or a == b:
            return a
        if test == NEVER:
            return b
        if (a, b) == (ALWAYS, NEVER):
            return test
        if (key := (test, a, b)) not in self._choices:
            top = max(self._nodes[test][0], self._nodes[a][0], self._nodes[b][0])
            (t1, t0), (a1, a0), (b1, b0) = self._sides(test, top), self._sides(a, top), self._sides(b, top)
            self._choices[key] = self._node(top, self.choice(t1, a1, b1), self.choice(t0, a0, b0))
        return self._choices[key]

    def both(self, a: Guard, b: Guard) -> Guard:
        return self.choice(a, b, NEVER)

    def either(self, a: Guard, b: Guard) -> Guard:
        return self.choice(a, ALWAYS, b)

    def any_of(self, guards: Iterable[Guard]) -> Guard:
        return reduce(self.either, guards, NEVER)

    def without(self, a: Guard, b: Guard) -> Guard:
        """`a` and not `b`."""
        return self.choice(b, NEVER, a)

    def restricted(self, guard: Guard, care: Guard) -> Guard:
        """A simpler guard that agrees with this one wherever `care` holds (Coudert and Madre)."""
        if care in (NEVER, ALWAYS) or guard in (NEVER, ALWAYS):
            return guard
        if guard == care:
            return ALWAYS
        if (key := (guard, care)) not in self._restrictions:
            top = max(self._nodes[guard][0], self._nodes[care][0])
            (if_set, if_clear), (care_set, care_clear) = self._sides(guard, top), self._sides(care, top)
            if if_set == if_clear:
                found = self.restricted(guard, self.either(care_set, care_clear))
            elif care_clear == NEVER:
                found = self.restricted(if_set, care_set)
            elif care_set == NEVER:
                found = self.restricted(if_clear, care_clear)
            else:
                found = self._node(top, self.restricted(if_set, care_set), self.restricted(if_clear, care_clear))
            self._restrictions[key] = found
        return self._restrictions[key]

    def of(self, bit: Term, depth: int = _LOGIC_DEPTH) -> Guard:
        if bit.op == "const":
            return bit.detail
        if (known := self._of_terms.get(bit)) is not None:
            return known
        if depth and bit.op in ("and", "or", "xor", "select"):
            a, b, *rest = (self.of(arg, depth - 1) for arg in bit.args)
            if bit.op == "xor":
                guard = self.choice(a, self.without(ALWAYS, b), b)
            else:
                guard = self.choice(a, b, *rest) if rest else self.both(a, b) if bit.op == "and" else self.either(a, b)
        else:
            self._variables.append(bit)
            guard = self._node(len(self._variables) - 1, ALWAYS, NEVER)
        if self._is_repeatable(bit):
            self._of_terms[bit] = guard
        return guard

    def term(self, guard: Guard) -> Term:
        """Where a variable cannot matter, a clean operand hides it, so that `hazards.py` does not see it either."""
        words = self._words
        if guard in (NEVER, ALWAYS):
            return words.constant(guard, 1)
        if guard not in self._terms:
            variable, high, low = self._nodes[guard]
            test, if_set, if_clear = self._variables[variable], self.term(high), self.term(low)
            if self.without(low, high) == NEVER:
                bit = words.either(words.both(test, if_set), if_clear)
            elif self.without(high, low) == NEVER:
                bit = words.either(words.both(words.negated(test), if_clear), if_set)
            else:
                bit = words.choice(test, if_set, if_clear)
            self._terms[guard] = bit
            if self._is_repeatable(bit):
                self._of_terms.setdefault(bit, guard)
        return self._terms[guard]

    def simplified(self, word: Term, care: Guard, depth: int = _CHOICE_DEPTH) -> Term:
        """A term that equals the word wherever `care` holds, without the latest selects that this decides.

        Only a test that is spelt as `term` spells it counts. Another may seem decided because a variable cancels in it,
        though that variable stands for two different unwritten words.
        """
        test = self._of_terms.get(word.args[0]) if depth and word.op == "select" else None
        if test is None or self.term(test) is not word.args[0]:
            return word
        if_set, if_clear = self.both(care, test), self.without(care, test)
        if NEVER in (if_set, if_clear):
            return self.simplified(word.args[2 if if_set == NEVER else 1], care, depth - 1)
        a, b = self.simplified(word.args[1], if_set, depth // 2), self.simplified(word.args[2], if_clear, depth - 1)
        return self._words.choice(word.args[0], a, b)
