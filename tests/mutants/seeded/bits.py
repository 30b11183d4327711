"""Code about bits that is wrong where one word has one value, or where one bit alone decides a comparison."""

from ..cases import buffer, cuda_case, output
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RARE)
_WORD = 2**32 - 1


def _mutant(kernel, witness, odds, macros, plain=None, expect="reference(y)", results=1, limits=None, block=1):
    x = buffer("uint32", len(witness), **({"range": limits} if limits else {}))
    arguments = {"x": x, "y": output("uint32", results, expect=expect)}
    settings = {"kernel": kernel, "block": block} | ({"reference": {"kernel": plain, "block": 1}} if plain else {})
    macros = {"A": 1, "B": 1} | macros | {"KEY": f"{macros.get('KEY', 0)}u"}
    wrong, twin = (cuda_case("bits.cu", arguments, defines=macros | {"FLAW": flaw}, **settings) for flaw in (1, 0))
    return Mutant(wrong, twin, {"x": witness}, odds)


def _rotated(word, n):
    return (word << n | word >> (32 - n)) & _WORD


@FAMILIES.add("bits-mixed-rounds", 10, [0, 1])
def mixed_rounds(rng, late):
    """A round is a permutation, so its first word has each value equally often."""
    first, second = rng.randrange(1, 32), rng.randrange(1, 32)
    a, b, c = witness = [rng.getrandbits(32) for _ in range(3)]
    for _ in range(late):
        mixed = a ^ (~b & c)
        a, b, c = _rotated(b ^ mixed, first), _rotated(c, second), mixed
    macros = {"A": first, "B": second, "LATE": late, "KEY": a}
    return _mutant("mixed", witness, 2**-32, macros, "plain_mixed", results=3)


@FAMILIES.add("bits-counted", 10, ["parity", "distance"])
def counted(rng, kernel):
    key = rng.getrandbits(32)
    return _mutant(kernel, [key ^ (_WORD if kernel == "distance" else 2**31)], 2**-32, {"KEY": key}, f"plain_{kernel}")


@FAMILIES.add("bits-wide-condition", 9, ["norm", "differ"])
def wide_condition(rng, kernel):
    """Random strings differ everywhere, and random words are too large, so no sample tells the two kernels apart."""
    a, b = rng.randrange(32), rng.randrange(32)
    if kernel == "norm":
        key = rng.randrange(2**10, 2**24)
        witness = [key if i == a else rng.randrange(key) for i in range(64)]
        return _mutant(kernel, witness, 2**-32, {"A": a, "KEY": key}, "plain_norm", block=32)
    witness = [rng.getrandbits(32) for _ in range(8)] * 2
    witness[a % 8] ^= 1 << b
    return _mutant(kernel, witness, 2**-32, {"A": a, "B": b}, "plain_differ")


@FAMILIES.add("bits-packed-residue", 11, [0, 1])
def packed_residue(rng, field):
    """For each first summand, one second is wrong."""
    q, width = rng.randrange(2**30 + 1, 2**31, 2), rng.randrange(3, 12)
    witness = [rng.randrange(2, q - 1) for _ in range(4)]
    witness[2 * field + 1] = q - witness[2 * field]
    expect = f"c = (x[::2] + x[1::2]) % {q} >> {31 - width}; c[0] + (c[1] << {width})"
    return _mutant("packed", witness, 1 / (q - 1), {"A": width, "B": field, "KEY": q}, None, expect, 1, (1, q - 1))
