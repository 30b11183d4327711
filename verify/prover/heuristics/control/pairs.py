"""The elements of which a claim says that they equal the reference's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .....backends.cases.parts.claim import CaseClaim, OutputClaim
from ...trusted.words.terms import Term


def _is_comparison(output: OutputClaim) -> bool:
    return isinstance(output.expect, str) and "".join(output.expect.split()) == f"reference({output.name})"


def _needs_value(output: OutputClaim, claim: CaseClaim) -> bool:
    """A float must also be shown to be a number."""
    assert claim.reference is not None
    is_integer = any(each.name == output.name and each.dtype.kind in "iu" for each in claim.reference.plan.outputs)
    is_used = any(output.name in other.references for other in claim.outputs if other is not output)
    return is_used or output.range is not None or not is_integer


class Pairs:
    """Each is the indices of two roots, which stay the same from pass to pass."""

    def __init__(
        self, claim: CaseClaim, outputs: Sequence[Mapping[str, Sequence[Term]]], roots: Sequence[Term]
    ) -> None:
        """`outputs` are the kernel's and the reference's."""
        self.all: list[tuple[int, int]] = []
        self._needed: set[int] = set()
        index = {root: number for number, root in enumerate(roots)}
        for output in filter(_is_comparison, claim.outputs) if len(outputs) == 2 else ():
            size, (ours, theirs) = output.limbs.count if output.limbs else 1, (each[output.name] for each in outputs)
            words = ((ours[size * i + k], theirs[size * i + k]) for i in output.claimed.tolist() for k in range(size))
            pairs = [(index[a], index[b]) for a, b in words if a in index and b in index]
            self.all += pairs
            if _needs_value(output, claim):
                self._needed.update(*pairs)

    def settled(self, roots: Sequence[Term]) -> set[int]:
        """The roots of which nothing is left to show."""
        unequal = (pair for pair in self.all if roots[pair[0]] is not roots[pair[1]])
        return set().union(*self.all) - self._needed.union(*unequal)
