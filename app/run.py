"""`warpproof run`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..backends.case import Case
from ..backends.compiled import Provenance, compile_case
from ..backends.files import Arrays, write_arrays
from ..backends.running import choose_inputs, open_backend
from ..kernels import find_case
from ..verify.mismatch import claim_applies, describe_coverage, find_mismatch
from .terminal import Exit, progress, say, say_json


def describe_provenance(provenance: Provenance) -> str:
    compiler = " ".join([provenance.compiler, *provenance.options])
    return (
        f"kernel {provenance.kernel} on {provenance.architecture}, PTX sha256 {provenance.ptx_sha256[:16]}; {compiler}"
    )


def _claim_on_this_input(case: Case, inputs: Arrays, outputs: Arrays) -> tuple[bool | None, str]:
    if not any(output.has_claim for output in case.outputs):
        return None, ""
    if not claim_applies(case, inputs):
        return None, "The claim says nothing of this input, which is outside what the case assumes."
    if mismatch := find_mismatch(case, inputs, outputs):
        return False, f"The claim fails on this input: {mismatch}"
    return True, "The claim holds on this input. `warpproof prove` decides it for all."


def run_case(
    name: str, inputs_file: Path | None, out: Path | None, backend_name: str, arch: str | None, seed: int, as_json: bool
) -> Exit:
    case, backend = find_case(name), open_backend(backend_name, arch)
    kernel = compile_case(case, backend.architecture)
    inputs, origin = choose_inputs(case, inputs_file, seed)
    with progress() as report:
        outputs = backend.run(case, inputs, kernel, lambda done, total: report("running blocks", done, total))
    if out is not None:
        write_arrays(out, outputs)
    holds, remark = _claim_on_this_input(case, inputs, outputs)
    coverage = describe_coverage(case, outputs.stored)
    if as_json:
        say_json(
            {
                "backend": backend.description,
                "inputs": origin,
                "outputs": {name: {"dtype": a.dtype.name, "shape": a.shape} for name, a in outputs.items()},
                "out": out and str(out),
                "claim_holds": holds,
                "message": remark,
                "coverage": coverage or None,
                "provenance": asdict(kernel.provenance),
            }
        )
        return Exit.OK
    say(f"Ran on {backend.description} with {origin}.")
    for name, array in outputs.items():
        say(f"{name}: {array.dtype.name}{list(array.shape)}", "bold")
        say(np.array2string(array, threshold=64, max_line_width=120))
    for line in filter(None, (remark, coverage, out and f"Saved the outputs to {out}.")):
        say(line)
    say(describe_provenance(kernel.provenance), "dim")
    return Exit.OK
