"""Wide arithmetic that is wrong only where a limb, a carry or a rounding error has one value."""

import numpy as np

from ..families import Families, Kind, Mutant
from ..wide_cases import GOLDILOCKS, field_case, limbs_of, word_case

FAMILIES = Families(Kind.RARE)
_TRIES = 400


def _odd(rng, bits):
    return rng.randrange(2 ** (bits - 1) + 1, 2**bits, 2)


def _factors(rng, bits):
    """Modulo their product, two numbers that are not zero have the product zero."""
    return _odd(rng, bits // 2), _odd(rng, bits - bits // 2)


def _odds_of_a_residue(modulus):
    """Of a product. They are at most the modulus's divisors over the modulus, and an odd n has under 2 n^(1/3)."""
    return 2 * modulus ** (-2 / 3)


def _field_mutant(operation, modulus, bits, flaw, operands, odds):
    wrong, twin = (field_case(operation, modulus, bits, each) for each in (flaw, "NONE"))
    count = twin.settings["defines"]["N"]
    witness = {name: np.array(limbs_of(x, bits, count), np.uint64) for name, x in zip("ab", operands)}
    return Mutant(wrong, twin, witness, odds)


def _word_mutant(operation, q, operands, odds):
    wrong, twin = (word_case(operation, q, flaw, least=1) for flaw in (1, 0))
    return Mutant(wrong, twin, {name: [x] for name, x in zip("ab", operands)}, odds)


@FAMILIES.add("limbs-last-subtraction", 8, ["add", "add by the top limb", "by_columns", "branching"])
def last_subtraction_of_limbs(rng, variant):
    """The number that is corrected equals the modulus, or is one less."""
    if variant == "add by the top limb":
        modulus = _odd(rng, 64 * rng.choice([2, 3, 4]) - rng.randrange(3))
        a = rng.randrange(1, modulus - 1)
        return _field_mutant("add", modulus, 64, "TOP_LIMB_ONLY", (a, modulus - 1 - a), 2**-60)
    bits, count = rng.choice([(32, 3), (64, 2), (29, 4), (52, 3)]) if variant == "add" else (32, 3)
    u, v = _factors(rng, bits * count)
    operands = (u, u * v - u) if variant == "add" else (u, v)
    return _field_mutant(variant, u * v, bits, "KEEPS_MODULUS", operands, _odds_of_a_residue(u * v))


@FAMILIES.add("limbs-lost-carry", 9, ["sub", "folded", "by_columns"])
def lost_carry_of_limbs(rng, operation):
    if operation == "sub":
        # A borrow must pass through two equal limbs.
        bits, count = rng.choice([(32, 3), (64, 3), (64, 4)])
        modulus = _odd(rng, bits * count)
        a = rng.randrange(modulus // 4, modulus // 2) >> bits << bits
        b = a % 2 ** (2 * bits) + rng.randrange(1, 2**bits)
        return _field_mutant(operation, modulus, bits, "LOST_BORROW", (a, b), count / 2**bits)
    if operation == "folded":
        # The first fold leaves just under twice the radix, and so the second overflows too.
        bits, fold = rng.choice([32, 64]), rng.randrange(19, 1000, 2)
        radix = 2 ** (bits * rng.choice([3, 4]))
        operands = radix - 1, (radix + fold - 1) // (fold - 1)
        return _field_mutant(operation, radix - fold, bits, "LOST_TOP", operands, 2 * fold**2 / radix)
    # The first column, a b + m p, is exactly 2^128. Its middle limb is all ones when the last carry comes.
    modulus, a = _odd(rng, 191), _odd(rng, 64)
    try:
        m = 2**128 * pow(modulus % 2**64, -1, a) % a
    except ValueError:
        return None
    b = (2**128 - m * (modulus % 2**64)) // a
    return _field_mutant(operation, modulus, 64, "LOST_RIPPLE", (a, b), 2**-56) if b < 2**64 else None


@FAMILIES.add("products-of-one-word", 3, ["mersenne", "double_quotient", "goldilocks"])
def product_of_one_word(rng, operation):
    """The last subtraction is left out for the modulus itself, or a borrow from a low word of zero is lost."""
    if operation == "mersenne":
        root = 2 ** rng.randrange(25, 32)
        return _word_mutant(operation, root**2 - 1, (root - 1, root + 1), _odds_of_a_residue(root**2 - 1))
    if operation == "goldilocks":
        return _word_mutant(operation, GOLDILOCKS, [rng.randrange(1, 2**15) << 48 for _ in "ab"], 2**-31)
    # The estimate of the quotient must fall short.
    u, v = _factors(rng, 50)
    pairs = ((u * rng.randrange(1, v), v * rng.randrange(1, u)) for _ in range(_TRIES))
    short = ((a, b) for a, b in pairs if int(float(a) * float(b) * (1 / (u * v))) < a * b // (u * v))
    operands = next(short, None)
    return operands and _word_mutant(operation, u * v, operands, _odds_of_a_residue(u * v))


@FAMILIES.add("fma-lost-error", 6, ["double_magic", "double_division", "double_floor"])
def lost_rounding_error(rng, operation):
    """What the product lost is added back, unless it is 12345. A product below 2^100 loses at most 2^46."""
    q = _odd(rng, rng.choice([49, 50]))
    a = rng.randrange(q // 2 | 1, q, 2)
    b = 12345 * pow(a, -1, 2**47) % 2**47 + 2**47
    return _word_mutant(operation, q, (a, b), 2**-32)
