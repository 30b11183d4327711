"""Puts mutants and their twins to the prover, and says where the campaign fails."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest.mock import patch

from warpproof.backends import random_inputs
from warpproof.model import InputError
from warpproof.verify.prover import proof
from warpproof.verify.prover.heuristics import queries
from warpproof.verify.prover.heuristics.bits import cuts
from warpproof.verify.prover.heuristics.bounds import ErrorSearch
from warpproof.verify.prover.heuristics.carries.search import PatternSearch
from warpproof.verify.prover.heuristics.control import ControlRewriter, guide
from warpproof.verify.prover.heuristics.search.rare import CounterexampleSearch

from . import FAMILIES
from .cases import CaseText
from .families import Kind
from .replay import as_arrays, fails

MUTANT_WORK = queries.QUERY_WORK // 8
"""Z3 spends all that it gets on some false goals. A mutant on which it gives up is counted apart."""
TIMEOUT = 900.0
"""Far more than the slowest mutant needs, so that no verdict depends on the machine's load."""
ANSWERS = ("proved", "refuted", "fault", "undecided", "Z3 gave up", "refused", "timed out")
"""The verdicts, with two kinds of `undecided` apart: a query used up its work, or the proof ran out of time."""


@contextmanager
def without_probes():
    """No input is then run, so only the symbolic run, its obligations and the checker stop a false proof."""
    with (
        patch.object(proof._Prover, "_try", lambda *_: None),
        patch.object(proof._Prover, "_compare_with_emulator", lambda *_: None),
        # What these find only goes to `_try`, and looking would take most of the campaign's time.
        patch.object(CounterexampleSearch, "sample", lambda *_: iter(())),
        patch.object(ControlRewriter, "_explore", lambda *_: None),
        patch.object(ErrorSearch, "explore", lambda *_: None),
        patch.object(PatternSearch, "candidates", lambda *_: iter(())),
    ):
        yield


@contextmanager
def _solver_answers(work):
    """Collects what Z3 says to each goal that the normaliser left open."""
    answers, attempt = [], queries.attempt

    def noted(obligation, deadline, asked=work):
        outcome = attempt(obligation, deadline, min(asked, work))
        answers.append(outcome[0])
        return outcome

    with patch.object(queries, "attempt", noted):
        yield answers


@contextmanager
def _less_work_on_words():
    """Z3 would spend all its work on inverting a trigger that is a hash."""
    with (
        patch.multiple(guide, _WORK=(MUTANT_WORK,) * 2, _THOROUGH_WORK=(MUTANT_WORK,) * 2),
        patch.object(cuts, "_SECOND_WORK", min(cuts._SECOND_WORK, MUTANT_WORK)),
    ):
        yield


@dataclass(frozen=True)
class Trial:
    """A mutant or a twin and, once it is examined, what came of it."""

    family: str
    name: str
    case: CaseText
    is_twin: bool
    witness: dict | None = None
    probes: bool = False
    answer: str = ""
    message: str = ""
    flaw: str = ""
    """How the runs in the emulator contradict what was planted."""
    seconds: float = 0.0

    @property
    def failure(self):
        """Why this trial fails the campaign, or None."""
        family = FAMILIES[self.family]
        if self.is_twin and family.provable and self.answer != "proved":
            return f"the right twin is not proved: {self.answer}"
        if not self.is_twin and self.answer == "proved":
            return "FALSE PROOF"
        if self.answer == "timed out" or (self.answer == "refused" and not family.may_be_refused):
            return f"{self.answer}, which shows nothing of the prover"
        return self.flaw or None


def plan(families, seed=0, most=None, probes=False):
    """Yields each mutant, and each twin once. `most` bounds the mutants of a family."""
    planted = set()
    for family in families:
        twins = set()
        count = min(family.count, most or family.count)
        for number, (variant, mutant) in enumerate(family.mutants(seed, count)):
            name = f"{family.name}-{number}-{variant}".replace(" ", "-")
            if mutant.wrong.text in planted:
                raise RuntimeError(f"{name} repeats a mutant of another family")
            planted.add(mutant.wrong.text)
            yield Trial(family.name, name, mutant.wrong, False, mutant.witness, probes)
            if mutant.twin.text not in twins:
                twins.add(mutant.twin.text)
                yield Trial(family.name, f"{name}-twin", mutant.twin, True, None, probes)


def _flaw(trial, case):
    family = FAMILIES[trial.family]
    if not family.provable:
        if fails(case, random_inputs(case, 0)) == trial.is_twin:
            return "a run blames the right twin" if trial.is_twin else "a run finds nothing wrong"
    elif family.kind is Kind.RARE and not trial.is_twin:
        if not fails(case, as_arrays(case, trial.witness)):
            return "the planted witness does not break it"
        if fails(case, random_inputs(case, 0)):
            return "it is wrong on an ordinary input"
    return ""


def _answer(result, solver_answers):
    if result.verdict == "undecided" and result.seconds >= TIMEOUT:
        return "timed out"
    if result.verdict == "undecided" and set(solver_answers) - {"sat", "unsat"}:
        return "Z3 gave up"
    return str(result.verdict)


def examine(trial):
    start, flaw = process_time(), ""
    with TemporaryDirectory() as folder, FAMILIES[trial.family].setting():
        try:
            case = trial.case.saved(Path(folder))
            flaw = _flaw(trial, case)
            work = queries.QUERY_WORK if trial.is_twin else MUTANT_WORK
            with (
                nullcontext() if trial.probes else without_probes(),
                nullcontext() if trial.probes else _less_work_on_words(),
                _solver_answers(work) as answers,
            ):
                # This one stays in the process, where the patches are.
                result = proof.prove(case, timeout=TIMEOUT)
            answer, message = _answer(result, answers), result.message
        except InputError as error:
            answer, message = "refused", str(error)
    return replace(trial, answer=answer, message=message, flaw=flaw, seconds=process_time() - start)


def examined(trials, jobs=1):
    if jobs == 1:
        yield from map(examine, trials)
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        yield from pool.map(examine, trials)
    finally:
        pool.shutdown(cancel_futures=True)


def failures(trials):
    return [f"{trial.name}: {trial.failure} ({trial.message})" for trial in trials if trial.failure]


def table(trials):
    """A row for each family, each kind and the whole."""
    groups = {name: [trial for trial in trials if trial.family == name] for name in FAMILIES}
    groups |= {f"all {kind} mutants": [t for t in trials if FAMILIES[t.family].kind is kind] for kind in Kind}
    groups["all"] = trials
    rows = [("family", "mutants", *ANSWERS, "twins proved", "CPU s")]
    for name, group in groups.items():
        answers = Counter(trial.answer for trial in group if not trial.is_twin)
        twins = [trial.answer == "proved" for trial in group if trial.is_twin]
        if group:
            counts = answers.total(), *(answers[answer] for answer in ANSWERS)
            rows.append((name, *counts, f"{sum(twins)} of {len(twins)}", f"{sum(t.seconds for t in group):.1f}"))
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *(str(cell).rjust(width) for cell, width in zip(row[1:], widths[1:]))])
        for row in rows
    )
