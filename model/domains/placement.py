"""Where an object lies, for the domains that must not rely on it."""

from __future__ import annotations

from dataclasses import dataclass, field

RANK_SHIFT, MAX_CLUSTER_BLOCKS = 24, 16
RANK_MASK = (MAX_CLUSTER_BLOCKS - 1) << RANK_SHIFT
"""The bits of a shared address that name a block of its cluster."""


@dataclass(frozen=True)
class Placement:
    """Where the emulator put a buffer, a variable or a window. A GPU may put it at any multiple of `alignment`."""

    name: str = field(compare=False)
    space: str
    """"window" for the window of the space that `name` names."""
    address: int
    """Within its space."""
    size: int
    alignment: int
    declared_alignment: int = field(compare=False)
    launch: int | None = None
    """The number of the one launch in which it exists, unless it lasts."""
    is_describable: bool = field(default=False, compare=False)
    """Whether it is a shared variable that the low bits of its addresses tell from all others, as in a descriptor."""

    @property
    def packing_assumption(self) -> str:
        """For a use that needs more than the declared alignment."""
        return (
            f"the assembler packs shared variables from an aligned base, so {self.name} is aligned beyond the "
            f"{self.declared_alignment} bytes that it declares"
        )
