"""Tells from a kernel's terms whether it does wide arithmetic, before any of them is translated."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from .....model.numerics.arithmetic import Arithmetic
from ...trusted.translation.rewriting import InputLimits, Pass, Rewriter
from ...trusted.words.terms import Term

_MOST_TERMS = 60_000
_MOST_OPERAND_WORDS = 64
"""An output that depends on more is that of a transform or a matrix product, which the normaliser does faster."""
_MOST_SCALED_WORDS = 3
"""The same, if all products are by constants, as in a short transform."""
_XORS_PER_OUTPUT = 2


class Prospect(Enum):
    """When to try the adviser for wide arithmetic."""

    FIRST = auto()
    LAST = auto()
    NEVER = auto()


class LooksWide(Exception):
    pass


class Survey:
    """Stands before the `Rewriter` of the first translation, and ends that if the prospect is `FIRST`."""

    def __init__(self, has_limbs: bool) -> None:
        self.has_limbs = has_limbs
        self.prospect: Prospect | None = None
        self.terms = 0
        self._then: Rewriter | None = None

    def before(self, rewriter: Rewriter) -> Rewriter:
        self._then = rewriter
        return self

    def next_pass(self, terms: Sequence[Term], roots: Sequence[Term], limits: InputLimits) -> Pass | None:
        assert self._then is not None
        if self.prospect is None:
            self.prospect, self.terms = _prospect(terms, roots, self.has_limbs), len(terms)
            if self.prospect is Prospect.FIRST:
                raise LooksWide
        return self._then.next_pass(terms, roots, limits)


def _prospect(terms: Sequence[Term], roots: Sequence[Term], has_limbs: bool) -> Prospect:
    if not roots:
        return Prospect.NEVER
    if not has_limbs and (len(terms) > _MOST_TERMS or not any(map(_is_wide, terms))):
        return Prospect.NEVER
    xors = sum(t.op == "xor" and t.bits > 1 and all(arg.op != "const" for arg in t.args) for t in terms)
    if xors > _XORS_PER_OUTPUT * len(roots):
        return Prospect.NEVER
    most_words = _MOST_SCALED_WORDS if _only_scales(terms) else _MOST_OPERAND_WORDS
    return Prospect.FIRST if has_limbs or _operand_words(roots[0]) <= most_words else Prospect.LAST


def _only_scales(terms: Sequence[Term]) -> bool:
    """Whether it multiplies, but only by constants."""
    products = [term for term in terms if term.op in ("mul", "mul_high")]
    return bool(products) and all(any(arg.op == "const" for arg in term.args) for term in products)


def _is_wide(term: Term) -> bool:
    match term.op, term.args:
        case "mul_high", _:
            return term.bits == 64 or all(arg.op != "const" for arg in term.args)
        case "less", (x, y):
            # A carry, found by comparing a sum with one of its terms.
            return not term.detail and ((x.op == "add" and y in x.args) or (y.op == "sub" and x is y.args[0]))
        case "shr", (x,):
            # One that is shifted out of a sum, or a product's upper part.
            return term.bits == 64 and x.op in ("add", "sub", "mul") and _has_a_product_or_carry(x)
        case "apply", _:
            operation = term.detail.compute
            if not (isinstance(operation, Arithmetic) and operation.operation in ("mul", "fma")):
                return False
            # Or an fma that takes a rounded product from the exact one.
            rounded = [term.args[-1], *term.args[-1].args] if operation.operation == "fma" else []
            return term.bits == 64 or any(
                each.op == "apply" and set(each.args) == set(term.args[:2]) for each in rounded
            )
    return False


def _has_a_product_or_carry(term: Term) -> bool:
    steps = [term, *term.args, *(inner for arg in term.args if arg.op == "add" for inner in arg.args)]
    is_product = any(step.op == "mul" and all(arg.op != "const" for arg in step.args) for step in steps)
    return is_product or (term.op == "add" and any(step.op == "shr" and step.args[0].op == "add" for step in steps))


def _operand_words(root: Term) -> int:
    queue, seen = [root], {root}
    for term in queue:
        queue += (new := [arg for arg in dict.fromkeys(term.args) if arg not in seen])
        seen.update(new)
    return sum(term.op == "input" for term in queue)
