"""The accesses of bulk copies and warpgroup products: checked at their start, and recorded under their agents.

The data moves at once. That is sound because any access that could tell is a race: it conflicts with the agent's, and
does not follow the event that completes it.

Invariant: an agent's access is recorded only after every thread that starts it was found to follow each earlier access
that it conflicts with, and a proxy fence to follow each such write through another proxy. Whatever follows a write
then follows all those, so the write replaces them in the history.

Two things are accepted without a proxy fence, since NVIDIA's own kernels have none: a write by `cp.async`, and an
ordinary read that a bulk copy then overwrites.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...architectures import WARP_SIZE
from ...arrays import Indices
from ...errors import FaultKind
from ...layouts.hopper import WARPGROUP_SIZE
from ..chunk import Chunk
from ..memory.accesses import Attribution
from ..memory.regions import Region, describe_byte
from ..races.accesses import Access, AccessMode, Conflicts, Proxy
from ..races.agents import describe_agent
from ..races.ordering import Ordering, by_group
from ..synchronisation.clusters import Clusters
from .proxies import Proxies, Writes

_COPIES_NEED_NO_FENCE = (
    "what cp.async wrote reaches wgmma and bulk copies with no proxy fence, as CUTLASS and Triton assume"
)
_READS_NEED_NO_FENCE = "a bulk copy may overwrite what threads have read with no proxy fence, as CUTLASS assumes"
_ON_BEHALF = {1: "", WARP_SIZE: " for its whole warp", WARPGROUP_SIZE: " for its whole warpgroup"}


@dataclass(frozen=True)
class Footprint:
    """What the accesses of one instruction have in common. Each bears the first of the threads that start it."""

    agents: Indices
    """For each thread of the chunk, the agent of the accesses that bear it."""
    proxy: Proxy = Proxy.ASYNC
    width: int = 1
    """How many threads start each access together."""
    slots: Indices | None = None
    """For reads of shared memory: a number for each thread, such that no two agents of a block have the same."""
    reduction: str = ""
    """The operation of writes that combine with what is there."""
    commutes: bool = False
    fence: Hashable = None
    """The kind of fence that it needs, if that is not the async proxy's for its state space."""


class Footprints:
    def __init__(self, chunk: Chunk, ordering: Ordering, proxies: Proxies, clusters: Clusters) -> None:
        self.chunk = chunk
        self.ordering = ordering
        self.proxies = proxies
        self.clusters = clusters

    def attribution(self, footprint: Footprint, writes: bool) -> Attribution:
        mode = AccessMode(writes, proxy=footprint.proxy, by_agent=True, reduction=footprint.reduction if writes else "")
        return Attribution(record=partial(self._record, footprint), mode=mode, agents=footprint.agents)

    def _record(self, footprint: Footprint, region: Region, access: Access) -> None:
        history = region.history
        assert history is not None
        mode, threads = access.mode, access.threads
        for found in history.conflicts(access):
            if mode.reduction and found.mode == mode:
                if not footprint.commutes:
                    self._check_turns(found, threads[found.which])
            else:
                self._check(footprint, region, access, found, threads[found.which])
        if not mode.writes or mode.reduction:
            history.add(access, footprint.agents, footprint.slots)
        elif (twice := history.replace(access, footprint.agents)) is not None:
            place = describe_byte(region, access.offsets[twice])
            self.chunk.report(FaultKind.RACE, f"writes {place}, as another copy does at once", threads[twice])

    def _check_turns(self, found: Conflicts, threads: Indices) -> None:
        if not self.ordering.follows_each(threads, found.others, found.times, are_writes=True).all():
            self.chunk.depends_on_schedule(f"the value that {self.chunk.instruction.mnemonic} leaves in memory")

    def _check(self, footprint: Footprint, region: Region, access: Access, found: Conflicts, firsts: Indices) -> None:
        chunk, other, writes = self.chunk, found.mode, Writes(firsts, footprint.width, found.others, found.times)

        def report(index: int, cause: str) -> None:
            who, step = describe_agent(chunk.launch, int(found.others[index])), chunk.program.steps[found.steps[index]]
            place = describe_byte(region, access.offsets[found.which[index]])
            detail = (
                f"{'writes' if access.mode.writes else 'reads'} {place}{_ON_BEHALF[footprint.width]}, which {who} "
                f"{'wrote' if other.writes else 'read'} at {step.instruction.location}, {cause}"
            )
            chunk.report(FaultKind.RACE, detail, firsts[index])

        if other.is_noncoherent:
            return report(0, "but a non-coherent load needs bytes that the launch never writes")
        # A clock lists an agent only once its writes are done. So even a weak one allows replacing them unseen.
        replaces = other.by_agent and access.mode.writes and not access.mode.reduction
        if not (ordered := self.ordering.all_follow(*writes, are_writes=other.writes and not replaces)).all():
            is_agent = found.others[ordered.argmin()] >= chunk.launch.emulated_threads
            return report(int(ordered.argmin()), f"with no {'wait' if is_agent else 'barrier'} between them")
        if other.proxy is footprint.proxy or footprint.proxy is Proxy.GENERIC:
            return
        if not other.writes:
            chunk.remarks.assumptions[_READS_NEED_NO_FENCE] = None
            return
        unfenced = self._unfenced(footprint, region, access.offsets[found.which], writes)
        if footprint.proxy is Proxy.ASYNC:
            is_copied = np.isin(found.steps[unfenced], chunk.dataflow.copy_positions)
            if is_copied.any():
                chunk.remarks.assumptions[_COPIES_NEED_NO_FENCE] = None
            unfenced = unfenced[~is_copied]
        if len(unfenced):
            report(int(unfenced[0]), f"with no {footprint.proxy.value} between them")

    def _unfenced(self, footprint: Footprint, region: Region, offsets: Indices, writes: Writes) -> Indices:
        if region.space != "shared":
            return self.proxies.unfenced(footprint.fence or region.space, writes)
        ranks = offsets // region.stride % self.chunk.launch.cluster_blocks
        groups = by_group(np.arange(len(ranks)), ranks)
        return np.concatenate(
            [own[self.proxies.unfenced(("shared", ranks.item(own[0])), writes.only(own))] for own in groups]
        )
