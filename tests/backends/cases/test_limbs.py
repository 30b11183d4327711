"""Buffers whose last axis is one integer: how they are declared, drawn, run, claimed and proved."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from warpproof.app.cli import cli
from warpproof.backends import InPlace, Input, Output, Reference, Table, load_case, random_inputs, run
from warpproof.backends.cases.case_text import case_text
from warpproof.model import InputError
from warpproof.verify import Verdict, prove
from warpproof.verify.mismatch import claim_applies, find_mismatch

KERNELS = """
__global__ void add(const unsigned* a, const unsigned* b, unsigned* y) {
  unsigned long long sum = 0;
  for (int j = 3 * threadIdx.x; j < 3 * threadIdx.x + 3; j++) sum = sum + a[j] + b[j], y[j] = sum, sum >>= 32;
}
__global__ void without_carries(const unsigned* a, const unsigned* b, unsigned* y) {
  for (int j = 3 * threadIdx.x; j < 3 * threadIdx.x + 3; j++) y[j] = a[j] + b[j];
}
__global__ void all_but_the_top(const unsigned* a, const unsigned* b, unsigned* y) { y[0] = a[0], y[1] = a[1]; }"""
TOP = 2**95 - 1
ARGUMENT = '[[arg]]\nname = "{}"\ndtype = "uint32"\nshape = [2, 3]\nlimbs = 32\n'
CASE = (
    'source = "kernel.cu"\nkernel = "add"\nblock = 2\n'
    + "".join(ARGUMENT.format(name) + f"range = [0, {TOP}]\n" for name in "ab")
    + ARGUMENT.format("y")
    + 'output = true\nexpect = "a + b"\n'
)


def integers(array, bits=32):
    return [sum(limb << (bits * i) for i, limb in enumerate(row)) for row in array.reshape(-1, 3).tolist()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNELS)
    (tmp_path / "case.toml").write_text(CASE)
    return tmp_path


def command(*arguments):
    return CliRunner().invoke(cli, [str(argument) for argument in arguments])


def test_a_case_is_written_as_it_was_read(folder):
    case = load_case(folder)
    (folder / "case.toml").write_text(case_text(case))
    assert load_case(folder).arguments == case.arguments and case.inputs[0].limits == (0, TOP)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limbs = 32", "limbs = 33", "limbs of 33 bits do not fit uint32"),
        ("limbs = 32", "limbs = 0", "limbs must be at least 1"),
        ("limbs = 32", "limbs = true", "limbs must be"),
        ("limbs = 32", 'limbs = "32"', "limbs must be"),
        ("limbs = 32", "limbs = [32, 32]", "limbs must have 1"),
        ('"uint32"', '"int32"', "limbs of 32 bits do not fit int32, which holds 31"),
        ('"uint32"', '"float32"', "limbs needs an integer dtype"),
        ("[2, 3]", "[2, 129]", "4,128 bits here, and the limit is 4,096"),
        ("[0, ", "[-1, ", "range has -1, which is not among the integers of 3 limbs of 32 bits"),
        (str(TOP), str(2**96), f"range has {2**96}"),
        (f"range = [0, {TOP}]", f"values = [1, {2**96}]", f"values has {2**96}"),
        (f"range = [0, {TOP}]", "real = [0.0, 1.0]", "real"),
        ("shape = [2, 3]", "value = 1", "limbs"),
        ('"a + b"', '"a + b"\ntolerance = { absolute = 1 }', "tolerance has no meaning with limbs"),
        ('"a + b"', '"a[:, 0] + b"', "a[:, 0]"),
        ('"a + b"', '"a + b"\nslice = "[:, 0]"', "does not work on the shape [2]"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line(folder, old, new, message):
    (folder / "case.toml").write_text(CASE.replace(old, new, 1))
    with pytest.raises(InputError, match=r"case\.toml:\d+") as refusal:
        load_case(folder)
    assert message in str(refusal.value)


@pytest.mark.parametrize("assumption", [{"range": (2**70, 2**70 + 2)}, {"values": (0, 2**70 + 1, 2**86)}])
def test_random_inputs_are_canonical_and_cover_what_is_assumed(cuda_case, assumption):
    case = cuda_case(KERNELS, a := Input("a", "int32", [50, 3], limbs=29, **assumption))
    drawn = random_inputs(case, 0)["a"]
    assert drawn.min() >= 0 and drawn.max() < 2**29
    assert set(integers(drawn, 29)) == set(a.values or range(a.range[0], a.range[1] + 1))


@pytest.mark.parametrize(
    ("limbs", "applies"), [([0, 1, 0], True), ([256, 0, 0], False), ([-1, 2, 0], False), ([1, 2, 0], False)]
)
def test_the_claim_applies_to_canonical_limbs_in_range(cuda_case, limbs, applies):
    case = cuda_case(KERNELS, Input("a", "int16", [3], (256, 512), limbs=8))
    assert claim_applies(case, {"a": np.array(limbs, np.int16)}) == applies


def test_a_run_is_compared_as_integers(folder):
    outputs = run(case := load_case(folder), inputs := random_inputs(case, 0))
    a, b = map(integers, inputs.values())
    assert integers(outputs["y"]) == [a[0] + b[0], a[1] + b[1]] and find_mismatch(case, inputs, outputs) is None
    outputs["y"][1, 2] ^= 1
    mismatch = find_mismatch(case, inputs, outputs)
    assert str(mismatch) == f"y[1] is {a[1] + b[1] ^ 2**64}, expected {a[1] + b[1]}." and mismatch.span == range(12, 24)


def test_a_counterexample_is_saved_as_limbs_and_replayed(folder):
    (folder / "case.toml").write_text(CASE.replace('"add"', '"without_carries"'))
    proof = command("prove", folder, "--json", "--witness", witness := folder / "witness.npz")
    assert proof.exit_code == 1 and json.loads(proof.stdout)["verdict"] == "refuted"
    with np.load(witness) as arrays:
        a, b = arrays["a"], arrays["b"]
    assert a.shape == (2, 3) and max(integers(a) + integers(b)) <= TOP and (a + b < a).any()
    replay = command("run", folder, "--json", "--inputs", witness)
    assert replay.exit_code == 1 and json.loads(replay.stdout)["claim_holds"] is False


def proof_of(cuda_case, kernel, *arguments, **keys):
    return prove(cuda_case(KERNELS, *arguments, kernel=kernel, block=1, **keys))


def test_the_statement_says_what_the_limbs_are(cuda_case):
    a, b = Input("a", "uint32", [3], (0, 9), limbs=30), Table("b", "uint32", [3], data=5, limbs=30)
    result = proof_of(cuda_case, "without_carries", a, b, Output("y", "uint32", [3], expect="a + b", limbs=30))
    assert result.verdict is Verdict.PROVED and result.message.startswith(
        "y (3 limbs of 30 bits, which may hold carries) = a + b, "
        "for all a in [0, 9] (3 limbs of 30 bits), with b as given"
    )


@pytest.mark.parametrize(
    ("assumption", "verdict"),
    [
        ({"range": (2**64, 2**64 + 2**32 - 2)}, Verdict.PROVED),
        ({"range": (2**64, 2**64 + 2**32 - 1)}, Verdict.UNDECIDED),
        ({"range": (2**64 - 1, 2**64)}, Verdict.UNDECIDED),
        ({"values": (2**32 - 1, 2**64)}, Verdict.UNDECIDED),
    ],
)
def test_an_assumption_is_about_the_integer_and_not_its_limbs(cuda_case, blind, assumption, verdict):
    """Adding 1 needs no carry unless the lowest limb is all ones."""
    a, b = Input("a", "uint32", [3], limbs=32, **assumption), Table("b", "uint32", [3], data=[1, 0, 0], limbs=32)
    y = Output("y", "uint32", [3], expect="a + b", limbs=32)
    assert proof_of(cuda_case, "without_carries", a, b, y).verdict is verdict


def test_limbs_may_be_updated_in_place_and_compared_with_a_reference(cuda_case):
    y = InPlace("y", "uint32", [3], input_range=(0, 2**31 - 1), expect="reference(y)", range=(0, 2**32), limbs=32)
    keys = {"args": ["y", "y", "y"], "reference": Reference("without_carries")}
    assert proof_of(cuda_case, "add", y, **keys).verdict is Verdict.PROVED
    y.input_range = (0, 2**31)
    assert proof_of(cuda_case, "add", y, **keys).verdict is Verdict.REFUTED


def test_an_integer_with_a_limb_that_is_never_stored_is_not_proved(cuda_case):
    inputs = (Input(name, "uint32", [3], (0, 2**64 - 1), limbs=32) for name in "ab")
    result = proof_of(cuda_case, "all_but_the_top", *inputs, Output("y", "uint32", [3], expect="a", limbs=32))
    assert result.verdict is Verdict.UNDECIDED and "never stores y" in result.message
