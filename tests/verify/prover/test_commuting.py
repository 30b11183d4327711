"""Only operands whose order changes no bit may be swapped."""

import pytest

from warpproof.model.domains.words import Function
from warpproof.model.numerics.arithmetic import Arithmetic
from warpproof.model.numerics.formats import F32, F64
from warpproof.verify.prover.trusted.words.terms import SymbolicWords


@pytest.mark.parametrize(
    ("name", "format_", "commutes"), [("add", F32, True), ("sub", F32, False), ("div", F32, False), ("add", F64, False)]
)
def test_a_butterfly_gives_each_lane_the_same_word(name, format_, commutes):
    words, function = SymbolicWords(), Function(name, format_.bits, Arithmetic(name, format_))
    lanes = words.inputs("x", (8,), format_.bits)
    for step in (1, 2):
        lanes = words.apply(function, lanes, lanes[[lane ^ step for lane in range(8)]])
    assert words.same(lanes, lanes[[0] * 8]).tolist() == [True] + [commutes] * 3 + [False] * 4
