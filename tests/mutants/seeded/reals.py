"""Kernels that equal their claim over the reals, except where one float has one value."""

from ..cases import buffer, cuda_case, output
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RARE)
_CLAIMS = {
    "softmax": "exp(x) / sum(exp(x))",
    "norm": "x / sqrt(mean(x * x) + 0.25)",
    "threshold": "where(x > {key}, x, 0)",
}


@FAMILIES.add("real-one-value", 12, _CLAIMS)
def one_value(rng, kernel):
    """The range has more than 2^31 floats."""
    key, lane = rng.randrange(64, 256) / 64, rng.randrange(32)
    claim = output("float32", 32, expect=_CLAIMS[kernel].format(key=key), arithmetic="real")
    arguments, macros = {"x": buffer("float32", 32, real=(-4, 4)), "y": claim}, {"KEY": f"{key}f", "LANE": lane}
    wrong, twin = (cuda_case("reals.cu", arguments, kernel=kernel, defines=macros | {"FLAW": flaw}) for flaw in (1, 0))
    return Mutant(wrong, twin, {"x": [key if i == lane else rng.uniform(-1, 1) for i in range(32)]}, 2**-31)
