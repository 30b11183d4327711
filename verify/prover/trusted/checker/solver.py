"""Runs Z3 on obligations. Only the answer `unsat` counts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import product
from threading import Event, get_ident

from ....deadline import Deadline, GaveUp
from .obligations import LOGICS, Obligation, ObligationKind

_BATCH = 64
_INTERRUPT_SECONDS = 0.02
_UNLIMITED = 0
_TURNS = [250_000 * 4**turn for turn in range(8)]
"""The work of each method in each turn, in Z3's own units, which must fit in 32 bits."""
# Z3's default for nonlinear integers tries the same methods, but moves on from each by the clock.
_METHODS = {
    # An identity is settled by multiplying out; a search would not end.
    ObligationKind.IDENTITY: [
        "(check-sat-using (using-params simplify :som true :som_blowup 1000000000 :sort_sums true))"
    ],
    ObligationKind.NONLINEAR: [
        "(check-sat-using (then simplify propagate-values solve-eqs smt))",
        "(check-sat-using qfnra-nlsat)",
        # Z3 counts no work while it builds a circuit, so only a small problem gets one. Equations stay unsolved,
        # since a product of products would need ever wider multipliers.
        "(check-sat-using (then simplify propagate-values nla2bv simplify (fail-if (> num-exprs 1000)) bit-blast sat))",
    ],
}


def solver_name() -> str:
    import z3

    return f"Z3 {z3.get_version_string()}"


class Session:
    def __init__(self, kind: ObligationKind, is_over: Event | None = None) -> None:
        """Once `is_over` is set, it starts no more checks."""
        # Imported on first use, so that a GPU host can run conformance without it.
        import z3

        self.z3 = z3
        self.context = z3.Context()
        self.kind = kind
        self._is_over = is_over or Event()
        self.evaluate(f"(set-option :produce-models true)(set-logic {LOGICS[kind]})")

    def evaluate(self, script: str) -> str:
        try:
            return self.z3.Z3_eval_smtlib2_string(self.context.ref(), script).strip()
        except self.z3.Z3Exception as error:
            return f"error: {error}"

    def check(self, text: str, deadline: Deadline, most_work: int | None = None) -> str:
        """Z3's whole output, so that an error in any command makes it differ from "unsat".

        Several methods take turns with ever more work, since one often answers at once where another would use it all.
        That ends at `most_work`, if it is given, and at the deadline.
        """
        if answer := self.evaluate(f"(push 1){text}"):
            return answer
        methods = _METHODS.get(self.kind, ["(check-sat)"])
        if len(methods) == 1:
            budgets = [most_work or _UNLIMITED]
        elif most_work is None:
            budgets = _TURNS
        else:
            budgets = [most_work // 16, most_work // 4, most_work]
        for work, method in product(budgets, methods):
            deadline.check()
            if self._is_over.is_set():
                return "interrupted"
            milliseconds = min(1 + int(1000 * deadline.remaining), 1 << 31)
            limits = f"(set-option :timeout {milliseconds})(set-option :reproducible-resource-limit {work})"
            if (answer := self.evaluate(limits + method)) in ("sat", "unsat"):
                return answer
        deadline.check()
        return answer


def _batches(pending: Sequence[Obligation]) -> Iterator[list[Obligation]]:
    for kind in reversed(ObligationKind):
        alike = [obligation for obligation in pending if obligation.kind is kind]
        size = 1 if kind is ObligationKind.IDENTITY else _BATCH
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def first_unproved(
    pending: Sequence[Obligation], deadline: Deadline, progress: Callable[[int, int], None]
) -> tuple[Obligation, str] | None:
    """An obligation for which Z3 did not answer "unsat", with what it did answer.

    Each batch has a fresh session and they are read in order, so the result does not depend on the number of cores.
    """
    running: dict[int, Session] = {}
    """The latest session of each thread."""
    is_over = Event()

    def work(batch: list[Obligation]) -> tuple[Obligation, str] | int:
        session = running[get_ident()] = Session(batch[0].kind, is_over)
        for obligation in batch:
            if (answer := session.check(obligation.text, deadline)) != "unsat":
                return obligation, answer
            if (answer := session.evaluate("(pop 1)")) != "":
                return obligation, answer
        return len(batch)

    progress(0, len(pending))
    pool, done, futures = ThreadPoolExecutor(_cores()), 0, []
    try:
        futures += (pool.submit(work, batch) for batch in _batches(pending))
        for future in futures:
            if not isinstance(result := future.result(), int):
                return result
            done += result
            progress(done, len(pending))
        if done != len(pending):
            raise GaveUp("an obligation was not put to Z3, which is a bug in warpproof")
        return None
    finally:
        # After a failure or Ctrl-C. Z3 hears an interrupt only during a check, so it is sent until all have ended.
        is_over.set()
        pool.shutdown(wait=False, cancel_futures=True)
        while wait([future for future in futures if future.running()], _INTERRUPT_SECONDS).not_done:
            for session in list(running.values()):
                session.context.interrupt()
        pool.shutdown()
