"""What the emulator says of one case on given inputs."""

import numpy as np

from warpproof.app.results.runs import check_claim
from warpproof.backends import run
from warpproof.backends.compilers.amx import load_kernel
from warpproof.backends.devices.backend import Emulator
from warpproof.model import Fault
from warpproof.verify.mismatch import claim_applies, find_mismatch


def as_arrays(case, witness):
    arrays = {a.name: np.array(witness[a.name]).astype(a.dtype).reshape(a.shape) for a in case.inputs}
    if not claim_applies(case, arrays):
        raise ValueError(f"the witness of {case.label} is outside what the case assumes")
    return arrays


def fails(case, inputs):
    try:
        if case.claim.is_over_reals:
            emulator, kernel = Emulator(case.architecture()), load_kernel(case, case.architecture())
            return check_claim(case, emulator, inputs, emulator.run(case, inputs, kernel), kernel).holds is False
        return find_mismatch(case, inputs, run(case, inputs)) is not None
    except Fault:
        return True
