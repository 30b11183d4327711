"""The ways in which people write modular arithmetic, each in a right and a subtly wrong version."""

from pathlib import Path

import pytest

from warpproof.backends import Case, Input, Output, run
from warpproof.verify import Verdict, prove
from warpproof.verify.mismatch import claim_applies, find_mismatch

Q, CANONICAL = 3329, (0, 3328)
INT16, INT32 = (-(2**15), 2**15 - 1), (-(2**31), 2**31 - 1)

# name: body, the range of x and y, the claim, and an edit that makes it wrong
IDIOMS = {
    "branchless subtraction": (
        "int r = x - 3329; return r + (r >> 31 & 3329);",
        (0, 6657),
        dict(expect="x", modulus=Q, range=CANONICAL),
        ("r >> 31", "r - 1 >> 31"),
    ),
    "mask from bit 15": (
        "short r = x - 3329; r += r >> 15 & 3329; return r;",
        (0, 6657),
        dict(expect="x", modulus=Q, range=CANONICAL),
        (">> 15", ">> 11"),
    ),
    "subtraction by unsigned minimum": (
        "unsigned s = x + y; return min(s, s - 3329);",
        CANONICAL,
        dict(expect="x + y", modulus=Q, range=CANONICAL),
        ("min(s, s - 3329)", "s > 3329 ? s - 3329 : s"),
    ),
    "two subtractions": (
        "int r = x >= 6658 ? x - 6658 : x; return r >= 3329 ? r - 3329 : r;",
        (0, 13315),
        dict(expect="x", modulus=Q, range=CANONICAL),
        ("x >= 6658", "x > 6658"),
    ),
    "signed remainder": (
        "int r = x % 3329; return r < 0 ? r + 3329 : r;",
        INT32,
        dict(expect="x", modulus=Q, range=CANONICAL),
        ("r < 0", "r <= 0"),
    ),
    "unsigned remainder of a product": (
        "return (unsigned)(x * y) % 3329u;",
        (0, 46340),
        dict(expect="x * y", modulus=Q, range=CANONICAL),
        ("(unsigned)(x * y)", "(unsigned)(x * y + 3329u * 645150)"),
    ),
    "64-bit remainder": (
        "return (long long)x * y % 8380417;",
        INT32,
        dict(expect="x * y", modulus=8380417, range=(-8380416, 8380416)),
        ("(long long)x * y", "(long long)x * -(-y | 0) + (y == 77)"),
    ),
    "centred Barrett": (
        "short t = (20159 * x + (1 << 25)) >> 26; return (short)(x - t * 3329);",
        INT16,
        dict(expect="x", modulus=Q, range=(-1664, 1664)),
        ("20159", "20161"),
    ),
    "Montgomery product": (
        "int a = x * y; short m = a * -3327; return (a - m * 3329) >> 16;",
        (-10000, 10000),
        dict(expect="169 * x * y", modulus=Q, range=(-3328, 3328)),
        ("short m", "unsigned short m"),
    ),
    "unsigned Montgomery": (
        "unsigned a = x * y, m = a * 3327 & 65535, r = (a + m * 3329) >> 16; return r >= 3329 ? r - 3329 : r;",
        CANONICAL,
        dict(expect="169 * x * y", modulus=Q, range=CANONICAL),
        ("r >= 3329", "r > 3330"),
    ),
    "Montgomery by high halves": (
        "int m = x * y * 58728449u; return __mulhi(x, y) - __mulhi(m, 8380417);",
        (-8380416, 8380416),
        dict(expect="-114592 * x * y", modulus=8380417, range=(-8380416, 8380416)),
        ("__mulhi(m", "__umulhi(m"),
    ),
    "Plantard": (
        "int t = (int)(x * (17u * 1806234369u)) >> 16; return ((t + 8) * 3329) >> 16;",
        INT16,
        dict(expect="-17 * 1929 * x", modulus=Q, range=(-1665, 1665)),
        ("t + 8", "t - 8"),
    ),
    "Shoup": (
        "return x * 1729u - __umulhi(x, (1729ull << 32) / 3329) * 3329;",
        (0, 2**31 - 1),
        dict(expect="1729 * x", modulus=Q, range=(0, 6657)),
        ("<< 32) / 3329)", "<< 32) / 3329 + 1)"),
    ),
    "shift and subtract": (
        "int t = (x + (1 << 22)) >> 23; return x - t * 8380417;",
        (-(2**31), 2**31 - 2**22 - 1),
        dict(expect="x", modulus=8380417, range=(-6291200, 6283008)),
        ("x + (1 << 22)", "x + (1 << 22) + 1"),
    ),
    "signed limbs": (
        "signed char low = x, high = (x - low) >> 8; return low + 256 * high;",
        (-32768, 32639),
        dict(expect="x"),
        ("high = (x - low) >> 8", "high = (x - low + (x == 32639) * 256) >> 8"),
    ),
    "fields that only their ranges keep apart": (
        "return x | y << 12;",
        (0, 4095),
        dict(expect="x + 4096 * y"),
        ("x | y", "x + (x == 4095) | y"),
    ),
    "packed addition": (
        "unsigned s = (x | y << 16) + (y | x << 16); return (s & 65535) + (s >> 16);",
        (0, 32767),
        dict(expect="2 * (x + y)"),
        ("+ (y | x << 16);", "+ (y | x << 16) + 2 - 2 * 1 + (x & y) / 32767 * 2;"),
    ),
    "Karatsuba": (
        "int a = x & 63, b = x >> 6, c = y & 63, d = y >> 6;"
        "return 4096 * b * d + 64 * ((signed char)(a + b) * (signed char)(c + d) - a * c - b * d) + a * c;",
        (-4096, 4159),
        dict(expect="x * y"),
        ("(signed char)(a + b)", "((signed char)(a + b + 1) - 1)"),
    ),
    "power-of-two modulus": (
        "return (x * y + 5 * x) & 8191;",
        INT32,
        dict(expect="x * y + 5 * x", modulus=8192, range=(0, 8191)),
        ("8191", "4095"),
    ),
    "compression": (
        "return ((((unsigned)x << 4) + 1665) * 80635 >> 28) & 15;",
        CANONICAL,
        dict(expect=lambda x: (16 * x + 1664) // 3329 % 16),
        ("1665", "1664"),
    ),
    "absolute value": (
        "int sign = x >> 31; return (x ^ sign) - sign;",
        (-(2**31) + 1, 2**31 - 1),
        dict(range=(0, 2**31 - 1)),
        ("- sign;", "- 2 * sign;"),
    ),
    "dot product of bytes": (
        "return __dp4a(x, 0x01010101, 0);",
        (0, 127),
        dict(expect="x"),
        ("__dp4a(x, 0x01010101, 0)", "__dp4a(x + 1, 0x01010101, -1)"),
    ),
}


def idiom_case(cuda_case, name, wrong):
    body, limits, claim, (old, new) = IDIOMS[name]
    assert old in body
    source = f"""
        __device__ int f(int x, int y) {{ {body.replace(old, new) if wrong else body} }}
        __global__ void k(const int* x, const int* y, int* z) {{ z[threadIdx.x] = f(x[threadIdx.x], y[threadIdx.x]); }}
    """
    inputs = [Input(name, "int32", [4], limits) for name in "xy"]
    return cuda_case(source, *inputs, Output("z", "int32", [4], **claim), block=4)


@pytest.mark.parametrize("name", IDIOMS)
def test_right_idiom_is_proved(cuda_case, name):
    result = prove(idiom_case(cuda_case, name, wrong=False))
    assert result.verdict is Verdict.PROVED, result.message


@pytest.mark.parametrize("name", IDIOMS)
def test_wrong_idiom_is_refuted_by_a_replayable_input(cuda_case, name):
    case = idiom_case(cuda_case, name, wrong=True)
    result = prove(case)
    assert result.verdict is Verdict.REFUTED, result.message
    assert claim_applies(case, result.witness)
    assert find_mismatch(case, result.witness, run(case, result.witness))


@pytest.mark.parametrize(
    ("scheme", "reduction"),
    [
        ("mlkem", "MONTGOMERY_16"),
        pytest.param("mlkem", "MONTGOMERY_HIGH_HALVES", marks=pytest.mark.slow),
        pytest.param("mlkem", "BARRETT", marks=pytest.mark.slow),
        pytest.param("mlkem", "REMAINDER", marks=pytest.mark.slow),
        ("mldsa", "MONTGOMERY_32"),
    ],
)
@pytest.mark.long
def test_butterfly_ntt_is_proved(scheme, reduction):
    dtype, q = ("int16", 3329) if scheme == "mlkem" else ("int32", 8380417)
    arguments = [Input("f", dtype, [256], (1 - q, q - 1)), Output("f_hat", dtype, [256], expect=f"{scheme}_ntt(f)")]
    source = Path(__file__).with_name("butterfly.cu")
    result = prove(Case(source, arguments, block=128, defines={"REDUCTION": reduction, scheme.upper(): 1}))
    assert result.verdict is Verdict.PROVED, result.message
