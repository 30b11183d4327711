"""NTTs in styles that are drawn at random are proved, and their wrong twins are not."""

import pytest

from warpproof.verify import Verdict, prove

from .styles import draw
from .twins import wrong_twin

COUNT = 200
LONG = (0, 4, 5, 10)


def seeds(quick, long, count):
    marks = dict.fromkeys(long, pytest.mark.long) | dict.fromkeys(quick, ())
    return [pytest.param(seed, marks=marks.get(seed, pytest.mark.slow)) for seed in range(count)]


def test_the_styles_differ_and_have_every_kind_of_step():
    styles = [str(draw(seed).macros) for seed in range(COUNT)]
    assert len(set(styles)) == COUNT
    words = "SignedMontgomery ByHalves UnsignedMontgomery WithCarry WithBorrow Barrett< ByHighHalf TwoShifts Remainder"
    words += " NearestPower Fold KRed Shoup Plantard Prepared BLEND MINIMUM SIGN_MASK HORNER FOLDED BALANCED i16 u64"
    assert [word for word in words.split() if not any(word in style for style in styles)] == []


@pytest.mark.parametrize("seed", seeds([2], LONG, COUNT))
def test_a_generated_ntt_is_proved(seed):
    result = prove(draw(seed).case())
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize("seed", seeds([], (0, 6), 48))
def test_the_checker_stops_a_wrong_twin(credulous, seed):
    result = prove(wrong_twin(draw(seed), seed).case())
    assert result.verdict is Verdict.UNDECIDED and "time limit" not in result.message


@pytest.mark.parametrize("seed", seeds([], (), 24))
def test_a_wrong_twin_is_refuted(seed):
    result = prove(wrong_twin(draw(seed), seed).case())
    assert result.verdict is Verdict.REFUTED, result.message
