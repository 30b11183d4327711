"""A kernel that is given as the terms of its outputs, as in the small cases of `bulk`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .....backends.compilers.amx import BuiltKernel
from .....backends.compilers.compiled import Provenance
from .....model.domains.words import Function
from .....model.execution.sequence import Outcome
from .terms import SymbolicWords, Term
from .unrounded import UnroundedWords


@dataclass(frozen=True)
class GivenTerms:
    terms: Sequence[Term]
    """Each after its arguments. Their leaves are constants and inputs."""
    outputs: Mapping[str, Term]
    """Each has one element."""
    places: Mapping[Function, str]
    """Of quotients, roots and logarithms."""
    provenance: Provenance

    def outcome(self, words: SymbolicWords) -> Outcome:
        copies: dict[Term, Term] = {}
        for term in self.terms:
            copies[term] = words.term(term.op, term.bits, tuple([copies[arg] for arg in term.args]), term.detail)
            if isinstance(words, UnroundedWords) and term.op == "apply" and term.detail in self.places:
                words.places[copies[term]] = self.places[term.detail]
        outputs = {name: np.array([copies[term]], object) for name, term in self.outputs.items()}
        return Outcome(outputs, {name: np.ones(1, bool) for name in outputs})


Runnable = BuiltKernel | GivenTerms
