"""The only way to `proved`: a statement is tied to its certificate, and made once the checker accepts that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....backends.compilers.compiled import Provenance
from ...deadline import Deadline, GaveUp
from ...elements import describe_coverage
from ...verdict import Control, Result, Verdict
from .bounds.goals import BoundGoals, Finding
from .bulk.reduction import Reduction, Small
from .certificate.claims import Hints
from .certificate.reals import RealHints
from .checker.check import Checker
from .checker.obligations import Obligation
from .checker.solver import solver_name
from .reals.goals import RealGoals, real_goals
from .reals.settling import settle
from .statement import reference_setting, setting, statement
from .translation.adviser import Adviser
from .translation.goals import Subject, Translation
from .translation.rewriting import Rewriter
from .words.control.guide import Guide
from .words.given import GivenTerms
from .words.listener import Listener


@dataclass(frozen=True)
class Conjecture:
    """If the goals of the checker's certificate hold, and they leave nothing out, then so does the statement."""

    statement: str
    assumptions: tuple[str, ...]
    provenance: Provenance
    checker: Checker
    never_stored: tuple[str, ...]
    partial_coverage: str
    """Says which elements the goals cover, if only some blocks ran."""
    control: Control
    reals: RealGoals | None = None
    """If any claim is over the reals, these goals must hold too."""
    allows_conditions: bool = True
    """That a divisor is not zero, and the like. A small case may meet one that the large case never does."""


def translate(
    subject: Subject,
    adviser: Adviser,
    listener: Listener,
    deadline: Deadline,
    rewriter: Rewriter | None = None,
    guide: Guide | None = None,
) -> tuple[Conjecture, Translation]:
    """The translation is for heuristics and explanations to look into. They never get the conjecture."""
    translation = Translation(subject, adviser, listener, deadline, rewriter, guide)
    relied_on = translation.runs.assumptions
    facts = setting(subject.plan, subject.kernel)
    conjecture = Conjecture(
        statement=statement(subject.plan, subject.claim, relied_on),
        assumptions=(*facts, *reference_setting(subject.reference, facts), *relied_on),
        provenance=subject.kernel.provenance,
        checker=Checker(translation.certificate, deadline),
        never_stored=tuple(translation.never_stored),
        partial_coverage=describe_coverage(subject.plan, translation.stored),
        control=Control(
            **translation.runs.dependences[0], has_secrets=any(buffer.secret for buffer in subject.plan.inputs)
        ),
        reals=real_goals(subject.plan, subject.claim, translation.runs) if subject.claim.is_over_reals else None,
        allows_conditions=not isinstance(subject.kernel, GivenTerms),
    )
    return conjecture, translation


def _with_provisos(text: str, provisos: Sequence[str]) -> str:
    return f"{text} Over the reals, it assumes that {'; that '.join(provisos)}." if provisos else text


def certify(
    conjecture: Conjecture,
    hints: Hints,
    deadline: Deadline,
    progress: Callable[[int, int], None],
    show: Callable[[Sequence[Obligation]], None] | None,
    real_hints: Sequence[RealHints] = (),
) -> Result:
    """`proved`, or raises `GaveUp`."""
    if conjecture.never_stored:
        raise GaveUp(f"the kernel never stores {conjecture.never_stored[0]}, which only keeps the zero it starts with")
    checked = conjecture.checker.check(hints, progress, show)
    provisos = []
    if conjecture.reals is not None:
        provisos = settle(conjecture.reals, real_hints, deadline.check, conjecture.allows_conditions)
    if conjecture.partial_coverage:
        raise GaveUp(f"the claim was shown for all inputs, but only in part. {conjecture.partial_coverage.rstrip('.')}")
    return Result(
        Verdict.PROVED,
        _with_provisos(conjecture.statement, provisos),
        conjecture.provenance,
        deadline.elapsed,
        solver=solver_name(),
        obligations=checked.obligations,
        identity=checked.identity if conjecture.reals is None else "exact rationals",
        eliminated=checked.eliminated,
        assumptions=[*conjecture.assumptions, *provisos],
        control=conjecture.control,
    )


def certify_in_bulk(reduction: Reduction, short: int, prove: Callable[[Small], Result], deadline: Deadline) -> Result:
    """`proved` if each of the small cases is. `prove` gives what `certify` gave for one, or raises `GaveUp`."""
    subject, results = reduction.subject, list(map(prove, reduction.small_cases(short)))
    assert all(result.verdict is Verdict.PROVED for result in results)
    provisos = list(dict.fromkeys(each for result in results for each in result.assumptions))
    plan, relied_on = subject.plan, reduction.runs.assumptions
    return Result(
        Verdict.PROVED,
        _with_provisos(statement(plan, subject.claim, relied_on), provisos),
        subject.kernel.provenance,
        deadline.elapsed,
        solver=solver_name(),
        obligations=dict(sum((Counter(result.obligations) for result in results), Counter())),
        identity=next((result.identity for result in results if result.identity), None),
        eliminated=sum(result.eliminated for result in results),
        classes=len(results),
        assumptions=[*setting(plan, subject.kernel), *relied_on, *provisos],
        control=Control(has_secrets=any(buffer.secret for buffer in plan.inputs)),
    )


def certify_bounds(subject: Subject, goals: BoundGoals, findings: Sequence[Finding], deadline: Deadline) -> Result:
    """`proved` if the checker found each goal within its tolerance and its range, or raises `GaveUp`."""
    for goal, finding in zip(goals.goals, findings, strict=True):
        assert finding.goal is goal
        if not finding.is_near:
            tolerance = f"its tolerance of {goal.output.tolerance}" if goal.output.tolerance else "zero"
            raise GaveUp(f"the bound on the error of {goal} is above {tolerance}, but no input was found that is")
        if not finding.is_in_range:
            raise GaveUp(f"{goal} was not shown to lie in its range, but no input was found on which it does not")
    if goals.partial_coverage:
        raise GaveUp(f"the claim was shown for all inputs, but only in part. {goals.partial_coverage.rstrip('.')}")
    plan, relied_on = subject.plan, goals.assumptions
    facts = setting(plan, subject.kernel)
    return Result(
        Verdict.PROVED,
        statement(plan, subject.claim, relied_on),
        subject.kernel.provenance,
        deadline.elapsed,
        assumptions=[*facts, *reference_setting(subject.reference, facts), *relied_on],
        control=Control(**goals.runs.dependences[0], has_secrets=any(buffer.secret for buffer in plan.inputs)),
    )
