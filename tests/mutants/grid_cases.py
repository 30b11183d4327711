"""Matrix products over whole grids, from `grids.cu`."""

from .cases import buffer, cuda_case, output

_C_TYPES = {
    "int8": "int8_t",
    "uint8": "uint8_t",
    "int16": "int16_t",
    "int32": "int",
    "int64": "int64_t",
    "float16": "half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
}
FLAWS = ("LAST_STEP", "NEXT_ROW", "REPEATED_STEP", "SWAPPED_PAIR", "NO_STORE", "NEXT_TILE", "NO_BARRIER")
REALS = {"real": (-1, 1)}


def launch(style, m, n):
    return {
        "plain": {"grid": m, "block": n},
        "tiled": {"grid": (-(-n // 16), -(-m // 16)), "block": 256},
        "staged": {"grid": (n // 32, m // 32), "block": 128},
        "shuffled": {"grid": (n // 8, m), "block": 256},
        "split": {"grid": (m, 3), "block": n},
    }[style]


def product(style, types=("int8", "int32"), sizes=(64, 64, 96), values=None, macros=None, **claim):
    """`types` are those of the factors, of the sums and, if it is another, of the output."""
    (m, n, k), (factor, total, result) = sizes, (*types, types[-1])[:3]
    if values is None:
        values = {} if "int" in factor else REALS
    defines = {"ROWS": m, "COLUMNS": n, "DEPTH": k}
    defines |= {"BF16": 1} if factor == "bfloat16" else {"TENSOR_CORES": 1} if "float16" in types else {}
    defines |= {"IN": _C_TYPES[factor], "SUM": _C_TYPES[total], "OUT": _C_TYPES[result]}
    defines |= {"staged": {"TENSOR_CORES": 1, "STAGED": 1}, "split": {"ATOMICS": 1}}.get(style, {}) | (macros or {})
    claim = {"expect": "a @ b.T"} | ({"arithmetic": "real"} if "real" in values else {}) | claim
    arguments = {
        "a": buffer(factor, m, k, **values),
        "b": buffer(factor, n, k, **values),
        "bias": buffer(total, n, **(REALS if "real" in values else {"range": (-100, 100)})),
        "y": output(result, m, n, **claim, **({"data": 0} if style == "split" else {})),
    }
    settings = {"reference": {"kernel": "plain", **launch("plain", m, n)}} if "reference" in claim["expect"] else {}
    return cuda_case("grids.cu", arguments, kernel=style, defines=defines, **launch(style, m, n), **settings)
