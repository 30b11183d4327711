"""A run on symbols that also keeps, as terms, the operations on constants that round or approximate.

The terms mean what they do in any run. A reading over the reals can then take 1 / 3 for a third.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from .....model.arrays import Word
from .....model.domains.words import Function, Words, constant
from .....model.numerics.arithmetic import Arithmetic
from .....model.numerics.conversion import FloatToFloat, IntegerToFloat
from .....model.numerics.formats import FORMATS, Rounding
from .....model.numerics.products import FloatProduct
from .....model.ptx.syntax import Instruction
from .control.domain import GuardedWords
from .control.guide import Guide
from .control.paths import GuardedMachine
from .terms import Term

_CORRECTLY_ROUNDED = ("add", "sub", "mul", "fma", "div", "rcp", "sqrt")
PARTIAL = ("div", "div.approx", "rcp", "sqrt", "rsqrt", "lg2")
Rounder = Arithmetic | FloatToFloat | IntegerToFloat


def is_correctly_rounded(operation: Arithmetic) -> bool:
    return not operation.is_estimate and operation.operation in _CORRECTLY_ROUNDED


def exact_result(operation: Rounder, operands: list[Word]) -> int | None:
    """Its bits, if they are the same number when rounded up or down, and with no flush or saturation."""
    if isinstance(operation, Arithmetic):
        if not is_correctly_rounded(operation):
            return None
        # As an `Arithmetic`, since a product that may be fused refuses infinities.
        operation = Arithmetic(**vars(operation))
        format_, plain = operation.format, replace(operation, flush=False)
    elif isinstance(operation, FloatToFloat):
        format_, plain = operation.target, replace(operation, flush=False, stays_finite=False)
        if operation.integral:
            return int(operation(*operands)[0])
    else:
        format_, plain = operation.target, operation
    result = operation(*operands)
    ends = (replace(plain, rounding=way)(*operands) for way in (Rounding.DOWN, Rounding.UP))
    is_exact = all(np.array_equal(format_.values(end), format_.values(result), equal_nan=True) for end in ends)
    return int(result[0]) if is_exact else None


class UnroundedWords(GuardedWords):
    reorders_float_sums = True

    def __init__(self, check_time: Callable[[], None], guide: Guide) -> None:
        super().__init__(check_time, guide)
        self.instruction: Instruction | None = None
        """The latest one on floats."""
        self.atomic_sums: dict[Term, str] = {}
        """Their bits depend on the order of threads, so each is a term of its own. It comes with a caveat."""
        self.places: dict[Term, str] = {}
        """Of the quotients, roots and logarithms."""
        self._of_constants = cache(self._fold_if_exact)
        self._functions: dict[Function, Function] = {}
        """One of each that are equal, since comparing two takes long."""
        self._loaded: dict[tuple[Term, ...], Term] = {}

    def _joined(self, pieces: tuple[Term, ...]) -> Term:
        """Scalar code loads each float many times. Only the pieces of an address may join differently later."""
        if (word := self._loaded.get(pieces)) is None:
            word = super()._joined(pieces)
            if word.op in ("input", "apply"):
                self._loaded[pieces] = word
        return word

    def _fold_if_exact(self, function: Function, *args: Term) -> Term:
        assert isinstance(function.compute, Rounder)
        bits = exact_result(function.compute, [constant(arg.detail, arg.bits) for arg in args])
        return self.term("apply", function.bits, args, function) if bits is None else self.constant(bits, function.bits)

    def apply(self, function: Function, *arguments: Word) -> Word:
        if not isinstance(operation := function.compute, Rounder):
            return super().apply(function, *arguments)

        function = self._functions.setdefault(function, function)
        place = self.instruction.location if self.instruction else "an unknown place"
        is_atomic = self.instruction is not None and self.instruction.mnemonic.startswith(("atom.", "red."))

        table, new_term, bits = self.applications[function], self.new_term, function.bits

        def atomic_sum(*args: Term) -> Term:
            term = self.term("apply", bits, args, replace(function, name=f"sum {len(self.atomic_sums)}"))
            self.atomic_sums[term] = f"{place}: the rounding of this sum depends on the order of threads"
            return term

        def applied(*args: Term) -> Term:
            if (term := table.get(args)) is None:
                if args[0].op == "const" and all(arg.op == "const" for arg in args):
                    return self._of_constants(function, *args)
                term = table[args] = new_term("apply", bits, args, function)
            return term

        each = np.frompyfunc(atomic_sum if is_atomic else applied, len(arguments), 1)
        terms = np.asarray(each(*map(self.lift, arguments)), object)
        if isinstance(operation, Arithmetic) and operation.operation in PARTIAL:
            self.places |= dict.fromkeys(terms.flat, f"at {place}")
        return self.settle(terms)

    def float_matmul(self, product: FloatProduct, a: Word, b: Word, c: Word) -> Word:
        return self.float_dots(product, a, b, c)


@cache
def is_on_floats(mnemonic: str) -> bool:
    opcode, *modifiers = mnemonic.split(".")
    return opcode not in ("ld", "st", "mov") and any(each.removesuffix("x2") in FORMATS for each in modifiers)


class UnroundedMachine(GuardedMachine):
    domain: UnroundedWords  # pyright: ignore[reportIncompatibleVariableOverride]

    def words_for(self, *operands: Word) -> Words:
        if not is_on_floats(self.instruction.mnemonic):
            return super().words_for(*operands)
        self.domain.instruction = self.instruction
        return self.domain
