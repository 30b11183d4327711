"""Long NTTs modulo a prime of 60 bits."""

from pathlib import Path

import pytest

from tests.mutants.seeded import transforms
from tests.paths import EXAMPLES
from tests.verify.prover.soundness.test_soundness import cvc5_answers
from warpproof.backends import Case, Input, Output, Table
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.checker.polynomials import Expander

Q = 2**60 - 2**18 + 1
ROOT_OF_ORDER_8192 = 941210486309072117
STYLES = [("stockham", "SHOUP"), ("inverse", "BARRETT"), ("inverse", "MONTGOMERY")]
CONSTANTS = {"FACTOR": 2**122 // Q, "NEGATED_INVERSE": pow(-Q, -1, 2**64)}


def wide_case(kernel, product, n, slip=-1):
    root = pow(ROOT_OF_ORDER_8192, 4096 // n, Q)
    powers = [pow(root, -i if kernel == "inverse" else i, Q) for i in range(2 * n)]
    expect = f"{n} * intt(bitrev(f), {Q}, {root})" if kernel == "inverse" else f"ntt(f, {Q}, {root**2 % Q})"
    # Montgomery's table has w 2^64 modulo Q, and Shoup's has the quotient.
    companions = [(w << 64) % Q if product == "MONTGOMERY" else (w << 64) // Q for w in powers]
    arguments = [
        Input("f", "uint64", [n], (0, Q - 1)),
        Table("powers", "uint64", [2 * n], data=powers),
        Table("companions", "uint64", [2 * n], data=companions),
        Output("g", "uint64", [n], expect=expect, modulus=Q, range=(0, Q - 1)),
    ]
    defines = {"N": n, "PRODUCT": product, "SLIP": slip} | {name: f"{value}ull" for name, value in CONSTANTS.items()}
    launch = {"kernel": kernel, "block": min(n // 4, 256), "shared_bytes": 16 * n if kernel == "stockham" else 0}
    return Case(Path(__file__).with_name("wide.cu"), arguments, defines=defines, **launch)


@pytest.mark.parametrize(
    ("kernel", "product", "n"),
    [pytest.param(*style, 256, marks=pytest.mark.long) for style in STYLES]
    + [pytest.param(*style, 4096, marks=pytest.mark.slow) for style in STYLES],
)
def test_an_ntt_is_proved_with_no_output_multiplied_out_alone(monkeypatch, kernel, product, n):
    monkeypatch.delattr(Expander, "expand")
    result = prove(wide_case(kernel, product, n))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize(("kernel", "product"), STYLES)
def test_a_short_ntt_goes_to_the_normaliser_first(kernel, product):
    stages = set()
    result = prove(wide_case(kernel, product, 4), progress=lambda stage, *_: stages.add(stage))
    assert result.verdict is Verdict.PROVED and "following carries" not in stages


@pytest.mark.long
@pytest.mark.parametrize(("kernel", "product"), STYLES)
def test_cvc5_gets_the_steps_that_the_checker_would_settle(tmp_path, kernel, product):
    case = wide_case(kernel, product, 4)
    alone, shown = prove(case), prove(case, smt=tmp_path)
    assert alone.eliminated and shown and not shown.eliminated and shown.identity == "Z3"
    for kind, count in shown.obligations.items():
        assert cvc5_answers(tmp_path / f"{kind}.smt2") == ["unsat"] * count, kind


@pytest.mark.long
@pytest.mark.parametrize(("kernel", "product"), STYLES[:2])
def test_one_wrong_twiddle_is_refuted(kernel, product):
    assert prove(wide_case(kernel, product, 64, slip=5)).verdict is Verdict.REFUTED


@pytest.mark.long
@pytest.mark.parametrize(("kernel", "product"), [STYLES[0], pytest.param(*STYLES[1], marks=pytest.mark.slow)])
def test_the_checker_alone_stops_one_wrong_twiddle(credulous, kernel, product):
    assert "Z3 did not confirm" in prove(wide_case(kernel, product, 64, slip=5)).message


@pytest.mark.parametrize("family", transforms.FAMILIES, ids=lambda family: family.name)
def test_the_checker_alone_stops_a_rare_mutant(credulous, monkeypatch, tmp_path, family):
    ((_, mutant),) = family.mutants(0, 1)
    case = mutant.wrong.saved(tmp_path)
    with family.setting():
        assert "Z3 did not confirm" in prove(case).message
        monkeypatch.setattr(solver, "first_unproved", lambda *_: None)
        assert prove(case).verdict is Verdict.PROVED, "the fault fools nobody"


@pytest.mark.slow
def test_the_example_of_4096_points_is_proved():
    result = prove(EXAMPLES / "large-ntt")
    assert result.verdict is Verdict.PROVED, result.message
