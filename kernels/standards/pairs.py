"""A case of two kernels in one file of `cuda/standards`: one that calls the schemes' code, and its plain version."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...backends.cases.case import Case, Reference
from ...backends.cases.declarations import Declaration, Input, Output
from ...model.architectures import WARP_SIZE
from ..recipes import CUDA_FOLDER

FOLDER = CUDA_FOLDER / "standards"
N = 256
PLAIN_THREADS = 256
SHAKE128_RATE, SHAKE256_RATE = 168, 136
FORMS = {"thread": ("ThreadKeccak", 1), "warp": ("WarpKeccak", WARP_SIZE)}
"""The two forms of Keccak, each with its type and the threads that hold one state."""


def string(name: str, length: int) -> Input:
    return Input(name, "uint8", (length,))


def same(name: str, dtype: str, *shape: int, **claim: Any) -> Output:
    """An output that is to be the plain kernel's."""
    return Output(name, dtype, shape, expect=f"reference({name})", **claim)


def part(name: str, size: int, start: int, length: int) -> Output:
    """Bytes of which some are to be the plain kernel's."""
    where = f"[{start}:{start + length}]"
    return Output(name, "uint8", (size,), expect=f"reference({name}){where}", slice=where)


class Window(NamedTuple):
    """The bytes of a sampler's stream that are an input. `stream.cuh` gives the others."""

    start: int
    length: int
    ends_stream: bool = False

    @property
    def given(self) -> Input:
        return string("given", self.length)

    @property
    def defines(self) -> dict[str, int]:
        end = {"STREAM_BYTES": self.start + self.length} if self.ends_stream else {}
        return {"FREE_FROM": self.start, "FREE_BYTES": self.length} | end


FIRST_BLOCK = Window(0, SHAKE128_RATE, ends_stream=True)


def pair(
    source: str,
    kernel: str,
    arguments: list[Declaration],
    defines: Mapping[str, int | str],
    threads: int = WARP_SIZE,
    plain_threads: int = PLAIN_THREADS,
) -> Case:
    """The plain kernel's name is the kernel's after plain_, and has no form of Keccak."""
    reference = Reference(re.sub(r"<\w+Keccak>", "", f"plain_{kernel}"), block=plain_threads)
    return Case(FOLDER / source, arguments, kernel=kernel, block=threads, defines=defines, reference=reference)
