"""Replaces each word that mixes bits by an earlier one that is equal, or by a wiring of earlier bits.

This is SAT sweeping, on words: equal samples suggest an equality, and each one that is proved makes the next ones
local. So two forms of Keccak meet again after every round, however they cut the state into words.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...trusted.certificate.rules import OPERATIONS, WIRING
from ...trusted.translation.rewriting import Instance, operation
from ...trusted.words.terms import Term
from . import drafts
from .cuts import Cuts
from .fitting import weighted_sum
from .shapes import LOGIC, Shape, Shapes, has_gaps, ones
from .simulation import CONSTANT_SIGNATURE, bit_signatures

_CANDIDATES = 3
"""Of the words with the same samples, which differ only on rare inputs."""
_WHOLE_WORD = 16
_NONE: frozenset[Term] = frozenset()


def _joins_sums(term: Term, shape: Shape) -> bool:
    """As with two residues in a word. That is a wiring only by their ranges, which bit vectors take long to see."""
    return term.op == "or" and not shape.depth and {arg.op for arg in term.args} in ({"shl", "add"}, {"shl", "sub"})


class Sweep:
    """One pass. With `is_thorough` it also looks at plain arithmetic, and with `is_fine` at single bits.

    A merge forgets why it held. Merging a few bits of a state, as of a CRC's, can so leave the rest with no near cut.
    That is why whole words get a pass of their own first.
    """

    def __init__(
        self, terms: Sequence[Term], roots: Sequence[Term], shapes: Shapes, cuts: Cuts, is_thorough: bool, is_fine: bool
    ) -> None:
        self.is_fine = is_fine
        self.passed_over = False
        """Whether a fine pass would have had more to try."""
        self.shapes = shapes
        self.cuts = cuts
        self.simulation = cuts.simulation
        self.is_thorough = is_thorough
        self._roots = set(roots)
        self._read_as_bits = {arg for term in terms if shapes[term].is_wiring or term.op in LOGIC for arg in term.args}
        self._advice: dict[Term, Instance | None] = {}
        self._words: dict[tuple[int, int], list[Term]] = defaultdict(list)
        """By width and a hash of the samples."""
        self._owners: dict[bytes, tuple[Term, int, int]] = {}
        """For a bit's signature, the first word and position that had it, and the first sample there."""
        self._repeating: dict[Term, frozenset[Term]] = {}
        """For a word, those of its sources that have some bits of earlier words, and some of their own."""

    def __call__(self, original: Term, term: Term) -> Instance | None:
        if term.op in ("const", "vector"):
            return None
        if term not in self._advice:
            self.cuts.number(term)
            self._advice[term] = self._advise(term, original)
        return self._advice[term]

    def _advise(self, term: Term, original: Term) -> Instance | None:
        shape, samples = self.shapes[term], self.simulation[term]
        alike = self._words[term.bits, hash(samples.tobytes())]
        has_own_bits = not shape.is_wiring and (original in self._read_as_bits or term.op in LOGIC or shape.heat > 0)
        has_own_bits = has_own_bits and not _joins_sums(term, shape)
        repeating = _NONE.union(*(self._repeating.get(arg, _NONE) for arg in term.args)) if shape.is_wiring else _NONE
        signatures = bit_signatures(samples, term.bits) if has_own_bits or repeating else None
        is_whole = original in self._roots or (shape.possible.bit_count() >= _WHOLE_WORD and not shape.is_mask)
        if operation(term) in OPERATIONS:
            for guess in self._guesses(term, original in self._roots, alike, signatures, repeating):
                if not (self.is_fine or is_whole or guess.op == "const"):
                    self.passed_over = True
                    break
                if (instance := self.cuts.rule(term, guess)) is not None:
                    return instance
        stand_in, instance = term, None
        if signatures and has_own_bits:
            repeats = self._own(term, *signatures)
            # Once all words take a bit from its one owner, and zeros are spelt out, no rule has to go back for that.
            is_tangled = term.op in (*LOGIC, "select") and shape.depth + shape.run > 1
            self.passed_over |= is_tangled and repeats
            if is_tangled and repeats and self.is_fine:
                stand_in = drafts.wiring(self._owned_bits(term, *signatures))
            elif is_tangled and shape.possible != ones(term.bits):
                stand_in = drafts.with_constant("and", term, shape.possible)
            if stand_in is not term and (instance := self.cuts.rule(term, stand_in)) is None:
                stand_in = term
            repeats &= stand_in.op != WIRING
            repeating = frozenset([term]) if repeats else _NONE
        if repeating:
            self._repeating[term] = repeating
        if len(alike) < _CANDIDATES:
            alike.append(stand_in)
        return instance

    def _is_hot(self, *terms: Term) -> bool:
        return self.is_thorough or any(self.shapes[term].heat for term in terms)

    def _guesses(
        self,
        term: Term,
        is_root: bool,
        alike: list[Term],
        signatures: tuple[list[bytes], int] | None,
        repeating: frozenset[Term],
    ) -> Iterator[Term]:
        """Words that have the same samples, most wanted first."""
        shape, samples = self.shapes[term], self.simulation[term]
        is_steady = samples.min() == samples.max()
        # A condition that no sample changes is mostly a rare one, unless a goal says that it never holds.
        if is_steady and self._is_hot(term) and (is_root or not shape.is_mask or not shape.possible):
            yield drafts.constant(int(samples[0]), term.bits)
        if is_steady and shape.is_mask and not is_root:
            yield from (other for other in alike[-1:] if self.shapes[other].heat and shape.heat)
            return
        for other in (other for other in alike if self._is_hot(term, other)):
            shows_as_many_zeros = not self.shapes[other].possible & ~shape.possible
            yield other if shows_as_many_zeros or shape.is_mask else drafts.with_constant("and", other, shape.possible)
        if signatures and not (alike or is_steady) and (bits := self._earlier_bits(*signatures)):
            wired = drafts.wiring(bits)
            if self._is_hot(term, *wired.args) and (not shape.is_wiring or repeating.difference(wired.args)):
                yield wired
        is_field = shape.is_wiring and term.op in ("and", "shr", "sar", "extract") and not has_gaps(shape.possible)
        if is_field and shape.heat and not shape.depth and (total := weighted_sum(term, self.simulation)) is not None:
            yield total

    def _earlier_bits(self, signatures: list[bytes], first_sample: int) -> list[drafts.Bit] | None:
        bits: list[drafts.Bit] = []
        for position, signature in enumerate(signatures):
            value = (first_sample >> position) & 1
            if signature == CONSTANT_SIGNATURE:
                bits.append(value)
            elif (owner := self._owners.get(signature)) is not None:
                bits.append((owner[0], owner[1], owner[2] != value))
            else:
                return None
        return bits

    def _owned_bits(self, term: Term, signatures: list[bytes], first_sample: int) -> list[drafts.Bit]:
        """A bit that only seems constant stays the term's own."""
        possible, bits = self.shapes[term].possible, self._earlier_bits(signatures, first_sample) or []
        return [(term, i, False) if isinstance(bit, int) and (possible >> i) & 1 else bit for i, bit in enumerate(bits)]

    def _own(self, term: Term, signatures: list[bytes], first_sample: int) -> bool:
        """Notes the bits that are new. Says whether some others are not."""
        owners, repeats = self._owners, False
        for position, signature in enumerate(signatures):
            if signature not in owners:
                owners[signature] = term, position, (first_sample >> position) & 1
            elif signature != CONSTANT_SIGNATURE:
                repeats = True
        return repeats
