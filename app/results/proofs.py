"""What is said of a proof."""

from __future__ import annotations

from ...verify import Result


def describe_evidence(result: Result) -> str:
    if result.solver is None:
        return "The checker bounded every rounding in exact rationals."
    compared = {
        "Z3": ", the final polynomial identity among them",
        "exact integers": "; the final polynomials were compared in exact integers",
        "exact rationals": "; the real expressions were compared in exact rationals",
    }
    total = sum(result.obligations.values())
    evidence = f"{result.solver} discharged {total:,} obligations{compared.get(result.identity or '', '')}."
    if result.classes:
        classes = "one class" if result.classes == 1 else f"{result.classes} classes"
        evidence = f"The elements fall into {classes}, with sums of products matched term by term. {evidence}"
    if result.eliminated:
        evidence += f" The checker settled {result.eliminated:,} linear steps itself."
    return evidence


def describe_bounds(result: Result) -> list[str]:
    lines = []
    for bound in result.bounds:
        lines.append(f"{bound}{' The bound comes from:' if bound.contributions else ''}")
        lines += [f"  {each.share:6.1%}  {each.place}" for each in bound.contributions]
    return lines


def describe_count(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about {count:.1e}"
