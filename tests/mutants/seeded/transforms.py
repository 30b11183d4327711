"""NTTs that are wrong only where a value between two layers is a special one, or where every term is at its limit."""

from contextlib import contextmanager
from itertools import product
from unittest.mock import patch

from warpproof.verify.prover import attempts
from warpproof.verify.prover.heuristics import queries
from warpproof.verify.prover.heuristics.carries import survey

from ..cases import buffer, cuda_case, output
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RARE)
# From 64 points on, the checker multiplies out by decision diagrams.
SIZES = (4, 8, 64)
STYLES = [f"{name} {n}" for n, name in product(SIZES, ("SHOUP", "MONTGOMERY"))]
_WORK = 10_000


@contextmanager
def _first_attempt():
    """The one that proves the twins. The others, and Z3 on numbers of 128 bits, would take minutes on each mutant."""
    attempt = queries.attempt
    with (
        patch.object(attempts, "ATTEMPTS", attempts.ATTEMPTS[:1]),
        patch.object(survey, "_prospect", lambda *_: survey.Prospect.NEVER),
        patch.object(queries, "attempt", lambda obligation, deadline, _work: attempt(obligation, deadline, _WORK)),
    ):
        yield


def _field(rng, bits, n):
    """A modulus of so many bits, and a root of order 2 n. With that root it need not be a prime."""
    while True:
        q = rng.randrange(2 ** (bits - 1), 2**bits, 2 * n) + 1
        if pow(root := pow(rng.randrange(2, q), (q - 1) // (2 * n), q), n, q) == q - 1:
            return q, root


def _twiddles(q, root, n):
    return [pow(root, int(f"{k:0{n.bit_length() - 1}b}"[::-1], 2), q) for k in range(n)]


def _case(kernel, arguments, q, n, word="int", method="SHOUP", slip="NONE"):
    defines = {"N": n, "Q": f"{q}ull", "NEGATED_INVERSE": f"{pow(-q, -1, 2**64)}ull"}
    defines |= {"WORD": word, "PRODUCT": method, "SLIP": slip}
    return cuda_case("transforms.cu", arguments, kernel=kernel, block=n // 2, defines=defines)


def _undone(values, length, q, twiddles):
    """The input from which the layers down to that of this length make these values."""
    n, half = len(values), (q + 1) // 2
    while length < n:
        for j in (j for j in range(n) if not j & length):
            total, difference = values[j] + values[j + length], values[j] - values[j + length]
            values[j] = total * half % q
            values[j + length] = difference * half * pow(twiddles[(n + j) // (2 * length)], -1, q) % q
        length *= 2
    return values


def _special_value(rng, style, slip, length, index, value):
    """The slip shows where the layer of this length leaves `value(q)` at the index.

    Each butterfly meets its special value on at most one input in q - 1, and there are fewer than n^2 butterflies.
    """
    method, n = style.split()[0], int(style.split()[1])
    q, root = _field(rng, rng.randint(52, 62), n)
    twiddles, values = _twiddles(q, root, n), [rng.randrange(1, q) for _ in range(n)]
    values[index] = value(q)
    companions = [(w << 64) // q if method == "SHOUP" else (w << 64) % q for w in twiddles]
    arguments = {
        "f": buffer("uint64", n, range=(1, q - 1)),
        "w": buffer("uint64", n, data=twiddles),
        "companions": buffer("uint64", n, data=companions),
        "g": output("uint64", n, expect=f"bitrev(ntt(f, {q}, {root}))"),
    }
    wrong, twin = (_case("canonical", arguments, q, n, method=method, slip=each) for each in (slip, "NONE"))
    return Mutant(wrong, twin, {"f": _undone(values, length, q, twiddles)}, n * n / (q - 1))


@FAMILIES.add("ntt-strict-comparison", 12, STYLES, setting=_first_attempt)
def strict_comparison(rng, style):
    """An output is q where it should be 0."""
    return _special_value(rng, style, "STRICT_COMPARISON", 1, 2, lambda q: 0)


@FAMILIES.add("ntt-assumed-carry", 6, [f"MONTGOMERY {n}" for n in SIZES], setting=_first_attempt)
def assumed_carry(rng, style):
    """The low halves carry unless the operand is 0, which no input is."""
    return _special_value(rng, style, "ASSUMED_CARRY", 2, 1, lambda q: 0)


@FAMILIES.add("ntt-lost-product", 12, STYLES, setting=_first_attempt)
def lost_product(rng, style):
    """A butterfly leaves out its product if its other operand has one value."""
    return _special_value(rng, style, "LOST_PRODUCT", 2, 0, lambda q: q // 3)


@FAMILIES.add("ntt-lazy-sum", 10, ["short", "int"], setting=_first_attempt)
def lazy_sum(rng, word):
    """The sum of all coefficients overflows by one, and only if each is at the end that its sign selects."""
    n, bits = 32, 16 if word == "short" else 32
    q, root = _field(rng, bits - 6, n)
    signs, limit = rng.choices([-1, 1], k=n), 2 ** (bits - 1) // n
    arguments = {
        "f": buffer("int32", n, range=(1 - limit, limit - 1)),
        "signs": buffer("int32", n, data=signs),
        "w": buffer("int32", n, data=_twiddles(q, pow(root, -1, q), n)),
        "g": output("int32", n, expect=f"{n} * intt(bitrev(f * signs), {q}, {root})", modulus=q),
    }
    twin = _case("lazy", arguments, q, n, word)
    return Mutant(twin.with_argument("f", range=(-limit, limit)), twin, {"f": [s * limit for s in signs]}, limit**-n)
