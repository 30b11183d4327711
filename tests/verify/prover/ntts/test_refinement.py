"""What the solver adds where elimination falls short."""

from pathlib import Path

import pytest

from warpproof.backends import Case, Input, Output
from warpproof.verify import Verdict, prove
from warpproof.verify.deadline import Deadline
from warpproof.verify.prover import attempts
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.heuristics.refinement import PremiseSearch, Refiner
from warpproof.verify.prover.heuristics.symbols import SymbolTable
from warpproof.verify.prover.trusted.certificate.claims import Range
from warpproof.verify.prover.trusted.certificate.definitions import Bound, Element, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.translation.adviser import Proposal

# x factor / 2^42 exceeds x / 3329 by x excess / (3329 * 2^42). That first matters where x is -1 modulo 3329.
REAL_LIMIT = 2**42 // (1321131425 * 3329 - 2**42)
FIRST_MISS = REAL_LIMIT + (3328 - REAL_LIMIT) % 3329


def total(highest, count):
    arguments = [Input("x", "uint32", [count], (0, highest)), Output("y", "uint32", [1], expect="sum(x) % 3329")]
    return Case(Path(__file__).with_name("refined.cu"), arguments, block=1, defines={"COUNT": count})


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(attempts, "ATTEMPTS", attempts.ATTEMPTS[1:2])


def test_a_bound_that_holds_for_integers_alone_carries_a_long_chain(at_once):
    result = prove(total(FIRST_MISS - 1, 150))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.slow
def test_that_chain_is_proved_only_with_refinement(monkeypatch):
    assert prove(total(FIRST_MISS - 1, 150)).verdict is Verdict.PROVED
    monkeypatch.setattr(attempts, "Refiner", lambda depth, *_: Normaliser(depth))
    monkeypatch.setattr(attempts, "ATTEMPTS", attempts.ATTEMPTS[:2])
    assert prove(total(FIRST_MISS - 1, 150)).verdict is Verdict.UNDECIDED


@pytest.mark.long
def test_the_checker_stops_a_refinement_that_one_more_input_makes_false(blind, at_once, monkeypatch):
    def learn(self, definition, bound, values):
        self.table.append(definition, bound._replace(high=bound.high - isinstance(definition, Element)), values)

    monkeypatch.setattr(Refiner, "learn", learn)
    assert "Z3 did not confirm" in prove(total(FIRST_MISS, 150)).message
    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(total(FIRST_MISS, 150)).verdict is Verdict.PROVED, "the fault fools nobody"


@pytest.mark.parametrize("flaw", ["no premises", "a wrong quotient"])
def test_a_step_that_z3_does_not_confirm_is_mended(monkeypatch, flaw):
    right = Normaliser.floor

    def floor(self, form, divisor, define):
        answer = right(self, form, divisor, define)
        if flaw == "no premises":
            return Proposal(answer.form)
        return Proposal(answer.form + 2**32) if divisor == 2**42 else answer

    monkeypatch.setattr(Normaliser, "floor", floor)
    result = prove(total(REAL_LIMIT, 2))
    assert result.verdict is Verdict.PROVED, result.message


def test_models_lead_to_the_few_premises_that_matter():
    """A loose bound is handed down a chain of sums, each of which also has many terms whose bounds are right."""
    table, count = SymbolTable(), 0

    def define(definition, low, high):
        table.append(definition, Bound(low, high), ())
        return LinearForm.of(len(table.definitions) - 1)

    def tight():
        nonlocal count
        count += 1
        return define(Sum(define(Element("x", count), 0, 1) * 2), 0, 2)

    chain, links = define(Element("x", 0), 0, 1), set()
    for _ in range(8):
        chain = define(Sum(sum((tight() for _ in range(20)), chain)), -(10**6), 10**6)
        links |= chain.terms.keys()
    search = PremiseSearch(table, Deadline(300))

    def premises(highest):
        goal = Range(chain, 0, highest)
        return search.sufficient(lambda problem, given: problem.of_range(goal, given), frozenset())

    assert premises(1 + 8 * 40) == links
    assert premises(8 * 40) is None
