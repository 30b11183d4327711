"""The conditions under which an unwritten or a secret bit reaches a place where it is a fault.

The emulator keeps a mask of such bits beside each word (`unwritten.py`). Here each term gets a *taint*: a mask
that includes the emulator's on every input, and a condition without which the emulator's is empty. A proof must show
every condition at a forbidden place false. The value there is then the same whatever the unwritten bits hold, so the
rest of the proof may take them for zeros, in these very conditions too.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial, reduce
from typing import NamedTuple

from .....backends.cases.parts.plan import PlannedBuffer
from .....model.errors import Fault, FaultKind
from .terms import SymbolicWords, Term


class _Taint(NamedTuple):
    mask: int
    condition: Term


def _ones(bits: int) -> int:
    return (1 << bits) - 1


def _with_sign(mask: int, bits: int) -> int:
    return mask - ((mask >> (bits - 1)) << bits)


class _Taints:
    def __init__(self, words: SymbolicWords, source: Callable[[Term], int], unreliable: Container[Term] = ()) -> None:
        """`source` gives the mask of a term that has no arguments. The values of `unreliable` terms hide nothing."""
        self.words = words
        self.unreliable = unreliable
        self.never, self.always = self._constant(0, 1), self._constant(1, 1)
        self.clean = _Taint(0, self.never)
        self.found: dict[Term, _Taint] = {}
        tainted = self.found.keys()
        for term in words.terms:
            if not term.args:
                mask, condition = source(term), self.always
            elif tainted.isdisjoint(term.args):
                continue
            else:
                mask, condition = self._spread(term, [self.of(arg) for arg in term.args])
            if mask & _ones(term.bits) and condition is not self.never:
                self.found[term] = _Taint(mask & _ones(term.bits), condition)

    def of(self, term: Term) -> _Taint:
        return self.found.get(term, self.clean)

    def _constant(self, value: int, bits: int) -> Term:
        return self.words.term("const", bits, (), value & _ones(bits))

    def _any(self, conditions: Iterable[Term]) -> Term:
        possible = [condition for condition in dict.fromkeys(conditions) if condition is not self.never]
        if self.always in possible:
            return self.always
        return reduce(lambda a, b: self.words.term("or", 1, (a, b)), possible) if possible else self.never

    def _both(self, a: Term, b: Term) -> Term:
        if self.never in (a, b):
            return self.never
        return b if a is self.always else a if b is self.always else self.words.term("and", 1, (a, b))

    def _differs(self, term: Term, value: int, mask: int) -> Term:
        """Whether it differs from the value in some bit of the mask."""
        if term in self.unreliable:
            return self.always
        if term.op == "const":
            return self.always if (term.detail ^ value) & mask else self.never
        bits, make = term.bits, self.words.term
        masked = term if mask == _ones(bits) else make("and", bits, (term, self._constant(mask, bits)))
        return make("xor", 1, (make("equal", 1, (masked, self._constant(value & mask, bits))), self.always))

    def _unless_absorbed(self, a: Term, b: Term, absorbing: int, bitwise: bool) -> Term:
        """A clean operand that has the absorbing value hides the other: bit by bit, or else only as a whole."""
        conditions = []
        for own, other in ((self.of(a), b), (self.of(b), a)):
            if own.mask:
                shows = self._differs(other, absorbing, own.mask if bitwise else _ones(other.bits))
                conditions.append(self._both(own.condition, self._any([self.of(other).condition, shows])))
        return self._any(conditions)

    def _spread(self, term: Term, taints: list[_Taint]) -> tuple[int, Term]:
        args, mask, union = term.args, taints[0].mask, reduce(int.__or__, (taint.mask for taint in taints))
        condition = self._any(taint.condition for taint in taints)
        match term.op:
            case "shl":
                return mask << term.detail, condition
            case "shr" | "extract":
                return mask >> term.detail, condition
            case "sar" | "sext":
                return _with_sign(mask, args[0].bits) >> (term.detail or 0), condition
            case "zext" | "xor":
                return union, condition
            case "concat":
                return sum(taint.mask << (number * args[0].bits) for number, taint in enumerate(taints)), condition
            case "and" | "or":
                absorbing = 0 if term.op == "and" else -1
                for constant in (arg for arg in args if arg.op == "const"):
                    union &= constant.detail ^ absorbing
                return union, self._unless_absorbed(args[0], args[1], absorbing, bitwise=True)
            case "add" | "sub":
                # A carry reaches every bit from the lowest tainted one up.
                return union | -union, condition
            case "mul" | "mul_high":
                spread = union | -union if term.op == "mul" else -1
                return spread, self._unless_absorbed(args[0], args[1], 0, bitwise=False)
            case "dot":
                pairs = zip(args[0].args, args[1].args, strict=True)
                return -1, self._any([self._unless_absorbed(x, y, 0, bitwise=False) for x, y in pairs])
            case "select":
                test, if_set, if_clear = taints
                spread = -1 if test.mask else union
                if args[0] in self.unreliable:
                    return spread, condition
                is_clear = self.words.term("xor", 1, (args[0], self.always))
                chosen = self._any([self._both(args[0], if_set.condition), self._both(is_clear, if_clear.condition)])
                return spread, self._any([test.condition, chosen])
        return -1, condition


def fault_conditions(
    words: SymbolicWords, inputs: Iterable[PlannedBuffer]
) -> Iterator[tuple[Term, Callable[[], Fault]]]:
    """For all that the runs on these words required. Each condition comes once, with the first fault that it allows."""
    secrets = {buffer.name: buffer.secret for buffer in inputs if buffer.secret}

    def unwritten_bits(term: Term) -> int:
        return -1 if term.op == "unwritten" else 0

    def secret_bits(term: Term) -> int:
        if term.op != "input":
            return 0
        (name, index), size = term.detail, term.bits // 8
        marked = (byte for byte in range(size) if any(index * size + byte in span for span in secrets.get(name, ())))
        return sum(0xFF << (8 * byte) for byte in marked)

    def conditions(kind: FaultKind, taints: _Taints) -> Iterator[tuple[Term, Callable[[], Fault]]]:
        seen = set()
        for requirement in (each for each in words.requirements if each.kind is kind and taints.found):
            for index, term in enumerate(requirement.terms.flat):
                if (taint := taints.found.get(term)) and taint.condition not in seen:
                    seen.add(taint.condition)
                    yield taint.condition, partial(requirement.fault, index)

    yield from words.forbidden.items()
    unwritten = _Taints(words, unwritten_bits)
    yield from conditions(FaultKind.UNWRITTEN, unwritten)
    if secrets and any(requirement.kind is FaultKind.SECRET for requirement in words.requirements):
        # The operand of a division may be unwritten without a fault, so there such bits cannot be taken for zeros.
        yield from conditions(FaultKind.SECRET, _Taints(words, secret_bits, unwritten.found))
