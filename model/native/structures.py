"""Python's side of `state.h` and `form.h`, which explain the fields. `runtime` checks that the sizes agree."""

from __future__ import annotations

import ctypes
from enum import IntEnum, IntFlag
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tracing import library
from ..tracing.source import HEADER

Status = IntEnum("Status", "FINE UNWRITTEN DOUBT UNRECORDED INTERRUPTED UNCOMPILED ENDLESS PAUSED", start=0)
StepFlow = IntEnum(
    "StepFlow", "NEXT BRANCH EXIT WHOLE_WARP MEMBER_LANES WARP_BARRIER BLOCK_BARRIER ATOMIC REFUSED", start=0
)
Guard = IntEnum("Guard", "UNGUARDED IF_TRUE IF_FALSE", start=0)
Mode = IntEnum("Mode", "WEAK NONCOHERENT STRONG COMMUTING COMMUTING_IN_BLOCK", start=0)
RegionKind = IntEnum("RegionKind", "READ_ONLY NOT_RECORDED PRIVATE OF_BLOCK OF_GRID", start=0)
RegionRemark = IntFlag("RegionRemark", "WAS_READ WAS_WRITTEN NEEDED_PACKING ATOMICS_MET")
SPACE_BITS = {"global": 1, "shared": 2, "local": 4, "const": 8, "param": 16}
BLOCK_SHIFT = 38
"""Of a stamp."""
_SERVICES = 17


def _words(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.uint64) for name in names.split()])


STEP = _words(
    "plain operands cost is_straight tracked flow target guard_kind guard is_uniform members members_are_constant "
    "spaces mode alignment operation"
)
REGION = _words(
    "start skew size space kind is_output declared_alignment values masks stride copies writes reads granule_bits "
    "stored stored_pages loaded loaded_pages remarks operations last_write last_logged copies_in_flight"
)
LAUNCH = _words(
    "steps step_count specials special_count fresh fresh_count threads warp_bytes cost_limit follows_secrets "
    "first_block next_block end_block lock"
)
WORKER = _words(
    f"masks_at numpy made_unspecified {' '.join(f'service_{n}' for n in range(_SERVICES))} launch regions region_count "
    "registers warps guesses log log_length block position region is_in_block cost turn warp began met now"
)


def record(dtype: np.dtype[Any], **fields: int) -> tuple[int, ...]:
    """Zero in the fields that are not given."""
    values = tuple(fields.pop(name, 0) for name in dtype.names or ())
    assert not fields
    return values


def records(dtype: np.dtype[np.void], rows: list[tuple[int, ...]]) -> NDArray[np.void]:
    return np.array(rows, dtype)


def address(array: NDArray[Any] | None) -> int:
    return 0 if array is None else array.ctypes.data


def text_of(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text() for name in names)


@cache
def form_prelude() -> str:
    return HEADER.read_text() + text_of("form.h")


@cache
def runtime_unit() -> library.Unit:
    return library.Unit.of(form_prelude() + text_of("state.h", "races.h", "memory.h"), text_of("scheduler.c"))


class Runtime:
    def __init__(self, unit: library.Unit) -> None:
        """The unit must be loaded."""
        code = library.library_of(unit)
        *sizes, self.warp_bytes, self.log_bytes = (ctypes.c_uint64 * 6).in_dll(code, "sizes")
        assert sizes == [each.itemsize for each in (STEP, REGION, LAUNCH, WORKER)]
        self.run, self.offer_services = code.run, code.offer_services
        self.run.argtypes = self.offer_services.argtypes = [ctypes.c_void_p]


@cache
def runtime() -> Runtime:
    return Runtime(runtime_unit())
