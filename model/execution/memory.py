"""Loads and stores, checked for bounds, alignment and races."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, SupportsInt

import numpy as np

from ..errors import Fault, FaultKind
from ..ptx.names import readable_name
from ..words import Indices, Word, is_plain
from .addresses import WINDOWS
from .ordering import History
from .regions import MAX_ACCESS_BYTES, Region

if TYPE_CHECKING:
    from .machine import Machine

_EVERY = slice(None)
_NEAR = 1 << 20
"""A stray address this close to a region is described as an offset from it."""


class UnrecordedWrite(Exception):
    """A region that was assumed to be read-only is written, so the launch must start again and record its reads."""


class Memory:
    """`space` is a state space or "generic". There is one address per thread, or one for all."""

    def __init__(self, machine: Machine, regions: list[Region]) -> None:
        self.machine = machine
        self.regions = sorted(regions, key=lambda region: region.base)
        self.bases = [region.base for region in self.regions]

    def load(self, space: str, addresses: Indices, bits: int, count: int, threads: Indices) -> Word:
        """`count` consecutive words for each thread, along a second axis."""
        domain, pieces = self.machine.domain, []
        for region, chosen, offsets in self._access(space, addresses, bits * count // 8, threads, False):
            words = region.storage.read(_word_offsets(offsets, bits, count), bits)
            if chosen is _EVERY:
                return words
            pieces.append((chosen, domain.lift(words)))
        gathered = np.empty((len(addresses), count), pieces[0][1].dtype)
        for chosen, words in pieces:
            gathered[chosen] = words
        return domain.settle(gathered)

    def store(self, space: str, addresses: Indices, words: Word, threads: Indices) -> None:
        machine = self.machine
        bits, count = machine.domain.width(words), words.shape[1]
        if len(words) != len(threads):
            words = np.broadcast_to(words, (len(threads), count))
        for region, chosen, offsets in self._access(space, addresses, bits * count // 8, threads, True):
            stored, spots = words[chosen], _word_offsets(offsets, bits, count)
            if (
                region.is_output
                and not is_plain(stored)
                and (bad := machine.domain.first_unwritten(stored)) is not None
            ):
                detail = f"the value stored to {_spot(region, offsets[bad // count])} has bits that nothing wrote"
                raise machine.fault(FaultKind.UNWRITTEN, detail, threads[chosen][bad // count])
            region.storage.write(spots, stored)
            if region.history is None:
                continue
            kept = region.storage.read(spots, bits)
            if kept.dtype != stored.dtype:
                kept, stored = machine.domain.lift(kept), machine.domain.lift(stored)
            if (overwritten := kept != stored).any():
                index = overwritten.any(axis=1).argmax()
                detail = f"lanes of one warp write different values to {_spot(region, offsets[index])}"
                raise machine.fault(FaultKind.RACE, detail, threads[chosen][index])

    def _access(
        self, space: str, addresses: Indices, size: int, threads: Indices, is_write: bool
    ) -> Iterator[tuple[Region, Indices | slice, Indices]]:
        """Checks the accesses, and yields each region that they touch, which of them do, and their storage offsets."""
        machine = self.machine
        for region, chosen, offsets in self._locate(space, addresses, size, threads, is_write):
            users = threads[chosen]
            offsets += region.base % MAX_ACCESS_BYTES
            if np.bitwise_or.reduce(offsets) & size - 1:
                index = (offsets & size - 1).argmax()
                detail = f"a {size}-byte access to {_spot(region, offsets[index])} needs {size}-byte alignment"
                raise machine.fault(FaultKind.MISALIGNED, detail, users[index])
            if is_write and not region.is_writable:
                raise machine.fault(FaultKind.UNDEFINED, f"{readable_name(region.name)} is read-only", users[0])
            if is_write and region.space == "global" and not region.keeps_history:
                raise UnrecordedWrite(region.name)
            if region.copies > 1:
                offsets = offsets + users // region.threads_per_copy * region.stride
            if len(offsets) != len(users) and (is_write or region.keeps_history):
                offsets = np.broadcast_to(offsets, users.shape)
            if region.keeps_history:
                self._record(region, offsets, size, users, is_write)
            yield region, chosen, offsets

    def _locate(
        self, space: str, addresses: Indices, size: int, threads: Indices, is_write: bool
    ) -> list[tuple[Region, Indices | slice, Indices]]:
        def within(position: int, generic: Indices, users: Indices) -> tuple[Region, Indices]:
            region = self.regions[position] if self.regions else None
            offsets = generic - (region.base if region else 0)
            if region is None or space not in ("generic", region.space):
                raise self._stray(space, int(generic[0]), size, is_write, users[0])
            if int(offsets.view(np.uint64).max()) > region.size - size:
                index = ((offsets < 0) | (offsets > region.size - size)).argmax()
                raise self._stray(space, int(generic[index]), size, is_write, users[index])
            return region, offsets

        generic = addresses + WINDOWS[space] if WINDOWS.get(space) else addresses
        low, high = (bisect_right(self.bases, int(end)) - 1 for end in (generic.min(), generic.max()))
        if low == high:
            region, offsets = within(low, generic, threads)
            return [(region, _EVERY, offsets)]
        positions = np.searchsorted(self.bases, generic, side="right") - 1
        located = []
        for position in np.unique(positions):
            chosen = np.flatnonzero(positions == position)
            region, offsets = within(position, generic[chosen], threads[chosen])
            located.append((region, chosen, offsets))
        return located

    def _stray(self, space: str, address: int, size: int, is_write: bool, thread: int) -> Fault:
        access = f"a {size}-byte {'write' if is_write else 'read'}"
        detail = f"{access} at {space} address {(address - WINDOWS.get(space, 0)) % (1 << 64):#x} is in no buffer"
        for region in self.regions:
            if space in ("generic", region.space) and -_NEAR < address - region.base < region.size + _NEAR:
                name = readable_name(region.name)
                detail = f"{access} at byte {address - region.base} of {name}, which has {region.size} bytes"
        return self.machine.fault(FaultKind.OUT_OF_BOUNDS, detail, thread)

    def _record(self, region: Region, offsets: Indices, size: int, threads: Indices, is_write: bool) -> None:
        machine = self.machine
        region.history = region.history or History(region.copies * region.stride, size)
        race = region.history.record(offsets, size, threads, is_write, machine.ordering, machine.time, machine.position)
        if race is not None:
            other = machine.launch.describe_thread(race.other_thread)
            place = machine.program.steps[race.other_step].instruction.location
            detail = (
                f"{'writes' if is_write else 'reads'} {_spot(region, offsets[race.index])}, which {other} "
                f"{'wrote' if race.other_wrote else 'read'} at {place}, with no barrier between them"
            )
            raise machine.fault(FaultKind.RACE, detail, threads[race.index])


def _word_offsets(offsets: Indices, bits: int, count: int) -> Indices:
    return offsets[:, None] if count == 1 else offsets[:, None] + np.arange(0, count * bits // 8, bits // 8)


def _spot(region: Region, offset: SupportsInt) -> str:
    return f"byte {int(offset) % region.stride - region.base % MAX_ACCESS_BYTES} of {readable_name(region.name)}"
