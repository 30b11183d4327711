"""The accesses of threads that only repeat another's work. `spare_reads.py` and `butterflies.py` say why they pass."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ...architectures import WARP_SIZE
from ..chunk import Chunk
from ..code.butterflies import fused_butterfly_lanes
from ..races.accesses import Access, AccessMode, Race
from .regions import Region


def spare_readers(chunk: Chunk, region: Region, access: Access) -> NDArray[np.bool_] | None:
    """None if no thread is taken to be spare at the present step."""
    mask = chunk.picks.spare_reads.masks.get((chunk.launch.number, chunk.position))
    if mask is None or region.space != "global" or not region.keeps_history:
        return None
    return ((access.threads % chunk.launch.block_stride) & mask) != 0


def suspect_spare_read(
    chunk: Chunk, regions: Iterable[Region], region: Region, access: Access, race: Race, other: int
) -> None:
    """Of a race within a block. Never beside secrets, which an unwritten value would hide."""
    stride = chunk.launch.block_stride
    own = int(access.threads[race.which]) % stride
    if access.mode.writes:
        mode, position, reader, writer = race.other_mode, race.other_step, other % stride, own
    else:
        mode, position, reader, writer = access.mode, access.step, own, other % stride
    step = chunk.program.steps[position]
    is_plain = mode == AccessMode(writes=False) and step.semantics is None
    has_secrets = any(each.buffer and each.buffer.secret for each in regions)
    if is_plain and step.instruction.mnemonic.startswith("ld.") and region.space == "global" and not has_secrets:
        chunk.picks.spare_reads.suspect((chunk.launch.number, int(position)), reader, writer)


def are_roundings_of_one_sum(chunk: Chunk, access: Access, are_kept: NDArray[np.bool_]) -> bool:
    """Whether each value that a store lost is a sum over lanes, of which another stored the value that stayed."""
    if not (lanes := fused_butterfly_lanes(chunk.dataflow, chunk.step) % WARP_SIZE):
        return False
    groups = list(zip((access.threads & ~lanes).tolist(), access.offsets.tolist()))
    return set(groups) == set(compress(groups, are_kept))
