"""NTTs in styles that the generator does not have."""

from pathlib import Path

import pytest

from warpproof.backends import Case, InPlace, Input, Output, Scalar, Table
from warpproof.verify import Verdict, prove

SOURCE = Path(__file__).with_name("by_hand.cu")


def paired(highest=3328):
    zetas = [pow(17, int(f"{i:07b}"[::-1], 2), 3329) for i in range(128)]
    arguments = [
        Input("f", "uint16", [256], (0, highest)),
        Table("zetas", "uint16", [128], data=zetas),
        Output("g", "uint16", [256], expect="mlkem_ntt(f)"),
    ]
    return Case(SOURCE, arguments, kernel="paired::ntt", block=64)


def recursive(highest=15 << 27):
    p = (15 << 27) + 1
    root = pow(31, (p - 1) // 256, p)
    f = InPlace("f", "uint32", [256], input_range=(0, highest), expect=f"bitrev(ntt(old(f), {p}, {root}))")
    return Case(SOURCE, [f, Scalar("root", "uint32", (root << 32) % p)], kernel="recursive::ntt", block=128)


@pytest.mark.long
@pytest.mark.parametrize("case", [paired, recursive])
def test_it_is_proved(case):
    result = prove(case())
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.slow
@pytest.mark.parametrize(("case", "highest"), [(paired, 2**16 - 1), (recursive, 2**31 - 1)])
def test_it_is_refuted_on_wider_inputs(case, highest):
    assert prove(case(highest)).verdict is Verdict.REFUTED
