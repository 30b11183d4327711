"""A kernel and its reference, run on the same symbols."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache

from .....backends.cases.parts.plan import LaunchPlan
from .....backends.compilers.amx import AmxKernel
from .....backends.compilers.compiled import CompiledKernel
from .....model.arrays import Indices, Word
from .....model.domains.words import is_plain
from .....model.execution.launch import BoundLaunch
from .....model.execution.machine import Observer
from .....model.execution.sequence import Interpreter, Outcome, Stage
from .....model.executor import execute_sequence
from .....model.instructions.assumptions import NAN_BITS, makes_nan, undocumented_behaviour
from .....model.instructions.float_caveats import approximation_caveat, fusion_caveats
from .....model.ptx.syntax import Instruction, Register
from ....deadline import GaveUp
from .amx_symbols import execute_on_symbols
from .control.domain import GuardedWords
from .control.guide import Guide
from .control.paths import MAX_ROUNDS, GuardedMachine, GuardedScheduler
from .given import GivenTerms, Runnable
from .listener import Listener, Write
from .terms import Term
from .unrounded import UnroundedMachine, UnroundedWords

MAX_SYMBOLIC_THREADS = 1 << 19


def may_differ(caveat: str) -> GaveUp:
    return GaveUp(f"a GPU may not compute what the emulator does ({caveat.rstrip('.')})")


def relied_on(plan: LaunchPlan, kernel: CompiledKernel, outcome: Outcome) -> list[str]:
    """What a run assumed. It gives up at any caveat but two, which whoever reads the run's words must settle.

    A product that may be fused must be held to be exact, and no exact result may rest on an approximation.
    """
    settled = {caveat for program in kernel.programs for caveat in fusion_caveats(program.kernel.instructions)}
    settled |= {approximation_caveat(each) for program in kernel.programs for each in program.kernel.instructions}
    if caveats := [caveat for caveat in outcome.caveats if caveat not in settled]:
        raise may_differ(caveats[0])
    undocumented = (each for program in kernel.programs for each in undocumented_behaviour(program))
    return [*undocumented, *plan.assumptions, *outcome.assumptions]


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """A guard is as deep as a loop is long. Calls between Python functions take no room on the machine's stack."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 8 * MAX_ROUNDS))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


class SymbolicRuns:
    def __init__(
        self, check_time: Callable[[], None], listener: Listener, guide: Guide | None = None, over_reals: bool = False
    ) -> None:
        self.check_time = check_time
        self.listener = listener
        self.words = (UnroundedWords if over_reals else GuardedWords)(check_time, guide or Guide())
        self._interpreter = Interpreter(UnroundedMachine if over_reals else GuardedMachine, GuardedScheduler)
        self.outcomes: list[Outcome] = []
        self.assumptions = self.words.assumptions
        """What the runs relied on, beyond the case and what PTX documents. It is an ordered set."""
        self.launches: list[BoundLaunch] = []
        self.dependences: list[dict[str, str]] = []
        """For each run, as `GuardedWords.dependent`."""
        self._approximations: dict[Term, str] = {}
        """The results of approximate instructions, each with its caveat."""

    def execute(self, plan: LaunchPlan, kernel: Runnable) -> Outcome:
        self.outcomes.append(self._execute(plan, kernel))
        return self.outcomes[-1]

    def _execute(self, plan: LaunchPlan, kernel: Runnable) -> Outcome:
        inputs = {a.name: self.words.inputs(a.name, a.shape, 8 * a.dtype.itemsize) for a in plan.inputs}
        if isinstance(kernel, GivenTerms):
            self.dependences.append({})
            return kernel.outcome(self.words)
        if isinstance(kernel, AmxKernel):
            self.dependences.append({})
            return execute_on_symbols(kernel, inputs, self.words, self._observer(None))
        stages = []
        for program, launch in zip(kernel.programs, plan.bind(inputs), strict=True):
            if launch.emulated_blocks * launch.block_stride > MAX_SYMBOLIC_THREADS:
                raise GaveUp(f"a proof covers at most {MAX_SYMBOLIC_THREADS:,} threads: use a smaller launch")
            stages.append(Stage(program, launch, self._observer(len(self.launches))))
            self.launches.append(launch)
        with _deep_recursion():
            outcome = execute_sequence(stages, self.words, interpreter=self._interpreter)
            self.words.conflicts.finish()
        self.dependences.append(self.words.dependent)
        self.words.dependent = {}
        outputs = {name: tuple(self.words.lift(words).flat) for name, words in outcome.outputs.items()}
        self.words.guide.ran(outputs, bool(self.dependences[-1]))
        self.assumptions |= dict.fromkeys(relied_on(plan, kernel, outcome))
        return outcome

    @property
    def has_control(self) -> bool:
        """Whether data steers any of the runs."""
        return any(self.dependences)

    def check_exact(self, used: Container[Term]) -> None:
        """Gives up if a goal depends on an approximation. `used` has every term that a goal depends on."""
        atomic_sums = self.words.atomic_sums if isinstance(self.words, UnroundedWords) else {}
        for term, caveat in (self._approximations | atomic_sums).items():
            if term in used:
                raise may_differ(caveat)

    def _note_approximation(self, caveat: str, terms: tuple[Term, ...]) -> None:
        """A goal that depends on a term mentions it. A branch on a number leaves no trace, so that ends the proof."""
        results = [piece for term in terms for piece in (term.args if term.op == "concat" else (term,))]
        if not results or any(result.op != "apply" for result in results):
            raise may_differ(caveat)
        self._approximations |= dict.fromkeys(results, caveat)

    def _observer(self, launch: int | None) -> Observer:
        @cache
        def described(instruction: Instruction, register: str) -> tuple[Write, str]:
            write = Write(launch, id(instruction), instruction.location, register, instruction.mnemonic)
            return write, "" if launch is None else approximation_caveat(instruction)

        def observe(instruction: Instruction, register: Register, threads: Indices, value: Word) -> None:
            self.check_time()
            if launch is not None and is_plain(value) and makes_nan(instruction, value):
                self.assumptions[NAN_BITS] = None
            terms = tuple(value.tolist()) if value.dtype == object else ()
            write, caveat = described(instruction, register.name)
            if caveat:
                self._note_approximation(caveat, terms)
            self.listener.wrote(write, threads.copy(), terms)

        return observe
