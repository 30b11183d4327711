"""Decides whether a certificate's goals hold. It takes nothing on trust but the inputs' ranges.

Why that suffices: fix inputs in range, and any opaque words. Definitions then give each symbol one value. By induction
on the symbols, each is within its bound, since the proof of a bound uses definitions and *earlier* bounds only. Each
claim and goal is then proved from definitions and bounds alone, so no two of them can lean on each other.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ....deadline import Deadline, GaveUp
from ..certificate.claims import Certificate, Equation, Hints, Range
from ..certificate.definitions import NO_PREMISES, Floor, NonNegative, Products, Sum
from ..certificate.forms import LinearForm
from ..certificate.regrouping import Regrouped
from . import normal_forms, solver
from .batches import BATCH, expand_batch
from .circuits import of_rule
from .diagrams import expand_together
from .linear import LinearSteps
from .obligations import PRODUCT_BOUNDS, Obligation, Problem, identity, of_reading, of_rewiring
from .polynomials import Expander, Polynomial, substituted
from .regrouping import of_regrouping
from .validation import validate_certificate, validate_equation, validate_hints

_Z3_IDENTITY_WORK = 2_000
"""Up to so many operations of its own expansion, the checker has Z3 repeat it."""
_SHOWN_IDENTITY_WORK = 1_000_000
"""The same, if the obligations are shown."""
_MANY_EQUATIONS = 64
_BATCHED_FROM = 100_000
"""Terms of the certificate's sums. With fewer, arrays gain little."""
_DIAGRAM_WORK = 16
"""For each term of the certificate's sums. An FFT needs less, and what needs more is multiplied out form by form."""


class UnconfirmedError(GaveUp):
    """Z3 did not prove an obligation."""


class Checked(NamedTuple):
    obligations: dict[str, int]
    """How many of each kind Z3 proved. Those that are equal up to renaming count once."""
    identity: str | None
    """What compared the polynomials last, if there are any: "Z3" or "exact integers"."""
    eliminated: int
    """How many linear steps the checker settled by itself."""


def _steps(certificate: Certificate, linear: LinearSteps) -> Iterator[Obligation]:
    """One for everything that a heuristic proposed during the translation, unless `linear` shows it."""
    for rewiring, wiring in certificate.rewirings:
        yield of_rewiring(rewiring, wiring)
    for word, mode, reading in certificate.readings:
        yield of_reading(word, mode, reading)
    for symbol, definition in enumerate(certificate.definitions):
        if isinstance(definition, Products):
            yield PRODUCT_BOUNDS
        elif isinstance(definition, Regrouped):
            yield from of_regrouping(certificate, symbol, definition)
        elif isinstance(definition, Sum | Floor | NonNegative) and not linear.shows_bound(symbol):
            yield Problem(certificate).of_bound(symbol)
    for claim in certificate.claims:
        if not linear.shows_claim(claim):
            yield Problem(certificate).of_claim(claim)


def _goals(certificate: Certificate, hints: Hints) -> tuple[list[Range], list[Equation]]:
    """Goals that imply the certificate's, and that justify the hints."""
    ranges, equations = list(certificate.ranges), []
    for symbol, value in hints.constants.items():
        ranges.append(Range(LinearForm.of(symbol), value, value))
    for group in hints.digits:
        more_ranges, more_equations = group.goals()
        ranges, equations = ranges + more_ranges, equations + more_equations
    grouped = {equation for group in hints.digits for equation in group.equations}
    for equation in (each for each in certificate.equations if each not in grouped):
        if (modulus := hints.congruences.get(equation)) is None:
            equations.append(equation)
        else:
            # The only multiple of the modulus in this range is zero.
            ranges.append(Range(equation.difference, 1 - modulus, modulus - 1))
            equations.append(Equation(equation.difference, modulus))
    return ranges, equations


class Checker:
    def __init__(self, certificate: Certificate, deadline: Deadline) -> None:
        """Raises `GaveUp` if the certificate is malformed."""
        validate_certificate(certificate, deadline)
        self._certificate = certificate
        self._deadline = deadline
        self._expanders: dict[int | None, Expander] = {}
        self._residuals: dict[Equation, Polynomial] = {}
        self._work: dict[Equation, int] = {}

    def residual(self, equation: Equation) -> Polynomial:
        """What is left of the difference when it is multiplied out.

        The search for hints needs this too, and it is most of the work in a large proof, so it is done once for both.
        """
        validate_equation(equation, self._certificate)
        difference, modulus = equation
        if modulus not in self._expanders:
            self._expanders[modulus] = Expander(self._certificate.definitions, modulus, {}, self._deadline)
            if modulus is not None:
                self._expand_together(modulus)
        if equation not in self._residuals:
            expander = self._expanders[modulus]
            earlier_work = expander.work
            self._residuals[equation] = expander.expand(difference)
            self._work[equation] = expander.work - earlier_work
        return dict(self._residuals[equation])

    def _expand_together(self, modulus: int) -> None:
        """One by one, the outputs of a transform of n points would take n^2 steps."""
        definitions = self._certificate.definitions
        forms = [difference for difference, own in self._certificate.equations if own == modulus]
        if len(forms) < _MANY_EQUATIONS:
            return
        terms = sum(len(definition.form.terms) for definition in definitions if isinstance(definition, Sum))
        terms += sum(len(form.terms) for form in forms)
        residuals = expand_together(definitions, forms, modulus, _DIAGRAM_WORK * terms, self._deadline)
        if residuals is None and terms >= _BATCHED_FROM:
            residuals = list(self._in_batches(forms, modulus))
        for difference, residual in zip(forms, residuals or ()):
            self._residuals[Equation(difference, modulus)] = residual
            # Only an estimate of what Z3 would need: an output of a transform depends on a good part of the terms.
            self._work[Equation(difference, modulus)] = terms // 16

    def _in_batches(self, forms: list[LinearForm], modulus: int) -> Iterator[Polynomial]:
        """The residuals of the first forms, up to a batch that has to be multiplied out form by form."""
        for start in range(0, len(forms), BATCH):
            if (residuals := expand_batch(self._expanders[modulus], forms[start : start + BATCH])) is None:
                return
            yield from residuals

    def _of_equations(
        self, equations: list[Equation], hints: Hints, most_work: int
    ) -> tuple[list[Obligation], list[Obligation]]:
        """That what is left after multiplying out vanishes; or, if nothing is left, the identities for Z3 to repeat."""
        certificate = self._certificate
        differences: dict[int | None, list[LinearForm]] = defaultdict(list)
        for difference, modulus in equations:
            differences[modulus].append(difference)
        leftovers = []
        for modulus, forms in differences.items():
            for difference in forms:
                residual = self.residual(equation := Equation(difference, modulus))
                if residual := substituted(residual, hints.constants, modulus):
                    premises = hints.premises.get(equation, NO_PREMISES)
                    leftovers.append(Problem(certificate).of_vanishing(residual, modulus, premises))
        if leftovers or sum(self._work[equation] for equation in set(equations)) > most_work:
            return leftovers, []
        return [], [identity(certificate, forms, modulus, hints.constants) for modulus, forms in differences.items()]

    def check(
        self,
        hints: Hints,
        progress: Callable[[int, int], None] = lambda *_: None,
        show: Callable[[Sequence[Obligation]], None] | None = None,
    ) -> Checked:
        """Raises `GaveUp` unless all goals hold. `show` sees every step, and Z3 then gets the linear ones too."""
        certificate = self._certificate
        validate_hints(hints, certificate)
        ranges, equations = _goals(certificate, hints)
        leftovers, identities = self._of_equations(
            equations, hints, _SHOWN_IDENTITY_WORK if show else _Z3_IDENTITY_WORK
        )
        linear = LinearSteps(certificate, self._deadline, is_on=show is None)
        hinted = ((goal, hints.premises.get(goal, NO_PREMISES)) for goal in ranges)
        of_ranges = (Problem(certificate).of_range(*goal) for goal in hinted if not linear.shows_range(*goal))
        tried = (rule for rule in certificate.rules if rule.tries_normal_forms)
        settled = {rule: None for rule in tried if normal_forms.holds(rule, self._deadline)}
        rules = (of_rule(rule) for rule in certificate.rules if rule not in settled)
        pending = tuple(dict.fromkeys(chain(rules, _steps(certificate, linear), of_ranges, leftovers, identities)))
        if show is not None:
            show((*pending, *map(of_rule, settled)))
        if (unproved := solver.first_unproved(pending, self._deadline, progress)) is not None:
            obligation, answer = unproved
            reason = f"Z3 did not confirm a step of the proof ({obligation.kind}: it answered {answer[:200]})"
            raise UnconfirmedError(reason)
        counts = dict(Counter(obligation.kind.value for obligation in pending))
        if not equations:
            return Checked(counts, None, linear.count)
        return Checked(counts, "Z3" if identities else "exact integers", linear.count)
