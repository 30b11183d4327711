"""What a mutant is, and how a family draws distinct ones from a seed."""

import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import StrEnum

from .cases import CaseText
from .seeded.compiled import as_ptx

RARE = 1e-9
_DRAWS_PER_MUTANT = 200


class Kind(StrEnum):
    RARE = "rare"
    RULE = "rule"


@dataclass(frozen=True)
class Mutant:
    wrong: CaseText
    twin: CaseText
    witness: dict | None = None
    """Of a rare mutant: an array for each input, on which it is wrong."""
    odds: float = 0.0
    """Of a rare mutant: the share of all inputs on which it is wrong, at most. It follows from the construction."""


@dataclass(frozen=True)
class Family:
    """`make(rng, variant)` gives a mutant, or None if this draw is of no use. The variants take turns."""

    name: str
    kind: Kind
    count: int
    make: Callable
    variants: Sequence
    may_be_refused: bool = False
    """Whether refusing the case is a right answer. Elsewhere a refusal means that the mutant is badly written."""
    provable: bool = True
    """If no kernel of this kind is ever proved, a run must fault on the mutant and not on its twin."""
    setting: Callable = nullcontext
    """Gives the context in which its mutants and twins are examined."""

    def mutants(self, seed, count):
        """Yields (variant, mutant). A smaller count gives the first mutants of a larger one."""
        rng, seen, turn = random.Random(f"{seed} {self.name}"), set(), 0
        for _ in range(count * _DRAWS_PER_MUTANT):
            variant = self.variants[turn % len(self.variants)]
            mutant = self.make(rng, variant)
            if mutant is None or mutant.odds > RARE:
                continue
            turn += 1
            mutant = replace(mutant, wrong=as_ptx(mutant.wrong), twin=as_ptx(mutant.twin))
            if mutant.wrong.text == mutant.twin.text:
                raise RuntimeError(f"a mutant of {self.name}, {variant}, is the same as its twin")
            if mutant.wrong.text not in seen:
                seen.add(mutant.wrong.text)
                yield variant, mutant
                if len(seen) == count:
                    return
        raise RuntimeError(f"{self.name} gave only {len(seen)} of {count} distinct mutants")


class Families(list):
    """Collects those of one module."""

    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def add(self, name, count, variants, **options):
        def register(make):
            self.append(Family(name, self.kind, count, make, list(variants), **options))
            return make

        return register
