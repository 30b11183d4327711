"""All that a chunk has in flight. A kernel that starts nothing never has it made."""

from __future__ import annotations

from functools import cached_property

from ..chunk import Chunk
from ..memory.accesses import Memory
from ..races.ordering import Ordering
from ..synchronisation.clusters import Clusters
from ..synchronisation.mbarriers import Mbarriers
from .bulk_copies import BulkCopies
from .footprints import Footprints
from .proxies import Proxies
from .tensor_maps import TensorMaps
from .warpgroups import Warpgroups


class InFlight:
    def __init__(
        self, chunk: Chunk, ordering: Ordering, memory: Memory, mbarriers: Mbarriers, clusters: Clusters
    ) -> None:
        self._parts = chunk, ordering, memory
        self._mbarriers = mbarriers
        self.proxies = Proxies(chunk, ordering)
        self._footprints = Footprints(chunk, ordering, self.proxies, clusters)
        self.tensor_maps = TensorMaps(chunk, memory, self._footprints)

    @cached_property
    def bulk_copies(self) -> BulkCopies:
        return BulkCopies(*self._parts, self._mbarriers, self._footprints)

    @cached_property
    def warpgroups(self) -> Warpgroups:
        return Warpgroups(*self._parts, self._footprints)
