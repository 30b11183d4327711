"""`warpproof prove`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from ..backends.files import write_arrays
from ..kernels import find_case
from ..verify import Result, Verdict, prove
from .run import describe_provenance
from .terminal import Exit, progress, say, say_json, say_outcome


def describe_evidence(result: Result) -> str:
    compared = {
        "Z3": ", the final polynomial identity among them",
        "exact integers": "; the final polynomials were compared in exact integers",
    }
    total = sum(result.obligations.values())
    return f"{result.solver} discharged {total:,} obligations{compared.get(result.identity or '', '')}."


def prove_cases(
    names: list[str], witness: Path | None, smt: Path | None, timeout: float, arch: str | None, as_json: bool
) -> Exit:
    cases, summaries = [find_case(name) for name in names], []
    for number, (name, case) in enumerate(zip(names, cases), 1):
        own_witness, own_smt = witness, smt
        if len(cases) > 1:
            own_witness = witness and witness.with_stem(f"{witness.stem}-{number}")
            own_smt = smt and smt / str(number)
        with progress() as report:
            result = prove(case, arch=arch, timeout=timeout, smt=own_smt, progress=report)
        saved = own_witness if result.witness is not None else None
        if saved and result.witness is not None:
            write_arrays(saved, result.witness)
        summaries.append({"case": name, **result.as_json(), "witness": saved and str(saved)})
        if not as_json:
            if len(cases) > 1:
                say(name, "bold")
            _show(name, result, saved, arch)
    verdicts = [summary["verdict"] for summary in summaries]
    worst = next(v for v in (Verdict.FAULT, Verdict.REFUTED, Verdict.UNDECIDED, Verdict.PROVED) if v in verdicts)
    if as_json:
        whole: dict[str, Any] = summaries[0] if len(cases) == 1 else {"verdict": worst, "results": summaries}
        say_json(whole)
    return {Verdict.PROVED: Exit.OK, Verdict.UNDECIDED: Exit.UNDECIDED}.get(worst, Exit.WRONG)


def _show(name: str, result: Result, witness: Path | None, arch: str | None) -> None:
    say_outcome(result.verdict, result.message)
    if witness is not None:
        say(
            "Replay: "
            + shlex.join(["warpproof", "run", name, "--inputs", str(witness), *(["--arch", arch] if arch else [])])
        )
    elif result.witness is not None:
        say("To keep this input, add --witness witness.npz")
    elif result:
        say(describe_evidence(result))
    say(f"{result.seconds:.1f} s; {describe_provenance(result.provenance)}", "dim")
