"""Proves a case's claim for every input in range, or finds an input that breaks it.

This module only passes things between the heuristics and the trusted part. A `proved` comes from `certify` alone, and
a `refuted` or a `fault` only from a run of the emulator.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any

from ...backends.cases.case import Case
from ...backends.compilers.amx import BuiltKernel, load_kernel
from ...backends.compilers.references import load_reference
from ...backends.devices.backend import Emulator, Outputs
from ...backends.files import Arrays
from ...model.collector import collector_paused
from ...model.errors import DataDependenceError, Fault, InputError, LimitError
from ..deadline import Deadline, GaveUp
from ..mismatch import Mismatch, claim_applies, describe_spread, find_mismatch
from ..verdict import Result, StageProgress, Verdict
from .attempts import ATTEMPTS, WIDE, Attempts
from .bounding import Bounding, needs_bounds
from .bulk import Bulk, is_large
from .explain.explanation import Explainer
from .explain.real_runs import ExactValues, are_finite, differences
from .explain.scripts import export
from .heuristics import search
from .heuristics.analysis import Analysis
from .heuristics.carries import LooksWide
from .heuristics.evaluation import Point, UnknownValueError
from .heuristics.reals.attempts import attempts, tamed
from .heuristics.search import Replay
from .trusted.certificate.reals import RealHints
from .trusted.checker.obligations import Obligation
from .trusted.reals.goals import RealGoals
from .trusted.translation.goals import Subject

DEFAULT_TIMEOUT = 300.0


_MOST_SAMPLED_NODES = 200_000
"""With more real expressions, only one input is tried on them."""
_MOST_EXPLAINED_ELEMENTS = 1 << 17
"""With more, a refutation only says where the wrong elements lie."""
_EXPLANATION_PATIENCE = 4
"""In a wrong kernel, most words that seem equal to the reference's are not."""
_EXPLANATION_WORK = 1_500_000
"""In checks of the deadline, of which there is about one for each term."""


class _Broken(Exception):
    """Carries an input on which the emulator contradicted the claim."""

    def __init__(self, inputs: Arrays, failure: Mismatch | Fault) -> None:
        self.inputs = inputs
        self.failure = failure


def prove(
    case: Case,
    *,
    arch: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    smt: Path | str | None = None,
    progress: StageProgress | None = None,
    safe: bool = False,
) -> Result:
    """Raises `InputError` for a bad case. With `smt`, the obligations of a proof are also written to that folder."""
    if safe:
        case = case.without_claim
    elif not any(output.has_claim for output in case.outputs):
        raise InputError(
            f"{case.label} has no claim to prove: give an output an expect, a range or both, or prove with --safe that "
            "nothing faults"
        )
    if not timeout > 0:
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout}")
    prover = _Prover(case, arch, Deadline(timeout), Path(smt) if smt else None, progress or (lambda *_: None))
    # A proof builds millions of objects that all stay alive.
    with collector_paused():
        return prover.decide()


class _Prover(Attempts):
    def __init__(
        self, case: Case, arch: str | None, deadline: Deadline, smt: Path | None, progress: StageProgress
    ) -> None:
        progress("compiling", 0, 0)
        self.case = case
        architecture = case.architecture(arch)
        self.emulator = Emulator(architecture)
        self.kernel = load_kernel(case, architecture)
        self.reference = load_reference(case, self.kernel, architecture)
        subject = Subject(case.plan, case.claim, self.kernel, self.reference)
        super().__init__(subject, deadline, smt and partial(export, folder=smt), progress, self._replay)
        self.not_in_bulk = ""
        """What kept a large case from being proved by way of small ones."""
        self.exact_values: ExactValues | Bulk | None = None
        """Once there are any, a run can also break a claim over the reals."""
        self.bounding = Bounding(case, self.subject, deadline, progress) if needs_bounds(case.claim) else None

    def decide(self) -> Result:
        try:
            probes = search.probes(self.case, self.generator)
            if not self.bounding and is_large(self.subject) and (result := self._in_bulk(probes)):
                return result
            self.progress("trying random inputs", 0, 0)
            # Without a tolerance almost any input breaks a claim on floats, and the bound is what is wanted.
            if self.bounding is None or self.bounding.has_tolerances:
                self._try(probes)
            try:
                return self._prove()
            except (GaveUp, DataDependenceError, Fault) as reason:
                if self.deadline.remaining:
                    self._try_extremes()
                prefix = "a fault is possible but no input was found for it: " if isinstance(reason, Fault) else ""
                return self._result(Verdict.UNDECIDED, f"{prefix}{reason}.{self.not_in_bulk}")
        except _Broken as broken:
            return self._refutation(broken)
        except (GaveUp, LimitError, DataDependenceError) as reason:
            return self._result(Verdict.UNDECIDED, str(reason))
        except RecursionError:
            return self._result(Verdict.UNDECIDED, "products or selects are nested too deeply to follow.")

    def _in_bulk(self, probes: Iterator[Arrays]) -> Result | None:
        """One run comes first, as a check of the reduction. Over the reals it could tell nothing yet."""
        obligations: list[Obligation] = []

        def prove_small(subject: Subject, replay: Replay) -> Result:
            show = self.show and obligations.extend
            return Attempts(subject, self.deadline, show, lambda *_: None, replay).by_attempts()

        if not self.subject.claim.is_over_reals:
            self.progress("trying a random input", 0, 0)
            self._try(islice(probes, 1))
        try:
            self.exact_values = bulk = Bulk(self.subject, self.deadline, self.progress)
            result = bulk.prove(prove_small, self._replay)
        except (GaveUp, DataDependenceError, Fault, LimitError, RecursionError) as reason:
            self.deadline.check()
            self.not_in_bulk = f" It was not proved in bulk either: {str(reason).rstrip('.')}."
            return None
        if self.show:
            self.show(obligations)
        return result

    def _prove(self) -> Result:
        return self.bounding.prove(self._outputs, self._try) if self.bounding else self.by_attempts()

    def _try_extremes(self) -> None:
        self._try(search.extremes(self.case))

    def _result(self, verdict: Verdict, message: str, **details: Any) -> Result:
        if verdict in (Verdict.REFUTED, Verdict.FAULT) and self.subject.plan.partial_launches:
            message += f" (Only {self.subject.plan.partial_launches} ran.)"
        assumptions = list(self.subject.plan.assumptions)
        details["bounds"] = self.bounding.bounds if self.bounding else []
        return Result(
            verdict, message, self.kernel.provenance, self.deadline.elapsed, assumptions=assumptions, **details
        )

    def _failure(self, inputs: Arrays, deadline: Deadline | None = None) -> Mismatch | Fault | None:
        def check_time(*_: object) -> None:
            if deadline is not None:
                deadline.check()

        def run(case: Case, kernel: BuiltKernel) -> Outputs:
            return self.emulator.run(case, inputs, kernel, check_time)

        try:
            outputs = run(self.case, self.kernel)
            reference = None if self.reference is None else run(self.case.reference_case, self.reference)
        except Fault as fault:
            return fault
        mismatch = find_mismatch(self.case, inputs, outputs, reference)
        if mismatch or self.exact_values is None or not are_finite(inputs):
            return mismatch
        return self.exact_values.mismatch(list(differences(self.case, inputs, outputs, reference)), inputs)

    def _outputs(self, inputs: Arrays) -> tuple[Outputs, Outputs | None]:
        """Of the kernel, and of its reference."""
        self.deadline.check()
        try:
            plain = self.reference and self.emulator.run(self.case.reference_case, inputs, self.reference)
            return self.emulator.run(self.case, inputs, self.kernel), plain
        except Fault:
            self._try([inputs])
            raise

    def _try(self, candidates: Iterable[Arrays]) -> None:
        for inputs in candidates:
            if claim_applies(self.case, inputs) and (failure := self._failure(inputs, self.deadline)):
                raise _Broken(inputs, failure)

    def _replay(self, found: search.Assignment) -> None:
        self._try(search.completions(self.case, found, self.generator))

    def _first_explainer(self) -> Explainer:
        self.rule_solver.patience, deadline = _EXPLANATION_PATIENCE, self.deadline.or_after(_EXPLANATION_WORK)
        try:
            return self._translated(deadline, ATTEMPTS[0])[1]
        except LooksWide:
            return self._translated(deadline, WIDE)[1]

    def _real_hints(self, goals: RealGoals) -> list[RealHints]:
        self.progress("comparing over the reals", 0, 0)
        self.exact_values = ExactValues(goals)
        uniform, *others = search.probes(self.case, self.generator)
        samples = list(tamed(uniform, self.subject.claim))
        self._try([*samples[:2], *others] if len(goals.certificate.nodes) < _MOST_SAMPLED_NODES else samples[:1])
        return [] if goals.obstacle else attempts(goals, self.exact_values.ideals, samples)

    def _compare_with_emulator(self, analysis: Analysis) -> None:
        """Guards the trusted step from words to integers: on a fresh input both must give the same outputs."""
        inputs = next(search.probes(self.case, self.generator))
        self._try([inputs])
        joined = self.subject.claim.joined
        outputs = joined(self.emulator.run(self.case, inputs, self.kernel))
        point = Point(analysis.table, joined(inputs))
        for target in analysis.targets:
            with suppress(UnknownValueError):
                if point.of(target.value) != int(outputs[target.output.name].flat[target.index]):
                    raise GaveUp(f"the prover and the emulator disagree on {target}, which is a bug in warpproof")

    def _refutation(self, broken: _Broken) -> Result:
        if isinstance(broken.failure, Fault):
            return self._result(Verdict.FAULT, str(broken.failure), witness=broken.inputs, site=broken.failure.site)
        self.progress("simplifying the counterexample", 0, 0)
        witness = search.shrink(
            self.case, broken.inputs, lambda inputs: isinstance(self._failure(inputs), Mismatch), self.deadline
        )
        mismatch, why, site = self._failure(witness), "", None
        assert isinstance(mismatch, Mismatch) and claim_applies(self.case, witness)
        if mismatch.rounding is not None:
            return self._result(Verdict.REFUTED, str(mismatch), witness=witness)
        if self.explainer is None and sum(each.size for each in self.subject.plan.buffers) > _MOST_EXPLAINED_ELEMENTS:
            return self._result(Verdict.REFUTED, f"{mismatch} {describe_spread(broken.failure)}", witness=witness)
        self.progress("looking for the cause", 0, 0)
        if self.bounding and self.bounding.obstacle and not isfinite(mismatch.actual):
            why = f"A likely cause: {self.bounding.obstacle}."
        # The verdict stands without an explanation.
        with suppress(GaveUp, DataDependenceError, Fault, InputError, RecursionError):
            explainer = self.explainer or self._first_explainer()
            why, culprit = explainer.why(mismatch, witness, broken.failure)
            site = None if culprit is None else explainer.flow.site(culprit)
        return self._result(Verdict.REFUTED, f"{mismatch} {why}".strip(), witness=witness, site=site)
