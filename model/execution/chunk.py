"""The whole blocks that run together: their threads, the present step, and how a fault at that step is reported.

`threads` always lists thread numbers within the chunk, in rising order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..arrays import Indices, Word
from ..domains.words import PLAIN, Domain, Words, is_plain
from ..errors import DataDependenceError, Fault, FaultKind, Site
from ..ptx.syntax import Instruction
from .code.dataflow import Dataflow
from .code.program import Program, Step
from .launch import BoundLaunch
from .picks import Picks
from .remarks import Remarks, Unspecified


class Stray(NamedTuple):
    """What is known of an address at which nothing may be accessed."""

    kind: FaultKind
    description: str


class RunContext(NamedTuple):
    """What all the chunks and launches of a run share."""

    domain: Domain
    picks: Picks
    remarks: Remarks
    logs_accesses: bool
    """Whether to keep single accesses even where summaries are usually enough."""
    explain_stray: Callable[[int], Stray | None] = lambda _: None


class Chunk:
    """All that memory and the means of synchronisation need to know of the machine."""

    def __init__(
        self, program: Program, dataflow: Dataflow, launch: BoundLaunch, context: RunContext, blocks: range
    ) -> None:
        self.program = program
        self.dataflow = dataflow
        self.launch = launch
        self.domain = context.domain
        self.picks = context.picks
        self.remarks = context.remarks
        self.explain_stray = context.explain_stray
        self.logs_accesses = context.logs_accesses or dataflow.has_fine_ordering
        self.first_thread = blocks.start * launch.block_stride
        self.count = len(blocks) * launch.block_stride
        self.live = np.arange(self.count) % launch.block_stride < prod(launch.block)
        self.live_count = int(self.live.sum())
        self.position = 0
        self.time = 0
        """Rises with every step that any group of threads takes."""
        self.early_read: Fault | None = None
        """The first read of a copy in flight. It is harmless, unless it is why an unwritten value comes to be used."""

    @property
    def step(self) -> Step:
        return self.program.steps[self.position]

    @property
    def instruction(self) -> Instruction:
        return self.step.instruction

    @property
    def keeps_going(self) -> bool:
        return self.remarks.passed_faults is not None

    def not_promised(self, reason: str, consequence: str = "and a proof rests only on what is promised") -> None:
        """The kernel may be right, but a GPU need not give what the emulator does."""
        if not self.domain.follows_one_schedule:
            raise DataDependenceError(f"{self.instruction.location}: {reason}, {consequence}")
        self.remarks.caveats[f"{self.instruction.location}: {reason}"] = None

    def depends_on_schedule(self, what: str) -> None:
        """The kernel is defined, but has more than one right result."""
        self.not_promised(f"{what} may depend on the order in which threads run", "and a proof follows only one order")

    def fault(self, kind: FaultKind, detail: str, thread: SupportsInt, step: Step | None = None) -> Fault:
        """At the present step, unless another is given."""
        launch, thread, location = (
            self.launch,
            self.first_thread + int(thread),
            (step or self.step).instruction.location,
        )
        site = Site(launch.number, *launch.locate(thread), location.ptx.line)
        if kind is FaultKind.UNWRITTEN and (cause := self.early_read) is not None:
            return Fault(cause.kind, f"{cause.detail}. Then at {location}, {detail}", cause.place, cause.thread, site)
        return Fault(kind, detail, str(location), launch.describe_thread(thread), site)

    def report(self, kind: FaultKind, detail: str, thread: SupportsInt) -> None:
        """A fault after which the run can go on, if it was asked to."""
        self.pass_by(self.fault(kind, detail, thread))

    def pass_by(self, fault: Fault) -> None:
        """As `report`. One step may race with several others, and each needs its own repair."""
        if self.remarks.passed_faults is None:
            raise fault
        which = fault.identity if fault.kind is FaultKind.RACE else fault.kind
        self.remarks.passed_faults.setdefault((self.step, which), fault)

    def require(self, kind: FaultKind, words: Word, complaint: Callable[[int], tuple[str, SupportsInt]]) -> None:
        """They may have no unwritten bit, or no secret one. `complaint` gives the detail and the thread of a word."""
        find = self.domain.first_unwritten if kind is FaultKind.UNWRITTEN else self.domain.first_secret
        if (index := find(words)) is not None:
            detail, thread = complaint(index)
            self.report(kind, detail + self.domain.origin(words, index), thread)
        step = self.step
        self.domain.require(kind, words, lambda index: self.fault(kind, *complaint(index), step))

    def require_public(self, word: Word, threads: Indices, role: str) -> None:
        """An operand that decides how long the present step takes."""
        if not is_plain(word):
            detail = f"{role} of a {self.step.timed_operation} is secret, and its time depends on that"
            self.require(FaultKind.SECRET, word, lambda index: (detail, threads[index]))

    def unspecified(self, where: Word, value: Word, threads: Indices, cause: str) -> Word:
        """`value`, but unwritten in the threads in which PTX does not specify the result."""
        if self.picks.specifies_results or (is_plain(where := self.domain.settle(where)) and not where.any()):
            return value
        if self.domain.follows_one_schedule:
            affected = threads[np.broadcast_to(self.domain.revealed(where), threads.shape)]
            if len(affected):
                fault = self.fault(FaultKind.UNDEFINED, cause, affected[0])
                self.remarks.unspecified[self.step] = Unspecified(fault, affected + self.first_thread)
        unwritten = self.domain.unwritten(self.domain.width(value), 1)
        return self.domain.select(*np.broadcast_arrays(where, unwritten, value))

    def words_for(self, *operands: Word) -> Words:
        """The fastest implementation that can handle these operands."""
        return PLAIN if all(map(is_plain, operands)) else self.domain

    def known(self, word: Word, threads: Indices, role: str) -> Word:
        """A value that steers execution, and so must be written and concrete."""
        if is_plain(word) or is_plain(word := self.domain.settle(word)):
            return word
        if (index := self.domain.first_unwritten(word)) is not None:
            detail = f"{role} depends on bits that nothing wrote{self.domain.origin(word, index)}"
            self.report(FaultKind.UNWRITTEN, detail, threads[index])
            return self.domain.revealed(word).copy()
        if (index := self.domain.first_secret(word)) is not None:
            self.report(FaultKind.SECRET, f"{role} depends on a secret", threads[index])
            return self.domain.revealed(word).copy()
        raise DataDependenceError(f"{self.instruction.location}: {role} depends on {self.domain.dependence(word)}")

    def indexed(self, cases: Sequence[Word], index: Word, threads: Indices, role: str) -> Word:
        """For each thread, its word of the case that its index names, modulo their number, which is a power of two.

        Only where the domain follows all paths. The index steers execution, as for `known`.
        """
        raise NotImplementedError

    def lane_masks(self, threads: Indices | NDArray[np.bool_]) -> Word:
        """For each warp, the mask of its lanes that are among `threads`."""
        present = np.zeros(self.count, bool)
        present[threads] = True
        return np.packbits(present, bitorder="little").view("<u4")

    def partners(self, threads: Indices, lanes: Indices) -> tuple[Indices, NDArray[np.bool_]]:
        """For each thread, the index in `threads` of that lane of its warp, and whether that lane is there at all."""
        wanted = threads - threads % WARP_SIZE + lanes
        found = np.minimum(np.searchsorted(threads, wanted), len(threads) - 1)
        return found, threads[found] == wanted
