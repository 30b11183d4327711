"""The GPU generations that can be emulated."""

from __future__ import annotations

from dataclasses import dataclass

from .errors import InputError

WARP_SIZE = 32


@dataclass(frozen=True)
class Architecture:
    capability: int
    family: str
    shared_bytes_per_block: int

    @property
    def name(self) -> str:
        return f"sm_{self.capability}"


# Shared memory limits: CUDA C++ Programming Guide, "Technical Specifications per Compute Capability".
ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(75, "Turing", 64 * 1024),
        Architecture(80, "Ampere", 163 * 1024),
        Architecture(86, "Ampere", 99 * 1024),
        Architecture(89, "Ada", 99 * 1024),
        Architecture(90, "Hopper", 227 * 1024),
        Architecture(100, "Blackwell", 227 * 1024),
    )
}
SM_90 = ARCHITECTURES["sm_90"]


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"unknown architecture {name!r}: choose one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
