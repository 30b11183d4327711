"""The proofs of the layout table, as `warpproof prove layouts` prints them."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from time import monotonic

from ...verify import Verdict
from ...verify.prover.trusted.checker.solver import solver_name
from ..terminal.exit_codes import Exit, exit_for, worst
from ..terminal.printing import progress, say, say_json, say_outcome


def show_layout_proofs(as_json: bool) -> Exit:
    from ...verify.fragments import prove_layouts

    start = monotonic()
    with progress() as report:
        proofs = prove_layouts(report)
    verdicts = Counter(proof.verdict for proof in proofs)
    if as_json:
        say_json({"verdict": worst(verdicts), "solver": solver_name(), "layouts": list(map(asdict, proofs))})
        return exit_for(verdicts)
    names = [f"{first} and {len(others)} more" if others else first for first, *others in (p.operands for p in proofs)]
    for name, proof in zip(names, proofs):
        say_outcome(proof.verdict, f"{name:{max(map(len, names))}}  {proof.message}")
    operands = sum(len(proof.operands) for proof in proofs)
    say(
        f"{verdicts[Verdict.PROVED]} of the {len(proofs)} layouts of {operands} operands "
        "give each element its own place and equal their printed formulas.",
        "bold",
    )
    say("Whether they are the hardware's is a matter of recordings: `warpproof layout` gives the evidence for each.")
    say(f"{monotonic() - start:.1f} s; {solver_name()}", "dim")
    return exit_for(verdicts)
