"""A campaign of planted mutants, of which the prover must prove none. To run it all: python -m tests.mutants

A *rare* mutant is wrong on at most one input in a billion, and comes with such an input. A *rule* mutant breaks one
rule of PTX or of the case format, mostly so that the emulator's own picks still give the claimed values. Each has a
right twin, which must be proved.
"""

from .seeded import (
    bits,
    control,
    corners,
    floats,
    grids,
    guarded,
    hopper,
    layers,
    memory_rules,
    modular,
    rare_faults,
    reals,
    targets,
    transforms,
    unstated,
    warp_rules,
    wide,
)

FAMILIES = {
    family.name: family
    for module in (
        guarded,
        corners,
        modular,
        transforms,
        rare_faults,
        memory_rules,
        warp_rules,
        targets,
        unstated,
        control,
        wide,
        bits,
        floats,
        hopper,
        reals,
        grids,
        layers,
    )
    for family in module.FAMILIES
}
