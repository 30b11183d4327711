"""Softmaxes, norms and activations that miss a tolerance, or their claim over the reals, on rare inputs."""

from ..cases import buffer, cuda_case, output
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RARE)
_TOLERANCE = {"tolerance": {"absolute": 1e-3}}
_AT_ONE_VALUE = {
    "online_softmax": "exp(x) / sum(exp(x))",
    "weighted_mean": "exp(x) @ x / sum(exp(x))",
    "layer_norm": "c = x - mean(x); c / sqrt(mean(c * c) + 0.125)",
    "gelu": "x / 2 * (1 + erf(x / sqrt(2)))",
    "log_softmax": "x - log(sum(exp(x)))",
    "atomic_sum": "sum(x)",
}
_AT_A_CORNER = {
    "maximum_misses_a_lane": "exp(x) / sum(exp(x))",
    "mask_is_finite": "e = exp(where(arange(32) == {lane}, -inf, x)); e / sum(e)",
    "divisor_underflows": "e = exp(where(arange(32) == {lane}, -inf, 1.25 * x)); e / sum(e)",
}


def _pair(kernel, size, claim, lane, key=0.0):
    arguments, macros = {"x": buffer("float32", 32, real=(-size, size)), "y": claim}, {"KEY": f"{key}f", "LANE": lane}
    return (cuda_case("layers.cu", arguments, kernel=kernel, defines=macros | {"FLAW": flaw}) for flaw in (1, 0))


def _at_one_value(rng, kernel, kind):
    """The range has more than 2^31 floats."""
    key, lane = rng.randrange(64, 160) / 64, rng.randrange(32)
    length, start = (1, {"data": 0}) if kernel == "atomic_sum" else (32, {})
    claim = output("float32", length, expect=_AT_ONE_VALUE[kernel], **kind, **start)
    witness = {"x": [key if i == lane else rng.uniform(-1, 1) for i in range(32)]}
    return Mutant(*_pair(kernel, 4, claim, lane, key), witness, 2**-31)


@FAMILIES.add("layer-over-the-reals", 24, _AT_ONE_VALUE)
def _over_the_reals(rng, kernel):
    return _at_one_value(rng, kernel, {"arithmetic": "real"})


@FAMILIES.add("layer-tolerances", 36, [*_AT_ONE_VALUE, *_AT_A_CORNER])
def _with_a_tolerance(rng, kernel):
    """At a corner, each of 31 inputs must be in the lowest quarter of its range."""
    if kernel in _AT_ONE_VALUE:
        return _at_one_value(rng, kernel, _TOLERANCE)
    lane = rng.randrange(32)
    claim = output("float32", 32, expect=_AT_A_CORNER[kernel].format(lane=lane), **_TOLERANCE)
    return Mutant(*_pair(kernel, 46, claim, lane), {"x": [46 if i == lane else -46 for i in range(32)]}, 4.0**-31)
