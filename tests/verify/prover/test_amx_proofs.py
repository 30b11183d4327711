"""The paper's products, and proofs of other AMX programs."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.paths import EXAMPLES
from warpproof.amx_emu.apple import Instruction, Program, assemble, instruction
from warpproof.backends import Case, Input, Output, Reference, Scalar, load_case, random_inputs, run
from warpproof.backends.compilers.amx import load_kernel
from warpproof.kernels.amx.apple_products import Misprint, cyclic_product, whole_product
from warpproof.kernels.catalogue import AMX_PRODUCTS
from warpproof.model import InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.prover.trusted.words.amx_symbols import execute_on_symbols
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

EXAMPLE = EXAMPLES / "amx-outer-product"


def vector_case(body, dtype="int16", limits=None, **claim):
    text = f"set\nldx address=x\nldy address=y\n{body}\nstz address=z\nclr".replace(";", "\n")
    inputs = [Input(name, dtype, [32], limits) for name in "xy"]
    return Case(assemble(text), [*inputs, Output("z", dtype, [32], **claim)])


@pytest.mark.parametrize("name", AMX_PRODUCTS)
def test_products_equal_numpys_at_every_remainder(name):
    for n in [1, 2, 31, 32, *range(33, 65, 3), *range(64, 98), 509]:
        case = AMX_PRODUCTS[name](n)
        inputs = random_inputs(case, n)
        whole = np.append(np.convolve(*(inputs[factor].astype(np.int64) for factor in "ab")), 0)
        expected = whole if name == "amx-whole" else whole[:n] + whole[n:]
        np.testing.assert_equal(run(case, inputs)["c"][: len(expected)].astype(np.uint16), expected % 65536, str(n))


def test_instruction_counts():
    counts = [cyclic_product(n).source.counts() for n in (509, 677, 701, 821)]
    assert [each.total() - each["set"] - each["clr"] for each in counts] == [2025, 3207, 3183, 4083]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("amx-cyclic-509", marks=pytest.mark.long),
        pytest.param("amx-cyclic-821", marks=pytest.mark.slow),
        "amx-cyclic-7",
        "amx-whole-70",
        "amx-karatsuba-101",
    ],
)
def test_products_are_proved(name):
    result = prove(name)
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize("misprint", Misprint)
def test_each_correction_is_needed(misprint):
    product = whole_product if misprint.startswith(("4.2", "4.5")) else cyclic_product
    # These two do no harm at n = 101.
    result = prove(product(96 if misprint in (Misprint.LAST_WIDTH, Misprint.STALE_ROW) else 101, [misprint]))
    strays = misprint in (Misprint.LOOP_BOUNDS, Misprint.WRAPPED_SLICE)
    assert result.verdict is (Verdict.FAULT if strays else Verdict.REFUTED), result.message


def test_a_wrong_product_is_not_proved_even_without_the_emulator(monkeypatch):
    monkeypatch.setattr("warpproof.verify.prover.proof._Prover._try", lambda *_: None)
    monkeypatch.setattr("warpproof.verify.prover.proof._Prover._compare_with_emulator", lambda *_: None)
    assert prove(cyclic_product(70))
    assert prove(cyclic_product(70, [Misprint.FIRST_MASK]), timeout=10).verdict is Verdict.UNDECIDED


def test_the_sign_of_a_wide_product_matters():
    case = load_case(EXAMPLE)
    a, b, c = case.arguments
    result = prove(replace(case, arguments=[a, replace(b, dtype="uint16"), c]))
    assert (
        result.verdict is Verdict.REFUTED and "In an input: " in result.message and "signed 16 bits" in result.message
    )


@pytest.mark.parametrize(
    ("body", "expect", "fits", "overflows"),
    [
        ("mac16 vector", "x * y", (-181, 181), (-182, 181)),
        ("vecint alu=2 shift=1 x_signed y_signed;vecint alu=2", "(x + y) // 2 + x + y", (0, 10922), (0, 10923)),
        ("vecint alu=2;vecint alu=4 lanes=11 z_signed saturate saturate_signed", "x + y", (-64, 63), (-64, 64)),
    ],
)
def test_a_claim_holds_up_to_its_limit(body, expect, fits, overflows):
    assert prove(vector_case(body, limits=fits, expect=expect)).verdict is Verdict.PROVED
    assert prove(vector_case(body, limits=overflows, expect=expect)).verdict is Verdict.REFUTED


def test_floats_are_undecided_with_their_line():
    result = prove(vector_case("fma16 vector", "float16", (0, 9), expect="x * y"))
    assert result.verdict is Verdict.UNDECIDED and result.message.startswith("program.amx:4: ")


def test_a_cuda_kernel_can_be_the_reference(tmp_path):
    plain = "__global__ void f(short* x, short* y, short* z) { int i = threadIdx.x; z[i] = x[i] * y[i]; }"
    (tmp_path / "plain.cu").write_text(plain)
    for body, verdict in [("mac16 vector", Verdict.PROVED), ("mac16 vector y_half", Verdict.REFUTED)]:
        case = replace(vector_case(body, expect="reference(z)"), reference=Reference(source=tmp_path / "plain.cu"))
        assert prove(case).verdict is verdict


def test_what_has_no_meaning_for_amx_is_refused():
    case = vector_case("mac16")
    for wrong in (replace(case, grid=2), replace(case, arguments=[*case.arguments, Scalar("n", "int32", 1)])):
        with pytest.raises(InputError, match="AMX program"):
            run(wrong)


def integer_instruction(rng):
    mnemonic = rng.choice(["mac16", "mac16", "matint", "vecint", "extrh", "extrv"])
    operand = rng.getrandbits(64)
    if mnemonic == "mac16" and rng.random() < 0.7:
        operand &= ~(1 << 63 | 31 << 55 | 7 << 27)  # An outer product that adds, as the prover postpones them.
    elif mnemonic.endswith("int"):
        operand = operand & ~(0xFFFF << 47) | rng.choice([0, 0, 1, 2, 4, 5, 8]) << 47 | rng.choice([0, 3]) << 58
    elif mnemonic.startswith("extr"):
        operand &= ~(1 << 63)
    return Instruction.decode(instruction(mnemonic).word(), operand)


@pytest.mark.parametrize("seed", range(8))
def test_symbols_follow_numbers_through_random_programs(seed):
    """The terms are evaluated here with Python's integers, apart from the prover's lowering."""
    rng = random.Random(seed)
    loads = [instruction(f"ld{file}", address=(file, 64 * i), register=i) for file in "xy" for i in range(8)]
    stores = [instruction("stz", address=("z", 64 * i), z_row=i) for i in range(64)]
    program = Program((instruction("set"), *loads, *(integer_instruction(rng) for _ in range(8)), *stores), "m3")
    case = Case(program, [Input("x", "uint8", [512]), Input("y", "uint8", [512]), Output("z", "uint8", [4096])])
    inputs, words, values = random_inputs(case, seed), SymbolicWords(), {}
    outcome = execute_on_symbols(load_kernel(case), {name: words.inputs(name, (512,), 8) for name in "xy"}, words)

    def number(term, signed):
        return values[term] - (values[term] >> term.bits - 1 << term.bits) * bool(signed)

    def evaluated(term, *args):
        match term.op, [values[arg] for arg in args]:
            case "const", _:
                return term.detail
            case "input", _:
                return int(inputs[term.detail[0]][term.detail[1]])
            case "dot", _:
                return sum(
                    number(p, args[0].detail) * number(q, args[1].detail) for p, q in zip(*(a.args for a in args))
                )
            case "concat", pieces:
                return sum(piece << args[0].bits * i for i, piece in enumerate(pieces))
            case "extract" | "shr" | "sar" | "zext" | "sext", _:
                return number(args[0], term.op in ("sar", "sext")) >> (term.detail or 0)
            case "less", _:
                return number(args[0], term.detail) < number(args[1], term.detail)
            case "select", (test, a, b):
                return a if test else b
            case "vector" | "blank", _:
                return 0
            case op, (a, b):
                return {"add": a + b, "sub": a - b, "mul": a * b}[op]

    z = words.lift(outcome.outputs["z"])
    for term in words.terms:
        values[term] = evaluated(term, *term.args) % (1 << term.bits)
    assert [values[term] for term in z] == run(case, inputs)["z"].tolist() != [0] * 4096
