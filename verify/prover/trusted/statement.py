"""What `proved` says of a case, with all that it assumes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from ....backends.cases.claims.parsing import on_one_line
from ....backends.cases.fields import distinct
from ....backends.cases.parts.claim import CaseClaim
from ....backends.cases.parts.plan import LaunchPlan
from ....backends.compilers.amx import AmxKernel
from ....model.execution.memory.addresses import BUFFER_ALIGNMENT
from .words.given import GivenTerms, Runnable

_MOST_NAMED = 24
"""Of the fixed values. A library's struct of parameters may have hundreds."""


def _claims(claim: CaseClaim) -> Iterator[str]:
    for output in claim.outputs:
        name = output.name + on_one_line(output.slice or "")
        if limbs := output.limbs:
            name += f" ({limbs})" if limbs.fill_their_words else f" ({limbs}, which may hold carries)"
        if output.expect is not None:
            is_text = isinstance(output.expect, str)
            formula = on_one_line(str(output.expect)) if is_text else getattr(output.expect, "__name__", "expect")
            formula += " over the reals" if output.is_over_reals else ""
            formula += f" within {output.tolerance}" if output.tolerance else ""
            yield f"{name} = {formula} modulo {output.modulus}" if output.modulus else f"{name} = {formula}"
        if output.range is not None:
            yield f"{name} lies in {list(output.range)}"


def _fixed_values(plan: LaunchPlan, claim: CaseClaim) -> Iterator[str]:
    for name, data in plan.fixed.items():
        first = data.flat[0]
        # Limbs that are all the same make another number than each holds.
        is_one_number = (distinct(data) == first).all() and not (first and name in dict(claim.limbs))
        yield claim.name_of(name) + (f" = {first!s}" if data.ndim == 0 or is_one_number else " as given")


def _premises(claim: CaseClaim) -> Iterator[str]:
    for each in claim.assumptions:
        is_any_real = claim.is_over_reals and each.is_real and not each.real
        yield f"{claim.name_of(each.name)} {'of any finite value' if is_any_real else each}"


def statement(plan: LaunchPlan, claim: CaseClaim, assumptions: Iterable[str]) -> str:
    text = " and ".join(_claims(claim)) or "nothing faults"
    if premises := list(_premises(claim)):
        text += f", for all {', '.join(premises)}"
    if fixed := list(_fixed_values(plan, claim)):
        if len(fixed) > _MOST_NAMED:
            fixed[_MOST_NAMED - 1 :] = [f"and {len(fixed) - _MOST_NAMED + 1} more as given"]
        text += f", with {', '.join(fixed)}"
    if assumptions := list(assumptions):
        text += f". It assumes that {'; that '.join(assumptions)}"
    return text + "."


def _count(sizes: tuple[int, ...], unit: str) -> str:
    used = sizes[: max((axis + 1 for axis, size in enumerate(sizes) if size > 1), default=1)]
    return f"{' x '.join(map(str, used))} {unit}{'s' if prod(sizes) > 1 else ''}"


def setting(plan: LaunchPlan, kernel: Runnable) -> list[str]:
    """What every proof of a kernel takes from its case."""
    if isinstance(kernel, GivenTerms):
        return []
    if isinstance(kernel, AmxKernel):
        return list(kernel.assumptions)
    launches = (f"{_count(call.grid, 'block')} of {_count(call.block, 'thread')}" for call in plan.calls)
    facts = [f"the kernel runs as {', then as '.join(launches)}"]
    if any(not buffer.variable for buffer in plan.buffers):
        facts.append(f"its buffers have the case's shapes, do not overlap, and are {BUFFER_ALIGNMENT}-byte aligned")
    variables = (variable for program in kernel.programs for variable in program.addresses)
    if any(variable.has_initialiser for variable in variables):
        facts.append("the host leaves alone the variables that the case does not fill")
    return facts


def reference_setting(reference: Runnable | None, stated: list[str]) -> list[str]:
    """What is assumed of a reference in C, beyond what is stated of the kernel."""
    assumed = reference.assumptions if isinstance(reference, AmxKernel) else ()
    return [f"in the reference {fact}" for fact in assumed if fact not in stated]
