"""The language of `expect`, against definitions that share no code with it."""

import numpy as np
import pytest
from kyber_py.polynomials.polynomials import PolynomialRing

from warpproof.backends import Output
from warpproof.backends.cases.claims.language import Formula
from warpproof.model import InputError

KYBER = PolynomialRing()
Q_DSA = 8380417


def evaluate(text, **values):
    return Formula(text).evaluate({name: np.array(value, object) for name, value in values.items()}).tolist()


def draw(seed, top, size=256):
    return np.random.default_rng(seed).integers(-top, top, size).tolist()


def schoolbook(a, b, wrap_sign):
    product, n = [0] * len(a), len(a)
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            product[(i + j) % n] += x * y * (wrap_sign if i + j >= n else 1)
    return product


def mldsa_butterflies(w):
    """FIPS 204, algorithm 41."""
    w, m, length = list(w), 0, 128
    while length >= 1:
        for start in range(0, 256, 2 * length):
            m += 1
            z = pow(1753, int(f"{m:08b}"[::-1], 2), Q_DSA)
            for j in range(start, start + length):
                t = z * w[j + length]
                w[j], w[j + length] = (w[j] + t) % Q_DSA, (w[j] - t) % Q_DSA
        length //= 2
    return w


def test_operators():
    a, b = [[1, 2], [3, 4]], [[0, 1], [5, -1]]
    assert evaluate("a @ b.T - 2 * (a + -b)", a=a, b=b) == [[0, 1], [8, 1]]
    assert evaluate("a * v\n + n", a=a, v=[10, 100], n=1) == [[11, 201], [31, 401]]
    assert evaluate("old(x) + 1", **{"old(x)": [4]}) == [5]


def test_named_parts():
    assert evaluate("t = a * a;  # squares\n u = t - 1;\n where(u > 0, u, t + 7)", a=[0, 1, 3]) == [7, 8, 8]
    assert evaluate("f = x**2 + 1; r = pow(2, -1, 7); polymul(a, a, f) * r", a=[0, 1]) == [-4, 0]
    assert Formula("t = reference(d); t + t").references == {"d"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a = 1; a", "defines a, which has a meaning already"),
        ("sum = a; sum", "defines sum"),
        ("t = a; t = t + 1; t", "defines t"),
        ("t = a", "must be a formula"),
        ("a; a", "must be a formula"),
        ("import os; a", "must be a formula"),
        ("t = a\nt + 1", "A definition ends with a semicolon"),
        ("t = u; u = a; t", "uses u"),
        ("t = a**64; t**64", "needs an exponent"),
        ("t0 = a;" + "".join(f"t{i + 1} = t{i} * t{i};" for i in range(99)) + "t99", "too large once its names"),
    ],
)
def test_bad_definitions(text, complaint):
    with pytest.raises(InputError, match=complaint):
        evaluate(text, a=[1])


def test_nothing_overflows():
    big = (1 << 62) + 1
    assert evaluate("a @ a", a=[big, big, -1]) == 2 * big**2 + 1
    assert evaluate("a @ b", a=[1 << 31] * 2, b=[1 << 31] * 2) == 1 << 63


@pytest.mark.parametrize(("name", "wrap_sign"), [("cyclic", 1), ("negacyclic", -1)])
def test_ring_products_broadcast(name, wrap_sign):
    rows, b = [draw(seed, 99, 7) for seed in range(3)], draw(3, 99, 7)
    expected = [schoolbook(row, b, wrap_sign) for row in rows]
    assert evaluate(f"{name}(a, b)", a=rows, b=b) == expected == evaluate(f"{name}(b, a)", a=rows, b=b)


def test_mlkem_agrees_with_kyber_py():
    a, b = draw(0, 8192), draw(1, 8192)

    def element(coefficients, is_ntt):
        return KYBER([x % 3329 for x in coefficients], is_ntt)

    assert evaluate("mlkem_ntt(a)", a=a) == element(a, False).to_ntt().coeffs
    assert evaluate("mlkem_intt(a)", a=a) == element(a, True).from_ntt().coeffs
    assert evaluate("mlkem_basemul(a, b)", a=a, b=b) == (element(a, True) * element(b, True)).coeffs


def test_mldsa_agrees_with_the_standards_butterflies():
    a = draw(2, Q_DSA)
    assert evaluate("mldsa_ntt(a)", a=a) == mldsa_butterflies(a)
    assert evaluate("mldsa_intt(a)", a=mldsa_butterflies(a)) == [x % Q_DSA for x in a]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a +", "cannot be parsed"),
        ("aa", "did you mean a?"),
        ("a / 2", "no exact integer"),
        ("a * 1.5", "no exact integer"),
        ("a * True", "cannot contain"),
        ("a.__class__", "cannot contain"),
        ("print(a)", "not a known function"),
        ("negacylic(a, a)", "did you mean negacyclic?"),
        ("cyclic(a)", "takes 2 arguments, not 1"),
        ("cyclic(a, b)", r"does not work on the shapes \[2\] and \[3\]"),
        ("a @ b", "does not work on the shapes"),
        ("mlkem_ntt(a)", "does not work on the shapes"),
        ("old(a)", "old takes the name of an output"),
        ("a+" * 3000 + "a", "longer than"),
        ("-" * 3900 + "a", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, a=[1, 2], b=[1, 2, 3])


def test_a_function_cannot_change_the_inputs_or_name_others():
    def doubled(a):
        a *= 2
        return a

    values = {"a": np.array([1, 2], object)}
    assert Output("d", "int32", (2,), expect=doubled).expected(values).tolist() == [2, 4]
    assert values["a"].tolist() == [1, 2]
    with pytest.raises(InputError, match="expect takes b, which is not an input"):
        Output("d", "int32", (2,), expect=lambda b: b).expected(values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a % 3", [[1, 2, 0], [1, 2, 0]]),
        ("-a // 4", [[-1, -1, -1], [-1, -2, -2]]),
        ("(a << 2) - (a >> 1)", [[4, 7, 11], [14, 18, 21]]),
        ("a[1, ::-1] * 2**3", [48, 40, 32]),
        ("reshape(transpose(a), -1)", [1, 4, 2, 5, 3, 6]),
        ("sum(a, axis=0)", [5, 7, 9]),
        ("concatenate([a[0], a[1, :1]])", [1, 2, 3, 4]),
        ("polymul(a[0], a[1])", [4, 13, 28, 27, 18]),
        ("polymul(a[0], a[1], x**3 - x - 1)", [31, 58, 46]),
    ],
)
def test_rearrangements_and_division(text, expected):
    assert evaluate(text, a=[[1, 2, 3], [4, 5, 6]]) == expected
