"""Random chains of instructions that share the carry flag, some of them predicated, against a model in Python."""

import itertools
import random

import numpy as np
import pytest

from warpproof.backends import Input, Output
from warpproof.verify import Verdict, prove
from warpproof.verify.prover import proof
from warpproof.verify.prover.heuristics.evaluation import Point

WORD = 2**32
A, B = (WORD - 6, WORD + 5), (3 * WORD - 4, 3 * WORD + 3)
"""Integers of two limbs, on both sides of a carry between those."""
INPUTS = list(itertools.product(range(A[0], A[1] + 1), range(B[0], B[1] + 1)))
REGISTERS = 4
OPERATIONS = ["add.cc", "addc.cc", "addc", "sub.cc", "subc.cc", "subc", "mad.lo.cc", "madc.lo.cc", "madc.hi.cc"]
FRAME = """.version 8.0
.target sm_90
.address_size 64
.visible .entry chain(.param .u64 a, .param .u64 b, .param .u64 y) {{
  .reg .u32 r<4>;
  .reg .u64 at;
  .reg .pred p;
  ld.param.u64 at, [a]; ld.global.v2.u32 {{r0, r1}}, [at];
  ld.param.u64 at, [b]; ld.global.v2.u32 {{r2, r3}}, [at];
  setp.lt.u32 p, r0, r2;
  {}
  ld.param.u64 at, [y]; st.global.v4.u32 [at], {{r0, r1, r2, r3}};
  ret;
}}"""


def program(rng):
    """Each step is (guard, operation, the numbers of its registers). The first sets the flag."""
    steps = [("", "add.cc", [0, 0, 2])]
    for _ in range(4):
        operation = rng.choice(OPERATIONS)
        registers = rng.choices(range(REGISTERS), k=4 if operation.startswith("mad") else 3)
        steps.append((rng.choice(["", "@p", "@!p"]), operation, registers))
    return steps


def result(steps, a, b):
    """After a subtraction the flag says that there was no borrow, so x - y is x + ~y + 1."""
    r, flag = [a % WORD, a // WORD, b % WORD, b // WORD], 0
    skipped = "@!p" if r[0] < r[2] else "@p"
    for guard, operation, (target, *sources) in steps:
        if guard == skipped:
            continue
        name, x, y = operation.split(".")[0], r[sources[0]], r[sources[-1]]
        if name.startswith("mad"):
            x = divmod(x * r[sources[1]], WORD)[".lo" in operation]
        y = WORD - 1 - y if name.startswith("sub") else y
        carry, r[target] = divmod(x + y + (flag if name.endswith("c") else name == "sub"), WORD)
        flag = carry if operation.endswith(".cc") else flag
    return sum(word * WORD**position for position, word in enumerate(r))


def case_of(cuda_case, steps, ranges, claimed):
    lines = (f"{guard} {name}.u32 {', '.join(f'r{n}' for n in numbers)};" for guard, name, numbers in steps)
    inputs = (Input(name, "uint32", [2], limits, limbs=32) for name, limits in zip("ab", ranges))
    y = Output("y", "uint32", [4], range=claimed, limbs=32)
    return cuda_case(FRAME.format("\n  ".join(lines)), *inputs, y, block=1)


def seeds(quick, most):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, most))]


@pytest.mark.parametrize("seed", seeds(4, 40))
def test_the_output_of_a_proof_is_the_models_on_every_input(cuda_case, unaided, monkeypatch, seed):
    """With odd seeds the proof is about all inputs, so that no carry is known."""
    steps, analyses = program(random.Random(seed)), []
    monkeypatch.setattr(proof._Prover, "_compare_with_emulator", lambda _, analysis: analyses.append(analysis))
    assert prove(case_of(cuda_case, steps, (None, None) if seed % 2 else (A, B), (0, WORD**4))).verdict == "proved"
    (analysis,) = analyses
    for a, b in INPUTS:
        point = Point(analysis.table, {"a": np.array(a, object), "b": np.array(b, object)})
        assert point.of(analysis.targets[0].value) == result(steps, a, b), (steps, a, b)


@pytest.mark.parametrize("seed", seeds(0, 6))
def test_no_range_is_proved_that_leaves_out_a_result(cuda_case, unaided, seed):
    steps = program(random.Random(seed))
    results = [result(steps, a, b) for a, b in INPUTS]
    for claimed in ((min(results) + 1, WORD**4), (-1, max(results) - 1)):
        assert prove(case_of(cuda_case, steps, (A, B), claimed)).verdict is Verdict.UNDECIDED, (steps, claimed)
