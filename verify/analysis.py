"""One symbolic run of a case, and what remains to be shown for each claimed output element."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..backends.arguments import make_launches
from ..backends.case import Case
from ..backends.compiled import CompiledKernel
from ..backends.declarations import Buffer, Output
from ..backends.fields import is_float
from ..model.execution.launch import Launch
from ..model.execution.machine import Observer
from ..model.executor import Stage, execute_sequence
from .checker.polynomials import Expander, Polynomial
from .deadline import Deadline, GaveUp
from .forms import Form
from .integers import Integers
from .lowering import Lowering, UnwrittenError
from .mismatch import element_name
from .normaliser import Normaliser
from .specification import Quantity, Specification
from .terms import SymbolicWords, Term
from .theory import Theory

MAX_SYMBOLIC_THREADS = 1 << 14
MAX_SYMBOLIC_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class Target:
    """An output element. The claim is that `difference` is zero modulo `modulus`, and `value` within each range."""

    output: Output
    index: int
    term: Term
    value: Form
    difference: Form
    modulus: int | None
    ranges: tuple[tuple[int, int], ...]

    def __str__(self) -> str:
        return element_name(self.output.name, self.output.shape, self.index)


class _Launches:
    """Numbers the threads of a sequence so that each number also tells the launch."""

    def __init__(self, launches: list[Launch]) -> None:
        self.launches = launches

    def observer(self, number: int, words: SymbolicWords) -> Observer:
        first = np.int64(number) << 32
        return lambda instruction, register, threads, value: words.note_origins(
            instruction, register, threads + first, value
        )

    def describe_thread(self, thread: int) -> str:
        number, within = divmod(thread, 1 << 32)
        return self.launches[number].describe_thread(within)


def _check_scope(case: Case, claimed: list[Output]) -> None:
    if real := [argument.name for argument in case.inputs if argument.real]:
        raise GaveUp(f"{real[0]} is real-valued, and proofs cover integers only: give it a range in place of real")
    if loose := [output.name for output in claimed if output.tolerance and output.expect is not None]:
        raise GaveUp(f"{loose[0]} has a tolerance, and proofs cover exact claims only")
    if floats := [buffer.name for buffer in (*case.inputs, *claimed) if is_float(buffer.dtype)]:
        raise GaveUp(f"{floats[0]} is a floating-point buffer, and proofs cover integers only")
    if sum(argument.size for argument in case.arguments if isinstance(argument, Buffer)) > MAX_SYMBOLIC_ELEMENTS:
        raise GaveUp(f"a proof covers at most {MAX_SYMBOLIC_ELEMENTS:,} buffer elements: use a smaller launch")


class Analysis:
    def __init__(self, case: Case, kernel: CompiledKernel, deadline: Deadline, depth: int) -> None:
        self.case = case
        self.deadline = deadline
        self.theory = Theory()
        self.normaliser = Normaliser(self.theory, depth)
        self.constants: dict[int, int] = {}
        """Symbols that Z3 has shown to have one value only."""
        self.expanders: dict[int | None, Expander] = {}
        claimed = [output for output in case.outputs if output.has_claim]
        _check_scope(case, claimed)
        words = SymbolicWords(deadline.check)
        launches = make_launches(
            case, {a.name: words.inputs(a.name, a.shape, 8 * a.dtype.itemsize) for a in case.inputs}
        )
        if any(launch.emulated_blocks * launch.block_stride > MAX_SYMBOLIC_THREADS for launch in launches):
            raise GaveUp(f"a proof covers at most {MAX_SYMBOLIC_THREADS:,} threads: use a smaller launch")
        self.launch = _Launches(launches)
        stages = [
            Stage(kernel.programs[i], launch, self.launch.observer(i, words)) for i, launch in enumerate(launches)
        ]
        outcome = execute_sequence(stages, words)
        self.stored = outcome.written if case.partial_launches else {}
        """If only chosen blocks ran, the elements that they stored. Only those are targets."""
        self.never_stored = [
            element_name(output.name, output.shape, int(outcome.written[output.name].argmin()))
            for output in claimed
            if output.starts_blank and not self.stored and not outcome.written[output.name].all()
        ]
        results = {output.name: words.lift(outcome.outputs[output.name]).ravel().tolist() for output in claimed}
        integers = Integers(self.theory, self.normaliser, deadline.check)
        specification = Specification(case, integers)
        self.lowering = Lowering(integers, {argument.name: argument.limits for argument in case.inputs})
        self.lowering.lower(words.terms, (term for terms in results.values() for term in terms))
        self.targets = [
            self._target(output, index, term, expected)
            for output in claimed
            for index, (term, expected) in enumerate(
                zip(
                    results[output.name],
                    [None] * output.size if output.expect is None else specification.expected(output),
                )
            )
            if not self.stored or self.stored[output.name].flat[index]
        ]

    def _target(self, output: Output, index: int, term: Term, expected: Quantity | None) -> Target:
        try:
            value = self.lowering.value(term, signed=output.dtype.kind == "i")
        except UnwrittenError:
            name = element_name(output.name, output.shape, index)
            raise GaveUp(f"{name} may depend on bits that nothing wrote") from None
        modulus, ranges = output.modulus, (output.range,) if output.range else ()
        if expected is None:
            difference = Form()
        elif expected.modulus and modulus is None:
            # To equal a remainder is to be congruent and canonical.
            difference, modulus, ranges = (
                value - expected.unreduced,
                expected.modulus,
                (*ranges, (0, expected.modulus - 1)),
            )
        elif expected.modulus and modulus and expected.modulus % modulus == 0:
            difference = value - expected.unreduced
        else:
            difference = value - expected.form
        return Target(output, index, term, value, difference, modulus, ranges)

    def residual(self, target: Target) -> Polynomial:
        """What is left of the difference when it is multiplied out."""
        if target.modulus not in self.expanders:
            self.expanders[target.modulus] = Expander(self.theory, target.modulus, self.constants, self.deadline)
        return self.expanders[target.modulus].expand(target.difference)

    def fix(self, constants: dict[int, int]) -> None:
        self.constants = self.constants | constants
        self.expanders = {}
