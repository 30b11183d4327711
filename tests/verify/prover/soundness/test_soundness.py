"""What stands between a false claim and `proved`."""

import re

import cvc5
import pytest

from warpproof.backends import Input, Output, Reference
from warpproof.model import InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.deadline import Deadline
from warpproof.verify.prover import proof
from warpproof.verify.prover.explain.trail import Trail
from warpproof.verify.prover.heuristics import search
from warpproof.verify.prover.heuristics.analysis import Analysis
from warpproof.verify.prover.heuristics.hints import HintSearch
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.certificate.definitions import Bound, Element, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.certificate.patterns import Reading
from warpproof.verify.prover.trusted.checker import check, solver
from warpproof.verify.prover.trusted.checker.obligations import Obligation, ObligationKind
from warpproof.verify.prover.trusted.translation.adviser import Proposal

KERNEL = "__global__ void {}(const int* xs, const int* ys, int* d) {{ int x = *xs, y = *ys; *d = {}; }}"


def scalar_case(cuda_case, body, plain=None, limits=(0, 100), **claim):
    source = KERNEL.format("fast", body) + KERNEL.format("plain", plain or 0)
    claim |= {"expect": "reference(d)"} if plain else {}
    arguments = Input("x", "int32", [1], limits), Input("y", "int32", [1], limits), Output("d", "int32", [1], **claim)
    return cuda_case(source, *arguments, block=1, kernel="fast", reference=plain and Reference("plain"))


def narrower(right):
    return lambda self, form: right(self, form)._replace(high=min(99, right(self, form).high))


# The method to break, how, and a false claim that the broken normaliser takes for true.
PLANTED = {
    "a bound that is too tight": ("bound", narrower, {"body": "x", "range": (0, 99)}),
    "a bound that nothing meets": (
        "bound",
        lambda _: lambda self, form: Bound(5, 4),
        {"body": "x", "range": (0, 99)},
    ),
    "a quotient taken for zero": (
        "floor",
        lambda right: (
            lambda self, form, divisor, define: (
                Proposal(LinearForm(0)) if divisor == 64 else right(self, form, divisor, define)
            )
        ),
        {"body": "x >> 6", "plain": "0"},
    ),
    "a comparison taken for granted": (
        "test",
        lambda _: lambda self, form, define: Proposal(LinearForm(1)),
        {"body": "max(x, y)", "plain": "y"},
    ),
    "xor wired as or": (
        "rewire",
        lambda right: lambda _, asked: right(asked._replace(op="or") if asked.op == "xor" else asked),
        {"body": "x ^ 1", "plain": "x | 1"},
    ),
    "a sign bit read as a plain bit": (
        "read",
        lambda right: lambda _, word, mode: right(word, "unsigned" if mode == "signed" else mode),
        {"body": "x", "limits": (-1, 100), "range": (0, 2**32)},
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_claims_used_as_bait_are_false(cuda_case, name):
    assert prove(scalar_case(cuda_case, **PLANTED[name][2])).verdict is Verdict.REFUTED


@pytest.mark.parametrize("name", PLANTED)
def test_the_checker_catches_a_fault_planted_in_the_normaliser(cuda_case, monkeypatch, blind, name):
    method, spoil, bait = PLANTED[name]
    monkeypatch.setattr(Normaliser, method, spoil(getattr(Normaliser, method)))
    result = prove(scalar_case(cuda_case, **bait))
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message

    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(scalar_case(cuda_case, **bait)).verdict is Verdict.PROVED, "the fault fools nobody"


def test_a_normaliser_cannot_add_an_assumption(cuda_case, monkeypatch, blind):
    """It defines s = s + 1, from which Z3 would derive anything."""

    def floor(self, form, divisor, define):
        contradiction = define(Sum(LinearForm.of(len(self.table.definitions)) + 1), Bound(0, 0))
        return Proposal(LinearForm(0), frozenset([contradiction]))

    monkeypatch.setattr(Normaliser, "floor", floor)
    bait = scalar_case(cuda_case, "x >> 6", "0")
    result = prove(bait)
    assert result.verdict is Verdict.UNDECIDED and "used before it is defined" in result.message

    monkeypatch.setattr(check, "validate_certificate", lambda *_: None)
    assert prove(bait).verdict is Verdict.PROVED, "the fault fools nobody"


def test_what_a_normaliser_does_to_its_own_symbols_proves_nothing_false(cuda_case, monkeypatch, blind):
    def learn(self, definition, bound, values):
        self.table.append(definition, Bound(0, 0) if isinstance(definition, Element) else bound, values)

    monkeypatch.setattr(Normaliser, "learn", learn)
    result = prove(scalar_case(cuda_case, "x", range=(0, 99)))
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message


@pytest.mark.parametrize(
    "bait",
    [
        {"body": "x", "range": (0, 99)},
        {"body": "x + y", "expect": "x"},
        {"body": "x + 0 * y", "plain": "x + y"},
        {"body": "x / y", "range": (-(2**31), 2**31 - 1)},
        {"body": "int(float(x << 20 | 1) + 1.0f)", "plain": "(x << 20 | 1) + 1"},
    ],
    ids=["range", "formula", "reference", "fault", "rounding"],
)
def test_a_search_that_leaves_goals_out_proves_nothing_false(cuda_case, monkeypatch, blind, bait):
    monkeypatch.setattr(HintSearch, "first_open", lambda _: None)
    monkeypatch.setattr(Analysis, "_as_congruences", lambda *_: [])
    result = prove(scalar_case(cuda_case, **bait))
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message


def test_a_search_that_changes_the_case_proves_nothing_false(cuda_case, monkeypatch, blind):
    def narrowing(case, _):
        case.inputs[0].range = (0, 99)
        return []

    monkeypatch.setattr(search, "probes", narrowing)
    assert prove(scalar_case(cuda_case, "x", range=(0, 99))).verdict is Verdict.UNDECIDED


def test_an_answer_that_is_mended_after_its_use_proves_nothing_false(cuda_case, monkeypatch, blind):
    right, given = Normaliser.read, []

    def read(_, word, mode):
        given.append((empty := [], right(word, mode).quotients))
        return Reading(0, empty)

    def mend(*_):
        for empty, quotients in given:
            empty[:] = quotients

    monkeypatch.setattr(Normaliser, "read", read)
    monkeypatch.setattr(HintSearch, "first_open", mend)
    bait = scalar_case(cuda_case, "x", range=(0, 0))
    assert "in place of a tuple" in prove(bait).message

    monkeypatch.setattr(check, "validate_certificate", lambda *_: None)
    assert prove(bait).verdict is Verdict.PROVED, "the fault fools nobody"


def test_a_listener_cannot_change_the_run(cuda_case, monkeypatch, blind):
    def wrote(self, write, threads, terms):
        assert type(terms) is tuple
        threads[:] = 1

    monkeypatch.setattr(Trail, "wrote", wrote)
    assert prove(scalar_case(cuda_case, "x + y", expect="x + y")).verdict is Verdict.PROVED


def test_demanding_too_few_bits_proves_nothing_false(cuda_case, monkeypatch, blind):
    right = Normaliser.demanded_bits
    monkeypatch.setattr(Normaliser, "demanded_bits", lambda *args: dict.fromkeys(right(*args), 4))
    assert prove(scalar_case(cuda_case, "(x & 15) * y", "(x & 31) * y")).verdict is Verdict.UNDECIDED


def test_bits_wrongly_said_to_be_disjoint_prove_nothing_false(cuda_case, monkeypatch, blind):
    monkeypatch.setattr(Normaliser, "possible_bits", lambda *_: 0)
    assert prove(scalar_case(cuda_case, "x | y", "x + y")).verdict is Verdict.UNDECIDED


def test_words_and_integers_that_disagree_stop_a_proof(cuda_case, monkeypatch):
    monkeypatch.setattr(proof.Point, "of", lambda *_: -1)
    result = prove(scalar_case(cuda_case, "x + y", range=(0, 200)))
    assert result.verdict is Verdict.UNDECIDED and "the prover and the emulator disagree" in result.message


def cvc5_answers(file):
    engine = cvc5.Solver(cvc5.TermManager())
    engine.setOption("incremental", "true")
    engine.setOption("strict-parsing", "true")
    parser = cvc5.InputParser(engine)
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, str(file))
    answers = []
    while not (command := parser.nextCommand()).isNull():
        answers += command.invoke(engine, parser.getSymbolManager()).split()
    return answers


@pytest.mark.parametrize(
    "name",
    ["chain", pytest.param("mlkem-basemul", marks=pytest.mark.long), pytest.param("mlkem-ntt", marks=pytest.mark.slow)],
)
def test_cvc5_rechecks_the_exported_proof(tmp_path, name):
    result = prove(name, smt=tmp_path)
    assert result.verdict is Verdict.PROVED and result.identity == "Z3"
    for kind in ObligationKind:
        assert cvc5_answers(tmp_path / f"{kind}.smt2") == ["unsat"] * result.obligations.get(kind, 0), kind


def test_cvc5_rejects_a_false_step_and_a_false_identity(cuda_case, monkeypatch, blind, tmp_path):
    prove("mlkem-basemul", smt=tmp_path / "true")
    identity = tmp_path / "true" / "identity.smt2"
    assert cvc5_answers(identity) == ["unsat"]
    altered, changes = re.subn(r"\(mod \(\+ ", "(mod (+ 1 ", identity.read_text(), count=1)
    identity.write_text(altered)
    assert changes and cvc5_answers(identity) == ["sat"]

    monkeypatch.setattr(Normaliser, "bound", narrower(Normaliser.bound))
    prove(scalar_case(cuda_case, "x", range=(0, 99)), smt=tmp_path / "false")
    assert "sat" in cvc5_answers(tmp_path / "false" / "arithmetic.smt2")


def test_a_solver_error_is_not_taken_for_unsat():
    broken = Obligation(ObligationKind.ARITHMETIC, "(assert false)(assert (undeclared 1))")
    assert solver.first_unproved([broken], Deadline(10), lambda *_: None)[0] == broken


def test_a_timeout_is_undecided():
    result = prove("mlkem-ntt", timeout=0.05)
    assert result.verdict is Verdict.UNDECIDED and "time" in result.message


def test_an_output_that_is_never_stored_is_not_proved(cuda_case):
    case = cuda_case("__global__ void f(int* d) { d[0] = 0; }", Output("d", "int32", [2], range=(0, 0)), block=1)
    result = prove(case)
    assert result.verdict is Verdict.UNDECIDED and "never stores d[1]" in result.message


@pytest.mark.parametrize("assumption", [{"range": (1, 0)}, {"values": []}, {"range": (300, 400)}])
def test_an_assumption_that_nothing_meets_is_refused(assumption):
    with pytest.raises(InputError):
        Input("x", "int8", [1], **assumption)


def test_a_case_without_a_claim_is_refused(cuda_case):
    with pytest.raises(InputError, match="no claim"):
        prove(scalar_case(cuda_case, "x"))


def test_an_approximate_instruction_is_not_proved(cuda_case):
    assert prove(scalar_case(cuda_case, "x + int(__expf(*ys * 0 + blockIdx.x))", expect="x + 1")).verdict == "undecided"
