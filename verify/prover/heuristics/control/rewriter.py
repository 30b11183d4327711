"""Settles, as rules on words, the goals that branches and addresses on data leave.

The integer engine multiplies selects out, so it cannot follow a long chain of them. A solver for bit vectors can, and
does best where the kernel and its reference have come to share all but their last steps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .....backends.cases.parts.claim import CaseClaim, OutputClaim
from ...trusted.certificate.rules import OPERATIONS
from ...trusted.translation.rewriting import Hide, InputLimits, Instance, Pass, Rewriter, operation
from ...trusted.words.terms import Term
from ..bits.drafts import Draft, constant
from ..search import Assignment
from .counters import Counters, is_counter, with_bound
from .examples import Examples, assignment
from .guide import PathGuide
from .intervals import Intervals
from .merging import Merger, is_data_test
from .sums import Sums

_MOST_WASTE, _WASTE_OF_A_GUESS = 40_000, 20
"""Of one pass, in operations that Z3 was asked about in vain."""
_MOST_REPLAYS = 24
_TRIES_OF_A_KIND = 2
_NEAR, _LOCAL = 96, 768
"""The most operations in a question about a bit, and about a word, that is no goal."""


def _cone(terms: Sequence[Term], roots: Iterable[Term]) -> set[Term]:
    found = set(roots)
    for term in reversed(terms):
        if term in found:
            found.update(term.args)
    return found


def _is_replaceable(term: Term) -> bool:
    return bool(term.args) and operation(term) in OPERATIONS


def _is_same(guess: Term, term: Term) -> bool:
    if type(guess) is not Draft:
        return guess is term
    is_alike = (guess.op, guess.bits, guess.detail) == (term.op, term.bits, term.detail)
    return is_alike and all(map(_is_same, guess.args, term.args))


def _is_comparison(output: OutputClaim) -> bool:
    return isinstance(output.expect, str) and "".join(output.expect.split()) == f"reference({output.name})"


class ControlRewriter:
    """The translation's `Rewriter`. It takes its own passes, and then those of another."""

    def __init__(
        self,
        guide: PathGuide,
        claim: CaseClaim,
        rewritten: Mapping[Term, Term],
        replay: Callable[[Assignment], None],
        then: Rewriter | None,
    ) -> None:
        self.guide = guide
        self.questions = guide.questions
        self.claim = claim
        self.rewritten = rewritten
        self.replay = replay
        self.then = then
        self._stages = [
            self._sums,
            self._count,
            self._bound,
            self._merge,
            self._explore,
            self._faults,
            self._outputs,
            self._hide,
        ]
        self._replays_left = 0
        self._pairs: list[tuple[OutputClaim, int, int]] | None = None
        """Each element that is to equal the reference's, as the indices of two roots."""

    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        while self._stages and self.guide.was_asked:
            if self._pairs is None:
                self._pairs = self._paired(roots)
            self.guide.renew_patience()
            self._replays_left = _MOST_REPLAYS
            if (found := self._stages.pop(0)(terms, roots)) is not None:
                return found
        return None if self.then is None else self.then.next_pass(terms, roots, limits)

    def _paired(self, roots: Sequence[Term]) -> list[tuple[OutputClaim, int, int]]:
        if len(self.guide.outputs) < 2:
            return []
        (ours, theirs), index, pairs = self.guide.outputs, {root: i for i, root in enumerate(roots)}, []
        for output in filter(_is_comparison, self.claim.outputs):
            size = output.limbs.count if output.limbs else 1
            for element in (size * i + limb for i in output.claimed.tolist() for limb in range(size)):
                a, b = index.get(ours[output.name][element]), index.get(theirs[output.name][element])
                if a is not None and b is not None:
                    pairs.append((output, a, b))
        return pairs

    def _rule(self, left: Term, right: Term, **limits: Any) -> Instance | None:
        if isinstance(answer := self.questions.compare(left, right, **limits), dict):
            if (replays := self._replays_left) > 0:
                self._replays_left = replays - 1
                self.replay(assignment(answer, self.questions.limits))
            return None
        return answer

    def _guessing(self, guesses: Callable[[Term, Term], Iterable[Term | None]], closed: Container[Term] = ()) -> Pass:
        """A pass that takes the first guess for each word that proves right. Wrong ones make it ask for less."""
        advice: dict[Term, Instance | None] = {}
        wasted = 0

        def advise(original: Term, term: Term) -> Instance | None:
            nonlocal wasted
            if term in advice or term.op == "vector" or wasted > _MOST_WASTE:
                return advice.get(term)
            advice[term] = None
            for guess in filter(None, guesses(original, term)):
                if _is_same(guess, term) or not _is_replaceable(term):
                    break
                effort, is_frugal = self.questions.effort, term.bits == 1 or 8 * wasted > _MOST_WASTE
                advice[term] = self._rule(term, guess, most=_NEAR if is_frugal else _LOCAL, closed=closed)
                if advice[term]:
                    break
                wasted += _WASTE_OF_A_GUESS + self.questions.effort - effort
            return advice[term]

        return advise

    def _sums(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass:
        sums = Sums(Examples(self.questions.limits), self.questions.height, takes_bits=not self._pairs)
        return self._guessing(lambda _, term: sums.guesses(term), sums.contents)

    def _count(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass:
        counters = Counters(terms, self.rewritten.__getitem__)
        return self._guessing(lambda original, _: [counters.guess(original)])

    def _bound(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass | None:
        intervals = Intervals(self.questions.limits)
        if not any(map(is_counter, terms)):
            return None
        return self._guessing(lambda _, term: [with_bound(term, intervals)])

    def _merge(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass | None:
        """A goal that a bit is clear gains nothing from it."""
        wanted = _cone(terms, (root for root in roots if root.bits > 1))
        merger = Merger([term for term in terms if term in wanted], Examples(self.questions.limits))
        return self._guessing(lambda original, term: merger.guesses(original, term) if original in wanted else ())

    def _explore(self, terms: Sequence[Term], roots: Sequence[Term]) -> None:
        """Where the kernels have not come to agree, tries inputs on which a comparison goes its rare way."""
        ours, theirs = (_cone(terms, (roots[pair[side]] for pair in self._pairs or ())) for side in (1, 2))
        examples, tried = Examples(self.questions.limits), Counter()
        for term in (term for term in terms if (term in ours) != (term in theirs) and is_data_test(term)):
            kind = term.op, *(arg.detail if arg.op == "const" else arg.op for arg in term.args)
            if (
                tried[kind] < _TRIES_OF_A_KIND
                and tried.total() < _MOST_REPLAYS
                and len(np.unique(examples.of(term))) == 1
            ):
                tried[kind] += 1
                self._rule(term, constant(examples.of(term).item(0), 1), most=_LOCAL)

    def _faults(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass | None:
        faults = {root for root in roots if root.bits == 1 and root.args}

        def advise(original: Term, term: Term) -> Instance | None:
            return self._rule(term, constant(0, 1)) if original in faults and _is_replaceable(term) else None

        return advise if faults else None

    def _outputs(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass | None:
        """The later word of each pair becomes the earlier."""
        order = {term: number for number, term in enumerate(terms)}
        pairs = (sorted((roots[a], roots[b]), key=order.__getitem__) for _, a, b in self._pairs or ())
        earlier = {second: first for first, second in pairs if first is not second}
        now: dict[Term, Term] = {}

        def advise(original: Term, term: Term) -> Instance | None:
            now[original] = term
            if original not in earlier or not _is_replaceable(term) or term is now[earlier[original]]:
                return None
            if instance := self._rule(term, now[earlier[original]]):
                now[original] = now[earlier[original]]
            return instance

        return advise if earlier else None

    def _is_only_compared(self, output: OutputClaim) -> bool:
        """A float must also be shown to be a number."""
        assert self.claim.reference is not None
        buffers = self.claim.reference.plan.outputs
        is_integer = any(buffer.name == output.name and buffer.dtype.kind in "iu" for buffer in buffers)
        others = (other for other in self.claim.outputs if other is not output)
        return is_integer and output.range is None and not any(output.name in other.references for other in others)

    def _hide(self, terms: Sequence[Term], roots: Sequence[Term]) -> Pass | None:
        """A word of which only its equality with itself is claimed need not be translated."""
        pairs = self._pairs or []
        names = {output.name for output in self.claim.outputs if pairs and self._is_only_compared(output)}
        settled = {root for _, *pair in pairs for root in pair}
        settled -= {
            root for output, a, b in pairs if output.name not in names or roots[a] is not roots[b] for root in (a, b)
        }
        needed = _cone(terms, (root for number, root in enumerate(roots) if number not in settled))
        hidden = {roots[number] for number in settled} - needed
        hidden = {term for term in hidden if _is_replaceable(term)}
        return (lambda original, _: Hide() if original in hidden else None) if hidden else None
