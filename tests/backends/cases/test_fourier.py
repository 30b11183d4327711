"""General transforms in a claim, and tables of their twiddles, against their definitions and in a proof."""

import random

import numpy as np
import pytest

from tests.backends.cases.evaluation.test_formulas import deferred
from warpproof.backends import Input, Output, Table, load_case
from warpproof.backends.cases.claims.language import Formula
from warpproof.model import InputError
from warpproof.verify import Verdict, prove

WIDE = 2**60 - 2**18 + 1
GOLDILOCKS = 2**64 - 2**32 + 1


def root_of(order, q):
    """For a prime q, and an order that has no prime factor above 5."""
    roots = (pow(base, (q - 1) // order, q) for base in range(2, q))
    return next(r for r in roots if all(pow(r, order // p, q) != 1 for p in (2, 3, 5) if order % p == 0))


def both_ways(text, f):
    value = Formula(text).evaluate({"f": f.astype(object)})
    part = deferred(text, {"f": f}, value.shape).part(tuple(map(range, value.shape)))
    assert np.broadcast_to(part, value.shape).tolist() == value.tolist()
    return value.tolist()


@pytest.mark.parametrize("is_negacyclic", [False, True])
@pytest.mark.parametrize(
    ("q", "n"), [(17, 1), (17, 2), (3329, 128), (7681, 30), (12289, 96), (WIDE, 64), (GOLDILOCKS, 60)]
)
def test_it_gives_the_values_at_the_powers_of_the_root(q, n, is_negacyclic):
    root = root_of(2 * n if is_negacyclic else n, q)
    f = np.random.default_rng(n).integers(-(2**63), 2**63, (2, n))
    points = [pow(root, 2 * k + 1 if is_negacyclic else k, q) for k in range(n)]
    values = [[sum(c * pow(x, j, q) for j, c in enumerate(row)) % q for x in points] for row in f.tolist()]
    assert both_ways(f"ntt(f, {q}, {root})", f) == values
    assert both_ways(f"intt(ntt(f, {q}, {root}), {q}, {root})", f) == (f.astype(object) % q).tolist()


def test_a_long_one():
    root, f = root_of(8192, WIDE), np.random.default_rng(0).integers(0, WIDE, 4096, np.uint64)
    values = both_ways(f"ntt(f, {WIDE}, {root})", f)
    for k in random.Random(0).sample(range(4096), 4):
        assert values[k] == sum(c * pow(root, j * (2 * k + 1), WIDE) for j, c in enumerate(f.tolist())) % WIDE


@pytest.mark.parametrize(
    ("general", "named"),
    [
        ("bitrev(ntt(f, 8380417, 1753))", "mldsa_ntt(f)"),
        ("intt(bitrev(f), 8380417, 1753)", "mldsa_intt(f)"),
        ("bitrev(ntt(f.reshape(128, 2).T, 3329, 17)).T.reshape(-1)", "mlkem_ntt(f)"),
    ],
)
def test_the_standards_transforms_are_instances(general, named):
    f = np.random.default_rng(0).integers(-9999, 9999, 256)
    assert both_ways(general, f) == both_ways(named, f)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ntt(f, 17, 4)", "order 8 or 16 modulo 17, not 4"),
        ("ntt(f, 97, 5)", "order 8 or 16"),
        ("intt(f, 17 * 5, 2)", "order 8 or 16"),
        ("ntt(f, 1, 1)", "modulus of at least 2"),
        ("ntt(f, 17)", r"write ntt\(f, modulus, root\)"),
        ("ntt(f[0], 17, 2)", "needs a last axis"),
        ("ntt(f, 17, f)", "must be a whole number"),
        ("bitrev(f[:6])", "power of two"),
        ("pow(2, -1, 16)", "inverse that does not exist"),
    ],
)
def test_refusals(text, complaint):
    with pytest.raises(InputError, match=complaint):
        deferred(text, {"f": np.arange(8)}, (8,))


def table(tmp_path, data):
    (tmp_path / "k.cu").write_text("")
    (tmp_path / "case.toml").write_text(f'source = "k.cu"\n[[arg]]\nname = "w"\ndtype = "int16"\nshape = [128]\n{data}')
    return load_case(tmp_path).arguments[0].data.tolist()


def test_a_table_from_a_formula(tmp_path):
    """The start and the end of FIPS 203's appendix A, and of the reference code's table in Montgomery form."""
    plain = table(tmp_path, 'data = { formula = "pow(17, bitrev(arange(128)), 3329)" }')
    assert plain[:4] + plain[-2:] == [1, 1729, 2580, 3289, 885, 2154]
    centred = "z = pow(17, bitrev(arange(128)), 3329) * 2**16 % 3329; where(z > 1664, z - 3329, z)"
    assert table(tmp_path, f'data.formula = "{centred}"')[:4] == [-1044, -758, -359, -1517]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ('{ formula = "arange(128) << 9" }', "int16"),
        ('{ formula = "arange(127)" }', "shape"),
        ('{ formula = "arange(2**40)" }', "needs a count"),
        ('{ formula = "((arange(128) ** 64) ** 64) ** 64" }', "needs an exponent"),
        ('{ formula = "w + 1" }', "formula uses w"),
        ('{ formula = "arange(" }', "cannot be parsed"),
        ("{ formula = 3 }", "is computed by"),
        ('{ file = "w.npy" }', "is computed by"),
    ],
)
def test_a_bad_table_is_refused_at_its_line(tmp_path, data, complaint):
    with pytest.raises(InputError, match=rf"case\.toml:6: .*{complaint}"):
        table(tmp_path, f"data = {data}")


def test_powers_in_a_claim():
    assert both_ways("f * pow(2, -arange(3), 7) + pow(3, 4, 5)", np.array([1, 1, 10])) == [2, 5, 21]
    with pytest.raises(InputError, match="f must be a whole number"):
        both_ways("pow(2, f, 7)", np.array([1, 2]))


SHOUP_NTT = """typedef unsigned long long u64;
constexpr u64 Q = %dull;
__device__ u64 below(u64 x) { return x >= Q ? x - Q : x; }
__global__ void k(const u64* f, const u64* w, const u64* quotients, u64* y) {
    extern __shared__ u64 s[];
    int t = threadIdx.x, half = blockDim.x;
    s[t] = f[t], s[t + half] = f[t + half];
    for (int m = 1, gap = half; gap; m *= 2, gap /= 2) {
        __syncthreads();
        int group = t / gap, i = 2 * group * gap + t %% gap;
        u64 u = s[i], x = s[i + gap], v = below(x * w[m + group] - __umul64hi(x, quotients[m + group]) * Q);
        s[i] = below(u + v), s[i + gap] = below(u + Q - v);
    }
    __syncthreads();
    y[t] = s[t], y[t + half] = s[t + half];
}"""


def shoup_case(cuda_case, n, wrong_twiddle=None):
    root, bits = root_of(2 * n, WIDE), n.bit_length() - 1
    w = [pow(root, int(f"{i:0{bits}b}"[::-1], 2) + (i == wrong_twiddle), WIDE) for i in range(n)]
    tables = [Table(name, "uint64", [n], data) for name, data in [("w", w), ("v", [(x << 64) // WIDE for x in w])]]
    output = Output("y", "uint64", [n], expect=f"bitrev(ntt(f, {WIDE}, {root}))")
    arguments = Input("f", "uint64", [n], (0, WIDE - 1)), *tables, output
    return cuda_case(SHOUP_NTT % WIDE, *arguments, block=n // 2, shared_bytes=8 * n)


def test_a_60_bit_transform_is_proved(cuda_case):
    result = prove(shoup_case(cuda_case, 32))
    assert result, result.message


@pytest.mark.slow
def test_one_wrong_twiddle_is_not(cuda_case, blind):
    assert prove(shoup_case(cuda_case, 8, wrong_twiddle=5)).verdict is Verdict.UNDECIDED
