"""Cases for the kernels beside this file, against a formula or a plain kernel."""

from pathlib import Path

from warpproof.backends import Case, Input, Output, Reference

HERE = Path(__file__).parent
SOFTMAX = "e = exp(x - max(x, axis=1)[:, None]); e / sum(e, axis=1)[:, None]"
NORM = "c = x - mean(x, axis=1)[:, None]; g * c / sqrt(mean(c**2, axis=1)[:, None] + 1e-5)"
ATTENTION = """
    e = exp(where(arange({n}) <= arange({n})[:, None], q @ k.T / sqrt({d}), -inf));
    e / sum(e, axis=1)[:, None] @ v"""


def _case(file, kernel, inputs, output, formula, plain, **keys):
    name, dtype, shape = output
    claimed = Output(name, dtype, shape, expect=f"reference({name})" if plain else formula, arithmetic="real")
    return Case(HERE / file, [*inputs, claimed], kernel, reference=plain or None, **keys)


def softmax(kernel, against_plain=False, flaw=0, n=80, rows=2):
    inputs, plain = [Input("x", "float32", (rows, n), real=(-8, 8))], against_plain and Reference("plain_softmax")
    keys = {"grid": rows, "defines": {"N": n, "FLAW": flaw}}
    return _case("rows.cu", kernel, inputs, ("y", "float32", (rows, n)), SOFTMAX, plain, **keys)


def norm(kernel, against_plain=False, flaw=0, n=80, rows=2):
    inputs = [Input("x", "float16", (rows, n), real=(-4, 4)), Input("g", "bfloat16", (n,), real=(-2, 2))]
    keys = {"grid": rows, "defines": {"N": n, "FLAW": flaw}}
    plain = against_plain and Reference("plain_norm")
    return _case("rows.cu", kernel, inputs, ("y", "float16", (rows, n)), NORM, plain, **keys)


def attention(kernel, against_plain=False, flaw=0, n=32, d=32):
    inputs = [Input(name, "float16", (n, d), real=(-2, 2)) for name in "qkv"]
    block = 32 if kernel == "on_tensor_cores" else 16
    keys = {"grid": n // 16, "block": block, "defines": {"N": n, "D": d, "FLAW": flaw}}
    plain = against_plain and Reference("plain", grid=n, block=d)
    return _case("attention.cu", kernel, inputs, ("o", "float32", (n, d)), ATTENTION.format(n=n, d=d), plain, **keys)
