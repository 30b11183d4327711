"""The promise of `.uni`, and of `ldu`: all the lanes of a warp that take the instruction together agree."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices, Word
from ...errors import FaultKind
from ..chunk import Chunk


class Uniformity:
    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self._parts: dict[tuple[int, int], dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        """By step and warp, the masks of the parts of it that came alone, each with the values that it had."""

    @property
    def has_come_in_parts(self) -> bool:
        """Whether part of a warp has taken the present step alone."""
        return any(position == self.chunk.position for position, _ in self._parts)

    def check(self, threads: Indices, values: Word, role: str) -> None:
        chunk, warps, values = self.chunk, threads // WARP_SIZE, np.broadcast_to(values, threads.shape)
        mnemonic = chunk.instruction.mnemonic
        if (differs := (warps[1:] == warps[:-1]) & (values[1:] != values[:-1])).any():
            detail = f"{mnemonic} promises that its {role} is the same in all active lanes, and it is not"
            chunk.report(FaultKind.UNDEFINED, detail, threads[differs.argmax() + 1])
        if len(threads) == chunk.live_count and not self._parts:
            return
        # Parts of a warp that the emulator ran one after the other may run together on a GPU.
        present, live = chunk.lane_masks(threads), chunk.lane_masks(chunk.live)
        for warp, index in zip(*(column.tolist() for column in np.unique(warps, return_index=True))):
            mask, value, key = int(present[warp]), int(values[index]), (chunk.position, warp)
            if mask == live[warp] and key not in self._parts:
                continue
            if any(not mask & other and seen != {value} for other, seen in self._parts[key].items()):
                chunk.depends_on_schedule(f"whether the lanes that take this {mnemonic} together agree")
            self._parts[key][mask].add(value)
