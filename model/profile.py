"""Counts of what a kernel's PTX does: instructions by kind, and shared-memory bank conflicts by source line."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from .architectures import WARP_SIZE
from .arrays import Indices
from .execution.code.program import Step
from .execution.machine import Machine, Watcher
from .execution.memory.regions import Region
from .execution.races.accesses import Access
from .numerics.formats import FORMATS

BANKS, BANK_BYTES = 32, 4

_KINDS = {
    "tensor core": ("mma", "wmma.mma", "wgmma.mma_async"),
    "atomic": ("atom", "red"),
    "load": ("ld", "ldu", "ldmatrix", "wmma.load"),
    "store": ("st", "stmatrix", "wmma.store"),
    "asynchronous copy": ("cp", "tensormap"),
    "warp exchange": ("shfl", "vote", "match", "redux", "movmatrix", "activemask", "elect"),
    "synchronisation": ("bar", "barrier", "mbarrier", "membar", "fence", "nanosleep", "wgmma"),
    "control": ("bra", "brx", "call", "ret", "exit", "trap", "setmaxnreg"),
    "move or conversion": ("mov", "cvt", "cvta", "mapa", "getctarank"),
}
_NOT_BY_THREADS = re.compile(r"mbarrier|^wgmma|^tensormap|\.bulk")
_KIND_OF = {opcode: kind for kind, opcodes in _KINDS.items() for opcode in opcodes}


def kind_of(mnemonic: str) -> str:
    opcode, *modifiers = mnemonic.split(".")
    is_float = any(modifier.removesuffix("x2") in FORMATS for modifier in modifiers)
    kind = _KIND_OF.get(".".join([opcode, *modifiers[:1]])) or _KIND_OF.get(opcode)
    return kind or ("floating point" if is_float else "integer and logic")


@dataclass
class SharedLine:
    """One source line's traffic. A request is one warp's instruction; a wavefront is one pass over the 32 banks."""

    place: str
    requests: int = 0
    wavefronts: int = 0
    conflicts: int = 0
    """The wavefronts beyond those that the same requests would need with ideal addresses."""


class Profile(Watcher):
    """An instruction counts once for each warp that takes it, whether or not its guard holds.

    Banks are counted for the accesses of threads. How `wgmma` and bulk copies use them is not documented.
    """

    def __init__(self) -> None:
        self.start()

    @property
    def warp_instructions(self) -> int:
        return self._warps.total()

    @property
    def by_mnemonic(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for step, warps in self._warps.items():
            counts[step.instruction.mnemonic] += warps
        return dict(counts.most_common())

    @property
    def by_kind(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for mnemonic, warps in self.by_mnemonic.items():
            counts[kind_of(mnemonic)] += warps
        return dict(counts.most_common())

    @property
    def shared_lines(self) -> list[SharedLine]:
        """Those with the most conflicts first."""
        return sorted(self._shared.values(), key=lambda line: -line.conflicts)

    def start(self) -> None:
        self.thread_instructions = 0
        self._warps: Counter[Step] = Counter()
        self._shared: dict[str, SharedLine] = {}

    def stepped(self, machine: Machine, threads: Indices, active: Indices) -> None:
        self._warps[machine.step] += len(threads) // WARP_SIZE if len(threads) == machine.count else _warps(threads)
        self.thread_instructions += len(active)

    def accessed(self, machine: Machine, region: Region, access: Access) -> None:
        # A wait for `cp.async` touches memory only in the emulator; the copy was counted at its start.
        step = machine.step
        if region.space != "shared" or not step.accesses_memory or _NOT_BY_THREADS.search(step.instruction.mnemonic):
            return
        location = step.instruction.location
        place = str(location.own_line)
        line, phases = self._shared.setdefault(place, SharedLine(place)), _phases(step, access)
        loads = bank_loads(phases, access.offsets, access.size, kind_of(step.instruction.mnemonic) != "atomic")
        wavefronts, ideal = int(loads.max(axis=1).sum()), len(loads)
        line.requests += _warps(access.threads)
        line.wavefronts += wavefronts
        line.conflicts += wavefronts - ideal


def _warps(threads: Indices) -> int:
    return 1 + int(np.count_nonzero(np.diff(threads // WARP_SIZE)))


def _phases(step: Step, access: Access) -> Indices:
    """A number for each access, equal for those that the banks try to serve together: at most 128 bytes."""
    warps, lanes = np.divmod(access.threads, WARP_SIZE)
    if step.fragments:
        # A register of 16-bit pieces is a tile of `ldmatrix`, and two that are neighbours in memory move as a vector.
        layout, pieces = step.fragments[0].layout, len(lanes) // (WARP_SIZE * _warps(access.threads))
        together = 2 if access.size == 2 or (layout.element_bits >= 32 and layout.slot_steps[:1] == ("c1",)) else 1
        instructions = warps * pieces + np.arange(len(lanes)) % pieces // together
        return instructions * WARP_SIZE + lanes // (BANKS * BANK_BYTES // (access.size * together))
    if access.size <= BANK_BYTES:
        return warps
    lanes_at_once = BANKS * BANK_BYTES // access.size
    if not access.mode.writes:
        lanes_at_once = np.where(_reads_in_pairs(access)[warps], 2 * lanes_at_once, lanes_at_once)
    return warps * WARP_SIZE + lanes // lanes_at_once


def _reads_in_pairs(access: Access) -> np.ndarray:
    """For each warp, whether all its lanes agree with their neighbours at distance 1, or all at distance 2."""
    offsets = np.full((access.threads[-1] // WARP_SIZE + 1, WARP_SIZE), -1)
    offsets.flat[access.threads] = access.offsets
    neighbours = np.stack([offsets[:, np.arange(WARP_SIZE) ^ distance] for distance in (1, 2)])
    return np.asarray(((neighbours == offsets) | (neighbours < 0) | (offsets < 0)).all(axis=2).any(axis=0))


def bank_loads(phases: Indices, offsets: Indices, size: int, shares_words: bool = True) -> Indices:
    """For [phase, bank], the different words asked for. A phase takes as many wavefronts as its busiest bank has."""
    phases = np.unique(phases, return_inverse=True)[1]
    words = (offsets // BANK_BYTES)[:, None] + np.arange(max(1, size // BANK_BYTES))
    keys = ((phases[:, None] << 32) | words).ravel()
    keys = np.unique(keys) if shares_words else keys
    count = int(phases.max()) + 1
    loads = np.bincount((keys >> 32) * BANKS + keys % BANKS, minlength=count * BANKS)
    return loads.reshape(count, BANKS)
