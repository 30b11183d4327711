"""Kernels that branch, loop, look up and scatter get their verdicts, and so do their subtly wrong twins."""

import pytest

from warpproof.verify import Verdict, prove

from .kernels import PAIRS

QUICK = {"barriers in a loop"}
SLOW = {"RejBoundedPoly", "MakeHint", "gcd", "a rotation", "a loop on a vote", "SampleNTT by ballot, until full"}
SLOW |= {"an S-box", "a moving pointer", "a norm by votes", "a ternary product"}
SLOW |= {name for name in PAIRS if "block" in name}
NAMES = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow if name in SLOW else pytest.mark.long)
    for name in PAIRS
]


@pytest.mark.parametrize("name", NAMES)
def test_the_right_kernel_is_proved(name):
    result = prove(PAIRS[name].right)
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize("name", NAMES)
def test_an_input_is_found_on_which_the_wrong_one_fails(name):
    result = prove(PAIRS[name].wrong)
    assert result.verdict is (Verdict.FAULT if name == "barriers in a loop" else Verdict.REFUTED), result.message
