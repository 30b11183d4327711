"""What is said of one run: whether its claim held, and which code ran."""

from __future__ import annotations

from dataclasses import dataclass

from ...backends.cases.case import Case
from ...backends.compilers.amx import BuiltKernel
from ...backends.compilers.compiled import Provenance
from ...backends.compilers.references import load_reference
from ...backends.devices.backend import Backend, Outputs, Progress
from ...backends.files import Arrays
from ...model.errors import Fault, InputError
from ...verify.elements import describe_coverage
from ...verify.mismatch import Mismatch, claim_applies, find_mismatch

_CAVEATS_SHOWN = 5


def describe_provenance(provenance: Provenance | None) -> str:
    if provenance is None:
        return "stopped"
    compiler = " ".join([provenance.compiler, *provenance.options])
    if provenance.architecture.startswith("sm_"):
        compiler += f"; accepted by {provenance.assembler}" if provenance.assembler else "; not checked by ptxas"
    return f"kernel {provenance.kernel} on {provenance.architecture}, sha256 {provenance.code_sha256[:16]}; {compiler}"


def check_has_ptx(case: Case, is_wanted: bool) -> None:
    if is_wanted and case.is_amx:
        raise InputError(f"--save-ptx has nothing to save, since {case.label} is for AMX: leave it out")


def describe_secrets(names: list[str], is_emulated: bool) -> str:
    if not names:
        return ""
    if not is_emulated:
        return "Secrets were not tracked: only the emulator does that."
    return f"On this input, no branch, address or division depends on the secret bytes of {', '.join(names)}."


def describe_caveats(caveats: tuple[str, ...]) -> list[str]:
    """A heading, and a line for each of the first few."""
    if not caveats:
        return []
    lines = ["Not bit-exact: a GPU may give other bits.", *(f"  {caveat}" for caveat in caveats[:_CAVEATS_SHOWN])]
    if len(caveats) > _CAVEATS_SHOWN:
        lines.append(f"  ... and {len(caveats) - _CAVEATS_SHOWN} more, which --json lists")
    return lines


@dataclass(frozen=True)
class ClaimCheck:
    holds: bool | None
    """None if the run does not tell."""
    remark: str
    coverage: str
    """Empty unless only chosen blocks ran."""
    mismatch: Mismatch | None = None
    reference_fault: Fault | None = None


def check_claim(
    case: Case,
    backend: Backend,
    inputs: Arrays,
    outputs: Outputs,
    kernel: BuiltKernel,
    progress: Progress | None = None,
) -> ClaimCheck:
    """On this one input. The progress is the reference's."""
    coverage = describe_coverage(case.plan, outputs.stored)
    if not any(output.has_claim for output in case.outputs):
        return ClaimCheck(None, "", coverage)
    if not claim_applies(case, inputs):
        remark = "The claim says nothing of this input, which is outside what the case assumes."
        return ClaimCheck(None, remark, coverage)
    reference = plain = None
    if case.reference:
        try:
            plain = load_reference(case, kernel, backend.architecture)
            reference = backend.run(case.reference_case, inputs, plain, progress)
        except Fault as fault:
            return ClaimCheck(None, describe_reference_fault(str(fault)), coverage, reference_fault=fault)
    if mismatch := find_mismatch(case, inputs, outputs, reference):
        return ClaimCheck(False, f"The claim fails on this input: {mismatch}", coverage, mismatch)
    if case.claim.is_over_reals:
        # The prover takes long to import.
        from ...verify.prover.explain.real_runs import check_run

        holds, found = check_run(case, (kernel, plain), inputs, outputs, reference)
        if isinstance(found, str):
            return ClaimCheck(holds, found, coverage)
        return ClaimCheck(False, f"The claim fails on this input: {found}", coverage, found)
    if coverage:
        return ClaimCheck(True, "The claim holds on this input, in the part that ran.", coverage)
    return ClaimCheck(True, "The claim holds on this input. `warpproof prove` decides it for all.", coverage)


def describe_reference_fault(fault: str) -> str:
    return f"in the reference, so the claim cannot be checked: {fault}"
