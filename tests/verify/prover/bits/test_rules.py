"""Rules about words: that their three readings agree with the emulator, and that no wrong one is accepted."""

import itertools
import random

import numpy as np
import pytest

from tests.verify.prover.soundness.test_soundness import scalar_case
from warpproof.model.arrays import UNSIGNED
from warpproof.model.domains.words import PLAIN
from warpproof.model.instructions.bits import POPULATION
from warpproof.model.instructions.integer import UNSIGNED_DIVISION
from warpproof.verify import Verdict, prove
from warpproof.verify.deadline import Deadline, GaveUp
from warpproof.verify.prover.heuristics.bits import BitRewriter, cuts, simulation
from warpproof.verify.prover.heuristics.normaliser import Normaliser
from warpproof.verify.prover.trusted.certificate.patterns import Wire, pattern
from warpproof.verify.prover.trusted.certificate.rules import FREE, OPERATIONS, WIRING, Gate, Rule
from warpproof.verify.prover.trusted.checker import normal_forms, solver
from warpproof.verify.prover.trusted.checker.circuits import of_rule
from warpproof.verify.prover.trusted.translation import rewriting
from warpproof.verify.prover.trusted.translation.rewriting import Hide, Instance
from warpproof.verify.prover.trusted.words.terms import Term

PIECES = pattern((1, 0, *(Wire(1, 15 - i, i % 3 == 0) for i in range(6)), *(Wire(0, 3 + i, True) for i in range(8))))


def wired(a, b):
    high = sum((((b >> (15 - i)) & 1) ^ (i % 3 == 0)) << (2 + i) for i in range(6))
    return 1 | high | ((~a >> 3) & 255) << 8


def gates_of(bits):
    """The op, the widths of its operands and of its result, its detail, and what the emulator computes for it."""
    for op, name in {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}.items():
        yield op, [bits, bits], bits, None, getattr(PLAIN, name)
    for n in (1, 5, bits - 1, bits):
        yield "shl", [bits], bits, n, lambda a, n=n: PLAIN.shl(a, n)
        yield "shr", [bits], bits, n, lambda a, n=n: PLAIN.shr(a, n)
        yield "sar", [bits], bits, n, lambda a, n=n: PLAIN.shr(a, n, True)
    for signed in (False, True):
        yield "less", [bits, bits], 1, signed, lambda a, b, s=signed: PLAIN.less(a, b, s)
        yield "mul_high", [bits, bits], bits, signed, lambda a, b, s=signed: PLAIN.mul_high(a, b, s)
        yield "sext" if signed else "zext", [8], bits, None, lambda a, s=signed: PLAIN.resize(a, bits, s)
    yield "equal", [bits, bits], 1, None, PLAIN.equal
    yield "select", [1, bits, bits], bits, None, PLAIN.select
    yield "extract", [bits], 8, 3, lambda a: PLAIN.resize(PLAIN.shr(a, 3), 8)
    yield "concat", [8] * (bits // 8), bits, None, lambda *pieces: PLAIN.join(np.stack(pieces, -1))
    yield "div", [bits, bits], bits, None, UNSIGNED_DIVISION[bits].compute
    if bits == 16:
        yield WIRING, [16, 16], 16, PIECES, wired
    else:
        yield "popc", [bits], 32, None, POPULATION.compute


def is_unsat(rule):
    return solver.first_unproved([of_rule(rule)], Deadline(60), lambda *_: None) is None


def edge(rng, bits):
    top = 1 << (bits - 1)
    return rng.choice([0, 1, 2 * top - 1, top, top - 1, *(rng.getrandbits(bits) for _ in "abc")])


def test_each_operation_of_a_rule_is_tried():
    assert {gate[0] for bits in (16, 32) for gate in gates_of(bits)} | {"const"} == OPERATIONS


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_z3_the_normal_forms_and_the_simulation_compute_what_the_emulator_does(bits):
    rng, rules = random.Random(bits), []
    for op, widths, result, detail, emulate in gates_of(bits):
        for _ in range(12):
            values = [edge(rng, width) for width in widths]
            right = int(emulate(*(np.array([v], UNSIGNED[w]) for v, w in zip(values, widths)))[0])
            given = [Gate("const", width, (), value) for width, value in zip(widths, values)]
            gates = *given, Gate(op, result, tuple(range(len(given))), detail), Gate("const", result, (), right)
            rules.append(Rule(gates, len(given), len(given) + 1))
            assert normal_forms.holds(rules[-1], Deadline(60)), gates
            function = {"popc": POPULATION, "div": UNSIGNED_DIVISION[bits]}.get(op)
            operands = tuple(Term("input", width, (), None) for width in widths)
            term = Term("apply", result, operands, function) if function else Term(op, result, operands, detail)
            assert simulation.evaluate(term, [np.array([v], np.uint64) for v in values]).tolist() == [right], gates
    assert solver.first_unproved(list(map(of_rule, rules)), Deadline(60), lambda *_: None) is None


def random_rule(rng):
    """Two gates of a circuit on two words of three bits, with the values that both have on all inputs in range."""
    ranges = [rng.choice([None, (0, 3), (1, 5), (-2, 1), (0, 0), (-9, 9)]) for _ in "xy"]
    pairs = itertools.product(*(range(low, high + 1) for low, high in (each or (0, 7) for each in ranges)))
    gates, values = [Gate(FREE, 3, (), each) for each in ranges], list(np.array(list(pairs)).T % 8)
    meanings = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
    meanings |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    for _ in range(12):
        op, a, b = rng.choice([*meanings, "shr"]), rng.randrange(len(gates)), rng.randrange(len(gates))
        gates.append(Gate(op, 3, (a,), 1) if op == "shr" else Gate(op, 3, (a, b), None))
        values.append(values[a] >> 1 if op == "shr" else meanings[op](values[a], values[b]) % 8)
    # Pairs that differ on few inputs or none are the telling ones.
    sides = sorted(itertools.combinations(range(len(gates)), 2), key=lambda p: (values[p[0]] != values[p[1]]).sum())
    left, right = rng.choice(sides[:12])
    return Rule(tuple(gates), left, right), bool((values[left] == values[right]).all())


def test_z3_and_both_normal_forms_agree_with_brute_force():
    rng, truths = random.Random(0), []
    for _ in range(120):
        rule, truth = random_rule(rng)
        algebras = normal_forms._Polynomials(Deadline(60)), normal_forms._Diagrams(Deadline(60))
        forms = [normal_forms._are_equal(algebra, rule) for algebra in algebras]
        assert [*forms, is_unsat(rule)] == [truth] * 3, rule
        truths.append(truth)
    assert 30 < sum(truths) < 90


def test_the_normal_forms_stop_at_the_deadline():
    free = Gate(FREE, 32, (), None)
    rule = Rule((free, free, Gate("mul", 32, (0, 1), None), Gate("mul", 32, (1, 0), None)), 2, 3)
    with pytest.raises(GaveUp, match="ran out"):
        normal_forms.holds(rule, Deadline(60).or_after(3))


X = Gate(FREE, 8, (), None)


@pytest.mark.parametrize(
    "gate",
    [
        Gate("add", 8, (0, 0, 0), None),
        Gate("add", 8, (0, 1), None),
        Gate("add", 8, (0, -1), None),
        Gate("add", 16, (0, 0), None),
        Gate("add", 8, [0, 0], None),
        Gate("shl", 8, (0,), 1.0),
        Gate("shl", 8, (0,), 256),
        Gate("const", 8, (), 256),
        Gate("const", 8, (), np.uint8(1)),
        Gate("extract", 8, (0,), 1),
        Gate("less", 1, (0, 0), None),
        Gate("select", 8, (0, 0, 0), None),
        Gate("dot", 8, (0, 0), None),
        Gate(FREE, 8, (), (1, 0)),
        Gate(WIRING, 1, (0,), pattern((Wire(0, 8),))),
        ("const", 8, (), 0),
    ],
    ids=repr,
)
def test_a_malformed_rule_cannot_be_made(gate):
    with pytest.raises(TypeError, match="malformed"):
        Rule((X, gate), 1, 1)


def advising(monkeypatch, advise):
    """In place of all the rewriter's passes, this one."""

    def plan(_):
        yield lambda _, term: advise(term)

    monkeypatch.setattr(BitRewriter, "_plan", plan)


def xor_as_or(detail=None, by_normal_forms=False):
    free = Gate(FREE, 32, (), None), Gate(FREE, 32, (), detail)
    rule = Rule((*free, Gate("xor", 32, (0, 1), None), Gate("or", 32, (0, 1), None)), 2, 3, by_normal_forms)
    return lambda term: Instance(rule, term.args) if term.op == "xor" else None


@pytest.mark.parametrize("by_normal_forms", [False, True])
def test_the_checker_catches_a_false_rule(cuda_case, monkeypatch, blind, by_normal_forms):
    bait = scalar_case(cuda_case, "x ^ y", "x | y")
    advising(monkeypatch, xor_as_or(by_normal_forms=by_normal_forms))
    result = prove(bait)
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm a step of the proof (bits" in result.message

    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(bait).verdict is Verdict.PROVED, "the fault fools nobody"


def true_rule_on_another_term(term):
    """x | y = x | y, applied to x ^ y."""
    rule = Rule((Gate(FREE, 32, (), None), Gate(FREE, 32, (), None), Gate("or", 32, (0, 1), None)), 2, 2)
    return Instance(rule, term.args) if term.op == "xor" else None


@pytest.mark.parametrize("advise", [true_rule_on_another_term, xor_as_or((0, 0))], ids=["other term", "other range"])
def test_a_true_rule_cannot_be_applied_where_it_does_not_fit(cuda_case, monkeypatch, blind, advise):
    bait = scalar_case(cuda_case, "x ^ y", "x | y")
    advising(monkeypatch, advise)
    result = prove(bait)
    assert result.verdict is Verdict.UNDECIDED and "does not fit" in result.message

    monkeypatch.setattr(rewriting, "_require", lambda _: None)
    assert prove(bait).verdict is Verdict.PROVED, "the fault fools nobody"


def test_two_hidden_words_are_not_taken_for_equal(cuda_case, monkeypatch, blind):
    advising(monkeypatch, lambda term: Hide() if term.op in ("xor", "or") else None)
    result = prove(scalar_case(cuda_case, "x ^ y", "x | y"))
    assert result.verdict is Verdict.UNDECIDED and "bit operations at kernel.cu" in result.message


TANGLE = "((({0} ^ y) & y >> 1 ^ x >> 2) & y >> 3 ^ x >> 4) & y >> 5"


FUSABLE = """[](int x, int y) {
  asm("{ .reg .f32 product; mul.f32 product, %0, %1; add.f32 %0, product, %1; }" : "+r"(x) : "r"(y));
  return x;
}(x, y)"""


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("int((long long)xs >> 9)", "where buffers and variables lie"),
        ("__float_as_int(__expf(x))", "may not compute what the emulator does"),
        (FUSABLE, "may fuse"),
    ],
    ids=["address", "approximation", "fusion"],
)
def test_hiding_a_word_does_not_hide_what_may_differ_between_runs(cuda_case, blind, word, cause):
    result = prove(scalar_case(cuda_case, TANGLE.format(word), TANGLE.format(word), limits=(0, 2**31 - 1)))
    assert result.verdict is Verdict.UNDECIDED and cause in result.message, result.message


def test_a_solver_that_agrees_with_every_guess_proves_nothing_false(cuda_case, monkeypatch, blind):
    bait = scalar_case(cuda_case, TANGLE.format("x + (x == 123456789)"), TANGLE.format("x"), limits=(0, 2**31 - 1))
    monkeypatch.setattr(cuts.Solver, "_asked", lambda _, rule, work: rule)
    result = prove(bait)
    assert result.verdict is Verdict.UNDECIDED and "Z3 did not confirm" in result.message

    monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
    assert prove(bait).verdict is Verdict.PROVED, "the fault fools nobody"


def test_a_heuristic_cannot_keep_a_hidden_address_from_the_lowering(cuda_case, monkeypatch, blind):
    """Nothing reads the address any more, so it is judged only because it stays a root."""
    right = Normaliser.demanded_bits

    def only_outputs(self, terms, wanted):
        return right(self, terms, [term for term in wanted if term.op != "address"])

    word = TANGLE.format("int((long long)xs >> 9)")
    bait = scalar_case(cuda_case, word, word, limits=(0, 2**31 - 1))
    monkeypatch.setattr(Normaliser, "demanded_bits", only_outputs)
    result = prove(bait)
    assert result.verdict is Verdict.UNDECIDED and "where buffers and variables lie" in result.message


def test_a_false_rule_would_pass_if_the_normal_forms_accepted_it(cuda_case, monkeypatch, blind):
    """A rule that they settle never reaches Z3, so they alone stop a false one."""
    advising(monkeypatch, xor_as_or(by_normal_forms=True))
    monkeypatch.setattr(normal_forms, "holds", lambda *_: True)
    assert prove(scalar_case(cuda_case, "x ^ y", "x | y")).verdict is Verdict.PROVED


UNWRITTEN = "[](int x) { __shared__ volatile int s[2]; s[0] = x; return s[1]; }(x)"


@pytest.mark.parametrize("body", [f"{UNWRITTEN} ^ {UNWRITTEN}", TANGLE.format(UNWRITTEN)], ids=["cancelled", "hidden"])
def test_unwritten_bits_are_not_rewritten_away(cuda_case, blind, body):
    result = prove(scalar_case(cuda_case, body, body, limits=(0, 2**31 - 1)))
    assert result.verdict is Verdict.UNDECIDED and "bits that nothing wrote" in result.message, result.message
