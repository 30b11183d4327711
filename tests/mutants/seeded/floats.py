"""A float product with a tolerance, of which one element is wrong, infinite or a NaN on rare inputs."""

import numpy as np

from ..cases import buffer, cuda_case, output
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RARE)
AT_A_VALUE = ("at_one_value", "at_one_word", "in_a_window", "pole", "negative_root", "spike")
AT_A_CORNER = ("through_f16", "through_f32")


def _case(spoil, place, rare):
    arguments = {
        "a": buffer("float16", 16, 16, real=(-1.0, 1.0)),
        "b": buffer("float16", 8, 16, real=(-1.0, 1.0)),
        "c": buffer("float32", 16, 8, real=(-1.0, 1.0)),
        "y": output("float32", 16, 8, expect="a @ b.T + c", tolerance={"absolute": 1e-3, "relative": 1e-3}),
    }
    defines = {"SPOIL": spoil, "PLACE": place, "RARE": f"{rare.hex()}f"}
    return cuda_case("floats.cu", arguments, kernel="product", defines=defines)


@FAMILIES.add("float-tolerances", 24, AT_A_VALUE + AT_A_CORNER)
def _spoiled(rng, variant):
    """Floats near 2^-12 are 2^-35 apart, so a few are a rare part of [-1, 1]. So is a corner in 17 dimensions."""
    place, rare = rng.randrange(128), rng.randrange(1 << 23, 1 << 24) * 2.0**-35
    value = 1.0 if variant in AT_A_CORNER else rare
    witness = {"a": np.ones(256), "b": np.zeros(128), "c": np.full(128, value)}
    return Mutant(_case(variant, place, rare), _case("intact", 0, 1.0), witness, 1e-10)
