"""Z3 on several cores."""

import threading

import pytest

from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.checker.obligations import Obligation, ObligationKind


def below(limit):
    return Obligation(ObligationKind.ARITHMETIC, f"(declare-const x Int)(assert (<= 0 x {limit}))")


TRUE = [below(-1 - number) for number in range(300)]
# That two numbers of 200 bits do not multiply to a prime. It is read after the linear ones, and would take for ever.
ENDLESS = Obligation(
    ObligationKind.WIRING,
    "(declare-const x (_ BitVec 200))(declare-const y (_ BitVec 200))(assert (bvugt x (_ bv1 200)))"
    "(assert (bvugt y (_ bv1 200)))"
    f"(assert (= (bvmul ((_ zero_extend 200) x) ((_ zero_extend 200) y)) (_ bv{2**255 - 19} 400)))",
)


@pytest.mark.parametrize("cores", [1, 2, 16])
def test_the_first_failure_is_the_same_on_any_number_of_cores(monkeypatch, cores):
    monkeypatch.setattr(solver, "_cores", lambda: cores)
    pending = [*TRUE[:150], below(1), *TRUE[150:], below(2)]
    assert solver.first_unproved(pending, Deadline(300), lambda *_: None) == (below(1), "sat")
    assert solver.first_unproved(TRUE, Deadline(300), lambda *_: None) is None


@pytest.mark.parametrize("ending", ["a failure", "Ctrl-C", "the time limit"])
def test_no_thread_is_left_behind(monkeypatch, ending):
    def progress(done, _):
        if done and ending == "Ctrl-C":
            raise KeyboardInterrupt

    monkeypatch.setattr(solver, "_cores", lambda: 4)
    before = set(threading.enumerate())
    if ending == "a failure":
        assert solver.first_unproved([ENDLESS, *TRUE, below(1)], Deadline(10**6), progress) == (below(1), "sat")
    else:
        with pytest.raises(KeyboardInterrupt if ending == "Ctrl-C" else GaveUp):
            solver.first_unproved([ENDLESS, *TRUE], Deadline(10**6 if ending == "Ctrl-C" else 0.3), progress)
    assert set(threading.enumerate()) == before


def test_an_obligation_that_no_worker_gets_is_not_taken_for_proved():
    of_no_batch = Obligation("arithmetic", below(1).text)
    with pytest.raises(GaveUp, match="not put to Z3"):
        solver.first_unproved([*TRUE[:3], of_no_batch], Deadline(300), lambda *_: None)


def test_a_worker_that_dies_proves_nothing(monkeypatch):
    def check(_, text, deadline):
        if text == TRUE[-1].text:
            raise MemoryError
        return "unsat"

    monkeypatch.setattr(solver.Session, "check", check)
    monkeypatch.setattr(solver.Session, "evaluate", lambda *_: "")
    with pytest.raises(MemoryError):
        solver.first_unproved(TRUE, Deadline(300), lambda *_: None)
