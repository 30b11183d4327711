"""Cases for the operations of `fields.cu` and `words.cu`, each with the claim that it meets if it has no flaw."""

from .cases import buffer, cuda_case, output

GOLDILOCKS = 2**64 - 2**32 + 1
_FIELD_CLAIMS = {
    "add": "a + b",
    "sub": "a - b",
    "square": "a * a * {r}",
    "twice_over": "a * b * b * {r} * {r}",
    "fused": "a * b * {r} + a - b",
    **dict.fromkeys(["barrett", "folded", "unsaturated", "whole_product"], "a * b"),
    **dict.fromkeys(["interleaved", "separated", "by_columns", "chained", "branching"], "a * b * {r}"),
}
"""r is the inverse of Montgomery's factor."""


def limbs_of(number, bits, count):
    return [number >> (bits * position) & (2**bits - 1) for position in range(count)]


def _listed(number, bits, count):
    return ", ".join(f"{limb}u" for limb in limbs_of(number, bits, count))


def field_case(operation, modulus, bits, flaw="NONE", blocks=1):
    count, dtype = -(-modulus.bit_length() // bits), "uint32" if bits <= 32 else "uint64"
    radix, is_lazy = 1 << (bits * count), operation in ("folded", "unsaturated")
    operand = buffer(dtype, blocks, count, limbs=bits, range=(0, (radix if is_lazy else modulus) - 1))
    claim = {"expect": _FIELD_CLAIMS[operation].format(r=pow(radix, -1, modulus)), "limbs": bits}
    if operation == "whole_product":
        result = output(dtype, blocks, 2 * count, **claim)
    else:
        claim |= {} if is_lazy else {"range": (0, modulus - 1)}
        result = output(dtype, blocks, count, modulus=modulus, **claim)
    defines = {
        "CHOSEN": operation,
        "FLAW": flaw,
        "N": count,
        "BITS": bits,
        "MODULUS": _listed(modulus, bits, count),
        "INVERSE": f"{-pow(modulus, -1, 2**bits) % 2**bits}u",
        "MU": _listed(radix**2 // modulus, bits, count + 1),
        "FOLD": f"{radix % modulus if is_lazy else 0}u",
    }
    arguments = {"a": operand, "b": operand, "y": result}
    return cuda_case("fields.cu", arguments, kernel="apply", grid=blocks, block=1, defines=defines)


def word_case(operation, q, flaw=0, least=0):
    """`least` is the least operand, unless they have either sign."""
    dtype, operands, result = "uint64", (least, q - 1), (0, q - 1)
    if operation == "montgomery_signed":
        dtype, operands, result = "int64", (1 - q, q - 1), (1 - q, q - 1)
    elif operation in ("double_floor", "double_division", "double_magic"):
        dtype, result = "float64", result if operation == "double_floor" else (1 - q, q - 1)
    expect = f"a * b * {pow(2, -64, q)}" if "montgomery" in operation else "a * b"
    operand, width = buffer(dtype, 1, range=operands), q.bit_length()
    arguments = {"a": operand, "b": operand, "y": output(dtype, 1, expect=expect, modulus=q, range=result)}
    numbers = {"Q": q, "INVERSE": pow(q, -1, 2**64), "MU": 4**width // q % 2**64}
    defines = {"CHOSEN": operation, "FLAW": flaw, "WIDTH": min(width, 63)}
    defines |= {name: f"{number}ull" for name, number in numbers.items()}
    return cuda_case("words.cu", arguments, kernel="apply", block=1, defines=defines)
