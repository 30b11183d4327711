"""Settles, as rules on words, the goals that branches and addresses on data leave.

The integer engine multiplies selects out, so it cannot follow a long chain of them. A solver for bit vectors can, and
does best where the kernel and its reference have come to share all but their last steps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from .....backends.cases.parts.claim import CaseClaim
from ...trusted.translation.rewriting import Hide, InputLimits, Instance, Pass, Rewriter
from ...trusted.words.terms import Term
from ..bits.drafts import constant
from ..search import Assignment
from .guessing.counters import Counters, is_counter, with_bound
from .guessing.merging import Merger, is_data_test
from .guessing.sums import Sums
from .guide import PathGuide
from .pairs import Pairs
from .trials import LOCAL, NEAR, Trials
from .words.examples import Examples
from .words.intervals import Intervals
from .words.questions import is_operation

_MOST_GUESSED_TERMS = 500_000
"""Each takes a kilobyte of examples."""
_MOST_DOTS = 1024
"""With more, the results are those of whole transforms, of which bit vectors can tell nothing."""
_MOST_EXPLORED, _EXPLORED_OF_A_KIND = 16, 2
_EXPLORING_WORK = 3_000_000
"""A right kernel gains nothing by it, and its comparison may be of a hash."""

Terms = Sequence[Term]


def _cone(terms: Terms, roots: Iterable[Term]) -> set[Term]:
    found = set(roots)
    for term in reversed(terms):
        if term in found:
            found.update(term.args)
    return found


def _for_outputs(terms: Terms, roots: Terms) -> list[Term]:
    """The roots of one bit are the conditions of faults."""
    wanted = _cone(terms, (root for root in roots if root.bits > 1))
    return [term for term in terms if term in wanted]


class ControlRewriter:
    """The translation's `Rewriter`. It takes its own passes, and then those of another."""

    def __init__(
        self,
        guide: PathGuide,
        claim: CaseClaim,
        rewritten: Mapping[Term, Term],
        replay: Callable[[Assignment], None] | None,
        then: Rewriter | None,
    ) -> None:
        """`rewritten` has what became of each term in the present pass.

        Without `replay` the translation is only to explain a counterexample, which needs none of these passes.
        """
        self._guide = guide
        self._questions = guide.questions
        self._claim = claim
        self._rewritten = rewritten
        self._replay = replay
        self._then = then
        self._pairs = Pairs(claim, (), ())
        self._stages: list[Callable[[Terms, Terms], Pass | None]] | None = None

    def next_pass(self, terms: Terms, roots: Terms, limits: InputLimits) -> Pass | None:
        if self._stages is None:
            self._stages = self._planned(terms, roots) if self._guide.was_asked and self._replay else []
        while self._stages:
            self._guide.renew_patience()
            if (found := self._stages.pop(0)(terms, roots)) is not None:
                return found
        return None if self._then is None else self._then.next_pass(terms, roots, limits)

    def _planned(self, terms: Terms, roots: Terms) -> list[Callable[[Terms, Terms], Pass | None]]:
        self._pairs = Pairs(self._claim, self._guide.outputs, roots)
        if sum(term.op == "dot" for term in terms) > _MOST_DOTS:
            return [self._faults, self._hide]
        guessing = [self._sums, self._count, self._bound, self._merge] if len(terms) <= _MOST_GUESSED_TERMS else []
        return [self._explore, *guessing, self._faults, self._outputs, self._hide]

    def _trials(self) -> Trials:
        assert self._replay is not None
        return Trials(self._questions, self._replay)

    def _explore(self, terms: Terms, roots: Terms) -> None:
        """Tries inputs on which a comparison goes its rare way. Through all that follows it, Z3 would take long."""
        examples, intervals, trials, tried = self._guide.examples, self._guide.intervals, self._trials(), Counter()
        self._questions.work = min(self._questions.work, _EXPLORING_WORK)
        for term in sorted(filter(is_data_test, _for_outputs(terms, roots)), key=lambda test: test.op != "equal"):
            kind = term.op, *(arg.detail if arg.op == "const" else arg.op for arg in term.args)
            if tried[kind] == _EXPLORED_OF_A_KIND or tried.total() == _MOST_EXPLORED:
                continue
            samples, (low, high, _) = examples.of(term), intervals.of(term)
            if samples.min() == samples.max() and low < high:
                tried[kind] += 1
                trials.rule(term, constant(samples.item(0), 1), LOCAL if term.op == "equal" else NEAR)

    def _sums(self, terms: Terms, roots: Terms) -> Pass:
        sums = Sums(Examples(self._questions.limits), self._questions.height, takes_bits=not self._pairs.all)
        return self._trials().guessing(lambda _, term: sums.guesses(term), LOCAL, sums.contents)

    def _count(self, terms: Terms, roots: Terms) -> Pass:
        counters = Counters(terms, self._rewritten.__getitem__)
        return self._trials().guessing(lambda original, _: [counters.guess(original)], LOCAL)

    def _bound(self, terms: Terms, roots: Terms) -> Pass | None:
        if not any(map(is_counter, terms)):
            return None
        intervals = Intervals(self._questions.limits)
        return self._trials().guessing(lambda _, term: [with_bound(term, intervals)], NEAR)

    def _merge(self, terms: Terms, roots: Terms) -> Pass:
        """With nothing to compare, a merge could only lose what the integer engine would have seen."""
        merger = Merger(_for_outputs(terms, roots), Examples(self._questions.limits), bool(self._pairs.all))
        return self._trials().guessing(merger.guesses, LOCAL)

    def _faults(self, terms: Terms, roots: Terms) -> Pass | None:
        faults, trials = {root for root in roots if root.bits == 1 and root.args}, self._trials()

        def advise(original: Term, term: Term) -> Instance | None:
            return trials.rule(term, constant(0, 1)) if original in faults and is_operation(term) else None

        return advise if faults else None

    def _outputs(self, terms: Terms, roots: Terms) -> Pass | None:
        """The later word of each pair becomes the earlier."""
        order, trials = {term: number if term.args else -1 for number, term in enumerate(terms)}, self._trials()
        pairs = (sorted((roots[a], roots[b]), key=order.__getitem__) for a, b in self._pairs.all)
        earlier = {second: first for first, second in pairs if first is not second}

        def advise(original: Term, term: Term) -> Instance | None:
            if (first := earlier.get(original)) is None or not is_operation(term):
                return None
            other = self._rewritten[first] if first.args else first
            return None if other is term else trials.rule(term, other)

        return advise if earlier else None

    def _hide(self, terms: Terms, roots: Terms) -> Pass | None:
        """A word of which only its equality with itself is claimed need not be translated."""
        settled = self._pairs.settled(roots)
        needed = _cone(terms, (root for number, root in enumerate(roots) if number not in settled))
        hidden = set(filter(is_operation, (roots[number] for number in settled))) - needed
        return (lambda original, _: Hide() if original in hidden else None) if hidden else None
