"""The GPU that a program sees for each architecture: one card's size, and the limits of its compute capability.

The limits are those of the CUDA C++ Programming Guide, "Technical Specifications per Compute Capability".
"""

from __future__ import annotations

from typing import NamedTuple

from ....model.architectures import WARP_SIZE, Architecture

_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
_MOST_IN_A_GROUP = 18
FIRST_WITH_CLUSTERS = 90
"""And with tensor maps."""


class GpuModel(NamedTuple):
    card: str
    multiprocessors: int
    memory_bytes: int
    cache_bytes: int
    threads: int
    blocks: int
    """These two are of one multiprocessor."""

    def resident_clusters(self, blocks: int, resident_blocks: int) -> int:
        """A cluster lies within one group of multiprocessors (GPC). Cards differ, and these are the most even."""
        pairs, groups = self.multiprocessors // 2, -(-self.multiprocessors // _MOST_IN_A_GROUP)
        sizes = (2 * ((pairs + number) // groups) for number in range(groups))
        return sum(size * resident_blocks // blocks for size in sizes)


MODELS = {
    75: GpuModel("T4", 40, 15 * _GIB, 4 * _MIB, 1024, 16),
    80: GpuModel("A100", 108, 79 * _GIB, 40 * _MIB, 2048, 32),
    86: GpuModel("RTX 3080", 68, 10 * _GIB, 5 * _MIB, 1536, 16),
    87: GpuModel("AGX Orin", 16, 61 * _GIB, 4 * _MIB, 1536, 16),
    89: GpuModel("RTX 4090", 128, 24 * _GIB, 72 * _MIB, 1536, 24),
    90: GpuModel("H100", 132, 79 * _GIB, 50 * _MIB, 2048, 32),
    100: GpuModel("B200", 148, 178 * _GIB, 126 * _MIB, 2048, 32),
    103: GpuModel("B300", 148, 268 * _GIB, 126 * _MIB, 2048, 32),
    120: GpuModel("RTX 5090", 170, 32 * _GIB, 96 * _MIB, 1536, 24),
    121: GpuModel("GB10", 48, 120 * _GIB, 24 * _MIB, 1536, 24),
}
MAX_BLOCK, MAX_GRID, MAX_BLOCK_THREADS = (1024, 1024, 64), ((1 << 31) - 1, 65535, 65535), 1024
PITCH_ALIGNMENT = 512
_FEATURES = (
    "GpuOverlap CanMapHostMemory ConcurrentKernels UnifiedAddressing StreamPrioritiesSupported GlobalL1CacheSupported "
    "LocalL1CacheSupported ManagedMemory ConcurrentManagedAccess ComputePreemptionSupported CooperativeLaunch "
    "CanUseHostPointerForRegisteredMem HostRegisterSupported MemoryPoolsSupported"
)


def attributes(architecture: Architecture) -> dict[str, int]:
    """By their names in `cudaDeviceAttr`, without the prefix. Any other is 0, so it claims no feature that we lack."""
    model, reserved = MODELS[architecture.capability], _KIB if architecture.capability >= 80 else 0
    return {
        "ComputeCapabilityMajor": architecture.capability // 10,
        "ComputeCapabilityMinor": architecture.capability % 10,
        "WarpSize": WARP_SIZE,
        "MultiProcessorCount": model.multiprocessors,
        "MaxThreadsPerBlock": MAX_BLOCK_THREADS,
        "MaxThreadsPerMultiProcessor": model.threads,
        "MaxBlocksPerMultiprocessor": model.blocks,
        **{f"MaxBlockDim{axis}": most for axis, most in zip("XYZ", MAX_BLOCK)},
        **{f"MaxGridDim{axis}": most for axis, most in zip("XYZ", MAX_GRID)},
        "MaxSharedMemoryPerBlock": 48 * _KIB,
        "MaxSharedMemoryPerBlockOptin": architecture.shared_bytes_per_block,
        "MaxSharedMemoryPerMultiprocessor": architecture.shared_bytes_per_block + reserved,
        "ReservedSharedMemoryPerBlock": reserved,
        "TotalConstantMemory": 64 * _KIB,
        "MaxRegistersPerBlock": 1 << 16,
        "MaxRegistersPerMultiprocessor": 1 << 16,
        "MaxPitch": (1 << 31) - 1,
        "TextureAlignment": PITCH_ALIGNMENT,
        "TexturePitchAlignment": 32,
        "L2CacheSize": model.cache_bytes,
        "AsyncEngineCount": 3,
        # The second is the driver's attribute for tensor maps.
        **dict.fromkeys(("ClusterLaunch", "Reserved127"), int(architecture.capability >= FIRST_WITH_CLUSTERS)),
        # Programs divide by these three. They are an H100's, and mean nothing here.
        "ClockRate": 1_980_000,
        "MemoryClockRate": 2_619_000,
        "GlobalMemoryBusWidth": 5120,
        **dict.fromkeys(_FEATURES.split(), 1),
    }
