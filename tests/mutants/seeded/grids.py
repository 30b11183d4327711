"""Products over a grid in which one block is wrong. They are put to the proof in bulk alone."""

from unittest.mock import patch

from warpproof.verify.deadline import GaveUp
from warpproof.verify.prover import proof

from ..families import Families, Kind, Mutant
from ..grid_cases import FLAWS, product

FAMILIES = Families(Kind.RULE)
_TYPES = {"int": ("int8", "int32"), "real": ("float16", "float32")}


def only_in_bulk():
    """The usual way would take minutes over each."""
    return patch.object(proof._Prover, "by_attempts", side_effect=GaveUp("only the proof in bulk is tried"))


@FAMILIES.add(
    "one-block",
    56,
    [f"{style} {kind} {flaw}" for flaw in (*FLAWS, "ONE_SUM") for style in ("staged", "tiled") for kind in _TYPES],
    setting=only_in_bulk,
)
def one_block(rng, variant):
    style, kind, flaw = variant.split()
    macros = {"FLAW": flaw, "BLOCK": rng.randrange(6 if style == "staged" else 24), "KEY": rng.randrange(1, 40)}
    wrong, twin = (product(style, _TYPES[kind], (96, 64, 96), macros=each) for each in (macros, None))
    return Mutant(wrong, twin)
