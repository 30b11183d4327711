"""A kernel after decoding: one step per instruction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from ..architectures import Architecture
from ..ptx.syntax import Instruction, Kernel, Variable
from ..words import Indices, Word

if TYPE_CHECKING:
    from .machine import Machine

Reader = Callable[["Machine", Indices], Word]
Writer = Callable[["Machine", Indices, Word], None]
Action = Callable[["Machine", Indices], None]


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


@dataclass(eq=False)
class Step:
    instruction: Instruction
    flow: Flow = Flow.NEXT
    action: Action | None = None
    guard: Reader | None = None
    target: int = 0
    group: Reader | None = None
    """The member mask of a warp-wide step, or the number of a block barrier."""


@dataclass(frozen=True, eq=False)
class Program:
    kernel: Kernel
    architecture: Architecture
    steps: tuple[Step, ...]
    addresses: dict[Variable, int]
    """Of each variable that the kernel uses, within its state space."""
    caveats: tuple[str, ...] = ()
    """Each "file:line: reason" why a GPU's results may differ in their bits. Empty means bit-exact."""
