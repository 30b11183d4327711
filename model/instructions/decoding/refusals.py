"""The parts of PTX that are known and not modelled."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...errors import UnsupportedError
from ...ptx.syntax import Instruction

_OLDER_TARGET = " Compile for sm_90a or sm_80 if the source has a path that does without."
_FAMILIES = [
    (r"tcgen05", "Blackwell's tcgen05 instructions are not modelled." + _OLDER_TARGET),
    (r"mma\..*(kind::|block_scale)", "block-scaled, 6-bit and 4-bit floating-point products are not modelled."),
    (r"cp\..*im2col", "tensor copies in im2col mode are not modelled. Use a tiled map."),
    (
        r"cp\..*(gather4|scatter4|cta_group|cp_mask)|st\.bulk",
        "Blackwell's bulk copies are not modelled." + _OLDER_TARGET,
    ),
    (r"tensormap\..*swizzle_atomicity", "Blackwell's swizzles of larger pieces are not modelled."),
    (r"(st|red)\.async\..*release", "Blackwell's asynchronous stores to global memory are not modelled."),
    (r"clusterlaunchcontrol", "Blackwell's cancelling of clusters is not modelled."),
    (r"fence\..*sync_restrict", "fences with .sync_restrict are not modelled. Use the whole fence."),
    (r"multimem", "the memory of other devices is not modelled."),
    (r"(tex|tld4|txq|istypep|suld|sust|sured|suq)\b", "textures and surfaces are not modelled."),
    (r"(alloca|stacksave|stackrestore)\b", "a stack that grows (alloca) is not modelled. Use an array of fixed size."),
    (r"(shfl|vote)\.(?!.*sync)", "exchanges without .sync do not exist on sm_70 and later."),
    (r"vmad\b", "the video multiply-add is not modelled. Use mad."),
    (r"discard\b", "discarding cached data is not modelled."),
    (r"brkpt\b", "breakpoints are not modelled."),
]


def refuse_unmodelled(instructions: Sequence[Instruction]) -> None:
    """Goes by family before going by line, so that a tcgen05 kernel is refused for that, not for a copy before it."""
    first_uses = {instruction.mnemonic: instruction for instruction in reversed(instructions)}
    for pattern, reason in _FAMILIES:
        if uses := [use for mnemonic, use in first_uses.items() if re.match(pattern, mnemonic)]:
            first = min(uses, key=lambda use: use.location.ptx.line)
            raise UnsupportedError(f"{first.location}: {first.mnemonic} is not supported: {reason}")
