"""The terms of an analysis as a graph to walk: what feeds what, and where in the source each value was made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ....model.errors import Site
from ..heuristics.analysis import Analysis
from ..trusted.certificate.definitions import Products
from ..trusted.certificate.forms import LinearForm
from ..trusted.checker.polynomials import Monomial, Polynomial
from ..trusted.translation.integers import Multiple
from ..trusted.words.terms import Term
from .trail import PRODUCT_OPS, Narrowing, Origin, Trail

_NEAR = 200
"""So many terms are searched for one that a register held."""
_MIXED_BITS = 4


class TermGraph:
    def __init__(self, analysis: Analysis, trail: Trail) -> None:
        self.trail = trail
        self.launches = analysis.translation.runs.launches
        self.analysis = analysis
        self.wires = analysis.lowering.wires
        self.floats = analysis.lowering.floats
        self._sums = {t.args[0]: t for t in self.wires.wired if t.op == "add" and t.args[0].op == "dot"}
        """An integer product reaches a register only once C is added."""

    @property
    def origins(self) -> dict[Term, Origin]:
        return self.trail.origins

    def form(self, term: Term) -> LinearForm:
        return self.floats.carried[term][0] if term in self.floats.carried else self.wires.forms.get(term, LinearForm())

    def register_term(self, term: Term) -> Term:
        """The nearest term that a register held."""
        queue = [term := self._sums.get(term, term)]
        for each in queue:
            if each in self.origins and (each.op != "const" or each is term):
                return each
            queue += [argument for argument in each.args if argument not in queue][: _NEAR - len(queue)]
        return term

    def origin(self, term: Term) -> Origin | None:
        return self.origins.get(self.register_term(term))

    def place(self, term: Term) -> str:
        if (origin := self.origin(term)) is None:
            return ""
        if origin.write.launch is None:
            return f"{origin.write.location}, lane {origin.thread}"
        return f"{origin.write.location}, {self.launches[origin.write.launch].describe_thread(origin.thread)}"

    def culprit(self, narrowing: Narrowing) -> Term:
        """The value that does not fit or, for an input, the register that was cut from it.

        An input is one term in all launches and in the reference, so the first register to hold it may be innocent.
        """
        source, reader = narrowing.source, narrowing.reader
        if source.op != "input" or reader is None:
            return source
        words = (word for arg in reader.args for word in (arg.args if arg.op == "vector" else (arg,)))
        holders = (word for word in words if word in self.origins and word in self.wires.wired)
        return next((word for word in holders if source in self.wires.wired[word].sources), source)

    def site(self, term: Term) -> Site | None:
        if (origin := self.origin(term)) is None:
            return None
        return self.trail.site(origin, self.launches, self._element(term))

    def describe_opaque(self, symbol: int) -> str:
        """Empty for a rounding error, which is no word."""
        opaque, forms = LinearForm.of(symbol), self.wires.forms
        # What is computed from a word comes later, and may have the same form.
        if (term := next((term for term in self.wires.wired if forms.get(term) == opaque), None)) is None:
            return ""
        if term in self.floats.carried:
            return f"the bits of a {self.floats.carried[term][1].name} value, which proofs do not model"
        return self.trail.why_opaque(term)

    def name(self, term: Term) -> str:
        if element := self._element(term):
            return f"D{list(element)}"
        return self.origins[term].write.register if term in self.origins else "the value"

    def operands(self, term: Term) -> tuple[Sequence[Multiple], Sequence[Multiple]]:
        """The row and the column of a product's element; empty if they carry no integers."""
        row, column = term.args[:2]
        if term.op == "dot":
            return self.analysis.lowering.vectors[row], self.analysis.lowering.vectors[column]
        product, vectors = term.detail[2], self.floats.vectors
        return vectors.get((row, product.a), []), vectors.get((column, product.b), [])

    def _feeders(self, term: Term) -> Iterable[Term]:
        words = term.args
        if term.op in PRODUCT_OPS:
            pairs = zip(term.args[0].args, term.args[1].args)
            live = (pair for pair in pairs if not any(word.op == "const" and not word.detail for word in pair))
            words = (*(word for pair in live for word in pair), *term.args[2:])
        return dict.fromkeys(source for word in words for source in self.wires.wired[word].sources)

    def upstream(self, term: Term) -> set[Term]:
        queue = list(self.wires.wired[term].sources)
        found = set(queue)
        for source in queue:
            queue += (new := [feeder for feeder in self._feeders(source) if feeder not in found])
            found.update(new)
        return found

    def first_mixing(self, outputs: Iterable[Term]) -> Term | None:
        """The first bit operation on their way that was spelt out, as products of single bits."""
        table, upstream = self.analysis.table, set().union(*map(self.upstream, outputs))
        for term in self.wires.wired:
            if term in upstream and term.op in ("and", "or", "xor") and term.bits > 1:
                kinds = (table.definitions[symbol] for symbol in table.cone(self.form(term).terms, _NEAR))
                if sum(isinstance(kind, Products) for kind in kinds) >= _MIXED_BITS:
                    return term
        return None

    def feeding_exactly(self, outputs: list[Term], marked: list[bool]) -> list[Term]:
        """The computed values on which all the marked outputs depend, and no others, in the order of execution."""
        reached: dict[Term, int] = defaultdict(int)
        for number, output in enumerate(outputs):
            for source in self.wires.wired[output].sources:
                reached[source] |= 1 << number
        for term in reversed(self.wires.wired):
            if term in reached:
                for feeder in self._feeders(term):
                    reached[feeder] |= reached[term]
        wanted = sum(is_marked << number for number, is_marked in enumerate(marked))
        return [term for term in self.wires.wired if reached.get(term) == wanted and term in self.origins and term.args]

    def birth(
        self, output: Term, monomial: Monomial, expand: Callable[[LinearForm], Polynomial]
    ) -> tuple[Term, list[tuple[str, LinearForm]]]:
        """The first value that has the monomial and, if it is a product, the two factors that make it."""
        term, feeders = output, self.wires.wired[output].sources
        while earlier := next((feeder for feeder in feeders if monomial in expand(self.form(feeder))), None):
            term, feeders = earlier, self._feeders(earlier)
        if term.op not in PRODUCT_OPS:
            factors = list(self._feeders(term)) if term.op == "mul" else []
            return term, [(self.name(factor), self.form(factor)) for factor in factors if len(factors) == 2]
        for k, (x, y) in enumerate(zip(*self.operands(term))):
            if x[1] is not None and y[1] is not None:
                left, right = LinearForm.of(x[1]), LinearForm.of(y[1])
                if _divides(monomial, expand(left), expand(right)):
                    return term, list(zip(self.trail.factor_names(term, k), (left, right)))
        return term, []

    def _element(self, term: Term) -> tuple[int, int] | None:
        """Its row and column, if it is an element of a dense product."""
        product = term.args[0] if term.op == "add" else term
        if product.op not in PRODUCT_OPS or product in self.trail.sparse:
            return None
        return int(product.detail[0]), int(product.detail[1])


def _divides(monomial: Monomial, left: Polynomial, right: Polynomial) -> bool:
    """Whether the monomial is the product of one from each."""
    splits = (
        [[s for i, s in enumerate(monomial) if (mask >> i) & 1 == side] for side in (0, 1)]
        for mask in range(1 << len(monomial))
    )
    return any(tuple(first) in left and tuple(second) in right for first, second in splits)
