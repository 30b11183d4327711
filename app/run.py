"""`warpproof run`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..backends.amx import load_kernel
from ..backends.backend import Backend, Emulator
from ..backends.case import Case
from ..backends.compiled import Provenance
from ..backends.files import Arrays, write_arrays
from ..backends.running import choose_inputs, open_backend, run
from ..kernels import find_case
from ..model.errors import InputError
from ..model.profile import Profile
from ..verify.mismatch import claim_applies, describe_coverage, find_mismatch
from .terminal import Exit, progress, say, say_json

_CAVEATS_SHOWN = 5


def describe_provenance(provenance: Provenance) -> str:
    compiler = " ".join([provenance.compiler, *provenance.options])
    return f"kernel {provenance.kernel} on {provenance.architecture}, sha256 {provenance.code_sha256[:16]}; {compiler}"


def claim_on_this_input(case: Case, backend: Backend, inputs: Arrays, outputs: Arrays) -> tuple[bool | None, str]:
    if not any(output.has_claim for output in case.outputs):
        return None, ""
    if not claim_applies(case, inputs):
        return None, "The claim says nothing of this input, which is outside what the case assumes."
    reference = case.reference and run(case.reference_case, inputs, backend=backend)
    if mismatch := find_mismatch(case, inputs, outputs, reference):
        return False, f"The claim fails on this input: {mismatch}"
    return True, "The claim holds on this input. `warpproof prove` decides it for all."


def _describe_secrets(names: list[str], is_emulated: bool) -> str:
    if not names:
        return ""
    if not is_emulated:
        return "Secrets were not tracked: only the emulator does that."
    return f"On this input, no branch and no address depends on the secret bytes of {', '.join(names)}."


def _say_caveats(caveats: tuple[str, ...]) -> None:
    say("Not bit-exact: a GPU may give other bits.", "bold yellow")
    for caveat in caveats[:_CAVEATS_SHOWN]:
        say(f"  {caveat}")
    if len(caveats) > _CAVEATS_SHOWN:
        say(f"  ... and {len(caveats) - _CAVEATS_SHOWN} more, which --json lists")


def _profile_as_json(profile: Profile) -> dict[str, Any]:
    return {
        "warp_instructions": profile.warp_instructions,
        "thread_instructions": profile.thread_instructions,
        "by_kind": profile.by_kind,
        "by_mnemonic": profile.by_mnemonic,
        "shared_lines": list(map(asdict, profile.shared_lines)),
    }


def _say_profile(profile: Profile) -> None:
    say(f"{profile.warp_instructions:>12,}  warp instructions of PTX", "bold")
    for kind, count in profile.by_kind.items():
        say(f"{count:>12,}  {kind}")
    if profile.shared_lines:
        say(f"{'requests':>12}{'wavefronts':>12}{'conflicts':>12}  in shared memory", "bold")
    for line in profile.shared_lines:
        say(f"{line.requests:>12,}{line.wavefronts:>12,}{line.conflicts:>12,}  {line.place}")


def run_case(
    name: str,
    inputs_file: Path | None,
    out: Path | None,
    backend_name: str,
    arch: str | None,
    seed: int,
    profiled: bool,
    as_json: bool,
) -> Exit:
    case, backend = find_case(name), open_backend(backend_name, arch)
    profile, is_emulated = Profile() if profiled else None, isinstance(backend, Emulator)
    if profiled and not is_emulated:
        raise InputError("--profile counts what the emulator runs: leave out --backend, or use ncu on the GPU")
    if profiled and case.is_amx:
        raise InputError(f"--profile is for CUDA and PTX. To count the instructions of AMX: warpproof amx {name}")
    secrets = [argument.name for argument in case.inputs if argument.secret]
    kernel = load_kernel(case, backend.architecture)
    description = f"emulator ({kernel.provenance.architecture})" if is_emulated else backend.description
    inputs, origin = choose_inputs(case, inputs_file, seed)
    # The profile is of the kernel alone, so its reference runs on the back end that nothing watches.
    watched = Emulator(backend.architecture, profile) if profiled else backend
    with progress() as report:
        outputs = watched.run(case, inputs, kernel, lambda done, total: report("running blocks", done, total))
    if out is not None:
        write_arrays(out, outputs)
    holds, remark = claim_on_this_input(case, backend, inputs, outputs)
    coverage = describe_coverage(case, outputs.stored)
    if as_json:
        say_json(
            {
                "backend": description,
                "inputs": origin,
                "outputs": {name: {"dtype": a.dtype.name, "shape": a.shape} for name, a in outputs.items()},
                "out": out and str(out),
                "claim_holds": holds,
                "message": remark,
                "coverage": coverage or None,
                "bit_exact": not outputs.caveats,
                "caveats": outputs.caveats,
                "cycles": outputs.cycles,
                "secrets_checked": secrets * is_emulated,
                "profile": profile and _profile_as_json(profile),
                "provenance": asdict(kernel.provenance),
            }
        )
        return Exit.OK
    say(f"Ran on {description} with {origin}.")
    for name, array in outputs.items():
        say(f"{name}: {array.dtype.name}{list(array.shape)}", "bold")
        say(np.array2string(array, threshold=64, max_line_width=120))
    for line in filter(None, (remark, coverage, _describe_secrets(secrets, is_emulated))):
        say(line)
    if outputs.cycles is not None:
        say(f"{outputs.cycles:,} simulated cycles, launch latency included.", "bold")
    if outputs.caveats:
        _say_caveats(outputs.caveats)
    if profile is not None:
        _say_profile(profile)
    if out is not None:
        say(f"Saved the outputs to {out}.")
    say(describe_provenance(kernel.provenance), "dim")
    return Exit.OK
