"""A kernel after decoding: one step per instruction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...architectures import Architecture
from ...arrays import Indices, Word
from ...layouts.table import Layout
from ...ptx.syntax import Address, Instruction, Kernel, Register, Symbol, Variable

State = TypeVar("State")
"""What the functions in a step act on. Only the scheduler calls them; all below it read the other fields."""


class Flow(Enum):
    NEXT = auto()
    BRANCH = auto()
    EXIT = auto()
    WHOLE_WARP = auto()
    """Runs once all 32 lanes have reached it."""
    MEMBER_LANES = auto()
    """Runs once the lanes in its mask that have not exited have reached it."""
    WARP_BARRIER = auto()
    """Likewise, but the lanes may wait at different instructions."""
    BLOCK_BARRIER = auto()
    WARPGROUP = auto()
    """Runs once all 128 threads of the warpgroup have reached it."""
    PHASE = auto()
    """Runs once the phase of an mbarrier, or the round of a cluster's barrier, that it waits for is over."""


class Strength(Enum):
    WEAK = auto()
    VOLATILE = auto()
    STRONG = auto()


class Scope(Enum):
    BLOCK = auto()
    CLUSTER = auto()
    DEVICE = auto()

    def includes(self, other: Scope) -> bool:
        return self.value >= other.value


@dataclass(frozen=True)
class Semantics:
    """How an access or a fence takes part in the memory model."""

    strength: Strength
    scope: Scope = Scope.DEVICE
    acquires: bool = False
    releases: bool = False
    orders: bool = False
    """Whether it orders threads by means of its own, as an mbarrier does."""
    operation: str = "store"
    commutes: bool = False
    """Whether several writes of this operation leave the same bits in any order."""
    expected: tuple[Register, ...] = ()
    """What a compare-and-swap compares with."""

    @property
    def is_atomic(self) -> bool:
        return self.operation != "store"


@dataclass(frozen=True)
class Barrier(Generic[State]):
    count: Callable[[State, Indices], Word] | None = None
    """How many threads it waits for; by default, all of the block."""
    waits: bool = True
    is_aligned: bool = True
    """Whether the lanes of a warp must all reach it by this one instruction."""


class RegisterFragment(NamedTuple):
    """Registers that one instruction treats as a matrix."""

    layout: Layout
    members: tuple[Register | Word, ...]
    """A word stands for a constant."""
    is_written: bool


class Immediate(NamedTuple):
    """An operand that is the same in all threads and launches."""

    number: int
    """Among those of its step."""
    bits: int
    value: Word | Symbol


@dataclass(eq=False)
class Step(Generic[State]):
    instruction: Instruction
    flow: Flow = Flow.NEXT
    action: Callable[[State, Indices], None] | None = None
    guard: Callable[[State, Indices], Word] | None = None
    target: int = 0
    group: Callable[[State, Indices], Word] | None = None
    """The member mask of a warp-wide step, or the number of a block barrier."""
    barrier: Barrier[State] | None = None
    semantics: Semantics | None = None
    fragments: tuple[RegisterFragment, ...] = ()
    reads: tuple[Register, ...] = ()
    writes: tuple[Register, ...] = ()
    immediates: tuple[Immediate, ...] = ()
    fixed: tuple[int, ...] = ()
    """The constants that chose its meaning, such as the table of a `lop3`."""
    is_uniform: bool = False
    """Whether its guard is promised to be the same in all the lanes that take it together."""
    is_noncoherent: bool = False
    """Whether it loads through a cache that writes do not update."""
    spaces: tuple[str, ...] = ()
    """Where a generic address may point, if not anywhere."""
    alignment: int = 1
    """What it needs of its pointers, in bytes, even if it accesses them in smaller pieces."""
    timed_operation: str = ""
    """What it is called, if its time depends on its operands."""
    may_pass: Callable[[State, Indices], NDArray[np.bool_]] | None = None
    """Of a step that asks whether a phase is over: for which threads it is. This has no effect."""
    describe_wait: Callable[[State, Indices], str] | None = None
    """Why it is not, for the first of them."""
    shape: str = ""
    """Of a warpgroup product."""

    @cached_property
    def accesses_memory(self) -> bool:
        return any(isinstance(operand, Address) for operand in self.instruction.operands)

    @property
    def is_arithmetic(self) -> bool:
        """Whether it only turns registers into registers, each thread for itself."""
        return self.flow is Flow.NEXT and bool(self.writes) and not self.accesses_memory

    @property
    def guard_role(self) -> str:
        return "the branch" if self.flow in (Flow.BRANCH, Flow.EXIT) else "the guard"


@dataclass(frozen=True, eq=False)
class Program(Generic[State]):
    kernel: Kernel
    architecture: Architecture
    steps: tuple[Step[State], ...]
    addresses: dict[Variable, int]
    """Of each variable that the kernel uses, within its state space."""
    caveats: tuple[str, ...] = ()
    """Each "file:line: reason" why a GPU's results may differ in their bits. Empty means bit-exact."""
    packs_shared: bool = False
    """Whether its shared addresses are short enough for descriptors and for the ranks of a cluster."""
