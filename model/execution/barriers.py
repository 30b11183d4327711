"""The sixteen barriers of each block. They count whole warps: one has arrived when all its remaining lanes have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..architectures import WARP_SIZE
from ..errors import FaultKind, UnsupportedError
from ..words import Indices
from .ordering import Moment

if TYPE_CHECKING:
    from .machine import Machine

BARRIERS = 16
Flags = NDArray[np.bool_]


class Barriers:
    """Arrays here are [block, warp] unless they have an entry for each thread."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.shape = (machine.count // machine.launch.block_stride, machine.launch.block_stride // WARP_SIZE)
        self.posted: dict[int, list[tuple[Moment, Indices]]] = defaultdict(list)
        """By barrier, each `bar.arrive` that nobody has yet waited for, with its count in the warps that made it."""

    def release(self, waiting: Mapping[int, Indices], numbers: Indices) -> Flags:
        """Which threads go on. `numbers` has the barrier at which each thread waits, or -1."""
        machine = self.machine
        counts, waits = np.zeros(machine.count, np.int64), np.zeros(machine.count, bool)
        for position, threads in waiting.items():
            machine.position, barrier = position, machine.program.steps[position].barrier
            assert barrier is not None
            count = np.array([machine.launch.block_stride])
            if barrier.count is not None:
                count = machine.known(barrier.count(machine, threads), threads, "the number of threads to wait for")
            if (bad := (count % WARP_SIZE != 0) | (count == 0) | (numbers[threads] >= BARRIERS)).any():
                detail = f"a barrier needs a number below {BARRIERS}, and a count of whole warps"
                raise machine.fault(FaultKind.UNDEFINED, detail, threads[bad.argmax()])
            counts[threads], waits[threads] = count // WARP_SIZE, barrier.waits
        live = machine.live.reshape(*self.shape, WARP_SIZE)
        warp_counts, warp_waits = self._per_warp(counts), self._per_warp(waits)
        going = np.zeros(self.shape, bool)
        for number in np.unique(numbers[numbers >= 0]).tolist():
            arrived = ((numbers.reshape(live.shape) == number) | ~live).all(axis=2) & live.any(axis=2)
            posting = self._post(number, np.where(arrived & ~warp_waits, warp_counts, 0))
            leaving = self._complete(number, np.where(arrived & warp_waits, warp_counts, 0))
            self._check_reductions(waiting, leaving)
            going |= posting | leaving
        return self._lanes(going) & machine.live

    def _per_warp(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*self.shape, WARP_SIZE).max(axis=2)

    def _lanes(self, warps: Flags) -> Flags:
        return np.repeat(warps.ravel(), WARP_SIZE)

    def _post(self, number: int, counts: Indices) -> Flags:
        """A warp's second arrival waits until its first has been used."""
        for _, earlier in self.posted[number]:
            counts = np.where(earlier, 0, counts)
        if counts.any():
            self.posted[number].append((self.machine.ordering.moment(self.machine.time), counts))
        return counts > 0

    def _complete(self, number: int, counts: Indices) -> Flags:
        """The waiting warps that leave, given the count that each of them names."""
        machine, posted = self.machine, self.posted[number]
        arrivals = [*posted, (machine.ordering.moment(machine.time), counts)]
        named = np.concatenate([warps for _, warps in arrivals], axis=1)
        wanted, present = named.max(axis=1, keepdims=True), named > 0
        if (disagree := (present & (named != wanted)).any(axis=1)).any():
            warp = disagree.argmax() * self.shape[1] + present[disagree.argmax()].argmax() % self.shape[1]
            raise machine.fault(FaultKind.UNDEFINED, f"warps give barrier {number} different counts", warp * WARP_SIZE)
        # A barrier of the whole block does not wait for warps that have exited.
        has_left = ~self._per_warp(machine.live) & ~present.reshape(len(named), -1, self.shape[1]).any(axis=1)
        wanted = wanted - (wanted == self.shape[1]) * has_left.sum(axis=1, keepdims=True)
        is_complete = present.sum(axis=1, keepdims=True) >= wanted
        used = present & is_complete & (present.cumsum(axis=1) <= wanted)
        if (present & is_complete & ~used).any():
            machine.depends_on_schedule(f"which warps meet at barrier {number}")
        parts = np.split(used, len(arrivals), axis=1)
        left = [(moment, np.where(part, 0, warps)) for (moment, warps), part in zip(posted, parts)]
        self.posted[number] = [(moment, warps) for moment, warps in left if warps.any()]
        self._order([(moment, part) for (moment, _), part in zip(arrivals, parts)], has_left, named.max(axis=1))
        return parts[-1]

    def _order(self, arrivals: list[tuple[Moment, Flags]], has_left: Flags, counts: Indices) -> None:
        machine, leaving = self.machine, arrivals[-1][1]
        is_whole = ((leaving | has_left).all(axis=1) & (counts == self.shape[1]))[:, None]
        for _, warps in arrivals[:-1]:
            is_whole &= ~warps.any(axis=1, keepdims=True)
        if (whole := leaving & is_whole).any():
            machine.ordering.synchronise_blocks(np.flatnonzero(self._lanes(whole)), machine.time)
        if (partial := leaving & ~is_whole).any():
            sources = [(moment, np.flatnonzero(self._lanes(warps & ~is_whole))) for moment, warps in arrivals]
            machine.ordering.synchronise_with(np.flatnonzero(self._lanes(partial)), [s for s in sources if len(s[1])])

    def _check_reductions(self, waiting: Mapping[int, Indices], leaving: Flags) -> None:
        """A reduction pools the threads at one instruction, so all that leave a barrier with it must be there."""
        machine, lanes = self.machine, self._lanes(leaving) & self.machine.live
        for position, threads in waiting.items():
            if machine.program.steps[position].action is None:
                continue
            here = np.bincount(threads[lanes[threads]] // machine.launch.block_stride, minlength=self.shape[0])
            if ((here > 0) & (here != lanes.reshape(self.shape[0], -1).sum(axis=1))).any():
                place = machine.program.steps[position].instruction.location
                raise UnsupportedError(f"{place}: this reduction meets another instruction, which is not modelled")
